"""Metrics of a fitted tree against the true tree, and their means over replicates."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from liketree.api.prediction import find_leaf_indices
from liketree.errors import InputError
from liketree.experiments.scenarios import Trial
from liketree.numerics import Array
from liketree.result import TreeResult
from liketree.tree.pruning import compute_pruning_path

RATE_COLUMNS = ["any_split", "false_tree", "correct_tree", "on_path", "true_root"]
ACCURACY_COLUMNS = ["bias", "coverage", "width", "plain_bias", "plain_coverage", "plain_width"]

type ReplicateMetrics = dict[str, float]


def compute_metrics(trial: Trial, table: pd.DataFrame, result: TreeResult) -> ReplicateMetrics:
    """Compare `result`, which was fitted to `table`, with the true tree and effects of `trial`.

    Returns:
        A 0/1 indicator for each rate column. The accuracy columns are included if `trial` has true
        effects and `result` has a split.
    """
    true_trees = [trial.splits] if isinstance(trial.splits, Mapping) else list(trial.splits) or [{}]
    variable_by_node = {split.node: split.variable for split in result.unpruned.splits}
    final_tree = {node: variable_by_node[node] for node in result.retained_nodes}
    path_trees = [
        {node: variable_by_node[node] for node in subtree.nodes}
        for subtree in compute_pruning_path(result.unpruned.splits)
    ]
    indicators = {
        "any_split": bool(final_tree),
        "false_tree": not any(final_tree.items() <= true_tree.items() for true_tree in true_trees),
        "correct_tree": final_tree in true_trees,
        "on_path": any(true_tree in path_trees for true_tree in true_trees),
        "true_root": any(final_tree.get(1) == true_tree.get(1) for true_tree in true_trees),
    }
    metrics = {name: float(indicator) for name, indicator in indicators.items()}
    if trial.effects is not None and final_tree:
        metrics |= _compute_effect_accuracy(trial, table, result)
    return metrics


def summarize_metrics(replicates: Sequence[ReplicateMetrics]) -> dict[str, float]:
    """Return each metric's mean and Monte Carlo standard error over the replicates that have it."""
    summary = {}
    for name in [*RATE_COLUMNS, *ACCURACY_COLUMNS]:
        values = np.array([metrics[name] for metrics in replicates if name in metrics])
        summary[name] = float(values.mean()) if len(values) else math.nan
        summary[f"{name}_se"] = (
            float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan
        )
    summary["seconds"] = float(np.mean([metrics["seconds"] for metrics in replicates]))
    return summary


def _validate_true_effects(trial: Trial, row_count: int) -> Array:
    """Return `trial.effects` as an array of shape (row_count, contrast_count)."""
    effects = np.atleast_1d(np.asarray(trial.effects, float))
    effect_count = len(effects) if effects.size else 0
    if effect_count != row_count:
        raise InputError(
            f"Trial.effects must have one entry for each of the {row_count:,} rows of Trial.data; "
            f"got {effect_count:,}."
        )
    return effects.reshape(row_count, -1)


def _compute_effect_accuracy(
    trial: Trial, table: pd.DataFrame, result: TreeResult
) -> ReplicateMetrics:
    """Return the bias, coverage and interval width, averaged over the effects of all leaves.

    Bias is signed so that it is positive if a leaf's deviation from its baseline is exaggerated.
    The baseline is the parent's treatment effect, or 0 for a contrast with the first leaf.
    """
    row_effects = _validate_true_effects(trial, len(table))
    leaf_indices = find_leaf_indices(result, table)
    has_treatment = bool(result.encoder.arms)
    values_by_metric: dict[str, list[float]] = defaultdict(list)
    for leaf_index, leaf in enumerate(result.leaves):
        effects = result.effects[leaf]
        true_effects = row_effects[leaf_indices == leaf_index].mean(axis=0)
        if effects and len(effects) != len(true_effects):
            raise InputError(
                f"Trial.effects must have one column per contrast; expected {len(effects)}, "
                f"got {len(true_effects)}."
            )
        if not has_treatment:
            true_effects = true_effects - row_effects[leaf_indices == 0].mean(axis=0)
        for contrast_index, effect in enumerate(effects):
            baseline = result.effects[leaf // 2][contrast_index].coef if has_treatment else 0.0
            intervals = {"": effect.reported_interval, "plain_": effect.uncorrected_interval}
            if effect.coef is None or baseline is None:
                continue
            direction = np.sign(effect.coef - baseline)
            true_effect = true_effects[contrast_index]
            for prefix, interval in intervals.items():
                if interval is None:
                    continue
                estimate, lower, upper = interval
                bias = (estimate - true_effect) * direction
                values_by_metric[f"{prefix}bias"].append(float(bias))
                values_by_metric[f"{prefix}coverage"].append(float(lower <= true_effect <= upper))
                values_by_metric[f"{prefix}width"].append(float(upper - lower))
    return {name: sum(values) / len(values) for name, values in values_by_metric.items()}
