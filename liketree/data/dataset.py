"""The validated arrays that models are fitted to."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from liketree.data.columns import Column
from liketree.data.external_variables import ExternalVariables, VariableBlock
from liketree.data.variables import NO_VARIABLES, SplitVariables
from liketree.numerics import Array


@dataclass(frozen=True)
class Dataset:
    """The rows of a table, a node or a fold. Subsets share the storage of the split variables.

    Attributes:
        outcome: The values of each outcome role.
        covariates: The design columns of the covariates, as rows × columns.
        arm: Each row's treatment arm. The reference is 0, as is every row without a treatment.
        arm_count: The number of arms, which is 1 without a treatment.
        weights: Positive frequency weights, or None.
        strata: Each row's stratum, or None.
        classes: The names of a categorical outcome's classes.
        row_ids: Each row's index (uint32) in `variables` and `external_variables`.
        variables: The split variables that are in memory.
        external_variables: Further split variables, which are loaded in blocks.
        folds: Each row's fold, if the user gave a fold column.
    """

    outcome: dict[str, Array]
    covariates: Array
    arm: Array
    arm_count: int
    weights: Array | None
    strata: Array | None
    classes: tuple[str, ...]
    row_ids: Array
    variables: SplitVariables = NO_VARIABLES
    external_variables: ExternalVariables | None = None
    folds: Array | None = None

    def __len__(self) -> int:
        return len(self.row_ids)

    def take(self, rows: Array) -> Dataset:
        """Return the subset that `rows`, an index array or a boolean mask, selects."""
        indices = rows.nonzero()[0] if rows.dtype == bool else rows
        return Dataset(
            {role: values.take(indices, axis=0) for role, values in self.outcome.items()},
            self.covariates.take(indices, axis=0),
            self.arm[indices],
            self.arm_count,
            None if self.weights is None else self.weights[indices],
            None if self.strata is None else self.strata[indices],
            self.classes,
            self.row_ids[indices],
            self.variables,
            self.external_variables,
            None if self.folds is None else self.folds[indices],
        )

    def drop_variables(self) -> Dataset:
        """Return the dataset without split variables, which is small enough to send to workers."""
        return replace(self, variables=NO_VARIABLES, external_variables=None)

    def select_variables(self, names: Collection[str]) -> Dataset:
        """Return the dataset with only the split variables in `names`, all loaded into memory."""
        index_by_name, external = self.variables.index_by_name, self.external_variables
        indices = sorted(index_by_name[name] for name in names if name in index_by_name)
        blocks = () if external is None else external.select_blocks(names)
        variables = self.variables.take(indices).concatenate([b.load_variables() for b in blocks])
        return replace(self, variables=variables, external_variables=None)

    def get_column(self, name: str, indices: Array | slice = slice(None)) -> Column:
        """Return the split variable `name` on the rows at `indices`."""
        if self.external_variables is not None and name not in self.variables.index_by_name:
            return self.external_variables.get_column(name, self.row_ids[indices])
        return self.variables.get_column(self.variables.index_by_name[name], self.row_ids[indices])

    def has_missing_values(self, name: str) -> bool:
        """Return whether the split variable `name` may be missing in any row of the table."""
        index = self.variables.index_by_name.get(name)
        return index is None or bool(self.variables.has_missing[index])

    @property
    def external_blocks(self) -> Sequence[VariableBlock]:
        """The blocks of the external split variables."""
        return () if self.external_variables is None else self.external_variables.blocks

    @property
    def variable_count(self) -> int:
        """The number of split variables, including external ones."""
        return len(self.variables.names) + sum(len(block.names) for block in self.external_blocks)

    @property
    def events(self) -> Array | None:
        """The event indicators as floats, or None if the outcome has no role `event`."""
        return self.outcome.get("event")

    @property
    def row_weights(self) -> Array:
        """Each row's weight, which is 1 without weights."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        """The sum of the weights, or the number of rows without weights."""
        return len(self) if self.weights is None else float(self.weights.sum())

    @property
    def effective_size(self) -> int:
        """The number of events, or the number of rows if the outcome has no events."""
        return len(self) if self.events is None else int(self.events.sum())

    @property
    def treatment_dummies(self) -> Array:
        """An indicator column for each arm after the reference."""
        return encode_dummies(self.arm, self.arm_count)

    @property
    def hook_arguments(self) -> dict[str, Any]:
        """The keyword arguments that describe the rows to a likelihood's hook."""
        return {
            "outcome": self.outcome,
            "weights": self.weights,
            "strata": self.strata,
            "classes": self.classes,
        }

    @property
    def checksum(self) -> str:
        """A checksum of the model arrays in single precision, too short to reveal any value."""
        weights = [] if self.weights is None else [self.weights]
        values = np.column_stack([*self.outcome.values(), self.covariates, self.arm, *weights])
        with np.errstate(over="ignore"):
            return f"{zlib.crc32((values + 0.0).astype('<f4').tobytes()) & 0xFFFF:04x}"


def encode_dummies(level_indices: Array, level_count: int) -> Array:
    """Return an indicator column for each level after the first."""
    return (level_indices == np.arange(1, level_count)[:, None]).astype(float).T
