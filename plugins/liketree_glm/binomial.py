"""Logistic regression."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

import liketree
from liketree.numerics import Array, Formulas, Rows, lanes
from liketree_glm.family import Classes, Family, Outcome, compute_weighted_totals

_Z_95 = 1.959963984540054  # normal quantile of a two-sided 95% confidence interval


def _compute_row_derivatives(rows: Rows) -> None:
    """Fill loglik = yη − log(1 + exp η), score = y − p and information = p(1 − p), p = expit(η).

    The terms are computed from exp(−|η|), the odds of the less probable class, which cannot
    overflow.
    """
    for i in range(0, len(rows.loglik), lanes.LANES):
        y = lanes.load(rows.outcome, (0, i))
        linear = lanes.load(rows.linear, (0, i))
        odds = lanes.exp(-abs(linear))
        p_major = 1.0 / (1.0 + odds)
        p_minor = odds * p_major
        class_error = y - lanes.where(linear > 0, 1.0, 0.0)
        lanes.store(rows.loglik, (i,), class_error * linear - lanes.log(1.0 + odds))
        lanes.store(rows.score, (0, i), class_error + lanes.where(linear > 0, p_minor, -p_minor))
        lanes.store(rows.information, (0, 0, i), p_minor * p_major)
    rows.steepness[0] = 1.0


class Binomial(Family):
    """Logistic regression of a binary response."""

    name = "binomial"
    role_types: ClassVar[dict[str, str]] = {"y": "binary"}
    effect_name = "odds ratio"
    effect_scale = "log"
    predictions = ("probability",)
    formulas = Formulas(_compute_row_derivatives)

    def start(self, outcome: Outcome, weights: Array | None, classes: Classes) -> list[float]:
        event_weight, total_weight = compute_weighted_totals(outcome["y"], weights)
        pseudocount = 1e-3 * total_weight
        odds = (event_weight + pseudocount) / (total_weight - event_weight + pseudocount)
        return [math.log(odds)]

    @liketree.hookimpl
    def summarize(self, outcome: Outcome, weights: Array | None = None) -> liketree.Summary:
        """Return the event count and the proportion with its Wilson score interval."""
        event_weight, total_weight = compute_weighted_totals(outcome["y"], weights)
        proportion = event_weight / total_weight
        lower, upper = _compute_wilson_interval(event_weight, total_weight)
        values = {
            "events": int(np.count_nonzero(outcome["y"])),
            "proportion": proportion,
            "proportion_lower": lower,
            "proportion_upper": upper,
        }
        point = liketree.Point("Proportion", proportion, lower, upper)
        return liketree.Summary(values, point=point)

    @liketree.hookimpl
    def predict(self, model: dict[str, Any], linear: Array) -> Array:
        return expit(model["intercept"][0] + linear)


def _compute_wilson_interval(event_weight: float, total_weight: float) -> tuple[float, float]:
    """Return the 95% Wilson score interval, which lies in [0, 1] and contains the proportion."""
    proportion = event_weight / total_weight
    variance = max(0.0, event_weight * (total_weight - event_weight)) / total_weight
    denominator = total_weight + _Z_95**2
    center = (event_weight + _Z_95**2 / 2) / denominator
    half_width = _Z_95 * math.sqrt(variance + _Z_95**2 / 4) / denominator
    lower = min(proportion, max(0.0, center - half_width))
    upper = max(proportion, min(1.0, center + half_width))
    return lower, upper
