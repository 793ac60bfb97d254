"""Exact refits of candidate splits, for the tables that report every statistic."""

from collections.abc import Iterable

import numpy as np

from liketree.data.columns import Column
from liketree.numerics import Array, Refits, Subsets
from liketree.numerics.blocks import iterate_candidate_slices
from liketree.search.candidate_group import CandidateGroup
from liketree.search.partition_search import PartitionSearch
from liketree.tree.split import Split, canonicalize_partition, create_split

_GENERIC_REFIT_ROW_COUNT = 1 << 14  # gives tasks of 16 candidates for a node of any size


def refit_candidates(
    search: PartitionSearch, group: CandidateGroup, candidates: Iterable[tuple[Column, Array]]
) -> tuple[list[Split], list[int], Refits]:
    """Return the splits, left child row counts and refits of (column, right mask) pairs."""
    splits, right_masks = [], []
    for column, right_mask in candidates:
        right_mask = canonicalize_partition(column, right_mask)
        right_masks.append(right_mask)
        splits.append(create_split(search.node, column, right_mask))
    has_score = search.context.likelihood.has_hook("derivatives")
    quantities = ["lrt", "wald", "score"] if has_score else ["lrt", "wald"]
    row_count = len(group.dataset) if group.model.sweep else _GENERIC_REFIT_ROW_COUNT
    chunks = iterate_candidate_slices(len(right_masks), row_count)
    blocks = [Subsets.from_mask(np.array(right_masks[chunk]).T) for chunk in chunks]
    refits = Refits.concatenate(list(group.model.refit_blocks(blocks, quantities, search.executor)))
    left_counts = [len(right_mask) - int(right_mask.sum()) for right_mask in right_masks]
    return splits, left_counts, refits
