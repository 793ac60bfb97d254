"""A fitted model with Wald inference, in which aliased and divergent coefficients are marked."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from liketree.data.dataset import Dataset
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.results import Fit
from liketree.model.divergence import DivergenceDetector
from liketree.numerics import Array, Span

MIN_SIZE_PER_COEFFICIENT = 3  # events, or rows; with fewer, a fit can be perfect by chance


@dataclass(frozen=True)
class FittedModel:
    """The fit of a design matrix without its aliased columns.

    Attributes:
        design: The full design matrix, as rows × columns.
        independent_columns: The ascending indices of the columns that are not aliased.
        independent_design: The columns of `design` at those indices.
        fit: The result of the `fit` hook for `independent_design`.
    """

    design: Array
    independent_columns: Array
    independent_design: Array
    fit: Fit

    @classmethod
    def fit_design(cls, likelihood: Likelihood, dataset: Dataset, design: Array) -> FittedModel:
        """Fit the independent columns of `design`, or raise FitError if `likelihood` fails."""
        independent_columns = Span(design, dataset.strata).kept
        is_full_rank = len(independent_columns) == design.shape[1]
        independent_design = design if is_full_rank else design[:, independent_columns]
        fit = likelihood.fit(independent_design, **dataset.hook_arguments)
        return cls(design, independent_columns, independent_design, fit)

    @property
    def coef(self) -> Array:
        """The coefficients of the full design, as columns or columns × equations; 0 if aliased."""
        assert self.fit.coef is not None
        coef = np.zeros((self.design.shape[1], *self.fit.coef.shape[1:]))
        coef[self.independent_columns] = self.fit.coef
        return coef

    def get_estimates(
        self, divergence: DivergenceDetector, column_variance: Array | float
    ) -> tuple[Array, Array]:
        """Return coefficients and standard errors as columns × equations, NaN if not estimable.

        `column_variance` is the variance of each column of the full design, or one value for all.
        """
        assert self.fit.cov is not None
        coef = self.coef
        if coef.ndim != 2:
            coef = coef[:, None]
        coef_variance = self.fit.cov.diagonal().reshape(-1, coef.shape[1])
        if not isinstance(column_variance, float):
            column_variance = column_variance[self.independent_columns, None]
        is_divergent = divergence.find_divergent_coefficients(coef_variance, column_variance)
        se = np.full(coef.shape, np.nan)
        se[self.independent_columns] = np.sqrt(np.where(is_divergent, np.nan, coef_variance))
        return coef + 0.0 * se, se  # the sum propagates NaN from `se` to `coef`

    @property
    def critical_value(self) -> float:
        """The 97.5% normal quantile, or t quantile if the fit has residual degrees of freedom."""
        df = self.fit.residual_df
        return float(ndtri(0.975) if df is None else stdtrit(df, 0.975))

    def compute_p_values(self, coef: Array, se: Array) -> Array:
        """Return the two-sided p-values of the Wald z or t statistics `coef` / `se`."""
        lower_quantile = -np.abs(coef / se)
        df = self.fit.residual_df
        return 2 * (ndtr(lower_quantile) if df is None else stdtr(df, lower_quantile))

    @property
    def equation_names(self) -> list[str]:
        """The names of the linear predictors; empty if the model has a single unnamed one."""
        assert self.fit.coef is not None
        names = list(self.fit.equations)
        equation_count = 1 if self.fit.coef.ndim == 1 else self.fit.coef.shape[1]
        if names or equation_count == 1:
            return names
        return [f"equation {index + 1}" for index in range(equation_count)]

    def get_coefficient_names(self, column_name: str) -> list[str]:
        """Return the name of the coefficient of `column_name` in each equation."""
        return [f"{column_name}, {equation}" for equation in self.equation_names] or [column_name]
