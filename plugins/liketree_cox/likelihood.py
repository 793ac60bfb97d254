"""The hooks of the Cox likelihood."""

from typing import Any

import numpy as np

import liketree
from liketree.numerics import Array, Curvature, Refits, Stop, invert, screen_with, standardise
from liketree_cox import prediction
from liketree_cox.partial_likelihood import climb, compute_derivatives, screen_columns
from liketree_cox.proportional_hazards_test import compute_proportional_hazards_tests
from liketree_cox.sweep import CoxSweep, curvature_at
from liketree_survival import (
    Outcome,
    build_risk_sets,
    kaplan_meier_summary,
    merge_near_ties,
    timeline,
)


class Cox:
    """Cox proportional hazards, with strata, weights and delayed entry.

    Args:
        ties: Approximation for tied event times, "efron" or "breslow".

    Raises:
        InputError: `ties` is neither "efron" nor "breslow".
    """

    name = "cox"
    outcome = ("time", "event")
    optional_outcome = ("entry",)
    effect_name = "hazard ratio"
    effect_scale = "log"
    predictions = ("risk", "survival", "rmst")

    def __init__(self, ties: str = "efron") -> None:
        if ties not in ("efron", "breslow"):
            raise liketree.InputError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
        self._uses_efron = ties == "efron"

    @liketree.hookimpl
    def prepare(self, outcome: Outcome) -> Outcome:
        """Merge nearly tied times, and check that each row's time at risk remains positive."""
        merged_outcome = merge_near_ties(outcome)
        if "entry" in merged_outcome:
            is_empty_interval = merged_outcome["entry"] >= merged_outcome["time"]
            if is_empty_interval.any():
                reason = "entry must be before the exit time by more than a relative 1e-8"
                raise liketree.OutcomeError("entry", int(is_empty_interval.argmax()), reason)
        return merged_outcome

    @liketree.hookimpl
    def fit(
        self,
        outcome: Outcome,
        design: Array,
        weights: Array | None = None,
        strata: Array | None = None,
        start: Array | None = None,
    ) -> liketree.Fit:
        """Maximize the partial likelihood by Newton's method on standardized columns."""
        columns, scale = standardise(design)
        column_count = len(scale)
        coef = np.zeros(column_count) if start is None else start * scale
        information_factor = np.empty((column_count, column_count))
        cov = np.empty((column_count, column_count))
        risk_sets = build_risk_sets(outcome, weights, strata, self._uses_efron)
        optimum = climb(risk_sets, columns, coef, information_factor, Stop())
        invert(information_factor, cov)
        return liketree.Fit(
            optimum.lower,
            coef / scale,
            cov / np.outer(scale, scale),
            converged=optimum.upper < np.inf,
        )

    @liketree.hookimpl
    def derivatives(
        self,
        outcome: Outcome,
        design: Array,
        coef: Array,
        weights: Array | None = None,
        strata: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return the score and information at `coef`."""
        columns, scale = standardise(design)
        risk_sets = build_risk_sets(outcome, weights, strata, self._uses_efron)
        _, score, information = compute_derivatives(risk_sets, columns, coef * scale)
        return score * scale, information * np.outer(scale, scale)

    @liketree.hookimpl
    def sweep(
        self,
        outcome: Outcome,
        design: Array,
        groups: Array,
        shared: bool,
        weights: Array | None = None,
        strata: Array | None = None,
    ) -> CoxSweep | None:
        """Create the split search of a node, or return None if the null fit does not converge."""
        risk_sets = build_risk_sets(outcome, weights, strata, self._uses_efron)
        sweep = CoxSweep(risk_sets, design, groups, shared, strata)
        return sweep if sweep.converged else None

    @liketree.hookimpl
    def fit_each(
        self,
        outcome: Outcome,
        design: Array,
        columns: Array,
        weights: Array | None = None,
        strata: Array | None = None,
    ) -> Refits:
        """Fit one model per variable in `columns`, each adjusted for `design`."""
        endpoints = timeline(outcome, weights, strata, self._uses_efron)
        return screen_with(screen_columns, endpoints, design, columns)

    @liketree.hookimpl
    def risk_curvature(
        self,
        outcome: Outcome,
        linear: Array,
        weights: Array | None = None,
        strata: Array | None = None,
    ) -> Curvature | None:
        """Differentiate the partial log-likelihood with respect to `linear`."""
        risk_sets = build_risk_sets(outcome, weights, strata, self._uses_efron)
        return curvature_at(risk_sets, linear)

    @liketree.hookimpl
    def check_assumption(
        self,
        outcome: Outcome,
        design: Array,
        fit: liketree.Fit,
        terms: list[list[int]],
        weights: Array | None = None,
        strata: Array | None = None,
    ) -> liketree.Assumption:
        """Test each of `terms` for proportional hazards."""
        assert fit.coef is not None
        risk_sets = build_risk_sets(outcome, weights, strata, self._uses_efron)
        hint = "The likelihoods weighted_cox and concordance do not assume it."
        tests = compute_proportional_hazards_tests(outcome, risk_sets, design, fit.coef, terms)
        return liketree.Assumption("proportional hazards", hint, tests)

    @liketree.hookimpl
    def summarize(self, outcome: Outcome, weights: Array | None = None) -> liketree.Summary:
        """Summarize `outcome` by its Kaplan–Meier estimate."""
        return kaplan_meier_summary(outcome, weights)

    @liketree.hookimpl
    def prediction_model(
        self,
        outcome: Outcome,
        design: Array,
        fit: liketree.Fit,
        weights: Array | None = None,
        strata: Array | None = None,
    ) -> dict[str, Any]:
        """Estimate the baseline cumulative hazard of each stratum."""
        assert fit.coef is not None
        return prediction.build_prediction_model(
            outcome, design, fit.coef, weights, strata, self._uses_efron
        )

    @liketree.hookimpl
    def predict(
        self,
        model: dict[str, Any],
        linear: Array,
        kind: str,
        times: Array | None,
        strata: Array | None,
    ) -> Array:
        """Predict the relative risk, survival probability or restricted mean survival time."""
        return prediction.predict(model, linear, kind, times, strata)

    @liketree.hookimpl
    def risk(
        self,
        linear: Array,
        outcome: Outcome,
        weights: Array | None = None,
        strata: Array | None = None,
    ) -> float:
        """Return −2 × the partial log-likelihood, with risk sets built from `outcome` alone."""
        risk_sets = build_risk_sets(outcome, weights, strata, self._uses_efron)
        centered_linear = linear[None, :] - linear.mean()
        loglik, _, _ = compute_derivatives(risk_sets, centered_linear, np.ones(1))
        return -2 * loglik
