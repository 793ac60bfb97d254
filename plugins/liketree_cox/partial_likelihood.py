"""Cox's partial likelihood and its derivatives.

Let r = weight × exp(η) be a row's risk. At an event time t, R sums r over the rows at risk and E
sums r over the tied events; R_x and E_x sum r x instead. With d Efron terms, f_k = k/d and
w = (total event weight)/d, the denominators are D_k = R − f_k E for k = 0, …, d − 1. With δ a
row's event weight,

    loglik      = Σ_rows δ η − Σ_t Σ_k w log D_k
    score       = Σ_rows (δ − expected) x
    information = Σ_rows expected x x′ − Σ_t Σ_k w (R_x − f_k E_x)(R_x − f_k E_x)′ / D_k²

`efron_terms` computes the sums over k.
"""

import math
from typing import Any

import numpy as np

from liketree.numerics import (
    Array,
    Batch,
    Climb,
    Stop,
    add_gram,
    helper,
    kernel,
    lanes,
    linear_predictor,
    maximise,
    narrow_each,
    refit_each,
    screen_each,
)
from liketree_cox.efron_terms import (
    CROSS,
    HAZARD,
    SQUARE,
    TIED_HAZARD,
    TIED_SQUARE,
    accumulate_log,
    fill_efron_terms,
)
from liketree_cox.stable_risk_sums import add_ill_conditioned_terms
from liketree_survival import (
    RiskSets,
    Timeline,
    sum_over_risk_sets,
    sum_over_time_at_risk,
    weighted_sets,
)

_CANCELLATION_TOLERANCE = 1e-6


@kernel
def compute_hazards(
    risk_sets: RiskSets, eta: Array, risk: Array, terms: Array, expected: Array, tolerance: float
) -> tuple[float, Array]:
    """Fill `risk` and `expected` (rows) and `terms` (5 × time indices) at `eta` <= 0.

    Returns:
        Σ w log D, and the ascending time indices of the ill-conditioned risk sets, which are
        excluded from that sum and have zero `terms`. A risk set is ill-conditioned if its sum
        underflows, or if entries and exits cancel to less than `tolerance` × the total risk.
    """
    n, time_count = len(eta), len(risk_sets.steps)
    total_risk = 0.0
    ones = np.empty((1, n))
    for i in range(0, n, lanes.LANES):
        row_risk = lanes.load(risk_sets.weights, (i,)) * lanes.exp(lanes.load(eta, (i,)))
        lanes.store(risk, (i,), row_risk)
        lanes.store(ones, (0, i), 1.0)
        total_risk += row_risk
    sums = np.empty((2, 1, time_count))
    sum_over_risk_sets(risk_sets, risk, ones, sums[0], sums[1])
    min_risk_sum = max(
        1e-100, tolerance * lanes.total(total_risk) if len(risk_sets.before) else 0.0
    )

    log_sum, product = 0.0, 1.0
    ill_conditioned = np.empty(time_count, np.uint32)
    ill_conditioned_count = 0
    for time_index in range(time_count):
        term_count = risk_sets.steps[time_index]
        event_weight = risk_sets.slot_deaths[time_index]
        risk_sum = sums[0, 0, time_index]
        if not (term_count and risk_sum > min_risk_sum):
            for term in range(5):
                terms[term, time_index] = 0.0
            ill_conditioned[ill_conditioned_count] = time_index
            ill_conditioned_count += term_count > 0
        elif term_count > 1:
            log_sum += fill_efron_terms(
                terms, time_index, term_count, event_weight, risk_sum, sums[1, 0, time_index]
            )
        else:
            inverse = 1.0 / risk_sum
            terms[HAZARD, time_index], terms[SQUARE, time_index] = (
                event_weight * inverse,
                event_weight * inverse * inverse,
            )
            if event_weight == 1:
                log_sum, product = accumulate_log(log_sum, product, risk_sum)
            else:
                log_sum += event_weight * math.log(risk_sum)
    sum_over_time_at_risk(risk_sets, terms[HAZARD], terms[TIED_HAZARD], expected)
    for i in range(n):
        expected[i] *= risk[i]
    return log_sum + math.log(product), ill_conditioned[:ill_conditioned_count]


@kernel
def objective(
    sets: RiskSets, design: Array, coef: Array, score: Array, information: Array
) -> float:
    """Evaluate the partial log-likelihood and its first two derivatives.

    Args:
        sets: Risk sets of the rows.
        design: Transposed design matrix, p × rows.
        coef: Coefficients, of length p.
        score: Output, of length p: the gradient.
        information: Output, p × p: the negative Hessian.

    Returns:
        The partial log-likelihood at `coef`.
    """
    p, n = design.shape
    time_count = len(sets.steps)
    row_buffers = np.empty((3, n))
    eta, risk, expected = row_buffers[0], row_buffers[1], row_buffers[2]
    terms = np.empty((5, time_count))
    sums = np.empty((2, p, time_count))
    max_eta = linear_predictor(design, coef, eta)[1]
    loglik = 0.0
    for i in range(0, n, lanes.LANES):
        shifted_eta = lanes.load(eta, (i,)) - max_eta
        lanes.store(eta, (i,), shifted_eta)
        loglik += lanes.load(sets.deaths, (i,)) * shifted_eta
    log_sum, ill_conditioned = compute_hazards(
        sets, eta, risk, terms, expected, _CANCELLATION_TOLERANCE
    )
    sum_over_risk_sets(sets, risk, design, sums[0], sums[1])
    if len(ill_conditioned):
        log_sum += add_ill_conditioned_terms(
            sets, ill_conditioned, eta, design, terms, sums, expected
        )

    for j in range(p):
        column_score = 0.0
        for i in range(0, n, lanes.LANES):
            residual = lanes.load(sets.deaths, (i,)) - lanes.load(expected, (i,))
            column_score += residual * lanes.load(design, (j, i))
        score[j] = lanes.total(column_score)
        for k in range(j + 1):
            information[j, k] = 0.0
    if len(sets.tied_slots):
        _complete_squares(sets.tied_slots, terms, sums, information)
    add_gram(design, expected, 1.0, information)
    add_gram(sums[0], terms[SQUARE], -1.0, information)
    for j in range(p):
        for k in range(j):
            information[k, j] = information[j, k]
    return lanes.total(loglik) - log_sum


@helper
def _complete_squares(
    tied_time_indices: Array, terms: Array, sums: Array, information: Array
) -> None:
    """Apply a R² − 2b R E + c E² = a (R − b E/a)² + (c − b²/a) E² at each tied event time.

    Replaces R in `sums[0]` with R − b E/a, and subtracts the last term from `information`.
    """
    p = sums.shape[1]
    tied_sums = np.empty((p, len(tied_time_indices)))
    weights = np.empty(len(tied_time_indices))
    for k in range(len(tied_time_indices)):
        time_index = tied_time_indices[k]
        ratio = terms[CROSS, time_index] / terms[SQUARE, time_index]
        weights[k] = terms[TIED_SQUARE, time_index] - ratio * terms[CROSS, time_index]
        for j in range(p):
            tied_sums[j, k] = sums[1, j, time_index]
            sums[0, j, time_index] -= ratio * tied_sums[j, k]
    add_gram(tied_sums, weights, -1.0, information)


def compute_derivatives(
    risk_sets: RiskSets, design: Array, coef: Array
) -> tuple[float, Array, Array]:
    """Return the log-likelihood, score and information at `coef`; `design` is columns × rows."""
    score = np.empty(len(coef))
    information = np.empty((len(coef), len(coef)))
    loglik = objective(risk_sets, design, coef, score, information)
    return loglik, score, information


def compute_baseline_hazard(risk_sets: RiskSets, eta: Array) -> Array:
    """Return the hazard at each time index for a linear predictor of 0; `eta.max()` must be 0."""
    row_count, time_count = len(eta), len(risk_sets.steps)
    risk = np.empty(row_count)
    expected = np.empty(row_count)
    terms = np.empty((5, time_count))
    _, ill_conditioned = compute_hazards(
        risk_sets, eta, risk, terms, expected, _CANCELLATION_TOLERANCE
    )
    if len(ill_conditioned):
        empty_design = np.empty((0, row_count))
        empty_sums = np.empty((2, 0, time_count))
        add_ill_conditioned_terms(
            risk_sets, ill_conditioned, eta, empty_design, terms, empty_sums, expected
        )
    return terms[HAZARD]


@kernel
def climb(sets: RiskSets, design: Array, coef: Array, factor: Array, stop: Stop) -> Climb:
    """Maximize the partial log-likelihood by Newton's method.

    Args:
        sets: Risk sets of the rows.
        design: Transposed design matrix, p × rows.
        coef: Starting values, of length p; overwritten with the estimates.
        factor: Output, p × p: the L D L′ factorization of the information.
        stop: Convergence criteria.

    Returns:
        The result of `maximise`, with lower and upper bounds on the maximum.
    """
    return maximise(objective, sets, design, coef, factor, stop)


@kernel
def refit_candidates(
    risk_sets: RiskSets, batch: Batch, requested: tuple[bool, bool, bool], out: Any
) -> None:
    """Fit each candidate of `batch` with `refit_each`, and write its statistics to `out`."""
    refit_each(climb, risk_sets, batch, requested, out)


@kernel
def tighten_bounds(risk_sets: RiskSets, batch: Batch, lower_bound: float, gains: Array) -> float:
    """Tighten the bounds in `gains` for the candidates of `batch` with `narrow_each`."""
    return narrow_each(climb, risk_sets, batch, lower_bound, gains)


@helper
def _build_observed_risk_sets(endpoints: Timeline, observed_mask: Array) -> RiskSets:
    weights = endpoints.weights * observed_mask
    return weighted_sets(endpoints, weights, weights * endpoints.event)


@kernel
def screen_columns(endpoints: Timeline, design: Array, columns: Array, out: Any) -> None:
    """Fit one model per variable in `columns` (variables × rows) with `screen_each`."""
    screen_each(_build_observed_risk_sets, climb, refit_candidates, endpoints, design, columns, out)
