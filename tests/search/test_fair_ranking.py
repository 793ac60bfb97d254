"""`ranking="fair"`, which ranks variables by their multiplicity-adjusted statistics."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import liketree
from factories import (
    SURVIVAL_OUTCOME,
    CoxWithoutSweep,
    assert_same_splits,
    make_random_design,
    make_trial,
    mark_slow_except,
)

NULL_VARIABLES = ["binary", "levels", "ordered", "high_cardinality", "continuous", "incomplete"]


def make_null_table(rng, row_count=300):
    """Return `NULL_VARIABLES`, a three-level "arm" and an outcome "y" independent of them."""
    return pd.DataFrame(
        {
            "binary": rng.integers(2, size=row_count),
            "levels": rng.choice(list("abcde"), row_count),
            "ordered": rng.integers(5, size=row_count),
            "high_cardinality": rng.choice([f"s{index}" for index in range(14)], row_count),
            "continuous": rng.normal(size=row_count),
            "incomplete": np.where(rng.random(row_count) < 0.2, np.nan, rng.normal(size=row_count)),
            "y": rng.normal(size=row_count),
            "arm": np.arange(row_count) % 3,
        }
    )


@pytest.mark.parametrize(
    ("treatment", "df"), mark_slow_except([(None, 1), ("arm", 2)], [(None, 1)])
)
def test_adjusted_statistic_has_same_null_distribution_for_every_variable_type(treatment, df):
    rng = np.random.default_rng(0)
    arguments = {"treatment": treatment, "split_on": NULL_VARIABLES, "ranking": "fair"}
    scans = [liketree.scan(make_null_table(rng), "gaussian", "y", **arguments) for _ in range(200)]
    upper_quartile = stats.chi2.isf(0.25, df)
    adjusted_statistics = pd.concat(scans).groupby("variable").merit
    exceedance_rates = adjusted_statistics.agg(lambda values: (values > upper_quartile).mean())
    assert exceedance_rates.between(0.15, 0.36).all(), exceedance_rates
    selection_counts = pd.Series([scan.variable[0] for scan in scans]).value_counts()
    assert selection_counts.between(17, 52).all()


@pytest.mark.parametrize("missing", ["side", "surrogate"])
@pytest.mark.parametrize("seed", mark_slow_except(range(900, 906), [901]))
def test_sweep_matches_brute_force_under_fair_ranking(seed, missing):
    table, arguments = make_random_design(seed)
    arguments |= {"ranking": "fair", "missing": missing, "split_on": arguments["split_on"][:-1]}
    actual = liketree.fit(table, **arguments, selection="none", max_splits=3)
    expected = liketree.fit(table, CoxWithoutSweep, **arguments, selection="none", max_splits=3)
    assert_same_splits(actual, expected)
    full_scan = liketree.scan(table, **arguments)
    assert full_scan.merit.is_monotonic_decreasing
    assert full_scan.left_if[0] == actual.splits().left_if[0]
    assert liketree.scan(table, **arguments, top=2).left_if.equals(full_scan.left_if[:2])


def test_fair_ranking_equals_default_ranking_for_binary_variables():
    rng = np.random.default_rng(1)
    table = make_trial(prognostic=0.7).eval("marker = marker > 0")[["time", "event", "marker"]]
    table = table.join(pd.DataFrame(rng.integers(2, size=(300, 20))).add_prefix("x"))
    actual = liketree.fit(table, outcome=SURVIVAL_OUTCOME, ranking="fair")
    expected = liketree.fit(table, outcome=SURVIVAL_OUTCOME, ranking="statistic")
    pd.testing.assert_frame_equal(actual.splits(grown=True), expected.splits(grown=True))


def test_fair_ranking_lowers_p_value_of_binary_split_among_continuous_competitors():
    null_columns = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3))).add_prefix("x")
    table = make_trial(3).join(null_columns)
    table["time"] /= np.exp(0.4 * table.sex)
    arguments = {"outcome": SURVIVAL_OUTCOME, "adjust": "age", "max_splits": 1}
    default_split, fair_split = (
        liketree.fit(table, **arguments, ranking=ranking).splits(grown=True).iloc[0]
        for ranking in ("statistic", "fair")
    )
    assert fair_split.variable == "sex"
    assert fair_split.p_value < default_split.p_value / 3


def test_fair_ranking_p_values_are_uniform_on_null_data():
    rng = np.random.default_rng(2)
    arguments = {"split_on": ["binary", "levels", "continuous"], "ranking": "fair", "max_splits": 1}
    tables = (make_null_table(rng, row_count=150) for _ in range(150))
    trees = (liketree.fit(table, "gaussian", "y", **arguments) for table in tables)
    p_values = np.array([tree.splits(grown=True).p_value[0] for tree in trees])
    assert 0.12 < (p_values < 0.25).mean() < 0.33


@pytest.mark.parametrize(("likelihood", "statistic"), [("gaussian", "coef"), ("gini", "lrt")])
def test_fair_ranking_raises_input_error_for_statistic_without_p_value(likelihood, statistic):
    with pytest.raises(liketree.InputError, match="ranking='fair'"):
        liketree.fit(make_trial(), likelihood, "sex", statistic=statistic, ranking="fair")
