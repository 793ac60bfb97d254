"""The survival outcome: arrays for the roles "time", "event" and, optionally, "entry"."""

import numpy as np

from liketree.numerics import Array

type Outcome = dict[str, Array]

_RELATIVE_TIE_TOLERANCE = 1e-8


def merge_near_ties(outcome: Outcome) -> Outcome:
    """Merge exit and entry times that differ only by rounding error.

    Consecutive distinct times within a relative 1e-8 of each other form one group.

    Args:
        outcome: Arrays by role, with "time" and optionally "entry".

    Returns:
        A copy of `outcome` in which each time is replaced by the minimum of its group.
    """
    roles = [role for role in ("time", "entry") if role in outcome]
    unique_times, inverse = np.unique([outcome[role] for role in roles], return_inverse=True)
    starts_group = np.append(
        True, np.diff(unique_times) > _RELATIVE_TIE_TOLERANCE * unique_times[1:]
    )
    group_indices = np.cumsum(starts_group) - 1
    merged_times = unique_times[starts_group][group_indices][inverse].reshape(len(roles), -1)
    return outcome | dict(zip(roles, merged_times, strict=True))
