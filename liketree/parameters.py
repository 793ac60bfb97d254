"""The types that declare a parameter: its default, its constraint and its help text."""

import math
from collections.abc import Callable, Collection
from dataclasses import field
from enum import Enum, auto
from functools import partial
from typing import Any, Literal, NamedTuple

from liketree import validation


class ParameterGroup(Enum):
    """Parameters that functions and commands accept together."""

    LIKELIHOOD = auto()
    OUTCOME = auto()
    TABLE = auto()  # how the data are read, and the column roles of any model
    SPLIT_ROLES = auto()  # the column roles that only a split search has
    SEARCH = auto()
    TREE = auto()
    SELECTOR = auto()  # used only by the selectors that list them in `parameter_defaults`
    EXECUTION = auto()


class Constraint(NamedTuple):
    """The values that a parameter accepts.

    Attributes:
        validate: Takes the parameter's name and value; returns the normalized value or raises.
        syntax: How the command line spells a value. A "union" is a number, "none" or text.
        metavar: The placeholder for the value in the command line's help.
        choices: The accepted names, if the parameter is an enumeration.
    """

    validate: Callable[[str, Any], Any]
    syntax: Literal["integer", "float", "text", "list", "pairs", "flag", "union"] = "text"
    metavar: str | None = None
    choices: Collection[str] = ()

    def allow_none(self) -> Constraint:
        """Return a constraint that also accepts None."""
        return self._replace(
            validate=lambda name, value: None if value is None else self.validate(name, value)
        )


class Parameter(NamedTuple):
    """The declaration of one parameter of `fit`."""

    default: Any
    constraint: Constraint
    group: ParameterGroup
    help: str


def declare_parameter(
    default: Any, constraint: Constraint, group: ParameterGroup, help: str
) -> Any:
    """Return a dataclass field for a parameter. The field has no default, so none is implied."""
    return field(metadata={"parameter": Parameter(default, constraint, group, help)})


def accept_integer(minimum: int, maximum: float = math.inf) -> Constraint:
    """Return the constraint for an integer in [`minimum`, `maximum`]."""
    validate = partial(validation.validate_integer, minimum=minimum, maximum=maximum)
    return Constraint(validate, "integer")


def accept_nonnegative(maximum: float = math.inf) -> Constraint:
    """Return the constraint for a finite number in [0, `maximum`]."""
    return Constraint(partial(validation.validate_nonnegative, maximum=maximum), "float")


def accept_choice(choices: Collection[str]) -> Constraint:
    """Return the constraint for one of the names in `choices`."""
    return Constraint(partial(validation.validate_choice, choices=choices), "text", "NAME", choices)


def accept_any(metavar: str, syntax: Any = "text") -> Constraint:
    """Return the constraint for a value that only the likelihood or a file reader can check."""
    return Constraint(lambda _name, value: value, syntax, metavar)
