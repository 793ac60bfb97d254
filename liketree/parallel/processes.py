"""The backend for interpreted tasks: worker processes that start only if they will pay off."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, cast

from liketree.errors import warn_data_issue
from liketree.parallel import signals
from liketree.parallel.backend import Backend, TaskProfile

_WORKER_IDLE_TIMEOUT_S = 300
_WORKER_ENVIRONMENT = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}


class ProcessBackend(Backend):
    """Runs tasks in the calling process, and shares them with `worker_count` workers.

    Workers take seconds to import their modules. They start once the measured work exceeds
    `min_total_work_s`, provided that a task takes at least `min_task_s`.
    """

    def __init__(
        self, worker_count: int, min_total_work_s: float = 1.0, min_task_s: float = 0.002
    ) -> None:

        self._worker_count = worker_count
        self._min_total_work_s = min_total_work_s
        self._min_task_s = min_task_s
        self._local_time_s = 0.0
        self._local_task_count = 0
        self._startup: Future[None] | None = None
        self._pool: Any = None

    def accepts_tasks(self, profile: TaskProfile) -> bool:
        return profile.is_interpreted

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], item_count: int
    ) -> Iterator[Result]:
        futures: deque[Future[Result]] = deque()
        for remaining_count, item in zip(reversed(range(item_count)), items, strict=True):
            # Each worker has one task queued, unless that would leave this process idle.
            capacity = self._worker_count * min(2, remaining_count)
            has_capacity = capacity > sum(not future.done() for future in futures)
            if has_capacity and self._prepare_workers(task, remaining_count):
                futures.append(self._submit_task(task, item))

            else:
                futures.append(self._run_locally(task, item))
            while futures and futures[0].done():
                yield futures.popleft().result()
        yield from (future.result() for future in futures)

    def shut_down(self, is_interrupted: bool) -> None:
        if is_interrupted and self._pool is not None:  # otherwise the next call reuses the pool
            self._pool.shutdown(wait=False, kill_workers=True)

    def _run_locally[Item, Result](
        self, task: Callable[[Item], Result], item: Item
    ) -> Future[Result]:
        future: Future[Result] = Future()
        start_time = time.perf_counter()
        future.set_result(task(item))
        self._local_time_s += time.perf_counter() - start_time
        self._local_task_count += 1
        return future

    def _prepare_workers(self, task: object, remaining_count: int) -> bool:
        """Start the workers if the work justifies it, and return whether they are ready."""
        task_s = self._local_time_s / max(1, self._local_task_count)
        if self._local_task_count < 2 or task_s < self._min_task_s:
            return False
        total_work_s = self._local_time_s + task_s * remaining_count
        if self._startup is None and total_work_s > self._min_total_work_s:
            for _ in range(self._worker_count):
                self._startup = self._submit_task(_import_task_modules, task)
        if self._startup is None or not self._startup.done():
            return False
        if error := self._startup.exception():
            warn_data_issue(f"Using one core: the likelihood cannot be pickled ({error})")
            self._startup = Future()  # never completes, so the warning is not repeated
        return error is None

    def _submit_task[Item, Result](
        self, task: Callable[[Item], Result], item: Item
    ) -> Future[Result]:
        import loky

        signals.restore_sigint_handler()
        self._pool = loky.get_reusable_executor(
            self._worker_count,
            timeout=_WORKER_IDLE_TIMEOUT_S,
            env=_WORKER_ENVIRONMENT,
            initializer=signals.ignore_sigint,
        )
        return cast(Future[Result], self._pool.submit(task, item))


def _import_task_modules(_task: object) -> None:
    """Do nothing: unpickling `_task` in the worker has imported the modules that it needs."""
