"""Blocks of candidate splits. A candidate is represented by the rows of its right child."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

import numpy as np

from liketree.numerics.block_kernels import (
    WORD_BIT_COUNT,
    accumulate_subset_counts,
    accumulate_subset_sums,
    fill_column_products,
    fill_cumulative_sums,
    fill_indicators,
    fill_ordering_tiles,
    fill_subset_tiles,
)
from liketree.numerics.jit import Array

_MAX_INDICATOR_COUNT = 1 << 18  # elements of a float matrix that fits the CPU cache
_ROW_CHUNK_SIZE = 2048  # rows that stay in the CPU cache


@dataclass(frozen=True)
class Subsets:
    """Non-nested candidates, each a union of bitsets of rows, such as one for each factor level.

    Attributes:
        sets: Bitsets × words, uint64.
        rows: The bit position of each row, uint32: row i is in a bitset if bit `rows[i]` is 1.
        starts: The index of each candidate's first bitset, uint32.
        masks: uint16. Candidate k is the union of `sets[starts[k] + j]` over the set bits j of
            `masks[k]`.
    """

    sets: Array
    rows: Array
    starts: Array
    masks: Array

    @classmethod
    def from_mask(cls, right_mask: Array) -> Subsets:
        """Create a block from `right_mask` (rows × candidates), nonzero for the right child."""
        rows = np.arange(len(right_mask), dtype=np.uint32)
        return cls.from_bitsets(pack_bits(right_mask.T != 0), rows)

    @classmethod
    def from_bitsets(cls, sets: Array, rows: Array) -> Subsets:
        """Create a block with one candidate for each bitset of `sets`."""
        return cls(sets, rows, np.arange(len(sets), dtype=np.uint32), np.ones(len(sets), np.uint16))

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, index: Array | slice) -> Subsets:
        """Return the block of the candidates that `index` selects."""
        return Subsets(self.sets, self.rows, self.starts[index], self.masks[index])

    def permute_rows(self, destination: Array) -> Subsets:
        """Return the block under the permutation that maps row i to row `destination[i]`."""
        rows = np.empty_like(self.rows)
        rows[destination] = self.rows
        return Subsets(self.sets, rows, self.starts, self.masks)

    @cached_property
    def tiles(self) -> Array:
        """The bit-packed indicators: bit k of `tiles[t, i]` is row i's under candidate 64 t + k.

        The uint64 array is cached. Use `copy_without_cache` so that a long-lived block does not
        retain it.
        """
        tiles = np.empty((-(-len(self) // WORD_BIT_COUNT), len(self.rows)), np.uint64)
        fill_subset_tiles(self.sets, self.starts, self.masks, self.rows, tiles)
        return tiles

    def members(self) -> Array:
        """Return the indicator matrix, rows × candidates: 1.0 for the right child, else 0.0."""
        return _build_indicator_matrix(self)

    def get_right_mask(self, candidate_index: int) -> Array:
        """Return the boolean mask of the rows in the right child of one candidate."""
        start = int(self.starts[candidate_index])
        mask = int(self.masks[candidate_index])
        union = reduce(or_, (self.sets[start + j] for j in range(16) if mask >> j & 1))
        return unpack_bits(union, WORD_BIT_COUNT * len(union)).view(bool).take(self.rows)

    def sums(self, features: Array) -> Array:
        """Sum each feature over each candidate's right child.

        Args:
            features: Rows × features.

        Returns:
            Candidates × features, equal to `members().T @ features`.
        """
        sums = np.empty((len(self), features.shape[1]))
        features = np.ascontiguousarray(features, float)
        for start in range(0, len(features), _ROW_CHUNK_SIZE):
            chunk = features[start : start + _ROW_CHUNK_SIZE]
            accumulate_subset_sums(self.tiles, chunk, start, sums)
        return sums

    def count_flags(self, flags: Array) -> Array:
        """Count the true values of `flags` (features × rows) in each candidate's right child.

        The result equals `sums(flags.T)`, and is several times faster to compute.
        """
        counts = np.zeros((len(self), len(flags)), np.int64)
        accumulate_subset_counts(self.sets, self.starts, self.masks, self.rows, flags, counts)
        return counts


@dataclass(frozen=True)
class Ordering:
    """Nested candidates, such as the cut points of a numeric variable.

    Attributes:
        rows: Row indices in the order in which they enter the right child, uint32.
        sizes: Ascending, uint32. The right child of candidate k is `rows[:sizes[k]]`.
    """

    rows: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, index: Array | slice) -> Ordering:
        """Return the block of the candidates that `index` selects. `index` must ascend."""
        return Ordering(self.rows, self.sizes[index])

    def permute_rows(self, destination: Array) -> Ordering:
        """Return the block under the permutation that maps row i to row `destination[i]`."""
        return Ordering(destination.astype(np.uint32).take(self.rows), self.sizes)

    @property
    def tiles(self) -> Array:
        """The bit-packed indicators, laid out as `Subsets.tiles` but not cached."""
        tiles = np.empty((-(-len(self) // WORD_BIT_COUNT), len(self.rows)), np.uint64)
        fill_ordering_tiles(self.rows, self.sizes, tiles)
        return tiles

    def members(self) -> Array:
        """Return the indicator matrix, rows × candidates: 1.0 for the right child, else 0.0."""
        return _build_indicator_matrix(self)

    def get_right_mask(self, candidate_index: int) -> Array:
        """Return the boolean mask of the rows in the right child of one candidate."""
        right_mask = np.zeros(len(self.rows), bool)
        right_mask[self.rows[: self.sizes[candidate_index]]] = True
        return right_mask

    def sums(self, features: Array) -> Array:
        """Sum each feature over each candidate's right child, by cumulative sums.

        Args:
            features: Rows × features.

        Returns:
            Candidates × features, equal to `members().T @ features`.
        """
        sums = np.empty((len(self), features.shape[1]))
        flattened = np.ascontiguousarray(features, float).ravel()
        fill_cumulative_sums(self.rows, self.sizes, flattened, features.shape[1], sums.ravel())
        return sums


Block = Subsets | Ordering


def copy_without_cache(block: Block) -> Block:
    """Return a view of `block` whose cached `tiles` are freed with the view."""
    return block.take(slice(None)) if isinstance(block, Subsets) else block


def pack_bits(flags: Array) -> Array:
    """Pack each row of the boolean matrix `flags` into little-endian uint64 words."""
    words = np.zeros((len(flags), -(-flags.shape[1] // WORD_BIT_COUNT)), "<u8")
    words.view(np.uint8)[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, 1, "little")
    return words


def unpack_bits(words: Array, bit_count: int) -> Array:
    """Unpack the first `bit_count` bits along the last axis of `words` into uint8."""
    return np.unpackbits(words.view(np.uint8), -1, bit_count, "little")


def iterate_candidate_slices(candidate_count: int, row_count: int) -> Iterator[slice]:
    """Yield consecutive slices of candidates whose indicator matrices fit the CPU cache."""
    batch_size = max(8, _MAX_INDICATOR_COUNT // row_count)
    return (slice(start, start + batch_size) for start in range(0, candidate_count, batch_size))


def build_interaction_columns(groups: Array) -> Array:
    """Return rows × terms: a column of ones, then a dummy for each group after the first."""
    coding = np.eye(groups[groups.argmax()] + 1)
    coding[:, 0] = 1.0
    return coding.take(groups, axis=0)


def multiply_columns(left: Array, right: Array) -> Array:
    """Multiply every column of `left` by every column of `right`, which varies fastest."""
    products = np.empty((len(left), left.shape[1] * right.shape[1]))
    fill_column_products(
        np.ascontiguousarray(left, float), np.ascontiguousarray(right, float), products
    )
    return products


def _build_indicator_matrix(block: Block) -> Array:
    tiles = block.tiles
    indicators = np.empty((tiles.shape[1], len(block)))
    fill_indicators(tiles, len(block), indicators.ravel())
    return indicators
