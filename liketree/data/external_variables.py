"""Split variables that are not columns of the table, and are loaded one block at a time."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from liketree.data.columns import Column
from liketree.data.variables import SplitVariables
from liketree.numerics import Array


class VariableBlock(Protocol):
    """A picklable reference to some variables, from which a worker can load them."""

    @property
    def names(self) -> Sequence[str]:
        """The names of the variables."""

    def load_variables(self) -> SplitVariables:
        """Return the variables, with the same row ids as the table's."""

    def partition(self, max_size: int) -> Sequence[VariableBlock]:
        """Split the block into blocks of at most `max_size` variables."""


class ExternalVariables(Protocol):
    """A source of split variables. The defaults describe one that routes but is not searched."""

    @property
    def blocks(self) -> Sequence[VariableBlock]:
        """The blocks to search."""
        return ()

    def get_column(self, name: str, row_ids: Array) -> Column:
        """Return the variable `name` on the rows `row_ids`."""

    def select_blocks(self, names: Collection[str]) -> Sequence[VariableBlock]:
        """Return blocks with only the variables in `names` that this source has."""
        return ()

    def get_definitions(self, names: Collection[str]) -> Mapping[str, object]:
        """Return, by name, the plain data from which each variable can be derived for new rows."""
        return {}
