"""Static validation of a plugin's attributes and hook signatures, without calling any hook."""

import inspect
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from liketree.data.outcome import CLASS_TYPES, ROLE_TYPES
from liketree.errors import create_unknown_name_error, format_value_list
from liketree.likelihood import hookspecs
from liketree.signatures import get_signature

HOOK_ARGUMENTS: dict[str, tuple[str, ...]] = {
    name: tuple(get_signature(value).parameters)
    for name, value in vars(hookspecs).items()
    if hasattr(value, "liketree_spec")
}
_MODEL_DEFINING_HOOKS = frozenset({"fit", "nested_lrt"})
# These hooks reimplement the model, so they are invalid for a subclass that redefines it.
_MODEL_DEPENDENT_HOOKS = ("sweep", "fit_each", "risk_curvature", "check_assumption")
_POSITIONAL_KINDS = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def get_plugin_name(plugin: object) -> str:
    """Return the `name` attribute of `plugin`, or the name of its class if it has none."""
    return str(getattr(plugin, "name", type(plugin).__name__))


def get_name_list(plugin: object, attribute: str) -> tuple[str, ...]:
    """Return the `attribute` of `plugin`, which holds zero, one or several names, as a tuple."""
    names = getattr(plugin, attribute, ())
    return (names,) if isinstance(names, str) else tuple(names)


def inspect_hooks(plugin: object) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """Return the argument names of each usable hook of `plugin`, and the plugin's defects.

    Each defect is a phrase that completes the sentence "The likelihood NAME ...".
    """
    arguments_by_hook = {}
    defects = _find_attribute_defects(plugin)
    for name, member in _get_members(plugin).items():
        if name not in HOOK_ARGUMENTS:
            if hasattr(getattr(member, "__func__", member), "liketree_impl"):
                error = create_unknown_name_error("hook", name, HOOK_ARGUMENTS)
                defects.append(f"has an invalid hook: {str(error).removesuffix('.')}")
            continue
        method = getattr(plugin, name)
        if not callable(method):
            continue
        if not hasattr(method, "liketree_impl"):
            defects.append(f"defines `{name}` without the decorator @liketree.hookimpl")
        valid_names = HOOK_ARGUMENTS[name]
        function = getattr(method, "__func__", method)
        declared_names, required_names = _list_parameters(function, inspect.ismethod(method))
        unknown_names = [argument for argument in required_names if argument not in valid_names]
        if unknown_names:
            defects.append(
                f"requires {format_value_list(unknown_names)} in `{name}`, which receives only "
                f"{format_value_list(valid_names)}"
            )
        else:
            arguments_by_hook[name] = tuple(
                argument for argument in declared_names if argument in valid_names
            )
    if callable(getattr(plugin, "predict", None)) != bool(get_name_list(plugin, "predictions")):
        defects.append("must have both a `predict` hook and `predictions`, or neither")
    for name in _MODEL_DEPENDENT_HOOKS:
        if name in arguments_by_hook and _is_model_redefined_after(type(plugin), name):
            del arguments_by_hook[name]
    return arguments_by_hook, defects


def _get_members(plugin: object) -> dict[str, Any]:
    """Return the class and instance attributes of `plugin` without evaluating descriptors."""
    members: dict[str, Any] = {}
    for owner in (*reversed(type(plugin).__mro__[:-1]), plugin):
        members |= getattr(owner, "__dict__", {})
    return members


def _is_model_redefined_after(plugin_class: type, hook_name: str) -> bool:
    """Return whether `fit` or `nested_lrt` is defined earlier in the MRO than `hook_name`."""
    for owner in plugin_class.__mro__:
        members = vars(owner)
        if hook_name in members:
            return False
        if members.keys() & _MODEL_DEFINING_HOOKS:
            return True
    return False


@lru_cache(256)
def _list_parameters(function: Any, is_bound: bool) -> tuple[list[str], list[str]]:
    """Return the names of the positional parameters of `function`, and of the required ones."""
    parameters = list(get_signature(function).parameters.values())
    if is_bound:
        parameters = parameters[1:]
    positional = [parameter for parameter in parameters if parameter.kind in _POSITIONAL_KINDS]
    return (
        [parameter.name for parameter in positional],
        [parameter.name for parameter in positional if parameter.default is parameter.empty],
    )


def _find_attribute_defects(plugin: object) -> list[str]:
    defects = []
    required_roles = get_name_list(plugin, "outcome")
    roles = required_roles + get_name_list(plugin, "optional_outcome")
    if not required_roles:
        defects.append("must name its outcome's roles, as in outcome = ('time', 'event')")
    effect_scale = getattr(plugin, "effect_scale", "identity")
    if effect_scale not in ("identity", "log"):
        defects.append(f"must have an effect_scale of 'identity' or 'log', not {effect_scale!r}")
    if getattr(plugin, "probability_name", None) and effect_scale != "log":
        defects.append("must have an effect_scale of 'log' to have a probability_name")
    role_types = getattr(plugin, "role_types", {})
    if (
        not isinstance(role_types, Mapping)
        or any(role not in roles for role in role_types)
        or any(role_type not in ROLE_TYPES for role_type in role_types.values())
        or sum(role_type in CLASS_TYPES for role_type in role_types.values()) > 1
    ):
        defects.append(
            f"must have role_types that map its roles to {format_value_list(ROLE_TYPES)}, "
            f"with at most one categorical role, not {role_types!r}"
        )
    return defects
