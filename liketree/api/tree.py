"""The public class `Tree`, and the function `load` that reads a saved tree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from liketree.api import prediction, pruning, rendering
from liketree.api.absolute_effect_table import build_absolute_effect_table
from liketree.api.competitors import find_competitors
from liketree.api.display_labels import LabelArgument, apply_labels
from liketree.api.external_validation import compute_external_risk
from liketree.api.profile_table import compute_profile
from liketree.api.tree_state import TreeState
from liketree.config import validate_argument
from liketree.data.roles import list_predictor_columns
from liketree.errors import InputError, create_unknown_name_error
from liketree.inference.stability import grow_bootstrap_trees
from liketree.io.atomic_write import write_file_atomically
from liketree.levels import Level
from liketree.parallel.executor import create_executor
from liketree.pipeline.encoding import select_rows
from liketree.pipeline.new_data import read_new_table
from liketree.reporting import (
    diagnostics,
    graphs,
    leaf_table,
    methods_text,
    queries,
    summary_text,
    tables,
    text,
)
from liketree.reporting.deferred_types import GraphvizDigraph, NetworkxDigraph, TreeFigure
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.stability import Stability
from liketree.resource_limits import MAX_REPLICATE_COUNT
from liketree.serialization.files import encode_tree
from liketree.tree.builder import TreeBuilder
from liketree.validation import (
    PathLike,
    as_column_name,
    as_tuple,
    validate_choice,
    validate_integer,
    validate_optional_integer,
)


class Tree:
    """A fitted likelihood tree, as returned by `liketree.fit` or `liketree.load`.

    In every output, the root is node 1, and the children of node k are 2k (left) and 2k + 1
    (right). The object holds both the unpruned tree and the final tree that selection retained.
    Methods describe the final tree unless they say otherwise, and `print` shows its summary.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> outcome = {"time": "rfstime", "event": "status"}
        >>> tree = liketree.fit(gbsg, outcome=outcome, split_on=["nodes", "pgr"], max_splits=2)
        >>> tree.leaves()[["node", "rule", "n", "events"]]
           node                     rule    n  events
        0     2               nodes <= 3  376     119
        1     6  nodes > 3 and pgr <= 20  144     103
        2     7   nodes > 3 and pgr > 20  166      77
    """

    def __init__(self, state: TreeState) -> None:
        self._state = state

    def __repr__(self) -> str:
        return text.as_text(self._state.complete_result())

    def _repr_html_(self) -> str:
        return text.as_html(self._state.complete_result())

    @property
    def classes(self) -> tuple[Level, ...]:
        """The classes of a categorical outcome in output order, or () for other outcomes."""
        return self._state.result.encoder.classes

    @property
    def id(self) -> str | None:
        """The name of the column of row identifiers, or None if `fit` was not given one."""
        return self._state.result.config.id

    @property
    def heterogeneity_p(self) -> float:
        """The p-value of the global test of treatment effect heterogeneity.

        It is the `p_value` of the root's best split under the interaction rule, whether or not that
        split was retained. It is NaN if the test was not performed.
        """
        p_value = summary_text.get_heterogeneity_p_value(self._state.result)
        return np.nan if p_value is None else p_value

    def splits(self, *, grown: bool = False) -> pd.DataFrame:
        """Return the splits of the tree with their test results, in growth order.

        Args:
            grown: Whether to return all splits of the unpruned tree. The first row is then the
                root's best candidate, even if the final tree has no splits.

        Returns:
            A table with one row per split.

            - `node` is the internal node, and `variable` is its split variable.
            - `threshold` is the highest numeric value or ordered level in the left child, and
              `left_levels` lists the left child's levels of a factor.
            - `n` and `n_left` are the row counts of the node and of its left child.
            - `statistic` is the split statistic, with `df` degrees of freedom.
            - `p_value` is adjusted for the search, and is NaN if the split was not tested.
            - `missing` is the child, "left" or "right", that received the missing values, if any.
            - `left_if` is the condition for the left child, as text.
        """
        result = self._state.result
        structure = result.unpruned if grown else result.structure
        return tables.build_split_table(result, structure.splits)

    def leaves(self) -> pd.DataFrame:
        """Return the rule, size and outcome summary of each leaf, from left to right.

        Returns:
            A table with the columns `node`, `rule`, `n` (the row count) and the likelihood's
            summary values, such as `events` and `median`. With a treatment, `n` and the summary
            values are repeated for each arm, as in `events[placebo]`.
        """
        return tables.build_leaf_table(self._state.summarize_result())

    def effects(self) -> pd.DataFrame:
        """Return the covariate-adjusted effects with 95% confidence intervals.

        With a treatment, the effects compare each arm with the reference arm in every node. Without
        one, they compare each leaf with the first leaf.

        Returns:
            A table with one row per `node` and `contrast`.

            - `estimate`, `lower` and `upper` are the effect and its confidence interval on the
              reporting scale, such as a hazard ratio.
            - `correction` is the method that corrects these for selection bias, which is
              "conditional", "honest" or "none".
            - `estimable` is whether the effect could be estimated.
            - `coef` and `se` are the uncorrected coefficient and its standard error.
            - `plain_estimate`, `plain_lower` and `plain_upper` are the uncorrected effect and its
              confidence interval.

            A likelihood with a concordance probability adds `concordance`, `concordance_lower` and
            `concordance_upper`.

        Raises:
            InputError: The tree has no treatment, and was loaded and then pruned without `data`.

        Examples:
            >>> import liketree
            >>> gbsg = liketree.datasets.load("gbsg")
            >>> outcome = {"time": "rfstime", "event": "status"}
            >>> tree = liketree.fit(gbsg, outcome=outcome, split_on=["nodes", "pgr"], max_splits=2)
            >>> tree.effects()[["contrast", "estimate", "lower", "upper"]].round(1)
                       contrast  estimate  lower  upper
            0  node 6 vs node 2       4.2    3.2    5.6
            1  node 7 vs node 2       1.7    1.3    2.3
        """
        return tables.build_effect_table(self._state.complete_result())

    def benefit(
        self,
        times: float | Sequence[float] | None = None,
        *,
        data: Any = None,
        genotypes: PathLike | None = None,
    ) -> pd.DataFrame:
        """Estimate the treatment effect in each node as an absolute difference between arms.

        The differences are adjusted and corrected like those of `effects`. For a time-to-event
        outcome, the measures are survival and restricted mean survival time. For other outcomes,
        the measure is the likelihood's default prediction, such as a probability. The HTML report
        of `render` includes the most recent result.

        Args:
            times: The time horizon or horizons, for a time-to-event outcome only.
            data: The training data, as a table or a path. Only a loaded tree requires it.
            genotypes: The genotype file of `data`, if the tree was fitted with one.

        Returns:
            A table with one row per `node`, `contrast`, `measure` and `time`.

            - `reference` and `treated` are the mean predictions if all of the node's rows received
              that arm.
            - `estimate`, `lower` and `upper` are their difference and its 95% confidence interval,
              and `correction` is the method that corrects these for selection bias.
            - `km_estimate`, `km_lower` and `km_upper` are the unadjusted and uncorrected difference
              between the Kaplan–Meier curves, and its confidence interval.

        Raises:
            InputError: The tree has no treatment, its outcome is categorical, `times` is invalid,
                or the training data are unavailable or differ from `data`.

        Examples:
            >>> import liketree
            >>> gbsg = liketree.datasets.load("gbsg")
            >>> outcome = {"time": "rfstime", "event": "status"}
            >>> tree = liketree.fit(gbsg, outcome=outcome, treatment="hormon", split_on="meno")
            >>> tree.benefit(1825)[["measure", "estimate"]].round(2)
                measure  estimate
            0  survival      0.12
            1      rmst    139.28
        """
        routed_data = self._state.get_training_data("Absolute benefit", data, genotypes)
        table = build_absolute_effect_table(self._state.complete_result(), routed_data, times)
        self._state.report_sections["benefit"] = table.copy()
        return table

    def stability(
        self,
        resamples: int = 200,
        *,
        data: Any = None,
        genotypes: PathLike | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Stability:
        """Estimate how often each variable, cut point and tree is selected in bootstrap samples.

        Each bootstrap tree is pruned to the size of the final tree, or to one split if the final
        tree has none. The HTML report of `render` includes the most recent result.

        Args:
            resamples: The number of bootstrap samples.
            data: The training data, as a table or a path. Only a loaded tree requires it.
            genotypes: The genotype file of `data`, if the tree was fitted with one.
            n_jobs: The maximum number of CPU cores to use, which never affects the result. The
                default is all cores.
            progress: Whether long computations show a progress bar. By default, they do in a
                terminal.

        Returns:
            A `Stability` with a `plot` method and the tables `variables`, `cuts` and `trees`. In
            each table, `share` is the selection frequency, and `in_tree` is whether the final tree
            has that variable, split or structure.

        Raises:
            InputError: An argument is invalid, or the training data are unavailable or differ from
                `data`.
        """
        resamples = validate_integer("resamples", resamples, 1, MAX_REPLICATE_COUNT)
        result = self._state.result
        training = self._state.get_training_data("Stability", data, genotypes).training
        split_count = max(1, len(result.retained_nodes))
        with create_executor(n_jobs, progress) as executor:
            builder = TreeBuilder(training.context, executor)
            resampler = training.create_resampler()
            trees = grow_bootstrap_trees(builder, resampler, split_count, resamples)
        stability = Stability.from_trees(result, trees, split_count)
        self._state.report_sections["stability"] = stability
        return stability

    def curves(self) -> pd.DataFrame:
        """Return the survival curve of each leaf, by arm if the tree has a treatment.

        Returns:
            A table with one row per `node`, `arm` (with a treatment) and `time`. `estimate` is the
            survival probability, `lower` and `upper` are its 95% confidence interval, and `at_risk`
            is the number at risk.

        Raises:
            InputError: The likelihood has no curves, or the tree was saved with `curves=False`.
        """
        return tables.build_curve_table(self._state.summarize_result())

    def assumptions(self) -> pd.DataFrame:
        """Test the likelihood's model assumption at the root and at each split.

        For the Cox model, this is the proportional hazards test of R's `cox.zph`.

        Returns:
            A table with one row per model and term, and the columns `model` ("root" or "split"),
            `node`, `term`, `statistic`, `df` and `p_value`.

        Raises:
            InputError: The likelihood has no `check_assumption` hook, or had none when the tree was
                saved.
        """
        return diagnostics.build_diagnostics_table(self._state.diagnose_result())

    def pruning_path(self) -> pd.DataFrame:
        """Return the sequence of optimal subtrees of the unpruned tree, from largest to smallest.

        Returns:
            A table with one row per subtree. `alpha` is the smallest penalty per split at which the
            subtree is optimal, and `n_splits` is its size. Selection by "cv", "test" or "bootstrap"
            adds `merit`, the penalized goodness of split.
        """
        return tables.build_pruning_path_table(self._state.result)

    def cp_table(self) -> pd.DataFrame:
        """Return the cost-complexity table, from the root alone to the largest subtree.

        Returns:
            A table with one row per subtree, and the columns `cp` (the complexity parameter),
            `n_splits`, `rel_error` (the training risk as a fraction of the root's), `xerror` (the
            cross-validated risk on that scale) and `xstd` (its standard error). The last two are
            NaN without cross-validation.

        Raises:
            InputError: The tree was not fitted with selection by "cp" or "1se".
        """
        return tables.build_cp_table(self._state.result)

    def surrogates(self) -> pd.DataFrame:
        """Return the surrogate splits of each internal node, in the order in which they apply.

        Returns:
            A table with one row per surrogate split. `node`, `variable`, `threshold`, `left_levels`
            and `left_if` are as in `splits`. `agreement` is the fraction of rows that the surrogate
            sends to the same child as the primary split. `adjusted_agreement` rescales it so that
            sending every row to the larger child gives 0.

        Raises:
            InputError: The tree was not fitted with `missing="surrogate"`.
        """
        return tables.build_surrogate_table(self._state.result)

    def importance(self) -> pd.DataFrame:
        """Return the importance of each variable that the tree uses, in descending order.

        Returns:
            A table with one row per `variable`. `as_split` sums the statistics of its primary
            splits. `as_surrogate` sums the statistics of the splits for which it is a surrogate,
            each weighted by the adjusted agreement. `importance` is the sum of both, and `share` is
            its fraction of the total.
        """
        return tables.build_importance_table(self._state.result)

    def competitors(
        self,
        node: int | None = None,
        *,
        top: int | None = 4,
        data: Any = None,
        genotypes: PathLike | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Search again for the best splits of a node on variables other than its split variable.

        Args:
            node: A node of the final tree. The default is every internal node.
            top: The number of competitor splits per node, or None for one on every variable.
            data: The training data, as a table or a path. Only a loaded tree requires it.
            genotypes: The genotype file of `data`, if the tree was fitted with one.
            n_jobs: The maximum number of CPU cores to use, which never affects the result. The
                default is all cores.
            progress: Whether long computations show a progress bar. By default, they do in a
                terminal.

        Returns:
            A table with one row per competitor split, best first within each `node`. The other
            columns are as in `liketree.scan`, namely `variable`, `threshold`, `left_levels`,
            `n_left`, `statistic`, `lrt`, `wald`, `score`, `coef`, `df`, `missing`, `left_if` and,
            with `ranking="fair"`, `merit`.

        Raises:
            InputError: An argument is invalid, or the training data are unavailable or differ from
                `data`.
        """
        result = self._state.result
        top = validate_optional_integer("top", top, 1)
        nodes = list(result.splits) if node is None else [self._state.validate_node(node)]
        routed_data = self._state.get_training_data("Finding competitors", data, genotypes)
        with create_executor(n_jobs, progress) as executor:
            return find_competitors(result, routed_data, nodes, top, executor)

    def profile(
        self,
        variable: str,
        node: int = 1,
        *,
        most: int | None = 1000,
        data: Any = None,
        genotypes: PathLike | None = None,
    ) -> pd.DataFrame:
        """Compute every split statistic at each admissible cut point of a variable in a node.

        Args:
            variable: The name of a split variable.
            node: A node of the final tree. The default is the root.
            most: The approximate maximum number of cut points, or None for no limit. If the
                variable has more, evenly spaced ones are used.
            data: The training data, as a table or a path. Only a loaded tree requires it.
            genotypes: The genotype file of `data`, if the tree was fitted with one.

        Returns:
            A table with one row per cut point, sorted by `missing` and `n_left`. `variable`,
            `threshold`, `left_levels`, `missing`, `left_if` and `n_left` are as in `splits`. The
            statistics are `lrt`, `wald`, `coef` and `score`.

        Raises:
            InputError: `variable` was not searched, `node` or `most` is invalid, or the training
                data are unavailable or differ from `data`.
        """
        state = self._state
        max_count = validate_optional_integer("most", most, 1)
        node = state.validate_node(node)
        routed_data = state.get_training_data("A profile", data, genotypes)
        node_dataset = routed_data.get_node_dataset(node)
        dataset = node_dataset.select_variables([as_column_name("variable", variable)])
        if not dataset.variable_count:
            names = node_dataset.variables.names
            raise create_unknown_name_error("searched variable", variable, names)
        with create_executor(state.n_jobs, state.progress) as executor:
            return compute_profile(routed_data.training, dataset, node, max_count, executor)

    def prune(
        self,
        *,
        alpha: float | None = None,
        cp: float | None = None,
        n_splits: int | None = None,
        at: int | Sequence[int] | None = None,
        data: Any = None,
        genotypes: PathLike | None = None,
    ) -> Tree:
        """Return the subtree that exactly one of `alpha`, `cp`, `n_splits` and `at` selects.

        `alpha`, `cp` and `n_splits` select from the pruning path of the unpruned tree, so the
        result can be larger than this tree.

        Args:
            alpha: The penalty per split for which the subtree is optimal.
            cp: The complexity parameter, for a tree fitted with selection by "cp" or "1se".
            n_splits: The maximum number of splits.
            at: The internal node or nodes of the final tree to turn into leaves.
            data: The training data, as a table or a path. A loaded tree requires it to refit the
                pooled model, which gives predictions and the effects between leaves.
            genotypes: The genotype file of `data`, if the tree was fitted with one.

        Returns:
            The pruned `Tree`. This tree is not modified.

        Raises:
            InputError: Not exactly one of `alpha`, `cp`, `n_splits` and `at` is given, its value is
                invalid, or `data` differs from the training data.

        Examples:
            >>> import liketree
            >>> gbsg = liketree.datasets.load("gbsg")
            >>> outcome = {"time": "rfstime", "event": "status"}
            >>> tree = liketree.fit(gbsg, outcome=outcome, split_on=["nodes", "pgr"], max_splits=2)
            >>> tree.prune(n_splits=1).leaves()["rule"].tolist()
            ['nodes <= 3', 'nodes > 3']
        """
        retained_nodes = pruning.find_retained_nodes(self._state.result, alpha, cp, n_splits, at)
        return Tree(pruning.prune_tree(self._state, retained_nodes, data, genotypes))

    def apply(
        self,
        data: Any,
        *,
        genotypes: PathLike | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
    ) -> pd.Series:
        """Return the leaf of each row of `data`.

        A row goes to the larger child, with a `DataNotice` warning, if it has an unseen level or
        a missing value for which the split has no rule.

        Args:
            data: A table, or the path of a file, with the split variables of the tree.
            genotypes: The genotype file of the rows in `data`, if the tree was fitted with one. The
                default is the training file, unless the tree was loaded.
            sheet: The name or zero-based index of the worksheet, if `data` is a workbook. The
                default is the worksheet that has the required columns.
            encoding: The character encoding, if `data` is a text file. By default, it is detected.

        Returns:
            The node numbers, as a Series named `node` with the index of `data`.

        Raises:
            InputError: `data` cannot be read, or a split variable is absent or has invalid values.

        Examples:
            >>> import liketree
            >>> gbsg = liketree.datasets.load("gbsg")
            >>> outcome = {"time": "rfstime", "event": "status"}
            >>> tree = liketree.fit(gbsg, outcome=outcome, split_on=["nodes", "pgr"], max_splits=2)
            >>> tree.apply(gbsg.head(3)).tolist()
            [2, 6, 2]
        """
        result = self._state.result
        table = read_new_table(result, data, encoding, sheet)
        table = self._state.add_derived_columns(table, genotypes, with_covariates=False)
        leaf_indices = prediction.find_leaf_indices(result, table)
        return prediction.build_leaf_series(result, table, leaf_indices)

    def predict(
        self,
        data: Any,
        kind: str | None = None,
        *,
        times: float | Sequence[float] | None = None,
        per_arm: bool = False,
        genotypes: PathLike | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict the outcome of each row of `data` from the pooled model.

        The pooled model is one regression on the covariates, the treatment and the leaves. Its
        predictions are not corrected for selection bias. A row with a missing covariate, arm or
        stratum is predicted as NaN, with a `DataNotice` warning.

        Args:
            data: A table, or the path of a file, with the split variables, covariates, strata and
                treatment of the tree.
            kind: One of the likelihood's prediction kinds, or "linear" for the linear predictor.
                The default is the likelihood's first kind. The Cox model has "risk" (the relative
                hazard), "survival" at `times`, and "rmst" (restricted mean survival) up to `times`.
            times: The time horizon or horizons, for a `kind` that depends on time.
            per_arm: Whether to predict each row under every arm instead of its observed arm. `data`
                then needs no treatment column.
            genotypes: The genotype file of the rows in `data`, if the tree was fitted with one. The
                default is the training file, unless the tree was loaded.
            sheet: The name or zero-based index of the worksheet, if `data` is a workbook. The
                default is the worksheet that has the required columns.
            encoding: The character encoding, if `data` is a text file. By default, it is detected.

        Returns:
            The predictions, with the index of `data`. They are a Series if there is one value per
            row and `times` is not a sequence. Otherwise they are a table with a column for each
            time, class and arm, as in `survival_365`, `probability[yes]` or `rmst_365[placebo]`.

        Raises:
            InputError: `data` or an argument is invalid, a time is after the end of follow-up, or a
                loaded tree has no plugin or was pruned without its training data.

        Examples:
            >>> import liketree
            >>> gbsg = liketree.datasets.load("gbsg")
            >>> outcome = {"time": "rfstime", "event": "status"}
            >>> tree = liketree.fit(gbsg, outcome=outcome, split_on=["nodes", "pgr"], max_splits=2)
            >>> tree.predict(gbsg.head(2), "survival", times=[365, 1825]).round(2)
               survival_365  survival_1825
            0          0.95           0.63
            1          0.81           0.15
        """
        result = self._state.result
        table = read_new_table(result, data, encoding, sheet, list_predictor_columns(result.config))
        _, predictions = prediction.predict_table(
            self._state, table, genotypes, kind, times, per_arm
        )
        return predictions

    def risk(
        self,
        data: Any,
        *,
        relative: bool = False,
        genotypes: PathLike | None = None,
        where: Mapping[str, Any] | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
    ) -> float:
        """Compute the total loss of the tree's predictions on a validation cohort.

        The loss is the number of misclassified rows for "gini", the sum of squared errors for
        "gaussian", and otherwise a deviance or −2 × the log-likelihood. For a likelihood without a
        `risk` hook, the coefficients are refitted to `data`, with a `DataNotice` warning.

        Args:
            data: A table, or the path of a file, with the outcome and the predictors of the tree.
            relative: Whether to divide the loss by that of a model without splits fitted to `data`.
                A value below 1 then means that the tree improves prediction.
            genotypes: The genotype file of the rows in `data`, if the tree was fitted with one. The
                default is the training file, unless the tree was loaded.
            where: A row filter for `data`, as for `liketree.fit`. The training filter is not used.
            sheet: The name or zero-based index of the worksheet, if `data` is a workbook. The
                default is the worksheet that has the required columns.
            encoding: The character encoding, if `data` is a text file. By default, it is detected.

        Returns:
            The total or relative loss.

        Raises:
            InputError: `data` is invalid, a loaded tree has no plugin or was pruned without its
                training data, or `relative` is true and the loss without splits is not positive.
        """
        state, result = self._state, self._state.result
        config = replace(result.config, where=validate_argument("where", where))
        columns = [*config.model_columns, *config.where]
        table = read_new_table(result, data, encoding, sheet, columns)
        table, _ = select_rows(table, config)
        table = state.add_derived_columns(table, genotypes, with_covariates=True)
        return compute_external_risk(result, state.get_likelihood(), table, relative)

    def ancestry(
        self,
        data: Any,
        *,
        genotypes: PathLike | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Return the principal components of ancestry of each row of `data`.

        Args:
            data: A table, or the path of a file, with the tree's split variables and its `id` or
                marker columns.
            genotypes: The genotype file of the rows in `data`, if the tree was fitted with one. The
                default is the training file, unless the tree was loaded.
            sheet: The name or zero-based index of the worksheet, if `data` is a workbook. The
                default is the worksheet that has the required columns.
            encoding: The character encoding, if `data` is a text file. By default, it is detected.

        Returns:
            A table with the index of `data`, and the columns `PC1`, `PC2` and so on.

        Raises:
            InputError: The tree was fitted without `ancestry_pcs`, or `data` or `genotypes` is
                invalid.
        """
        genotype_source = self._state.genotypes
        if not genotype_source.component_names:
            raise InputError("The tree was fitted without ancestry_pcs.")
        table = read_new_table(self._state.result, data, encoding, sheet)
        table = genotype_source.add_columns(table, genotypes, {}, with_covariates=True)
        return table[genotype_source.component_names]

    def plot(
        self, style: str = "full", *, labels: LabelArgument = None, **figure_options: Any
    ) -> TreeFigure:
        """Draw the tree as a figure whose text is at least 7 points at the requested width.

        Args:
            style: "full" (an outcome plot for each leaf), "compact" (the effect in every node),
                "sideways" (a horizontal tree beside a forest plot), "forest" (only the forest plot)
                or "pruning" (the pruning path).
            labels: The display names of columns and levels. Each column maps to a name, or to a
                dict with the keys "name", "unit" and "levels", as in
                `{"nodes": "Positive nodes", "hormon": {"levels": {0: "Control", 1: "Tamoxifen"}}}`.
            **figure_options: `width` is a number of millimeters, "single" (85) or "double" (180).
                `font` is a font family, `title` is a custom title or False, and `notes=False` omits
                the footnote. For survival curves, `bands=True` adds confidence bands,
                `at_risk=False` omits the numbers at risk, `time_unit` names the unit of the time
                axis, and `time_scale` is the length of that unit in the time units of the data.

        Returns:
            A matplotlib Figure.

        Raises:
            InputError: An argument is invalid or does not apply to the figure, or the tree has too
                many leaves to draw.
        """
        return rendering.plot_tree(self._state, style, labels, figure_options)

    def plot_profile(
        self,
        variable: str,
        node: int = 1,
        *,
        statistics: Sequence[str] | None = None,
        labels: LabelArgument = None,
        data: Any = None,
        genotypes: PathLike | None = None,
        **figure_options: Any,
    ) -> TreeFigure:
        """Draw the split statistic against the cut points of a variable in a node.

        Args:
            variable: The name of a split variable.
            node: A node of the final tree. The default is the root.
            statistics: The statistics to draw, from "lrt", "wald", "coef" and "score". The default
                is the statistic that the tree was fitted with.
            labels: The display names of columns and levels, as for `plot`.
            data: The training data, as a table or a path. Only a loaded tree requires it.
            genotypes: The genotype file of `data`, if the tree was fitted with one.
            **figure_options: `width`, `font`, `title` and `notes`, as for `plot`.

        Returns:
            A matplotlib Figure of the values that `profile` returns.

        Raises:
            InputError: `variable` was not searched, an argument is invalid, or the training data
                are unavailable or differ from `data`.
        """
        from liketree.reporting.figures import profiles

        result = self._state.result
        requested_names = as_tuple(statistics) or [result.config.statistic]
        names = [validate_argument("statistic", name) for name in requested_names]
        options = FigureOptions.from_arguments(figure_options)
        table = self.profile(variable, node, data=data, genotypes=genotypes)
        table_by_statistic = {name: table.assign(statistic=table[name]) for name in names}
        return profiles.create_profile_figure(
            table_by_statistic, apply_labels(result, labels), node, options
        )

    def render(
        self,
        path: PathLike,
        style: str | None = None,
        *,
        labels: LabelArgument = None,
        dpi: int | None = None,
        data: Any = None,
        genotypes: PathLike | None = None,
        **figure_options: Any,
    ) -> None:
        """Write the tree to a figure, graph, table or report file.

        Args:
            path: The output file, whose extension selects the format. The formats are the figure of
                `plot` (svg, pdf, png, tiff), a graph (dot, graphml), the table of leaves (csv, md,
                tex) and a report (html). The report includes the most recent results of `benefit`
                and `stability`.
            style: The style of a figure or report, as for `plot`. The default is "full".
            labels: The display names of columns and levels, as for `plot`.
            dpi: The resolution of a PNG or TIFF file. The default is 300.
            data: The training data, as a table or a path. The report of a loaded tree requires it
                to list competitor splits.
            genotypes: The genotype file of `data`, if the tree was fitted with one.
            **figure_options: The options of a figure or report, as for `plot`.

        Raises:
            InputError: `path` has an unsupported extension, is an input file or cannot be written,
                or an argument is invalid or does not apply to the format.

        Examples:
            >>> import liketree
            >>> gbsg = liketree.datasets.load("gbsg")
            >>> outcome = {"time": "rfstime", "event": "status"}
            >>> tree = liketree.fit(gbsg, outcome=outcome, split_on=["nodes", "pgr"], max_splits=2)
            >>> tree.render("tree.svg", "compact", labels={"nodes": "Positive nodes"})
        """
        rendering.render_tree(
            self._state, path, style, labels, dpi, data, genotypes, figure_options
        )

    def save(self, path: PathLike, *, curves: bool = True) -> None:
        """Write the tree, including its unpruned splits, to a JSON file for `liketree.load`.

        The file contains no data rows.

        Args:
            path: The output file.
            curves: Whether to include the survival curves, which reveal the event times.

        Raises:
            InputError: `path` is an input file or cannot be written.
        """
        output_path = self._state.validate_output_path(path, None)
        result = self._state.complete_result(unpruned=True)
        write_file_atomically(output_path, encode_tree(result, curves))

    def rules(self, language: str = "pandas") -> pd.Series:
        """Return for each leaf an expression that selects the rows that `apply` assigns to it.

        Args:
            language: "pandas" (for `DataFrame.query`), "sql" (for WHERE) or "r" (for `subset`).

        Returns:
            The expressions, as a Series named `rule` that is indexed by `node`.

        Raises:
            InputError: `language` is not supported.
        """
        result = self._state.result
        dialect = queries.DIALECTS[validate_choice("language", language, queries.DIALECTS)]
        rules = {leaf: queries.build_query(result.splits, leaf, dialect) for leaf in result.leaves}
        return pd.Series(rules, name="rule").rename_axis("node")

    def methods(self, *, labels: LabelArgument = None) -> str:
        """Describe how the tree was fitted, for the methods section of a paper.

        Args:
            labels: The display names of columns and levels, as for `plot`.

        Returns:
            A paragraph of plain text.

        Raises:
            InputError: `labels` is invalid.
        """
        return methods_text.format_methods_paragraph(
            apply_labels(self._state.complete_result(), labels)
        )

    def to_markdown(self, *, labels: LabelArgument = None) -> str:
        """Format the table of leaves as Markdown.

        Args:
            labels: The display names of columns and levels, as for `plot`.

        Returns:
            The Markdown source of a table with the rule, summary and effects of each leaf.

        Raises:
            InputError: `labels` is invalid.
        """
        return leaf_table.as_markdown(apply_labels(self._state.complete_result(), labels))

    def to_latex(self, *, labels: LabelArgument = None) -> str:
        """Format the table of leaves as LaTeX that requires the packages array and booktabs.

        Args:
            labels: The display names of columns and levels, as for `plot`.

        Returns:
            The LaTeX source of a table with the rule, summary and effects of each leaf.

        Raises:
            InputError: `labels` is invalid.
        """
        return leaf_table.as_latex(apply_labels(self._state.complete_result(), labels))

    def to_networkx(self) -> NetworkxDigraph:
        """Convert the tree to a NetworkX graph.

        Returns:
            A `networkx.DiGraph` whose nodes are the node numbers. Its attributes describe the
            splits, summaries and effects as strings, numbers and booleans.
        """
        return graphs.to_networkx(self._state.complete_result())

    def to_graphviz(self, *, labels: LabelArgument = None) -> GraphvizDigraph:
        """Convert the tree to a Graphviz diagram.

        Args:
            labels: The display names of columns and levels, as for `plot`.

        Returns:
            A `graphviz.Digraph`. Unlike `plot`, rendering it requires the Graphviz executables.

        Raises:
            InputError: `labels` is invalid.
        """
        return graphs.to_graphviz(apply_labels(self._state.complete_result(), labels))


def load(path: PathLike, *, likelihood: Any = None) -> Tree:
    """Load a tree from a file that `Tree.save` wrote.

    A loaded tree can be printed, plotted and pruned without its plugin or its training data.

    Args:
        path: The JSON file.
        likelihood: The plugin class or instance that the tree was fitted with. Prediction requires
            it only if `fit` was given an object instead of the name of an installed likelihood.

    Returns:
        The loaded `Tree`.

    Raises:
        InputError: `path` cannot be read or is not a valid tree file, or `likelihood` is not the
            likelihood of the tree.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> outcome = {"time": "rfstime", "event": "status"}
        >>> tree = liketree.fit(gbsg, outcome=outcome, split_on=["nodes", "pgr"], max_splits=2)
        >>> tree.save("tree.json")
        >>> liketree.load("tree.json").splits()["variable"].tolist()
        ['nodes', 'pgr']
    """
    return Tree(TreeState.from_file(path, likelihood))
