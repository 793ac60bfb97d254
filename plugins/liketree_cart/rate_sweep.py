"""The closed-form split search of a Poisson rate model without covariates or treatment."""

import math
from collections.abc import Callable, Collection

import numpy as np

from liketree.numerics import Array, Block, Bounds, Refits, Sweep, helper, kernel


class RateSweep(Sweep):
    """The deviance reduction of every candidate split, from its events and exposure.

    Args:
        events: Weighted event indicator of each row.
        exposure: Weighted exposure of each row.
        get_generic_sweep: Returns the iterative sweep, for statistics other than "lrt" and "score".
    """

    def __init__(
        self, events: Array, exposure: Array, get_generic_sweep: Callable[[], Sweep | None]
    ) -> None:
        self._total_events = float(events.sum())
        self._get_generic_sweep = get_generic_sweep
        expected_events = exposure * (self._total_events / exposure.sum())
        self._features = np.column_stack([events, expected_events])

    def bounds(self, block: Block) -> Bounds:
        score, upper_bounds = self._compute_statistics(block, exact=False)
        return Bounds(score, upper_bounds, estimate_is_score=True)

    def refit(self, block: Block, statistics: Collection[str]) -> Refits | None:
        if not set(statistics) <= {"lrt", "score"}:
            generic_sweep = self._get_generic_sweep()
            return None if generic_sweep is None else generic_sweep.refit(block, statistics)
        refits = Refits.blank(len(block), 1)
        refits.score[:], refits.lrt[:] = self._compute_statistics(block, exact=True)
        refits.df[:] = 1
        return refits

    def _compute_statistics(self, block: Block, exact: bool) -> Array:
        out = np.empty((2, len(block)))
        _fill_statistics(block.sums(self._features), self._total_events, exact, out)
        return out


@helper
def _compute_deviance_term(observed: float, expected: float) -> float:
    return 2 * observed * math.log(observed / expected) if observed > 1e-300 else 0.0


@kernel
def _fill_statistics(sums: Array, total_events: float, exact: bool, out: Array) -> None:
    """Write Pearson's Σ (O − E)²/E to `out[0]` and the deviance 2 Σ O log(O/E) to `out[1]`.

    `sums` is candidates × 2: the observed events O and expected events E of each right child.
    Unless `exact` is True, a deviance that cannot be the maximum is replaced by twice Pearson's
    statistic, which is an upper bound that needs no logarithm.
    """
    max_deviance = 0.0
    min_expected = 1e-15 * total_events
    for k in range(len(sums)):
        observed, expected = sums[k, 0], max(sums[k, 1], min_expected)
        left_expected = max(total_events - expected, min_expected)
        score = (
            (observed - expected) ** 2 * total_events / (expected * left_expected)
            if total_events
            else 0.0
        )
        out[0, k], out[1, k] = score, 2 * score
        if exact or 2 * score >= max_deviance:
            right_term = _compute_deviance_term(observed, expected)
            left_term = _compute_deviance_term(total_events - observed, left_expected)
            out[1, k] = max(0.0, right_term + left_term)
            max_deviance = max(max_deviance, out[1, k])
