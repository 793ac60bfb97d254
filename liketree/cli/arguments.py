"""Conversion of command-line option values to the arguments of the Python API."""

import csv
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from liketree.config import PARAMETERS
from liketree.errors import InputError

# The outcome roles that have a dedicated option, such as --time.
DESCRIPTION_BY_ROLE = {
    "time": "follow-up times",
    "event": "event indicators",
    "entry": "entry times, for delayed entry",
    "y": "responses, for an outcome that is not a time to event",
    "exposure": "exposures, such as person-years, for a count outcome",
}


def parse_list_option(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    """Merge repeated, comma-separated `values` into one list, or return None if there are none.

    An item that contains a comma must be in double quotes.
    """
    if not values:
        return None
    return [item.strip() for row in csv.reader(values) for item in row if item.strip()]


def parse_row_filter(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, Any] | None:
    """Return the levels that --where lists for each column, or None if there is no filter."""
    row_filter = {
        column: parse_list_option(context, option, (levels,))
        for column, levels in parse_pairs("--where", values).items()
    }
    return row_filter or None


def parse_pairs(flag: str, items: Iterable[str]) -> dict[str, str]:
    """Parse the NAME=VALUE `items` of the option `flag` into a dict."""
    value_by_name: dict[str, str] = {}
    for item in items:
        name, separator, value = item.partition("=")
        if not separator:
            raise InputError(f"{flag} must have the form NAME=VALUE, not {item!r}.")
        if value_by_name.setdefault(name, value) != value:
            raise InputError(
                f"{flag} sets {name!r} twice, to {value_by_name[name]!r} and to {value!r}."
            )
    return value_by_name


def parse_json_or_text(text: str) -> Any:
    """Return the value of `text` if it is valid JSON, such as a number, and otherwise `text`."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def parse_floats(flag: str, items: Iterable[str]) -> list[float]:
    """Parse the `items` of the option `flag` as numbers."""
    values = []
    for item in items:
        try:
            values.append(float(item))
        except ValueError:
            raise InputError(f"{flag} must be a list of numbers, but contains {item!r}.") from None
    return values


def parse_optional_integer(flag: str, text: str) -> int | None:
    """Parse the value of the option `flag` as an integer, or as None if it is "none"."""
    if text.lower() == "none":
        return None
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{flag} must be an integer or 'none', not {text!r}.") from None


def _parse_number_or_name(number_type: type[int | float], text: str) -> int | float | str:
    try:
        return number_type(text)
    except ValueError:
        return text


# Each union has one numeric type, so that "2.5" can name a fold column.
_UNION_PARSER_BY_METAVAR: dict[str | None, Callable[[str, str], Any]] = {
    "N|none": parse_optional_integer,
    "N|COLUMN": lambda _flag, text: _parse_number_or_name(int, text),
    "FRACTION|FILE": lambda _flag, text: _parse_number_or_name(float, text),
}


def to_flag(parameter_name: str) -> str:
    """Return the command-line spelling of a parameter, such as --max-splits for max_splits."""
    return f"--{parameter_name.replace('_', '-')}"


def build_api_arguments(option_values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments for an API function.

    Options whose value is None are omitted, so that the function's defaults apply.
    """
    arguments = {
        name: value
        for name, value in option_values.items()
        if value is not None and name not in DESCRIPTION_BY_ROLE
    }
    if "outcome" in option_values:
        arguments["outcome"] = _build_outcome(option_values)
    likelihood_options = parse_pairs("--options", option_values["options"])
    arguments["options"] = {
        name: parse_json_or_text(text) for name, text in likelihood_options.items()
    }
    # A Click callback cannot parse unions, because its None means that the option was not given.
    for name, parameter in PARAMETERS.items():
        if parameter.constraint.syntax == "union" and name in arguments:
            parse_union = _UNION_PARSER_BY_METAVAR[parameter.constraint.metavar]
            arguments[name] = parse_union(to_flag(name), arguments[name])
    return arguments


def _build_outcome(option_values: Mapping[str, Any]) -> dict[str, str]:
    """Return the column of each outcome role, from --outcome and the dedicated options."""
    column_by_role = parse_pairs("--outcome", option_values["outcome"])
    for role in DESCRIPTION_BY_ROLE:
        column = option_values[role]
        if column is not None and column_by_role.setdefault(role, column) != column:
            raise InputError(
                f"--{role} and --outcome name different columns for {role}: "
                f"{column!r} and {column_by_role[role]!r}."
            )
    return column_by_role
