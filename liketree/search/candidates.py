"""Enumeration of a node's candidate splits: cut points and subsets of levels."""

from dataclasses import dataclass

import numpy as np

from liketree.data.bitset_variables import MAX_BITSET_CARDINALITY, BitsetVariables
from liketree.data.dataset import Dataset
from liketree.numerics import Array, Block, Ordering, Subsets, kernel
from liketree.numerics.block_kernels import WORD_BIT_COUNT
from liketree.search.presort import MISSING_RANK, SortedIndex, SortedIndices

_MISSING_BIT_INDEX = 15  # stands for the missing value in a bit mask of one variable's values
_MIN_BLOCK_SIZE = 4 * WORD_BIT_COUNT  # candidates
_MAX_BLOCK_SIZE = 1 << 13  # candidates
_BLOCK_ELEMENT_COUNT = 1 << 22  # rows × candidates


@dataclass(frozen=True)
class Candidates:
    """A set of candidate splits.

    Attributes:
        block: The rows of each candidate's right child.
        variable: The index of each candidate's split variable.
        tie_break_ranks: Among tied candidates of one variable, the lowest rank wins.
    """

    block: Block
    variable_indices: Array
    tie_break_ranks: Array

    def __len__(self) -> int:
        return len(self.tie_break_ranks)

    def take(self, indices: Array | slice) -> Candidates:
        """Return the candidates at `indices`, which must ascend."""
        return Candidates(
            self.block.take(indices), self.variable_indices[indices], self.tie_break_ranks[indices]
        )

    def permute_rows(self, destinations: Array) -> Candidates:
        """Return the candidates after row i's split variables move to row `destinations[i]`."""
        block = self.block.permute_rows(destinations)
        return Candidates(block, self.variable_indices, self.tie_break_ranks)


@dataclass(frozen=True)
class HighCardinalityFactor:
    """A categorical variable with too many levels to enumerate their partitions.

    Attributes:
        variable_index: The index of the split variable.
        level_indices: Each row's index among the node's levels. Missing counts as a level.
    """

    variable_index: int
    level_indices: Array

    @property
    def level_count(self) -> int:
        """The number of levels that occur in the node."""
        return int(self.level_indices.max()) + 1

    def permute_rows(self, destinations: Array) -> HighCardinalityFactor:
        """Return the factor after row i's level moves to row `destinations[i]`."""
        level_indices = np.empty_like(self.level_indices)
        level_indices[destinations] = self.level_indices
        return HighCardinalityFactor(self.variable_index, level_indices)

    def build_one_vs_rest_candidates(self) -> Subsets:
        """Return, for each level, the candidate whose right child has only that level."""
        return Subsets.from_mask(self.level_indices[:, None] == np.arange(self.level_count))

    def build_cut_point_candidates(self, effects: Array) -> list[Candidates]:
        """Return the cut points of the levels sorted by each column of `effects`.

        `effects` has shape (levels, tested terms). An earlier term's candidates win ties.
        """
        candidate_sets = []
        for term_index, term_effects in enumerate(effects.T):
            level_ranks = np.argsort(np.argsort(term_effects, kind="stable"))
            row_ranks = (len(level_ranks) - level_ranks[self.level_indices]).astype(np.uint32)
            row_indices = np.argsort(row_ranks).astype(np.uint32)
            sorted_index = SortedIndex(row_indices, row_ranks[row_indices])
            (candidates,) = _enumerate_cut_points(self.variable_index, sorted_index)
            tie_break_ranks = candidates.tie_break_ranks + 2 * term_index * len(row_indices)
            block = candidates.block
            candidate_sets.append(Candidates(block, candidates.variable_indices, tie_break_ranks))
        return candidate_sets


def enumerate_candidates(
    dataset: Dataset, sorted_indices: SortedIndices
) -> tuple[list[Candidates], list[HighCardinalityFactor]]:
    """Return the outcome-independent candidates, and the factors that need a level order."""
    variables = dataset.variables
    is_unordered = variables.is_unordered
    candidate_sets = _enumerate_subsets(variables.bitsets, dataset.row_ids, is_unordered)
    factors = []
    for variable_index, all_values in variables.dense.items():
        if not is_unordered[variable_index]:
            candidate_sets += _enumerate_cut_points(variable_index, sorted_indices[variable_index])
            continue
        values = all_values[dataset.row_ids]
        distinct_values, level_indices = np.unique(values, return_inverse=True)
        if np.count_nonzero(~np.isnan(distinct_values)) > MAX_BITSET_CARDINALITY:
            factors.append(HighCardinalityFactor(variable_index, level_indices))
        else:  # the node has few enough of the levels for an exhaustive search
            row_indices = np.arange(len(dataset))
            bitsets = BitsetVariables.from_columns(
                np.array([variable_index]), values[None], row_indices
            )
            row_ids = row_indices.astype(np.uint32)
            candidate_sets += _enumerate_subsets(bitsets, row_ids, is_unordered)
    return [candidates for candidates in candidate_sets if len(candidates)], factors


def _enumerate_cut_points(variable_index: int, sorted_index: SortedIndex) -> list[Candidates]:
    """Return a variable's cut points, with any missing rows on the left and then on the right."""
    row_indices = sorted_index.row_indices
    row_count = len(row_indices)
    right_sizes, tie_break_ranks = np.empty((2, row_count), np.uint32)
    cut_count, observed_count = _find_cut_points(sorted_index.ranks, right_sizes, tie_break_ranks)
    right_sizes, tie_break_ranks = right_sizes[:cut_count], tie_break_ranks[:cut_count]
    variable_indices = _broadcast_index(variable_index, cut_count)
    missing_left = Candidates(Ordering(row_indices, right_sizes), variable_indices, tie_break_ranks)
    if not 0 < observed_count < row_count:
        return [missing_left]

    # A cut point above every observed value separates the missing rows from the others.
    missing_count = row_count - observed_count
    top_cut_point = np.array([[0], [2 * observed_count]], np.uint32)
    right_sizes, tie_break_ranks = np.hstack([top_cut_point, [right_sizes, tie_break_ranks]])
    block = Ordering(np.roll(row_indices, missing_count), right_sizes + np.uint32(missing_count))
    variable_indices = _broadcast_index(variable_index, cut_count + 1)
    missing_right = Candidates(block, variable_indices, tie_break_ranks + 1)
    return [missing_left, missing_right]


def _broadcast_index(index: int, length: int) -> Array:
    """Return `np.broadcast_to(index, length)`, ten times faster."""
    return np.ndarray(length, np.int64, np.int64(index).tobytes(), strides=(0,))


@kernel
def _find_cut_points(ranks: Array, right_sizes: Array, tie_break_ranks: Array) -> tuple[int, int]:
    """Return the number of cut points and of nonmissing rows, given `SortedIndex.ranks`.

    From the highest cut point down, `right_sizes` receives the number of rows above it and
    `tie_break_ranks` twice the number below it. Odd ranks are left for the same cut points with
    the missing rows on the right.
    """
    observed_count = len(ranks)
    while observed_count and ranks[observed_count - 1] == MISSING_RANK:
        observed_count -= 1
    cut_count = np.uint64(0)
    for size in range(1, observed_count):
        right_sizes[cut_count] = size
        tie_break_ranks[cut_count] = 2 * (observed_count - size)
        cut_count += np.uint64(ranks[np.uint64(size)] != ranks[np.uint64(size - 1)])
    return int(cut_count), observed_count


def _enumerate_subsets(
    variables: BitsetVariables, row_ids: Array, is_unordered: Array
) -> list[Candidates]:
    """Return the candidates of `variables` on the rows `row_ids`, in blocks of limited size."""
    if not len(variables.variable_indices):
        return []
    value_subsets = variables.get_value_subsets(row_ids)
    bitsets, bit_indices = value_subsets.sets, value_subsets.rows
    variable_indices, tie_break_ranks, starts, masks = _enumerate_value_masks(
        variables.variable_indices,
        variables.offsets,
        variables.values,
        bitsets,
        bit_indices,
        is_unordered,
    )
    block = Subsets(bitsets, bit_indices, starts, masks)
    candidates = Candidates(block, variable_indices, tie_break_ranks)
    block_size = max(_MIN_BLOCK_SIZE, min(_MAX_BLOCK_SIZE, _BLOCK_ELEMENT_COUNT // len(row_ids)))
    if len(candidates) <= block_size:
        return [candidates]
    return [
        candidates.take(slice(start, start + block_size))
        for start in range(0, len(candidates), block_size)
    ]


@kernel
def _enumerate_value_masks(
    variable_indices: Array,
    offsets: Array,
    values: Array,
    bitsets: Array,
    bit_indices: Array,
    is_unordered: Array,
) -> tuple[Array, Array, Array, Array]:
    """Enumerate, for each variable, the sets of values that can form the right child.

    The lowest value in the node always goes left. An unordered variable has a candidate for each
    nonempty subset of its other values. An ordered one has its cut points in ascending order, each
    without and then with any missing value, and last the missing value alone.

    Args:
        variable_indices: As in `BitsetVariables`.
        offsets: As in `BitsetVariables`.
        values: As in `BitsetVariables`.
        bitsets: The rows that have each value, values × words.
        bit_indices: The bit of each of the node's rows in `bitsets`.
        is_unordered: Indexed by the elements of `variable_indices`.

    Returns:
        Each candidate's variable index, tie-break rank, `Subsets.starts` and `Subsets.masks`.
    """
    word_count = bitsets.shape[1]
    node_bitset = np.zeros(word_count, np.uint64)
    for bit in bit_indices:
        node_bitset[bit // WORD_BIT_COUNT] |= np.uint64(1) << np.uint64(bit % WORD_BIT_COUNT)

    # Find the values that are eligible for the right child, and count the candidates.
    eligible_masks = np.empty(len(variable_indices), np.int64)
    candidate_count = 0
    for j in range(len(variable_indices)):
        present_mask = level_count = 0
        for k in range(offsets[j + 1] - offsets[j]):
            value_index = np.uint64(offsets[j] + k)
            intersection = np.uint64(0)
            for word in range(word_count):
                intersection |= bitsets[value_index, word] & node_bitset[word]
            is_observed = not np.isnan(values[value_index])
            present_mask |= (intersection != 0) << (k if is_observed else _MISSING_BIT_INDEX)
            level_count += is_observed & (intersection != 0)
        eligible_masks[j] = present_mask & (present_mask - 1)  # clears the lowest value's bit
        has_missing = eligible_masks[j] >> _MISSING_BIT_INDEX
        if not level_count:
            continue
        if is_unordered[variable_indices[j]]:
            candidate_count += (1 << (level_count - 1 + has_missing)) - 1
        else:
            candidate_count += (level_count - 1) * (1 + has_missing) + has_missing

    candidate_variables = np.empty(candidate_count, np.int64)
    tie_break_ranks = np.empty(candidate_count, np.uint32)
    starts = np.empty(candidate_count, np.uint32)
    masks = np.empty(candidate_count, np.uint16)
    index = np.uint64(0)
    for j in range(len(variable_indices)):
        eligible_mask = eligible_masks[j]
        missing_bit = eligible_mask & 1 << _MISSING_BIT_INDEX
        last_value_index = offsets[j + 1] - offsets[j] - 1  # where a missing value is stored
        is_factor = is_unordered[variable_indices[j]]
        lowest_bit = eligible_mask & -eligible_mask
        mask = lowest_bit if is_factor else (eligible_mask & ~missing_bit or missing_bit)
        rank = 0
        while mask:
            candidate_variables[index] = variable_indices[j]
            tie_break_ranks[index] = rank
            starts[index] = offsets[j]
            masks[index] = mask & ~missing_bit | (mask >> _MISSING_BIT_INDEX) << last_value_index
            index += np.uint64(1)
            rank += 1
            if is_factor:
                mask = (mask - eligible_mask) & eligible_mask  # the next subset in numeric order
            elif missing_bit & ~mask:
                mask |= missing_bit
            elif mask == missing_bit:
                mask = 0
            else:
                observed_bits = mask & ~missing_bit
                mask = observed_bits & (observed_bits - 1) or missing_bit  # the next cut point
    return candidate_variables, tie_break_ranks, starts, masks
