"""The geometric likelihood with validation, weights, a summary, predictions and a risk."""

from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy.special import expit, log_expit
from scipy.stats import beta

import liketree

Array = np.ndarray
Outcome = dict[str, Array]


class GeometricHooks:
    """Hooks that do not depend on the fitting algorithm."""

    name = "geometric"
    outcome = ("attempts", "event")
    effect_name = "odds ratio"
    effect_scale = "log"
    predictions = ("probability",)

    @liketree.hookimpl
    def prepare(self, outcome: Outcome) -> None:
        """Check that every value of `outcome["attempts"]` is a positive integer."""
        is_invalid = (outcome["attempts"] < 1) | (outcome["attempts"] % 1 > 0)
        if is_invalid.any():
            row_index = int(is_invalid.argmax())
            raise liketree.OutcomeError("attempts", row_index, "expected a positive integer")

    @liketree.hookimpl
    def summarize(self, outcome: Outcome, weights: Array | None) -> liketree.Summary:
        """Estimate the success probability per attempt, with a 95% Jeffreys interval."""
        weights = np.ones(len(outcome["event"])) if weights is None else weights
        success_count = weights @ outcome["event"]
        attempt_count = weights @ outcome["attempts"]
        probability = success_count / attempt_count
        lower, upper = beta.interval(0.95, success_count + 0.5, attempt_count - success_count + 0.5)
        point = liketree.Point("Probability per attempt", probability, lower, upper)
        return liketree.Summary({"probability": probability}, point=point)

    @liketree.hookimpl
    def predict(self, model: dict[str, Any], linear: Array) -> Array:
        """Convert the linear predictor `linear` to the success probability per attempt."""
        return expit(model["intercept"][0] + linear)


class CompleteGeometric(GeometricHooks):
    """Attempts until a first success, with right censoring."""

    @liketree.hookimpl
    def fit(self, outcome: Outcome, design: Array, weights: Array | None) -> liketree.Fit:
        """Fit a logistic model of the success probability, with frequency `weights`."""
        failure_counts = outcome["attempts"] - outcome["event"]
        response = np.column_stack([outcome["event"], failure_counts])
        design_with_intercept = np.column_stack([np.ones(len(design)), design])
        family = sm.families.Binomial()
        result = sm.GLM(response, design_with_intercept, family, freq_weights=weights).fit()
        return liketree.Fit(
            result.llf,
            result.params[1:],
            result.cov_params()[1:, 1:],
            extras={"intercept": [result.params[0]]},
        )

    @liketree.hookimpl
    def prediction_model(self, fit: liketree.Fit, weights: Array | None) -> dict[str, Any]:
        """Return the intercept of `fit`, which `predict` and `risk` receive as `model`."""
        return dict(fit.extras)

    @liketree.hookimpl
    def risk(self, model: dict[str, Any], linear: Array, outcome: Outcome) -> Array:
        """Compute -2 times the log-likelihood of each row."""
        log_odds = model["intercept"][0] + linear
        return -2 * (outcome["event"] * log_odds + outcome["attempts"] * log_expit(-log_odds))
