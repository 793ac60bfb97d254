"""A small simulated study with genotypes, as a VCF file, marker columns or numeric columns."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from factories import SURVIVAL_OUTCOME, make_trial
from liketree.io.genotypes import calls as genotype_calls

MODEL_ARGUMENTS = {"outcome": SURVIVAL_OUTCOME, "treatment": "arm", "adjust": "age", "id": "id"}
GROWTH_ARGUMENTS = MODEL_ARGUMENTS | {"selection": "none", "max_splits": 4}
VCF_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]


class GenotypeStudy:
    """A trial in two populations, in which variant v3 modifies the treatment effect.

    Attributes:
        table: The trial, with an `id` column in random order.
        variant_names: The variant names. Every variant has REF allele C and ALT allele T.
        alt_dosages: ALT dosages of shape (variants, rows), NaN where missing.
    """

    def __init__(self, seed=0, row_count=240, variant_count=60, effect=1.5):
        rng = np.random.default_rng([seed, 7])
        populations = rng.integers(2, size=row_count)
        allele_frequencies = rng.uniform(0.1, 0.9, (variant_count, 1)) + rng.normal(
            0, 0.1, (variant_count, 2)
        )
        allele_frequencies = np.clip(allele_frequencies, 0.05, 0.95)
        allele_frequencies[3] = 0.3
        dosages = rng.binomial(2, allele_frequencies[:, populations]).astype(float)
        ids = [f"{index:04}" for index in rng.permutation(row_count)]
        table = make_trial(seed, row_count).assign(id=ids)
        table["time"] *= np.exp(-effect * table.arm * (dosages[3] > 0))
        dosages[rng.random(dosages.shape) < 0.02] = np.nan
        self.table = table
        self.variant_names = [f"v{index}" for index in range(variant_count)]
        self.alt_dosages = dosages

    def compute_minor_dosages(self):
        """Return the minor allele's dosages. In a tie T is minor, because it sorts after C."""
        is_alt_major = np.nanmean(self.alt_dosages, axis=1, keepdims=True) > 1
        return np.where(is_alt_major, 2 - self.alt_dosages, self.alt_dosages)

    def as_columns(self, coding="dominant"):
        """Return the table with one numeric column per variant."""
        bounds = {"dominant": (0, 1), "recessive": (1, 2), "ordered": (0, 2)}[coding]
        values = np.clip(self.compute_minor_dosages(), *bounds)
        return self.table.join(pd.DataFrame(values.T, columns=self.variant_names))

    def as_markers(self):
        """Return the table with one column of genotype strings per variant."""
        genotype_by_dosage = {0: "C/C", 1: "T/C", 2: "T/T"}
        columns = {
            name: pd.Series(dosages).map(genotype_by_dosage)
            for name, dosages in zip(self.variant_names, self.alt_dosages, strict=True)
        }
        return self.table.join(pd.DataFrame(columns))

    def write_vcf(self, path, extra_records=()):
        """Write a VCF file and return `path`. Samples are sorted by ID, unlike the table's rows."""
        ids = self.table.id.to_numpy()
        sample_order = np.argsort(ids)
        call_indices = np.nan_to_num(self.alt_dosages, nan=3).astype(int)
        call_matrix = np.array(["0/0", "0/1", "1/1", "./."])[call_indices]
        records = [
            ("1", name, "C", "T", calls)
            for name, calls in zip(self.variant_names, call_matrix, strict=True)
        ]
        sorted_records = [
            (*fields, np.array(calls)[sample_order])
            for *fields, calls in [*records, *extra_records]
        ]
        return write_vcf(path, ids[sample_order], sorted_records)


def write_vcf(path, sample_ids, records):
    """Write `records` of the form (chromosome, name, REF, ALT, calls), and return `path`."""
    pytest.importorskip("cyvcf2")
    chromosomes = dict.fromkeys(record[0] for record in records)
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        *(f"##contig=<ID={chromosome}>" for chromosome in chromosomes),
        "\t".join([*VCF_COLUMNS, *sample_ids]),
    ]
    for position, (chromosome, name, ref, alt, calls) in enumerate(records, 1):
        fields = [chromosome, str(position), name, ref, alt, ".", ".", ".", "GT", *calls]
        lines.append("\t".join(fields))
    path.write_text("\n".join(lines) + "\n")
    return path


def run_plink(program, vcf_path, *options):
    """Run PLINK on `vcf_path`, and return the output path without an extension."""
    pytest.importorskip("pgenlib")
    if shutil.which(program) is None:
        pytest.skip(f"needs {program}: apt-get install plink1.9 plink2")
    output_prefix = vcf_path.with_name(program.replace(".", ""))
    common_options = ["--memory", "1000", "--threads", "1", "--double-id"]
    command = [program, "--vcf", vcf_path, *common_options, *options, "--out", output_prefix]
    subprocess.run(command, check=True, capture_output=True)
    return output_prefix


def use_small_chunks(monkeypatch):
    """Limit chunks to 7 variants, so that a small study has several."""
    monkeypatch.setattr(genotype_calls, "MAX_CHUNK_VARIANT_COUNT", 7)
