"""Type I error and power in stratified and matched designs, for docs/believing.md.

Usage: python benchmarks/strata.py [REPLICATE_COUNT [NAME_PATTERN]]
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import stats

import liketree
from liketree.experiments.scenarios import draw_censored_times
from markdown_tables import print_table, publish_table
from scenarios import SURVIVAL_OUTCOME, Array

VARIABLES = [f"x{index}" for index in range(10)]
SIGNIFICANCE_LEVEL = 0.05
HEADER = ["scenario", "binary noise", "continuous noise", "power", "Bonferroni power", "ratio"]


@dataclass(frozen=True)
class Scenario:
    """A trial with 10 split variables, of which only `x0` can have an effect."""

    stratum_count: int = 20
    row_count: int = 800  # unless the strata are matched sets
    control_counts: tuple[int, ...] = ()  # in matched sets: the controls for each treated row
    discordant_fraction: float = 0.0  # of rows whose value is drawn independently of the stratum's
    hazard_ratios: tuple[float, float] = (0.6, 1.0)  # of the treatment, at x0 = 0 and x0 = 1
    censored_fraction: float = 0.3
    stratum_sd: float = 0.5  # of the log baseline hazard
    has_unequal_allocation: bool = False
    rule: str = "interaction"  # under "prognostic", x0 changes the hazard in both arms


STRONG_RATIOS = (0.35, 1.3)
MODERATE_RATIOS = (0.55, 1.1)
MATCHED_SETS = Scenario(200, control_counts=(3,), hazard_ratios=MODERATE_RATIOS)
# A scenario's index is part of its seed, so add new scenarios at the end.
SCENARIOS = {
    "20 sites, hazard ratios 0.35 and 1.3": Scenario(hazard_ratios=STRONG_RATIOS),
    "20 sites": Scenario(),
    "4 sites": Scenario(4),
    "20 sites, 2% of rows discordant": Scenario(discordant_fraction=0.02),
    "20 sites with unequal hazards and allocation": Scenario(
        stratum_sd=1.5, has_unequal_allocation=True
    ),
    "10 sites, 150 rows, 60% censored": Scenario(
        10, 150, hazard_ratios=STRONG_RATIOS, censored_fraction=0.6
    ),
    "1:3 sets, hazard ratios 0.35 and 1.3": replace(MATCHED_SETS, hazard_ratios=STRONG_RATIOS),
    "1:3 sets": MATCHED_SETS,
    "sets of 1:1 to 1:10": Scenario(
        150, control_counts=(1, 2, 5, 10), hazard_ratios=MODERATE_RATIOS
    ),
    "1:3 sets, 5% of rows discordant": replace(MATCHED_SETS, discordant_fraction=0.05),
    "1:3 sets, row-level variables": replace(MATCHED_SETS, discordant_fraction=1),
    "150 pairs": Scenario(150, control_counts=(1,), hazard_ratios=STRONG_RATIOS),
    "prognostic: 1:3 sets, 30% of rows discordant": replace(
        MATCHED_SETS, discordant_fraction=0.3, rule="prognostic"
    ),
    "joint: 20 sites": Scenario(rule="joint"),
}


def generate_stratified_trial(
    rng: np.random.Generator, scenario: Scenario, is_null: bool, is_continuous: bool
) -> pd.DataFrame:
    """Simulate one table. If `is_null`, the treatment's hazard ratio is 0.7 in every row."""
    stratum, arm = _assign_rows(rng, scenario)
    # Each variable is above zero in exactly half of the strata.
    grid = np.linspace(-1, 1, scenario.stratum_count)
    stratum_values = np.repeat(grid[:, None], len(VARIABLES), axis=1)
    values = rng.permuted(stratum_values, axis=0)[stratum]
    is_discordant = rng.random(values.shape) < scenario.discordant_fraction
    values = np.where(is_discordant, rng.uniform(-1, 1, values.shape), values)
    age = rng.normal(size=len(arm))
    log_hazard = 0.5 * age + rng.normal(0, scenario.stratum_sd, scenario.stratum_count)[stratum]
    if is_null:
        log_hazard += np.log(0.7) * arm
    else:
        effect = np.log(scenario.hazard_ratios)[(values[:, 0] > 0).astype(int)]
        log_hazard += effect + np.log(0.7) * arm if scenario.rule == "prognostic" else effect * arm
    outcome = draw_censored_times(rng, log_hazard, scenario.censored_fraction)
    table = pd.DataFrame(values if is_continuous else (values > 0).astype(int), columns=VARIABLES)
    return table.assign(**outcome, arm=arm, age=age, stratum=stratum)


def _assign_rows(rng: np.random.Generator, scenario: Scenario) -> tuple[Array, Array]:
    """Return each row's stratum and arm."""
    if scenario.control_counts:
        set_sizes = 1 + rng.choice(scenario.control_counts, scenario.stratum_count)
        stratum = np.repeat(np.arange(scenario.stratum_count), set_sizes)
        return stratum, np.diff(stratum, prepend=-1)
    stratum = rng.integers(scenario.stratum_count, size=scenario.row_count)
    half_range = 0.4 if scenario.has_unequal_allocation else 0.0
    treated_fraction = rng.uniform(0.5 - half_range, 0.5 + half_range, scenario.stratum_count)
    return stratum, (rng.random(scenario.row_count) < treated_fraction[stratum]).astype(int)


def evaluate_replicate(scenario: Scenario, seed: int) -> list[bool]:
    """Return four indicators for one replicate of `scenario`.

    These are a false split on binary noise, a false split on continuous noise, detection of `x0` by
    the tree, and detection of `x0` by Bonferroni-corrected likelihood-ratio tests.
    """
    rng = np.random.default_rng([list(SCENARIOS.values()).index(scenario), seed])
    arguments: dict[str, Any] = {
        "outcome": SURVIVAL_OUTCOME,
        "treatment": "arm",
        "adjust": "age",
        "strata": "stratum",
        "rule": scenario.rule,
        "seed": seed,
        "n_jobs": 1,
    }
    false_splits = []
    for is_continuous in (False, True):
        null_table = generate_stratified_trial(
            rng, scenario, is_null=True, is_continuous=is_continuous
        )
        false_splits.append(len(liketree.fit(null_table, **arguments, max_splits=1).splits()) > 0)

    table = generate_stratified_trial(rng, scenario, is_null=False, is_continuous=False)
    splits = liketree.fit(table, **arguments, max_splits=1).splits()
    # With 4 sites several variables can equal x0 or its complement, and any of them is correct.
    correct_variables = [name for name in VARIABLES if (table[name] == table.x0).nunique() == 1]
    scan_table = liketree.scan(table, **arguments).set_index("variable")
    p_values = pd.Series(stats.chi2.sf(scan_table.lrt, scan_table.df), scan_table.index).fillna(1.0)
    is_significant = p_values.min() <= SIGNIFICANCE_LEVEL / len(VARIABLES)
    is_detected = is_significant and p_values.idxmin() in correct_variables
    return [*false_splits, splits.variable.isin(correct_variables).any(), is_detected]


def measure_scenarios(replicate_count: int, name_pattern: str) -> Iterator[list[str]]:
    """Yield a table row for each scenario whose name matches `name_pattern`."""
    for name, scenario in SCENARIOS.items():
        if re.search(name_pattern, name):
            tasks = (
                joblib.delayed(evaluate_replicate)(scenario, seed)
                for seed in range(replicate_count)
            )
            rates = np.mean(joblib.Parallel(n_jobs=-1)(tasks), axis=0)
            yield [name, *(f"{rate:.1%}" for rate in rates), f"{rates[2] / rates[3]:.2f}"]


def main(replicate_count: str = "1000", name_pattern: str = "") -> None:
    """Publish the complete table, or only print the rows that match `name_pattern`."""
    rows = measure_scenarios(int(replicate_count), name_pattern)
    if name_pattern:
        print_table(HEADER, rows)
    else:
        publish_table("strata", HEADER, rows, "believing")


if __name__ == "__main__":
    main(*sys.argv[1:])
