"""Changes of the input that must not change the tree, and the rules that break ties."""

import numpy as np
import pytest

import liketree
from factories import (
    SURVIVAL_OUTCOME,
    assert_same_splits,
    make_random_design,
    make_trial,
    mark_slow_except,
    run_short_tasks_in_threads,
)

parametrize_seeds = pytest.mark.parametrize(
    "seed", mark_slow_except(range(500, 515), range(500, 503))
)


def grow_tree(table, arguments):
    return liketree.fit(table, **arguments, selection="none", max_splits=5)


@parametrize_seeds
def test_tree_is_invariant_to_row_order(seed):
    table, arguments = make_random_design(seed)
    permuted_table = table.sample(frac=1, random_state=seed)
    assert_same_splits(grow_tree(permuted_table, arguments), grow_tree(table, arguments))


@parametrize_seeds
def test_tree_is_invariant_to_column_order(seed):
    table, arguments = make_random_design(seed)
    table["duplicate"] = table.number
    arguments["split_on"].append("duplicate")
    reversed_lists = {name: arguments[name][::-1] for name in ("split_on", "adjust")}
    actual = grow_tree(table.iloc[:, ::-1], arguments | reversed_lists)
    assert_same_splits(actual, grow_tree(table, arguments))


@parametrize_seeds
def test_tree_is_invariant_to_monotone_transforms(seed):
    table, arguments = make_random_design(seed)
    transformed_table = table.assign(
        number=np.exp(table.number) * 1e-6, count=table["count"] ** 3 - 7
    )
    actual = grow_tree(transformed_table, arguments)
    expected = grow_tree(table, arguments)
    assert_same_splits(actual, expected, ignored_columns=["left_if"])
    assert actual.apply(transformed_table).equals(expected.apply(table))


@pytest.mark.parametrize("likelihood", ["cox", "gaussian"])
def test_tree_is_invariant_to_covariate_scale(likelihood):
    table = make_trial(interaction=1)
    arguments = {
        "likelihood": likelihood,
        "outcome": SURVIVAL_OUTCOME if likelihood == "cox" else "time",
        "treatment": "arm",
        "adjust": ["age", "sex"],
        "split_on": ["marker", "site"],
    }
    scaled_table = table.assign(age=table.age * 1e-6, sex=table.sex * 1e9 + 1e10)
    assert_same_splits(grow_tree(scaled_table, arguments), grow_tree(table, arguments))


def test_seed_breaks_ties_between_variables():
    table = make_trial(prognostic=1).eval("duplicate = marker")
    arguments = {"outcome": SURVIVAL_OUTCOME, "split_on": ["marker", "duplicate"], "max_splits": 1}
    trees = (liketree.fit(table, **arguments, seed=seed) for seed in range(12))
    assert {tree.splits().variable[0] for tree in trees} == {"marker", "duplicate"}


@pytest.mark.parametrize("row_count", [60, 600])
def test_scan_selects_lowest_of_tied_thresholds(row_count):
    """Rows censored before the first event are in no risk set, so their side has no effect."""
    table = make_trial(row_count=row_count, prognostic=3).assign(event=1)
    table["x"] = np.where(table.marker > 0, 100 + table.marker.round(), table.marker.round())
    censored_rows = [[index + 1, 0, 0] for index in range(row_count // 30 + 1)]
    table.loc[: row_count // 30, ["x", "time", "event"]] = censored_rows
    assert liketree.scan(table, outcome=SURVIVAL_OUTCOME, split_on="x").threshold[0] == 0


@pytest.mark.parametrize("selection", ["permutation", "cv", "bootstrap"])
def test_result_is_invariant_to_thread_count(selection, monkeypatch):
    run_short_tasks_in_threads(monkeypatch)
    table = make_trial(interaction=0.9)
    arguments = {"treatment": "arm", "selection": selection, "max_splits": 3}
    if selection == "bootstrap":
        arguments["resamples"] = 6
    expected = liketree.fit(table, outcome=SURVIVAL_OUTCOME, **arguments, n_jobs=1)
    actual = liketree.fit(table, outcome=SURVIVAL_OUTCOME, **arguments, n_jobs=3)
    assert actual.prune(alpha=0).splits().equals(expected.prune(alpha=0).splits())
    assert actual.pruning_path().equals(expected.pruning_path())
