"""The rows that a model uses, and the reasons for excluding the others."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from liketree.data.columns import Column, as_validated_levels, check_magnitude, get_column
from liketree.errors import InputError, create_unknown_name_error
from liketree.levels import Level
from liketree.numerics import Array


@dataclass(frozen=True)
class ExclusionSummary:
    """The numbers of rows and split variables used, and the reasons for excluding the others.

    Attributes:
        row_count: The number of rows used.
        excluded_row_counts: The number of rows by the first reason that excluded them.
        variable_count: The number of split variables.
        excluded_columns: The reason for each column that is not searched by default.
        external_summary: What the source of external variables reports, if there is one.
    """

    row_count: int
    excluded_row_counts: dict[str, int]
    variable_count: int
    excluded_columns: dict[str, str]
    external_summary: object | None = None


def filter_rows(
    table: pd.DataFrame, where: Mapping[str, tuple[Level, ...]]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the rows that satisfy `where`, and the number that each condition excluded."""
    if not len(table):
        raise InputError("The data have no rows.")
    excluded_counts = {}
    for name, values in where.items():
        column = as_validated_levels(get_column(table, name))
        observed_levels = column.get_observed_levels()
        level_indices = []
        for value in values:
            if (level := column.find_level(value)) is None or level not in observed_levels:
                raise create_unknown_name_error(f"value of {name!r}:", value, observed_levels)
            level_indices.append(column.levels.index(level))
        is_selected = np.isin(column.values, level_indices)
        if not is_selected.all():
            levels = " or ".join(str(column.levels[index]) for index in level_indices)
            excluded_counts[f"{name} other than {levels}"] = int((~is_selected).sum())
        table = table[is_selected]
    return table, excluded_counts


def find_complete_rows(
    required_values: Mapping[str, Array], weights: Column | None
) -> tuple[Array, dict[str, int]]:
    """Return the indices of the usable rows, and the number of other rows by reason.

    A row is usable if none of `required_values` is NaN and its weight is positive. The indices are
    sorted by those values and then by weight, so that random draws do not depend on the order of
    the table. `weights` is separate because its column can have another role with other values,
    such as level indices.
    """
    named_values = list(required_values.items())
    if weights is not None:
        named_values.append((weights.name, weights.values))
    mask_by_reason = {f"missing {name}": np.isnan(values) for name, values in named_values}
    if weights is not None:
        mask_by_reason["weight 0"] = weights.values == 0
    is_excluded, excluded_counts = np.zeros(1, bool), {}
    for reason, mask in mask_by_reason.items():
        if count := int((mask & ~is_excluded).sum()):
            excluded_counts[reason] = count
        is_excluded = is_excluded | mask
    if is_excluded.all():
        reasons = ", ".join(f"{count} with {reason}" for reason, count in excluded_counts.items())
        raise InputError(f"No row can be used: {reasons}.")

    row_indices = np.flatnonzero(~is_excluded)
    sort_keys = [values[row_indices] for _, values in named_values]
    for (name, _), values in zip(named_values, sort_keys, strict=True):
        check_magnitude(name, values)
    order = np.argsort(sort_keys[0])
    if not np.diff(sort_keys[0][order]).all():
        order = np.lexsort(sort_keys[::-1])
    return row_indices[order], excluded_counts
