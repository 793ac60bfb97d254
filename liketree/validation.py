"""Validators of single arguments. Each takes the parameter's name for its error message."""

import math
import numbers
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from liketree.errors import InputError, create_unknown_name_error, format_value_list
from liketree.levels import Level, is_numpy_number, to_python_scalar
from liketree.resource_limits import check_upper_limit

type ColumnNames = str | Iterable[str]
type PathLike = str | os.PathLike[str]


def validate_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` after checking that it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise create_unknown_name_error(name, value, choices)
    return value


def validate_integer(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    """Return `value` as an int after checking that it is in [`minimum`, `maximum`]."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    check_upper_limit(int(value), maximum, f"{name} is {{}}")
    return int(value)


def validate_optional_integer(
    name: str, value: Any, minimum: int, maximum: float = math.inf
) -> int | None:
    """Return None if `value` is None, and otherwise apply `validate_integer`."""
    return None if value is None else validate_integer(name, value, minimum, maximum)


def validate_fraction(name: str, value: Any) -> float:
    """Return `value` as a float after checking that it is in the open interval (0, 1)."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number between 0 and 1, not {value!r}.")
    return float(value)


def validate_nonnegative(name: str, value: Any, maximum: float = math.inf) -> float:
    """Return `value` as a float after checking that it is finite and in [0, `maximum`]."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}.")
    if float(value) > maximum:
        raise InputError(f"{name} must be at most {maximum}, not {value!r}.")
    return float(value)


def validate_flag(name: str, value: Any) -> bool:
    """Return `value` as a bool after checking that it equals True or False."""
    if not is_number_in(value, True, False):
        raise InputError(f"{name} must be True, False or None, not {value!r}.")
    return bool(value)


def is_number_in(value: Any, *candidates: float) -> bool:
    """Return whether `value` is a real number, of any type, that equals one of `candidates`."""
    return (isinstance(value, numbers.Real) or is_numpy_number(value)) and value in candidates


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Convert None, a scalar or an iterable to a tuple. A string counts as a scalar."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def as_path(name: str, value: Any) -> Path:
    """Convert `value` to a path, expanding a leading tilde."""
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise InputError(f"{name} must be a file's path, not {type(value).__name__}.")
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path.expanduser raises on ~$trial.xlsx)


def as_column_name(name: str, value: Any) -> str:
    """Convert `value`, a string or an integer column label, to a string."""
    if isinstance(value, bool) or not isinstance(value, str | numbers.Integral):
        raise InputError(f"{name} takes column names, not a {type(value).__name__}.")
    return str(value)


def as_column_names(name: str, value: Any) -> tuple[str, ...]:
    """Convert `value` to a tuple of distinct column names."""
    columns = tuple(as_column_name(name, column) for column in as_tuple(value))
    if len(set(columns)) < len(columns):
        duplicates = [column for column, count in Counter(columns).items() if count > 1]
        raise InputError(f"{name} lists {format_value_list(duplicates)} more than once.")
    return columns


def as_levels(_name: str, value: Any) -> tuple[Level, ...]:
    """Convert `value` to a tuple of levels."""
    return tuple(map(to_python_scalar, as_tuple(value)))


def as_row_filter(name: str, value: Any) -> dict[str, tuple[Level, ...]]:
    """Convert `value` to a dict from each column name to its accepted levels."""
    if not isinstance(value, Mapping | None) or not all(map(as_tuple, (value or {}).values())):
        raise InputError(f"{name} must be a dict such as {{'PARAMCD': 'OS'}}, not {value!r}.")
    return {
        as_column_name(name, column): as_levels(name, levels)
        for column, levels in (value or {}).items()
    }
