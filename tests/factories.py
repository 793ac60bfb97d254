"""Data generators, likelihoods and assertions that several test modules share."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import liketree
from liketree.likelihood.discovery import resolve_likelihood
from liketree.parallel import executor
from liketree.parallel.threads import ThreadBackend
from liketree_cox import Cox

PROJECT_ROOT = Path(__file__).parent.parent
REFERENCE_DIRECTORY = PROJECT_ROOT / "tests" / "reference"
SURVIVAL_OUTCOME = {"time": "time", "event": "event"}
GBSG_OUTCOME = {"time": "rfstime", "event": "status"}


def list_seeds(seed_count, default_count):
    """Return `seed_count` seeds as parameters; those after `default_count` are marked slow."""
    return [
        pytest.param(seed, marks=[pytest.mark.slow] if seed >= default_count else [])
        for seed in range(seed_count)
    ]


def mark_slow_except(cases, default_cases):
    """Return `cases` as parameters; those not in `default_cases` are marked slow.

    A case that is a tuple supplies several arguments.
    """
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=[] if case in default_cases else [pytest.mark.slow],
        )
        for case in cases
    ]


def load_reference_values(name):
    """Load the results computed in R from tests/reference/`name`.json."""
    return json.loads((REFERENCE_DIRECTORY / f"{name}.json").read_text())


def load_reference_table(file_name):
    """Load a bundled data set or a table in tests/reference/data, by its file name or stem."""
    name = Path(file_name).stem
    if name in liketree.datasets.NAMES:
        return liketree.datasets.load(name)
    return pd.read_csv(REFERENCE_DIRECTORY / "data" / f"{name}.csv")


class CoxWithoutSweep:
    """A Cox likelihood with only `fit` and `derivatives`, so that every candidate is refitted."""

    name = "plain_cox"
    outcome = ("time", "event")
    optional_outcome = ("entry",)

    def __init__(self, ties="efron"):
        self._cox = Cox(ties)

    @liketree.hookimpl
    def fit(self, outcome, design, weights, strata):
        return self._cox.fit(outcome, design, weights, strata)

    @liketree.hookimpl
    def derivatives(self, outcome, design, coef, weights, strata):
        return self._cox.derivatives(outcome, design, coef, weights, strata)


class FailOnFitCox(Cox):
    """A Cox likelihood whose `fit` fails, to show that validation precedes fitting."""

    @liketree.hookimpl
    def fit(self, outcome, design, weights, strata):
        raise AssertionError("fit was called; expected input validation to raise first")


class LikelihoodWithoutSweep:
    """An installed likelihood without its `sweep` hook, so that every candidate is refitted."""

    def __init__(self, name, **options):
        plugin = resolve_likelihood(name, options).plugin
        for attribute in dir(plugin):
            if not attribute.startswith("_") and attribute != "sweep":
                setattr(self, attribute, getattr(plugin, attribute))


def make_trial(seed=0, row_count=300, prognostic=0.0, interaction=0.0):
    """Simulate a two-arm survival trial.

    Where the column "marker" is positive, the log hazard increases by `prognostic` in both arms
    and by a further `interaction` in arm 1.
    """
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "arm": rng.integers(2, size=row_count),
            "age": rng.normal(size=row_count),
            "marker": rng.normal(size=row_count).round(1),
            "sex": rng.integers(2, size=row_count),
            "site": rng.choice(list("abcd"), row_count),
        }
    )
    linear_predictor = 0.5 * table.age + (table.marker > 0) * (prognostic + interaction * table.arm)
    event_time = rng.exponential(np.exp(-linear_predictor))
    censoring_time = rng.uniform(0, 5, row_count)
    return table.assign(
        time=np.minimum(event_time, censoring_time),
        event=(event_time <= censoring_time).astype(int),
    )


def make_random_design(seed, row_count=None, effect_scale=1.0):
    """Return a random survival table and the arguments of a Cox fit to it.

    `seed` decides whether there are ties, strata, weights, delayed entry, missing values and a
    third arm.
    """
    rng = np.random.default_rng(seed)
    row_count = row_count or int(rng.integers(70, 170))

    def draw_boolean(probability=0.5):
        return rng.random() < probability

    table = pd.DataFrame(
        {
            "arm": rng.integers(3 if draw_boolean() else 2, size=row_count),
            "z": rng.normal(size=row_count),
            "rare": (rng.random(row_count) < 0.04).astype(int),
            "stratum": rng.integers(3, size=row_count),
            "weight": rng.choice([0.5, 1, 3], row_count),
            "number": rng.normal(size=row_count).round(1 if row_count < 500 else 3),
            "count": rng.poisson(1.5, row_count).astype(float),
            "binary": rng.integers(2, size=row_count),
            "label": rng.choice(list("abcd"), row_count),
            "grade": pd.Categorical(rng.choice(list("lmh"), row_count), list("lmh"), ordered=True),
            "site": rng.choice([f"s{index}" for index in range(13)], row_count),
        }
    )
    effects = rng.normal(size=4) * effect_scale
    linear_predictor = (
        0.6 * table.z
        + effects[0] * (table.number > 0.3)
        + effects[1] * table.number * (table.arm == 1) / 2
        + effects[2] * table.binary * (table.arm == 0)
        + effects[3] * (table.label == "b")
    )
    time = rng.exponential(np.exp(-linear_predictor)) + 0.01
    table["time"] = np.ceil(time * 4) if draw_boolean() else time
    table["event"] = (rng.random(row_count) < rng.uniform(0.5, 1)).astype(int)
    table["y"] = linear_predictor + rng.normal(size=row_count)
    table["entry"] = (
        np.floor(table.time * rng.random(row_count) * 8) / 8 * (rng.random(row_count) < 0.5)
    )
    if draw_boolean():
        table.loc[table.rare == 1, "event"] = 0  # makes the coefficient of `rare` diverge
    for name in ["number", "count", "label", "site"]:
        if draw_boolean(0.4):
            table[name] = table[name].mask(rng.random(row_count) < 0.15)

    rule = ["prognostic", "interaction", "joint"][seed % 3]
    arguments = {
        "outcome": SURVIVAL_OUTCOME | ({"entry": "entry"} if draw_boolean() else {}),
        "treatment": "arm" if rule != "prognostic" or draw_boolean() else None,
        "rule": rule,
        "adjust": [name for name in ["z", "rare", "binary"] if draw_boolean()],
        "split_on": ["number", "count", "binary", "label", "grade", "site"],
        "strata": "stratum" if draw_boolean() else None,
        "weights": "weight" if draw_boolean() else None,
        "options": {"ties": "efron" if draw_boolean(0.7) else "breslow"},
        "min_leaf": int(rng.choice([8, 15])),
    }
    return table, arguments


OUTCOME_BY_LIKELIHOOD = {
    "gaussian": {"y": "y"},
    "binomial": {"y": "response"},
    "poisson": {"y": "visits", "exposure": "years"},
    "negbin": {"y": "visits", "exposure": "years"},
    "multinomial": {"y": "stage"},
    "gini": {"y": "stage"},
    "weibull": SURVIVAL_OUTCOME,
    "lognormal": SURVIVAL_OUTCOME,
    "exp": SURVIVAL_OUTCOME,
    "cox": SURVIVAL_OUTCOME,
    "weighted_cox": SURVIVAL_OUTCOME,
    "concordance": SURVIVAL_OUTCOME,
}
NON_COX_LIKELIHOODS = [name for name in OUTCOME_BY_LIKELIHOOD if name != "cox"]


def add_outcome_columns(table, seed=0):
    """Add the columns of `OUTCOME_BY_LIKELIHOOD`, each a noisy function of `table.time`."""
    rng = np.random.default_rng([seed, 1])
    row_count = len(table)
    rank = (table.time * rng.uniform(0.7, 1, row_count)).rank(pct=True).to_numpy()
    years = rng.uniform(0.5, 2, row_count)
    return table.assign(
        y=table.get("y", -np.log(table.time)),
        response=(rank < 0.4).astype(int),
        years=years,
        visits=rng.poisson(-3 * years * np.log(rank)),
        stage=np.array(["late", "middle", "early"])[np.digitize(rank, [0.3, 0.6])],
    )


def make_likelihood_design(likelihood, seed, **design_options):
    """Return the table and arguments of `make_random_design`, adapted to `likelihood`."""
    table, arguments = make_random_design(seed, **design_options)
    table = add_outcome_columns(table, seed)
    if not table.event[table.rare == 1].any():
        table.loc[table.rare == 1, ["response", "visits"]] = 0
    outcome = arguments["outcome"] if likelihood == "exp" else OUTCOME_BY_LIKELIHOOD[likelihood]
    return table, arguments | {"outcome": outcome, "strata": None, "options": None}


def assert_same_splits(actual_tree, expected_tree, ignored_columns=()):
    """Assert that two trees have equal splits and, within 1e-6, equal statistics."""
    exact_columns = ["node", "variable", "n", "n_left", "left_if"]
    columns = [column for column in exact_columns if column not in ignored_columns]
    actual_splits = actual_tree.splits()
    expected_splits = expected_tree.splits()
    assert actual_splits[columns].values.tolist() == expected_splits[columns].values.tolist()
    np.testing.assert_allclose(
        actual_splits.statistic, expected_splits.statistic, rtol=1e-6, atol=1e-6
    )


def run_short_tasks_in_threads(monkeypatch):
    """Make executors use their thread pool for every compiled task, however short."""
    monkeypatch.setattr(executor, "ThreadBackend", partial(ThreadBackend, min_task_ns=1))
