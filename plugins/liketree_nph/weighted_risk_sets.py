"""Weighted Cox regression: risk sets for the kernels of `liketree_cox`, and score residuals.

At each event time, let W be the total event weight, m the risk-weighted mean of x in the risk set,
and p a row's fraction of the total risk. The score residual of a row with event weight w is

    u = w (x − m at the row's event time) − Σ_{event times} W p (x − m)
"""

import math
from typing import NamedTuple

import numpy as np

from liketree.numerics import Array, kernel, linear_predictor
from liketree_nph.weights import compute_event_weights
from liketree_survival import RiskSets, Timeline, timeline, weighted_sets

# Running sums are rescaled when a linear predictor exceeds their log scale by more than this.
_MAX_LOG_RELATIVE_RISK = 100.0


class WeightedCoxRows(NamedTuple):
    """Input of `build_weighted_risk_sets`."""

    timeline: Timeline
    truncation_quantile: float


def sort_weighted_cox_rows(
    outcome: dict[str, Array], weights: Array | None, truncation_quantile: float
) -> WeightedCoxRows:
    """Sort the rows of `outcome` by time, in one stratum and with Breslow's method for ties."""
    return WeightedCoxRows(timeline(outcome, weights, None, False), truncation_quantile)


@kernel
def build_weighted_risk_sets(rows: WeightedCoxRows, observed_mask: Array) -> RiskSets:
    """Build the risk sets of the rows where the 0/1 array `observed_mask` is 1.

    The event weights are normalized to a mean of 1.
    """
    frequencies = rows.timeline.weights * observed_mask
    weights = compute_event_weights(rows.timeline, frequencies, np.False_, rows.truncation_quantile)
    event_count = total_weight = 0.0
    for i in range(len(frequencies)):
        weights[i] *= frequencies[i]
        event_count += frequencies[i] * rows.timeline.event[i]
        total_weight += weights[i]
    for i in range(len(frequencies)):
        weights[i] *= event_count / total_weight if total_weight else 0.0
    return weighted_sets(rows.timeline, frequencies, weights)


@kernel
def compute_cox_residuals(sets: RiskSets, design: Array, coef: Array, out: Array) -> float:
    """Fill `out` with the score residuals and return the trace, as defined in `sandwich`.

    `design` has shape (p, n). The endpoints of `sets`, indexed by k, are in descending time order.
    """
    p, n = design.shape
    event_time_count = len(sets.steps)
    endpoint_count = len(sets.signs) - 1
    risk = np.empty(n)  # the linear predictor, then weight × exp(linear predictor − log_scale)
    risk_set_sums = np.empty(event_time_count)
    risk_set_means = np.empty((p, event_time_count))
    linear_predictor(design, coef, risk)

    # `scale_ratios[k]` converts a running sum from the scale at endpoint k − 1 to the scale at k.
    scale_ratios = np.ones(endpoint_count)
    log_scale = -math.inf
    running_sum = 0.0
    for k in range(endpoint_count):
        i = sets.point_rows[k]
        if risk[i] > log_scale + _MAX_LOG_RELATIVE_RISK and sets.weights[i] > 0:
            scale_ratios[k] = math.exp(log_scale - risk[i])
            log_scale = risk[i]
        risk[i] = sets.weights[i] * math.exp(min(risk[i] - log_scale, _MAX_LOG_RELATIVE_RISK))
        running_sum = running_sum * scale_ratios[k] + risk[i]
        risk_set_sums[sets.point_slots[k]] = running_sum

    # Martingale residuals. `running_sum` is the cumulative hazard.
    hazard = np.zeros(endpoint_count)
    inverse_sqrt_weights = np.empty(endpoint_count)
    for j in range(p + 1):
        for i in range(n):
            out[j, i] = 0.0
    running_sum = trace = 0.0
    for k in range(endpoint_count - 1, -1, -1):
        i = sets.point_rows[k]
        time_index = sets.point_slots[k]
        if time_index != sets.point_slots[k + 1]:
            hazard[k] = sets.slot_deaths[time_index] / risk_set_sums[time_index]
        running_sum += hazard[k]
        inverse_sqrt_weights[k] = 1 / math.sqrt(sets.weights[i]) if sets.weights[i] > 0 else 0.0
        out[p, i] = inverse_sqrt_weights[k] * (sets.deaths[i] - risk[i] * running_sum)
        trace += risk[i] * running_sum
        running_sum *= scale_ratios[k]

    # Each column's risk set means, then its score residuals.
    for j in range(p):
        running_sum = 0.0
        for k in range(endpoint_count):
            i = sets.point_rows[k]
            running_sum = running_sum * scale_ratios[k] + risk[i] * design[j, i]
            risk_set_means[j, sets.point_slots[k]] = running_sum
        for time_index in range(1, event_time_count):
            risk_set_means[j, time_index] /= risk_set_sums[time_index]
        running_sum = 0.0
        for k in range(endpoint_count - 1, -1, -1):
            i = sets.point_rows[k]
            mean = risk_set_means[j, sets.point_slots[k]]
            running_sum += hazard[k] * mean
            mean_term = inverse_sqrt_weights[k] * (sets.deaths[i] * mean - risk[i] * running_sum)
            out[j, i] = out[p, i] * design[j, i] - mean_term
            running_sum *= scale_ratios[k]
    return trace
