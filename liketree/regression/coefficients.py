"""The names and estimates of the coefficients of an unpenalized regression model."""

from collections.abc import Iterable

import numpy as np

from liketree.data.dataset import Dataset
from liketree.data.encoder import Term
from liketree.likelihood.adapter import Likelihood
from liketree.model.divergence import DivergenceDetector
from liketree.model.fitted_model import FittedModel
from liketree.numerics import Array, standardise


def list_design_columns(terms: Iterable[Term]) -> list[str]:
    """Return the names of the design columns that encode `terms`, in order."""
    return [name for term in terms for name in term.column_names]


def estimate_coefficients(
    likelihood: Likelihood, dataset: Dataset, model: FittedModel
) -> tuple[Array, Array]:
    """Return the coefficients and standard errors of `model`, each as columns × equations.

    Both are NaN for an aliased or divergent coefficient.
    """
    # The divergence check uses each column's variance given the other columns. With the marginal
    # variance, it would mistake collinearity for divergence.
    columns, column_sd = standardise(model.independent_design)
    correlation = columns @ columns.T / columns.shape[1]
    variance_inflation = np.linalg.inv(correlation).diagonal()
    marginal_variance = column_sd**2 if likelihood.per_unit else 1.0
    conditional_variance = np.zeros(model.design.shape[1])
    conditional_variance[model.independent_columns] = marginal_variance / variance_inflation
    return model.get_estimates(DivergenceDetector(likelihood, dataset), conditional_variance)
