"""Tests of the gene expression and survival time generators in `liketree.simulation`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import liketree
from factories import SURVIVAL_OUTCOME
from liketree import simulation

GENE_TABLE = pd.DataFrame({"x": np.random.default_rng(0).normal(size=6000)})


def estimate_coef(table, likelihood="cox"):
    return liketree.regress(table, likelihood, SURVIVAL_OUTCOME, "x").coef[0]


def test_effect_for_returns_log_odds_of_concordance_under_proportional_hazards():
    assert simulation.effect_for(0.8) == pytest.approx(np.log(4), abs=1e-3)
    assert simulation.effect_for(0.3) == pytest.approx(np.log(3 / 7), abs=1e-3)


@pytest.mark.parametrize(("hazards", "trend_sign"), [("diverging", 1), ("converging", -1)])
def test_survival_has_requested_concordance_and_hazard_ratio_trend(hazards, trend_sign):
    table = simulation.survival(GENE_TABLE, {"x": simulation.effect_for(0.8, hazards)}, hazards)
    assert estimate_coef(table, "concordance") == pytest.approx(np.log(4), abs=0.07)
    assert stats.kstest(table.time, stats.weibull_min(2, scale=2).cdf).pvalue > 0.01
    early_coef = estimate_coef(table.assign(event=table.time < 1))
    late_coef = estimate_coef(table[table.time > 2])
    assert trend_sign * (late_coef - early_coef) > 0.3


@pytest.mark.parametrize("censored", [0.33, 0.67])
def test_survival_censors_requested_fraction_without_biasing_proportional_effect(censored):
    table = simulation.survival(GENE_TABLE, {"x": 0.7}, censored=censored, seed=3)
    assert 1 - table.event.mean() == pytest.approx(censored, abs=0.02)
    assert estimate_coef(table) == pytest.approx(0.7, abs=0.07)
    assert table.equals(simulation.survival(GENE_TABLE, {"x": 0.7}, censored=censored, seed=3))


def test_expression_has_unit_variance_and_block_correlation():
    genes = simulation.expression(5000, 100)
    np.testing.assert_allclose(genes.std(), 1, atol=0.05)
    assert genes.gene1.corr(genes.gene5) == pytest.approx(0.5, abs=0.05)
    assert genes.gene1.corr(genes.gene6) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"effects": {"y": 1}}, "Unknown column 'y'"),
        ({"effects": {"x": np.nan}}, "finite number"),
        ({"hazards": "crossing"}, "Unknown hazards"),
        ({"hazards": {"y": "diverging"}}, "the same columns"),
        ({"hazards": lambda time: 1.0}, "for each of its times"),
        ({"censored": 33}, "at most 0.99"),
        ({"data": GENE_TABLE.assign(time=1)}, "already have 'time'"),
        ({"data": GENE_TABLE.shift()}, "row 0.*cannot be missing"),
    ],
)
def test_survival_raises_input_error_for_invalid_argument(arguments, message):
    with pytest.raises(liketree.InputError, match=message):
        simulation.survival(**{"data": GENE_TABLE, "effects": {"x": 1}} | arguments)
