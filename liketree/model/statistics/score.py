"""Rao's score statistic."""

from liketree.errors import InputError
from liketree.likelihood.adapter import Likelihood
from liketree.model.divergence import DivergenceDetector
from liketree.model.hypothesis import SplitHypothesis
from liketree.model.statistics.base import SplitStatistic
from liketree.numerics import Array, Block, Bounds, Refits, Sweep

_ROUNDING_TOLERANCE = 0.001  # relative and absolute, between a sweep's estimate and a refit


class ScoreStatistic(SplitStatistic):
    """Uᵀ I⁻¹ U, for the alternative model's score U and information I at the null fit."""

    description = "the score statistic"
    quantity = "score"

    def compute_values(self, refits: Refits, divergence: DivergenceDetector) -> Array:
        return refits.score

    def compute_bounds(
        self, sweep: Sweep, block: Block, hypothesis: SplitHypothesis
    ) -> Bounds | None:
        if hypothesis.has_main_effect_in_null:  # then each candidate has its own null fit
            return None
        bounds = sweep.bounds(block)
        if not bounds.estimate_is_score:
            return None
        upper = (1 + _ROUNDING_TOLERANCE) * bounds.estimate + _ROUNDING_TOLERANCE
        return Bounds(bounds.estimate, upper)

    def validate_likelihood(self, likelihood: Likelihood) -> None:
        if not likelihood.has_hook("derivatives"):
            raise InputError(
                f"statistic='score' needs a `derivatives` hook, which {likelihood.name!r} lacks."
            )
