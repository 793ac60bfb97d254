"""Selection of the final tree by permutation test, cross-validation, test set and bootstrap."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import liketree
from factories import SURVIVAL_OUTCOME, CoxWithoutSweep, make_trial, mark_slow_except
from liketree.selection.sequential_monte_carlo import compute_sequential_p_value

MODEL_ARGUMENTS = {"outcome": SURVIVAL_OUTCOME, "treatment": "arm", "adjust": "age"}


def count_rejections(tables, **arguments):
    """Count the `tables` whose root split is significant at level 0.2."""
    trees = (liketree.fit(table, **arguments, max_splits=1, level=0.2) for table in tables)
    return sum(len(tree.splits()) for tree in trees)


@pytest.mark.parametrize("selection", ["permutation", "cv", "test", "bootstrap"])
@pytest.mark.parametrize("statistic", mark_slow_except(["lrt", "wald", "coef", "score"], ["lrt"]))
def test_selection_retains_strong_interaction_and_no_null_split(selection, statistic):
    arguments = MODEL_ARGUMENTS | {"statistic": statistic, "max_splits": 3, "min_leaf": 60}
    arguments["selection"] = selection
    if selection == "bootstrap":
        arguments["resamples"] = 20
    splits = liketree.fit(make_trial(1, row_count=600, interaction=2), **arguments).splits()
    assert splits.variable.tolist() == ["marker"]
    assert splits.p_value.isna()[0] == (selection != "permutation")
    null_tree = liketree.fit(make_trial(1, row_count=600), **arguments)
    assert "No subgroup found. The best candidate was" in str(null_tree)


def test_p_value_approximates_chi_square_p_value_for_single_candidate():
    tree = liketree.fit(make_trial(6), outcome=SURVIVAL_OUTCOME, split_on="sex").prune(alpha=0)
    chi_square_p_value = chi2.sf(tree.splits().statistic[0], 1)
    assert chi_square_p_value <= tree.splits().p_value[0] < chi_square_p_value + 0.2


def test_type_one_error_is_near_level():
    tables = (make_trial(seed, row_count=120) for seed in range(150))
    assert 15 <= count_rejections(tables, **MODEL_ARGUMENTS) <= 42


def test_type_one_error_is_near_level_for_factor_ordered_by_outcome():
    site = pd.Categorical(np.arange(200) % 20)
    tables = (
        pd.DataFrame({"site": site, "y": np.random.default_rng(seed).normal(size=200)})
        for seed in range(50)
    )
    assert 3 <= count_rejections(tables, likelihood="gaussian", outcome="y") <= 17


@pytest.mark.parametrize("likelihood", ["cox", CoxWithoutSweep])
def test_type_one_error_is_controlled_for_inflated_statistic(likelihood):
    """Weights of 8 that are not frequencies make every statistic eight times too large."""
    tables = (make_trial(seed, row_count=100).assign(w=8) for seed in range(20))
    arguments = {"outcome": SURVIVAL_OUTCOME, "weights": "w", "split_on": ["sex", "site"]}
    assert count_rejections(tables, likelihood=likelihood, **arguments) <= 8


def test_selection_reports_no_interaction_for_strongly_prognostic_marker():
    """Noncollapsibility attenuates the hazard ratio in the marker's upper range."""
    table = make_trial(row_count=3000).assign(event=1)
    log_hazard = 1.5 * table.arm + 4 * table.marker.clip(0)
    table["time"] = np.random.default_rng(1).exponential(np.exp(-log_hazard))
    tree = liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, treatment="arm", split_on="marker", max_splits=1
    )
    assert tree.pruning_path().alpha[1] > chi2.isf(1e-7, 1)
    assert tree.splits().empty


def test_child_node_is_tested_at_its_row_fraction_of_half_the_level():
    table = make_trial(9, row_count=600, prognostic=2).eval("high = marker > 0")
    table["time"] /= np.exp(0.45 * table.sex * table.high)
    arguments = {
        "outcome": SURVIVAL_OUTCOME,
        "adjust": "age",
        "split_on": ["high", "sex"],
        "max_splits": 2,
    }
    child_split = liketree.fit(table, **arguments).prune(alpha=0).splits().iloc[1]
    critical_level = child_split.p_value * 2 * len(table) / child_split.n
    assert len(liketree.fit(table, **arguments, level=critical_level / 2).splits()) == 1
    assert len(liketree.fit(table, **arguments, level=critical_level * 2).splits()) == 2


@pytest.mark.parametrize(
    ("exceedance_rate", "min_replicate_count", "max_replicate_count"),
    [(0.5, 24, 99), (0.05, 999, 999), (0.0, 100, 199)],
)
def test_sequential_sampling_stops_early_only_far_from_level(
    exceedance_rate, min_replicate_count, max_replicate_count
):
    replicate_indices = []

    def count_exceedances(batch):
        replicate_indices.extend(batch)
        return round(batch.stop * exceedance_rate) - round(batch.start * exceedance_rate)

    actual = compute_sequential_p_value(count_exceedances, 0.05, 20)
    assert actual == pytest.approx(exceedance_rate, abs=0.03)
    assert replicate_indices == list(range(len(replicate_indices)))
    assert min_replicate_count <= len(replicate_indices) <= max_replicate_count


def test_holdout_selection_recomputes_statistic_on_test_table():
    training_table = make_trial(0, prognostic=1)
    test_table = make_trial(1, prognostic=1)
    tree = liketree.fit(
        training_table, outcome=SURVIVAL_OUTCOME, selection="test", test=test_table, max_splits=1
    )
    split = tree.splits().iloc[0]
    test_table = test_table.assign(is_right=test_table[split.variable] > split.threshold)
    test_lrt = liketree.scan(test_table, outcome=SURVIVAL_OUTCOME, split_on="is_right").lrt[0]
    assert tree.pruning_path().merit.tolist() == pytest.approx([test_lrt - 4, 0])
    assert split.n == len(training_table)


def test_holdout_statistic_is_zero_for_node_with_too_few_events():
    test_table = make_trial(1, prognostic=3).query("event == 1").head(8)
    arguments = {"outcome": SURVIVAL_OUTCOME, "adjust": ["age", "sex"], "max_splits": 1}
    tree = liketree.fit(make_trial(prognostic=3), **arguments, selection="test", test=test_table)
    assert tree.pruning_path().merit[0] == -4


def test_default_penalty_is_chi_square_quantile_for_two_degrees_of_freedom():
    table = make_trial(interaction=2).eval("arm = arm + arm * sex")
    arguments = MODEL_ARGUMENTS | {"selection": "cv", "max_splits": 1}
    unpenalized_goodness = liketree.fit(table, **arguments, penalty=0).pruning_path().merit[0]
    penalized_goodness = liketree.fit(table, **arguments).pruning_path().merit[0]
    assert unpenalized_goodness - penalized_goodness == pytest.approx(chi2.isf(0.05, 2))


def test_bootstrap_removes_most_optimism_on_null_data():
    arguments = {"selection": "bootstrap", "resamples": 40, "penalty": 0, "max_splits": 5}
    tree = liketree.fit(make_trial(2), outcome=SURVIVAL_OUTCOME, exclude="age", **arguments)
    assert tree.pruning_path().merit[0] < tree.prune(alpha=0).splits().statistic.sum() / 3


def test_selection_detects_interaction_in_matched_pairs():
    table = make_trial(row_count=400).assign(pair=np.arange(400) // 2, arm=np.arange(400) % 2)
    table["sex"] = table.pair % 2
    table["time"] /= np.exp(3 * table.sex * table.arm)
    tree = liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, treatment="arm", strata="pair", split_on="sex"
    )
    assert tree.splits().variable.tolist() == ["sex"]


@pytest.mark.parametrize("seed", range(8))
def test_gini_p_value_is_at_least_multiplier_bootstrap_p_value_with_covariates(seed):
    table = make_trial(seed, prognostic=1.5)
    table["early"] = table.time < table.time.median()
    arguments = {"likelihood": "gini", "outcome": "early", "adjust": "age"}
    score_statistic = liketree.scan(table, **arguments, split_on="sex").score[0]
    null_tree = liketree.fit(table, **arguments, split_on="sex")
    assert null_tree.splits(grown=True).p_value[0] >= chi2.sf(score_statistic, 1) - 1e-9
    assert liketree.fit(table, **arguments, split_on="marker").splits().p_value[0] == 1 / 150
