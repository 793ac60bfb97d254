"""Tests of the command-line interface against the Python API."""

import inspect
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from tqdm import tqdm

import liketree
from factories import OUTCOME_BY_LIKELIHOOD, SURVIVAL_OUTCOME, load_reference_table, make_trial
from liketree.cli import main

TABLE = make_trial(interaction=2).assign(id=[f"{index:05}" for index in range(300)])
MODEL_OPTIONS = "trial.csv --time time --event event --treatment arm --adjust age,sex"


def run_cli(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def fit_with_api(**arguments):
    """Fit the model that `MODEL_OPTIONS` describes through the Python API."""
    return liketree.fit(
        TABLE, outcome=SURVIVAL_OUTCOME, treatment="arm", adjust=["age", "sex"], **arguments
    )


@pytest.fixture(autouse=True)
def trial_csv(working_directory):
    TABLE.to_csv(working_directory / "trial.csv", index=False)


def test_demo_prints_tree_and_writes_figure():
    result = run_cli("demo")
    assert "nodes <= 3" in result.stdout
    assert result.stderr.endswith("Wrote liketree-demo.svg\n")
    assert ">≤ 20 fmol/L<" in Path("liketree-demo.svg").read_text(encoding="utf-8")


def test_fit_and_render_print_same_tree_as_api():
    options = (
        "--selection cv --folds 3 --options ties=breslow --reference 1 --max-splits 4 --seed 2"
    )
    tree = fit_with_api(
        selection="cv", folds=3, options={"ties": "breslow"}, reference=1, max_splits=4, seed=2
    )
    fit_result = run_cli(f"fit {MODEL_OPTIONS} {options} --out tree.json --out tree.pdf")
    render_result = run_cli("render tree.json --out rendered.pdf")
    assert fit_result.stdout == render_result.stdout == f"{tree}\n"
    assert Path("tree.pdf").read_bytes() == Path("rendered.pdf").read_bytes()
    assert run_cli("render tree.json --n-splits 0").stdout == f"{tree.prune(n_splits=0)}\n"


@pytest.mark.parametrize("command", ["fit", "scan", "screen", "compare", "simulate"])
def test_command_has_option_for_every_api_parameter(command):
    code = inspect.unwrap(getattr(liketree, command)).__code__
    parameter_names = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    assert parameter_names <= {option.name for option in main.commands[command].params}


@pytest.mark.parametrize(
    ("option", "name", "expected"),
    [
        ("--max-splits 3", "max_splits", 3),
        ("--max-splits none", "max_splits", None),
        ("--max-splits None", "max_splits", None),
        ("--folds 3", "folds", 3),
        ("--folds site", "folds", "site"),
        ("--folds 2.5", "folds", "2.5"),
        ("--folds nan", "folds", "nan"),
        ("--folds none", "folds", "none"),
        ("--test 0.25", "test", 0.25),
        ("--test 1", "test", 1.0),
        ("--test cohort.csv", "test", "cohort.csv"),
        ("--test none", "test", "none"),
    ],
)
def test_union_option_is_parsed_as_its_number_type_or_as_name(option, name, expected, monkeypatch):
    arguments = {}

    def record_arguments_and_exit(**kwargs):
        arguments.update(kwargs)
        raise SystemExit(0)

    monkeypatch.setattr(liketree, "fit", record_arguments_and_exit)
    assert run_cli(f"fit {MODEL_OPTIONS} {option}").exit_code == 0
    assert arguments[name] == expected
    assert type(arguments[name]) is type(expected)


def test_render_rejects_data_when_no_output_uses_them():
    run_cli(f"fit {MODEL_OPTIONS} --selection none --max-splits 1 --out tree.json")
    result = run_cli("render tree.json --data trial.csv")
    assert result.exit_code == 2
    assert "--data and --genotypes apply only to pruning" in result.stderr


def test_fit_saves_tree_when_another_output_fails():
    result = run_cli(f"fit {MODEL_OPTIONS} --font Nonesuch --out tree.pdf --out tree.json")
    assert result.exit_code == 2
    assert str(liketree.load("tree.json")) == str(fit_with_api())


def test_fit_prints_requested_tables_and_adds_them_to_report():
    options = "--benefit-at 1 --stability 3 --show effects --out report.html"
    stdout = run_cli(f"fit {MODEL_OPTIONS} {options}").stdout
    for expected in ["plain_estimate", "rmst", "3 bootstrap resamples"]:
        assert expected in stdout
    assert "<h2>Stability" in Path("report.html").read_text("utf-8")


def test_compare_prints_and_writes_summary_of_each_tree():
    options = "--selections none,cv --max-splits 2 --holdout 2 --out comparison.csv"
    result = run_cli(f"compare {MODEL_OPTIONS} {options}")
    assert "held_out" in result.stdout
    assert pd.read_csv("comparison.csv").tree.tolist() == ["none", "cv"]


def test_predict_writes_id_leaf_and_prediction_of_each_row():
    run_cli(f"fit {MODEL_OPTIONS} --out tree.json")
    result = run_cli("predict tree.json trial.csv --kind survival --times 0.5,1 --per-arm --id id")
    actual = pd.read_csv(io.StringIO(result.stdout), dtype={"id": str})
    tree = fit_with_api()
    assert actual.id.tolist() == TABLE.id.tolist()
    assert actual.node.tolist() == tree.apply(TABLE).tolist()
    expected = tree.predict(TABLE, "survival", times=[0.5, 1], per_arm=True)
    np.testing.assert_allclose(actual.iloc[:, 2:], expected)


def test_scan_lists_best_variable_first():
    result = run_cli(f"scan {MODEL_OPTIONS} --out scan.csv")
    assert result.stdout.splitlines()[1].startswith("marker <= ")
    assert "Not searched: id" in result.stderr
    assert pd.read_csv("scan.csv").variable.tolist() == ["marker", "site"]


def test_screen_compares_likelihoods_and_writes_same_table_as_api():
    options = "--time time --event event --adjust arm --likelihood cox,concordance"
    result = run_cli(f"screen trial.csv {options} --top 2 --rank-by p_value --out top.csv")
    assert "Not searched: id (an identifier), site (4 levels" in result.stderr
    assert "concordance: the top 2 of 3 variables by p_value." in result.stdout
    assert "cox, concordance 2" in " ".join(result.stdout.split("Overlap")[1].split())
    actual = pd.read_csv("top.csv").query("likelihood == 'concordance'")
    expected = liketree.screen(
        TABLE, "concordance", SURVIVAL_OUTCOME, adjust="arm", top=2, rank_by="p_value"
    )
    np.testing.assert_allclose(actual[["coef", "fdr"]], expected[["coef", "fdr"]])


def test_plugins_lists_rules_and_statistics_of_each_likelihood():
    sections = run_cli("plugins").stdout.strip().split("\n\n")
    section_by_likelihood = {section.split(":")[0]: section for section in sections}
    assert section_by_likelihood.keys() == OUTCOME_BY_LIKELIHOOD.keys()
    for section in sections:
        assert "prognostic, interaction, joint" in section
        assert "lrt, wald, coef, score" in section
    assert "strata" in section_by_likelihood["cox"]
    assert "strata" not in section_by_likelihood["gaussian"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --time t --event d", "Cannot read absent.csv"),
        ("fit trial.csv --time time", "needs a column for 'event'"),
        ("fit trial.csv --time time --event site", "row 2 of the file"),
        (f"fit {MODEL_OPTIONS} --out trial.csv", "it is an input"),
        (f"fit {MODEL_OPTIONS} --out nonexistent/tree.pdf", "no directory"),
        (f"fit {MODEL_OPTIONS} --options ties", "NAME=VALUE"),
        (f"fit {MODEL_OPTIONS} --no-curves", "no --out ends in .json"),
        (f"fit {MODEL_OPTIONS} --max-splits 2.0", "--max-splits must be an integer or 'none'"),
        (f"fit {MODEL_OPTIONS} --selection cv --folds 2.5", "Unknown column '2.5'"),
        (f"fit {MODEL_OPTIONS} --benefit-at 1,x", "--benefit-at must be a list of numbers"),
        ("render trial.csv", "not a valid tree"),
    ],
)
def test_command_exits_with_code_2_and_message_for_invalid_input(command, message):
    result = run_cli(command)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert message in result.stderr


def test_progress_bar_is_written_to_stderr(monkeypatch):
    original_init = tqdm.__init__

    def initialize_without_delay(self, *args, **kwargs):
        original_init(self, *args, **kwargs | {"delay": 0})

    monkeypatch.setattr(tqdm, "__init__", initialize_without_delay)
    result = run_cli(f"fit {MODEL_OPTIONS} --selection bootstrap --resamples 2 --progress")
    assert "Resampling" in result.stderr
    assert "Resampling" not in result.stdout


@pytest.mark.parametrize("command", ["", "plugins check", *sorted(main.commands)])
def test_help_has_no_truncated_summary_or_unfilled_placeholder(command):
    result = run_cli(f"{command} --help")
    assert result.exit_code == 0
    assert "..." not in result.stdout.partition("Commands:")[2]
    assert "{" not in result.stdout


def test_help_does_not_import_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "liketree", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--treatment" in result.stdout
    assert "numpy" not in result.stderr


def test_cart_tree_supports_fit_render_validate_and_predict_commands():
    table = load_reference_table("stagec")
    table.to_csv("stagec.csv", index=False)
    model_options = (
        "--likelihood gini --y pgstat --exclude pgtime --min-leaf 7 --missing surrogate "
        "--min-split 20 --max-splits none --selection cp --folds fold"
    )
    show_options = "--show cp,surrogates --show competitors,importance"
    stdout = run_cli(f"fit stagec.csv {model_options} {show_options} --out tree.json").stdout
    assert "0.05556 3 0.6852 0.963 0.1072" in " ".join(stdout.split())
    assert "gleason <= 5" in stdout.split("surrogates\n")[1]
    assert run_cli(f"render tree.json {show_options} --data stagec.csv").stdout == stdout
    assert run_cli("render tree.json --cp 0.06").stdout.count("─ [") == 6
    assert run_cli("validate tree.json stagec.csv").stdout == "30\n"
    predictions = pd.read_csv(io.StringIO(run_cli("predict tree.json stagec.csv").stdout))
    assert (predictions["class"] != table.pgstat).sum() == 30
