"""CART's surrogate splits, which route the rows whose primary split variable is missing.

A surrogate's agreement is the weight of the rows that it sends to the same child as the primary
split, among those in which the primary variable is observed. A row in which the surrogate's
variable is missing disagrees. The agreement must exceed that of the majority rule.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from liketree.data.bitset_variables import MAX_BITSET_CARDINALITY
from liketree.data.columns import Column
from liketree.data.dataset import Dataset
from liketree.data.variables import SplitVariables
from liketree.numerics import Array, kernel
from liketree.search.node_search import NodeSearch
from liketree.search.partition_search import PartitionSearch
from liketree.search.presort import MISSING_RANK, SortedIndices, subset_sorted_indices
from liketree.tree.split import Split, Surrogate, create_split

_MAX_SURROGATE_COUNT = 5
_MIN_CHILD_ROW_COUNT = 2  # on each side of a surrogate's cut point

# A contingency table has shape (variables, ascending values, 3). Its last axis holds the weight in
# the primary split's left child, the weight in its right child, and the number of rows.
_LEFT_WEIGHT, _RIGHT_WEIGHT, _ROW_COUNT = range(3)


def add_surrogates(
    search: NodeSearch, split: Split, observed_mask: Array | None, right_mask: Array
) -> Split:
    """Return `split` with its best surrogates, and the majority rule's child as its default.

    Args:
        search: The node's search.
        split: The primary split.
        observed_mask: Marks the node's rows in which the primary variable is observed; None if all.
        right_mask: Marks the right child among those rows.
    """
    task = partial(
        _find_surrogates, split=split, observed_mask=observed_mask, right_mask=right_mask
    )
    keyed_surrogates = [pair for pairs in search.map_partitions(task) for pair in pairs]
    keyed_surrogates.sort(key=itemgetter(0))
    surrogates = tuple(surrogate for _, surrogate in keyed_surrogates[:_MAX_SURROGATE_COUNT])
    is_right = _MajorityRule(search.dataset, observed_mask, right_mask).is_right
    return replace(split, surrogates=surrogates, default_child="right" if is_right else "left")


class _MajorityRule:
    """The baseline rule, which sends every row to the primary split's child of greater weight.

    Attributes:
        weights: The weights of the rows in which the primary variable is observed.
        total_weight: Their sum.
        agreement: The weight of the majority child.
        is_right: Whether that is the right child.
    """

    def __init__(self, dataset: Dataset, observed_mask: Array | None, right_mask: Array) -> None:
        weights = dataset.row_weights
        self.weights = weights if observed_mask is None else weights[observed_mask]
        self.total_weight = float(self.weights.sum())
        right_weight = float(self.weights @ right_mask)
        self.agreement = max(right_weight, self.total_weight - right_weight)
        self.is_right = 2 * right_weight > self.total_weight


def _find_surrogates(
    partition: PartitionSearch, split: Split, observed_mask: Array | None, right_mask: Array
) -> list[tuple[tuple[float, int], Surrogate]]:
    """Return the best surrogates of `split` in `partition`, each preceded by its sort key."""
    variables = partition.dataset.variables
    row_ids = partition.dataset.row_ids
    sorted_indices = partition.sorted_indices
    if observed_mask is not None:
        row_ids = row_ids[observed_mask]
        sorted_indices = subset_sorted_indices(sorted_indices, observed_mask)
    majority = _MajorityRule(partition.dataset, observed_mask, right_mask)

    # By variable index: the agreement, and whether each of the node's distinct values goes right.
    rules: dict[int, tuple[float, Array]] = {}
    sort_keys: dict[int, tuple[float, int]] = {}
    tables = _iterate_tables(variables, row_ids, sorted_indices, right_mask, majority.weights)
    for variable_indices, table in tables:
        agreements = np.empty(len(variable_indices))
        goes_right = np.empty(table.shape[:2], bool)
        is_unordered = variables.is_unordered[variable_indices]
        _maximize_agreement(table, is_unordered, majority.is_right, agreements, goes_right)
        for index in (agreements > majority.agreement * (1 + 1e-9)).nonzero()[0]:
            variable_index = int(variable_indices[index])
            name = variables.names[variable_index]
            if name == split.variable:
                continue
            agreement = float(agreements[index])
            rules[variable_index] = agreement, goes_right[index, table[index, :, _ROW_COUNT] > 0]
            hash_value = partition.context.compute_tie_break_hash(split.node, name)
            sort_keys[variable_index] = -round(agreement / majority.total_weight, 10), hash_value

    keyed_surrogates = []
    for variable_index in sorted(sort_keys, key=sort_keys.__getitem__)[:_MAX_SURROGATE_COUNT]:
        column = variables.get_column(variable_index, row_ids)
        surrogate = _create_surrogate(split.node, column, *rules[variable_index], majority)
        keyed_surrogates.append((sort_keys[variable_index], surrogate))
    return keyed_surrogates


def _create_surrogate(
    node: int, column: Column, agreement: float, goes_right: Array, majority: _MajorityRule
) -> Surrogate:
    """Return the surrogate that routes the sorted distinct values of `column` by `goes_right`."""
    distinct_column = replace(column, values=np.unique(column.values[~np.isnan(column.values)]))
    is_reversed = bool(goes_right[0])  # a split always sends its lowest value left
    majority_error = majority.total_weight - majority.agreement
    return Surrogate(
        create_split(node, distinct_column, goes_right ^ is_reversed),
        is_reversed,
        agreement=agreement / majority.total_weight,
        adjusted_agreement=(agreement - majority.agreement) / majority_error,
    )


def _iterate_tables(
    variables: SplitVariables,
    row_ids: Array,
    sorted_indices: SortedIndices,
    right_mask: Array,
    weights: Array,
) -> Iterator[tuple[Array, Array]]:
    """Yield variable indices with their contingency table, which excludes missing values.

    The bitset variables share one table, and each dense variable has its own.
    """
    bitsets = variables.bitsets
    if len(bitsets.variable_indices):
        row_features = np.column_stack(
            [weights * ~right_mask, weights * right_mask, np.ones(len(row_ids))]
        )
        value_sums = bitsets.get_value_subsets(row_ids).sums(row_features)
        max_value_count = MAX_BITSET_CARDINALITY + 1
        has_value = np.arange(max_value_count) < np.diff(bitsets.offsets)[:, None]
        table = np.zeros((len(bitsets.variable_indices), max_value_count, 3))
        table[has_value] = value_sums * ~np.isnan(bitsets.values)[:, None]
        yield bitsets.variable_indices, table
    for variable_index, (row_indices, ranks) in sorted_indices.items():
        table = np.zeros((1, len(row_ids), 3))
        _tabulate_sorted_index(row_indices, ranks, right_mask, weights, table[0])
        yield np.array([variable_index]), table


@kernel
def _tabulate_sorted_index(
    row_indices: Array, ranks: Array, right_mask: Array, weights: Array, table: Array
) -> None:
    """Add the nonmissing rows of a `SortedIndex` to one variable's `table` (values × 3)."""
    value_index = -1
    previous_rank = MISSING_RANK
    for k in range(len(row_indices) - 1, -1, -1):  # in ascending order of value
        if ranks[k] != MISSING_RANK:
            value_index += ranks[k] != previous_rank
            previous_rank = ranks[k]
            i = row_indices[k]
            table[value_index, _RIGHT_WEIGHT if right_mask[i] else _LEFT_WEIGHT] += weights[i]
            table[value_index, _ROW_COUNT] += 1


@kernel
def _maximize_agreement(
    table: Array, is_unordered: Array, is_majority_right: bool, agreements: Array, goes_right: Array
) -> None:
    """Fill each variable's maximal `agreements`, and its rule `goes_right` (variables × values).

    An unordered variable sends each level to the child that has more of the level's weight. For an
    ordered one, let D be the left weight minus the right weight of the values up to a cut point.
    The agreement is the total right weight + D, or in reverse the total left weight − D.
    """
    for j in range(len(table)):
        left_total = right_total = row_count = best_agreement = 0.0
        for k in range(table.shape[1]):
            left, right = table[j, k, _LEFT_WEIGHT], table[j, k, _RIGHT_WEIGHT]
            left_total += left
            right_total += right
            row_count += table[j, k, _ROW_COUNT]
            goes_right[j, k] = right > left or (right == left and is_majority_right)
            best_agreement += max(left, right)
        if not is_unordered[j]:
            best_agreement = difference = lower_row_count = 0.0
            cut_index = 0
            is_reversed = False
            for k in range(table.shape[1]):
                difference = difference + table[j, k, _LEFT_WEIGHT] - table[j, k, _RIGHT_WEIGHT]
                lower_row_count += table[j, k, _ROW_COUNT]
                agreement = max(right_total + difference, left_total - difference)
                if (
                    agreement > best_agreement * (1 + 1e-12)
                    and min(lower_row_count, row_count - lower_row_count) >= _MIN_CHILD_ROW_COUNT
                ):
                    best_agreement = agreement
                    cut_index = k
                    is_reversed = left_total - difference > right_total + difference
            for k in range(table.shape[1]):
                goes_right[j, k] = (k > cut_index) != is_reversed
        agreements[j] = best_agreement
