"""The branch-and-bound search against a refit of every candidate."""

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import (
    NON_COX_LIKELIHOODS,
    CoxWithoutSweep,
    LikelihoodWithoutSweep,
    add_outcome_columns,
    assert_same_splits,
    list_seeds,
    make_likelihood_design,
    make_random_design,
    make_trial,
)
from liketree.likelihood.discovery import resolve_likelihood
from liketree.numerics import LogSumExpSweep, Ordering
from liketree.numerics.gain_bounds import ALTERNATIVE_UPPER, NULL_LOWER
from liketree.numerics.row_model import RowSweep
from liketree.numerics.sweep import TIE_TOLERANCE
from liketree_cox import Cox

ROW_LIKELIHOODS = ["binomial", "poisson", "multinomial", "weibull", "lognormal"]
RESCALED_LIKELIHOODS = ["weighted_cox", "concordance"]


def grow_tree(table, likelihood, arguments, max_splits=4):
    return liketree.fit(table, likelihood, **arguments, selection="none", max_splits=max_splits)


def compute_bound_slack(likelihood, table, arguments, max_splits):
    """Grow a tree, and return upper bound − refitted statistic for every bound computed."""
    options = arguments.pop("options") or {}
    slack_by_call = []

    def wrap_bound_method(sweep, method):
        def record_slack(block, *method_arguments):
            bounds = method(block, *method_arguments)
            slack_by_call.append(bounds.upper - sweep.refit(block, ["lrt"]).lrt)
            return bounds

        return record_slack

    class InstrumentedLikelihood(LikelihoodWithoutSweep):
        @liketree.hookimpl
        def sweep(self, outcome, design, groups, shared, weights, strata, classes):
            data = {"outcome": outcome, "weights": weights, "strata": strata, "classes": classes}
            sweep = resolve_likelihood(likelihood, options).call_hook(
                "sweep", design=design, groups=groups, shared=shared, **data
            )
            sweep.bounds = wrap_bound_method(sweep, sweep.bounds)
            sweep.tighten = wrap_bound_method(sweep, sweep.tighten)
            return sweep

    grow_tree(table, InstrumentedLikelihood(likelihood, **options), arguments, max_splits)
    return np.concatenate(slack_by_call)


def add_strong_numeric_effect(table, seed):
    """Make the column `number` strongly prognostic: in steps for an even `seed`, else smoothly."""
    table["time"] = table.time * np.exp(-table.number.fillna(0).round(seed % 2 * 3))
    table["entry"] = table.time * (table.entry > 0) / 2
    return add_outcome_columns(table, seed)


def record_reference_fits(sweep_class, monkeypatch):
    """Return a list that receives the index of each reference cut point that a sweep fits."""
    reference_indices = []
    original_method = sweep_class.bound_from_reference

    def record_call(sweep, block, reference_index, coef, gains):
        reference_indices.append(reference_index)
        return original_method(sweep, block, reference_index, coef, gains)

    monkeypatch.setattr(sweep_class, "bound_from_reference", record_call)
    return reference_indices


@pytest.mark.parametrize("seed", list_seeds(60, 12))
def test_cox_sweep_grows_same_tree_as_brute_force(seed):
    table, arguments = make_random_design(seed)
    actual = grow_tree(table, "cox", arguments)
    expected = grow_tree(table, CoxWithoutSweep, arguments)
    assert len(actual.splits())
    assert_same_splits(actual, expected)


@pytest.mark.parametrize("replicate", list_seeds(12, 3))
@pytest.mark.parametrize("statistic", ["wald", "coef", "score"])
def test_cox_sweep_grows_same_tree_as_brute_force_for_each_statistic(replicate, statistic):
    table, arguments = make_random_design(100 + replicate)
    arguments["statistic"] = statistic
    actual = grow_tree(table, "cox", arguments)
    expected = grow_tree(table, CoxWithoutSweep, arguments)
    assert_same_splits(actual, expected)


@pytest.mark.parametrize("replicate", list_seeds(24, 4))
@pytest.mark.parametrize("likelihood", NON_COX_LIKELIHOODS)
def test_sweep_grows_same_tree_as_brute_force_for_each_likelihood(likelihood, replicate):
    table, arguments = make_likelihood_design(likelihood, 200 + replicate)
    arguments["statistic"] = ["lrt", "wald", "coef", "score"][replicate % 4]
    actual = grow_tree(table, likelihood, arguments)
    expected = grow_tree(table, LikelihoodWithoutSweep(likelihood), arguments)
    assert len(actual.splits())
    assert_same_splits(actual, expected)


@pytest.mark.parametrize("replicate", list_seeds(60, 12))
def test_cox_upper_bound_holds_for_every_candidate(replicate):
    table, arguments = make_random_design(300 + replicate, effect_scale=replicate % 4)
    slack = compute_bound_slack("cox", table, arguments, max_splits=5)
    assert np.isfinite(slack).any()
    assert slack.min() >= 0


@pytest.mark.parametrize("replicate", list_seeds(24, 4))
@pytest.mark.parametrize("likelihood", [*ROW_LIKELIHOODS, *RESCALED_LIKELIHOODS])
def test_upper_bound_holds_for_each_likelihood(likelihood, replicate):
    table, arguments = make_likelihood_design(
        likelihood, 300 + replicate, effect_scale=replicate % 4
    )
    slack = compute_bound_slack(likelihood, table, arguments, max_splits=5)
    assert np.isfinite(slack).any()
    assert slack.min() >= -TIE_TOLERANCE


@pytest.mark.parametrize("replicate", list_seeds(30, 4))
def test_cox_upper_bound_holds_after_range_refinement(replicate, monkeypatch):
    reduced_counts = []
    original_method = LogSumExpSweep.refine_upper_gains

    def record_call(sweep, block, upper_gains):
        initial_gains = upper_gains.copy()
        original_method(sweep, block, upper_gains)
        reduced_counts.append((upper_gains < initial_gains).sum())

    monkeypatch.setattr(LogSumExpSweep, "refine_upper_gains", record_call)
    seed = 360 + replicate
    table, arguments = make_random_design(seed, row_count=90, effect_scale=seed % 4)
    noise = pd.DataFrame(np.random.default_rng(seed).random((90, 400)) < 0.3).add_prefix("x")
    arguments["split_on"] = list(noise)
    slack = compute_bound_slack("cox", table.join(noise.astype(int)), arguments, max_splits=3)
    assert sum(reduced_counts)
    assert slack.min() >= 0


@pytest.mark.parametrize("replicate", list_seeds(18, 4))
def test_cox_upper_bound_holds_after_recentering(replicate, monkeypatch):
    reference_indices = record_reference_fits(LogSumExpSweep, monkeypatch)
    seed = 400 + replicate
    table, arguments = make_random_design(seed, row_count=1200)
    table = add_strong_numeric_effect(table, seed)
    slack = compute_bound_slack("cox", table, arguments | {"split_on": "number"}, max_splits=1)
    assert reference_indices
    assert slack.min() >= 0


@pytest.mark.parametrize("replicate", list_seeds(6, 2))
@pytest.mark.parametrize("likelihood", [*ROW_LIKELIHOODS, *RESCALED_LIKELIHOODS])
def test_upper_bound_holds_after_recentering_for_each_likelihood(
    likelihood, replicate, monkeypatch
):
    sweep_class = RowSweep if likelihood in ROW_LIKELIHOODS else LogSumExpSweep
    reference_indices = record_reference_fits(sweep_class, monkeypatch)
    seed = 400 + replicate
    table, arguments = make_likelihood_design(likelihood, seed, row_count=1200)
    table = add_strong_numeric_effect(table, seed)
    slack = compute_bound_slack(likelihood, table, arguments | {"split_on": "number"}, max_splits=1)
    assert reference_indices
    assert slack.min() >= 0


def test_cox_sweep_refits_under_200_cut_points_for_20000_rows(monkeypatch):
    refit_counts = []
    original_method = Ordering.members

    def record_call(block):
        refit_counts.append(len(block))
        return original_method(block)

    monkeypatch.setattr(Ordering, "members", record_call)
    table = make_trial(row_count=20_000, prognostic=1.5)
    table["marker"] += np.random.default_rng(0).uniform(-0.05, 0.05, len(table))
    outcome = {"time": "time", "event": "event"}
    tree = liketree.fit(table, outcome=outcome, adjust="age", max_splits=1, selection="none")
    assert tree.splits().threshold[0] == pytest.approx(0.05, abs=0.01)
    assert sum(refit_counts) < 200


@pytest.mark.parametrize("seed", list_seeds(12, 3))
@pytest.mark.parametrize("main_effect_in_null", [False, True])
def test_reference_bound_holds_and_is_tight_for_large_statistic(seed, main_effect_in_null):
    """The score that an approximate fit leaves enters the bound in proportion to the effect."""
    table = make_trial(seed, row_count=6000, prognostic=1.5, interaction=1.0)
    outcome = {role: table[role].to_numpy(float) for role in ("time", "event")}
    design = table[["arm", "age"]].to_numpy(float)
    sweep = Cox().sweep(outcome, design, table.arm.to_numpy(copy=True), main_effect_in_null)
    right_count = (table.marker > 0).sum()
    cut_points = Ordering(
        np.argsort(-table.marker.to_numpy()).astype(np.uint32),
        np.arange(right_count - 3, right_count + 3, dtype=np.uint32),
    )
    reference_index = 3
    exact_lrt = sweep.refit(cut_points, ["lrt"]).lrt
    for starting_effect in np.linspace(0.5, 3, 12):
        gains = np.tile([[0.0], [np.inf], [0.0]], len(cut_points))
        coef = np.array([0, 0.5, starting_effect, starting_effect])
        assert sweep.bound_from_reference(cut_points, reference_index, coef, gains)
        upper_bounds = gains[ALTERNATIVE_UPPER] - gains[NULL_LOWER]
        assert (upper_bounds >= exact_lrt).all()
        assert upper_bounds[reference_index] < exact_lrt[reference_index] + 0.05
