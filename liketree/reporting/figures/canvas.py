"""A fixed-width drawing surface that grows downward, and the figure that it produces.

Coordinates are in inches from the top left corner.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import matplotlib
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch

from liketree.errors import InputError
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.figures.palette import GRAY, SHADED_FILL
from liketree.reporting.figures.text_metrics import (
    NO_BREAK_SPACE,
    NORMAL_FONT_SIZE,
    SCREEN_DPI,
    SMALL_FONT_SIZE,
    TextLine,
    TextMeasurer,
    compute_height,
)
from liketree.reporting.file_formats import DEFAULT_DPI

type Alignment = Literal["left", "center", "right"]

MARGIN = 0.08
PADDING = 0.05
_TITLE_FONT_SIZE = 9
_DESCENT_FRACTION = 0.27  # of the line height, below the baseline
_MAX_PIXEL_COUNT = 150_000_000
_EDITABLE_TEXT_RC_PARAMS: Any = {
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "liketree",
    "text.hinting": "no_hinting",  # hinting makes text width depend on the resolution
}


class TreeFigure(Figure):
    """A Matplotlib figure that saves editable text and displays in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """Save the figure, keeping the text editable in PDF and SVG files.

        Args:
            *args: Positional arguments of `matplotlib.figure.Figure.savefig`.
            **kwargs: Keyword arguments of `matplotlib.figure.Figure.savefig`.
        """
        with matplotlib.rc_context(_EDITABLE_TEXT_RC_PARAMS):
            super().savefig(*args, **kwargs)

    def as_bytes(self, file_format: str, dpi: int = DEFAULT_DPI) -> bytes:
        """Render the figure reproducibly, without a timestamp or the user's `rcParams`.

        Args:
            file_format: "pdf", "svg", "png", "tif" or "tiff".
            dpi: Raster resolution in dots per inch.

        Returns:
            The content of the image file.

        Raises:
            InputError: A raster image would have more than 150 million pixels.
        """
        is_vector = file_format in ("pdf", "svg")
        if not is_vector and self.get_size_inches().prod() * dpi**2 > _MAX_PIXEL_COUNT:
            raise InputError(
                f"At dpi={dpi} the image exceeds the maximum of {_MAX_PIXEL_COUNT:,} pixels."
            )
        buffer = io.BytesIO()
        metadata = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(file_format)
        render_format = file_format if is_vector else "png"
        with matplotlib.style.context("default"):
            self.savefig(buffer, format=render_format, dpi=dpi, metadata=metadata)
        if file_format in ("tif", "tiff"):
            from PIL import Image

            # Journals require TIFF files without an alpha channel.
            image = Image.open(buffer).convert("RGB")
            buffer = io.BytesIO()
            image.save(buffer, "tiff", compression="tiff_lzw", dpi=(dpi, dpi))
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.as_bytes("png", dpi=130)


class CanvasColumn(NamedTuple):
    """A horizontal extent of the canvas."""

    left: float
    width: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def center(self) -> float:
        return self.left + self.width / 2

    def split_evenly(self, column_count: int, gap: float) -> list[CanvasColumn]:
        """Return `column_count` columns of equal width, separated by `gap`."""
        width = (self.width - gap * (column_count - 1)) / column_count
        return [
            CanvasColumn(self.left + index * (width + gap), width) for index in range(column_count)
        ]


class Canvas:
    """A figure under construction. Its first axes holds all content outside the plots.

    Attributes:
        content_column: The extent between the left and right margins.
        cursor_y: The bottom of the content drawn so far.
    """

    def __init__(self, options: FigureOptions, preferred_width: float) -> None:
        self.options = options
        self.measurer = TextMeasurer(options.font)
        self.figure = TreeFigure(dpi=SCREEN_DPI)
        self._width = options.get_width_inches(preferred_width)
        self.content_column = CanvasColumn(MARGIN, self._width - 2 * MARGIN)
        self.cursor_y = MARGIN
        self._base_axes = self.figure.add_axes((0, 0, 1, 1))
        self._base_axes.set_axis_off()
        self._axes_positions: list[tuple[Axes, CanvasColumn, float, float]] = []

    def split_into_grid_columns(self, item_count: int) -> list[CanvasColumn]:
        """Return two columns if there are several items and the canvas is wide, otherwise one."""
        column_count = 2 if item_count > 1 and self.content_column.width > 5 else 1
        return self.content_column.split_evenly(column_count, 0.25)

    def add_axes(self, column: CanvasColumn, top: float, height: float, **kwargs: Any) -> Axes:
        """Add axes without top and right spines. `finalize_layout` sets their position."""
        axes = self.figure.add_axes((0, 0, 1, 1), facecolor="none", **kwargs)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set(linewidth=0.6, color=GRAY)
        axes.tick_params(labelsize=SMALL_FONT_SIZE, length=2.5, width=0.6, pad=2, color=GRAY)
        self._axes_positions.append((axes, column, top, height))
        return axes

    def add_heading(self, default_title: str, subtitles: Sequence[str] = ()) -> None:
        """Append the title and `subtitles`. `options.title` can replace or omit the title."""
        lines = []
        if self.options.title:
            title = default_title if self.options.title is True else str(self.options.title)
            lines.append(TextLine(title, _TITLE_FONT_SIZE, is_bold=True))
        lines += [TextLine(subtitle, NORMAL_FONT_SIZE) for subtitle in subtitles]
        self.add_paragraph(lines, space_after=0.1)

    def add_footnote(self, sentences: Sequence[str]) -> None:
        """Append `sentences` as one gray paragraph, unless `options.notes` is false."""
        if self.options.notes and any(sentences):
            self.cursor_y += 0.08
            self.add_paragraph([TextLine(" ".join(sentences), color=GRAY)])

    def add_paragraph(self, lines: Sequence[TextLine], space_after: float = 0.0) -> None:
        """Append `lines`, wrapped to the content width."""
        if lines:
            bottom = self.draw_wrapped_text(lines, self.content_column, self.cursor_y)
            self.cursor_y = bottom + space_after

    def draw_wrapped_text(
        self, lines: Sequence[TextLine], column: CanvasColumn, top: float
    ) -> float:
        """Draw `lines` wrapped and left-aligned in `column`, and return their bottom."""
        return self.draw_text(self.measurer.wrap_lines(lines, column.width), column.left, top)

    def draw_text(
        self, lines: Sequence[TextLine], x: float, top: float, alignment: Alignment = "left"
    ) -> float:
        """Draw `lines` aligned at `x`, and return their bottom."""
        bottom = top
        for line in lines:
            line_height = compute_height([line])
            bottom += line_height
            if line.text:
                baseline = bottom - _DESCENT_FRACTION * line_height
                text = line.text.replace(NO_BREAK_SPACE, " ")
                properties = self.measurer.get_text_properties(line)
                self._base_axes.text(x, baseline, text, ha=alignment, **properties)
        return bottom

    def draw_text_box(
        self, lines: Sequence[TextLine], center_x: float, top: float, fill_color: str = "white"
    ) -> float:
        """Draw `lines` centered in a frame, and return the bottom of the frame."""
        bottom = self.draw_text(lines, center_x, top + PADDING, "center") + PADDING
        width = self.measure_box_width(lines)
        self.draw_frame(CanvasColumn(center_x - width / 2, width), top, bottom - top, fill_color)
        return bottom

    def measure_box_width(self, lines: Sequence[TextLine]) -> float:
        """Return the width of a text box around `lines`, including its padding."""
        return self.measurer.measure_width(lines) + 2 * PADDING

    def draw_frame(self, column: CanvasColumn, top: float, height: float, fill_color: str) -> None:
        """Draw an outlined rounded rectangle that covers lines but not text."""
        self._draw_rectangle(column, top, height, facecolor=fill_color, edgecolor=GRAY, zorder=2.5)

    def shade_row(self, column: CanvasColumn, top: float, height: float) -> None:
        """Draw a shaded rounded rectangle behind all other content."""
        self._draw_rectangle(column, top, height, facecolor=SHADED_FILL, edgecolor="none", zorder=0)

    def draw_line(self, x: Sequence[float], y: Sequence[float], **style: Any) -> None:
        """Draw a polyline that is thin and gray unless `style` overrides these properties."""
        line = Line2D(x, y, color=GRAY, linewidth=0.7)
        self._base_axes.add_artist(line)
        line.set(**style)

    def finalize_layout(self) -> None:
        """Set the figure height from `cursor_y`, and position all axes."""
        figure_height = self.cursor_y + MARGIN
        self.figure.set_size_inches(self._width, figure_height)
        self._base_axes.set(xlim=(0, self._width), ylim=(figure_height, 0))
        for axes, column, top, height in self._axes_positions:
            left = column.left / self._width
            bottom = 1 - (top + height) / figure_height
            axes.set_position((left, bottom, column.width / self._width, height / figure_height))

    def _draw_rectangle(
        self, column: CanvasColumn, top: float, height: float, **style: Any
    ) -> None:
        box_style = "round,pad=0,rounding_size=0.04"
        self._base_axes.add_artist(
            FancyBboxPatch(
                (column.left, top), column.width, height, box_style, linewidth=0.6, **style
            )
        )


@contextmanager
def create_canvas(options: FigureOptions, preferred_width: float) -> Iterator[Canvas]:
    """Yield a canvas under Matplotlib's default `rcParams`, and finalize its layout on exit."""
    with matplotlib.style.context("default"):
        canvas = Canvas(options, preferred_width)
        yield canvas
        canvas.finalize_layout()
