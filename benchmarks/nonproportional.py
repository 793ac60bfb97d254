"""Run time, type I error and power of Cox, weighted Cox and concordance regression.

Usage: python benchmarks/nonproportional.py [speed] [chance] [power]

The section `chance` measures type I error. The tables are written to docs/benchmarks.md.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

import liketree
from liketree import simulation
from markdown_tables import publish_table
from scenarios import (
    COVARIATES,
    GBSG_OUTCOME,
    GENOME_VARIANT_COUNT,
    SURVIVAL_OUTCOME,
    Array,
    draw_binary_candidates,
    generate_trial,
    generate_workload,
    write_genome_trial,
)
from timing import build_command, time_call, time_command, time_r_baseline

LIKELIHOODS = ["cox", "weighted_cox", "concordance"]
NULL_REPLICATE_COUNT = 400
POWER_REPLICATE_COUNT = 500
# Row count, censored fraction, and the distribution of the variables.
NULL_SCENARIOS = [
    (200, 0.2, "binary"),
    (200, 0.7, "binary"),
    (500, 0.85, "binary"),
    (240, 0.5, "normal"),
    (240, 0.5, "lognormal"),
    (240, 0.5, "rare variants"),
]
# The subgroup's effect, and the `hazards` argument of `simulation.survival`.
EFFECT_SHAPES: dict[str, tuple[float, str | Callable[[Array], Array]]] = {
    "proportional": (0.5, "proportional"),
    "converging": (0.3, "converging"),
    "decaying to zero": (2.0, lambda time: np.exp(-time)),
    "crossing": (1.2, lambda time: 1 - time / 2),
    "diverging": (0.13, "diverging"),
}


def generate_expression_trial(
    row_count: int, gene_count: int, has_covariates: bool = False
) -> pd.DataFrame:
    """Simulate gene expression with three prognostic genes and 40% censoring."""
    genes = simulation.expression(row_count, gene_count, seed=5).to_numpy()
    gene_effect = genes[:, -3:].sum(axis=1) / 2
    table = generate_trial(np.random.default_rng(5), genes, gene_effect, censored_fraction=0.4)
    return table.drop(columns=["arm"] if has_covariates else ["arm", *COVARIATES])


def time_likelihoods(task: Callable[..., object], repeat_count: int) -> list[float]:
    """Return the minimum duration of `task` under each of `LIKELIHOODS`."""
    return [time_call(partial(task, likelihood=name), repeat_count) for name in LIKELIHOODS]


def measure_expression_screens(directory: Path) -> Iterator[list[str]]:
    """Yield the durations of `screen` on gene expression. Only the command line uses all cores."""
    csv_path = directory / "genes.csv"
    for row_count, gene_count, covariates in [
        (240, 7000, []),
        (240, 7000, COVARIATES),
        (5000, 1000, []),
    ]:
        table = generate_expression_trial(row_count, gene_count, bool(covariates))
        table.to_csv(csv_path, index=False)
        arguments: dict[str, Any] = {"outcome": SURVIVAL_OUTCOME, "adjust": covariates}
        baseline_seconds, _ = time_r_baseline(csv_path, "screen", 3)
        durations = time_likelihoods(partial(liketree.screen, table, n_jobs=1, **arguments), 4)
        command = build_command(csv_path, arguments, "screen")
        command_seconds = min(time_command(command) for _ in range(2))
        label = f"{row_count:,} × {gene_count:,}"
        yield [
            f"{label}, adjusted" if covariates else label,
            f"{baseline_seconds:.3g} ({baseline_seconds / durations[0]:.1f}×)",
            *(f"{seconds:.3g}" for seconds in durations),
            f"{command_seconds:.1f}",
        ]


def measure_genome_screen(directory: Path) -> list[str]:
    """Return the durations of `screen` on a genome, with R's extrapolated from 2,000 variants."""
    arguments: dict[str, Any] = write_genome_trial(directory) | {"top": 100}
    del arguments["treatment"]

    baseline_table = generate_workload(515, 2000, "binary")
    missing_mask = np.random.default_rng(0).random((515, 2000)) < 0.01
    variants = baseline_table.filter(regex="^x").mask(missing_mask)
    baseline_path = directory / "baseline.csv"
    baseline_table.drop(columns=variants.columns).join(variants).to_csv(baseline_path, index=False)
    baseline_seconds = time_r_baseline(baseline_path, "screen", 3)[0] / 2000 * GENOME_VARIANT_COUNT

    csv_path = directory / "trial.csv"
    durations = time_likelihoods(partial(liketree.screen, csv_path, n_jobs=1, **arguments), 1)
    command_seconds = time_command(build_command(csv_path, arguments, "screen"))
    return [
        f"515 × {GENOME_VARIANT_COUNT:,} variants, adjusted",
        f"{baseline_seconds:.0f} ({baseline_seconds / durations[0]:.1f}×)",
        *(f"{seconds:.3g}" for seconds in durations),
        f"{command_seconds:.1f}",
    ]


def measure_screens(directory: Path) -> Iterator[list[str]]:
    """Yield the durations of `screen` on gene expression and on a genome."""
    yield from measure_expression_screens(directory)
    yield measure_genome_screen(directory)


def generate_fit_tasks() -> Iterator[tuple[str, Callable[..., object], int]]:
    """Yield the row label, the function and the repeat count of each timed fit."""
    fit_prognostic = partial(liketree.fit, liketree.datasets.load("gbsg"), outcome=GBSG_OUTCOME)
    fit_interaction = partial(fit_prognostic, treatment="hormon")
    fit_adjusted = partial(fit_interaction, adjust=["age", "nodes"])
    yield "gbsg, default prognostic tree", fit_prognostic, 2
    yield "gbsg, default interaction tree", fit_interaction, 2
    yield "gbsg, adjusted interaction tree", fit_adjusted, 2
    yield "gbsg, adjusted interaction tree with `wald`", partial(fit_adjusted, statistic="wald"), 1

    grow_tree = partial(
        liketree.fit, outcome=SURVIVAL_OUTCOME, treatment="arm", adjust=COVARIATES, selection="none"
    )
    for row_count, candidate_count, candidate_type, repeat_count in [
        (515, 20_000, "binary", 2),
        (10_000, 20, "continuous", 2),
        (100_000, 20, "continuous", 1),
    ]:
        table = generate_workload(row_count, candidate_count, candidate_type, seed=7)
        label = f"adjusted growth, {row_count:,} × {candidate_count:,} {candidate_type}"
        yield label, partial(grow_tree, table), repeat_count

    fit_regression = partial(liketree.regress, outcome=SURVIVAL_OUTCOME)
    table = generate_workload(1_000_000, 3, "continuous")
    yield "`regress`, 1,000,000 × 4", partial(fit_regression, table, covariates=COVARIATES), 1

    table = generate_expression_trial(240, 7000)
    gene_names = list(table.filter(regex="^x"))
    for penalty in ("lasso", "ridge"):
        fit_penalized = partial(fit_regression, table, covariates=gene_names, penalty=penalty)
        yield f"cross-validated {penalty}, 240 × 7,000", fit_penalized, 2


def measure_fits() -> Iterator[list[str]]:
    """Yield the durations of `fit` and `regress` on all cores."""
    for label, task, repeat_count in generate_fit_tasks():
        yield [label, *(f"{seconds:.2g}" for seconds in time_likelihoods(task, repeat_count))]


def draw_null_variables(rng: np.random.Generator, row_count: int, distribution: str) -> Array:
    """Draw 500 independent variables from a `distribution` named in `NULL_SCENARIOS`."""
    shape = (row_count, 500)
    if distribution == "binary":
        return draw_binary_candidates(rng, *shape)
    if distribution == "normal":
        return rng.normal(size=shape)
    if distribution == "lognormal":
        return rng.lognormal(size=shape)
    allele_frequencies = rng.uniform(0.005, 0.1, shape[1])
    return rng.binomial(2, allele_frequencies, shape)


def evaluate_null_replicate(
    row_count: int, censored_fraction: float, distribution: str, seed: int
) -> list[list[float]]:
    """Screen one null data set, and return four error rates for each likelihood.

    These are the fractions of likelihood-ratio p-values below 0.05 and 0.001, the fraction of Wald
    p-values below 0.001, and an indicator of any false discovery.
    """
    rng = np.random.default_rng([seed, row_count, round(100 * censored_fraction)])
    variables = draw_null_variables(rng, row_count, distribution)
    table = generate_trial(rng, variables, censored_fraction=censored_fraction)
    error_rates = []
    for likelihood in LIKELIHOODS:
        result = liketree.screen(table, likelihood, SURVIVAL_OUTCOME, adjust=["z1", "z3"], n_jobs=1)
        lrt_p_values = result.lrt_p_value.dropna()
        wald_p_values = result.p_value.dropna()
        error_rates.append(
            [
                (lrt_p_values < 0.05).mean(),
                (lrt_p_values < 0.001).mean(),
                (wald_p_values < 0.001).mean(),
                result.attrs["n_discoveries"] > 0,
            ]
        )
    return error_rates


def measure_type_one_error(parallel: joblib.Parallel) -> Iterator[list[str]]:
    """Yield each likelihood's mean error rates for each of `NULL_SCENARIOS`."""
    for row_count, censored_fraction, distribution in NULL_SCENARIOS:
        replicate_rates = parallel(
            joblib.delayed(evaluate_null_replicate)(
                row_count, censored_fraction, distribution, seed
            )
            for seed in range(NULL_REPLICATE_COUNT)
        )
        mean_rates = np.mean(replicate_rates, axis=0)
        cells = ["{:.1%}, {:.2%}, {:.2%}, {:.0%}".format(*rates) for rates in mean_rates]
        yield [f"n = {row_count}, {censored_fraction:.0%} censored, {distribution}", *cells]


def evaluate_power_replicate(rule: str, shape_name: str, seed: int) -> list[bool]:
    """Return whether each likelihood's default tree splits the root on the true variable."""
    rng = np.random.default_rng(seed)
    effect, hazards = EFFECT_SHAPES[shape_name]
    table = pd.DataFrame(draw_binary_candidates(rng, 400, 20)).add_prefix("x")
    table["arm"] = rng.integers(2, size=400)
    table["subgroup"] = table.x0 if rule == "prognostic" else 2 * table.x0 * table.arm
    table = simulation.survival(table, {"subgroup": effect}, hazards, censored=0.2, seed=seed)
    fit_tree = partial(
        liketree.fit, treatment="arm", rule=rule, exclude="subgroup", max_splits=1, n_jobs=1
    )
    trees = [fit_tree(table, name, SURVIVAL_OUTCOME, seed=seed) for name in LIKELIHOODS]
    return [tree.splits().variable.tolist() == ["x0"] for tree in trees]


def measure_power(parallel: joblib.Parallel) -> Iterator[list[str]]:
    """Yield each likelihood's power for each rule and each of `EFFECT_SHAPES`."""
    for rule, shape_name in product(["prognostic", "interaction"], EFFECT_SHAPES):
        detections = parallel(
            joblib.delayed(evaluate_power_replicate)(rule, shape_name, seed)
            for seed in range(POWER_REPLICATE_COUNT)
        )
        yield [rule, shape_name, *(f"{power:.0%}" for power in np.mean(detections, axis=0))]


def main(sections: list[str]) -> None:
    """Measure and publish the tables named in `sections`."""
    if "speed" in sections:
        with tempfile.TemporaryDirectory() as directory:
            header = ["workload", "R's `coxph.fit`", *LIKELIHOODS, "command line"]
            publish_table("screens", header, measure_screens(Path(directory)))
        publish_table("nph-fits", ["task", *LIKELIHOODS], measure_fits())
    with joblib.Parallel(n_jobs=-1) as parallel:
        if "chance" in sections:
            header = ["null scenario", *LIKELIHOODS]
            publish_table("nph-chance", header, measure_type_one_error(parallel))
        if "power" in sections:
            header = ["rule", "subgroup effect", *LIKELIHOODS]
            publish_table("nph-power", header, measure_power(parallel))


if __name__ == "__main__":
    main(sys.argv[1:] or ["speed", "chance", "power"])
