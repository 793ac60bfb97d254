"""Subtree selection that retains every split."""

from liketree.config import FitConfig
from liketree.data.resampler import Resampler
from liketree.selection.base import SelectionResult, SubtreeSelector
from liketree.tree.builder import TreeBuilder


class UnprunedSelector(SubtreeSelector):
    """The selector that returns the unpruned tree, limited only by the stopping criteria."""

    defers_inference = True

    def select_subtree(self, builder: TreeBuilder, resampler: Resampler) -> SelectionResult:
        tree = builder.grow_tree(resampler.dataset)
        return SelectionResult(tree, frozenset(tree.structure.split_by_node))

    def format_name(self, config: FitConfig) -> str:
        return "no pruning"

    def format_summary(self, config: FitConfig) -> str:
        return "not pruned, so splits may be due to chance"

    def format_methods(self, config: FitConfig) -> str:
        return "The tree was not pruned, so its splits may be due to chance."
