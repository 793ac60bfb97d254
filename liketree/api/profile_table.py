"""The table of `Tree.profile`: every statistic at each cut point of one variable."""

import math
from typing import Any

import pandas as pd

from liketree.api.split_refits import refit_candidates
from liketree.data.dataset import Dataset
from liketree.model.statistics.base import create_statistic
from liketree.parallel.executor import Executor
from liketree.pipeline.preparation import TrainingData
from liketree.registry import STATISTICS
from liketree.reporting import tables
from liketree.reporting.conditions import format_edge
from liketree.search.partition_search import PartitionSearch
from liketree.tree.structure import attach_definitions


def compute_profile(
    training: TrainingData, dataset: Dataset, node: int, max_count: int | None, executor: Executor
) -> pd.DataFrame:
    """Return every statistic at about `max_count` cut points of the only variable of `dataset`."""
    search = PartitionSearch(training.context, dataset, node, executor)
    step = 1 if max_count is None else math.ceil(search.candidate_count / max_count)
    statistics = [create_statistic(name) for name in STATISTICS]
    divergence = search.context.divergence
    rows: list[list[Any]] = []
    for group in search.groups:
        column = group.dataset.get_column(dataset.variables.names[0])
        sampled_candidates = (
            (column, candidates.block.get_right_mask(index))
            for candidates in group.candidates
            for index in range(0, len(candidates), step)
        )
        splits, left_counts, refits = refit_candidates(search, group, sampled_candidates)
        defined_splits = attach_definitions(splits, training.dataset)
        # An aliased split has a test statistic of 0, but no coefficient.
        values = [
            (s.evaluate_refits if s.has_p_value else s.compute_values)(refits, divergence)
            for s in statistics
        ]
        for split, left_count, *split_values in zip(
            defined_splits, left_counts, *values, strict=True
        ):
            definition = [
                *tables.get_split_values(split),
                split.missing_child,
                format_edge(split, False),
            ]
            rows.append([*definition, left_count, *split_values])
    table = pd.DataFrame(
        rows, columns=[*tables.SPLIT_COLUMNS, "missing", "left_if", "n_left", *STATISTICS]
    )
    return table.sort_values(["missing", "n_left"], kind="stable", ignore_index=True)
