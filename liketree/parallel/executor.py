"""The executor, whose `map` runs tasks on whichever backend suits their profile."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from tqdm import tqdm

from liketree.config import validate_argument
from liketree.parallel import signals
from liketree.parallel.backend import Backend, TaskProfile, limit_blas_threads
from liketree.parallel.cluster import JoblibBackend
from liketree.parallel.processes import ProcessBackend
from liketree.parallel.threads import ThreadBackend

_PROGRESS_FORMAT = "{desc} {bar} {n_fmt}/{total_fmt} [{elapsed}]"


@dataclass(frozen=True)
class Executor:
    """Runs tasks on the first of `backends` that accepts them, or else in the calling thread."""

    backends: tuple[Backend, ...] = ()
    shows_progress: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Executor, ()  # a worker runs its task serially

    def map[Item, Result](
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        profile: TaskProfile,
        item_count: int | None = None,
    ) -> Iterator[Result]:
        """Return `task(item)` for each item, in order. An iterator needs its `item_count`."""
        signals.raise_if_cancelled()
        item_count = len(cast(Sized, items)) if item_count is None else item_count
        backend = self._find_backend(profile) if item_count else None
        return map(task, items) if backend is None else backend.map(task, items, item_count)

    def is_parallel(self, profile: TaskProfile) -> bool:
        """Return whether `map` would run tasks with `profile` concurrently."""
        return self._find_backend(profile) is not None

    def create_nested_executor(self, profile: TaskProfile) -> Executor:
        """Return the executor for use inside tasks with `profile`.

        Compiled tasks already occupy the cores. Other tasks run one at a time, so each may use
        the worker processes.
        """
        if profile.compiled_ns:
            return Executor()
        return Executor(tuple(b for b in self.backends if isinstance(b, ProcessBackend)))

    def split_into_batches(self, indices: range, profile: TaskProfile) -> list[range]:
        """Join the short tasks numbered by `indices` into as few as keep every worker busy."""
        backend = self._find_backend(profile)
        size = len(indices) if backend is None else backend.get_batch_size(len(indices))
        return [indices[start : start + size] for start in range(0, len(indices), size)]

    @property
    def progress_interval(self) -> int:
        """The number of short tasks to submit between updates of a progress bar."""
        return 1000 if self.is_parallel(TaskProfile(is_distributable=True)) else 16

    @contextmanager
    def track_progress(self, label: str, total: int) -> Iterator[Callable[[int], object]]:
        """Yield a function that advances a progress bar, which appears after one second."""
        if not self.shows_progress:
            yield lambda _: None
            return
        with tqdm(
            desc=label, total=total, delay=1, leave=False, bar_format=_PROGRESS_FORMAT
        ) as bar:
            yield bar.update

    def _find_backend(self, profile: TaskProfile) -> Backend | None:
        for backend in self.backends:
            if backend.accepts_tasks(profile):
                return backend
        return None


@contextmanager
def create_executor(n_jobs: Any = None, progress: Any = None) -> Iterator[Executor]:
    """Yield an executor for the arguments `n_jobs` and `progress`, with BLAS on one thread."""
    core_count = os.process_cpu_count() or 1
    worker_count = validate_argument("n_jobs", n_jobs) or core_count
    progress = validate_argument("progress", progress)
    shows_progress = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress

    cluster = JoblibBackend.find_active(worker_count)
    backends: list[Backend] = [] if cluster is None else [cluster]
    if worker_count > 1:
        if not multiprocessing.current_process().daemon:
            backends.append(ProcessBackend(min(worker_count, max(2, core_count)) - 1))
        backends.append(ThreadBackend(worker_count))
    is_interrupted = False
    try:
        with limit_blas_threads():
            yield Executor(tuple(backends), shows_progress)
    except KeyboardInterrupt:
        is_interrupted = True
        raise
    finally:
        for backend in reversed(backends):
            backend.shut_down(is_interrupted)


def iterate_doubling_batches[Item](
    items: Sequence[Item], first_size: int = 2
) -> Iterator[Sequence[Item]]:
    """Yield batches of doubling size.

    A batch can use the results of earlier ones, and the batches do not depend on the worker count.
    """
    start = 0
    while start < len(items):
        yield items[start : first_size + 2 * start]
        start = first_size + 2 * start
