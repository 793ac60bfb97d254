"""The compiled solver for log-likelihoods that are a sum over rows.

A likelihood's `Formulas` are called by address, so these kernels are compiled once for all
likelihoods. A *channel* is a parameter of a row's distribution: the linear predictor of an
equation, or an ancillary (scale, shape or dispersion) parameter. The parameter vector holds the
ancillary parameters, then each column's coefficient in each equation. The design is columns × rows,
and its first column is the intercept.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np

from liketree.numerics.batch_refit import Batch, narrow_each, refit_each
from liketree.numerics.jit import Array, compile_callback, helper, invoke_callback, kernel
from liketree.numerics.lanes import LANES, dot, load, store, total, where
from liketree.numerics.linalg import add_gram, linear_predictor, solve_newton_step
from liketree.numerics.newton import CONVERGED_DECREMENT, Climb, Stop, flatness, maximise_within

UNBOUNDED = 1e30  # the self-concordance constant of a likelihood that declares none
_MAX_VALID_RANGE = 4.5


class Rows(NamedTuple):
    """The input and output buffers of a `Formulas` function, which fills the last four.

    The *channels* are the linear predictors, then the ancillary parameters. Outputs are unweighted.

    Attributes:
        outcome: Outcome variables × rows.
        linear: The linear predictors, equations × rows.
        extras: The ancillary (scale, shape or dispersion) parameters.
        expected: Whether to compute the expected (Fisher) instead of the observed information.
        loglik: Each row's log-likelihood.
        score: Its first derivatives, channels × rows.
        information: Its negative second derivatives, channels × channels × rows. Fill only
            `[a, b]` for b ≤ a.
        steepness: The generalized self-concordance constants: the maximum change in the logarithm
            of a row's information per unit of any linear predictor, then per unit of each
            ancillary parameter. If they are not filled, the search refits every candidate.
    """

    outcome: Array
    linear: Array
    extras: Array
    expected: bool
    loglik: Array
    score: Array
    information: Array
    steepness: Array


class Formulas:
    """A decorator for the function that computes each row's log-likelihood and derivatives.

    Args:
        function: Takes a `Rows` and fills its outputs. numba compiles it on first use.
    """

    def __init__(self, function: Callable[[Rows], None]) -> None:
        self.function = function

    def __reduce__(self) -> tuple[Any, ...]:
        return Formulas, (self.function,)  # a compiled address is valid in one process only

    @cached_property
    def compiled(self) -> Any:
        """The compiled C callback. Its `address` is the value for `RowData.formulas`."""
        vector, matrix, tensor = (np.empty((1,) * ndim) for ndim in (1, 2, 3))
        prototype = Rows(matrix, matrix, vector, True, vector, matrix, tensor, vector)
        return compile_callback(self.function, numba.typeof(prototype))


class RowData(NamedTuple):
    """The data of a fit, with the likelihood's compiled derivatives. Arrays are C-contiguous.

    Attributes:
        formulas: The value of `Formulas.compiled.address`.
        outcome: Outcome variables × rows.
        offset: Added to the linear predictors, equations × rows.
        weights: Case weights.
        least_extras: For each ancillary parameter, the minimum starting value of a fit, to which a
            smaller absolute value is raised; or 0 for no constraint.
        has_expected: Whether covariances and score tests use the expected information.
    """

    formulas: int
    outcome: Array
    offset: Array
    weights: Array
    least_extras: Array
    has_expected: bool


@kernel
def allocate_rows(data: RowData, use_expected: bool) -> Rows:
    """Allocate the buffers for evaluating the likelihood on `data`."""
    equation_count, n = data.offset.shape
    ancillary_count = len(data.least_extras)
    self_concordance = np.empty(1 + ancillary_count)
    for c in range(1 + ancillary_count):
        self_concordance[c] = UNBOUNDED
    channel_count = equation_count + ancillary_count
    return Rows(
        data.outcome,
        np.empty((equation_count, n)),
        np.empty(ancillary_count),
        use_expected,
        np.empty(n),
        np.empty((channel_count, n)),
        np.empty((channel_count, channel_count, n)),
        self_concordance,
    )


@helper
def locate_parameter(parameter: int, equation_count: int, ancillary_count: int) -> tuple[int, int]:
    """Return the design column and the channel of the parameter with index `parameter`."""
    if parameter < ancillary_count:
        return 0, equation_count + parameter
    if equation_count == 1:  # an integer division costs as much as summing thirty rows
        return parameter - ancillary_count, 0
    coef_index = parameter - ancillary_count
    return coef_index // equation_count, coef_index % equation_count


@kernel
def evaluate_loglik(
    state: tuple[RowData, Rows], design: Array, coef: Array, score: Array, information: Array
) -> float:
    """Return the log-likelihood at `coef`, and fill `score` and `information`.

    The `Rows` of `state` receive each row's contributions, multiplied by its weight.
    """
    data, rows = state
    equation_count, n = rows.linear.shape
    ancillary_count = len(rows.extras)
    linear, row_score, row_information = rows.linear, rows.score, rows.information
    weights = data.weights
    for c in range(ancillary_count):
        rows.extras[c] = coef[c]
    for a in range(equation_count):
        linear_predictor(design, coef[ancillary_count + a :: equation_count], linear[a])
        for i in range(0, n, LANES):
            store(linear, (a, i), load(linear, (a, i)) + load(data.offset, (a, i)))
    invoke_callback(data.formulas, rows)

    loglik = 0.0
    gram = np.empty((len(design), len(design)))
    for i in range(0, n, LANES):
        weight = load(weights, (i,))
        weighted_loglik = weight * load(rows.loglik, (i,))
        store(rows.loglik, (i,), weighted_loglik)
        loglik += weighted_loglik
        for a in range(equation_count + ancillary_count):
            store(row_score, (a, i), weight * load(row_score, (a, i)))
            for b in range(a + 1):
                store(row_information, (a, b, i), weight * load(row_information, (a, b, i)))
    for q in range(len(coef)):
        j, a = locate_parameter(q, equation_count, ancillary_count)
        score[q] = dot(row_score[a], design[j])
        for c in range(min(ancillary_count, q + 1)):  # these parameters' column is all ones
            information[q, c] = information[c, q] = dot(
                row_information[max(a, equation_count + c), min(a, equation_count + c)], design[j]
            )
    for a in range(equation_count):
        for b in range(a + 1):
            gram[:] = 0.0
            add_gram(design, row_information[a, b], 1.0, gram)
            for j in range(len(design)):
                for k in range(len(design)):
                    q = ancillary_count + j * equation_count + a
                    r = ancillary_count + k * equation_count + b
                    information[q, r] = information[r, q] = gram[max(j, k), min(j, k)]
    return total(loglik)


@helper
def invalidate_large_range(predictor_range: Any) -> Any:
    """Replace a range r ≥ 4.5 by infinity, so that it gives no bound.

    Beyond 4.5, a term such as log(scale) can fall faster than its self-concordance constant allows.
    """
    return where(predictor_range < _MAX_VALID_RANGE, predictor_range, math.inf)


@helper
def _measure_step(
    state: tuple[RowData, Rows], design: Array, coef: Array, step: Array, predictor_changes: Array
) -> tuple[float, float]:
    """Return the length of `step`, and its range r, in which self-concordance weights each part.

    Both start from the largest change in a linear predictor or in the difference of two.
    """
    rows = state[1]
    equation_count, ancillary_count = len(rows.linear), len(rows.extras)
    max_change = min_change = linear_range = 0.0
    for a in range(equation_count):
        equation_step = step[ancillary_count + a :: equation_count]
        low, high = linear_predictor(design, equation_step, predictor_changes)
        low, high = min(low, 0.0), max(high, 0.0)
        linear_range = max(linear_range, max(high - min_change, max_change - low))
        max_change, min_change = max(max_change, high), min(min_change, low)
    step_length = linear_range
    predictor_range = linear_range * rows.steepness[0]
    for c in range(ancillary_count):
        step_length += 2.0 * abs(step[c]) / max(1.0, abs(coef[c]))
        predictor_range += abs(step[c]) * rows.steepness[1 + c]
    has_bound = rows.steepness[0] < UNBOUNDED
    return step_length, invalidate_large_range(predictor_range) if has_bound else math.inf


@kernel
def maximize_loglik(data: RowData, design: Array, coef: Array, factor: Array, stop: Stop) -> Climb:
    """Fit `coef` in place, as `maximise` does.

    After a fit to full precision, `factor` holds the expected information if `data` has one.
    """
    is_score_test = stop.decrement == math.inf
    for c in range(0 if is_score_test else len(data.least_extras)):
        coef[c] = max(abs(coef[c]), data.least_extras[c]) if data.least_extras[c] else coef[c]
    state = data, allocate_rows(data, is_score_test)
    optimum = maximise_within(evaluate_loglik, _measure_step, state, design, coef, factor, stop)
    if data.has_expected and stop.decrement == CONVERGED_DECREMENT:
        p = len(coef)
        score, information = np.empty(p), np.empty((p, p))
        state = data, allocate_rows(data, data.has_expected)
        tolerance = flatness(evaluate_loglik(state, design, coef, score, information))
        solve_newton_step(information, score, tolerance, factor, np.empty(p))
    return optimum


@kernel
def refit_batch(data: RowData, batch: Batch, requested: tuple[bool, bool, bool], out: Any) -> None:
    """Apply `refit_each` with `maximize_loglik`."""
    refit_each(maximize_loglik, data, batch, requested, out)


@kernel
def tighten_batch_gains(data: RowData, batch: Batch, lower_bound: float, gains: Array) -> float:
    """Apply `narrow_each` with `maximize_loglik`."""
    return narrow_each(maximize_loglik, data, batch, lower_bound, gains)
