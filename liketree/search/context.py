"""The state that all searches of one fit share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from liketree.config import FitConfig
from liketree.likelihood.adapter import Likelihood
from liketree.model.divergence import DivergenceDetector
from liketree.model.hypothesis import HYPOTHESIS_BY_RULE, SplitHypothesis
from liketree.model.statistics.base import SplitStatistic, create_statistic
from liketree.search.refit_cache import RefitCache
from liketree.seeding import derive_seed


@dataclass(frozen=True)
class SearchContext:
    """The config with the objects that it names, for every node, fold and permutation.

    Attributes:
        config: The parameters of the search.
        likelihood: The model family.
        divergence: Recognizes divergent coefficients on the scale of the training data.
        refit_cache: Shares refits with searches under other statistics.
        is_reported: False for the trees of folds and resamples, which users never see.
    """

    config: FitConfig
    likelihood: Likelihood
    divergence: DivergenceDetector
    refit_cache: RefitCache | None = None
    is_reported: bool = True

    @cached_property
    def hypothesis(self) -> SplitHypothesis:
        """The models that each candidate compares."""
        return HYPOTHESIS_BY_RULE[self.config.rule]

    @cached_property
    def statistic(self) -> SplitStatistic:
        """The statistic that ranks candidates."""
        return create_statistic(self.config.statistic)

    @cached_property
    def selection_statistic(self) -> SplitStatistic:
        """The statistic that prunes and selects, which must be a test statistic."""
        return self.statistic if self.statistic.has_p_value else create_statistic("lrt")

    def replace_config(self, **changes: Any) -> SearchContext:
        """Return the context with some parameters changed."""
        return replace(self, config=replace(self.config, **changes))

    def compute_tie_break_hash(self, node: int, variable: str) -> int:
        """Return the seeded hash that orders tied variables of `node`; the lowest wins."""
        return derive_seed(self.config.seed, node, variable)
