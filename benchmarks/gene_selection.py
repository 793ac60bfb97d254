"""The two simulation studies of Dunkler, Schemper and Heinze (2010), for docs/gene-selection.md.

Usage: python benchmarks/gene_selection.py [SINGLE_GENE_REPLICATES [SELECTION_REPLICATES]]
"""

import sys
from collections.abc import Iterator
from itertools import product

import joblib
import numpy as np
import pandas as pd
from scipy import special

import liketree
from liketree import simulation
from markdown_tables import publish_table
from scenarios import SURVIVAL_OUTCOME

PAGE_NAME = "gene-selection"
# For each column label, the likelihood and its options.
METHODS = {
    "cox": ("cox", None),
    "weighted_cox": ("weighted_cox", None),
    "concordance": ("concordance", None),
    "concordance, truncated at 0.95": ("concordance", {"truncate": 0.95}),
}
CENSORED_FRACTIONS = (0.0, 0.33, 0.67)
GENE_COUNT = 5000
TRUE_GENE_COUNT = 72
CALIBRATION_ROW_COUNT = 40_000


def estimate_concordances(
    shape: str, effect: float, censored_fraction: float, seed: int
) -> list[float]:
    """Simulate one gene in 200 patients, and return each method's estimate of c′."""
    gene = pd.DataFrame({"gene": np.random.default_rng(seed).normal(size=200)})
    table = simulation.survival(
        gene, {"gene": effect}, shape, censored=censored_fraction, seed=seed
    )
    results = [
        liketree.regress(table, likelihood, SURVIVAL_OUTCOME, "gene", options=options)
        for likelihood, options in METHODS.values()
    ]
    return [special.expit(result.coef[0]) for result in results]


def measure_single_gene(parallel: joblib.Parallel, replicate_count: int) -> Iterator[list[str]]:
    """Yield the mean and standard deviation of each method's estimate, for a true c′ of 0.8."""
    for shape, censored_fraction in product(simulation.HAZARDS, CENSORED_FRACTIONS):
        effect = simulation.effect_for(0.8, shape)
        estimates = parallel(
            joblib.delayed(estimate_concordances)(shape, effect, censored_fraction, seed)
            for seed in range(replicate_count)
        )
        cells = [f"{column.mean():.3f} ({column.std():.3f})" for column in np.transpose(estimates)]
        yield [shape, f"{censored_fraction:.0%}", *cells]


def generate_cohort(
    genes: pd.DataFrame,
    true_genes: list[str],
    effect_by_shape: dict[str, float],
    censored_fraction: float,
    seed: int,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Add survival times to `genes`, and return the table with the shape of each of `true_genes`.

    Consecutive true genes cycle through the shapes and alternate in sign.
    """
    shapes = list(effect_by_shape) * (TRUE_GENE_COUNT // 3)
    shape_by_gene = dict(zip(true_genes, shapes, strict=True))
    effect_by_gene = {
        gene: effect_by_shape[shape_by_gene[gene]] * (-1) ** index
        for index, gene in enumerate(true_genes)
    }
    table = simulation.survival(
        genes, effect_by_gene, shape_by_gene, censored=censored_fraction, seed=seed
    )
    return table, shape_by_gene


def calibrate_effects() -> dict[str, float]:
    """Find each shape's effect such that all true genes have the same marginal concordance."""
    effect_by_shape = {shape: simulation.effect_for(0.6, shape) for shape in simulation.HAZARDS}
    for seed in range(4):
        values = np.random.default_rng(seed).normal(size=(CALIBRATION_ROW_COUNT, TRUE_GENE_COUNT))
        genes = pd.DataFrame(values).add_prefix("x")
        table, shape_by_gene = generate_cohort(genes, list(genes), effect_by_shape, 0.0, seed)
        result = liketree.screen(table, "concordance", SURVIVAL_OUTCOME)
        mean_abs_coef = result.coef.abs().groupby(result.variable.map(shape_by_gene)).mean()
        effect_by_shape = {
            shape: effect * mean_abs_coef["proportional"] / mean_abs_coef[shape]
            for shape, effect in effect_by_shape.items()
        }
    print("Marginal c′ by shape:", special.expit(mean_abs_coef).round(4).to_dict())
    return effect_by_shape


def count_true_positives(
    effect_by_shape: dict[str, float], row_count: int, censored_fraction: float, seed: int
) -> list[list[int]]:
    """Count the true genes among the top `TRUE_GENE_COUNT` in one replicate (methods × shapes)."""
    genes = simulation.expression(row_count, GENE_COUNT, seed=seed)
    true_indices = np.random.default_rng(seed).choice(GENE_COUNT, TRUE_GENE_COUNT, replace=False)
    true_genes = genes.columns[np.sort(true_indices)].tolist()
    table, shape_by_gene = generate_cohort(
        genes, true_genes, effect_by_shape, censored_fraction, seed
    )
    counts = []
    for likelihood, options in METHODS.values():
        top_genes = liketree.screen(
            table, likelihood, SURVIVAL_OUTCOME, options=options, top=TRUE_GENE_COUNT, n_jobs=1
        )
        selected_shapes = top_genes.variable.map(shape_by_gene)
        counts.append([int(selected_shapes.eq(shape).sum()) for shape in effect_by_shape])
    return counts


def measure_gene_selection(parallel: joblib.Parallel, replicate_count: int) -> Iterator[list[str]]:
    """Yield each method's mean number of true genes selected, in total and by shape."""
    effect_by_shape = calibrate_effects()
    for row_count, censored_fraction in product((200, 800), CENSORED_FRACTIONS):
        tasks = (
            joblib.delayed(count_true_positives)(
                effect_by_shape, row_count, censored_fraction, seed
            )
            for seed in range(replicate_count)
        )
        counts = np.array(parallel(tasks))  # replicates × methods × shapes
        cells = [
            "{:.1f} ({:.1f}, {:.1f}, {:.1f})".format(mean_counts.sum(), *mean_counts)
            for mean_counts in counts.mean(axis=0)
        ]
        max_standard_error = counts.sum(axis=2).std(axis=0).max() / np.sqrt(replicate_count)
        yield [str(row_count), f"{censored_fraction:.0%}", *cells, f"{max_standard_error:.1f}"]


def main(single_gene_replicates: int = 2000, selection_replicates: int = 100) -> None:
    """Measure and publish both tables."""
    with joblib.Parallel(n_jobs=-1) as parallel:
        rows = measure_single_gene(parallel, single_gene_replicates)
        publish_table("one-gene", ["hazards", "censored", *METHODS], rows, PAGE_NAME)
        rows = measure_gene_selection(parallel, selection_replicates)
        publish_table("many-genes", ["n", "censored", *METHODS, "standard error"], rows, PAGE_NAME)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]))
