"""Adapter for statsmodels likelihood models."""

import inspect
import warnings
from annotationlib import Format
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from statsmodels.discrete.discrete_model import BinaryModel, CountModel, Logit, MultinomialModel
from statsmodels.discrete.truncated_model import HurdleCountModel, TruncatedLFGeneric
from statsmodels.genmod.families import links
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel
from statsmodels.regression.linear_model import RegressionModel
from statsmodels.tools.sm_exceptions import PerfectSeparationError

import liketree
from liketree.numerics import Array
from liketree_glm import (
    Binomial,
    Classes,
    Gaussian,
    Outcome,
    Poisson,
    likeliest,
    refuse_unless,
    summarize_classes,
)

_RESPONSE_TYPE_BY_MODEL = {
    OrderedModel: "ordered",
    MultinomialModel: "classes",
    BinaryModel: "binary",
    CountModel: "count",
}
_RATIO_NAME_BY_MODEL = {
    Logit: "odds ratio",
    MultinomialModel: "odds ratio",
    CountModel: "rate ratio",
    BetaModel: "odds ratio",
}
_RATIO_NAME_BY_LINK = {links.Logit: "odds ratio", links.Log: "ratio of means"}
_SUMMARY_LIKELIHOOD_BY_RESPONSE_TYPE: dict[str, Any] = {
    "binary": Binomial,
    "count": Poisson,
    "number": Gaussian,
}
# These have an `exposure` parameter, but fail if it is set.
_MODELS_WITHOUT_EXPOSURE = (HurdleCountModel, TruncatedLFGeneric)

_get_signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)


class ModelAdapter:
    """A statsmodels likelihood model, with its ancillary parameters estimated in each fit."""

    outcome: tuple[str, ...] = ("y",)
    predictions: tuple[str, ...]

    def __init__(
        self, model_class: Any, model_options: Mapping[str, Any], fit_options: Mapping[str, Any]
    ) -> None:
        _validate_model_options(model_class, model_options)
        self.name = model_class.__name__
        self._model_class = model_class
        self._model_options = dict(model_options)
        self._fit_options = _get_default_fit_options(model_class) | dict(fit_options)
        self._has_intercept = not issubclass(model_class, OrderedModel)
        supports_exposure = issubclass(model_class, CountModel) and not issubclass(
            model_class, _MODELS_WITHOUT_EXPOSURE
        )
        self.optional_outcome = ("exposure",) if supports_exposure else ()
        self._set_response_type(
            _get_by_base_class(_RESPONSE_TYPE_BY_MODEL, model_class) or "number"
        )
        if "link" in model_options:
            self._set_effect(get_ratio_name(model_options["link"]))
        elif model_options.get("distr") == "logit":
            self._set_effect("odds ratio")
        else:
            self._set_effect(_get_by_base_class(_RATIO_NAME_BY_MODEL, model_class))

    @liketree.hookimpl
    def prepare(self, outcome: Outcome) -> None:
        Poisson().prepare(outcome)  # validates any exposure
        if issubclass(self._model_class, BetaModel):
            is_valid = (outcome["y"] > 0) & (outcome["y"] < 1)
            refuse_unless(is_valid, "y", "the response must lie strictly between 0 and 1")

    @liketree.hookimpl
    def fit(self, outcome: Outcome, design: Array, classes: Classes = ()) -> liketree.Fit:
        return self._fit_model(outcome, design, classes)

    @liketree.hookimpl
    def summarize(
        self, outcome: Outcome, weights: Array | None = None, classes: Classes = ()
    ) -> liketree.Summary:
        if self._has_classes:
            return summarize_classes(outcome, weights, classes)
        likelihood_class = _SUMMARY_LIKELIHOOD_BY_RESPONSE_TYPE[self._response_type]
        return likelihood_class().summarize(outcome, weights)

    @liketree.hookimpl
    def prediction_model(
        self, outcome: Outcome, fit: liketree.Fit, weights: Array | None = None
    ) -> dict[str, Any]:
        """Return `fit.extras`, and valid responses from which `predict` can construct a model."""
        if self._has_classes:
            responses = np.unique(outcome["y"]).tolist()
        else:
            responses = [float(np.quantile(outcome["y"], 0.5, method="lower"))]
        return {**fit.extras, "responses": responses, "exposed": "exposure" in outcome}

    @liketree.hookimpl
    def predict(
        self, model: dict[str, Any], linear: Array, kind: str, exposure: Array | None
    ) -> Array:
        """Predict with a statsmodels model whose design is `linear`, with coefficients of 1.

        The model is constructed from placeholder responses and is not fitted.
        """
        if not model["exposed"]:
            exposure = None
        elif exposure is None:
            raise liketree.InputError(
                f"The exposure column is missing from the data, but kind={kind!r} requires it."
            )
        centered_linear = np.atleast_2d(linear.T).T - model["centre"]
        row_count, equation_count = centered_linear.shape
        # Padding rows ensure that no column is constant and that every class occurs.
        padding = np.eye(equation_count + len(model["responses"]) + 1, equation_count)
        design = np.vstack([centered_linear, padding])
        placeholder_outcome = {"y": np.resize(model["responses"], len(design))}
        if exposure is not None:
            padded_exposure = np.append(np.nan_to_num(exposure), np.ones(len(padding)))
            placeholder_outcome["exposure"] = padded_exposure
        with warnings.catch_warnings(action="ignore"):
            insertion_indices = np.repeat(model["starts"], equation_count)
            unit_coef = np.eye(equation_count).ravel()
            parameters: Array = np.insert(model["others"], insertion_indices, unit_coef)
            if self._response_type == "classes":
                parameters = parameters.reshape(equation_count, -1).T
            placeholder_model = self._build_model(placeholder_outcome, design)
            predictions = np.asarray(placeholder_model.predict(parameters))[:row_count]
        if exposure is not None:
            predictions = predictions + 0.0 * exposure  # NaN where the exposure is missing
        return likeliest(predictions) if kind == "class" else predictions

    def _set_response_type(self, response_type: str) -> None:
        """Set the role type of `y` and the prediction kinds that follow from it."""
        self._response_type = response_type
        self._has_classes = response_type in ("classes", "ordered")
        self.role_types = {"y": response_type}
        self.predictions = ("probability", "class") if self._has_classes else ("mean",)

    def _set_effect(self, ratio_name: str | None) -> None:
        """Report exp(coefficient) as `ratio_name`, or the coefficient if `ratio_name` is None."""
        self.effect_name = ratio_name or "coefficient"
        self.effect_scale = "log" if ratio_name else "identity"

    def _build_model(self, outcome: Outcome, design: Array, **row_options: Any) -> Any:
        """Construct the statsmodels model. `row_options` are its per-row keyword arguments."""
        if self._has_intercept:
            design = np.column_stack([np.ones(len(design)), design])
        if "exposure" in outcome:
            row_options["exposure"] = outcome["exposure"]
        exog = design if design.size else None
        return self._model_class(outcome["y"], exog, **self._model_options, **row_options)

    def _extract_loglik_and_cov(self, model: Any, results: Any) -> tuple[float, Array]:
        """Return the maximized log-likelihood (NaN without convergence) and the covariance."""
        if results.normalized_cov_params is not None:
            cov = np.asarray(results.cov_params())
        else:
            parameter_count = np.size(results.params)
            cov = np.full((parameter_count, parameter_count), np.nan)
        if not getattr(results, "mle_retvals", {}).get("converged", True):
            # Optimizers also report non-convergence at the maximum and along a divergent
            # coefficient. The score is near zero in both cases.
            score = model.score(np.asarray(results.params).ravel(order="F"))
            if not np.abs(score).max() < 1e-4 * len(model.endog):
                return np.nan, cov
        return float(results.llf), cov

    def _fit_model(
        self, outcome: Outcome, design: Array, classes: Classes, **row_options: Any
    ) -> liketree.Fit:
        """Fit the model to the standardized `design`, and return unstandardized coefficients."""
        # statsmodels' optimizers stop early if the columns have very different scales.
        column_count = design.shape[1]
        column_means = design.mean(axis=0)
        column_sds = design.std(axis=0)
        # The core detects divergent coefficients and failed fits without these warnings.
        with warnings.catch_warnings(action="ignore"):
            try:
                standardized_design = (design - column_means) / column_sds
                model = self._build_model(outcome, standardized_design, **row_options)
                results = model.fit(**self._fit_options)
                loglik, cov = self._extract_loglik_and_cov(model, results)
            except PerfectSeparationError as error:
                raise ArithmeticError(str(error)) from error

        parameters = np.asarray(results.params)
        start_indices, equations = _locate_equations(model, parameters, outcome, classes)
        equation_count = len(start_indices)
        coef_indices = np.arange(column_count)[:, None] + start_indices
        flat_indices = coef_indices.ravel()
        flat_parameters = parameters.ravel("F")
        coef = flat_parameters[coef_indices] / column_sds[:, None]
        coef_scales = column_sds.repeat(equation_count)
        is_least_squares = issubclass(self._model_class, RegressionModel)
        return liketree.Fit(
            loglik,
            coef if equations else coef[:, 0],
            cov[np.ix_(flat_indices, flat_indices)] / np.outer(coef_scales, coef_scales),
            residual_df=results.df_resid if is_least_squares else None,
            # These keys are part of the saved format.
            extras={
                # Intercepts and ancillary parameters.
                "others": np.delete(flat_parameters, flat_indices).tolist(),
                # Index in "others" at which each equation's coefficients are inserted.
                "starts": (start_indices - column_count * np.arange(equation_count)).tolist(),
                # Each equation's linear predictor at the column means.
                "centre": (column_means @ coef).tolist(),
            },
            equations=equations,
        )


def get_ratio_name(link: object) -> str | None:
    """Return the name of exp(coefficient) under `link`, or None if it is not a ratio.

    The type must match exactly, because other links such as probit subclass `links.Logit`.
    """
    return _RATIO_NAME_BY_LINK.get(type(link))


def _get_by_base_class(value_by_class: Mapping[Any, str], model_class: type) -> str | None:
    """Return the value of the first key that `model_class` subclasses, or None."""
    for base_class, value in value_by_class.items():
        if issubclass(model_class, base_class):
            return value
    return None


def _validate_model_options(model_class: Any, model_options: Mapping[str, Any]) -> None:
    parameters = _get_signature(model_class).parameters
    for option_name, value in model_options.items():
        if option_name not in parameters:
            raise liketree.InputError(
                f"{model_class.__name__} has no option {option_name!r}; expected a named "
                "parameter of its constructor."
            )
        if np.size(value) > 1:
            raise liketree.InputError(
                f"Option {option_name!r} of {model_class.__name__} has {np.size(value)} values; "
                "expected one value that is the same for every row."
            )


def _get_default_fit_options(model_class: Any) -> dict[str, Any]:
    fit_options: dict[str, Any] = {}
    if not issubclass(model_class, RegressionModel):  # least squares is not iterative
        fit_options |= {"disp": 0, "maxiter": 1000}
    method = _get_signature(model_class.fit).parameters.get("method")
    if method and method.default == "nm":  # Nelder–Mead is too imprecise
        fit_options["method"] = "bfgs"
    return fit_options


def _locate_equations(
    model: Any, parameters: Array, outcome: Outcome, classes: Classes
) -> tuple[Array, list[str]]:
    """Return the index of each equation's first coefficient, and the equation names.

    The indices refer to `parameters.ravel("F")`. A single equation has no name.
    """
    if parameters.ndim == 2:
        reference_label, *labels = (classes[int(code)] for code in np.unique(outcome["y"]))
        names = [f"{label} vs {reference_label}" for label in labels]
        return 1 + len(parameters) * np.arange(len(labels)), names
    start_indices = [
        index + 1
        for index, name in enumerate(model.exog_names or [])
        if name in ("zm_const", "const")
    ]
    names = ["zero part", "count part"] if len(start_indices) == 2 else []
    return np.array(start_indices or [0]), names
