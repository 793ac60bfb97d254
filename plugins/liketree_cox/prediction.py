"""Relative risk, survival probability and restricted mean survival time from a Cox model."""

from typing import Any

import numpy as np

from liketree.numerics import Array
from liketree_cox.partial_likelihood import compute_baseline_hazard
from liketree_survival import Outcome, build_risk_sets, check_times, curves_reaching

_MAX_CHUNK_ELEMENT_COUNT = 1 << 20


def build_prediction_model(
    outcome: Outcome,
    design: Array,
    coef: Array,
    weights: Array | None,
    strata: Array | None,
    efron: bool,
) -> dict[str, Any]:
    """Estimate each stratum's baseline cumulative hazard with the tie approximation of the fit.

    Returns:
        A dict whose keys are part of the saved format. "mean" and "top" are the mean and the
        maximum of the linear predictor. "curves" has the "end" of follow-up and, in "strata", each
        stratum's event times and its cumulative hazard at the maximum linear predictor.
    """
    risk_sets = build_risk_sets(outcome, weights, strata, efron)
    linear = design @ coef
    hazard = compute_baseline_hazard(risk_sets, linear - linear.max())
    stratum_starts = np.flatnonzero(risk_sets.steps == 0)[1:]
    times_by_stratum = np.split(risk_sets.times, stratum_starts)
    hazard_by_stratum = np.split(hazard, stratum_starts)
    # Index 0 of each stratum is its sentinel.
    stratum_curves = [
        [event_times[1:].tolist(), np.cumsum(stratum_hazard[1:]).tolist()]
        for event_times, stratum_hazard in zip(times_by_stratum, hazard_by_stratum, strict=True)
    ]
    return {
        "mean": float(np.average(linear, weights=weights)),
        "top": float(linear.max()),
        "curves": {"end": float(outcome["time"].max()), "strata": stratum_curves},
    }


def predict(
    model: dict[str, Any], linear: Array, kind: str, times: Array | None, strata: Array | None
) -> Array:
    """Predict one value per row for `kind` "risk", and rows × `times` for "survival" or "rmst"."""
    check_times(kind, times, needed=kind != "risk")
    if times is None:
        with np.errstate(over="ignore"):  # a row may be far outside the training range
            return np.exp(linear - model["mean"])
    curves = curves_reaching(model, kind, times)
    compute_values = _compute_survival if kind == "survival" else _compute_restricted_mean

    predictions = np.empty((len(linear), len(times)))
    for stratum, (event_times, event_cumulative_hazard) in enumerate(curves["strata"]):
        rows = np.arange(len(linear)) if strata is None else np.flatnonzero(strata == stratum)
        unique_linear, inverse = np.unique(linear[rows], return_inverse=True)
        risk = np.exp(np.minimum(unique_linear - model["top"], 500.0))
        knots = np.array([0.0, *event_times])
        cumulative_hazard = np.array([0.0, *event_cumulative_hazard])
        predictions[rows] = compute_values(risk, knots, cumulative_hazard, times)[inverse]
    return predictions


def _compute_survival(risk: Array, knots: Array, cumulative_hazard: Array, times: Array) -> Array:
    knot_indices = np.searchsorted(knots, times, side="right") - 1
    return np.exp(-np.outer(risk, cumulative_hazard[knot_indices]))


def _compute_restricted_mean(
    risk: Array, knots: Array, cumulative_hazard: Array, times: Array
) -> Array:
    """Integrate the survival curve of each value of `risk` from 0 to each of `times`."""
    knot_mask = knots <= times.max()
    boundaries = np.append(knots[knot_mask], np.inf)
    widths = np.diff(np.minimum(boundaries[:, None], times), axis=0)
    chunks = np.array_split(risk, 1 + len(risk) * len(widths) // _MAX_CHUNK_ELEMENT_COUNT)
    return np.vstack(
        [np.exp(np.outer(chunk, -cumulative_hazard[knot_mask])) @ widths for chunk in chunks]
    )
