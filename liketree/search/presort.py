"""Presorting: each dense variable is sorted once, and a child filters its parent's order."""

import math
from typing import NamedTuple

import numpy as np

from liketree.data.dataset import Dataset
from liketree.numerics import Array, kernel
from liketree.parallel.executor import Executor
from liketree.search.task_profiles import profile_presort

MISSING_RANK = np.uint32(2**32 - 1)
_MAX_FLOAT = float(np.finfo(float).max)


class SortedIndex(NamedTuple):
    """A node's rows in descending order of one variable, with missing values last.

    Attributes:
        row_indices: The rows in that order, uint32.
        ranks: Their ascending ranks, uint32: equal for equal values, and `MISSING_RANK` for NaN.
    """

    row_indices: Array
    ranks: Array


type SortedIndices = dict[int, SortedIndex]  # by variable index


def presort_variables(dataset: Dataset, executor: Executor) -> SortedIndices:
    """Return the sorted index of each variable of `dataset` that is not stored as bitsets."""
    dense_variables = dataset.variables.dense
    row_count = len(dataset)

    def sort_variable(variable_index: int) -> SortedIndex:
        values = dense_variables[variable_index].take(dataset.row_ids)
        keys = np.empty(row_count)
        row_indices, ranks = np.empty((2, row_count), np.uint32)
        # `sort` is much faster than `argsort`, so each key holds its row index in its lowest bits.
        index_bit_mask = (1 << row_count.bit_length()) - 1
        _fill_sort_keys(values, index_bit_mask, keys)
        keys.sort()
        np.bitwise_and(keys.view(np.int64), index_bit_mask, out=row_indices, casting="unsafe")
        is_sorted = _fill_ranks(values, row_indices, ranks)
        if not is_sorted:  # some values differ only in the overwritten bits
            row_indices = row_indices[np.argsort(-values[row_indices], kind="stable")]
            _fill_ranks(values, row_indices, ranks)
        return SortedIndex(row_indices, ranks)

    results = executor.map(sort_variable, list(dense_variables), profile_presort(dataset))
    return dict(zip(dense_variables, results, strict=True))


def subset_sorted_indices(sorted_indices: SortedIndices, row_mask: Array) -> SortedIndices:
    """Return `sorted_indices` for the rows in the boolean `row_mask`, renumbered from 0."""
    if not sorted_indices:
        return {}
    row_numbers = np.cumsum(row_mask, dtype=np.uint32) * row_mask
    row_count = np.count_nonzero(row_mask)
    subset = {}
    for variable_index, (row_indices, ranks) in sorted_indices.items():
        subset_rows, subset_ranks = np.empty((2, row_count + 1), np.uint32)
        _filter_sorted_index(row_indices, ranks, row_numbers, subset_rows, subset_ranks)
        subset[variable_index] = SortedIndex(subset_rows[:row_count], subset_ranks[:row_count])
    return subset


@kernel
def _fill_sort_keys(values: Array, index_bit_mask: int, keys: Array) -> None:
    """Fill `keys` with −`values` (NaN sorts last), and their bits `index_bit_mask` with i."""
    for i in range(len(values)):
        keys[i] = _MAX_FLOAT if np.isnan(values[i]) else -values[i]
    key_bits = keys.view(np.int64)
    for i in range(len(values)):
        key_bits[i] = key_bits[i] & ~index_bit_mask | i


@kernel
def _fill_ranks(values: Array, row_indices: Array, ranks: Array) -> bool:
    """Fill the dense `ranks` of `values[row_indices]`, and return whether those values descend."""
    rank = 0
    previous_value = math.inf
    is_sorted = True
    for i in range(len(row_indices)):
        value = values[row_indices[i]]
        is_missing = np.isnan(value)
        rank += value != previous_value
        is_sorted &= (value <= previous_value) | is_missing
        ranks[i] = MISSING_RANK if is_missing else rank
        previous_value = value
    return is_sorted


@kernel
def _filter_sorted_index(
    row_indices: Array, ranks: Array, row_numbers: Array, subset_rows: Array, subset_ranks: Array
) -> None:
    """Copy the entries of the selected rows to `subset_rows` and `subset_ranks`, in order.

    `row_numbers` is 1 + a selected row's new index, and 0 for any other row. To avoid a branch,
    every row is written, so the outputs need one spare element.
    """
    output_index = np.uint64(0)
    for i in range(len(row_indices)):
        row_number = row_numbers[row_indices[i]]
        subset_rows[output_index], subset_ranks[output_index] = row_number - np.uint32(1), ranks[i]
        output_index += np.uint64(row_number != 0)
