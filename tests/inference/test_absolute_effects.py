"""Tests of the absolute treatment effects that `Tree.benefit` returns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.duration.survfunc import SurvfuncRight

import liketree
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    make_random_design,
    make_trial,
)

TABLE = add_outcome_columns(make_trial(row_count=800, interaction=-1.5))
FIT_ARGUMENTS = {"treatment": "arm", "adjust": "age", "split_on": "marker", "max_splits": 1}
CRITICAL_VALUE = 1.959964


def fit_cox_tree(table, **arguments):
    return liketree.fit(table, outcome=SURVIVAL_OUTCOME, **FIT_ARGUMENTS, **arguments)


def estimate_kaplan_meier(rows, time):
    """Return the survival probability at `time` and its Greenwood standard error."""
    curve = SurvfuncRight(rows.time, rows.event)
    index = curve.surv_times.searchsorted(time) - 1
    return curve.surv_prob[index], curve.surv_prob_se[index]


@pytest.fixture(scope="module")
def tree():
    return fit_cox_tree(TABLE)


@pytest.mark.parametrize("measure", ["survival", "rmst"])
def test_root_benefit_equals_mean_difference_of_per_arm_predictions(tree, measure):
    predictions = tree.prune(n_splits=0).predict(TABLE, measure, times=1.5, per_arm=True)
    reference_mean, treated_mean = predictions.mean()
    root_benefit = tree.benefit(1.5).query("node == 1").set_index("measure")
    actual = root_benefit.loc[measure, ["reference", "treated", "estimate"]].tolist()
    assert actual == pytest.approx([reference_mean, treated_mean, treated_mean - reference_mean])


def test_benefit_equals_weighted_mean_of_predictions_for_large_stratified_sample():
    table = make_trial(row_count=2500)
    table["w"] = 1 + (table.site == "a")
    tree = fit_cox_tree(table, strata="sex", weights="w")
    predictions = tree.predict(table, "rmst", times=2, per_arm=True)
    expected = np.average(predictions, axis=0, weights=table.w)
    actual = tree.benefit(2).loc[1, ["reference", "treated"]].tolist()
    assert actual == pytest.approx(expected, rel=1e-9)


def test_kaplan_meier_difference_has_greenwood_confidence_interval(tree):
    reference_survival, reference_se = estimate_kaplan_meier(TABLE[TABLE.arm == 0], 1.5)
    treated_survival, treated_se = estimate_kaplan_meier(TABLE[TABLE.arm == 1], 1.5)
    difference = treated_survival - reference_survival
    half_width = CRITICAL_VALUE * np.hypot(reference_se, treated_se)
    actual = tree.benefit(1.5).iloc[0]
    assert actual.km_estimate == pytest.approx(difference)
    assert actual.km_upper == pytest.approx(difference + half_width)


def test_restricted_mean_equals_mean_of_truncated_times_without_censoring():
    table = TABLE.assign(event=1)
    actual = fit_cox_tree(table).benefit(1).iloc[1]
    times_by_arm = table.time.clip(upper=1).groupby(table.arm)
    half_width = CRITICAL_VALUE * np.sqrt((times_by_arm.var(ddof=0) / times_by_arm.size()).sum())
    assert actual.km_estimate == pytest.approx(times_by_arm.mean().diff()[1])
    assert actual.km_upper - actual.km_estimate == pytest.approx(half_width)


def test_confounding_biases_kaplan_meier_difference_but_not_adjusted_benefit():
    table = make_trial(row_count=3000)
    table["arm"] = (table.age + table.marker / 2 > 0).astype(int)
    benefit = fit_cox_tree(table).benefit(1).iloc[0]
    assert benefit.km_upper < -0.1 < benefit.lower < 0 < benefit.upper


def test_benefit_uses_corrected_effect_after_false_split():
    tree = fit_cox_tree(make_trial(2), selection="none")
    benefit = tree.benefit(1).query("measure == 'survival'").set_index("node")
    hazard_ratios = np.log(benefit.treated) / np.log(benefit.reference)
    np.testing.assert_allclose(hazard_ratios, tree.effects().estimate, rtol=0.1)
    assert benefit.correction.tolist() == ["none", "conditional", "conditional"]


def test_gaussian_benefit_equals_effect():
    tree = liketree.fit(TABLE, "gaussian", "y", **FIT_ARGUMENTS)
    columns = ["estimate", "lower", "upper"]
    np.testing.assert_allclose(tree.benefit()[columns], tree.effects()[columns])


def test_binomial_benefit_equals_standardized_risk_difference():
    model = smf.logit("response ~ age + arm", TABLE).fit(disp=0)
    expected = (model.predict(TABLE.assign(arm=1)) - model.predict(TABLE.assign(arm=0))).mean()
    actual = liketree.fit(TABLE, "binomial", "response", **FIT_ARGUMENTS).benefit().iloc[0]
    assert actual.measure == "probability"
    assert actual.estimate == pytest.approx(expected)


@pytest.mark.parametrize(
    "likelihood", sorted(OUTCOME_BY_LIKELIHOOD.keys() - {"gini", "multinomial"})
)
def test_benefit_is_largest_in_responding_subgroup(likelihood):
    outcome = OUTCOME_BY_LIKELIHOOD[likelihood]
    tree = liketree.fit(TABLE.eval("marker = marker > 0"), likelihood, outcome, **FIT_ARGUMENTS)
    times = 1 if outcome == SURVIVAL_OUTCOME else None
    benefit = tree.benefit(times).groupby("node").head(1)
    root_benefit, left_benefit, right_benefit = benefit.estimate.fillna(benefit.km_estimate).abs()
    assert right_benefit > root_benefit > left_benefit


@pytest.mark.parametrize("seed", range(1, 12, 3))
def test_benefit_interval_contains_estimate_for_random_design(seed):
    table, arguments = make_random_design(seed, row_count=300)
    tree = liketree.fit(table, **arguments, selection="none", max_splits=2)
    benefit = tree.benefit(table.time.median()).dropna()
    assert len(benefit) > 2
    assert ((benefit.lower < benefit.estimate) & (benefit.estimate < benefit.upper)).all()


def test_benefit_requires_data_for_loaded_tree(tree, tmp_path):
    tree.save(tmp_path / "tree.json", curves=False)
    loaded_tree = liketree.load(tmp_path / "tree.json")
    with pytest.raises(liketree.InputError, match="data="):
        loaded_tree.benefit(1)
    pd.testing.assert_frame_equal(loaded_tree.benefit(1, data=TABLE), tree.benefit(1))


@pytest.mark.parametrize(
    ("likelihood", "treatment", "times", "message"),
    [
        ("cox", None, 1, "needs a tree with a treatment"),
        ("cox", "arm", None, "needs times"),
        ("cox", "arm", 99, "past the end of follow-up"),
        ("gaussian", "arm", 1, "times applies only"),
        ("multinomial", "arm", None, "non-categorical outcome"),
    ],
)
def test_benefit_raises_input_error_when_undefined(likelihood, treatment, times, message):
    tree = liketree.fit(
        TABLE, likelihood, OUTCOME_BY_LIKELIHOOD[likelihood], treatment=treatment, split_on="sex"
    )
    with pytest.raises(liketree.InputError, match=message):
        tree.benefit(times)
