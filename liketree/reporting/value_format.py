"""Formatting of numbers and strings."""

import math
import re
import textwrap

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


def escape_control_characters(text: str) -> str:
    """Replace control characters, which terminals interpret and XML forbids, by escapes."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def wrap_lines(lines: list[str], width: int) -> list[str]:
    """Escape the control characters in `lines`, and wrap each to `width`, only at spaces."""
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return [segment for line in lines for segment in wrapper.wrap(escape_control_characters(line))]


def format_number(value: float | str | None) -> str:
    """Format `value` with three significant digits or as an integer; a dash if it is undefined."""
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "-"
    if isinstance(value, int) or 99.95 <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:.3g}"


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_with_and(items: list[str]) -> str:
    """Join `items` as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_p_value(p_value: float) -> str:
    """Format `p_value` rounded up, so that significance is never overstated."""
    if p_value < 0.001:
        return "< 0.001"
    decimal_count = 3 if p_value < 0.1 else 2
    scale = 10**decimal_count
    return f"{math.ceil(p_value * scale - 1e-9) / scale:.{decimal_count}f}"


def capitalize_first(text: str) -> str:
    """Convert the first character of `text` to uppercase, and leave the rest unchanged."""
    return text[:1].upper() + text[1:]
