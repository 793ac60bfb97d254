"""Tests of the content of every output format and of its escaping of special characters."""

import re
import shutil
import xml.etree.ElementTree as ET

import networkx
import numpy as np
import pandas as pd
import pytest
from markupsafe import escape

import liketree
from factories import SURVIVAL_OUTCOME, make_trial, mark_slow_except
from liketree.reporting.file_formats import OUTPUT_EXTENSIONS
from liketree.reporting.html_rendering import render_preformatted
from liketree.reporting.text_tables import align_columns, format_simulation_table

SPECIAL_NAMES = [
    "chr1:12345:A>G",
    "R&D &amp;",
    "<65>",
    "=1+1",
    'a "quote"',
    "last\\",
    "\\N",
    "$x$ $\\y$",
    "年龄",
]


@pytest.fixture(scope="module")
def tree():
    return liketree.fit(
        make_trial(row_count=500, interaction=2),
        outcome=SURVIVAL_OUTCOME,
        treatment="arm",
        adjust="age",
    )


def fit_tree_with_name(name):
    """Fit a tree whose split variable and treated arm are both called `name`."""
    table = make_trial(prognostic=2).eval("marker = marker > 0").rename(columns={"marker": name})
    table["arm"] = table.arm.map({0: "control", 1: name})
    return liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, treatment="arm", rule="prognostic", split_on=[name]
    )


def extract_svg_texts(svg):
    return [element.text for element in ET.fromstring(svg).iterfind(".//{*}text")]


def test_summary_contains_event_counts_and_effect_of_leaf(tree):
    leaf = tree.leaves().iloc[1]
    effect = tree.effects().iloc[2]
    line = next(line for line in str(tree).splitlines() if "[3]" in line)
    assert f"└─ [3] {leaf.rule}" in line
    assert f"{leaf['events[0]']} / {leaf['events[1]']}" in line
    assert f"{effect.estimate:.2f} ({effect.lower:.2f} to {effect.upper:.2f})" in line
    assert escape(leaf.rule) in tree._repr_html_()


def test_align_columns_pads_by_display_width_and_keeps_cells_as_text():
    rows = [["name", "n"], ["年龄", "007"], ["  a\tb", "1e3"], ["e\u0301", ""]]
    expected = ["name      n", "年龄    007", "  a\\tb  1e3", "e\u0301"]
    assert align_columns(rows).splitlines() == expected


def test_simulation_table_replaces_nan_only_in_metrics():
    table = pd.DataFrame(
        {"design": "pregnancy", "replicates": [1], "power": 0.5, "power_se": np.nan}
    )
    actual = format_simulation_table(table, ["power"], []).splitlines()[1]
    assert actual == "pregnancy           1  50.0% (   -)"


def test_render_preformatted_escapes_text_and_keeps_line_breaks():
    actual = render_preformatted("<b> &\n\n  {{ x }}\x1b")
    expected = "&lt;b&gt; &amp;\n\n  {{ x }}\\x1b"
    assert actual == f'<pre class="tex2jax_ignore mathjax_ignore">{expected}</pre>\n'


def test_notebook_view_escapes_markup_and_control_characters_in_names():
    fragment = fit_tree_with_name("<script>\x1b")._repr_html_()
    assert "&lt;script&gt;\\x1b = False" in fragment
    assert "<script" not in fragment
    assert "\x1b" not in fragment


def test_every_output_reports_no_subgroup_for_null_data(tmp_path):
    table = make_trial(1)
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, treatment="arm")
    assert re.search(r"No subgroup found\. The best candidate was .* p = 0\.\d+\)", str(tree))
    assert len(tree.splits()) == 0
    assert tree.leaves().n.tolist() == [300]
    assert tree.effects().node.tolist() == [1]
    assert 0.05 < tree.splits(grown=True).p_value[0] <= 1
    assert set(tree.apply(table)) == set(tree.to_networkx()) == {1}
    for suffix in OUTPUT_EXTENSIONS:
        tree.render(tmp_path / f"tree{suffix}")
    for suffix in ["svg", "dot", "html", "graphml", "csv", "md", "tex"]:
        assert "No subgroup found" in (tmp_path / f"tree.{suffix}").read_text()


def test_networkx_graph_uses_node_ids_and_round_trips_through_graphml(tree, tmp_path):
    graph = tree.to_networkx()
    assert list(graph.edges(data="side")) == [(1, 2, "left"), (1, 3, "right")]
    assert graph.nodes[1]["variable"] == "marker"
    networkx.write_graphml(graph, tmp_path / "tree.graphml")
    loaded_graph = networkx.read_graphml(tmp_path / "tree.graphml", node_type=int)
    assert dict(loaded_graph.nodes(data=True)) == dict(graph.nodes(data=True))


@pytest.mark.filterwarnings("ignore:Glyph.*missing")  # A Chinese font may not be installed.
@pytest.mark.parametrize("name", mark_slow_except(SPECIAL_NAMES, ["R&D &amp;", "=1+1"]))
def test_outputs_escape_special_characters_in_names(name, tmp_path):
    tree = fit_tree_with_name(name)
    for suffix in ["svg", "html", "graphml", "csv"]:
        tree.render(tmp_path / f"tree.{suffix}")
    rule = f"{name} = False"
    assert rule in str(tree)
    for style in ["full", "compact", "sideways"]:
        assert name in extract_svg_texts(tree.plot(style).as_bytes("svg"))
    assert rule in extract_svg_texts(tree.plot("forest").as_bytes("svg"))
    assert escape(rule) in (tmp_path / "tree.html").read_text(encoding="utf-8")
    assert networkx.read_graphml(tmp_path / "tree.graphml").nodes["2"]["rule"] == rule
    # A leading apostrophe stops a spreadsheet from evaluating the value as a formula.
    expected_csv_rule = f"'{rule}" if name.startswith("=") else rule
    assert pd.read_csv(tmp_path / "tree.csv").rule[0] == expected_csv_rule


@pytest.mark.skipif(not shutil.which("dot"), reason="needs the Graphviz programs")
@pytest.mark.parametrize("name", SPECIAL_NAMES)
def test_graphviz_escapes_special_characters_in_names(name):
    svg = fit_tree_with_name(name).to_graphviz().pipe("svg", quiet=True)
    assert name in extract_svg_texts(svg)


def test_leaf_panel_draws_survival_curve_of_each_arm(tree):
    curves = [line for line in tree.plot().axes[2].lines if line.get_drawstyle() == "steps-post"]
    assert len(curves) == 2
    for arm, curve in enumerate(curves):
        expected = tree.curves().query(f"node == 3 and arm == {arm}").estimate
        np.testing.assert_array_equal(curve.get_ydata()[1:], expected)


@pytest.mark.parametrize(
    ("path", "message"), [("tree.docx", "extension"), ("nonexistent/tree.svg", "no directory")]
)
def test_render_raises_input_error_for_invalid_path(tree, path, message, tmp_path):
    with pytest.raises(liketree.InputError, match=message):
        tree.render(tmp_path / path)


def test_axes_do_not_parse_arm_names_or_labels_as_markup():
    table = make_trial()
    table["arm"] = table.arm.map({0: "$a$", 1: "$\\b$"})
    tree = liketree.fit(table, "gaussian", "time", treatment="arm", split_on="sex")
    svg = tree.plot(labels={"time": {"name": "$c$", "unit": "<&"}}).as_bytes("svg")
    assert {"$a$", "$\\b$", "$c$ (<&)"} <= set(extract_svg_texts(svg))


def test_bar_panel_does_not_parse_class_names_as_markup():
    table = make_trial(prognostic=2)
    table["kind"] = np.where(table.time < table.time.median(), "$x$", "<b&")
    svg = liketree.fit(table, "gini", "kind", split_on="marker").plot().as_bytes("svg").decode()
    assert ">$x$</text>" in svg
    assert ">&lt;b&amp;</text>" in svg
