"""The null distribution of a node's search, from permutations of the split variables' rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from liketree.data.dataset import Dataset
from liketree.data.resampler import BlockPermuter, Resampler
from liketree.numerics import Array, Block, Subsets
from liketree.parallel.backend import TaskProfile
from liketree.parallel.executor import Executor
from liketree.search import task_profiles
from liketree.search.candidate_group import CandidateGroup
from liketree.search.context import SearchContext
from liketree.search.node_search import NodeSearch
from liketree.search.partition_search import PartitionSearch
from liketree.search.screening import screen_variables
from liketree.seeding import create_rng
from liketree.selection.sequential_monte_carlo import (
    compute_sequential_p_value,
    get_max_replicate_count,
)

# The minimum numbers of exceedances on which a nonsignificant p-value is based.
_ROOT_EXCEEDANCE_COUNT = 20
_NODE_EXCEEDANCE_COUNT = 10
_MAX_ESTIMATE_PERMUTATION_COUNT = 100
_INFLATION_SAMPLE_SIZE = 300
_BATCH_SIZE = 10


@dataclass(frozen=True)
class PermutationTest:
    """The test that permutes the split variables' rows jointly within a node's arms or strata.

    Attributes:
        search: The node's search.
        root_dataset: All training rows, on which any screen is repeated for each permutation.
        row_indices: The indices of the node's rows in `root_dataset`.
    """

    search: NodeSearch
    root_dataset: Dataset
    row_indices: Array

    def compute_p_value(self, observed: float, significance_level: float) -> float:
        """Return the sequential Monte Carlo p-value of the maximal statistic `observed`."""
        node, executor = self.search.node, self.search.executor
        max_count = get_max_replicate_count(significance_level)
        interval = executor.progress_interval
        min_exceedances = _ROOT_EXCEEDANCE_COUNT if node == 1 else _NODE_EXCEEDANCE_COUNT
        with executor.track_progress(f"Permuting node {node}", max_count) as advance:

            def count_with_progress(replicates: range) -> int:
                exceedance_count = 0
                for start in range(0, len(replicates), interval):
                    batch = replicates[start : start + interval]
                    exceedance_count += self.count_exceedances(batch, observed)
                    advance(len(batch))
                return exceedance_count

            return compute_sequential_p_value(
                count_with_progress, significance_level, min_exceedances
            )

    def estimate_p_value(self, observed: float) -> float:
        """Return an approximate p-value of `observed` from at most 100 permutations."""
        exceedance_count = replicate_count = 0
        label = f"Permuting node {self.search.node}"
        max_count = _MAX_ESTIMATE_PERMUTATION_COUNT
        with self.search.executor.track_progress(label, max_count) as advance:
            while exceedance_count < _ROOT_EXCEEDANCE_COUNT and replicate_count < max_count:
                batch = range(replicate_count, replicate_count + _BATCH_SIZE)
                exceedance_count += self.count_exceedances(batch, observed)
                replicate_count += _BATCH_SIZE
                advance(_BATCH_SIZE)
        return exceedance_count / replicate_count

    def count_exceedances(self, replicates: range, observed: float) -> int:
        """Return in how many of the permutations `replicates` the best split reaches `observed`."""
        search = self.search
        context, executor = search.context, search.executor
        if context.config.screen_top is not None:
            rescreen = partial(
                _rescreen_permutation,
                context,
                self.root_dataset,
                self.row_indices,
                search.node,
                observed,
            )
            profile = task_profiles.profile_node_search(context, self.root_dataset)
            return sum(executor.map(rescreen, replicates, profile._replace(is_distributable=True)))

        compiled_ns = max(map(_estimate_permutation_ns, search.table_partition.groups), default=0.0)
        profile = TaskProfile(compiled_ns, is_distributable=True)
        evaluate = partial(_evaluate_permutations, observed=observed)
        batches = executor.split_into_batches(replicates, profile)
        table_results = executor.map(partial(evaluate, search.table_partition), batches, profile)
        partition_results = [[result for batch in table_results for result in batch]]
        partition_results += search.map_blocks(
            partial(evaluate, replicates=replicates), search.external_blocks
        )
        return sum(max(results)[1] for results in zip(*partition_results, strict=True))


def estimate_inflation_factor(search: NodeSearch, candidate_count: int) -> float:
    """Return the mean of statistic / df over permuted candidates, which is 1 if chi-square."""
    sample_ratios = partial(_sample_ratios, fraction=_INFLATION_SAMPLE_SIZE / candidate_count)
    ratios = [ratio for result in search.map_partitions(sample_ratios) for ratio in result]
    return float(np.mean(ratios)) if ratios else 1.0


def _estimate_permutation_ns(group: CandidateGroup) -> float:
    model = group.model
    if model.sweep is None or model.context.statistic.is_always_bounded:
        return model.profile_bounds(
            [candidates.block for candidates in group.candidates]
        ).compiled_ns
    refit_count = task_profiles.SWEEP_REFITS_PER_TASK // 2
    return task_profiles.profile_refits(group.dataset, refit_count).compiled_ns


def _create_permuters(partition: PartitionSearch) -> dict[CandidateGroup, BlockPermuter]:
    has_interaction = partition.context.hypothesis.has_interaction
    return {
        group: BlockPermuter(group.dataset, has_interaction, group.observed_mask)
        for group in partition.groups
    }


def _evaluate_permutations(
    partition: PartitionSearch, replicates: Sequence[int], observed: float
) -> list[tuple[float, bool]]:
    resampler = Resampler(partition.dataset, partition.context.config.seed)
    permuters = _create_permuters(partition)

    def evaluate_replicate(index: int) -> tuple[float, bool]:
        permutation = resampler.draw_permutation(partition.node, index)
        return partition.evaluate_permutation(
            lambda group: permuters[group].get_destinations(permutation), observed
        )

    return list(map(evaluate_replicate, replicates))


def _rescreen_permutation(
    context: SearchContext,
    root_dataset: Dataset,
    row_indices: Array,
    node: int,
    observed: float,
    replicate_index: int,
) -> bool:
    """Permute a node's rows, repeat the screen on all rows, and search the node."""
    node_dataset = root_dataset.take(row_indices)
    resampler = Resampler(node_dataset, context.config.seed)
    permuter = BlockPermuter(node_dataset, context.hypothesis.has_interaction)
    destinations = permuter.get_destinations(resampler.draw_permutation(node, replicate_index))
    row_ids = root_dataset.row_ids.copy()
    row_ids[row_indices[destinations]] = node_dataset.row_ids
    dataset = screen_variables(context, replace(root_dataset, row_ids=row_ids), Executor())
    search = PartitionSearch(context, dataset.take(row_indices), node, Executor())
    return search.evaluate_permutation(lambda _: None, observed)[1]


def _sample_ratios(partition: PartitionSearch, fraction: float) -> list[float]:
    """Return statistic / df for about `fraction` of the candidates, each separately permuted."""
    context = partition.context
    permuters = _create_permuters(partition)
    candidate_sets = [
        (group, candidates) for group in partition.groups for candidates in group.candidates
    ]
    if not candidate_sets:
        return []
    set_ends = np.cumsum([len(candidates) for _, candidates in candidate_sets])
    resampler = Resampler(partition.dataset, context.config.seed)
    rng = create_rng(context.config.seed, "scale", partition.node)
    sampled_indices = rng.integers(set_ends[-1], size=max(1, round(fraction * set_ends[-1])))
    blocks_by_group: dict[CandidateGroup, list[Block]] = {}
    for replicate_index, candidate_index in enumerate(sampled_indices):
        set_index = np.searchsorted(set_ends, candidate_index, side="right")
        group, candidates = candidate_sets[set_index]
        permutation = resampler.draw_permutation(partition.node, replicate_index)
        candidate = candidates.take(np.array([candidate_index - set_ends[set_index]]))
        candidate = candidate.permute_rows(permuters[group].get_destinations(permutation))
        if len(group.size_constraint.filter_candidates(candidate)):
            blocks_by_group.setdefault(group, []).append(candidate.block)

    ratios = []
    statistic = context.selection_statistic
    executor = partition.executor
    label = f"Permuting node {partition.node}"
    with executor.track_progress(label, len(sampled_indices)) as advance:
        for group, blocks in blocks_by_group.items():
            batches = [
                _concatenate_blocks(blocks[start : start + _BATCH_SIZE])
                for start in range(0, len(blocks), _BATCH_SIZE)
            ]
            for refits in group.model.refit_blocks(batches, [statistic.quantity], executor):
                values = statistic.evaluate_refits(refits, context.divergence)
                is_usable = (refits.df > 0) & np.isfinite(values)
                ratios += (values[is_usable] / refits.df[is_usable]).tolist()
                advance(len(values))
    return ratios


def _concatenate_blocks(blocks: list[Block]) -> Subsets:
    return Subsets.from_mask(np.hstack([block.members() for block in blocks]))
