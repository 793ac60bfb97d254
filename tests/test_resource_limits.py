"""Tests that input exceeding a size limit or the memory limit is rejected before processing."""

import json
import os
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import liketree
from factories import PROJECT_ROOT, SURVIVAL_OUTCOME, FailOnFitCox, make_trial, mark_slow_except
from liketree import resource_limits

TABLE = make_trial(row_count=12_000)
WIDE_TABLE = pd.concat([make_trial().assign(group=0), pd.DataFrame(np.ones((300, 2001)))], axis=1)
# Each split of an alternating outcome separates one row, so the tree has maximal depth.
ALTERNATING_TABLE = pd.DataFrame({"x": range(resource_limits.MAX_DEPTH + 2)}).eval("y = x % 2")
MODEL_ARGUMENTS = {"likelihood": FailOnFitCox, "outcome": SURVIVAL_OUTCOME}


def make_grouped_table(group_count):
    return TABLE.assign(group=TABLE.index % group_count)


def fit_deep_tree(**arguments):
    arguments |= {"split_on": "x", "min_leaf": 1, "max_splits": None, "selection": "none"}
    return liketree.fit(ALTERNATING_TABLE, "gini", "y", **arguments)


def assert_fit_exceeds_memory(data, description, **arguments):
    with pytest.raises(liketree.InputError, match=f"{description}.* needs at least"):
        liketree.fit(data, **MODEL_ARGUMENTS, **arguments)


@pytest.fixture
def low_memory_limit(monkeypatch):
    """Set the memory limit to 1 MiB. Only requirements above 256 MiB are compared with it."""
    monkeypatch.setattr(resource_limits, "get_memory_limit", lambda: 1 << 20)


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (make_grouped_table(1001), {"split_on": "group"}, "1,001 levels, and the limit is 1,000"),
        (make_grouped_table(1001), {"adjust": "group"}, "1,001 levels, and the limit is 1,000"),
        (WIDE_TABLE, {"adjust": list(range(2001))}, "2,001 columns, and the limit is 2,000"),
        (make_grouped_table(101), {"treatment": "group"}, "101 levels, and the limit is 100"),
        (
            make_grouped_table(101),
            {"likelihood": "gini", "outcome": "group"},
            "and the limit is 100",
        ),
        (
            make_grouped_table(2),
            {"selection": "bootstrap", "resamples": 10**12},
            "the limit is 1,000,000",
        ),
        (make_grouped_table(2), {"n_jobs": 10**6}, "the limit is 4,096"),
        (make_grouped_table(2), {"markers": "site", "ancestry_pcs": 10**12}, "the limit is 2,000"),
    ],
)
def test_fit_rejects_count_above_limit_before_fitting(table, arguments, message):
    with pytest.raises(liketree.InputError, match=message):
        liketree.fit(table, categorical="group", **MODEL_ARGUMENTS | arguments)


def test_fit_rejects_file_and_dataframe_above_column_limit(tmp_path):
    column_count = resource_limits.MAX_COLUMN_COUNT + 1
    csv_path = tmp_path / "wide.csv"
    csv_path.write_text(",".join(["a"] * column_count) + "\n")
    for data in [csv_path, pd.DataFrame(np.zeros((1, column_count)))]:
        with pytest.raises(liketree.InputError, match="1,000,001 columns"):
            liketree.fit(data, **MODEL_ARGUMENTS)


def test_fit_accepts_maximum_depth_and_rejects_deeper_tree(tmp_path):
    with pytest.raises(liketree.InputError, match="depth reached 501"):
        fit_deep_tree()
    tree = fit_deep_tree(max_depth=resource_limits.MAX_DEPTH)
    tree.save(tmp_path / "tree.json")
    assert max(liketree.load(tmp_path / "tree.json").apply(ALTERNATING_TABLE)).bit_length() == 501


@pytest.mark.parametrize("depth", mark_slow_except([130, resource_limits.MAX_DEPTH], [130]))
def test_tree_above_figure_leaf_limit_renders_as_graphml_but_not_as_svg(depth, tmp_path):
    tree = fit_deep_tree(max_depth=depth)
    tree.render(tmp_path / "tree.graphml")
    with pytest.raises(liketree.InputError, match="at most 128 leaves"):
        tree.render(tmp_path / "tree.svg")


def test_load_rejects_file_above_depth_or_size_limit(tmp_path):
    path = tmp_path / "tree.json"
    liketree.fit(make_trial(prognostic=2), outcome=SURVIVAL_OUTCOME).save(path)
    document = json.loads(path.read_bytes())
    document["tree"]["grown"][0]["node"] = 2**600
    path.write_text(json.dumps(document))
    with pytest.raises(liketree.InputError, match="depth is 601"):
        liketree.load(path)
    os.truncate(path, resource_limits.MAX_SAVED_BYTES + 1)
    with pytest.raises(liketree.InputError, match="the limit is 4,294,967,296"):
        liketree.load(path)
    path.unlink()  # pytest retains recent temporary directories.


def test_read_rejects_sheet_with_value_in_last_possible_cell(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "trial.xlsx")
    with pytest.raises(liketree.InputError, match="limit"):
        liketree.read(tmp_path / "trial.xlsx")


@pytest.mark.parametrize(
    "operation",
    [
        lambda: liketree.simulate("interaction", n=10**12),
        lambda: liketree.simulation.expression(10**8, 10**6),
        lambda: liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, split_on="sex").predict(
            TABLE.loc[TABLE.index.repeat(100)], "survival", times=np.linspace(0, 1, 10**5)
        ),
    ],
    ids=["simulate", "expression", "predict"],
)
def test_operation_requiring_terabytes_of_memory_is_rejected(operation):
    with pytest.raises(liketree.InputError, match="GiB of memory"):
        operation()


def test_fit_rejects_csv_file_above_memory_limit(low_memory_limit, tmp_path):
    path = tmp_path / "trial.csv"
    make_trial().to_csv(path)
    os.truncate(path, 1 << 27)
    assert_fit_exceeds_memory(path, "the table")
    path.unlink()


def test_fit_rejects_workbook_above_memory_limit(low_memory_limit, tmp_path):
    path = tmp_path / "trial.xlsx"
    make_trial().to_excel(path)
    with zipfile.ZipFile(path, "a") as archive:
        # The check reads the declared sizes, so the member needs no content.
        archive.writestr("padding.bin", b"")
        archive.getinfo("padding.bin").file_size = 1 << 29
    assert_fit_exceeds_memory(path, "the workbook")


def test_fit_rejects_design_matrix_above_memory_limit(low_memory_limit):
    table = make_grouped_table(1000)
    description = "12,000 rows and 999 columns"
    assert_fit_exceeds_memory(table, description, adjust="group", categorical="group")


def test_fit_rejects_split_variables_above_memory_limit(low_memory_limit):
    # 560 is the smallest number of variables whose search needs more than 256 MiB.
    variables = pd.DataFrame(np.random.default_rng(0).random((len(TABLE), 560)))
    table = TABLE[["time", "event"]].join(variables)
    assert_fit_exceeds_memory(table, "Searching 560 continuous variables")


def test_limits_match_documentation():
    page = (PROJECT_ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    documented_limits = {int(text.replace(",", "")) for text in re.findall(r"\| ([\d,]+) \|", page)}
    limits = {value for name, value in vars(resource_limits).items() if name.startswith("MAX_")}
    count_limits = limits - {resource_limits.MAX_SAVED_BYTES, resource_limits.MAX_MAGNITUDE}
    assert count_limits <= documented_limits
    assert f"{resource_limits.MAX_SAVED_BYTES >> 30} GiB" in page
