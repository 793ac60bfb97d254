"""The damped Newton–Raphson solver that all compiled likelihoods share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from liketree.numerics.gain_bounds import compute_lower_gain_factor, compute_upper_gain
from liketree.numerics.jit import Array, helper, template
from liketree.numerics.linalg import linear_predictor, solve_newton_step

CONVERGED_DECREMENT = 1e-16  # the coefficients are then accurate to 1e-8 standard errors
_MAX_EVALUATION_COUNT = 400


class Stop(NamedTuple):
    """The solver's termination criteria.

    Attributes:
        decrement: Convergence tolerance for the Newton decrement. With infinity, the solver
            evaluates the starting point only, and `Climb.decrement` is Rao's score statistic.
        below: Return as soon as the upper bound on the maximum log-likelihood is below this
            value. Valid only for likelihoods that satisfy the bound of docs/search.md.
        above: Return as soon as the lower bound on the maximum is above this value.
    """

    decrement: float = CONVERGED_DECREMENT
    below: float = -math.inf
    above: float = math.inf


class Climb(NamedTuple):
    """The result of an optimization. The two bounds are equal if the solver converged.

    Attributes:
        lower: Lower bound on the maximum log-likelihood.
        upper: Upper bound on the maximum log-likelihood; infinite if the solver failed.
        decrement: The Newton decrement score′ information⁻¹ score at the last accepted iterate.
    """

    lower: float
    upper: float
    decrement: float


@helper
def flatness(loglik: float) -> float:
    """Return the singularity tolerance for a fit with log-likelihood `loglik`.

    Information below the tolerance is rounding error, or belongs to a divergent coefficient.
    """
    return 1e-9 + 1e-14 * abs(loglik)


@template
def maximise(
    objective: Callable[..., float],
    data: Any,
    design: Array,
    coef: Array,
    factor: Array,
    stop: Stop,
) -> Climb:
    """Maximize a log-likelihood by Newton's method with step halving. Call it from a `kernel`.

    Args:
        objective: Compiled `objective(data, design, coef, score, information)`, which fills its
            last two arguments and returns the log-likelihood.
        data: Passed to `objective`.
        design: Columns × rows, each column on a scale near 1; see `standardise`.
        coef: Starting values, which are overwritten with the estimates.
        factor: Receives the information's L D L′ factorization at the last accepted iterate.
        stop: Termination criteria.

    Returns:
        Bounds on the maximum. `upper` is infinite if the solver did not converge.
    """
    return maximise_within(objective, _measure_step, data, design, coef, factor, stop)


@helper
def _measure_step(
    _data: Any, design: Array, _coef: Array, step: Array, predictor_changes: Array
) -> tuple[float, float]:
    """Return the range of step′ design, as both the step length and the range r."""
    minimum, maximum = linear_predictor(design, step, predictor_changes)
    return maximum - minimum, maximum - minimum


@template
def maximise_within(
    objective: Callable[..., float],
    measure: Callable[..., tuple[float, float]],
    data: Any,
    design: Array,
    coef: Array,
    factor: Array,
    stop: Stop,
) -> Climb:
    """Maximize a log-likelihood as `maximise` does, with a custom norm for the Newton step.

    Args:
        objective: As for `maximise`.
        measure: Compiled `measure(data, design, coef, step, buffer)`, where `buffer` has one float
            for each row. It returns the step's length, which limits the step size, and the range
            r of the bound in docs/search.md, which is infinite if no bound holds.
        data: Passed to `objective` and `measure`.
        design: As for `maximise`.
        coef: As for `maximise`.
        factor: As for `maximise`.
        stop: Termination criteria.

    Returns:
        Bounds on the maximum. `upper` is infinite if the solver did not converge.
    """
    p, n = len(coef), design.shape[1]
    score, step, information = np.empty(p), np.empty(p), np.empty((p, p))
    predictor_changes = np.empty(n)
    lower, upper = -math.inf, math.inf
    decrement = math.nan
    accepted_loglik = -math.inf
    step_size = 0.0
    trust_radius = 4.0
    divergent_step_count = 0
    for _ in range(_MAX_EVALUATION_COUNT):
        loglik = objective(data, design, coef, score, information)
        if not loglik >= accepted_loglik - 10.0 * flatness(accepted_loglik):
            if decrement < 1e3 * flatness(accepted_loglik) and step_size <= 1:
                # The remaining increase cannot be distinguished from rounding error.
                for j in range(p):
                    coef[j] -= step_size * step[j]
                lower = upper = accepted_loglik + decrement / 2
                break
            step_size *= 0.5
            for j in range(p):
                coef[j] -= step_size * step[j]
            continue
        accepted_loglik = loglik
        decrement = solve_newton_step(information, score, flatness(loglik), factor, step)
        step_length = predictor_range = 0.0
        if not (
            decrement <= CONVERGED_DECREMENT + 1e-20 * abs(loglik) or stop.decrement == math.inf
        ):
            step_length, predictor_range = measure(data, design, coef, step, predictor_changes)
        # A small decrement with a long step may indicate a plateau, not the maximum.
        if step_length == 0 or (decrement <= stop.decrement and step_length < 0.01):
            lower = upper = loglik + decrement / 2
            break
        # Limit early steps: a rare group's first step can overshoot to where information vanishes.
        step_size = min(1.0, trust_radius / step_length)
        # A divergent coefficient takes consecutive long steps with small decrements. Extrapolate
        # them, except in a fit to full precision, whose other coefficients that would perturb.
        divergent_step_count = (
            divergent_step_count + 1 if decrement < 0.5 and 0.7 < step_length < 4.0 else 0
        )
        if (
            divergent_step_count
            and divergent_step_count % 2 == 0
            and stop.decrement > CONVERGED_DECREMENT
        ):
            step_size = min(3.0 * divergent_step_count, 12.0)
        trust_radius *= 2.0
        for j in range(p):
            coef[j] += step_size * step[j]
        lower = loglik + compute_lower_gain_factor(predictor_range) * decrement / 2
        current_upper = loglik + compute_upper_gain(decrement, predictor_range) / 2
        if current_upper < stop.below or lower > stop.above:
            upper = current_upper
            break
    return Climb(lower, upper, decrement)
