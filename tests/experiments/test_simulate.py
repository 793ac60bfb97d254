"""Tests of `liketree.simulate` and its built-in designs."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import liketree
from factories import OUTCOME_BY_LIKELIHOOD, SURVIVAL_OUTCOME, mark_slow_except
from liketree.cli import main
from liketree.experiments.scenarios import DESIGNS

SMALL_SIMULATION_ARGUMENTS = {"n": 200, "candidates": 5, "max_splits": 2, "n_jobs": 1}


def assert_same_metrics(actual, expected):
    pd.testing.assert_frame_equal(actual.drop(columns="seconds"), expected.drop(columns="seconds"))


def generate_two_split_trial(rng, effect_size=3.0):
    """Return a Gaussian trial whose true tree splits node 1 on `a` and node 3 on `b`."""
    table = pd.DataFrame(rng.integers(2, size=(120, 3)), columns=list("abc"))
    means = effect_size * table.a * (1 + table.b)
    table["y"] = means + rng.normal(size=120)
    fit_arguments = {
        "likelihood": "gaussian",
        "outcome": "y",
        "selection": "none",
        "max_splits": 2,
        "min_leaf": 10,
    }
    return liketree.Trial(table, {1: "a", 3: "b"}, means, fit_arguments)


def test_interaction_design_has_requested_effects_and_proportions():
    table = DESIGNS["interaction"](
        np.random.default_rng(0),
        splits=2,
        n=40_000,
        candidates=3,
        effect=2,
        balance=0.2,
        censored=0.6,
        allocation=2,
        correlation=0.7,
        treatment_effect=0.5,
    ).data
    proportions = table[["event", "arm", "x1", "x2"]].mean()
    assert proportions.tolist() == pytest.approx([0.4, 2 / 3, 0.5, 0.2], abs=0.01)
    assert table.z1.corr(table.x2) == pytest.approx(0.7, abs=0.01)

    table = table.assign(arm_x1=table.arm * table.x1, arm_x1_x2=table.arm * table.x1 * table.x2)
    covariates = ["arm", "arm_x1", "arm_x1_x2", "z1", "z2", "z3"]
    actual = liketree.regress(table, outcome=SURVIVAL_OUTCOME, covariates=covariates).coef
    assert actual.tolist() == pytest.approx([*np.log([0.5, 3.5, 2]), 0.5, 0, 0.5], abs=0.07)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, [1, 0, 1, 1, 1]),
        ({"max_splits": 3}, [1, 1, 0, 1, 1]),
        ({"max_splits": 1}, [1, 0, 0, 0, 1]),
        ({"split_on": ["b", "c"]}, [1, 1, 0, 0, 0]),
        ({"max_splits": 0}, [0, 0, 0, 0, 0]),
    ],
)
def test_rates_distinguish_underfitted_tree_from_false_tree(arguments, expected):
    metrics = liketree.simulate(generate_two_split_trial, 6, **arguments, n_jobs=1)
    rate_columns = ["any_split", "false_tree", "correct_tree", "on_path", "true_root"]
    assert metrics.loc[0, rate_columns].tolist() == expected


def test_simulate_treats_dataframe_as_null_data_and_reports_binomial_standard_error():
    def generate_null_table(rng):
        return generate_two_split_trial(rng, effect_size=0).data

    metrics = liketree.simulate(
        generate_null_table, 40, likelihood="gaussian", outcome="y", level=0.5
    )
    rate = metrics.false_tree[0]
    assert 0.2 < rate < 0.7
    assert metrics.any_split[0] == rate
    assert metrics.false_tree_se[0] == pytest.approx(np.sqrt(rate * (1 - rate) / 39))
    assert np.isnan(metrics.bias[0])


def test_simulate_expands_grid_and_power_increases_with_sample_size():
    arguments = SMALL_SIMULATION_ARGUMENTS | {"n": [100, 600], "selections": ["cv", "permutation"]}
    metrics = liketree.simulate("interaction", 12, **arguments)
    expected = [[100, "cv"], [100, "permutation"], [600, "cv"], [600, "permutation"]]
    assert metrics[["n", "selection"]].values.tolist() == expected
    assert metrics.any_split[3] == 1
    assert metrics.any_split[1] < 1


@pytest.mark.parametrize(
    "likelihood", mark_slow_except(OUTCOME_BY_LIKELIHOOD, ["cox", "gaussian", "gini"])
)
def test_built_in_design_supports_every_likelihood(likelihood):
    arguments = SMALL_SIMULATION_ARGUMENTS | {"n": 1200, "selection": "none", "max_splits": 1}
    metrics = liketree.simulate("unadjusted", 4, **arguments, likelihood=likelihood, effect=6)
    assert metrics.correct_tree[0] == 1
    if likelihood == "gini":
        assert np.isnan(metrics.bias[0])
    else:
        assert abs(metrics.bias[0]) < 0.3


def test_metrics_depend_on_seed_but_not_on_worker_count():
    def run_simulation(**arguments):
        return liketree.simulate(generate_two_split_trial, 12, effect_size=0.4, **arguments)

    serial_metrics = run_simulation(n_jobs=1)
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert_same_metrics(run_simulation(), serial_metrics)
    assert run_simulation(n_jobs=1, seed=1).width[0] != serial_metrics.width[0]


def test_simulate_resumes_from_checkpoint_after_interrupt(tmp_path):
    interrupted_call = 17
    call_count = 0

    def generate_trial(rng, effect_size=0.4):
        nonlocal call_count
        call_count += 1
        if call_count == interrupted_call:
            raise KeyboardInterrupt
        return generate_two_split_trial(rng, effect_size)

    checkpoint_arguments = {"checkpoint": tmp_path / "checkpoint.db", "n_jobs": 1}
    with pytest.raises(KeyboardInterrupt):
        liketree.simulate(generate_trial, 20, **checkpoint_arguments)
    resumed_metrics = liketree.simulate(generate_trial, 20, **checkpoint_arguments)
    # The first data set is generated twice, then all replicates outside the two finished tasks.
    assert call_count - interrupted_call == 2 + 9
    assert_same_metrics(resumed_metrics, liketree.simulate(generate_trial, 20, n_jobs=1))

    # Checkpointed results must not be reused for different data or different fit arguments.
    for design, fit_arguments in [
        (lambda rng: generate_two_split_trial(rng, 0.5), {}),
        (generate_trial, {"max_splits": 1}),
    ]:
        actual = liketree.simulate(design, 8, **checkpoint_arguments, **fit_arguments)
        assert_same_metrics(actual, liketree.simulate(design, 8, **fit_arguments))


def test_simulate_rejects_unrelated_file_as_checkpoint_without_modifying_it(tmp_path):
    csv_path = tmp_path / "trial.csv"
    csv_path.write_text("a,b\n1,2\n")
    database_path = tmp_path / "unrelated.db"
    with closing(sqlite3.connect(database_path)) as connection:
        connection.execute("CREATE TABLE t (a)")
    for path in [csv_path, database_path]:
        original_content = path.read_bytes()
        with pytest.raises(liketree.InputError, match="as a checkpoint"):
            liketree.simulate(generate_two_split_trial, 2, checkpoint=path)
        assert path.read_bytes() == original_content


@pytest.mark.parametrize(
    ("design", "arguments", "message"),
    [
        ("interactoin", {}, "Did you mean 'interaction'"),
        ("interaction", {"efect": 2}, "Did you mean 'effect'"),
        ("interaction", {"splits": 0, "effect": 2}, "effect applies only"),
        ("prognostic", {"allocation": 2}, "allocation applies only"),
        ("unadjusted", {"correlation": 0.3}, "correlation applies only"),
        ("prognostic", {"likelihood": "gaussian", "censored": 0.5}, "censored applies only"),
        ("prognostic", {"n": [100, -1]}, "n must be"),
        ("prognostic", {"n": []}, "n is empty"),
        ("prognostic", {"effect": 0}, "effect must be a ratio"),
        (lambda: None, {}, "must take a NumPy Generator"),
        (lambda rng, size: None, {}, "requires a value for 'size'"),
    ],
)
def test_simulate_raises_input_error_for_invalid_argument(design, arguments, message):
    with pytest.raises(liketree.InputError, match=message):
        liketree.simulate(design, 2, **arguments)


@pytest.mark.parametrize(
    ("effects", "message"),
    [
        ([], "each of the 120 rows of Trial.data; got 0"),
        (1.0, "each of the 120 rows of Trial.data; got 1"),
        (np.zeros((120, 2)), "one column per contrast; expected 1, got 2"),
    ],
)
def test_simulate_raises_input_error_for_true_effects_of_wrong_shape(effects, message):
    def generate_trial(rng):
        return replace(generate_two_split_trial(rng), effects=effects)

    with pytest.raises(liketree.InputError, match=message):
        liketree.simulate(generate_trial, 1)


def test_simulate_command_accepts_design_name_or_python_file(working_directory):
    command = "simulate prognostic --replicates 3 --n 100,200 --candidates 5 --out rates.csv"
    assert "correct_tree" in CliRunner().invoke(main, command).stdout
    expected = liketree.simulate("prognostic", 3, n=[100, 200], candidates=5)
    np.testing.assert_allclose(pd.read_csv("rates.csv").width, expected.width)
    command = f"simulate {__file__}:generate_two_split_trial --replicates 2 --set effect_size=0,3"
    assert "100.0% (0.0%)" in CliRunner().invoke(main, command).stdout
