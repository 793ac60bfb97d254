"""The penalized goodness of split of LeBlanc and Crowley (1993), which three selectors maximize.

For a subtree T it is G(T) − Σ penalty, where G(T) is the sum of the splits' selection statistics,
estimated without the optimism of the training rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from liketree.config import FitConfig
from liketree.data.dataset import Dataset
from liketree.errors import InputError
from liketree.likelihood.adapter import FitError, Likelihood
from liketree.model.fitted_model import MIN_SIZE_PER_COEFFICIENT
from liketree.numerics import Array
from liketree.search.context import SearchContext
from liketree.search.node_model import NodeModel
from liketree.selection.base import SelectionResult, SubtreeSelector
from liketree.tree.builder import UnprunedTree, get_scored_rows
from liketree.tree.pruning import compute_pruning_path
from liketree.tree.split import Split
from liketree.tree.structure import TreeStructure


class PenalizedGoodnessSelector(SubtreeSelector):
    """The base of the selectors that differ only in how they estimate G(T)."""

    def validate_config(self, config: FitConfig, likelihood: Likelihood) -> None:
        if config.penalty is None and not likelihood.chi_square:
            raise InputError(
                f"The statistic of {likelihood.name!r} is not chi-square, so give a penalty; "
                "expected a nonnegative number, got penalty=None."
            )

    def format_methods(self, config: FitConfig) -> str:
        penalty = "4 for one degree of freedom, and otherwise the 95% chi-square quantile"
        if config.penalty is not None:
            penalty = f"{config.penalty:g}"
        return (
            "The final tree was chosen along the split-complexity pruning path by "
            f"{self.format_name(config)}, with a penalty for each split of {penalty}."
        )


def evaluate_splits(
    context: SearchContext, structure: TreeStructure, dataset: Dataset
) -> dict[int, float]:
    """Return each split's selection statistic on `dataset`, or 0 where its rows are too few."""
    node_rows = structure.route_dataset(dataset)
    return {
        split.node: _evaluate_split(context, split, dataset.take(node_rows[split.node]))
        for split in structure.splits
    }


def select_penalized_subtree(
    config: FitConfig, tree: UnprunedTree, goodness: Sequence[float] | Array
) -> SelectionResult:
    """Select the subtree that maximizes `goodness` minus the penalty; the smaller wins a tie."""
    penalties = {split.node: _get_penalty(config, split) for split in tree.structure.splits}
    path = compute_pruning_path(tree.structure.splits)
    penalized_goodness = [
        float(value - sum(penalties[node] for node in subtree.nodes)) if subtree.nodes else 0.0
        for value, subtree in zip(goodness, path, strict=True)
    ]
    best_index = max(range(len(path)), key=lambda index: (penalized_goodness[index], index))
    return SelectionResult(tree, path[best_index].nodes, penalized_goodness)


def _evaluate_split(context: SearchContext, split: Split, node_dataset: Dataset) -> float:
    dataset, right_mask = get_scored_rows(context.config, split, node_dataset)
    hypothesis = context.hypothesis
    group_count = hypothesis.count_split_terms(dataset.arm_count)
    child_groups = 2 * hypothesis.get_groups(dataset) + right_mask
    if not np.bincount(child_groups, dataset.events, 2 * group_count).all():
        return 0.0
    model = NodeModel(context, dataset)
    if dataset.effective_size < MIN_SIZE_PER_COEFFICIENT * model.design.column_count:
        return 0.0
    try:
        return float(np.nan_to_num(model.evaluate_split(right_mask)[0]))
    except FitError:
        return 0.0


def _get_penalty(config: FitConfig, split: Split) -> float:
    if config.penalty is not None:
        return config.penalty
    return 4.0 if split.df == 1 else float(chdtri(split.df, 0.05))
