"""The base class of the accelerated failure time models log(time) = x′β + σ·error.

The solver uses τ = 1/σ and γ = β/σ, in which the log-likelihood is concave. With the standardized
residual z = τ·log(time) − x′γ, an event contributes log τ + log f(z) and a censored row log S(z).
This is the likelihood of the log times, which does not depend on the unit of time.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

import liketree
from liketree.numerics import Array, Rows, helper
from liketree_glm import Classes, Family, Outcome, refuse_unless
from liketree_survival import check_times, kaplan_meier_summary


@helper
def fill_row_derivatives(
    rows: Rows, i: int, log_tau: float, loglik: float, score: float, information: float
) -> None:
    """Fill the log-likelihood, score and information of row `i` in (x′γ, τ) by the chain rule.

    `loglik` is log f(z) or log S(z), `score` is its derivative with respect to z, and
    `information` is its negative second derivative.
    """
    log_time, event, tau = rows.outcome[0, i], rows.outcome[1, i], rows.extras[0]
    rows.loglik[i] = event * log_tau + loglik
    rows.score[0, i], rows.score[1, i] = -score, event / tau + score * log_time
    rows.information[0, 0, i], rows.information[1, 0, i] = information, -information * log_time
    rows.information[1, 1, i] = event / (tau * tau) + information * log_time * log_time


@helper
def fill_self_concordance(rows: Rows, z_constant: float) -> None:
    """Fill `rows.steepness`, the self-concordance constants in x′γ and τ, from the one in z.

    The term log τ has the separate constant 3/τ.
    """
    max_abs_log_time = 0.0
    for log_time in rows.outcome[0]:
        max_abs_log_time = abs(log_time) if abs(log_time) > max_abs_log_time else max_abs_log_time
    tau_constant = max(z_constant * max_abs_log_time, 3 / rows.extras[0])
    rows.steepness[0] = z_constant
    rows.steepness[1] = tau_constant


class AcceleratedFailureTime(Family, ABC):
    """An accelerated failure time likelihood. A subclass defines the error distribution."""

    outcome = ("time", "event")
    effect_name = "time ratio"
    effect_scale = "log"
    predictions = ("median", "mean", "survival", "rmst")
    predicts_time = True  # a higher linear predictor means a later event
    least_extras = (0.0,)
    error_median: float

    @abstractmethod
    def compute_survival(self, z: Array) -> Array:
        """Return P(error > `z`)."""

    @abstractmethod
    def compute_log_partial_mean(self, z: Array | float, sigma: float) -> Array:
        """Return log E[exp(`sigma` × error) × 1(error <= `z`)]."""

    def start(self, outcome: Outcome, weights: Array | None, classes: Classes) -> list[float]:
        """Return the starting values of the intercept and τ."""
        log_time = np.log(outcome["time"])
        location = log_time.mean()
        # Overestimating σ is safe, because no row's residual is then far in a tail.
        sigma = max(log_time.std(), np.abs(log_time - location).max() / 6)
        return [location, 1 / sigma if sigma > 1e-12 else 1.0]

    def arrange(self, outcome: Outcome, offset: Array) -> tuple[list[Array], Array]:
        """Subtract `offset` from the log times, so that τ scales both."""
        return [np.log(outcome["time"]) - offset[0], outcome["event"]], np.zeros_like(offset)

    def report(self, parameters: Array) -> tuple[Array, Array]:
        """Convert `parameters` from (τ, γ) to (τ, β), and return the Jacobian as well."""
        tau = parameters[..., :1]
        reported_parameters = parameters / tau
        jacobian = np.eye(parameters.shape[-1]) / tau[..., None]
        jacobian[..., 0] = -reported_parameters / tau
        reported_parameters[..., 0] = tau[..., 0]
        jacobian[..., 0, 0] = 1.0
        return reported_parameters, jacobian

    @liketree.hookimpl
    def prepare(self, outcome: Outcome) -> None:
        """Reject a time of 0, whose logarithm is not finite."""
        refuse_unless(outcome["time"] != 0, "time", "this likelihood requires times above 0")

    @liketree.hookimpl
    def summarize(self, outcome: Outcome, weights: Array | None = None) -> liketree.Summary:
        """Summarize `outcome` by its Kaplan–Meier estimate."""
        return kaplan_meier_summary(outcome, weights)

    @liketree.hookimpl
    def predict(
        self, model: dict[str, Any], linear: Array, kind: str, times: Array | None
    ) -> Array:
        """Predict the median, mean or restricted mean time, or the survival probability."""
        check_times(kind, times, needed=kind not in ("median", "mean"))
        location = model["intercept"][0] + linear
        sigma = 1 / model["extras"][0]
        with np.errstate(over="ignore", divide="ignore"):  # leaves without events, and time 0
            if kind == "median":
                return np.exp(location + sigma * self.error_median)
            if times is None:
                return np.exp(location + self.compute_log_partial_mean(np.inf, sigma))
            z = (np.log(times) - location[:, None]) / sigma
            if kind == "survival":
                return self.compute_survival(z)
            partial_mean = np.exp(location[:, None] + self.compute_log_partial_mean(z, sigma))
            return partial_mean + times * self.compute_survival(z)
