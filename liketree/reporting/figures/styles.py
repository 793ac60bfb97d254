"""The tree figure in each style. A style that does not fit the width uses a fallback layout."""

import math
from functools import partial
from itertools import batched

from liketree.errors import InputError
from liketree.reporting import label_format, summary_text
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.figures import annotations, horizontal_layout
from liketree.reporting.figures.canvas import Canvas, CanvasColumn, TreeFigure, create_canvas
from liketree.reporting.figures.leaf_boxes import draw_leaf_boxes
from liketree.reporting.figures.palette import GRAY
from liketree.reporting.figures.panels import LeafPanels, has_panels
from liketree.reporting.figures.text_metrics import NO_BREAK_SPACE, TextLine
from liketree.reporting.figures.vertical_layout import draw_vertical_tree
from liketree.result import TreeResult

MAX_LEAF_COUNT = 128
_NODE_BOX_GAP = 0.06
_PANEL_GAP = 0.16
_MIN_PANEL_WIDTH = 1.15


def check_leaf_count(result: TreeResult) -> None:
    """Raise `InputError` if the tree has too many leaves to draw."""
    leaf_count = len(result.leaves)
    if leaf_count > MAX_LEAF_COUNT:
        raise InputError(
            f"A figure can have at most {MAX_LEAF_COUNT} leaves; the tree has {leaf_count:,}. "
            "Prune the tree, or use the DOT format."
        )


def create_tree_figure(
    result: TreeResult, style: str, options: FigureOptions, is_brief: bool = False
) -> TreeFigure:
    """Plot a fitted tree.

    Args:
        result: The fitted tree.
        style: "full", "compact", "sideways" or "forest".
        options: Figure options.
        is_brief: Omit the subtitle and all of the footnote except the legend, for a figure
            that accompanies another figure of the same tree.
    """
    check_leaf_count(result)
    leaf_count = len(result.leaves)
    draw_style, preferred_width = {
        "full": (_draw_full_style, 0.6 + 2.25 * leaf_count),
        "compact": (_draw_compact_style, 1.2 + 1.5 * leaf_count),
        "sideways": (horizontal_layout.draw_sideways_style, math.inf),
        "forest": (horizontal_layout.draw_forest_style, math.inf),
    }[style]
    with create_canvas(options, preferred_width) as canvas:
        sentences = summary_text.format_overall_effect(
            result
        ) + summary_text.format_no_split_message(result, is_labeled=True)
        subtitles = [] if is_brief else list(map(annotations.insert_no_break_spaces, sentences))
        canvas.add_heading(label_format.format_labeled_title(result), subtitles)
        canvas.cursor_y, legend = draw_style(canvas, result, canvas.content_column, canvas.cursor_y)
        canvas.add_footnote([legend] if is_brief else annotations.build_footnote(result, legend))
    return canvas.figure


def draw_tree_structure(
    canvas: Canvas, result: TreeResult, column: CanvasColumn, top: float
) -> float:
    """Draw only the splits, node IDs and row counts, and return the bottom of the tree."""
    leaf_columns = column.split_evenly(len(result.leaves), _NODE_BOX_GAP)
    if leaf_columns[0].width < 0.75:
        bottom, _ = horizontal_layout.draw_outline(canvas, result, column, top, "counts")
        return bottom

    def build_node_lines(node_id: int) -> list[TextLine]:
        if node_id in result.splits:
            return _build_internal_node_lines(result, node_id)
        return [
            TextLine(f"Node {node_id}", is_bold=True),
            TextLine(f"n = {result.node_sizes[node_id]:,}"),
        ]

    return draw_vertical_tree(canvas, result, leaf_columns, top, build_node_lines)


def _draw_compact_style(
    canvas: Canvas, result: TreeResult, column: CanvasColumn, top: float
) -> tuple[float, str]:
    """Draw each node as a text box with its effects. Return the bottom and the legend text."""
    leaf_columns = column.split_evenly(len(result.leaves), _NODE_BOX_GAP)
    effect_heading = annotations.format_effect_heading(result)
    if leaf_columns[0].width < (1.0 if effect_heading else 0.72):
        return horizontal_layout.draw_outline(canvas, result, column, top, "effects")

    def build_node_lines(node_id: int) -> list[TextLine]:
        lines = [
            TextLine(f"Node {node_id}", color=GRAY),
            TextLine(annotations.format_group_summary(result, result.nodes[node_id].overall)),
            *annotations.build_effect_lines(result, node_id, is_detailed=False),
        ]
        if node_id in result.splits:
            spacer = TextLine("", font_size=3)
            lines += [spacer, *annotations.build_split_lines(result, node_id)]
        return lines

    if effect_heading:
        heading = TextLine(f"{effect_heading} (95% CI) in each node")
        top = canvas.draw_wrapped_text([heading], column, top) + 0.06
    return draw_vertical_tree(canvas, result, leaf_columns, top, build_node_lines), ""


def _draw_full_style(
    canvas: Canvas, result: TreeResult, column: CanvasColumn, top: float
) -> tuple[float, str]:
    """Draw a text box and a panel for each leaf. Return the bottom and the legend text.

    The leaves are placed below their branches if they fit in one row, and otherwise in a grid.
    """
    panels = LeafPanels(canvas, result) if has_panels(result) else None
    grid_column = column
    if panels:
        indent = panels.y_axis_width
        grid_column = CanvasColumn(column.left + indent, column.width - indent - 0.02)
    leaf_count = len(result.leaves)
    max_column_count = max(1, (grid_column.width + _PANEL_GAP) // (_MIN_PANEL_WIDTH + _PANEL_GAP))
    row_count = math.ceil(leaf_count / max_column_count)
    leaf_columns = grid_column.split_evenly(math.ceil(leaf_count / row_count), _PANEL_GAP)

    if row_count == 1:
        build_node_lines = partial(_build_internal_node_lines, result)
        bottom = draw_vertical_tree(canvas, result, leaf_columns, top, build_node_lines)
    else:
        bottom = draw_tree_structure(canvas, result, column, top) + 0.18
    for row_index, leaf_ids in enumerate(batched(result.leaves, len(leaf_columns), strict=False)):
        column_by_leaf = dict(zip(leaf_ids, leaf_columns, strict=False))
        row_top = bottom + 0.12 if row_index else bottom
        bottom = draw_leaf_boxes(canvas, result, column_by_leaf, row_top)
        if panels:
            panel_top = bottom + 0.1
            for leaf_id, leaf_column in column_by_leaf.items():
                panel_bottom = panels.draw_panel(
                    leaf_id, leaf_column, panel_top, is_first_in_row=leaf_id == leaf_ids[0]
                )
                bottom = max(bottom, panel_bottom)
    return bottom, panels.legend if panels else ""


def _build_internal_node_lines(result: TreeResult, node_id: int) -> list[TextLine]:
    """Return the ID, row count and split of an internal node, or no lines for a leaf."""
    if node_id not in result.splits:
        return []
    caption = f"Node{NO_BREAK_SPACE}{node_id}, n = {result.node_sizes[node_id]:,}"
    return [
        TextLine(annotations.insert_no_break_spaces(caption), color=GRAY),
        *annotations.build_split_lines(result, node_id),
    ]
