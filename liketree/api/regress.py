"""The public function `regress`, which fits one regression model with an optional penalty."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from liketree.api.regression_table import build_penalized_table, build_unpenalized_table
from liketree.api.table_attributes import attach_exclusion_summary
from liketree.errors import InputError
from liketree.pipeline.encoding import encode_training_table
from liketree.pipeline.job import FitJob
from liketree.pipeline.preparation import (
    check_coefficient_support,
    check_design_size,
    read_job_table,
)
from liketree.regression.penalized import ElasticNetPenalty, fit_penalized_model
from liketree.regression.penalty_arguments import (
    build_penalty_mask,
    check_unpenalized_names,
    parse_penalty,
)
from liketree.validation import ColumnNames, as_column_names, validate_optional_integer

_DEFAULT_FOLD_COUNT = 10


def regress(
    data: Any,
    likelihood: Any = "cox",
    outcome: Mapping[str, str] | str | None = None,
    covariates: ColumnNames = (),
    *,
    categorical: ColumnNames = (),
    strata: ColumnNames | None = None,
    event_value: Any = None,
    weights: str | None = None,
    options: Mapping[str, Any] | None = None,
    penalty: str | None = None,
    l1: float | None = None,
    l2: float | None = None,
    unpenalised: ColumnNames = (),
    folds: int | None = None,
    seed: int = 0,
    where: Mapping[str, Any] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Fit one regression model of the outcome on `covariates`, with an optional penalty.

    A penalized fit maximizes `loglik − l1 Σ|b| − l2 Σb²/2`, where b are the coefficients of the
    design columns after standardization to variance 1.

    Args:
        data: A pandas or polars DataFrame, or the path of a file in a format that `read` supports.
        likelihood: The name of an installed likelihood, or a plugin class or instance.
        outcome: The column for each outcome role of the likelihood, as in
            `{"time": "t", "event": "d"}`, or a column name if there is only one role.
        covariates: The columns in the model.
        categorical: The columns to treat as categorical even if they are numeric.
        strata: The columns whose combinations of values each have a separate baseline.
        event_value: The value or values that mark an event. The default is 1, true or yes.
        weights: The column of frequency weights.
        options: The options of the likelihood, as in `{"ties": "breslow"}`.
        penalty: "lasso" (`l1`), "ridge" (`l2`) or "elastic_net" (both). Cross-validation selects a
            strength that is not given, with `l1` equal to `l2` if it selects both. By default, the
            model has only the penalties that `l1` and `l2` give.
        l1: The strength of the lasso penalty.
        l2: The strength of the ridge penalty.
        unpenalised: The covariates that are exempt from the penalty.
        folds: The number of cross-validation folds. The default is 10.
        seed: The random seed for the folds.
        where: A row filter that maps each column to a required value or a list of allowed values,
            as in `{"PARAMCD": "OS"}`.
        sheet: The name or zero-based index of the worksheet, if `data` is a workbook. The default
            is the worksheet that has the required columns.
        encoding: The character encoding, if `data` is a text file. By default, it is detected.
        n_jobs: The maximum number of CPU cores to use, which never affects the result. The default
            is all cores.
        progress: Whether long computations show a progress bar. By default, they do in a terminal.

    Returns:
        A table with one row per coefficient, which `term` names.

        - `coef`, `se` and `p_value` are the coefficient in the units of the data, its standard
          error and its Wald p-value.
        - `estimate`, `lower` and `upper` are the effect and its 95% confidence interval on the
          reporting scale, such as a hazard ratio. A likelihood with a concordance probability adds
          `concordance`, `concordance_lower` and `concordance_upper`.
        - `note` is "aliased" or "not estimable" (infinite) for a NaN coefficient, and "shrunk" or
          "dropped" for a penalized one.

        A penalized fit has NaN standard errors, p-values and confidence intervals.

        `attrs` holds `loglik`, `loglik_null`, `n_used` (the row count), `left_out` (excluded row
        counts by reason) and `not_searched`. An unpenalized fit adds `assumptions` if the
        likelihood tests any. A penalized fit adds `l1`, `l2` and the cross-validation `path`.

    Raises:
        InputError: The data or an argument is invalid, the likelihood does not support a penalty,
            or the penalized fit does not converge.
        PluginError: The likelihood plugin violates the hook specification.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> outcome = {"time": "rfstime", "event": "status"}
        >>> table = liketree.regress(gbsg, "cox", outcome, ["hormon", "nodes"])
        >>> table[["term", "estimate"]].round(2)
             term  estimate
        0  hormon      0.70
        1   nodes      1.06
    """
    arguments = dict(locals())
    for name in ("covariates", "penalty", "l1", "l2", "unpenalised", "folds"):
        del arguments[name]
    covariate_names = as_column_names("covariates", covariates)
    job = FitJob.from_arguments(**arguments, adjust=covariate_names, split_on=())
    plugin, config = job.likelihood, job.config
    if not config.adjust:
        raise InputError("regress needs at least one column in covariates.")
    unpenalized_names = as_column_names("unpenalised", unpenalised)
    strengths = parse_penalty(plugin, penalty, l1, l2, folds)
    check_unpenalized_names(unpenalized_names, config.adjust, strengths)
    fold_count = validate_optional_integer("folds", folds, 2) or _DEFAULT_FOLD_COUNT

    with job.create_executor() as executor:
        encoded = encode_training_table(read_job_table(job).frame, config, plugin, executor)
        dataset, terms = encoded.dataset, encoded.encoder.covariates
        check_coefficient_support(plugin, dataset, "regress")
        if strengths is None or strengths == ElasticNetPenalty(0.0, 0.0):
            check_design_size(dataset)
            table = build_unpenalized_table(plugin, dataset, terms)
        else:
            is_penalized = build_penalty_mask(plugin, dataset, terms, unpenalized_names)
            penalized_fit = fit_penalized_model(
                plugin, dataset, is_penalized, strengths, fold_count, config.seed, executor
            )
            table = build_penalized_table(plugin, terms, is_penalized, penalized_fit)
    null_fit = plugin.fit(dataset.covariates[:, :0], **dataset.hook_arguments)
    table.attrs["loglik_null"] = float(null_fit.loglik)
    return attach_exclusion_summary(table, encoded.exclusion_summary)
