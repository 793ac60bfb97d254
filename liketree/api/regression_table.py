"""The tables that `regress` returns."""

import numpy as np
import pandas as pd

from liketree.data.dataset import Dataset
from liketree.data.encoder import Term
from liketree.inference.diagnostics import list_term_column_counts, run_diagnostics
from liketree.likelihood.adapter import Likelihood
from liketree.model.fitted_model import FittedModel
from liketree.numerics import Array
from liketree.regression.coefficients import estimate_coefficients, list_design_columns
from liketree.regression.penalized import PenalizedFit
from liketree.reporting.tables import build_interval_columns


def build_unpenalized_table(
    likelihood: Likelihood, dataset: Dataset, terms: tuple[Term, ...]
) -> pd.DataFrame:
    """Fit the covariates of `dataset`, and return a row for each design column and equation."""
    model = FittedModel.fit_design(likelihood, dataset, dataset.covariates)
    coef, se = estimate_coefficients(likelihood, dataset, model)
    column_count, equation_count = coef.shape
    is_independent = np.isin(np.arange(column_count), model.independent_columns)
    is_aliased = np.repeat(~is_independent, equation_count)
    coef, se = coef.ravel(), se.ravel()
    coefficient_names = [
        name
        for column_name in list_design_columns(terms)
        for name in model.get_coefficient_names(column_name)
    ]
    table = pd.DataFrame(
        {
            "term": coefficient_names,
            "coef": coef,
            "se": se,
            "p_value": model.compute_p_values(coef, se),
            **build_interval_columns(likelihood, coef, model.critical_value * se),
            "note": np.where(is_aliased, "aliased", np.where(np.isnan(coef), "not estimable", "")),
        }
    )
    table.attrs["loglik"] = float(model.fit.loglik)
    if diagnostics := run_diagnostics(likelihood, dataset, model, list_term_column_counts(terms)):
        table.attrs["assumptions"] = [
            vars(test) | {"p_value": test.p_value} for test in diagnostics.tests
        ]
    return table


def build_penalized_table(
    likelihood: Likelihood, terms: tuple[Term, ...], is_penalized: Array, fit: PenalizedFit
) -> pd.DataFrame:
    """Return a row for each design column of `fit`, with NaN standard errors and p-values."""
    nan_column = np.full(len(fit.coef), np.nan)
    table = pd.DataFrame(
        {
            "term": list_design_columns(terms),
            "coef": fit.coef,
            "se": nan_column,
            "p_value": nan_column,
            **build_interval_columns(likelihood, fit.coef, nan_column),
            "note": np.where(is_penalized, np.where(fit.coef == 0, "dropped", "shrunk"), ""),
        }
    )
    path = [dict(zip(["l1", "l2", "loglik"], step, strict=True)) for step in fit.path]
    table.attrs |= {"loglik": fit.loglik, "l1": fit.l1, "l2": fit.l2, "path": path}
    return table
