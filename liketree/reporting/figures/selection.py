"""The pruning figure: the pruning path and the criterion that selected the final tree."""

from typing import Any

import numpy as np
import pandas as pd

from liketree.reporting import summary_text, tables
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.figures.axis_scales import AxisSpec
from liketree.reporting.figures.canvas import TreeFigure, create_canvas
from liketree.reporting.figures.palette import COLORS, GRAY
from liketree.reporting.figures.plot_grid import PlotGrid
from liketree.result import TreeResult
from liketree.selection.asymptotic_test import compute_node_significance_level

_SELECTED_STYLE: dict[str, Any] = {"color": COLORS[1], "linewidth": 0.9, "linestyle": (0, (3, 2))}
_CURVE_STYLE: dict[str, Any] = {"color": COLORS[0], "marker": "o", "markersize": 3, "linewidth": 1}


def create_pruning_figure(result: TreeResult, options: FigureOptions) -> TreeFigure:
    """Plot the pruning path, and the selection criterion if the tree has one."""
    path = tables.build_pruning_path_table(result)
    has_p_values = any(split.p_value is not None for split in result.unpruned.splits)
    has_criterion = bool(has_p_values or result.penalized_goodness or result.cp_table)
    plot_count = 2 if has_criterion else 1
    with create_canvas(options, 3.3 * plot_count) as canvas:
        canvas.add_heading("Pruning path and selection" if has_criterion else "Pruning path")
        grid = PlotGrid(canvas, plot_count)
        size_spec = AxisSpec.from_values(
            "Number of splits", [0, *path["n_splits"]], is_integer=True
        )
        _draw_pruning_path(grid, result, path, size_spec)
        legend = [
            "Each point is the smallest complexity parameter at which that tree size is optimal.",
            "The dashed line marks the selected tree.",
        ]
        if has_p_values:
            _draw_p_values(grid, result)
            legend.append(
                "A split is tested if its parent is retained, and is retained if it lies above its "
                "significance threshold (horizontal mark)."
            )
        elif result.penalized_goodness:
            _draw_penalized_statistic(grid, result, path, size_spec)
        elif result.cp_table:
            _draw_risk(grid, result, size_spec)
        canvas.add_footnote([*legend, *summary_text.format_fit_summary(result)[1:2]])
    return canvas.figure


def _draw_pruning_path(
    grid: PlotGrid, result: TreeResult, path: pd.DataFrame, size_spec: AxisSpec
) -> None:
    label = "Complexity parameter (cp)" if result.cp_table else "Complexity parameter (α)"
    axes = grid.add_xy_axes(size_spec, AxisSpec.from_values(label, list(path["alpha"])))
    axes.plot(path["n_splits"], path["alpha"], **_CURVE_STYLE)
    axes.axvline(len(result.retained_nodes), **_SELECTED_STYLE)


def _draw_p_values(grid: PlotGrid, result: TreeResult) -> None:
    """Draw the p-value and the significance level of each tested split, in growth order."""
    splits = result.unpruned.splits
    overall_level = result.config.level or 0.05
    split_numbers, p_values, node_levels = [], [], []
    for split_number, split in enumerate(splits, start=1):
        if split.p_value is None:
            continue
        row_fraction = result.node_sizes[split.node] / result.node_sizes[1]
        split_numbers.append(split_number)
        p_values.append(split.p_value)
        node_levels.append(compute_node_significance_level(overall_level, split.node, row_fraction))
    negative_log_p = -np.log10(p_values)
    thresholds = -np.log10(node_levels)
    axes = grid.add_xy_axes(
        AxisSpec.from_values("Split, in growth order", [1, len(splits)], is_integer=True),
        AxisSpec.from_values("−log₁₀ p", [0, *negative_log_p, *thresholds]),
    )
    axes.plot(split_numbers, thresholds, "_", color=COLORS[1], markersize=9)
    axes.plot(split_numbers, negative_log_p, linestyle="", **_CURVE_STYLE)


def _draw_penalized_statistic(
    grid: PlotGrid, result: TreeResult, path: pd.DataFrame, size_spec: AxisSpec
) -> None:
    assert result.penalized_goodness is not None
    label = f"Penalized goodness of split ({result.config.selection})"
    axes = grid.add_xy_axes(size_spec, AxisSpec.from_values(label, result.penalized_goodness))
    axes.axhline(0, color=GRAY, linewidth=0.5)
    axes.plot(path["n_splits"], result.penalized_goodness, **_CURVE_STYLE)
    axes.axvline(len(result.retained_nodes), **_SELECTED_STYLE)


def _draw_risk(grid: PlotGrid, result: TreeResult, size_spec: AxisSpec) -> None:
    """Draw the cross-validated risk ± 1 standard error, or else the training risk."""
    table = tables.build_cp_table(result)
    risk = table["xerror"].fillna(table["rel_error"])
    standard_error = table["xstd"].fillna(0)
    risk_name = "Cross-validated risk" if table["xerror"].notna().any() else "Risk"
    bounds = [*(risk - standard_error), *(risk + standard_error)]
    axes = grid.add_xy_axes(size_spec, AxisSpec.from_values(f"{risk_name} / root risk", bounds))
    axes.errorbar(table["n_splits"], risk, standard_error, elinewidth=0.6, **_CURVE_STYLE)
    axes.axvline(len(result.retained_nodes), **_SELECTED_STYLE)
