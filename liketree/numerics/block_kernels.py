"""The compiled loops of `blocks`, whose classes document the arrays' shapes and types.

A SIMD store into a flattened matrix may run into the next matrix row. Rows are written in
ascending order, so those elements are overwritten afterwards.
"""

import math

import numpy as np

from liketree.numerics.jit import Array, helper, kernel
from liketree.numerics.lanes import LANES, as_lanes, bits, count_bits, load, store

WORD_BIT_COUNT = 64  # bits in each word of a bitset


@kernel
def fill_column_products(left: Array, right: Array, out: Array) -> None:
    """Fill each row of `out` with the Kronecker product of that row of `left` and of `right`."""
    column_count = right.shape[1]
    for i in range(len(left)):
        for a in range(left.shape[1]):
            for b in range(column_count):
                out[i, np.uint64(a * column_count + b)] = left[i, a] * right[i, b]


@kernel
def fill_indicators(tiles: Array, candidate_count: int, out: Array) -> None:
    """Unpack `tiles` into `out`, the flattened rows × candidates matrix of 0.0 and 1.0."""
    for i in range(tiles.shape[1]):
        for k in range(0, candidate_count, LANES):
            store(
                out,
                (i * candidate_count + k,),
                bits(tiles[k // WORD_BIT_COUNT, i], k % WORD_BIT_COUNT),
            )


@kernel
def fill_cumulative_sums(
    rows: Array, sizes: Array, features: Array, feature_count: int, out: Array
) -> None:
    """Sum `features` over `rows[:sizes[k]]` for each k. `sizes` ascends.

    `features` (rows × features) and `out` (candidates × features) are flattened.
    """
    position = np.uint32(0)
    if feature_count <= LANES:  # twice as fast with the accumulator in registers
        accumulator = 0.0
        for k in range(len(sizes)):
            while position < sizes[k]:
                accumulator += load(features, (rows[position] * feature_count,))
                position += np.uint32(1)
            store(out, (k * feature_count,), accumulator)
        return
    totals = as_lanes(np.zeros((-(-feature_count // LANES), LANES)))
    for k in range(len(sizes)):
        while position < sizes[k]:
            for j in range(len(totals)):
                totals[j] += load(features, (rows[position] * feature_count + LANES * j,))
            position += np.uint32(1)
        for j in range(len(totals)):
            store(out, (k * feature_count + LANES * j,), totals[j])


@kernel
def fill_ordering_tiles(rows: Array, sizes: Array, tiles: Array) -> None:
    """Fill `tiles` with the bit-packed indicators of the candidates `rows[:sizes[k]]`."""
    for tile in range(len(tiles)):
        word = ~np.uint64(0)
        start = 0
        for k in range(
            WORD_BIT_COUNT * tile, min(WORD_BIT_COUNT * tile + WORD_BIT_COUNT, len(sizes)) + 1
        ):
            stop = sizes[k] if word and k < len(sizes) else len(rows)
            for position in range(start, stop):
                tiles[tile, rows[position]] = word
            word = word << np.uint64(1)
            start = stop


@helper
def _swap_off_diagonal_blocks(bit_matrix: Array, block_size: int, mask: int) -> None:
    """Swap the off-diagonal quadrants of each square of 2 × `block_size` in a 64 × 64 matrix."""
    for start in range(0, WORD_BIT_COUNT, 2 * block_size):
        for k in range(block_size):
            upper, lower = np.uint64(start + k), np.uint64(start + k + block_size)
            difference = (
                bit_matrix[upper] >> np.uint64(block_size) ^ bit_matrix[lower]
            ) & np.uint64(mask)
            bit_matrix[upper] ^= difference << np.uint64(block_size)
            bit_matrix[lower] ^= difference


@helper
def _fill_union(sets: Array, start: int, mask: int, out: Array) -> None:
    """Fill `out` with the union of the bitsets `sets[start + j]`, for each set bit j of `mask`."""
    for w in range(len(out)):
        out[w] = 0
    remaining_bits = np.int64(mask)
    while remaining_bits:
        set_index = np.uint64(start + count_bits((remaining_bits & -remaining_bits) - 1))
        for w in range(len(out)):
            out[w] |= sets[set_index, w]
        remaining_bits &= remaining_bits - 1


@kernel
def fill_subset_tiles(sets: Array, starts: Array, masks: Array, rows: Array, tiles: Array) -> None:
    """Fill `tiles` from the candidates' bitsets, by block transposition of 64 × 64 bit matrices."""
    word_count = sets.shape[1]
    unions = np.zeros((WORD_BIT_COUNT, word_count), np.uint64)
    transposed = np.empty(word_count * WORD_BIT_COUNT, np.uint64)
    for tile in range(len(tiles)):
        for k in range(min(WORD_BIT_COUNT, len(starts) - WORD_BIT_COUNT * tile)):
            _fill_union(
                sets, starts[WORD_BIT_COUNT * tile + k], masks[WORD_BIT_COUNT * tile + k], unions[k]
            )
        for w in range(word_count):
            bit_matrix = transposed[w * WORD_BIT_COUNT :]
            for k in range(WORD_BIT_COUNT):
                bit_matrix[k] = unions[k, w]
            _swap_off_diagonal_blocks(bit_matrix, 32, 0x00000000FFFFFFFF)
            _swap_off_diagonal_blocks(bit_matrix, 16, 0x0000FFFF0000FFFF)
            _swap_off_diagonal_blocks(bit_matrix, 8, 0x00FF00FF00FF00FF)
            _swap_off_diagonal_blocks(bit_matrix, 4, 0x0F0F0F0F0F0F0F0F)
            _swap_off_diagonal_blocks(bit_matrix, 2, 0x3333333333333333)
            _swap_off_diagonal_blocks(bit_matrix, 1, 0x5555555555555555)
        for i in range(len(rows)):
            tiles[tile, i] = transposed[rows[i]]


@kernel
def accumulate_subset_sums(tiles: Array, features: Array, start: int, out: Array) -> None:
    """Add indicators′ `features` to `out` (candidates × features), or assign it if `start` is 0.

    `features` holds the rows from `start` on. Each pass takes four features, and skips the rows in
    which all four are 0, such as the rows of another treatment arm.
    """
    n, feature_count = features.shape
    candidate_count = len(out)
    values = np.empty((n + 1, 4))
    nonzero_rows = np.empty(n + 1, np.uint32)
    sums = np.empty((4, LANES))
    for first_feature in range(0, feature_count, 4):
        nonzero_count = 0
        pass_width = min(4, feature_count - first_feature)
        for i in range(n):
            nonzero_rows[nonzero_count] = start + i
            l1_norm = 0.0
            for j in range(4):
                values[nonzero_count, j] = features[i, first_feature + min(j, pass_width - 1)]
                l1_norm += abs(values[nonzero_count, j])
            nonzero_count += l1_norm != 0
        for k in range(0, candidate_count, LANES):
            tile = np.uint64(k // WORD_BIT_COUNT)
            sum_0, sum_1, sum_2, sum_3 = 0.0, 0.0, 0.0, 0.0
            for i in range(nonzero_count):
                indicators = bits(tiles[tile, nonzero_rows[i]], k % WORD_BIT_COUNT)
                sum_0 += indicators * values[i, 0]
                sum_1 += indicators * values[i, 1]
                sum_2 += indicators * values[i, 2]
                sum_3 += indicators * values[i, 3]
            store(sums, (0, 0), sum_0)
            store(sums, (1, 0), sum_1)
            store(sums, (2, 0), sum_2)
            store(sums, (3, 0), sum_3)
            for j in range(pass_width):
                for lane in range(min(LANES, candidate_count - k)):
                    index = np.uint64(k + lane), np.uint64(first_feature + j)
                    out[index] = sums[j, lane] + out[index] if start else sums[j, lane]


@kernel
def accumulate_subset_counts(
    sets: Array, starts: Array, masks: Array, rows: Array, flags: Array, counts: Array
) -> None:
    """Add to `counts[k, j]` the number of candidate k's rows i for which `flags[j, i]` is true.

    In a bootstrap sample several rows map to one bit, so each bit's multiplicity is stored in a
    bit-sliced counter: one bit plane for each binary digit.
    """
    word_count = sets.shape[1]
    plane_count = 1
    bit_planes = np.zeros((2 + int(math.log2(len(rows))), len(flags), word_count), np.uint64)
    for j in range(len(flags)):
        for i in range(len(rows)):
            w = rows[i] // WORD_BIT_COUNT
            plane = 0
            carry = np.uint64(flags[j, i]) << np.uint64(rows[i] % WORD_BIT_COUNT)
            while True:
                bit_planes[plane, j, w] ^= carry
                carry &= ~bit_planes[plane, j, w]
                plane += 1
                if not carry:
                    break
            plane_count = max(plane_count, plane)
    union = np.empty(word_count, np.uint64)
    for k in range(len(starts)):
        _fill_union(sets, starts[k], masks[k], union)
        for plane in range(plane_count):
            for j in range(len(flags)):
                bit_count = 0
                for w in range(word_count):
                    bit_count += count_bits(union[w] & bit_planes[plane, j, w])
                counts[k, j] += bit_count << plane
