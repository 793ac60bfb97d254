"""The risk (total loss) of a fitted tree on a validation cohort."""

import pandas as pd

from liketree.api.prediction import compute_linear_predictor, find_leaf_indices
from liketree.data.dataset import encode_dummies
from liketree.errors import InputError, warn_data_issue
from liketree.likelihood.adapter import Likelihood
from liketree.model.risk import compute_base_risk, compute_risk
from liketree.pipeline.encoding import encode_validation_table
from liketree.reporting.summary_text import format_exclusions
from liketree.result import TreeResult


def compute_external_risk(
    result: TreeResult, likelihood: Likelihood, table: pd.DataFrame, is_relative: bool
) -> float:
    """Return the pooled model's risk on `table`.

    If `is_relative`, it is divided by the risk of a model without splits fitted to `table`.
    """
    encoded = encode_validation_table(table, result.config, likelihood, result.encoder)
    if encoded.exclusion_summary.excluded_row_counts:
        warn_data_issue(format_exclusions(encoded.exclusion_summary))
    dataset = encoded.dataset
    leaf_indices = find_leaf_indices(result, table.iloc[encoded.row_indices])
    if likelihood.has_hook("risk"):
        linear_predictor = compute_linear_predictor(result, dataset, leaf_indices)
        assert result.pooled_model is not None
        model = result.pooled_model.model
        losses = likelihood.compute_losses(model, linear_predictor, **dataset.hook_arguments)
        risk = float(losses.sum())
    else:
        warn_data_issue(
            f"The likelihood {likelihood.name!r} has no `risk` hook, so the leaves were kept "
            "but their coefficients were refitted."
        )
        leaf_indicators = encode_dummies(leaf_indices, len(result.leaves))
        design = result.hypothesis.build_alternative_design(dataset, leaf_indicators)
        risk = float(compute_risk(likelihood, dataset, design).training)
    if not is_relative:
        return risk
    base_risk = float(compute_base_risk(likelihood, dataset).training)
    if not base_risk > 0:
        raise InputError(
            f"The risk without splits is {base_risk:.3g}, so a relative risk is not defined."
        )
    return risk / base_risk
