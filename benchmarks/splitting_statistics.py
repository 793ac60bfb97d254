"""Power of the split statistics lrt, wald, coef and score, for docs/comparing.md.

Usage: python benchmarks/splitting_statistics.py
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

import liketree
from liketree.experiments.scenarios import DESIGNS
from liketree.registry import STATISTICS
from markdown_tables import publish_table

DEFAULT_PARAMETERS = {"n": 300, "candidates": 20}


@dataclass(frozen=True)
class Scenario:
    """A named design of `liketree.simulate`, with its parameters and additional `fit` arguments."""

    design: str
    parameters: dict[str, Any]
    null_prevalence: float | None = None  # of every candidate except the true one, if fixed
    fit_arguments: dict[str, Any] = field(default_factory=dict)


SCENARIOS = {
    "prognostic, hazard ratio 1.6": Scenario("prognostic", {"effect": 1.6}),
    "interaction, ratio 2.5": Scenario("interaction", {"effect": 2.5}),
    "rare alleles: null variables have prevalence 8%": Scenario(
        "prognostic", {"effect": 1.6}, null_prevalence=0.08
    ),
    "rare alleles: the true variable has prevalence 8% and hazard ratio 2.2": Scenario(
        "prognostic", {"effect": 2.2, "balance": 0.08}
    ),
    "few events: 85% censored, interaction ratio 6": Scenario(
        "interaction", {"effect": 6, "censored": 0.85}
    ),
    "large effect: hazard ratio 0.1 in 10%, 70% censored, `min_events=0`": Scenario(
        "prognostic",
        {"effect": 0.1, "balance": 0.1, "censored": 0.7},
        fit_arguments={"min_events": 0},
    ),
    "large effect: interaction ratio 0.05 in 20%, 60% censored": Scenario(
        "interaction", {"effect": 0.05, "balance": 0.2, "censored": 0.6}
    ),
    "small leaves: n = 80, 3 continuous, hazard ratio 2.5, `min_leaf=5`": Scenario(
        "prognostic",
        {"effect": 2.5, "n": 80, "kind": "continuous", "candidates": 3},
        fit_arguments={"min_leaf": 5, "min_events": 1},
    ),
}


def generate_replicate(scenario: Scenario, rng: np.random.Generator) -> liketree.Trial:
    """Simulate one trial of `scenario`, to be fitted with at most one split."""
    parameters = DEFAULT_PARAMETERS | scenario.parameters
    trial = DESIGNS[scenario.design](rng, **parameters)
    if scenario.null_prevalence is not None:
        null_variables = [f"x{number}" for number in range(2, parameters["candidates"] + 1)]
        uniform = rng.random((parameters["n"], len(null_variables)))
        trial.data[null_variables] = (uniform < scenario.null_prevalence).astype(np.int8)
    arguments = {**trial.arguments, **scenario.fit_arguments, "max_splits": 1}
    return replace(trial, effects=None, arguments=arguments)


def measure_scenarios() -> Iterator[list[str]]:
    """Yield how often the true variable ranks first / is also retained by the default test."""
    for name, scenario in SCENARIOS.items():
        run_simulation = partial(
            liketree.simulate, partial(generate_replicate, scenario), statistics=list(STATISTICS)
        )
        top_rank_rates = run_simulation(1000, selection="none")["true_root"]
        retention_rates = run_simulation(200)["true_root"]
        cells = [
            f"{top_rank_rate:.0%} / {retention_rate:.0%}"
            for top_rank_rate, retention_rate in zip(top_rank_rates, retention_rates, strict=True)
        ]
        yield [name, *cells]


def main() -> None:
    """Measure and publish the table."""
    header = ["scenario", *(f"`{name}`" for name in STATISTICS)]
    publish_table("statistics", header, measure_scenarios(), "comparing")


if __name__ == "__main__":
    main()
