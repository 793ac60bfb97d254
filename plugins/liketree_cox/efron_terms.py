"""The sums over the Efron terms of one event time.

`partial_likelihood` defines w, f and D. A `terms` array is 5 × time indices, and its rows that
involve f are defined only at tied event times.
"""

import math

from liketree.numerics import Array, helper

HAZARD = 0  # Σ w / D
TIED_HAZARD = 1  # Σ w f / D
SQUARE = 2  # Σ w / D²
CROSS = 3  # Σ w f / D²
TIED_SQUARE = 4  # Σ w f² / D²


@helper
def accumulate_log(log_sum: float, product: float, value: float) -> tuple[float, float]:
    """Add log(`value`) to a sum represented as `log_sum` + log(`product`).

    A logarithm is evaluated only when `product` approaches overflow or underflow.
    """
    product *= value
    return (log_sum, product) if 1e-150 < product < 1e150 else (log_sum + math.log(product), 1.0)


@helper
def fill_efron_terms(
    terms: Array,
    time_index: int,
    term_count: int,
    event_weight: float,
    risk_sum: float,
    tied_sum: float,
) -> float:
    """Fill `terms[:, time_index]` and return Σ w log D, for D = `risk_sum` − f × `tied_sum`."""
    mean_weight = event_weight / term_count
    product = 1.0
    log_sum = hazard = tied_hazard = square = cross = tied_square = 0.0
    for k in range(term_count):
        fraction = k / term_count
        denominator = risk_sum - fraction * tied_sum
        inverse = 1.0 / denominator
        log_sum, product = accumulate_log(log_sum, product, denominator)
        hazard += inverse
        tied_hazard += fraction * inverse
        square += inverse * inverse
        cross += fraction * inverse * inverse
        tied_square += (fraction * inverse) ** 2
    terms[HAZARD, time_index] = mean_weight * hazard
    terms[TIED_HAZARD, time_index] = mean_weight * tied_hazard
    terms[SQUARE, time_index] = mean_weight * square
    terms[CROSS, time_index] = mean_weight * cross
    terms[TIED_SQUARE, time_index] = mean_weight * tied_square
    return mean_weight * (log_sum + math.log(product))
