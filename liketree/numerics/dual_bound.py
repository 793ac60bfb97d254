"""Duality bounds on every candidate's gains, for log-sum-exp likelihoods.

docs/search.md derives them. Here a candidate adds one column for each group: the product of its
indicator and the group's dummy variable. p is the number of base columns.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from liketree.numerics.block_kernels import WORD_BIT_COUNT
from liketree.numerics.gain_bounds import (
    ALTERNATIVE_UPPER,
    ESTIMATE,
    NULL_LOWER,
    compute_lower_gain_factor,
    compute_upper_gain,
)
from liketree.numerics.jit import Array, helper, kernel
from liketree.numerics.lanes import (
    LANES,
    as_lanes,
    bits,
    dot,
    down,
    load,
    numbered,
    prefetch,
    store,
    where,
)
from liketree.numerics.linalg import linear_predictor, solve_newton_step, whiten

# Optional rows of the output of `bound_gains`, after those of a `gains` array.
DECREMENT = 3
FIRST_STEP = 4

_CANDIDATE_CHUNK_SIZE = 128  # candidates whose sums stay in the CPU cache
_PREFETCH_DISTANCE = 16  # rows


class ExpansionPoint(NamedTuple):
    """The fit at which bounds are computed: the base model, or that plus a reference cut point.

    The *offset* is the reference cut point's contribution to the linear predictor.
    """

    column_min: Array  # groups × p: the minimum of each whitened base column
    column_max: Array
    base_score: Array  # p: the score of the whitened base columns
    singularity_tolerance: float
    rounding_error: float  # bound on the error of each entry of the information
    gain: float
    reference_coef: Array  # groups: the reference cut point's coefficients; 0 for the base model
    offset_projection: Array  # p: the offset's coordinates on the whitened base columns
    offset_information: float  # given the base columns
    nested_count: int  # leading candidates whose right child is a subset of the reference's
    main_effect_in_null: bool


@kernel
def fill_row_features(
    columns: Array,
    weighted_columns: Array,
    row_values: tuple[Array, Array, Array],
    tolerance: float,
    whitened: Array,
    features: Array,
    base_summary: Array,
) -> tuple[float, float]:
    """Whiten the base columns, and compute the row features that `bound_gains` needs summed.

    Args:
        columns: (p + 1) × rows: the base columns, then the offset.
        weighted_columns: `columns` times the rows × rows information. Overwritten.
        row_values: `Curvature.residual`, `Curvature.expected` and the group of each row.
        tolerance: Singularity tolerance.
        whitened: Receives the whitened base columns, p × rows.
        features: Receives rows × (3 + p): the score, the expected value, the information with the
            offset, and the information with each whitened base column.
        base_summary: Receives (2 + 2 × groups) × p: the `base_score`, `offset_projection`,
            `column_min` and `column_max` of the `ExpansionPoint`, stacked.

    Returns:
        The offset's score and information, given the base columns.
    """
    residual, expected, groups = row_values
    p, n = whitened.shape
    information, whitening = np.empty((p, p)), np.empty((p, p))
    group_count = len(base_summary) // 2 - 1
    for j in range(p):
        for k in range(j + 1):
            information[j, k] = dot(columns[j], weighted_columns[k])
    whiten(information, tolerance, whitening)
    for j in range(p - 1, -1, -1):  # descending, since column j reads the unwhitened columns ≤ j
        linear_predictor(columns, whitening[j, : j + 1], whitened[j])
        linear_predictor(weighted_columns, whitening[j, : j + 1], weighted_columns[j])
        base_summary[0, j] = dot(whitened[j], residual)
        base_summary[1, j] = dot(weighted_columns[j], columns[p])
        for group in range(group_count):
            base_summary[2 + group, j] = math.inf
            base_summary[2 + group_count + group, j] = -math.inf
    offset_score = offset_information = 0.0
    for i in range(n):
        min_index, max_index = np.uint64(2 + groups[i]), np.uint64(2 + group_count + groups[i])
        score = residual[i]
        offset_cross = weighted_columns[p, i]
        for j in range(p):
            features[i, 3 + j] = base_cross = weighted_columns[j, i]
            score = score - base_summary[0, j] * base_cross
            offset_cross = offset_cross - base_summary[1, j] * base_cross
            base_summary[min_index, j] = min(base_summary[min_index, j], whitened[j, i])
            base_summary[max_index, j] = max(base_summary[max_index, j], whitened[j, i])
        features[i, 0], features[i, 1], features[i, 2] = score, expected[i], offset_cross
        offset_score += score * columns[p, i]
        offset_information += offset_cross * columns[p, i]
    return offset_score, offset_information


@helper
def _bound_predictor_range(
    point: ExpansionPoint, base_step: Array, step: Array, shrinkage: float, is_superset: Any
) -> Any:
    """Bound the range of base_step′ (base columns) + step′ (candidate columns) − shrinkage·offset.

    `is_superset` is true where the candidate's right child contains that of the reference cut
    point, and false where it is a subset.
    """
    minimum, maximum = math.inf, -math.inf
    for group in range(len(step)):
        offset_change = -shrinkage * point.reference_coef[group]
        # The change for rows that are in exactly one of the two right children.
        exclusive_change = where(is_superset, step[group], offset_change)
        low = min(0.0, min(exclusive_change, step[group] + offset_change))
        high = max(0.0, max(exclusive_change, step[group] + offset_change))
        for j in range(len(base_step)):
            change_at_min = base_step[j] * point.column_min[group, j]
            change_at_max = base_step[j] * point.column_max[group, j]
            low += min(change_at_min, change_at_max)
            high += max(change_at_min, change_at_max)
        minimum, maximum = min(minimum, low), max(maximum, high)
    return maximum - minimum


@kernel
def bound_gains(
    feature_sums: Array, outer_products: Array, start: int, point: ExpansionPoint, out: Array
) -> None:
    """Bound the gains of the candidates from `start` on, eight at a time.

    Args:
        feature_sums: Candidates from `start` on × groups × features: the sums of the row features
            over each right child.
        outer_products: All candidates × groups × groups, from `Curvature.overlap`. The information
            of a candidate's columns is diag(expected) − outer product.
        start: Index of the first candidate to bound.
        point: The fit at which the features were computed.
        out: Receives the `gains` array. If it has more than 3 rows, row `DECREMENT` receives the
            alternative model's Newton decrement plus a rounding allowance, and the rows from
            `FIRST_STEP` on receive its step: for the base columns, then for the groups.
    """
    candidate_count, group_count, feature_count = feature_sums.shape
    p = feature_count - 3
    sums = as_lanes(np.empty((group_count, feature_count + group_count, LANES)))
    matrices = as_lanes(np.empty((2, group_count, group_count, LANES)))
    vectors = as_lanes(np.empty((2 * group_count + p, LANES)))
    information, factor = matrices[0], matrices[1]
    score = vectors[:group_count]
    step = vectors[group_count + p :]
    base_step = vectors[group_count:][:p]
    max_coef = base_decrement = 0.0
    for j in range(p):
        base_decrement += point.base_score[j] ** 2
    for group in range(group_count):
        max_coef = max(max_coef, abs(point.reference_coef[group]))
    # λ of docs/search.md: the fraction of the offset to remove, optimal for adjacent cut points.
    shrinkage = -math.expm1(-max_coef) / max_coef if max_coef > 0 else 0.0

    for k in range(start, start + candidate_count, LANES):
        for a in range(group_count):
            for j in range(feature_count):
                sums[a, j] = down(feature_sums, (k - start, a, j))
            for b in range(group_count):
                sums[a, feature_count + b] = down(outer_products, (k, a, b))
        total_information = total_score = 0.0
        for a in range(group_count):
            for b in range(a + 1):
                value = (sums[a, 1] if a == b else 0.0) - sums[a, feature_count + b]
                for j in range(3, feature_count):
                    value -= sums[a, j] * sums[b, j]
                information[a, b] = value
                total_information += value * (1 + (a != b))
            total_score += sums[a, 0]
            score[a] = sums[a, 0] + shrinkage * sums[a, 2]
        decrement = solve_newton_step(information, score, point.singularity_tolerance, factor, step)

        offset_cross = error_bound = 0.0
        for j in range(p):
            base_step[j] = shrinkage * point.offset_projection[j] + point.base_score[j]
        for a in range(group_count):
            offset_cross += sums[a, 2] * step[a]
            error_bound += (
                step[a] * step[a] + shrinkage * point.reference_coef[a] * point.reference_coef[a]
            )
            for j in range(p):
                base_step[j] -= sums[a, 3 + j] * step[a]
        error_bound *= group_count * point.rounding_error
        is_superset = point.nested_count - 0.5 < numbered(k)
        linear = offset_cross - shrinkage * point.offset_information
        quadratic = (
            decrement - shrinkage * (offset_cross + linear) + 4 * error_bound + base_decrement
        )
        quadratic = where(error_bound < 0.01 * (1.0 + decrement), quadratic, math.inf)
        remaining_gain = compute_upper_gain(
            quadratic, _bound_predictor_range(point, base_step, step, shrinkage, is_superset)
        )
        upper = where(remaining_gain < math.inf, point.gain + 2 * linear + remaining_gain, math.inf)
        store(out, (ALTERNATIVE_UPPER, k), upper)
        for row in range(DECREMENT, len(out)):
            store(
                out,
                (row, k),
                vectors[group_count + row - FIRST_STEP] if row > DECREMENT else quadratic,
            )

        null_decrement = null_lower = 0.0
        if point.main_effect_in_null and max_coef == 0:
            is_identifiable = (
                1e3 * (point.singularity_tolerance + point.rounding_error) < total_information
            )
            null_step = where(is_identifiable, total_score / total_information, 0.0)
            for j in range(p):
                base_step[j] = 0.0
            for a in range(group_count):
                step[a] = null_step
                for j in range(p):
                    base_step[j] -= sums[a, 3 + j] * null_step
            null_decrement = total_score * null_step
            null_lower = (
                null_decrement
                - 4 * group_count * group_count * point.rounding_error * null_step * null_step
            )
            null_lower *= compute_lower_gain_factor(
                _bound_predictor_range(point, base_step, step, 0.0, is_superset)
            )
        store(out, (ESTIMATE, k), decrement - null_decrement)
        store(out, (NULL_LOWER, k), null_lower)


@kernel
def bound_ordering_gains(
    ordering: tuple[Array, Array],
    features: Array,
    groups: Array,
    outer_products: Array,
    point: ExpansionPoint,
    out: Array,
) -> None:
    """Apply `bound_gains` to an `Ordering`'s `(rows, sizes)`, in chunks that fit the CPU cache."""
    rows, sizes = ordering
    group_count = len(point.reference_coef)
    feature_count = features.shape[1]
    totals = as_lanes(np.zeros((group_count, -(-feature_count // LANES), LANES)))
    sums = np.empty((_CANDIDATE_CHUNK_SIZE + LANES, group_count, feature_count))
    flat_sums, flat_features = sums.reshape(-1), features.reshape(-1)
    position = 0
    for start in range(0, len(sizes), _CANDIDATE_CHUNK_SIZE):
        chunk_size = min(_CANDIDATE_CHUNK_SIZE, len(sizes) - start)
        for k in range(chunk_size):
            while position < sizes[np.uint64(start + k)]:
                prefetch_row = rows[np.uint64(min(position + _PREFETCH_DISTANCE, len(rows) - 1))]
                i = rows[np.uint64(position)]
                prefetch(features, (prefetch_row, 0))
                prefetch(features, (prefetch_row, feature_count - 1))
                prefetch(groups, (prefetch_row,))
                for j in range(totals.shape[1]):
                    totals[np.uint64(groups[i]), j] += load(
                        flat_features, (i * feature_count + LANES * j,)
                    )
                position += 1
            for a in range(group_count):
                for j in range(totals.shape[1]):  # the next store overwrites any excess lanes
                    index = (k * group_count + a) * feature_count + LANES * j
                    store(flat_sums, (index,), totals[a, j])
        bound_gains(sums[:chunk_size], outer_products, start, point, out)


@kernel
def fill_predictor_changes(
    tiles: Array, whitened: Array, groups: Array, steps: Array, out: Array
) -> None:
    """Compute the change in each row's linear predictor under each candidate's Newton step.

    `steps` is (p + groups) × candidates, and `out` is ⌈candidates / LANES⌉ × rows × LANES.
    """
    changes = as_lanes(out)
    p = len(whitened)
    step = as_lanes(np.empty((len(steps), LANES)))
    for vector_index in range(len(changes)):
        k = LANES * vector_index
        for j in range(len(steps)):
            step[j] = load(steps, (j, k))
        for i in range(len(groups)):
            change = (
                bits(tiles[k // WORD_BIT_COUNT, i], k % WORD_BIT_COUNT)
                * step[np.uint64(p + groups[i])]
            )
            for j in range(p):
                change += step[j] * whitened[j, i]
            changes[vector_index, i] = change


@kernel
def tighten_upper_gains(decrements: Array, predictor_ranges: Array, upper_gains: Array) -> None:
    """Reduce `upper_gains` in place to the bounds that `predictor_ranges` give, where smaller."""
    for k in range(len(upper_gains)):
        upper_gains[k] = min(upper_gains[k], compute_upper_gain(decrements[k], predictor_ranges[k]))


@kernel
def tighten_lower_gains(
    right_sums: Array, total_observed: float, total_expected: float, gain: float, out: Array
) -> None:
    """Increase `out` in place to the Poisson minorant `gain` + 2 Σ O log(O/E), where larger.

    The sum is over both children. `right_sums` is candidates × (O, E) for the right child.
    """
    for k in range(len(out)):
        right_observed = max(right_sums[k, 0], 1e-9)
        left_observed = max(total_observed - right_sums[k, 0], 1e-9)
        loglik = right_observed * math.log(right_observed / max(right_sums[k, 1], 1e-9))
        loglik += left_observed * math.log(
            left_observed / max(total_expected - right_sums[k, 1], 1e-9)
        )
        out[k] = max(out[k], gain + 2 * loglik)
