"""Event weights that correct for censoring by inverse probability weighting.

S and G are the Kaplan–Meier estimates for the event time and the censoring time, just before a
row's time. N is the total frequency, and R is the number at risk at the preceding distinct time.

    weighted Cox    S / G
    concordance     (N S − 1) / (R − 1) / G

G is positive while any row is at risk, so both weights are finite.
"""

import math

import numpy as np

from liketree.numerics import Array, helper, kernel
from liketree_survival import Timeline


@kernel
def compute_event_weights(
    endpoints: Timeline, frequencies: Array, is_concordance: np.bool_, truncation_quantile: float
) -> Array:
    """Compute each row's event weight, which is 0 for a censored row.

    Args:
        endpoints: Times and event indicators, with their ascending time order.
        frequencies: Nonnegative frequency weights, of shape (row_count,).
        is_concordance: Whether to compute the concordance or the weighted Cox formula.
        truncation_quantile: Quantile at which the weights are capped; 1 for no cap.
    """
    row_count = len(frequencies)
    order = endpoints.order
    at_risk = np.zeros(row_count + 1)
    weights = np.zeros(row_count)
    # Replaces the 1 in the formula, because fractional frequencies could make N S − 1 negative.
    unit_frequency = 1.0
    total_censored = 0.0
    for position in range(row_count - 1, -1, -1):
        frequency = frequencies[order[position]]
        at_risk[position] = at_risk[position + 1] + frequency
        total_censored += frequency * (1 - endpoints.event[order[position]])
        unit_frequency = min(unit_frequency, frequency) if frequency > 0 else unit_frequency

    total_frequency = at_risk[0]  # N
    previous_at_risk = at_risk[0]  # R
    survival = 1.0  # S
    censoring_survival = 1.0  # G
    stop = 0
    while stop < row_count:  # order[start:stop] are the rows at one distinct time
        start = stop
        event_count = 0.0
        censored_count = 0.0
        while stop < row_count and endpoints.times[order[stop]] == endpoints.times[order[start]]:
            event_count += frequencies[order[stop]] * endpoints.event[order[stop]]
            censored_count += frequencies[order[stop]] * (1 - endpoints.event[order[stop]])
            stop += 1
        if event_count + censored_count == 0:
            continue
        next_survival = survival * (at_risk[stop] + censored_count) / at_risk[start]
        event_weight = survival / censoring_survival
        censored_weight = 0.0  # affects only the truncation quantile
        if is_concordance:
            event_weight = _compute_concordance_weight(
                total_frequency * survival - unit_frequency,
                (previous_at_risk - unit_frequency) * censoring_survival,
                total_censored,
            )
            censored_weight = _compute_concordance_weight(
                total_frequency * next_survival - unit_frequency,
                (at_risk[start] - unit_frequency) * censoring_survival,
                total_censored,
            )
        for position in range(start, stop):
            weights[order[position]] = (
                event_weight if endpoints.event[order[position]] else censored_weight
            )
        survival = next_survival
        previous_at_risk = at_risk[start]
        censoring_survival *= (at_risk[stop] + event_count) / at_risk[start]

    if truncation_quantile == 1:
        cap = math.inf
    else:
        cap = _compute_weighted_quantile(weights, frequencies, unit_frequency, truncation_quantile)
    min_event_weight = math.inf
    for i in range(row_count):
        weights[i] *= endpoints.event[i] * frequencies[i] > 0
        min_event_weight = min(min_event_weight, weights[i]) if weights[i] > 0 else min_event_weight
    # If the quantile is among the zeros of the censored rows, all events get the same weight.
    for i in range(row_count):
        weights[i] = min(weights[i], max(cap, min_event_weight))
    return weights


@helper
def _compute_concordance_weight(
    numerator: float, denominator: float, total_censored: float
) -> float:
    """Return the nonnegative ratio, or 1 if it is undefined or no row is censored."""
    return max(numerator, 0.0) / denominator if denominator > 0 and total_censored > 0 else 1.0


@helper
def _compute_weighted_quantile(
    values: Array, frequencies: Array, unit_frequency: float, probability: float
) -> float:
    """Interpolate a quantile of `values`, each repeated `frequencies / unit_frequency` times."""
    rank = probability * (frequencies.sum() / unit_frequency - 1)
    lower_rank = np.floor(rank)
    lower_value = upper_value = cumulative_count = 0.0
    for i in np.argsort(values):
        if frequencies[i] > 0:
            lower_value = values[i] if cumulative_count < lower_rank + 0.5 else lower_value
            upper_value = values[i] if cumulative_count < lower_rank + 1.5 else upper_value
            cumulative_count += frequencies[i] / unit_frequency
    return lower_value + (rank - lower_rank) * (upper_value - lower_value)
