"""The exceptions and warnings of liketree, and functions that format their messages."""

import difflib
import importlib
import inspect
import sys
import warnings
from collections.abc import Iterable
from typing import Any

# Searching a million names for the closest match to a misspelled name would take a minute.
_MAX_COMPARED_NAME_COUNT = 50_000
_PYTHON_315_WORKAROUND_BY_MODULE = {
    "cyvcf2": "convert the file to PLINK's format with plink2 --vcf FILE --make-pgen",
    "pgenlib": "run that command on Python 3.15, where it needs a C++ compiler",
}


class InputError(ValueError):
    """An error in the data or in the arguments of a call."""


class PluginError(RuntimeError):
    """An error in a likelihood plugin, such as an exception in a hook or an invalid result."""


class OutcomeError(InputError):
    """An invalid outcome value, raised by a plugin's `prepare` hook.

    liketree reports the error to the user with the value, its column and its row.

    Attributes:
        role: Outcome role that holds the value, such as "time".
        position: Zero-based index of the value in the role's array.
        reason: Explanation of why the value is invalid.
    """

    def __init__(self, role: str, position: int, reason: str) -> None:
        super().__init__(role, position, reason)
        self.role = role
        self.position = position
        self.reason = reason


class DataNotice(UserWarning):
    """A warning about an irregularity in the data that liketree handles in a documented way."""


def warn_data_issue(message: str) -> None:
    """Issue a `DataNotice`, attributed to the first caller outside liketree."""
    frame = inspect.currentframe()
    stack_level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("liketree."):
        frame = frame.f_back
        stack_level += 1
    warnings.warn(message, DataNotice, stacklevel=stack_level)


def format_value_list(values: Iterable[object], max_count: int = 12) -> str:
    """Join the reprs of the first `max_count` of `values`, and count the remaining values."""
    reprs = [repr(value) for value in values]
    omitted_text = f" and {len(reprs) - max_count} more" if len(reprs) > max_count else ""
    return ", ".join(reprs[:max_count]) + omitted_text


def create_unknown_name_error(kind: str, name: object, valid_names: Iterable[object]) -> InputError:
    """Return the error for a `name` that is not in `valid_names`, suggesting the closest match.

    `kind` says what the name refers to, such as "column".
    """
    valid_names = list(valid_names)
    name_by_normalized_name = {
        _normalize_name(valid_name): valid_name
        for valid_name in valid_names[:_MAX_COMPARED_NAME_COUNT]
    }
    matches = difflib.get_close_matches(_normalize_name(name), name_by_normalized_name, n=1)
    hint = f" Did you mean {name_by_normalized_name[matches[0]]!r}?" if matches else ""
    return InputError(
        f"Unknown {kind} {name!r}.{hint} Available: {format_value_list(valid_names) or 'none'}."
    )


def _normalize_name(name: object) -> str:
    return str(name).strip().casefold()


def import_optional_dependency(module_name: str, extra: str) -> Any:
    """Import and return `module_name`, or raise an InputError that names the `extra` to install."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        install_command = f"pip install 'liketree[{extra}]'"
        hint = f"which is an optional dependency: {install_command}"
        if sys.version_info >= (3, 15) and module_name in _PYTHON_315_WORKAROUND_BY_MODULE:
            hint = (
                f"which has no wheel for Python 3.15. Use Python 3.14 with {install_command}, "
                f"or {_PYTHON_315_WORKAROUND_BY_MODULE[module_name]}."
            )
        raise InputError(f"This operation needs {module_name}, {hint}") from error
