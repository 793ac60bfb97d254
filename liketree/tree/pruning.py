"""Weakest-link pruning, by split complexity or by cost complexity.

It uses only each split's `node` and `pruning_score`. A subtree is the set of its internal nodes.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from liketree.numerics.sweep import subtract_tie_tolerance
from liketree.tree.split import Split
from liketree.tree.structure import get_path_from_root


@dataclass(frozen=True)
class Subtree:
    """One step of the pruning path.

    Attributes:
        alpha: The complexity parameter from which the subtree is optimal, up to the next step's.
        nodes: The internal nodes.
    """

    alpha: float
    nodes: frozenset[int]


def compute_pruning_path(splits: Sequence[Split]) -> list[Subtree]:
    """Return the nested optimal subtrees, from the unpruned tree to the root alone.

    Each step removes the weakest links: the branches with the lowest mean `pruning_score`.
    """
    score_by_node = {split.node: split.pruning_score for split in splits}
    path = [Subtree(0.0, frozenset(score_by_node))]
    while nodes := path[-1].nodes:
        branch_totals = {node: score_by_node[node] for node in nodes}
        branch_sizes = dict.fromkeys(nodes, 1)
        for node in sorted(nodes - {1}, reverse=True):  # children before their parents
            branch_totals[node // 2] += branch_totals[node]
            branch_sizes[node // 2] += branch_sizes[node]
        branch_means = {node: branch_totals[node] / branch_sizes[node] for node in nodes}
        alpha = min(branch_means.values())
        weakest_links = {
            node for node, mean in branch_means.items() if subtract_tie_tolerance(mean) <= alpha
        }
        path.append(Subtree(max(alpha, 0.0), remove_branches(nodes, weakest_links)))
    return path


def get_subtree_at_alpha(path: Sequence[Subtree], alpha: float) -> frozenset[int]:
    """Return the subtree on `path` that is optimal at the complexity parameter `alpha`."""
    return next(subtree.nodes for subtree in reversed(path) if subtree.alpha <= alpha * (1 + 1e-12))


def get_largest_subtree(path: Sequence[Subtree], max_split_count: int) -> frozenset[int]:
    """Return the largest subtree on `path` with at most `max_split_count` splits."""
    return next(subtree.nodes for subtree in path if len(subtree.nodes) <= max_split_count)


def prune_to_size(splits: Sequence[Split], split_count: int) -> frozenset[int]:
    """Return a subtree with `split_count` splits, or the unpruned tree if it has fewer.

    If the pruning path skips that size, the next larger subtree repeatedly loses the split with
    the lowest score among those whose children are both leaves.
    """
    path = compute_pruning_path(splits)
    score_by_node = {split.node: split.pruning_score for split in splits}
    large_subtrees = (step.nodes for step in reversed(path) if len(step.nodes) >= split_count)
    nodes = next(large_subtrees, path[0].nodes)
    while len(nodes) > split_count:
        leaf_parents = sorted(node for node in nodes if not {2 * node, 2 * node + 1} & nodes)
        nodes -= {min(leaf_parents, key=score_by_node.__getitem__)}
    return nodes


def remove_branches(nodes: Collection[int], branch_roots: Collection[int]) -> frozenset[int]:
    """Return `nodes` without `branch_roots` and their descendants."""
    return frozenset(
        node
        for node in nodes
        if not any(ancestor in branch_roots for ancestor in get_path_from_root(node))
    )
