"""Tests of the Manhattan plot."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import chi2

import liketree
from genotype_factories import MODEL_ARGUMENTS, GenotypeStudy
from liketree.cli import main

STUDY = GenotypeStudy()


def test_manhattan_plots_negative_log_p_value_of_each_variant(tmp_path):
    vcf_path = STUDY.write_vcf(tmp_path / "study.vcf")
    scan = liketree.scan(STUDY.table, **MODEL_ARGUMENTS, genotypes=vcf_path)
    variants = scan.dropna(subset="position").astype({"chromosome": int})
    variants = variants.sort_values(["chromosome", "position"])

    axes = liketree.manhattan(scan).axes[1]
    x, y = np.vstack([line.get_xydata() for line in axes.lines[:2]]).T
    np.testing.assert_allclose(y[x.argsort()], -np.log10(chi2.sf(variants.lrt, 1)))
    assert [text.get_text() for text in axes.texts] == ["v3"]
    bonferroni_threshold = -np.log10(0.05 / scan.attrs["n_screened"])
    assert axes.lines[2].get_ydata()[0] == pytest.approx(bonferroni_threshold)


def test_manhattan_sorts_chromosomes_in_natural_order():
    chromosomes = ["chrX", "chr10", "chrM", "chr2", "chr1"]
    scan = pd.DataFrame(
        {"variable": chromosomes, "chromosome": chromosomes, "position": 1, "lrt": 1.0, "df": 1}
    )
    tick_labels = liketree.manhattan(scan).axes[1].get_xticklabels()
    assert [label.get_text() for label in tick_labels] == ["1", "2", "10", "X", "M"]


@pytest.mark.parametrize("command_name", ["scan", "screen"])
def test_manhattan_option_writes_plot_and_requires_genotypes(command_name, working_directory):
    STUDY.table.to_csv("trial.csv", index=False)
    STUDY.write_vcf(working_directory / "study.vcf")
    command = f"{command_name} trial.csv --time time --event event --id id --manhattan plot.svg"
    assert "needs --genotypes" in CliRunner().invoke(main, command).stderr
    assert CliRunner().invoke(main, f"{command} --genotypes study.vcf").exit_code == 0
    assert "Chromosome" in (working_directory / "plot.svg").read_text("utf-8")


def test_manhattan_raises_input_error_without_genomic_positions():
    with pytest.raises(liketree.InputError, match="with genotypes="):
        liketree.manhattan(pd.DataFrame({"variable": ["age"]}))
