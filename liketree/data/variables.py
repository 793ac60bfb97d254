"""The split variables that are held in memory."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from liketree import resource_limits
from liketree.data.bitset_variables import BitsetVariables
from liketree.data.columns import (
    Column,
    as_inferred_column,
    as_numbers,
    check_level_count,
    get_numeric_column_mask,
)
from liketree.numerics import Array

_BATCH_ELEMENT_COUNT = 1 << 20
_SEARCH_BYTES_PER_VALUE = 40  # a dense value, its rank, its cut point and that cut point's bounds


@dataclass(frozen=True)
class SplitVariables:
    """Split variables, each identified by its index in `names`.

    Attributes:
        names: The name of each variable.
        factors: For each non-numeric variable, a column of no rows with its kind and levels.
        dense: The values of each variable that has too many distinct values for bitsets.
        bitsets: The values of the remaining variables.
    """

    names: Sequence[str]
    factors: dict[int, Column]
    dense: dict[int, Array]
    bitsets: BitsetVariables

    @cached_property
    def index_by_name(self) -> dict[str, int]:
        """The index of each variable."""
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def is_unordered(self) -> Array:
        """The mask of the categorical variables."""
        mask = np.zeros(len(self.names), bool)
        mask[[j for j, column in self.factors.items() if column.kind == "categorical"]] = True
        return mask

    @cached_property
    def has_missing(self) -> Array:
        """The mask of the variables that have a missing value."""
        bitsets = self.bitsets
        mask = np.zeros(len(self.names), bool)
        mask[bitsets.variable_indices] = np.isnan(bitsets.values[bitsets.offsets[1:] - 1])
        mask[list(self.dense)] = [np.isnan(values).any() for values in self.dense.values()]
        return mask

    def get_integer_levels(self, names: Iterable[str]) -> dict[str, list[float]]:
        """Return the distinct values of each low-cardinality integer variable in `names`."""
        bitsets = self.bitsets
        levels_by_name = {}
        for name in names:
            index = self.index_by_name.get(name)
            if index is None or index in self.dense or index in self.factors:
                continue
            bitset_index = int(bitsets.variable_indices.searchsorted(index))
            start, stop = bitsets.offsets[bitset_index], bitsets.offsets[bitset_index + 1]
            values = bitsets.values[start:stop].tolist()
            levels = [value + 0.0 for value in values if value == value]  # no -0.0 and no NaN
            if all(map(float.is_integer, levels)):
                levels_by_name[name] = levels
        return levels_by_name

    def take(self, variable_indices: Sequence[int]) -> SplitVariables:
        """Return the variables at the ascending `variable_indices`, reindexed from 0."""
        index_pairs = list(enumerate(variable_indices))
        factors = {new: self.factors[old] for new, old in index_pairs if old in self.factors}
        dense = {new: self.dense[old] for new, old in index_pairs if old in self.dense}
        new_indices = np.array([new for new, _ in index_pairs if new not in dense], np.int64)
        old_indices = np.array(variable_indices, np.int64)[new_indices]
        bitsets = self.bitsets.take(self.bitsets.variable_indices.searchsorted(old_indices))
        names = [self.names[index] for index in variable_indices]
        return SplitVariables(names, factors, dense, replace(bitsets, variable_indices=new_indices))

    def concatenate(self, blocks: Sequence[SplitVariables]) -> SplitVariables:
        """Return these variables followed by `blocks`, which have only numeric bitset variables."""
        names = list(self.names)
        bitsets = [self.bitsets]
        for block in blocks:
            variable_indices = len(names) + block.bitsets.variable_indices
            bitsets.append(replace(block.bitsets, variable_indices=variable_indices))
            names += block.names
        return SplitVariables(names, self.factors, self.dense, BitsetVariables.concatenate(bitsets))

    def get_column(self, variable_index: int, row_indices: Array) -> Column:
        """Return the variable at `variable_index` on the rows at `row_indices`."""
        dense_values = self.dense.get(variable_index)
        if dense_values is None:
            values = self.bitsets.decode_column(variable_index, row_indices)
        else:
            values = dense_values.take(row_indices)
        factor = self.factors.get(variable_index)
        if factor is None:
            return Column(self.names[variable_index], "numeric", values)
        return Column(factor.name, factor.kind, values, factor.levels)

    def get_values(self, start: int, stop: int, row_indices: Array) -> Array:
        """Return the variables `start:stop`, of shape (variables, rows), with levels as indices."""
        bitsets = self.bitsets
        bitset_start, bitset_stop = bitsets.variable_indices.searchsorted([start, stop]).tolist()
        bitset_values = bitsets.decode_columns(bitset_start, bitset_stop, row_indices)
        if bitset_stop - bitset_start == stop - start:
            return bitset_values
        is_dense = np.ones(stop - start, bool)
        is_dense[bitsets.variable_indices[bitset_start:bitset_stop] - start] = False
        dense_values = [self.dense[start + j] for j in is_dense.nonzero()[0].tolist()]
        values = np.empty((stop - start, len(row_indices)))
        values[~is_dense] = bitset_values
        values[is_dense] = np.array(dense_values).take(row_indices, axis=1)
        return values


NO_VARIABLES = SplitVariables([], {}, {}, BitsetVariables.concatenate([]))


def read_variables(
    table: pd.DataFrame, names: Sequence[str], categorical: Collection[str], row_indices: Array
) -> SplitVariables:
    """Parse the columns `names` of `table`, and store their rows at `row_indices`."""
    factors: dict[int, Column] = {}
    dense: dict[int, Array] = {}
    bitsets = []
    row_count = len(row_indices)
    for variable_indices, values in _iterate_batches(table, names, categorical, factors):
        batch = BitsetVariables.from_columns(variable_indices, values, row_indices)
        bitsets.append(batch)
        if len(batch.variable_indices) < len(variable_indices):
            is_dense = ~np.isin(variable_indices, batch.variable_indices)
            for j in is_dense.nonzero()[0]:
                dense[int(variable_indices[j])] = values[j].take(row_indices)
            resource_limits.check_memory(
                _SEARCH_BYTES_PER_VALUE * len(dense) * row_count,
                f"Searching {len(dense):,} continuous variables in {row_count:,} rows",
                "Name fewer in split_on.",
            )
    return SplitVariables(
        list(names), factors, dict(sorted(dense.items())), BitsetVariables.concatenate(bitsets)
    )


def _iterate_batches(
    table: pd.DataFrame,
    names: Sequence[str],
    categorical: Collection[str],
    factors: dict[int, Column],
) -> Iterator[tuple[Array, Array]]:
    """Yield variable indices with float values of shape (variables, rows), and fill `factors`."""
    index_by_column = dict(zip(table.columns.tolist(), range(table.shape[1]), strict=True))
    column_indices = np.array([index_by_column[name] for name in names], np.int64)
    is_numeric_column = get_numeric_column_mask(table)
    is_numeric_column[[index_by_column[name] for name in categorical]] = False
    is_numeric = is_numeric_column[column_indices]

    numeric_indices = np.flatnonzero(is_numeric)
    batch_size = max(1, _BATCH_ELEMENT_COUNT // len(table))
    for start in range(0, len(numeric_indices), batch_size):
        variable_indices = numeric_indices[start : start + batch_size]
        frame = table.take(column_indices[variable_indices], axis=1)
        values = frame.to_numpy()
        if values.dtype == object:
            values = frame.to_numpy(float, na_value=np.nan)
        if values.dtype.kind == "f" and (is_infinite := np.isinf(values)).any():
            as_numbers(frame.iloc[:, is_infinite.any(axis=0).argmax()])  # raises, naming the row
        values = np.array(values.T, float, order="C")
        yield variable_indices, values

    for index in np.flatnonzero(~is_numeric).tolist():
        column = as_inferred_column(table[names[index]], names[index] in categorical)
        if column.kind != "numeric":
            level_count = len(column.get_observed_levels())
            check_level_count(column.name, level_count, resource_limits.MAX_LEVEL_COUNT)
            factors[index] = column.take(np.arange(0))
        yield np.array([index]), np.array([column.values], dtype=float)
