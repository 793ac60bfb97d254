"""The backend for compiled tasks: a thread pool that tasks may use recursively."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from liketree.parallel import signals
from liketree.parallel.backend import Backend, TaskProfile

_THREAD_NAME_PREFIX = "liketree"


class ThreadBackend(Backend):
    """Runs tasks whose compiled calls last at least `min_task_ns`.

    A shorter task holds the GIL for most of its time, so threads would slow it down.
    """

    def __init__(self, thread_count: int, min_task_ns: float = 250_000) -> None:
        self._min_task_ns = min_task_ns
        self._cancellation_event = threading.Event()
        self._pool = ThreadPoolExecutor(
            thread_count,
            _THREAD_NAME_PREFIX,
            signals.watch_cancellation_event,
            (self._cancellation_event,),
        )

    def accepts_tasks(self, profile: TaskProfile) -> bool:
        return profile.compiled_ns >= self._min_task_ns

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], item_count: int
    ) -> Iterator[Result]:
        if item_count < 2:
            return map(task, items)
        if not threading.current_thread().name.startswith(_THREAD_NAME_PREFIX):
            return self._pool.map(task, items)
        # A pool thread that waited for queued tasks could deadlock, so it runs them itself.
        submissions = [(item, self._pool.submit(task, item)) for item in items]
        try:
            local_results = {future: task(item) for item, future in submissions if future.cancel()}
            results = [
                local_results[future] if future in local_results else future.result()
                for _, future in submissions
            ]
            return iter(results)
        finally:
            for _, future in submissions:
                future.cancel()

    def shut_down(self, is_interrupted: bool) -> None:
        if is_interrupted:
            self._cancellation_event.set()
        self._pool.shutdown(wait=not is_interrupted, cancel_futures=True)
