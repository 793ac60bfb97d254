"""The risk (total loss) of a node's model, on its training rows and on holdout rows.

A split's risk reduction is the risk of its null model minus that of its alternative model. Without
covariates or a treatment, the reductions sum to the root's risk minus the leaves' risks.
"""

from typing import Any, NamedTuple

import numpy as np

from liketree.data.dataset import Dataset
from liketree.likelihood.adapter import FitError, Likelihood
from liketree.model.hypothesis import SplitHypothesis, build_base_design
from liketree.numerics import Array, Span


class RiskEstimate(NamedTuple):
    """The risk of one fitted model.

    Attributes:
        training: The risk on the training rows.
        holdout: Each holdout row's loss, or their total if the loss is not a sum over rows.
        is_nonnegative: No row's loss is negative, so no split can remove more than `training`.
        prediction_model: The result of the `prediction_model` hook.
    """

    training: float
    holdout: Array
    is_nonnegative: bool = False
    prediction_model: dict[str, Any] | None = None


def compute_base_risk(
    likelihood: Likelihood, dataset: Dataset, holdout_mask: Array | None = None
) -> RiskEstimate:
    """Return the risk of the model without splits, fitted outside `holdout_mask`."""
    return compute_risk(likelihood, dataset, build_base_design(dataset), holdout_mask)


def compute_risk_reduction(
    likelihood: Likelihood,
    hypothesis: SplitHypothesis,
    dataset: Dataset,
    right_mask: Array,
    holdout_mask: Array,
    root_risk: RiskEstimate,
) -> RiskEstimate | None:
    """Return the risk that a split removes from its node, or None if a fit fails."""
    indicator = right_mask[:, None]
    designs = [
        hypothesis.build_null_design(dataset, indicator),
        hypothesis.build_alternative_design(dataset, indicator),
    ]
    try:
        null, alternative = (
            compute_risk(likelihood, dataset, design, holdout_mask, root_risk.prediction_model)
            for design in designs
        )
    except FitError:
        return None
    return RiskEstimate(null.training - alternative.training, null.holdout - alternative.holdout)


def compute_risk(
    likelihood: Likelihood,
    dataset: Dataset,
    design: Array,
    holdout_mask: Array | None = None,
    root_model: dict[str, Any] | None = None,
) -> RiskEstimate:
    """Return the risk of `design`, fitted to the rows outside `holdout_mask`.

    `root_model` is the root's prediction model, toward which a likelihood may shrink a node's.
    """
    holdout_mask = np.zeros(len(dataset), bool) if holdout_mask is None else holdout_mask
    training_set = dataset.take(~holdout_mask)
    design = design[:, Span(design[~holdout_mask], training_set.strata).kept]
    training_design = design[~holdout_mask]
    training_arguments = training_set.hook_arguments
    fit = likelihood.fit(training_design, **training_arguments)
    if not likelihood.has_hook("risk"):
        if not holdout_mask.any():
            return RiskEstimate(-2 * fit.loglik, np.zeros(()))
        # The deviance that the holdout rows add, plus the expected optimism of refitting on them.
        added_deviance = 2 * (fit.loglik - likelihood.fit(design, **dataset.hook_arguments).loglik)
        coefficient_count = design.shape[1] if fit.coef is None else fit.coef.size
        optimism = coefficient_count * holdout_mask.sum() / len(training_set)
        return RiskEstimate(-2 * fit.loglik, np.array(added_deviance + optimism))

    coef, model = likelihood.build_prediction_model(
        training_design, fit, root_model, **training_arguments
    )
    losses = likelihood.compute_losses(model, design @ coef, **dataset.hook_arguments)
    if losses.ndim:
        training_risk = float(losses[~holdout_mask].sum())
        return RiskEstimate(training_risk, losses[holdout_mask], bool(losses.min() >= 0), model)
    training_loss = likelihood.compute_losses(model, training_design @ coef, **training_arguments)
    holdout_loss = np.array(losses - training_loss)
    return RiskEstimate(float(training_loss), holdout_loss, prediction_model=model)
