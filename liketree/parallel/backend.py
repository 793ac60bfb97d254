"""The interface of an executor's backends, and the task profile that selects one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple, Protocol

from threadpoolctl import ThreadpoolController


class TaskProfile(NamedTuple):
    """What an executor must know about a task to choose its backend.

    Attributes:
        compiled_ns: The approximate duration of one compiled call, which releases the GIL.
        is_interpreted: The task is picklable and runs Python code, so only processes speed it up.
        is_distributable: The task is picklable and long enough to send to a cluster.
    """

    compiled_ns: float = 0.0
    is_interpreted: bool = False
    is_distributable: bool = False


# A compiled pass over one block of thousands of variables.
BLOCK_TASK = TaskProfile(1e7, is_distributable=True)


class Backend(Protocol):
    """A pool of workers."""

    def accepts_tasks(self, profile: TaskProfile) -> bool:
        """Return whether tasks with `profile` should run on this backend."""

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], item_count: int
    ) -> Iterator[Result]:
        """Return `task(item)` for each of the `item_count` items, in order."""

    def get_batch_size(self, item_count: int) -> int:
        """Return how many of `item_count` short tasks to join into one."""
        return 1

    def shut_down(self, is_interrupted: bool) -> None:
        """Release the workers. If `is_interrupted`, do not wait for running tasks."""
        return


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Return a context in which BLAS uses one thread, so that `n_jobs` bounds the cores in use."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


_get_threadpool_controller = cache(ThreadpoolController)
