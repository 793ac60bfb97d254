"""Conversion of a concordance to the effect size of a simulated covariate."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

from liketree import validation
from liketree.errors import InputError
from liketree.numerics import Array
from liketree.simulation.hazards import WEIBULL_SCALE, HazardShape, evaluate_shape

_GRID_LIMIT = 6  # the covariate is discretized on [-6, 6]
_GRID_POINT_COUNT = 121
_TIME_STEP_COUNT = 2000


def effect_for(concordance: float, hazards: HazardShape = "proportional") -> float:
    """Compute the effect at which a single standard normal covariate has a given concordance.

    The concordance c′ is the large-sample limit of concordance regression without censoring. Under
    proportional hazards, the effect is the log odds of c′.

    Args:
        concordance: Target value of c′, from 0.1 to 0.9.
        hazards: Shape of the effect over time: "proportional", "diverging", "converging", or a
            function that maps an array of times to multipliers.

    Returns:
        The value to use in the `effects` argument of `survival`. It is negative if `concordance` is
        below 0.5.

    Raises:
        InputError: `concordance` is out of range or not attainable with `hazards`, or `hazards` is
            not a valid shape.

    Examples:
        >>> from liketree import simulation
        >>> round(simulation.effect_for(0.8), 2)
        1.39
    """
    if not 0.1 <= validation.validate_fraction("concordance", concordance) <= 0.9:
        raise InputError(f"concordance must be from 0.1 to 0.9, not {concordance!r}.")
    target_log_odds = abs(logit(concordance))
    grid = np.linspace(-_GRID_LIMIT, _GRID_LIMIT, _GRID_POINT_COUNT)
    differences = grid[:, None] - grid
    time_quantiles = (np.arange(_TIME_STEP_COUNT) + 0.5) / _TIME_STEP_COUNT
    multipliers = evaluate_shape(hazards, WEIBULL_SCALE * np.sqrt(-np.log1p(-time_quantiles)))
    if not target_log_odds:
        return 0.0

    def compute_expected_score(effect: float) -> float:
        """Compute the population score of concordance regression at `target_log_odds`."""
        event_mass = _compute_event_mass(grid, effect * multipliers)
        later_event_mass = event_mass[::-1].cumsum(axis=0)[::-1] - event_mass / 2
        pair_mass = event_mass.T @ later_event_mass
        return float((pair_mass * differences * expit(-target_log_odds * differences)).sum())

    max_effect = 4 * target_log_odds / max(np.abs(multipliers).mean(), 1e-9)
    if not compute_expected_score(max_effect) > 0:
        raise InputError(
            f"concordance={concordance} is not attainable with hazards={hazards!r}; "
            "expected a value closer to 0.5."
        )
    effect = brentq(compute_expected_score, 0, max_effect, xtol=1e-4)
    return math.copysign(effect, concordance - 0.5)


def _compute_event_mass(grid: Array, log_hazard_ratios: Array) -> Array:
    """Compute the joint distribution of event time and covariate value (time steps × `grid`).

    The covariate is standard normal, and the same fraction of the population fails in each step.
    `log_hazard_ratios` holds the effect per unit of the covariate in each step.
    """
    step_count = len(log_hazard_ratios)
    at_risk_mass = softmax(-(grid**2) / 2)
    event_mass = np.empty((step_count, len(grid)))
    for step, log_hazard_ratio in enumerate(log_hazard_ratios):
        remaining_step_count = step_count - step
        # Subtracting the maximum over the grid prevents overflow.
        relative_hazard = np.exp(log_hazard_ratio * grid - _GRID_LIMIT * abs(log_hazard_ratio))
        normalized_hazard = relative_hazard / (at_risk_mass @ relative_hazard)
        step_hazard = normalized_hazard * (1 - step / step_count) / remaining_step_count
        event_probability = -np.expm1(-step_hazard)
        rescaling = at_risk_mass.sum() / remaining_step_count / (at_risk_mass @ event_probability)
        event_mass[step] = at_risk_mass * event_probability * rescaling
        at_risk_mass = np.maximum(at_risk_mass - event_mass[step], 1e-300)
    return event_mass
