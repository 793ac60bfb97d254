"""The test of a node's maximally selected statistic, assuming chi-square candidate statistics.

The Bonferroni bound is used where it decides the test, and the multiplier bootstrap elsewhere.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, chdtri

from liketree.data.dataset import Dataset
from liketree.numerics import Array
from liketree.numerics.sweep import subtract_tie_tolerance
from liketree.search.multiplicity import MultiplicityAdjustment
from liketree.search.node_search import NodeSearch
from liketree.selection.multiplier_bootstrap import MultiplierBootstrap
from liketree.selection.sequential_monte_carlo import (
    compute_sequential_p_value,
    get_max_replicate_count,
)
from liketree.tree.split import Split

_SPLIT_VARIABLE_INDEX = np.zeros(1, int)  # in an adjustment that has only the split variable
_BONFERRONI_SAFETY_FACTOR = 25  # a bound this many times below the level needs no bootstrap
_MIN_P_VALUE = 1e-300
_MAX_PARTITION_EXPONENT = 900  # keeps the number of a factor's partitions finite
# The minimum numbers of exceedances on which a nonsignificant p-value is based.
_ROOT_EXCEEDANCE_COUNT = 100
_NODE_EXCEEDANCE_COUNT = 10
_PILOT_REPLICATE_COUNT = 25
_PILOT_P_VALUE_MARGIN = 0.2  # a pilot p-value this far above the level is not significant
_QUANTILE_REPLICATE_COUNT = 1000
_MIN_SIMULATED_LEVEL = 0.05
_NEGLIGIBLE_BIAS_Z = 5.0  # this many standard errors past it, a critical value need not be exact


def compute_node_significance_level(level: float, node: int, row_fraction: float) -> float:
    """Return `level` for the root, and (level / 2) · `row_fraction` for a deeper node."""
    return level if node == 1 else level / 2 * row_fraction


@dataclass(frozen=True)
class AsymptoticSplitTest:
    """The search-adjusted test of one split.

    An argument named `observed` is a result of `adjust_statistic`.

    Attributes:
        search: The search of the split's node.
        split: The tested split.
        candidate_count: The number of candidates that the test adjusts for.
        significance_level: The largest p-value at which the split is retained.
    """

    search: NodeSearch
    split: Split
    candidate_count: int
    significance_level: float

    @classmethod
    def from_search(
        cls,
        search: NodeSearch,
        split: Split,
        root_dataset: Dataset,
        row_indices: Array,
        level: float,
    ) -> AsymptoticSplitTest:
        """Create the test of `split`, whose node has the rows `row_indices` of `root_dataset`."""
        context = search.context
        candidate_count = split.candidate_count
        if context.config.screen_top is not None and not context.hypothesis.has_main_effect_in_null:
            # Only an interaction is independent of the screen. Other tests must also adjust for
            # the variables that the screen excluded.
            node_dataset = root_dataset.take(row_indices)
            search = NodeSearch(context, node_dataset, split.node, search.executor)
            candidate_count = search.count_candidates()
        row_fraction = len(row_indices) / len(root_dataset)
        significance_level = compute_node_significance_level(level, split.node, row_fraction)
        return cls(search, split, candidate_count, significance_level)

    @cached_property
    def df(self) -> float:
        """The candidates' degrees of freedom, which exceed the split's if a term is aliased."""
        return max(self.split.df, self.search.model.design.tested_term_count)

    def adjust_statistic(self, statistic: float) -> float:
        """Return `statistic`, adjusted for the split variable's multiplicity under fair ranking."""
        adjustment = self._adjustment
        if adjustment is None:
            return statistic
        return adjustment.adjust_statistic(_SPLIT_VARIABLE_INDEX, np.array([statistic])).item()

    def compute_bonferroni_p_value(self, observed: float) -> float:
        """Return the Bonferroni bound min(1, m · P(χ² ≥ `observed`)) for m tests."""
        return min(1.0, self._test_count * float(chdtrc(self.df, observed)))

    def compute_bonferroni_critical_value(self, level: float) -> float:
        """Return the value c for which P(χ² ≥ c) = `level` / m, for m tests."""
        return float(chdtri(self.df, level / self._test_count))

    def is_bonferroni_decisive(self, observed: float) -> bool:
        """Return whether the Bonferroni p-value of `observed` is far below the node's level."""
        max_p_value = self.significance_level / _BONFERRONI_SAFETY_FACTOR
        return self.compute_bonferroni_p_value(observed) <= max_p_value

    def compute_p_value(self, observed: float) -> float:
        """Return the multiplier bootstrap p-value of `observed`, capped at Bonferroni's."""
        bonferroni_p_value = self.compute_bonferroni_p_value(observed)
        if self.is_bonferroni_decisive(observed) or self._test_count == 1:
            return max(bonferroni_p_value, _MIN_P_VALUE)

        search, level = self.search, self.significance_level
        bootstrap = MultiplierBootstrap(search, self.df, observed)
        cutoff = subtract_tie_tolerance(observed)
        min_exceedances = _ROOT_EXCEEDANCE_COUNT if search.node == 1 else _NODE_EXCEEDANCE_COUNT
        label = f"Testing node {search.node}"
        with search.executor.track_progress(label, get_max_replicate_count(level)) as advance:

            def count_exceedances(replicates: range) -> int:
                exceedance_count = int((bootstrap.draw_maxima(replicates) >= cutoff).sum())
                advance(len(replicates))
                return exceedance_count

            p_value = compute_sequential_p_value(count_exceedances, level, min_exceedances)
        return min(bonferroni_p_value, p_value)

    def compute_critical_value(self, statistic: float, can_simulate: bool) -> float:
        """Return the split variable's smallest significant statistic, capped at `statistic`.

        Both are unadjusted. Without `can_simulate`, the result is the Bonferroni critical value.
        """
        level = self.significance_level
        observed = self.adjust_statistic(statistic)
        critical_value = self.compute_bonferroni_critical_value(level)
        negligible_bias_cutoff = (critical_value**0.5 + _NEGLIGIBLE_BIAS_Z) ** 2
        is_borderline = chdtri(self.df, level) < observed < negligible_bias_cutoff
        if can_simulate and is_borderline and self._test_count > 1:
            bootstrap = MultiplierBootstrap(self.search, self.df, min(observed, critical_value))
            pilot_maxima = bootstrap.draw_maxima(range(_PILOT_REPLICATE_COUNT))
            if (pilot_maxima >= observed).mean() > _PILOT_P_VALUE_MARGIN + level:
                return statistic
            critical_value = min(critical_value, self._simulate_critical_value(bootstrap))
        if not math.isfinite(critical_value) or critical_value >= observed:
            return statistic
        adjustment = self._adjustment
        if adjustment is None:
            return critical_value
        unadjusted_value = adjustment.invert_adjustment(_SPLIT_VARIABLE_INDEX, critical_value)
        return min(statistic, unadjusted_value.item())

    def _simulate_critical_value(self, bootstrap: MultiplierBootstrap) -> float:
        """Return the upper quantile of the bootstrap maxima at the significance level.

        Too few replicates reach a level below 0.05, so the chi-square tail extrapolates from there.
        """
        simulated_level = max(self.significance_level, _MIN_SIMULATED_LEVEL)
        maxima = bootstrap.draw_maxima(range(_QUANTILE_REPLICATE_COUNT))
        quantile = np.quantile(maxima, 1 - simulated_level)
        tail_probability = chdtrc(self.df, quantile) * self.significance_level / simulated_level
        return float(chdtri(self.df, tail_probability))

    @cached_property
    def _adjustment(self) -> MultiplicityAdjustment | None:
        return self.search.compute_adjustment(self.split.variable)

    @cached_property
    def _test_count(self) -> float:
        """The number of tests m, which includes every partition of a high-cardinality factor."""
        search = self.search
        test_count = self.candidate_count + sum(
            2.0 ** min(factor.level_count - 1, _MAX_PARTITION_EXPONENT)
            for group in search.table_partition.groups
            for factor in group.high_cardinality_factors
        )
        if not search.context.config.adjusts_for_multiplicity:
            return test_count
        # Each variable has one adjusted statistic, counted twice because it is approximate.
        return min(test_count, 2 * search.dataset.variable_count)
