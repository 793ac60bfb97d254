"""Aliased columns, divergent coefficients and extreme outcome scales."""

import numpy as np
import pandas as pd
import pytest

import liketree
from exponential import Exponential
from factories import SURVIVAL_OUTCOME, make_trial

parametrize_survival_likelihoods = pytest.mark.parametrize(
    "likelihood", ["cox", Exponential()], ids=["cox", "statsmodels"]
)


def test_fit_drops_aliased_covariate_in_children_after_splitting_on_it():
    table = make_trial(row_count=400)
    table["time"] /= np.exp(2 * table.sex * table.arm)
    arguments = {"treatment": "arm", "adjust": ["sex", "age"], "split_on": ["sex", "marker"]}
    tree = liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, **arguments, selection="none", max_splits=3
    )
    assert tree.splits().variable.tolist() == ["sex", "marker", "marker"]
    assert tree.splits().df.tolist() == [1, 1, 1]
    child_model = liketree.regress(
        table[table.sex == 1], outcome=SURVIVAL_OUTCOME, covariates=["age", "arm"]
    )
    actual = tree.effects().set_index("node").plain_estimate[3]
    assert actual == pytest.approx(child_model.estimate[1])


def test_fit_does_not_split_on_aliased_candidate():
    tree = liketree.fit(
        make_trial(), outcome=SURVIVAL_OUTCOME, adjust="sex", split_on="sex", selection="none"
    )
    assert "no admissible split improves the model" in str(tree)


@parametrize_survival_likelihoods
@pytest.mark.parametrize("statistic", ["wald", "coef"])
def test_search_ranks_candidate_with_divergent_coefficient_last(likelihood, statistic):
    table = make_trial(row_count=200).assign(cured=np.arange(200) < 40)
    table.loc[table.cured, "event"] = 0
    arguments = {"split_on": ["cured", "sex"], "min_events": 0, "statistic": statistic}
    tree = liketree.fit(
        table, likelihood, SURVIVAL_OUTCOME, **arguments, max_splits=1, selection="none"
    )
    assert tree.splits().variable.tolist() == ["sex"]
    last_split = liketree.scan(table, likelihood, SURVIVAL_OUTCOME, **arguments).iloc[-1]
    assert last_split.variable == "cured"
    assert last_split.coef is None
    assert np.isnan(last_split.wald)
    assert last_split.lrt > 20


def test_lrt_equals_supremum_for_monotone_likelihood():
    """The early half fails before any other row, so in the limit each half is its own risk set."""
    table = pd.DataFrame({"time": np.arange(1, 41), "event": 1, "early": np.arange(40) < 20})
    expected = 2 * (np.log(np.arange(1, 41)).sum() - 2 * np.log(np.arange(1, 21)).sum())
    actual = liketree.scan(table, outcome=SURVIVAL_OUTCOME).lrt[0]
    assert actual == pytest.approx(expected, abs=1e-6)


def test_loglik_reaches_supremum_when_covariate_orders_events_perfectly():
    table = pd.DataFrame({"time": np.arange(1, 101), "event": 1, "entry": np.arange(100) // 2})
    model = liketree.regress(
        table.eval("x = -time"), outcome=SURVIVAL_OUTCOME | {"entry": "entry"}, covariates="x"
    )
    assert model.attrs["loglik"] == pytest.approx(0, abs=1e-6)
    assert model.note[0] == "not estimable"


@parametrize_survival_likelihoods
def test_effect_is_not_estimable_for_arm_without_events(likelihood):
    table = make_trial(row_count=200)
    table.loc[(table.sex == 1) & (table.arm == 1), "event"] = 0
    arguments = {"treatment": "arm", "rule": "prognostic", "split_on": "sex", "selection": "none"}
    tree = liketree.fit(table, likelihood, SURVIVAL_OUTCOME, **arguments)
    effects = tree.effects().set_index("node")
    assert effects.estimable.tolist() == [True, True, False]
    assert effects.loc[3, ["estimate", "lower", "upper"]].isna().all()
    assert "not estimable" in str(tree)


def test_treatment_effect_is_estimable_when_covariate_coefficient_diverges():
    table = make_trial().assign(rare=np.arange(300) < 6)
    table.loc[table.rare, "event"] = 0
    tree = liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, treatment="arm", adjust="rare", max_splits=0
    )
    actual = tree.effects()
    expected = liketree.regress(table[~table.rare], outcome=SURVIVAL_OUTCOME, covariates="arm")
    assert actual.coef[0] == pytest.approx(expected.coef[0], abs=1e-7)
    assert actual.se[0] == pytest.approx(expected.se[0], abs=1e-7)


def test_effects_are_not_estimable_in_leaf_without_reference_arm():
    table = make_trial(row_count=300).assign(arm=np.arange(300) % 3)
    table = table[(table.sex == 0) | (table.arm > 0)]
    arguments = {"treatment": "arm", "rule": "joint", "split_on": "sex", "selection": "none"}
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, **arguments)
    assert tree.effects().groupby("node").estimable.sum().tolist() == [2, 2, 0]


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_divergence_detection_is_invariant_to_outcome_scale(scale):
    table = make_trial(interaction=1).eval("y = log(time)")
    arguments = {"treatment": "arm", "split_on": "marker", "statistic": "wald", "selection": "none"}
    expected = liketree.fit(table, "gaussian", "y", **arguments).effects()
    actual = liketree.fit(table.assign(y=table.y * scale), "gaussian", "y", **arguments).effects()
    np.testing.assert_allclose(actual.estimate / scale, expected.estimate, rtol=1e-6)


def test_fit_stops_splitting_when_outcome_is_constant():
    table = make_trial()
    assert liketree.fit(table.assign(y=0.1), "gaussian", "y", selection="none").splits().empty
    tree = liketree.fit(table.assign(y=0.1 + table.sex), "gaussian", "y", selection="none")
    assert tree.splits().variable.tolist() == ["sex"]


def test_stratum_without_events_changes_only_row_counts():
    table = make_trial(prognostic=1)
    table.loc[table.site == "d", "event"] = 0
    arguments = {"strata": "site", "split_on": "marker", "max_splits": 1}
    actual = liketree.fit(table, outcome=SURVIVAL_OUTCOME, **arguments)
    expected = liketree.fit(table[table.site != "d"], outcome=SURVIVAL_OUTCOME, **arguments)
    assert actual.splits().statistic[0] == pytest.approx(expected.splits().statistic[0])
    assert actual.leaves().n.sum() == len(table)
