"""Subtree selection on a test set: a fraction of the rows, or a second table."""

from collections.abc import Mapping
from typing import Any, ClassVar

from liketree.config import FitConfig
from liketree.data.resampler import Resampler
from liketree.selection.base import SelectionResult
from liketree.selection.penalized_goodness import (
    PenalizedGoodnessSelector,
    evaluate_splits,
    select_penalized_subtree,
)
from liketree.tree.builder import TreeBuilder
from liketree.tree.pruning import compute_pruning_path


class HoldoutSelector(PenalizedGoodnessSelector):
    """The selector that grows a tree on the training set and computes G(T) on the test set."""

    parameter_defaults: ClassVar[Mapping[str, Any]] = {"penalty": None, "test": 0.3}

    def select_subtree(self, builder: TreeBuilder, resampler: Resampler) -> SelectionResult:
        training_set, test_set = resampler.split_test_set(builder.config.test_fraction)
        tree = builder.grow_tree(training_set)
        statistics = evaluate_splits(builder.context, tree.structure, test_set)
        path = compute_pruning_path(tree.structure.splits)
        goodness = [sum(statistics[node] for node in subtree.nodes) for subtree in path]
        return select_penalized_subtree(builder.config, tree, goodness)

    def format_name(self, config: FitConfig) -> str:
        if config.test_fraction is None:
            return "a test table"
        return f"a holdout set of {config.test_fraction:.0%} of the rows"
