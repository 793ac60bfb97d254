"""The statsmodels adapters, compared with bundled likelihoods and direct statsmodels fits."""

import doctest

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import liketree
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    assert_same_splits,
    make_trial,
)
from liketree_statsmodels import factory, from_statsmodels

SINGLE_SPLIT = {"split_on": ["high", "sex"], "adjust": "age", "selection": "none", "max_splits": 1}


@pytest.fixture(scope="module")
def table():
    trial = add_outcome_columns(make_trial(prognostic=1.2, row_count=250))
    rng = np.random.default_rng(1)
    return trial.assign(
        high=(trial.marker > 0).astype(int),
        proportion=expit(trial.y / 2),
        ordered_stage=pd.Categorical(trial.stage, ["early", "middle", "late"], ordered=True),
        zero_inflated=trial.visits * (rng.random(len(trial)) < 0.7),
        weight=rng.integers(1, 4, len(trial)),
    )


@pytest.fixture
def gamma_plugin():
    return from_statsmodels(sm.families.Gamma(sm.families.links.Log()))


def test_from_statsmodels_docstring_example_runs():
    results = doctest.testmod(factory, verbose=False)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize(
    ("model", "likelihood"),
    [
        (sm.OLS, "gaussian"),
        (sm.families.Gaussian, "gaussian"),
        (sm.Logit, "binomial"),
        (sm.families.Binomial(), "binomial"),
        (sm.Poisson, "poisson"),
        (sm.families.Poisson, "poisson"),
        (sm.NegativeBinomial, "negbin"),
        (sm.MNLogit, "multinomial"),
    ],
)
def test_adapter_matches_bundled_likelihood(table, model, likelihood):
    outcome = OUTCOME_BY_LIKELIHOOD[likelihood]
    arguments = SINGLE_SPLIT | {"treatment": "arm", "rule": "joint"}
    actual = liketree.fit(table, from_statsmodels(model), outcome, **arguments)
    expected = liketree.fit(table, likelihood, outcome, **arguments)
    assert actual.splits().statistic[0] == pytest.approx(expected.splits().statistic[0], abs=1e-4)
    assert actual.effects().contrast.tolist() == expected.effects().contrast.tolist()
    np.testing.assert_allclose(actual.effects().coef, expected.effects().coef, atol=1e-3)
    # For negbin, statsmodels uses the observed information and liketree the expected information.
    se_tolerance = 0.05 if likelihood == "negbin" else 1e-4
    np.testing.assert_allclose(actual.effects().se, expected.effects().se, rtol=se_tolerance)
    np.testing.assert_allclose(actual.predict(table), expected.predict(table), rtol=1e-3)


def test_proportional_hazards_adapter_matches_cox(table):
    plugin = from_statsmodels(sm.PHReg, ties="efron")
    arguments = SINGLE_SPLIT | {"adjust": ()}
    actual = liketree.fit(table, plugin, SURVIVAL_OUTCOME, **arguments)
    expected = liketree.fit(table, "cox", SURVIVAL_OUTCOME, **arguments)
    assert_same_splits(actual, expected)


@pytest.mark.parametrize(
    ("model", "model_options", "outcome_column", "coef_indices"),
    [
        pytest.param(BetaModel, {}, "proportion", [2], marks=pytest.mark.slow),
        (OrderedModel, {"distr": "logit"}, "ordered_stage", [1]),
        pytest.param(sm.ZeroInflatedPoisson, {}, "zero_inflated", [3], marks=pytest.mark.slow),
        (sm.HurdleCountModel, {}, "zero_inflated", [2, 5]),
        pytest.param(sm.Probit, {}, "response", [2], marks=pytest.mark.slow),
    ],
)
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_adapter_matches_direct_statsmodels_fit(
    table, model, model_options, outcome_column, coef_indices, tmp_path
):
    def fit_reference_model(columns):
        design = table[columns] if model is OrderedModel else sm.add_constant(table[columns])
        reference_model = model(table[outcome_column], design, **model_options)
        return reference_model.fit(method="bfgs", maxiter=500, disp=0)

    plugin = from_statsmodels(model, **model_options)
    liketree.fit(table, plugin, outcome_column, **SINGLE_SPLIT).save(tmp_path / "tree.json")
    tree = liketree.load(tmp_path / "tree.json", likelihood=plugin)
    null_fit = fit_reference_model(["age"])
    alternative_fit = fit_reference_model(["age", "high"])
    expected_lrt = 2 * (alternative_fit.llf - null_fit.llf)
    expected_coef = np.asarray(alternative_fit.params)[coef_indices]
    expected_se = np.asarray(alternative_fit.bse)[coef_indices]
    expected_predictions = alternative_fit.predict()

    assert tree.splits().statistic[0] == pytest.approx(expected_lrt, abs=1e-3)
    assert tree.splits().df[0] == len(coef_indices)
    np.testing.assert_allclose(tree.effects().coef, expected_coef, rtol=2e-3)
    np.testing.assert_allclose(tree.effects().se, expected_se, rtol=2e-3)
    np.testing.assert_allclose(tree.predict(table), expected_predictions, rtol=2e-3)
    np.testing.assert_allclose(tree.predict(table.head(1)), expected_predictions[:1], rtol=2e-3)
    assert len(tree.plot().axes) == 3


def test_glm_adapter_treats_integer_weights_as_repeated_rows(table, gamma_plugin):
    repeated_table = table.loc[table.index.repeat(table.weight)]
    actual = liketree.fit(table, gamma_plugin, "time", weights="weight", **SINGLE_SPLIT)
    expected = liketree.fit(repeated_table, gamma_plugin, "time", **SINGLE_SPLIT)
    assert actual.splits().statistic[0] == pytest.approx(expected.splits().statistic[0])
    assert "ratio of means" in str(actual)


@pytest.mark.slow
def test_glm_adapter_passes_plugin_check_with_estimated_dispersion(gamma_plugin):
    assert liketree.check_plugin(gamma_plugin).defects == []


@pytest.mark.parametrize(
    ("model", "model_options", "expected_message"),
    [
        (np.mean, {}, "model must be a likelihood model class"),
        (sm.Poisson, {"offset": np.ones(3)}, "'offset' .* has 3 values; .* same for every row"),
        (sm.Poisson, {"distr": "logit"}, "Poisson has no option 'distr'"),
    ],
)
def test_from_statsmodels_raises_input_error_for_invalid_arguments(
    model, model_options, expected_message
):
    with pytest.raises(liketree.InputError, match=expected_message):
        from_statsmodels(model, **model_options)


@pytest.mark.parametrize(
    ("model", "arguments", "expected_message"),
    [
        (BetaModel, {"outcome": "y"}, "row .* between 0 and 1"),
        (OrderedModel, {"outcome": "stage"}, "order of the classes"),
        (sm.OLS, {"outcome": "y", "weights": "weight"}, "cannot use weights"),
    ],
)
def test_fit_raises_input_error_for_data_that_model_does_not_support(
    table, model, arguments, expected_message
):
    plugin = from_statsmodels(model)
    with pytest.raises(liketree.InputError, match=expected_message):
        liketree.fit(table, plugin, **arguments, **SINGLE_SPLIT)
