"""The public function `screen`, which ranks variables by univariable regression."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from liketree.api.screen_table import RANKINGS, build_screen_table
from liketree.api.table_attributes import attach_exclusion_summary
from liketree.errors import InputError
from liketree.pipeline.encoding import encode_training_table
from liketree.pipeline.job import FitJob
from liketree.pipeline.preparation import (
    check_coefficient_support,
    check_searchable,
    read_job_table,
)
from liketree.regression.linear_terms import check_variable_magnitudes, exclude_unordered_factors
from liketree.regression.univariable import fit_univariable_models
from liketree.validation import (
    ColumnNames,
    as_column_names,
    validate_choice,
    validate_optional_integer,
)


def screen(
    data: Any,
    likelihood: Any = "cox",
    outcome: Mapping[str, str] | str | None = None,
    *,
    adjust: ColumnNames = (),
    variables: ColumnNames | None = None,
    top: int | None = None,
    rank_by: str | None = None,
    exclude: ColumnNames = (),
    categorical: ColumnNames = (),
    strata: ColumnNames | None = None,
    event_value: Any = None,
    weights: str | None = None,
    options: Mapping[str, Any] | None = None,
    id: str | None = None,
    genotypes: str | os.PathLike[str] | None = None,
    markers: ColumnNames = (),
    coding: str | None = None,
    min_maf: float = 0.0,
    min_call_rate: float = 0.0,
    ancestry_pcs: int = 0,
    where: Mapping[str, Any] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Fit one regression model per variable, and rank the variables by their effects.

    Each model has one variable as a linear term, and the covariates in `adjust`. It uses the rows
    in which that variable is observed, so its estimates equal those of `regress`.

    Args:
        data: A pandas or polars DataFrame, or the path of a file in a format that `read` supports.
        likelihood: The name of an installed likelihood, or a plugin class or instance.
        outcome: The column for each outcome role of the likelihood, as in
            `{"time": "t", "event": "d"}`, or a column name if there is only one role.
        adjust: The covariates that every model adjusts for.
        variables: The columns or variants to screen. The default is every one without another
            role, except unordered factors with more than two levels.
        top: The number of rows to return. The default is all rows.
        rank_by: The sort key, which is "effect" (the absolute value of `coef`), "effect_per_sd"
            (that value times `sd`) or "p_value" (the larger of the two p-values). The default is
            "effect", or "p_value" with genotypes, because the rarest variants have the largest
            estimates.
        exclude: The columns not to screen.
        categorical: The columns to treat as categorical even if they are numeric.
        strata: The columns whose combinations of values each have a separate baseline.
        event_value: The value or values that mark an event. The default is 1, true or yes.
        weights: The column of frequency weights.
        options: The options of the likelihood, as in `{"ties": "breslow"}`.
        id: The column of row identifiers, which is never screened.
        genotypes: A .bed, .pgen or VCF file whose variants are added to the variables. The `id`
            column names the sample of each row.
        markers: The columns of genotypes, such as A/G or 152/156, to use as variants.
        coding: The genetic model of a variant, which is "ordered" (the minor allele count, and
            the default), "dominant" or "recessive".
        min_maf: The minimum frequency of an allele that is used.
        min_call_rate: The minimum fraction of rows in which a variant has a genotype call.
        ancestry_pcs: The number of principal components of the genotypes to adjust for.
        where: A row filter that maps each column to a required value or a list of allowed values,
            as in `{"PARAMCD": "OS"}`.
        sheet: The name or zero-based index of the worksheet, if `data` is a workbook. The default
            is the worksheet that has the required columns.
        encoding: The character encoding, if `data` is a text file. By default, it is detected.
        n_jobs: The maximum number of CPU cores to use, which never affects the result. The default
            is all cores.
        progress: Whether long computations show a progress bar. By default, they do in a terminal.

    Returns:
        A table with one row per `variable`, best first.

        - `coef`, `se` and `p_value` are the coefficient, its standard error and its Wald p-value.
        - `lrt_p_value` is the p-value of the likelihood-ratio test.
        - `fdr` is the Benjamini–Hochberg false discovery rate over all variables, computed from
          the larger of the two p-values.
        - `estimate`, `lower` and `upper` are the effect and its 95% confidence interval on the
          reporting scale. A likelihood with a concordance probability adds `concordance`,
          `concordance_lower` and `concordance_upper`.
        - `n` is the number of rows in which the variable is observed, and `sd` is its standard
          deviation in those rows.
        - `note` gives the reason for a NaN effect, which is "constant", "too few rows",
          "not estimable" or "not converged".
        - `equation`, for a model with several equations, is the one with the largest coefficient.
        - `allele` is the counted allele of a variant. With `genotypes`, `chromosome` and
          `position` locate the variant.

        `attrs` holds `rank_by`, `n_screened` (the variable count), `n_discoveries` (the number with
        `fdr` at most 0.05), `n_used` (the row count), `left_out` (excluded row counts by reason),
        `not_searched` (the reason for each excluded column) and, with genotypes,
        `variants_left_out` (excluded variant counts by reason).

    Raises:
        InputError: The data or an argument is invalid, or `variables` names an outcome column or
            an unordered factor with more than two levels.
        PluginError: The likelihood plugin violates the hook specification.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> outcome = {"time": "rfstime", "event": "status"}
        >>> variables = ["age", "nodes", "pgr"]
        >>> table = liketree.screen(gbsg, "cox", outcome, variables=variables, rank_by="p_value")
        >>> table["variable"].tolist()
        ['nodes', 'pgr', 'age']
    """
    arguments = dict(locals())
    for name in ("variables", "top", "rank_by"):
        del arguments[name]
    top = validate_optional_integer("top", top, 1)
    split_on = None if variables is None else as_column_names("variables", variables)
    job = FitJob.from_arguments(**arguments, split_on=split_on)
    if job.config.uses_genotypes:
        job = job.replace_config(coding=coding or "ordered")
    if outcome_columns := set(split_on or ()) & set(job.config.outcome.values()):
        raise InputError(
            f"Column {min(outcome_columns)!r} is in the outcome, so it cannot be in variables."
        )
    if rank_by is None:
        rank_by = "p_value" if job.config.uses_genotypes else "effect"
    validate_choice("rank_by", rank_by, RANKINGS)

    with job.create_executor() as executor:
        encoded = encode_training_table(
            read_job_table(job).frame, job.config, job.likelihood, executor, job.inputs.genotypes
        )
        dataset, exclusion_summary = exclude_unordered_factors(
            encoded.dataset, encoded.exclusion_summary, is_strict=variables is not None
        )
        encoded = replace(encoded, dataset=dataset, exclusion_summary=exclusion_summary)
        check_searchable(encoded, job.config, "screen", "variables")
        check_variable_magnitudes(dataset.variables)
        check_coefficient_support(job.likelihood, dataset, "screen")
        effects = fit_univariable_models(job.likelihood, dataset, executor)
    table = build_screen_table(job.likelihood, dataset, effects, rank_by, top)
    return attach_exclusion_summary(table, exclusion_summary)
