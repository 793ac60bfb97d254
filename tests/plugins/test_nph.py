"""Weighted Cox and concordance regression, compared with brute-force reference implementations."""

import tracemalloc
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit
from scipy.stats import mannwhitneyu

import liketree
from factories import (
    SURVIVAL_OUTCOME,
    LikelihoodWithoutSweep,
    assert_same_splits,
    list_seeds,
    make_likelihood_design,
    make_trial,
)
from liketree import simulation
from liketree.likelihood.discovery import resolve_likelihood
from liketree.numerics import Ordering, Subsets
from liketree_nph import Concordance, sandwich
from liketree_nph.pairs import sort_concordance_rows
from liketree_nph.weighted_risk_sets import sort_weighted_cox_rows

TABLE = make_trial(prognostic=1.0)
parametrize_likelihoods = pytest.mark.parametrize("likelihood", ["weighted_cox", "concordance"])


class ReferenceValues(NamedTuple):
    loglik: float
    information: np.ndarray
    score_residuals: np.ndarray  # (row_count, column_count)


def make_survival_data(seed, row_count=150):
    """Return an outcome and a design with a normal and a binary column. Odd seeds have ties."""
    rng = np.random.default_rng(seed)
    design = np.column_stack([rng.normal(size=row_count), rng.integers(2, size=row_count)])
    time = rng.exponential(np.exp(-design.sum(axis=1) / 2))
    if seed % 2:
        time = np.ceil(5 * time)
    return {"time": time, "event": (rng.random(row_count) < 0.6).astype(float)}, design


def estimate_survival_before(time, event):
    """Return the Kaplan–Meier estimate just before each row's time."""
    unique_times = np.unique(time)
    factors = np.array([1 - event[time == t].sum() / (time >= t).sum() for t in unique_times])
    return np.array([factors[unique_times < row_time].prod() for row_time in time])


def compute_weighted_cox_reference(outcome, design, coef):
    """Evaluate weighted Cox regression with arrays indexed by (event row, row at risk)."""
    time, event = outcome["time"], outcome["event"]
    survival = estimate_survival_before(time, event)
    censoring_survival = estimate_survival_before(time, 1 - event)
    weights = event * survival / censoring_survival
    weights *= event.sum() / weights.sum()
    log_probabilities = np.where(time >= time[:, None], design @ coef, -np.inf)
    log_probabilities -= np.logaddexp.reduce(log_probabilities, axis=1)[:, None]
    probabilities = np.exp(log_probabilities)
    expected_events = weights[:, None] * probabilities
    centered = design - (probabilities @ design)[:, None]
    observed_terms = weights[:, None] * np.einsum("iia->ia", centered)
    expected_terms = np.einsum("ij,ija->ja", expected_events, centered)
    return ReferenceValues(
        loglik=weights @ log_probabilities.diagonal(),
        information=np.einsum("ij,ija,ijb->ab", expected_events, centered, centered),
        score_residuals=observed_terms - expected_terms,
    )


def compute_concordance_reference(outcome, design, coef, use_signs=False):
    """Evaluate concordance regression with arrays indexed by (earlier row, later row)."""
    time, event = outcome["time"], outcome["event"]
    row_count = len(design)
    survival = estimate_survival_before(time, event)
    censoring_survival = estimate_survival_before(time, 1 - event)
    previous_at_risk = np.array([(time >= time[time < t].max(initial=0)).sum() for t in time])
    weights = (row_count * survival - 1) / (previous_at_risk - 1) / censoring_survival
    is_later = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pair_weights = 3 / row_count * (event * weights)[:, None] * is_later
    differences = design[:, None] - design
    if use_signs:
        differences = np.sign(differences)
    log_odds = differences @ coef
    weighted_discordance = pair_weights * expit(-log_odds)
    pair_scores = weighted_discordance[:, :, None] * differences
    pair_information = weighted_discordance * expit(log_odds)
    return ReferenceValues(
        loglik=(pair_weights * log_expit(log_odds)).sum(),
        information=np.einsum("ij,ija,ijb->ab", pair_information, differences, differences),
        score_residuals=pair_scores.sum(axis=0) + pair_scores.sum(axis=1),
    )


def regress_survival(table, likelihood, covariates, **options):
    return liketree.regress(
        table, likelihood, SURVIVAL_OUTCOME, covariates, options=options or None
    )


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.slow), 1])
@pytest.mark.parametrize("coef", [[0, 0], [0, 1], [0.4, -1], [1.5, 4], [0.1, 900], [150, 1]])
@pytest.mark.parametrize("model", ["weighted_cox", "concordance", "signs"])
def test_kernels_match_reference_for_small_and_extreme_coefficients(model, coef, seed):
    """The values of `coef` cover each kind of interpolation node, and overflow of exp."""
    row_count = 400
    outcome, design = make_survival_data(seed, row_count)
    coef = np.array(coef, float)
    if model == "weighted_cox":
        rows = sort_weighted_cox_rows(outcome, None, truncation_quantile=1.0)
        expected = compute_weighted_cox_reference(outcome, design, coef)
        expected_score = expected.score_residuals.sum(axis=0)
    else:
        use_signs = model == "signs"
        rows = sort_concordance_rows(outcome, None, truncation_quantile=1.0, use_signs=use_signs)
        expected = compute_concordance_reference(outcome, design, coef, use_signs)
        expected_score = expected.score_residuals.sum(axis=0) / 2  # each pair has two rows

    data = sandwich.build_model_data(rows, np.ones(row_count))
    columns = design.T.copy()
    score = np.empty(2)
    information = np.empty((2, 2))
    residuals = np.empty((3, row_count))
    loglik = sandwich.evaluate_objective(data, columns, coef, score, information)
    sandwich.compute_score_residuals(data, columns, coef, residuals)

    assert loglik == pytest.approx(expected.loglik, rel=1e-11)
    np.testing.assert_allclose(information, expected.information, rtol=1e-10, atol=1e-9)
    np.testing.assert_allclose(residuals[:2].T, expected.score_residuals, atol=1e-9)
    np.testing.assert_allclose(score, expected_score, atol=1e-9)


@pytest.mark.parametrize("seed", list_seeds(4, 2))
@pytest.mark.parametrize("slope", [0, 0.5, 30])
def test_concordance_candidate_information_matches_indicator_columns(slope, seed):
    row_count = 300
    outcome, design = make_survival_data(seed, row_count)
    rng = np.random.default_rng(seed)
    weights = rng.choice([0.5, 1, 3], row_count)
    groups = rng.integers(3, size=row_count)
    curvature = Concordance().risk_curvature(outcome, design @ [slope, 1], weights)
    row_order = rng.permutation(row_count).astype(np.uint32)
    thresholds = Ordering(row_order, np.arange(20, 280, 7, dtype=np.uint32))
    subsets = Subsets.from_mask(rng.random((row_count, 70)) < 0.4)
    for block in (thresholds, subsets):
        outer_products = curvature.overlap(block, groups)
        for membership, outer_product in zip(block.members().T, outer_products, strict=True):
            indicators = membership * (groups == np.arange(3)[:, None])
            actual = np.diag(indicators @ curvature.expected) - outer_product
            expected = indicators @ curvature.times(indicators).T
            np.testing.assert_allclose(actual, expected, atol=1e-9)


@parametrize_likelihoods
@pytest.mark.parametrize("seed", range(6))
def test_nested_lrt_divides_by_larger_of_sandwich_scale_and_minimum_scale(likelihood, seed):
    outcome, design = make_survival_data(seed)
    plugin = resolve_likelihood(likelihood).plugin
    compute_reference = {
        "weighted_cox": compute_weighted_cox_reference,
        "concordance": compute_concordance_reference,
    }[likelihood]
    null_fit = plugin.fit(outcome, design[:, :1])
    alternative_fit = plugin.fit(outcome, design)
    null_reference = compute_reference(outcome, design[:, :1], null_fit.coef)
    reference = compute_reference(outcome, design, alternative_fit.coef)

    model_cov = np.linalg.inv(reference.information)
    expected_cov = model_cov @ reference.score_residuals.T @ reference.score_residuals @ model_cov
    np.testing.assert_allclose(alternative_fit.cov, expected_cov, rtol=1e-6)

    scale = max(alternative_fit.cov[1, 1] / model_cov[1, 1], null_fit.extras["minimum_scale"])
    expected_lrt = pytest.approx(2 * (reference.loglik - null_reference.loglik) / scale)
    assert plugin.nested_lrt(null_fit, alternative_fit, [1]) == (expected_lrt, 1)
    reordered_fit = plugin.fit(outcome, design[:, ::-1])
    assert plugin.nested_lrt(null_fit, reordered_fit, [0])[0] == expected_lrt


@pytest.mark.parametrize(
    ("likelihood", "censored_fraction"),
    [
        pytest.param("weighted_cox", 0, marks=pytest.mark.slow),
        ("weighted_cox", 0.7),
        pytest.param("concordance", 0, marks=pytest.mark.slow),
        pytest.param("concordance", 0.7, marks=pytest.mark.slow),
    ],
)
def test_lrt_is_approximately_chi_square_for_noise_variables(likelihood, censored_fraction):
    statistics = []
    for seed in range(20):
        values = np.random.default_rng(seed).integers(2, size=(250, 100))
        covariates = pd.DataFrame(values).add_prefix("x")
        table = simulation.survival(covariates, {"x0": 1.0}, censored=censored_fraction, seed=seed)
        statistics += liketree.scan(table, likelihood, SURVIVAL_OUTCOME, adjust="x0").lrt.tolist()
    assert np.mean(statistics) == pytest.approx(1, abs=0.12)
    assert np.mean(np.greater(statistics, 3.841)) == pytest.approx(0.05, abs=0.015)


def test_concordance_equals_mann_whitney_statistic_without_censoring():
    table = TABLE.assign(event=1, high=TABLE.marker > 0)
    low_times, high_times = table.time[~table.high], table.time[table.high]
    expected = mannwhitneyu(low_times, high_times).statistic / len(low_times) / len(high_times)
    tree = liketree.fit(table, "concordance", SURVIVAL_OUTCOME, split_on="high")
    effect = tree.effects().iloc[0]
    assert effect.plain_estimate / (1 + effect.plain_estimate) == pytest.approx(expected)
    assert effect.concordance == pytest.approx(effect.estimate / (1 + effect.estimate))
    assert effect.concordance_upper == pytest.approx(effect.upper / (1 + effect.upper))
    assert f"concordance {expected:.2f}" in tree.to_graphviz().source.replace("\\n", " ")
    assert f" {expected:.2f}" in str(tree)


@parametrize_likelihoods
@pytest.mark.parametrize("truncate", [1, 0.8])
def test_integer_weights_equal_permuted_repeated_rows_with_tied_times(likelihood, truncate):
    outcome, design = make_survival_data(seed=1)
    plugin = resolve_likelihood(likelihood, {"truncate": truncate}).plugin
    frequencies = np.random.default_rng(0).integers(1, 4, len(design))
    indices = np.random.default_rng(1).permutation(np.repeat(np.arange(len(design)), frequencies))
    repeated_outcome = {role: values[indices] for role, values in outcome.items()}
    actual = plugin.fit(outcome, design, frequencies.astype(float))
    expected = plugin.fit(repeated_outcome, design[indices])
    np.testing.assert_allclose(actual.coef, expected.coef, rtol=1e-9)
    np.testing.assert_allclose(actual.cov, expected.cov, rtol=1e-9)


def test_npar_concordance_is_invariant_to_increasing_transformations():
    transformed_table = TABLE.assign(
        age=np.exp(3 * TABLE.age) * 1e6, marker=TABLE.marker / 1e9, sex=7 * TABLE.sex
    )
    covariates = ["age", "marker", "sex"]
    actual = regress_survival(transformed_table, Concordance(npar=True), covariates)
    expected = regress_survival(TABLE, Concordance(npar=True), covariates)
    np.testing.assert_allclose(actual[["coef", "se"]], expected[["coef", "se"]], rtol=1e-6)


def test_npar_concordance_tree_finds_split_but_cannot_predict():
    tree = liketree.fit(
        TABLE, "concordance", SURVIVAL_OUTCOME, adjust="age", options={"npar": True}
    )
    assert tree.splits().variable[0] == "marker"
    with pytest.raises(liketree.InputError, match="no coefficients to predict from"):
        tree.predict(TABLE)


# The default seeds cover each of the three models and each of the four statistics.
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=[] if seed in (501, 507, 510, 512) else [pytest.mark.slow])
        for seed in range(500, 524)
    ],
)
def test_sweep_matches_generic_refit_with_npar_or_truncation(seed):
    likelihood, options = [
        ("concordance", {"npar": True}),
        ("concordance", {"npar": True, "truncate": 0.8}),
        ("weighted_cox", {"truncate": 0.8}),
    ][seed // 4 % 3]
    table, arguments = make_likelihood_design(likelihood, seed)
    statistic = ["lrt", "wald", "coef", "score"][seed % 4]
    arguments |= {"selection": "none", "max_splits": 3, "statistic": statistic}
    actual = liketree.fit(table, resolve_likelihood(likelihood, options).plugin, **arguments)
    expected = liketree.fit(table, LikelihoodWithoutSweep(likelihood, **options), **arguments)
    assert_same_splits(actual, expected)


def test_concordance_memory_is_linear_in_row_count():
    table = make_trial(row_count=60_000)  # over 1e9 comparable pairs
    regress_survival(TABLE, "concordance", ["age", "sex"])  # excludes compilation from the peak
    tracemalloc.start()
    coefficients = regress_survival(table, "concordance", ["age", "sex"])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 1000 * len(table)
    np.testing.assert_allclose(coefficients.coef, [0.5, 0], atol=0.03)


@parametrize_likelihoods
def test_divergent_coefficient_has_finite_lrt_and_no_estimate(likelihood):
    table = TABLE.assign(is_late=TABLE.time > TABLE.time.median())
    splits = liketree.scan(table, likelihood, SURVIVAL_OUTCOME, split_on="is_late", adjust="age")
    assert 50 < splits.lrt.iloc[0] < 1000
    assert np.isnan(splits.wald.iloc[0])
    coefficients = regress_survival(table, likelihood, ["is_late", "age"])
    assert coefficients.note.tolist() == ["not estimable", ""]


@parametrize_likelihoods
@pytest.mark.parametrize("row_count", [100, pytest.param(3000, marks=pytest.mark.slow)])
def test_standard_error_is_large_or_nan_when_another_covariate_orders_all_events(
    likelihood, row_count
):
    table = make_trial(row_count=row_count).eval("negative_time = -time")
    coefficients = regress_survival(table, likelihood, ["negative_time", "age"])
    assert coefficients.note[0] == "not estimable"
    assert np.isnan(coefficients.se[1]) or coefficients.se[1] >= 5


@parametrize_likelihoods
def test_standard_error_is_finite_for_events_after_heavy_censoring(likelihood):
    time_ranks = TABLE.time.rank()
    table = TABLE.assign(event=TABLE.event.mask(time_ranks > 100, 0).mask(time_ranks > 297, 1))
    untruncated_se = regress_survival(table, likelihood, "age", truncate=1).se[0]
    truncated_se = regress_survival(table, likelihood, "age", truncate=0.9).se[0]
    assert 0 < truncated_se < untruncated_se < np.inf


def test_weighted_cox_equals_cox_when_truncation_quantile_is_below_censored_fraction():
    actual = regress_survival(TABLE, "weighted_cox", "age", truncate=0.01)
    expected = regress_survival(TABLE, "cox", "age")
    assert actual.coef[0] == pytest.approx(expected.coef[0])


@parametrize_likelihoods
@pytest.mark.parametrize(
    ("columns", "arguments", "expected_message"),
    [
        ({"event": TABLE.index < 2}, {}, "at least 3 events .* but there are 2"),
        ({"event": 1, "time": 5}, {}, "comparable pair .* all events are at time 5"),
        (
            {"entry": 0},
            {"outcome": SURVIVAL_OUTCOME | {"entry": "entry"}},
            "not defined for delayed entry",
        ),
        ({}, {"strata": "site"}, "cannot use strata"),
        *(
            ({}, {"options": {"truncate": truncate}}, "must be a quantile")
            for truncate in (0, 95, "0.9", True)
        ),
        ({}, {"options": {"npar": "no"}}, "npar"),
    ],
)
def test_fit_and_screen_raise_input_error_for_unsupported_input(
    likelihood, columns, arguments, expected_message
):
    arguments = {"outcome": SURVIVAL_OUTCOME} | arguments
    for function in (liketree.fit, liketree.screen):
        with pytest.raises(liketree.InputError, match=expected_message):
            function(TABLE.assign(**columns), likelihood, **arguments)
