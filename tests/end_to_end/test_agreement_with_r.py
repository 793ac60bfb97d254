"""Splits, fits and predictions compared with the values from R in tests/reference."""

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import LikelihoodWithoutSweep, load_reference_table, load_reference_values
from liketree_cox import timeline
from liketree_nph import Concordance, WeightedCox
from liketree_nph.weights import compute_event_weights

SEARCH_PARAMETERS = [
    "outcome",
    "treatment",
    "adjust",
    "split_on",
    "categorical",
    "strata",
    "weights",
    "options",
    "min_leaf",
]
MEDIAN_COLUMNS = ["median", "median_lower", "median_upper"]

# Trees with one prespecified split, so that R can fit the same model.
FIXED_SPLIT_CASES = {
    "delayed_entry": {
        "data": "mgus2",
        "condition": "hgb > 12.2",
        "prediction_indices": [0, 1, 2, 3],
        "arguments": {
            "outcome": {"time": "exit", "event": "death", "entry": "entry"},
            "adjust": "sex",
        },
    },
    "weights": {
        "data": "lung",
        "condition": "ph_ecog > 1",
        "prediction_indices": [0, 1, 2, 3],
        "arguments": {
            "outcome": {"time": "quarter", "event": "status"},
            "adjust": "age",
            "weights": "w",
        },
    },
    "strata": {
        "data": "veteran",
        "condition": "karno > 60",
        "prediction_indices": [0, 19, 49, 129],
        "arguments": {
            "outcome": {"time": "time", "event": "status"},
            "adjust": "age",
            "treatment": "trt",
            "strata": "celltype",
        },
    },
}


def parametrize_cases(reference_name, kinds=None):
    """Parametrize `case` over a reference file's cases, optionally only those of `kinds`."""
    cases = load_reference_values(reference_name)
    if kinds is not None:
        cases = [case for case in cases if case["kind"] in kinds]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def get_search_arguments(case):
    return {name: case[name] for name in SEARCH_PARAMETERS}


def assert_same_partition(actual, expected):
    assert actual.n_left == expected["n_left"]
    if "threshold" in expected:
        assert actual.threshold == expected["threshold"]
    else:
        assert actual.left_levels == expected["left_levels"]


def create_pseudo_likelihood(case):
    """Return the plugin that corresponds to a case of R's coxphw or concreg."""
    truncate = case["options"]["trunc_weights"]
    if case["kind"] == "coxphw":
        return WeightedCox(truncate=truncate)
    return Concordance(truncate=truncate, npar=bool(case["options"].get("npar")))


def fit_fixed_split(case_name):
    """Return the tree of a case in `FIXED_SPLIT_CASES` and the rows that R predicted."""
    case = FIXED_SPLIT_CASES[case_name]
    table = load_reference_table(case["data"]).eval(f"leaf = {case['condition']}")
    tree = liketree.fit(table, **case["arguments"], split_on="leaf", selection="none")
    return tree, table.iloc[case["prediction_indices"]]


@parametrize_cases("scans")
@pytest.mark.parametrize("search", ["sweep", "brute_force"])
def test_scan_matches_r_for_every_variable(case, search):
    arguments = get_search_arguments(case)
    likelihood = case["likelihood"]
    if search == "brute_force":
        likelihood = LikelihoodWithoutSweep(likelihood, **arguments.pop("options"))
    scan = liketree.scan(load_reference_table(case["data"]), likelihood, **arguments)
    expected_splits = [split for split in case["expected"] if split.get("admissible", True)]
    assert sorted(scan.variable) == sorted(split["variable"] for split in expected_splits)
    assert scan.statistic.is_monotonic_decreasing
    for expected in expected_splits:
        actual = scan.set_index("variable").loc[expected["variable"]]
        assert_same_partition(actual, expected)
        assert actual.df == expected["df"]
        assert actual.lrt == pytest.approx(expected["lrt"], abs=1e-6)
        if expected["monotone"]:
            assert np.isnan(actual.wald)
            assert actual.coef is None
        else:
            assert actual.wald == pytest.approx(expected["wald"], abs=1e-5)
            assert actual.coef == pytest.approx(expected["coef"], abs=1e-5)
        if expected["score"] is not None:
            assert actual.score == pytest.approx(expected["score"], abs=1e-5)


@parametrize_cases("trees")
def test_unpruned_tree_and_pruning_path_match_r(case):
    tree = liketree.fit(
        load_reference_table(case["data"]),
        case["likelihood"],
        **get_search_arguments(case),
        max_splits=case["max_splits"],
        selection="none",
    )
    for actual, expected in zip(tree.splits().itertuples(), case["splits"], strict=True):
        assert actual.node == expected["node"]
        assert actual.variable == expected["variable"]
        assert actual.n == expected["n"]
        assert_same_partition(actual, expected)
        assert actual.statistic == pytest.approx(expected["lrt"], abs=1e-6)
    expected_path = [[step["alpha"], step["n_splits"]] for step in case["pruning_path"]]
    np.testing.assert_allclose(tree.pruning_path(), expected_path, rtol=0, atol=1e-6)


@parametrize_cases("fits", kinds=["coxph"])
def test_cox_regression_matches_coxph(case):
    table = load_reference_table(case["data"])
    actual = liketree.regress(
        table, "cox", case["outcome"], case["covariates"], options=case["options"]
    )
    expected = case["expected"]
    assert actual.term.tolist() == case["covariates"]
    np.testing.assert_allclose(actual.coef, expected["coef"], rtol=1e-6)
    np.testing.assert_allclose(actual.se, expected["se"], rtol=1e-6)
    assert actual.attrs["loglik"] == pytest.approx(expected["loglik"], abs=1e-6)
    assert actual.attrs["loglik_null"] == pytest.approx(expected["loglik_null"], abs=1e-6)


@parametrize_cases("fits", kinds=["coxph"])
def test_proportional_hazards_test_matches_cox_zph(case):
    table = load_reference_table(case["data"]).assign(constant=0)
    covariates = case["covariates"]
    arguments = {"outcome": case["outcome"], "options": case["options"]}
    tree = liketree.fit(table, **arguments, adjust=covariates, split_on="constant")
    model = liketree.regress(table, "cox", **arguments, covariates=covariates)
    expected = [[test["chisq"], test["df"], test["p"]] for test in case["expected"]["zph"]]
    for actual in (tree.assumptions(), pd.DataFrame(model.attrs["assumptions"])):
        assert actual.term.tolist() == [*covariates, "(global)"]
        np.testing.assert_allclose(actual[["statistic", "df", "p_value"]], expected, rtol=1e-5)


@parametrize_cases("fits", kinds=["coxphw", "concreg"])
def test_pseudo_likelihood_regression_matches_coxphw_and_concreg(case):
    table = load_reference_table(case["data"])
    plugin = create_pseudo_likelihood(case)
    actual = liketree.regress(table, plugin, case["outcome"], case["covariates"])
    expected = case["expected"]
    np.testing.assert_allclose(actual.coef, expected["coef"], rtol=1e-6)
    np.testing.assert_allclose(actual.se, expected["se"], rtol=1e-6)

    outcome = {role: table[column].to_numpy(float) for role, column in case["outcome"].items()}
    fit = plugin.fit(outcome, table[case["covariates"]].to_numpy(float))
    assert fit.coef @ np.linalg.solve(fit.cov, fit.coef) == pytest.approx(expected["wald"])
    if "event_weights" in expected:
        risk_sets = timeline(outcome, None, None, False)
        is_pairwise = np.bool_(case["kind"] == "concreg")
        row_weights = compute_event_weights(
            risk_sets, risk_sets.weights, is_pairwise, plugin.truncate
        )
        weight_by_time = pd.Series(row_weights).groupby(outcome["time"]).max()
        ratios = weight_by_time[expected["event_times"]] / expected["event_weights"]
        # The weights of coxphw are compared up to a constant factor.
        np.testing.assert_allclose(ratios, 1 if is_pairwise else ratios.iloc[0])


@parametrize_cases("fits", kinds=["kaplan_meier"])
def test_kaplan_meier_medians_match_r(case):
    table = load_reference_table(case["data"])
    tree = liketree.fit(
        table, outcome=case["outcome"], split_on=case["covariates"], selection="none"
    )
    actual = tree.leaves()[["n", "events", *MEDIAN_COLUMNS]]
    expected = [
        [group[key] for key in ("n", "events", "median", "lower", "upper")]
        for group in case["expected"]
    ]
    np.testing.assert_array_equal(actual, np.array(expected, float))


@pytest.mark.parametrize("case_name", FIXED_SPLIT_CASES)
def test_predictions_match_r(case_name):
    tree, rows = fit_fixed_split(case_name)
    expected = load_reference_values("predictions")[case_name]
    np.testing.assert_allclose(tree.predict(rows), expected["risk"], rtol=1e-6)
    for kind in ("survival", "rmst"):
        actual = tree.predict(rows, kind, times=expected["times"])
        np.testing.assert_allclose(actual, expected[kind], rtol=1e-6)


@pytest.mark.parametrize("case_name", FIXED_SPLIT_CASES)
def test_proportional_hazards_test_matches_cox_zph_for_split_model(case_name):
    tree, _ = fit_fixed_split(case_name)
    actual = tree.assumptions()
    expected_statistics = load_reference_values("zph")[case_name]
    for model, expected in zip(["root", "split"], expected_statistics, strict=True):
        np.testing.assert_allclose(actual.statistic[actual.model == model], expected, rtol=1e-6)


@pytest.mark.parametrize("case_name", ["delayed_entry", "weights"])
def test_leaf_curves_match_r_with_delayed_entry_or_weights(case_name):
    tree, _ = fit_fixed_split(case_name)
    expected_curves = load_reference_values("predictions")[case_name]["curves"]
    for leaf_id, expected in zip([2, 3], expected_curves, strict=True):
        actual = tree.curves().query(f"node == {leaf_id}")
        for column in ("time", "estimate", "lower", "upper", "at_risk"):
            np.testing.assert_allclose(actual[column], np.array(expected[column], float), rtol=1e-7)
        medians = tree.leaves().set_index("node").loc[leaf_id, MEDIAN_COLUMNS]
        np.testing.assert_array_equal(medians.astype(float), np.array(expected["median"], float))
