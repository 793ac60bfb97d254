"""The exact top k variables by their best split: branch and bound against the k-th best score."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from liketree.data.dataset import Dataset
from liketree.numerics import Array, Bounds, Ordering
from liketree.numerics.sweep import subtract_tie_tolerance
from liketree.parallel.executor import Executor
from liketree.search.branch_and_bound import (
    ScoredCandidates,
    compute_all_bounds,
    find_survivors,
    refit_all_candidates,
    refit_and_verify_bounds,
    score_bounded_candidates,
)
from liketree.search.candidate_group import CandidateGroup
from liketree.search.candidates import Candidates
from liketree.search.context import SearchContext
from liketree.search.node_search import NodeSearch, PartitionTask
from liketree.search.partition_search import PartitionSearch

_MIN_REFIT_BATCH_SIZE = 8


def screen_variables(context: SearchContext, dataset: Dataset, executor: Executor) -> Dataset:
    """Return `dataset` with only its `screen_top` most prognostic split variables.

    If there are external variables, only they are screened, and the table's are all retained.
    """
    top_count = context.config.screen_top
    if top_count is None:
        return dataset
    screened_dataset = dataset
    exempt_names = []
    if (external_variables := dataset.external_variables) is not None:
        screened_dataset = replace(dataset.drop_variables(), external_variables=external_variables)
        exempt_names = list(dataset.variables.names)
    prognostic_context = context.replace_config(rule="prognostic", statistic="lrt")
    search = NodeSearch(prognostic_context, screened_dataset, 1, executor)
    return dataset.select_variables(exempt_names + find_top_variables(search, top_count))


def find_top_variables(search: NodeSearch, top_count: int) -> list[str]:
    """Return the names of up to `top_count` variables, in descending order of ranking score."""
    score_by_name: dict[str, float] = {}

    def create_task() -> PartitionTask[dict[str, float]]:
        top_scores = np.sort(np.fromiter(score_by_name.values(), float))[-top_count:]
        return partial(_score_top_variables, top_count=top_count, top_scores=top_scores)

    for partition_scores in search.score_partitions(create_task):
        score_by_name |= partition_scores
    sort_keys = {
        name: get_sort_key(search.context, search.node, name, score)
        for name, score in score_by_name.items()
    }
    return sorted(sort_keys, key=sort_keys.__getitem__)[:top_count]


def get_sort_key(
    context: SearchContext, node: int, variable_name: str, ranking_score: float
) -> tuple[float, int]:
    """Return a key that sorts variables by descending score, NaN last, with seeded tie-breaking."""
    negative_score = math.inf if math.isnan(ranking_score) else -round(ranking_score, 7)
    return negative_score, context.compute_tie_break_hash(node, variable_name)


def _score_top_variables(
    partition: PartitionSearch, top_count: int, top_scores: Array
) -> dict[str, float]:
    """Return the best score of each variable of `partition` that may be in the top `top_count`.

    `top_scores` are the highest scores of the preceding partitions.
    """
    score_by_name: dict[str, float] = {}
    for group in partition.groups:
        search = _TopVariableSearch(group, top_count, top_scores)
        search.score_candidates(partition.executor)
        names = group.dataset.variables.names
        score_by_name |= {names[index]: score for index, score in search.score_by_variable.items()}
        top_scores = search.top_scores
    return score_by_name


class _TopVariableSearch:
    """The state of the top-k search in one candidate group.

    Attributes:
        score_by_variable: The best score so far of each variable that reaches `lower_bound`.
        top_scores: The `top_count` highest among these and `preceding_scores`, ascending.
        lower_bound: The lowest score that ties with the k-th best; −infinity until there are k.
    """

    def __init__(self, group: CandidateGroup, top_count: int, preceding_scores: Array) -> None:
        self._group = group
        self._top_count = top_count
        self._preceding_scores = preceding_scores
        self.score_by_variable: dict[int, float] = {}
        self._update_lower_bound()

    def score_candidates(self, executor: Executor) -> None:
        """Refit every candidate of the group that may put its variable in the top k."""
        group = self._group
        all_bounds = compute_all_bounds(group, group.candidates, executor)
        for candidates, bounds in zip(group.candidates, all_bounds, strict=True):
            if bounds is None:
                self._record_scores(refit_all_candidates(group, [candidates], executor))
            elif isinstance(candidates.block, Ordering):  # one variable: only its best matters
                bounded_sets = [(candidates, bounds)]
                self._record_scores(
                    score_bounded_candidates(group, bounded_sets, self.lower_bound, executor)
                )
            else:
                self._score_subsets(candidates, bounds)

    def _score_subsets(self, candidates: Candidates, bounds: Bounds) -> None:
        """Score a block of `Subsets`, which can have candidates of many variables."""
        # Refit those whose estimates reach the lower bound, which then eliminates most others.
        queue = find_survivors(bounds, self.lower_bound)
        queue = queue[(-bounds.estimate[queue]).argsort()]
        while len(queue) and not bounds.estimate[queue[0]] < self.lower_bound:
            batch_size = max(_MIN_REFIT_BATCH_SIZE, self._top_count - len(self.top_scores))
            self._refit_candidates(candidates, bounds, np.sort(queue[:batch_size]))
            queue = queue[batch_size:]

        survivors = candidates.take(np.sort(queue[~(bounds.upper[queue] < self.lower_bound)]))
        if not len(survivors) or (initial_bounds := self._group.compute_bounds(survivors)) is None:
            return
        tight_bounds = self._group.tighten_bounds(survivors, initial_bounds, self.lower_bound)
        indices = find_survivors(tight_bounds, self.lower_bound)
        if len(indices):
            self._refit_candidates(survivors, tight_bounds, indices)

    def _refit_candidates(self, candidates: Candidates, bounds: Bounds, indices: Array) -> None:
        self._record_scores([refit_and_verify_bounds(self._group, candidates, bounds, indices)])

    def _record_scores(self, scored_sets: list[ScoredCandidates]) -> None:
        for scored in scored_sets:
            variable_indices = scored.candidates.variable_indices.tolist()
            for index, score in zip(variable_indices, scored.ranking_scores.tolist(), strict=True):
                if score > self.score_by_variable.get(index, -np.inf):
                    self.score_by_variable[index] = score
        self._update_lower_bound()

    def _update_lower_bound(self) -> None:
        """Recompute `top_scores` and `lower_bound`, and drop the variables below the bound."""
        scores = np.append(self._preceding_scores, list(self.score_by_variable.values()))
        self.top_scores = np.sort(scores)[-self._top_count :]
        is_full = len(self.top_scores) == self._top_count
        self.lower_bound = subtract_tie_tolerance(float(self.top_scores[0])) if is_full else -np.inf
        self.score_by_variable = {
            index: score
            for index, score in self.score_by_variable.items()
            if score >= self.lower_bound
        }
