"""The pandas tables of a tree."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from liketree.errors import InputError
from liketree.inference.node_summaries import GroupSummary
from liketree.likelihood.adapter import Likelihood
from liketree.numerics import Array
from liketree.reporting.conditions import format_edge, format_rule
from liketree.reporting.genotypes import list_genotypes
from liketree.reporting.label_format import get_effect_interval
from liketree.result import TreeResult
from liketree.tree.pruning import compute_pruning_path
from liketree.tree.split import Split

SPLIT_COLUMNS = ["variable", "threshold", "left_levels"]
_INTERVAL_COLUMNS = ["estimate", "lower", "upper"]
_UNCORRECTED_COLUMNS = ["plain_estimate", "plain_lower", "plain_upper"]
_SPREADSHEET_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")


def get_split_values(split: Split, is_reversed: bool = False) -> list[Any]:
    """Return the values of `SPLIT_COLUMNS`, with the children swapped if `is_reversed`.

    The threshold of an ordinal variable is its last level on the left.
    """
    threshold: Any = np.nan if split.threshold is None else split.threshold
    if split.ordered_levels:
        threshold = split.left_levels[-1]
    levels = list(split.right_levels if is_reversed else split.left_levels)
    return [split.variable, threshold, levels or list_genotypes([(split, is_reversed)]) or None]


def cast_if_integral(values: Any) -> Any:
    """Cast degrees of freedom to integers, unless a plugin's test has made some fractional."""
    return values.astype(int) if (values % 1 == 0).all() else values


def build_split_table(result: TreeResult, selected_splits: Iterable[Split]) -> pd.DataFrame:
    """Return a row for each of `selected_splits`, which belong to the unpruned tree."""
    rows = []
    for split in selected_splits:
        sizes = [result.node_sizes[split.node], result.node_sizes[2 * split.node]]
        test = [split.statistic, split.p_value, split.df]
        routing = [split.missing_child, format_edge(split, False)]
        rows.append([split.node, *get_split_values(split), *sizes, *test, *routing])
    columns = ["node", *SPLIT_COLUMNS, "n", "n_left"]
    columns += ["statistic", "p_value", "df", "missing", "left_if"]
    table = pd.DataFrame(rows, columns=columns).astype({"p_value": float, "statistic": float})
    return table.assign(df=cast_if_integral(table["df"]))


def build_leaf_table(result: TreeResult) -> pd.DataFrame:
    """Return the leaves from left to right, with per-arm columns such as `events[placebo]`."""
    records = []
    for leaf in result.leaves:
        summary = result.nodes[leaf]
        record = {"node": leaf, "rule": format_rule(result.splits, leaf)}
        record |= _build_group_record(summary.overall, "")
        for arm, group in zip(result.encoder.arms, summary.arms, strict=True):
            record |= _build_group_record(group, f"[{arm}]")
        records.append(record)
    return pd.DataFrame(records)


def _build_group_record(group: GroupSummary, suffix: str) -> dict[str, Any]:
    values = {"n": group.row_count, **group.summary.values}
    return {name + suffix: np.nan if value is None else value for name, value in values.items()}


def build_effect_record(result: TreeResult, node: int) -> dict[str, Any]:
    """Return the effects of `node` under keys such as `estimate[1 vs 0]`."""
    names = [*_INTERVAL_COLUMNS, "correction", *_UNCORRECTED_COLUMNS]
    record: dict[str, Any] = {}
    for effect in result.effects[node]:
        reported_values = get_effect_interval(result, effect)
        uncorrected_values = get_effect_interval(result, effect, is_uncorrected=True)
        values = [*reported_values, effect.correction, *uncorrected_values]
        for name, value in zip(names, values, strict=True):
            record[f"{name}[{effect.contrast.label}]"] = value
    return record


def build_leaf_effect_table(result: TreeResult) -> pd.DataFrame:
    """Return the leaf table with effects. Contrasts between leaves share one set of columns."""
    records = [
        {
            name.replace(f"[node {leaf} vs", "[vs", 1): value
            for name, value in build_effect_record(result, leaf).items()
        }
        for leaf in result.leaves
    ]
    return pd.concat([build_leaf_table(result), pd.DataFrame(records)], axis=1)


def build_effect_table(result: TreeResult) -> pd.DataFrame:
    """Return a row for each contrast of each node, on the reporting scale."""
    if result.pooled_model is None and not result.encoder.arms:
        raise InputError("Effects between leaves need a refit: prune with data=.")
    rows = [
        [
            node,
            effect.contrast.label,
            *get_effect_interval(result, effect),
            effect.correction,
            effect.reported_interval is not None,
            effect.coef,
            effect.se,
            *get_effect_interval(result, effect, is_uncorrected=True),
        ]
        for node in result.preorder
        for effect in result.effects[node]
    ]
    uncorrected_columns = ["coef", "se", *_UNCORRECTED_COLUMNS]
    columns = ["node", "contrast", *_INTERVAL_COLUMNS, "correction", "estimable"]
    dtypes = dict.fromkeys(_INTERVAL_COLUMNS + uncorrected_columns, float) | {"estimable": bool}
    table = pd.DataFrame(rows, columns=columns + uncorrected_columns).astype(dtypes)
    return table.assign(**_build_probability_columns(result.likelihood.probability_name, table))


def _build_probability_columns(name: str | None, odds: Any) -> dict[str, Any]:
    """Convert the interval columns of `odds` to probabilities, if the likelihood names them."""
    if not name:
        return {}
    source_columns = {name: "estimate", f"{name}_lower": "lower", f"{name}_upper": "upper"}
    return {column: 1 - 1 / (1 + odds[source]) for column, source in source_columns.items()}


def build_interval_columns(
    likelihood: Likelihood, coef: Array, half_width: Array
) -> dict[str, Any]:
    """Return `estimate`, `lower` and `upper` on the reporting scale, and as any probabilities."""
    values = np.array([coef, coef - half_width, coef + half_width])
    if likelihood.effect_scale == "log":
        with np.errstate(over="ignore"):  # a per-unit ratio overflows if a column's scale is tiny
            values = np.exp(values)
    columns = dict(zip(_INTERVAL_COLUMNS, values, strict=True))
    return columns | _build_probability_columns(likelihood.probability_name, columns)


def build_pruning_path_table(result: TreeResult) -> pd.DataFrame:
    """Return a row for each subtree on the pruning path of the unpruned tree."""
    subtrees = compute_pruning_path(result.unpruned.splits)
    rows = [(subtree.alpha, len(subtree.nodes)) for subtree in subtrees]
    table = pd.DataFrame(rows, columns=["alpha", "n_splits"])
    if result.penalized_goodness is None:
        return table
    return table.assign(merit=result.penalized_goodness)


def build_cp_table(result: TreeResult) -> pd.DataFrame:
    """Return the cost-complexity table, from no split to the largest tree that `cp` allows."""
    if result.cp_table is None:
        raise InputError("A cp table needs a tree fitted with selection 'cp' or '1se'.")
    return pd.DataFrame(result.cp_table).astype({"xerror": float, "xstd": float})


def build_surrogate_table(result: TreeResult) -> pd.DataFrame:
    """Return a row for each surrogate split; `left_if` sends a row to the node's left child."""
    if result.config.missing != "surrogate":
        raise InputError("Surrogates need a tree fitted with missing='surrogate'.")
    rows = [
        [
            node,
            *get_split_values(surrogate.split, surrogate.is_reversed),
            format_edge(surrogate.split, surrogate.is_reversed),
            surrogate.agreement,
            surrogate.adjusted_agreement,
        ]
        for node, split in result.splits.items()
        for surrogate in split.surrogates
    ]
    columns = ["node", *SPLIT_COLUMNS, "left_if", "agreement", "adjusted_agreement"]
    return pd.DataFrame(rows, columns=columns)


def build_importance_table(result: TreeResult) -> pd.DataFrame:
    """Return a row for each variable that the final tree uses, by decreasing importance."""
    rows = []
    for split in result.splits.values():
        rows.append((split.variable, split.selection_statistic, 0.0))
        for surrogate in split.surrogates:
            contribution = surrogate.adjusted_agreement * split.selection_statistic
            rows.append((surrogate.split.variable, 0.0, contribution))
    contributions = pd.DataFrame(rows, columns=["variable", "as_split", "as_surrogate"])
    table = contributions.groupby("variable").sum().astype(float)
    totals = table.sum(axis=1)
    table.insert(0, "importance", totals)
    table.insert(1, "share", totals / totals.sum())
    return table.sort_values("importance", ascending=False, kind="stable").reset_index()


def build_curve_table(result: TreeResult) -> pd.DataFrame:
    """Return the survival curve of each leaf, by arm if there is a treatment."""
    value_columns = ["time", *_INTERVAL_COLUMNS, "at_risk"]
    arms = result.encoder.arms or [None]
    curve_tables = []
    for leaf in result.leaves:
        summary = result.nodes[leaf]
        for arm, group in zip(arms, summary.arms or [summary.overall], strict=True):
            if (steps := group.summary.steps) is None:
                continue
            keys = {"node": leaf} if arm is None else {"node": leaf, "arm": arm}
            values = np.array([steps.x, steps.y, steps.lower, steps.upper, steps.at_risk], float)
            curve_tables.append(pd.DataFrame(keys | dict(zip(value_columns, values, strict=True))))
    if not curve_tables:
        raise InputError(
            "This tree has no curves: its likelihood has none, or they were not saved."
        )
    return pd.concat(curve_tables, ignore_index=True)


def as_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, with an apostrophe before text that a spreadsheet would evaluate."""
    table = table.rename(columns=_escape_formula)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_escape_formula)
    return str(table.to_csv(index=False, lineterminator="\n"))


def _escape_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _SPREADSHEET_FORMULA.match(value) else value
