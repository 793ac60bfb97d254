"""Wall-clock timing of Python calls, liketree commands and R baselines."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_BASELINES_SCRIPT = Path(__file__).with_name("baselines.R")


def time_call(function: Callable[[], object], repeat_count: int) -> float:
    """Return the minimum duration in seconds of `repeat_count` calls of `function`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    # Other load on the machine can only increase a duration.
    return min(durations)


def time_call_after_warmup(function: Callable[[], object]) -> float:
    """Call `function` once, then return the minimum duration of 3 to 51 calls (about 1 s)."""
    warmup_seconds = time_call(function, 1)
    return time_call(function, max(3, min(51, int(1 / warmup_seconds))))


def time_r_baseline(csv_path: Path, baseline_name: str, repeat_count: int) -> tuple[float, int]:
    """Return the minimum duration in seconds and the split count of a baseline in baselines.R."""
    command = ["Rscript", str(_BASELINES_SCRIPT), str(csv_path), str(repeat_count), baseline_name]
    seconds, split_count = subprocess.check_output(command, text=True).split()
    return float(seconds), int(split_count)


def build_command(data_path: Path, arguments: dict[str, Any], subcommand: str = "fit") -> list[str]:
    """Convert the keyword `arguments` of a liketree function to the equivalent command line."""
    command = [sys.executable, "-m", "liketree", subcommand, str(data_path)]
    for name, value in (arguments | arguments["outcome"]).items():
        if name != "outcome":
            option_value = ",".join(value) if isinstance(value, list) else str(value)
            command += [f"--{name.replace('_', '-')}", option_value]
    return command


def time_command(command: Sequence[str | Path]) -> float:
    """Return the duration in seconds of one run of `command`."""
    return time_call(lambda: subprocess.run(command, check=True, capture_output=True), 1)


def format_seconds(seconds: float | None) -> str:
    """Format `seconds` to 2 significant digits, or as an empty cell if it was not measured."""
    return f"{seconds:.2g}" if seconds else ""
