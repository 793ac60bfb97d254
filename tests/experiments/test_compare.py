"""Tests of `liketree.compare`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import liketree
from factories import (
    SURVIVAL_OUTCOME,
    CoxWithoutSweep,
    assert_same_splits,
    make_random_design,
    make_trial,
    mark_slow_except,
)
from liketree_cox import Cox

TABLE = make_trial(prognostic=1.2)
STATISTICS = ["lrt", "wald", "coef", "score"]


@pytest.fixture(scope="module")
def comparison():
    return liketree.compare(
        TABLE,
        outcome=SURVIVAL_OUTCOME,
        split_on=["marker", "sex", "site"],
        max_splits=8,
        selection="cv",
    )


@pytest.mark.parametrize("likelihood", ["cox", CoxWithoutSweep])
@pytest.mark.parametrize("seed", mark_slow_except(range(40, 43), [42]))
def test_compare_returns_same_trees_as_separate_fits(seed, likelihood):
    table, arguments = make_random_design(seed)
    arguments |= {"split_on": ["count", "binary", "label"], "max_splits": 3, "seed": seed}
    comparison = liketree.compare(table, likelihood, **arguments, holdout=None)
    assert list(comparison.trees) == STATISTICS
    for statistic, actual in comparison.trees.items():
        expected = liketree.fit(table, likelihood, **arguments, statistic=statistic)
        assert_same_splits(actual.prune(alpha=0), expected.prune(alpha=0))
        np.testing.assert_allclose(
            actual.splits(grown=True).p_value, expected.splits(grown=True).p_value, rtol=1e-4
        )


def test_share_fits_at_least_halves_fit_count():
    class FitCountingCox:
        outcome = ("time", "event")
        fit_count = 0

        @liketree.hookimpl
        def fit(self, outcome, design):
            self.fit_count += 1
            return Cox().fit(outcome, design)

    def count_fits(share_fits):
        plugin = FitCountingCox()
        arguments = {"split_on": "marker", "selection": "none", "max_splits": 1, "n_jobs": 1}
        comparison = liketree.compare(
            TABLE, plugin, SURVIVAL_OUTCOME, **arguments, holdout=None, share_fits=share_fits
        )
        assert list(comparison.trees) == STATISTICS[:3]
        assert comparison.summary().reused_fits.any() == share_fits
        return plugin.fit_count

    assert count_fits(share_fits=True) < count_fits(share_fits=False) / 2


def test_agreement_equals_adjusted_rand_index(comparison):
    partitions = [tree.prune(alpha=0).apply(TABLE) for tree in comparison.trees.values()]
    expected = [
        [adjusted_rand_score(first, second) for second in partitions] for first in partitions
    ]
    np.testing.assert_allclose(comparison.agreement(grown=True), expected)
    assert np.min(expected) < 0.95


def test_partings_returns_first_node_with_different_splits(comparison):
    splits = comparison.splits(grown=True).pivot(index="node", columns="tree", values="left_if")
    first_differences = comparison.partings(grown=True)
    assert len(first_differences) > 0
    for row in first_differences.itertuples():
        assert row.node == splits.fillna("").query(f"{row.tree} != {row.other}").index[0]


def test_holdout_gain_is_positive_for_true_split_and_negative_for_false_splits(comparison):
    assert comparison.summary().held_out[0] > 25
    null_comparison = liketree.compare(
        make_trial(1), outcome=SURVIVAL_OUTCOME, adjust="age", selections=["permutation", "none"]
    )
    pruned_gain, unpruned_gain = null_comparison.summary().held_out
    assert unpruned_gain < -20 < pruned_gain <= 0


def test_profile_is_maximal_at_best_threshold_of_each_statistic(comparison):
    for statistic, profile in comparison.profile("marker").groupby("tree"):
        expected = liketree.scan(
            TABLE, outcome=SURVIVAL_OUTCOME, split_on="marker", statistic=statistic
        ).iloc[0]
        actual = profile.loc[profile.statistic.idxmax()]
        assert actual.threshold == expected.threshold
        assert actual.statistic == pytest.approx(expected.statistic)


def test_compare_expands_grid_and_passes_each_selection_its_arguments():
    grid = {
        "likelihoods": ["cox", "weibull"],
        "rules": ["joint"],
        "selections": ["cv", "permutation"],
    }
    arguments = {"outcome": SURVIVAL_OUTCOME, "treatment": "arm", "split_on": "sex", "holdout": 2}
    trees = liketree.compare(TABLE, **arguments, **grid, folds=3, level=0.01).trees
    assert list(trees) == ["cox, cv", "cox, permutation", "weibull, cv", "weibull, permutation"]
    assert "3-fold" in str(trees["weibull, cv"])
    assert "level 0.01" in str(trees["cox, permutation"])


def test_compare_reports_full_agreement_for_trees_without_splits():
    comparison = liketree.compare(TABLE.head(30), outcome=SURVIVAL_OUTCOME)
    assert comparison.splits().empty
    assert (comparison.agreement() == 1).all(axis=None)
    assert "The final trees are identical" in str(comparison)
    assert comparison.summary().parts_at.equals(pd.Series([pd.NA] * 4, dtype="Int64"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"statistics": ["lrt", "wlad"]}, "Did you mean 'wald'"),
        ({"statistics": ["lrt", "lrt"]}, "must not contain duplicates"),
        ({"statistics": []}, "at least one"),
        ({"statistics": ["lrt"], "statistic": "wald"}, "not both"),
        ({"selections": ["none", "cv"], "resamples": 5}, "resamples applies"),
        ({"ajust": "age"}, "Did you mean 'adjust'"),
        ({"holdout": 1}, "holdout must be"),
        ({"holdout": 999, "statistics": "lrt"}, "number of rows, 300; got 999"),
    ],
)
def test_compare_raises_input_error_for_invalid_argument(arguments, message):
    with pytest.raises(liketree.InputError, match=message):
        liketree.compare(TABLE, outcome=SURVIVAL_OUTCOME, **arguments)
