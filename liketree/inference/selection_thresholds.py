"""The critical value that each split had to exceed, on which corrected effects condition."""

import math
from dataclasses import dataclass

import numpy as np

from liketree.config import PARAMETERS
from liketree.data.dataset import Dataset
from liketree.likelihood.adapter import FitError
from liketree.numerics import Array
from liketree.search.node_model import NodeModel
from liketree.search.node_search import NodeSearch
from liketree.selection.asymptotic_test import AsymptoticSplitTest
from liketree.tree.builder import get_scored_rows
from liketree.tree.split import Split

_MAX_SIMULATED_VARIABLE_COUNT = 20_000  # with more, the bootstrap would take longer than the fit


@dataclass(frozen=True)
class SelectionThreshold:
    """A split's chi-square statistic, and its critical value, which is capped at the statistic."""

    statistic: float
    critical_value: float
    df: float


def compute_selection_threshold(
    search: NodeSearch, split: Split, root_dataset: Dataset, row_indices: Array
) -> SelectionThreshold:
    """Return the threshold of `split` under the default test, whichever selector was used.

    `search` is that of the split's node, whose rows are at `row_indices` in `root_dataset`.
    """
    level = search.context.config.level or PARAMETERS["level"].default
    test = AsymptoticSplitTest.from_search(search, split, root_dataset, row_indices, level)
    statistic = _get_chi_square_statistic(search, split)
    can_simulate = test.search.dataset.variable_count <= _MAX_SIMULATED_VARIABLE_COUNT
    critical_value = test.compute_critical_value(statistic, can_simulate)
    return SelectionThreshold(statistic, critical_value, split.df)


def _get_chi_square_statistic(search: NodeSearch, split: Split) -> float:
    """Return the split's statistic on all of the node's rows; Wald's if it is not chi-square."""
    context = search.context
    if not context.likelihood.chi_square:
        context = context.replace_config(statistic="wald")
    elif context.config.test_fraction is None:
        return split.selection_statistic if math.isfinite(split.selection_statistic) else 0.0
    dataset, right_mask = get_scored_rows(context.config, split, search.dataset)
    try:
        statistic = NodeModel(context, dataset).evaluate_split(right_mask)[0]
    except FitError:
        return 0.0
    return float(np.nan_to_num(statistic, posinf=0))
