"""The search of one node in one partition: the table's variables, or one external block's."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np

from liketree.data.columns import Column
from liketree.data.dataset import Dataset
from liketree.likelihood.adapter import FitError
from liketree.numerics import Array
from liketree.numerics.sweep import TIE_TOLERANCE, subtract_tie_tolerance
from liketree.parallel.executor import Executor
from liketree.search.branch_and_bound import (
    ScoredCandidates,
    has_score_at_least,
    refit_all_candidates,
    score_surviving_candidates,
)
from liketree.search.candidate_group import CandidateGroup, create_candidate_groups
from liketree.search.candidates import Candidates
from liketree.search.context import SearchContext
from liketree.search.presort import SortedIndices, presort_variables

# For a variable with at most this many candidates, bounds cost more than they save.
_MAX_EXHAUSTIVE_CANDIDATE_COUNT = 4


@dataclass(frozen=True)
class BestCandidate:
    """A candidate that ties for the highest ranking score of its partition.

    Attributes:
        column: The split variable, on the rows that the candidate is scored on.
        right_mask: Marks the right child among those rows.
        observed_mask: Marks those rows among the node's; None if they are all of them.
        ranking_score: `statistic` after any multiplicity adjustment.
        statistic: The split statistic.
        selection_statistic: The statistic for pruning and tree selection.
        df: The degrees of freedom of `selection_statistic`.
        tie_break_key: The variable's seeded hash and the candidate's rank. The lowest wins a tie.
    """

    column: Column
    right_mask: Array
    observed_mask: Array | None
    ranking_score: float
    statistic: float
    selection_statistic: float
    df: float
    tie_break_key: tuple[int, int]


class PartitionSearch:
    """The search among the in-memory variables of `dataset`, as observed or permuted."""

    def __init__(
        self,
        context: SearchContext,
        dataset: Dataset,
        node: int,
        executor: Executor,
        sorted_indices: SortedIndices | None = None,
    ) -> None:
        self.context = context
        self.dataset = dataset
        self.node = node
        self.executor = executor
        if sorted_indices is None:
            sorted_indices = presort_variables(dataset, executor)
        self.sorted_indices = sorted_indices
        self._all_groups = create_candidate_groups(context, dataset, sorted_indices)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the inputs, from which a worker process rebuilds the groups."""
        return PartitionSearch, (self.context, self.dataset, self.node, self.executor)

    @cached_property
    def groups(self) -> list[CandidateGroup]:
        """The groups that have admissible candidates and a base model that can be fitted."""
        groups = []
        for group in self._all_groups:
            try:
                if group.candidates and (group.model.sweep or group.model.base_fit):
                    groups.append(group)
            except FitError as failure:
                if self.node == 1 and group.observed_mask is None:
                    raise
                group.model.failures.append(failure)
        return groups

    @property
    def candidate_count(self) -> int:
        """The number of admissible candidates."""
        return sum(len(candidates) for group in self.groups for candidates in group.candidates)

    @property
    def failures(self) -> list[FitError]:
        """The errors of the fits that have failed so far."""
        return [failure for group in self._all_groups for failure in group.model.failures]

    def find_tied_candidates(self, lower_bound: float) -> list[BestCandidate]:
        """Return the candidates that reach `lower_bound` and may be the node's best."""
        return self._find_tied_candidates(attrgetter("candidates"), lower_bound, self.executor)

    def find_best_per_variable(self, group: CandidateGroup) -> Iterator[tuple[Column, Array]]:
        """Yield the column and best right mask of each variable of `group` that has candidates."""
        table = _ScoreTable([(group, scored) for scored in self._score_each_variable(group)])
        variable_indices = table.variable_indices
        best_scores = np.full(len(group.dataset.variables.names), -np.inf)
        np.fmax.at(best_scores, variable_indices, table.ranking_scores)
        is_tied = table.ranking_scores >= subtract_tie_tolerance(best_scores)[variable_indices]
        order = np.lexsort((table.tie_break_ranks, ~is_tied, variable_indices))
        _, first_indices = np.unique(variable_indices[order], return_index=True)
        for index in order[first_indices].tolist():
            yield table.get_column_and_right_mask(index)

    def evaluate_permutation(
        self, get_destinations: Callable[[CandidateGroup], Array | None], observed: float
    ) -> tuple[float, bool]:
        """Search one permutation of the split variables, and compare the result with `observed`.

        Args:
            get_destinations: Returns a group's permutation, or None for the identity.
            observed: The value of the best split in the unpermuted data.

        Returns:
            A priority, and whether the best split reaches `observed`. Among a node's partitions,
            the one with the highest priority decides.
        """

        def permute_candidates(group: CandidateGroup) -> list[Candidates]:
            return list(group.iterate_admissible_candidates(get_destinations(group)))

        threshold = subtract_tie_tolerance(observed)
        if self.context.statistic.has_p_value:
            is_exceedance = any(
                has_score_at_least(group, candidates, threshold)
                for group in self.groups
                for candidates in group.iterate_admissible_candidates(get_destinations(group))
            )
            return float(is_exceedance), is_exceedance
        # The selection statistic is not the one that is maximized, so the best split is needed.
        tied_candidates = self._find_tied_candidates(permute_candidates, TIE_TOLERANCE, Executor())
        if not tied_candidates:
            return 0.0, False
        best = tied_candidates[0]
        return best.ranking_score, best.selection_statistic >= threshold

    def _score_each_variable(self, group: CandidateGroup) -> list[ScoredCandidates]:
        """Return scored candidates that include the best of each variable of `group`."""
        variable_indices = np.concatenate(
            [candidates.variable_indices for candidates in group.candidates]
        )
        counts_by_variable = np.bincount(variable_indices)
        scored_sets, exhaustive_sets = [], []
        sets_by_variable: dict[int, list[Candidates]] = {}
        for candidates in group.candidates:
            counts = counts_by_variable[candidates.variable_indices]
            is_single = counts == 1
            needs_bounds = counts > _MAX_EXHAUSTIVE_CANDIDATE_COUNT
            # A variable's only candidate is its best, so it needs no refit.
            single_candidates = candidates.take(np.flatnonzero(is_single))
            zeros = np.zeros(len(single_candidates))
            scored_sets.append(ScoredCandidates(single_candidates, zeros, zeros, zeros))
            exhaustive_sets.append(candidates.take(np.flatnonzero(~is_single & ~needs_bounds)))
            for variable_index in np.unique(candidates.variable_indices[needs_bounds]).tolist():
                indices = np.flatnonzero(candidates.variable_indices == variable_index)
                sets_by_variable.setdefault(variable_index, []).append(candidates.take(indices))

        executor = self.executor
        scored_sets += refit_all_candidates(group, exhaustive_sets, executor)
        search_variable = partial(
            score_surviving_candidates, group, lower_bound=-np.inf, executor=executor
        )
        blocks = [candidates.block for candidates in group.candidates]
        profile = group.model.profile_bounds(blocks, pass_count=4)
        with executor.track_progress("Scanning", len(sets_by_variable)) as advance:
            for results in executor.map(search_variable, list(sets_by_variable.values()), profile):
                scored_sets += results
                advance(1)
        return scored_sets

    def _find_tied_candidates(
        self,
        get_candidates: Callable[[CandidateGroup], list[Candidates]],
        lower_bound: float,
        executor: Executor,
    ) -> list[BestCandidate]:
        """Return the candidates that tie for the highest score, in order of `tie_break_key`.

        A candidate is omitted unless it scores higher than every earlier one, since it could not
        win the tie under any lower bound from another partition.
        """
        context = self.context
        scored_sets = []
        for group in self.groups:
            candidate_sets = get_candidates(group)
            for scored in score_surviving_candidates(group, candidate_sets, lower_bound, executor):
                scored_sets.append((group, scored))
                lower_bound = scored.update_lower_bound(lower_bound)
        if not scored_sets:
            return []

        table = _ScoreTable(scored_sets)
        is_tied = (table.ranking_scores >= lower_bound) & (table.ranking_scores > TIE_TOLERANCE)
        keyed_indices = []
        for index in is_tied.nonzero()[0].tolist():
            hash_value = context.compute_tie_break_hash(self.node, table.get_variable_name(index))
            keyed_indices.append(((hash_value, int(table.tie_break_ranks[index])), index))

        tied_candidates: list[BestCandidate] = []
        for tie_break_key, index in sorted(keyed_indices):
            ranking_score = float(table.ranking_scores[index])
            if tied_candidates and ranking_score <= tied_candidates[-1].ranking_score:
                continue
            group = table.get_group(index)
            column, right_mask = table.get_column_and_right_mask(index)
            statistic = float(table.statistics[index])
            if context.statistic.has_p_value:
                selection_statistic, df = statistic, float(table.df[index])
            else:
                evaluation = group.model.evaluate_split(right_mask)
                selection_statistic, df = map(float, np.nan_to_num(evaluation))
            candidate = BestCandidate(
                column,
                right_mask,
                group.observed_mask,
                ranking_score,
                statistic,
                selection_statistic,
                df,
                tie_break_key,
            )
            tied_candidates.append(candidate)
        return tied_candidates


class _ScoreTable:
    """The concatenation of several sets of scored candidates, with one index for all."""

    def __init__(self, scored_sets: list[tuple[CandidateGroup, ScoredCandidates]]) -> None:
        self._scored_sets = scored_sets
        self._offsets = [0, *accumulate(len(scored.ranking_scores) for _, scored in scored_sets)]
        set_fields = [
            (
                scored.candidates.variable_indices,
                scored.candidates.tie_break_ranks,
                scored.ranking_scores,
                scored.statistics,
                scored.df,
            )
            for _, scored in scored_sets
        ]
        fields: Sequence[Array] = set_fields[0]
        if len(set_fields) > 1:
            fields = [np.concatenate(arrays) for arrays in zip(*set_fields, strict=True)]
        self.variable_indices, self.tie_break_ranks = fields[:2]
        self.ranking_scores, self.statistics, self.df = fields[2:]

    def get_group(self, index: int) -> CandidateGroup:
        """Return the group of candidate `index`."""
        return self._scored_sets[bisect_right(self._offsets, index) - 1][0]

    def get_variable_name(self, index: int) -> str:
        """Return the name of the split variable of candidate `index`."""
        return self.get_group(index).dataset.variables.names[self.variable_indices[index]]

    def get_column_and_right_mask(self, index: int) -> tuple[Column, Array]:
        """Return the split variable and right child of candidate `index`, on its group's rows."""
        set_index = bisect_right(self._offsets, index) - 1
        group, scored = self._scored_sets[set_index]
        dataset = group.dataset
        column = dataset.variables.get_column(int(self.variable_indices[index]), dataset.row_ids)
        return column, scored.candidates.block.get_right_mask(index - self._offsets[set_index])
