"""Time-varying effect shapes, and the marginal distribution of simulated event times."""

from collections.abc import Callable
from typing import Any

import numpy as np

from liketree.errors import InputError, create_unknown_name_error
from liketree.numerics import Array

type HazardShape = str | Callable[[Array], Array]

# Each function maps an array of times to the multipliers of a log hazard ratio at those times.
HAZARDS: dict[str, Callable[[Array], Array]] = {
    "proportional": np.ones_like,
    "diverging": lambda time: 1 + 1.86 * time,
    "converging": lambda time: 1 + 2.88 / (1 + 5 * time),
}
# Event times are Weibull with this scale and with shape parameter 2.
WEIBULL_SCALE = 2.0


def evaluate_shape(shape: Any, times: Array) -> Array:
    """Return the effect multipliers at `times` of `shape`, a key of `HAZARDS` or a function."""
    if not callable(shape) and shape not in list(HAZARDS):  # a list accepts unhashable values
        raise create_unknown_name_error("hazards", shape, HAZARDS)
    shape_function = shape if callable(shape) else HAZARDS[shape]
    multipliers = np.asarray(shape_function(times), float)
    requirement = "A function in hazards must return a finite number for each of its times"
    if multipliers.shape != times.shape:
        raise InputError(f"{requirement}; got shape {multipliers.shape}, expected {times.shape}.")
    is_finite = np.isfinite(multipliers)
    if not is_finite.all():
        index = is_finite.argmin()
        raise InputError(f"{requirement}; got {multipliers[index]} at time {times[index]:.3g}.")
    return multipliers
