"""Normal linear regression, for which every split statistic has a closed form."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

import liketree
from liketree.numerics import (
    Array,
    Block,
    Bounds,
    LeastSquares,
    Projection,
    Refits,
    Regression,
    Sweep,
    kernel,
)
from liketree_glm.family import Outcome, compute_weighted_totals


class Gaussian:
    """Normal linear regression with a common variance within each node."""

    name = "gaussian"
    outcome = ("y",)
    effect_name = "mean difference"
    predictions = ("mean",)

    @liketree.hookimpl
    def fit(self, outcome: Outcome, design: Array, weights: Array | None = None) -> liketree.Fit:
        regression = Regression(design, outcome["y"][:, None], weights)
        (total_sum_of_squares,), (rss,) = regression.squares.tolist()
        rss = max(rss, _compute_minimum_rss(total_sum_of_squares))
        total_weight = _compute_total_weight(design, weights)
        residual_df = total_weight - design.shape[1] - 1
        variance = rss / residual_df if residual_df > 0 else np.nan
        return liketree.Fit(
            loglik=-total_weight / 2 * (math.log(2 * math.pi * rss / total_weight) + 1),
            coef=regression.coef[:, 0],
            cov=variance * regression.inverse @ regression.inverse.T,
            residual_df=residual_df,
        )

    @liketree.hookimpl
    def derivatives(
        self, outcome: Outcome, design: Array, coef: Array, weights: Array | None = None
    ) -> tuple[Array, Array]:
        # Residuals from the intercept-only model are the centered, weighted columns.
        columns = np.column_stack([outcome["y"], design])
        centered = Regression(design[:, :0], columns, weights).residuals
        y, x = centered[0], centered[1:]
        residuals = y - coef @ x
        rss = max(residuals @ residuals, _compute_minimum_rss(y @ y))
        precision = _compute_total_weight(design, weights) / rss
        return precision * x @ residuals, precision * x @ x.T

    @liketree.hookimpl
    def sweep(
        self,
        outcome: Outcome,
        design: Array,
        groups: Array,
        shared: bool,
        weights: Array | None = None,
    ) -> GaussianSweep:
        return GaussianSweep(outcome["y"], design, groups, shared, weights)

    @liketree.hookimpl
    def summarize(self, outcome: Outcome, weights: Array | None = None) -> liketree.Summary:
        """Return the mean, the standard deviation and the box plot percentiles."""
        y = outcome["y"]
        deviations = y - y[0]  # exactly zero for a constant response
        deviation_sum, total_weight = compute_weighted_totals(deviations, weights)
        deviations -= deviation_sum / total_weight
        sum_of_squares = deviations @ (deviations if weights is None else deviations * weights)
        values = {
            "mean": y[0] + deviation_sum / total_weight,
            "sd": math.sqrt(sum_of_squares / (total_weight - 1)) if total_weight > 1 else None,
        }
        return liketree.Summary(values, box=liketree.Box.from_values(y, weights))

    @liketree.hookimpl
    def prediction_model(
        self, outcome: Outcome, design: Array, fit: liketree.Fit, weights: Array | None = None
    ) -> dict[str, Any]:
        assert fit.coef is not None
        return {"intercept": float(np.average(outcome["y"] - design @ fit.coef, weights=weights))}

    @liketree.hookimpl
    def predict(self, model: dict[str, Any], linear: Array) -> Array:
        return model["intercept"] + linear

    @liketree.hookimpl
    def risk(self, model: dict[str, Any], linear: Array, outcome: Outcome) -> Array:
        """Return each row's squared error.

        −2 loglik is unsuitable: it shifts with the unit of the response and can be negative.
        """
        return (outcome["y"] - self.predict(model, linear)) ** 2


class GaussianSweep(Sweep):
    """Exact split statistics from the sum of squares explained by each candidate's terms."""

    def __init__(
        self,
        y: Array,
        design: Array,
        groups: Array,
        main_effect_in_null: bool,
        weights: Array | None,
    ) -> None:
        self._least_squares = LeastSquares(design, groups, weights, y[:, None])
        base_model = self._least_squares.base
        self._features = self._least_squares.features(base_model.residuals.T)
        (total_sum_of_squares,), (self._base_rss,) = base_model.squares.tolist()
        self._minimum_rss = _compute_minimum_rss(total_sum_of_squares)
        self._total_weight = _compute_total_weight(design, weights)
        self._residual_df = self._total_weight - design.shape[1] - 1
        self._first_tested_index = int(main_effect_in_null)

    def bounds(self, block: Block) -> Bounds:
        _, coordinates = self._project_residuals(block)
        null_rss, alternative_rss = self._compute_rss(coordinates)
        lrt = self._total_weight * np.log(null_rss / alternative_rss)
        return Bounds(lrt, lrt + 1e-6 * (1 + lrt))

    def refit(self, block: Block, statistics: Collection[str]) -> Refits:
        projection, coordinates = self._project_residuals(block)
        null_rss, alternative_rss = self._compute_rss(coordinates)
        is_estimable = projection.kept
        is_tested_estimable = is_estimable[:, self._first_tested_index :]
        refits = Refits.blank(len(block), is_tested_estimable.shape[1])
        refits.lrt[:] = self._total_weight * np.log(null_rss / alternative_rss)
        refits.score[:] = self._total_weight * (1 - alternative_rss / null_rss)
        refits.df[:] = is_tested_estimable.sum(axis=1)
        if "wald" in statistics or "coef" in statistics:
            whitening = projection.whitening[:, :, self._first_tested_index :]
            residual_df = self._residual_df - is_estimable.sum(axis=1)
            variance = alternative_rss / np.where(residual_df > 0, residual_df, np.nan)
            coef = np.einsum("kja,kj->ka", whitening, coordinates)
            refits.coef[:] = np.where(is_tested_estimable, coef, np.nan)
            refits.cov[:] = np.einsum("k,kja,kjb->kab", variance, whitening, whitening)
        return refits

    def _project_residuals(self, block: Block) -> tuple[Projection, Array]:
        """Return each candidate's orthonormal terms and the base residuals' coordinates on them."""
        projection = self._least_squares.project(block)
        return projection, projection.coordinates(self._features).reshape(len(block), -1)

    def _compute_rss(self, coordinates: Array) -> Array:
        """Return the null and alternative residual sums of squares, shape (2, candidate_count)."""
        rss = np.empty((2, len(coordinates)))
        _fill_rss(coordinates, self._first_tested_index, self._base_rss, self._minimum_rss, rss)
        return rss


@kernel
def _fill_rss(
    coordinates: Array, first_tested_index: int, base_rss: float, minimum_rss: float, out: Array
) -> None:
    """Fill `out` (2, candidates) with max(`base_rss` − Σ coordinates², `minimum_rss`).

    `coordinates` has shape (candidates, terms). Row 0 of `out` (null model) sums the terms before
    `first_tested_index`, and row 1 (alternative model) sums all terms.
    """
    for k in range(len(coordinates)):
        rss = out[0, k] = base_rss
        for term_index in range(coordinates.shape[1]):
            rss -= coordinates[k, term_index] ** 2
            out[0, k] = rss if term_index < first_tested_index else out[0, k]
        out[0, k] = max(out[0, k], minimum_rss)
        out[1, k] = max(rss, minimum_rss)


def _compute_total_weight(design: Array, weights: Array | None) -> float:
    return len(design) if weights is None else float(weights.sum())


def _compute_minimum_rss(total_sum_of_squares: float) -> float:
    """Return the lower limit on the RSS that keeps the log-likelihood of a perfect fit finite."""
    return max(1e-12 * total_sum_of_squares, 1e-200)
