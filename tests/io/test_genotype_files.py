"""Tests of the PLINK, VCF and BCF readers and of sample matching."""

import os
import pickle
import sys

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import assert_same_splits
from genotype_factories import (
    GROWTH_ARGUMENTS,
    MODEL_ARGUMENTS,
    GenotypeStudy,
    run_plink,
    use_small_chunks,
    write_vcf,
)

# Each value is (program, options, extension).
FILE_FORMATS = {
    "bed by plink1.9": ("plink1.9", ["--make-bed"], ".bed"),
    "bed by plink2": ("plink2", ["--make-bed"], ".bed"),
    "pgen": ("plink2", ["--make-pgen"], ".pgen"),
    "pgen with compressed variants": ("plink2", ["--make-pgen", "vzs"], ".pgen"),
    "vcf by plink1.9": ("plink1.9", ["--recode", "vcf-iid", "bgz"], ".vcf.gz"),
    "vcf by plink2": ("plink2", ["--export", "vcf", "id-paste=iid"], ".vcf"),
    "bcf": ("plink2", ["--export", "bcf", "id-paste=iid"], ".bcf"),
}
REPRESENTATIVE_FORMATS = {"bed by plink1.9", "pgen with compressed variants", "bcf"}
STUDY = GenotypeStudy()


def convert_vcf(vcf_path, file_format):
    program, options, suffix = FILE_FORMATS[file_format]
    return run_plink(program, vcf_path, *options).with_suffix(suffix)


def fit_tree(genotypes, table=STUDY.table):
    return liketree.fit(table, **GROWTH_ARGUMENTS, genotypes=genotypes)


def scan_variants(genotypes, **arguments):
    """Scan no table column unless `split_on` names one."""
    arguments = {"split_on": []} | arguments
    return liketree.scan(STUDY.table, **MODEL_ARGUMENTS, genotypes=genotypes, **arguments)


@pytest.fixture
def vcf_path(tmp_path):
    return STUDY.write_vcf(tmp_path / "study.vcf")


@pytest.mark.parametrize(
    "file_format",
    [
        pytest.param(name, marks=[] if name in REPRESENTATIVE_FORMATS else [pytest.mark.slow])
        for name in FILE_FORMATS
    ],
)
def test_fit_matches_numeric_columns_for_each_file_format(file_format, vcf_path, monkeypatch):
    use_small_chunks(monkeypatch)
    actual = fit_tree(convert_vcf(vcf_path, file_format))
    expected = liketree.fit(STUDY.as_columns(), **GROWTH_ARGUMENTS)
    assert_same_splits(actual, expected, ignored_columns=["left_if"])
    assert actual.splits().equals(fit_tree(vcf_path).splits())
    assert actual.splits().left_if[0].startswith("v3 = C/C")


@pytest.mark.parametrize("file_format", [None, "pgen"])
def test_scan_uses_one_dosage_per_allele_for_multiallelic_variant(file_format, tmp_path):
    allele_pairs = np.random.default_rng(0).choice(3, (240, 2), p=[0.4, 0.35, 0.25])
    calls = ["./."] * 5 + [f"{first}/{second}" for first, second in allele_pairs[5:]]
    records = [("1", "m", "A", "C,GT", calls), ("1", "z", "C", "T", ["0/0", "0/1"] * 120)]
    path = STUDY.write_vcf(tmp_path / "multiallelic.vcf", records)
    if file_format:
        path = convert_vcf(path, file_format)
    dosages = {
        f"m[{allele}]": pd.Series((allele_pairs == index).sum(1))[5:]
        for index, allele in enumerate(["A", "C", "GT"])
    }
    table = STUDY.table.assign(**dosages, z=[0, 1] * 120)
    expected = liketree.scan(table, **MODEL_ARGUMENTS, split_on=[*dosages, "z"])
    actual = scan_variants(path, split_on=["m", "z"])
    assert actual.variable.tolist() == expected.variable.tolist()
    np.testing.assert_allclose(actual.lrt, expected.lrt)


def test_frequency_and_call_rate_filters_match_plink(vcf_path):
    prefix = run_plink("plink2", vcf_path, "--maf", "0.2", "--geno", "0.02", "--write-snplist")
    expected_names = set(prefix.with_suffix(".snplist").read_text().split())
    actual = scan_variants(vcf_path, min_maf=0.2, min_call_rate=0.98, min_leaf=5, min_events=1)
    assert set(actual.variable) == expected_names
    assert 5 < len(actual) == 60 - sum(actual.attrs["variants_left_out"].values()) < 50


def test_ancestry_components_match_plink(tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    study = GenotypeStudy(variant_count=300)
    x_linked_record = ("X", "sex_linked", "C", "T", ["0/0", "1/1"] * 120)
    path = study.write_vcf(tmp_path / "study.vcf", [x_linked_record])
    prefix = run_plink("plink2", path, "--autosome", "--pca", "3", "meanimpute")
    expected = pd.read_csv(prefix.with_suffix(".eigenvec"), sep="\t", dtype={"IID": str})
    tree = liketree.fit(study.table, **GROWTH_ARGUMENTS, genotypes=path, ancestry_pcs=3)
    actual = tree.ancestry(study.table).set_index(study.table.id).loc[expected.IID]
    np.testing.assert_allclose(
        actual.abs(), expected[actual.columns].abs() * np.sqrt(240), atol=1e-4
    )
    table_with_components = study.table.join(tree.ancestry(study.table))
    arguments = GROWTH_ARGUMENTS | {"adjust": ["age", "PC1", "PC2", "PC3"]}
    assert_same_splits(tree, liketree.fit(table_with_components, **arguments, genotypes=path))


def test_fit_matches_samples_by_id_for_reversed_rows(vcf_path):
    expected = liketree.fit(STUDY.table, **MODEL_ARGUMENTS, genotypes=vcf_path)
    actual = liketree.fit(STUDY.table[::-1], **MODEL_ARGUMENTS, genotypes=vcf_path)
    assert actual.splits(grown=True).equals(expected.splits(grown=True))
    assert expected.splits().variable.tolist() == ["v3"]


def test_fit_preserves_leading_zeros_of_ids_in_csv(vcf_path, tmp_path):
    csv_path = tmp_path / "trial.csv"
    STUDY.table.to_csv(csv_path, index=False)
    tree = fit_tree(vcf_path, csv_path)
    assert_same_splits(tree, fit_tree(vcf_path))
    assert tree.apply(csv_path).tolist() == tree.apply(STUDY.table).tolist()


def test_fit_reports_unmatched_ids_without_saving_them(vcf_path, tmp_path):
    table = STUDY.table.copy()
    replaced_ids = ", ".join(map(repr, sorted(table.id[:3])))
    table.loc[:2, "id"] = ["unmatched1", "unmatched2", None]
    with pytest.warns(liketree.DataNotice) as warning_records:
        tree = fit_tree(vcf_path, table)
    assert [str(record.message) for record in warning_records] == [
        "Not in study.vcf, so excluded: 2 of the ids ('unmatched1', 'unmatched2').",
        f"In study.vcf but not in the table: 3 of the ids ({replaced_ids}).",
    ]
    summary = " ".join(str(tree).split())
    assert "237 rows used, 3 excluded (3 for missing genotypes)" in summary
    assert "3 samples not in the table" in summary
    tree.save(tmp_path / "tree.json")
    assert "unmatched1" not in (tmp_path / "tree.json").read_text()


def test_fit_raises_input_error_for_duplicate_row_id(vcf_path):
    table = STUDY.table.assign(id=STUDY.table.id.replace("0001", "0002"))
    with pytest.raises(liketree.InputError, match="More than one row has the id '0002'"):
        fit_tree(vcf_path, table)


def test_fit_raises_input_error_when_no_id_matches(vcf_path):
    with pytest.raises(liketree.InputError, match=r"No id .* holds 'P0.*the file '0000'"):
        fit_tree(vcf_path, STUDY.table.assign(id="P" + STUDY.table.id))


def test_fit_raises_input_error_for_duplicate_sample_id(vcf_path):
    bed_path = convert_vcf(vcf_path, "bed by plink1.9")
    fam_path = bed_path.with_suffix(".fam")
    fam_path.write_text(fam_path.read_text().replace("0001 0001", "0001 0002"))
    with pytest.raises(liketree.InputError, match=r"More than one sample .* '0002'"):
        fit_tree(bed_path)


def test_scan_names_variant_by_position_when_name_is_missing_or_duplicated(tmp_path):
    calls = ["0/0", "0|1"] * 120
    records = [("2", name, "T", "A", calls) for name in (".", "duplicate", "duplicate", "unique")]
    actual = scan_variants(write_vcf(tmp_path / "named.vcf", STUDY.table.id, records))
    assert sorted(actual.variable) == ["2:1:A:T", "2:2:A:T", "2:3:A:T", "unique"]


def test_vcf_reader_treats_haploid_call_as_homozygous_and_half_call_as_missing(tmp_path):
    call_indices = np.random.default_rng(0).integers(5, size=240)
    calls_by_variant = {
        "mixed": ["0", "1", "0/0", ".", "./1"],
        "diploid": ["0/0", "1/1", "0/0", "./.", "./."],
    }
    records = [
        ("X", name, "C", "T", np.array(calls)[call_indices])
        for name, calls in calls_by_variant.items()
    ]
    path = write_vcf(tmp_path / "x.vcf", STUDY.table.id, records)
    actual = scan_variants(path, coding="recessive")
    assert actual.lrt[0] == actual.lrt[1] > 0


@pytest.mark.parametrize(
    ("suffix", "corrupt_content", "expected_message"),
    [
        (".bed", lambda content: content[:-9], r"plink19.bed: .*size"),
        (".bed", lambda content: b"text" + content[4:], r"plink19.bed"),
        (".bim", lambda content: content[:-7], r"plink19.bim"),
        (".bim", None, r"plink19.bim: No such file"),
        (".fam", None, r"plink19.fam: No such file"),
        (".fam", lambda content: content + b"family\n", r"no sample identifier"),
    ],
)
def test_fit_raises_input_error_for_corrupted_or_missing_plink_file(
    suffix, corrupt_content, expected_message, vcf_path
):
    bed_path = convert_vcf(vcf_path, "bed by plink1.9")
    target_path = bed_path.with_suffix(suffix)
    if corrupt_content is None:
        target_path.unlink()
    else:
        target_path.write_bytes(corrupt_content(target_path.read_bytes()))
    with pytest.raises(liketree.InputError, match=expected_message):
        fit_tree(bed_path)


@pytest.mark.parametrize(
    ("corrupt_text", "expected_message"),
    [
        (lambda text: "hello", "not VCF"),
        (lambda text: text[:-100], "variant 60 is malformed"),
        (lambda text: text.replace("0/1", "0/1/1", 1), "1:1 has more than two alleles"),
        (lambda text: text.replace("0/1", "0/2", 1), "1:1 calls an allele that it does not list"),
        (lambda text: text.replace("\tGT\t", "\tXX\t", 1), "1:1 has no GT"),
        (lambda text: text.replace("\tv5\t", "\tsite\t"), "'site' is both a column and a variant"),
    ],
)
def test_fit_raises_input_error_for_corrupted_vcf(corrupt_text, expected_message, vcf_path):
    vcf_path.write_text(corrupt_text(vcf_path.read_text()))
    with pytest.raises(liketree.InputError, match=expected_message):
        fit_tree(vcf_path)


def test_competitors_raises_input_error_when_plink_file_was_modified(vcf_path):
    bed_path = convert_vcf(vcf_path, "bed by plink1.9")
    tree = pickle.loads(pickle.dumps(fit_tree(bed_path)))
    assert len(tree.competitors(1)) == 4
    os.utime(bed_path, (0, 0))
    with pytest.raises(liketree.InputError, match="has changed"):
        pickle.loads(pickle.dumps(tree)).competitors(1)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"id": None}, "genotypes needs id"),
        ({"genotypes": "absent.vcf"}, "No such file"),
        ({"genotypes": "study.ped"}, "must end in one of"),
        ({"genotypes": np.zeros((2, 2))}, "must be a file's path"),
        ({"genotypes": None, "ancestry_pcs": 3}, "ancestry_pcs applies to genotypes"),
        ({"markers": "site"}, "not both"),
        ({"coding": "additive"}, "Unknown coding"),
        ({"min_maf": 0.6}, "at most 0.5"),
        ({"split_on": ["v1", "v99"]}, "Unknown column or variant 'v99'"),
        ({"exclude": "sight"}, "Did you mean 'site'"),
        ({"ancestry_pcs": 61}, "have fewer components"),
        ({"split_on": [], "min_maf": 0.5, "min_call_rate": 1}, "No variant is left"),
    ],
)
def test_fit_raises_input_error_for_invalid_genotype_argument(
    arguments, expected_message, vcf_path
):
    with pytest.raises(liketree.InputError, match=expected_message):
        liketree.fit(STUDY.table, **GROWTH_ARGUMENTS | {"genotypes": vcf_path} | arguments)


@pytest.mark.parametrize(
    ("suffix", "module", "extra"), [(".vcf", "cyvcf2", "vcf"), (".bed", "pgenlib", "plink")]
)
def test_fit_names_extra_when_genotype_library_is_missing(
    suffix, module, extra, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / "study.fam").write_text("".join(f"1 {name}\n" for name in STUDY.table.id))
    with pytest.raises(liketree.InputError, match=rf"{module}.*liketree\[{extra}\]") as error_info:
        fit_tree(tmp_path / f"study{suffix}")
    assert ("Use Python 3.14" in str(error_info.value)) == (sys.version_info >= (3, 15))


@pytest.mark.parametrize("file_format", ["bed by plink1.9", "pgen"])
def test_fit_reads_plink_file_without_cyvcf2(file_format, vcf_path, monkeypatch):
    path = convert_vcf(vcf_path, file_format)
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    assert fit_tree(path).splits().variable[0] == "v3"
