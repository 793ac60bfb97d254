"""Tests of lasso, ridge and elastic net regression through `liketree.regress`."""

from importlib.metadata import entry_points

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import liketree
from factories import SURVIVAL_OUTCOME, mark_slow_except
from liketree import simulation

TRUE_EFFECTS = {"gene11": 1.0, "gene12": -0.8}


def make_gene_study(row_count, gene_count, censored=0.3):
    """Return a survival table with `TRUE_EFFECTS`, and the names of its gene columns."""
    genes = simulation.expression(row_count, gene_count)
    # Nearly collinear columns make coordinate descent converge slowly.
    genes["gene1"] = genes.gene11 + 0.02 * genes.gene1
    scales = np.arange(1, gene_count + 1) ** 0.1
    return simulation.survival(genes * scales, TRUE_EFFECTS, censored=censored), list(genes)


def standardize_columns(table, columns):
    """Return the standardized design matrix and the standard deviation of each column."""
    design = table[columns].to_numpy()
    column_sd = design.std(axis=0)
    return (design - design.mean(axis=0)) / column_sd, column_sd


def regress_concordance(table, covariates, **arguments):
    return liketree.regress(table, "concordance", SURVIVAL_OUTCOME, covariates, **arguments)


@pytest.mark.parametrize("gene_count", [12, 150])
@pytest.mark.parametrize(("l1", "l2"), [(4, 0), (0.5, 0), (0, 5), (0, 0.01), (2, 3)])
def test_penalized_concordance_satisfies_optimality_conditions(l1, l2, gene_count):
    table, genes = make_gene_study(60, gene_count, censored=0)
    pair_weight = 3 / 60  # Without censoring, every pair has the same weight.
    design, column_sd = standardize_columns(table, genes)
    result = regress_concordance(table, genes, l1=l1, l2=l2)

    times = table.time.to_numpy()
    earlier_rows, later_rows = np.nonzero(times[:, None] < times)
    differences = design[earlier_rows] - design[later_rows]
    coef = result.coef.to_numpy() * column_sd
    gradient = pair_weight * expit(-differences @ coef) @ differences - l2 * coef
    is_active = coef != 0
    np.testing.assert_allclose(gradient[is_active], l1 * np.sign(coef[is_active]), atol=1e-7)
    assert (np.abs(gradient[~is_active]) <= l1 + 1e-7).all()
    expected_loglik = pair_weight * log_expit(differences @ coef).sum()
    assert result.attrs["loglik"] == pytest.approx(expected_loglik)
    assert (result.note == np.where(is_active, "shrunk", "dropped")).all()


@pytest.mark.parametrize("likelihood", ["concordance", "weighted_cox", "cox"])
@pytest.mark.parametrize(("l1", "l2"), [(5, 0), (0, 20), (3, 3)])
def test_penalized_coefficients_match_scipy_optimizer(likelihood, l1, l2):
    table, genes = make_gene_study(80, 12)
    genes = genes[6:]
    design, column_sd = standardize_columns(table, genes)
    plugin = entry_points(group="liketree")[likelihood].load()()
    outcome = {role: table[role].to_numpy(float) for role in SURVIVAL_OUTCOME}

    def compute_objective(parameters):
        # Separate positive and negative parts make the L1 penalty differentiable.
        positive_part, negative_part = np.split(parameters, 2)
        coef = positive_part - negative_part
        l1_penalty = l1 * (positive_part + negative_part)[1:].sum()
        l2_penalty = l2 * coef[1:] @ coef[1:] / 2
        return plugin.risk(design @ coef, outcome) / 2 + l1_penalty + l2_penalty

    optimum = minimize(
        compute_objective,
        np.zeros(12),
        jac="3-point",
        bounds=[(0, None)] * 12,
        options={"ftol": 1e-15, "gtol": 1e-9},
    )
    expected = optimum.x[:6] - optimum.x[6:]
    actual = liketree.regress(
        table, likelihood, SURVIVAL_OUTCOME, genes, l1=l1, l2=l2, unpenalised=genes[0]
    )
    np.testing.assert_allclose(actual.coef * column_sd, expected, atol=1e-5)


def test_outlier_with_overflowing_hazard_is_fitted_by_concordance_and_rejected_by_cox():
    table, _ = make_gene_study(200, 12)
    first_event_row = table.time.where(table.event == 1).idxmin()
    table.loc[first_event_row, "gene11"] = 3000
    arguments = {"outcome": SURVIVAL_OUTCOME, "covariates": list(TRUE_EFFECTS), "l2": 1e-9}
    actual = liketree.regress(table, "concordance", **arguments).coef
    np.testing.assert_allclose(actual, list(TRUE_EFFECTS.values()), atol=0.2)
    with pytest.raises(liketree.InputError, match="extreme outlier"):
        liketree.regress(table, "cox", **arguments)


@pytest.mark.parametrize("penalty", mark_slow_except(["lasso", "ridge", "elastic_net"], ["lasso"]))
def test_cross_validation_selects_interior_penalty_that_recovers_true_genes(penalty):
    table, genes = make_gene_study(150, 200)
    genes = genes[1:]
    result = regress_concordance(table, genes, penalty=penalty)
    assert set(result.term[result.coef.abs().nlargest(2).index]) == set(TRUE_EFFECTS)
    assert (result.coef == 0).any() == (penalty != "ridge")

    path = pd.DataFrame(result.attrs["path"])
    best_index = path.loglik.idxmax()
    selected_penalties = {name: result.attrs[name] for name in ("l1", "l2")}
    assert 0 < best_index < len(path) - 1
    assert path.loc[best_index, ["l1", "l2"]].to_dict() == selected_penalties
    refit = regress_concordance(table[::-1], genes, **selected_penalties)
    np.testing.assert_allclose(refit.coef, result.coef, atol=1e-7)


def test_elastic_net_does_not_tune_explicit_l2():
    table, genes = make_gene_study(80, 12)
    result = regress_concordance(table, genes, penalty="elastic_net", l2=7)
    assert {step["l2"] for step in result.attrs["path"]} == {7}
    assert result.attrs["l2"] == 7


def test_integer_weights_are_equivalent_to_repeated_rows():
    table, genes = make_gene_study(80, 12)
    weights = 1 + np.arange(80) % 3
    actual = regress_concordance(table.assign(w=weights), genes, weights="w", l1=4)
    expected = regress_concordance(table.loc[table.index.repeat(weights)], genes, l1=4)
    np.testing.assert_allclose(actual.coef, expected.coef, atol=1e-6)


def test_zero_penalty_gives_unpenalized_fit():
    table, genes = make_gene_study(80, 12)
    assert regress_concordance(table, genes, l1=0, l2=0).equals(regress_concordance(table, genes))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"penalty": "ridge", "l1": 1}, "l1 does not apply"),
        ({"penalty": "laso"}, "Did you mean 'lasso'"),
        ({"l1": -1}, "at least 0"),
        ({"l1": 1, "folds": 5}, "folds applies only"),
        ({"penalty": "lasso", "folds": 81}, "only 80 rows"),
        ({"unpenalised": "gene2"}, "only with a penalty"),
        ({"l1": 1, "unpenalised": "gene99"}, "Unknown covariate"),
        ({"l1": 1, "unpenalised": "divergent"}, "'divergent' is aliased or infinite"),
        ({"l1": 1, "options": {"npar": True}}, "takes no penalty"),
    ],
)
def test_regress_raises_input_error_for_invalid_penalty_argument(arguments, message):
    table, genes = make_gene_study(80, 12)
    table["divergent"] = 1 - table.event
    with pytest.raises(liketree.InputError, match=message):
        regress_concordance(table, [*genes, "divergent"], **arguments)
