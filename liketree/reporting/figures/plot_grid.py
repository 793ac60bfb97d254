"""Row-major layout of labeled plots on a canvas."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from liketree.reporting.figures.axis_scales import (
    X_TICK_HEIGHT,
    AxisSpec,
    measure_y_axis_width,
    set_axis_label,
    set_ticks,
)
from liketree.reporting.figures.canvas import Canvas, CanvasColumn
from liketree.reporting.figures.text_metrics import NORMAL_FONT_SIZE, TextLine, compute_height

_ROW_GAP = 0.1


class PlotGrid:
    """A grid of plots, with two per row if the canvas is wide enough."""

    def __init__(self, canvas: Canvas, plot_count: int) -> None:
        self._canvas = canvas
        self._columns = canvas.split_into_grid_columns(plot_count)
        self._row_top = canvas.cursor_y
        self._next_plot_index = 0

    def add_xy_axes(self, x_spec: AxisSpec, y_spec: AxisSpec, height: float = 1.5) -> Axes:
        """Add a plot with two numeric axes in the next cell."""
        canvas = self._canvas
        column = self._allocate_cell()
        y_axis_width = measure_y_axis_width(canvas, y_spec, height)
        axes = self._add_axes(column, y_axis_width, self._row_top + 0.06, height, x_spec)
        axes.set_ylim(y_spec.lower, y_spec.upper)
        set_ticks(canvas, axes.yaxis, y_spec.select_y_ticks(height))
        set_axis_label(canvas, axes.yaxis, y_spec.label, height)
        return axes

    def add_bar_axes(
        self, labels: Sequence[TextLine], x_spec: AxisSpec
    ) -> tuple[Axes, list[float]]:
        """Add a plot for horizontal bars in the next cell, with one row for each of `labels`.

        Returns:
            The axes, and the y coordinate of the center of each row.
        """
        canvas = self._canvas
        column = self._allocate_cell()
        top = self._row_top
        wrapped_labels = [
            canvas.measurer.wrap_lines([label], 0.55 * column.width) for label in labels
        ]
        label_width = max(map(canvas.measurer.measure_width, wrapped_labels), default=0.0) + 0.1
        # One blank row gives a plot without bars a nonzero height.
        rows = wrapped_labels or [[TextLine("", NORMAL_FONT_SIZE)]]
        row_edges = top + np.cumsum([0, *(compute_height(lines) + 0.04 for lines in rows)])
        for lines, row_top in zip(wrapped_labels, row_edges, strict=False):
            canvas.draw_text(lines, column.left + label_width - 0.06, row_top + 0.02, "right")
        axes = self._add_axes(column, label_width, top, row_edges[-1] - top, x_spec)
        axes.set(ylim=(row_edges[-1], top), yticks=[])
        row_centers = (row_edges[1:] + row_edges[:-1]) / 2
        return axes, row_centers.tolist()[: len(labels)]

    def _add_axes(
        self, column: CanvasColumn, left_margin: float, top: float, height: float, x_spec: AxisSpec
    ) -> Axes:
        canvas = self._canvas
        plot_column = CanvasColumn(column.left + left_margin, column.width - left_margin - 0.02)
        axes = canvas.add_axes(plot_column, top, height)
        axes.set_xlim(x_spec.lower, x_spec.upper)
        set_ticks(canvas, axes.xaxis, x_spec.select_x_ticks(canvas.measurer, plot_column.width))
        label_height = set_axis_label(canvas, axes.xaxis, x_spec.label, plot_column.width)
        canvas.cursor_y = max(canvas.cursor_y, top + height + X_TICK_HEIGHT + label_height)
        return axes

    def _allocate_cell(self) -> CanvasColumn:
        """Return the column of the next cell, starting a new row if the current row is full."""
        row_index, column_index = divmod(self._next_plot_index, len(self._columns))
        self._next_plot_index += 1
        if column_index == 0:
            self._row_top = self._canvas.cursor_y + (_ROW_GAP if row_index else 0.0)
        return self._columns[column_index]
