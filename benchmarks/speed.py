"""Single-threaded run time of Cox trees and their baselines, for docs/benchmarks.md.

Usage: python benchmarks/speed.py

The baselines need R: apt-get install r-cran-survival r-cran-partykit r-cran-rpart
"""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sksurv.tree import SurvivalTree  # type: ignore[import-untyped]
from sksurv.util import Surv  # type: ignore[import-untyped]

import liketree
from markdown_tables import publish_table
from scenarios import (
    COVARIATES,
    GROWTH_ARGUMENTS,
    INTERACTION_GROWTH_ARGUMENTS,
    SURVIVAL_OUTCOME,
    generate_workload,
)
from timing import build_command, time_call, time_call_after_warmup, time_command, time_r_baseline

BASELINES = ["mob", "rpart", "SurvivalTree"]
# Row count, candidate count, candidate type, and the baselines that are fast enough to run.
WORKLOADS = [
    (500, 100, "binary", BASELINES),
    (1_000, 1_000, "binary", BASELINES),
    (515, 20_000, "binary", ["SurvivalTree"]),
    (10_000, 20, "continuous", ["rpart", "SurvivalTree"]),
    (100_000, 20, "continuous", ["rpart"]),
]
ARGUMENTS_BY_RULE: dict[str, dict[str, Any]] = {
    "interaction": INTERACTION_GROWTH_ARGUMENTS,
    "prognostic": GROWTH_ARGUMENTS | {"exclude": ["arm", *COVARIATES]},
}


def time_baseline(baseline_name: str, table: pd.DataFrame, csv_path: Path) -> float:
    """Return the seconds that a baseline takes to grow a tree of the same depth and leaf size."""
    if baseline_name != "SurvivalTree":
        seconds, _ = time_r_baseline(csv_path, "exp" if baseline_name == "rpart" else "mob", 3)
        return seconds
    tree = SurvivalTree(max_depth=4, min_samples_leaf=20, low_memory=True)
    outcome = Surv.from_arrays(table["event"] > 0, table["time"])
    fit_tree = partial(tree.fit, table.filter(regex="^x"), outcome)
    return time_call_after_warmup(fit_tree) if len(table) < 10_000 else time_call(fit_tree, 1)


def format_baseline_cell(baseline_name: str, seconds_by_method: pd.Series) -> str:
    """Format a baseline's duration and the speedup of each comparable liketree rule."""
    baseline_seconds = seconds_by_method.get(baseline_name)
    if not baseline_seconds:
        return ""
    rules = ["interaction"] if baseline_name == "mob" else list(ARGUMENTS_BY_RULE)
    speedups = [f"{baseline_seconds / seconds_by_method[rule]:.3g}×" for rule in rules]
    return f"{baseline_seconds:.3g} ({', '.join(speedups)})"


def measure_growth(csv_path: Path) -> Iterator[list[str]]:
    """Yield the growth times of liketree and the baselines for each workload."""
    for row_count, candidate_count, candidate_type, baseline_names in WORKLOADS:
        table = generate_workload(row_count, candidate_count, candidate_type, seed=11)
        table.to_csv(csv_path, index=False)
        # The fast workloads are measured in interleaved rounds, because machine speed drifts.
        round_count = 1 if candidate_type == "continuous" else 3
        rounds = [
            {
                rule: time_call_after_warmup(partial(liketree.fit, table, **arguments))
                for rule, arguments in ARGUMENTS_BY_RULE.items()
            }
            | {name: time_baseline(name, table, csv_path) for name in baseline_names}
            for _ in range(round_count)
        ]
        seconds_by_method = pd.DataFrame(rounds).min()
        command_seconds = time_command(build_command(csv_path, INTERACTION_GROWTH_ARGUMENTS))
        yield [
            f"{row_count:,} × {candidate_count:,} {candidate_type}",
            *(f"{seconds_by_method[rule]:.3g}" for rule in ARGUMENTS_BY_RULE),
            *(format_baseline_cell(name, seconds_by_method) for name in BASELINES),
            f"{command_seconds:.2g}",
        ]


def measure_selection_overhead() -> Iterator[list[str]]:
    """Yield the ratio of a default fit's duration to its growth time for each workload."""
    for row_count, candidate_count, candidate_type, _ in WORKLOADS:
        ratios = []
        for seed in range(11, 14 if row_count == 100_000 else 22):
            table = generate_workload(row_count, candidate_count, candidate_type, seed)
            grow_tree = partial(liketree.fit, table, **INTERACTION_GROWTH_ARGUMENTS)
            fit_seconds = time_call(partial(grow_tree, selection="permutation"), 1)
            ratios.append(fit_seconds / time_call(grow_tree, 1))
        yield [
            f"{row_count:,} × {candidate_count:,} {candidate_type}",
            str(len(ratios)),
            *(f"{ratio:.1f}" for ratio in (statistics.median(ratios), min(ratios), max(ratios))),
        ]


def main() -> None:
    """Measure and publish both tables."""
    for candidate_type in ("binary", "continuous"):  # compiles the kernels before any timing
        table = generate_workload(1000, 40, candidate_type)
        liketree.fit(table, outcome=SURVIVAL_OUTCOME, treatment="arm")
    with tempfile.TemporaryDirectory() as directory:
        header = ["workload", *ARGUMENTS_BY_RULE, *BASELINES, "command line"]
        publish_table("peers", header, measure_growth(Path(directory) / "trial.csv"))
    header = ["workload", "seeds", "median", "minimum", "maximum"]
    publish_table("selection", header, measure_selection_overhead())


if __name__ == "__main__":
    main()
