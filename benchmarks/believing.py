"""Coverage and bias of subgroup effects, and variable selection bias, for docs/believing.md.

Usage: python benchmarks/believing.py [effects] [benefit] [ranking]
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd

import liketree
from liketree.experiments.scenarios import DESIGNS, draw_censored_times
from markdown_tables import publish_table
from scenarios import COVARIATES, SURVIVAL_OUTCOME, Array, generate_trial

PAGE_NAME = "believing"
RANKINGS = ["statistic", "fair"]
RANKING_REPLICATE_COUNT = 1000
# Interaction hazard ratio and replicate count.
BENEFIT_SCENARIOS = [(1, 3000), (1.5, 1000), (2, 1000), (3.5, 1000)]


def generate_three_arm_trial(rng: np.random.Generator, effect: float) -> liketree.Trial:
    """Simulate a trial in which `x0` multiplies only the last arm's hazard ratio by `effect`."""
    row_count = 600
    candidates = rng.integers(2, size=(row_count, 30))
    arm = rng.integers(3, size=row_count)
    effects = np.column_stack([np.full(row_count, -0.3), np.log(effect) * candidates[:, 0]])
    log_hazard = np.where(arm > 0, effects[np.arange(row_count), arm - 1], 0)
    outcome = draw_censored_times(rng, log_hazard, 0.2)
    table = pd.DataFrame(candidates).add_prefix("x").assign(arm=arm, **outcome)
    splits = {1: "x0"} if effect != 1 else {}
    return liketree.Trial(table, splits, effects, {"outcome": SURVIVAL_OUTCOME, "treatment": "arm"})


# The design, replicate count and settings for `simulate`. A scenario's index is its seed.
EFFECT_SCENARIOS: dict[str, tuple[Any, int, dict[str, Any]]] = {
    "no interaction": ("interaction", 5000, {"splits": 0}),
    "weak, ratio 1.5": ("interaction", 2000, {"effect": 1.5}),
    "moderate, ratio 2": ("interaction", 1000, {"effect": 2}),
    "strong, ratio 3.5": ("interaction", 1000, {}),
    "5 continuous candidates, ratio 1.5": (
        "interaction",
        1000,
        {"effect": 1.5, "kind": "continuous", "candidates": 5},
    ),
    "two splits, ratios 3.5 and 2": ("interaction", 1000, {"splits": 2, "effect": 2}),
    "three arms, no interaction": (generate_three_arm_trial, 3000, {"effect": 1}),
    "three arms, ratio 2": (generate_three_arm_trial, 1000, {"effect": 2}),
    "joint rule, ratio 1.5": ("interaction", 1000, {"effect": 1.5, "rule": "joint"}),
    "prognostic rule with a treatment, ratio 2": (
        "interaction",
        1000,
        {"effect": 2, "rule": "prognostic", "treatment_effect": 0.5},
    ),
    "binomial, ratio 3": ("interaction", 1000, {"effect": 3, "likelihood": "binomial"}),
    "`cv`, ratio 2": ("interaction", 1000, {"effect": 2, "selection": "cv"}),
    "`honest=0.5`, ratio 2": ("interaction", 1000, {"effect": 2, "honest": 0.5}),
    "prognostic, no effect": ("prognostic", 5000, {"splits": 0}),
    "prognostic, hazard ratio 1.3": ("prognostic", 1000, {"effect": 1.3}),
    "prognostic, hazard ratio 2": ("prognostic", 1000, {}),
    "prognostic, two splits, hazard ratios 2 and 1.4": (
        "prognostic",
        1000,
        {"splits": 2, "effect": 1.4},
    ),
}


def measure_effect_coverage() -> Iterator[list[str]]:
    """Yield the coverage, bias and interval width of corrected / uncorrected leaf effects."""
    for seed, (label, (design, replicate_count, settings)) in enumerate(EFFECT_SCENARIOS.items()):
        results = liketree.simulate(design, replicate_count, max_splits=2, seed=seed, **settings)
        metrics = results.iloc[0]
        yield [
            label,
            f"{metrics.any_split * replicate_count:,.0f} of {replicate_count:,}",
            f"{metrics.coverage:.1%} ± {metrics.coverage_se:.1%} / {metrics.plain_coverage:.1%}",
            f"{metrics.bias:.2f} / {metrics.plain_bias:.2f}",
            f"{metrics.width:.2f} / {metrics.plain_width:.2f}",
        ]


def evaluate_benefit_replicate(effect: float, seed: int, horizon: float = 0.5) -> Array:
    """Compute the fraction of one tree's leaves whose `benefit` intervals cover the true value.

    Returns:
        An array of shape (1, 4), or (0, 4) if the tree has no split. The columns are survival and
        restricted mean from the model, then survival and restricted mean from Kaplan–Meier curves.
    """
    rng = np.random.default_rng([seed, 77])
    trial = DESIGNS["interaction"](rng, effect=effect, candidates=20, treatment_effect=0.6)
    tree = liketree.fit(trial.data, **trial.arguments, max_splits=2, seed=seed, n_jobs=1)
    leaf_ids = tree.leaves()["node"]
    if len(leaf_ids) < 2:
        return np.empty((0, 4))
    estimates = tree.benefit(horizon).set_index("node")
    row_leaf_ids = tree.apply(trial.data).to_numpy()

    control_hazard = np.exp(0.5 * (trial.data["z1"] + trial.data["z3"]).to_numpy())
    hazards = np.array([control_hazard, control_hazard * np.exp(trial.effects)])  # arms × rows
    survival = np.exp(-hazards * horizon)
    restricted_mean = -np.expm1(-hazards * horizon) / hazards
    row_differences = np.diff([survival, restricted_mean], axis=1)[:, 0]  # measures × rows

    is_covered = []
    for leaf_id in leaf_ids:
        true_differences = row_differences[:, row_leaf_ids == leaf_id].mean(axis=1)
        for prefix in ("", "km_"):
            lower = estimates.loc[leaf_id, f"{prefix}lower"]
            upper = estimates.loc[leaf_id, f"{prefix}upper"]
            is_covered.append((lower <= true_differences) & (true_differences <= upper))
    return np.reshape(is_covered, (-1, 4)).mean(axis=0, keepdims=True)


def measure_benefit_coverage() -> Iterator[list[str]]:
    """Yield the coverage of model-based / Kaplan–Meier intervals for absolute differences."""
    for effect, replicate_count in BENEFIT_SCENARIOS:
        tasks = (
            joblib.delayed(evaluate_benefit_replicate)(effect, seed)
            for seed in range(replicate_count)
        )
        coverage_by_tree = np.vstack(joblib.Parallel(n_jobs=-1)(tasks))
        survival, restricted_mean, km_survival, km_restricted_mean = coverage_by_tree.mean(axis=0)
        yield [
            str(effect),
            f"{len(coverage_by_tree):,} of {replicate_count:,}",
            f"{survival:.1%} / {km_survival:.1%}",
            f"{restricted_mean:.1%} / {km_restricted_mean:.1%}",
        ]


def generate_mixed_type_trial(
    rng: np.random.Generator,
    rule: str,
    count_per_type: int,
    true_type: str,
    hazard_ratio: float,
    is_ordered: bool = False,
) -> liketree.Trial:
    """Simulate `count_per_type` binary, 5-level and continuous candidates.

    The first candidate of `true_type` has `hazard_ratio`, as a main effect or as an interaction
    according to `rule`.
    """
    row_count = 500
    indices = range(count_per_type)
    candidates = pd.DataFrame(
        {f"binary{index}": rng.integers(2, size=row_count) for index in indices}
        | {
            f"levels{index}": pd.Categorical(rng.integers(5, size=row_count), ordered=is_ordered)
            for index in indices
        }
        | {f"continuous{index}": rng.normal(size=row_count) for index in indices}
    )
    true_variable = f"{true_type}0"
    effect = np.log(hazard_ratio) * (np.asarray(candidates[true_variable]) > 0)
    no_candidates = np.empty((row_count, 0))
    if rule == "prognostic":
        table = generate_trial(rng, no_candidates, prognostic_effect=effect)
    else:
        table = generate_trial(rng, no_candidates, treatment_effect=effect)
    arguments = {
        "outcome": SURVIVAL_OUTCOME,
        "treatment": "arm",
        "adjust": COVARIATES,
        "rule": rule,
        "max_splits": 1,
    }
    return liketree.Trial(table.join(candidates), {1: true_variable}, None, arguments)


def format_ranking_pairs(rates: pd.Series) -> list[str]:
    """Format `rates`, which alternate between the two `RANKINGS`, as "default / fair" cells."""
    pairs = rates.to_numpy().reshape(-1, 2)
    return [f"{default_rate:.1%} / {fair_rate:.1%}" for default_rate, fair_rate in pairs]


def measure_selection_bias() -> Iterator[list[str]]:
    """Yield how often each variable type is selected at the root when no variable has an effect."""
    for rule, is_ordered in [("prognostic", False), ("prognostic", True), ("interaction", False)]:
        results = liketree.simulate(
            generate_mixed_type_trial,
            RANKING_REPLICATE_COUNT,
            rankings=RANKINGS,
            true_type=["binary", "levels", "continuous"],
            rule=rule,
            count_per_type=1,
            hazard_ratio=1,
            is_ordered=is_ordered,
            selection="none",
        )
        factor_type = "ordered" if is_ordered else "unordered"
        yield [rule, factor_type, *format_ranking_pairs(results["true_root"])]


def measure_ranking_power() -> Iterator[list[str]]:
    """Yield the type I error and power of the default test under both rankings."""
    for rule, hazard_ratio in [("prognostic", 1.45), ("interaction", 2.1)]:
        run_simulation = partial(
            liketree.simulate,
            generate_mixed_type_trial,
            RANKING_REPLICATE_COUNT,
            rankings=RANKINGS,
            rule=rule,
            count_per_type=2,
        )
        null_results = run_simulation(true_type="binary", hazard_ratio=1)
        results = run_simulation(true_type=["binary", "continuous"], hazard_ratio=hazard_ratio)
        yield [
            f"{rule}, {hazard_ratio}",
            *format_ranking_pairs(null_results["any_split"]),
            *format_ranking_pairs(results["true_root"]),
        ]


def publish_effect_table() -> None:
    """Publish the coverage of relative effects."""
    header = ["scenario", "trees with a split", "coverage", "bias", "interval width"]
    publish_table("effects", header, measure_effect_coverage(), PAGE_NAME)


def publish_benefit_table() -> None:
    """Publish the coverage of absolute differences."""
    header = ["interaction ratio", "trees with a split", "survival", "restricted mean"]
    publish_table("benefit", header, measure_benefit_coverage(), PAGE_NAME)


def publish_ranking_tables() -> None:
    """Publish the selection bias and the power of both rankings."""
    header = ["rule", "factor type", "binary", "5-level factor", "continuous"]
    publish_table("wins", header, measure_selection_bias(), PAGE_NAME)
    header = ["rule and ratio", "type I error", "power, binary", "power, continuous"]
    publish_table("fair-power", header, measure_ranking_power(), PAGE_NAME)


SECTIONS = {
    "effects": publish_effect_table,
    "benefit": publish_benefit_table,
    "ranking": publish_ranking_tables,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
