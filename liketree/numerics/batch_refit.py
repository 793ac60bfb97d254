"""Compiled loops that fit the null and alternative models of each candidate in a batch."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from liketree.numerics.gain_bounds import ALTERNATIVE_UPPER, BOUND_TOLERANCE, ESTIMATE, NULL_LOWER
from liketree.numerics.jit import Array, helper, template
from liketree.numerics.linalg import invert
from liketree.numerics.newton import CONVERGED_DECREMENT, Climb, Stop

# A coefficient this far from its starting value may be divergent, and is not a safe warm start.
_MAX_WARM_START_DISTANCE = 5.0


class Batch(NamedTuple):
    """Candidates to refit, with the base model that they extend.

    Attributes:
        design: The base model's standardized design, columns × rows.
        coef: The base model's ancillary parameters, then each column's coefficient in each
            equation.
        equation_count: Number of linear predictors.
        loglik: The base model's maximum log-likelihood.
        interaction_columns: Rows × terms.
        main_effect_in_null: Whether the null model includes the first term, the indicator.
        indicators: Rows × candidates.
        is_independent: Candidates × terms; False for aliased terms.
        use_warm_start: Whether each candidate is similar enough to start from the previous fit.
    """

    design: Array
    coef: Array
    equation_count: int
    loglik: float
    interaction_columns: Array
    main_effect_in_null: bool
    indicators: Array
    is_independent: Array
    use_warm_start: bool


@helper
def _allocate_buffers(batch: Batch) -> tuple[Array, Array, Array, Array]:
    """Allocate the alternative model's design and factor, and both models' coefficients."""
    p, n = batch.design.shape
    term_count = batch.interaction_columns.shape[1]
    parameter_count = len(batch.coef) + term_count * batch.equation_count
    design = np.empty((p + term_count, n))
    for j in range(p):
        for i in range(n):
            design[j, i] = batch.design[j, i]
    null_coef = np.empty(len(batch.coef) + batch.main_effect_in_null * batch.equation_count)
    factor = np.empty((parameter_count, parameter_count))
    return design, factor, null_coef, np.empty(parameter_count)


@helper
def _write_candidate_terms(batch: Batch, k: int, design: Array) -> None:
    """Write candidate `k`'s terms into `design`. An aliased term is zero, so its step is zero."""
    for term in range(batch.interaction_columns.shape[1]):
        multiplier = 1.0 if batch.is_independent[k, term] else 0.0
        for i in range(design.shape[1]):
            design[len(batch.design) + term, i] = (
                multiplier * batch.indicators[i, k] * batch.interaction_columns[i, term]
            )


@helper
def _initialize_coef(coef: Array, start: Array, use_warm_start: bool) -> None:
    """Set `coef` to `start` padded with zeros, unless `use_warm_start` and `coef` is near that."""
    for j in range(len(coef)):
        use_warm_start = (
            use_warm_start
            and abs(coef[j] - (start[j] if j < len(start) else 0.0)) < _MAX_WARM_START_DISTANCE
        )
    if not use_warm_start:
        for j in range(len(coef)):
            coef[j] = start[j] if j < len(start) else 0.0


@template
def refit_each(
    climb: Callable[..., Climb], data: Any, batch: Batch, wanted: tuple[bool, bool, bool], out: Any
) -> None:
    """Compute exact statistics for each candidate of `batch`. Call it from a `kernel`.

    Args:
        climb: The likelihood's optimizer: a kernel `climb(data, design, coef, factor, stop)` that
            calls `maximise` with its objective.
        data: Passed to `climb`.
        batch: The candidates and the base model.
        wanted: Whether to compute the likelihood ratio statistic, the score statistic, and the
            coefficients with their covariance.
        out: The arrays `(lrt, score, coef, cov)` of a `Refits`. `coef` and `cov` receive the last
            `coef.shape[1]` coefficients. Results of fits that fail are not written.
    """
    refit_each_then(climb, _skip_postprocessing, None, data, batch, wanted, out)


@helper
def _skip_postprocessing(
    _context: Any, _data: Any, _fitted: Any, _requested: Any, _out: Any, _k: int
) -> None:
    pass


@template
def refit_each_then(
    climb: Callable[..., Climb],
    revise: Callable[..., None],
    context: Any,
    data: Any,
    batch: Batch,
    wanted: tuple[bool, bool, bool],
    out: Any,
) -> None:
    """Compute exact statistics as `refit_each` does, and post-process each candidate's results.

    Args:
        climb: As for `refit_each`.
        revise: Compiled `revise(context, data, fitted, wanted, out, k)`, which may modify the
            results of candidate k in `out`. `fitted` holds the alternative model's design, the
            null coefficients, the alternative coefficients and the alternative model's L D L′.
        context: Passed to `revise`.
        data: Passed to `climb` and `revise`.
        batch: The candidates and the base model.
        wanted: As for `refit_each`.
        out: As for `refit_each`.
    """
    needs_lrt, needs_score, needs_coef = wanted
    lrt, score, coef, cov = out
    design, factor, null_coef, alternative_coef = _allocate_buffers(batch)
    for k in range(len(lrt)):
        _write_candidate_terms(batch, k, design)
        use_warm_start = batch.use_warm_start and k > 0
        _initialize_coef(null_coef, batch.coef, use_warm_start)
        null_fit = Climb(batch.loglik, batch.loglik, 0.0)
        if batch.main_effect_in_null and (needs_lrt or needs_score):
            null_fit = climb(
                data,
                design[: len(batch.design) + 1],
                null_coef,
                factor,
                Stop(CONVERGED_DECREMENT, -math.inf, math.inf),
            )
        if null_fit.upper == math.inf:
            continue
        if needs_score:
            _initialize_coef(alternative_coef, null_coef, False)
            no_iteration = Stop(math.inf, -math.inf, math.inf)
            score[k] = climb(data, design, alternative_coef, factor, no_iteration).decrement
        if needs_lrt or needs_coef:
            _initialize_coef(alternative_coef, null_coef, use_warm_start)
            full_precision = Stop(CONVERGED_DECREMENT, -math.inf, math.inf)
            alternative_fit = climb(data, design, alternative_coef, factor, full_precision)
            if alternative_fit.upper == math.inf:
                continue
            if needs_lrt:
                lrt[k] = max(0.0, 2 * (alternative_fit.upper - null_fit.upper))
            for j in range(coef.shape[1]):
                coef[k, j] = alternative_coef[len(alternative_coef) - coef.shape[1] + j]
            invert(factor, cov[k])
        revise(context, data, (design, null_coef, alternative_coef, factor), wanted, out, k)


@template
def narrow_each(
    climb: Callable[..., Climb], data: Any, batch: Batch, floor: float, gains: Array
) -> float:
    """Tighten each candidate's bounds by Newton iterations that stop once it is eliminated.

    Call it from a `kernel`.

    Args:
        climb: As for `refit_each`.
        data: Passed to `climb`.
        batch: The candidates and the base model.
        floor: Lower bound on the best likelihood ratio statistic. A candidate is eliminated when
            its upper bound is below this value.
        gains: 3 × candidates, updated in place: an estimate of the statistic, an upper bound on
            the alternative model's gain, and a lower bound on the null model's gain.

    Returns:
        The maximum of `floor` and the lower bounds found for the candidates' statistics.
    """
    design, factor, null_coef, alternative_coef = _allocate_buffers(batch)
    use_warm_start = False
    for k in range(gains.shape[1]):
        cutoff = floor - BOUND_TOLERANCE * (3.0 + 0.3 * abs(gains[NULL_LOWER, k]) + abs(floor))
        if gains[ALTERNATIVE_UPPER, k] - gains[NULL_LOWER, k] < cutoff:
            continue
        _write_candidate_terms(batch, k, design)
        _initialize_coef(null_coef, batch.coef, use_warm_start)
        _initialize_coef(alternative_coef, batch.coef, use_warm_start)
        use_warm_start = batch.use_warm_start
        required_loglik = batch.loglik + (cutoff + gains[NULL_LOWER, k]) / 2
        alternative_stop = Stop(1e-9, required_loglik, math.inf)
        alternative_fit = climb(data, design, alternative_coef, factor, alternative_stop)
        gains[ALTERNATIVE_UPPER, k] = min(
            gains[ALTERNATIVE_UPPER, k], 2 * (alternative_fit.upper - batch.loglik)
        )
        if alternative_fit.upper < required_loglik or alternative_fit.upper == math.inf:
            continue
        null_fit = Climb(batch.loglik, batch.loglik, 0.0)
        if batch.main_effect_in_null:
            null_stop = Stop(1e-9, -math.inf, alternative_fit.upper - cutoff / 2)
            null_fit = climb(data, design[: len(batch.design) + 1], null_coef, factor, null_stop)
        gains[NULL_LOWER, k] = max(gains[NULL_LOWER, k], 2 * (null_fit.lower - batch.loglik))
        gains[ESTIMATE, k] = gains[ALTERNATIVE_UPPER, k] - gains[NULL_LOWER, k]
        floor = max(floor, 2 * (alternative_fit.lower - null_fit.upper))
    return floor
