"""Survival times with constant, increasing or decreasing effects, after Dunkler et al. (2010).

This is the permutational algorithm of MacKenzie and Abrahamowicz (2002). Event times are drawn from
a Weibull distribution with shape 2 and scale 2. In ascending order, each time is assigned to a row
still at risk, with probability proportional to the row's hazard at that time. Effects therefore
determine the order of events, but not the marginal survival curve.
"""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import erf

from liketree import validation
from liketree.data.columns import as_numbers, get_column, validate_cells
from liketree.errors import InputError, format_value_list
from liketree.io.dispatch import read_table
from liketree.numerics import Array
from liketree.simulation.hazards import WEIBULL_SCALE, HazardShape, evaluate_shape

_MAX_ROW_COUNT = 50_000  # assigning the event times is quadratic in the row count


def survival(
    data: Any,
    effects: Mapping[str, float],
    hazards: HazardShape | Mapping[str, HazardShape] = "proportional",
    *,
    censored: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate right-censored survival times for a table of covariates.

    A column's log hazard ratio at time t is its effect multiplied by its shape at t. For any
    effects, the marginal distribution of event times is Weibull with shape 2 and scale 2.

    Args:
        data: Table of covariates, or the path of one, with at most 50,000 rows.
        effects: Log hazard ratio per unit, by column name. These columns must be numeric and have
            no missing values.
        hazards: Shape of the effects over time: "proportional", "diverging", "converging", or a
            function that maps an array of times to multipliers. A mapping with the same keys as
            `effects` sets a shape for each column.
        censored: Expected fraction of censored rows, from 0 to 0.99. Censoring times are uniform.
        seed: Random seed.

    Returns:
        A new table with the columns of `data`, `time`, and `event` (1 for an event, 0 if censored).

    Raises:
        InputError: `data` is empty, is too large or already has a `time` or `event` column; a
            column in `effects` is absent, non-numeric or incomplete; or another argument is
            invalid.

    Examples:
        >>> from liketree import simulation
        >>> genes = simulation.expression(100, 2)
        >>> table = simulation.survival(genes, {"gene1": 0.5}, "converging", censored=0.3)
        >>> list(table.columns)
        ['gene1', 'gene2', 'time', 'event']
    """
    table = read_table(data).frame
    row_count = len(table)
    rng = np.random.default_rng([validation.validate_integer("seed", seed, 0), 1])
    if conflicting_names := [name for name in ("time", "event") if name in table.columns]:
        raise InputError(
            f"The data already have {format_value_list(conflicting_names)}; "
            "expected no column named 'time' or 'event'."
        )
    if not 0 < row_count <= _MAX_ROW_COUNT:
        raise InputError(f"data must have from 1 to {_MAX_ROW_COUNT:,} rows, not {row_count:,}.")
    follow_up_end = _compute_follow_up_end(
        validation.validate_nonnegative("censored", censored, 0.99)
    )

    sorted_times = np.sort(WEIBULL_SCALE * rng.weibull(2, row_count))
    linear_predictors, multipliers = _group_effects_by_shape(table, effects, hazards, sorted_times)
    event_times = _assign_event_times(rng, sorted_times, linear_predictors, multipliers)
    censoring_times = follow_up_end * (1 - rng.random(row_count))
    outcome = {
        "time": np.minimum(event_times, censoring_times),
        "event": (event_times <= censoring_times).astype(int),
    }
    return pd.concat([table, pd.DataFrame(outcome, table.index)], axis=1)


def _assign_event_times(
    rng: np.random.Generator, sorted_times: Array, linear_predictors: Array, multipliers: Array
) -> Array:
    """Assign each of `sorted_times` to a row at risk, and return the times in row order.

    `linear_predictors` (shapes × rows) is overwritten. `multipliers` is times × shapes.
    """
    row_count = len(sorted_times)
    at_risk_rows = np.arange(row_count)
    event_times = np.empty(row_count)
    for time_index, time in enumerate(sorted_times):
        at_risk_count = row_count - time_index
        log_hazard = multipliers[time_index] @ linear_predictors[:, :at_risk_count]
        cumulative_weights = np.exp(log_hazard - log_hazard.max()).cumsum()
        index = cumulative_weights.searchsorted(rng.random() * cumulative_weights[-1])
        event_times[at_risk_rows[index]] = time
        # Replace the selected row with the last one, so that the risk set stays a prefix.
        at_risk_rows[index] = at_risk_rows[at_risk_count - 1]
        linear_predictors[:, index] = linear_predictors[:, at_risk_count - 1]
    return event_times


def _group_effects_by_shape(
    table: pd.DataFrame, effects: Any, hazards: Any, times: Array
) -> tuple[Array, Array]:
    """Return each distinct shape's linear predictor and its multipliers at `times`.

    The arrays are shapes × rows and times × shapes.
    """
    if not isinstance(effects, Mapping):
        raise InputError(f"effects must be a dict such as {{'age': 0.5}}, not {effects!r}.")
    shape_by_column = hazards if isinstance(hazards, Mapping) else dict.fromkeys(effects, hazards)
    if unmatched_names := shape_by_column.keys() ^ effects.keys():
        raise InputError(
            "effects and hazards must name the same columns, but only one of them names "
            f"{format_value_list(unmatched_names)}."
        )
    # A single shape is validated even if `effects` is empty.
    shapes = list(dict.fromkeys(hazards.values())) if isinstance(hazards, Mapping) else [hazards]
    multipliers = np.reshape([evaluate_shape(shape, times) for shape in shapes], (-1, len(times))).T
    linear_predictors = np.zeros((len(shapes), len(table)))
    for name, effect in effects.items():
        if not (isinstance(effect, numbers.Real) and math.isfinite(effect)):
            raise InputError(f"The effect of {name!r} must be a finite number, not {effect!r}.")
        values = as_numbers(get_column(table, name)).values
        validate_cells(table[name], np.isnan(values), "a column with an effect cannot be missing")
        linear_predictors[shapes.index(shape_by_column[name])] += float(effect) * values
    return linear_predictors, multipliers


def _compute_follow_up_end(censored_fraction: float) -> float:
    """Find the upper limit of uniform censoring times that gives `censored_fraction`."""
    if not censored_fraction:
        return math.inf

    def compute_residual(end_time: float) -> float:
        # The censored fraction is the mean of the survival function over [0, end_time].
        survival_integral = WEIBULL_SCALE * math.sqrt(math.pi) / 2 * erf(end_time / WEIBULL_SCALE)
        return float(survival_integral / end_time - censored_fraction)

    return float(brentq(compute_residual, 1e-3, 2 / censored_fraction))
