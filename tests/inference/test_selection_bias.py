"""Tests of the conditional and honest corrections of effects for selection bias."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import liketree
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    list_seeds,
    make_trial,
    mark_slow_except,
)
from liketree.inference.conditional_likelihood import SelectionBiasTerm, correct_effect
from liketree.inference.contrasts import Contrast, Effect
from liketree.inference.selection_thresholds import SelectionThreshold
from liketree_cox import Cox

NORMAL_QUANTILE = stats.norm.ppf(0.975)
INTERVAL_COLUMNS = ["estimate", "lower", "upper"]


def make_effect(coef, variance):
    se = variance**0.5
    return Effect(Contrast(group=1, reference=0), coef, se, NORMAL_QUANTILE * se)


def find_training_mask(table, training_row_count, **arguments):
    """Return the mask of the rows that an honest tree grows on, identified by their times."""
    training_samples = set()

    class RecordingCox(Cox):
        @liketree.hookimpl
        def fit(self, outcome, design):
            if len(design) == training_row_count:
                training_samples.add(frozenset(outcome["time"]))
            return super().fit(outcome, design)

    liketree.fit(table, RecordingCox, **arguments, selection="none", n_jobs=1)
    (training_times,) = training_samples
    return table.time.isin(training_times)


@pytest.mark.parametrize(
    ("z", "critical_z"), [(3.5, 3.5), (3.7, 3.4), (4.6, 3.3), (6, 5.6), (1, 1), (9, 3)]
)
def test_correction_matches_truncated_normal_likelihood_for_root_split(z, critical_z):
    left_variance = 0.02
    right_variance = 0.05
    overall_effect = 0.1
    difference_variance = left_variance + right_variance
    difference = z * difference_variance**0.5
    weight = right_variance / difference_variance

    # Profile the conditional likelihood on a grid of means of z.
    means = np.linspace(-8, 16, 240_001)
    selection_probability = stats.norm.cdf(means - critical_z) + stats.norm.cdf(-means - critical_z)
    loglik = -((z - means) ** 2) / 2 - np.log(selection_probability)
    effects = overall_effect + weight * difference * means / z
    deviance_slack = NORMAL_QUANTILE**2 - 2 * (loglik.max() - loglik)
    is_feasible = deviance_slack >= 0
    half_widths = np.sqrt(deviance_slack[is_feasible] * left_variance * weight)
    expected = (
        effects[loglik.argmax()],
        (effects[is_feasible] - half_widths).min(),
        (effects[is_feasible] + half_widths).max(),
    )

    threshold = SelectionThreshold(z**2, critical_z**2, 1)
    bias_term = SelectionBiasTerm(threshold, weight, difference, difference_variance)
    effect = make_effect(overall_effect + weight * difference, right_variance)
    actual = correct_effect(effect, [bias_term]).corrected_interval
    assert actual == pytest.approx(expected, abs=3e-4)


def test_correction_matches_scipy_optimizer_for_two_splits_and_three_arms():
    # The effect is a linear combination of the first split's contrast, one of the second
    # split's two contrasts, and independent noise.
    observed_z = np.array([3.8, 3.0, 0.0])
    loadings = np.array([0.3, 0.2, 0.25])

    def compute_deviance(means):
        log_selection_probabilities = stats.ncx2.logsf([12, 15 - 2.9**2], 1, means[:2] ** 2)
        return ((observed_z - means) ** 2).sum() + 2 * log_selection_probabilities.sum()

    optimum = optimize.minimize(compute_deviance, observed_z)
    constraint = {
        "type": "ineq",
        "fun": lambda means: optimum.fun + NORMAL_QUANTILE**2 - compute_deviance(means),
    }

    def find_confidence_limit(sign):
        result = optimize.minimize(
            lambda means: -sign * loadings @ means, optimum.x, constraints=constraint
        )
        return loadings @ result.x

    expected = [loadings @ optimum.x, find_confidence_limit(-1), find_confidence_limit(1)]
    bias_terms = [
        SelectionBiasTerm(SelectionThreshold(3.8**2, 12, 1), 0.3, 3.8, 1),
        SelectionBiasTerm(SelectionThreshold(9 + 2.9**2, 15, 2), 0.2, 3, 1),
    ]
    effect = make_effect(loadings @ observed_z, loadings @ loadings)
    actual = correct_effect(effect, bias_terms).corrected_interval
    assert actual == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("treatment", [None, "arm"])
@pytest.mark.parametrize("seed", list_seeds(4, 2))
def test_correction_shrinks_false_split_without_changing_sign(seed, treatment):
    table = make_trial(seed).drop(columns="age")
    tree = liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, treatment=treatment, selection="none", max_splits=1
    )
    leaf_effects = tree.effects().query("node > 1")
    assert set(leaf_effects.correction) == {"conditional"}
    log_ratios = np.log(leaf_effects[["estimate", "plain_estimate"]].to_numpy())
    # Without a treatment, the effect is already the contrast between the two leaves.
    contrasts = log_ratios[-1] - log_ratios[0] if treatment else log_ratios[-1]
    corrected_contrast, uncorrected_contrast = contrasts
    assert 0 < corrected_contrast / uncorrected_contrast < 0.7
    assert "are corrected for selection bias" in str(tree)
    assert "uncorrected" in str(tree)


def test_correction_is_negligible_for_highly_significant_split():
    table = make_trial(row_count=2000, interaction=2)
    effects = liketree.fit(table, outcome=SURVIVAL_OUTCOME, treatment="arm", max_splits=1).effects()
    np.testing.assert_allclose(effects[INTERVAL_COLUMNS], effects.filter(like="plain_"))


def test_treatment_effects_are_not_corrected_under_prognostic_rule():
    table = make_trial(prognostic=1)
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, treatment="arm", rule="prognostic")
    assert len(tree.effects()) > 1
    assert set(tree.effects().correction) == {"none"}


@pytest.mark.parametrize("design", mark_slow_except(["interaction", "prognostic"], ["interaction"]))
def test_correction_restores_coverage_after_false_split(design):
    arguments = {"splits": 0, "n": 200, "candidates": 30, "selection": "none", "max_splits": 1}
    metrics = liketree.simulate(design, 80, **arguments, n_jobs=1).iloc[0]
    assert metrics.coverage > 0.9
    assert metrics.plain_coverage < 0.75
    assert metrics.bias < metrics.plain_bias / 2


@pytest.mark.parametrize("treatment", [None, "arm"])
@pytest.mark.parametrize(
    "likelihood", mark_slow_except(OUTCOME_BY_LIKELIHOOD, ["cox", "gaussian", "multinomial"])
)
@pytest.mark.parametrize("honest", [None, 0.5])
def test_corrected_effects_are_reproduced_after_loading(likelihood, treatment, honest, tmp_path):
    table = add_outcome_columns(make_trial(row_count=400, prognostic=0.5, interaction=0.7))
    tree = liketree.fit(
        table,
        likelihood,
        OUTCOME_BY_LIKELIHOOD[likelihood],
        treatment=treatment,
        split_on=["sex", "site"],
        selection="none",
        max_splits=2,
        honest=honest,
    )
    effects = tree.effects().query("node > 1")
    assert set(effects.correction) == {"honest" if honest else "conditional"}
    assert (effects.lower < effects.estimate).all()
    assert (effects.estimate < effects.upper).all()

    tree.save(tmp_path / "tree.json")
    node_id = tree.splits().node[1]
    actual = liketree.load(tmp_path / "tree.json").prune(at=node_id, data=table).effects()
    pd.testing.assert_frame_equal(actual, tree.prune(at=node_id).effects())


@pytest.mark.parametrize("treatment", [None, "arm"])
def test_honest_tree_grows_on_training_rows_and_estimates_on_holdout_rows(treatment):
    table = make_trial(row_count=600, prognostic=1, interaction=1.5)
    table = table.sort_values("time", ignore_index=True)
    arguments = {
        "outcome": SURVIVAL_OUTCOME,
        "treatment": treatment,
        "split_on": "marker",
        "max_splits": 1,
    }
    tree = liketree.fit(table, **arguments, honest=0.4)
    training_mask = find_training_mask(table, 360, **arguments, honest=0.4)
    assert (~training_mask).sum() == 240
    assert tree.leaves().n.sum() == 600

    training_tree = liketree.fit(table[training_mask], **arguments)
    columns = ["left_if", "statistic"]
    pd.testing.assert_frame_equal(tree.splits()[columns], training_tree.splits()[columns])

    holdout_rows = table.assign(is_right=tree.apply(table) == 3)[~training_mask]
    if treatment:
        expected = liketree.regress(holdout_rows.query("is_right"), "cox", SURVIVAL_OUTCOME, "arm")
    else:
        expected = liketree.regress(holdout_rows, "cox", SURVIVAL_OUTCOME, "is_right")
    actual = tree.effects().query("node == 3")
    np.testing.assert_allclose(actual[INTERVAL_COLUMNS], expected[INTERVAL_COLUMNS])


@pytest.mark.parametrize("fraction", [0, 1, True, "half", 0.0001])
def test_fit_raises_input_error_for_invalid_honest_fraction(fraction):
    with pytest.raises(liketree.InputError, match="honest"):
        liketree.fit(make_trial(), outcome=SURVIVAL_OUTCOME, honest=fraction)


def test_interaction_tree_summary_starts_with_overall_effect_and_global_test():
    tree = liketree.fit(make_trial(1), outcome=SURVIVAL_OUTCOME, treatment="arm")
    overall_effect = tree.effects().iloc[0]
    assert tree.heterogeneity_p == tree.splits(grown=True).p_value[0] > 0.05
    header = str(tree).partition("[1] all rows")[0]
    assert f"Overall hazard ratio 1 vs 0: {overall_effect.estimate:.2f} (" in header
    assert "Global test of heterogeneity: p = " in header


def test_heterogeneity_p_is_nan_without_treatment():
    assert np.isnan(liketree.fit(make_trial(1), outcome=SURVIVAL_OUTCOME).heterogeneity_p)
