"""The pseudo-likelihood of concordance regression.

For a comparable pair with weight w, let z be x_i − x_j or its signs, and q and v as in `pairs`:

    loglik = Σ w log(1 − q)      score = Σ w q z      information = Σ w v z z′

A row's score residual is Σ w q z over the pairs that contain it, as the earlier or the later row.
`design` has shape (column_count, row_count) throughout.
"""

import math

import numpy as np

from liketree.numerics import (
    Array,
    Climb,
    Stop,
    add_gram,
    helper,
    kernel,
    lanes,
    linear_predictor,
    maximise_within,
)
from liketree_nph.interpolation import build_interpolation_nodes
from liketree_nph.pairs import (
    EARLIER_Q,
    EARLIER_V,
    LATER_Q,
    LATER_V,
    ComparablePairs,
    sum_over_pairs,
)
from liketree_nph.sign_concordance import evaluate_sign_model


@kernel
def evaluate_pair_objective(
    pairs: ComparablePairs, design: Array, coef: Array, score: Array, information: Array
) -> float:
    """Return the log-likelihood at `coef`, and fill `score` and `information`."""
    column_count, row_count = design.shape
    if pairs.use_signs:
        no_residuals = np.empty((0, row_count))
        return evaluate_sign_model(pairs, design, coef, score, information, no_residuals)[0]
    eta = np.empty(row_count)
    totals = np.empty((4, row_count))
    later_sums = np.empty((column_count, row_count))
    linear_predictor(design, coef, eta)
    nodes = build_interpolation_nodes(eta)
    loglik = sum_over_pairs(
        pairs, eta, nodes, design, np.False_, totals, later_sums, later_sums[:0]
    )
    # These views of `totals` are overwritten with the derivatives in η.
    eta_score = totals[LATER_Q]
    eta_information = totals[LATER_V]
    for i in range(row_count):
        eta_score[i] = pairs.frequencies[i] * (eta_score[i] - totals[EARLIER_Q, i])
        eta_information[i] = pairs.frequencies[i] * (eta_information[i] + totals[EARLIER_V, i])
    for j in range(column_count):
        score[j] = lanes.dot(design[j], eta_score)
        for i in range(row_count):
            later_sums[j, i] *= pairs.frequencies[i]
        for k in range(j + 1):
            cross_term = lanes.dot(design[j], later_sums[k])
            information[j, k] = -cross_term - lanes.dot(design[k], later_sums[j])
    add_gram(design, eta_information, 1.0, information)
    for j in range(column_count):
        for k in range(j):
            information[k, j] = information[j, k]
    return loglik


@kernel
def compute_pair_residuals(pairs: ComparablePairs, design: Array, coef: Array, out: Array) -> float:
    """Fill `out` with the score residuals and return the trace, as defined in `sandwich`."""
    p, n = design.shape
    if pairs.use_signs:
        return evaluate_sign_model(pairs, design, coef, np.empty(p), np.empty((p, p)), out)[1]
    eta = np.empty(n)
    totals = np.empty((4, n))
    earlier_sums = np.empty((p, n))
    trace = 0.0
    linear_predictor(design, coef, eta)
    nodes = build_interpolation_nodes(eta)
    sum_over_pairs(pairs, eta, nodes, design, np.True_, totals, out[:p], earlier_sums)
    for i in range(n):
        sqrt_frequency = math.sqrt(pairs.frequencies[i])
        eta_score = totals[LATER_Q, i] - totals[EARLIER_Q, i]
        trace += pairs.frequencies[i] * (totals[LATER_V, i] + totals[EARLIER_V, i])
        out[p, i] = sqrt_frequency * eta_score
        for j in range(p):
            out[j, i] = sqrt_frequency * (eta_score * design[j, i] - out[j, i] + earlier_sums[j, i])
    return trace


@helper
def _bound_log_odds_change(
    pairs: ComparablePairs, design: Array, _coef: Array, step: Array, eta_changes: Array
) -> tuple[float, float]:
    """Bound the change that `step` causes in any pair's log odds, for `maximise_within`."""
    min_change, max_change = linear_predictor(design, step, eta_changes)
    bound = np.abs(step).sum() if pairs.use_signs else max_change - min_change
    return bound, bound


@kernel
def maximize_pair_loglik(
    pairs: ComparablePairs, design: Array, coef: Array, ldl_factor: Array, criteria: Stop
) -> Climb:
    """Maximize the log-likelihood by Newton's method, updating `coef` and `ldl_factor` in place."""
    return maximise_within(
        evaluate_pair_objective, _bound_log_odds_change, pairs, design, coef, ldl_factor, criteria
    )
