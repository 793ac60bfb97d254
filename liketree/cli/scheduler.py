"""The connection to the Dask scheduler that --scheduler names."""

from collections.abc import Iterator
from contextlib import contextmanager

from liketree.errors import InputError, import_optional_dependency


@contextmanager
def use_scheduler(address: str | None) -> Iterator[None]:
    """Send parallel tasks to the Dask scheduler at `address`, or run locally if it is None."""
    if address is None:
        yield
        return
    import joblib

    distributed = import_optional_dependency("distributed", "cluster")
    try:
        client = distributed.Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config(backend="dask"):
        if not client.nthreads():
            raise InputError(f"The Dask scheduler at {address} has no workers.")
        yield
