"""From a table to a `Dataset`, with every check that needs no model fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from liketree.config import FitConfig
from liketree.data.columns import as_levels, create_cell_error, validate_cells
from liketree.data.dataset import Dataset
from liketree.data.encoder import Encoder
from liketree.data.model_columns import ModelColumns, read_weights
from liketree.data.outcome import check_has_events, read_outcome, validate_outcome_variation
from liketree.data.roles import list_numeric_columns, read_split_variables, validate_roles
from liketree.data.row_filter import ExclusionSummary, filter_rows, find_complete_rows
from liketree.errors import InputError, OutcomeError, format_value_list
from liketree.genetics.sample_join import GenotypeJoin
from liketree.io import adam
from liketree.io.table import ColumnRequest
from liketree.likelihood.adapter import Likelihood
from liketree.numerics import Array
from liketree.parallel.executor import Executor

_MAX_ROW_COUNT_WITH_SINGLETON_ARM = 20


@dataclass(frozen=True)
class EncodedTable:
    """A dataset with its encoder. `row_indices` locate its rows in the filtered `table`."""

    dataset: Dataset
    encoder: Encoder
    exclusion_summary: ExclusionSummary
    table: pd.DataFrame
    row_indices: Array


def build_column_request(config: FitConfig) -> ColumnRequest:
    """Return the columns that a file reader must find for `config`."""
    ids = [] if config.id is None else [config.id]
    unused = set(config.exclude).difference(config.model_columns)
    return ColumnRequest(
        required=[*config.model_columns, *config.where, *ids],
        optional=[*(config.split_on or ()), *config.exclude, *config.categorical, *config.markers],
        text_columns=ids if config.has_genotype_file else [],  # sample ids keep their leading zeros
        numeric_columns=list_numeric_columns(config),
        uses_all_columns=config.split_on is None,
        unchecked_columns=unused.union(config.categorical, ids),
    )


def select_rows(table: pd.DataFrame, config: FitConfig) -> tuple[pd.DataFrame, dict[str, int]]:
    """Apply `config.where`. Return the rows, and the number that each condition excluded."""
    table, excluded_counts = filter_rows(table, config.where)
    adam.check_single_endpoint(table, config)
    return table, excluded_counts


def encode_training_table(
    table: pd.DataFrame,
    config: FitConfig,
    likelihood: Likelihood,
    executor: Executor,
    genotype_path: Path | None = None,
) -> EncodedTable:
    """Fit an encoder to the usable rows of `table`, and encode them with their split variables."""
    validate_roles(table, config, has_external_names=config.has_genotype_file)
    table, filtered_counts = select_rows(table, config)
    columns = ModelColumns.from_table(table, config, likelihood.role_types)
    extra_values = {}
    if config.fold_column is not None:
        extra_values[config.fold_column] = as_levels(table[config.fold_column]).values
    join = GenotypeJoin(table, config, genotype_path) if config.uses_genotypes else None
    if join is not None:
        extra_values |= join.get_row_keys()
    row_indices, incomplete_counts = find_complete_rows(
        columns.get_required_values(extra_values), columns.weights
    )
    columns = columns.take(row_indices)
    validate_outcome_variation(columns.outcome, likelihood.role_types)
    encoder = Encoder.fit(columns, config.reference)
    dataset = _transform_columns(encoder, columns, table, row_indices, config, likelihood)
    if config.treatment is not None and len(dataset) > _MAX_ROW_COUNT_WITH_SINGLETON_ARM:
        # An arm of one row is a data entry error, and would make every split inadmissible.
        is_singleton = np.bincount(dataset.arm)[dataset.arm] == 1
        treatment = table[config.treatment].iloc[row_indices]
        validate_cells(treatment, is_singleton, "no other row has that arm")

    variables, excluded_columns = read_split_variables(
        table, config, row_indices, config.markers, partial(adam.find_non_baseline_columns, config)
    )
    folds = _encode_folds(config.fold_column, extra_values, row_indices)
    dataset, external_summary = replace(dataset, variables=variables, folds=folds), None
    if join is not None:
        dataset, encoder, external_summary = join.attach_variants(
            dataset, encoder, row_indices, executor
        )
    exclusion_summary = ExclusionSummary(
        len(dataset),
        filtered_counts | incomplete_counts,
        dataset.variable_count,
        excluded_columns,
        external_summary,
    )
    return EncodedTable(dataset, encoder, exclusion_summary, table, row_indices)


def encode_validation_table(
    table: pd.DataFrame, config: FitConfig, likelihood: Likelihood, encoder: Encoder
) -> EncodedTable:
    """Encode the usable rows of `table`, with their outcome, by a fitted `encoder`."""
    outcome = read_outcome(table, config.outcome, likelihood.role_types, config.event_value)
    for column in outcome.values():
        if column.kind != "numeric":
            reason = f"the tree knows only {format_value_list(encoder.classes)}"
            is_unknown = column.get_level_indices(encoder.classes) < 0
            validate_cells(table[column.name], is_unknown, reason)
    weights = read_weights(table, config)
    columns = replace(encoder.read_columns(table), outcome=outcome, weights=weights)
    # An excluded row is counted under the first of these columns that it lacks.
    treatment = [columns.treatment] if columns.treatment else []
    required_columns = [*outcome.values(), *columns.covariates, *treatment, *columns.strata]
    required_values = {column.name: column.values for column in required_columns}
    row_indices, excluded_counts = find_complete_rows(required_values, weights)
    columns = columns.take(row_indices)
    if events := columns.outcome.get("event"):
        check_has_events(events)
    dataset = _transform_columns(encoder, columns, table, row_indices, config, likelihood)
    exclusion_summary = ExclusionSummary(len(dataset), excluded_counts, 0, {})
    return EncodedTable(dataset, encoder, exclusion_summary, table, row_indices)


def _transform_columns(
    encoder: Encoder,
    columns: ModelColumns,
    table: pd.DataFrame,
    row_indices: Array,
    config: FitConfig,
    likelihood: Likelihood,
) -> Dataset:
    """Encode `columns`, and pass the outcome through the likelihood's `prepare` hook."""
    dataset = encoder.transform(columns, table.index[row_indices])
    try:
        outcome = likelihood.call_hook(
            "prepare", outcome=dataset.outcome, weights=dataset.weights, classes=dataset.classes
        )
    except OutcomeError as error:
        series = table[config.outcome[error.role]]
        raise create_cell_error(series, row_indices[error.position], error.reason) from None
    return dataset if outcome is None else replace(dataset, outcome=outcome)


def _encode_folds(
    column: str | None, values_by_column: Mapping[str, Array], row_indices: Array
) -> Array | None:
    if column is None:
        return None
    folds = np.unique(values_by_column[column][row_indices], return_inverse=True)[1]
    if not folds.any():
        raise InputError(f"The column of folds, {column!r}, holds only one.")
    return folds
