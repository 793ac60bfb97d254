"""Formatting of splits and nodes as conditions, such as "age > 50"."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from liketree.data.labels import NO_LABELS, Labels
from liketree.levels import Level
from liketree.reporting.genotypes import list_genotypes
from liketree.reporting.split_paths import PathStep, filter_values, group_steps_by_variable
from liketree.result import TreeResult
from liketree.tree.split import Split


@dataclass(frozen=True)
class _ConditionStyle:
    is_rounded: bool = False  # use `Split.display_threshold`, which may have fewer digits
    less_equal_sign: str = "<="
    labels: Labels = NO_LABELS
    integer_levels: Mapping[str, list[float]] = field(default_factory=dict)
    includes_name: bool = True


def format_rule(splits: Mapping[int, Split], node: int) -> str:
    """Return the conditions, one for each variable, that select exactly the rows of `node`."""
    return _format_conjunction(splits, node, _ConditionStyle())


def format_edge(split: Split, is_right: bool, is_rounded: bool = False) -> str:
    """Return the condition for one child of `split`; `is_rounded` shortens the threshold."""
    return _format_condition([(split, is_right)], _ConditionStyle(is_rounded))


def format_labeled_rule(result: TreeResult, node: int) -> str:
    """Return the conditions of `node` with display labels and rounded thresholds."""
    return _format_conjunction(result.splits, node, _create_labeled_style(result))


def format_labeled_edge(result: TreeResult, child: int, includes_name: bool = True) -> str:
    """Return the labeled condition that leads to `child`, any non-root node of the unpruned tree.

    A figure that names the variable in the parent's box sets `includes_name` to False.
    """
    splits = result.unpruned.split_by_node
    parent = child // 2
    split = splits[parent]
    integer_levels = dict(result.integer_levels)
    if split.variable in integer_levels:
        ancestor_steps = group_steps_by_variable(splits, parent).get(split.variable, [])
        levels = integer_levels[split.variable]
        integer_levels[split.variable] = filter_values(levels, ancestor_steps)
    style = _ConditionStyle(True, "≤", result.labels, integer_levels, includes_name)
    return _format_condition([(split, child % 2 == 1)], style)


def format_labeled_candidate(result: TreeResult, row: Any) -> str:
    """Return the labeled left condition of `row`, a split in a table such as that of `scan`."""
    left_levels = tuple(row.left_levels or ())
    threshold = None if left_levels or math.isnan(row.threshold) else float(row.threshold)
    split = replace(
        Split(0, row.variable, "categorical" if left_levels else "numeric", "left", row.missing),
        threshold=threshold,
        display_threshold=threshold,
        left_levels=left_levels,
        splits_on_missingness=row.left_if == f"{row.variable} is not missing",
    )
    return _format_condition([(split, False)], _create_labeled_style(result))


def _create_labeled_style(result: TreeResult) -> _ConditionStyle:
    return _ConditionStyle(True, "≤", result.labels, result.integer_levels)


def _format_conjunction(splits: Mapping[int, Split], node: int, style: _ConditionStyle) -> str:
    steps_by_variable = group_steps_by_variable(splits, node)
    conditions = [_format_condition(steps, style) for steps in steps_by_variable.values()]
    if len(conditions) > 1:
        conditions = [f"({text})" if text.endswith(" or missing") else text for text in conditions]
    return " and ".join(conditions) or "all rows"


def _format_condition(steps: list[PathStep], style: _ConditionStyle) -> str:
    """Combine `steps`, which all split on the same variable, into one condition."""
    variable = steps[0][0].variable
    prefix = f"{style.labels.get_display_name(variable)} " if style.includes_name else ""
    missingness_prefix = f"{prefix}is " if style.includes_name else ""
    if any(split.splits_on_missingness and is_right for split, is_right in steps):
        return f"{missingness_prefix}missing"
    value_steps = [step for step in steps if not step[0].splits_on_missingness]
    if not value_steps:
        return f"{missingness_prefix}not missing"

    last_split, is_last_right = value_steps[-1]
    levels: Sequence[Level] = last_split.right_levels if is_last_right else last_split.left_levels
    if last_split.kind == "numeric":
        levels = list_genotypes(value_steps) or _list_integer_levels(variable, value_steps, style)
    if levels:
        level_labels = [style.labels.get_level_label(variable, level) for level in levels]
        condition = _format_membership(prefix, level_labels)
    else:
        condition = _format_range(prefix, value_steps, style)
    includes_missing = all(
        split.missing_child == ("right" if is_right else "left") for split, is_right in steps
    )
    return f"{condition} or missing" if includes_missing else condition


def _list_integer_levels(
    variable: str, steps: list[PathStep], style: _ConditionStyle
) -> Sequence[Level]:
    """Return the values that satisfy `steps`, if `variable` is 0/1 or fully labeled."""
    levels = style.integer_levels.get(variable)
    if not levels:
        return []
    is_labeled = all(style.labels.has_level_label(variable, level) for level in levels)
    is_indicator = levels == [0, 1] and variable not in style.labels.units
    if not (is_labeled or is_indicator):
        return []
    return [_format_exact_number(level) for level in filter_values(levels, steps)]


def _format_range(prefix: str, steps: list[PathStep], style: _ConditionStyle) -> str:
    # A later split on the same variable always gives the tighter bound.
    last_split_by_side = {is_right: split for split, is_right in steps}
    bounds = {
        is_right: _format_exact_number(
            split.display_threshold if style.is_rounded else split.threshold
        )
        for is_right, split in last_split_by_side.items()
    }
    lower_bound, upper_bound = bounds.get(True), bounds.get(False)
    if upper_bound is None:
        text = f"{prefix}> {lower_bound}"
    elif lower_bound is None:
        text = f"{prefix}{style.less_equal_sign} {upper_bound}"
    else:
        text = f"{lower_bound} < {prefix}{style.less_equal_sign} {upper_bound}"
    unit = style.labels.units.get(steps[0][0].variable)
    return f"{text} {unit}" if unit else text


def _format_membership(prefix: str, levels: Sequence[str]) -> str:
    level_list = ", ".join(f'"{level}"' if "," in level or not level else level for level in levels)
    if not prefix:
        return level_list
    return f"{prefix}= {level_list}" if len(levels) == 1 else f"{prefix}in {{{level_list}}}"


def _format_exact_number(value: float | None) -> str:
    return repr(value).removesuffix(".0")
