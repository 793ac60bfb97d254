"""Properties shared by the bundled non-Cox likelihoods, followed by tests of each likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import quad

import liketree
from factories import (
    NON_COX_LIKELIHOODS,
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    load_reference_table,
    make_trial,
)
from liketree_glm import NegativeBinomial

TABLE = add_outcome_columns(make_trial(prognostic=1.5, row_count=400)).assign(
    high=lambda table: (table.marker > 0).astype(int)
)
SINGLE_SPLIT = {"split_on": "high", "selection": "none"}


def parametrize_likelihoods(default_names=NON_COX_LIKELIHOODS):
    """Parametrize over the likelihoods, and mark those outside `default_names` as slow."""
    parameters = [
        pytest.param(name, marks=[] if name in default_names else [pytest.mark.slow])
        for name in NON_COX_LIKELIHOODS
    ]
    return pytest.mark.parametrize("likelihood", parameters)


def fit_tree(likelihood, table=TABLE, **arguments):
    arguments.setdefault("outcome", OUTCOME_BY_LIKELIHOOD[likelihood])
    return liketree.fit(table, likelihood, **arguments)


@parametrize_likelihoods(["gaussian", "binomial", "gini", "weibull", "exp", "weighted_cox"])
def test_default_selection_recovers_prognostic_and_interaction_splits(likelihood):
    arguments = {"split_on": ["marker", "sex", "site"], "adjust": "age"}
    interaction_table = add_outcome_columns(make_trial(interaction=2.5, row_count=700))
    prognostic_tree = fit_tree(likelihood, **arguments)
    interaction_tree = fit_tree(likelihood, interaction_table, treatment="arm", **arguments)
    for tree in (prognostic_tree, interaction_tree):
        assert tree.splits().variable[0] == "marker"
        assert tree.splits().threshold[0] == pytest.approx(0, abs=0.25)


@parametrize_likelihoods(["gaussian", "poisson", "multinomial", "weibull"])
def test_loaded_tree_prints_plots_and_predicts_like_original(likelihood, tmp_path):
    tree = fit_tree(likelihood, treatment="arm", rule="joint", **SINGLE_SPLIT)
    tree.save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    assert str(loaded_tree) == str(tree)
    assert loaded_tree.predict(TABLE, per_arm=True).equals(tree.predict(TABLE, per_arm=True))
    assert loaded_tree.risk(TABLE) == tree.risk(TABLE)
    assert [axes.has_data() for axes in loaded_tree.plot().axes[1:]] == [True, True]
    for suffix in ("dot", "graphml", "csv"):
        output_path = tmp_path / f"tree.{suffix}"
        loaded_tree.render(output_path)
        assert "high" in output_path.read_text()


@parametrize_likelihoods()
def test_predict_returns_constant_for_tree_without_splits(likelihood, tmp_path):
    fit_tree(likelihood, max_splits=0).save(tmp_path / "tree.json")
    tree = liketree.load(tmp_path / "tree.json")
    assert len(tree.predict(TABLE.assign(years=1)).drop_duplicates()) == 1
    assert tree.risk(TABLE, relative=True) == pytest.approx(1)


@parametrize_likelihoods()
def test_integer_weights_equal_repeated_rows(likelihood):
    frequencies = np.random.default_rng(0).integers(1, 4, len(TABLE))
    weighted_table = TABLE.assign(weight=frequencies)
    repeated_table = TABLE.loc[TABLE.index.repeat(frequencies)]
    actual = fit_tree(likelihood, weighted_table, weights="weight", adjust="age", **SINGLE_SPLIT)
    expected = fit_tree(likelihood, repeated_table, adjust="age", **SINGLE_SPLIT)
    assert actual.splits().statistic[0] == pytest.approx(expected.splits().statistic[0])
    np.testing.assert_allclose(
        actual.effects()[["coef", "se"]], expected.effects()[["coef", "se"]], rtol=1e-6
    )
    np.testing.assert_allclose(
        actual.predict(TABLE, "linear"), expected.predict(TABLE, "linear"), rtol=1e-6
    )


@parametrize_likelihoods()
@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_statistic_and_risk_are_invariant_to_covariate_scale(likelihood, scale):
    unscaled_table = TABLE.assign(age=TABLE.age + 50)
    scaled_table = TABLE.assign(age=(TABLE.age + 50) * scale)
    expected = fit_tree(likelihood, unscaled_table, adjust="age", **SINGLE_SPLIT)
    actual = fit_tree(likelihood, scaled_table, adjust="age", **SINGLE_SPLIT)
    assert actual.splits().statistic[0] == pytest.approx(expected.splits().statistic[0])
    assert actual.risk(scaled_table) == pytest.approx(expected.risk(unscaled_table))


@pytest.mark.parametrize(
    ("likelihood", "invalid_columns", "expected_message"),
    [
        ("binomial", {"response": TABLE.response + 1}, "Set event_value"),
        ("binomial", {"response": 1}, "Every row used has the event"),
        ("poisson", {"visits": TABLE.visits + 0.5}, "row 0, holds .*a count must be"),
        ("negbin", {"visits": -TABLE.visits}, "a count must be"),
        ("poisson", {"visits": 0}, "no events in 'visits'"),
        (
            "poisson",
            {"years": TABLE.years.mask(TABLE.index == 7, 0)},
            "row 7, holds 0: the exposure",
        ),
        ("multinomial", {"stage": "late"}, "only one class"),
        ("multinomial", {"stage": TABLE.index % 21}, "at most 20 classes; got 21"),
        ("gini", {"stage": TABLE.y}, "400 levels in 400 rows"),
        ("gini", {"stage": TABLE.stage.mask(TABLE.index == 3, "Late")}, "elsewhere it is spelled"),
        *(
            (name, {"time": TABLE.time.mask(TABLE.index == 9, 0)}, "row 9, holds 0: .* above 0")
            for name in ("weibull", "lognormal", "exp")
        ),
        ("weibull", {"time": 3}, "did not converge on these rows"),
    ],
)
def test_fit_raises_input_error_for_invalid_outcome(likelihood, invalid_columns, expected_message):
    with pytest.raises(liketree.InputError, match=expected_message):
        fit_tree(likelihood, TABLE.assign(**invalid_columns), **SINGLE_SPLIT)


def test_binomial_reports_sample_odds_ratio_and_wilson_interval():
    labeled_table = TABLE.assign(response=TABLE.response.map({0: "stable", 1: "relapsed"}))
    tree = fit_tree("binomial", labeled_table, event_value="relapsed", **SINGLE_SPLIT)
    counts = pd.crosstab(TABLE.high, TABLE.response).to_numpy()
    odds = counts[:, 1] / counts[:, 0]
    assert tree.effects().plain_estimate[0] == pytest.approx(odds[1] / odds[0])

    actual_interval = tree.leaves().loc[0, ["proportion_lower", "proportion_upper"]].tolist()
    expected_interval = stats.binomtest(counts[0, 1], counts[0].sum()).proportion_ci(
        method="wilson"
    )
    assert actual_interval == pytest.approx(expected_interval)
    expected_probabilities = TABLE.groupby("high").response.transform("mean")
    np.testing.assert_allclose(tree.predict(TABLE), expected_probabilities)


@pytest.mark.parametrize(
    ("likelihood", "outcome_column"), [("binomial", "response"), ("poisson", "visits")]
)
def test_fit_reports_no_effect_or_interaction_for_arm_without_events(likelihood, outcome_column):
    table = add_outcome_columns(make_trial(row_count=20_000))
    table["marker"] = np.random.default_rng(0).random(len(table))
    table[outcome_column] *= table.arm
    tree = fit_tree(likelihood, table, treatment="arm", split_on="marker")
    assert "not estimable" in str(tree)
    assert "no admissible split improves" in str(tree)


def test_poisson_predicts_rate_and_mean():
    tree = fit_tree("poisson", **SINGLE_SPLIT)
    totals = TABLE.groupby("high")[["visits", "years"]].transform("sum")
    expected_rates = totals.visits / totals.years
    np.testing.assert_allclose(tree.predict(TABLE, "rate"), expected_rates)
    np.testing.assert_allclose(tree.predict(TABLE), expected_rates * TABLE.years)


def test_poisson_mean_prediction_requires_exposure():
    tree = fit_tree("poisson", **SINGLE_SPLIT)
    with pytest.raises(liketree.InputError, match=r"exposure column is missing .* kind='mean'"):
        tree.predict(TABLE[["high"]])
    with pytest.warns(liketree.DataNotice, match="No prediction for 1 row"):
        tree.predict(TABLE.assign(years=TABLE.years.mask(TABLE.index == 0)))


def test_poisson_confidence_interval_widens_with_overdispersion():
    def compute_interval(counts):
        table = pd.DataFrame({"y": counts, "x": 0})
        leaf = liketree.fit(table, "poisson", "y").leaves().iloc[0]
        return [leaf.mean_lower, leaf.mean_upper]

    constant_interval = compute_interval([5] * 40)
    overdispersed_interval = compute_interval([0, 10] * 20)
    assert constant_interval == pytest.approx(stats.chi2.ppf([0.025, 0.975], [400, 402]) / 80)
    assert np.diff(overdispersed_interval)[0] > 2 * np.diff(constant_interval)[0]


@pytest.mark.parametrize(("mean", "size"), [(0.2, 0.5), (5, 2), (300, 0.3), (300, 500), (1e6, 20)])
def test_negbin_loglik_matches_scipy_grid_search_for_small_and_large_counts(mean, size):
    y = np.random.default_rng(0).negative_binomial(size, size / (size + mean), 300)
    size_grid = size * np.exp(np.linspace(-2, 2, 4001))[:, None]
    logliks = stats.nbinom.logpmf(y, size_grid, size_grid / (size_grid + y.mean())).sum(axis=1)
    actual = NegativeBinomial().fit({"y": y.astype(float)}, np.empty((len(y), 0))).loglik
    assert actual == pytest.approx(logliks.max(), abs=1e-4)


def test_negbin_equals_poisson_for_underdispersed_counts():
    table = TABLE.assign(visits=np.random.default_rng(0).binomial(6, 0.4 + 0.2 * TABLE.high))
    statistics = ["lrt", "wald", "score"]
    actual = liketree.scan(table, "negbin", "visits", split_on="marker").iloc[0]
    expected = liketree.scan(table, "poisson", "visits", split_on="marker").iloc[0]
    assert actual[statistics].tolist() == pytest.approx(expected[statistics].tolist())


@pytest.mark.parametrize("likelihood", ["multinomial", "gini"])
def test_classification_output_uses_class_labels(likelihood):
    tree = fit_tree(likelihood, **SINGLE_SPLIT)
    proportions = pd.crosstab(TABLE.high, TABLE.stage, normalize="index")
    modal_classes = proportions.idxmax(axis=1)
    assert tree.classes == ("early", "late", "middle")
    assert tree.leaves()["class"].tolist() == modal_classes.tolist()
    assert tree.predict(TABLE, "class").tolist() == modal_classes[TABLE.high].tolist()
    probabilities = tree.predict(TABLE, "probability")
    np.testing.assert_allclose(probabilities["probability[late]"], proportions.late[TABLE.high])

    effect = tree.effects().iloc[0]
    if likelihood == "gini":
        assert effect.contrast == "node 3 vs node 2, class late"
        assert effect.estimate == pytest.approx(proportions.late.diff()[1])
    else:
        odds = proportions.late / proportions.early
        assert effect.contrast == "node 3 vs node 2, late vs early"
        assert effect.estimate == pytest.approx(odds[1] / odds[0])


def test_gini_score_equals_pearson_chi_square():
    actual = liketree.scan(TABLE, "gini", "stage", split_on="high").iloc[0].score
    expected = stats.chi2_contingency(pd.crosstab(TABLE.high, TABLE.stage)).statistic
    assert actual == pytest.approx(expected)


def test_gini_standard_error_uses_unpooled_leaf_variances():
    responses_by_leaf = TABLE.groupby("high").response
    proportions = responses_by_leaf.mean()
    row_counts = responses_by_leaf.size()
    variances = (proportions * (1 - proportions) + 1 / row_counts) / row_counts
    tree = liketree.fit(TABLE, "gini", "response", **SINGLE_SPLIT)
    assert tree.effects().se[0] == pytest.approx(np.sqrt(variances.sum()))


@pytest.mark.parametrize(
    ("likelihood", "family"), [("weibull", stats.weibull_min), ("lognormal", stats.lognorm)]
)
def test_aft_predictions_match_distribution_fitted_by_scipy(likelihood, family):
    censored_data = stats.CensoredData.right_censored(TABLE.time, TABLE.event == 0)
    distribution = family(*family.fit(censored_data, floc=0))
    tree = fit_tree(likelihood, max_splits=0)
    row = TABLE.head(1)
    horizon = 0.7
    actual = [
        tree.predict(row, "median"),
        tree.predict(row, "mean"),
        tree.predict(row, "survival", times=horizon),
        tree.predict(row, "rmst", times=horizon),
    ]
    expected = [
        distribution.median(),
        distribution.mean(),
        distribution.sf(horizon),
        quad(distribution.sf, 0, horizon)[0],
    ]
    np.testing.assert_allclose(np.ravel(actual), expected, rtol=1e-3)


@pytest.mark.parametrize(
    "likelihood",
    [pytest.param("weibull", marks=pytest.mark.slow), "lognormal", "exp"],
)
def test_cp_table_is_invariant_to_time_unit(likelihood):
    arguments = {"split_on": ["marker", "age"], "selection": "1se"}
    tree_in_days = fit_tree(likelihood, **arguments)
    tree_in_seconds = fit_tree(likelihood, TABLE.assign(time=TABLE.time * 86400), **arguments)
    np.testing.assert_allclose(tree_in_days.cp_table(), tree_in_seconds.cp_table(), atol=1e-6)


def test_exp_is_invariant_to_splitting_follow_up_into_episodes():
    cut_times = TABLE.time * np.random.default_rng(0).uniform(0.2, 0.8, len(TABLE))
    episodes = pd.concat(
        [TABLE.assign(entry=0, time=cut_times, event=0), TABLE.assign(entry=cut_times)]
    )
    expected = fit_tree("exp", **SINGLE_SPLIT)
    actual = fit_tree(
        "exp", episodes, outcome=SURVIVAL_OUTCOME | {"entry": "entry"}, **SINGLE_SPLIT
    )
    assert actual.splits().statistic[0] == pytest.approx(expected.splits().statistic[0])
    np.testing.assert_allclose(actual.leaves().rate, expected.leaves().rate)
    np.testing.assert_allclose(
        actual.predict(TABLE, "survival", times=[0.5, 2]),
        expected.predict(TABLE, "survival", times=[0.5, 2]),
    )


def test_exp_equals_poisson_with_cumulative_hazard_exposure_for_delayed_entry():
    table = load_reference_table("mgus2")
    entry_times, exit_times, events = (
        table[name].to_numpy()[:, None] for name in ("entry", "exit", "death")
    )
    knots = np.array([0, *np.unique(exit_times[events == 1])[:-1], exit_times.max()])
    starts, stops = knots[:-1], knots[1:]
    time_at_risk = np.clip(exit_times, starts, stops) - np.clip(entry_times, starts, stops)
    event_counts = (events * (exit_times > starts) * (exit_times <= stops)).sum(axis=0)
    table["cumulative_hazard"] = time_at_risk @ (event_counts / time_at_risk.sum(axis=0))

    survival_outcome = {"time": "exit", "event": "death", "entry": "entry"}
    count_outcome = {"y": "death", "exposure": "cumulative_hazard"}
    actual = liketree.scan(table, "exp", survival_outcome, split_on="hgb").iloc[0]
    expected = liketree.scan(table, "poisson", count_outcome, split_on="hgb").iloc[0]
    assert actual.threshold == expected.threshold
    assert actual.lrt == pytest.approx(expected.lrt)
