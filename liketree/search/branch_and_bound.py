"""Branch and bound: refit only the candidates that their upper bounds do not eliminate.

`lower_bound` is the incumbent's ranking score minus the tie tolerance. A candidate is eliminated
if its upper bound is below `lower_bound`. Masks are written as `~(upper < lower_bound)`, so that a
NaN upper bound eliminates nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from liketree.numerics import Array, Bounds, Refits
from liketree.numerics.sweep import subtract_tie_tolerance
from liketree.parallel.executor import Executor, iterate_doubling_batches
from liketree.search.candidate_group import CandidateGroup
from liketree.search.candidates import Candidates
from liketree.search.task_profiles import GENERIC_REFITS_PER_TASK, SWEEP_REFITS_PER_TASK

type BoundedCandidates = tuple[Candidates, Bounds]


@dataclass(frozen=True)
class ScoredCandidates:
    """Refitted candidates with their exact results.

    Attributes:
        candidates: The candidates.
        ranking_scores: `statistics`, adjusted for multiplicity under `ranking="fair"`.
        statistics: The split statistics; NaN where undefined.
        df: The degrees of freedom.
    """

    candidates: Candidates
    ranking_scores: Array
    statistics: Array
    df: Array

    def update_lower_bound(self, lower_bound: float) -> float:
        """Return `lower_bound`, raised if one of the candidates is the new incumbent."""
        scores = self.ranking_scores
        best_score = float(scores[0] if len(scores) == 1 else np.fmax.reduce(scores))
        # In this argument order, `max` ignores a NaN score.
        return max(lower_bound, subtract_tie_tolerance(best_score))


def score_surviving_candidates(
    group: CandidateGroup, candidate_sets: list[Candidates], lower_bound: float, executor: Executor
) -> list[ScoredCandidates]:
    """Run branch and bound on `candidate_sets`; a set without bounds is refitted in full.

    The result includes every candidate that reaches `lower_bound` and ties for the highest score.
    """
    all_bounds = compute_all_bounds(group, candidate_sets, executor)
    unbounded_sets, bounded_sets = [], []
    for candidates, bounds in zip(candidate_sets, all_bounds, strict=True):
        if bounds is None:
            unbounded_sets.append(candidates)
        else:
            bounded_sets.append((candidates, bounds))
    scored_sets = refit_all_candidates(group, unbounded_sets, executor)
    return scored_sets + score_bounded_candidates(group, bounded_sets, lower_bound, executor)


def compute_all_bounds(
    group: CandidateGroup, candidate_sets: list[Candidates], executor: Executor
) -> Iterator[Bounds | None]:
    """Return the initial bounds of each of `candidate_sets`, or None where there are none."""
    profile = group.model.profile_bounds([candidates.block for candidates in candidate_sets])
    return executor.map(group.compute_bounds, candidate_sets, profile)


def score_bounded_candidates(
    group: CandidateGroup,
    bounded_sets: list[BoundedCandidates],
    lower_bound: float,
    executor: Executor,
) -> list[ScoredCandidates]:
    """Tighten the bounds of `bounded_sets`, best estimate first, and refit the survivors.

    The result includes every candidate that reaches `lower_bound` and ties for the highest score.
    """

    def tighten_bounds(lower_bound: float, bounded: BoundedCandidates) -> Bounds:
        candidates, bounds = bounded
        return group.tighten_bounds(candidates, bounds, lower_bound)

    if len(bounded_sets) > 1:
        bounded_sets = sorted(bounded_sets, key=lambda bounded: -bounded[1].estimate.max())
    scored_sets, deferred_sets = [], []
    for batch in iterate_doubling_batches(bounded_sets, 1):
        surviving_sets = [bounded for bounded in batch if _has_survivor(bounded[1], lower_bound)]
        profile = group.model.profile_bounds([candidates.block for candidates, _ in surviving_sets])
        tight_bounds = executor.map(partial(tighten_bounds, lower_bound), surviving_sets, profile)
        for (candidates, _), bounds in zip(surviving_sets, tight_bounds, strict=True):
            set_lower_bound = subtract_tie_tolerance(bounds.reached)
            if set_lower_bound > lower_bound:
                # This set raises the lower bound without a refit, and a later set may eliminate it.
                deferred_sets.append((candidates, bounds))
                lower_bound = set_lower_bound
            else:
                for scored in _refit_best_first(group, candidates, bounds, lower_bound):
                    scored_sets.append(scored)
                    lower_bound = scored.update_lower_bound(lower_bound)
    for candidates, bounds in reversed(deferred_sets):
        scored_sets += _refit_best_first(group, candidates, bounds, lower_bound)
    return scored_sets


def has_score_at_least(group: CandidateGroup, candidates: Candidates, threshold: float) -> bool:
    """Return whether any candidate's ranking score reaches `threshold`, stopping at the first."""

    def iterate_refits() -> Iterator[ScoredCandidates]:
        bounds = group.compute_bounds(candidates)
        if bounds is None:
            for batch in _split_into_batches(group, [candidates]):
                yield _refit_candidates(group, batch)
            return
        if bounds.estimate.max() >= threshold:
            yield _refit_candidates(group, candidates.take(np.array([bounds.estimate.argmax()])))
        if _has_survivor(bounds, threshold):
            bounds = group.tighten_bounds(candidates, bounds, threshold)
            yield from _refit_best_first(group, candidates, bounds, threshold)

    return any((scored.ranking_scores >= threshold).any() for scored in iterate_refits())


def refit_all_candidates(
    group: CandidateGroup, candidate_sets: list[Candidates], executor: Executor
) -> list[ScoredCandidates]:
    """Refit every candidate in `candidate_sets`, without using bounds."""
    batches = _split_into_batches(group, candidate_sets)
    if not batches:
        return []
    blocks = [batch.block for batch in batches]
    quantities = [group.model.context.statistic.quantity]
    scored_sets = []
    with executor.track_progress("Refitting candidates", sum(map(len, batches))) as advance:
        batch_refits = group.model.refit_blocks(blocks, quantities, executor)
        for batch, refits in zip(batches, batch_refits, strict=True):
            scored_sets.append(_score_refits(group, batch, refits))
            advance(len(batch))
    return scored_sets


def refit_and_verify_bounds(
    group: CandidateGroup, candidates: Candidates, bounds: Bounds, indices: Array
) -> ScoredCandidates:
    """Refit `candidates.take(indices)` and verify each ranking score against `bounds.upper`.

    Raises:
        PluginError: A score exceeds its upper bound by more than the tie tolerance.
    """
    scored = _refit_candidates(group, candidates.take(indices))
    upper_bounds = bounds.upper[indices]
    exceeds_bound = subtract_tie_tolerance(scored.ranking_scores) > upper_bounds
    if np.count_nonzero(exceeds_bound):
        index = exceeds_bound.argmax()
        raise group.model.context.likelihood.create_plugin_error(
            f"has a sweep that bounded a statistic by {upper_bounds[index]:.9g}, "
            f"but refitting gave {scored.ranking_scores[index]:.9g}"
        )
    return scored


def find_survivors(bounds: Bounds, lower_bound: float) -> Array:
    """Return the indices of the candidates that `lower_bound` does not eliminate."""
    return (~(bounds.upper < lower_bound)).nonzero()[0]


def _has_survivor(bounds: Bounds, lower_bound: float) -> bool:
    return int(np.count_nonzero(bounds.upper < lower_bound)) < len(bounds.upper)


def _refit_best_first(
    group: CandidateGroup, candidates: Candidates, bounds: Bounds, lower_bound: float
) -> Iterator[ScoredCandidates]:
    """Refit batches of doubling size, highest estimate first, until no candidate survives."""
    queue = find_survivors(bounds, lower_bound)
    batch_size = 1
    while len(queue):
        sort_keys = -bounds.estimate[queue]
        if batch_size == 1:  # the first refit usually eliminates most candidates, so do not sort
            best_index = sort_keys.argmin()
            queue[0], queue[best_index] = queue[best_index], queue[0]
        else:
            queue = queue[sort_keys.argsort(kind="stable")]
        scored = refit_and_verify_bounds(group, candidates, bounds, np.sort(queue[:batch_size]))
        yield scored
        queue = queue[batch_size:]
        if not len(queue):
            break
        lower_bound = scored.update_lower_bound(lower_bound)
        queue = queue[~(bounds.upper[queue] < lower_bound)]
        batch_size = min(2 * batch_size, SWEEP_REFITS_PER_TASK)


def _refit_candidates(group: CandidateGroup, candidates: Candidates) -> ScoredCandidates:
    model = group.model
    refits = model.refit_block(candidates.block, [model.context.statistic.quantity])
    return _score_refits(group, candidates, refits)


def _score_refits(
    group: CandidateGroup, candidates: Candidates, refits: Refits
) -> ScoredCandidates:
    context = group.model.context
    statistics = context.statistic.evaluate_refits(refits, context.divergence)
    ranking_scores = group.compute_ranking_scores(candidates, statistics)
    return ScoredCandidates(candidates, ranking_scores, statistics, refits.df)


def _split_into_batches(
    group: CandidateGroup, candidate_sets: list[Candidates]
) -> list[Candidates]:
    """Split `candidate_sets` into batches that one executor task refits."""
    if not candidate_sets:
        return []
    batch_size = GENERIC_REFITS_PER_TASK if group.model.sweep is None else SWEEP_REFITS_PER_TASK
    return [
        candidates.take(slice(start, start + batch_size))
        for candidates in candidate_sets
        for start in range(0, len(candidates), batch_size)
    ]
