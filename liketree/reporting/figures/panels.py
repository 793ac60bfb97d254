"""Leaf panels: plots of each leaf's outcome summary on shared axes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from liketree.likelihood.results import Steps, Summary
from liketree.reporting.figures import summary_plots
from liketree.reporting.figures.axis_scales import (
    X_TICK_HEIGHT,
    AxisSpec,
    measure_y_axis_width,
    set_axis_label,
    set_ticks,
)
from liketree.reporting.figures.canvas import Canvas, CanvasColumn
from liketree.reporting.figures.palette import GRAY, get_arm_style
from liketree.reporting.figures.text_metrics import SMALL_LINE_HEIGHT, TextLine
from liketree.reporting.value_format import escape_control_characters
from liketree.result import TreeResult

LEGEND_HANDLE_WIDTH = 0.22
_PANEL_HEIGHT = 1.15
_LONG_LABEL_LENGTH = 45  # characters of a y-axis label that requires a taller panel
_MAX_COUNT_OVERHANG = 0.07  # of a number at risk beyond the end of the time axis


def has_panels(result: TreeResult) -> bool:
    """Return whether the likelihood supplied panel data and `result` retains it."""
    summary = result.nodes[1].overall.summary
    return any([summary.steps, summary.box, summary.bars, summary.point])


class LeafPanels:
    """The panels of all leaves of a tree.

    Attributes:
        y_axis_width: The width required to the left of the first panel in each row.
    """

    def __init__(self, canvas: Canvas, result: TreeResult) -> None:
        self._canvas = canvas
        self._result = result
        self._root_summary = result.nodes[1].overall.summary
        self._outcome_column = next(iter(result.config.outcome.values()))
        self._time_scale = canvas.options.time_scale or 1.0
        self._has_risk_table = canvas.options.at_risk is not False
        self._axis_sharing: dict[str, Axes] = {}

        self._summaries_by_leaf: dict[int, list[Summary]] = {}
        for leaf_id in result.leaves:
            node = result.nodes[leaf_id]
            groups = node.arms or [node.overall]
            self._summaries_by_leaf[leaf_id] = [group.summary for group in groups]
        all_summaries = [
            summary for summaries in self._summaries_by_leaf.values() for summary in summaries
        ]
        self._curves = [summary.steps for summary in all_summaries if summary.steps]

        self._x_spec, self._y_spec = self._create_axis_specs(all_summaries)
        has_long_label = len(self._y_spec.label) >= _LONG_LABEL_LENGTH
        self._height = 1.4 * _PANEL_HEIGHT if has_long_label else _PANEL_HEIGHT
        self.y_axis_width = measure_y_axis_width(canvas, self._y_spec, self._height)

    @property
    def legend(self) -> str:
        """The footnote sentence that describes the panels."""
        if self._root_summary.steps:
            bands = ", with 95% confidence bands" if self._canvas.options.bands else ""
            return f"Curves are unadjusted{bands}; ticks mark censoring."
        if self._root_summary.box:
            return "Boxes show quartiles, and whiskers the 5th and 95th percentiles."
        intervals = ", with 95% confidence intervals" if self._root_summary.point else ""
        return f"Panels are unadjusted{intervals}."

    def draw_panel(
        self, leaf_id: int, column: CanvasColumn, top: float, *, is_first_in_row: bool
    ) -> float:
        """Draw the panel of `leaf_id`, and return the bottom of its labels."""
        canvas, x_spec, y_spec = self._canvas, self._x_spec, self._y_spec
        axes = canvas.add_axes(
            column, top, self._height, label=f"node {leaf_id}", **self._axis_sharing
        )
        if not self._axis_sharing:
            self._axis_sharing = {"sharex": axes, "sharey": axes}
        summaries = self._summaries_by_leaf[leaf_id]
        self._draw_summaries(axes, summaries)
        axes.set(
            xlim=(x_spec.lower, x_spec.upper), ylim=(y_spec.lower, y_spec.upper), axisbelow=True
        )
        axes.grid(axis="y", color="#e8e8e8", linewidth=0.5)
        set_ticks(canvas, axes.yaxis, y_spec.select_y_ticks(self._height))
        axes.tick_params(labelleft=is_first_in_row)
        if is_first_in_row:
            set_axis_label(canvas, axes.yaxis, y_spec.label, self._height)

        bottom = top + self._height
        if self._root_summary.bars:
            tick_height = self._set_class_ticks(axes, column, self._root_summary.bars.names)
        elif self._root_summary.steps:
            tick_height = self._set_time_ticks(axes, column)
        else:
            return bottom + self._set_arm_ticks(axes, column)
        bottom += tick_height + set_axis_label(canvas, axes.xaxis, x_spec.label, column.width)
        if self._root_summary.steps and self._has_risk_table:
            times = axes.get_xticks().tolist()
            return self._draw_risk_table(summaries, times, column, bottom, is_first_in_row)
        return bottom

    def _create_axis_specs(self, summaries: Sequence[Summary]) -> tuple[AxisSpec, AxisSpec]:
        """Create an x axis and a y axis that span all `summaries`."""
        root_summary, labels = self._root_summary, self._result.labels
        outcome_label = labels.format_name_with_unit(self._outcome_column)
        if root_summary.steps:
            start = min(curve.start for curve in self._curves) / self._time_scale
            end = max(curve.x[-1] for curve in self._curves) / self._time_scale
            if time_unit := self._canvas.options.time_unit:
                outcome_label = f"{labels.names.get(self._outcome_column, 'Time')} ({time_unit})"
            time_spec = AxisSpec(outcome_label, start, end if end > start else start + 1)
            return time_spec, AxisSpec(root_summary.steps.label, 0, 1.03, is_proportion=True)
        if root_summary.bars:
            class_spec = AxisSpec(outcome_label, -0.5, len(root_summary.bars.names) - 0.5)
            return class_spec, AxisSpec(root_summary.bars.label, 0, 1.03, is_proportion=True)

        arm_spec = AxisSpec("", -0.7, max(1, len(self._result.encoder.arms)) - 0.3)
        if root_summary.box:
            boxes = [summary.box for summary in summaries if summary.box]
            whiskers = [whisker for box in boxes for whisker in (box.low, box.high)]
            return arm_spec, AxisSpec.from_values(outcome_label, whiskers)
        assert root_summary.point is not None
        points = [summary.point for summary in summaries if summary.point]
        bounds = [bound for point in points for bound in (point.lower, point.upper)]
        y_spec = AxisSpec.from_values(f"{root_summary.point.label}, {outcome_label}", bounds)
        return arm_spec, replace(y_spec, lower=0) if np.nanmin(bounds) >= 0 else y_spec

    def _draw_summaries(self, axes: Axes, summaries: Sequence[Summary]) -> None:
        has_bands = bool(self._canvas.options.bands)
        for arm_index, summary in enumerate(summaries):
            if summary.steps is not None:
                summary_plots.draw_survival_curve(
                    axes, summary.steps, arm_index, self._time_scale, self._x_spec, has_bands
                )
            elif summary.box is not None:
                summary_plots.draw_box_plot(axes, summary.box, arm_index)
            elif summary.bars is not None:
                summary_plots.draw_class_proportions(axes, summary.bars, arm_index, len(summaries))
            elif summary.point is not None:
                summary_plots.draw_point_estimate(axes, summary.point, arm_index)

    def _set_arm_ticks(self, axes: Axes, column: CanvasColumn) -> float:
        """Label the x axis with the arm names, and return the height of the ticks.

        Names that do not fit are omitted, because the leaf box has a legend of the arms.
        """
        result = self._result
        names = [
            escape_control_characters(result.labels.get_level_label(result.config.treatment, arm))
            for arm in result.encoder.arms
        ]
        label_width = self._canvas.measurer.measure_width([TextLine(name) for name in names])
        arm_spacing = column.width / (self._x_spec.upper - self._x_spec.lower)
        if label_width + 0.04 > arm_spacing:
            names = []
        set_ticks(self._canvas, axes.xaxis, dict(enumerate(names)))
        return X_TICK_HEIGHT if names else 0.06

    def _set_time_ticks(self, axes: Axes, column: CanvasColumn) -> float:
        """Set time ticks spaced to fit the numbers at risk, and return the height of the ticks."""
        measurer = self._canvas.measurer
        count_width = 0.0
        if self._has_risk_table:
            max_count = max(max(curve.at_risk) for curve in self._curves)
            count_width = measurer.measure_width([TextLine(f"{max_count:.0f}")])
        min_label_width = count_width + _compute_count_inset(count_width)
        ticks = self._x_spec.select_x_ticks(measurer, column.width, min_label_width)
        set_ticks(self._canvas, axes.xaxis, ticks)
        return X_TICK_HEIGHT

    def _set_class_ticks(self, axes: Axes, column: CanvasColumn, classes: Sequence[str]) -> float:
        """Label the x axis with `classes`, and return the height of the ticks.

        Labels that are too wide are rotated, and then subsampled if they still overlap.
        """
        measurer, labels = self._canvas.measurer, self._result.labels
        names = [labels.get_level_label(self._outcome_column, level) for level in classes]
        lines = [measurer.truncate_line(TextLine(name), 1.2) for name in names]
        class_spacing = column.width / len(classes)
        label_width = measurer.measure_width(lines)
        is_rotated = label_width + 0.04 > class_spacing
        stride = math.ceil(SMALL_LINE_HEIGHT / class_spacing) if is_rotated else 1
        indices = range(0, len(lines), stride)
        set_ticks(self._canvas, axes.xaxis, {index: lines[index].text for index in indices})
        axes.tick_params(axis="x", labelrotation=90 if is_rotated else 0)
        return max(X_TICK_HEIGHT, label_width + 0.09) if is_rotated else X_TICK_HEIGHT

    def _draw_risk_table(
        self,
        summaries: Sequence[Summary],
        times: Sequence[float],
        column: CanvasColumn,
        top: float,
        is_first_in_row: bool,
    ) -> float:
        """Draw each arm's numbers at risk at `times`, and return the bottom of the table."""
        canvas = self._canvas
        left = column.left - self.y_axis_width
        heading_top = top - 0.04
        if is_first_in_row:
            canvas.draw_text([TextLine("At risk", color=GRAY)], left, heading_top)
        row_top = heading_top + SMALL_LINE_HEIGHT
        for arm_index, summary in enumerate(summaries):
            if is_first_in_row:
                draw_legend_handle(canvas, arm_index, left, row_top)
            for time in times:
                count = _get_number_at_risk(summary.steps, time * self._time_scale)
                lines = [TextLine(f"{count:.0f}")]
                inset = _compute_count_inset(canvas.measurer.measure_width(lines))
                offset = self._x_spec.to_fraction(time) * column.width
                x = column.left + np.clip(offset, inset, column.width - inset)
                canvas.draw_text(lines, x, row_top, "center")
            row_top += SMALL_LINE_HEIGHT
        return row_top


def draw_legend_handle(
    canvas: Canvas, arm_index: int, left: float, text_top: float, zorder: float = 2
) -> None:
    """Draw a sample of an arm's line style, centered on the line of text at `text_top`."""
    x = [left, left + LEGEND_HANDLE_WIDTH]
    y = text_top + SMALL_LINE_HEIGHT / 2
    canvas.draw_line(x, [y, y], linewidth=1.1, zorder=zorder, **get_arm_style(arm_index))


def _compute_count_inset(count_width: float) -> float:
    """Return how far a wide number at risk at an end of the axis shifts toward its neighbor."""
    return max(0.0, count_width / 2 - _MAX_COUNT_OVERHANG)


def _get_number_at_risk(curve: Steps | None, time: float) -> float:
    """Return the number at risk at the first time of `curve` that is at or after `time`.

    This equals the number at risk at `time` unless a delayed entry lies between the two times.
    """
    if curve is None or time < curve.start:
        return 0.0
    index = int(np.searchsorted(curve.x, time * (1 - 1e-12)))
    return float(curve.at_risk[index]) if index < len(curve.x) else 0.0
