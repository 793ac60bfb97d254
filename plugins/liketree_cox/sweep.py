"""The Cox sweep, and the derivatives from which it bounds every candidate split's statistic."""

import math

import numpy as np

from liketree.numerics import Array, Curvature, LogSumExpSweep, Solver, kernel, lanes
from liketree_cox.efron_terms import CROSS, SQUARE, TIED_SQUARE
from liketree_cox.information_outer_product import InformationOuterProduct
from liketree_cox.partial_likelihood import climb, compute_hazards, refit_candidates, tighten_bounds
from liketree_survival import RiskSets, sum_over_risk_sets, sum_over_time_at_risk

_CANCELLATION_TOLERANCE = 1e-9


class CoxSweep(LogSumExpSweep):
    """The exact split search of one node under the Cox likelihood."""

    def __init__(
        self, risk_sets: RiskSets, design: Array, groups: Array, shared: bool, strata: Array | None
    ) -> None:
        solver = Solver(risk_sets, climb, refit_candidates, tighten_bounds)
        super().__init__(solver, design, groups, shared, strata)
        self._risk_sets = risk_sets
        # With a divergent coefficient, the log-likelihood understates the magnitude of its terms.
        self._rounding += 1e-9 * float(risk_sets.deaths.sum())

    def curvature(self, linear_predictor: Array) -> Curvature | None:
        return curvature_at(self._risk_sets, linear_predictor)


def curvature_at(sets: RiskSets, linear_predictor: Array) -> Curvature | None:
    """Differentiate the partial log-likelihood with respect to the linear predictor.

    Args:
        sets: Risk sets of the rows.
        linear_predictor: Linear predictor of each row.

    Returns:
        The score and information, or None if underflow or cancellation in a risk set's sum would
        make them inaccurate.
    """
    row_count = len(linear_predictor)
    risk = np.empty(row_count)
    expected = np.empty(row_count)
    terms = np.empty((5, len(sets.steps)))
    eta = linear_predictor - linear_predictor.max()
    _, ill_conditioned = compute_hazards(sets, eta, risk, terms, expected, _CANCELLATION_TOLERANCE)
    if len(ill_conditioned):
        return None

    def multiply_by_information(columns: Array) -> Array:
        out = np.empty_like(columns)
        _multiply_by_information(sets, risk, terms, expected, columns, out)
        return out

    def compute_predictor_range(changes: Array) -> Array:
        out = np.empty((len(changes), lanes.LANES))
        _compute_predictor_range(sets, risk, changes, out)
        return out

    # Without delayed entry all summands are positive; with it, entries cancel exits.
    cancellation_scale = risk.sum() ** 2 * terms[SQUARE].sum() if len(sets.before) else 0.0
    return Curvature(
        residual=sets.deaths - expected,
        expected=expected,
        times=multiply_by_information,
        overlap=InformationOuterProduct(sets, risk, terms),
        rounding=1e-14 * expected.sum() + 1e-15 * cancellation_scale,
        reach=compute_predictor_range,
    )


@kernel
def _multiply_by_information(
    risk_sets: RiskSets, risk: Array, terms: Array, expected: Array, columns: Array, out: Array
) -> None:
    """Write `columns` @ H to `out` (columns × rows), for the rows × rows information H."""
    sums = np.empty((2, len(columns), len(risk_sets.steps)))
    sum_over_risk_sets(risk_sets, risk, columns, sums[0], sums[1])
    for j in range(len(columns)):
        risk_sums, tied_sums = sums[0, j], sums[1, j]
        for time_index in risk_sets.tied_slots:
            risk_sum, tied_sum = risk_sums[time_index], tied_sums[time_index]
            risk_sums[time_index] -= terms[CROSS, time_index] / terms[SQUARE, time_index] * tied_sum
            tied_sums[time_index] = (
                terms[CROSS, time_index] * risk_sum - terms[TIED_SQUARE, time_index] * tied_sum
            )
        for time_index in range(len(risk_sums)):
            risk_sums[time_index] *= terms[SQUARE, time_index]
        sum_over_time_at_risk(risk_sets, risk_sums, tied_sums, out[j])
        for i in range(len(risk)):
            out[j, i] = expected[i] * columns[j, i] - risk[i] * out[j, i]


@kernel
def _compute_predictor_range(risk_sets: RiskSets, risk: Array, changes: Array, out: Array) -> None:
    """Bound the maximum over risk sets of (risk-weighted mean − minimum) of a predictor change.

    `changes` is vectors × rows × LANES and `out` is vectors × LANES, with one candidate per lane.
    The mean is monotone over the Efron terms of an event time, so the first and the last suffice.
    """
    change_vectors, out_vectors = lanes.as_lanes(changes), lanes.as_lanes(out)
    endpoint_count = len(risk_sets.signs)
    for vector_index in range(len(change_vectors)):
        max_range = change_sum = tied_change_sum = risk_sum = tied_sum = 0.0
        min_change = math.inf
        for endpoint in range(endpoint_count):
            i = risk_sets.point_rows[endpoint]
            time_index = risk_sets.point_slots[endpoint]
            sign = risk_sets.signs[endpoint]
            if sign == 0:
                change_sum, risk_sum, min_change = 0.0, 0.0, math.inf
                continue
            change = change_vectors[vector_index, i]
            term_count = risk_sets.steps[time_index]
            change_sum += sign * risk[i] * change
            risk_sum += sign * risk[i]
            min_change = min(min_change, change)
            if term_count > 1 and sign > 0 and risk_sets.deaths[i] > 0:
                tied_change_sum += risk[i] * change
                tied_sum += risk[i]
            if risk_sets.point_slots[endpoint + 1] != time_index:
                max_range = max(max_range, change_sum * (1.0 / risk_sum) - min_change)
                if term_count > 1:
                    fraction = 1.0 - 1.0 / term_count
                    mean_change = (change_sum - fraction * tied_change_sum) * (
                        1.0 / (risk_sum - fraction * tied_sum)
                    )
                    max_range = max(max_range, mean_change - min_change)
                    tied_change_sum, tied_sum = 0.0, 0.0
        out_vectors[vector_index] = max_range + 1e-4  # margin for cancellation of entries and exits
