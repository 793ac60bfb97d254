"""The four tables and the power curves of Xu et al. (2015), under `cv` and the default.

Usage: python benchmarks/paper.py [CHECKPOINT]

The script updates docs/paper.md and docs/paper.svg. CHECKPOINT is a file from which an interrupted
run resumes.
"""

import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import liketree
from liketree.experiments.scenarios import DESIGNS
from liketree.reporting.figures.canvas import TreeFigure
from liketree.reporting.figures.palette import get_arm_style
from markdown_tables import DOCS_DIRECTORY, publish_table

PAGE_NAME = "paper"
TABLE_REPLICATE_COUNT = 1000
CURVE_REPLICATE_COUNT = 200
# The paper's name for the splitting rule of each design.
RULE_NAMES = {"prognostic": "G_a", "unadjusted": "G_i", "interaction": "G_ai"}
SELECTIONS = ["cv", "permutation"]

# Published false tree rates (Tables 1 and 2), for each row count and each candidate count.
ROW_COUNTS = [1000, 900, 800, 700, 600, 400, 300, 200]
CANDIDATE_COUNTS = [1000, 500, 250, 100, 50, 10]
FALSE_TREE_RATES_BY_ROW_COUNT = {
    "prognostic": [0.029, 0.045, 0.051, 0.048, 0.061, 0.049, 0.064, 0.054],
    "unadjusted": [0.049, 0.068, 0.054, 0.042, 0.047, 0.038, 0.032, 0.014],
    "interaction": [0.071, 0.070, 0.051, 0.069, 0.059, 0.047, 0.045, 0.022],
}
FALSE_TREE_RATES_BY_CANDIDATE_COUNT = {
    "prognostic": [0.084, 0.057, 0.055, 0.038, 0.032, 0.024],
    "unadjusted": [0.044, 0.054, 0.051, 0.048, 0.047, 0.035],
    "interaction": [0.039, 0.053, 0.058, 0.040, 0.058, 0.058],
}
SETTINGS: dict[str, dict[str, float]] = {
    "standard": {},
    "60% censored": {"censored": 0.6},
    "40% censored": {"censored": 0.4},
    "2:1 arms": {"allocation": 2},
    "strong correlation": {"correlation": 0.7},
    "weak correlation": {"correlation": 0.3},
}
# Published rates for each (design, true split count) and each of SETTINGS, or None if not reported.
# The captions of Tables 3 and 4 are swapped in the paper.
type PublishedRates = dict[tuple[str, int], list[float | None]]
CORRECT_TREE_RATES: PublishedRates = {
    ("interaction", 2): [0.90, 0.43, 0.75, 0.84, 0.89, 0.92],
    ("interaction", 1): [0.92, 0.56, 0.84, 0.89, 0.92, 0.93],
    ("unadjusted", 2): [0.92, 0.46, 0.75, 0.84, None, None],
    ("unadjusted", 1): [0.96, 0.56, 0.83, 0.90, None, None],
    ("prognostic", 2): [0.93, 0.56, 0.83, None, 0.87, 0.94],
    ("prognostic", 1): [0.95, 0.73, 0.91, None, 0.90, 0.94],
}
ON_PATH_RATES: PublishedRates = {
    ("interaction", 2): [0.993, 0.705, 0.971, 0.988, 0.996, 0.990],
    ("interaction", 1): [1.000, 0.895, 0.988, 0.997, 0.998, 1.000],
    ("unadjusted", 2): [0.990, 0.728, 0.970, 0.982, None, None],
    ("unadjusted", 1): [1.000, 0.932, 0.987, 0.999, None, None],
    ("prognostic", 2): [0.999, 0.869, 0.982, None, 0.996, 0.999],
    ("prognostic", 1): [1.000, 0.966, 0.998, None, 0.996, 1.000],
}
# Published power in percent at each parameter value, or None if the paper's text gives no value.
POWER_CURVES: dict[tuple[str, int], dict[str, dict[float, int | None]]] = {
    ("prognostic", 1): {
        "n": {200: None, 300: None, 400: 91, 500: 95, 1000: None},
        "effect": {1.2: 16, 1.45: None, 1.7: 81, 1.8: 87, 1.9: 93, 2: 95},
        "balance": {0.05: 29, 0.1: 50, 0.15: 70, 0.2: 83, 0.25: 92, 0.35: 94, 0.5: 95},
        "candidates": {10: 94, 100: 95, 500: None, 1000: 94},
    },
    ("prognostic", 2): {
        "n": {250: 26, 500: 68, 750: 90, 1000: 94, 1500: 94},
        "effect": {1.3: 24, 1.55: None, 1.8: 88, 1.9: 92, 2.25: 94},
        "balance": {0.05: 27, 0.1: 47, 0.15: 69, 0.2: 85, 0.5: 93},
        "candidates": {10: 92, 100: 90, 500: 87, 1000: 86},
    },
    ("interaction", 1): {
        "n": {200: 40, 300: 69, 400: 83, 500: 92, 600: 96, 1000: 97},
        "effect": {2: 37, 2.75: 76, 3: 83, 3.5: 92, 4: 96},
        "balance": {0.05: 16, 0.1: 40, 0.15: 61, 0.2: 78, 0.286: 92, 0.5: 92},
        "candidates": {10: 94, 100: 92, 500: None, 1000: 89},
    },
    ("interaction", 2): {
        "n": {250: 11, 500: 50, 750: 78, 1000: 90, 1250: 94, 1500: 95},
        "effect": {2: 34, 2.75: 71, 3: 79, 3.5: 90, 4: 95},
        "balance": {0.05: 12, 0.1: 38, 0.15: 69, 0.2: 80, 0.4: 89, 0.5: 90},
        "candidates": {10: 92, 100: 92, 500: None, 1000: 92},
    },
}
AXIS_LABELS = {
    "n": "patients",
    "effect": "hazard ratio of the last split",
    "balance": "fraction in the smaller child",
    "candidates": "candidates",
}


def generate_trial_without_effects(
    design: str, parameters: dict[str, Any], rng: np.random.Generator
) -> liketree.Trial:
    """Simulate a trial of `design` without true effects, which the paper does not estimate."""
    return replace(DESIGNS[design](rng, **parameters), effects=None)


class SimulationRunner:
    """A wrapper of `liketree.simulate` that accumulates the tree count and the fitting time."""

    def __init__(self, checkpoint_path: str | None) -> None:
        self.checkpoint_path = checkpoint_path
        self.tree_count = 0
        self.fit_seconds = 0.0

    def simulate(self, design: str, replicate_count: int, **parameters: Any) -> pd.DataFrame:
        """Return the metrics of `design`, with one row for each of `SELECTIONS`."""
        results = liketree.simulate(
            partial(generate_trial_without_effects, design, parameters),
            replicate_count,
            selections=SELECTIONS,
            checkpoint=self.checkpoint_path,
        )
        self.tree_count += len(SELECTIONS) * replicate_count
        self.fit_seconds += replicate_count * results["seconds"].sum()
        return results


def format_comparison(published: float | None, measured: Iterable[float], decimals: int) -> str:
    """Format a cell such as "0.92 / 0.93 / 0.97", or an empty cell if `published` is None."""
    if published is None:
        return ""
    return " / ".join(f"{value:.{decimals}f}" for value in [published, *measured])


def publish_false_tree_table(
    runner: SimulationRunner,
    parameter: str,
    values: list[int],
    published_rates: dict[str, list[float]],
) -> None:
    """Publish Table 1 or 2: the percentage of false trees at each of `values` of `parameter`."""

    def measure_rows() -> Iterator[list[str]]:
        for index, value in enumerate(values):
            cells = [f"{value:,}"]
            for design in RULE_NAMES:
                parameters = {"splits": 0, parameter: value}
                results = runner.simulate(design, TABLE_REPLICATE_COUNT, **parameters)
                published_percent = 100 * published_rates[design][index]
                cells.append(format_comparison(published_percent, 100 * results["false_tree"], 1))
            yield cells

    header = [parameter, *RULE_NAMES.values()]
    publish_table(f"false-{parameter}", header, measure_rows(), PAGE_NAME)


def publish_recovery_tables(runner: SimulationRunner) -> None:
    """Publish Tables 3 and 4, and the mean rate of incorrect trees under each selection method."""
    results = {
        (design, split_count, setting): runner.simulate(
            design, TABLE_REPLICATE_COUNT, splits=split_count, **SETTINGS[setting]
        )
        for (design, split_count), rates in CORRECT_TREE_RATES.items()
        for setting, published_rate in zip(SETTINGS, rates, strict=True)
        if published_rate is not None
    }
    # The pruning path does not depend on the selection method, so on_path needs only one row.
    for metric, published_rates, selection_count in [
        ("correct_tree", CORRECT_TREE_RATES, 2),
        ("on_path", ON_PATH_RATES, 1),
    ]:
        rows = []
        for (design, split_count), rates in published_rates.items():
            cells = [RULE_NAMES[design], str(split_count)]
            for setting, published_rate in zip(SETTINGS, rates, strict=True):
                result = results.get((design, split_count, setting))
                measured_rates = [] if result is None else result[metric][:selection_count]
                cells.append(format_comparison(published_rate, measured_rates, 2))
            rows.append(cells)
        publish_table(metric, ["rule", "splits", *SETTINGS], rows, PAGE_NAME)

    error_rates = [
        1 - result["correct_tree"]
        for (design, _, setting), result in results.items()
        if design != "unadjusted" and setting in ("standard", "60% censored")
    ]
    cv_rate, default_rate = np.mean(error_rates, axis=0)
    cells = [f"{cv_rate:.1%}", f"{default_rate:.1%}", f"{default_rate / cv_rate:.2f}"]
    publish_table("wrong", ["`cv`", "default", "ratio"], [cells], PAGE_NAME)


def draw_power_curve(
    axes: Axes, parameter: str, published_percents: dict[float, int | None], rates: np.ndarray
) -> None:
    """Draw the published points and the measured `rates` (parameter values × `SELECTIONS`)."""
    published_rates = {
        value: percent / 100 for value, percent in published_percents.items() if percent is not None
    }
    axes.plot(
        list(published_rates), list(published_rates.values()), "ko", fillstyle="none", label="paper"
    )
    for index, label in enumerate(["cv", "default"]):
        style = get_arm_style(1 - index)
        axes.plot(list(published_percents), rates[:, index], marker=".", label=label, **style)
    axes.set(ylim=(0, 1.03), xscale="log" if parameter == "candidates" else "linear")
    axes.set_xlabel(AXIS_LABELS[parameter], fontsize=9)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def publish_power_curves(runner: SimulationRunner) -> None:
    """Write docs/paper.svg: the fraction of correct trees as a function of each parameter."""
    figure = TreeFigure(figsize=(9, 8), layout="constrained")
    axes_grid = figure.subplots(len(POWER_CURVES), len(AXIS_LABELS), sharey=True)
    for axes_row, (scenario, curves) in zip(axes_grid, POWER_CURVES.items(), strict=True):
        design, split_count = scenario
        y_label = f"{RULE_NAMES[design]}, {split_count} true: correct trees"
        axes_row[0].set_ylabel(y_label, fontsize=9)
        simulate_point = partial(runner.simulate, design, CURVE_REPLICATE_COUNT, splits=split_count)
        for axes, (parameter, published_percents) in zip(axes_row, curves.items(), strict=True):
            results = [simulate_point(**{parameter: value}) for value in published_percents]
            rates = np.array([result["correct_tree"] for result in results])
            print(design, split_count, parameter, published_percents, rates.T.tolist(), flush=True)
            draw_power_curve(axes, parameter, published_percents, rates)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    (DOCS_DIRECTORY / "paper.svg").write_bytes(figure.as_bytes("svg"))


def main(checkpoint_path: str | None = None) -> None:
    """Publish all tables and the figure, followed by the total run time."""
    start_time = time.perf_counter()
    runner = SimulationRunner(checkpoint_path)
    publish_recovery_tables(runner)
    publish_false_tree_table(
        runner, "candidates", CANDIDATE_COUNTS, FALSE_TREE_RATES_BY_CANDIDATE_COUNT
    )
    publish_false_tree_table(runner, "n", ROW_COUNTS, FALSE_TREE_RATES_BY_ROW_COUNT)
    publish_power_curves(runner)
    elapsed_seconds = time.perf_counter() - start_time
    cells = [
        f"{runner.tree_count:,}",
        f"{runner.fit_seconds / 60:.0f}",
        f"{elapsed_seconds / 60:.0f}",
    ]
    publish_table("time", ["trees", "fitting minutes", "wall-clock minutes"], [cells], PAGE_NAME)


if __name__ == "__main__":
    main(*sys.argv[1:])
