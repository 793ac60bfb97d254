"""The text boxes above the leaf panels in the "full" style."""

from collections.abc import Mapping, Sequence

from liketree.reporting import label_format
from liketree.reporting.figures.annotations import build_effect_lines, format_group_summary
from liketree.reporting.figures.canvas import PADDING, Canvas, CanvasColumn
from liketree.reporting.figures.palette import GRAY, SHADED_FILL
from liketree.reporting.figures.panels import LEGEND_HANDLE_WIDTH, draw_legend_handle, has_panels
from liketree.reporting.figures.text_metrics import NORMAL_FONT_SIZE, TextLine
from liketree.result import TreeResult


def draw_leaf_boxes(
    canvas: Canvas, result: TreeResult, column_by_leaf: Mapping[int, CanvasColumn], top: float
) -> float:
    """Draw a row of leaf boxes with vertically aligned sections, and return its bottom."""
    leaf_ids = list(column_by_leaf)
    columns = list(column_by_leaf.values())
    titles = [[TextLine(f"Node {leaf_id}", NORMAL_FONT_SIZE, is_bold=True)] for leaf_id in leaf_ids]
    bottom = _draw_section(canvas, titles, columns, top + PADDING)
    if result.encoder.arms:
        bottom = _draw_arm_sections(canvas, result, leaf_ids, columns, bottom)
    else:
        groups = [result.nodes[leaf_id].overall for leaf_id in leaf_ids]
        summaries = [[TextLine(format_group_summary(result, group))] for group in groups]
        bottom = _draw_section(canvas, summaries, columns, bottom)
    effects = [build_effect_lines(result, leaf_id, is_detailed=True) for leaf_id in leaf_ids]
    bottom = _draw_section(canvas, effects, columns, bottom + 0.03) + PADDING
    for column in columns:
        canvas.draw_frame(column, top, bottom - top, SHADED_FILL)
    return bottom


def _draw_arm_sections(
    canvas: Canvas,
    result: TreeResult,
    leaf_ids: Sequence[int],
    columns: Sequence[CanvasColumn],
    top: float,
) -> float:
    """Draw each arm's legend handle, name and summary in every box, and return the bottom."""
    has_handles = has_panels(result)
    indent = LEGEND_HANDLE_WIDTH + 0.04 if has_handles else 0.0
    nodes = [result.nodes[leaf_id] for leaf_id in leaf_ids]
    arm_names = [label_format.format_arm_name(result, arm) for arm in result.encoder.arms]
    summaries_by_arm = [
        [format_group_summary(result, node.arms[arm_index]) for node in nodes]
        for arm_index in range(len(arm_names))
    ]
    combined_lines_by_arm = [
        [TextLine(f"{name}: {summary}") for summary in summaries]
        for name, summaries in zip(arm_names, summaries_by_arm, strict=True)
    ]
    combined_width = max(map(canvas.measurer.measure_width, combined_lines_by_arm))
    is_single_line = combined_width <= columns[0].width - 2 * PADDING - indent

    bottom = top
    for arm_index, name in enumerate(arm_names):
        if has_handles:
            for column in columns:
                draw_legend_handle(canvas, arm_index, column.left + PADDING, bottom, zorder=3)
        if is_single_line:
            combined_lines = [[line] for line in combined_lines_by_arm[arm_index]]
            bottom = _draw_section(canvas, combined_lines, columns, bottom, indent)
        else:
            name_lines = [[TextLine(name)] for _ in columns]
            bottom = _draw_section(canvas, name_lines, columns, bottom, indent)
            summary_lines = [[TextLine(text, color=GRAY)] for text in summaries_by_arm[arm_index]]
            bottom = _draw_section(canvas, summary_lines, columns, bottom)
    return bottom


def _draw_section(
    canvas: Canvas,
    lines_by_box: Sequence[Sequence[TextLine]],
    columns: Sequence[CanvasColumn],
    top: float,
    indent: float = 0.0,
) -> float:
    """Draw one section of every box from `top`, and return the bottom of the tallest."""
    bottom = top
    for lines, column in zip(lines_by_box, columns, strict=True):
        text_column = CanvasColumn(
            column.left + PADDING + indent, column.width - 2 * PADDING - indent
        )
        bottom = max(bottom, canvas.draw_wrapped_text(lines, text_column, top))
    return bottom
