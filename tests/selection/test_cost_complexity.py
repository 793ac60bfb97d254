"""Cost-complexity selection ("cp" and "1se") and the risk of a tree on new data."""

import numpy as np
import pytest

import liketree
from exponential import Exponential
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    make_trial,
    mark_slow_except,
)


def make_banded_trial(**trial_options):
    """Simulate a trial with every outcome, in which `band <= -1` is the true split."""
    return add_outcome_columns(make_trial(**trial_options)).eval("band = floor(marker - 0.05)")


TABLE = make_banded_trial(prognostic=1.5, row_count=1000)
SEARCH_ARGUMENTS = {"split_on": ["band", "sex", "site"], "max_splits": 5}


@pytest.mark.parametrize(
    "likelihood",
    mark_slow_except(
        [*OUTCOME_BY_LIKELIHOOD, Exponential], ["cox", "gaussian", "binomial", "gini", "exp"]
    ),
)
def test_1se_retains_only_true_split(likelihood):
    outcome = OUTCOME_BY_LIKELIHOOD.get(likelihood, SURVIVAL_OUTCOME)
    tree = liketree.fit(TABLE, likelihood, outcome, **SEARCH_ARGUMENTS, selection="1se", folds=5)
    assert tree.splits().left_if.tolist() == ["band <= -1"]
    cp_table = tree.cp_table()
    assert cp_table.rel_error.is_monotonic_decreasing
    assert cp_table.xerror[1] < cp_table.xerror[0]


def test_1se_ignores_prognostic_variable_under_interaction_rule():
    arguments = SEARCH_ARGUMENTS | {"treatment": "arm", "selection": "1se"}
    assert liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, **arguments).splits().empty
    interaction_table = make_banded_trial(interaction=3, row_count=900)
    tree = liketree.fit(interaction_table, outcome=SURVIVAL_OUTCOME, **arguments)
    assert tree.splits().variable.tolist() == ["band"]


@pytest.mark.parametrize("likelihood", ["cox", "binomial", "negbin", "weibull", Exponential])
def test_cp_equals_likelihood_ratio_divided_by_root_deviance(likelihood):
    outcome = OUTCOME_BY_LIKELIHOOD.get(likelihood, SURVIVAL_OUTCOME)
    tree = liketree.fit(
        TABLE, likelihood, outcome, adjust="age", split_on="sex", selection="cp", cp=0
    )
    root_deviance = -2 * liketree.regress(TABLE, likelihood, outcome, "age").attrs["loglik"]
    assert tree.cp_table().cp[0] == pytest.approx(tree.splits().statistic[0] / root_deviance)


def test_cp_selects_same_subtree_in_fit_and_prune_at_any_outcome_scale():
    arguments = {"split_on": ["marker", "age"], "selection": "cp", "max_splits": None}
    unpruned_tree = liketree.fit(TABLE, "gaussian", "y", **arguments, cp=0)
    scaled_table = TABLE.assign(y=TABLE.y * 1e-9)
    pruned_tree = liketree.fit(scaled_table, "gaussian", "y", **arguments, cp=0.02)
    assert 1 < len(pruned_tree.splits()) < len(unpruned_tree.splits())
    assert unpruned_tree.prune(cp=0.02).leaves().rule.equals(pruned_tree.leaves().rule)
    residuals = TABLE.y - TABLE.y.groupby(pruned_tree.apply(TABLE)).transform("mean")
    expected_error = residuals.var() / TABLE.y.var()
    assert pruned_tree.cp_table().rel_error.iloc[-1] == pytest.approx(expected_error)


def test_xerror_equals_holdout_risk_of_refitting_without_each_fold():
    table = TABLE.assign(fold=TABLE.index % 3, w=1 + TABLE.index % 2)
    arguments = {"likelihood": "poisson", "outcome": "visits", "split_on": "sex", "weights": "w"}
    tree = liketree.fit(table, **arguments, selection="cp", cp=0, folds="fold")
    holdout_risk = 0
    for fold in range(3):
        fold_tree = liketree.fit(table[table.fold != fold], **arguments, selection="none")
        holdout_risk += fold_tree.risk(table[table.fold == fold])
    root_risk = tree.prune(n_splits=0).risk(table)
    assert tree.cp_table().xerror[1] == pytest.approx(holdout_risk / root_risk)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"cp": 0.1}, "cp applies to selection 'cp' or '1se'"),
        ({"selection": "cp", "cp": -1}, "cp must be"),
        ({"selection": "1se", "penalty": 2}, "penalty applies to"),
        ({"selection": "1se", "folds": "flod"}, "Did you mean 'fold'"),
        ({"selection": "1se", "folds": "fold"}, "holds only one"),
    ],
)
def test_fit_raises_input_error_for_invalid_selection_arguments(arguments, expected_message):
    table = TABLE.assign(fold=1)
    with pytest.raises(liketree.InputError, match=expected_message):
        liketree.fit(table, outcome=SURVIVAL_OUTCOME, **SEARCH_ARGUMENTS, **arguments)


def test_risk_uses_training_coefficients_on_external_cohort():
    cohort = make_banded_trial(seed=1, prognostic=1.5)
    tree = liketree.fit(TABLE, "binomial", "response", adjust="age", **SEARCH_ARGUMENTS)
    probability = tree.predict(cohort)
    deviance = -2 * np.log(probability.where(cohort.response == 1, 1 - probability)).sum()
    root_deviance = -2 * liketree.regress(cohort, "binomial", "response", "age").attrs["loglik"]
    assert tree.risk(cohort) == pytest.approx(deviance)
    assert tree.risk(cohort, relative=True) == pytest.approx(deviance / root_deviance)
    with pytest.warns(liketree.DataNotice, match="1 for missing age"):
        tree.risk(cohort.assign(age=cohort.age.mask(cohort.index == 0)))


def test_risk_accepts_absent_class_and_rejects_unknown_class():
    tree = liketree.fit(TABLE, "gini", "stage", **SEARCH_ARGUMENTS)
    late_rows = TABLE[TABLE.stage == "late"]
    assert tree.risk(late_rows) == (tree.predict(late_rows) != "late").sum()
    with pytest.raises(liketree.InputError, match="holds 'new': the tree knows only"):
        tree.risk(late_rows.assign(stage="new"))


def test_risk_refits_and_warns_without_risk_hook():
    tree = liketree.fit(
        TABLE, Exponential(), SURVIVAL_OUTCOME, **SEARCH_ARGUMENTS, selection="cp", cp=0.05
    )
    with pytest.warns(liketree.DataNotice, match="were refitted"):
        actual = tree.risk(TABLE, relative=True)
    assert actual == pytest.approx(tree.cp_table().rel_error.iloc[-1])
