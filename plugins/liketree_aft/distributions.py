"""The error distributions of the Weibull and lognormal models, in the notation of `base`."""

import math

import numpy as np
from scipy.special import gammainc, gammaln, log_ndtr, ndtr

from liketree.numerics import Array, Formulas, Rows, helper
from liketree_aft.base import AcceleratedFailureTime, fill_row_derivatives, fill_self_concordance

_LOG_SQRT_TWO_PI = 0.9189385332046727


def _fill_weibull_rows(rows: Rows) -> None:
    """Fill `rows` for the extreme value error: log S(z) = −exp(z), log f(z) = z − exp(z)."""
    tau = rows.extras[0]
    log_tau = math.log(tau)
    for i in range(len(rows.loglik)):
        z = tau * rows.outcome[0, i] - rows.linear[0, i]
        event = rows.outcome[1, i]
        hazard = math.exp(z)
        fill_row_derivatives(rows, i, log_tau, event * z - hazard, event - hazard, hazard)
    fill_self_concordance(rows, 1.0)


class Weibull(AcceleratedFailureTime):
    """Weibull survival times, as an accelerated failure time model."""

    name = "weibull"
    formulas = Formulas(_fill_weibull_rows)
    error_median = math.log(math.log(2))

    def compute_survival(self, z: Array) -> Array:
        return np.exp(-np.exp(z))

    def compute_log_partial_mean(self, z: Array | float, sigma: float) -> Array:
        return gammaln(1 + sigma) + np.log(gammainc(1 + sigma, np.exp(z)))


@helper
def _compute_normal_tail(z: float) -> tuple[float, float]:
    """Return log S(`z`) and hazard(`z`) − `z` for the standard normal distribution."""
    log_density = -z * z / 2 - _LOG_SQRT_TWO_PI
    if z < 10:
        survival = math.erfc(z * math.sqrt(0.5)) / 2
        return math.log(survival), math.exp(log_density) / survival - z
    mean_excess = 0.0  # Laplace's continued fraction
    for depth in range(20, 0, -1):
        mean_excess = depth / (z + mean_excess)
    return log_density - math.log(z + mean_excess), mean_excess


def _fill_lognormal_rows(rows: Rows) -> None:
    """Fill `rows` for the standard normal error."""
    tau = rows.extras[0]
    log_tau = math.log(tau)
    self_concordance = 0.0
    for i in range(len(rows.loglik)):
        z = tau * rows.outcome[0, i] - rows.linear[0, i]
        if rows.outcome[1, i]:
            fill_row_derivatives(rows, i, log_tau, -z * z / 2 - _LOG_SQRT_TWO_PI, -z, 1.0)
            continue
        log_survival, mean_excess = _compute_normal_tail(z)
        hazard = max(0.0, z + mean_excess)
        fill_row_derivatives(rows, i, log_tau, log_survival, -hazard, hazard * mean_excess)
        # The hazard is log-concave, so the exponential that is tangent at z is an upper bound.
        self_concordance = max(self_concordance, mean_excess)
    fill_self_concordance(rows, self_concordance)


class Lognormal(AcceleratedFailureTime):
    """Lognormal survival times, as an accelerated failure time model."""

    name = "lognormal"
    formulas = Formulas(_fill_lognormal_rows)
    error_median = 0.0
    is_quick = False  # early censoring gives a large self-concordance constant, so loose bounds

    def compute_survival(self, z: Array) -> Array:
        return ndtr(-z)

    def compute_log_partial_mean(self, z: Array | float, sigma: float) -> Array:
        return sigma**2 / 2 + log_ndtr(z - sigma)
