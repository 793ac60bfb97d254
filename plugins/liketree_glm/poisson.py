"""Poisson regression, which is also the base class of the other count models."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaincinv, gammaln

import liketree
from liketree.numerics import Array, Formulas, Rows, lanes
from liketree_glm.family import Classes, Family, Outcome, compute_weighted_totals, refuse_unless


def _compute_row_derivatives(rows: Rows) -> None:
    """Fill loglik = yη − μ − log y!, score = y − μ and information = μ, where μ = exp η."""
    y = rows.outcome[0]
    log_factorial = rows.outcome[1]
    linear = rows.linear[0]
    loglik = rows.loglik
    score = rows.score[0]
    mean = rows.information[0, 0]
    for i in range(0, len(y), lanes.LANES):
        lanes.store(mean, (i,), lanes.exp(lanes.load(linear, (i,))))
    for i in range(len(y)):
        loglik[i], score[i] = y[i] * linear[i] - mean[i] - log_factorial[i], y[i] - mean[i]
    rows.steepness[0] = 1.0


class Poisson(Family):
    """Poisson regression of counts, with an optional exposure."""

    name = "poisson"
    optional_outcome = ("exposure",)
    role_types: ClassVar[dict[str, str]] = {"y": "count"}
    effect_name = "rate ratio"
    effect_scale = "log"
    predictions = ("mean", "rate")
    formulas = Formulas(_compute_row_derivatives)

    def start(self, outcome: Outcome, weights: Array | None, classes: Classes) -> list[float]:
        total_count, total_exposure = _sum_counts_and_exposure(outcome, weights)
        return [math.log((total_count or 1e-3) / total_exposure)]

    def arrange(self, outcome: Outcome, offset: Array) -> tuple[list[Array], Array]:
        if "exposure" in outcome:
            offset = offset + np.log(outcome["exposure"])
        return [outcome["y"], gammaln(outcome["y"] + 1)], offset

    @liketree.hookimpl
    def prepare(self, outcome: Outcome) -> None:
        if "exposure" in outcome:
            refuse_unless(outcome["exposure"] != 0, "exposure", "the exposure must be above 0")

    @liketree.hookimpl
    def summarize(self, outcome: Outcome, weights: Array | None = None) -> liketree.Summary:
        """Return the rate with its exact Poisson interval, widened for any overdispersion."""
        y = outcome["y"]
        total_count, total_exposure = _sum_counts_and_exposure(outcome, weights)
        rate = total_count / total_exposure
        residuals = y - rate * outcome.get("exposure", 1.0)
        rss, total_weight = compute_weighted_totals(residuals**2, weights)
        dispersion = None
        if total_count and total_weight > 1:
            dispersion = rss / total_count * total_weight / (total_weight - 1)

        variance_inflation = max(1.0, dispersion or 1.0)
        gamma_shapes = total_count / variance_inflation + np.arange(2)
        quantiles = gammaincinv(gamma_shapes, [0.025, 0.975])
        lower, upper = quantiles * variance_inflation / total_exposure
        lower = min(rate, lower) if total_count else 0.0

        name = "rate" if "exposure" in outcome else "mean"
        values = {
            "count": int(y.sum()),
            name: rate,
            f"{name}_lower": lower,
            f"{name}_upper": upper,
            "dispersion": dispersion,
        }
        point = liketree.Point(name.capitalize(), rate, float(lower), float(upper))
        return liketree.Summary(values, point=point)

    @liketree.hookimpl
    def prediction_model(
        self, outcome: Outcome, design: Array, fit: liketree.Fit, weights: Array | None = None
    ) -> dict[str, Any]:
        return super().prediction_model(outcome, design, fit) | {"exposed": "exposure" in outcome}

    @liketree.hookimpl
    def predict(
        self, model: dict[str, Any], linear: Array, kind: str, exposure: Array | None
    ) -> Array:
        with np.errstate(over="ignore"):
            rate = np.exp(model["intercept"][0] + linear)
        if kind == "rate" or not model["exposed"]:
            return rate
        if exposure is None:
            raise liketree.InputError(
                f"The exposure column is missing from the data, but kind={kind!r} requires it. "
                "Add the column, or use kind='rate'."
            )
        return rate * exposure


def _sum_counts_and_exposure(outcome: Outcome, weights: Array | None) -> tuple[float, float]:
    """Return the weighted totals of the counts and the exposure, which defaults to 1 per row."""
    total_count, total_exposure = compute_weighted_totals(outcome["y"], weights)
    if "exposure" in outcome:
        total_exposure, _ = compute_weighted_totals(outcome["exposure"], weights)
    return total_count, total_exposure
