"""The interface of a split statistic."""

import contextlib
import pkgutil
from typing import Literal, Protocol

import numpy as np

from liketree.errors import InputError
from liketree.likelihood.adapter import Likelihood
from liketree.model.divergence import DivergenceDetector
from liketree.model.hypothesis import SplitHypothesis
from liketree.numerics import Array, Block, Bounds, Refits, Sweep
from liketree.registry import STATISTICS


class SplitStatistic(Protocol):
    """A value computed from a candidate's null and alternative fits, and optionally its bounds.

    Attributes:
        description: A noun phrase for the methods paragraph.
        quantity: The value that the fits must compute, as `Sweep.refit` names it.
        has_p_value: Whether the statistic is a test statistic. If not, it only ranks candidates,
            and the likelihood ratio prunes and selects.
        is_always_bounded: Whether every sweep can bound the statistic.
    """

    description: str
    quantity: Literal["lrt", "wald", "coef", "score"]
    has_p_value: bool = True
    is_always_bounded: bool = False

    def compute_values(self, refits: Refits, divergence: DivergenceDetector) -> Array:
        """Return each candidate's statistic, or NaN where it is undefined."""

    def evaluate_refits(self, refits: Refits, divergence: DivergenceDetector) -> Array:
        """Return `compute_values`, with 0 for candidates whose tested terms are all aliased."""
        return np.where(refits.df == 0, 0.0, self.compute_values(refits, divergence))

    def compute_bounds(
        self, sweep: Sweep, block: Block, hypothesis: SplitHypothesis
    ) -> Bounds | None:
        """Return bounds on the statistics of `block`, or None to have every candidate refitted."""
        return None

    def tighten_bounds(
        self, sweep: Sweep, block: Block, bounds: Bounds, lower_bound: float
    ) -> Bounds:
        """Return tighter `bounds` for the candidates that may reach `lower_bound`."""
        return bounds

    def validate_likelihood(self, likelihood: Likelihood) -> None:
        """Raise InputError if `likelihood` lacks a hook that the statistic needs."""
        return

    def is_chi_square(self, likelihood: Likelihood) -> bool:
        """Return whether the statistic's null distribution is chi-square under `likelihood`."""
        return self.has_p_value


def create_statistic(name: str) -> SplitStatistic:
    """Return the statistic that is registered as `name`."""
    statistic: SplitStatistic = pkgutil.resolve_name(STATISTICS[name])()
    return statistic


def list_supported_statistics(likelihood: Likelihood) -> list[str]:
    """Return the names of the statistics for which `likelihood` has the hooks."""
    names = []
    for name in STATISTICS:
        with contextlib.suppress(InputError):
            create_statistic(name).validate_likelihood(likelihood)
            names.append(name)
    return names


def has_finite_coefficients(refits: Refits, divergence: DivergenceDetector) -> Array:
    """Return whether each candidate has tested coefficients, none of which diverges."""
    is_tested = ~np.isnan(refits.coef)
    variance = np.where(is_tested, np.einsum("kaa->ka", refits.cov), 0.0)
    is_divergent = divergence.find_divergent_coefficients(variance)
    return np.asarray(is_tested.any(axis=1) & ~is_divergent.any(axis=1))
