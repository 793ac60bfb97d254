"""Random streams that depend only on the seed and their purpose, never on the order of work."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: object) -> int:
    """Return a 128-bit hash of `seed` and `purpose`. Changing a purpose changes seeded results."""
    text = "\0".join(map(str, (seed, *purpose))).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=16).digest())


def create_rng(seed: int, *purpose: object) -> np.random.Generator:
    """Return an independent generator for `purpose`."""
    return np.random.default_rng(derive_seed(seed, *purpose))
