"""The selection frequencies of variables, splits and tree structures in bootstrap resamples."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from liketree.data.labels import Labels
from liketree.reporting import text_tables
from liketree.reporting.conditions import format_edge
from liketree.reporting.deferred_types import TreeFigure
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.value_format import format_count
from liketree.result import TreeResult
from liketree.tree.split import Split

_PRINTED_ROW_COUNT = 8


@dataclass(frozen=True, repr=False, eq=False)
class Stability:
    """The selection frequencies in trees grown on bootstrap resamples.

    Each table has the columns `share`, the fraction of the resamples that select the row's item,
    and `in_tree`, whether the fitted tree has that item. It is sorted by decreasing `share`.

    Attributes:
        resamples: The number of bootstrap resamples.
        n_splits: The number of splits that each bootstrap tree was pruned to.
        variables: A row for each variable. `root` is its selection frequency at the root. `cut_5`,
            `cut_50` and `cut_95` are percentiles of the threshold of its topmost split in a tree.
        cuts: A row for each split, at any node.
        trees: A row for each tree structure, identified by the variable at each node. `same_cuts`
            is the fraction of the resamples that also have the fitted tree's thresholds.
    """

    resamples: int
    n_splits: int
    variables: pd.DataFrame
    cuts: pd.DataFrame
    trees: pd.DataFrame
    _labels: Labels

    @classmethod
    def from_trees(
        cls, result: TreeResult, trees: Sequence[list[Split]], split_count: int
    ) -> Stability:
        """Tabulate the selection frequencies in bootstrap trees.

        Args:
            result: The fitted tree, which defines the `in_tree` columns.
            trees: The splits of each bootstrap tree.
            split_count: The number of splits that each bootstrap tree was pruned to.

        Returns:
            The selection frequencies.
        """
        fitted_splits = result.splits.values()
        return cls(
            resamples=len(trees),
            n_splits=split_count,
            variables=_sort_by_frequency(_tabulate_variables(fitted_splits, trees)),
            cuts=_sort_by_frequency(_tabulate_splits(fitted_splits, trees)),
            trees=_sort_by_frequency(_tabulate_structures(fitted_splits, trees)),
            _labels=result.labels,
        )

    def plot(self, *, labels: Mapping[str, Any] | None = None, **figure_options: Any) -> TreeFigure:
        """Plot the selection frequencies.

        Args:
            labels: Display names, units and level labels by column, as for `Tree.plot`.
            **figure_options: `width`, `font`, `title` and `notes`, as for `Tree.plot`.

        Returns:
            A matplotlib figure.

        Raises:
            InputError: A label or figure option is invalid.
        """
        merged_labels = Labels.from_argument(labels or {}).merge_file_labels(self._labels, {})
        return self.draw_figure(merged_labels, FigureOptions.from_arguments(figure_options))

    def draw_figure(self, labels: Labels, options: FigureOptions) -> TreeFigure:
        """Draw the figure of `plot` from validated `labels` and `options`."""
        from liketree.reporting.figures.stability import create_stability_figure

        return create_stability_figure(
            self.variables, self.cuts, self.trees, self._heading, labels, options
        )

    @property
    def _heading(self) -> str:
        resamples = format_count(self.resamples, "bootstrap resample")
        size = format_count(self.n_splits, "split")
        return f"Selection frequencies in {resamples}, each pruned to {size}"

    def __repr__(self) -> str:
        blocks = [self._heading]
        for table in (self.variables, self.cuts.drop(columns="threshold"), self.trees):
            printed_rows = table[(table.index < _PRINTED_ROW_COUNT) | table["in_tree"]]
            printed_rows = printed_rows.replace({"in_tree": {True: "yes", False: ""}})
            blocks.append(text_tables.format_table(printed_rows))
        return "\n\n".join(blocks)


def _sort_by_frequency(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _tabulate_variables(
    fitted_splits: Collection[Split], trees: Sequence[list[Split]]
) -> pd.DataFrame:
    topmost_splits: dict[str, list[Split]] = {split.variable: [] for split in fitted_splits}
    fitted_variables = set(topmost_splits)
    for tree in trees:
        bottom_up_splits = sorted(tree, key=lambda split: -split.node)
        for variable, split in {split.variable: split for split in bottom_up_splits}.items():
            topmost_splits.setdefault(variable, []).append(split)

    rows = []
    for variable, splits in topmost_splits.items():
        frequency = len(splits) / len(trees)
        root_frequency = sum(split.node == 1 for split in splits) / len(trees)
        thresholds = [split.threshold for split in splits if split.threshold is not None]
        quantiles = np.quantile(thresholds or [np.nan], [0.05, 0.5, 0.95], method="inverted_cdf")
        rows.append([variable, frequency, root_frequency, *quantiles, variable in fitted_variables])
    columns = ["variable", "share", "root", "cut_5", "cut_50", "cut_95", "in_tree"]
    return pd.DataFrame(rows, columns=columns).astype({"in_tree": bool})


def _tabulate_splits(
    fitted_splits: Collection[Split], trees: Sequence[list[Split]]
) -> pd.DataFrame:
    split_by_condition = {format_edge(split, False): split for split in fitted_splits}
    fitted_conditions = set(split_by_condition)
    tree_counts = Counter[str]()
    for tree in trees:
        tree_splits = {format_edge(split, False): split for split in tree}
        split_by_condition |= tree_splits
        tree_counts.update(tree_splits.keys())

    rows = []
    for condition, split in split_by_condition.items():
        frequency = tree_counts[condition] / len(trees)
        is_in_tree = condition in fitted_conditions
        rows.append([split.variable, split.threshold, condition, frequency, is_in_tree])
    table = pd.DataFrame(rows, columns=["variable", "threshold", "left_if", "share", "in_tree"])
    return table.astype({"threshold": float, "in_tree": bool})


def _tabulate_structures(
    fitted_splits: Collection[Split], trees: Sequence[list[Split]]
) -> pd.DataFrame:
    fitted_structure = _format_structure(fitted_splits)
    fitted_conditions = _format_conditions(fitted_splits)
    tree_counts = Counter({fitted_structure: 0} if fitted_splits else {})
    tree_counts.update(map(_format_structure, trees))
    identical_count = sum(_format_conditions(tree) == fitted_conditions for tree in trees)

    rows = []
    for structure, count in tree_counts.items():
        is_fitted = structure == fitted_structure
        identical_fraction = identical_count / len(trees) if is_fitted else np.nan
        rows.append([structure, count / len(trees), identical_fraction, is_fitted])
    return pd.DataFrame(rows, columns=["tree", "share", "same_cuts", "in_tree"])


def _format_structure(splits: Collection[Split]) -> str:
    sorted_splits = sorted(splits, key=lambda split: split.node)
    return " ".join(f"[{split.node}] {split.variable}" for split in sorted_splits) or "no split"


def _format_conditions(splits: Collection[Split]) -> dict[int, str]:
    return {split.node: format_edge(split, False) for split in splits}
