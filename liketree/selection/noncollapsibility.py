"""The adjustment for spurious interactions that are due to noncollapsibility.

Omitting a prognostic variable attenuates hazard and odds ratios, and more so in the child where the
variable has the larger variance. Adjusting for the variable removes that apparent interaction.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from liketree.data.dataset import Dataset
from liketree.likelihood.adapter import FitError
from liketree.numerics import Array
from liketree.search.context import SearchContext
from liketree.search.node_model import NodeModel
from liketree.tree.builder import get_scored_rows
from liketree.tree.split import Split


def compute_main_effect_adjusted_statistic(
    context: SearchContext, node_dataset: Dataset, split: Split
) -> float:
    """Return min(G, G′), where G′ is the selection statistic G adjusted for the split variable.

    The result is G unless `split` is an interaction split on a numeric or ordered variable.
    """
    if (
        not context.hypothesis.has_main_effect_in_null
        or split.kind == "categorical"
        or split.splits_on_missingness
    ):
        return split.selection_statistic
    dataset, right_mask = get_scored_rows(context.config, split, node_dataset)
    values = dataset.get_column(split.variable).values
    covariates = np.hstack([dataset.covariates, _build_main_effect_columns(values, right_mask)])
    model = NodeModel(context, replace(dataset, covariates=covariates))
    try:
        adjusted_statistic = model.evaluate_split(right_mask)[0]
    except FitError:
        return split.selection_statistic
    return float(np.fmin(split.selection_statistic, adjusted_statistic))


def _build_main_effect_columns(values: Array, right_mask: Array) -> Array:
    """Return the centered `values`, their normal scores in each child, and a missingness indicator.

    The normal score of a value with midrank r among n observed values is Φ⁻¹((r − ½) / n).
    """
    observed_mask = ~np.isnan(values)
    observed_values = values[observed_mask]

    # Scaling by a power of two prevents overflow and has no rounding error.
    _, exponent = np.frexp(np.abs(observed_values).max())
    scaled_values = np.ldexp(observed_values, -exponent)
    centered_values = np.zeros(len(values))
    centered_values[observed_mask] = scaled_values - scaled_values.mean()

    _, dense_ranks, tie_counts = np.unique(observed_values, return_inverse=True, return_counts=True)
    probabilities = (np.cumsum(tie_counts) - tie_counts / 2) / len(observed_values)
    normal_scores = np.zeros(len(values))
    normal_scores[observed_mask] = ndtri(probabilities)[dense_ranks]
    return np.column_stack(
        [centered_values, normal_scores * right_mask, normal_scores * ~right_mask, ~observed_mask]
    )
