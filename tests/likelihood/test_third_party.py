"""Tests of the example plugin package, including its installation outside the repository."""

import os
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import PROJECT_ROOT, assert_same_splits
from liketree_geometric.complete import CompleteGeometric
from liketree_geometric.fast import FastGeometric
from liketree_geometric.minimal import Geometric

OUTCOME = {"attempts": "cycles", "event": "pregnant"}
PLUGIN_CLASSES = [Geometric, CompleteGeometric, FastGeometric]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    age = rng.integers(25, 42, 400)
    smokes = rng.integers(2, size=400)
    cycles = rng.geometric(np.where(age > 35, 0.1, 0.3))
    return pd.DataFrame(
        {"age": age, "smokes": smokes, "cycles": np.minimum(cycles, 12), "pregnant": cycles <= 12}
    )


@pytest.mark.parametrize("plugin_class", PLUGIN_CLASSES)
def test_example_plugin_passes_check_plugin(plugin_class):
    assert liketree.check_plugin(plugin_class).defects == []


def test_example_plugins_grow_same_tree(table):
    minimal_tree, complete_tree, fast_tree = (
        liketree.fit(table, plugin_class, OUTCOME, selection="cp", cp=0, max_splits=3)
        for plugin_class in PLUGIN_CLASSES
    )
    assert fast_tree.splits().left_if[0] == "age <= 35"
    assert_same_splits(minimal_tree, fast_tree)
    assert_same_splits(complete_tree, fast_tree)
    np.testing.assert_allclose(complete_tree.predict(table), fast_tree.predict(table), rtol=1e-6)
    np.testing.assert_allclose(complete_tree.cp_table(), fast_tree.cp_table(), atol=1e-6)


def test_installed_plugin_is_discovered_and_its_tree_renders_after_uninstall(table, tmp_path):
    source_directory = tmp_path / "source"
    site_directory = tmp_path / "site"
    shutil.copytree(PROJECT_ROOT / "examples" / "liketree_geometric", source_directory)
    pip_command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    pip_command += ["--no-build-isolation", "--target", site_directory, source_directory]
    subprocess.run(pip_command, cwd=tmp_path, check=True)
    shutil.rmtree(source_directory)
    table.to_csv(tmp_path / "couples.csv", index=False)

    python_path = os.pathsep.join(filter(None, [str(site_directory), os.getenv("PYTHONPATH")]))

    def run_cli(command, expected_exit_code=0):
        result = subprocess.run(
            [sys.executable, "-m", "liketree", *command.split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": python_path},
            capture_output=True,
            encoding="utf-8",
        )
        assert result.returncode == expected_exit_code, result.stderr
        return result

    assert "geometric: Attempts until" in run_cli("plugins").stdout
    assert "no defect" in run_cli("plugins check geometric").stdout
    model_options = "--likelihood geometric --outcome attempts=cycles --event pregnant"
    summary = run_cli(f"fit couples.csv {model_options} --out tree.json --out before.svg").stdout
    assert "age <= 35" in summary

    shutil.rmtree(site_directory)
    assert run_cli("render tree.json --out after.svg").stdout == summary
    assert (tmp_path / "after.svg").read_bytes() == (tmp_path / "before.svg").read_bytes()
    svg_lines = [
        element.text for element in ET.parse(tmp_path / "after.svg").iterfind(".//{*}text")
    ]
    assert "Probability per attempt" in " ".join(svg_lines)
    result = run_cli("predict tree.json couples.csv", expected_exit_code=2)
    assert "'geometric', which is not installed" in result.stderr
