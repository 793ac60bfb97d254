"""The result of `liketree.compare`: tables and figures of trees fitted to the same rows."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from liketree import validation
from liketree.api.display_labels import LabelArgument, apply_labels
from liketree.api.tree import Tree
from liketree.api.tree_state import TreeState
from liketree.errors import InputError
from liketree.io.atomic_write import write_file_atomically
from liketree.numerics import Array
from liketree.pipeline.fitting import RoutedData
from liketree.reporting import (
    file_formats,
    label_format,
    summary_text,
    tables,
    text_tables,
    value_format,
)
from liketree.reporting.conditions import format_edge
from liketree.reporting.deferred_types import TreeFigure
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.html_rendering import render_preformatted
from liketree.result import TreeResult
from liketree.validation import PathLike

OUTPUT_SUFFIXES = (*file_formats.IMAGE_EXTENSIONS, ".csv")
_CUT_POINT_COLUMNS = ["variable", "threshold", "left_levels", "missing", "left_if", "n_left"]
_LINE_WIDTH = 100
_MIN_DPI = 20
# A variable with fewer distinct values has too few cut points for an informative profile.
_MIN_PROFILE_VALUE_COUNT = 4


@dataclass(frozen=True)
class ComparedFit:
    """The tree of one fit configuration, with its cost and its cross-validated performance.

    Attributes:
        tree: The fitted tree.
        state: The state of `tree`.
        routed_data: The training data, with the rows of each node.
        seconds: Time of the fit.
        reused_fit_count: Number of refits that were read from the shared cache.
        risk_reductions: Reduction in risk on each holdout fold. Empty without cross-validation.
    """

    tree: Tree
    state: TreeState
    routed_data: RoutedData
    seconds: float
    reused_fit_count: int
    risk_reductions: Array

    @property
    def result(self) -> TreeResult:
        """The data of the fitted tree."""
        return self.state.result

    def get_internal_nodes(self, unpruned: bool) -> Collection[int]:
        """Return the IDs of the split nodes of the final tree, or of the unpruned tree."""
        if unpruned:
            return [split.node for split in self.result.unpruned.splits]
        return self.result.retained_nodes

    def format_split(self, node: int, unpruned: bool) -> str:
        """Return the condition for the left child of `node`, or "no split"."""
        if node not in self.get_internal_nodes(unpruned):
            return "no split"
        split = next(split for split in self.result.unpruned.splits if split.node == node)
        return format_edge(split, False, is_rounded=True)

    def compute_leaf_indices(self, unpruned: bool) -> Array:
        """Return the leaf index of each training row."""
        structure = self.result.unpruned.prune(self.get_internal_nodes(unpruned))
        return structure.get_leaf_indices(self.routed_data.node_rows)


class Comparison:
    """Trees fitted to the same rows with different methods, as returned by `liketree.compare`.

    Each tree has a label that lists the values of the compared arguments, such as "wald" or
    "weibull, cv". Printing a comparison shows its summary, the splits of the final trees and the
    first node at which the trees differ.
    """

    def __init__(self, fits: dict[str, ComparedFit]) -> None:
        self._fits = fits
        self._first_fit = next(iter(fits.values()))

    @property
    def trees(self) -> dict[str, Tree]:
        """The `Tree` for each label, identical to the result of `fit` with the same arguments."""
        return {label: fit.tree for label, fit in self._fits.items()}

    def summary(self) -> pd.DataFrame:
        """Summarize the size, cross-validated performance and fitting time of each tree.

        Returns:
            A DataFrame with one row for each tree, and the following columns.

            - `tree`: label of the tree.
            - `n_splits`: number of splits in the final tree.
            - `best_root` and `p_value`: best split of the root, whether or not it was retained,
              and its p-value, adjusted for the search.
            - `parts_at`: first node that this tree and the first tree split differently, or NA.
            - `agreement`: adjusted Rand index of the leaves of this tree and the first tree.
            - `held_out` and `held_out_se`: cross-validated reduction in risk relative to a model
              without splits, and its standard error, or NaN if `holdout` was None. For most
              likelihoods, the reduction is twice the gain in log-likelihood.
            - `seconds`: time of the fit.
            - `reused_fits`: number of candidate refits that were read from the shared cache.
        """
        rows = []
        for label, fit in self._fits.items():
            reductions = fit.risk_reductions if len(fit.risk_reductions) else np.full(2, np.nan)
            root_split = next(iter(fit.result.unpruned.splits), None)
            rows.append(
                {
                    "tree": label,
                    "n_splits": len(fit.result.retained_nodes),
                    "best_root": root_split and format_edge(root_split, False, is_rounded=True),
                    "p_value": root_split and root_split.p_value,
                    "parts_at": _find_first_difference(self._first_fit, fit, unpruned=False),
                    "agreement": _compute_agreement(self._first_fit, fit, unpruned=False),
                    "held_out": reductions.sum(),
                    "held_out_se": reductions.std(ddof=1) * np.sqrt(len(reductions)),
                    "seconds": fit.seconds,
                    "reused_fits": fit.reused_fit_count,
                }
            )
        return pd.DataFrame(rows).astype({"p_value": float, "parts_at": "Int64"})

    def splits(self, *, grown: bool = False) -> pd.DataFrame:
        """List the splits of all compared trees in one table.

        Args:
            grown: Whether to use the unpruned trees instead of the final trees.

        Returns:
            A DataFrame with one row for each split. The column `tree` holds the tree's label. The
            other columns are those of `Tree.splits`: `node`, `variable`, `threshold`,
            `left_levels`, `n`, `n_left`, `statistic`, `p_value`, `df`, `missing` and `left_if`.
        """
        split_tables = {label: tree.splits(grown=grown) for label, tree in self.trees.items()}
        nonempty_tables = {label: table for label, table in split_tables.items() if len(table)}
        return _concatenate_tables(nonempty_tables or split_tables)

    def partings(self, *, grown: bool = False) -> pd.DataFrame:
        """Find the first node at which each pair of trees differs.

        Two trees differ at a node if only one of them splits it, or if their splits send different
        rows to the left child. The first such node is the one with the lowest ID.

        Args:
            grown: Whether to use the unpruned trees instead of the final trees.

        Returns:
            A DataFrame with one row for each pair of trees that differ. The columns `tree` and
            `other` hold the two labels, and `node` holds the node ID. `split` and `other_split`
            hold each tree's condition for the left child, or "no split".
        """
        rows = []
        for first_label, second_label in itertools.combinations(self._fits, 2):
            first_fit, second_fit = self._fits[first_label], self._fits[second_label]
            node = _find_first_difference(first_fit, second_fit, grown)
            if node is not None:
                conditions = [fit.format_split(node, grown) for fit in (first_fit, second_fit)]
                rows.append([first_label, second_label, node, *conditions])
        return pd.DataFrame(rows, columns=["tree", "other", "node", "split", "other_split"])

    def agreement(self, *, grown: bool = False) -> pd.DataFrame:
        """Compute the adjusted Rand index of the leaf assignments of each pair of trees.

        Args:
            grown: Whether to use the unpruned trees instead of the final trees.

        Returns:
            A symmetric DataFrame whose index and columns are the trees' labels. A value is 1 if
            two trees partition the training rows identically, and about 0 for chance agreement.
        """
        fits = self._fits.values()
        matrix = [[_compute_agreement(first, second, grown) for second in fits] for first in fits]
        return pd.DataFrame(matrix, index=list(self._fits), columns=list(self._fits))

    def profile(self, variable: str | None = None) -> pd.DataFrame:
        """Compute each tree's split statistic at the cut points of a variable in the root node.

        Args:
            variable: Name of a split variable. The default is the numeric variable with at least 4
                distinct values that is split nearest the root in any unpruned tree. If there is
                none, it is the variable of the first root split.

        Returns:
            A DataFrame with one row for each tree and admissible cut point, and the columns `tree`
            (the label), `variable`, `threshold`, `left_levels`, `missing`, `left_if`, `n_left` and
            `statistic`. As in `Tree.profile`, more than 1,000 cut points are subsampled evenly.

        Raises:
            InputError: `variable` is not a split variable, or it is None and no tree has a split.
        """
        variable = variable or self._select_profile_variable()
        # `Tree.profile` computes all statistics, so one call serves each likelihood and rule.
        profile_by_model: dict[tuple[str, str], pd.DataFrame] = {}
        profile_by_label = {}
        for label, fit in self._fits.items():
            config = fit.result.config
            model_key = (fit.result.likelihood.name, config.rule)
            if model_key not in profile_by_model:
                profile_by_model[model_key] = fit.tree.profile(variable)
            profile = profile_by_model[model_key]
            statistics = profile[config.statistic]
            profile_by_label[label] = profile[_CUT_POINT_COLUMNS].assign(statistic=statistics)
        return _concatenate_tables(profile_by_label)

    def plot(
        self, variable: str | None = None, *, labels: LabelArgument = None, **figure_options: Any
    ) -> TreeFigure:
        """Draw the final trees side by side, above their split statistics at each cut point.

        Args:
            variable: Split variable whose cut points are plotted. The default is that of
                `profile`. If it is None and no unpruned tree has a split, only the trees are drawn.
            labels: Display names, units and level names of the columns, as in `Tree.plot`.
            **figure_options: `width`, `font`, `title` and `notes`, as in `Tree.plot`.

        Returns:
            A matplotlib Figure.

        Raises:
            InputError: `variable` is not a split variable, or `labels` or a figure option is
                invalid.
        """
        from liketree.reporting.figures.comparison import create_comparison_figure

        results = {
            label: apply_labels(fit.state.complete_result(), labels)
            for label, fit in self._fits.items()
        }
        has_split = any(result.unpruned.splits for result in results.values())
        profile = self.profile(variable) if variable is not None or has_split else None
        return create_comparison_figure(
            results, profile, FigureOptions.from_arguments(figure_options)
        )

    def render(
        self,
        path: PathLike,
        variable: str | None = None,
        *,
        dpi: int | None = None,
        **figure_options: Any,
    ) -> None:
        """Write the comparison's figure or summary table to a file.

        Args:
            path: Output file. With the extension .svg, .pdf, .png, .tiff or .tif it receives the
                figure of `plot`, and with .csv the table of `summary`.
            variable: Split variable whose cut points are plotted, as in `plot`.
            dpi: Resolution of a raster image, at least 20. The default is 300.
            **figure_options: `labels`, `width`, `font`, `title` and `notes`, as in `plot`.

        Raises:
            InputError: `path` has an unsupported extension, is an input file or is not writable;
                or another argument is invalid or does not apply to the file format.
        """
        output_path = self._first_fit.state.validate_output_path(path, OUTPUT_SUFFIXES)
        suffix = output_path.suffix.lower()
        file_formats.check_arguments_apply(
            [suffix], figure_options | {"variable": variable, "dpi": dpi}
        )
        if suffix == ".csv":
            content = tables.as_csv(self.summary()).encode()
        else:
            dpi = (
                validation.validate_optional_integer("dpi", dpi, _MIN_DPI)
                or file_formats.DEFAULT_DPI
            )
            content = self.plot(variable, **figure_options).as_bytes(suffix[1:], dpi)
        write_file_atomically(output_path, content)

    def __repr__(self) -> str:
        result = self._first_fit.result
        sections = [
            _wrap_lines(
                [label_format.format_title(result), summary_text.format_fit_summary(result)[0]]
            ),
            text_tables.format_table(self.summary().astype({"parts_at": float})),
            self._format_split_table(),
            _wrap_lines([self._format_conclusion()]),
        ]
        return "\n\n".join(filter(None, sections))

    def _repr_html_(self) -> str:
        return render_preformatted(repr(self))

    def _format_split_table(self) -> str:
        """Format the final trees' splits, with a row for each node and a column for each tree."""
        nodes = sorted({node for fit in self._fits.values() for node in fit.result.retained_nodes})
        if not nodes:
            return ""
        conditions = {
            label: [fit.format_split(node, unpruned=False) for node in nodes]
            for label, fit in self._fits.items()
        }
        return text_tables.format_table(pd.DataFrame({"node": nodes} | conditions))

    def _format_conclusion(self) -> str:
        """Describe the first difference of the final trees, or else of the unpruned trees."""
        if final_difference := self._format_first_difference(unpruned=False):
            return final_difference
        if unpruned_difference := self._format_first_difference(unpruned=True):
            return f"The final trees are identical. {unpruned_difference}"
        return "The final trees are identical, and so are the unpruned trees."

    def _format_first_difference(self, unpruned: bool) -> str | None:
        differences = self.partings(grown=unpruned)
        if differences.empty:
            return None
        row = differences.loc[differences["node"].idxmin()]
        return value_format.escape_control_characters(
            f"The {'unpruned' if unpruned else 'final'} trees first differ at node {row['node']}: "
            f"{row['split']} for {row['tree']}, and {row['other_split']} for {row['other']}."
        )

    def _select_profile_variable(self) -> str:
        """Return the default `variable` of `profile`."""
        splits = [split for fit in self._fits.values() for split in fit.result.unpruned.splits]
        if not splits:
            raise InputError("variable is required, because no compared tree has a split.")
        splits.sort(key=lambda split: split.node)
        dataset = self._first_fit.routed_data.training.dataset
        for split in splits:
            if split.threshold is not None:
                distinct_values = np.unique(dataset.get_column(split.variable).values)
                if len(distinct_values) >= _MIN_PROFILE_VALUE_COUNT:
                    return split.variable
        return splits[0].variable


def _find_first_difference(first: ComparedFit, second: ComparedFit, unpruned: bool) -> int | None:
    """Return the lowest ID of a node that two trees split differently, or None."""
    first_nodes = set(first.get_internal_nodes(unpruned))
    second_nodes = set(second.get_internal_nodes(unpruned))
    for node in sorted(first_nodes | second_nodes):
        if node not in first_nodes or node not in second_nodes:
            return node
        first_left_rows = first.routed_data.node_rows[2 * node]
        second_left_rows = second.routed_data.node_rows[2 * node]
        if not np.array_equal(first_left_rows, second_left_rows):
            return node
    return None


def _compute_agreement(first: ComparedFit, second: ComparedFit, unpruned: bool) -> float:
    """Return the adjusted Rand index of the leaf assignments of two trees."""
    first_leaves = first.compute_leaf_indices(unpruned)
    second_leaves = second.compute_leaf_indices(unpruned)
    first_pair_count = _count_pairs_within_groups(first_leaves)
    second_pair_count = _count_pairs_within_groups(second_leaves)
    joint_groups = first_leaves * (second_leaves.max() + 1) + second_leaves
    joint_pair_count = _count_pairs_within_groups(joint_groups)
    max_pair_count = (first_pair_count + second_pair_count) / 2
    if joint_pair_count == max_pair_count:
        return 1.0
    row_count = len(first_leaves)
    expected_pair_count = first_pair_count * second_pair_count / (row_count * (row_count - 1))
    return (joint_pair_count - expected_pair_count) / (max_pair_count - expected_pair_count)


def _count_pairs_within_groups(group_indices: Array) -> float:
    """Return the number of ordered pairs of distinct rows that are in the same group."""
    group_sizes = np.unique(group_indices, return_counts=True)[1].astype(float)
    return float(group_sizes @ (group_sizes - 1))


def _concatenate_tables(table_by_label: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables, with each table's label in the leading column `tree`."""
    return pd.concat(table_by_label, names=["tree"]).reset_index("tree").reset_index(drop=True)


def _wrap_lines(lines: list[str]) -> str:
    return "\n".join(value_format.wrap_lines(lines, _LINE_WIDTH))
