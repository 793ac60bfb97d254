"""The adapter through which the core validates a plugin and calls its hooks."""

import inspect
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pluggy

from liketree.errors import InputError, PluginError
from liketree.likelihood import hookspecs
from liketree.likelihood.introspection import get_name_list, get_plugin_name, inspect_hooks
from liketree.likelihood.results import Fit
from liketree.numerics import Array
from liketree.parallel.signals import raise_if_cancelled

NESTING_VIOLATION_MESSAGE = (
    "fits larger models worse than the models nested in them. "
    "`fit` must return the maximized log-likelihood, not its negative or a deviance"
)
_DEFECT_SEPARATOR = "; and it "


class FitError(PluginError):
    """A numerical failure to fit one model."""


class ConvergenceError(FitError, InputError):
    """A fit that did not converge. It is also an InputError, because the data may be the cause."""


class _HookNamespace:
    """A view of only the usable hooks of a plugin, so that pluggy inspects no other attribute."""

    def __init__(self, plugin: object, hook_names: Collection[str]) -> None:
        vars(self).update({name: getattr(plugin, name) for name in hook_names})

    def __dir__(self) -> list[str]:
        return list(vars(self))


class Likelihood:
    """A validated plugin, with defaults for its optional attributes and checks of hook results.

    Each instance has a separate pluggy manager. docs/plugins.md defines the attributes that are
    copied from the plugin under the same name.

    Attributes:
        plugin: The plugin object.
        entry_point_name: The name by which the plugin was loaded, or None if it was passed in.
        name: The name in output and error messages.
        description: The first line of the plugin's docstring.
        roles: The required outcome roles.
        optional_roles: The optional outcome roles.
    """

    def __init__(self, plugin: Any, entry_point_name: str | None = None) -> None:
        self.plugin = plugin
        self.entry_point_name = entry_point_name
        self.name = entry_point_name or get_plugin_name(plugin)
        self.description = (inspect.getdoc(plugin) or "").partition("\n")[0]
        self._arguments_by_hook, defects = inspect_hooks(plugin)
        self.roles = get_name_list(plugin, "outcome")
        self.optional_roles = get_name_list(plugin, "optional_outcome")
        self.role_types: Mapping[str, str] = getattr(plugin, "role_types", {})
        self.predictions = get_name_list(plugin, "predictions")
        self.chi_square: bool = getattr(plugin, "chi_square", True)
        self.effect_name: str = getattr(plugin, "effect_name", "coefficient")
        self.effect_scale: str = getattr(plugin, "effect_scale", "identity")
        self.probability_name: str | None = getattr(plugin, "probability_name", None)
        self.per_unit: bool = getattr(plugin, "per_unit", True)
        is_time_ratio = self.effect_name == "time ratio"
        self.predicts_time: bool = getattr(plugin, "predicts_time", is_time_ratio)
        self._register_hooks(defects)

    def __reduce__(self) -> tuple[Any, ...]:
        return Likelihood, (self.plugin, self.entry_point_name)

    def has_hook(self, hook_name: str) -> bool:
        """Return whether the plugin has a usable implementation of `hook_name`."""
        return hook_name in self._arguments_by_hook

    def accepts_argument(self, hook_name: str, argument_name: str) -> bool:
        """Return whether the plugin's implementation of `hook_name` declares `argument_name`."""
        return argument_name in self._arguments_by_hook.get(hook_name, ())

    def check_argument_support(self, argument_name: str, hook_names: tuple[str, ...]) -> None:
        """Raise InputError if an implemented hook in `hook_names` would ignore `argument_name`."""
        for hook_name in hook_names:
            if self.has_hook(hook_name) and not self.accepts_argument(hook_name, argument_name):
                raise InputError(
                    f"The likelihood {self.name!r} cannot use {argument_name}: "
                    f"its `{hook_name}` hook has no `{argument_name}` parameter."
                )

    def create_plugin_error(self, defect: str) -> PluginError:
        """Return a PluginError whose message names the likelihood, followed by `defect`."""
        return PluginError(self._format_defect(defect))

    def call_hook(self, hook_name: str, **arguments: Any) -> Any:
        """Return the result of the hook `hook_name`, or None if the plugin does not implement it.

        Raises:
            InputError: The hook raised this error.
            FitError: The `fit` hook raised ArithmeticError or ValueError.
            PluginError: The hook raised any other exception.
        """
        if not self.has_hook(hook_name):
            return None
        raise_if_cancelled()
        try:
            return self._invoke_hook(hook_name, arguments)
        except InputError:
            raise
        except Exception as error:
            is_numerical = hook_name == "fit" and isinstance(error, ArithmeticError | ValueError)
            error_type = FitError if is_numerical else PluginError
            message = self._format_defect(f"failed in `{hook_name}` with {error!r}")
            raise error_type(message) from error

    def fit(self, design: Array, start: Array | None = None, **data_arguments: Any) -> Fit:
        """Call the `fit` hook, and validate its result.

        `data_arguments` are the hook arguments `outcome`, `weights`, `strata` and `classes`.

        Raises:
            ConvergenceError: The fit did not converge, or its log-likelihood is not finite.
            PluginError: The result has an invalid type or shape.
        """
        fit = self.call_hook("fit", design=design, start=start, **data_arguments)
        if not isinstance(fit, Fit):
            raise self.create_plugin_error(
                f"must return a liketree.Fit from `fit`, not {type(fit).__name__}"
            )
        fit = convert_fit_arrays(fit)
        defects = find_shape_defects(fit, design.shape[1])
        # With a shape defect, `loglik` may be an array, which `isfinite` does not accept.
        if not fit.converged or (not defects and not math.isfinite(fit.loglik)):
            raise ConvergenceError(
                self._format_defect(f"did not converge on these rows (log-likelihood {fit.loglik})")
            )
        if defects:
            raise self.create_plugin_error(_DEFECT_SEPARATOR.join(defects))
        return fit

    def build_prediction_model(
        self, design: Array, fit: Fit, root: dict[str, Any] | None = None, **data_arguments: Any
    ) -> tuple[Array, dict[str, Any]]:
        """Return the coefficients for prediction, and the other `prediction_model` hook results."""
        hook_result = self.call_hook(
            "prediction_model", design=design, fit=fit, root=root, **data_arguments
        )
        model = dict(hook_result or {})
        coef = np.asarray(model.pop("shrunk_coef", fit.coef), float)
        return coef, model

    def predict(
        self,
        model: dict[str, Any],
        linear: Array,
        kind: str,
        times: Array | None,
        strata: Array | None,
        outcome: Mapping[str, Array],
    ) -> Array:
        """Call the `predict` hook, which receives only the role `exposure` of `outcome`."""
        predictions = self.call_hook(
            "predict",
            model=model,
            linear=linear,
            kind=kind,
            times=times,
            strata=strata,
            exposure=outcome.get("exposure"),
        )
        return np.asarray(predictions)

    def compute_losses(self, model: dict[str, Any], linear: Array, **data_arguments: Any) -> Array:
        """Return the weighted losses of the `risk` hook: one per row, or a 0-dimensional total."""
        hook_result = self.call_hook("risk", model=model, linear=linear, **data_arguments)
        losses = np.asarray(hook_result, float)
        if losses.shape not in ((), (len(linear),)) or np.isnan(losses).any():
            raise self.create_plugin_error(
                "must return a number from `risk`, or one for each row, never NaN"
            )
        if losses.ndim:
            weights = data_arguments["weights"]
            return losses if weights is None else losses * weights
        # A total is correct only if the hook itself applied the weights and the strata.
        for argument_name in ("weights", "strata"):
            if data_arguments[argument_name] is not None:
                self.check_argument_support(argument_name, ("risk",))
        return losses

    def compute_nested_lrt(
        self,
        null_fit: Fit,
        alternative_fit: Fit,
        tested_columns: list[int],
        base_fit: Fit | None = None,
    ) -> tuple[float, float]:
        """Return the likelihood ratio statistic of two nested fits, and its degrees of freedom.

        The plugin's `nested_lrt` hook replaces the standard formula. `base_fit` defaults to
        `null_fit`.
        """
        if not self.has_hook("nested_lrt"):
            coef = alternative_fit.coef
            df = len(tested_columns) if coef is None else coef[tested_columns].size
            return 2 * (alternative_fit.loglik - null_fit.loglik), df
        result = self.call_hook(
            "nested_lrt",
            smaller=null_fit,
            larger=alternative_fit,
            base=base_fit or null_fit,
            tested=tested_columns,
        )
        if np.shape(result) != (2,):
            raise self.create_plugin_error(
                f"must return (statistic, df) from `nested_lrt`, not {result!r}"
            )
        return float(result[0]), float(result[1])

    def _format_defect(self, defect: str) -> str:
        return f"The likelihood {self.name!r} {defect}."

    def _register_hooks(self, defects: list[str]) -> None:
        """Register the usable hooks with pluggy, or raise PluginError if there are `defects`."""
        if defects:
            raise self.create_plugin_error(_DEFECT_SEPARATOR.join(defects))
        manager = pluggy.PluginManager("liketree")
        manager.add_hookspecs(hookspecs)
        try:
            manager.register(_HookNamespace(self.plugin, self._arguments_by_hook))
        except pluggy.PluginValidationError as error:
            raise self.create_plugin_error(f"has an invalid hook: {error}") from error
        self._hook_relay = manager.hook

    def _invoke_hook(self, hook_name: str, arguments: dict[str, Any]) -> Any:
        """Invoke the hook `hook_name` without translating its exceptions."""
        return getattr(self._hook_relay, hook_name)(**arguments)


def find_shape_defects(fit: Fit, column_count: int) -> list[str]:
    """Describe each field of `fit` whose shape is invalid for a design of `column_count` columns.

    `fit.coef` and `fit.cov` must be arrays or None, as `convert_fit_arrays` returns them.
    """
    defects: list[str] = []
    if not isinstance(fit.loglik, float | int | np.floating | np.integer):
        defects.append(f"gave loglik as {type(fit.loglik).__name__}: sum it into one number")
    coef, cov = fit.coef, fit.cov
    if coef is None:
        return defects
    if coef.ndim not in (1, 2) or len(coef) != column_count:
        defects.append(
            f"gave coef the shape {coef.shape} for {column_count} columns: return a value, or a "
            "row, for each column of the design, without the intercept or other parameters"
        )
    equation_count = coef.shape[1] if coef.ndim == 2 else 1
    coef_count = column_count * equation_count
    if cov is not None and cov.shape != (coef_count, coef_count):
        defects.append(
            f"gave cov the shape {cov.shape} for {coef_count} coefficients: return the square "
            "covariance matrix of coef.ravel() alone"
        )
    return defects


def convert_fit_arrays(fit: Fit) -> Fit:
    """Return `fit` with `coef` and `cov` converted to float arrays, unless they are None."""
    if _is_float_array_or_none(fit.coef) and _is_float_array_or_none(fit.cov):
        return fit
    coef = None if fit.coef is None else np.asarray(fit.coef, float)
    cov = None if fit.cov is None else np.asarray(fit.cov, float)
    return replace(fit, coef=coef, cov=cov)


def _is_float_array_or_none(values: Any) -> bool:
    return values is None or (type(values) is np.ndarray and values.dtype == float)


def build_probe_design(row_count: int) -> Array:
    """Return one column of alternating 0 and 1, whose fit shows the form of a plugin's results."""
    return np.arange(row_count)[:, None] % 2.0
