"""Discovery and construction of likelihood plugins from the entry point group `liketree`."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from liketree.errors import InputError, PluginError, create_unknown_name_error
from liketree.likelihood.adapter import Likelihood
from liketree.signatures import get_signature

_get_cached_signature = cache(get_signature)


@cache
def list_entry_points() -> EntryPoints:
    """Return the entry points of the installed likelihoods without loading them."""
    return entry_points(group="liketree")


def resolve_likelihood(likelihood: object, options: Mapping[str, Any] | None = None) -> Likelihood:
    """Return the validated adapter of `likelihood`: a name, a plugin class or a plugin object."""
    if isinstance(likelihood, Likelihood) and not options:
        return likelihood
    entry_point_name = likelihood if isinstance(likelihood, str) else None
    return Likelihood(create_plugin(likelihood, options), entry_point_name)


def create_plugin(likelihood: object, options: Mapping[str, Any] | None) -> object:
    """Return the plugin object of `likelihood` without validating its hooks.

    If `likelihood` is a name or a class, `options` are the keyword arguments of its constructor.
    """
    options = {} if options is None else options
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict such as {{'ties': 'breslow'}}, not {options!r}.")
    plugin = _load_entry_point(likelihood) if isinstance(likelihood, str) else likelihood
    if isinstance(likelihood, str) or inspect.isclass(plugin):
        plugin = _instantiate_plugin(plugin, options)
    elif options:
        raise InputError(
            "options needs a likelihood name or class, but likelihood is an instance of "
            f"{type(plugin).__name__}. Pass the options to its constructor instead."
        )
    if not hasattr(plugin, "fit"):
        raise InputError(f"likelihood must be a name or a plugin with `fit`, not {likelihood!r}.")
    return plugin


def _load_entry_point(name: str) -> Any:
    # A package that is visible on several paths repeats an entry point, which is not a conflict.
    entry_point_by_target = {
        entry_point.value: entry_point for entry_point in list_entry_points().select(name=name)
    }
    if not entry_point_by_target:
        raise create_unknown_name_error("likelihood", name, sorted(list_entry_points().names))
    if len(entry_point_by_target) > 1:
        targets = ", ".join(entry_point_by_target)
        raise PluginError(f"Several packages provide the likelihood {name!r}: {targets}.")
    (entry_point,) = entry_point_by_target.values()
    try:
        return entry_point.load()
    except Exception as error:
        raise PluginError(f"The likelihood {name!r} could not be loaded: {error!r}") from error


def _instantiate_plugin(factory: Any, options: Mapping[str, Any]) -> object:
    """Return `factory(**options)`, or raise InputError if an option is unknown or missing."""
    signature = _get_cached_signature(factory)
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        for name in options:
            if name not in signature.parameters:
                raise create_unknown_name_error("option", name, signature.parameters)
    try:
        signature.bind(**options)
    except TypeError as error:
        raise InputError(f"The likelihood's options are incomplete: {error}.") from error
    return factory(**options)
