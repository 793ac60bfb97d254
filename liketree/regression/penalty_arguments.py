"""Validation of the arguments of `regress` that define its penalty."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from liketree.data.dataset import Dataset
from liketree.data.encoder import Term
from liketree.errors import InputError, create_unknown_name_error, format_value_list
from liketree.likelihood.adapter import Likelihood
from liketree.model.fitted_model import FittedModel
from liketree.numerics import Array
from liketree.regression.coefficients import estimate_coefficients, list_design_columns
from liketree.regression.penalized import ElasticNetPenalty
from liketree.validation import validate_choice, validate_nonnegative

_PARAMETERS_BY_PENALTY = {"lasso": ["l1"], "ridge": ["l2"], "elastic_net": ["l1", "l2"]}


def parse_penalty(
    likelihood: Likelihood, penalty: Any, l1: Any, l2: Any, folds: Any
) -> ElasticNetPenalty | None:
    """Return the penalty that the arguments of `regress` request, or None if they request none.

    Raises:
        InputError: The arguments conflict, or `likelihood` does not support a penalty.
    """
    fixed_strengths = {
        name: validate_nonnegative(name, value)
        for name, value in [("l1", l1), ("l2", l2)]
        if value is not None
    }
    if penalty is None:
        parameters = list(fixed_strengths)
    else:
        penalty_name = validate_choice("penalty", penalty, _PARAMETERS_BY_PENALTY)
        parameters = _PARAMETERS_BY_PENALTY[penalty_name]
    if unused_parameters := fixed_strengths.keys() - parameters:
        raise InputError(f"{unused_parameters.pop()} does not apply to the penalty {penalty!r}.")
    if folds is not None and len(fixed_strengths) == len(parameters):
        raise InputError("folds applies only to a penalty whose strength is not given.")
    if not parameters:
        return None
    if not (likelihood.has_hook("risk_curvature") and likelihood.has_hook("risk")):
        raise InputError(
            f"The likelihood {likelihood.name!r} takes no penalty with these options: "
            "a penalty requires the hooks `risk` and `risk_curvature`."
        )
    strengths = [fixed_strengths.get(name) if name in parameters else 0.0 for name in ("l1", "l2")]
    return ElasticNetPenalty(*strengths)


def check_unpenalized_names(
    unpenalized_names: Sequence[str],
    covariate_names: Sequence[str],
    penalty: ElasticNetPenalty | None,
) -> None:
    """Raise InputError unless `unpenalized_names` exempts only some covariates from `penalty`."""
    if unpenalized_names and penalty is None:
        raise InputError("unpenalised applies only with a penalty.")
    if unknown_names := [name for name in unpenalized_names if name not in covariate_names]:
        raise create_unknown_name_error("covariate", unknown_names[0], covariate_names)
    if len(unpenalized_names) == len(covariate_names):
        raise InputError("Every covariate is in unpenalised, but at least one must be penalized.")


def build_penalty_mask(
    likelihood: Likelihood,
    dataset: Dataset,
    terms: tuple[Term, ...],
    unpenalized_names: Sequence[str],
) -> Array:
    """Return whether each design column of `terms` is penalized.

    Raises:
        InputError: No column is penalized, or an unpenalized coefficient is aliased or divergent.
    """
    is_penalized = np.array(
        [term.name not in unpenalized_names for term in terms for _ in term.column_names], bool
    )
    if not is_penalized.any():
        raise InputError(
            "There is no column to penalize: every covariate outside unpenalised has one level."
        )
    if is_penalized.all():
        return is_penalized
    model = FittedModel.fit_design(likelihood, dataset, dataset.covariates[:, ~is_penalized])
    coef, _ = estimate_coefficients(likelihood, dataset, model)
    column_names = np.array(list_design_columns(terms))[~is_penalized]
    if inestimable_names := column_names[np.isnan(coef[:, 0])].tolist():
        raise InputError(
            f"Without a penalty, the coefficient of {format_value_list(inestimable_names)} is "
            "aliased or infinite. Remove the covariate from unpenalised."
        )
    return is_penalized
