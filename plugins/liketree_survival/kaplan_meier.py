"""Kaplan–Meier curves and median survival times."""

import math
from typing import Any, cast

import numpy as np

import liketree
from liketree.numerics import Array, kernel
from liketree_survival.outcome import Outcome

_NORMAL_CRITICAL_VALUE = 1.959963984540054  # two-sided, 95%
_MEDIAN_TOLERANCE = 1.5e-8  # a survival probability this close to 0.5 is treated as 0.5


def kaplan_meier_summary(outcome: Outcome, weights: Array | None) -> liketree.Summary:
    """Summarize a survival outcome by its Kaplan–Meier estimate.

    The 95% confidence intervals use Greenwood's variance on the log scale.

    Args:
        outcome: Arrays by role, with "time", "event" and optionally "entry".
        weights: Frequency weight of each row, or None for unit weights.

    Returns:
        A summary with the survival curve and the values "events" (unweighted), "median",
        "median_lower" and "median_upper". A median is NaN if its curve stays above 0.5.
    """
    time = outcome["time"]
    event = outcome["event"]
    entry = outcome.get("entry", time[:0])
    weights = np.ones(len(time)) if weights is None else weights
    exit_order = np.argsort(time, kind="stable")
    entry_order = np.argsort(entry)

    table = np.empty((5, len(time)))
    has_censoring = np.empty(len(time), bool)
    first_column = _fill_survival_table(
        time, event, entry, weights, exit_order, entry_order, table, has_censoring
    )
    curves: tuple[Any, Any, Any, Any, Any] = tuple(table[:, first_column:])
    curve_times, survival, lower, upper, _ = curves
    values = {
        "events": int(np.count_nonzero(event)),
        "median": _find_median(curve_times, survival),
        "median_lower": _find_median(curve_times, lower),
        "median_upper": _find_median(curve_times, upper),
    }
    start_time = float(entry[entry_order[0]]) if len(entry) else 0.0
    steps = liketree.Steps("Survival", start_time, *curves, cast(Any, has_censoring[first_column:]))
    return liketree.Summary(values, steps=steps)


@kernel
def _fill_survival_table(
    time: Array,
    event: Array,
    entry: Array,
    weights: Array,
    exit_order: Array,
    entry_order: Array,
    table: Array,
    has_censoring: Array,
) -> int:
    """Compute S(t) = Π (1 − events / at risk) at each distinct exit time, in ascending order.

    `exit_order` and `entry_order` sort `time` and `entry` in ascending order. The rows of `table`
    (5 × rows) are the time, the survival probability, its lower and upper confidence limits, and
    the weight at risk. `table` and `has_censoring` are filled from the returned column to the end.
    """
    first_column = len(time)
    entry_count = len(entry)
    at_risk = 0.0
    # The backward pass stores the event weights in table[1], which the forward pass overwrites.
    for position in range(len(time) - 1, -1, -1):
        i = exit_order[position]
        if first_column == len(time) or time[i] != table[0, first_column]:
            first_column -= 1
            table[0, first_column], table[1, first_column] = time[i], 0.0
            has_censoring[first_column] = False
            while entry_count and entry[entry_order[entry_count - 1]] >= time[i]:
                entry_count -= 1
                at_risk -= weights[entry_order[entry_count]]
        at_risk += weights[i]
        table[1, first_column] += weights[i] * event[i]
        table[4, first_column] = at_risk
        has_censoring[first_column] |= event[i] == 0

    survival, variance, interval_factor = 1.0, 0.0, 1.0
    for k in range(first_column, len(time)):
        event_weight, at_risk = table[1, k], table[4, k]
        surviving = at_risk - event_weight if at_risk - event_weight >= 1e-9 * at_risk else 0.0
        if event_weight:
            survival *= surviving / at_risk
            variance += event_weight / (at_risk * surviving)
            interval_factor = math.exp(_NORMAL_CRITICAL_VALUE * math.sqrt(variance))
        table[1, k] = survival
        table[2, k] = survival / interval_factor if survival > 0 else math.nan
        table[3, k] = min(survival * interval_factor, 1.0) if survival > 0 else math.nan
    return first_column


@kernel
def _find_median(times: Array, curve: Array) -> float:
    """Return the first of the ascending `times` at which `curve` <= 0.5, or NaN if none.

    If `curve` equals 0.5 on an interval and then decreases, return the interval's midpoint.
    """
    crossing_time = math.nan
    for k in range(len(times)):
        if curve[k] < 0.5 + _MEDIAN_TOLERANCE and math.isnan(crossing_time):
            crossing_time = times[k]
        if curve[k] < 0.5 - _MEDIAN_TOLERANCE:
            return (crossing_time + times[k]) / 2
    return crossing_time
