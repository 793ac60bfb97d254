"""The data and fits that the plugin checks share."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from liketree.config import create_config, validate_arguments
from liketree.data.dataset import Dataset
from liketree.likelihood.adapter import FitError, Likelihood
from liketree.likelihood.results import Fit
from liketree.model.divergence import DivergenceDetector
from liketree.numerics import Array
from liketree.search.context import SearchContext
from liketree.search.node_model import NodeModel

# Numbers of random splits for an approximate estimate and for the chi-square calibration check.
PILOT_SPLIT_COUNT = 40
CALIBRATION_SPLIT_COUNT = 300
MIN_FIT_SUCCESS_FRACTION = 0.9


class RandomStream(IntEnum):
    """The seed of each independent random stream of the checks."""

    DESIGN = 1
    INVARIANCE = 3
    WEIGHTS = 4
    STRATA = 5
    COVARIANCE = 6
    SWEEP = 7
    TREE = 8
    SHORTCUTS = 9
    NULL_SPLITS = 100  # split k has the seed 100 + k


def create_stream_rng(stream: int) -> np.random.Generator:
    """Return a generator for `stream` that gives the same numbers on every call."""
    return np.random.default_rng([int(stream), 1])


@dataclass(frozen=True)
class PluginFixture:
    """A likelihood under test, and a dataset whose outcome is independent of the random design.

    Attributes:
        likelihood: The likelihood with its `sweep` hook disabled, so that every fit calls `fit`.
        sweep_likelihood: The same likelihood with all of its hooks.
        dataset: The encoded outcome.
    """

    likelihood: Likelihood
    sweep_likelihood: Likelihood
    dataset: Dataset
    _split_fit_cache: list[Fit | None] = field(default_factory=list, init=False)

    @cached_property
    def design(self) -> Array:
        """Two standard normal columns that are independent of the outcome."""
        return create_stream_rng(RandomStream.DESIGN).normal(size=(len(self.dataset), 2))

    @cached_property
    def associated_column(self) -> Array:
        """A column of shape (row_count,) that is correlated with the first outcome role."""
        outcome_values = next(iter(self.dataset.outcome.values()))
        ranks = np.argsort(np.argsort(outcome_values, kind="stable"))
        return ranks / len(ranks) + self.design[:, 0]

    def fit_design(self, design: Array, dataset: Dataset | None = None) -> Fit:
        """Fit `design` to `dataset`, which defaults to the fixture's dataset."""
        return self.likelihood.fit(design, **(dataset or self.dataset).hook_arguments)

    def compute_lrt(self, design: Array, dataset: Dataset | None = None) -> float:
        """Return twice the log-likelihood gain of `design` over a model without columns."""
        alternative_fit = self.fit_design(design, dataset)
        null_fit = self.fit_design(design[:, :0], dataset)
        return 2 * (alternative_fit.loglik - null_fit.loglik)

    def fit_null_splits(self, split_count: int) -> tuple[Fit, list[Fit]]:
        """Fit a one-column null model, and an alternative model for each of some random splits.

        Returns:
            The null fit, and those of the `split_count` alternative fits that did not fail.
        """
        null_fit = self.fit_design(self.design[:, :1])
        for split_index in range(len(self._split_fit_cache), split_count):
            rng = create_stream_rng(RandomStream.NULL_SPLITS + split_index)
            right_mask = rng.random(len(self.dataset)) < 0.5
            try:
                split_fit = self.fit_design(np.column_stack([self.design[:, 0], right_mask]))
            except FitError:
                split_fit = None
            self._split_fit_cache.append(split_fit)
        return null_fit, [fit for fit in self._split_fit_cache[:split_count] if fit is not None]

    def compute_loglik_gains(self) -> Array:
        """Return the log-likelihood gain of each pilot split whose fit did not fail."""
        null_fit, split_fits = self.fit_null_splits(PILOT_SPLIT_COUNT)
        return np.array([fit.loglik - null_fit.loglik for fit in split_fits])

    def compute_calibration(self, split_count: int) -> tuple[float, float]:
        """Compare the statistics of `split_count` random splits with the chi-square distribution.

        Returns:
            The mean absolute statistic per degree of freedom, and the rejection rate at the 5%
            level. Both are 0 if more than 10% of the fits fail.
        """
        null_fit, split_fits = self.fit_null_splits(split_count)
        if len(split_fits) < MIN_FIT_SUCCESS_FRACTION * split_count:
            return 0.0, 0.0
        tests = [self.likelihood.compute_nested_lrt(null_fit, fit, [1]) for fit in split_fits]
        statistics, df = np.abs(tests).T
        return statistics.sum() / df.sum(), float(np.mean(chdtrc(df, statistics) < 0.05))

    def is_calibrated(self) -> bool:
        """Return whether the null statistic has about the chi-square mean and rejection rate."""
        # The pilot splits suffice to reject most outcomes for which the model is misspecified.
        pilot_ratio, _ = self.compute_calibration(PILOT_SPLIT_COUNT)
        if not 0.3 < pilot_ratio < 2.2:
            return False
        mean_ratio, rejection_rate = self.compute_calibration(CALIBRATION_SPLIT_COUNT)
        return 0.7 < mean_ratio < 1.35 and rejection_rate < 0.11

    def create_node_model(self, likelihood: Likelihood, rule: str, dataset: Dataset) -> NodeModel:
        """Create the search's model of `dataset`, with two arms and `design` as the covariates."""
        arms = np.arange(len(dataset)) % 2
        dataset = replace(dataset, covariates=self.design, arm=arms, arm_count=2)
        divergence = DivergenceDetector(likelihood, dataset)
        config = create_config(validate_arguments({"rule": rule}))[0]
        return NodeModel(SearchContext(config, likelihood, divergence), dataset)
