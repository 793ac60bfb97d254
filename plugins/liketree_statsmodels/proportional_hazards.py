"""Adapter for statsmodels' proportional hazards regression."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import liketree
from liketree.numerics import Array
from liketree_glm import Classes, Outcome
from liketree_statsmodels.model import ModelAdapter
from liketree_survival import kaplan_meier_summary


class ProportionalHazardsAdapter(ModelAdapter):
    """statsmodels' proportional hazards regression (`PHReg`), without predictions."""

    outcome = ("time", "event")
    prediction_model = predict = None  # type: ignore[assignment]

    def __init__(
        self, model_class: Any, model_options: Mapping[str, Any], fit_options: Mapping[str, Any]
    ) -> None:
        super().__init__(model_class, model_options, fit_options)
        self.role_types = {}
        self.predictions = ()
        self._set_effect("hazard ratio")

    @liketree.hookimpl
    def fit(self, outcome: Outcome, design: Array, classes: Classes = ()) -> liketree.Fit:
        if design.shape[1]:
            return self._fit_model(outcome, design, classes)
        model = self._build_model(outcome, np.zeros((len(design), 1)))  # PHReg requires a column
        return liketree.Fit(model.loglike(np.zeros(1)), np.empty(0), np.empty((0, 0)))

    @liketree.hookimpl
    def summarize(
        self, outcome: Outcome, weights: Array | None = None, classes: Classes = ()
    ) -> liketree.Summary:
        return kaplan_meier_summary(outcome, weights)

    def _build_model(self, outcome: Outcome, design: Array, **row_options: Any) -> Any:
        return self._model_class(
            outcome["time"], design, status=outcome["event"], **self._model_options
        )
