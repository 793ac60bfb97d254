"""Run time of each feature on gbsg and on a large simulated trial, for docs/benchmarks.md.

Usage: python benchmarks/features.py [features] [uses]
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import liketree
from markdown_tables import publish_table
from scenarios import COVARIATES, GBSG_OUTCOME, SURVIVAL_OUTCOME, generate_workload
from timing import build_command, format_seconds, time_call, time_command

# Tables with at least this many rows skip the slowest tasks, and repeat fewer measurements.
LARGE_ROW_COUNT = 2000


class Timing(NamedTuple):
    """The duration of one task through each interface, or None if it was not measured."""

    python_seconds: float | None = None
    command_seconds: float | None = None


def time_fit_options(
    table: pd.DataFrame, arguments: dict[str, Any], directory: Path
) -> dict[str, Timing]:
    """Time default fits on all cores, each with one option or data property changed."""
    rng = np.random.default_rng(0)
    row_count = len(table)
    is_small = row_count < LARGE_ROW_COUNT
    outcome = arguments["outcome"]
    time_column = outcome["time"]
    arm_column = arguments["treatment"]

    def time_task(
        new_columns: dict[str, Any] | None = None, function_name: str = "fit", **overrides: Any
    ) -> Timing:
        data = table.assign(**new_columns or {})
        csv_path = directory / "trial.csv"
        data.to_csv(csv_path, index=False)
        task = partial(getattr(liketree, function_name), data, **arguments | overrides)
        command = build_command(csv_path, arguments | overrides, function_name)
        return Timing(time_call(task, 2 if is_small else 1), time_command(command))

    times = table[time_column]
    entry_times = times * rng.random(row_count) * rng.integers(2, size=row_count)
    return {
        "interaction tree": time_task(),
        "prognostic tree": time_task(rule="prognostic"),
        "joint tree": time_task(rule="joint"),
        "gaussian": time_task(
            likelihood="gaussian", outcome={"y": time_column}, exclude=outcome["event"]
        ),
        "tied times": time_task({time_column: np.ceil(times / times.max() * 30)}),
        "delayed entry": time_task({"entry": entry_times}, outcome=outcome | {"entry": "entry"}),
        "10 strata": time_task({"site": rng.integers(10, size=row_count)}, strata="site"),
        "three arms": time_task(
            {arm_column: table[arm_column] * rng.integers(1, 3, size=row_count)}
        ),
        "40-level factor": time_task(
            {"site": rng.integers(40, size=row_count)}, categorical="site"
        ),
        "surrogates": time_task(missing="surrogate"),
        **{name: time_task(statistic=name) for name in ("wald", "coef", "score") if is_small},
        **{name: time_task(selection=name) for name in ("none", "cv", "test", "1se")},
        "bootstrap, 100 resamples": time_task(selection="bootstrap"),
        "scan": time_task(function_name="scan"),
    }


def time_tree_methods(
    table: pd.DataFrame, arguments: dict[str, Any], directory: Path
) -> dict[str, Timing]:
    """Time serialization, prediction, rendering and inference for a tree with four leaves."""
    grow_tree = partial(liketree.fit, table, **arguments, selection="none", max_splits=3)
    tree = grow_tree()
    tree_path = directory / "tree.json"
    new_rows = table.sample(1_000_000, replace=True, random_state=0)
    new_rows_path = directory / "new_rows.csv"
    new_rows.round(4).to_csv(new_rows_path, index=False)
    timings = {
        "save": Timing(time_call(partial(tree.save, tree_path), 3)),
        "load": Timing(time_call(partial(liketree.load, tree_path), 3)),
        "predict 1,000,000 rows": Timing(time_call(partial(tree.predict, new_rows), 3)),
        "predict 1,000,000 rows from a CSV file": Timing(
            time_call(partial(tree.predict, new_rows_path), 1),
            time_command(
                ["liketree", "predict", tree_path, new_rows_path, "--out", directory / "out.csv"]
            ),
        ),
    }
    for suffix in ("pdf", "png", "html", "graphml"):
        output_path = directory / f"tree.{suffix}"
        command_seconds = time_command(["liketree", "render", tree_path, "--out", output_path])
        python_seconds = time_call(partial(tree.render, output_path), 3)
        timings[f"render as {suffix}"] = Timing(python_seconds, command_seconds)
    # A tree caches its corrected effects, so each measurement needs a new tree.
    effects_seconds = min(time_call(grow_tree().effects, 1) for _ in range(2))
    median_time = table[arguments["outcome"]["time"]].median()
    return timings | {
        "selection-corrected effects": Timing(effects_seconds),
        "absolute benefit": Timing(time_call(partial(tree.benefit, median_time), 2)),
        "stability, 20 resamples": Timing(time_call(partial(tree.stability, 20), 1)),
    }


def time_inference_options(
    table: pd.DataFrame, arguments: dict[str, Any], directory: Path
) -> dict[str, Timing]:
    """Time fits with fair ranking or honest estimation, and `compare` over all four statistics."""
    csv_path = directory / "trial.csv"
    table.to_csv(csv_path, index=False)

    def time_with_printing(function_name: str, repeat_count: int, **overrides: Any) -> Timing:
        task = partial(getattr(liketree, function_name), table, **arguments | overrides)
        command = build_command(csv_path, arguments | overrides, function_name)
        command_seconds = time_command(command)
        return Timing(time_call(lambda: str(task()), repeat_count), command_seconds)

    timings = {
        "default fit": time_with_printing("fit", 2),
        "fair ranking": time_with_printing("fit", 2, ranking="fair"),
        "honest estimation": time_with_printing("fit", 2, honest=0.5),
    }
    if len(table) >= LARGE_ROW_COUNT:
        return timings
    compare_trees = partial(liketree.compare, table, **arguments, selection="cv", holdout=None)
    return timings | {
        "`compare` with `cv`": time_with_printing("compare", 1, selection="cv"),
        "`compare` with `cv`, `holdout=None`": Timing(
            time_call(partial(compare_trees, share_fits=True), 1)
        ),
        "`compare` with `cv`, `holdout=None`, `share_fits=False`": Timing(
            time_call(partial(compare_trees, share_fits=False), 1)
        ),
    }


type TimingFunction = Callable[[pd.DataFrame, dict[str, Any], Path], dict[str, Timing]]
SECTIONS: dict[str, list[TimingFunction]] = {
    "features": [time_fit_options],
    "uses": [time_inference_options, time_tree_methods],
}


def measure_section(section: str, directory: Path) -> Iterator[list[str]]:
    """Yield the durations of each task of `section` on both tables."""

    def time_tasks(table: pd.DataFrame, **arguments: Any) -> dict[str, Timing]:
        timings: dict[str, Timing] = {}
        for timing_function in SECTIONS[section]:
            timings |= timing_function(table, arguments, directory)
        return timings

    gbsg = liketree.datasets.load("gbsg")
    large_table = generate_workload(10_000, 20, "continuous", seed=13)
    gbsg_timings = time_tasks(
        gbsg, outcome=GBSG_OUTCOME, treatment="hormon", adjust=["age", "size"]
    )
    large_timings = time_tasks(
        large_table, outcome=SURVIVAL_OUTCOME, treatment="arm", adjust=COVARIATES
    )
    for label, gbsg_timing in gbsg_timings.items():
        large_timing = large_timings.get(label, Timing())
        yield [label, *map(format_seconds, (*gbsg_timing, *large_timing))]


def main(sections: list[str]) -> None:
    """Measure and publish the tables named in `sections`."""
    header = ["task", "gbsg, 686 × 5", "command line", "10,000 × 20 continuous", "command line"]
    with tempfile.TemporaryDirectory() as directory:
        for section in sections:
            publish_table(section, header, measure_section(section, Path(directory)))


if __name__ == "__main__":
    main(sys.argv[1:] or list(SECTIONS))
