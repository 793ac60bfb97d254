"""Concordance regression on the signs of covariate differences.

The model has no linear predictor, so every comparable pair is evaluated. This takes quadratic time
and linear memory.
"""

import math

import numpy as np

from liketree.numerics import Array, kernel, lanes
from liketree.numerics.lanes import LANES
from liketree_nph.pairs import ComparablePairs, compute_logistic_terms


@kernel
def evaluate_sign_model(
    pairs: ComparablePairs,
    design: Array,
    coef: Array,
    score: Array,
    information: Array,
    residuals: Array,
) -> tuple[float, float]:
    """Evaluate the formulas of `pair_likelihood` with z = sign(x_i − x_j).

    `design` has shape (p, n). Fills `score`, `information` and, unless it is empty, `residuals`.
    Returns the log-likelihood and the trace. `sandwich` defines the residuals and the trace.
    """
    p, n = design.shape
    residual_count = len(residuals)
    sorted_data = np.empty((p + 1, n))  # the design in time order, followed by the frequencies
    sorted_residuals = np.zeros((residual_count, n))
    for position in range(n):
        sorted_data[p, position] = pairs.frequencies[pairs.order[position]]
        for column in range(p):
            sorted_data[column, position] = design[column, pairs.order[position]]

    signs = lanes.as_lanes(np.ones((p + 1, LANES)))  # entry p stays 1, for the score in η
    event_score = lanes.as_lanes(np.empty((p + 1, LANES)))
    sums = lanes.as_lanes(np.zeros((p, p + 1, LANES)))  # the information, then the score
    loglik = 0.0
    trace = 0.0
    later_start = 0  # position of the first later row
    for position in range(n):
        i = pairs.order[position]
        pair_weight = pairs.pair_weights[i]
        frequency = pairs.frequencies[i]
        if pair_weight == 0:
            continue
        while later_start < n and pairs.ranks[pairs.order[later_start]] <= pairs.ranks[i]:
            later_start += 1
        for column in range(p + 1):
            event_score[column] = 0.0
        for j in range(later_start, n, LANES):
            log_odds = 0.0
            weight = pair_weight * lanes.load(sorted_data, (p, j))
            for column in range(p):
                earlier_x = sorted_data[column, position]
                later_x = lanes.load(sorted_data, (column, j))
                signs[column] = lanes.where(
                    later_x < earlier_x, 1.0, lanes.where(later_x > earlier_x, -1.0, 0.0)
                )
                log_odds -= coef[column] * signs[column]
            q, v, pair_loglik = compute_logistic_terms(log_odds)
            v *= frequency * weight
            loglik += frequency * weight * pair_loglik
            trace += v
            for column in range(p + 1):
                event_score[column] += weight * q * signs[column]
            for column in range(p):
                for k in range(column + 1):
                    sums[column, k] += v * signs[column] * signs[k]
            for column in range(residual_count):
                term = (frequency * pair_weight * (1 if column < p else -1)) * q * signs[column]
                updated_residuals = lanes.load(sorted_residuals, (column, j)) + term
                lanes.store(sorted_residuals, (column, j), updated_residuals)
        for column in range(p):
            sums[column, p] += frequency * event_score[column]
        for column in range(residual_count):
            sorted_residuals[column, position] += lanes.total(event_score[column])

    for column in range(p):
        score[column] = lanes.total(sums[column, p])
        for k in range(column + 1):
            information[column, k] = information[k, column] = lanes.total(sums[column, k])
    for column in range(residual_count):
        for position in range(n):
            sqrt_frequency = math.sqrt(sorted_data[p, position])
            residual = sqrt_frequency * sorted_residuals[column, position]
            residuals[column, pairs.order[position]] = residual
    return lanes.total(loglik), 2 * lanes.total(trace)
