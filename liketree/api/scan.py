"""The public function `scan`, which finds the best root split on each variable."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from liketree.api.competitors import find_best_splits
from liketree.api.table_attributes import attach_exclusion_summary
from liketree.genetics.annotation import join_genomic_positions
from liketree.pipeline.job import FitJob
from liketree.pipeline.preparation import prepare_training_data, read_job_table
from liketree.search.screening import screen_variables
from liketree.validation import ColumnNames, validate_optional_integer


def scan(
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
    top: int | None = None,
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
) -> pd.DataFrame:
    """Find the best split of the root on each variable, without growing a tree.

    The statistics are maximized over cut points, so they are not chi-square distributed under the
    null hypothesis. Use `fit` for p-values that are adjusted for the search.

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
        top: The number of variables to return. The result equals the first rows of the complete
            table, and is much faster to compute. The default is all variables.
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
        seed: The random seed for tie-breaking.
        n_jobs: The maximum number of CPU cores to use, which never affects the result. The default
            is all cores.
        progress: Whether long computations show a progress bar. By default, they do in a terminal.

    Returns:
        A table with one row per variable that has an admissible split, best first.

        - `variable`, `threshold`, `left_levels`, `missing` and `left_if` define the split, as in
          `Tree.splits`, and `n_left` is the row count of the left child.
        - `statistic` is the value of the requested statistic. `lrt`, `wald` and `score` are the
          three test statistics, with `df` degrees of freedom.
        - `coef` lists the tested coefficients. If one is infinite, it is None and `wald` is NaN.
        - `merit`, with `ranking="fair"`, is the multiplicity-adjusted statistic.
        - `chromosome` and `position`, with `genotypes`, locate each variant.

        `attrs` holds `n_screened` (the variable count), `tested_by` (the statistic from which
        `manhattan` computes p-values), `n_used` (the row count), `left_out` (excluded row counts
        by reason), `not_searched` (the reason for each excluded column) and, with genotypes,
        `variants_left_out` (excluded variant counts by reason).

    Raises:
        InputError: The data or an argument is invalid.
        PluginError: The likelihood plugin violates the hook specification.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> outcome = {"time": "rfstime", "event": "status"}
        >>> table = liketree.scan(gbsg, "cox", outcome, split_on=["age", "nodes", "pgr"], top=2)
        >>> table["left_if"].tolist()
        ['nodes <= 3', 'pgr <= 21']
    """
    arguments = dict(locals())
    top = validate_optional_integer("top", arguments.pop("top"), 1)
    job = FitJob.from_arguments(**arguments)
    with job.create_executor() as executor:
        training = prepare_training_data(job, read_job_table(job), executor)
        dataset = screen_variables(training.context, training.dataset, executor)
        table = find_best_splits(training, dataset, 1, top, executor)
    table = join_genomic_positions(table, training.dataset)
    selection_statistic = training.context.selection_statistic
    is_chi_square = selection_statistic.is_chi_square(job.likelihood)
    table.attrs["tested_by"] = selection_statistic.quantity if is_chi_square else "wald"
    table.attrs["n_screened"] = training.dataset.variable_count
    return attach_exclusion_summary(table, training.exclusion_summary)
