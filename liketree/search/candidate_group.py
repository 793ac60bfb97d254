"""Groups of candidates that are scored on the same rows, and so share a base model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from liketree.data.dataset import Dataset
from liketree.numerics import Array, Bounds, Ordering
from liketree.search.admissibility import ChildSizeConstraint
from liketree.search.candidates import Candidates, enumerate_candidates
from liketree.search.context import SearchContext
from liketree.search.level_order import estimate_level_effects
from liketree.search.multiplicity import MultiplicityAdjustment
from liketree.search.node_model import NodeModel
from liketree.search.presort import MISSING_RANK, SortedIndices, subset_sorted_indices


@dataclass(frozen=True, kw_only=True)
class _AdjustedBounds(Bounds):
    """Bounds on multiplicity-adjusted statistics, with the bounds that they derive from."""

    unadjusted: Bounds


class CandidateGroup:
    """The candidates of the variables of `dataset`, scored on all of its rows.

    Attributes:
        dataset: The group's rows and split variables.
        observed_mask: Marks the group's rows among the node's; None if it has all of them.
        model: Bounds and refits the candidates.
        size_constraint: Decides which candidates are admissible.
        fixed_candidates: The candidates that do not depend on the outcome, admissible or not.
        high_cardinality_factors: The variables whose candidates depend on the outcome.
    """

    def __init__(
        self,
        context: SearchContext,
        dataset: Dataset,
        sorted_indices: SortedIndices,
        observed_mask: Array | None,
    ) -> None:
        self.dataset = dataset
        self.observed_mask = observed_mask
        self.model = NodeModel(context, dataset)
        self.size_constraint = ChildSizeConstraint(context, dataset)
        is_splittable = self.size_constraint.is_satisfiable
        self.fixed_candidates, self.high_cardinality_factors = (
            enumerate_candidates(dataset, sorted_indices) if is_splittable else ([], [])
        )

    @cached_property
    def candidates(self) -> list[Candidates]:
        """The nonempty sets of admissible candidates."""
        return list(self.iterate_admissible_candidates(None))

    @cached_property
    def adjustment(self) -> MultiplicityAdjustment | None:
        """The multiplicity adjustment, or None if the ranking scores equal the statistics."""
        config = self.model.context.config
        if not config.adjusts_for_multiplicity:
            return None
        candidate_sets = self.candidates
        variable_indices = np.hstack([candidates.variable_indices for candidates in candidate_sets])
        if np.bincount(variable_indices).max() < 2:
            return None
        first_candidate = candidate_sets[0].take(slice(1))
        df = self.model.refit_block(first_candidate.block, ["lrt"]).coef.shape[1]
        return MultiplicityAdjustment.from_candidates(
            self.dataset, candidate_sets, df, config.min_leaf
        )

    def compute_ranking_scores(self, candidates: Candidates, statistics: Array) -> Array:
        """Return the `statistics` of `candidates` after any multiplicity adjustment."""
        if self.adjustment is None:
            return statistics
        return self.adjustment.adjust_statistic(candidates.variable_indices, statistics)

    def compute_bounds(self, candidates: Candidates) -> Bounds | None:
        """Return bounds on the ranking scores of `candidates`, or None if there are none."""
        bounds = self.model.compute_bounds(candidates.block)
        if bounds is None or self.adjustment is None:
            return bounds
        return self._adjust_bounds(candidates, bounds)

    def tighten_bounds(self, candidates: Candidates, bounds: Bounds, lower_bound: float) -> Bounds:
        """Return tighter `bounds` for the candidates whose score may reach `lower_bound`."""
        block = candidates.block
        if self.adjustment is None or not isinstance(bounds, _AdjustedBounds):
            return self.model.tighten_bounds(block, bounds, lower_bound)
        min_statistics = self.adjustment.invert_adjustment(candidates.variable_indices, lower_bound)
        tightened = self.model.tighten_bounds(block, bounds.unadjusted, float(min_statistics.min()))
        return self._adjust_bounds(candidates, tightened)

    def iterate_admissible_candidates(self, destinations: Array | None) -> Iterator[Candidates]:
        """Return the nonempty sets of admissible candidates under a permutation.

        Row i's split variables move to row `destinations[i]`. None is the identity permutation.
        """
        candidate_sets = [
            candidates if destinations is None else candidates.permute_rows(destinations)
            for candidates in self.fixed_candidates
        ]
        for factor in self.high_cardinality_factors:
            permuted = factor if destinations is None else factor.permute_rows(destinations)
            candidate_sets += permuted.build_cut_point_candidates(
                estimate_level_effects(self.model, permuted)
            )
        return filter(len, map(self.size_constraint.filter_candidates, candidate_sets))

    def _adjust_bounds(self, candidates: Candidates, bounds: Bounds) -> Bounds:
        """Map `bounds` on statistics to bounds on ranking scores; the adjustment is increasing."""
        assert self.adjustment is not None
        estimate = self.compute_ranking_scores(candidates, bounds.estimate)
        upper = self.compute_ranking_scores(candidates, bounds.upper)
        # Any variable of the block may be the one that attains `bounds.reached`.
        has_one_variable = isinstance(candidates.block, Ordering)
        variable_indices = (
            candidates.variable_indices[:1] if has_one_variable else candidates.variable_indices
        )
        reached = self.adjustment.adjust_statistic(variable_indices, np.array([bounds.reached]))
        return _AdjustedBounds(estimate, upper, reached=float(reached.min()), unadjusted=bounds)


def create_candidate_groups(
    context: SearchContext, dataset: Dataset, sorted_indices: SortedIndices
) -> list[CandidateGroup]:
    """Return one group, or with surrogate splits one for each missingness pattern.

    With surrogate splits, a variable is scored only on the rows in which it is observed.
    """
    uses_surrogates = context.config.uses_surrogates
    observed_masks = _find_observed_masks(dataset, sorted_indices) if uses_surrogates else {}
    if not observed_masks:
        return [CandidateGroup(context, dataset, sorted_indices, None)]

    variables_by_pattern: dict[bytes | None, list[int]] = {None: []}  # complete variables first
    for variable_index in range(len(dataset.variables.names)):
        observed_mask = observed_masks.get(variable_index)
        pattern = None if observed_mask is None else np.packbits(observed_mask).tobytes()
        variables_by_pattern.setdefault(pattern, []).append(variable_index)

    groups = []
    for variable_indices in filter(None, variables_by_pattern.values()):
        observed_mask = observed_masks.get(variable_indices[0])
        if observed_mask is not None and observed_mask.sum() < 2 * context.config.min_leaf:
            continue
        group_dataset = replace(dataset, variables=dataset.variables.take(variable_indices))
        group_sorted_indices = {
            index_in_group: sorted_indices[variable_index]
            for index_in_group, variable_index in enumerate(variable_indices)
            if variable_index in sorted_indices
        }
        if observed_mask is not None:
            group_dataset = group_dataset.take(observed_mask)
            group_sorted_indices = subset_sorted_indices(group_sorted_indices, observed_mask)
        groups.append(CandidateGroup(context, group_dataset, group_sorted_indices, observed_mask))
    return groups


def _find_observed_masks(dataset: Dataset, sorted_indices: SortedIndices) -> dict[int, Array]:
    """Return the mask of nonmissing rows of each variable that has a missing value."""
    variables = dataset.variables
    missing_masks = variables.bitsets.get_missing_masks(dataset.row_ids)
    observed_masks = {variable_index: ~mask for variable_index, mask in missing_masks.items()}
    for variable_index, sorted_index in sorted_indices.items():
        if sorted_index.ranks[-1] == MISSING_RANK:
            values = variables.dense[variable_index][dataset.row_ids]
            observed_masks[variable_index] = ~np.isnan(values)
    return observed_masks
