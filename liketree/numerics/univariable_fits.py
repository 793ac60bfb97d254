"""Univariable screening: one model for each variable, which adds it to a common design."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from liketree.numerics.batch_refit import Batch
from liketree.numerics.jit import Array, helper, kernel, template
from liketree.numerics.linalg import standardise
from liketree.numerics.newton import CONVERGED_DECREMENT, Climb, Stop
from liketree.numerics.sweep import Refits

_MAX_BATCH_ELEMENT_COUNT = 1 << 15  # variables × rows that stay in the CPU cache


def screen_with(
    compiled: Callable[..., None], rows: Any, design: Array, columns: Array, per_unit: bool = True
) -> Refits:
    """Implement the `fit_each` hook: standardize the variables, fit them, and restore their scale.

    Args:
        compiled: The likelihood's kernel `compiled(rows, design, columns, out)`, which calls
            `screen_each`.
        rows: The likelihood's outcome data, passed to `compiled`.
        design: The common design, rows × columns.
        columns: Variables × rows, with NaN for missing values.
        per_unit: Whether a coefficient is an effect per unit of its variable. If False,
            coefficients are taken to be invariant to the variable's scale.

    Returns:
        The results for each variable. `df` is 0 for a constant variable.
    """
    refits = Refits.blank(len(columns), 1)
    _, mean, sd = compute_column_moments(columns)
    scale = np.where(sd > 0, sd, np.inf)[:, None]
    standardized = (columns - mean[:, None]) / scale
    out = (refits.lrt, refits.score, refits.coef, refits.cov)
    compiled(rows, standardise(design)[0], standardized, out)
    refits.df[:] = sd > 0
    if per_unit:
        refits.coef[:] /= scale
        refits.cov[:, 0] /= scale**2
    return refits


@kernel
def compute_column_moments(columns: Array) -> Array:
    """Compute the count, mean and standard deviation of each variable's non-missing values.

    `columns` is variables × rows, and the result is 3 × variables.
    """
    moments = np.empty((3, len(columns)))
    for j in range(len(columns)):
        column = columns[j]
        first_observed = 0
        while first_observed < len(column) - 1 and math.isnan(column[first_observed]):
            first_observed += 1
        observed_count = deviation_sum = squares = 0.0
        for i in range(len(column)):
            deviation = column[i] - column[first_observed]  # exactly zero for a constant column
            observed_count += deviation == deviation  # False for NaN
            deviation_sum += deviation if deviation == deviation else 0.0
        mean = column[first_observed] + deviation_sum / observed_count
        for i in range(len(column)):
            deviation = column[i] - mean
            squares += deviation * deviation if deviation == deviation else 0.0
        moments[0, j], moments[1, j] = observed_count, mean
        moments[2, j] = math.sqrt(squares / observed_count) if observed_count else 0.0
    return moments


@helper
def _find_batch_end(columns: Array, start: int) -> int:
    """Return the end of the consecutive variables with the missing rows of `columns[start]`."""
    stop = start + 1
    n = columns.shape[1]
    while stop < len(columns) and (stop - start) * n < _MAX_BATCH_ELEMENT_COUNT:
        mismatch_count = 0
        for i in range(n):
            mismatch_count += math.isnan(columns[stop, i]) != math.isnan(columns[start, i])
        if mismatch_count:
            break
        stop += 1
    return stop


@template
def screen_each(
    arrange: Callable[..., Any],
    climb: Callable[..., Climb],
    refit: Callable[..., None],
    rows: Any,
    design: Array,
    columns: Array,
    out: Any,
) -> None:
    """Fit `design` plus each variable, on that variable's complete rows. Call it from a `kernel`.

    Args:
        arrange: Compiled `arrange(rows, observed)`, which returns the likelihood's data with each
            row's weight multiplied by its entry of `observed`, 1.0 or 0.0.
        climb: The likelihood's optimizer; see `Solver.climb`.
        refit: The likelihood's kernel that calls `refit_each`; see `Solver.refit_each`.
        rows: Passed to `arrange`.
        design: The standardized common design, columns × rows.
        columns: The standardized variables × rows, with NaN for missing values.
        out: The arrays `(lrt, score, coef, cov)` of a `Refits`. `score` is not written.
    """
    p, n = design.shape
    lrt, score, coef, cov = out
    observed = np.ones(n)
    interaction_columns = np.ones((n, 1))
    full_precision = Stop(CONVERGED_DECREMENT, -math.inf, math.inf)
    full_coef = np.zeros(p)
    factor = np.empty((p, p))
    full_data = arrange(rows, observed)
    true = np.bool_(True)  # a literal has a different type, and would compile `refit` again
    full_loglik = climb(full_data, design, full_coef, factor, full_precision).upper
    stop = 0
    while stop < len(columns):
        start, stop = stop, _find_batch_end(columns, stop)
        values = np.empty((n, stop - start))
        observed_count = 0.0
        for i in range(n):
            observed[i] = not math.isnan(columns[start, i])
            observed_count += observed[i]
            for k in range(stop - start):
                values[i, k] = columns[start + k, i] if observed[i] else 0.0
        data, base_coef, loglik = full_data, full_coef.copy(), full_loglik
        if observed_count < n:
            data = arrange(rows, observed)
            loglik = climb(data, design, base_coef, factor, full_precision).upper
        is_independent = np.ones((stop - start, 1), np.bool_)
        batch = Batch(
            design, base_coef, 1, loglik, interaction_columns, False, values, is_independent, False
        )
        batch_out = lrt[start:stop], score[start:stop], coef[start:stop], cov[start:stop]
        refit(data, batch, (true, not true, true), batch_out)
