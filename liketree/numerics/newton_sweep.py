"""The branch-and-bound stages and exact refits that all sweeps with a compiled solver share."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from liketree.numerics.aliasing import Span
from liketree.numerics.batch_refit import Batch
from liketree.numerics.blocks import (
    Block,
    Ordering,
    Subsets,
    build_interaction_columns,
    iterate_candidate_slices,
)
from liketree.numerics.gain_bounds import ALTERNATIVE_UPPER, BOUND_TOLERANCE, ESTIMATE, NULL_LOWER
from liketree.numerics.jit import Array
from liketree.numerics.newton import Climb, Stop
from liketree.numerics.sweep import Bounds, Refits, Sweep, subtract_tie_tolerance
from liketree.parallel.signals import raise_if_cancelled

# Costs are in rows processed. A candidate costs its node's row count plus the call overhead.
_CALL_OVERHEAD = 100
_MIN_BULK_ELIMINATION_COST = 20_000


@dataclass(frozen=True)
class Solver:
    """A likelihood's data, with the kernels that bind its objective to the generic solvers.

    Attributes:
        data: The first argument of each kernel.
        climb: The optimizer `climb(data, design, coef, factor, stop)`, which calls `maximise`.
        refit_each: `refit_each(data, batch, wanted, out)`, which calls `numerics.refit_each`.
        narrow_each: `narrow_each(data, batch, floor, gains)`, which calls `numerics.narrow_each`.
    """

    data: Any
    climb: Callable[..., Climb]
    refit_each: Callable[..., None]
    narrow_each: Callable[..., float]


@dataclass(frozen=True)
class _GainBounds(Bounds):
    gains: Array = field(kw_only=True)


class NewtonSweep(Sweep):
    """A sweep that bounds all candidates from one fit, and iterates only on the survivors.

    `gain_bounds` defines the rows of a `gains` array. Subclasses may read the base model's
    `_design` (columns × rows) and `_coef`, and increase `_rounding`, the allowance for rounding
    error that is added to every upper bound.
    """

    _has_bounds = True

    def __init__(
        self,
        solver: Solver,
        columns: Array,
        start: Array,
        equation_count: int,
        span: Span,
        groups: Array,
        main_effect_in_null: bool,
    ) -> None:
        self._solver = solver
        self._design = columns
        self._coef = start
        self._equation_count = equation_count
        self._span = span
        self._groups = groups
        self._main_effect_in_null = main_effect_in_null
        self._interaction_columns = build_interaction_columns(groups)
        self._term_count = self._interaction_columns.shape[1]
        self._loglik = self._maximize_loglik(self._design, self._coef)
        self._rounding = 1e-13 * abs(self._loglik)

    @property
    def converged(self) -> bool:
        """Whether the base model's fit converged. The sweep must not be used otherwise."""
        return self._loglik < np.inf

    def bounds(self, block: Block) -> Bounds:
        gains = self._compute_initial_gains(block)
        estimate_is_score = (
            self._has_bounds
            and not self._main_effect_in_null
            and bool(np.count_nonzero(gains[ESTIMATE]))
        )
        upper = self._compute_upper_bounds(gains)
        return _GainBounds(gains[ESTIMATE], upper, estimate_is_score, gains=gains)

    def tighten(self, block: Block, bounds: Bounds, floor: float) -> Bounds:
        assert isinstance(bounds, _GainBounds)
        gains = bounds.gains.copy()
        row_count = len(self._groups)
        is_nested = isinstance(block, Ordering)
        lower_bound = floor
        cost = len(block) * (_CALL_OVERHEAD + row_count)
        if self._has_bounds and cost > _MIN_BULK_ELIMINATION_COST:
            lower_bound = self._eliminate_in_bulk(block, gains, lower_bound)
        survivors = (self._compute_upper_bounds(gains) >= lower_bound).nonzero()[0]
        if not is_nested:
            survivors = survivors[np.argsort(-gains[ESTIMATE].take(survivors))]
        elif self._has_bounds and len(survivors) > 2:
            best_index = survivors[[gains[ESTIMATE].take(survivors).argmax()]]
            lower_bound = self._iterate_on_candidates(block, best_index, gains, lower_bound)
        for batch_slice in iterate_candidate_slices(len(survivors), row_count):
            indices = survivors[batch_slice]
            lower_bound = self._iterate_on_candidates(block, indices, gains, lower_bound)
        attained = -np.inf
        if lower_bound > floor:
            attained = lower_bound - BOUND_TOLERANCE * (1.0 + abs(lower_bound)) - self._rounding
        upper = self._compute_upper_bounds(gains)
        return _GainBounds(gains[ESTIMATE], upper, reached=attained, gains=gains)

    def refit(self, block: Block, statistics: Collection[str]) -> Refits:
        needs_coef = "wald" in statistics or "coef" in statistics
        requested = ("lrt" in statistics, "score" in statistics, needs_coef)
        first_tested_term = int(self._main_effect_in_null)
        tested_count = (self._term_count - first_tested_term) * self._equation_count
        refits = Refits.blank(len(block), tested_count)
        for indices in iterate_candidate_slices(len(block), len(self._groups)):
            batch = self._build_batch(block.take(indices), drop_aliased=True)
            coef = refits.coef[indices]
            out = (refits.lrt[indices], refits.score[indices], coef, refits.cov[indices])
            self._refit_batch(batch, requested, out)
            refits.df[indices] = tested_count
            if np.count_nonzero(batch.is_independent) < batch.is_independent.size:
                is_tested_term = batch.is_independent[:, first_tested_term:]
                is_tested = is_tested_term.repeat(self._equation_count, axis=1)
                refits.df[indices] = is_tested.sum(axis=1)
                coef[~is_tested] = np.nan
        return refits

    @abstractmethod
    def bound_from_reference(
        self, block: Ordering, reference_index: int, coef: Array, gains: Array
    ) -> bool:
        """Fit the cut point `reference_index`, and tighten the `gains` of `block` from that fit.

        `coef` holds the starting values and receives the estimates. The reference's `ESTIMATE`
        becomes a lower bound on its statistic. The result is False if the fit is unusable.
        """

    def refine_upper_gains(self, block: Block, upper_gains: Array) -> None:
        """Reduce `upper_gains` in place, at less cost than a Newton iteration on each candidate."""

    @abstractmethod
    def _compute_initial_gains(self, block: Block) -> Array:
        """Return the `gains` array of `block`, bounded from the base model's fit."""

    def _eliminate_in_bulk(self, block: Block, gains: Array, lower_bound: float) -> float:
        """Tighten `gains` by the stages that treat many candidates at once.

        The result is the new lower bound on the best statistic.
        """
        best_index = gains[ESTIMATE].argmax(keepdims=True)
        estimate, alternative_upper, null_lower = gains[:, best_index[0]].tolist()
        # A best cut point with a loose bound is more useful as a reference for re-centering.
        has_tight_bound = alternative_upper - null_lower < 2 * estimate + 10
        if estimate > lower_bound and (has_tight_bound or isinstance(block, Subsets)):
            lower_bound = self._iterate_on_candidates(block, best_index, gains, lower_bound)
        if isinstance(block, Ordering):
            lower_bound = self._recenter_bounds(block, gains, lower_bound)
        is_survivor = self._compute_upper_bounds(gains) >= lower_bound
        refinable = (is_survivor & (gains[ESTIMATE] < lower_bound)).nonzero()[0]
        if len(refinable) > 1 + 2000 // (_CALL_OVERHEAD + len(self._groups)):
            upper_gains = gains[ALTERNATIVE_UPPER].take(refinable)
            self.refine_upper_gains(block.take(refinable), upper_gains)
            gains[ALTERNATIVE_UPPER, refinable] = upper_gains
        return lower_bound

    def _recenter_bounds(self, block: Ordering, gains: Array, lower_bound: float) -> float:
        """Tighten `gains` from successive reference cut points, while that saves time.

        The result is the new lower bound on the best statistic.
        """
        # The unit of cost is the Newton iteration on one candidate.
        round_cost = 12 + 20_000 // len(self._groups)
        budget = 4 * round_cost + len(block) // 4
        survivors = np.flatnonzero(self._compute_upper_bounds(gains) >= lower_bound)
        priorities = gains[ESTIMATE, survivors]
        # Warm starts. The base fit's index is out of range, so any fitted cut point is nearer.
        zero_effects = np.zeros(self._term_count * self._equation_count)
        coef_by_index = {-len(block): np.concatenate([self._coef, zero_effects])}
        while len(survivors) > 2 * round_cost and budget > 0:
            raise_if_cancelled()
            position = int(np.argmax(priorities))
            reference_index = int(survivors[position])
            nearest_index = min(coef_by_index, key=lambda index: abs(index - reference_index))
            coef = coef_by_index[nearest_index].copy()
            survivor_gains = gains.take(survivors, axis=1)
            if self.bound_from_reference(block.take(survivors), position, coef, survivor_gains):
                coef_by_index[reference_index] = coef
                statistic = survivor_gains[ESTIMATE, position]
                lower_bound = max(lower_bound, subtract_tie_tolerance(statistic) - BOUND_TOLERANCE)
            gains[:, survivors] = survivor_gains
            is_survivor = self._compute_upper_bounds(survivor_gains) >= lower_bound
            is_survivor[position] = False
            budget += int((~is_survivor).sum()) - round_cost
            survivors = survivors[is_survivor]
            priorities = self._compute_refit_priorities(
                survivors,
                survivor_gains.compress(is_survivor, axis=1),
                coef,
                refit_count=len(coef_by_index) - 1,
            )
        return lower_bound

    def _compute_refit_priorities(
        self, survivors: Array, gains: Array, coef: Array, refit_count: int
    ) -> Array:
        """Return a priority for each of `survivors`. The highest becomes the next reference."""
        is_unbounded = np.isinf(gains[ALTERNATIVE_UPPER])
        if is_unbounded.any():
            return np.where(is_unbounded, gains[ESTIMATE], -np.inf)
        return self._compute_upper_bounds(gains)

    def _iterate_on_candidates(
        self, block: Block, indices: Array, gains: Array, lower_bound: float
    ) -> float:
        """Tighten `gains[:, indices]` with `narrow_each`, and return the new lower bound."""
        batch = self._build_batch(block.take(indices), drop_aliased=False)
        batch_gains = gains.take(indices, axis=1)
        lower_bound = self._solver.narrow_each(self._solver.data, batch, lower_bound, batch_gains)
        gains[:, indices] = batch_gains
        return lower_bound

    def _refit_batch(
        self, batch: Batch, requested: tuple[bool, bool, bool], out: tuple[Array, ...]
    ) -> None:
        self._solver.refit_each(self._solver.data, batch, requested, out)

    def _compute_upper_bounds(self, gains: Array) -> Array:
        """Return an upper bound on each statistic, including the allowance for rounding error."""
        return (
            (1.0 + 0.1 * BOUND_TOLERANCE) * gains[ALTERNATIVE_UPPER]
            - gains[NULL_LOWER]
            + (BOUND_TOLERANCE + self._rounding)
        )

    def _maximize_loglik(self, design: Array, coef: Array) -> float:
        """Fit `coef` in place, and return the maximum, or infinity if the solver fails."""
        raise_if_cancelled()
        factor = np.empty((len(coef), len(coef)))
        return self._solver.climb(self._solver.data, design, coef, factor, Stop()).upper

    def _build_batch(self, block: Block, drop_aliased: bool) -> Batch:
        raise_if_cancelled()
        indicators = block.members()
        if drop_aliased:
            is_independent = self._span.find_independent_terms(
                indicators, self._interaction_columns
            )
        else:
            is_independent = np.ones((len(block), self._term_count), bool)
        return Batch(
            design=self._design,
            coef=self._coef,
            equation_count=self._equation_count,
            loglik=self._loglik,
            interaction_columns=self._interaction_columns,
            main_effect_in_null=self._main_effect_in_null,
            indicators=indicators,
            is_independent=is_independent,
            use_warm_start=isinstance(block, Ordering),
        )
