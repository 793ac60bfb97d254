"""The pruning path and `Tree.prune`."""

import itertools

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import GBSG_OUTCOME


@pytest.fixture(scope="module")
def tree():
    """Return a tree whose pruning path has subtrees of 6, 5, 4, 3, 1 and 0 splits."""
    return liketree.fit(
        liketree.datasets.load("gbsg"),
        outcome=GBSG_OUTCOME,
        adjust=["hormon", "nodes"],
        split_on=["age", "meno", "size", "grade", "nodes", "pgr", "er"],
        max_splits=6,
    )


def list_subtrees(split_nodes):
    """Return every subset of `split_nodes` that contains the parent of each of its nodes."""
    subsets = (
        set(subset)
        for split_count in range(len(split_nodes) + 1)
        for subset in itertools.combinations(split_nodes, split_count)
    )
    return [nodes for nodes in subsets if all(node == 1 or node // 2 in nodes for node in nodes)]


def test_pruning_path_removes_tied_branches_in_one_step():
    x = np.arange(100) % 2
    y = x + np.random.default_rng(0).normal(size=100)
    # The two groups differ by a shift, and by an effect of x that is below the tie tolerance.
    left_rows = pd.DataFrame({"group": 0, "x": x, "y": y})
    right_rows = pd.DataFrame({"group": 1, "x": x, "y": y + 5 + 1e-12 * x})
    table = pd.concat([left_rows, right_rows], ignore_index=True)
    tree = liketree.fit(table, "gaussian", "y", selection="none")
    statistics = tree.splits().set_index("node").statistic
    assert 0 < abs(statistics[2] - statistics[3]) < 1e-9
    expected = [[0, 3], [statistics[[2, 3]].min(), 1], [statistics[1], 0]]
    assert tree.pruning_path()[["alpha", "n_splits"]].values.tolist() == expected


@pytest.mark.parametrize("seed", range(10))
def test_prune_returns_optimal_subtree_for_any_alpha(seed):
    rng = np.random.default_rng(seed)
    # On null data a child's statistic often exceeds its parent's, so whole branches are pruned.
    table = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x1", "x2", "y"])
    tree = liketree.fit(table, "gaussian", "y", selection="none", max_splits=8)
    statistic_by_node = tree.splits().set_index("node").statistic.to_dict()
    assert len(statistic_by_node) == 8
    subtrees = list_subtrees(statistic_by_node)
    for alpha in rng.uniform(0, max(statistic_by_node.values()), 10):
        expected = max(
            subtrees, key=lambda nodes: sum(statistic_by_node[node] - alpha for node in nodes)
        )
        assert set(tree.prune(alpha=alpha).splits().node) == expected


def test_prune_by_alpha_or_split_count_starts_from_unpruned_tree(tree):
    root_tree = tree.prune(n_splits=0)
    assert root_tree.prune(alpha=0).splits().node.tolist() == [1, 3, 7, 6, 2, 15]
    assert root_tree.prune(alpha=11).splits().node.tolist() == [1, 3, 7]
    split_counts = [len(root_tree.prune(n_splits=maximum).splits()) for maximum in (2, 3, 99)]
    assert split_counts == [1, 3, 6]
    assert "Pruned to the root" in str(root_tree)


def test_prune_at_node_makes_it_a_leaf_and_refits_effects(tree):
    unpruned_tree = tree.prune(alpha=0)
    pruned_tree = unpruned_tree.prune(at=[2, 3])
    assert pruned_tree.leaves().node.tolist() == [2, 3]
    assert len(unpruned_tree.leaves()) == 7
    table = liketree.datasets.load("gbsg").eval("high = pgr > 21")
    model = liketree.regress(table, outcome=GBSG_OUTCOME, covariates=["hormon", "nodes", "high"])
    expected = model[["estimate", "lower", "upper"]][2:]
    np.testing.assert_allclose(pruned_tree.effects().filter(like="plain_"), expected)


@pytest.mark.parametrize(
    "arguments", [{}, {"alpha": 1, "at": 1}, {"alpha": -1}, {"at": 99}, {"n_splits": 1.5}]
)
def test_prune_raises_input_error_for_invalid_arguments(tree, arguments):
    with pytest.raises(liketree.InputError):
        tree.prune(**arguments)
