"""Run time of the likelihoods other than Cox, for docs/benchmarks.md.

Usage: python benchmarks/likelihoods.py [other-peers] [whole-cart] [defaults] [only-fit]

The baselines need R: apt-get install r-cran-survival r-cran-partykit r-cran-rpart
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

import liketree
from markdown_tables import publish_table
from scenarios import (
    COVARIATES,
    GBSG_OUTCOME,
    GROWTH_ARGUMENTS,
    OUTCOME_BY_LIKELIHOOD,
    Array,
    add_derived_outcomes,
    generate_workload,
)
from timing import build_command, format_seconds, time_call, time_command, time_r_baseline

# Row count, candidate count and candidate type.
PARTYKIT_WORKLOADS = [(500, 100, "balanced"), (500, 100, "binary")]
RPART_WORKLOADS = [(1_000, 1_000, "binary"), (100_000, 20, "continuous")]
# For each likelihood, the name in baselines.R and the workloads.
BASELINES = {
    "gaussian": ("lmtree", [*PARTYKIT_WORKLOADS, (10_000, 20, "continuous")]),
    "binomial": ("glmtree", [*PARTYKIT_WORKLOADS, (3_000, 20, "continuous")]),
    "gini": ("class", RPART_WORKLOADS),
    "exp": ("exp", RPART_WORKLOADS),
}
CART_LIKELIHOODS = ("gini", "exp")
# The equivalent of rpart's defaults: unlimited growth to cp 0.01, surrogates and 10 folds.
RPART_DEFAULT_ARGUMENTS: dict[str, Any] = {
    "selection": "cp",
    "folds": 10,
    "missing": "surrogate",
    "min_leaf": 7,
    "min_split": 20,
    "min_events": 0,
    "max_splits": None,
    "max_depth": None,
}
GBSG_OUTCOME_BY_LIKELIHOOD = {
    "cox": GBSG_OUTCOME,
    "gaussian": {"y": "rfstime"},
    "binomial": {"y": "status"},
    "poisson": {"y": "status", "exposure": "rfstime"},
    "negbin": {"y": "nodes"},
    "multinomial": {"y": "grade"},
    "weibull": GBSG_OUTCOME,
    "lognormal": GBSG_OUTCOME,
    "exp": GBSG_OUTCOME,
    "gini": {"y": "status"},
}
# Largest table on which growth is timed. speed.py covers cox, and negbin takes quadratic time.
MAX_GROWTH_ROW_COUNTS = {"cox": 0, "negbin": 1_000}


def build_growth_arguments(likelihood: str, table: pd.DataFrame) -> dict[str, Any]:
    """Return the `fit` arguments of an adjusted interaction tree, or of an unadjusted CART tree."""
    arguments = GROWTH_ARGUMENTS | {
        "likelihood": likelihood,
        "outcome": OUTCOME_BY_LIKELIHOOD[likelihood],
        "split_on": [name for name in table if name.startswith("x")],
    }
    if likelihood not in CART_LIKELIHOODS:
        arguments |= {"treatment": "arm", "adjust": COVARIATES}
    return arguments


def format_fitted_tree(fit_tree: Callable[[], liketree.Tree]) -> str:
    """Call `fit_tree` and format the result, which computes the lazy node summaries."""
    return str(fit_tree())


def measure_growth() -> Iterator[list[str]]:
    """Yield the growth times of liketree and of partykit or rpart for each of `BASELINES`."""
    for likelihood, (baseline_name, workloads) in BASELINES.items():
        for row_count, candidate_count, candidate_type in workloads:
            table = generate_workload(row_count, candidate_count, candidate_type)
            table = add_derived_outcomes(table)
            arguments = build_growth_arguments(likelihood, table)
            grow_tree = partial(liketree.fit, table, **arguments)
            split_count = len(grow_tree().splits())
            repeat_count = 21 if row_count <= 1_000 else 5
            growth_seconds = time_call(grow_tree, repeat_count)
            print_seconds = time_call(partial(format_fitted_tree, grow_tree), repeat_count)
            with tempfile.TemporaryDirectory() as directory:
                csv_path = Path(directory) / "trial.csv"
                table.to_csv(csv_path, index=False)
                baseline_seconds, baseline_split_count = time_r_baseline(
                    csv_path, baseline_name, 1 if 1_000 < row_count <= 10_000 else 7
                )
                command_seconds = time_command(build_command(csv_path, arguments))
            yield [
                likelihood,
                f"{row_count:,} × {candidate_count:,} {candidate_type}",
                f"{growth_seconds:.3g} ({split_count})",
                f"{baseline_seconds:.3g} ({baseline_split_count})",
                f"{baseline_seconds / growth_seconds:.1f}",
                f"{print_seconds:.3g}",
                f"{command_seconds:.2g}",
            ]


def measure_rpart_defaults() -> Iterator[list[str]]:
    """Yield the durations of liketree and rpart under rpart's default settings."""
    for likelihood, row_count in product(CART_LIKELIHOODS, [1_000, 100_000]):
        table = add_derived_outcomes(generate_workload(row_count, 20, "continuous"))
        with tempfile.TemporaryDirectory() as directory:
            csv_path = Path(directory) / "trial.csv"
            table.to_csv(csv_path, index=False)
            rpart_seconds, _ = time_r_baseline(csv_path, f"default_{BASELINES[likelihood][0]}", 1)
        arguments = build_growth_arguments(likelihood, table) | RPART_DEFAULT_ARGUMENTS
        fit_tree = partial(liketree.fit, table, **arguments)
        liketree_seconds = time_call(fit_tree, 3 if row_count < 10_000 else 1)
        label = f"{row_count:,} × 20 continuous"
        yield [likelihood, label, f"{liketree_seconds:.3g}", f"{rpart_seconds:.3g}"]


def measure_default_fits() -> Iterator[list[str]]:
    """Yield each likelihood's durations for three fits to gbsg and for growth on larger tables."""
    gbsg = liketree.datasets.load("gbsg")
    large_table = add_derived_outcomes(generate_workload(10_000, 20, "continuous", seed=3))
    for likelihood, outcome in GBSG_OUTCOME_BY_LIKELIHOOD.items():
        excluded_columns = [name for name in GBSG_OUTCOME.values() if name not in outcome.values()]
        fit_gbsg = partial(liketree.fit, gbsg, likelihood, outcome, exclude=excluded_columns)
        durations: list[float | None] = [
            time_call(fit_gbsg, 3),
            time_call(partial(fit_gbsg, treatment="hormon", adjust=["age", "size"]), 3),
            time_call(partial(fit_gbsg, selection="1se"), 3),
        ]
        for row_count in (1_000, 10_000):
            if row_count > MAX_GROWTH_ROW_COUNTS.get(likelihood, row_count):
                durations.append(None)
                continue
            arguments = build_growth_arguments(likelihood, large_table)
            grow_tree = partial(liketree.fit, large_table[:row_count], **arguments)
            durations.append(time_call(grow_tree, 1))
        yield [likelihood, *map(format_seconds, durations)]


class TimedExponential:
    """An exponential likelihood with only a `fit` hook, which accumulates its own run time."""

    outcome = ("time", "event")

    def __init__(self, solver: str) -> None:
        self.solver = solver  # "statsmodels" or "numpy"
        self.fit_seconds = 0.0

    @liketree.hookimpl
    def fit(self, outcome: dict[str, Array], design: Array) -> liketree.Fit:
        """Maximize the likelihood with a Poisson GLM or with 8 Newton iterations."""
        start_time = time.perf_counter()
        events = outcome["event"]
        times = outcome["time"]
        X = np.column_stack([np.ones(len(design)), (design - design.mean(0)) / design.std(0)])
        if self.solver == "statsmodels":
            log_hazard = X @ sm.GLM(events, X, sm.families.Poisson(), exposure=times).fit().params
        else:
            log_hazard = np.full(len(X), np.log(events.sum() / times.sum()))
            for _ in range(8):
                mean = times * np.exp(log_hazard)
                log_hazard += X @ np.linalg.solve(X.T * mean @ X, (events - mean) @ X)
        result = liketree.Fit(events @ log_hazard - times @ np.exp(log_hazard))
        self.fit_seconds += time.perf_counter() - start_time
        return result


def measure_fit_only_plugin() -> Iterator[list[str]]:
    """Yield the durations of a default interaction tree on gbsg for a plugin without a sweep."""
    gbsg = liketree.datasets.load("gbsg")
    for solver in ("statsmodels", "numpy"):
        plugin = TimedExponential(solver)
        fit_tree = partial(
            liketree.fit, gbsg, plugin, GBSG_OUTCOME, treatment="hormon", adjust="age"
        )
        fit_tree(split_on=["grade", "nodes"], max_splits=2, n_jobs=1)  # warm-up
        plugin.fit_seconds = 0.0
        serial_seconds = time_call(partial(fit_tree, n_jobs=1), 1)
        overhead = serial_seconds / plugin.fit_seconds - 1
        first_seconds = time_call(fit_tree, 1)
        later_seconds = time_call(fit_tree, 1)
        yield [
            solver,
            f"{serial_seconds:.3g}",
            f"{overhead:.0%}",
            f"{first_seconds:.3g}",
            f"{later_seconds:.3g}",
        ]


# For each marker in the docs, the row generator and the header.
TABLES = {
    "other-peers": (
        measure_growth,
        [
            "likelihood",
            "workload",
            "growth",
            "baseline",
            "speedup",
            "growth and printing",
            "command line",
        ],
    ),
    "whole-cart": (measure_rpart_defaults, ["likelihood", "workload", "liketree", "rpart"]),
    "defaults": (
        measure_default_fits,
        ["likelihood", "prognostic", "interaction", "1se", "1,000 × 20", "10,000 × 20"],
    ),
    "only-fit": (
        measure_fit_only_plugin,
        ["solver", "one core", "liketree overhead", "two cores, first fit", "later fits"],
    ),
}


def main(sections: list[str]) -> None:
    """Measure and publish the tables named in `sections`."""
    for marker, (measure_rows, header) in TABLES.items():
        if marker in sections:
            publish_table(marker, header, measure_rows())


if __name__ == "__main__":
    main(sys.argv[1:] or list(TABLES))
