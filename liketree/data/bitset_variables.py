"""Storage of low-cardinality variables as one bitset of rows per distinct value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liketree.numerics import Array, Subsets, kernel
from liketree.numerics.block_kernels import WORD_BIT_COUNT
from liketree.numerics.blocks import unpack_bits

MAX_BITSET_CARDINALITY = 10  # distinct nonmissing values


@dataclass(frozen=True)
class BitsetVariables:
    """Low-cardinality variables, stored as one bitset of rows per distinct value.

    Attributes:
        variable_indices: The ascending indices of the stored variables among all split variables.
        offsets: Stored variable j has `values[offsets[j]:offsets[j + 1]]`.
        values: Each variable's distinct values in ascending order, with any NaN last.
        bitsets: uint64 array of shape (values, words). Bit i is set if row i has the value.
    """

    variable_indices: Array
    offsets: Array
    values: Array
    bitsets: Array

    @classmethod
    def from_columns(
        cls, variable_indices: Array, columns: Array, row_indices: Array
    ) -> BitsetVariables:
        """Encode `columns[:, row_indices]`, omitting high-cardinality variables."""
        capacity = (MAX_BITSET_CARDINALITY + 1) * len(columns)
        bitsets = np.empty((capacity, math.ceil(len(row_indices) / WORD_BIT_COUNT)), np.uint64)
        values = np.empty(capacity)
        value_counts = np.empty(len(columns), np.int64)
        total_count = _encode_bitsets(columns, row_indices, bitsets, values, value_counts)
        is_encoded = value_counts > 0
        return cls(
            variable_indices[is_encoded],
            _compute_offsets(value_counts[is_encoded]),
            values[:total_count].copy(),
            bitsets[:total_count].copy(),
        )

    @classmethod
    def concatenate(cls, groups: Sequence[BitsetVariables]) -> BitsetVariables:
        """Concatenate `groups` of variables over the same rows, sorted by variable index."""
        groups = [group for group in groups if len(group.variable_indices)]
        if not groups:
            return cls(np.empty(0, int), np.zeros(1, int), np.empty(0), np.empty((0, 0), np.uint64))
        if len(groups) == 1:
            return groups[0]
        variable_indices = np.concatenate([group.variable_indices for group in groups])
        combined = cls(
            variable_indices,
            _compute_offsets(np.concatenate([np.diff(group.offsets) for group in groups])),
            np.concatenate([group.values for group in groups]),
            np.concatenate([group.bitsets for group in groups]),
        )
        is_sorted = (np.diff(variable_indices) > 0).all()
        return combined if is_sorted else combined.take(variable_indices.argsort())

    def take(self, storage_indices: Array) -> BitsetVariables:
        """Select stored variables by `storage_indices`, which count only the stored variables."""
        value_counts = np.diff(self.offsets)[storage_indices]
        offsets = _compute_offsets(value_counts)
        shifts = np.repeat(self.offsets[storage_indices] - offsets[:-1], value_counts)
        value_indices = np.arange(offsets[-1]) + shifts
        return BitsetVariables(
            self.variable_indices[storage_indices],
            offsets,
            self.values[value_indices],
            self.bitsets[value_indices],
        )

    def get_value_subsets(self, row_indices: Array) -> Subsets:
        """Return, for each value, the subset of `row_indices` that has the value."""
        word_count = self.bitsets.shape[1]
        if len(row_indices) > 2 * word_count:
            return Subsets.from_bitsets(self.bitsets, row_indices)
        # With few rows, keep only the words that contain one.
        used_words, word_indices = np.unique(row_indices // WORD_BIT_COUNT, return_inverse=True)
        bit_indices = (WORD_BIT_COUNT * word_indices + row_indices % WORD_BIT_COUNT).astype(
            np.uint32
        )
        return Subsets.from_bitsets(self.bitsets.take(used_words, axis=1), bit_indices)

    def decode_column(self, variable_index: int, row_indices: Array) -> Array:
        """Decode the values of the variable `variable_index` in `row_indices`."""
        storage_index = int(self.variable_indices.searchsorted(variable_index))
        return self.decode_columns(storage_index, storage_index + 1, row_indices)[0]

    def decode_columns(self, start: int, stop: int, row_indices: Array) -> Array:
        """Decode the stored variables `start:stop` into an array of shape (variables, rows)."""
        columns = np.empty((stop - start, len(row_indices)))
        _decode_bitsets(
            self.bitsets, self.values, self.offsets[start : stop + 1], row_indices, columns
        )
        return columns

    def get_missing_masks(self, row_indices: Array) -> dict[int, Array]:
        """Return a missing-value mask over `row_indices` for each variable with missing values."""
        last_value_indices = self.offsets[1:] - 1
        storage_indices = np.isnan(self.values[last_value_indices]).nonzero()[0]
        if not len(storage_indices):
            return {}
        bitsets = self.bitsets[last_value_indices[storage_indices]]
        missing_masks = (
            unpack_bits(bitsets, WORD_BIT_COUNT * bitsets.shape[1]).take(row_indices, axis=1) > 0
        )
        return {
            int(self.variable_indices[storage_indices[index]]): missing_masks[index]
            for index in np.flatnonzero(missing_masks.any(axis=1))
        }


def _compute_offsets(counts: Array) -> Array:
    return np.concatenate([[0], counts.cumsum()])


@kernel
def _decode_bitsets(
    bitsets: Array, values: Array, offsets: Array, row_indices: Array, out: Array
) -> None:
    """Set out[j, i] to the value of variable j in row `row_indices[i]`.

    The value's index is offsets[j] + Σₖ k × (the row's bit in bitsets[offsets[j] + k]), since
    exactly one of those bits is set. `out` has shape (len(offsets) − 1, len(row_indices)).
    """
    for j in range(len(out)):
        for i in range(len(row_indices)):
            word_index = row_indices[i] // WORD_BIT_COUNT
            bit_index = np.uint64(row_indices[i] % WORD_BIT_COUNT)
            value_index = np.uint64(offsets[j])
            for k in range(1, offsets[j + 1] - offsets[j]):
                bit = bitsets[offsets[j] + k, word_index] >> bit_index & np.uint64(1)
                value_index += np.uint64(k) * bit
            out[j, i] = values[value_index]


@kernel
def _encode_bitsets(
    columns: Array, row_indices: Array, bitsets: Array, values: Array, value_counts: Array
) -> int:
    """Fill `bitsets`, `values` and `value_counts`, and return the sum of `value_counts`.

    `columns` has shape (variables, all rows), and `bitsets` (capacity, words). Each variable's
    distinct values in `row_indices` are appended to `values` in ascending order, with NaN last.
    A variable with more than `MAX_BITSET_CARDINALITY` nonmissing values is skipped, with count 0.
    """
    n = len(row_indices)
    word_count = bitsets.shape[1]
    row_values = np.empty((word_count, WORD_BIT_COUNT))
    flat_row_values = row_values.reshape(-1)
    unassigned = np.empty(word_count, np.uint64)  # rows whose value has no bitset yet
    offset = 0
    for j in range(len(columns)):
        for i in range(n):
            flat_row_values[i] = columns[j, np.uint64(row_indices[i])]
        for word_index in range(word_count):
            padding_bit_count = max(0, WORD_BIT_COUNT * (word_index + 1) - n)
            unassigned[word_index] = ~np.uint64(0) >> np.uint64(padding_bit_count)
        value_count = nonmissing_count = first_word = 0
        while first_word < word_count:
            # The first unassigned row gives the next distinct value.
            if not unassigned[first_word]:
                first_word += 1
                continue
            first_bit = 0
            while not unassigned[first_word] >> np.uint64(first_bit) & np.uint64(1):
                first_bit += 1
            value = row_values[first_word, first_bit]
            is_missing = math.isnan(value)
            nonmissing_count += not is_missing
            if nonmissing_count > MAX_BITSET_CARDINALITY:
                value_count = 0
                break

            # Insertion sort. The negated comparison also moves NaN to the end.
            value_index = offset + value_count
            while value_index > offset and not is_missing and not values[value_index - 1] < value:
                values[value_index] = values[value_index - 1]
                for word_index in range(word_count):
                    bitsets[value_index, word_index] = bitsets[value_index - 1, word_index]
                value_index -= 1

            for word_index in range(word_count):
                matches = np.uint64(0)
                for k in range(WORD_BIT_COUNT):
                    row_value = row_values[word_index, k]
                    is_match = (row_value == value) | (is_missing & (row_value != row_value))
                    matches |= np.uint64(is_match) << np.uint64(k)
                bitsets[value_index, word_index] = matches & unassigned[word_index]
                unassigned[word_index] &= ~matches
            values[value_index] = value
            value_count += 1
        value_counts[j] = value_count
        offset += value_count
    return offset
