"""The columns of a table by their role in the model and in the search."""

from collections.abc import Callable, Collection, Iterable

import pandas as pd

from liketree.config import FitConfig
from liketree.data.columns import get_numeric_column_mask
from liketree.data.identifiers import find_excluded_columns, find_possible_identifiers
from liketree.data.outcome_roles import get_role_convention
from liketree.data.variables import SplitVariables, read_variables
from liketree.errors import InputError, create_unknown_name_error
from liketree.numerics import Array


def get_predictor_roles(config: FitConfig) -> dict[str, str]:
    """Return the column of each outcome role that predictions use."""
    roles = config.outcome.items()
    return {role: name for role, name in roles if get_role_convention(role).is_predictor}


def list_predictor_columns(config: FitConfig) -> list[str]:
    """Return the columns that a prediction uses, besides the split variables."""
    treatment = [] if config.treatment is None else [config.treatment]
    return [*treatment, *config.adjust, *config.strata, *get_predictor_roles(config).values()]


def list_numeric_columns(config: FitConfig) -> list[str]:
    """Return the model's columns that hold numbers under any likelihood."""
    roles = config.outcome.items()
    durations = [name for role, name in roles if get_role_convention(role).is_duration]
    return durations if config.weights is None else [*durations, config.weights]


def validate_roles(table: pd.DataFrame, config: FitConfig, has_external_names: bool) -> None:
    """Raise InputError for an unknown column, or for a column with incompatible roles.

    If `has_external_names`, `split_on` and `exclude` may name variables that are not in `table`.
    """
    named_columns = [*config.model_columns, *config.categorical, *config.where]
    if not has_external_names:
        named_columns += [*(config.split_on or ()), *config.exclude]
    if config.id is not None:
        named_columns.append(config.id)
    table_columns = set(table.columns.tolist())
    for name in named_columns:
        if name not in table_columns:
            raise create_unknown_name_error("column", name, table.columns)

    if config.reference is not None and config.treatment is None:
        raise InputError("reference names an arm, but there is no treatment.")
    if len(set(config.outcome.values())) < len(config.outcome):
        raise InputError(f"The outcome uses one column twice: {config.outcome}.")
    exclusive_roles = [
        (name, f"the outcome's {role}")
        for role, name in config.outcome.items()
        if not get_role_convention(role).is_baseline
    ]
    if config.treatment is not None:
        exclusive_roles.append((config.treatment, "the treatment"))
    for name, role in exclusive_roles:
        for parameter in ("adjust", "strata", "split_on"):
            if name in (getattr(config, parameter) or ()):
                raise InputError(f"Column {name!r} is {role}, so it cannot be in {parameter}.")
    if config.treatment in config.outcome.values():
        raise InputError(f"Column {config.treatment!r} is both the treatment and an outcome.")


def read_split_variables(
    table: pd.DataFrame,
    config: FitConfig,
    row_indices: Array,
    reserved_columns: Collection[str],
    find_unsuitable_columns: Callable[[Iterable[str]], dict[str, str]],
) -> tuple[SplitVariables, dict[str, str]]:
    """Return the table's split variables, and the reason for each column excluded by default.

    Args:
        table: The table, after the `where` filter.
        config: Names the columns' roles.
        row_indices: The rows to read.
        reserved_columns: Columns from which external variables are derived.
        find_unsuitable_columns: Takes column names, and returns the reason for each that a data
            standard rules out.
    """
    skipped = {*config.exclude, *reserved_columns, config.id}
    categorical = set(config.categorical)
    table_columns = table.columns.tolist()
    if config.split_on is not None:
        available = set(table_columns) - skipped
        names = [name for name in config.split_on if name in available]
        return read_variables(table, names, categorical, row_indices), {}

    # With a treatment, readers would assume that the test of heterogeneity covers the strata.
    reported_strata = set() if config.treatment is None else set(config.strata) - skipped
    skipped.update(config.model_columns)
    skipped.update(name for name, levels in config.where.items() if len(levels) == 1)
    unchecked = skipped | categorical
    non_numeric = table.columns[~get_numeric_column_mask(table)].tolist()
    reasons = find_excluded_columns(table, [name for name in non_numeric if name not in unchecked])
    reasons |= find_unsuitable_columns(name for name in table_columns if name not in skipped)
    reasons |= dict.fromkeys(reported_strata, "a stratification variable")
    skipped.update(reasons)

    names = [name for name in table_columns if name not in skipped]
    variables = read_variables(table, names, categorical, row_indices)
    if identifiers := find_excluded_columns(table, find_possible_identifiers(variables)):
        variables = variables.take([j for j, name in enumerate(names) if name not in identifiers])
        reasons |= identifiers
    return variables, {name: reasons[name] for name in sorted(reasons, key=table_columns.index)}
