"""The encoder: fitted to the training columns once, it builds the `Dataset` of any table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from liketree.data.columns import (
    Column,
    as_levels,
    as_numbers,
    check_level_count,
    get_column,
    validate_cells,
)
from liketree.data.dataset import Dataset, encode_dummies
from liketree.data.model_columns import ModelColumns
from liketree.errors import InputError, create_unknown_name_error, format_value_list
from liketree.levels import Level
from liketree.numerics import Array
from liketree.resource_limits import MAX_GROUP_COUNT, MAX_LEVEL_COUNT, check_memory


@dataclass(frozen=True)
class Term:
    """A numeric column (`levels` is None), or a factor whose first level is the reference."""

    name: str
    levels: tuple[Level, ...] | None

    @classmethod
    def from_column(cls, column: Column, max_level_count: int) -> Term:
        """Return the term with the observed levels of `column`."""
        if column.kind == "numeric":
            return cls(column.name, None)
        levels = column.get_observed_levels()
        if len(levels) > max(20, len(column.values) / 2):
            raise InputError(
                f"Column {column.name!r} has {len(levels)} levels in {len(column.values)} rows, "
                "which is too many to model as groups."
            )
        check_level_count(column.name, len(levels), max_level_count)
        return cls(column.name, levels)

    @property
    def column_names(self) -> list[str]:
        """The names of the term's design columns."""
        if self.levels is None:
            return [self.name]
        return [f"{self.name}[{level}]" for level in self.levels[1:]]

    def read_column(self, table: pd.DataFrame) -> Column:
        """Parse the term's column of a new table, and raise InputError for an unknown level."""
        series = get_column(table, self.name)
        if self.levels is None:
            return as_numbers(series)
        indices = self.encode_values(as_levels(series))
        reason = f"the model knows only {format_value_list(self.levels)}"
        validate_cells(series, indices < 0, reason)
        return Column(self.name, "categorical", indices, self.levels)

    def encode_values(self, column: Column) -> Array:
        """Return the numbers in `column`, or the indices of its values in `levels`."""
        if self.levels is None or self.levels == column.levels:
            return column.values
        return column.get_level_indices(self.levels)


@dataclass(frozen=True)
class Encoder:
    """The types and levels of a model's columns.

    Attributes:
        covariates: The adjustment covariates.
        treatment: The treatment, with the reference arm first.
        strata: The stratification variables.
        stratum_levels: For each stratum, its level index in each term of `strata`.
        classes: The classes of a categorical outcome.
    """

    covariates: tuple[Term, ...]
    treatment: Term | None
    strata: tuple[Term, ...]
    stratum_levels: tuple[tuple[int, ...], ...]
    classes: tuple[Level, ...] = ()

    @classmethod
    def fit(cls, columns: ModelColumns, reference: Level | None) -> Encoder:
        """Learn the levels of `columns`, which have no missing values."""
        classes: tuple[Level, ...] = ()
        for column in columns.outcome.values():
            classes = Term.from_column(column, MAX_GROUP_COUNT).levels or classes
            if column.kind != "numeric" and len(classes) < 2:
                raise InputError(f"The outcome {column.name!r} has only one class, {classes[0]!r}.")
        treatment = _fit_treatment(columns.treatment, reference) if columns.treatment else None
        covariates = tuple(Term.from_column(c, MAX_LEVEL_COUNT) for c in columns.covariates)
        strata = tuple(Term.from_column(c, len(c.values)) for c in columns.strata)
        stratum_levels = []
        if strata:
            level_indices = _stack_level_indices(strata, columns.strata)
            first_rows = np.unique(_rank_combinations(level_indices), return_index=True)[1]
            stratum_levels = level_indices[first_rows].tolist()
        return cls(covariates, treatment, strata, tuple(map(tuple, stratum_levels)), classes)

    @property
    def arms(self) -> tuple[Level, ...]:
        """The treatment arms with the reference first, or () without a treatment."""
        return self.treatment.levels or () if self.treatment else ()

    @property
    def covariate_column_names(self) -> list[str]:
        """The names of the columns of `Dataset.covariates`."""
        return [name for term in self.covariates for name in term.column_names]

    def read_columns(self, table: pd.DataFrame, *, with_treatment: bool = True) -> ModelColumns:
        """Parse the covariates, treatment and strata of a new table with the fitted types."""
        treatment = self.treatment if with_treatment else None
        return ModelColumns(
            outcome={},
            treatment=treatment.read_column(table) if treatment else None,
            covariates=[term.read_column(table) for term in self.covariates],
            strata=[term.read_column(table) for term in self.strata],
        )

    def transform(self, columns: ModelColumns, row_labels: pd.Index) -> Dataset:
        """Encode `columns`, which have no missing values, as a dataset without split variables.

        Raises:
            InputError: A row, named by its entry in `row_labels`, is in an unknown stratum.
        """
        row_count = len(row_labels)
        arm = np.zeros(row_count, np.int64)
        if self.treatment is not None and columns.treatment is not None:
            arm = self.treatment.encode_values(columns.treatment).astype(np.int64)
        outcome = {
            role: column.values
            if column.kind == "numeric"
            else column.get_level_indices(self.classes)
            for role, column in columns.outcome.items()
        }
        return Dataset(
            outcome=outcome,
            covariates=self._encode_covariates(columns.covariates, row_count),
            arm=arm,
            arm_count=max(1, len(self.arms)),
            weights=None if columns.weights is None else columns.weights.values,
            strata=self._encode_strata(columns.strata, row_labels) if self.strata else None,
            classes=tuple(map(str, self.classes)),
            row_ids=np.arange(row_count, dtype=np.uint32),
        )

    def _encode_covariates(self, columns: Sequence[Column], row_count: int) -> Array:
        check_design_memory(row_count, len(self.covariate_column_names), "The model")
        blocks = [
            column.values[:, None]
            if term.levels is None
            else encode_dummies(term.encode_values(column), len(term.levels))
            for term, column in zip(self.covariates, columns, strict=True)
        ]
        return np.hstack([np.empty((row_count, 0)), *blocks])

    def _encode_strata(self, columns: Sequence[Column], row_labels: pd.Index) -> Array:
        stratum_count = len(self.stratum_levels)
        level_indices = np.vstack([self.stratum_levels, _stack_level_indices(self.strata, columns)])
        ranks = _rank_combinations(level_indices)
        stratum_by_rank = np.full(len(ranks), -1)
        stratum_by_rank[ranks[:stratum_count]] = np.arange(stratum_count)
        strata = stratum_by_rank[ranks[stratum_count:]]
        if (strata < 0).any():
            names = format_value_list(term.name for term in self.strata)
            raise InputError(f"Row {row_labels[strata.argmin()]} has a new combination of {names}.")
        return strata


def check_design_memory(row_count: int, column_count: int, model_name: str, hint: str = "") -> None:
    """Raise InputError if a design matrix and the copies that a fit makes exceed the memory."""
    description = f"{model_name}, with {row_count:,} rows and {column_count:,} columns,"
    check_memory(3 * 8 * row_count * column_count, description, hint)


def _fit_treatment(column: Column, reference: Level | None) -> Term:
    term = Term.from_column(column, MAX_GROUP_COUNT)
    arms = term.levels or ()
    if len(arms) < 2:
        raise InputError(f"The treatment {column.name!r} has only one arm, {arms[0]!r}.")
    if reference is None:
        return term
    reference_arm = column.find_level(reference)
    if reference_arm is None or reference_arm not in arms:
        raise create_unknown_name_error(f"arm of {column.name!r}:", reference, arms)
    return Term(column.name, (reference_arm, *(arm for arm in arms if arm != reference_arm)))


def _stack_level_indices(terms: Sequence[Term], columns: Sequence[Column]) -> Array:
    pairs = zip(terms, columns, strict=True)
    return np.column_stack([term.encode_values(column) for term, column in pairs]).astype(int)


def _rank_combinations(level_indices: Array) -> Array:
    """Return the dense lexicographic rank of each row of `level_indices`."""
    ranks = np.zeros(len(level_indices), int)
    for indices in level_indices.T:
        ranks = np.unique(ranks * (indices.max() + 1) + indices, return_inverse=True)[1]
    return ranks
