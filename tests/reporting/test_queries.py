"""Tests of the pandas, SQL and R expressions that `Tree.rules` returns."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import list_seeds, make_random_design

pytestmark = pytest.mark.filterwarnings("ignore::liketree.DataNotice")

SPECIAL_COLUMN_NAMES = {
    "number": "chr1:5:A>G `x`",
    "count": 'a "b" \\',
    "binary": "class",
    "label": "年龄 #1",
}


def make_special_character_table(seed):
    """Return a table whose names and levels need quoting, and its split variables."""
    table, arguments = make_random_design(seed, row_count=250)
    table["number"] *= 1e-6 / 3
    table["label"] = table.label.replace({"a": "it's", "b": '"\\', "c": "@x or `y`"})
    table["binary"] = table.binary == 1
    split_variables = [SPECIAL_COLUMN_NAMES.get(name, name) for name in arguments["split_on"]]
    return table.rename(columns=SPECIAL_COLUMN_NAMES), split_variables


def make_tree_and_table(seed, missing):
    """Return a tree, and its training rows plus new rows with unseen levels and missing values."""
    training_table, split_variables = make_special_character_table(seed)
    arguments = {"split_on": split_variables, "selection": "none", "min_leaf": 8}
    tree = liketree.fit(training_table, "gaussian", "y", **arguments, missing=missing)

    new_table, _ = make_special_character_table(seed + 1)
    new_table.loc[::7, "site"] = "unseen"
    rng = np.random.default_rng(seed)
    for name in split_variables:
        if name != "class":
            new_table[name] = new_table[name].mask(rng.random(len(new_table)) < 0.2)
    return tree, pd.concat([training_table, new_table], ignore_index=True)[split_variables]


@pytest.mark.parametrize("missing", ["side", "surrogate"])
@pytest.mark.parametrize("seed", list_seeds(4, 2))
def test_pandas_and_sql_rules_select_same_rows_as_apply(seed, missing):
    tree, table = make_tree_and_table(seed, missing)
    leaf_ids = tree.apply(table)
    sql_rules = tree.rules("sql")
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("rows", connection)
        for node_id, rule in tree.rules().items():
            expected = table.index[leaf_ids == node_id].tolist()
            assert table.query(rule).index.tolist() == expected
            cursor = connection.execute(f'SELECT "index" FROM rows WHERE {sql_rules[node_id]}')
            assert [row_index for (row_index,) in cursor] == expected


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
@pytest.mark.parametrize("missing", ["side", "surrogate"])
def test_r_rules_select_same_rows_as_apply(missing, tmp_path):
    tree, table = make_tree_and_table(1, missing)
    r_logicals = table["class"].map({True: "TRUE", False: "FALSE"})
    table.assign(**{"class": r_logicals}).to_csv(tmp_path / "table.csv")
    script_lines = ['rows <- read.csv("table.csv", check.names = FALSE, na.strings = "")[-1]']
    script_lines += [f'cat(which(with(rows, {rule})) - 1, "\\n")' for rule in tree.rules("r")]
    (tmp_path / "rules.R").write_text("\n".join(script_lines), "utf-8")
    stdout = subprocess.check_output(
        ["Rscript", "rules.R"], cwd=tmp_path, env=os.environ | {"LC_ALL": "C.UTF-8"}, text=True
    )
    actual = [list(map(int, line.split())) for line in stdout.splitlines()]
    leaf_ids = tree.apply(table)
    expected = [table.index[leaf_ids == node_id].tolist() for node_id in tree.rules().index]
    assert actual == expected


def test_rule_selects_every_row_for_tree_without_splits():
    tree, table = make_tree_and_table(0, "side")
    assert len(table.query(tree.prune(n_splits=0).rules()[1])) == len(table)


def test_rules_raises_input_error_for_name_that_pandas_cannot_quote():
    x = np.arange(60)
    table = pd.DataFrame({"two\nlines": x, "y": x // 30 + np.sin(x) / 9})
    tree = liketree.fit(table, "gaussian", "y", split_on="two\nlines")
    with pytest.raises(liketree.InputError, match="cannot quote"):
        tree.rules()
    assert tree.rules("sql")[2].startswith('("two\nlines" <= 29 OR')
