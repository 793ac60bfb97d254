"""The table columns beside the rows of a horizontal tree: counts, forest plot and estimates."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from liketree.reporting import label_format, value_format
from liketree.reporting.figures import annotations
from liketree.reporting.figures.canvas import Alignment, Canvas, CanvasColumn
from liketree.reporting.figures.forest_plot import IntervalMarker, draw_forest_axes
from liketree.reporting.figures.palette import GRAY, TEXT_COLOR, get_arm_style
from liketree.reporting.figures.text_metrics import (
    NO_BREAK_SPACE,
    SMALL_LINE_HEIGHT,
    TextLine,
    compute_height,
)
from liketree.result import TreeResult

type DetailLevel = Literal["counts", "effects", "plot"]  # each includes the preceding levels

_COLUMN_GAP = 0.1
_MIN_WIDE_LAYOUT_WIDTH = 5.3
_MAX_ARM_COLUMN_COUNT = 3
_UNCORRECTED_MARKER_COLOR = "#808080"


class CellEntry(NamedTuple):
    """Text in a table cell, and an optional interval aligned with the first line."""

    lines: list[TextLine]
    marker: IntervalMarker | None = None


def compute_entries_height(entries: Sequence[CellEntry]) -> float:
    """Return the total height of the text of `entries`."""
    return compute_height([line for entry in entries for line in entry.lines])


class ForestPlotColumns:
    """Layout and drawing of the columns to the right of the row labels.

    Call `draw_header`, then draw the rows, then call `draw_plot`.

    Attributes:
        table_column: The extent of the entire table.
        label_column: The extent that remains on the left for the row labels or the tree.
        is_wide: Whether counts and estimates have separate columns. Otherwise they are
            placed in `label_column`.
    """

    def __init__(
        self,
        canvas: Canvas,
        result: TreeResult,
        table_column: CanvasColumn,
        node_ids: Sequence[int],
        detail_level: DetailLevel,
    ) -> None:
        self.table_column = table_column
        self.is_wide = table_column.width >= _MIN_WIDE_LAYOUT_WIDTH
        self._canvas = canvas
        self._result = result
        self._has_events = result.nodes[1].overall.summary.event_count is not None
        self._effect_heading = (
            "" if detail_level == "counts" else annotations.format_effect_heading(result)
        )
        self._positioned_markers: list[tuple[float, IntervalMarker]] = []
        self._plot_top = 0.0

        # Columns are allocated from right to left.
        self._label_right = table_column.right
        self._estimate_column: CanvasColumn | None = None
        self._plot_column: CanvasColumn | None = None
        if self._effect_heading and self.is_wide:
            self._estimate_column = self._allocate_column(self._measure_estimate_width(node_ids))
        if self._effect_heading and detail_level == "plot":
            width_fraction = 0.21 if self.is_wide else 0.3
            self._plot_column = self._allocate_column(min(2.4, width_fraction * table_column.width))
        count_columns = [
            (arm_index, self._allocate_column(self._measure_count_width(node_ids, arm_index)))
            for arm_index in reversed(self._list_count_arms())
        ]
        self._count_columns = dict(reversed(count_columns))
        self.label_column = CanvasColumn(table_column.left, self._label_right - table_column.left)

    @property
    def legend(self) -> str:
        """The footnote sentence about uncorrected estimates, or "" if none is drawn."""
        result = self._result
        node_ids = result.preorder if self._effect_heading else []
        effects = (effect for node_id in node_ids for effect in result.effects[node_id])
        if all(effect.correction == "none" for effect in effects):
            return ""
        subject = "Gray estimates and open markers" if self._plot_column else "Gray estimates"
        return f"{subject} are not corrected for selection bias."

    def draw_header(self, top: float) -> float:
        """Draw the column headings, and return the top of the first row."""
        canvas = self._canvas
        headings = [
            (canvas.measurer.wrap_lines(lines, column.width), column)
            for lines, column in self._list_headings()
        ]
        bottom = top + max((compute_height(lines) for lines, _ in headings), default=0.0)
        for lines, column in headings:
            canvas.draw_text(lines, column.right, bottom - compute_height(lines), "right")
        self._plot_top = bottom + 0.03
        rule_x = [self.table_column.left, self.table_column.right]
        canvas.draw_line(rule_x, [self._plot_top] * 2, color=TEXT_COLOR)
        return bottom + 0.05

    def build_label_entries(self, node_id: int, width: float) -> list[CellEntry]:
        """Return the counts and estimates that the narrow layout places below a row label."""
        if self.is_wide:
            return []
        group = self._result.nodes[node_id].overall
        summary = CellEntry([TextLine(annotations.format_group_summary(self._result, group))])
        return self._wrap_entries([summary, *self._build_effect_entries(node_id)], width)

    def measure_cell_height(self, node_id: int) -> float:
        """Return the height of the tallest cell that `draw_cells` draws for `node_id`."""
        return max(SMALL_LINE_HEIGHT, compute_entries_height(self._build_estimate_cell(node_id)))

    def draw_cells(self, node_id: int, top: float) -> None:
        """Draw a node's count cells and estimate cell."""
        for arm_index, column in self._count_columns.items():
            line = TextLine(self._format_count(node_id, arm_index))
            self._canvas.draw_text([line], column.right, top, "right")
        self.draw_entries(self._build_estimate_cell(node_id), self.table_column.right, top, "right")

    def draw_entries(
        self, entries: Sequence[CellEntry], x: float, top: float, alignment: Alignment = "left"
    ) -> None:
        """Draw the text of `entries`, and record their marker positions for `draw_plot`."""
        for lines, marker in entries:
            if marker is not None:
                self._positioned_markers.append((top + compute_height(lines[:1]) / 2, marker))
            top = self._canvas.draw_text(lines, x, top, alignment)

    def draw_plot(self, rows_bottom: float) -> float:
        """Draw the forest plot if the table has one, and return the bottom of the table."""
        if self._plot_column is None:
            return rows_bottom
        return draw_forest_axes(
            self._canvas,
            self._positioned_markers,
            self._plot_column,
            self._plot_top,
            rows_bottom,
            is_log=self._result.likelihood.effect_scale == "log",
        )

    def _allocate_column(self, width: float) -> CanvasColumn:
        column = CanvasColumn(self._label_right - width, width)
        self._label_right = column.left - _COLUMN_GAP
        return column

    def _list_count_arms(self) -> Sequence[int | None]:
        """Return the arm index of each count column. None denotes the total over all arms."""
        if not self.is_wide:
            return []
        arm_count = len(self._result.encoder.arms)
        return range(arm_count) if 0 < arm_count <= _MAX_ARM_COLUMN_COUNT else [None]

    def _measure_count_width(self, node_ids: Sequence[int], arm_index: int | None) -> float:
        measurer = self._canvas.measurer
        cells = [TextLine(self._format_count(node_id, arm_index)) for node_id in node_ids]
        heading = self._format_arm_heading(arm_index)
        heading_words = [TextLine(word, is_bold=True) for word in heading.split(" ")]
        return max(
            measurer.measure_width(cells),
            min(0.75, measurer.measure_width(heading_words) + 0.01),
            0.58 if self._has_events else 0.0,
        )

    def _measure_estimate_width(self, node_ids: Sequence[int]) -> float:
        entries = (entry for node_id in node_ids for entry in self._build_effect_entries(node_id))
        lines = [line for entry in entries for line in entry.lines]
        return float(np.clip(self._canvas.measurer.measure_width(lines) + 0.01, 1.0, 1.45))

    def _list_headings(self) -> list[tuple[list[TextLine], CanvasColumn]]:
        headings = []
        count_heading = "events / n" if self._has_events else "n"
        for arm_index, column in self._count_columns.items():
            if arm_index is None:
                lines = [TextLine(count_heading, is_bold=True)]
            else:
                arm_line = TextLine(self._format_arm_heading(arm_index), is_bold=True)
                lines = [arm_line, TextLine(count_heading)]
            headings.append((lines, column))
        if self._effect_heading:
            left = self.table_column.left
            if self._estimate_column is not None:
                left = (self._plot_column or self._estimate_column).left
            line = TextLine(f"{self._effect_heading} (95%{NO_BREAK_SPACE}CI)", is_bold=True)
            headings.append(([line], CanvasColumn(left, self.table_column.right - left)))
        return headings

    def _format_arm_heading(self, arm_index: int | None) -> str:
        if arm_index is None:
            return ""
        arm = self._result.encoder.arms[arm_index]
        return annotations.insert_no_break_spaces(label_format.format_arm_name(self._result, arm))

    def _format_count(self, node_id: int, arm_index: int | None) -> str:
        node = self._result.nodes[node_id]
        group = node.overall if arm_index is None else node.arms[arm_index]
        if not self._has_events:
            return str(group.row_count)
        return f"{value_format.format_number(group.summary.event_count or 0)} / {group.row_count}"

    def _build_effect_entries(self, node_id: int) -> list[CellEntry]:
        """Return unwrapped entries for a node's corrected and uncorrected estimates."""
        if not self._effect_heading:
            return []
        result = self._result
        effects = result.effects[node_id]
        if not effects and annotations.is_reference_leaf(result, node_id):
            return [CellEntry([TextLine("Reference")])]
        is_leaf = node_id not in result.splits
        symbol = "s" if is_leaf and node_id > 1 else "D"
        entries = []
        # The reference arm has style 0 and no effect.
        for style_index, effect in enumerate(effects, start=1 if result.encoder.arms else 0):
            color = TEXT_COLOR
            if len(effects) > 1:
                contrast = label_format.format_contrast(result, node_id, effect)
                entries.append(CellEntry([TextLine(contrast)]))
                color = get_arm_style(style_index)["color"]
            line = TextLine(annotations.format_estimate(result, effect), is_bold=is_leaf)
            marker = IntervalMarker(
                *label_format.get_effect_interval(result, effect), color, symbol
            )
            entries.append(CellEntry([line], marker))
            if effect.correction != "none":
                estimate = annotations.format_estimate(result, effect, is_uncorrected=True)
                line = TextLine(estimate if self.is_wide else f"Uncorrected {estimate}", color=GRAY)
                interval = label_format.get_effect_interval(result, effect, True)
                marker = IntervalMarker(
                    *interval, _UNCORRECTED_MARKER_COLOR, symbol, is_uncorrected=True
                )
                entries.append(CellEntry([line], marker))
        return entries

    def _build_estimate_cell(self, node_id: int) -> list[CellEntry]:
        if self._estimate_column is None:
            return []
        return self._wrap_entries(self._build_effect_entries(node_id), self._estimate_column.width)

    def _wrap_entries(self, entries: Sequence[CellEntry], width: float) -> list[CellEntry]:
        measurer = self._canvas.measurer
        return [CellEntry(measurer.wrap_lines(lines, width), marker) for lines, marker in entries]
