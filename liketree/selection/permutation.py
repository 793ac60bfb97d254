"""Subtree selection by a search-adjusted test of each node, from the root down."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from liketree.config import FitConfig
from liketree.data.resampler import Resampler
from liketree.search.node_model import NodeModel
from liketree.search.node_search import NodeSearch
from liketree.selection.asymptotic_test import AsymptoticSplitTest
from liketree.selection.base import SelectionResult, SubtreeSelector
from liketree.selection.noncollapsibility import compute_main_effect_adjusted_statistic
from liketree.selection.permutation_null import PermutationTest, estimate_inflation_factor
from liketree.tree.builder import TreeBuilder, get_scored_rows
from liketree.tree.split import Split

_PILOT_PERMUTATION_COUNT = 9


class PermutationSelector(SubtreeSelector):
    """The selector that retains each significant split whose parent's split is retained."""

    parameter_defaults: ClassVar[Mapping[str, Any]] = {"level": 0.05}

    def select_subtree(self, builder: TreeBuilder, resampler: Resampler) -> SelectionResult:
        dataset = resampler.dataset
        level = builder.config.level
        assert level is not None
        tree = builder.grow_tree(dataset)
        retained_nodes: set[int] = set()
        splits = []
        for split in tree.structure.splits:
            if split.node == 1 or split.node // 2 in retained_nodes:
                rows = tree.node_rows[split.node]
                node_dataset = tree.dataset.take(rows)
                search = NodeSearch(builder.context, node_dataset, split.node, builder.executor)
                asymptotic = AsymptoticSplitTest.from_search(search, split, dataset, rows, level)
                p_value = _compute_p_value(asymptotic, PermutationTest(search, dataset, rows))
                if p_value <= asymptotic.significance_level:
                    retained_nodes.add(split.node)
                split = replace(split, p_value=p_value)
            splits.append(split)
        return SelectionResult(tree.replace_splits(splits), frozenset(retained_nodes))

    def format_name(self, config: FitConfig) -> str:
        return f"permutation test at level {config.level}"

    def format_methods(self, config: FitConfig) -> str:
        return (
            f"The root was split if its p-value was at most {config.level}, and a deeper node "
            "if its parent was split and its p-value was at most half of that level times its "
            "fraction of the rows. These p-values are adjusted for the node's whole search, by "
            "permutation and the multiplier bootstrap."
        )


def _compute_p_value(asymptotic: AsymptoticSplitTest, permutation: PermutationTest) -> float:
    """Return the larger of the two tests' p-values; each is valid where the other can fail."""
    search, split = asymptotic.search, asymptotic.split
    level = asymptotic.significance_level
    statistic = compute_main_effect_adjusted_statistic(search.context, search.dataset, split)
    observed = asymptotic.adjust_statistic(statistic)
    if not search.context.likelihood.chi_square:
        p_value = _compute_score_p_value(asymptotic)
    elif not search.model.has_tight_bounds:
        return _compute_rescaled_p_value(asymptotic, statistic)
    else:
        p_value = asymptotic.compute_p_value(observed)
        if p_value > level and split.node > 1:
            return p_value
        if asymptotic.is_bonferroni_decisive(observed):
            # Low permuted maxima confirm the chi-square scale, and with it the Bonferroni bound.
            cutoff = min(
                (observed + asymptotic.compute_bonferroni_critical_value(0.05)) / 2,
                asymptotic.compute_bonferroni_critical_value(1e-4),
            )
            if not permutation.count_exceedances(range(_PILOT_PERMUTATION_COUNT), cutoff):
                return p_value
    if p_value > level:  # the decision is made; permutations only refine the reported p-value
        return max(p_value, permutation.estimate_p_value(observed))
    return max(p_value, permutation.compute_p_value(observed, level))


def _compute_rescaled_p_value(asymptotic: AsymptoticSplitTest, statistic: float) -> float:
    """Return the asymptotic p-value with a Bartlett-type correction, for slow likelihoods.

    Searching hundreds of permutations would take too long, so they only estimate the scale.
    """
    search = asymptotic.search
    inflation = 1 + search.model.design.column_count / search.dataset.effective_size
    p_value = asymptotic.compute_p_value(asymptotic.adjust_statistic(statistic / inflation))
    if p_value <= asymptotic.significance_level:
        measured_inflation = estimate_inflation_factor(search, asymptotic.candidate_count)
        if measured_inflation > inflation:
            rescaled = asymptotic.adjust_statistic(statistic / measured_inflation)
            return asymptotic.compute_p_value(rescaled)
    return p_value


def _compute_score_p_value(asymptotic: AsymptoticSplitTest) -> float:
    """Return the score test's p-value, or 0 if that test is not needed or not available.

    Permutations are exact only if the null model has no terms besides their blocks. Otherwise the
    score statistic, which is chi-square under any likelihood, must be significant as well.
    """
    search, split = asymptotic.search, asymptotic.split
    dataset = search.dataset
    is_exact = not dataset.covariates.size and (dataset.strata is None or dataset.arm_count == 1)
    if is_exact or not search.context.likelihood.has_hook("derivatives"):
        return 0.0
    context = search.context.replace_config(statistic="score")
    scored_rows, right_mask = get_scored_rows(context.config, split, dataset)
    score = NodeModel(context, scored_rows).evaluate_split(right_mask)[0]
    score_split: Split = replace(split, selection_statistic=score)
    score = compute_main_effect_adjusted_statistic(context, dataset, score_split)
    return 0.0 if math.isnan(score) else asymptotic.compute_p_value(score)
