"""Measured durations of the search's tasks, from which the executor chooses a backend.

Only a likelihood with a sweep runs compiled code and is safe to call from several threads.
"""

from collections.abc import Sequence

from liketree.data.dataset import Dataset
from liketree.numerics import Block, Ordering
from liketree.parallel.backend import BLOCK_TASK, TaskProfile
from liketree.search.context import SearchContext

SWEEP_REFITS_PER_TASK = 64
GENERIC_REFITS_PER_TASK = 16
GENERIC_REFIT_TASK = TaskProfile(is_interpreted=True)


def profile_presort(dataset: Dataset) -> TaskProfile:
    """Return the profile of sorting one variable."""
    return TaskProfile(30 * len(dataset))


def profile_bounds(dataset: Dataset, blocks: Sequence[Block], pass_count: int = 1) -> TaskProfile:
    """Return the profile of `pass_count` passes of a sweep over an average one of `blocks`."""
    row_ns = [80 if isinstance(block, Ordering) else len(block) for block in blocks]
    return TaskProfile(pass_count * len(dataset) * sum(row_ns) / max(1, len(blocks)))


def profile_refits(dataset: Dataset, candidate_count: int) -> TaskProfile:
    """Return the profile of refitting `candidate_count` candidates with a sweep."""
    return TaskProfile(100.0 * len(dataset) * candidate_count)


def profile_multipliers(dataset: Dataset, replicate_count: int) -> TaskProfile:
    """Return the profile of one batch of the multiplier bootstrap."""
    return TaskProfile(10 * len(dataset) * replicate_count)


def profile_node_search(context: SearchContext, dataset: Dataset) -> TaskProfile:
    """Return the profile of searching one node with the rows of `dataset`."""
    if not context.likelihood.has_hook("sweep"):
        return TaskProfile()
    dense_count = len(dataset.variables.dense)
    bitset_count = dataset.variable_count - dense_count
    return TaskProfile(len(dataset) * (40 * bool(dense_count) + min(bitset_count, 8000) / 2))


def profile_block_search(context: SearchContext) -> TaskProfile:
    """Return the profile of searching one block of external variables."""
    has_sweep = context.likelihood.has_hook("sweep")
    return BLOCK_TASK if has_sweep else BLOCK_TASK._replace(compiled_ns=0)


def profile_tree_growth(context: SearchContext, dataset: Dataset) -> TaskProfile:
    """Return the profile of growing one tree on a resample of `dataset`."""
    has_sweep = context.likelihood.has_hook("sweep")
    compiled_ns = 5 * len(dataset) * dataset.variable_count if has_sweep else 0
    return TaskProfile(compiled_ns, is_distributable=True)
