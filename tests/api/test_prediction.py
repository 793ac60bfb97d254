"""Tests of `Tree.apply` and `Tree.predict`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import liketree
from factories import SURVIVAL_OUTCOME, make_trial

TABLE = make_trial(row_count=500, interaction=2).eval("y = log(time)")
FIT_ARGUMENTS = {"outcome": SURVIVAL_OUTCOME, "treatment": "arm", "adjust": "age", "exclude": "y"}


@pytest.fixture(scope="module")
def tree():
    return liketree.fit(TABLE, **FIT_ARGUMENTS)


def test_apply_routes_value_equal_to_threshold_left(tree):
    threshold = tree.splits().threshold[0]
    rows = pd.DataFrame({"marker": [threshold, np.nextafter(threshold, 9)]}, index=["a", "b"])
    assert tree.apply(rows).to_dict() == {"a": 2, "b": 3}


def test_apply_warns_and_routes_unseen_levels_and_missing_values_to_larger_child():
    table = TABLE.assign(y=TABLE.y + 9 * (TABLE.site == "a"))
    tree = liketree.fit(table, "gaussian", "y", split_on="site")
    with pytest.warns(liketree.DataNotice, match="2 times for 'site'"):
        assert tree.apply(pd.DataFrame({"site": ["a", "new", None]})).tolist() == [2, 3, 3]


def test_predict_per_arm_returns_one_column_per_arm_without_treatment_column(tree):
    per_arm = tree.predict(TABLE.drop(columns="arm"), "rmst", times=2, per_arm=True)
    assert per_arm.columns.tolist() == ["rmst_2[0]", "rmst_2[1]"]
    expected = np.where(TABLE.arm == 1, per_arm["rmst_2[1]"], per_arm["rmst_2[0]"])
    np.testing.assert_allclose(tree.predict(TABLE, "rmst", times=2), expected)
    assert (per_arm["rmst_2[1]"] < per_arm["rmst_2[0]"])[TABLE.marker > 0].all()


def test_gaussian_predictions_and_effects_match_least_squares():
    tree = liketree.fit(TABLE, "gaussian", "y", treatment="arm", adjust="site", split_on="marker")
    table = TABLE.assign(leaf=tree.apply(TABLE))
    pooled_model = smf.ols("y ~ site + arm * C(leaf)", table).fit()
    np.testing.assert_allclose(tree.predict(TABLE), pooled_model.fittedvalues)

    leaf_rows = table[table.leaf == 3]
    leaf_model = smf.ols("y ~ site + arm", leaf_rows).fit()
    actual = tree.effects().set_index("node").loc[3].filter(like="plain_")
    expected = [leaf_model.params.arm, *leaf_model.conf_int().loc["arm"]]
    assert actual.tolist() == pytest.approx(expected)

    regression = liketree.regress(leaf_rows, "gaussian", "y", ["site", "arm"])
    assert regression.term.tolist() == ["site[b]", "site[c]", "site[d]", "arm"]
    np.testing.assert_allclose(regression.p_value, leaf_model.pvalues.iloc[1:])


def test_effects_are_inverted_when_reference_arm_is_swapped(tree):
    actual = liketree.fit(TABLE, **FIT_ARGUMENTS, reference=1).effects()
    assert set(actual.contrast) == {"0 vs 1"}
    np.testing.assert_allclose(actual.estimate, 1 / tree.effects().estimate)


def test_predict_warns_and_returns_nan_for_row_with_missing_covariate(tree):
    with pytest.warns(liketree.DataNotice, match="1 row with a missing covariate"):
        risk = tree.predict(TABLE.head(3).assign(age=[0, np.nan, 1]))
    assert risk.isna().tolist() == [False, True, False]


def test_predict_returns_empty_table_for_empty_input(tree):
    assert tree.predict(TABLE.head(0), "rmst", times=[1, 2]).shape == (0, 2)


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (TABLE.drop(columns="marker"), {}, "Unknown column 'marker'"),
        (TABLE.drop(columns="arm"), {}, "use per_arm=True"),
        (TABLE.assign(arm=5), {}, "row 0, holds 5: the model knows only 0, 1"),
        (TABLE, {"kind": "survival"}, "needs times"),
        (TABLE, {"times": 1}, "takes no times"),
        (TABLE, {"kind": "rmst", "times": 99}, "past the end of follow-up"),
        (TABLE, {"kind": "survival", "times": [-1]}, "at least 0"),
        (TABLE, {"kind": "mean"}, "Available: 'risk'"),
    ],
)
def test_predict_raises_input_error_for_invalid_input(tree, table, arguments, message):
    with pytest.raises(liketree.InputError, match=message):
        tree.predict(table, **arguments)
