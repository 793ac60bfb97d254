"""Drawing of one arm's outcome summary: a survival curve, bars, an interval or a box plot."""

import numpy as np
from matplotlib.axes import Axes

from liketree.likelihood.results import Bars, Box, Point, Steps
from liketree.reporting.figures.axis_scales import AxisSpec
from liketree.reporting.figures.palette import get_arm_style

_TIME_BIN_COUNT = 500  # horizontal positions in a panel that are distinguishable in print


def draw_survival_curve(
    axes: Axes, curve: Steps, arm_index: int, time_scale: float, x_spec: AxisSpec, has_band: bool
) -> None:
    """Draw `curve` with censoring marks, dividing its times by `time_scale`."""
    style = get_arm_style(arm_index)
    color = style["color"]
    x = np.append(curve.start, curve.x) / time_scale
    y = np.append(1.0, curve.y)
    axes.step(x, y, where="post", linewidth=1.1, **style)

    time_bins = ((x - x_spec.lower) / (x_spec.upper - x_spec.lower) * _TIME_BIN_COUNT).astype(int)
    censored_indices = 1 + np.flatnonzero(curve.marked)
    _, first_in_bin = np.unique(time_bins[censored_indices], return_index=True)
    indices = censored_indices[first_in_bin]
    if len(indices) <= _TIME_BIN_COUNT / 2:  # more marks would only thicken the line
        axes.plot(x[indices], y[indices], "|", markersize=3, markeredgewidth=0.4, color=color)
    if has_band:
        last_in_bin = np.flatnonzero(np.diff(time_bins, append=-1))
        lower = np.append(1.0, np.array(curve.lower, float))[last_in_bin]
        upper = np.append(1.0, np.array(curve.upper, float))[last_in_bin]
        axes.fill_between(
            x[last_in_bin], lower, upper, step="post", color=color, alpha=0.15, linewidth=0
        )


def draw_class_proportions(axes: Axes, bars: Bars, arm_index: int, arm_count: int) -> None:
    """Draw one arm's bars of a bar chart grouped by class."""
    style = get_arm_style(arm_index)
    width = 0.8 / arm_count
    axes.bar(
        np.arange(len(bars.names)) + (arm_index + 0.5) * width - 0.4,
        bars.shares,
        0.88 * width,
        facecolor=(style["color"], 0.7 if arm_index % 2 == 0 else 0.25),
        edgecolor=style["color"],
        linestyle=style["linestyle"],
        linewidth=0.9,
    )


def draw_point_estimate(axes: Axes, point: Point, arm_index: int) -> None:
    """Draw an estimate and its confidence interval at x = `arm_index`."""
    style = get_arm_style(arm_index)
    bounds = [point.lower, point.upper]
    axes.plot([arm_index] * 2, bounds, linewidth=1.2, **style)
    axes.plot([arm_index] * 2, bounds, "_", markersize=6, color=style["color"])
    axes.plot(arm_index, point.estimate, "o", markersize=4.5, color=style["color"])


def draw_box_plot(axes: Axes, box: Box, arm_index: int) -> None:
    """Draw a box plot without outliers at x = `arm_index`."""
    style = get_arm_style(arm_index)
    quartiles = {"q1": box.first_quartile, "med": box.median, "q3": box.third_quartile}
    axes.bxp(
        [{**quartiles, "whislo": box.low, "whishi": box.high}],
        positions=[arm_index],
        widths=0.5,
        showfliers=False,
        manage_ticks=False,
        boxprops=style,
        whiskerprops=style,
        capprops={"color": style["color"]},
        medianprops={"color": style["color"], "linewidth": 1.8},
    )
