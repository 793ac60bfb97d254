"""Subtree selection by cross-validation, as in Xu et al. (2015)."""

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


class CrossValidationSelector(PenalizedGoodnessSelector):
    """The selector that estimates G(T) as its mean over the holdout folds.

    Each fold's tree is grown on the other folds and pruned at each alpha of the full-sample tree.
    """

    parameter_defaults: ClassVar[Mapping[str, Any]] = {"penalty": None, "folds": 5}

    def select_subtree(self, builder: TreeBuilder, resampler: Resampler) -> SelectionResult:
        dataset = resampler.dataset
        folds = resampler.get_folds(builder.config.folds)
        tree = builder.grow_tree(dataset)
        if not tree.structure.splits:
            return SelectionResult(tree, frozenset())
        alphas = [subtree.alpha for subtree in compute_pruning_path(tree.structure.splits)]

        def compute_fold_goodness(fold_builder: TreeBuilder, fold: int) -> list[float]:
            structure = fold_builder.grow_tree(dataset.take(folds != fold)).structure
            holdout = dataset.take(folds == fold)
            statistics = evaluate_splits(fold_builder.context, structure, holdout)
            path = compute_pruning_path(structure.splits)
            subtrees = (get_subtree_at_alpha(path, alpha) for alpha in alphas)
            return [sum(statistics[node] for node in nodes) for nodes in subtrees]

        fold_count = int(folds.max()) + 1
        goodness = builder.map_replicates(
            compute_fold_goodness, fold_count, dataset, "Cross-validating"
        )
        return select_penalized_subtree(builder.config, tree, np.mean(goodness, axis=0))

    def format_name(self, config: FitConfig) -> str:
        return f"{config.folds}-fold cross-validation"
