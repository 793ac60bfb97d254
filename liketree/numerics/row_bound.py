"""Bounds on every candidate's gains, for log-likelihoods that are a sum over rows.

At fixed parameters, a candidate's log-likelihood, score and information are sums over its right
child. So its Newton step, and the bounds that follow, need no further pass over the rows.
docs/search.md derives the bounds, and `row_likelihood` defines the notation. A *direction* is a
linear combination of the base model's parameters.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from liketree.numerics.gain_bounds import (
    ALTERNATIVE_UPPER,
    ESTIMATE,
    NULL_LOWER,
    compute_lower_gain_factor,
    compute_upper_gain,
)
from liketree.numerics.jit import Array, helper, kernel
from liketree.numerics.lanes import LANES, as_lanes, down, load, store
from liketree.numerics.linalg import solve_newton_step
from liketree.numerics.newton import flatness
from liketree.numerics.row_likelihood import (
    UNBOUNDED,
    Rows,
    invalidate_large_range,
    locate_parameter,
)


class PredictorRanges(NamedTuple):
    """The range, within each group, of the change in each channel per unit of each direction."""

    minimum: Array  # groups × channels × directions
    maximum: Array
    self_concordance: Array  # the constants of `Rows.steepness`


class LikelihoodTotals(NamedTuple):
    """The log-likelihood and its derivatives with respect to the parameters, summed over rows."""

    loglik: float
    score: Array
    information: Array


@kernel
def add_channel_changes(design: Array, directions: Array, equation_count: int, out: Array) -> None:
    """Add each row's change per unit of each direction to `out` (directions × channels × rows).

    `directions` is directions × parameters, and lower triangular.
    """
    direction_count, channel_count, n = out.shape
    for c in range(direction_count):
        for q in range(c + 1):
            value = directions[c, q]
            j, channel = locate_parameter(q, equation_count, channel_count - equation_count)
            if value != 0:
                for i in range(n):
                    out[c, channel, i] += value * design[j, i]


@kernel
def fill_predictor_ranges(channel_changes: Array, groups: Array, ranges: PredictorRanges) -> None:
    """Fill `ranges` with each group's extremes of the output of `add_channel_changes`."""
    direction_count, channel_count, n = channel_changes.shape
    for c in range(direction_count):
        for channel in range(channel_count):
            for group in range(len(ranges.minimum)):
                low, high = math.inf, -math.inf
                for i in range(n):
                    value = channel_changes[c, channel, i]
                    low = value if groups[i] == group and value < low else low
                    high = value if groups[i] == group and value > high else high
                ranges.minimum[group, channel, c], ranges.maximum[group, channel, c] = low, high


@kernel
def fill_features(
    rows: Rows, channel_changes: Array, interaction_columns: Array, out: Array
) -> None:
    """Fill `out` with each row's contribution to the derivatives for a candidate's coefficients.

    `out` is rows × added coefficients × (the score, the information with each added coefficient,
    the information with each base direction).
    """
    equation_count = len(rows.linear)
    direction_count, channel_count, n = channel_changes.shape
    added_count = out.shape[1]
    information = rows.information
    for q in range(added_count):
        term, a = q // equation_count, q % equation_count
        for i in range(n):
            out[i, q, 0] = interaction_columns[i, term] * rows.score[a, i]
        for r in range(added_count):
            second_term = r // equation_count
            high, low = max(a, r % equation_count), min(a, r % equation_count)
            for i in range(n):
                out[i, q, 1 + r] = (
                    interaction_columns[i, term]
                    * interaction_columns[i, second_term]
                    * information[high, low, i]
                )
        for i in range(n):
            for c in range(direction_count):
                value = 0.0
                for b in range(channel_count):
                    value += information[max(a, b), min(a, b), i] * channel_changes[c, b, i]
                out[i, q, 1 + added_count + c] = interaction_columns[i, term] * value


@helper
def _bound_predictor_range(
    ranges: PredictorRanges, base_step: Array, step: Array, start: int, term_count: int
) -> Any:
    """Bound r for `base_step` in the base directions and `step[start:]` in the added terms."""
    group_count, channel_count, direction_count = ranges.minimum.shape
    equation_count = channel_count + 1 - len(ranges.self_concordance)
    linear_range = ancillary_range = 0.0
    for group in range(group_count):
        max_change = min_change = 0.0
        for a in range(channel_count if group == 0 else equation_count):
            low = high = 0.0
            for c in range(direction_count):
                change_at_min = base_step[c] * ranges.minimum[group, a, c]
                change_at_max = base_step[c] * ranges.maximum[group, a, c]
                low += min(change_at_min, change_at_max)
                high += max(change_at_min, change_at_max)
            if a >= equation_count:
                ancillary_range += abs(high) * ranges.self_concordance[1 + a - equation_count]
                continue
            split_change = step[start + a] + (
                step[start + group * equation_count + a] if 0 < group < term_count else 0.0
            )
            low, high = low + min(split_change, 0.0), high + max(split_change, 0.0)
            linear_range = max(linear_range, max(high - min_change, max_change - low))
            max_change, min_change = max(max_change, high), min(min_change, low)
    return (
        invalidate_large_range(linear_range * ranges.self_concordance[0] + ancillary_range)
        if ranges.self_concordance[0] < UNBOUNDED
        else math.inf
    )


@kernel
def bound_from_base(
    sums: Array, ranges: PredictorRanges, tolerance: float, main_effect_in_null: bool, gains: Array
) -> None:
    """Fill `gains` from each candidate's `sums` of `fill_features`, in whitened base directions."""
    candidate_count, added_count, feature_count = sums.shape
    p = feature_count - 1 - added_count
    term_count = len(ranges.minimum)
    work = as_lanes(np.empty((3 * added_count + 3, max(p, added_count), LANES)))
    information, factor = work[:added_count], work[added_count:]
    cross_information = work[2 * added_count :]
    score, step, base_step = work[-3, :added_count], work[-2, :added_count], work[-1, :p]
    null_score = score[: added_count // term_count]
    for k in range(0, candidate_count, LANES):
        for q in range(added_count):
            score[q] = down(sums, (k, q, 0))
            for c in range(p):
                cross_information[q, c] = down(sums, (k, q, 1 + added_count + c))
            for r in range(q + 1):
                value = down(sums, (k, q, 1 + r))
                for c in range(p):
                    value -= cross_information[q, c] * cross_information[r, c]
                information[q, r] = value
        store(gains, (NULL_LOWER, k), 0.0)
        for is_null in range(1 + main_effect_in_null):
            decrement = solve_newton_step(
                information, null_score if is_null else score, tolerance, factor, step
            )
            for c in range(p):
                value = 0.0
                for q in range(len(null_score) if is_null else added_count):
                    value -= cross_information[q, c] * step[q]
                base_step[c] = value
            predictor_range = _bound_predictor_range(
                ranges, base_step, step, 0, 1 if is_null else term_count
            )
            if is_null:
                store(gains, (ESTIMATE, k), load(gains, (ESTIMATE, k)) - decrement)
                lower = compute_lower_gain_factor(predictor_range) * decrement
                store(gains, (NULL_LOWER, k), lower)
            else:
                store(gains, (ESTIMATE, k), decrement)
                store(gains, (ALTERNATIVE_UPPER, k), compute_upper_gain(decrement, predictor_range))


@kernel
def bound_ordering_logliks(
    totals: LikelihoodTotals,
    left: Rows,
    right: Rows,
    design: Array,
    rows: Array,
    sizes: Array,
    ranges: PredictorRanges,
    out: Array,
) -> None:
    """Bound each cut point's maximum log-likelihood by one Newton step from common parameters.

    Args:
        totals: The totals at those parameters when every row is in the left child.
        left: Each row's contributions if it is in the left child.
        right: Each row's contributions if it is in the right child.
        design: Columns × rows: the base columns, then the interaction columns.
        rows: `Ordering.rows`. The rows move to the right child in this order.
        sizes: `Ordering.sizes`.
        ranges: For the unwhitened base parameters.
        out: Receives 2 × cut points: the lower and the upper bounds.
    """
    equation_count, ancillary_count = len(left.linear), len(left.extras)
    p, base_count = len(totals.score), ranges.minimum.shape[2]
    # A divergent coefficient leaves a tiny score on each of its rows, and other cut points apply
    # it to more rows, so the singularity tolerance is larger than usual.
    tolerance = 100 * flatness(totals.loglik)
    padded_width = -(-p // LANES) * LANES
    # Rows below p hold the information, row p the score, row p + 1 the change in log-likelihood.
    running_sums = np.zeros((p + 2, padded_width))
    snapshots = np.empty((LANES, p + 2, padded_width))  # of `running_sums` at eight cut points
    columns, channels = np.empty(p, np.uint32), np.empty(p, np.uint32)
    for q in range(p):
        columns[q], channels[q] = locate_parameter(q, equation_count, ancillary_count)
        running_sums[p, q] = totals.score[q]
        for r in range(p):
            running_sums[q, r] = totals.information[q, r]
    # One row's change in the information between each channel and each parameter: [0] for added
    # parameters, to which it contributed nothing in the left child, and [1] for base parameters.
    changes = np.zeros((2, equation_count + ancillary_count, padded_width))
    work = as_lanes(np.empty((2 * p + 2, p, LANES)))
    information, factor, score, step = work[:p], work[p:], work[-2], work[-1]
    start = 0
    for k in range(0, len(sizes), LANES):
        lane_count = min(LANES, len(sizes) - k)
        for lane in range(lane_count):
            for position in range(start, sizes[k + lane]):
                i = rows[position]
                running_sums[p + 1, 0] += right.loglik[i] - left.loglik[i]
                for r in range(p):
                    b = channels[r]
                    value = design[columns[r], i]
                    running_sums[p, r] += value * (
                        right.score[b, i] - (r < base_count) * left.score[b, i]
                    )
                    for a in range(equation_count + ancillary_count):
                        high, low = np.uint64(max(a, b)), np.uint64(min(a, b))
                        changes[0, a, r] = value * right.information[high, low, i]
                        changes[1, a, r] = changes[0, a, r] - value * left.information[high, low, i]
                for q in range(p):
                    for r in range(0, q + 1, LANES):
                        change = design[columns[q], i] * load(
                            changes, (q < base_count, channels[q], r)
                        )
                        store(running_sums, (q, r), load(running_sums, (q, r)) + change)
            start = sizes[k + lane]
            for q in range(p + 2):
                for r in range(0, min(q + 1, p), LANES):
                    store(snapshots, (lane, q, r), load(running_sums, (q, r)))
        sums = snapshots[:lane_count]
        for q in range(p):
            score[q] = down(sums, (0, p, q))
            for r in range(q + 1):
                information[q, r] = down(sums, (0, q, r))
        decrement = solve_newton_step(information, score, tolerance, factor, step)
        loglik = totals.loglik + down(sums, (0, p + 1, 0))
        predictor_range = _bound_predictor_range(
            ranges, step, step, base_count, (p - base_count) // equation_count
        )
        store(out, (0, k), loglik + compute_lower_gain_factor(predictor_range) * decrement / 2)
        upper = loglik + compute_upper_gain(decrement, predictor_range) / 2 + 300 * tolerance
        store(out, (1, k), upper)
