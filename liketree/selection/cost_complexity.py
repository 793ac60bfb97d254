"""Subtree selection by CART's cost-complexity pruning (Breiman et al. 1984)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from liketree.config import FitConfig
from liketree.data.dataset import Dataset
from liketree.data.resampler import Resampler
from liketree.likelihood.adapter import FitError
from liketree.model.risk import RiskEstimate, compute_base_risk, compute_risk_reduction
from liketree.numerics import Array
from liketree.search.context import SearchContext
from liketree.selection.base import CpRow, SelectionResult, SubtreeSelector
from liketree.tree.builder import TreeBuilder, UnprunedTree
from liketree.tree.pruning import compute_pruning_path, get_subtree_at_alpha
from liketree.tree.split import Split
from liketree.tree.structure import NodeRows, TreeStructure


class CostComplexitySelector(SubtreeSelector):
    """The selector of the subtree T that minimizes R(T) + cp · R(root) · |T|, for the risk R."""

    parameter_defaults: ClassVar[Mapping[str, Any]] = {"cp": 0.01, "folds": None}
    defers_inference = True

    def select_subtree(self, builder: TreeBuilder, resampler: Resampler) -> SelectionResult:
        dataset = resampler.dataset
        cp = builder.config.cp
        assert cp is not None
        root_risk = compute_base_risk(builder.context.likelihood, dataset)
        # A density above 1 makes −2 loglik negative. A scaled deviance is about the row count.
        risk_unit = root_risk.training if root_risk.training > 0 else dataset.total_weight
        tree = _grow_tree(builder, dataset, cp * risk_unit)
        splits, _ = _annotate_risk_reductions(
            builder.context,
            tree.structure.splits,
            tree.node_rows,
            dataset,
            np.zeros(len(dataset), bool),
            root_risk,
            risk_unit,
        )

        reductions = {split.node: split.pruning_score for split in splits}
        path = compute_pruning_path(splits)
        max_split_count = len(get_subtree_at_alpha(path, cp))
        subtrees = [subtree for subtree in reversed(path) if len(subtree.nodes) <= max_split_count]
        cp_table = [
            CpRow(
                cp=max(cp, subtree.alpha),
                n_splits=len(subtree.nodes),
                rel_error=1 - sum(reductions[node] for node in subtree.nodes),
            )
            for subtree in subtrees
        ]
        if builder.config.folds is not None:
            cp_values = np.array([row.cp for row in cp_table])
            risks, standard_errors = _cross_validate(builder, resampler, cp_values, risk_unit)
            xerrors = (risks + risk_unit - root_risk.training) / risk_unit
            cp_table = [
                replace(row, xerror=float(xerror), xstd=float(se / risk_unit))
                for row, xerror, se in zip(cp_table, xerrors, standard_errors, strict=True)
            ]
        retained_nodes = subtrees[self.select_row_index(cp_table)].nodes
        return SelectionResult(tree.replace_splits(splits), retained_nodes, cp_table=cp_table)

    def select_row_index(self, cp_table: list[CpRow]) -> int:
        """Return the index of the selected subtree in `cp_table`."""
        return len(cp_table) - 1

    def format_name(self, config: FitConfig) -> str:
        return f"cost-complexity pruning at cp {config.cp}, so splits may be due to chance"


class OneStandardErrorSelector(CostComplexitySelector):
    """The selector of the smallest subtree within one standard error of the minimum `xerror`."""

    parameter_defaults: ClassVar[Mapping[str, Any]] = {"cp": 0.0, "folds": 10}

    def select_row_index(self, cp_table: list[CpRow]) -> int:
        xerrors, xstds = np.array([(row.xerror, row.xstd) for row in cp_table], float).T
        best_index = xerrors.argmin()
        return int(np.argmax(xerrors <= xerrors[best_index] + xstds[best_index]))

    def format_name(self, config: FitConfig) -> str:
        return f"the one-standard-error rule over {config.folds} folds"


def _cross_validate(
    builder: TreeBuilder, resampler: Resampler, cp_values: Array, risk_unit: float
) -> tuple[Array, Array]:
    """Return the cross-validated risk at each of `cp_values`, and its standard error."""
    dataset = resampler.dataset
    folds = resampler.get_folds(builder.config.folds)
    midpoints = np.append(np.inf, np.sqrt(cp_values[1:] * cp_values[:-1]))

    def compute_fold_losses(fold_builder: TreeBuilder, fold: int) -> Array:
        """Return the losses as cp values × holdout rows, or their total for each cp value."""
        context = fold_builder.context
        holdout_mask = folds == fold
        training_set = dataset.take(~holdout_mask)
        fold_unit = risk_unit * training_set.total_weight / dataset.total_weight
        tree = _grow_tree(fold_builder, training_set, cp_values[-1] * fold_unit)
        structure = _use_midpoint_thresholds(tree)
        root_risk = compute_base_risk(context.likelihood, dataset, holdout_mask)
        node_rows = structure.route_dataset(dataset)
        splits, holdout_reductions = _annotate_risk_reductions(
            context, structure.splits, node_rows, dataset, holdout_mask, root_risk, fold_unit
        )
        losses = np.array([root_risk.holdout] * len(midpoints))
        path = compute_pruning_path(splits)
        for cp_index, alpha in enumerate(midpoints):
            for node in get_subtree_at_alpha(path, alpha) & holdout_reductions.keys():
                row_indices, reduction = holdout_reductions[node]
                losses[(cp_index, row_indices) if losses.ndim == 2 else cp_index] -= reduction
        return losses

    fold_count = int(folds.max()) + 1
    fold_losses = builder.map_replicates(
        compute_fold_losses, fold_count, dataset, "Cross-validating"
    )
    return _aggregate_fold_losses(dataset, folds, fold_losses)


def _aggregate_fold_losses(
    dataset: Dataset, folds: Array, fold_losses: Sequence[Array]
) -> tuple[Array, Array]:
    """Return the total risk for each cp value, and its standard error.

    The error is estimated between rows, or between folds if the loss is not a sum over rows.
    """
    weights = dataset.row_weights
    if fold_losses[0].ndim == 2:
        losses = np.hstack(fold_losses)
        weights = weights[np.argsort(folds, kind="stable")]
        risks = losses.sum(axis=1)
        residuals = losses / weights - risks[:, None] / weights.sum()
        return risks, np.sqrt(residuals**2 @ weights)
    fold_sizes = np.bincount(folds, weights if dataset.events is None else weights * dataset.events)
    risks = np.sum(fold_losses, axis=0)
    residuals = fold_losses - np.outer(fold_sizes / fold_sizes.sum(), risks)
    return risks, np.sqrt(len(fold_sizes) * np.var(residuals, 0, ddof=1))


def _grow_tree(builder: TreeBuilder, dataset: Dataset, min_reduction: float) -> UnprunedTree:
    """Grow a tree. Without `max_splits`, skip nodes whose total risk is below `min_reduction`."""

    def can_reduce_risk(node_dataset: Dataset) -> bool:
        try:
            risk = compute_base_risk(builder.context.likelihood, node_dataset)
        except FitError:
            return True
        return not risk.is_nonnegative or risk.training > min_reduction

    is_unlimited = builder.config.max_splits is None
    return builder.grow_tree(dataset, can_reduce_risk if is_unlimited else None)


def _annotate_risk_reductions(
    context: SearchContext,
    splits: Sequence[Split],
    node_rows: NodeRows,
    dataset: Dataset,
    holdout_mask: Array,
    root_risk: RiskEstimate,
    risk_unit: float,
) -> tuple[list[Split], dict[int, tuple[Array, Array]]]:
    """Return `splits` with their training risk reductions as fractions of `risk_unit`.

    The second result has, by node, the indices among the holdout rows and their loss reductions.
    """
    holdout_indices = np.cumsum(holdout_mask) - 1
    right_mask = np.zeros(len(dataset), bool)
    annotated_splits = []
    holdout_reductions = {}
    for split in splits:
        rows = node_rows[split.node]
        right_mask[rows] = False
        right_mask[node_rows[2 * split.node + 1]] = True
        reduction = compute_risk_reduction(
            context.likelihood,
            context.hypothesis,
            dataset.take(rows),
            right_mask[rows],
            holdout_mask[rows],
            root_risk,
        )
        fraction = 0.0 if reduction is None else reduction.training / risk_unit
        annotated_splits.append(replace(split, risk_reduction_fraction=fraction))
        if reduction is not None:
            row_indices = holdout_indices[rows[holdout_mask[rows]]]
            holdout_reductions[split.node] = row_indices, reduction.holdout
    return annotated_splits, holdout_reductions


def _use_midpoint_thresholds(tree: UnprunedTree) -> TreeStructure:
    """Move each threshold halfway to the next training value, as CART does for holdout rows."""

    def move_threshold(split: Split) -> Split:
        surrogates = tuple(
            replace(surrogate, split=move_threshold(surrogate.split))
            for surrogate in split.surrogates
        )
        if split.threshold is None:
            return replace(split, surrogates=surrogates)
        values = tree.dataset.get_column(split.variable, tree.node_rows[split.node]).values
        midpoint = split.threshold / 2 + values[values > split.threshold].min() / 2
        threshold = max(split.threshold, float(np.nextafter(midpoint, -np.inf)))
        return replace(split, threshold=threshold, surrogates=surrogates)

    return TreeStructure(tuple(map(move_threshold, tree.structure.splits)))
