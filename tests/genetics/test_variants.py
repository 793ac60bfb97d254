"""Tests of trees that split on genetic variants from genotype files or marker columns."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import genome_trial
import liketree
from factories import REFERENCE_DIRECTORY, CoxWithoutSweep, assert_same_splits, mark_slow_except
from genotype_factories import GROWTH_ARGUMENTS, MODEL_ARGUMENTS, GenotypeStudy, use_small_chunks
from liketree.cli import main

STUDY = GenotypeStudy()
CODINGS = ["dominant", "recessive", "ordered"]


@pytest.fixture
def vcf_path(tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    return STUDY.write_vcf(tmp_path / "study.vcf")


def fit_with_peak_memory(table, **arguments):
    """Return the fitted tree and the peak number of bytes that fitting it allocated."""
    tracemalloc.start()
    try:
        tree = liketree.fit(table, **arguments)
        return tree, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("coding", mark_slow_except(CODINGS, ["dominant"]))
@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"statistic": "coef", "rule": "joint"},
        {"missing": "surrogate", "max_splits": 2},
        {"selection": "cv", "penalty": 0},
        {"selection": "bootstrap", "resamples": 3, "penalty": 0},
        {"selection": "permutation"},
        {"likelihood": CoxWithoutSweep, "max_splits": 1, "selection": "permutation"},
        {"likelihood": "gaussian", "outcome": "time", "exclude": "event", "selection": "1se"},
    ],
    ids=str,
)
def test_variant_blocks_give_same_tree_as_numeric_columns(coding, overrides, vcf_path):
    arguments = GROWTH_ARGUMENTS | overrides
    actual = liketree.fit(STUDY.table, **arguments, genotypes=vcf_path, coding=coding)
    expected = liketree.fit(STUDY.as_columns(coding), **arguments)
    assert_same_splits(actual, expected, ignored_columns=["left_if"])
    pd.testing.assert_frame_equal(actual.pruning_path(), expected.pruning_path())
    if "likelihood" not in overrides:
        np.testing.assert_allclose(
            actual.splits(grown=True).p_value, expected.splits(grown=True).p_value, rtol=1e-6
        )
    if "missing" in overrides:
        assert actual.surrogates().agreement.equals(expected.surrogates().agreement)


def test_marker_columns_give_same_tree_as_genotype_file(vcf_path):
    table = STUDY.as_markers()
    actual = liketree.fit(table, **GROWTH_ARGUMENTS, markers=STUDY.variant_names)
    expected = liketree.fit(STUDY.table, **GROWTH_ARGUMENTS, genotypes=vcf_path)
    assert actual.splits().equals(expected.splits())
    leaf_sizes = actual.apply(table).value_counts().sort_index()
    assert leaf_sizes.tolist() == actual.leaves().sort_values("node").n.tolist()


def test_multiallelic_marker_is_split_on_count_of_single_allele():
    rng = np.random.default_rng(0)
    allele_pairs = rng.choice([148, 152, 156, 160], (400, 2), p=[0.3, 0.45, 0.245, 0.005])
    y = 3 * (allele_pairs == 152).all(axis=1) + rng.normal(size=400)
    table = pd.DataFrame({"D1": [f"{first}/{second}" for first, second in allele_pairs], "y": y})
    tree = liketree.fit(table, "gaussian", "y", markers="D1", min_maf=0.01)
    assert tree.leaves().rule.tolist() == ["D1[152] <= 1", "D1[152] > 1"]
    assert "3 variants" in str(tree)
    assert tree.apply(pd.DataFrame({"D1": ["152/152", "148/999"]})).tolist() == [3, 2]
    assert tree.apply(pd.DataFrame({"D1": ["148/156"]})).tolist() == [2]


@pytest.mark.parametrize(("value", "reason"), [("CT", "two alleles"), ("0/0", "a missing call")])
def test_fit_raises_input_error_for_ambiguous_genotype(value, reason):
    table = STUDY.as_markers()
    table.loc[7, "v2"] = value
    with pytest.raises(liketree.InputError, match=f"'v2', row 7, holds '{value}'.*{reason}"):
        liketree.fit(table, **GROWTH_ARGUMENTS, markers=STUDY.variant_names)


@pytest.mark.parametrize("coding", CODINGS)
def test_leaf_rule_lists_exactly_the_genotypes_of_its_rows(coding, vcf_path):
    arguments = GROWTH_ARGUMENTS | {"max_splits": 8, "coding": coding, "split_on": []}
    tree = liketree.fit(STUDY.table, **arguments, genotypes=vcf_path)
    table = STUDY.as_markers()
    for rule, row_count in tree.leaves()[["rule", "n"]].values:
        row_mask = np.ones(len(table), bool)
        for condition in rule.split(" and "):
            variant, _, *tokens = condition.replace("C/T", "T/C").strip("()").split()
            genotypes = [token.strip("{},") for token in tokens]
            row_mask &= table[variant].fillna("missing").isin(genotypes)
        assert row_mask.sum() == row_count


@pytest.mark.parametrize("max_splits", mark_slow_except([2, 10], [2]))
def test_search_includes_clinical_columns_and_variants_unless_excluded(max_splits, vcf_path):
    table = STUDY.table.assign(time=STUDY.table.time * np.exp(-2.0 * STUDY.table.sex))
    tree = liketree.fit(
        table, **MODEL_ARGUMENTS, genotypes=vcf_path, rule="joint", max_splits=max_splits
    )
    assert {"sex", "v3"} <= set(tree.splits().variable)
    scan = liketree.scan(table, **MODEL_ARGUMENTS, genotypes=vcf_path, exclude="v3")
    assert "v3" not in set(scan.variable)


def test_loaded_tree_reads_new_genotypes_in_either_allele_order(vcf_path, tmp_path):
    tree = liketree.fit(STUDY.table, **GROWTH_ARGUMENTS, genotypes=vcf_path)
    tree.save(tmp_path / "tree.json")
    assert str(tmp_path) not in (tmp_path / "tree.json").read_text()
    loaded_tree = liketree.load(tmp_path / "tree.json")

    # Swap REF with ALT, and the homozygous calls with each other through the placeholder "x".
    swapped_path = tmp_path / "swapped.vcf"
    swapped_path.write_text(
        vcf_path.read_text()
        .replace("C\tT", "T\tC")
        .replace("0/0", "x")
        .replace("1/1", "0/0")
        .replace("\tx", "\t1/1")
    )
    expected = tree.predict(STUDY.table)
    assert loaded_tree.predict(STUDY.table, genotypes=swapped_path).equals(expected)
    assert loaded_tree.predict(STUDY.as_markers()).equals(expected)
    assert loaded_tree.risk(STUDY.table, genotypes=vcf_path) == tree.risk(STUDY.table)
    pruned_tree = loaded_tree.prune(n_splits=1, data=STUDY.table, genotypes=vcf_path)
    assert pruned_tree.predict(STUDY.table).equals(tree.prune(n_splits=1).predict(STUDY.table))


def test_apply_raises_input_error_for_incompatible_genotypes(vcf_path, tmp_path):
    liketree.fit(STUDY.table, **GROWTH_ARGUMENTS, genotypes=vcf_path).save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    opposite_strand_path = tmp_path / "opposite_strand.vcf"
    opposite_strand_path.write_text(vcf_path.read_text().replace("C\tT", "G\tA"))
    unknown_sample_table = STUDY.table.assign(id=STUDY.table.id.replace("0005", "new"))
    for table, genotypes, message in [
        (STUDY.table, opposite_strand_path, "other strand"),
        (STUDY.table, None, "needs the genotypes of 'v3'"),
        (unknown_sample_table, vcf_path, "'new': it is not a sample"),
    ]:
        with pytest.raises(liketree.InputError, match=message):
            loaded_tree.apply(table, genotypes=genotypes)


def test_ancestry_projects_new_rows_onto_fitted_principal_components(vcf_path, tmp_path):
    training_row_count = 160
    with pytest.warns(liketree.DataNotice, match="not in the table"):
        tree = liketree.fit(
            STUDY.table[:training_row_count], **GROWTH_ARGUMENTS, genotypes=vcf_path, ancestry_pcs=2
        )
    allele_counts = STUDY.alt_dosages.T
    means = np.nanmean(allele_counts[:training_row_count], axis=0)
    standardized_counts = np.nan_to_num((allele_counts - means) / np.sqrt(means * (1 - means / 2)))
    _, singular_values, loadings = np.linalg.svd(standardized_counts[:training_row_count])
    projections = standardized_counts @ loadings[:2].T / singular_values[:2]
    expected = projections * np.sqrt(training_row_count)
    components = tree.ancestry(STUDY.table)
    np.testing.assert_allclose(components.abs(), np.abs(expected), atol=1e-9)

    tree.save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    predictions = loaded_tree.predict(STUDY.table.join(components), genotypes=vcf_path)
    assert predictions.equals(tree.predict(STUDY.table))
    with pytest.raises(liketree.InputError, match="needs the columns 'PC1', 'PC2'"):
        loaded_tree.predict(STUDY.table, genotypes=vcf_path)


def test_holdout_selection_uses_genotypes_of_test_table(vcf_path):
    def compute_pruning_path(table, **arguments):
        arguments = GROWTH_ARGUMENTS | {"selection": "test"} | arguments
        return liketree.fit(table[:140], **arguments, test=table[140:]).pruning_path()

    with pytest.warns(liketree.DataNotice):
        actual = compute_pruning_path(STUDY.table, genotypes=vcf_path, coding="ordered")
    expected = compute_pruning_path(
        STUDY.as_markers(), markers=STUDY.variant_names, coding="ordered"
    )
    assert actual.equals(expected)
    pd.testing.assert_frame_equal(actual, compute_pruning_path(STUDY.as_columns("ordered")))


def test_commands_accept_genotypes_option(vcf_path, working_directory):
    def run_cli(command):
        return CliRunner().invoke(main, [*command.split(), "--genotypes", str(vcf_path)]).stdout

    STUDY.table.to_csv("trial.csv", index=False)
    model_options = "trial.csv --time time --event event --treatment arm --id id"
    assert "v3 in {C/T, T/T}" in run_cli(f"fit {model_options} --out tree.json")

    scan_lines = run_cli(f"scan {model_options} --top 2 --ancestry-pcs 1").splitlines()
    assert len(scan_lines) == 3
    assert scan_lines[1].startswith("v3 = C/C")

    expected = liketree.load("tree.json").apply(STUDY.table, genotypes=vcf_path).astype(str)
    assert run_cli("predict tree.json trial.csv --kind node").split()[1:] == expected.tolist()
    assert float(run_cli("validate tree.json trial.csv --relative")) < 1
    assert "competitors" in run_cli("render tree.json --data trial.csv --show competitors")


def test_save_does_not_overwrite_genotype_file(vcf_path):
    tree = liketree.fit(STUDY.table, **GROWTH_ARGUMENTS, genotypes=vcf_path)
    with pytest.raises(liketree.InputError, match="it is an input"):
        tree.save(vcf_path)


def test_load_reads_variant_splits_of_format_version_3():
    tree = liketree.load(REFERENCE_DIRECTORY / "format-3.json")
    assert tree.leaves().rule[0].startswith("v3 = C/C")
    assert "the 10 most prognostic of 60 variants" in str(tree)
    assert tree.apply(pd.DataFrame({"v3": ["C/C", "T/C"]})).tolist() == [2, 3]


def test_surrogate_search_uses_less_memory_for_variant_blocks_than_for_columns(tmp_path):
    study = GenotypeStudy(variant_count=600)
    vcf_path = study.write_vcf(tmp_path / "study.vcf")
    arguments = GROWTH_ARGUMENTS | {"missing": "surrogate", "max_splits": 1, "n_jobs": 1}
    # Compile the kernels first, so that compilation does not count toward the peak.
    liketree.fit(study.table, **arguments, genotypes=vcf_path, split_on="v1")
    block_tree, block_bytes = fit_with_peak_memory(study.table, **arguments, genotypes=vcf_path)
    column_tree, column_bytes = fit_with_peak_memory(study.as_columns(), **arguments)
    assert_same_splits(block_tree, column_tree, ignored_columns=["left_if"])
    assert block_bytes < 0.6 * column_bytes


def test_genome_example_shows_false_split_removed_by_ancestry_adjustment(capsys):
    pytest.importorskip("pgenlib")
    genome_trial.main(resamples=5)
    sections = capsys.readouterr().out.split("\n== ")
    _, unadjusted_section, adjusted_section, *interaction_sections = sections
    assert "[2] rs" in unadjusted_section
    assert "No subgroup found" in adjusted_section
    assert ["[2] rs1 = G/G" in section for section in interaction_sections] == [True, True]
