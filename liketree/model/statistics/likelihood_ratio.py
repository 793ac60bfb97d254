"""The likelihood-ratio statistic."""

from liketree.likelihood.adapter import Likelihood
from liketree.model.divergence import DivergenceDetector
from liketree.model.hypothesis import SplitHypothesis
from liketree.model.statistics.base import SplitStatistic
from liketree.numerics import Array, Block, Bounds, Refits, Sweep


class LikelihoodRatioStatistic(SplitStatistic):
    """The value of the `nested_lrt` hook: by default, twice the gain in log-likelihood."""

    description = "the likelihood-ratio statistic"
    quantity = "lrt"
    is_always_bounded = True

    def compute_values(self, refits: Refits, divergence: DivergenceDetector) -> Array:
        return refits.lrt

    def compute_bounds(self, sweep: Sweep, block: Block, hypothesis: SplitHypothesis) -> Bounds:
        return sweep.bounds(block)

    def tighten_bounds(
        self, sweep: Sweep, block: Block, bounds: Bounds, lower_bound: float
    ) -> Bounds:
        return sweep.tighten(block, bounds, lower_bound)

    def is_chi_square(self, likelihood: Likelihood) -> bool:
        return likelihood.chi_square
