"""The backend for distributable tasks: the active joblib backend, such as a Dask cluster."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from liketree.parallel.backend import Backend, TaskProfile, limit_blas_threads


@dataclass(frozen=True)
class JoblibBackend(Backend):
    """The workers of the backend that `joblib.parallel_config` has activated."""

    backend: Any
    n_jobs: int

    @classmethod
    def find_active(cls, default_job_count: int) -> JoblibBackend | None:
        """Return the active backend, or None if it uses threads: `ThreadBackend` starts faster."""
        if "joblib" not in sys.modules:
            return None
        backend, n_jobs = sys.modules["joblib"].parallel.get_active_backend(prefer="threads")
        if getattr(backend, "supports_sharedmem", False):
            return None
        return cls(backend, default_job_count if n_jobs is None else n_jobs)

    def accepts_tasks(self, profile: TaskProfile) -> bool:
        return profile.is_distributable

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], item_count: int
    ) -> Iterator[Result]:
        import cloudpickle
        import joblib

        # Dask stores arguments on one worker and loses them with it, but resends a function.
        # The function holds bytes, as the scheduler would unpickle anything else into its log.
        payloads = (cloudpickle.dumps(partial(task, item)) for item in items)
        calls = (joblib.delayed(partial(_run_pickled_task, payload))() for payload in payloads)
        return_as = "generator" if self.backend.supports_return_generator else "list"
        parallel = joblib.Parallel(self.n_jobs, self.backend, return_as=return_as, batch_size=1)
        return iter(parallel(calls))

    def get_batch_size(self, item_count: int) -> int:
        worker_count = max(1, int(self.backend.effective_n_jobs(self.n_jobs)))
        return -(-item_count // (2 * worker_count))


def _run_pickled_task(payload: bytes) -> Any:
    task = pickle.loads(payload)
    with limit_blas_threads():
        return task()
