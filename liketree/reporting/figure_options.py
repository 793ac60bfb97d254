"""The validated figure options of `plot` and `render`."""

import math
import numbers
from dataclasses import dataclass, fields
from typing import Any

from liketree.errors import InputError, create_unknown_name_error

STYLES = ("full", "compact", "sideways", "forest", "pruning")
_INCHES_PER_MM = 1 / 25.4
_JOURNAL_WIDTHS_MM = {"single": 85.0, "double": 180.0}
_MIN_WIDTH_MM = 70
_MAX_WIDTH_MM = 5000
_CURVE_OPTIONS = ("bands", "at_risk", "time_unit", "time_scale")
_BOOLEAN_OPTIONS = ("notes", "bands", "at_risk")


@dataclass(frozen=True)
class FigureOptions:
    """The appearance of a figure. An option that is None takes the figure's own default."""

    width: Any = None  # in mm after validation
    font: str | None = None
    title: str | bool = True
    notes: bool = True
    bands: bool | None = None
    at_risk: bool | None = None
    time_unit: str | None = None
    time_scale: float | None = None

    @classmethod
    def from_arguments(cls, arguments: dict[str, Any], has_curves: bool = False) -> FigureOptions:
        """Parse keyword `arguments`; raise InputError for one that is invalid or has no effect."""
        option_names = [field.name for field in fields(cls)]
        for name, value in arguments.items():
            if name not in option_names:
                raise create_unknown_name_error("argument", name, [*option_names, "labels"])
            if name in _CURVE_OPTIONS and value not in (None, False) and not has_curves:
                raise InputError(f"{name} applies to survival curves, and this figure has none.")
            if name in _BOOLEAN_OPTIONS and value not in (None, True, False):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        width = _parse_width(arguments.get("width"))
        _validate_time_scale(arguments.get("time_scale"), arguments.get("time_unit"))
        return cls(**arguments | {"width": width})

    def get_width_inches(self, natural_width: float) -> float:
        """Return `width` if set, or else `natural_width` clipped to one to two journal columns."""
        if self.width is not None:
            return float(self.width * _INCHES_PER_MM)
        minimum, maximum = (width * _INCHES_PER_MM for width in _JOURNAL_WIDTHS_MM.values())
        return min(max(natural_width, minimum), maximum)


def _parse_width(width: Any) -> Any:
    if isinstance(width, str):
        width = _JOURNAL_WIDTHS_MM.get(width, width)
    if width is None or (_is_finite_number(width) and _MIN_WIDTH_MM <= width <= _MAX_WIDTH_MM):
        return width
    raise InputError(
        f"width must be 'single', 'double' or from {_MIN_WIDTH_MM} to {_MAX_WIDTH_MM:,} mm, "
        f"not {width!r}."
    )


def _validate_time_scale(time_scale: Any, time_unit: Any) -> None:
    if time_scale is None or (_is_finite_number(time_scale) and time_scale > 0 and time_unit):
        return
    raise InputError(
        "time_scale must be a positive number, given with a time_unit; "
        f"got time_scale={time_scale!r} and time_unit={time_unit!r}."
    )


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)
