"""Tests of `liketree.check_plugin` on valid plugins and on plugins with one known defect."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import liketree
from exponential import Exponential
from factories import GBSG_OUTCOME, OUTCOME_BY_LIKELIHOOD, mark_slow_except
from liketree.cli import main
from liketree.numerics import Bounds, Refits, Sweep
from liketree_cox import Cox
from liketree_glm import Gaussian


class ValidPlugin:
    outcome = ("y",)

    def transform_fit(self, fit, design):
        return fit

    @liketree.hookimpl
    def fit(self, outcome, design, weights):
        return self.transform_fit(Gaussian().fit(outcome, design, weights), design)


class WeightIgnoringPlugin(ValidPlugin):
    @liketree.hookimpl
    def fit(self, outcome, design, weights):
        return self.transform_fit(Gaussian().fit(outcome, design), design)


class WeightNormalizingPlugin(ValidPlugin):
    @liketree.hookimpl
    def fit(self, outcome, design, weights):
        normalized_weights = None if weights is None else weights / weights.mean()
        return Gaussian().fit(outcome, design, normalized_weights)


class StrataIgnoringPlugin(ValidPlugin):
    @liketree.hookimpl
    def fit(self, outcome, design, strata):
        return Gaussian().fit(outcome, design)


class ExposureIgnoringPlugin(ValidPlugin):
    optional_outcome = ("exposure",)


class NoInterceptPlugin(ValidPlugin):
    @liketree.hookimpl
    def fit(self, outcome, design):
        y = outcome["y"]
        residuals = y - design @ np.linalg.lstsq(design, y)[0]
        return liketree.Fit(-len(y) / 2 * np.log(residuals @ residuals))


class DesignMutatingPlugin(ValidPlugin):
    @liketree.hookimpl
    def fit(self, outcome, design):
        design -= design.mean(axis=0)
        return Gaussian().fit(outcome, design)


class KeyErrorPlugin(ValidPlugin):
    @liketree.hookimpl
    def fit(self, outcome, design):
        return outcome["time"]


class UnserializableModelPlugin(ValidPlugin):
    @liketree.hookimpl
    def prediction_model(self):
        return {"model": object()}


def make_plugin(transform):
    """Return a Gaussian plugin whose `fit` hook returns `transform(fit, design)`."""

    class TransformedFitPlugin(ValidPlugin):
        def transform_fit(self, fit, design):
            return transform(fit, design)

    return TransformedFitPlugin()


def make_sweep_plugin(bound_factor=1, lrt_factor=1):
    """Return a Gaussian plugin whose sweep scales the exact upper bounds and statistics."""

    class ScaledSweep(Sweep):
        def __init__(self, exact_sweep):
            self.exact_sweep = exact_sweep

        def bounds(self, block):
            upper_bounds = bound_factor * self.exact_sweep.bounds(block).upper
            return Bounds(np.zeros(len(block)), upper_bounds)

        def refit(self, block, statistics):
            refits = self.exact_sweep.refit(block, statistics)
            return Refits(lrt_factor * refits.lrt, refits.score, refits.df, refits.coef, refits.cov)

    class ScaledSweepPlugin(ValidPlugin):
        @liketree.hookimpl
        def sweep(self, outcome, design, groups, shared, weights):
            return ScaledSweep(Gaussian().sweep(outcome, design, groups, shared, weights))

    return ScaledSweepPlugin()


def lower_loglik_of_some_designs(fit, design):
    return replace(fit, loglik=fit.loglik - (design[:, 1:].sum() % 5 == 1))


@pytest.mark.parametrize(
    ("plugin", "expected_check", "hint"),
    [
        (
            make_plugin(lambda fit, _: replace(fit, loglik=-fit.loglik)),
            "sign",
            "negated log-likelihood",
        ),
        (make_plugin(lower_loglik_of_some_designs), "nesting", "reach the maximum"),
        (
            make_plugin(lambda fit, _: replace(fit, coef=np.append(0, fit.coef))),
            "shapes",
            "without the intercept",
        ),
        (
            make_plugin(lambda fit, _: replace(fit, cov=fit.cov.diagonal())),
            "shapes",
            "square covariance",
        ),
        (
            make_plugin(lambda fit, _: replace(fit, loglik=np.full(4, fit.loglik / 4))),
            "shapes",
            "sum it",
        ),
        (make_plugin(lambda fit, _: fit.loglik), "shapes", "must return a liketree.Fit"),
        (
            make_plugin(lambda fit, _: replace(fit, cov=fit.cov * 4)),
            "covariance",
            "`cov` must be the covariance",
        ),
        (make_plugin(lambda fit, _: replace(fit, cov=-fit.cov)), "covariance", "positive definite"),
        (make_plugin(lambda fit, _: liketree.Fit(2 * fit.loglik)), "chi-square", "not a multiple"),
        (make_plugin(lambda fit, _: liketree.Fit(fit.loglik / 2)), "chi-square", "not a multiple"),
        (make_plugin(lambda fit, _: liketree.Fit(-1.0)), "nesting", "must use the columns"),
        (WeightIgnoringPlugin(), "weights", "ignores them"),
        (WeightNormalizingPlugin(), "weights", "weights are frequencies"),
        (StrataIgnoringPlugin(), "strata", "ignores them"),
        (ExposureIgnoringPlugin(), "roles", "'exposure' but ignores it"),
        (NoInterceptPlugin(), "invariance", "add an intercept"),
        (DesignMutatingPlugin(), "arguments", "copy an array before modifying it"),
        (KeyErrorPlugin(), "running", "KeyError('time')"),
        (UnserializableModelPlugin(), "tree", "JSON data"),
        (make_sweep_plugin(bound_factor=0.9), "sweep", "upper bound"),
        (make_sweep_plugin(lrt_factor=0.9), "sweep", "`refit` returned lrt"),
    ],
)
def test_check_plugin_reports_defect_with_hint(plugin, expected_check, hint):
    report = liketree.check_plugin(plugin)
    assert not report
    assert hint in report.defects[0].message
    assert report.defects[0].check == expected_check
    # A constant log-likelihood fails several checks.
    assert len(report.defects) == 1 or "columns" in hint


def test_check_plugin_reports_optional_hooks_that_disagree_with_fit():
    class InconsistentCox(Cox):
        @liketree.hookimpl
        def fit_each(self, outcome, design, columns):
            return super().fit_each(outcome, design, np.nan_to_num(columns))

        @liketree.hookimpl
        def risk_curvature(self, outcome, linear):
            return super().risk_curvature(outcome, 0 * linear)

    defects = liketree.check_plugin(InconsistentCox).defects
    actual = [(defect.check, defect.message.split("`")[1]) for defect in defects]
    assert actual == [("shortcuts", "fit_each"), ("shortcuts", "risk_curvature")]


def test_check_plugin_reports_all_defects_in_one_call():
    class MultipleDefectPlugin(WeightIgnoringPlugin):
        effect_scale = "logit"

        def transform_fit(self, fit, design):
            return liketree.Fit(-2 * fit.loglik, np.zeros(9))

        def summarize(self, outcome):
            return liketree.Summary({})

    actual = [defect.check for defect in liketree.check_plugin(MultipleDefectPlugin).defects]
    assert actual == ["declaration", "declaration", "shapes", "sign", "weights", "chi-square"]


@pytest.mark.parametrize(
    "plugin",
    [
        *mark_slow_except(OUTCOME_BY_LIKELIHOOD, ["cox", "gaussian", "gini"]),
        ValidPlugin,
        Exponential,
        make_sweep_plugin(),
    ],
)
def test_check_plugin_reports_no_defect_for_valid_plugin(plugin):
    assert liketree.check_plugin(plugin).defects == []


def test_check_plugin_uses_supplied_outcome_as_null_data():
    gbsg = liketree.datasets.load("gbsg")
    assert liketree.check_plugin("cox", gbsg, GBSG_OUTCOME, options={"ties": "breslow"}).ok
    overdispersed_report = liketree.check_plugin("poisson", gbsg, "nodes")
    assert [defect.check for defect in overdispersed_report.defects] == ["chi-square"]


def test_check_command_exits_with_code_1_for_defect_and_2_for_invalid_input(working_directory):
    def run_check(arguments):
        return CliRunner().invoke(main, f"plugins check {arguments}")

    liketree.datasets.load("gbsg").to_csv("gbsg.csv", index=False)
    assert run_check("poisson").exit_code == 0
    overdispersed_result = run_check("poisson --data gbsg.csv --y nodes")
    assert overdispersed_result.exit_code == 1
    assert "not chi-square" in overdispersed_result.stdout
    assert run_check("poison").exit_code == 2
    assert run_check("cox --time t").exit_code == 2
