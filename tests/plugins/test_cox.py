"""The Cox partial likelihood: closed forms, brute-force sums and invariances."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import liketree
from factories import SURVIVAL_OUTCOME, list_seeds, make_random_design, make_trial
from liketree.numerics import Ordering, Subsets
from liketree_cox import Cox
from liketree_cox.partial_likelihood import compute_derivatives
from liketree_cox.stable_risk_sums import add_ill_conditioned_terms
from liketree_survival import build_risk_sets

# Unsorted: rows 1 and 3 have tied events at time 2, when row 2 is censored; row 0 has one at 5.
TIED_OUTCOME = {"time": np.array([5.0, 2, 2, 2]), "event": np.array([1.0, 1, 0, 1])}
TIED_DESIGN = np.array([[0.0, 1, 1, 0]])
HAZARD_RATIO = 3.0


# Per likelihood term at time 2: the weight at risk with x = 1, and with x = 0.
@pytest.mark.parametrize(
    ("efron", "entry", "weights_at_risk"),
    [
        (False, None, [(2, 2), (2, 2)]),
        (True, None, [(2, 2), (1.5, 1.5)]),
        (True, [2.0, 0, 0, 0], [(2, 1), (1.5, 0.5)]),
    ],
    ids=["breslow", "efron", "not at risk at the entry time"],
)
def test_derivatives_match_closed_form_with_tied_events(efron, entry, weights_at_risk):
    outcome = TIED_OUTCOME if entry is None else TIED_OUTCOME | {"entry": np.array(entry)}
    risk_sets = build_risk_sets(outcome, None, None, efron)
    loglik, score, information = compute_derivatives(risk_sets, TIED_DESIGN, np.log([HAZARD_RATIO]))

    exposed_weight, unexposed_weight = np.array(weights_at_risk).T
    denominators = HAZARD_RATIO * exposed_weight + unexposed_weight
    means = HAZARD_RATIO * exposed_weight / denominators
    assert loglik == pytest.approx(np.log(HAZARD_RATIO) - np.log(denominators).sum())
    assert score[0] == pytest.approx(1 - means.sum())
    assert information[0, 0] == pytest.approx((means * (1 - means)).sum())


@pytest.mark.parametrize("seed", list_seeds(8, 4))
def test_outer_product_gives_candidate_information_for_thresholds_and_subsets(seed):
    table, _ = make_random_design(seed)
    roles = ["time", "event", "entry"] if seed % 2 else ["time", "event"]
    outcome = {role: table[role].to_numpy(float) for role in roles}
    outcome["time"] = np.ceil(outcome["time"] * 3)
    weights, strata, arm = (table[name].to_numpy().copy() for name in ("weight", "stratum", "arm"))
    covariate = np.array([table.z])
    risk_sets = build_risk_sets(outcome, weights, strata, True)
    sweep = Cox().sweep(outcome, covariate.T, arm, False, weights, strata)
    curvature = sweep.curvature(0.4 * covariate[0])
    row_order = np.random.default_rng(seed).permutation(len(table)).astype(np.uint32)
    thresholds = Ordering(row_order, np.array([9, 30, 60], np.uint32))

    for block in (thresholds, Subsets.from_mask(thresholds.members())):
        outer_products = curvature.overlap(block, arm)
        for is_right, outer_product in zip(block.members().T, outer_products, strict=True):
            columns = np.array([is_right * (arm == level) for level in range(arm.max() + 1)])
            coef = np.append(0.4, np.zeros(len(columns)))
            _, _, information = compute_derivatives(
                risk_sets, np.vstack([covariate, columns]), coef
            )
            actual = np.diag(columns @ curvature.expected) - outer_product
            np.testing.assert_allclose(actual, information[1:, 1:], atol=1e-9)


def compute_log_space_derivatives(outcome, weights, strata, efron, design, coef):
    """Return the log-likelihood, score and information, with one log-sum-exp per term."""
    times = outcome["time"]
    is_event = outcome["event"] > 0
    entry = outcome.get("entry", 0)
    eta = coef @ design
    loglik = 0.0
    score = np.zeros(len(coef))
    information = np.zeros((len(coef), len(coef)))
    for stratum, event_time in set(zip(strata[is_event], times[is_event], strict=True)):
        at_risk = (strata == stratum) & (entry < event_time) & (event_time <= times) & (weights > 0)
        is_tied = at_risk & (times == event_time) & is_event
        mean_weight = weights[is_tied].mean()
        loglik += weights[is_tied] @ eta[is_tied]
        score += design[:, is_tied] @ weights[is_tied]
        for term_index in range(is_tied.sum()):
            term_weights = (weights * (1 - efron * is_tied * term_index / is_tied.sum()))[at_risk]
            log_denominator = logsumexp(eta[at_risk], b=term_weights)
            probabilities = term_weights * np.exp(eta[at_risk] - log_denominator)
            loglik -= mean_weight * log_denominator
            score -= mean_weight * design[:, at_risk] @ probabilities
            information += mean_weight * np.cov(
                design[:, at_risk], aweights=probabilities, bias=True
            )
    return loglik, score, information


@pytest.mark.parametrize("seed", list_seeds(24, 6))
def test_derivatives_match_log_space_sums_when_risk_sets_underflow(seed):
    rng = np.random.default_rng(seed)
    row_count = 30 + 7 * seed
    efron = seed % 3 > 0
    times = rng.integers(1, 40, row_count).astype(float)
    strata = rng.integers(1 + seed % 4, size=row_count)
    weights = rng.choice([0, 0.5, 1, 3], row_count)
    event = ((rng.random(row_count) < 0.8) & (weights > 0)).astype(float)
    entry = np.floor(times * rng.random(row_count))
    design = np.array([rng.random(row_count) / 20 - times, rng.normal(size=row_count)])
    coef = np.array([40, 0.5])
    outcome = {"time": times, "event": event} | ({"entry": entry} if seed % 2 else {})

    actual = compute_derivatives(build_risk_sets(outcome, weights, strata, efron), design, coef)
    expected = compute_log_space_derivatives(outcome, weights, strata, efron, design, coef)
    for actual_value, expected_value in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_value, expected_value, rtol=1e-8, atol=1e-5)


class ReadCountingArray(np.ndarray):
    read_count = 0

    def __getitem__(self, index):
        self.read_count += 1
        return super().__getitem__(index)


def test_ill_conditioned_sums_read_each_row_logarithmically_often():
    row_count = 1024
    times = np.arange(1.0, row_count + 1)
    risk_sets = build_risk_sets({"time": times, "event": np.ones(row_count)}, None, None, True)
    time_count = len(risk_sets.steps)
    eta = (-40 * times).view(ReadCountingArray)
    add_ill_conditioned_terms.py_func(  # interpreted, so that the reads can be counted
        risk_sets,
        time_indices=np.flatnonzero(risk_sets.steps),
        eta=eta,
        design=np.empty((0, row_count)),
        terms=np.zeros((5, time_count)),
        sums=np.empty((2, 0, time_count)),
        expected=np.zeros(row_count),
    )
    # Three passes over at most 2 log2(n) nodes per row. Direct sums would need n²/2 reads.
    assert row_count <= eta.read_count <= 6 * row_count * np.log2(row_count)


def test_screen_reports_missing_coefficient_for_rescaled_time():
    table = make_trial(row_count=10_000)
    table["months"] = table.time / 30
    result = liketree.screen(table, outcome=SURVIVAL_OUTCOME, variables=["months"])
    assert result["coef"].isna().all()


@pytest.mark.parametrize("likelihood", ["cox", "weibull", "concordance"])
@pytest.mark.parametrize("expression", ["time / 30", "-log(time)", "floor(time * 50)"])
def test_search_rejects_covariate_that_is_monotone_in_time(likelihood, expression):
    table = make_trial().eval(f"follow_up = {expression}")
    for search in (liketree.fit, liketree.scan, liketree.screen):
        with pytest.raises(liketree.InputError, match="'follow_up' puts the events in the same"):
            search(table, likelihood, SURVIVAL_OUTCOME, adjust=["site", "follow_up", "age"])


def test_screen_accepts_entry_period_as_covariate():
    table = make_trial()
    table["entry"] = table["period"] = np.arange(300) % 50
    table["time"] = table.entry + table.time.rank() / 301
    arguments = {"outcome": SURVIVAL_OUTCOME | {"entry": "entry"}, "variables": "age"}
    actual = liketree.screen(table, **arguments, adjust="period")
    # The period is constant within each risk set, so adjusting for it has no effect.
    expected = liketree.screen(table, **arguments, adjust=[])
    assert actual.coef[0] == pytest.approx(expected.coef[0])


def estimate_age_coefficient(table):
    return liketree.regress(table, outcome=SURVIVAL_OUTCOME, covariates="age").coef[0]


def test_regress_treats_times_as_tied_when_they_differ_by_rounding():
    table = make_trial()
    table["time"] = np.ceil(table.time * 3)
    actual = estimate_age_coefficient(table.assign(time=table.time * (1 + 1e-11 * table.age)))
    expected = estimate_age_coefficient(table)
    assert actual == pytest.approx(expected, abs=1e-10)


def test_regress_treats_time_zero_as_earliest_time():
    table = make_trial()
    table["time"] = np.floor(table.time * 3)
    actual = estimate_age_coefficient(table)
    expected = estimate_age_coefficient(table.assign(time=table.time + 1))
    assert actual == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    "arguments",
    [
        {"outcome": SURVIVAL_OUTCOME, "options": {"ties": "breslow"}},
        {"likelihood": "gaussian", "outcome": "time"},
    ],
    ids=["cox", "gaussian"],
)
def test_regress_with_frequency_weights_matches_repeated_rows(arguments):
    table = make_trial().assign(frequency=np.arange(300) % 3 + 1)
    repeated_table = table.loc[table.index.repeat(table.frequency)]
    actual = liketree.regress(table, **arguments, covariates=["age", "site"], weights="frequency")
    expected = liketree.regress(repeated_table, **arguments, covariates=["age", "site"])
    pd.testing.assert_frame_equal(actual, expected)


def test_median_is_interval_midpoint_when_survival_equals_one_half():
    table = pd.DataFrame({"time": [1, 2, 6, 9], "event": 1, "x": [0, 1, 0, 1]})
    assert liketree.fit(table, outcome=SURVIVAL_OUTCOME).leaves()["median"][0] == 4
