"""The tables of `scan` and `Tree.competitors`: the best split of a node on each variable."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd

from liketree.api.split_refits import refit_candidates
from liketree.data.dataset import Dataset
from liketree.errors import warn_data_issue
from liketree.model.statistics.base import create_statistic, has_finite_coefficients
from liketree.parallel.executor import Executor
from liketree.pipeline.fitting import RoutedData
from liketree.pipeline.preparation import TrainingData
from liketree.reporting import tables
from liketree.reporting.conditions import format_edge
from liketree.reporting.summary_text import format_failed_fits
from liketree.result import TreeResult
from liketree.search.candidate_group import CandidateGroup
from liketree.search.context import SearchContext
from liketree.search.node_search import NodeSearch
from liketree.search.partition_search import PartitionSearch
from liketree.search.screening import find_top_variables, get_sort_key, screen_variables
from liketree.tree.split import Split
from liketree.tree.structure import attach_definitions

_TEST_COLUMNS = ["lrt", "wald", "score"]
_COLUMNS = [
    *tables.SPLIT_COLUMNS,
    "n_left",
    "statistic",
    *_TEST_COLUMNS,
    "coef",
    "df",
    "missing",
    "left_if",
]


def find_best_splits(
    training: TrainingData, dataset: Dataset, node: int, top: int | None, executor: Executor
) -> pd.DataFrame:
    """Return the best split on each variable of `dataset`, or on the `top` ones, best first."""
    context = training.context
    failure_count = 0
    if top is not None and top < dataset.variable_count:
        search = NodeSearch(context, dataset, node, executor)
        dataset = dataset.select_variables(find_top_variables(search, top))
        failure_count = len(search.failures)
    search = NodeSearch(context, dataset, node, executor)
    group_results = list(chain.from_iterable(search.score_partitions(lambda: _scan_partition)))
    if failure_count := failure_count or len(search.failures):
        warn_data_issue(format_failed_fits(failure_count))
    if not group_results:
        return pd.DataFrame(columns=_list_columns(context))

    group_splits, group_tables = zip(*group_results, strict=True)
    splits = attach_definitions(chain.from_iterable(group_splits), training.dataset)
    table = pd.concat(group_tables, ignore_index=True).assign(
        missing=[split.missing_child for split in splits],
        left_if=[format_edge(split, False) for split in splits],
    )
    table = table.join(
        pd.DataFrame(map(tables.get_split_values, splits), columns=tables.SPLIT_COLUMNS)
    )
    table["df"] = tables.cast_if_integral(table["df"])
    sort_keys = [
        get_sort_key(context, node, split.variable, ranking_score)
        for split, ranking_score in zip(splits, table["merit"].tolist(), strict=True)
    ]
    order = sorted(range(len(table)), key=sort_keys.__getitem__)
    return table.iloc[order][_list_columns(context)].reset_index(drop=True)


def find_competitors(
    result: TreeResult,
    routed_data: RoutedData,
    nodes: Iterable[int],
    top: int | None,
    executor: Executor,
) -> pd.DataFrame:
    """Return, for each of `nodes`, the `top` best splits other than on its split variable."""
    training = routed_data.training
    variable_count = None if top is None else top + 1  # one may be the node's split variable
    node_tables = []
    dataset = screen_variables(training.context, training.dataset, executor)
    for node in nodes:
        node_dataset = dataset.take(routed_data.node_rows[node])
        table = find_best_splits(training, node_dataset, node, variable_count, executor)
        if node in result.splits:
            table = table[table["variable"] != result.splits[node].variable]
        if len(table):
            node_tables.append(table.iloc[:top].assign(node=node))
    columns = ["node", *_list_columns(training.context)]
    return pd.concat(node_tables or [pd.DataFrame(columns=columns)], ignore_index=True)[columns]


def _list_columns(context: SearchContext) -> list[str]:
    return [*_COLUMNS, "merit"] if context.config.adjusts_for_multiplicity else _COLUMNS


def _scan_partition(search: PartitionSearch) -> list[tuple[list[Split], pd.DataFrame]]:
    return [_scan_group(search, group) for group in search.groups]


def _scan_group(search: PartitionSearch, group: CandidateGroup) -> tuple[list[Split], pd.DataFrame]:
    """Return the best split of each variable of `group`, and a table of their statistics."""
    divergence = search.context.divergence
    best_candidates = search.find_best_per_variable(group)
    splits, left_counts, refits = refit_candidates(search, group, best_candidates)
    ranking_scores = statistics = search.context.statistic.evaluate_refits(refits, divergence)
    if group.adjustment is not None:
        index_by_name = group.dataset.variables.index_by_name
        variable_indices = np.array([index_by_name[split.variable] for split in splits])
        ranking_scores = group.adjustment.adjust_statistic(variable_indices, statistics)
    test_statistics = {
        name: create_statistic(name).evaluate_refits(refits, divergence) for name in _TEST_COLUMNS
    }
    finite_mask = has_finite_coefficients(refits, divergence)
    coefficients = [
        coef.tolist() if is_finite else None
        for coef, is_finite in zip(refits.coef, finite_mask, strict=True)
    ]
    return splits, pd.DataFrame().assign(
        n_left=left_counts,
        statistic=statistics,
        merit=ranking_scores,
        **test_statistics,
        coef=coefficients,
        df=np.where(refits.df == 0, refits.coef.shape[1], refits.df),
    )
