"""The Wald statistic."""

import numpy as np

from liketree.model.divergence import DivergenceDetector
from liketree.model.statistics.base import SplitStatistic, has_finite_coefficients
from liketree.numerics import Array, Refits


class WaldStatistic(SplitStatistic):
    """βᵀ V⁻¹ β, for the tested coefficients β of the alternative fit and their covariance V."""

    description = "the Wald statistic"
    quantity = "wald"

    def compute_values(self, refits: Refits, divergence: DivergenceDetector) -> Array:
        is_finite = has_finite_coefficients(refits, divergence)
        is_tested = ~np.isnan(refits.coef) & is_finite[:, None]
        coef = np.where(is_tested, refits.coef, 0.0)
        # An identity block for the other coefficients keeps every matrix invertible.
        cov = np.where(is_tested[:, :, None] & is_tested[:, None, :], refits.cov, 0.0)
        cov += ~is_tested[:, :, None] * np.eye(coef.shape[1])
        values = np.einsum("ka,ka->k", coef, np.linalg.solve(cov, coef[:, :, None])[:, :, 0])
        return np.where(is_finite, values, np.nan)
