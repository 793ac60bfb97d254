"""The axes of a forest plot: point estimates with confidence intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import CARETLEFT, CARETRIGHT

from liketree.reporting.figures.axis_scales import X_TICK_HEIGHT, AxisSpec, set_ticks
from liketree.reporting.figures.canvas import Canvas, CanvasColumn
from liketree.reporting.figures.palette import GRAY

# Intervals are clipped at this distance beyond the extreme estimates. The unit is the natural
# logarithm on a log axis, and the median interval width on a linear axis.
_CLIP_DISTANCE = 3.0


class IntervalMarker(NamedTuple):
    """An estimate and its confidence interval, with their marker style."""

    estimate: float
    lower: float
    upper: float
    color: str
    symbol: str
    is_uncorrected: bool = False


def draw_forest_axes(
    canvas: Canvas,
    positioned_markers: Sequence[tuple[float, IntervalMarker]],
    column: CanvasColumn,
    top: float,
    bottom: float,
    *,
    is_log: bool,
) -> float:
    """Draw each (canvas y, marker) pair, and return the bottom of the tick labels."""
    defined_markers = [
        (y, marker) for y, marker in positioned_markers if not math.isnan(marker.estimate)
    ]
    x_spec = _create_axis_spec([marker for _, marker in defined_markers], is_log)
    axes = canvas.add_axes(column, top, bottom - top, label="forest")
    axes.spines["left"].set_visible(False)
    axes.set(xscale="log" if is_log else "linear", yticks=[])
    axes.set(xlim=(x_spec.lower, x_spec.upper), ylim=(bottom, top))
    set_ticks(canvas, axes.xaxis, x_spec.select_x_ticks(canvas.measurer, column.width))
    null_effect = 1.0 if is_log else 0.0
    axes.axvline(null_effect, color=GRAY, linewidth=0.6, linestyle=(0, (2, 2)))
    for y, marker in defined_markers:
        _draw_interval(axes, marker, y, x_spec)
    return bottom + X_TICK_HEIGHT


def _create_axis_spec(markers: Sequence[IntervalMarker], is_log: bool) -> AxisSpec:
    """Create an axis that spans the null effect, the estimates and the clipped intervals."""
    values = np.reshape(
        [(marker.estimate, marker.lower, marker.upper) for marker in markers], (-1, 3)
    )
    clip_distance = _CLIP_DISTANCE
    if is_log:
        values = np.log(np.clip(values, 1e-100, 1e100))
    elif markers:
        clip_distance *= np.median(values[:, 2] - values[:, 1])
    estimates = np.append(values[:, 0], 0)
    bounds = np.clip(
        values[:, 1:], estimates.min() - clip_distance, estimates.max() + clip_distance
    )
    spec = AxisSpec.from_values("", [*estimates, *bounds.ravel()])
    return AxisSpec("", math.exp(spec.lower), math.exp(spec.upper), is_log=True) if is_log else spec


def _draw_interval(axes: Axes, marker: IntervalMarker, y: float, x_spec: AxisSpec) -> None:
    """Draw `marker`, with an arrowhead at each confidence limit that `x_spec` clips."""
    bounds = [marker.lower, marker.upper]
    clipped_bounds = np.clip(bounds, x_spec.lower, x_spec.upper)
    line_width = 0.6 if marker.is_uncorrected else 1.1
    axes.plot(
        clipped_bounds, [y, y], color=marker.color, linewidth=line_width, solid_capstyle="butt"
    )
    arrows = (CARETLEFT, CARETRIGHT)
    for bound, clipped_bound, arrow in zip(bounds, clipped_bounds, arrows, strict=True):
        if bound != clipped_bound:
            axes.plot(
                clipped_bound, y, marker=arrow, color=marker.color, markersize=3, clip_on=False
            )
    axes.plot(
        marker.estimate,
        y,
        marker.symbol,
        color=marker.color,
        markerfacecolor="white" if marker.is_uncorrected else marker.color,
        markersize=3 if marker.is_uncorrected else 4,
        markeredgewidth=0.6,
    )
