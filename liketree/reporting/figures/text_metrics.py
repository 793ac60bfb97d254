"""Font selection, measurement and line wrapping for text in figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from liketree.errors import create_unknown_name_error
from liketree.reporting.figures.palette import TEXT_COLOR
from liketree.reporting.value_format import escape_control_characters

SCREEN_DPI = 150
NO_BREAK_SPACE = "\u00a0"
NORMAL_FONT_SIZE = 8.0
SMALL_FONT_SIZE = 7.0  # the minimum that journals accept
_LINE_SPACING = 1.3
_POINTS_PER_INCH = 72
_BUNDLED_FONT_FAMILY = "DejaVu Sans"


@dataclass(frozen=True)
class TextLine:
    """One line of styled text. `font_size` is in points."""

    text: str
    font_size: float = SMALL_FONT_SIZE
    is_bold: bool = False
    color: str = TEXT_COLOR


def compute_height(lines: Sequence[TextLine]) -> float:
    """Return the total height of `lines` in inches."""
    return sum(line.font_size for line in lines) * _LINE_SPACING / _POINTS_PER_INCH


SMALL_LINE_HEIGHT = compute_height([TextLine("")])


class TextMeasurer:
    """Measurement and wrapping of text in one font family, with fallbacks for missing glyphs.

    All lengths are in inches.
    """

    def __init__(self, font_family: str | None = None) -> None:
        installed_families = sorted({font.name for font in font_manager.fontManager.ttflist})
        if font_family is not None and font_family not in installed_families:
            raise create_unknown_name_error("font", font_family, installed_families)
        self._font_family = font_family or _BUNDLED_FONT_FAMILY
        self._width_cache: dict[tuple[str, float, bool], float] = {}
        self._screen_renderer = RendererAgg(1, 1, SCREEN_DPI)

    def get_text_properties(self, line: TextLine) -> dict[str, Any]:
        """Return the Matplotlib arguments that draw `line` literally, without math parsing."""
        return {
            "fontproperties": self._select_font(line),
            "color": line.color,
            "parse_math": False,
            "usetex": False,
        }

    def measure_width(self, lines: Sequence[TextLine]) -> float:
        """Return the width of the widest of `lines`, or 0 if `lines` is empty."""
        return max(map(self._measure_line, lines), default=0.0)

    def truncate_line(self, line: TextLine, max_width: float) -> TextLine:
        """Shorten `line` with an ellipsis if necessary to fit `max_width`."""
        first_line, *overflow = self.wrap_lines([line], max_width - 0.1)
        return replace(first_line, text=f"{first_line.text}…") if overflow else first_line

    def wrap_lines(self, lines: Sequence[TextLine], max_width: float) -> list[TextLine]:
        """Wrap `lines` to `max_width`, breaking a word only if that word alone is too wide."""
        wrapped_lines = []
        for line in lines:
            remainder = replace(line, text=escape_control_characters(line.text))
            while self._measure_line(remainder) > max_width and len(remainder.text) > 1:
                text = remainder.text
                break_index = self._find_fitting_break(remainder, max_width)
                wrapped_lines.append(replace(line, text=text[:break_index]))
                remainder = replace(line, text=text[break_index:].lstrip(f" {NO_BREAK_SPACE}"))
            wrapped_lines.append(remainder)
        return wrapped_lines

    def _find_fitting_break(self, line: TextLine, max_width: float) -> int:
        """Return a break index such that the text before it fits `max_width`, or 1 if none does."""
        max_index = max(1, int(len(line.text) * max_width / self._measure_line(line)))
        while True:
            break_index = _find_break_index(line.text, max_index)
            prefix = replace(line, text=line.text[:break_index])
            if break_index == 1 or self._measure_line(prefix) <= max_width:
                return break_index
            max_index = break_index - 1

    def _measure_line(self, line: TextLine) -> float:
        """Return the larger of the unhinted print width and the hinted screen width of `line`."""
        cache_key = (line.text, line.font_size, line.is_bold)
        if cache_key not in self._width_cache:
            arguments = (line.text, self._select_font(line), False)
            points, _, _ = text_to_path.get_text_width_height_descent(*arguments)
            pixels, _, _ = self._screen_renderer.get_text_width_height_descent(*arguments)
            self._width_cache[cache_key] = max(points / _POINTS_PER_INCH, pixels / SCREEN_DPI)
        return self._width_cache[cache_key]

    def _select_font(self, line: TextLine) -> FontProperties:
        non_ascii = frozenset(character for character in line.text if not character.isascii())
        return FontProperties(
            family=_list_font_families(self._font_family, non_ascii),
            size=line.font_size,
            weight="bold" if line.is_bold else "normal",
        )


def _find_break_index(text: str, max_index: int) -> int:
    """Return the preferred index near or before `max_index` at which to break `text`."""
    # Breaking a list after a comma keeps each level name on one line.
    is_list = text.count(", ") > 2 and ". " not in text
    if is_list and (comma_index := text.rfind(", ", max_index // 3, max_index + 1)) >= 0:
        return comma_index + 1
    for separator in (" ", NO_BREAK_SPACE, "_"):
        if (separator_index := text.rfind(separator, 1, max_index + 1)) > 0:
            return separator_index
    return max_index


@cache
def _list_font_families(primary_family: str, characters: frozenset[str]) -> list[str]:
    """Return `primary_family`, then bundled and installed fallbacks that cover `characters`."""
    families = [primary_family]
    primary_path = font_manager.findfont(FontProperties(family=families))
    missing_characters = _find_missing_characters(primary_path, characters)
    fonts = font_manager.fontManager.ttflist if missing_characters else []
    for font in sorted(fonts, key=lambda font: (font.name != _BUNDLED_FONT_FAMILY, font.fname)):
        if "Last Resort" in font.name:
            continue
        remaining_characters = _find_missing_characters(font.fname, missing_characters)
        if remaining_characters != missing_characters:
            families.append(font.name)
            missing_characters = remaining_characters
    return [*families, "sans-serif"]


def _find_missing_characters(font_path: str, characters: frozenset[str]) -> frozenset[str]:
    font = font_manager.get_font(font_path)
    return frozenset(
        character for character in characters if not font.get_char_index(ord(character))
    )
