"""Negative binomial regression with variance μ + αμ², where α is estimated in every model.

    loglik = Σ_{j<y} log(1 + αj) − log y! + y log μ − (y + 1/α) log(1 + αμ)

The solver's ancillary parameter is φ, with α = sinh²φ / 1000. φ is logarithmic in α unless α is
negligible, and the Poisson model (α = 0) is the interior point φ = 0 instead of a limit at −∞.

In this module the suffixes `_d1` and `_d2` denote first and second derivatives.
"""

import math

import numpy as np

from liketree.numerics import Array, Formulas, Rows, helper
from liketree_glm.family import Classes, Outcome, compute_weighted_totals
from liketree_glm.poisson import Poisson

_ALPHA_SCALE = 1e-3
_MAX_DIRECT_TERM_COUNT = 128  # above this, the Euler–Maclaurin formula is exact to rounding


@helper
def _compute_log1p_ratio(u: float) -> tuple[float, float, float]:
    """Return log(1 + u)/u and its first two derivatives, by Taylor series for small `u`."""
    if u < 0.01:
        ratio = ratio_d1 = ratio_d2 = 0.0
        for k in range(8, -1, -1):
            ratio = 1 / (k + 1) - u * ratio
            ratio_d1 = -(k + 1) / (k + 2) - u * ratio_d1
            ratio_d2 = (k + 1) * (k + 2) / (k + 3) - u * ratio_d2
        return ratio, ratio_d1, ratio_d2
    inverse_u = 1 / u
    shrinkage = 1 / (1 + u)
    ratio = math.log1p(u) * inverse_u
    ratio_d1 = (shrinkage - ratio) * inverse_u
    return ratio, ratio_d1, -(shrinkage * shrinkage + 2 * ratio_d1) * inverse_u


@helper
def _approximate_log_sum(x: float, alpha: float) -> tuple[float, float, float]:
    """Return Σ_{j<x} log(1 + αj) and its first two derivatives in α, by Euler–Maclaurin.

    Each result omits a term that is constant in `x`, so only differences are meaningful.
    """
    u = alpha * x
    ratio, ratio_d1, ratio_d2 = _compute_log1p_ratio(u)
    s = 1 / (1 + u)
    return (
        x * ((1 + u) * ratio - 1) - u * ratio / 2 + alpha * s / 12 - (alpha * s) ** 3 / 360,
        x * x * (ratio + (1 + u) * ratio_d1) - x * s / 2 + s * s / 12 - (alpha * s * s) ** 2 / 120,
        x**3 * (2 * ratio_d1 + (1 + u) * ratio_d2) + (x * s) ** 2 / 2 - x * s**3 / 6,
    )


def _compute_row_derivatives(rows: Rows) -> None:
    """Fill each row's log-likelihood, and its score and information in (log μ, φ)."""
    y = rows.outcome[0]
    log_factorial = rows.outcome[1]
    linear = rows.linear[0]
    phi = rows.extras[0]
    alpha = _ALPHA_SCALE * math.sinh(phi) ** 2
    alpha_d1 = _ALPHA_SCALE * math.sinh(2 * phi)
    alpha_d2 = 2 * _ALPHA_SCALE * math.cosh(2 * phi)
    # Row k is Σ_{j<k} log(1 + αj) and its derivatives in α. Rows are filled on demand.
    partial_sums = np.zeros((_MAX_DIRECT_TERM_COUNT + 1, 3))
    filled_count = 0
    sum_at_cutoff = _approximate_log_sum(float(_MAX_DIRECT_TERM_COUNT), alpha)
    for i in range(len(y)):
        term_count = int(min(y[i], _MAX_DIRECT_TERM_COUNT))
        for j in range(filled_count, term_count):
            term_d1 = j / (1 + alpha * j)
            partial_sums[j + 1, 0] = partial_sums[j, 0] + math.log1p(alpha * j)
            partial_sums[j + 1, 1] = partial_sums[j, 1] + term_d1
            partial_sums[j + 1, 2] = partial_sums[j, 2] - term_d1 * term_d1
        filled_count = max(filled_count, term_count)
        loglik = partial_sums[term_count, 0]
        loglik_d1 = partial_sums[term_count, 1]
        loglik_d2 = partial_sums[term_count, 2]
        if y[i] > _MAX_DIRECT_TERM_COUNT:
            sum_at_y = _approximate_log_sum(y[i], alpha)
            loglik += sum_at_y[0] - sum_at_cutoff[0]
            loglik_d1 += sum_at_y[1] - sum_at_cutoff[1]
            loglik_d2 += sum_at_y[2] - sum_at_cutoff[2]

        mean = math.exp(linear[i])
        ratio, ratio_d1, ratio_d2 = _compute_log1p_ratio(alpha * mean)
        shrinkage = 1 / (1 + alpha * mean)
        loglik += y[i] * linear[i] - (1 + alpha * y[i]) * mean * ratio
        loglik_d1 -= y[i] * mean * shrinkage + mean * mean * ratio_d1
        loglik_d2 += y[i] * (mean * shrinkage) ** 2 - mean**3 * ratio_d2
        rows.loglik[i] = loglik - log_factorial[i]
        rows.score[0, i] = (y[i] - mean) * shrinkage
        if rows.expected:
            # α is treated as fixed, because its expected cross-information with log μ is zero.
            rows.information[0, 0, i] = mean * shrinkage
            rows.score[1, i] = 0.0
            rows.information[1, 0, i] = 0.0
            rows.information[1, 1, i] = 1.0
        else:
            rows.information[0, 0, i] = mean * (1 + alpha * y[i]) * shrinkage * shrinkage
            rows.score[1, i] = loglik_d1 * alpha_d1
            rows.information[1, 0, i] = rows.score[0, i] * mean * shrinkage * alpha_d1
            rows.information[1, 1, i] = -loglik_d2 * alpha_d1 * alpha_d1 - loglik_d1 * alpha_d2


class NegativeBinomial(Poisson):
    """Negative binomial regression of overdispersed counts, with an optional exposure."""

    name = "negbin"
    formulas = Formulas(_compute_row_derivatives)
    least_extras = (0.3,)  # φ = 0 is always a stationary point, so the solver must not start there
    expected_information = True

    def start(self, outcome: Outcome, weights: Array | None, classes: Classes) -> list[float]:
        """Return the Poisson intercept, and φ from the method-of-moments estimate of α."""
        (intercept,) = super().start(outcome, weights, classes)
        y = outcome["y"]
        mean = np.full(len(y), math.exp(intercept)) * outcome.get("exposure", 1.0)
        excess_variance_sum, _ = compute_weighted_totals((y - mean) ** 2 - y, weights)
        squared_mean_sum, _ = compute_weighted_totals(mean**2, weights)
        alpha = excess_variance_sum / squared_mean_sum
        return [intercept, math.asinh(math.sqrt(max(0.0, alpha) / _ALPHA_SCALE))]
