"""Tree layouts with one table row per leaf or per node.

Each public function returns the bottom of the layout and the legend text for the footnote.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from liketree.reporting import label_format
from liketree.reporting.conditions import format_labeled_edge, format_labeled_rule
from liketree.reporting.figures import annotations
from liketree.reporting.figures.annotations import insert_no_break_spaces
from liketree.reporting.figures.canvas import PADDING, Canvas, CanvasColumn
from liketree.reporting.figures.forest_columns import (
    CellEntry,
    DetailLevel,
    ForestPlotColumns,
    compute_entries_height,
)
from liketree.reporting.figures.palette import GRAY
from liketree.reporting.figures.text_metrics import (
    NO_BREAK_SPACE,
    SMALL_LINE_HEIGHT,
    TextLine,
    compute_height,
)
from liketree.result import TreeResult

_ROOT_LABEL = "All rows"
_ROW_PADDING = 0.04
_MIN_LEVEL_SPACING = 0.8
_MAX_ROW_HEIGHT = 0.8


class _RowLayout(NamedTuple):
    """The vertical extent of each row label by node ID, and the bottom of the table."""

    label_tops: dict[int, float]
    label_bottoms: dict[int, float]
    bottom: float


class _BranchLayout(NamedTuple):
    """The horizontal positions and wrapped text of a left-to-right tree, by node ID."""

    node_x: dict[int, float]
    box_lines: dict[int, list[TextLine]]
    edge_lines: dict[int, list[TextLine]]
    min_row_height: float


def draw_outline(
    canvas: Canvas, result: TreeResult, column: CanvasColumn, top: float, detail_level: DetailLevel
) -> tuple[float, str]:
    """Draw each node indented below its parent. This layout fits a tree of any shape."""
    table = ForestPlotColumns(canvas, result, column, result.preorder, detail_level)
    max_depth = max(1, _get_depth(max(result.preorder)))
    indent_step = min(0.14, max(0.2, table.label_column.width - 1.25) / max_depth)

    def build_label(node_id: int) -> list[TextLine]:
        condition = _ROOT_LABEL
        if node_id > 1:
            condition = insert_no_break_spaces(format_labeled_edge(result, node_id))
        caption = f"Node{NO_BREAK_SPACE}{node_id}"
        if split := result.splits.get(node_id):
            caption += (
                f", split {insert_no_break_spaces(label_format.format_split_test(result, split))}"
            )
        return [TextLine(condition, is_bold=split is None), TextLine(caption, color=GRAY)]

    rows = _draw_rows(canvas, table, result.preorder, top, build_label, indent_step)
    for child_id in result.preorder[1:]:
        x = column.left + indent_step * _get_depth(child_id) - 0.75 * indent_step
        parent_y = rows.label_bottoms[child_id // 2]
        child_y = rows.label_tops[child_id] + SMALL_LINE_HEIGHT / 2
        canvas.draw_line([x, x, x + 0.55 * indent_step], [parent_y, child_y, child_y])
    return rows.bottom, table.legend


def draw_forest_style(
    canvas: Canvas, result: TreeResult, column: CanvasColumn, top: float
) -> tuple[float, str]:
    """Draw a row for the root, then a row for each leaf labeled with its complete rule."""
    node_ids = [1, *result.leaves] if result.splits else [1]

    def build_label(node_id: int) -> list[TextLine]:
        if node_id == 1:
            return [TextLine(_ROOT_LABEL, is_bold=True)]
        return [
            TextLine(insert_no_break_spaces(format_labeled_rule(result, node_id))),
            TextLine(f"Node{NO_BREAK_SPACE}{node_id}", color=GRAY),
        ]

    table = ForestPlotColumns(canvas, result, column, node_ids, "plot")
    return _draw_rows(canvas, table, node_ids, top, build_label).bottom, table.legend


def draw_sideways_style(
    canvas: Canvas, result: TreeResult, column: CanvasColumn, top: float
) -> tuple[float, str]:
    """Draw the tree from left to right, or as an outline if its branches do not fit."""
    table = ForestPlotColumns(canvas, result, column, [1, *result.leaves], "plot")
    labels = {leaf_id: TextLine(f"Node {leaf_id}", is_bold=True) for leaf_id in result.leaves}
    labels[1] = TextLine(_ROOT_LABEL, is_bold=True)
    label_width = canvas.measurer.measure_width(list(labels.values()))
    leaf_x = table.label_column.right - label_width - PADDING
    branches = (
        _compute_branch_layout(canvas, result, column.left, leaf_x) if table.is_wide else None
    )
    if branches is None:
        return draw_outline(canvas, result, column, top, "plot")

    row_top = table.draw_header(top)
    row_anchor_y = {}
    for node_id in [*result.leaves, 1]:
        is_root = node_id == 1
        has_several_effects = len(result.effects[node_id]) > 1
        cell_height = table.measure_cell_height(node_id)
        row_height = cell_height + 2 * _ROW_PADDING
        if is_root:
            canvas.shade_row(column, row_top, row_height)
        else:
            row_height = max(row_height, branches.min_row_height)
        # A leaf's single estimate is aligned with its branch. Other cells are centered in the row.
        centered_height = cell_height if has_several_effects or is_root else SMALL_LINE_HEIGHT
        max_offset = row_height - cell_height - _ROW_PADDING / 2
        text_top = row_top + min((row_height - centered_height) / 2, max_offset)
        canvas.draw_text([labels[node_id]], leaf_x + PADDING, text_top)
        table.draw_cells(node_id, text_top)
        if has_several_effects:
            row_anchor_y[node_id] = row_top + row_height / 2
        else:
            row_anchor_y[node_id] = text_top + SMALL_LINE_HEIGHT / 2
        row_top += row_height
    _draw_branches(canvas, branches, row_anchor_y)
    return table.draw_plot(row_top), table.legend


def _get_depth(node_id: int) -> int:
    return node_id.bit_length() - 1


def _compute_branch_layout(
    canvas: Canvas, result: TreeResult, left: float, leaf_x: float
) -> _BranchLayout | None:
    """Lay out the splits between `left` and `leaf_x`. Return None if none exist or fit."""
    max_depth = _get_depth(max(result.leaves))
    level_spacing = (leaf_x - left) / (max_depth + 0.4)
    if max_depth == 0 or level_spacing < _MIN_LEVEL_SPACING:
        return None
    wrap_lines = canvas.measurer.wrap_lines
    box_text_width = 0.8 * level_spacing - 2 * PADDING
    node_x = dict.fromkeys(result.leaves, leaf_x)
    box_lines = {}
    for node_id in result.splits:
        node_x[node_id] = left + level_spacing * (_get_depth(node_id) + 0.4)
        split_lines = annotations.build_split_lines(result, node_id)
        box_lines[node_id] = wrap_lines(split_lines, box_text_width)
    edge_lines = {}
    for child_id in result.preorder[1:]:
        edge_right = node_x[child_id]
        if child_id in box_lines:
            edge_right -= canvas.measure_box_width(box_lines[child_id]) / 2
        edge_width = edge_right - node_x[child_id // 2] - 2 * PADDING
        edge_line = annotations.build_edge_line(result, child_id)
        edge_lines[child_id] = wrap_lines([edge_line], edge_width)
    min_row_height = max(
        *(compute_height(lines) + 2 * PADDING + 0.16 for lines in box_lines.values()),
        *(2 * compute_height(lines) + 2 * _ROW_PADDING for lines in edge_lines.values()),
    )
    if min_row_height > _MAX_ROW_HEIGHT:
        return None
    return _BranchLayout(node_x, box_lines, edge_lines, min_row_height)


def _draw_branches(canvas: Canvas, branches: _BranchLayout, leaf_y: Mapping[int, float]) -> None:
    """Draw each split's box and labeled edges, centered vertically between its children."""
    node_x = branches.node_x
    node_y = dict(leaf_y)
    for node_id in sorted(branches.box_lines, reverse=True):
        upper_id, lower_id = 2 * node_id, 2 * node_id + 1
        upper_y, lower_y = node_y[upper_id], node_y[lower_id]
        node_y[node_id] = (upper_y + lower_y) / 2
        x = node_x[node_id]
        canvas.draw_line(
            [node_x[upper_id], x, x, node_x[lower_id]], [upper_y, upper_y, lower_y, lower_y]
        )
        lines = branches.box_lines[node_id]
        canvas.draw_text_box(lines, x, node_y[node_id] - compute_height(lines) / 2 - PADDING)
        upper_lines = branches.edge_lines[upper_id]
        canvas.draw_text(upper_lines, x + PADDING, upper_y - compute_height(upper_lines) - 0.01)
        canvas.draw_text(branches.edge_lines[lower_id], x + PADDING, lower_y + 0.01)


def _draw_rows(
    canvas: Canvas,
    table: ForestPlotColumns,
    node_ids: Sequence[int],
    top: float,
    build_label: Callable[[int], list[TextLine]],
    indent_step: float = 0.0,
) -> _RowLayout:
    """Draw `table` with one row per node, indenting each label by `indent_step` per level."""
    label_tops, label_bottoms = {}, {}
    row_top = table.draw_header(top)
    for row_index, node_id in enumerate(node_ids):
        indent = indent_step * _get_depth(node_id)
        width = table.label_column.width - indent
        label = CellEntry(canvas.measurer.wrap_lines(build_label(node_id), width))
        entries = [label, *table.build_label_entries(node_id, width)]
        label_height = compute_entries_height(entries)
        label_top = row_top + _ROW_PADDING
        label_tops[node_id] = label_top
        label_bottoms[node_id] = label_top + label_height
        row_height = max(label_height, table.measure_cell_height(node_id)) + 2 * _ROW_PADDING
        if row_index % 2:
            canvas.shade_row(table.table_column, row_top, row_height)
        table.draw_entries(entries, table.label_column.left + indent, label_top)
        table.draw_cells(node_id, label_top)
        row_top += row_height
    return _RowLayout(label_tops, label_bottoms, table.draw_plot(row_top))
