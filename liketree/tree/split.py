"""A split as plain data, and the routing of rows to its children."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any, Literal

import numpy as np

from liketree.data.columns import Column, ColumnKind
from liketree.errors import InputError
from liketree.levels import Level
from liketree.numerics import Array

type Side = Literal["left", "right"]


@dataclass(frozen=True)
class Split:
    """The rule that divides a node's rows between its children, with its statistics.

    Attributes:
        node: The node's number k. Its left child is 2k and its right child 2k + 1.
        variable: The name of the split variable.
        kind: The variable's kind.
        default_child: The larger child. It receives unseen levels, and missing values if
            `missing_child` is None, unless a surrogate split routes the row.
        missing_child: The child of the node's missing training values; None if none were scored.
        splits_on_missingness: Whether missing values go right and all other values left.
        threshold: For a numeric variable, the highest value that goes left.
        display_threshold: A threshold with fewer digits that divides the node's rows identically.
        left_levels: The levels of the node's rows in the left child.
        right_levels: The levels of the node's rows in the right child.
        ordered_levels: For an ordered variable, all of its levels in order.
        statistic: The split statistic, by which the search chose the split.
        selection_statistic: The statistic for pruning and tree selection. It equals `statistic`,
            except that it is `lrt` under `statistic="coef"`.
        df: The degrees of freedom of `selection_statistic`.
        candidate_count: The number of admissible candidates in the node.
        p_value: The p-value of the node's test; None if it was not tested.
        risk_reduction_fraction: Under cost-complexity pruning, the decrease in risk as a fraction
            of the root's risk.
        surrogates: The surrogate splits, in descending order of agreement.
        definition: How an external source derives the variable; None for a column of the table.
    """

    node: int
    variable: str
    kind: ColumnKind
    default_child: Side
    missing_child: Side | None = None
    splits_on_missingness: bool = False
    threshold: float | None = None
    display_threshold: float | None = None
    left_levels: tuple[Level, ...] = ()
    right_levels: tuple[Level, ...] = ()
    ordered_levels: tuple[Level, ...] = ()
    statistic: float = 0.0
    selection_statistic: float = 0.0
    df: float = 1.0
    candidate_count: int = 0
    p_value: float | None = None
    risk_reduction_fraction: float | None = None
    surrogates: tuple[Surrogate, ...] = ()
    definition: object | None = None

    @property
    def rules(self) -> list[Split]:
        """This primary split, followed by its surrogate splits."""
        return [self, *(surrogate.split for surrogate in self.surrogates)]

    @property
    def pruning_score(self) -> float:
        """The split's contribution to its branch's total in weakest-link pruning."""
        if self.risk_reduction_fraction is None:
            return self.selection_statistic
        return self.risk_reduction_fraction

    def route_with_surrogates(self, get_column: Callable[[str], Column]) -> tuple[Array, Array]:
        """Return the masks of `route_rows`, after applying the surrogate splits.

        A row that the primary split cannot route follows the first surrogate that can.
        `get_column` returns the column of a variable's name.
        """
        right_mask, default_mask = self.route_rows(get_column(self.variable))
        for surrogate in self.surrogates:
            if not default_mask.any():
                break
            column = get_column(surrogate.split.variable)
            surrogate_right_mask, surrogate_default_mask = surrogate.split.route_rows(column)
            is_routed = default_mask & ~surrogate_default_mask
            goes_right = surrogate_right_mask ^ surrogate.is_reversed
            right_mask = np.where(is_routed, goes_right, right_mask)
            default_mask = default_mask & surrogate_default_mask
        return right_mask, default_mask

    def route_rows(self, column: Column) -> tuple[Array, Array]:
        """Return the mask of the rows that go right, and of those sent to `default_child`.

        Raises:
            InputError: Only one of `column` and the split variable is numeric.
        """
        if (column.kind == "numeric") != (self.kind == "numeric"):
            raise InputError(
                f"Column {self.variable!r} was {self.kind} when the tree was grown, "
                f"but is {column.kind} in this table."
            )
        missing_mask = np.isnan(column.values)
        default_mask = missing_mask if self.missing_child is None else np.zeros_like(missing_mask)
        if self.splits_on_missingness:
            return missing_mask, default_mask
        if self.threshold is not None:
            right_mask = column.values > self.threshold
        else:
            levels = self.ordered_levels or self.left_levels + self.right_levels
            level_indices = column.get_level_indices(levels)
            right_mask = level_indices > levels.index(self.left_levels[-1])
            default_mask = default_mask | (level_indices < 0)
        right_mask[missing_mask] = self.missing_child == "right"
        right_mask[default_mask] = self.default_child == "right"
        return right_mask, default_mask


@dataclass(frozen=True)
class Surrogate:
    """A split on another variable that predicts the primary split, as in CART.

    Attributes:
        split: The surrogate's rule.
        is_reversed: Whether the left child of `split` predicts the primary split's right child.
        agreement: The weighted fraction of rows that both splits send to the same child, among
            those in which the primary variable is observed.
        adjusted_agreement: The fraction of the majority rule's errors that the surrogate avoids.
    """

    split: Split
    is_reversed: bool
    agreement: float
    adjusted_agreement: float


def canonicalize_partition(column: Column, right_mask: Array) -> Array:
    """Return `right_mask` or its complement, so that a categorical's first level goes left."""
    is_reversed = column.kind == "categorical" and right_mask[np.nanargmin(column.values)]
    return ~right_mask if is_reversed else right_mask


def create_split(node: int, column: Column, right_mask: Array, **statistics: Any) -> Split:
    """Return the split on `column` that sends the rows in the canonical `right_mask` right.

    `statistics` are further fields of `Split`.
    """
    kind, values = column.kind, column.values
    is_right_larger = 2 * np.count_nonzero(right_mask) > len(right_mask)
    splits_on_missingness = not np.count_nonzero(right_mask & ~np.isnan(values))
    threshold = None
    if kind == "numeric" and not splits_on_missingness:
        threshold = float(np.fmax.reduce(values[~right_mask])) + 0.0  # converts −0.0 to 0.0
    return Split(
        node,
        column.name,
        kind,
        default_child="right" if is_right_larger else "left",
        splits_on_missingness=splits_on_missingness,
        threshold=threshold,
        ordered_levels=column.levels if kind == "ordered" and not splits_on_missingness else (),
        **(_compute_observed_fields(threshold, column, right_mask) | statistics),
    )


def record_observed_levels(split: Split, column: Column, right_mask: Array) -> Split:
    """Return `split` with the levels, missing child and display threshold of the rows of `column`.

    The printed rule then covers every value in `column`.
    """
    return replace(split, **_compute_observed_fields(split.threshold, column, right_mask))


def _compute_observed_fields(
    threshold: float | None, column: Column, right_mask: Array
) -> dict[str, Any]:
    """Return the fields of `Split` that record which values of `column` are in each child."""
    fields: dict[str, Any] = {}
    missing_mask = np.isnan(column.values)
    first_missing_index = missing_mask.argmax()
    if missing_mask[first_missing_index]:
        fields["missing_child"] = "right" if right_mask[first_missing_index] else "left"
    if threshold is not None:
        min_right_value = float(np.fmin.reduce(column.values[right_mask]))
        fields["display_threshold"] = _round_threshold(threshold, min_right_value)
    elif column.kind != "numeric":
        fields["left_levels"] = column.take(~right_mask).get_observed_levels()
        fields["right_levels"] = column.take(right_mask).get_observed_levels()
    return fields


def _round_threshold(threshold: float, min_right_value: float) -> float:
    """Round `threshold` up to the fewest significant digits (≥ 4) below `min_right_value`."""
    if threshold.is_integer() and abs(threshold) < 1e4:
        return threshold
    exact_value = Decimal(repr(threshold))
    rounded_values = (
        float(Context(digit_count, ROUND_CEILING).plus(exact_value)) for digit_count in range(4, 18)
    )
    return next(value for value in rounded_values if value < min_right_value)
