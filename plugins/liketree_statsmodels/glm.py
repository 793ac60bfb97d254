"""Adapter for statsmodels GLM families."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

import liketree
from liketree.numerics import Array
from liketree_glm import Classes, Outcome, refuse_unless
from liketree_statsmodels.model import ModelAdapter, get_ratio_name

_COUNT_FAMILIES = (families.Poisson, families.NegativeBinomial)


class GlmAdapter(ModelAdapter):
    """A statsmodels GLM family, with any dispersion estimated by maximum likelihood in each fit."""

    def __init__(
        self, family: Any, model_options: Mapping[str, Any], fit_options: Mapping[str, Any]
    ) -> None:
        super().__init__(GLM, {**model_options, "family": family}, fit_options)
        self._family = family
        self.name = type(family).__name__
        is_binary = isinstance(family, families.Binomial)
        is_count = isinstance(family, _COUNT_FAMILIES)
        has_log_link = type(family.link) is families.links.Log
        self._has_dispersion = not (is_binary or is_count)
        self.optional_outcome = ("exposure",) if has_log_link else ()
        self._set_response_type("binary" if is_binary else "count" if is_count else "number")
        self._set_effect("rate ratio" if is_count and has_log_link else get_ratio_name(family.link))

    @liketree.hookimpl
    def prepare(self, outcome: Outcome) -> None:
        super().prepare(outcome)
        if isinstance(self._family, families.Gamma | families.InverseGaussian):
            refuse_unless(outcome["y"] > 0, "y", "the response must be above 0")
        if isinstance(self._family, families.Tweedie):
            refuse_unless(outcome["y"] >= 0, "y", "the response must be at least 0")

    @liketree.hookimpl
    def fit(  # type: ignore[override]
        self, outcome: Outcome, design: Array, weights: Array | None = None, classes: Classes = ()
    ) -> liketree.Fit:
        return self._fit_model(outcome, design, classes, freq_weights=weights)

    def _extract_loglik_and_cov(self, model: Any, results: Any) -> tuple[float, Array]:
        cov = np.asarray(results.cov_params())
        if not results.converged:
            return np.nan, cov
        if not self._has_dispersion:
            return float(results.llf), cov

        # `results.llf` uses Pearson's dispersion estimate, so adding a column can decrease it.
        def compute_negative_loglik(log_dispersion: float) -> float:
            return -self._family.loglike(
                model.endog,
                results.mu,
                freq_weights=model.freq_weights,
                scale=np.exp(log_dispersion),
            )

        start = np.log(results.deviance / model.freq_weights.sum())
        optimum = minimize_scalar(compute_negative_loglik, bracket=(start - 0.1, start), tol=1e-6)
        return -float(optimum.fun), cov
