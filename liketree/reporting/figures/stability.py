"""The stability figure: selection frequencies of variables, trees and thresholds."""

import re

import pandas as pd

from liketree.data.labels import Labels
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.figures.axis_scales import AxisSpec
from liketree.reporting.figures.canvas import TreeFigure, create_canvas
from liketree.reporting.figures.palette import COLORS
from liketree.reporting.figures.plot_grid import PlotGrid
from liketree.reporting.figures.text_metrics import NO_BREAK_SPACE, TextLine

_TOP_ROW_COUNT = 8
_MAX_THRESHOLD_PLOT_COUNT = 6
_LIGHT_BAR_COLOR = "#9ecae9"


def create_stability_figure(
    variables: pd.DataFrame,
    cuts: pd.DataFrame,
    trees: pd.DataFrame,
    description: str,
    labels: Labels,
    options: FigureOptions,
) -> TreeFigure:
    """Plot the tables of a `Stability`, with `description` at the start of the footnote."""
    with create_canvas(options, 7.1) as canvas:
        canvas.add_heading("Stability")
        grid = PlotGrid(canvas, 2)
        _draw_frequencies(
            grid, variables, "variable", "root", "Variable selection frequency", labels
        )
        _draw_frequencies(grid, trees, "tree", "same_cuts", "Tree selection frequency", labels)
        for name in variables.loc[variables["in_tree"], "variable"][:_MAX_THRESHOLD_PLOT_COUNT]:
            variable_cuts = cuts[cuts["variable"] == name].dropna(subset="threshold")
            if variable_cuts["threshold"].nunique() > 1:
                _draw_thresholds(grid, variable_cuts, labels.format_name_with_unit(name))
        canvas.add_footnote(
            [
                f"{description}.",
                "Bold labels and dots indicate the fitted tree.",
                "Dark bars show how often the variable splits the root, "
                "or the tree also has the same thresholds.",
            ]
        )
    return canvas.figure


def _draw_frequencies(
    grid: PlotGrid,
    table: pd.DataFrame,
    name_column: str,
    overlay_column: str,
    axis_label: str,
    labels: Labels,
) -> None:
    """Draw the selection frequencies of the top rows and the fitted tree's rows of `table`.

    The frequencies in `overlay_column` are drawn over them in a darker color.
    """
    rows = table[(table.index < _TOP_ROW_COUNT) | table["in_tree"]]
    row_labels = [
        TextLine(_apply_display_names(name, labels), is_bold=is_in_tree)
        for name, is_in_tree in zip(rows[name_column], rows["in_tree"], strict=True)
    ]
    axes, row_centers = grid.add_bar_axes(row_labels, AxisSpec(axis_label, 0, 1))
    axes.barh(row_centers, rows["share"], 0.1, color=_LIGHT_BAR_COLOR)
    axes.barh(row_centers, rows[overlay_column].fillna(0), 0.1, color=COLORS[0])


def _draw_thresholds(grid: PlotGrid, cuts: pd.DataFrame, variable_label: str) -> None:
    """Draw the selection frequency of each threshold, marking those of the fitted tree."""
    x_spec = AxisSpec.from_values(f"Threshold for {variable_label}", list(cuts["threshold"]))
    y_spec = AxisSpec("Frequency", 0, 1.1 * cuts["share"].max())
    axes = grid.add_xy_axes(x_spec, y_spec, height=1.0)
    axes.vlines(cuts["threshold"], 0, cuts["share"], color=COLORS[0], linewidth=1)
    fitted_cuts = cuts[cuts["in_tree"]]
    axes.plot(
        fitted_cuts["threshold"],
        fitted_cuts["share"],
        "o",
        color=COLORS[1],
        markersize=3.5,
        clip_on=False,
    )


def _apply_display_names(text: str, labels: Labels) -> str:
    """Relabel a variable name, or each variable in a tree structure such as "[1] age [3] size"."""
    tokens = re.split(r"( ?\[\d+\] )", text)
    return "".join(map(labels.get_display_name, tokens)).replace("] ", f"]{NO_BREAK_SPACE}")
