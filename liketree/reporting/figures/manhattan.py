"""The Manhattan plot: −log₁₀ p by genomic position."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.figures.axis_scales import AxisSpec, Ticks, set_ticks
from liketree.reporting.figures.canvas import TreeFigure, create_canvas
from liketree.reporting.figures.palette import COLORS
from liketree.reporting.figures.plot_grid import PlotGrid
from liketree.reporting.figures.text_metrics import TextLine, TextMeasurer

# Only one point is drawn in each cell of a grid with this many bins.
_X_BIN_COUNT = 3000
_Y_BIN_COUNT = 800
_MAX_VECTOR_POINT_COUNT = 5000
_FAMILYWISE_ERROR_RATE = 0.05
_CHROMOSOME_COLORS = (COLORS[0], "#9a9a9a")


def create_manhattan_figure(
    variants: pd.DataFrame, test_description: str, test_count: int, options: FigureOptions
) -> TreeFigure:
    """Plot the p-value of each variant, and label the smallest.

    Args:
        variants: Table with the columns `variable`, `chromosome`, `position` and `p_value`.
        test_description: Start of the footnote, which continues with "of N variants".
        test_count: Number of tests for the Bonferroni threshold.
        options: Figure options.
    """
    chromosome_indices, chromosome_names = _encode_chromosomes(variants["chromosome"])
    x, chromosome_edges = _concatenate_positions(variants["position"], chromosome_indices)
    y = -np.log10(variants["p_value"].to_numpy().clip(1e-300))
    bonferroni_threshold = -math.log10(_FAMILYWISE_ERROR_RATE / test_count)
    x_max = chromosome_edges[-1]
    y_max = 1.15 * max(y.max(), bonferroni_threshold)
    x_bins = (x / x_max * _X_BIN_COUNT).astype(int)
    y_bins = (y / y_max * _Y_BIN_COUNT).astype(int)
    _, visible_indices = np.unique(x_bins * _Y_BIN_COUNT + y_bins, return_index=True)
    is_rasterized = len(visible_indices) > _MAX_VECTOR_POINT_COUNT

    with create_canvas(options, math.inf) as canvas:
        canvas.add_heading("Manhattan plot")
        axes = PlotGrid(canvas, 1).add_xy_axes(
            AxisSpec("Chromosome", 0, x_max), AxisSpec("−log₁₀ p", 0, y_max), height=2.1
        )
        for parity, color in enumerate(_CHROMOSOME_COLORS):
            indices = visible_indices[chromosome_indices[visible_indices] % 2 == parity]
            axes.plot(
                x[indices],
                y[indices],
                "o",
                color=color,
                markersize=2.2,
                markeredgewidth=0,
                rasterized=is_rasterized,
            )
        axes.axhline(bonferroni_threshold, color=COLORS[1], linewidth=0.8, linestyle=(0, (3, 2)))

        measurer = canvas.measurer
        axis_length = canvas.content_column.width - 0.5
        lead_index = int(y.argmax())
        lead_name = str(variants["variable"].iloc[lead_index])
        lead_label = measurer.truncate_line(TextLine(lead_name), axis_length / 2)
        axes.text(
            x[lead_index],
            y[lead_index] + 0.025 * y_max,
            lead_label.text,
            ha="left" if x[lead_index] < x_max / 2 else "right",
            **measurer.get_text_properties(lead_label),
        )
        ticks = _select_chromosome_ticks(measurer, chromosome_names, chromosome_edges, axis_length)
        set_ticks(canvas, axes.xaxis, ticks)
        canvas.add_footnote(
            [
                f"{test_description} of {len(variants):,} variants, "
                "not adjusted for multiple testing.",
                f"The dashed line is the Bonferroni threshold, "
                f"{_FAMILYWISE_ERROR_RATE} / {test_count:,}.",
            ]
        )
    return canvas.figure


def _encode_chromosomes(chromosomes: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each variant's index into the naturally sorted chromosome names, and the names."""
    codes, names = pd.factorize(chromosomes.astype(str))
    order = sorted(range(len(names)), key=lambda code: _get_chromosome_sort_key(names[code]))
    return np.argsort(order)[codes], [names[code] for code in order]


def _get_chromosome_sort_key(name: str) -> tuple[float, str]:
    """Return a key that sorts numbered chromosomes first, then X, Y and all other names."""
    suffix = name.lower().removeprefix("chr")
    rank = int(suffix) if suffix.isdecimal() else {"x": 1e6, "y": 2e6}.get(suffix, math.inf)
    return rank, suffix


def _concatenate_positions(
    positions: pd.Series, chromosome_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the genome-wide x coordinates of the variants and of the chromosome boundaries."""
    positions_by_chromosome = positions.astype(float).groupby(chromosome_indices)
    starts = positions_by_chromosome.min().to_numpy()
    lengths = positions_by_chromosome.max().to_numpy() - starts
    gap = max(1.0, 0.1 * lengths.mean())
    edges = np.append(0, np.cumsum(lengths + gap))
    x = edges[chromosome_indices] + gap / 2 + positions.to_numpy(float) - starts[chromosome_indices]
    return x, edges


def _select_chromosome_ticks(
    measurer: TextMeasurer, names: Sequence[str], edges: np.ndarray, axis_length: float
) -> Ticks:
    """Return a tick at the center of each chromosome whose label fits without overlap."""
    ticks = {}
    previous_right = 0.0
    for center, name in zip((edges[1:] + edges[:-1]) / 2, names, strict=True):
        label = measurer.truncate_line(TextLine(name.removeprefix("chr") or name), 0.8)
        position = center / edges[-1] * axis_length
        half_width = measurer.measure_width([label]) / 2 + 0.015
        if position - half_width >= previous_right and position + half_width <= axis_length + 0.06:
            ticks[center] = label.text
            previous_right = position + half_width
    return ticks
