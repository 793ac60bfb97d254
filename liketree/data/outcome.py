"""Parsing and validation of the outcome columns, by role."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from liketree.data.columns import (
    Column,
    as_levels,
    as_numbers,
    as_validated_levels,
    get_column,
    normalize_level,
    validate_cells,
)
from liketree.data.outcome_roles import get_role_convention
from liketree.errors import InputError, format_value_list
from liketree.levels import Level
from liketree.numerics import Array

CLASS_TYPES = ("classes", "ordered")
ROLE_TYPES = ("number", "count", "binary", *CLASS_TYPES)
_CENSORING_NAME_PATTERN = re.compile(r"(?<![a-z])(cnsr|cens|censor(ed|ing)?)(?![a-z])")
_NON_EVENT_LABEL_PATTERN = re.compile(
    r"cens|alive|living|surviv|free|lost|without|\bno[nt]?\b", re.IGNORECASE
)
_EVENT_LABEL_PATTERN = re.compile(
    r"de[ac]|died|event|fail|relaps|progress|recur|\byes\b", re.IGNORECASE
)
_INDICATOR_BY_KEY: dict[object, float] = {1.0: 1.0, "yes": 1.0, 0.0: 0.0, "no": 0.0}
_EVENT_VALUE_HINT = "Set event_value to the value that denotes the event"


def read_outcome(
    table: pd.DataFrame,
    column_by_role: Mapping[str, str],
    role_types: Mapping[str, str],
    event_values: Sequence[Level],
) -> dict[str, Column]:
    """Parse each role's column, with NaN for missing values. Only class roles have levels."""
    role_types = _resolve_role_types(column_by_role, role_types)
    if event_values and "binary" not in role_types.values():
        raise InputError("event_value was given, but the outcome has no event column.")
    outcome = {}
    for role, name in column_by_role.items():
        series = get_column(table, name)
        role_type = role_types[role]
        if role_type == "binary":
            outcome[role] = Column(name, "numeric", _parse_events(series, event_values))
        elif role_type in CLASS_TYPES:
            outcome[role] = _parse_classes(series, is_ordered=role_type == "ordered")
        else:
            outcome[role] = as_numbers(series)
        values = outcome[role].values
        if get_role_convention(role).is_duration:
            validate_cells(series, values < 0, f"the {role} cannot be negative")
        if role_type == "count":
            validate_cells(series, (values < 0) | (values % 1 > 0), "a count must be 0, 1, 2, …")
    for role, column in outcome.items():
        if upper_bound := outcome.get(get_role_convention(role).upper_bound_role or ""):
            reason = f"{role} must come before the exit time in {upper_bound.name!r}"
            validate_cells(table[column.name], column.values >= upper_bound.values, reason)
    return outcome


def validate_outcome_variation(
    outcome: Mapping[str, Column], role_types: Mapping[str, str]
) -> None:
    """Raise InputError if a binary or count role has no events, or a response has only events."""
    for role, role_type in _resolve_role_types(outcome, role_types).items():
        column = outcome[role]
        if role == "event" or role_type in ("binary", "count"):
            check_has_events(column)
        if role != "event" and role_type == "binary" and column.values.all():
            raise InputError(f"Every row used has the event in {column.name!r}.")


def check_has_events(column: Column) -> None:
    """Raise InputError if every value of `column` is 0."""
    if not column.values.any():
        raise InputError(f"There are no events in {column.name!r} among the rows used.")


def _resolve_role_types(roles: Iterable[str], role_types: Mapping[str, str]) -> dict[str, str]:
    return {role: role_types.get(role, get_role_convention(role).default_type) for role in roles}


def _parse_classes(series: pd.Series, *, is_ordered: bool) -> Column:
    column = as_validated_levels(series)
    has_string_levels = any(isinstance(level, str) for level in column.levels)
    if is_ordered and column.kind != "ordered" and has_string_levels:
        levels = format_value_list(column.levels)
        raise InputError(
            f"The order of the classes in {column.name!r} is unknown: {levels}. "
            "Number them, or make the column an ordered Categorical."
        )
    return column


def _parse_events(series: pd.Series, event_values: Sequence[Level]) -> Array:
    """Return the event indicator of each row of `series`: 1, 0 or NaN."""
    column = as_levels(series)
    keys = [_to_level_key(level) for level in column.levels]
    observed_levels = format_value_list(column.get_observed_levels())
    description = f"The event column {column.name!r} holds {observed_levels}"
    if event_values:
        value_by_key = {}
        for value in event_values:
            level = column.find_level(value)
            value_by_key[_to_level_key(value if level is None else level)] = value
        for key, value in value_by_key.items():
            if key not in keys:
                raise InputError(f"{description}, and never the event_value {value!r}.")
        indicators = [float(key in value_by_key) for key in keys]
    elif _CENSORING_NAME_PATTERN.search(column.name.lower()):
        raise InputError(
            f"{description}, and its name suggests that 1 means censored. {_EVENT_VALUE_HINT}."
        )
    else:
        if _has_indicator_codes(column, keys):
            keys = list(column.codes)
        indicators = [_INDICATOR_BY_KEY.get(key, -1.0) for key in keys]
    events = column.map_levels(indicators)
    reason = f"the column's values are {observed_levels}, not 0/1, true/false or yes/no"
    validate_cells(series, events < 0, f"{reason}. {_EVENT_VALUE_HINT}")
    return events


def _has_indicator_codes(column: Column, keys: list[object]) -> bool:
    """Return whether `column` has value labels for 0 and 1 that are consistent with 1 = event.

    If the labels' `keys` are indicators themselves, such as yes and no, they take precedence.
    """
    label_by_code = dict(zip(column.codes, map(str, column.levels), strict=False))
    if not label_by_code or label_by_code.keys() - {0, 1}:
        return False
    if all(key in _INDICATOR_BY_KEY for key in keys):
        return False
    if _NON_EVENT_LABEL_PATTERN.search(label_by_code.get(1, "")):
        return False
    zero_label = label_by_code.get(0, "")
    is_zero_non_event = _NON_EVENT_LABEL_PATTERN.search(zero_label) is not None
    return is_zero_non_event or not _EVENT_LABEL_PATTERN.search(zero_label)


def _to_level_key(level: Level) -> object:
    """Return a key for `level` that ignores case, surrounding whitespace and number format."""
    return normalize_level(str(level).strip().lower())
