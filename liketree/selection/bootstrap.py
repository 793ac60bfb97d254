"""Subtree selection by the bootstrap optimism correction of LeBlanc and Crowley (1993)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from liketree.config import FitConfig
from liketree.data.resampler import Resampler
from liketree.selection.base import SelectionResult
from liketree.selection.penalized_goodness import (
    PenalizedGoodnessSelector,
    evaluate_splits,
    select_penalized_subtree,
)
from liketree.tree.builder import TreeBuilder
from liketree.tree.pruning import compute_pruning_path, get_subtree_at_alpha


class BootstrapSelector(PenalizedGoodnessSelector):
    """The selector that estimates G(T) as its apparent value minus the mean bootstrap optimism.

    A bootstrap tree's optimism is its G on the bootstrap sample minus its G on the original rows,
    after pruning at the geometric mean of consecutive alphas of the original tree.
    """

    parameter_defaults: ClassVar[Mapping[str, Any]] = {"penalty": None, "resamples": 100}

    def select_subtree(self, builder: TreeBuilder, resampler: Resampler) -> SelectionResult:
        dataset = resampler.dataset
        resample_count = builder.config.resamples
        assert resample_count is not None
        tree = builder.grow_tree(dataset)
        if not tree.structure.splits:
            return SelectionResult(tree, frozenset())
        path = compute_pruning_path(tree.structure.splits)
        alphas = np.array([subtree.alpha for subtree in path])
        midpoints = np.append(np.sqrt(alphas[:-1] * alphas[1:]), np.inf)

        def compute_optimism(resample_builder: TreeBuilder, index: int) -> list[float]:
            structure = resample_builder.grow_tree(resampler.draw_bootstrap_sample(index)).structure
            original_statistics = evaluate_splits(resample_builder.context, structure, dataset)
            split_optimism = {
                split.node: split.selection_statistic - original_statistics[split.node]
                for split in structure.splits
            }
            resample_path = compute_pruning_path(structure.splits)
            subtrees = (get_subtree_at_alpha(resample_path, alpha) for alpha in midpoints)
            return [sum(split_optimism[node] for node in nodes) for nodes in subtrees]

        statistics = {split.node: split.selection_statistic for split in tree.structure.splits}
        apparent_goodness = [sum(statistics[node] for node in subtree.nodes) for subtree in path]
        optimism = builder.map_replicates(compute_optimism, resample_count, dataset, "Resampling")
        goodness = np.array(apparent_goodness) - np.mean(optimism, axis=0)
        return select_penalized_subtree(builder.config, tree, goodness)

    def format_name(self, config: FitConfig) -> str:
        return f"{config.resamples} bootstrap resamples"
