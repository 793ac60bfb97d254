"""Exponential scaling: the transformation of time to the whole cohort's cumulative hazard."""

from typing import Any

import numpy as np

from liketree.numerics import Array
from liketree_glm import Outcome


def rescale_outcome(outcome: Outcome, weights: Array | None) -> Outcome:
    """Add the roles of a Poisson model on the cumulative hazard scale to `outcome`.

    "hazard" is the cumulative hazard at exit, "exposure" is its increase from entry to exit, and
    "y" is the event indicator. The hazard is piecewise constant, with knots at the earliest entry,
    at each event time except the last, and at the maximum time.
    """
    time, event = outcome["time"], outcome["event"]
    weights = np.ones(len(time)) if weights is None else weights
    entry = outcome.get("entry", np.zeros(1))
    knots = np.concatenate([[entry.min()], np.unique(time[event > 0])[:-1], [time.max()]])

    person_time = _compute_person_time(knots, time, weights)
    if "entry" in outcome:
        person_time -= _compute_person_time(knots, entry, weights)
    event_totals = np.bincount(np.searchsorted(knots, time) - 1, weights * event, len(person_time))
    cumulative_hazard = np.append(0.0, np.cumsum(event_totals * np.diff(knots) / person_time))
    exit_hazard = np.interp(time, knots, cumulative_hazard)
    entry_hazard = np.interp(entry, knots, cumulative_hazard)
    exposure = np.maximum(exit_hazard - entry_hazard, 1e-15 * exit_hazard)
    return outcome | {"hazard": exit_hazard, "exposure": exposure, "y": event}


def _compute_person_time(knots: Array, end_times: Array, weights: Array) -> Array:
    """Sum the weighted time in each interval of `knots`, from the first knot to `end_times`."""
    interval_count = len(knots) - 1
    intervals = np.maximum(np.searchsorted(knots, end_times) - 1, 0)
    ending_weight = np.bincount(intervals, weights, interval_count)
    continuing_weight = np.cumsum(ending_weight[::-1])[::-1] - ending_weight
    partial_time = np.bincount(intervals, weights * (end_times - knots[intervals]), interval_count)
    return continuing_weight * np.diff(knots) + partial_time


def build_baseline_curve(outcome: Outcome) -> dict[str, Any]:
    """Return the "knots" (times, cumulative hazards) of a piecewise linear curve, and its "end".

    `outcome` is a result of `rescale_outcome`.
    """
    time = outcome["time"]
    rows = np.flatnonzero((outcome["event"] > 0) | (time == time.max()))
    rows = rows[np.argsort(time[rows], kind="stable")]
    start_time = outcome["entry"].min() if "entry" in outcome else 0.0
    knots = [np.append(start_time, time[rows]), np.append(0.0, outcome["hazard"][rows])]
    return {"knots": knots, "end": float(time.max())}
