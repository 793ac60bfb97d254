"""The interface of a subtree selector."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from liketree.config import FitConfig
from liketree.data.resampler import Resampler
from liketree.likelihood.adapter import Likelihood
from liketree.registry import SELECTORS
from liketree.tree.builder import TreeBuilder, UnprunedTree


@dataclass(frozen=True)
class CpRow:
    """A row of rpart's cp table: a subtree, its minimum cp, and its risks relative to the root."""

    cp: float
    n_splits: int
    rel_error: float
    xerror: float | None = None
    xstd: float | None = None


@dataclass(frozen=True)
class SelectionResult:
    """A grown tree and its selected subtree.

    Attributes:
        tree: The unpruned tree, whose splits may be annotated with p-values or risks.
        retained_nodes: The internal nodes of the selected subtree.
        penalized_goodness: The criterion along the pruning path, if the selector maximizes one.
        cp_table: The cost-complexity path, if the selector prunes by risk.
    """

    tree: UnprunedTree
    retained_nodes: frozenset[int]
    penalized_goodness: list[float] | None = None
    cp_table: list[CpRow] | None = None


class SubtreeSelector(Protocol):
    """A method that grows a tree and chooses its final size.

    Attributes:
        parameter_defaults: The selector parameters that the method uses, each with its default.
        defers_inference: True if the method retains large trees that are mostly used to predict.
            `fit` then leaves their node summaries and corrections until they are requested.
    """

    parameter_defaults: ClassVar[Mapping[str, Any]] = {}
    defers_inference: ClassVar[bool] = False

    def select_subtree(self, builder: TreeBuilder, resampler: Resampler) -> SelectionResult:
        """Grow a tree on the rows of `resampler`, and choose a subtree."""

    def format_name(self, config: FitConfig) -> str:
        """Return the method and its main parameter as a noun phrase."""

    def format_summary(self, config: FitConfig) -> str:
        """Return the clause that describes the selection in a printed tree."""
        return f"final tree by {self.format_name(config)}"

    def format_methods(self, config: FitConfig) -> str:
        """Return the sentences that describe the selection in a methods paragraph."""
        return f"The final tree was chosen by {self.format_name(config)}."

    def validate_config(self, config: FitConfig, likelihood: Likelihood) -> None:
        """Raise InputError if the method cannot be used with `config` and `likelihood`."""
        return


def create_selector(name: str) -> SubtreeSelector:
    """Return the selector that is registered as `name`."""
    selector: SubtreeSelector = pkgutil.resolve_name(SELECTORS[name])()
    return selector


def list_selectors_using(parameter: str) -> list[str]:
    """Return the names of the selectors that use `parameter`."""
    return [name for name in SELECTORS if parameter in create_selector(name).parameter_defaults]
