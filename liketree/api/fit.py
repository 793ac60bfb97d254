"""The public function `fit`, which grows and prunes a likelihood tree."""

import os
from collections.abc import Mapping
from typing import Any

from liketree.api.tree import Tree
from liketree.api.tree_state import TreeState
from liketree.pipeline.job import FitJob
from liketree.validation import ColumnNames


def fit(
    data: Any,
    likelihood: Any = "cox",
    outcome: Mapping[str, str] | str | None = None,
    *,
    treatment: str | None = None,
    reference: Any = None,
    adjust: ColumnNames = (),
    split_on: ColumnNames | None = None,
    exclude: ColumnNames = (),
    categorical: ColumnNames = (),
    strata: ColumnNames | None = None,
    event_value: Any = None,
    weights: str | None = None,
    options: Mapping[str, Any] | None = None,
    rule: str | None = None,
    statistic: str = "lrt",
    ranking: str = "statistic",
    selection: str = "permutation",
    level: float = 0.05,
    penalty: float | None = None,
    cp: float | None = None,
    folds: int | str | None = None,
    resamples: int | None = None,
    test: Any = None,
    honest: float | None = None,
    max_splits: int | None = 10,
    max_depth: int | None = None,
    min_split: int | None = None,
    min_leaf: int = 20,
    min_events: int = 5,
    missing: str = "side",
    id: str | None = None,
    genotypes: str | os.PathLike[str] | None = None,
    markers: ColumnNames = (),
    coding: str | None = None,
    min_maf: float = 0.0,
    min_call_rate: float = 0.0,
    ancestry_pcs: int = 0,
    screen_top: int | None = None,
    where: Mapping[str, Any] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Tree:
    """Grow a likelihood tree and select its final subtree.

    Each split is the candidate with the highest statistic for the comparison of a model with the
    split against a model without it. A parameter that takes columns accepts one name or a sequence.

    Args:
        data: A pandas or polars DataFrame, or the path of a file in a format that `read` supports.
        likelihood: The name of an installed likelihood, or a plugin class or instance.
        outcome: The column for each outcome role of the likelihood, as in
            `{"time": "t", "event": "d"}`, or a column name if there is only one role.
        treatment: The column of treatment arms.
        reference: The reference arm. The default is the first arm in sorted order.
        adjust: The covariates that every model adjusts for.
        split_on: The split variables. The default is every column without another role.
        exclude: The columns to exclude from the search.
        categorical: The columns to treat as categorical even if they are numeric.
        strata: The columns whose combinations of values each have a separate baseline.
        event_value: The value or values that mark an event. The default is 1, true or yes.
        weights: The column of frequency weights.
        options: The options of the likelihood, as in `{"ties": "breslow"}`.
        rule: The hypothesis that a split tests. The children differ in their outcome
            ("prognostic"), in their treatment effect ("interaction") or in either ("joint"). The
            default is "interaction" with a `treatment`, and "prognostic" without one.
        statistic: The split statistic, which is "lrt" (likelihood ratio), "wald", "score" or "coef"
            (coefficient magnitude).
        ranking: Whether variables are ranked by their maximum "statistic", or by its p-value
            adjusted for the number and spacing of their cut points ("fair").
        selection: The method that selects the final subtree, which is "permutation" (a test of each
            split), "cv" (cross-validation), "test" (holdout rows), "bootstrap", "cp" or "1se"
            (cost-complexity pruning), or "none".
        level: The significance level of selection by "permutation".
        penalty: The penalty per split of selection by "cv", "test" or "bootstrap". The default is 4
            for a split with one degree of freedom.
        cp: The complexity parameter, which is the fraction of the root's risk by which a split must
            reduce the risk. The default is 0.01 for selection by "cp" and 0 for "1se".
        folds: The number of cross-validation folds, or the column that assigns them. The default is
            5 for selection by "cv", 10 for "1se", and no cross-validation for "cp".
        resamples: The number of resamples of selection by "bootstrap". The default is 100.
        test: The holdout fraction or the test table of selection by "test". The default is 0.3.
        honest: The fraction of the rows to reserve for estimating subgroup effects. By default, all
            rows are used for growing, selection and estimation, and effects are corrected for
            selection bias.
        max_splits: The maximum number of splits to grow before selection, or None for no limit.
        max_depth: The maximum number of splits between the root and a leaf, or None for no limit.
        min_split: The minimum number of rows in a node that is searched.
        min_leaf: The minimum number of rows in a child.
        min_events: The minimum number of events in a child.
        missing: Whether rows with a missing split variable go to the "side" that gives the higher
            statistic, or follow "surrogate" splits on other variables.
        id: The column of row identifiers, which is never searched.
        genotypes: A .bed, .pgen or VCF file whose variants are added to the variables. The `id`
            column names the sample of each row.
        markers: The columns of genotypes, such as A/G or 152/156, to use as variants.
        coding: The genetic model of a variant, which is "dominant", "recessive" or "ordered". By
            default, a biallelic variant is dominant in its minor allele, and a multiallelic variant
            has an ordered count of each allele.
        min_maf: The minimum frequency of an allele that is used.
        min_call_rate: The minimum fraction of rows in which a variant has a genotype call.
        ancestry_pcs: The number of principal components of the genotypes to adjust for.
        screen_top: The number of most prognostic variables to search. With genotypes, only the
            variants are screened. By default, all variables are searched.
        where: A row filter that maps each column to a required value or a list of allowed values,
            as in `{"PARAMCD": "OS"}`.
        sheet: The name or zero-based index of the worksheet, if `data` is a workbook. The default
            is the worksheet that has the required columns.
        encoding: The character encoding, if `data` is a text file. By default, it is detected.
        seed: The random seed for tie-breaking, folds and resampling.
        n_jobs: The maximum number of CPU cores to use, which never affects the result. The default
            is all cores.
        progress: Whether long computations show a progress bar. By default, they do in a terminal.

    Returns:
        The fitted `Tree`. It has no splits if `selection` retains none.

    Raises:
        InputError: The data or an argument is invalid.
        PluginError: The likelihood plugin violates the hook specification.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> outcome = {"time": "rfstime", "event": "status"}
        >>> tree = liketree.fit(gbsg, "cox", outcome, split_on=["nodes", "pgr"], max_splits=2)
        >>> tree.splits()["left_if"].tolist()
        ['nodes <= 3', 'pgr <= 20']
    """
    return Tree(TreeState.from_job(FitJob.from_arguments(**locals())))
