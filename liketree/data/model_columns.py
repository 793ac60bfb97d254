"""The parsed columns that enter a model, before they are encoded as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from liketree.config import FitConfig
from liketree.data.columns import (
    Column,
    as_inferred_column,
    as_levels,
    as_numbers,
    as_validated_levels,
    get_column,
    validate_cells,
)
from liketree.data.outcome import read_outcome
from liketree.numerics import Array


@dataclass(frozen=True)
class ModelColumns:
    """The columns of a model by role, with NaN for missing values."""

    outcome: Mapping[str, Column]
    covariates: list[Column]
    treatment: Column | None
    strata: list[Column]
    weights: Column | None = None

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, config: FitConfig, role_types: Mapping[str, str]
    ) -> ModelColumns:
        """Parse the columns that `config` names, inferring whether each covariate is numeric."""

        def read_factor(name: str) -> Column:
            return (as_levels if name in config.categorical else as_validated_levels)(table[name])

        return cls(
            outcome=read_outcome(table, config.outcome, role_types, config.event_value),
            covariates=[
                as_inferred_column(table[name], name in config.categorical)
                for name in config.adjust
            ],
            strata=list(map(read_factor, config.strata)),
            treatment=None if config.treatment is None else read_factor(config.treatment),
            weights=read_weights(table, config),
        )

    def take(self, row_indices: Array) -> ModelColumns:
        """Return the columns on the rows at `row_indices`."""
        return ModelColumns(
            {role: column.take(row_indices) for role, column in self.outcome.items()},
            [column.take(row_indices) for column in self.covariates],
            self.treatment and self.treatment.take(row_indices),
            [column.take(row_indices) for column in self.strata],
            self.weights and self.weights.take(row_indices),
        )

    def get_required_values(self, extra_values: Mapping[str, Array]) -> dict[str, Array]:
        """Return the values of every column but the weights, in the order of the row sort keys."""
        treatment = [self.treatment] if self.treatment else []
        columns = [*self.outcome.values(), *self.strata, *treatment, *self.covariates]
        return {column.name: column.values for column in columns} | dict(extra_values)


def read_weights(table: pd.DataFrame, config: FitConfig) -> Column | None:
    """Parse the weight column, if `config` names one."""
    if config.weights is None:
        return None
    weights = as_numbers(get_column(table, config.weights))
    validate_cells(table[config.weights], weights.values < 0, "a weight cannot be negative")
    return weights
