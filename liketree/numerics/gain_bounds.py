"""Bounds on the gain that remains at a fit, from its Newton step. docs/search.md derives them.

Let S be the Newton decrement, and r the range over rows of the step's change in the linear
predictor. Twice the remaining increase in log-likelihood lies between H(r) S and H(−r) S, where
H(u) = 2((1 + u) log(1 + u) − u)/u². The upper bound requires r < 1.
"""

import math
from typing import Any

from liketree.numerics.jit import helper
from liketree.numerics.lanes import where

# The rows of a `gains` array, whose shape is 3 × candidates.
ESTIMATE = 0  # estimate of the likelihood ratio statistic
ALTERNATIVE_UPPER = 1  # upper bound on the alternative model's gain
NULL_LOWER = 2  # lower bound on the null model's gain

BOUND_TOLERANCE = 1e-6  # covers rounding error in the solver and in the bounds


@helper
def compute_lower_gain_factor(predictor_range: Any) -> Any:
    """Return 3/(3 + r), the lower bound on H(r) from Bernstein's inequality."""
    return 3.0 / (3.0 + predictor_range)


@helper
def compute_upper_gain(decrement: Any, predictor_range: Any) -> Any:
    """Return an upper bound on H(−r) S, which is infinite for r ≥ 0.99.

    H(−r) = Σ 2rᵏ/((k + 1)(k + 2)), and the terms from k = 7 on sum to at most 2r⁷/8.
    """
    factor = 2 / 8
    for k in range(6, -1, -1):
        factor = factor * predictor_range + 2 / ((k + 1) * (k + 2))
    return where(predictor_range < 0.99, factor * decrement, math.inf)
