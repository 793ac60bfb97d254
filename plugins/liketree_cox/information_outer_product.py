"""The outer-product term of the Cox information, which is quadratic in a split's indicator.

In the notation of `partial_likelihood` and `efron_terms`, the term for two columns u and v is

    Σ_t SQUARE R_u R_v − CROSS (R_u E_v + E_u R_v) + TIED_SQUARE E_u E_v.

A candidate split has one column per group: the indicator of that group's rows in the right child.
The kernels handle two groups, a and b, and write to an array of candidates × groups × groups.
"""

from itertools import combinations

import numpy as np

from liketree.numerics import Array, Block, Ordering, kernel, lanes
from liketree_cox.efron_terms import CROSS, SQUARE, TIED_SQUARE
from liketree_survival import RiskSets

# The float fields of an endpoint. The last three are per unit of its signed risk.
_SIGNED_RISK = 0
_LATER_FACTOR = 1  # multiplies the risk of the endpoints at the same or a later time index
_TIED_FACTOR = 2  # multiplies, in addition, the risk of the tied events at the same time index
_SELF_TERM = 3  # half of the endpoint's product with itself

# The integer fields of an endpoint.
_TIME_CODE = 0  # 2 × time index, plus 1 for a tied event
_TIME_OFFSET = 1  # index among the event times of the stratum
_TIME_COUNT = 2  # number of event times in the stratum
_TREE_START = 3  # first node of the stratum's prefix-sum tree

_PREFETCH_DISTANCE = 8  # in rows


class InformationOuterProduct:
    """The outer-product term at one linear predictor, as a function of a block of candidates."""

    def __init__(self, risk_sets: RiskSets, risk: Array, terms: Array) -> None:
        self._risk_sets = risk_sets
        self._risk = risk
        self._terms = terms
        self._endpoint_tables: tuple[Array, Array, int] | None = None

    def __call__(self, block: Block, groups: Array) -> Array:
        risk_sets, risk, terms = self._risk_sets, self._risk, self._terms
        group_count = groups.max() + 1
        out = np.empty((len(block), group_count, group_count))
        # The sums of two groups fit in the CPU registers, so more groups are processed in pairs.
        for group_pair in list(combinations(range(group_count), 2)) or [(0, 0)]:
            if isinstance(block, Ordering):
                if self._endpoint_tables is None:
                    self._endpoint_tables = _build_endpoint_tables(risk_sets, risk, terms)
                tied_size = len(risk_sets.steps) if len(risk_sets.tied_slots) else 0
                _compute_for_thresholds(
                    *self._endpoint_tables,
                    tied_size,
                    groups,
                    group_pair,
                    block.rows,
                    block.sizes,
                    out,
                )
            else:
                _compute_for_subsets(risk_sets, risk, terms, groups, group_pair, block.tiles, out)
        return out


@kernel
def _compute_for_subsets(
    risk_sets: RiskSets,
    risk: Array,
    terms: Array,
    groups: Array,
    group_pair: tuple[int, int],
    tiles: Array,
    out: Array,
) -> None:
    """Fill `out` for arbitrary subsets, with one pass in descending time per LANES candidates.

    Bit k % 64 of `tiles[k // 64, i]` is set if row i is in the right child of candidate k.
    """
    a, b = group_pair
    candidate_count = len(out)
    endpoint_count = len(risk_sets.signs)
    # Per endpoint: the signed risk in group a and in group b; SQUARE if the endpoint is the last
    # of its time index; and whether it is an event.
    endpoint_values = np.empty((endpoint_count, 4))
    # The inner loop breaks after each tied event time and each sentinel. Per break: the half-open
    # range of the endpoints at that time index.
    breaks = np.empty((endpoint_count + 1, 2), np.uint32)
    lane_results = np.empty((3, lanes.LANES))
    break_count = time_start = 0
    for endpoint in range(endpoint_count):
        i = risk_sets.point_rows[endpoint]
        time_index = risk_sets.point_slots[endpoint]
        sign = risk_sets.signs[endpoint]
        is_last = sign == 0 or risk_sets.point_slots[endpoint + 1] != time_index
        endpoint_values[endpoint, 0] = sign * risk[i] * (groups[i] == a)
        endpoint_values[endpoint, 1] = sign * risk[i] * (groups[i] == b)
        endpoint_values[endpoint, 2] = terms[SQUARE, time_index] * is_last
        endpoint_values[endpoint, 3] = sign > 0 and risk_sets.deaths[i] > 0
        breaks[break_count, 0], breaks[break_count, 1] = time_start, endpoint + 1
        break_count += is_last and risk_sets.steps[time_index] != 1
        time_start = endpoint + 1 if is_last else time_start

    for first_candidate in range(0, candidate_count, lanes.LANES):
        words, shift = tiles[first_candidate // 64], first_candidate % 64
        risk_a, risk_b = 0.0, 0.0
        total_aa, total_ab, total_bb = 0.0, 0.0, 0.0
        start = np.uint32(0)
        for break_index in range(break_count):
            for endpoint in range(start, breaks[break_index, 1]):
                is_right = lanes.bits(words[risk_sets.point_rows[endpoint]], shift)
                risk_a += endpoint_values[endpoint, 0] * is_right
                risk_b += endpoint_values[endpoint, 1] * is_right
                scaled_risk_a = endpoint_values[endpoint, 2] * risk_a
                total_aa += scaled_risk_a * risk_a
                total_ab += scaled_risk_a * risk_b
                total_bb += endpoint_values[endpoint, 2] * risk_b * risk_b
            start = breaks[break_index, 1]
            time_index = risk_sets.point_slots[start - 1]
            if not risk_sets.steps[time_index]:
                risk_a = risk_b = 0.0
                continue
            tied_a = tied_b = 0.0
            for endpoint in range(breaks[break_index, 0], start):
                is_right = endpoint_values[endpoint, 3] * lanes.bits(
                    words[risk_sets.point_rows[endpoint]], shift
                )
                tied_a += endpoint_values[endpoint, 0] * is_right
                tied_b += endpoint_values[endpoint, 1] * is_right
            cross, half_tied_square = terms[CROSS, time_index], terms[TIED_SQUARE, time_index] / 2
            factor_a = half_tied_square * tied_a - cross * risk_a
            factor_b = half_tied_square * tied_b - cross * risk_b
            total_aa += 2 * factor_a * tied_a
            total_ab += factor_a * tied_b + factor_b * tied_a
            total_bb += 2 * factor_b * tied_b
        lanes.store(lane_results, (0, 0), total_aa)
        lanes.store(lane_results, (1, 0), total_ab)
        lanes.store(lane_results, (2, 0), total_bb)
        for lane in range(min(lanes.LANES, candidate_count - first_candidate)):
            k = np.uint64(first_candidate + lane)
            out[k, a, a], out[k, b, b] = lane_results[0, lane], lane_results[2, lane]
            out[k, a, b] = out[k, b, a] = lane_results[1, lane]


@kernel
def _build_endpoint_tables(
    risk_sets: RiskSets, risk: Array, terms: Array
) -> tuple[Array, Array, int]:
    """Return the float fields, the integer fields, and the total node count of the trees.

    Both tables are rows × (exit, then entry if any) × 4 fields. A pair of endpoints contributes
    the product of their signed risks times C(the earlier time index), where C is the cumulative
    sum of SQUARE within the stratum.
    """
    time_count = len(risk_sets.steps)
    shape = (len(risk), 2 if len(risk_sets.before) else 1, 4)
    factors = np.empty(shape)
    indices = np.empty(shape, np.uint32)
    cumulative_square = np.empty(time_count)
    time_fields = np.empty((time_count, 4), np.uint32)
    sentinel = node_count = 0
    while sentinel < time_count:
        length, total = 0, 0.0
        while sentinel + length + 1 < time_count and risk_sets.steps[sentinel + length + 1]:
            length += 1
        for offset in range(length + 1):
            time_index = np.uint64(sentinel + offset)
            cumulative_square[time_index] = total = total + terms[SQUARE, time_index]
            time_fields[time_index, _TIME_OFFSET] = max(0, offset - 1)
            time_fields[time_index, _TREE_START] = node_count
            time_fields[time_index, _TIME_COUNT] = length if offset else 0
        sentinel += length + 1
        while length:  # one iteration per level of the stratum's tree
            length = (length + 7) // 8
            node_count += length
            length = length if length > 1 else 0

    for i in range(len(risk)):
        for is_entry in range(factors.shape[1]):
            time_index = risk_sets.before[i] if is_entry else risk_sets.last[i]
            cross = tied_square = tied_factor = 0.0
            if risk_sets.steps[time_index] > 1:
                if not is_entry and risk_sets.deaths[i] > 0:
                    cross, tied_square = terms[CROSS, time_index], terms[TIED_SQUARE, time_index]
                tied_factor = tied_square - terms[CROSS, time_index]
            factors[i, is_entry, _SIGNED_RISK] = signed_risk = -risk[i] if is_entry else risk[i]
            factors[i, is_entry, _LATER_FACTOR] = cumulative_square[time_index] - cross
            factors[i, is_entry, _TIED_FACTOR] = tied_factor
            factors[i, is_entry, _SELF_TERM] = (
                signed_risk * (cumulative_square[time_index] - 2 * cross + tied_square) / 2
            )
            indices[i, is_entry, _TIME_CODE] = 2 * time_index + (cross > 0)
            for field in range(1, 4):
                indices[i, is_entry, field] = time_fields[time_index, field]
    return factors, indices, node_count


@kernel
def _compute_for_thresholds(
    factors: Array,
    indices: Array,
    node_count: int,
    tied_size: int,
    groups: Array,
    group_pair: tuple[int, int],
    rows: Array,
    sizes: Array,
    out: Array,
) -> None:
    """Fill `out` for nested candidates, inserting each row in O(log(event times)).

    The right child of candidate k is `rows[:sizes[k]]`, and `sizes` is ascending. `tied_size` is
    the number of time indices, or 0 if no event time is tied.

    Each stratum has an 8-ary prefix-sum tree over its event times, stored level by level from the
    leaves. For each child, a node holds Σ risk × C over the inserted endpoints before the child,
    and Σ risk over those after it; in a leaf, "after" includes the child's own time index. A query
    reads one child per level and an update writes all eight at once, so no branch depends on the
    time index.
    """
    a, b = group_pair
    last_position = len(rows) - 1
    endpoints_per_row = factors.shape[1]
    trees = np.zeros((2, node_count + 1, 2, lanes.LANES))
    tied_sums = np.zeros((2, tied_size))
    tree_vectors = lanes.as_lanes(trees)
    total_aa, total_ab, total_bb = 0.0, 0.0, 0.0
    position = 0
    for k in range(len(sizes)):
        while position < sizes[k]:
            # Prefetch in two stages, because a row's leaf is known only once its fields are loaded.
            far_row = rows[np.uint64(min(position + 2 * _PREFETCH_DISTANCE, last_position))]
            near_row = rows[np.uint64(min(position + _PREFETCH_DISTANCE, last_position))]
            i = rows[np.uint64(position)]
            lanes.prefetch(factors, (far_row, 0, 0))
            lanes.prefetch(indices, (far_row, 0, 0))
            lanes.prefetch(groups, (far_row,))
            leaf = indices[near_row, 0, _TREE_START] + (indices[near_row, 0, _TIME_OFFSET] >> 3)
            for cache_line in range(4):
                lanes.prefetch(trees, (cache_line >> 1, leaf, cache_line & 1, 0))

            position += 1
            pair_index = np.uint64(groups[i] != a)
            for is_entry in range(endpoints_per_row * ((groups[i] == a) | (groups[i] == b))):
                signed_risk = factors[i, is_entry, _SIGNED_RISK]
                later_factor = factors[i, is_entry, _LATER_FACTOR]
                # Adding 0 promotes uint32 to int64.
                offset = 0 + indices[i, is_entry, _TIME_OFFSET]
                length = 0 + indices[i, is_entry, _TIME_COUNT]
                level_start = 0 + indices[i, is_entry, _TREE_START]
                mask_bit = 2  # the leaf's mask includes the child itself; 1 excludes it
                sum_a, sum_b = 0.0, 0.0
                while length:
                    node, child = np.uint64(level_start + (offset >> 3)), np.uint64(offset & 7)
                    sum_a += trees[0, node, 0, child] + later_factor * trees[0, node, 1, child]
                    sum_b += trees[1, node, 0, child] + later_factor * trees[1, node, 1, child]
                    tree_vectors[pair_index, node, 0] += (
                        signed_risk * later_factor * lanes.bits(254 << (offset & 7), 0)
                    )
                    tree_vectors[pair_index, node, 1] += signed_risk * lanes.bits(
                        (mask_bit << (offset & 7)) - 1, 0
                    )
                    offset, length, mask_bit = offset >> 3, (length + 7) >> 3, 1
                    level_start, length = level_start + length, length if length > 1 else 0
                if tied_size:
                    time_index = np.uint64(indices[i, is_entry, _TIME_CODE] >> 1)
                    sum_a += factors[i, is_entry, _TIED_FACTOR] * tied_sums[0, time_index]
                    sum_b += factors[i, is_entry, _TIED_FACTOR] * tied_sums[1, time_index]
                    tied_sums[pair_index, time_index] += signed_risk * (
                        indices[i, is_entry, _TIME_CODE] & 1
                    )
                risk_b = signed_risk * np.int64(pair_index)
                risk_a = signed_risk - risk_b
                total_aa += 2 * risk_a * (sum_a + factors[i, is_entry, _SELF_TERM])
                total_bb += 2 * risk_b * (sum_b + factors[i, is_entry, _SELF_TERM])
                total_ab += risk_a * sum_b + risk_b * sum_a
        out[k, a, b] = out[k, b, a] = total_ab
        out[k, b, b], out[k, a, a] = total_bb, total_aa
