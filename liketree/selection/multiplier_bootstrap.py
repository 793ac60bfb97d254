"""The Gaussian multiplier bootstrap of a node's maximal statistic, which needs no model fits.

Each replicate draws a standard normal vector g and computes maxₖ ‖Eₖ′g‖², where Eₖ holds the tested
columns of candidate k, orthonormalized against that candidate's null model.
"""

from functools import partial

import numpy as np

from liketree.data.resampler import Resampler
from liketree.numerics import Array, LeastSquares
from liketree.numerics.blocks import copy_without_cache
from liketree.numerics.least_squares import Projection
from liketree.numerics.stratified_least_squares import StratifiedLeastSquares
from liketree.numerics.sweep import TIE_TOLERANCE
from liketree.parallel.backend import TaskProfile
from liketree.parallel.executor import Executor
from liketree.search.candidate_group import CandidateGroup
from liketree.search.candidates import Candidates, HighCardinalityFactor
from liketree.search.node_search import NodeSearch
from liketree.search.partition_search import PartitionSearch
from liketree.search.task_profiles import profile_multipliers

# A batch's first replicate seeds its multipliers, so these two constants affect the results.
_MAX_BATCH_ELEMENT_COUNT = 1 << 21
_MIN_BUDGETED_ROW_COUNT = 4096


class MultiplierBootstrap:
    """A sampler of the null distribution of a node's maximal statistic, on the chi-square scale.

    Under fair ranking, each variable's statistics are scaled so that they reach `threshold` exactly
    when its adjusted statistic does. The maxima are then exact only for comparison with that value.
    """

    def __init__(self, search: NodeSearch, df: float, threshold: float) -> None:
        design = search.model.design
        self._search = search
        self._threshold = max(threshold, TIE_TOLERANCE)
        # A likelihood with several equations tests each column once per equation.
        self._equation_count = max(1, round(df / design.tested_term_count))
        row_count = max(len(search.dataset), _MIN_BUDGETED_ROW_COUNT)
        replicate_element_count = row_count * design.term_count * self._equation_count
        self._batch_size = max(1, _MAX_BATCH_ELEMENT_COUNT // replicate_element_count)
        self._table_bootstrap = _PartitionBootstrap(
            search.table_partition, self._equation_count, self._threshold
        )

    def draw_maxima(self, replicates: range) -> Array:
        """Return the maximal statistic of each replicate whose index is in `replicates`."""
        search = self._search
        starts = range(0, len(replicates), self._batch_size)
        batches = [replicates[start : start + self._batch_size] for start in starts]
        draw_block_maxima = partial(
            _draw_partition_maxima,
            equation_count=self._equation_count,
            threshold=self._threshold,
            batches=batches,
        )
        table_maxima = self._table_bootstrap.draw_maxima(batches)
        block_maxima = search.map_blocks(draw_block_maxima, search.external_blocks)
        return np.max([table_maxima, *block_maxima], axis=0)


def _draw_partition_maxima(
    partition: PartitionSearch, equation_count: int, threshold: float, batches: list[range]
) -> Array:
    return _PartitionBootstrap(partition, equation_count, threshold).draw_maxima(batches)


class _PartitionBootstrap:
    """The bootstrap over one partition's variables. All partitions draw the same multipliers."""

    def __init__(self, partition: PartitionSearch, equation_count: int, threshold: float) -> None:
        self._partition = partition
        self._equation_count = equation_count
        self._groups = [
            _OrthonormalizedGroup(group, equation_count, threshold, partition.executor)
            for group in partition.groups
        ]

    def draw_maxima(self, batches: list[range]) -> Array:
        """Return the partition's maximal statistic for each replicate of `batches`."""
        profile = profile_multipliers(self._partition.dataset, len(batches[0]))
        batch_maxima = self._partition.executor.map(self._draw_batch_maxima, batches, profile)
        return np.concatenate(list(batch_maxima))

    def _draw_batch_maxima(self, replicates: range) -> Array:
        partition = self._partition
        resampler = Resampler(partition.dataset, partition.context.config.seed)
        column_count = len(replicates) * self._equation_count
        multipliers = resampler.draw_multipliers(partition.node, replicates.start, column_count)
        group_maxima = [group.compute_maxima(multipliers) for group in self._groups]
        return np.max([np.zeros(len(replicates)), *group_maxima], axis=0)


class _OrthonormalizedGroup:
    """The matrices Eₖ of one candidate group, stored as projections."""

    def __init__(
        self, group: CandidateGroup, equation_count: int, threshold: float, executor: Executor
    ) -> None:
        design = group.model.design
        weights, strata = group.dataset.weights, group.dataset.strata
        self._group = group
        self._equation_count = equation_count
        self._threshold = threshold
        self._executor = executor
        self._first_tested_term = design.first_tested_term
        self._least_squares = (
            LeastSquares(design.base_design, design.groups, weights)
            if strata is None
            else StratifiedLeastSquares(design.base_design, design.groups, weights, strata)
        )
        self._fixed_projections = self._project_candidates(group.fixed_candidates)
        self._one_vs_rest_projections = [
            self._least_squares.project(factor.build_one_vs_rest_candidates())
            for factor in group.high_cardinality_factors
        ]

    def compute_maxima(self, multipliers: Array) -> Array:
        """Return maxₖ ‖Eₖ′g‖² by replicate. `multipliers` is rows × (replicates · equations)."""
        group = self._group
        if group.observed_mask is not None:
            multipliers = multipliers[group.observed_mask]
        residuals = self._least_squares.residuals(multipliers)
        maxima = self._maximize_over_candidates(self._fixed_projections, residuals)
        factors = group.high_cardinality_factors
        for factor, one_vs_rest in zip(factors, self._one_vs_rest_projections, strict=True):
            factor_maxima = [
                self._compute_factor_maximum(factor, one_vs_rest, replicate_residuals)
                for replicate_residuals in np.split(residuals, len(maxima), axis=1)
            ]
            maxima = np.maximum(maxima, factor_maxima)
        return maxima

    def _compute_factor_maximum(
        self, factor: HighCardinalityFactor, one_vs_rest: Projection, residuals: Array
    ) -> float:
        """Return the maximal statistic of `factor` for the `residuals` of one replicate.

        The search orders the levels by the outcome, so each replicate orders them by its residuals.
        """
        coordinates = one_vs_rest.coordinates(self._least_squares.features(residuals))
        coef = np.einsum("kja,kjr->kar", one_vs_rest.whitening, coordinates)
        level_effects = coef[:, self._first_tested_term :].reshape(len(coef), -1)
        projections = self._project_candidates(factor.build_cut_point_candidates(level_effects))
        return float(self._maximize_over_candidates(projections, residuals)[0])

    def _project_candidates(self, candidate_sets: list[Candidates]) -> list[Projection]:
        """Orthonormalize the candidates that satisfy the child size constraint."""
        admissible_sets = map(self._group.size_constraint.filter_candidates, candidate_sets)
        return [
            Projection(candidates.block, self._compute_whitening(candidates))
            for candidates in admissible_sets
            if len(candidates)
        ]

    def _compute_whitening(self, candidates: Candidates) -> Array:
        """Return the whitening matrices of `candidates`, scaled by variable under fair ranking."""
        whitening = self._least_squares.project(copy_without_cache(candidates.block)).whitening
        adjustment = self._group.adjustment
        if adjustment is None:
            return whitening
        unadjusted_thresholds = adjustment.invert_adjustment(
            candidates.variable_indices, self._threshold
        )
        scale = np.sqrt(self._threshold / unadjusted_thresholds)
        return np.asarray(whitening * scale[:, None, None])

    def _maximize_over_candidates(self, projections: list[Projection], residuals: Array) -> Array:
        features = self._least_squares.features(residuals)
        first_term, equation_count = self._first_tested_term, self._equation_count

        def compute_block_maxima(projection: Projection) -> Array:
            return projection.compute_max_squares(features, first_term, equation_count)

        profile = TaskProfile(features.size)
        block_maxima = self._executor.map(compute_block_maxima, projections, profile)
        replicate_count = residuals.shape[1] // equation_count
        return np.max([np.zeros(replicate_count), *block_maxima], axis=0)
