"""Best-first growth of a tree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from liketree.config import FitConfig
from liketree.data.dataset import Dataset
from liketree.numerics import Array
from liketree.numerics.sweep import subtract_tie_tolerance
from liketree.parallel.backend import TaskProfile
from liketree.parallel.executor import Executor
from liketree.resource_limits import MAX_DEPTH, check_upper_limit
from liketree.search import task_profiles
from liketree.search.context import SearchContext
from liketree.search.node_search import NodeSearch
from liketree.search.presort import SortedIndices, subset_sorted_indices
from liketree.search.screening import screen_variables
from liketree.tree.split import Split, canonicalize_partition, create_split
from liketree.tree.structure import NodeRows, TreeStructure
from liketree.tree.surrogates import add_surrogates

_MAX_PREFETCH_COUNT = 3  # frontier leaves whose children are searched speculatively


@dataclass(frozen=True)
class UnprunedTree:
    """The result of growth.

    Attributes:
        structure: The splits.
        node_rows: The indices in `dataset` of each node's rows.
        dataset: The training rows, with the split variables that passed any screen.
        failed_fit_count: The number of candidate models that could not be fitted.
    """

    structure: TreeStructure
    node_rows: NodeRows
    dataset: Dataset
    failed_fit_count: int

    def replace_splits(self, splits: list[Split]) -> UnprunedTree:
        """Return the tree with annotated copies of its splits."""
        return replace(self, structure=TreeStructure(tuple(splits)))


class _PendingNode(NamedTuple):
    node: int
    dataset: Dataset
    get_sorted_indices: Callable[[], SortedIndices | None]  # deferred to the searching thread


class _FrontierNode(NamedTuple):
    node: int
    split: Split | None
    dataset: Dataset
    sorted_indices: SortedIndices
    right_mask: Array
    failed_fit_count: int


@dataclass(frozen=True)
class TreeBuilder:
    """A grower of trees within the stopping criteria of `context.config`."""

    context: SearchContext
    executor: Executor

    @property
    def config(self) -> FitConfig:
        """The parameters of the fit."""
        return self.context.config

    def grow_tree(
        self, dataset: Dataset, should_search: Callable[[Dataset], bool] | None = None
    ) -> UnprunedTree:
        """Repeatedly split the leaf with the highest statistic.

        A node whose rows `should_search` rejects becomes a leaf without a search.
        """
        dataset = screen_variables(self.context, dataset, self.executor)
        max_splits = len(dataset) if self.config.max_splits is None else self.config.max_splits
        search_node = partial(self._search_node, should_search)
        splits: list[Split] = []
        node_rows = {1: np.arange(len(dataset))}
        frontier: dict[int, tuple[Split, _FrontierNode]] = {}
        children_by_parent: dict[int, list[_FrontierNode]] = {}
        failed_fit_count = 0

        total = min(max_splits, len(dataset) // self.config.min_leaf)
        with self.executor.track_progress("Growing", total) as advance:
            new_leaves = []
            if max_splits and is_searchable(self.config, 1, len(dataset)):
                new_leaves.append(search_node(_PendingNode(1, dataset, lambda: None)))
            while True:
                failed_fit_count += sum(leaf.failed_fit_count for leaf in new_leaves)
                frontier |= {leaf.node: (leaf.split, leaf) for leaf in new_leaves if leaf.split}
                if not frontier:
                    break
                split, leaf = frontier.pop(_find_best_node(frontier))
                depth = split.node.bit_length()
                check_upper_limit(
                    depth, MAX_DEPTH, "The tree's depth reached {}", "Give max_depth."
                )
                splits.append(split)
                node_rows[2 * leaf.node] = node_rows[leaf.node][~leaf.right_mask]
                node_rows[2 * leaf.node + 1] = node_rows[leaf.node][leaf.right_mask]
                advance(1)
                if len(splits) == max_splits:
                    break
                if leaf.node not in children_by_parent:
                    parents = [leaf]
                    if self._should_prefetch(leaf.dataset):
                        remaining_count = max_splits - len(splits) - len(children_by_parent)
                        prefetch_count = max(0, min(_MAX_PREFETCH_COUNT, remaining_count // 3))
                        queued = frontier.keys() - children_by_parent
                        queue = sorted(queued, key=lambda node: -frontier[node][0].statistic)
                        parents += [frontier[node][1] for node in queue[:prefetch_count]]
                    children_by_parent |= self._search_children(parents, search_node)
                new_leaves = children_by_parent.pop(leaf.node)
        return UnprunedTree(TreeStructure(tuple(splits)), node_rows, dataset, failed_fit_count)

    def map_replicates[T](
        self,
        task: Callable[[TreeBuilder, int], T],
        replicate_count: int,
        dataset: Dataset,
        label: str,
    ) -> list[T]:
        """Return `task(builder, index)` for each replicate, which grows a tree like `dataset`'s."""
        profile = task_profiles.profile_tree_growth(self.context, dataset)
        builder = TreeBuilder(
            replace(self.context, is_reported=False), self.executor.create_nested_executor(profile)
        )
        replicate_task = partial(task, builder)
        results = []
        with self.executor.track_progress(label, replicate_count) as advance:
            for result in self.executor.map(replicate_task, range(replicate_count), profile):
                results.append(result)
                advance(1)
        return results

    def _profile_search(self, dataset: Dataset) -> TaskProfile:
        if dataset.external_blocks:  # a single node's blocks already occupy the threads
            return TaskProfile()
        return task_profiles.profile_node_search(self.context, dataset)

    def _should_prefetch(self, dataset: Dataset) -> bool:
        """Return whether children are searched in threads, which more leaves would keep busy."""
        child_ns = self._profile_search(dataset).compiled_ns / 2
        return self.executor.is_parallel(TaskProfile(child_ns))

    def _search_children(
        self, parents: list[_FrontierNode], search_node: Callable[[_PendingNode], _FrontierNode]
    ) -> dict[int, list[_FrontierNode]]:
        pending = [child for parent in parents for child in self._iterate_children(parent)]
        pending.sort(key=lambda child: -len(child.dataset))
        profile = self._profile_search(pending[0].dataset) if pending else TaskProfile()
        children_by_parent: dict[int, list[_FrontierNode]] = {leaf.node: [] for leaf in parents}
        for child in self.executor.map(search_node, pending, profile):
            children_by_parent[child.node // 2].append(child)
        return children_by_parent

    def _iterate_children(self, parent: _FrontierNode) -> Iterator[_PendingNode]:
        """Yield the children of `parent` that the stopping criteria allow to be searched."""
        config = self.config
        for node, mask in enumerate([~parent.right_mask, parent.right_mask], 2 * parent.node):
            row_count = int(np.count_nonzero(mask))
            if row_count >= 2 * config.min_leaf and is_searchable(config, node, row_count):
                get_sorted_indices = partial(subset_sorted_indices, parent.sorted_indices, mask)
                yield _PendingNode(node, parent.dataset.take(mask), get_sorted_indices)

    def _search_node(
        self, should_search: Callable[[Dataset], bool] | None, pending: _PendingNode
    ) -> _FrontierNode:
        node, dataset, get_sorted_indices = pending
        if should_search is not None and not should_search(dataset):
            return _FrontierNode(node, None, dataset, {}, np.empty(0, bool), 0)
        search = NodeSearch(self.context, dataset, node, self.executor, get_sorted_indices())
        split, right_mask = _find_best_split(search)
        sorted_indices = search.table_partition.sorted_indices
        return _FrontierNode(node, split, dataset, sorted_indices, right_mask, len(search.failures))


def is_searchable(config: FitConfig, node: int, row_count: int) -> bool:
    """Return whether `max_depth` and `min_split` allow a search of `node`."""
    is_too_deep = config.max_depth is not None and node.bit_length() > config.max_depth
    return not is_too_deep and row_count >= (config.min_split or 0)


def get_scored_rows(config: FitConfig, split: Split, dataset: Dataset) -> tuple[Dataset, Array]:
    """Return the rows of a node on which `split` is scored, and the mask of its right child."""
    right_mask, default_mask = split.route_rows(dataset.get_column(split.variable))
    if config.uses_surrogates:
        return dataset.take(~default_mask), right_mask[~default_mask]
    return dataset, right_mask


def _find_best_node(frontier: dict[int, tuple[Split, _FrontierNode]]) -> int:
    """Return the lowest node among those tied for the highest statistic."""
    minimum = subtract_tie_tolerance(max(split.statistic for split, _ in frontier.values()))
    return min(node for node, (split, _) in frontier.items() if split.statistic >= minimum)


def _find_best_split(search: NodeSearch) -> tuple[Split | None, Array]:
    """Return the node's best split, if any, and the mask of all rows in its right child."""
    best = search.find_best_candidate()
    if best is None:
        return None, np.empty(0, bool)
    context, column = search.context, best.column
    right_mask = canonicalize_partition(column, best.right_mask)
    split = create_split(
        search.node,
        column,
        right_mask,
        statistic=best.statistic,
        selection_statistic=best.selection_statistic,
        df=best.df,
        candidate_count=search.candidate_count,
    )
    # In a tree that is not reported, surrogates matter only for rows that need a default.
    if context.config.uses_surrogates and (
        context.is_reported
        or column.kind != "numeric"
        or search.dataset.has_missing_values(column.name)
    ):
        split = add_surrogates(search, split, best.observed_mask, right_mask)
    if best.observed_mask is not None:
        right_mask = split.route_with_surrogates(search.dataset.get_column)[0]
    return split, right_mask
