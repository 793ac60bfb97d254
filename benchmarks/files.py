"""Read time of each file format, for docs/benchmarks.md.

Usage: python benchmarks/files.py

The baselines need R with the packages haven and readxl.
"""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

import liketree
from markdown_tables import publish_table
from scenarios import SURVIVAL_OUTCOME, generate_workload
from timing import build_command, format_seconds, time_call, time_command

DECIMAL_COMMA_OPTIONS = {"sep": ";", "decimal": ","}
# For each file name suffix: the writer, the underlying library's reader, and R's reader if any.
FILE_FORMATS: dict[str, tuple[Callable[..., Any], Callable[..., Any], str | None]] = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv, "read.csv"),
    "decimal commas.csv": (
        partial(pd.DataFrame.to_csv, index=False, **DECIMAL_COMMA_OPTIONS),
        partial(pd.read_csv, **DECIMAL_COMMA_OPTIONS),
        "read.csv2",
    ),
    "xlsx": (
        partial(pd.DataFrame.to_excel, index=False),
        partial(pd.read_excel, engine="calamine"),
        "readxl::read_excel",
    ),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet, None),
    "xpt": (pyreadstat.write_xport, pyreadstat.read_xport, "haven::read_xpt"),
    "dta": (pyreadstat.write_dta, pyreadstat.read_dta, "haven::read_dta"),
    "sav": (pyreadstat.write_sav, pyreadstat.read_sav, "haven::read_sav"),
}
TABLE_SHAPES = [(700, 10), (100_000, 20), (240, 7_000)]


def time_r_reader(function_name: str, path: Path) -> float:
    """Return the minimum duration in seconds of two calls of an R function on `path`."""
    source = f"cat(min(replicate(2, system.time({function_name}(commandArgs(TRUE)))[[3]])))"
    return float(subprocess.check_output(["Rscript", "-e", source, path]))


def measure_read_times(directory: Path) -> Iterator[list[str]]:
    """Yield the read times for each combination of `TABLE_SHAPES` and `FILE_FORMATS`."""
    for row_count, candidate_count in TABLE_SHAPES:
        table = generate_workload(row_count, candidate_count, "continuous", seed=21).round(5)
        table["site"] = np.random.default_rng(0).choice(["Bern", "Lyon", "Oslo"], row_count)
        for suffix, (write_file, read_with_library, r_function_name) in FILE_FORMATS.items():
            path = directory / f"trial.{suffix}"
            write_file(table, path)
            durations = [
                time_call(partial(liketree.read, path), 3),
                time_call(partial(read_with_library, path), 3),
                time_r_reader(r_function_name, path) if r_function_name else None,
                time_command(build_command(path, {"outcome": SURVIVAL_OUTCOME, "top": 1}, "scan")),
            ]
            label = f"{row_count:,} × {candidate_count:,}"
            yield [label, suffix.removesuffix(".csv"), *map(format_seconds, durations)]


def main() -> None:
    """Measure and publish the table."""
    header = ["table", "format", "liketree", "underlying library", "R", "command line"]
    with tempfile.TemporaryDirectory() as directory:
        publish_table("files", header, measure_read_times(Path(directory)))


if __name__ == "__main__":
    main()
