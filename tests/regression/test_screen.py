"""Tests of `liketree.screen` and `liketree.overlap`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, false_discovery_control

import liketree
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    make_trial,
    mark_slow_except,
)
from genotype_factories import GenotypeStudy
from liketree import simulation
from liketree_cox import Cox

GENES = [f"gene{index + 1}" for index in range(8)]
TABLE = add_outcome_columns(make_trial(row_count=200, prognostic=1)).join(
    simulation.expression(200, 8)
)
TABLE = TABLE.assign(
    gene1=TABLE.marker + 1e6,
    gene2=TABLE.gene2.mask(TABLE.index % 5 == 0),
    gene3=TABLE.gene3.mask(TABLE.index % 5 == 0) * 1e-7,
    gene4=TABLE.gene4.round().mask(TABLE.sex == 1),  # `sex` is constant where gene4 is observed.
    time=TABLE.time.round(1) + 0.1,
    w=1 + TABLE.index % 3,
    entry=TABLE.time * (TABLE.index % 2) / 2,
)
ARGUMENTS_BY_MODEL = {
    **{
        likelihood: {"likelihood": likelihood, "outcome": outcome}
        for likelihood, outcome in OUTCOME_BY_LIKELIHOOD.items()
        if likelihood != "exp"
    },
    "entry and strata": {"outcome": SURVIVAL_OUTCOME | {"entry": "entry"}, "strata": "site"},
    "truncated weights": {
        "likelihood": "weighted_cox",
        "outcome": SURVIVAL_OUTCOME,
        "options": {"truncate": 0.8},
    },
    "nonparametric concordance": {
        "likelihood": "concordance",
        "outcome": SURVIVAL_OUTCOME,
        "options": {"npar": True},
    },
}


def screen_genes(likelihood="cox", **arguments):
    return liketree.screen(TABLE, likelihood, SURVIVAL_OUTCOME, variables=GENES, **arguments)


@pytest.mark.filterwarnings("ignore::liketree.DataNotice")
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "model_name",
    mark_slow_except(ARGUMENTS_BY_MODEL, ["cox", "concordance", "multinomial", "entry and strata"]),
)
def test_screen_matches_separate_regression_of_each_variable(model_name, weights):
    arguments = ARGUMENTS_BY_MODEL[model_name] | {"weights": weights}
    result = liketree.screen(TABLE, adjust=["age", "sex"], variables=GENES, **arguments)
    assert result.coef.abs().is_monotonic_decreasing
    assert sorted(result.variable) == GENES
    for actual in result.itertuples():
        regression = liketree.regress(
            TABLE, covariates=["age", "sex", actual.variable], **arguments
        )
        variable_terms = regression[regression.term.str.startswith(actual.variable)]
        expected = variable_terms.loc[variable_terms.coef.abs().idxmax()]
        assert [actual.coef, actual.se] == pytest.approx([expected.coef, expected.se], rel=1e-5)
        assert actual.n == regression.attrs["n_used"]
        if len(variable_terms) == 1:
            assert actual.p_value == pytest.approx(expected.p_value, rel=1e-4)
        else:
            assert expected.term == f"{actual.variable}, {actual.equation}"


def test_screen_computes_fdr_from_larger_of_wald_and_lrt_p_values():
    result = screen_genes(rank_by="p_value")
    regression = liketree.regress(TABLE.dropna(subset="gene2"), "cox", SURVIVAL_OUTCOME, "gene2")
    lrt = 2 * (regression.attrs["loglik"] - regression.attrs["loglik_null"])
    assert result.set_index("variable").lrt_p_value["gene2"] == pytest.approx(chi2.sf(lrt, 1))
    conservative_p_values = np.maximum(result.p_value, result.lrt_p_value)
    assert conservative_p_values.is_monotonic_increasing
    np.testing.assert_allclose(result.fdr, false_discovery_control(conservative_p_values))
    pd.testing.assert_frame_equal(screen_genes(rank_by="p_value", top=3), result.head(3))


def test_ranking_by_effect_per_sd_is_invariant_to_units():
    result = screen_genes(rank_by="effect_per_sd")
    assert result.variable[0] == "gene1"
    assert result.sd[0] == pytest.approx(TABLE.marker.std(ddof=0))
    assert (result.coef * result.sd).abs().is_monotonic_decreasing


@pytest.mark.parametrize(
    "likelihood", mark_slow_except(["cox", "weighted_cox", "concordance"], ["cox"])
)
def test_screen_controls_false_discoveries_for_rare_null_variables(likelihood):
    false_positive_count = 0
    for seed in range(10):
        rare_variables = pd.DataFrame(np.random.default_rng(seed).binomial(2, 0.02, (200, 500)))
        table = simulation.survival(rare_variables, {}, censored=0.5, seed=seed)
        result = liketree.screen(table, likelihood, SURVIVAL_OUTCOME)
        false_positive_count += result.attrs["n_discoveries"] > 0
    assert false_positive_count <= 2


@pytest.mark.parametrize("likelihood", ["cox", "weighted_cox", "concordance", "weibull"])
def test_screen_ranks_inestimable_variables_last_with_reason(likelihood):
    table = TABLE[["time", "event", "age", "gene5"]].assign(
        constant=0.1,
        all_missing=np.nan,
        aliased=2 * TABLE.age,
        divergent=1 - TABLE.event,
        mostly_missing=TABLE.marker.head(5),
    )
    result = liketree.screen(table, likelihood, SURVIVAL_OUTCOME, adjust="age")
    assert result.variable[0] == "gene5"
    assert dict(zip(result.variable[1:], result.note[1:], strict=True)) == {
        "all_missing": "constant",
        "constant": "constant",
        "mostly_missing": "too few rows",
        "divergent": "not estimable",
        "aliased": "not estimable",
    }
    assert result.coef[1:].isna().all()


@pytest.mark.parametrize("likelihood", ["cox", "concordance", "weibull"])
def test_screen_codes_variants_as_minor_allele_counts(likelihood, tmp_path):
    study = GenotypeStudy()
    arguments = {
        "likelihood": likelihood,
        "outcome": SURVIVAL_OUTCOME,
        "adjust": "arm",
        "variables": study.variant_names,
    }
    vcf_path = study.write_vcf(tmp_path / "study.vcf")
    actual = liketree.screen(study.table, genotypes=vcf_path, id="id", **arguments)
    expected = liketree.screen(study.as_columns("ordered"), rank_by="p_value", **arguments)
    pd.testing.assert_frame_equal(
        actual.drop(columns=["allele", "chromosome", "position"]), expected
    )
    assert actual.variable[0] == "v3"
    assert actual.allele[0] == "T"


def test_screen_is_invariant_to_thread_count_and_row_and_column_order():
    table = simulation.survival(simulation.expression(100, 1500), {"gene9": 1}, censored=0.3)
    expected = liketree.screen(table, "weighted_cox", SURVIVAL_OUTCOME, n_jobs=1)
    actual = liketree.screen(table.iloc[::-1, ::-1], "weighted_cox", SURVIVAL_OUTCOME, n_jobs=2)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_screen_uses_overridden_fit_hook_of_subclass():
    class NegatedDesignCox(Cox):
        @liketree.hookimpl
        def fit(self, outcome, design):
            return Cox().fit(outcome, -design)

    actual = screen_genes(NegatedDesignCox).coef
    np.testing.assert_allclose(actual, -screen_genes(Cox).coef, rtol=1e-6)


def test_screen_skips_unordered_factor_by_default():
    table = TABLE[["time", "event", "site"]].assign(sex=TABLE.sex.map({0: "f", 1: "m"}))
    actual = liketree.screen(table, outcome=SURVIVAL_OUTCOME)
    expected = liketree.regress(table, "cox", SURVIVAL_OUTCOME, "sex")
    assert actual.coef.tolist() == pytest.approx(expected.coef)
    assert actual.attrs["not_searched"] == {"site": "4 levels without an order"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variables": ["sex", "site"]}, "'site' has 4 levels"),
        ({"adjust": "sex"}, "no column to screen"),
        ({"variables": ["sex", "time"]}, "cannot be in variables"),
    ],
)
def test_screen_raises_input_error_for_invalid_variables(arguments, message):
    table = TABLE[["time", "event", "site"]].assign(sex=TABLE.sex.map({0: "f", 1: "m"}))
    with pytest.raises(liketree.InputError, match=message):
        liketree.screen(table, outcome=SURVIVAL_OUTCOME, **arguments)


def test_overlap_lists_variables_in_each_region_of_venn_diagram():
    rankings = {"x": "abcdz", "y": "abefz", "z": "agcfz"}
    screens = {
        method: pd.DataFrame({"variable": list(ranking)}) for method, ranking in rankings.items()
    }
    regions = liketree.overlap(screens, top=4).set_index("methods")
    expected = {"x, y, z": "a", "x, y": "b", "x, z": "c", "y, z": "f", "x": "d", "y": "e", "z": "g"}
    assert regions.variables.map("".join).to_dict() == expected
    with pytest.raises(liketree.InputError, match="only its first 2"):
        liketree.overlap({"truncated": screen_genes(top=2), **screens}, top=4)
