"""Type I error of the default test in extreme null scenarios, for docs/believing.md.

Usage: python benchmarks/hard_nulls.py [REPLICATE_COUNT [NAME_PATTERN]]
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

import liketree
from liketree.experiments.scenarios import draw_censored_times
from markdown_tables import print_table, publish_table
from scenarios import COVARIATES, SURVIVAL_OUTCOME, Array

HEADER = ["null scenario", "prognostic", "interaction"]
RERUN_THRESHOLD = 0.065  # a higher error rate is estimated again with 5 times the replicates


@dataclass(frozen=True)
class NullScenario:
    """A trial without an interaction: the treatment's hazard ratio is 0.5 in every row."""

    candidate_type: str = "binary"
    candidate_count: int = 100
    row_count: int = 500
    censored_fraction: float = 0.2
    prognostic_ratio: float = 1.0  # hazard ratio of the first candidate
    allocation: tuple[float, ...] = (1, 1)  # relative size of each arm
    stratum_count: int = 1
    min_leaf: int = 20


# A scenario's index is its seed, so add new scenarios at the end.
SCENARIOS = {
    "n = 150": NullScenario(row_count=150),
    "80% censored": NullScenario(censored_fraction=0.8),
    "n = 150 and 80% censored": NullScenario(row_count=150, censored_fraction=0.8),
    "10 continuous candidates": NullScenario("continuous", 10),
    "prevalence 2%, n = 1,500": NullScenario("rare", row_count=1500),
    "prevalence 2%, `min_leaf=5`": NullScenario("rare", min_leaf=5),
    "tight linkage: adjacent candidates agree in 98% of rows": NullScenario("linked"),
    "binary, from a latent value correlated 0.9 with a prognostic covariate": NullScenario(
        "confounded"
    ),
    "10 continuous, correlated 0.9 with a prognostic covariate": NullScenario(
        "confounded continuous", 10
    ),
    "a binary candidate with hazard ratio 5": NullScenario(prognostic_ratio=5),
    "5 continuous, one with hazard ratio 3 per SD": NullScenario(
        "continuous", 5, prognostic_ratio=3
    ),
    "5 continuous, one with hazard ratio 3 per SD, n = 10,000": NullScenario(
        "continuous", 5, row_count=10_000, prognostic_ratio=3
    ),
    "3:1 allocation": NullScenario(allocation=(1, 3)),
    "three arms": NullScenario(allocation=(1, 1, 1)),
    "8 strata that differ in hazard, prevalences and allocation": NullScenario(stratum_count=8),
}


def draw_candidates(
    rng: np.random.Generator, scenario: NullScenario, confounder: Array, stratum: Array
) -> Array:
    """Draw the split variables of `scenario`, with shape (row count, candidate count)."""
    candidate_type = scenario.candidate_type
    candidate_count = scenario.candidate_count
    shape = (scenario.row_count, candidate_count)
    if candidate_type == "linked":
        flip_probabilities = np.append(0.5, np.full(candidate_count - 1, 0.02))
        return (rng.random(shape) < flip_probabilities).cumsum(axis=1) % 2
    if candidate_type == "rare":
        return (rng.random(shape) < 0.02).astype(int)
    if candidate_type == "binary":
        prevalences = rng.uniform(0.1, 0.9, (scenario.stratum_count, candidate_count))
        return (rng.random(shape) < prevalences[stratum]).astype(int)
    latent_values = rng.normal(size=shape)
    if candidate_type != "continuous":
        latent_values = 0.9 * confounder[:, None] + np.sqrt(0.19) * latent_values
    thresholds = rng.uniform(-1.28, 1.28, candidate_count)
    if candidate_type == "confounded":
        return (latent_values > thresholds).astype(int)
    return latent_values


def generate_null_trial(rng: np.random.Generator, scenario: NullScenario) -> pd.DataFrame:
    """Simulate one table of `scenario`."""
    row_count = scenario.row_count
    covariates = np.vstack([rng.normal(size=(2, row_count)), rng.integers(2, size=(2, row_count))])
    stratum = rng.integers(scenario.stratum_count, size=row_count)
    candidates = draw_candidates(rng, scenario, covariates[0], stratum)
    arm_probabilities = np.array(scenario.allocation) / sum(scenario.allocation)
    arm = rng.choice(len(arm_probabilities), row_count, p=arm_probabilities)
    if scenario.stratum_count > 1:
        arm = (rng.random(row_count) < np.where(stratum % 2, 0.3, 0.7)).astype(int)
    log_hazard = (
        0.5 * (covariates[0] + covariates[2])
        + np.log(scenario.prognostic_ratio) * candidates[:, 0]
        - np.log(2) * (arm > 0)
        + 0.4 * stratum
    )
    columns = draw_censored_times(rng, log_hazard, scenario.censored_fraction)
    columns |= {"arm": arm, "stratum": stratum, **dict(zip(COVARIATES, covariates, strict=True))}
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(candidates).add_prefix("x")], axis=1)


def estimate_error_rate(scenario: NullScenario, rule: str, replicate_count: int) -> float:
    """Return the fraction of `replicate_count` simulated trials whose tree has a split."""
    (error_rate,) = liketree.simulate(
        generate_null_trial,
        replicate_count,
        scenario=scenario,
        outcome=SURVIVAL_OUTCOME,
        treatment="arm",
        rule=rule,
        adjust=COVARIATES,
        split_on=[f"x{index}" for index in range(scenario.candidate_count)],
        strata="stratum" if scenario.stratum_count > 1 else None,
        min_leaf=scenario.min_leaf,
        max_splits=1,  # under the null hypothesis, the root's test determines the result
        seed=list(SCENARIOS.values()).index(scenario),
    )["false_tree"]
    return error_rate


def measure_cell(scenario: NullScenario, rule: str, replicate_count: int) -> str:
    """Return the formatted type I error of `rule`, with the replicate count if it was increased."""
    if rule == "prognostic" and scenario.prognostic_ratio != 1:
        return "not a null"
    error_rate = estimate_error_rate(scenario, rule, replicate_count)
    if error_rate <= RERUN_THRESHOLD:
        return f"{error_rate:.1%}"
    rerun_count = 5 * replicate_count
    return f"{estimate_error_rate(scenario, rule, rerun_count):.1%} of {rerun_count:,}"


def measure_scenarios(replicate_count: int, name_pattern: str) -> Iterator[list[str]]:
    """Yield a table row for each scenario whose name matches `name_pattern`."""
    for name, scenario in SCENARIOS.items():
        if re.search(name_pattern, name):
            yield [
                name,
                measure_cell(scenario, "prognostic", replicate_count),
                measure_cell(scenario, "interaction", replicate_count),
            ]


def main(replicate_count: str = "1000", name_pattern: str = "") -> None:
    """Publish the complete table, or only print the rows that match `name_pattern`."""
    rows = measure_scenarios(int(replicate_count), name_pattern)
    if name_pattern:
        print_table(HEADER, rows)
    else:
        publish_table("hard-nulls", HEADER, rows, "believing")


if __name__ == "__main__":
    main(*sys.argv[1:])
