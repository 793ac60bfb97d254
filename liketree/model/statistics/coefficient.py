"""The absolute coefficient as a split statistic."""

import numpy as np

from liketree.model.divergence import DivergenceDetector
from liketree.model.statistics.base import SplitStatistic, has_finite_coefficients
from liketree.numerics import Array, Refits


class CoefficientStatistic(SplitStatistic):
    """max |β| over the tested coefficients of the alternative fit."""

    description = "the absolute coefficient"
    quantity = "coef"
    has_p_value = False

    def compute_values(self, refits: Refits, divergence: DivergenceDetector) -> Array:
        values = np.fmax.reduce(np.abs(refits.coef), axis=1)
        return np.where(has_finite_coefficients(refits, divergence), values, np.nan)
