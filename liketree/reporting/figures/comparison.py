"""The comparison figure: trees fitted to one dataset, above their split statistic profiles."""

import math
from collections.abc import Mapping
from itertools import batched

import pandas as pd

from liketree.reporting import summary_text
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.figures.annotations import insert_no_break_spaces
from liketree.reporting.figures.canvas import TreeFigure, create_canvas
from liketree.reporting.figures.profiles import draw_profiles
from liketree.reporting.figures.styles import check_leaf_count, draw_tree_structure
from liketree.reporting.figures.text_metrics import NORMAL_FONT_SIZE, TextLine
from liketree.result import TreeResult


def create_comparison_figure(
    results: Mapping[str, TreeResult], profile: pd.DataFrame | None, options: FigureOptions
) -> TreeFigure:
    """Plot the structure of each tree, and optionally its split statistic profile at the root.

    Args:
        results: Fitted trees by label.
        profile: Statistics of one variable's candidate splits, with the labels in column `tree`.
        options: Figure options.
    """
    first_result = next(iter(results.values()))
    with create_canvas(options, math.inf) as canvas:
        canvas.add_heading("Comparison of trees fitted to the same data")
        columns = canvas.split_into_grid_columns(len(results))
        for row in batched(results.items(), len(columns), strict=False):
            row_top = canvas.cursor_y
            for (label, result), column in zip(row, columns, strict=False):
                check_leaf_count(result)
                lines = [TextLine(label, NORMAL_FONT_SIZE, is_bold=True)]
                for sentence in summary_text.format_no_split_message(result, is_labeled=True):
                    lines.append(TextLine(insert_no_break_spaces(sentence)))
                tree_top = canvas.draw_wrapped_text(lines, column, row_top)
                tree_bottom = draw_tree_structure(canvas, result, column, tree_top)
                canvas.cursor_y = max(canvas.cursor_y, tree_bottom + 0.18)
        footnote = summary_text.format_fit_summary(first_result)[:1]
        if profile is not None:
            heading = TextLine("Split statistics at the root", NORMAL_FONT_SIZE, is_bold=True)
            canvas.add_paragraph([heading], space_after=0.03)
            profiles = {label: profile[profile["tree"] == label] for label in results}
            footnote.append(draw_profiles(canvas, profiles, first_result))
        canvas.add_footnote(footnote)
    return canvas.figure
