"""Surrogate splits and competitor splits."""

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    LikelihoodWithoutSweep,
    add_outcome_columns,
    assert_same_splits,
    list_seeds,
    make_random_design,
    make_trial,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*larger child")

SPLIT_VARIABLES = ["marker", "proxy", "band", "sex"]
SURROGATE_ARGUMENTS = {"split_on": SPLIT_VARIABLES, "missing": "surrogate"}


@pytest.fixture(scope="module")
def table():
    """Return a trial in which `proxy` and `band` are noisy functions of the incomplete `marker`."""
    trial = add_outcome_columns(make_trial(prognostic=2, row_count=400))
    rng = np.random.default_rng(2)
    noisy_marker = trial.marker + rng.normal(size=400)
    return trial.assign(
        marker=trial.marker.mask(rng.random(400) < 0.15),
        proxy=(-trial.marker + rng.normal(0, 0.3, 400)).mask(rng.random(400) < 0.1),
        band=np.array(["q", "p", "r"])[np.digitize(noisy_marker, [-0.3, 0.3])],
    )


# "exp" is excluded because it rescales the times using all rows.
@pytest.mark.parametrize("likelihood", sorted(OUTCOME_BY_LIKELIHOOD.keys() - {"exp"}))
def test_scan_scores_variable_on_its_observed_rows(table, likelihood):
    arguments = {
        "likelihood": likelihood,
        "outcome": OUTCOME_BY_LIKELIHOOD[likelihood],
        "adjust": "age",
    }
    actual = liketree.scan(table, **arguments, **SURROGATE_ARGUMENTS).set_index("variable")
    expected = liketree.scan(table.dropna(subset="marker"), **arguments, split_on="marker").iloc[0]
    assert actual.lrt["marker"] == pytest.approx(expected.lrt)


def test_apply_routes_row_by_first_observed_surrogate(table, tmp_path):
    fitted_tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, **SURROGATE_ARGUMENTS, max_splits=1)
    fitted_tree.save(tmp_path / "tree.json")
    tree = liketree.load(tmp_path / "tree.json")
    root_split = tree.splits().iloc[0]
    proxy_split, band_split = tree.surrogates().head(2).itertuples()
    assert root_split.variable == "marker"
    assert proxy_split.left_if == f"proxy > {proxy_split.threshold}"
    assert band_split.variable == "band"

    is_left_by_marker = table.marker <= root_split.threshold
    is_left_by_proxy = table.proxy > proxy_split.threshold
    expected_left_mask = np.select(
        [table.marker.notna(), table.proxy.notna()],
        [is_left_by_marker, is_left_by_proxy],
        table.band.isin(band_split.left_levels),
    )
    assert (tree.apply(table) == 2).tolist() == expected_left_mask.tolist()
    assert root_split.n_left == expected_left_mask.sum()

    agreement_mask = (is_left_by_marker == is_left_by_proxy) & table.proxy.notna()
    assert proxy_split.agreement == pytest.approx(agreement_mask[table.marker.notna()].mean())
    observed_rows = table.dropna(subset="marker")
    assert tree.apply(observed_rows[["marker"]]).equals(tree.apply(observed_rows))

    importance = tree.importance().set_index("variable").importance
    expected_importance = proxy_split.adjusted_agreement * importance["marker"]
    assert importance["proxy"] == pytest.approx(expected_importance)


@pytest.mark.parametrize("seed", list_seeds(18, 3))
def test_sweep_matches_brute_force_and_apply_matches_leaf_sizes_with_surrogates(seed):
    table, arguments = make_random_design(seed)
    options = arguments.pop("options")
    arguments |= {"missing": "surrogate", "selection": "none", "max_splits": 3}
    actual = liketree.fit(table, options=options, **arguments)
    reversed_table = table.iloc[::-1, ::-1]
    expected = liketree.fit(reversed_table, LikelihoodWithoutSweep("cox", **options), **arguments)
    assert_same_splits(actual, expected)
    row_count_by_leaf = actual.leaves().set_index("node").n.to_dict()
    assert actual.apply(table).value_counts().to_dict() == row_count_by_leaf


@pytest.mark.parametrize("selection", ["permutation", "cv", "test", "bootstrap", "1se"])
def test_selection_retains_true_split_with_surrogates(table, selection):
    arguments = SURROGATE_ARGUMENTS | {"selection": selection}
    if selection == "bootstrap":
        arguments["resamples"] = 5
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, **arguments)
    assert tree.splits().variable[0] == "marker"
    assert "or missing" not in str(tree)


def test_competitors_equal_scan_of_node_rows(table):
    arguments = {"outcome": SURVIVAL_OUTCOME, "split_on": SPLIT_VARIABLES, "adjust": "age"}
    tree = liketree.fit(table, **arguments, selection="none", max_splits=1)
    leaf_scan = liketree.scan(table[tree.apply(table) == 3], **arguments)
    pd.testing.assert_frame_equal(tree.competitors(3, top=None).drop(columns="node"), leaf_scan)
    root_scan = liketree.scan(table, **arguments)
    assert tree.competitors(top=2).variable.tolist() == root_scan.variable[1:3].tolist()


def test_loaded_tree_requires_data_or_fit_option_for_cart_tables(table, tmp_path):
    arguments = {"outcome": SURVIVAL_OUTCOME, "split_on": SPLIT_VARIABLES, "adjust": "age"}
    tree = liketree.fit(table, **arguments, selection="none", max_splits=1)
    tree.save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    assert loaded_tree.competitors(data=table).equals(tree.competitors())
    for method, expected_message in [
        (loaded_tree.competitors, "give data="),
        (loaded_tree.surrogates, "missing='surrogate'"),
        (loaded_tree.cp_table, "selection 'cp'"),
    ]:
        with pytest.raises(liketree.InputError, match=expected_message):
            method()
