"""Tests of how the core calls, validates and discovers likelihood plugins."""

import inspect
import re
from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pytest

import liketree
from exponential import Exponential
from factories import (
    PROJECT_ROOT,
    SURVIVAL_OUTCOME,
    CoxWithoutSweep,
    assert_same_splits,
    make_trial,
)
from liketree.likelihood import discovery, hookspecs
from liketree.likelihood.introspection import HOOK_ARGUMENTS
from liketree.numerics import Bounds, Sweep
from liketree_cox import Cox

# Low-cardinality variables keep the search fast for plugins that refit every candidate.
SPLIT_VARIABLES = ["sex", "site", "band"]
FIT_ARGUMENTS = {"outcome": SURVIVAL_OUTCOME, "split_on": SPLIT_VARIABLES, "max_splits": 3}


class ScaledLrtCox(Cox):
    """Cox with its likelihood ratio statistic divided by 100."""

    @liketree.hookimpl
    def nested_lrt(self, smaller, larger, tested):
        return (larger.loglik - smaller.loglik) / 50, len(tested)


class UndecoratedHookCox(Cox):
    def summarize(self, outcome):
        return None


class MisspelledHookCox(Cox):
    @liketree.hookimpl
    def nested_ltr(self, smaller, larger):
        return 0, 1


class UnknownHookArgumentCox(Cox):
    @liketree.hookimpl
    def fit(self, outcome, design, offset):
        return None


def make_constant_bound_plugin(upper_bound):
    """Return a Cox plugin whose sweep gives every candidate the same `upper_bound`."""

    class ConstantBoundSweep(Sweep):
        def bounds(self, block):
            return Bounds(np.zeros(len(block)), np.full(len(block), upper_bound))

    class ConstantBoundCox(CoxWithoutSweep):
        @liketree.hookimpl
        def sweep(self):
            return ConstantBoundSweep()

    return ConstantBoundCox()


def make_plugin(transform):
    """Return a Cox plugin whose `fit` hook returns `transform(fit, design)`."""

    class TransformedFitCox(CoxWithoutSweep):
        @liketree.hookimpl
        def fit(self, outcome, design):
            return transform(Cox().fit(outcome, design), design)

    return TransformedFitCox()


@pytest.fixture
def table():
    return make_trial(prognostic=1.2, interaction=1).eval("band = floor(marker - 0.05)")


def test_exponential_example_matches_closed_form_statistic(table):
    def compute_loglik(rows):
        return rows.event.sum() * np.log(rows.event.sum() / rows.time.sum())

    split = liketree.fit(table, Exponential(), **FIT_ARGUMENTS).splits().iloc[0]
    assert split.variable == "band"
    assert split.threshold == -1
    left_mask = table.band <= -1
    split_loglik = compute_loglik(table[left_mask]) + compute_loglik(table[~left_mask])
    assert split.statistic == pytest.approx(2 * (split_loglik - compute_loglik(table)))


@pytest.mark.parametrize(
    "arguments",
    [
        {"treatment": "arm", "rule": "joint", "statistic": "wald"},
        pytest.param(
            {"treatment": "arm", "selection": "cv", "statistic": "coef", "rule": "prognostic"},
            marks=pytest.mark.slow,
        ),
        {"selection": "test"},
        pytest.param({"selection": "bootstrap", "resamples": 3}, marks=pytest.mark.slow),
    ],
)
def test_fit_hook_alone_supports_selection_saving_and_export(table, arguments, tmp_path):
    tree = liketree.fit(table, Exponential(), **FIT_ARGUMENTS, **arguments)
    assert tree.splits().variable[0] == "band"
    tree.save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    assert str(loaded_tree) == str(tree)
    assert loaded_tree.predict(table).equals(tree.predict(table))
    for suffix in ["svg", "dot", "graphml", "html", "csv"]:
        loaded_tree.render(tmp_path / f"tree.{suffix}")
        assert "band" in (tmp_path / f"tree.{suffix}").read_text()


@pytest.mark.parametrize("selection", ["permutation", "cv", "test"])
def test_nested_lrt_hook_is_used_for_search_pruning_and_selection(table, selection):
    default_tree = liketree.fit(table, Cox(), **FIT_ARGUMENTS, selection=selection)
    scaled_tree = liketree.fit(table, ScaledLrtCox(), **FIT_ARGUMENTS, selection=selection)
    np.testing.assert_allclose(
        scaled_tree.pruning_path().alpha * 100, default_tree.pruning_path().alpha
    )
    assert len(default_tree.splits()) > 0
    assert len(scaled_tree.splits()) == 0


def test_nested_lrt_hook_can_change_best_split(table):
    class OneSidedCox(Cox):
        @liketree.hookimpl
        def nested_lrt(self, smaller, larger, tested):
            is_protective = larger.coef[tested[0]] < 0
            return (2 * (larger.loglik - smaller.loglik) if is_protective else 0.0), 1

    assert liketree.scan(table, OneSidedCox(), SURVIVAL_OUTCOME, split_on="band").lrt[0] == 0


def test_non_chi_square_statistic_uses_permutation_p_value(table):
    class NonChiSquareCox(ScaledLrtCox):
        chi_square = False

    tree = liketree.fit(table, NonChiSquareCox(), SURVIVAL_OUTCOME, split_on="band", max_splits=1)
    assert tree.splits().statistic[0] < 2
    assert tree.splits().p_value[0] == 1 / 150
    with pytest.raises(liketree.InputError, match="give a penalty"):
        liketree.fit(table, NonChiSquareCox(), **FIT_ARGUMENTS, selection="cv")


def test_sweep_without_refit_method_gives_same_splits(table):
    plugin = make_constant_bound_plugin(np.inf)
    actual = liketree.fit(table, plugin, **FIT_ARGUMENTS, selection="none")
    expected = liketree.fit(table, "cox", **FIT_ARGUMENTS, selection="none")
    assert_same_splits(actual, expected)


def test_fit_raises_plugin_error_when_statistic_exceeds_upper_bound(table):
    with pytest.raises(liketree.PluginError, match=r"plain_cox.*bounded a statistic by 0\.001"):
        liketree.fit(table, make_constant_bound_plugin(1e-3), **FIT_ARGUMENTS)


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (make_plugin(lambda fit, _: liketree.Fit(-fit.loglik)), "fits larger models worse"),
        (make_plugin(lambda fit, _: fit.loglik), "must return a liketree.Fit"),
        (make_plugin(lambda fit, _: liketree.Fit(fit.loglik, np.zeros(9))), r"shape \(9,\)"),
        (make_plugin(lambda fit, _: fit.typo), "failed in `fit` with AttributeError"),
        (
            make_plugin(lambda fit, design: liketree.Fit(np.nan) if design.size else fit),
            "did not converge",
        ),
        (UndecoratedHookCox(), "`summarize` without the decorator"),
        (MisspelledHookCox(), "Did you mean 'nested_lrt'"),
        (UnknownHookArgumentCox(), "offset"),
    ],
)
def test_plugin_error_names_plugin_and_defect(table, plugin, message):
    pattern = f"(?s){plugin.name}.*{message}"
    with pytest.raises(liketree.PluginError, match=pattern):
        liketree.fit(table, plugin, **FIT_ARGUMENTS)
    with pytest.raises(liketree.PluginError, match=pattern):
        liketree.scan(table, plugin, SURVIVAL_OUTCOME, split_on=SPLIT_VARIABLES)


def test_search_skips_and_counts_candidate_whose_fit_fails(table):
    def raise_for_sex_split(fit, design):
        if design.size and design.sum() == table.sex.sum():
            raise np.linalg.LinAlgError
        return fit

    plugin = make_plugin(raise_for_sex_split)
    tree = liketree.fit(table, plugin, SURVIVAL_OUTCOME, split_on=["sex", "band"], max_splits=1)
    assert "Skipped 1 model" in str(tree)
    with pytest.warns(liketree.DataNotice, match="Skipped 1 model"):
        liketree.scan(table, plugin, SURVIVAL_OUTCOME, split_on=["sex", "band"])


def test_search_skips_single_nesting_violation_without_plugin_error(table):
    def lower_loglik_for_sex_split(fit, design):
        is_sex_split = design.sum() == table.sex.sum()
        return liketree.Fit(fit.loglik - 50 if is_sex_split else fit.loglik)

    plugin = make_plugin(lower_loglik_for_sex_split)
    tree = liketree.fit(table, plugin, **FIT_ARGUMENTS | {"max_splits": 1})
    assert "Skipped 1 model" in str(tree)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": "sex"}, "cannot use weights"),
        ({"strata": "sex"}, "cannot use strata"),
        ({"statistic": "score"}, "needs a `derivatives` hook"),
        ({"statistic": "wald"}, "needs coef and cov"),
        ({"options": {"ties": "efron"}}, "options needs a likelihood name or class"),
    ],
)
def test_fit_raises_input_error_for_argument_unsupported_by_plugin(table, arguments, message):
    class MinimalCox:
        outcome = ("time", "event")

        @liketree.hookimpl
        def fit(self, outcome, design):
            return liketree.Fit(Cox().fit(outcome, design).loglik)

    with pytest.raises(liketree.InputError, match=message):
        liketree.fit(table, MinimalCox(), **FIT_ARGUMENTS, **arguments)


def test_multi_equation_likelihood_is_tested_jointly_and_reported_per_equation(table):
    class TwoEquationCox(CoxWithoutSweep):
        @liketree.hookimpl
        def fit(self, outcome, design):
            fit = Cox().fit(outcome, design)
            return liketree.Fit(
                2 * fit.loglik, np.outer(fit.coef, [1, -1]), np.kron(fit.cov, np.eye(2))
            )

    def fit_stump(likelihood):
        return liketree.fit(table, likelihood, **FIT_ARGUMENTS, statistic="wald").prune(n_splits=1)

    cox_tree = fit_stump("cox")
    tree = fit_stump(TwoEquationCox)
    assert tree.splits().df[0] == 2
    assert tree.splits().statistic[0] == pytest.approx(2 * cox_tree.splits().statistic[0])
    cox_coef = cox_tree.effects().coef[0]
    assert tree.effects().coef.tolist() == pytest.approx([cox_coef, -cox_coef])


def test_unimportable_entry_point_does_not_affect_other_plugins(table, monkeypatch):
    entry_points = EntryPoints(
        [
            EntryPoint("custom", "exponential:Exponential", "liketree"),
            EntryPoint("invalid", "no_such_module:Plugin", "liketree"),
        ]
    )
    monkeypatch.setattr(discovery, "list_entry_points", lambda: entry_points)
    assert "custom model" in str(liketree.fit(table, "custom", **FIT_ARGUMENTS))
    with pytest.raises(
        liketree.PluginError, match=r"'invalid' could not be loaded.*no_such_module"
    ):
        liketree.fit(table, "invalid", **FIT_ARGUMENTS)


@pytest.mark.parametrize("hook_name", HOOK_ARGUMENTS)
def test_plugin_reference_documents_every_hook(hook_name):
    assert f"`{hook_name}(" in (PROJECT_ROOT / "docs" / "plugins.md").read_text()


@pytest.mark.parametrize("hook_name", HOOK_ARGUMENTS)
def test_hookspec_docstring_describes_every_argument_and_result(hook_name):
    docstring = inspect.getdoc(getattr(hookspecs, hook_name))
    arguments_section, separator, _ = docstring.partition("Args:")[2].partition("Returns:")
    actual = tuple(re.findall(r"^    (\w+): ", arguments_section, re.MULTILINE))
    assert actual == HOOK_ARGUMENTS[hook_name]
    assert separator
