"""Scaling with table size, genome size and thread count, for docs/benchmarks.md.

Usage: python benchmarks/scale.py [sizes] [genome] [threads]
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import liketree
from markdown_tables import publish_table
from scenarios import (
    GENOME_VARIANT_COUNT,
    INTERACTION_GROWTH_ARGUMENTS,
    SURVIVAL_OUTCOME,
    generate_workload,
    write_genome_trial,
)
from timing import build_command, time_call, time_call_after_warmup, time_r_baseline

# Candidate type, and two (row count, candidate count) shapes that differ by a factor of 10.
SIZE_COMPARISONS = [
    ("continuous", [(10_000, 20), (100_000, 20)]),
    ("continuous", [(10_000, 20), (10_000, 200)]),
    ("binary", [(1_000, 1_000), (10_000, 1_000)]),
    ("binary", [(515, 20_000), (515, 200_000)]),
]
NO_SELECTION: dict[str, Any] = {"selection": "none"}
# Row label, liketree function, additional arguments, and repeat count.
GENOME_TASKS: list[tuple[str, str, dict[str, Any], int]] = [
    ("root split", "fit", NO_SELECTION | {"max_splits": 1}, 3),
    ("10 splits", "fit", NO_SELECTION, 1),
    ("10 splits and the default test", "fit", {}, 1),
    ("`scan(top=100)`", "scan", {"top": 100}, 1),
    ("`screen_top=100` and the default test", "fit", {"screen_top": 100}, 1),
    ("10 splits with `ancestry_pcs=3`", "fit", NO_SELECTION | {"ancestry_pcs": 3}, 1),
]


def measure_size_scaling() -> Iterator[list[str]]:
    """Yield the change in duration and peak allocation for each of `SIZE_COMPARISONS`."""
    for candidate_type, shapes in SIZE_COMPARISONS:
        durations = []
        peaks_mib = []
        for shape in shapes:
            table = generate_workload(*shape, candidate_type, seed=12)
            grow_tree = partial(liketree.fit, table, **INTERACTION_GROWTH_ARGUMENTS)
            durations.append(time_call_after_warmup(grow_tree))
            tracemalloc.start()
            grow_tree()
            peaks_mib.append(tracemalloc.get_traced_memory()[1] / 2**20)
            tracemalloc.stop()
        label = " to ".join(f"{shape[0]:,} × {shape[1]:,}" for shape in shapes)
        cells = [
            f"{before:.3g} to {after:.3g} ({after / before:.1f}×)"
            for before, after in (durations, peaks_mib)
        ]
        yield [f"{label} {candidate_type}", *cells]


def measure_genome_tasks(directory: Path, arguments: dict[str, Any]) -> Iterator[list[str]]:
    """Yield the durations of the R baseline and of `GENOME_TASKS`, including file reading."""
    baseline_path = directory / "baseline.csv"
    generate_workload(515, 2000, "binary").to_csv(baseline_path, index=False)
    seconds_per_variant = time_r_baseline(baseline_path, "coxph", 3)[0] / 2000
    baseline_label = f"R: two `coxph.fit` calls per variant, {1000 * seconds_per_variant:.2f} ms"
    yield [baseline_label, f"{seconds_per_variant * GENOME_VARIANT_COUNT:.0f}", "", "", ""]

    csv_path = directory / "trial.csv"
    for label, function_name, overrides, repeat_count in GENOME_TASKS:
        task = partial(getattr(liketree, function_name), csv_path, **arguments | overrides)
        durations = [time_call(partial(task, n_jobs=n_jobs), repeat_count) for n_jobs in (1, 2)]
        command = build_command(csv_path, arguments | overrides, function_name)
        command_seconds, peak_mib = profile_command(command)
        cells = [f"{seconds:.3g}" for seconds in (*durations, command_seconds)]
        yield [label, *cells, f"{peak_mib:.0f}"]


def profile_command(command: list[str]) -> tuple[float, float]:
    """Return the duration in seconds and the peak resident memory in MiB of `command`."""
    # A child process inherits its parent's ru_maxrss, so a small launcher starts the command.
    launcher_source = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    start_time = time.perf_counter()
    peak_mib = subprocess.check_output([sys.executable, "-c", launcher_source, *command])
    return time.perf_counter() - start_time, float(peak_mib)


def measure_thread_scaling(directory: Path, arguments: dict[str, Any]) -> Iterator[list[str]]:
    """Yield each task's duration on one and on two threads, measured in interleaved rounds."""
    tall_table = generate_workload(100_000, 20, "continuous", seed=12)
    wide_table = generate_workload(20_000, 200, "continuous", seed=12)
    grow_tree = partial(liketree.fit, **INTERACTION_GROWTH_ARGUMENTS)
    fit_genome = partial(liketree.fit, directory / "trial.csv", **arguments)
    tasks: dict[str, Callable[..., object]] = {
        "hardware limit: parallel sorting": sort_arrays,
        "genome, 10 splits": partial(fit_genome, selection="none"),
        "genome, with the default test": fit_genome,
        "100,000 × 20, growth": partial(grow_tree, tall_table),
        "100,000 × 20, with the default test": partial(
            grow_tree, tall_table, selection="permutation"
        ),
        "20,000 × 200, growth": partial(grow_tree, wide_table),
        "20,000 × 20, 20 resamples": partial(
            grow_tree, tall_table[:20_000], selection="bootstrap", resamples=20
        ),
    }
    for label, task in tasks.items():
        rounds = [
            [time_call(partial(task, n_jobs=n_jobs), 1) for n_jobs in (1, 2)] for _ in range(2)
        ]
        serial_seconds, parallel_seconds = np.min(rounds, axis=0)
        speedup = serial_seconds / parallel_seconds
        yield [label, f"{serial_seconds:.3g}", f"{parallel_seconds:.3g}", f"{speedup:.2f}"]


def sort_arrays(n_jobs: int) -> None:
    """Run 1,000 independent sorts on `n_jobs` threads, as an upper bound on parallel speedup."""
    values = np.random.default_rng(0).random(200_000)
    with ThreadPoolExecutor(n_jobs) as executor:
        list(executor.map(lambda _: np.sort(values)[0], range(1000)))


def main(sections: list[str]) -> None:
    """Measure and publish the tables named in `sections`."""
    core_count = os.process_cpu_count() or 1
    if core_count < 2:
        sys.exit(f"The thread comparisons need at least 2 cores; found {core_count}.")
    # This fit and the untimed genome fit below compile the kernels before any timing.
    warmup_table = generate_workload(1000, 40, "continuous")
    liketree.fit(warmup_table, outcome=SURVIVAL_OUTCOME, treatment="arm")
    if "sizes" in sections:
        publish_table("sizes", ["size increase", "seconds", "MiB"], measure_size_scaling())
    if {"genome", "threads"}.isdisjoint(sections):
        return
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        arguments = write_genome_trial(directory)
        liketree.fit(
            directory / "trial.csv", **arguments, max_splits=1, ancestry_pcs=1, selection="none"
        )
        if "genome" in sections:
            header = ["task", "one thread", "two threads", "command line", "command line peak MiB"]
            publish_table("genome", header, measure_genome_tasks(directory, arguments))
        if "threads" in sections:
            header = ["task", "one thread", "two threads", "speedup"]
            publish_table("threads", header, measure_thread_scaling(directory, arguments))


if __name__ == "__main__":
    main(sys.argv[1:] or ["sizes", "genome", "threads"])
