"""Profile plots: a split statistic over the candidate splits of one variable."""

import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes

from liketree.reporting.conditions import format_labeled_candidate
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.figures.axis_scales import AxisSpec
from liketree.reporting.figures.canvas import Canvas, TreeFigure, create_canvas
from liketree.reporting.figures.palette import COLORS, get_arm_style
from liketree.reporting.figures.plot_grid import PlotGrid
from liketree.reporting.figures.text_metrics import TextLine
from liketree.result import TreeResult

_MAX_BAR_COUNT = 12
_MIN_CURVE_THRESHOLD_COUNT = 3
_MAX_MARKER_COUNT = 29


def create_profile_figure(
    profiles: Mapping[str, pd.DataFrame], result: TreeResult, node_id: int, options: FigureOptions
) -> TreeFigure:
    """Plot one panel for each table of candidate splits in `profiles`, labeled with its key."""
    with create_canvas(options, 3.3 * len(profiles)) as canvas:
        canvas.add_heading(f"Candidate splits of node {node_id}")
        legend = draw_profiles(canvas, profiles, result)
        canvas.add_footnote([legend])
    return canvas.figure


def draw_profiles(canvas: Canvas, profiles: Mapping[str, pd.DataFrame], result: TreeResult) -> str:
    """Draw the `statistic` column of each table in `profiles`, and return the legend text.

    A variable with enough distinct thresholds is drawn as a curve, and any other as a bar chart.
    """
    grid = PlotGrid(canvas, len(profiles))
    sentences = ["Statistics are not adjusted for multiple testing."]
    for label, table in profiles.items():
        candidates = table.dropna(subset="statistic")
        if candidates.empty:
            canvas.add_paragraph([TextLine(f"{label}: no admissible split.")], space_after=0.05)
            continue
        statistic_spec = AxisSpec(label, 0, 1.05 * candidates["statistic"].max() or 1)
        is_threshold_split = candidates["left_levels"].isna()
        thresholds = pd.to_numeric(candidates["threshold"], errors="coerce")
        thresholds = thresholds.where(is_threshold_split)
        if thresholds.nunique() < _MIN_CURVE_THRESHOLD_COUNT:
            sentences += _draw_bars(grid, candidates, result, statistic_spec)
        else:
            x_label = result.labels.format_name_with_unit(candidates["variable"].iloc[0])
            axes = grid.add_xy_axes(AxisSpec.from_values(x_label, list(thresholds)), statistic_spec)
            sentences += _draw_curves(axes, candidates.assign(threshold=thresholds))
    return " ".join(reversed(dict.fromkeys(sentences)))


def _draw_bars(
    grid: PlotGrid, candidates: pd.DataFrame, result: TreeResult, statistic_spec: AxisSpec
) -> list[str]:
    """Draw a bar for each of the top `candidates`, and return the legend sentences."""
    top_candidates = candidates.nlargest(_MAX_BAR_COUNT, "statistic")
    labels = [
        TextLine(format_labeled_candidate(result, row)) for row in top_candidates.itertuples()
    ]
    axes, row_centers = grid.add_bar_axes(labels, statistic_spec)
    axes.barh(row_centers, top_candidates["statistic"], 0.09, color=COLORS[0])
    if len(candidates) > _MAX_BAR_COUNT:
        return [f"Only the top {_MAX_BAR_COUNT} splits are shown."]
    return []


def _draw_curves(axes: Axes, candidates: pd.DataFrame) -> list[str]:
    """Draw a curve for each missing-value direction, and return the legend sentences."""
    for style_index, (_, group) in enumerate(candidates.groupby("missing", dropna=False)):
        curve = group.dropna(subset="threshold").sort_values("threshold")
        axes.plot(
            curve["threshold"],
            curve["statistic"],
            marker="." if len(curve) <= _MAX_MARKER_COUNT else "",
            markersize=4,
            linewidth=1,
            **get_arm_style(style_index),
        )
    sentences = []
    best_threshold = candidates["threshold"][candidates["statistic"].idxmax()]
    if math.isfinite(best_threshold):
        axes.plot(
            best_threshold,
            candidates["statistic"].max(),
            "o",
            color="black",
            fillstyle="none",
            markersize=5,
            markeredgewidth=0.8,
        )
        sentences.append("A circle marks the best threshold.")
    if candidates["missing"].nunique() > 1:
        sentences.append("Missing values are routed left (solid line) or right (dashed line).")
    return sentences
