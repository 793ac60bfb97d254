"""Checks that split variables can enter a regression model as single linear terms."""

from dataclasses import replace

import numpy as np

from liketree.data.columns import check_magnitude
from liketree.data.dataset import Dataset
from liketree.data.row_filter import ExclusionSummary
from liketree.data.variables import SplitVariables
from liketree.errors import InputError
from liketree.resource_limits import MAX_MAGNITUDE


def exclude_unordered_factors(
    dataset: Dataset, exclusion_summary: ExclusionSummary, *, is_strict: bool
) -> tuple[Dataset, ExclusionSummary]:
    """Remove the unordered factors with more than two levels, and record them as excluded.

    Raises:
        InputError: `dataset` has such a factor and `is_strict` is true.
    """
    variables = dataset.variables
    reason_by_name = {
        column.name: f"{len(column.levels)} levels without an order"
        for column in variables.factors.values()
        if column.kind == "categorical" and len(column.levels) > 2
    }
    if reason_by_name:
        if is_strict:
            name, reason = next(iter(reason_by_name.items()))
            raise InputError(f"Column {name!r} has {reason}, so it cannot be one linear term.")
        retained_indices = [
            index for index, name in enumerate(variables.names) if name not in reason_by_name
        ]
        dataset = replace(dataset, variables=variables.take(retained_indices))
    return dataset, replace(
        exclusion_summary,
        variable_count=dataset.variable_count,
        excluded_columns=exclusion_summary.excluded_columns | reason_by_name,
    )


def check_variable_magnitudes(variables: SplitVariables) -> None:
    """Raise InputError if the maximum absolute value of a variable is too large or too small."""
    bitsets = variables.bitsets
    magnitudes = np.empty(len(variables.names))
    magnitudes[bitsets.variable_indices] = np.fmax.reduceat(
        np.abs(bitsets.values), bitsets.offsets[:-1]
    )
    if variables.dense:
        absolute_values = np.abs(list(variables.dense.values()))
        magnitudes[list(variables.dense)] = np.fmax.reduce(absolute_values, axis=1)
    is_extreme = (magnitudes > MAX_MAGNITUDE) | (magnitudes < 1 / MAX_MAGNITUDE)
    for index in np.flatnonzero(is_extreme).tolist():
        check_magnitude(variables.names[index], magnitudes[index : index + 1])
