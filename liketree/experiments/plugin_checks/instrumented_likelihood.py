"""A likelihood adapter that records a plugin's defects instead of raising at the first one."""

import re
from dataclasses import replace
from typing import Any, override

import numpy as np

from liketree.likelihood.adapter import Likelihood, convert_fit_arrays, find_shape_defects
from liketree.likelihood.results import Fit

_SHAPE_OR_COUNT = re.compile(r"\([\d, ]*\)|\d+")


class InstrumentedLikelihood(Likelihood):
    """An adapter that records and repairs invalid results, so that no defect masks another.

    Attributes:
        check_by_message: The name of the check that detects each recorded defect.
        loglik_sign: Factor applied to every log-likelihood: -1 corrects a plugin that negates it.
    """

    check_by_message: dict[str, str]
    loglik_sign = 1.0

    def copy_without_sweep(self) -> InstrumentedLikelihood:
        """Return a copy that has no `sweep` hook and shares `check_by_message`."""
        # `copy.copy` would call `__reduce__`, which creates an adapter without instrumentation.
        likelihood = object.__new__(InstrumentedLikelihood)
        vars(likelihood).update(vars(self))
        likelihood._arguments_by_hook = {
            hook: names for hook, names in self._arguments_by_hook.items() if hook != "sweep"
        }
        return likelihood

    @override
    def _register_hooks(self, errors: list[str]) -> None:
        """Record the declaration `errors`, and disable the attributes that are unusable."""
        self.check_by_message = dict.fromkeys(errors, "declaration")
        if any("role_types" in message for message in errors):
            self.role_types = {}
        if not self.has_hook("predict"):
            self.predictions = ()

    @override
    def _invoke_hook(self, hook: str, arguments: dict[str, Any]) -> Any:
        """Call `hook` with copies of `arguments`, and record whether it modifies them."""
        copies = {name: _copy_arrays(arguments[name]) for name in self._arguments_by_hook[hook]}
        result = getattr(self.plugin, hook)(**copies)
        if hook != "prepare" and not all(
            _has_equal_arrays(copies[name], arguments[name]) for name in copies
        ):
            message = f"modifies its arguments in `{hook}`: copy an array before modifying it"
            self.check_by_message[message] = "arguments"
        return self._repair_fit(result, arguments["design"].shape[1]) if hook == "fit" else result

    def _repair_fit(self, fit: Any, column_count: int) -> Fit:
        """Record the type and shape errors of `fit`, and return a valid `Fit` in its place."""
        if not isinstance(fit, Fit):
            message = f"must return a liketree.Fit from `fit`, not {type(fit).__name__}"
            self.check_by_message[message] = "shapes"
            fit = Fit(float(getattr(fit, "llf", fit)))  # `llf` is statsmodels' log-likelihood
        fit = convert_fit_arrays(fit)
        for message in find_shape_defects(fit, column_count):
            # Record one error for each field of `Fit`, although the shapes vary with the design.
            templates = {_SHAPE_OR_COUNT.sub("", recorded) for recorded in self.check_by_message}
            if _SHAPE_OR_COUNT.sub("", message) not in templates:
                self.check_by_message[message] = "shapes"
            fit = replace(fit, coef=None, cov=None)
        return replace(fit, loglik=self.loglik_sign * float(np.sum(fit.loglik)))


def _copy_arrays(value: Any) -> Any:
    """Copy an array or a dict of arrays, and return any other `value` unchanged."""
    if isinstance(value, dict):
        return {name: _copy_arrays(item) for name, item in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else value


def _has_equal_arrays(actual: Any, expected: Any) -> bool:
    """Return whether every array in `actual`, a result of `_copy_arrays`, equals its original."""
    if isinstance(actual, dict):
        return actual.keys() == expected.keys() and all(
            _has_equal_arrays(actual[name], expected[name]) for name in actual
        )
    return not isinstance(actual, np.ndarray) or np.array_equal(actual, expected, equal_nan=True)
