"""Survival trees as Poisson trees on exponentially scaled time."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

import liketree
from liketree.numerics import Array, Regression, Sweep
from liketree_cart.rate_sweep import RateSweep
from liketree_cart.time_scale import build_baseline_curve, rescale_outcome
from liketree_glm import Classes, Family, Outcome, Poisson, refuse_unless
from liketree_survival import check_times, curves_reaching, kaplan_meier_summary

_POISSON_ROLES = ("y", "exposure")


class ExponentialScaling(Family):
    """Poisson trees on time rescaled by the cohort's cumulative hazard, as in CART."""

    name = "exp"
    outcome = ("time", "event")
    optional_outcome = ("entry",)
    effect_name = "hazard ratio"
    effect_scale = "log"
    predictions = ("rate", "survival")
    formulas = Poisson.formulas

    def start(self, outcome: Outcome, weights: Array | None, classes: Classes) -> list[float]:
        """Return the starting intercept of the Poisson model."""
        return Poisson().start(outcome, weights, classes)

    def arrange(self, outcome: Outcome, offset: Array) -> tuple[list[Array], Array]:
        """Replace log y! with −y, so that the risk of a row with y in {0, 1} is its deviance."""
        return [outcome["y"], -outcome["y"]], offset + np.log(outcome["exposure"])

    @liketree.hookimpl
    def prepare(self, outcome: Outcome, weights: Array | None = None) -> Outcome:
        """Reject a time of 0, and add the roles of the Poisson model to `outcome`."""
        refuse_unless(outcome["time"] != 0, "time", "this likelihood requires times above 0")
        return rescale_outcome(outcome, weights)

    @liketree.hookimpl
    def fit(
        self,
        outcome: Outcome,
        design: Array,
        weights: Array | None = None,
        classes: Classes = (),
        start: Array | None = None,
    ) -> liketree.Fit:
        """Fit the totals of each covariate pattern, and report the row-level log-likelihood."""
        patterns, totals = _aggregate_by_pattern(outcome, design, weights)
        fit = super().fit(totals, patterns, start=start)
        row_offset_term = _apply_weights(outcome["y"], weights) @ np.log(outcome["exposure"])
        pattern_offset_term = totals["y"] @ np.log(totals["exposure"])
        return replace(fit, loglik=fit.loglik + row_offset_term - pattern_offset_term)

    @liketree.hookimpl
    def sweep(
        self,
        outcome: Outcome,
        design: Array,
        groups: Array,
        shared: bool,
        weights: Array | None = None,
        classes: Classes = (),
    ) -> Sweep | None:
        """Create the split search of a node, in closed form if the null model is one rate."""
        create_generic_sweep = partial(super().sweep, outcome, design, groups, shared, weights)
        if design.size or shared or groups.any():
            return create_generic_sweep()
        events = _apply_weights(outcome["y"], weights)
        exposure = _apply_weights(outcome["exposure"], weights)
        return RateSweep(events, exposure, cache(create_generic_sweep))

    @liketree.hookimpl
    def summarize(self, outcome: Outcome, weights: Array | None = None) -> liketree.Summary:
        """Summarize `outcome` by its Kaplan–Meier estimate and its rate, shrunk toward 1."""
        summary = kaplan_meier_summary(outcome, weights)
        total_events = _apply_weights(outcome["y"], weights).sum()
        total_exposure = _apply_weights(outcome["exposure"], weights).sum()
        rate = (total_events + 1) / (total_exposure + 1)
        return replace(summary, values={**summary.values, "rate": rate})

    @liketree.hookimpl
    def prediction_model(
        self,
        outcome: Outcome,
        design: Array,
        fit: liketree.Fit,
        weights: Array | None = None,
        root: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Shrink the rates by refitting with one pseudo-event per leaf, at the root's rate.

        The pseudo-event is divided among a leaf's covariate patterns by their leverages, which
        sum to 1. The saved key "wait" is the root's exposure per event.
        """
        patterns, totals = _aggregate_by_pattern(outcome, design, weights)
        if root:
            exposure_per_event = root["wait"]
        else:
            exposure_per_event = float(totals["exposure"].sum() / (totals["y"].sum() or 1.0))
        basis = Regression(patterns, patterns[:, :0], totals["weight"]).basis
        leverage = np.einsum("ji,ji->i", basis, basis)
        augmented_totals = totals | {
            "y": totals["y"] + leverage,
            "exposure": totals["exposure"] + exposure_per_event * leverage,
        }
        shrunk_fit = super().fit(augmented_totals, patterns)
        model = super().prediction_model(outcome, design, shrunk_fit)
        model |= {"shrunk_coef": shrunk_fit.coef, "wait": exposure_per_event}
        # The model of a single node is used only by the `risk` hook, which needs no curves.
        return model if root else model | {"curves": build_baseline_curve(outcome)}

    @liketree.hookimpl
    def predict(
        self, model: dict[str, Any], linear: Array, kind: str, times: Array | None
    ) -> Array:
        """Predict the event rate relative to the cohort, or the survival probability."""
        check_times(kind, times, needed=kind != "rate")
        rate = np.exp(np.minimum(model["intercept"][0] + linear, 500.0))
        if times is None:
            return rate
        knots = curves_reaching(model, kind, times)["knots"]
        return np.exp(-np.outer(rate, np.interp(times, *knots)))


def _aggregate_by_pattern(
    outcome: Outcome, design: Array, weights: Array | None
) -> tuple[Array, Outcome]:
    """Return the distinct rows of `design` and their totals, which suffice for a Poisson fit."""
    weighted_outcome = {role: _apply_weights(outcome[role], weights) for role in _POISSON_ROLES}
    if not design.shape[1]:
        totals = {role: np.array([values.sum()]) for role, values in weighted_outcome.items()}
        return design[:1], totals | {"weight": np.ones(1)}

    row_hashes = design @ np.cos(np.arange(design.shape[1]))
    pattern_indices = pd.factorize(row_hashes)[0]
    representative_rows = np.empty(pattern_indices.max() + 1, int)
    representative_rows[pattern_indices] = np.arange(len(design))
    has_hash_collision = not all(
        np.array_equal(column[representative_rows][pattern_indices], column) for column in design.T
    )
    if has_hash_collision:
        pattern_indices = representative_rows = np.arange(len(design))
    totals = {
        role: np.bincount(pattern_indices, values) for role, values in weighted_outcome.items()
    }
    return design[representative_rows], totals | {"weight": np.bincount(pattern_indices, weights)}


def _apply_weights(values: Array, weights: Array | None) -> Array:
    return values * (1.0 if weights is None else weights)
