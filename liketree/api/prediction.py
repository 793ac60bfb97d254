"""Routing of new rows to leaves, and predictions from the pooled model."""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from liketree.api.tree_state import TreeState
from liketree.data.columns import Column, as_levels, as_numbers, get_column
from liketree.data.dataset import Dataset, encode_dummies
from liketree.data.outcome import read_outcome
from liketree.data.roles import get_predictor_roles
from liketree.errors import InputError, warn_data_issue
from liketree.likelihood.adapter import Likelihood
from liketree.numerics import Array
from liketree.reporting.value_format import format_count
from liketree.resource_limits import check_memory
from liketree.result import TreeResult
from liketree.validation import PathLike, as_tuple, validate_choice, validate_nonnegative

_CHUNK_ROW_COUNT = 1 << 14  # bounds the size of the design matrix
_PEAK_BYTES_PER_PREDICTION = 3 * 8  # three float64 copies


def find_leaf_indices(result: TreeResult, table: pd.DataFrame) -> Array:
    """Return the index in `result.leaves` of each row's leaf.

    Warns if an unseen level or a missing value sends a row to a default child.
    """
    structure = result.structure
    kind_by_variable = {rule.variable: rule.kind for rule in structure.rules}

    @cache
    def read_column(name: str) -> Column:
        convert = as_numbers if kind_by_variable[name] == "numeric" else as_levels
        return convert(get_column(table, name))

    node_rows, default_count_by_node = structure.route_rows(
        lambda name, row_indices: read_column(name).take(row_indices), len(table)
    )
    default_count_by_variable = Counter[str]()
    for split in structure.splits:
        default_count_by_variable[split.variable] += default_count_by_node[split.node]
    count_texts = [
        f"{format_count(count, 'time')} for {name!r}"
        for name, count in default_count_by_variable.items()
        if count
    ]
    if count_texts:
        warn_data_issue(
            "A new level or a missing value sent a row to the larger child "
            f"{', '.join(count_texts)}."
        )
    return structure.get_leaf_indices(node_rows)


def build_leaf_series(result: TreeResult, table: pd.DataFrame, leaf_indices: Array) -> pd.Series:
    """Return each row's leaf as a node number, indexed like `table`."""
    return pd.Series(np.array(result.leaves)[leaf_indices], table.index, name="node")


def predict_table(
    state: TreeState,
    table: pd.DataFrame,
    genotypes: PathLike | None,
    kind: str | None,
    times: Any,
    per_arm: bool,
) -> tuple[pd.Series, pd.Series | pd.DataFrame]:
    """Return the leaf of each row of `table`, and the predictions that `Tree.predict` describes."""
    result = state.result
    table = state.add_derived_columns(table, genotypes, with_covariates=True)
    kinds = (*result.likelihood.predictions, "linear")
    kind = kinds[0] if kind is None else validate_choice("kind of prediction", kind, kinds)
    likelihood = None if kind == "linear" else state.get_likelihood()
    horizons = _validate_times(likelihood, kind, times)
    leaf_indices = find_leaf_indices(result, table)
    arm_by_suffix = _get_arm_by_suffix(result, table, per_arm)
    value_count = len(table) * len(arm_by_suffix) * (1 if horizons is None else len(horizons))
    check_memory(
        _PEAK_BYTES_PER_PREDICTION * value_count,
        f"Predicting {value_count:,} values",
        "Use fewer rows or times.",
    )
    dataset, row_indices = _encode_complete_rows(result, table, with_treatment=not per_arm)

    columns: dict[str, Array] = {}
    for suffix, arm in arm_by_suffix.items():
        arm_dataset = dataset if arm is None else replace(dataset, arm=np.full(len(dataset), arm))
        values = compute_linear_predictor(result, arm_dataset, leaf_indices[row_indices])
        if likelihood is not None:
            assert result.pooled_model is not None
            model = result.pooled_model.model
            values = likelihood.predict(
                model, values, kind, horizons, dataset.strata, dataset.outcome
            )
        values = values[:, None] if values.ndim == 1 else values
        predictions = np.full((len(table), values.shape[1]), np.nan)
        predictions[row_indices] = values
        names = _list_column_names(result, kind, horizons, values.shape[1])
        for name, column in zip(names, predictions.T, strict=True):
            columns[name + suffix] = column
    if missing_count := int(np.isnan(predictions).all(axis=1).sum()):
        predictor_role = next(iter(dataset.outcome), "stratum")
        warn_data_issue(
            f"No prediction for {format_count(missing_count, 'row')} with a missing covariate, "
            f"arm or {predictor_role}."
        )

    frame = pd.DataFrame(columns, index=table.index)
    if kind == "class" and result.encoder.classes:
        class_by_index = dict(enumerate(result.encoder.classes))
        frame = frame.apply(lambda column: column.map(class_by_index))
    is_series = len(columns) == 1 and np.ndim(times) == 0
    leaves = build_leaf_series(result, table, leaf_indices)
    return leaves, frame.iloc[:, 0] if is_series else frame


def compute_linear_predictor(result: TreeResult, dataset: Dataset, leaf_indices: Array) -> Array:
    """Return the pooled model's linear predictor for the rows of `dataset`."""
    model = result.pooled_model
    if model is None:
        raise InputError("Predicting from this pruned tree needs a refit: prune with data=.")
    if model.coef is None:
        raise InputError(
            f"The likelihood {result.likelihood.name!r} returned no coefficients to predict from."
        )
    coef = np.array(model.coef, dtype=float) if model.coef else np.empty((0, *model.row_shape))
    chunks = []
    for start in range(0, max(1, len(dataset)), _CHUNK_ROW_COUNT):
        row_indices = np.arange(start, min(start + _CHUNK_ROW_COUNT, len(dataset)))
        indicators = encode_dummies(leaf_indices[row_indices], len(result.leaves))
        design = result.hypothesis.build_alternative_design(dataset.take(row_indices), indicators)
        chunks.append(design @ coef)
    return np.concatenate(chunks)


def _validate_times(likelihood: Likelihood | None, kind: str, times: Any) -> Array | None:
    if times is None:
        return None
    horizons = np.array([validate_nonnegative("times", time) for time in as_tuple(times)])
    if likelihood is None or not likelihood.accepts_argument("predict", "times"):
        raise InputError(f"Predicting {kind!r} takes no times.")
    if not len(horizons):
        raise InputError("times is empty, but must have at least one value.")
    return horizons


def _get_arm_by_suffix(
    result: TreeResult, table: pd.DataFrame, per_arm: bool
) -> dict[str, int | None]:
    """Map each column suffix to the arm index to assign to all rows, or None for observed arms."""
    treatment = result.config.treatment
    if per_arm:
        if treatment is None:
            raise InputError("per_arm needs a tree with a treatment.")
        return {f"[{arm}]": index for index, arm in enumerate(result.encoder.arms)}
    if treatment is not None and treatment not in table.columns:
        raise InputError(
            f"data has no treatment column {treatment!r}. Add it, or use per_arm=True."
        )
    return {"": None}


def _encode_complete_rows(
    result: TreeResult, table: pd.DataFrame, with_treatment: bool
) -> tuple[Dataset, Array]:
    """Return the dataset and indices of the rows with no missing covariate, arm or stratum."""
    columns = result.encoder.read_columns(table, with_treatment=with_treatment)
    is_complete = np.ones(len(table), bool)
    for values in columns.get_required_values({}).values():
        is_complete &= ~np.isnan(values)
    column_by_role = {
        role: name
        for role, name in get_predictor_roles(result.config).items()
        if name in table.columns
    }
    columns = replace(columns, outcome=read_outcome(table, column_by_role, {}, ()))
    row_indices = np.flatnonzero(is_complete)
    dataset = result.encoder.transform(columns.take(row_indices), table.index[row_indices])
    return dataset, row_indices


def _list_column_names(
    result: TreeResult, kind: str, horizons: Array | None, column_count: int
) -> list[str]:
    if horizons is not None:
        return [f"{kind}_{time:.12g}" for time in horizons]
    if kind != "linear" and column_count == len(result.encoder.classes):
        return [f"{kind}[{name}]" for name in result.encoder.classes]
    if column_count == 1:
        return [kind]
    return [f"{kind}_{index + 1}" for index in range(column_count)]
