"""A cache that shares refits between searches under different split statistics."""

import hashlib
from collections.abc import Collection
from typing import Any

import numpy as np

from liketree.likelihood.adapter import FitError
from liketree.numerics import Array, Refits

type RefitResult = tuple[Refits, list[FitError]]

_CAPACITY_BYTES = 1 << 28
_ENTRY_OVERHEAD_BYTES = 1000


class RefitCache:
    """The refits of one likelihood, keyed by their data and candidates.

    Attributes:
        quantities: What each cached refit computes, even if its search needs only one of them.
        hit_count: The number of candidates whose refit came from the cache.
    """

    def __init__(self, quantities: Collection[str]) -> None:
        self.quantities = frozenset(quantities)
        self.hit_count = 0
        self._entries: dict[bytes, RefitResult] = {}
        self._size_bytes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a disabled cache, because a worker process discards its copy after one task."""
        return RefitCache, ((),)

    def has_quantities(self, quantities: Collection[str]) -> bool:
        """Return whether the cached refits include all of `quantities`."""
        return self.quantities.issuperset(quantities)

    def clear(self) -> None:
        """Remove every entry, to free the capacity for another dataset."""
        self._entries = {}
        self._size_bytes = 0

    def get(self, key: bytes) -> RefitResult | None:
        """Return the result stored under `key`, or None."""
        result = self._entries.get(key)
        if result is not None:
            refits, _ = result
            self.hit_count += len(refits.lrt)
        return result

    def put(self, key: bytes, result: RefitResult) -> RefitResult:
        """Store `result` under `key` unless the cache is full, and return `result`."""
        if self._size_bytes < _CAPACITY_BYTES:
            self._entries[key] = result
            refits, _ = result
            array_bytes = sum(array.nbytes for array in vars(refits).values())
            self._size_bytes += _ENTRY_OVERHEAD_BYTES + array_bytes
        return result


def compute_cache_key(*values: Array | bytes | int | None) -> bytes:
    """Return a 128-bit hash of `values`, including the shapes of arrays."""
    digest = hashlib.blake2b(digest_size=16)
    for value in values:
        if isinstance(value, np.ndarray):
            digest.update(repr(value.shape).encode() + value.tobytes())
        else:
            digest.update(repr(value).encode())
    return digest.digest()
