"""Levels of categorical columns, as the built-in scalars that JSON can store."""

from typing import Any

Level = bool | int | float | str


def is_numpy_number(value: Any) -> bool:
    """Return whether `value` is a NumPy number or bool. `liketree --help` must not import NumPy."""
    return getattr(value, "shape", None) == () and value.dtype.kind in "biufc"


def to_python_scalar(value: Any) -> Level:
    """Convert `value` to a level. An integral float becomes an int, as NaN makes columns float."""
    if is_numpy_number(value):
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, int):
        return value
    return str(value).encode(errors="backslashreplace").decode()
