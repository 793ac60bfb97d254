"""The detection of coefficients that diverge because of separation or monotone likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liketree.data.dataset import Dataset
from liketree.likelihood.adapter import Likelihood, build_probe_design
from liketree.numerics import Array

INDICATOR_VARIANCE = 0.25  # of a balanced 0/1 column
_DIVERGENCE_VARIANCE_THRESHOLD = 400.0


@dataclass(frozen=True)
class DivergenceDetector:
    """A criterion for divergence that does not rely on the optimizer's convergence status.

    The information about a divergent coefficient tends to 0. A coefficient β of column x is treated
    as divergent if Var(β)·Var(x) > 400 · max(1, σ² / 10), where σ² is the unit variance.
    """

    likelihood: Likelihood
    dataset: Dataset

    def find_divergent_coefficients(
        self, coef_variance: Array, column_variance: Array | float = INDICATOR_VARIANCE
    ) -> Array:
        """Return the mask of divergent coefficients. A negative or NaN variance is divergent."""
        scaled_variance = np.where(coef_variance >= 0, coef_variance * column_variance, np.inf)
        exceeds_threshold = scaled_variance > _DIVERGENCE_VARIANCE_THRESHOLD
        if not exceeds_threshold.any():  # avoids the fit that the unit variance needs
            return exceeds_threshold
        return scaled_variance > _DIVERGENCE_VARIANCE_THRESHOLD * max(1.0, self._unit_variance / 10)

    @cached_property
    def _unit_variance(self) -> float:
        """σ² = n·Var(β)·Var(x) for an alternating 0/1 column x; it has the outcome's scale."""
        row_count = len(self.dataset)
        if row_count < 3 or self.likelihood.effect_scale == "log":  # a ratio has no unit
            return 1.0
        design = build_probe_design(row_count)
        cov = self.likelihood.fit(design, **self.dataset.hook_arguments).cov
        events = self.dataset.events
        has_events_in_both_groups = events is None or (events[::2].any() and events[1::2].any())
        if cov is None or not has_events_in_both_groups or not np.isfinite(cov).all():
            return 1.0
        return float(cov.diagonal().min() * row_count * INDICATOR_VARIANCE)
