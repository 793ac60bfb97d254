"""Factory that selects the adapter for a statsmodels model and sets its effect labels."""

import inspect
from collections.abc import Mapping
from typing import Any

from statsmodels.base.model import LikelihoodModel
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.genmod.families import Family, Gaussian
from statsmodels.genmod.generalized_linear_model import GLM

import liketree
from liketree_statsmodels.glm import GlmAdapter
from liketree_statsmodels.model import ModelAdapter
from liketree_statsmodels.proportional_hazards import ProportionalHazardsAdapter


def from_statsmodels(
    model: Any,
    *,
    name: str | None = None,
    effect_name: str | None = None,
    effect_scale: str | None = None,
    fit_options: Mapping[str, Any] | None = None,
    **model_options: Any,
) -> ModelAdapter:
    """Create a likelihood plugin from a statsmodels model class or GLM family.

    Args:
        model: A subclass of statsmodels' `LikelihoodModel`, such as `BetaModel`, or a GLM family
            as a class or an instance.
        name: Name of the likelihood in output. Defaults to the class name.
        effect_name: Label of the reported effect. Odds, rate and hazard ratios are inferred from
            the model class or its link function.
        effect_scale: "log" to report exp(coefficient), or "identity" to report the coefficient.
            Defaults to "log" if the effect is inferred to be a ratio.
        fit_options: Keyword arguments for the model's `fit` method, such as
            `{"method": "newton"}`.
        **model_options: Keyword arguments for the constructor of `model`, such as
            `distr="logit"`. Per-row arrays are not supported.

    Returns:
        A plugin for the `likelihood` argument of `liketree.fit`.

    Raises:
        InputError: `model` is neither a likelihood model class nor a GLM family, or one of
            `model_options` is not a parameter of the model's constructor or has several values.

    Examples:
        >>> import statsmodels.api as sm
        >>> import liketree
        >>> from liketree_statsmodels import from_statsmodels
        >>> gamma = from_statsmodels(sm.families.Gamma(sm.families.links.Log()))
        >>> gamma.effect_name
        'ratio of means'
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> tree = liketree.fit(gbsg, gamma, "size", split_on="grade", selection="none")
        >>> tree.splits().variable[0]
        'grade'
    """
    if model is GLM and isinstance(model_options.get("family", Gaussian()), Family):
        model = model_options.pop("family", Gaussian())
    elif inspect.isclass(model) and issubclass(model, Family):
        model = model(**model_options)
        model_options = {}

    adapter: ModelAdapter
    if isinstance(model, Family):
        adapter = GlmAdapter(model, model_options, fit_options or {})
    elif inspect.isclass(model) and issubclass(model, LikelihoodModel):
        adapter_class = ProportionalHazardsAdapter if issubclass(model, PHReg) else ModelAdapter
        adapter = adapter_class(model, model_options, fit_options or {})
    else:
        raise liketree.InputError(
            "from_statsmodels: model must be a likelihood model class or a GLM family; "
            f"got {model!r}."
        )

    adapter.name = name or adapter.name
    if effect_scale not in (None, adapter.effect_scale):
        adapter.effect_name = "ratio" if effect_scale == "log" else "coefficient"
    adapter.effect_name = effect_name or adapter.effect_name
    adapter.effect_scale = effect_scale or adapter.effect_scale
    return adapter
