"""A tree's splits and the routing of rows, without any model."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from liketree.data.columns import Column
from liketree.data.dataset import Dataset
from liketree.numerics import Array
from liketree.tree.split import Split

type NodeRows = dict[int, Array]  # the indices of each node's rows


@dataclass(frozen=True)
class TreeStructure:
    """Splits in growth order, so parents come first. Node k's children are 2k and 2k + 1."""

    splits: tuple[Split, ...] = ()

    @cached_property
    def split_by_node(self) -> dict[int, Split]:
        """The split of each internal node, in growth order."""
        return {split.node: split for split in self.splits}

    @cached_property
    def preorder(self) -> list[int]:
        """All nodes, each before its left and then its right subtree."""
        return list_preorder(self.split_by_node)

    @cached_property
    def leaves(self) -> list[int]:
        """The terminal nodes from left to right."""
        return [node for node in self.preorder if node not in self.split_by_node]

    @property
    def rules(self) -> list[Split]:
        """The splits and their surrogate splits."""
        return [rule for split in self.splits for rule in split.rules]

    @property
    def definitions(self) -> dict[str, object]:
        """The definition of each external variable that a rule uses."""
        return {rule.variable: rule.definition for rule in self.rules if rule.definition}

    def prune(self, retained_nodes: Collection[int]) -> TreeStructure:
        """Return the subtree whose internal nodes are `retained_nodes`."""
        retained = set(retained_nodes)
        return TreeStructure(tuple(split for split in self.splits if split.node in retained))

    def route_rows(
        self, get_column: Callable[[str, Array], Column], row_count: int
    ) -> tuple[NodeRows, dict[int, int]]:
        """Return each node's rows, and the number of rows that each split sent by default.

        `get_column` takes a variable's name and row indices.
        """
        node_rows, default_counts = {1: np.arange(row_count)}, {}
        for split in self.splits:
            rows = node_rows[split.node]
            right_mask, default_mask = split.route_with_surrogates(
                partial(_get_node_column, get_column, rows)
            )
            node_rows[2 * split.node] = rows[~right_mask]
            node_rows[2 * split.node + 1] = rows[right_mask]
            default_counts[split.node] = int(np.count_nonzero(default_mask))
        return node_rows, default_counts

    def route_dataset(self, dataset: Dataset) -> NodeRows:
        """Return the indices in `dataset` of each node's rows."""
        return self.route_rows(dataset.get_column, len(dataset))[0]

    def get_leaf_indices(self, node_rows: Mapping[int, Array]) -> Array:
        """Return the index in `leaves` of each row's leaf."""
        leaf_indices = np.empty(len(node_rows[1]), np.int64)
        for index, leaf in enumerate(self.leaves):
            leaf_indices[node_rows[leaf]] = index
        return leaf_indices


def list_preorder(internal_nodes: Collection[int]) -> list[int]:
    """Return the nodes of the tree that splits `internal_nodes`, in preorder."""
    return sorted([1, *(2 * node + side for node in internal_nodes for side in (0, 1))], key=bin)


def get_path_from_root(node: int) -> list[int]:
    """Return the nodes from the root down to `node`."""
    return [node >> shift for shift in reversed(range(node.bit_length()))]


def attach_definitions(splits: Iterable[Split], dataset: Dataset) -> tuple[Split, ...]:
    """Return `splits` with the definition of every external variable that their rules use."""
    splits = tuple(splits)
    if dataset.external_variables is None:
        return splits
    names = {rule.variable for split in splits for rule in split.rules}
    definitions = dataset.external_variables.get_definitions(names)

    def attach_definition(split: Split) -> Split:
        surrogates = tuple(replace(s, split=attach_definition(s.split)) for s in split.surrogates)
        return replace(split, surrogates=surrogates, definition=definitions.get(split.variable))

    return tuple(map(attach_definition, splits))


def _get_node_column(get_column: Callable[[str, Array], Column], rows: Array, name: str) -> Column:
    return get_column(name, rows)
