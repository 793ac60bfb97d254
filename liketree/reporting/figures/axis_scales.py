"""Axis ranges, and ticks and labels selected to fit the axis length in inches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, NullLocator

from liketree.reporting.figures.canvas import MARGIN, Canvas
from liketree.reporting.figures.text_metrics import TextLine, TextMeasurer, compute_height

type Ticks = dict[float, str]  # label by data value

X_TICK_HEIGHT = 0.19  # of the tick marks and tick labels below an axis
_MIN_TICK_LABEL_GAP = 0.09


@dataclass(frozen=True)
class AxisSpec:
    """The label, limits and scale type of an axis."""

    label: str
    lower: float
    upper: float
    is_log: bool = False
    is_integer: bool = False
    is_proportion: bool = False

    @classmethod
    def from_values(cls, label: str, values: Sequence[float], is_integer: bool = False) -> AxisSpec:
        """Create a linear axis that spans the finite `values` with 5% padding at each end."""
        finite_values = [value for value in values if math.isfinite(value)] or [0.0]
        lower, upper = min(finite_values), max(finite_values)
        if upper - lower > 1e-12 * abs(upper):
            padding = 0.05 * (upper - lower)
        else:
            padding = 0.05 * abs(upper) or 0.5
        return cls(label, lower - padding, upper + padding, is_integer=is_integer)

    def to_fraction(self, value: float) -> float:
        """Convert a data value to a position that is 0 at `lower` and 1 at `upper`."""
        transform = math.log if self.is_log else float
        lower, upper = transform(self.lower), transform(self.upper)
        return (transform(value) - lower) / (upper - lower)

    def select_x_ticks(
        self, measurer: TextMeasurer, length: float, min_label_width: float = 0.0
    ) -> Ticks:
        """Return the densest ticks whose labels do not overlap on a horizontal axis.

        Each label counts as at least `min_label_width` wide. A tick is omitted if its label
        would extend more than `MARGIN` beyond an end of the axis.
        """
        for ticks in self._generate_tick_candidates(max(2, int(length / 0.25))):
            half_widths = {
                tick: measurer.measure_width([TextLine(label)]) / 2 for tick, label in ticks.items()
            }
            positions = {tick: self.to_fraction(tick) * length for tick in ticks}
            visible_ticks = [
                tick
                for tick, position in positions.items()
                if half_widths[tick] - MARGIN <= min(position, length - position)
            ]
            if all(
                positions[right] - positions[left]
                >= max(half_widths[left] + half_widths[right], min_label_width)
                + _MIN_TICK_LABEL_GAP
                for left, right in pairwise(visible_ticks)
            ):
                return {tick: ticks[tick] for tick in visible_ticks}
        return {}

    def select_y_ticks(self, length: float) -> Ticks:
        """Return the ticks for a vertical axis."""
        if self.is_proportion:
            return {tick: f"{tick:.2f}" for tick in (0, 0.25, 0.5, 0.75, 1)}
        return next(self._generate_tick_candidates(max(2, int(length / 0.2))))

    def _generate_tick_candidates(self, max_interval_count: int) -> Iterator[Ticks]:
        """Yield sets of ticks within the limits, from the densest to the sparsest."""
        if self.is_log:
            candidates = self._generate_log_ticks()
        else:
            candidates = self._generate_linear_ticks(max_interval_count)
        for values in candidates:
            yield {
                tick: _format_tick(tick)
                for tick in values
                if -1e-9 <= self.to_fraction(tick) <= 1 + 1e-9
            }

    def _generate_linear_ticks(self, max_interval_count: int) -> Iterator[Sequence[float]]:
        for interval_count in range(max_interval_count, 0, -1):
            locator = MaxNLocator(
                interval_count, steps=[1, 2, 5, 10], integer=self.is_integer, min_n_ticks=1
            )
            yield locator.tick_values(self.lower, self.upper)

    def _generate_log_ticks(self) -> Iterator[Sequence[float]]:
        exponents = range(math.floor(math.log10(self.lower)), math.ceil(math.log10(self.upper)) + 1)
        mantissa_sets: list[Sequence[float]] = [(1, 2, 5), (1, 3)]
        if self.upper < 9 * self.lower:
            mantissa_sets = [(1, 1.2, 1.5, 2, 3, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), *mantissa_sets]
        for mantissas in mantissa_sets:
            yield [mantissa * 10.0**exponent for exponent in exponents for mantissa in mantissas]
        for stride in (1, 2, 3, 5, 10, 50, 400):
            yield [10.0**exponent for exponent in exponents if exponent % stride == 0]


def _format_tick(value: float) -> str:
    is_fixed_point = not value or 1e-4 <= abs(value) < 1e7
    precision = 12 if is_fixed_point else 6
    # Adding 0.0 converts negative zero to zero.
    return f"{value + 0.0:.{precision}g}".replace("-", "−")


def set_ticks(canvas: Canvas, axis: Axis, ticks: Ticks) -> None:
    """Set the major ticks of `axis`, and remove its minor ticks."""
    properties = canvas.measurer.get_text_properties(TextLine("".join(ticks.values())))
    axis.set_ticks(list(ticks), list(ticks.values()), **properties)
    axis.set_minor_locator(NullLocator())


def set_axis_label(canvas: Canvas, axis: Axis, label: str, length: float) -> float:
    """Label `axis` with `label` wrapped to `length`, and return the height of the label."""
    lines = canvas.measurer.wrap_lines([TextLine(label)], length)
    text = "\n".join(line.text for line in lines)
    axis.set_label_text(text, **canvas.measurer.get_text_properties(TextLine(text)))
    axis.labelpad = 2
    return compute_height(lines) + 0.02


def measure_y_axis_width(canvas: Canvas, spec: AxisSpec, length: float) -> float:
    """Return the width of the ticks and the label to the left of a vertical axis."""
    tick_lines = [TextLine(label) for label in spec.select_y_ticks(length).values()]
    label_lines = canvas.measurer.wrap_lines([TextLine(spec.label)], length)
    return canvas.measurer.measure_width(tick_lines) + compute_height(label_lines) + 0.11
