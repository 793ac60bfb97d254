"""The minimum child sizes that make a candidate split admissible."""

import numpy as np

from liketree.data.dataset import Dataset
from liketree.numerics import Array, Ordering, kernel
from liketree.search.candidates import Candidates
from liketree.search.context import SearchContext


class ChildSizeConstraint:
    """The minimum counts of rows, of events and of rows in each arm that both children need.

    With an event outcome, only the rows with an event count toward an arm.

    Attributes:
        is_satisfiable: Whether the node has at least twice each minimum count.
    """

    def __init__(self, context: SearchContext, dataset: Dataset) -> None:
        events = dataset.events
        arm_count = dataset.arm_count if context.hypothesis.has_main_effect_in_null else 0
        min_counts = [context.config.min_leaf]
        if events is None:
            events = np.ones(len(dataset))
        else:
            min_counts.append(context.config.min_events)
        min_counts += [1] * arm_count
        self._min_counts = np.array(min_counts)
        self._max_counts = np.empty_like(self._min_counts)
        self._flags = np.empty((len(min_counts), len(dataset)), bool)
        self.is_satisfiable = _fill_flags(
            events, dataset.arm, arm_count, self._min_counts, self._flags, self._max_counts
        )

    def filter_candidates(self, candidates: Candidates) -> Candidates:
        """Return the admissible members of `candidates`."""
        block = candidates.block
        min_counts = self._min_counts
        if isinstance(block, Ordering):
            start, stop = _find_admissible_range(block.rows, block.sizes, self._flags, min_counts)
            return candidates.take(slice(start, stop))
        is_admissible = np.empty(len(candidates), bool)
        right_counts = block.count_flags(self._flags)
        _fill_admissible_mask(right_counts, min_counts, self._max_counts, is_admissible)
        indices = is_admissible.nonzero()[0]
        return candidates if len(indices) == len(is_admissible) else candidates.take(indices)


@kernel
def _fill_flags(
    events: Array, arm: Array, arm_count: int, min_counts: Array, flags: Array, max_counts: Array
) -> bool:
    """Fill `flags` and `max_counts`, and return whether every minimum is at most its maximum.

    `flags` (constraints × rows) marks the rows that each constraint counts: first all rows, then
    the events if they have a minimum, and last the events in each of `arm_count` arms.
    `max_counts` is the largest count in one child that leaves `min_counts` for the other.
    """
    is_satisfiable = True
    for j in range(len(flags)):
        arm_index = j - (len(flags) - arm_count)  # negative if the constraint covers all arms
        total = 0
        for i in range(len(arm)):
            flags[j, i] = (j == 0) | (events[i] > 0) & ((arm_index < 0) | (arm[i] == arm_index))
            total += flags[j, i]
        max_counts[j] = total - min_counts[j]
        is_satisfiable &= min_counts[j] <= max_counts[j]
    return is_satisfiable


@kernel
def _fill_admissible_mask(
    right_counts: Array, min_counts: Array, max_counts: Array, is_admissible: Array
) -> None:
    """Mark the rows of `right_counts` (candidates × constraints) that are within all limits."""
    for k in range(len(is_admissible)):
        is_admissible[k] = True
        for j in range(len(min_counts)):
            is_admissible[k] &= min_counts[j] <= right_counts[k, j] <= max_counts[j]


@kernel
def _find_admissible_range(
    rows: Array, sizes: Array, flags: Array, min_counts: Array
) -> tuple[int, int]:
    """Return the start and stop indices of the admissible candidates of `Ordering(rows, sizes)`.

    The right child is a prefix of `rows` and the left child a suffix, so each has a minimum size
    and the admissible candidates are contiguous.
    """
    n = len(rows)
    min_right_size = min_left_size = 0
    for j in range(len(min_counts)):
        for is_suffix in range(2):
            size = flagged_count = 0
            while size < n and flagged_count < min_counts[j]:
                flagged_count += flags[j, rows[n - 1 - size if is_suffix else size]]
                size += 1
            if is_suffix:
                min_left_size = max(min_left_size, size)
            else:
                min_right_size = max(min_right_size, size)
    start, stop = 0, len(sizes)
    while start < stop and sizes[start] < min_right_size:
        start += 1
    while start < stop and n - sizes[stop - 1] < min_left_size:
        stop -= 1
    return start, stop
