"""Tests of the proportional hazards test and of how its result is reported."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import liketree
from factories import SURVIVAL_OUTCOME, load_reference_table, make_trial
from liketree import simulation
from liketree_cox import Cox

EXPECTED_HINT = "weighted_cox and concordance"


def get_normalized_summary(tree):
    return " ".join(str(tree).split())


def test_every_output_suggests_alternative_likelihoods_for_crossing_curves():
    table = load_reference_table("gastric").assign(constant=0)
    arguments = {
        "outcome": {"time": "time", "event": "status"},
        "treatment": "radiation",
        "split_on": "constant",
    }
    tree = liketree.fit(table, **arguments)
    summary = get_normalized_summary(tree)
    assert "The assumption is rejected for the root model. The likelihoods weighted_cox" in summary
    assert EXPECTED_HINT in tree._repr_html_()
    assert EXPECTED_HINT in tree.to_networkx().graph["notes"]
    assert "weighted_cox" in " ".join(text.get_text() for text in tree.plot().findobj(Text))
    assert "proportional" not in str(liketree.fit(table, "concordance", **arguments))


def test_summary_reports_only_split_with_time_varying_effect(tmp_path):
    values = np.random.default_rng(0).integers(2, size=(900, 2))
    covariates = pd.DataFrame(values, columns=["group", "decaying"])
    table = simulation.survival(
        covariates.assign(decaying=covariates.decaying * covariates.group),
        {"group": 0.0, "decaying": 4},
        {"group": "proportional", "decaying": lambda time: np.exp(-time)},
    )
    table["decaying"] = covariates.decaying
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, selection="none")
    p_values = tree.assumptions().query("term == '(split)'").set_index("node").p_value
    assert p_values[2] > 0.05
    assert p_values[3] < 1e-6
    violations = get_normalized_summary(tree).split("The assumption is rejected for")[1]
    assert "node 3's split." in violations
    assert "node 2" not in violations

    tree.prune(n_splits=0).save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    assert "proportional" not in str(loaded_tree)  # A model without terms has nothing to test.
    assert loaded_tree.prune(alpha=0).assumptions().equals(tree.assumptions())


def test_proportional_hazards_test_controls_type_one_error():
    rejection_count = 0
    for seed in range(60):
        table = make_trial(seed, prognostic=1.5)
        tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, adjust="age")
        summary = get_normalized_summary(tree)
        assert "Test of proportional hazards, p-values: the root model" in summary
        rejection_count += "The assumption is rejected" in summary
    assert rejection_count <= 7


def test_assumption_test_is_not_inherited_when_subclass_overrides_fit():
    class LoglikOnlyCox(Cox):
        @liketree.hookimpl
        def fit(self, outcome, design):
            return liketree.Fit(super().fit(outcome, design).loglik)

    tree = liketree.fit(make_trial(), LoglikOnlyCox, SURVIVAL_OUTCOME, adjust="age", split_on="sex")
    assert "proportional" not in str(tree)


def test_assumptions_omits_aliased_and_divergent_terms():
    table = make_trial()
    table = table.assign(divergent=1 - table.event, aliased=2 * table.age)
    covariates = ["age", "aliased", "divergent", "site"]
    actual = liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, adjust=covariates, split_on="sex", max_splits=0
    ).assumptions()
    assert dict(zip(actual.term, actual.df, strict=True)) == {"age": 1, "site": 3, "(global)": 4}


def test_assumptions_raises_input_error_for_likelihood_without_hook():
    tree = liketree.fit(make_trial(), "weibull", SURVIVAL_OUTCOME, split_on="sex", max_splits=0)
    with pytest.raises(liketree.InputError, match="no `check_assumption` hook"):
        tree.assumptions()
