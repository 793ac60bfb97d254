"""Top-down tree layout with one equal-width column per leaf."""

from collections.abc import Callable, Sequence

from liketree.reporting.figures.annotations import build_edge_line
from liketree.reporting.figures.canvas import PADDING, Canvas, CanvasColumn
from liketree.reporting.figures.palette import SHADED_FILL
from liketree.reporting.figures.text_metrics import TextLine, compute_height
from liketree.result import TreeResult

_CONNECTOR_LENGTH = 0.08


def draw_vertical_tree(
    canvas: Canvas,
    result: TreeResult,
    leaf_columns: Sequence[CanvasColumn],
    top: float,
    build_node_lines: Callable[[int], list[TextLine]],
) -> float:
    """Draw each node as a box of `build_node_lines(node_id)`, and return the tree's bottom.

    A leaf without text has no box, and its edge extends to the returned bottom.
    """
    node_x = {
        leaf_id: column.center for leaf_id, column in zip(result.leaves, leaf_columns, strict=True)
    }
    for node_id in sorted(result.splits, reverse=True):
        node_x[node_id] = (node_x[2 * node_id] + node_x[2 * node_id + 1]) / 2
    column_width = leaf_columns[0].width
    wrap_lines = canvas.measurer.wrap_lines
    pending_edge_tops = {1: top}  # of the edges not yet connected to a box, by child ID
    level_top = top
    for depth in range(max(node_x).bit_length()):
        node_ids = [node_id for node_id in node_x if node_id.bit_length() == depth + 1]
        box_lines = {
            node_id: wrap_lines(lines, column_width - 2 * PADDING)
            for node_id in node_ids
            if (lines := build_node_lines(node_id))
        }
        box_heights = (compute_height(lines) + 2 * PADDING for lines in box_lines.values())
        level_bottom = level_top + max(box_heights, default=0.0)
        junction_y = level_bottom + _CONNECTOR_LENGTH
        for node_id, lines in box_lines.items():
            x = node_x[node_id]
            canvas.draw_line([x, x], [pending_edge_tops.pop(node_id), level_top])
            if node_id in result.splits:
                box_bottom = canvas.draw_text_box(lines, x, level_top)
                canvas.draw_line([x, x], [box_bottom, junction_y])
                canvas.draw_line([node_x[2 * node_id], node_x[2 * node_id + 1]], [junction_y] * 2)
            else:
                canvas.draw_text_box(lines, x, level_top, SHADED_FILL)

        level_top = level_bottom
        parent_ids = [node_id for node_id in node_ids if node_id in result.splits]
        for child_id in (2 * parent_id + side for parent_id in parent_ids for side in (0, 1)):
            x = node_x[child_id]
            connector_bottom = junction_y + _CONNECTOR_LENGTH
            canvas.draw_line([x, x], [junction_y, connector_bottom])
            edge_lines = wrap_lines([build_edge_line(result, child_id)], column_width)
            label_bottom = canvas.draw_text(edge_lines, x, connector_bottom + 0.02, "center")
            pending_edge_tops[child_id] = label_bottom + 0.02
            level_top = max(level_top, pending_edge_tops[child_id] + _CONNECTOR_LENGTH)
    for leaf_id, edge_top in pending_edge_tops.items():
        canvas.draw_line([node_x[leaf_id]] * 2, [edge_top, level_top])
    return level_top
