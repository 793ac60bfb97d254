"""Size and memory limits. Each is far above realistic use, and is checked before computation."""

import contextlib
import sys
from functools import cache
from pathlib import Path

from liketree.errors import InputError

MAX_COLUMN_COUNT = 1_000_000
MAX_LEVEL_COUNT = 1_000  # levels of a split variable or a covariate
MAX_GROUP_COUNT = 100  # treatment arms or outcome classes
MAX_DESIGN_COLUMN_COUNT = 2_000  # covariate columns of an unpenalized model
MAX_DEPTH = 500
MAX_REPLICATE_COUNT = 1_000_000  # resamples or simulation replicates
MAX_THREAD_COUNT = 4_096
MAX_MAGNITUDE = 1e60  # squares and products of the values in a model must not overflow
MAX_SAVED_BYTES = 1 << 32
MAX_SAVED_NESTING = 64

_MAX_UNCHECKED_BYTES = 1 << 28  # an allocation up to this size is assumed to succeed
_BYTES_PER_GIB = 1 << 30
_CGROUP_LIMIT_PATHS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_upper_limit(count: int, limit: float, template: str, hint: str = "") -> None:
    """Raise InputError if `count` exceeds `limit`.

    The message starts with `template`, such as "The table has {} columns", with `count` in the
    last placeholder, and ends with `hint`.
    """
    if count > limit:
        # `str.format` would fail on braces in a column name.
        prefix, _, suffix = template.rpartition("{}")
        raise InputError(f"{prefix}{count:,}{suffix}, and the limit is {limit:,}. {hint}".strip())


def check_memory(required_bytes: float, operation: str, hint: str = "") -> None:
    """Raise InputError if `required_bytes` exceeds the memory limit.

    The message starts with `operation`, such as "Predicting 100 values", and ends with `hint`.
    """
    if required_bytes > _MAX_UNCHECKED_BYTES and required_bytes > get_memory_limit():
        raise InputError(
            f"{operation} needs at least {required_bytes / _BYTES_PER_GIB:,.1f} GiB of memory, "
            f"and the limit is {get_memory_limit() / _BYTES_PER_GIB:,.1f} GiB. {hint}".strip()
        )


@cache
def get_memory_limit() -> int:
    """Return the minimum, in bytes, of physical memory, the cgroup limit and `ulimit -v`."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMIT_PATHS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_bytes()))
    if sys.platform == "linux":
        soft_limit, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        limits.append(soft_limit)
    return int(min(limit for limit in limits if limit > 0))
