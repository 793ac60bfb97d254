"""The interface of the split scorer that a likelihood's `sweep` hook returns."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from liketree.numerics.blocks import Block
from liketree.numerics.jit import Array

TIE_TOLERANCE = 1e-7  # relative for statistics above 1, absolute below


def subtract_tie_tolerance(statistic: Any) -> Any:
    """Return the smallest value that ties with `statistic`, a float or an array."""
    scale = max(statistic, 1.0) if isinstance(statistic, float) else np.maximum(1.0, statistic)
    return statistic - TIE_TOLERANCE * scale


@dataclass(frozen=True)
class Bounds:
    """Estimates of, and upper bounds on, the `nested_lrt` statistics of a block's candidates.

    Attributes:
        estimate: An approximation of each statistic.
        upper: An upper bound on each statistic. It may be infinite or exact.
        estimate_is_score: Whether `estimate` is Rao's score statistic or an upper bound on it.
        reached: A lower bound on the block's largest statistic, which `Sweep.tighten` may set.
    """

    estimate: Array
    upper: Array
    estimate_is_score: bool = False
    reached: float = -np.inf


@dataclass(frozen=True)
class Refits:
    """Exact results for each candidate. NaN marks a failed, aliased or unrequested value.

    Attributes:
        lrt: The likelihood ratio statistics.
        score: Rao's score statistics.
        df: The degrees of freedom; 0 where every tested term is aliased.
        coef: Candidates × tested coefficients.
        cov: Candidates × tested coefficients × tested coefficients.
    """

    lrt: Array
    score: Array
    df: Array
    coef: Array
    cov: Array

    @classmethod
    def blank(cls, n_candidates: int, n_tested: int) -> Refits:
        """Allocate NaN results for `n_candidates` candidates with `n_tested` coefficients each."""
        buffer = np.full(n_candidates * (3 + n_tested + n_tested * n_tested), np.nan)
        coef_start = 3 * n_candidates
        cov_start = (3 + n_tested) * n_candidates
        lrt, score, df = buffer[:coef_start].reshape(3, n_candidates)
        coef = buffer[coef_start:cov_start].reshape(n_candidates, n_tested)
        cov = buffer[cov_start:].reshape(n_candidates, n_tested, n_tested)
        return cls(lrt, score, df, coef, cov)

    @classmethod
    def concatenate(cls, batches: list[Refits]) -> Refits:
        """Concatenate `batches` along the candidate axis."""
        if len(batches) == 1:
            return batches[0]
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(batch, name) for batch in batches]) for name in names))


class Sweep(ABC):
    """A scorer of the candidate splits of one node. Its methods must be thread-safe.

    Attributes:
        is_quick: Whether the bounds are tight enough to search hundreds of permutations.
    """

    is_quick = True

    @abstractmethod
    def bounds(self, block: Block) -> Bounds:
        """Compute inexpensive bounds on the statistic of each candidate of `block`."""

    def tighten(self, block: Block, bounds: Bounds, floor: float) -> Bounds:
        """Compute tighter, more expensive bounds for the candidates that may be the best.

        Args:
            block: The candidates.
            bounds: The result of `bounds(block)`.
            floor: Lower bound on the best statistic. A candidate needs no tighter bound if its
                upper bound is below `floor`, or below the statistic of another one in `block`.

        Returns:
            Bounds for every candidate of `block`. The default returns `bounds`.
        """
        return bounds

    def refit(self, block: Block, statistics: Collection[str]) -> Refits | None:
        """Compute the results of the `fit` and `nested_lrt` hooks for each candidate, faster.

        Args:
            block: The candidates.
            statistics: The requested statistics, among "lrt", "score", "wald" and "coef".

        Returns:
            The results, or None (the default) to have the hooks called for each candidate.
        """
        return None
