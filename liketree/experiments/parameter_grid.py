"""The grid of fit configurations that `compare` and `simulate` evaluate."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from liketree.config import PARAMETERS, validate_argument
from liketree.errors import InputError, create_unknown_name_error
from liketree.likelihood.introspection import get_plugin_name
from liketree.pipeline.job import SELECTOR_PARAMETERS, FitJob
from liketree.selection.base import create_selector
from liketree.validation import as_tuple


@dataclass(frozen=True)
class GridPoint:
    """One fit configuration.

    Attributes:
        choices: Label of the value of each varied parameter, by parameter name.
        arguments: Keyword arguments for `fit`, including the varied parameters.
    """

    choices: dict[str, str]
    arguments: dict[str, Any]

    def create_job(self, data: Any, defaults: Mapping[str, Any] = {}) -> FitJob:
        """Return the job for `data`, with `defaults` for the arguments that the user omitted."""
        return FitJob.from_arguments(data, **{**defaults, **self.arguments})


def validate_parameter_names(names: Iterable[str]) -> None:
    """Raise InputError if one of `names` is not a parameter of `fit`."""
    for name in names:
        if name not in PARAMETERS:
            raise create_unknown_name_error("argument", name, PARAMETERS)


def build_grid(axes: Mapping[str, Any], arguments: Mapping[str, Any]) -> list[GridPoint]:
    """Return a grid point for each combination of the values in `axes`.

    Args:
        axes: The values of each varied parameter of `fit`. An axis that is None is omitted.
        arguments: The fixed arguments of `fit`. A selector parameter is passed only to the points
            whose selector uses it.

    Raises:
        InputError: An argument is unknown or is also an axis, or an axis is empty or has
            duplicates.
    """
    validate_parameter_names(arguments)
    axes = {name: as_tuple(values) for name, values in axes.items() if values is not None}
    for name, values in axes.items():
        if name in arguments:
            raise InputError(f"Pass either {name} or {name}s, not both.")
        if not values:
            raise InputError(f"{name}s is empty; expected at least one value.")
        value_labels = [_get_label(value) for value in values]
        if len(set(value_labels)) < len(value_labels):
            raise InputError(f"{name}s must not contain duplicates; got {value_labels}.")
    parameters_by_selection = {
        name: set(create_selector(validate_argument("selection", name)).parameter_defaults)
        for name in axes.get("selection", ())
    }
    # A parameter that no compared selector uses stays in the arguments, and is rejected there.
    selector_parameters = set(SELECTOR_PARAMETERS) & set().union(*parameters_by_selection.values())

    grid = []
    for values in itertools.product(*axes.values()):
        choices = dict(zip(axes, values, strict=True))
        used = parameters_by_selection.get(choices.get("selection"), set())
        unused = selector_parameters - used
        point_arguments = {name: value for name, value in arguments.items() if name not in unused}
        labels = {name: _get_label(value) for name, value in choices.items()}
        grid.append(GridPoint(labels, point_arguments | choices))
    return grid


def _get_label(value: Any) -> str:
    return value if isinstance(value, str) else get_plugin_name(value)
