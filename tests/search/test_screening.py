"""`scan(top=...)` and the prognostic screening of `fit(screen_top=...)`."""

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import (
    SURVIVAL_OUTCOME,
    CoxWithoutSweep,
    assert_same_splits,
    list_seeds,
    make_likelihood_design,
    make_random_design,
    make_trial,
    mark_slow_except,
)
from genotype_factories import GROWTH_ARGUMENTS, MODEL_ARGUMENTS, GenotypeStudy, use_small_chunks
from liketree.search import screening

STUDY = GenotypeStudy(variant_count=200)


def make_null_table(seed, variable_count=300):
    """Return a trial of 150 rows with binary variables that are independent of the outcome."""
    values = np.random.default_rng([seed, 3]).integers(2, size=(150, variable_count))
    trial = make_trial(seed, 150)[["time", "event", "arm"]]
    return trial.join(pd.DataFrame(values).add_prefix("x"))


def fit_screened_and_prefiltered_trees(table_count, top, **arguments):
    """Fit two trees to each of `table_count` null tables, and return them as two lists.

    The first list uses `screen_top=top`. The second searches the `top` variables of an earlier
    scan, which leaks the outcome into the selection.
    """
    model_arguments = {"outcome": SURVIVAL_OUTCOME, "exclude": "arm"}
    arguments |= model_arguments | {"max_splits": 1}
    screened_trees = []
    prefiltered_trees = []
    for table in map(make_null_table, range(table_count)):
        top_variables = liketree.scan(table, **model_arguments, top=top).variable
        screened_trees.append(liketree.fit(table, **arguments, screen_top=top))
        prefiltered_trees.append(liketree.fit(table, **arguments, split_on=top_variables))
    return screened_trees, prefiltered_trees


@pytest.mark.parametrize("top", mark_slow_except([1, 7, 500], [7]))
@pytest.mark.parametrize(
    "overrides", [{}, {"rule": "prognostic"}, {"statistic": "wald"}, {"coding": "ordered"}], ids=str
)
def test_scan_top_equals_head_of_full_scan_for_genotypes(top, overrides, tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    arguments = MODEL_ARGUMENTS | overrides | {"genotypes": STUDY.write_vcf(tmp_path / "study.vcf")}
    expected = liketree.scan(STUDY.table, **arguments, top=None)[:top]
    actual = liketree.scan(STUDY.table, **arguments, top=top)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


@pytest.mark.parametrize("seed", list_seeds(20, 5))
def test_scan_top_equals_head_of_full_scan_for_every_column_type(seed):
    likelihood = ["cox", CoxWithoutSweep, "binomial", "gaussian", "gini"][seed % 5]
    if likelihood in ("cox", CoxWithoutSweep):
        table, arguments = make_random_design(seed)
    else:
        table, arguments = make_likelihood_design(likelihood, seed)
    table["duplicate"] = table.binary
    arguments["split_on"].append("duplicate")
    arguments["missing"] = "surrogate" if seed % 4 == 0 else "side"
    full_scan = liketree.scan(table, likelihood, **arguments)
    for top in (1, 2, 3, 4):
        actual = liketree.scan(table, likelihood, **arguments, top=top)
        assert actual.left_if.tolist() == full_scan.left_if[:top].tolist()


def test_screening_retains_most_prognostic_variants_and_every_table_column(tmp_path):
    vcf_path = STUDY.write_vcf(tmp_path / "study.vcf")
    prognostic_scan = liketree.scan(
        STUDY.table, **MODEL_ARGUMENTS, genotypes=vcf_path, split_on=[], rule="prognostic"
    )
    expected_variables = [*prognostic_scan.variable[:12], "marker", "sex", "site"]
    arguments = GROWTH_ARGUMENTS | {"genotypes": vcf_path}
    actual = liketree.fit(STUDY.table, **arguments, screen_top=12)
    expected = liketree.fit(STUDY.table, **arguments, split_on=expected_variables)
    assert_same_splits(actual, expected)
    assert set(actual.competitors(1, top=None).variable) < set(expected_variables)


@pytest.mark.parametrize(
    ("arguments", "min_screening_count"),
    [({"selection": "cv"}, 6), ({"selection": "bootstrap", "resamples": 4}, 5), ({}, 10)],
)
def test_screening_is_repeated_in_every_fold_resample_and_permutation(
    arguments, min_screening_count, monkeypatch
):
    screening_results = set()
    select_top_variables = screening.find_top_variables

    def record_top_variables(search, count):
        variable_names = select_top_variables(search, count)
        screening_results.add(tuple(variable_names))
        return variable_names

    monkeypatch.setattr(screening, "find_top_variables", record_top_variables)
    table = make_null_table(0)
    liketree.fit(table, outcome=SURVIVAL_OUTCOME, treatment="arm", screen_top=5, **arguments)
    assert len(screening_results) >= min_screening_count


def test_screening_does_not_inflate_type_one_error():
    screened_trees, prefiltered_trees = fit_screened_and_prefiltered_trees(12, top=3)
    assert sum(len(tree.splits()) for tree in screened_trees) <= 2
    assert sum(len(tree.splits()) for tree in prefiltered_trees) >= 10


def test_screening_does_not_inflate_holdout_statistics():
    """On null data an unbiased holdout statistic is chi-square, with a mean near 1."""
    screened_trees, prefiltered_trees = fit_screened_and_prefiltered_trees(
        40, top=1, selection="cv", penalty=0
    )
    assert np.mean([tree.pruning_path().merit[0] for tree in screened_trees]) < 1.4
    assert np.mean([tree.pruning_path().merit[0] for tree in prefiltered_trees]) > 2


def test_screening_changes_no_result_when_it_retains_every_variable():
    table = make_null_table(1, variable_count=20)
    arguments = {"outcome": SURVIVAL_OUTCOME, "treatment": "arm", "max_splits": 2}
    expected = liketree.fit(table, **arguments, screen_top=None)
    actual = liketree.fit(table, **arguments, screen_top=20)
    assert actual.splits(grown=True).equals(expected.splits(grown=True))
