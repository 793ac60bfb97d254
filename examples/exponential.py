"""A minimal likelihood plugin: the `fit` hook enables every rule, selection method and export."""

import numpy as np
import statsmodels.api as sm

import liketree


class Exponential:
    """Exponential survival times."""

    name = "exponential"
    outcome = ("time", "event")

    @liketree.hookimpl
    def fit(self, outcome: dict[str, np.ndarray], design: np.ndarray) -> liketree.Fit:
        """Fit the equivalent Poisson model, with the time as exposure."""
        result = sm.GLM(
            outcome["event"],
            np.column_stack([design, np.ones(len(design))]),
            family=sm.families.Poisson(),
            exposure=outcome["time"],
        ).fit()
        # The last parameter is the intercept, which `coef` and `cov` must omit.
        return liketree.Fit(
            loglik=result.llf, coef=result.params[:-1], cov=result.cov_params()[:-1, :-1]
        )


if __name__ == "__main__":
    tree = liketree.fit(
        liketree.datasets.load("gbsg"),
        likelihood=Exponential(),
        outcome={"time": "rfstime", "event": "status"},
        adjust=["hormon"],
        split_on=["meno", "grade", "nodes"],
    )
    print(tree)
