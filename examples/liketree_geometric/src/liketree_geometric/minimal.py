"""The geometric likelihood with only the `fit` hook."""

import numpy as np
import statsmodels.api as sm

import liketree


class Geometric:
    """Attempts until a first success, with right censoring."""

    name = "geometric"
    outcome = ("attempts", "event")
    effect_name = "odds ratio"
    effect_scale = "log"

    @liketree.hookimpl
    def fit(self, outcome: dict[str, np.ndarray], design: np.ndarray) -> liketree.Fit:
        """Fit a logistic model of the success probability per attempt."""
        failure_counts = outcome["attempts"] - outcome["event"]
        response = np.column_stack([outcome["event"], failure_counts])
        design_with_intercept = np.column_stack([np.ones(len(design)), design])
        result = sm.GLM(response, design_with_intercept, sm.families.Binomial()).fit()
        return liketree.Fit(result.llf, result.params[1:], result.cov_params()[1:, 1:])
