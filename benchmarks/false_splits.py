"""The fraction of default trees that differ from the true tree, with and without a true split.

Usage: python benchmarks/false_splits.py [REPLICATE_COUNT [NAME_PATTERN]]

The table is only printed. docs/benchmarks.md presents its rows in several tables.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd

import liketree
from liketree_cox import Cox
from liketree_glm import Poisson
from markdown_tables import print_table
from scenarios import (
    COVARIATES,
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    Array,
    add_derived_outcomes,
    draw_binary_candidates,
    generate_trial,
)

# Scenarios with at least this many rows have one candidate and a fifth of the replicates.
LARGE_ROW_COUNT = 10_000


class CoxWithoutSweep:
    """The Cox likelihood with only `fit`, for which the permutation test uses generic refits."""

    outcome = ("time", "event")

    @liketree.hookimpl
    def fit(self, outcome: dict[str, Array], design: Array, start: Array | None) -> liketree.Fit:
        return Cox().fit(outcome, design, start=start)


class PoissonWithoutSweep:
    """The Poisson likelihood with only `fit`."""

    outcome = ("y",)

    @liketree.hookimpl
    def fit(self, outcome: dict[str, Array], design: Array) -> liketree.Fit:
        return Poisson().fit(outcome, design)


@dataclass(frozen=True)
class Scenario:
    """A data-generating model and the fit applied to it. Effects are log hazard ratios."""

    rule: str
    candidate_type: str = "binary"
    row_count: int = 500
    prognostic_effect: float = 0.0  # of each of the first `prognostic_count` candidates
    prognostic_count: int = 1
    treatment_effect: float = 0.0
    interaction_effect: float = 0.0  # of the first candidate with the treatment
    censored_fraction: float = 0.2
    likelihood: str | type = "cox"
    is_overdispersed: bool = False
    screen_top: int | None = None

    @property
    def has_true_split(self) -> bool:
        """Whether the effect that `rule` tests is nonzero."""
        if self.rule == "prognostic":
            return bool(self.prognostic_effect)
        return bool(self.interaction_effect)


LOG_2, LOG_3, LOG_3_5 = np.log([2, 3, 3.5])
THREE_PROGNOSTIC = Scenario("interaction", prognostic_effect=LOG_3, prognostic_count=3)
CONTINUOUS_PROGNOSTIC = Scenario("interaction", "continuous", prognostic_effect=LOG_3)
TRUE_INTERACTION = Scenario("interaction", interaction_effect=LOG_3_5)
POISSON_LIKELIHOODS: dict[str, str | type] = {
    "poisson": "poisson",
    "poisson with only `fit`": PoissonWithoutSweep,
}
NONPROPORTIONAL_SCENARIOS = {
    "prognostic, noise": Scenario("prognostic"),
    "prognostic, noise, 70% censored": Scenario("prognostic", censored_fraction=0.7),
    "interaction, noise": Scenario("interaction"),
    "interaction, noise, n = 200, 70% censored": Scenario(
        "interaction", row_count=200, censored_fraction=0.7
    ),
    "interaction, three binary candidates with hazard ratio 3, 60% censored": replace(
        THREE_PROGNOSTIC, censored_fraction=0.6
    ),
    "prognostic, continuous noise correlated 0.7 with a covariate, 80% censored": Scenario(
        "prognostic", "confounded", censored_fraction=0.8
    ),
}
# A scenario's index is part of its seed, so add new scenarios at the end.
SCENARIOS = {
    "prognostic, noise": Scenario("prognostic"),
    "interaction, noise": Scenario("interaction"),
    "interaction, three binary candidates with hazard ratio 3": THREE_PROGNOSTIC,
    "interaction, a continuous candidate with hazard ratio 3 per SD": CONTINUOUS_PROGNOSTIC,
    "interaction, hazard ratio 3 per SD, n = 10,000, treatment hazard ratio 0.5": replace(
        CONTINUOUS_PROGNOSTIC, row_count=10_000, treatment_effect=-LOG_2
    ),
    "prognostic, continuous noise correlated 0.7 with a covariate": Scenario(
        "prognostic", "confounded"
    ),
    "prognostic, a 30-level factor of noise": Scenario("prognostic", "factor"),
    "interaction, noise, n = 150, 60% censored": Scenario(
        "interaction", row_count=150, censored_fraction=0.6
    ),
    "joint, noise": Scenario("joint"),
    "gaussian interaction, noise": Scenario("interaction", likelihood="gaussian"),
    "prognostic, noise, a plugin with only `fit`": Scenario(
        "prognostic", likelihood=CoxWithoutSweep
    ),
    "prognostic, one true split, hazard ratio 2": Scenario("prognostic", prognostic_effect=LOG_2),
    "interaction, one true split, ratio 3.5": TRUE_INTERACTION,
    **{
        f"{likelihood}, {rule}, {candidate_type} noise": Scenario(
            rule, candidate_type, likelihood=likelihood
        )
        for likelihood in OUTCOME_BY_LIKELIHOOD
        for rule, candidate_type in [("prognostic", "binary"), ("interaction", "continuous")]
    },
    **{
        f"{label}, {rule}, binary noise, overdispersed": Scenario(
            rule, likelihood=likelihood, is_overdispersed=True
        )
        for label, likelihood in POISSON_LIKELIHOODS.items()
        for rule in ("prognostic", "interaction")
    },
    "cox, interaction, continuous noise with missing values, surrogates": Scenario(
        "interaction", "missing"
    ),
    "gini, prognostic, noise correlated 0.7 with a covariate": Scenario(
        "prognostic", "confounded", likelihood="gini"
    ),
    "screened to 10: prognostic, noise": Scenario("prognostic", screen_top=10),
    "screened to 10: interaction, noise": Scenario("interaction", screen_top=10),
    "screened to 10: interaction, three binary candidates with hazard ratio 3": replace(
        THREE_PROGNOSTIC, screen_top=10
    ),
    "screened to 10: joint, noise": Scenario("joint", screen_top=10),
    "screened to 10: interaction, one true split, ratio 3.5": replace(
        TRUE_INTERACTION, screen_top=10
    ),
    "interaction, noise, 5,000 candidates with prevalence 4 to 20%": Scenario(
        "interaction", "rare"
    ),
    **{
        f"{likelihood}, {label}": replace(scenario, likelihood=likelihood)
        for likelihood in ("weighted_cox", "concordance")
        for label, scenario in NONPROPORTIONAL_SCENARIOS.items()
    },
}


def generate_replicate(scenario: Scenario, seed: int) -> pd.DataFrame:
    """Simulate one table with 100 binary, 5,000 rare or 5 continuous candidates, or one factor."""
    rng = np.random.default_rng([seed, list(SCENARIOS.values()).index(scenario)])
    row_count = scenario.row_count
    candidate_type = scenario.candidate_type
    if candidate_type == "binary":
        candidates = draw_binary_candidates(rng, row_count, 100)
    else:
        candidates = rng.normal(size=(row_count, 5 if row_count < LARGE_ROW_COUNT else 1))
    # The published "rare" results depend on the normal draws above having advanced `rng`.
    if candidate_type == "rare":
        candidates = (rng.random((row_count, 5000)) < rng.uniform(0.04, 0.2, 5000)).astype(np.int8)
    table = generate_trial(
        rng,
        candidates,
        scenario.prognostic_effect * candidates[:, : scenario.prognostic_count].sum(axis=1),
        scenario.treatment_effect + scenario.interaction_effect * candidates[:, 0],
        scenario.censored_fraction,
    )

    candidate_names = list(table.filter(regex="^x"))
    if candidate_type == "confounded":
        table[candidate_names] = 0.7 * table[["z1"]].to_numpy() + np.sqrt(0.51) * candidates
    elif candidate_type == "factor":
        factor = pd.Categorical(rng.integers(30, size=row_count))
        table = table.drop(columns=candidate_names).assign(x1=factor)
    elif candidate_type == "missing":
        table[candidate_names] = np.where(rng.random(candidates.shape) < 0.2, np.nan, candidates)

    table = add_derived_outcomes(table)
    mean_count = 3 * np.exp(0.3 * table["z1"])
    if scenario.is_overdispersed or scenario.likelihood == "negbin":
        mean_count *= rng.exponential(size=row_count)  # makes the variance about 4 times the mean
    return table.assign(count=rng.poisson(mean_count))


def is_tree_incorrect(scenario: Scenario, seed: int) -> bool:
    """Fit one replicate, and return whether its split variables differ from the true tree's."""
    table = generate_replicate(scenario, seed)
    outcome_key = "poisson" if scenario.is_overdispersed else str(scenario.likelihood)
    tree = liketree.fit(
        table,
        scenario.likelihood,
        OUTCOME_BY_LIKELIHOOD.get(outcome_key, SURVIVAL_OUTCOME),
        treatment=None if scenario.rule == "prognostic" else "arm",
        rule=scenario.rule,
        adjust=COVARIATES,
        split_on=list(table.filter(regex="^x")),
        # Under the null hypothesis, the root's test determines the result.
        max_splits=10 if scenario.has_true_split else 1,
        missing="surrogate" if scenario.candidate_type == "missing" else "side",
        screen_top=scenario.screen_top,
        seed=seed,
        n_jobs=1,
    )
    expected_variables = ["x1"] if scenario.has_true_split else []
    return tree.splits().variable.tolist() != expected_variables


def measure_scenarios(
    parallel: joblib.Parallel, replicate_count: int, name_pattern: str
) -> Iterator[list[str]]:
    """Yield a table row for each scenario whose name matches `name_pattern`."""
    for name, scenario in SCENARIOS.items():
        if re.search(name_pattern, name):
            is_large = scenario.row_count >= LARGE_ROW_COUNT
            seeds = range(replicate_count // 5 if is_large else replicate_count)
            tasks = (joblib.delayed(is_tree_incorrect)(scenario, seed) for seed in seeds)
            error_rate = np.mean(parallel(tasks))
            standard_error = np.sqrt(error_rate * (1 - error_rate) / len(seeds))
            yield [name, f"{len(seeds):,}", f"{error_rate:.1%}", f"{standard_error:.1%}"]


def main(replicate_count: str = "1000", name_pattern: str = "") -> None:
    """Print the rows that match `name_pattern` as a Markdown table."""
    header = ["scenario", "replicates", "incorrect trees", "standard error"]
    with joblib.Parallel(n_jobs=-1) as parallel:
        print_table(header, measure_scenarios(parallel, int(replicate_count), name_pattern))


if __name__ == "__main__":
    main(*sys.argv[1:3])
