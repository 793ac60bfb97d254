"""CART trees compared with the output of R's rpart in tests/reference/rpart.json."""

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import load_reference_table, load_reference_values

# One row is missing a split's variable and all of its surrogates.
pytestmark = pytest.mark.filterwarnings("ignore:.*larger child 1 time")

LIKELIHOOD_BY_RPART_METHOD = {"class": "gini", "exp": "exp"}


@pytest.fixture(
    scope="module", params=load_reference_values("rpart"), ids=lambda case: case["name"]
)
def case(request):
    """Return the arguments and the output of one rpart call."""
    return request.param


@pytest.fixture(scope="module")
def table(case):
    """Return the data of `case`, with the folds that rpart used."""
    data = load_reference_table(case["data"])
    if case["folds"]:
        data["fold"] = np.arange(len(data)) % case["control"]["xval"]
    return data


@pytest.fixture(scope="module")
def tree(case, table):
    """Return the tree fitted with the arguments of `case`."""
    control = case["control"]
    return liketree.fit(
        table,
        LIKELIHOOD_BY_RPART_METHOD[case["method"]],
        case["outcome"],
        split_on=case["split_on"],
        categorical=case["categorical"],
        selection="cp",
        cp=control["cp"],
        folds=case["folds"],
        missing="surrogate",
        min_leaf=control["minbucket"],
        min_split=control["minsplit"],
        min_events=0,
        max_splits=None,
    )


def test_leaf_partition_matches_rpart(case, table, tree):
    leaf_id_pairs = set(zip(tree.apply(table), case["leaf"], strict=True))
    assert len(leaf_id_pairs) == len(set(case["leaf"])) == len(tree.leaves())


def test_split_and_competitor_improvements_match_rpart(case, tree):
    splits = tree.splits().set_index(["n", "variable"]).sort_index()
    competitor_statistics = tree.competitors(top=1).set_index("node").statistic
    for expected in case["splits"]:
        actual = splits.loc[expected["n"], expected["variable"]]
        assert actual.statistic == pytest.approx(expected["improve"], abs=1e-8)
        competitor_statistic = competitor_statistics[actual.node]
        assert competitor_statistic == pytest.approx(expected["runner_up_improve"], abs=1e-8)


def test_predictions_and_risk_match_rpart(case, table, tree):
    expected = pd.DataFrame(case["nodes"]).set_index("node")
    np.testing.assert_allclose(tree.predict(table), expected.yval[case["leaf"]], rtol=1e-8)
    assert tree.risk(table) == pytest.approx(expected.dev[np.unique(case["leaf"])].sum())


@pytest.mark.parametrize("column", ["cp", "n_splits", "rel_error", "xerror", "xstd"])
def test_cp_table_matches_rpart(case, tree, column):
    expected = [row.get(column, np.nan) for row in case["cptable"]]
    np.testing.assert_allclose(tree.cp_table()[column], expected, rtol=0, atol=1e-8)


def test_root_surrogates_match_rpart(case, table, tree):
    assert case["splits"][0]["left_if"] == "<"
    surrogates = tree.surrogates().query("node == 1").head(3)
    for actual, expected in zip(surrogates.itertuples(), case["root_surrogates"], strict=True):
        assert actual.variable == expected["variable"]
        assert actual.agreement == pytest.approx(expected["agreement"])
        assert actual.adjusted_agreement == pytest.approx(expected["adjusted_agreement"])
        if "threshold" in expected:
            # rpart reports a midpoint; liketree reports the largest value below it.
            values = table[actual.variable]
            assert actual.threshold == values[values < expected["threshold"]].max()
            assert ("<=" in actual.left_if) == (expected["left_if"] == "<")
        else:
            assert actual.left_levels == expected["left_levels"]
