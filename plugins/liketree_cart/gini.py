"""Classification trees with the Gini criterion.

The row count times the Gini impurity equals the sum of squares of the class indicators about their
means. The impurity reduction is therefore the explained sum of squares of a linear regression,
which also defines the criterion when there are covariates or a treatment.
"""

from functools import cache
from typing import Any, ClassVar

import numpy as np

import liketree
from liketree.numerics import Array, LeastSquares, Regression
from liketree_cart.gini_sweep import GiniSweep
from liketree_glm import Classes, Outcome, likeliest, summarize_classes


class Gini:
    """Classification by the reduction in Gini impurity, as in CART."""

    name = "gini"
    outcome = ("y",)
    role_types: ClassVar[dict[str, str]] = {"y": "classes"}
    effect_name = "difference in share"
    predictions = ("class", "probability")
    chi_square = False

    @liketree.hookimpl
    def fit(
        self, outcome: Outcome, design: Array, classes: Classes, weights: Array | None = None
    ) -> liketree.Fit:
        """Regress the class indicators on `design`; `loglik` is −½ × the total impurity."""
        regression = Regression(design, _encode_indicators(outcome, classes)[:, 1:], weights)
        # The indicators sum to 1, so these are the first class's residuals up to their sign.
        reference_residuals = regression.residuals.sum(axis=0)
        impurity = regression.squares[1].sum() + reference_residuals @ reference_residuals
        cov = _compute_sandwich_covariance(regression, weights)
        equations = [f"class {name}" for name in classes[1:]]
        return liketree.Fit(-impurity / 2, regression.coef, cov, equations=equations)

    @liketree.hookimpl
    def derivatives(
        self,
        outcome: Outcome,
        design: Array,
        coef: Array,
        classes: Classes,
        weights: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return the score and information at `coef`, scaled by the residual precision matrix.

        Without covariates or treatment, the score statistic is then Pearson's chi-square.
        """
        raw_residuals = _encode_indicators(outcome, classes)[:, 1:] - design @ coef
        centered = Regression(design[:, :0], np.hstack([design, raw_residuals]), weights).residuals
        columns, residuals = np.split(centered, [design.shape[1]])
        total_weight = len(design) if weights is None else weights.sum()
        covariance = residuals @ residuals.T / total_weight
        precision = np.linalg.pinv(
            covariance * (np.abs(covariance) > 1e-20), rcond=1e-10, hermitian=True
        )
        return columns @ residuals.T @ precision, np.kron(columns @ columns.T, precision)

    @liketree.hookimpl
    def sweep(
        self,
        outcome: Outcome,
        design: Array,
        groups: Array,
        shared: bool,
        classes: Classes,
        weights: Array | None = None,
    ) -> GiniSweep:
        """Create the split search of a node."""
        responses = _build_orthonormal_contrasts(len(classes)).take(
            outcome["y"].astype(int), axis=0
        )
        return GiniSweep(LeastSquares(design, groups, weights, responses), shared)

    @liketree.hookimpl
    def summarize(
        self, outcome: Outcome, classes: Classes, weights: Array | None = None
    ) -> liketree.Summary:
        """Summarize `outcome` by its class proportions."""
        return summarize_classes(outcome, weights, classes)

    @liketree.hookimpl
    def prediction_model(
        self,
        outcome: Outcome,
        design: Array,
        fit: liketree.Fit,
        classes: Classes,
        weights: Array | None = None,
    ) -> dict[str, Any]:
        """Compute the intercept of each class after the first."""
        assert fit.coef is not None
        weights = np.ones(len(design)) if weights is None else weights
        class_weights = np.bincount(outcome["y"].astype(int), weights, len(classes))
        intercepts = (class_weights[1:] - weights @ design @ fit.coef) / class_weights.sum()
        return {"intercept": intercepts.tolist()}

    @liketree.hookimpl
    def predict(self, model: dict[str, Any], linear: Array, kind: str) -> Array:
        """Predict the most probable class, or the probability of each class."""
        # Column-major order makes each class's probabilities contiguous.
        probabilities = np.empty((1 + linear.shape[1], len(linear))).T
        probabilities[:, 1:] = linear + model["intercept"]
        probabilities[:, 0] = 1 - probabilities[:, 1:].sum(axis=1)
        if kind == "class":
            return likeliest(probabilities)
        probabilities[probabilities < 1e-12] = 0.0  # covariates can make a linear fit negative
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    @liketree.hookimpl
    def risk(self, model: dict[str, Any], linear: Array, outcome: Outcome) -> Array:
        """Return the zero-one loss of each row."""
        return self.predict(model, linear, "class") != outcome["y"]


def _encode_indicators(outcome: Outcome, classes: Classes) -> Array:
    return np.eye(len(classes)).take(outcome["y"].astype(int), axis=0)


@cache
def _build_orthonormal_contrasts(class_count: int) -> Array:
    """Encode the classes in `class_count` − 1 columns, at the same distances as indicators."""
    _, eigenvectors = np.linalg.eigh(np.eye(class_count) - 1 / class_count)
    return np.ascontiguousarray(eigenvectors[:, 1:])


def _compute_sandwich_covariance(regression: Regression, weights: Array | None) -> Array:
    """Estimate the covariance of the coefficients, allowing a different variance in each leaf.

    As in Wilson's interval, each leaf also receives the variance of four pseudo-observations with
    equal class probabilities, so that a pure leaf has a positive variance.
    """
    equation_count, row_count = regression.residuals.shape
    coef_count = len(regression.coef) * equation_count
    frequencies = 1.0 if weights is None else weights
    influence = regression.inverse @ regression.basis[1:]
    row_influence = influence[:, None] * (regression.residuals / np.sqrt(frequencies))
    row_influence = row_influence.reshape(coef_count, row_count)

    leverage = np.einsum("ji,ji->i", regression.basis, regression.basis)
    design_factor = (influence * (4 * leverage / frequencies)) @ influence.T
    uniform_probability = 1 / (equation_count + 1)
    class_covariance = uniform_probability * (np.eye(equation_count) - uniform_probability)
    pseudo_covariance = design_factor[:, None, :, None] * class_covariance[:, None]
    return row_influence @ row_influence.T + pseudo_covariance.reshape(coef_count, coef_count)
