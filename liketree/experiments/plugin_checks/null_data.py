"""Simulated null outcomes for a likelihood whose response distribution is unknown."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from liketree.data.outcome import CLASS_TYPES
from liketree.likelihood.adapter import Likelihood
from liketree.numerics import Array

_ROW_COUNT = 300
_AUXILIARY_ROLES = ("event", "entry", "exposure")

type _Sampler = Callable[[np.random.Generator], Array]

# The parameters are chosen so that fitting the model of one distribution to a sample from another
# never scales the statistic by a factor near 2, which would mask a doubled log-likelihood.
_COUNT_SAMPLERS: dict[str, _Sampler] = {
    "Poisson counts": lambda rng: rng.poisson(5, _ROW_COUNT),
    "overdispersed counts": lambda rng: rng.negative_binomial(1, 1 / 6, _ROW_COUNT),
    "counts from 1": lambda rng: rng.geometric(0.4, _ROW_COUNT),
    "counts with extra zeros": lambda rng: (
        rng.poisson(6, _ROW_COUNT) * (rng.random(_ROW_COUNT) < 0.6)
    ),
}
_BINARY_SAMPLERS: dict[str, _Sampler] = {
    "0/1 responses": lambda rng: (rng.random(_ROW_COUNT) < 0.2).astype(int)
}
_CLASS_SAMPLERS: dict[str, _Sampler] = {
    "three classes": lambda rng: rng.integers(3, size=_ROW_COUNT)
}
_TIME_SAMPLERS: dict[str, _Sampler] = {
    "exponential times": lambda rng: rng.exponential(size=_ROW_COUNT),
    "lognormal times": lambda rng: rng.lognormal(-0.5, size=_ROW_COUNT),
}
_SAMPLERS_BY_ROLE_TYPE: dict[str, dict[str, _Sampler]] = {
    "number": {
        "normal responses": lambda rng: rng.normal(size=_ROW_COUNT),
        **_COUNT_SAMPLERS,
        "exponential responses": lambda rng: rng.exponential(5, _ROW_COUNT),
        "positive responses": lambda rng: rng.gamma(25, 0.2, _ROW_COUNT),
        "proportions": lambda rng: rng.beta(4, 6, _ROW_COUNT),
        **_BINARY_SAMPLERS,
    },
    "count": _COUNT_SAMPLERS,
    "binary": _BINARY_SAMPLERS,
    **dict.fromkeys(CLASS_TYPES, _CLASS_SAMPLERS),
}


def generate_null_tables(likelihood: Likelihood) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield a description and a table for each distribution that the outcome roles allow.

    A table has one column for each required or optional role of `likelihood`, named after it.
    """
    roles = likelihood.roles + likelihood.optional_roles
    response_role = next((role for role in roles if role not in _AUXILIARY_ROLES), roles[0])
    if response_role == "time":
        samplers = _TIME_SAMPLERS
    else:
        samplers = _SAMPLERS_BY_ROLE_TYPE[likelihood.role_types.get(response_role, "number")]
    for description, draw_response in samplers.items():
        rng = np.random.default_rng(0)
        columns: dict[str, Array] = {role: rng.uniform(0.9, 1.1, _ROW_COUNT) for role in roles}
        columns["event"] = (rng.random(_ROW_COUNT) < 0.8).astype(int)
        for role, role_type in likelihood.role_types.items():
            draw_default = next(iter(_SAMPLERS_BY_ROLE_TYPE[role_type].values()))
            columns[role] = draw_default(rng)
        columns[response_role] = draw_response(rng)
        if "time" in roles:
            columns |= _draw_follow_up(likelihood, columns["time"], rng)
        yield description, pd.DataFrame(columns)[list(roles)]


def _draw_follow_up(
    likelihood: Likelihood, durations: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """Add delayed entry and censoring to `durations`, as the columns time, event and entry."""
    entry_times = rng.uniform(0, 0.5, _ROW_COUNT)
    requires_entry = "entry" in likelihood.roles
    start_times = entry_times if requires_entry else np.zeros(_ROW_COUNT)
    censoring_times = np.full(_ROW_COUNT, np.inf)
    if "event" in likelihood.roles + likelihood.optional_roles:
        censoring_times = start_times + rng.uniform(0.1, 4, _ROW_COUNT)
    times = np.minimum(start_times + durations, censoring_times)
    if not requires_entry:
        entry_times = times * rng.random(_ROW_COUNT)
    return {"time": times, "event": (times < censoring_times).astype(int), "entry": entry_times}
