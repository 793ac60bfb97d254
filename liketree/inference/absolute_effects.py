"""Treatment effects on the outcome's own scale, by regression standardization."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from liketree.data.dataset import Dataset
from liketree.inference.contrasts import Effect, Interval, try_fit_model
from liketree.inference.node_summaries import GroupSummary, NodeSummary
from liketree.model.hypothesis import build_base_design
from liketree.numerics import Array
from liketree.outcomes import get_outcome_type
from liketree.outcomes.base import Estimand, OutcomeType
from liketree.search.context import SearchContext

_CRITICAL_VALUE = float(ndtri(0.975))
_FINITE_DIFFERENCE_STEP = 0.01
_GRID_STEP = 0.01


class StandardizedDifference(NamedTuple):
    """A node's mean prediction if all rows had the reference arm, or another arm."""

    reference_mean: float = math.nan
    treated_mean: float = math.nan
    difference: Interval = (math.nan, math.nan, math.nan)


def estimate_standardized_differences(
    context: SearchContext,
    dataset: Dataset,
    node: NodeSummary,
    effects: list[Effect],
    estimand: Estimand,
) -> list[StandardizedDifference]:
    """Return mₐ − m₀ for each arm a after the reference, with `effects` as the arms' coefficients.

    mₐ = (1/n) Σᵢ prediction(zᵢ, arm a) is the mean of `estimand` over the rows of `dataset`.
    """
    outcome_type = get_outcome_type(context.config.outcome)
    predict_mean = _fit_mean_predictor(context, dataset, outcome_type, estimand)
    reported_intervals = [effect.reported_interval for effect in effects]
    is_estimable = all(effect.coef is not None for effect in effects)
    if predict_mean is None or not is_estimable or None in reported_intervals:
        return [StandardizedDifference()] * (dataset.arm_count - 1)
    intervals = np.array([(0.0, 0.0, 0.0), *reported_intervals])
    uncorrected_coef = np.array([0.0, *(effect.coef for effect in effects)])
    weights = dataset.row_weights
    information = weights if dataset.events is None else weights * dataset.events
    arm_fractions = np.bincount(dataset.arm, information, dataset.arm_count)
    arm_fractions = arm_fractions / arm_fractions.sum()

    def predict_arm_means(arm: int, limit_index: int = 0, shift: float = 0.0) -> Array:
        """Return each arm's mean prediction, with entry `limit_index` of the interval of `arm`.

        The coefficients are offset so that the node's mean linear predictor changes by `shift`.
        """
        is_arm = np.arange(dataset.arm_count) == arm
        coef = np.where(is_arm, intervals[:, limit_index], intervals[:, 0])
        coef += shift - arm_fractions @ (coef - uncorrected_coef)
        return np.array([predict_mean(value) for value in coef])

    baseline_se = math.sqrt(
        outcome_type.estimate_marginal_variance(estimand, dataset, node.overall.summary)
    )
    differences = []
    for arm in range(1, dataset.arm_count):
        means = predict_arm_means(arm)
        difference, *limits = (
            float(values[arm] - values[0])
            for values in (means, predict_arm_means(arm, 1), predict_arm_means(arm, 2))
        )
        # The baseline is uncertain too, and approximately independent of the effect.
        change = predict_arm_means(arm, shift=_FINITE_DIFFERENCE_STEP) - means
        mean_change = float(change[dataset.arm].mean())
        sensitivity = float(change[arm] - change[0]) / mean_change if mean_change else None
        half_width = 0.0 if sensitivity is None else _CRITICAL_VALUE * baseline_se * sensitivity
        lower = difference - math.hypot(difference - min(limits), half_width)
        upper = difference + math.hypot(max(limits) - difference, half_width)
        interval = difference, lower, upper
        differences.append(StandardizedDifference(float(means[0]), float(means[arm]), interval))
    return differences


def estimate_nonparametric_difference(
    outcome_type: OutcomeType, estimand: Estimand, reference: GroupSummary, treated: GroupSummary
) -> Interval:
    """Return the unadjusted, model-free difference in `estimand` between two arms."""
    (reference_value, reference_variance), (treated_value, treated_variance) = (
        outcome_type.estimate_nonparametric(estimand, arm.summary) for arm in (reference, treated)
    )
    difference = treated_value - reference_value
    half_width = _CRITICAL_VALUE * math.sqrt(reference_variance + treated_variance)
    return difference, difference - half_width, difference + half_width


def _fit_mean_predictor(
    context: SearchContext, dataset: Dataset, outcome_type: OutcomeType, estimand: Estimand
) -> Callable[[float], float] | None:
    """Return the function from a treatment coefficient to the node's mean prediction."""
    likelihood = context.likelihood
    if estimand.kind not in likelihood.predictions:
        return None
    if not outcome_type.is_identified(estimand, dataset):
        return None
    hook_arguments = dataset.hook_arguments
    if dataset.strata is not None:  # a prediction model numbers its strata without gaps
        hook_arguments["strata"] = np.unique(dataset.strata, return_inverse=True)[1]
    model = try_fit_model(context, dataset, build_base_design(dataset))
    if model is None:
        return None
    coef = model.coef
    coef[model.independent_columns], prediction_model = likelihood.build_prediction_model(
        model.independent_design, model.fit, **hook_arguments
    )
    linear = dataset.covariates @ coef[: dataset.covariates.shape[1]]
    strata, weights = hook_arguments["strata"], dataset.weights
    if estimand.is_expensive and likelihood.effect_scale == "log":
        linear, strata, weights = _compress_by_interpolation(linear, strata, weights)
    times = None if estimand.time is None else np.array([estimand.time])

    def predict_mean(treatment_coef: float) -> float:
        predictions = likelihood.predict(
            prediction_model, linear + treatment_coef, estimand.kind, times, strata, dataset.outcome
        )
        return float(np.average(np.ravel(predictions), weights=weights))

    return predict_mean


def _compress_by_interpolation(
    linear: Array, strata: Array | None, weights: Array | None
) -> tuple[Array, Array | None, Array | None]:
    """Return grid points and weights with the same mean of any smooth function, to about 1e-9.

    Each row's weight is spread over four grid points by cubic Lagrange interpolation.
    """
    grid_index, x = np.divmod(linear / _GRID_STEP, 1)
    basis = [-x * (x - 1) * (x - 2) / 6, (x + 1) * (x - 1) * (x - 2) / 2]
    basis += [-(x + 1) * x * (x - 2) / 2, (x + 1) * x * (x - 1) / 6]
    keys = (grid_index + np.arange(-1, 3)[:, None]) + 1j * (0 if strata is None else strata)
    points, point_indices = np.unique(keys.ravel(), return_inverse=True)
    if len(points) >= len(linear):
        return linear, strata, weights
    row_weights = np.array(basis) * (1 if weights is None else weights)
    point_strata = None if strata is None else points.imag.astype(int)
    return points.real * _GRID_STEP, point_strata, np.bincount(point_indices, row_weights.ravel())
