"""Candidate splits for each variable type, the rules that describe them, and stopping criteria."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import SURVIVAL_OUTCOME, make_random_design, make_trial, mark_slow_except


class LoglikOnlyGaussian:
    """A Gaussian likelihood whose `fit` returns no coefficients."""

    name = "loglik_only"
    outcome = ("y",)

    @liketree.hookimpl
    def fit(self, outcome, design):
        row_count = len(design)
        design_with_intercept = np.column_stack([design, np.ones(row_count)])
        rss = np.linalg.lstsq(design_with_intercept, outcome["y"])[1][0]
        return liketree.Fit(-row_count / 2 * np.log(rss))


def fit_stump(table, **arguments):
    return liketree.fit(table, "gaussian", "y", max_splits=1, selection="none", **arguments)


def draw_noise(row_count, seed=0):
    return np.random.default_rng(seed).normal(size=row_count)


def evaluate_condition(table, condition):
    """Return the row mask of a printed `condition`, parsed independently of liketree."""
    condition = condition.strip("()")
    match condition.removesuffix(" or missing").split(" "):
        case [name, "is", "missing"]:
            return table[name].isna()
        case [name, "is", "not", "missing"]:
            return table[name].notna()
        case [name, "in" | "=", *levels]:
            row_mask = table[name].isin([level.strip("{},") for level in levels])
        case [lower, "<", name, "<=", upper]:
            row_mask = (table[name] > float(lower)) & (table[name] <= float(upper))
        case [name, ">", threshold]:
            row_mask = table[name] > float(threshold)
        case [name, "<=", threshold]:
            row_mask = table[name] <= float(threshold)
        case _:
            raise ValueError(f"Cannot parse condition {condition!r}.")
    return row_mask | (table[name].isna() & condition.endswith("or missing"))


@pytest.mark.parametrize("cardinality", [4, 40])
@pytest.mark.parametrize("side", ["left", "right"])
def test_missing_values_go_to_child_with_similar_outcome(cardinality, side):
    x = pd.Series(np.arange(400) % cardinality, dtype=float)
    missing_mask = np.arange(400) % 7 == 0
    y = np.where(missing_mask, side == "right", x >= cardinality / 2) * 5 + draw_noise(400)
    tree = fit_stump(pd.DataFrame({"x": x.mask(missing_mask), "y": y}))
    split = tree.splits().iloc[0]
    assert split.threshold == cardinality / 2 - 1
    assert split.missing == side
    assert split.n == 400
    includes_missing = tree.leaves().rule.str.endswith("or missing").tolist()
    assert includes_missing == [side == "left", side == "right"]


@pytest.mark.parametrize(
    "values",
    [draw_noise(200, seed=1), np.ones(200), np.array(list("ab") * 100, object)],
    ids=["continuous", "constant", "categorical"],
)
def test_search_splits_on_missingness_when_values_are_uninformative(values):
    missing_mask = np.arange(200) < 60
    y = 4 * missing_mask + draw_noise(200)
    tree = fit_stump(pd.DataFrame({"x": pd.Series(values).mask(missing_mask), "y": y}))
    expected = [["x is not missing", 140], ["x is missing", 60]]
    assert tree.leaves()[["rule", "n"]].values.tolist() == expected


def test_search_is_exhaustive_for_factor_with_ten_levels():
    rng = np.random.default_rng(1)
    levels = list("abcdefghij")
    table = pd.DataFrame({"x": rng.choice(levels, 300), "y": draw_noise(300)})

    def compute_rss(right_levels):
        child_means = table.y.groupby(table.x.isin(right_levels)).transform("mean")
        return ((table.y - child_means) ** 2).sum()

    subsets = (
        subset
        for level_count in range(1, 10)
        for subset in itertools.combinations(levels[1:], level_count)
    )
    expected = sorted(set(levels) - set(min(subsets, key=compute_rss)))
    assert fit_stump(table, min_leaf=1).splits().left_levels[0] == expected


@pytest.mark.parametrize("likelihood", ["gaussian", LoglikOnlyGaussian()])
def test_search_orders_levels_by_effect_for_factor_with_forty_levels(likelihood):
    site_indices = np.arange(1200) % 40
    y = 2 * (site_indices % 3 == 0) + draw_noise(1200)
    table = pd.DataFrame({"site": [f"s{index:02}" for index in site_indices], "y": y})
    tree = liketree.fit(table, likelihood, "y")
    expected = [f"s{index:02}" for index in range(0, 40, 3)]
    assert tree.splits().left_levels.tolist() == [expected]


def test_rule_omits_levels_excluded_by_ancestor_for_ordered_factor():
    levels = ["none", "mild", "moderate", "severe"]
    codes = np.arange(400) % 4
    y = np.array([0, 9, 9, 14])[codes] + draw_noise(400)
    table = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, levels, ordered=True), "y": y})
    tree = liketree.fit(table, "gaussian", "y")
    expected_rules = ["grade = none", "grade in {mild, moderate}", "grade = severe"]
    assert tree.leaves().rule.tolist() == expected_rules
    assert tree.splits().threshold.tolist() == ["none", "moderate"]


@pytest.mark.parametrize("seed", mark_slow_except(range(600, 615), range(600, 604)))
def test_printed_rule_selects_exactly_the_rows_of_its_leaf(seed):
    table, arguments = make_random_design(seed, row_count=400)
    table["number"] *= 1e-6 / 3
    arguments |= {"selection": "test", "penalty": 0} if seed % 2 else {"selection": "none"}
    tree = liketree.fit(table, **arguments).prune(alpha=0)
    leaf_ids = tree.apply(table)
    for leaf in tree.leaves().itertuples():
        conditions = leaf.rule.split(" and ")
        row_mask = np.all(
            [evaluate_condition(table, condition) for condition in conditions], axis=0
        )
        assert (row_mask == (leaf_ids == leaf.node)).all()
        assert row_mask.sum() == leaf.n


def test_leaves_satisfy_minimum_rows_events_and_events_per_arm():
    table = make_trial(row_count=500)
    arguments = {"min_leaf": 12, "min_events": 10, "max_splits": None, "selection": "none"}
    leaves = liketree.fit(table, outcome=SURVIVAL_OUTCOME, treatment="arm", **arguments).leaves()
    assert len(leaves) > 12
    assert leaves.n.min() == 12
    assert leaves.events.min() == 10
    assert leaves[["events[0]", "events[1]"]].min().min() >= 1


def test_growth_obeys_stopping_criteria():
    table = make_trial(row_count=600)

    def grow_splits(**criteria):
        return liketree.fit(table, outcome=SURVIVAL_OUTCOME, selection="none", **criteria).splits()

    default_splits = grow_splits()
    assert len(default_splits) == 10
    assert len(grow_splits(max_splits=2)) == 2
    assert set(grow_splits(max_depth=2).node) <= {1, 2, 3}
    assert grow_splits(min_split=200).n.min() >= 200 > default_splits.n.min()


def test_search_does_not_store_all_partitions_for_many_factors():
    row_count = 20_000
    factor_count = 40
    rng = np.random.default_rng(0)
    factors = pd.DataFrame(rng.integers(10, size=(row_count, factor_count))).add_prefix("x")
    factor_names = list(factors)
    table = factors.assign(y=draw_noise(row_count))
    # Compile the kernels before memory is traced.
    fit_stump(table[:100], categorical=factor_names[:1], split_on=factor_names[:1])
    tracemalloc.start()
    try:
        fit_stump(table, categorical=factor_names, n_jobs=1)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    all_partitions_bytes = factor_count * 511 * row_count / 8  # one bit per candidate and row
    assert peak_bytes < all_partitions_bytes / 2
