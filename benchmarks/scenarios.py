"""Simulated data sets and their `fit` arguments, shared by the benchmarks.

The trials follow Xu et al. (2015): two arms and four covariates, two of which affect the hazard.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liketree.experiments.scenarios import draw_censored_times
from liketree.simulation import genome_trial

Array = NDArray[Any]
SURVIVAL_OUTCOME = {"time": "time", "event": "event"}
GBSG_OUTCOME = {"time": "rfstime", "event": "status"}
COVARIATES = ["z1", "z2", "z3", "z4"]
# The columns other than time and event come from `add_derived_outcomes`.
OUTCOME_BY_LIKELIHOOD = {
    "gaussian": {"y": "score"},
    "binomial": {"y": "response"},
    "poisson": {"y": "count"},
    "negbin": {"y": "count"},
    "multinomial": {"y": "grade"},
    "weibull": SURVIVAL_OUTCOME,
    "lognormal": SURVIVAL_OUTCOME,
    "gini": {"y": "response"},
    "exp": SURVIVAL_OUTCOME,
}
# The timed tree: up to 15 splits to depth 4 on one thread, without selection.
GROWTH_ARGUMENTS: dict[str, Any] = {
    "outcome": SURVIVAL_OUTCOME,
    "max_splits": 15,
    "max_depth": 4,
    "n_jobs": 1,
    "selection": "none",
}
INTERACTION_GROWTH_ARGUMENTS: dict[str, Any] = GROWTH_ARGUMENTS | {
    "treatment": "arm",
    "adjust": COVARIATES,
}
GENOME_VARIANT_COUNT = 543_873


def draw_binary_candidates(rng: np.random.Generator, row_count: int, candidate_count: int) -> Array:
    """Draw binary variables with prevalence 0.5 (the first three) or uniform on [0.1, 0.9]."""
    prevalences = np.append([0.5] * 3, rng.uniform(0.1, 0.9, candidate_count - 3))
    return (rng.random((row_count, candidate_count)) < prevalences).astype(int)


def draw_covariates(rng: np.random.Generator, row_count: int) -> Array:
    """Draw two standard normal and two binary covariates, with shape (`row_count`, 4)."""
    return np.hstack([rng.normal(size=(row_count, 2)), rng.integers(2, size=(row_count, 2))])


def add_derived_outcomes(table: pd.DataFrame) -> pd.DataFrame:
    """Add the outcomes `score`, `response`, `count` and `grade`, all functions of `time`."""
    time_quantile = table["time"].rank(pct=True)
    return table.assign(
        score=np.log(table["time"]),
        response=(time_quantile < 0.5).astype(int),
        count=np.floor(-3 * np.log(time_quantile)).astype(int),
        grade=np.array(["high", "middle", "low"])[np.digitize(time_quantile, [0.3, 0.6])],
    )


def generate_trial(
    rng: np.random.Generator,
    candidates: Array,
    prognostic_effect: Array | float = 0.0,
    treatment_effect: Array | float = 0.0,
    censored_fraction: float = 0.2,
) -> pd.DataFrame:
    """Simulate a two-arm trial with the columns of `candidates` as `x1`, `x2`, ….

    Each row's log hazard is 0.5 (z1 + z3) + `prognostic_effect` + `treatment_effect` × arm.
    """
    row_count, candidate_count = candidates.shape
    covariates = draw_covariates(rng, row_count)
    arm = rng.integers(2, size=row_count)
    covariate_effect = 0.5 * (covariates[:, 0] + covariates[:, 2])
    log_hazard = covariate_effect + prognostic_effect + treatment_effect * arm
    columns = {
        **draw_censored_times(rng, log_hazard, censored_fraction),
        "arm": arm,
        **dict(zip(COVARIATES, covariates.T, strict=True)),
    }
    candidate_names = [f"x{index + 1}" for index in range(candidate_count)]
    candidate_table = pd.DataFrame(candidates, columns=candidate_names)
    return pd.concat([pd.DataFrame(columns), candidate_table], axis=1)


def generate_workload(
    row_count: int, candidate_count: int, candidate_type: str, seed: int = 1
) -> pd.DataFrame:
    """Simulate a trial in which `x1` and `x2` interact with the treatment and `x3` is prognostic.

    `candidate_type` is "continuous", "binary" or "balanced" (binary with prevalence 0.5).
    """
    rng = np.random.default_rng(seed)
    if candidate_type == "binary":
        candidates = draw_binary_candidates(rng, row_count, candidate_count)
    else:
        candidates = rng.normal(size=(row_count, candidate_count))
    # The published "balanced" results depend on the normal draws above having advanced `rng`.
    if candidate_type == "balanced":
        candidates = rng.integers(2, size=(row_count, candidate_count))
    x1, x2, x3 = (candidates[:, :3] > 0).T
    return generate_trial(rng, candidates, np.log(2) * x3, np.log(3.5) * x1 * (1 + x2))


def write_genome_trial(output_directory: Path) -> dict[str, Any]:
    """Write trial.csv and trial.bed at the size of Xu et al. (2015); return the `fit` arguments."""
    bed_path = output_directory / "trial.bed"
    table = genome_trial(bed_path, GENOME_VARIANT_COUNT, seed=1)
    table[COVARIATES] = draw_covariates(np.random.default_rng(1), len(table))
    table.to_csv(output_directory / "trial.csv", index=False)
    return {
        "outcome": SURVIVAL_OUTCOME,
        "treatment": "arm",
        "adjust": COVARIATES,
        "genotypes": bed_path,
        "id": "patient",
    }
