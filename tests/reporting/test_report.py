"""Tests of the HTML report, the methods paragraph, and the table and graph exports."""

import json
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from markupsafe import escape

import liketree
from factories import REFERENCE_DIRECTORY, SURVIVAL_OUTCOME, make_trial, mark_slow_except
from liketree.cli import main
from liketree.reporting.file_formats import OUTPUT_EXTENSIONS

pytestmark = pytest.mark.usefixtures("working_directory")

# A column name with the special characters of HTML, Markdown and LaTeX.
MARKUP_NAME = "<img src=x onerror=alert(1)> & $x_1$ 50% #1 {a}|b ~^ --\\"
TABLE = make_trial(row_count=600, interaction=1.2).rename(columns={"marker": MARKUP_NAME})
TABLE.loc[:2, "age"] = np.nan
SAVED_TREE_FILENAMES = sorted(path.name for path in REFERENCE_DIRECTORY.glob("format-*.json"))
CHROMIUM_PATH = shutil.which("chromium") or shutil.which("google-chrome")
LAYOUT_MEASUREMENT_SCRIPT = """<script>
const selectAll = (selector) => [...document.querySelectorAll(selector)];
const hasOverflow = (element) => element.scrollWidth > element.clientWidth;
document.title = JSON.stringify({
  isFigureVisible: selectAll("svg").map((svg) => svg.getBoundingClientRect().height > 100),
  overflowCount: selectAll("html, .table").filter(hasOverflow).length,
  imageCount: selectAll("img").length,
});
</script>"""


def require_program(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def read_rendered_report(tree, **arguments):
    tree.render("report.html", **arguments)
    return Path("report.html").read_text("utf-8")


def run_chromium(*arguments):
    command = [CHROMIUM_PATH, "--headless", "--no-sandbox", "--user-data-dir=profile"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    result = subprocess.run([*command, *arguments], check=True, capture_output=True, timeout=120)
    return result.stdout


@pytest.fixture
def tree():
    return liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, treatment="arm", adjust="age", seed=7)


def test_report_contains_every_section_and_no_external_resource(tree):
    assert "<h2>Stability" not in read_rendered_report(tree)
    tree.stability(5)
    tree.benefit(1)
    page = read_rendered_report(tree)
    assert re.findall("<h2>(.*?)</h2>", page) == [
        "Result",
        "Rows",
        "Leaves",
        "Tree",
        "Absolute benefit",
        "Competing splits",
        "Selection",
        "Assumptions",
        "Stability",
        "Methods",
        "Software",
    ]
    competitor_variable = tree.competitors().left_if[0].partition(" <= ")[0]
    for expected in [
        "Excluded: missing age",
        "Overall hazard ratio",
        "Global test",
        competitor_variable,
        "Seed 7",
        tree.methods(),
        f"liketree {liketree.__version__}, numpy",
        MARKUP_NAME,
    ]:
        assert escape(expected) in page
    assert not re.search(r'<img|<script|<link|href="[^#]|url\([^#]', page)


@pytest.mark.skipif(not CHROMIUM_PATH, reason="needs Chromium")
def test_report_does_not_overflow_in_browser_and_prints_on_few_pages(tree):
    tree.stability(5)
    tree.benefit(1)
    # The report's content security policy blocks scripts, so measure a copy without it.
    page = re.sub("<meta http-equiv.*?>", "", read_rendered_report(tree))
    Path("instrumented.html").write_text(page + LAYOUT_MEASUREMENT_SCRIPT, "utf-8")
    dom = run_chromium("--window-size=720,900", "--dump-dom", "instrumented.html")
    actual = json.loads(re.search(rb"<title>(.*?)</title>", dom)[1])
    assert actual == {"isFigureVisible": [True] * 4, "overflowCount": 0, "imageCount": 0}

    run_chromium("--print-to-pdf=report.pdf", "report.html")
    page_count = len(re.findall(rb"/Type /Page\b", Path("report.pdf").read_bytes()))
    assert 2 <= page_count <= 5


@pytest.mark.parametrize(
    ("arguments", "expected_phrases"),
    [
        ({"selection": "cv", "folds": 3, "statistic": "wald"}, ["3-fold", "Wald statistic"]),
        ({"honest": 0.3, "strata": "site", "level": 0.1}, ["30%", "stratified by site", "0.1,"]),
        ({"ranking": "fair", "options": {"ties": "breslow"}}, ["their cut points", "breslow"]),
        (
            {"selection": "none", "missing": "surrogate"},
            ["may be due to chance", "surrogate splits"],
        ),
    ],
)
def test_methods_paragraph_describes_non_default_settings(arguments, expected_phrases):
    base_arguments = {"outcome": SURVIVAL_OUTCOME, "split_on": "sex"}
    paragraph = liketree.fit(TABLE, **base_arguments, **arguments).methods()
    default_paragraph = liketree.fit(TABLE, **base_arguments).methods()
    for phrase in expected_phrases:
        assert phrase in paragraph
        assert phrase not in default_paragraph


@pytest.mark.parametrize(
    "filename", mark_slow_except(SAVED_TREE_FILENAMES, SAVED_TREE_FILENAMES[-1:])
)
def test_every_saved_format_version_renders_to_every_non_raster_format(filename):
    loaded_tree = liketree.load(REFERENCE_DIRECTORY / filename)
    for tree, suffixes in [
        (loaded_tree, set(OUTPUT_EXTENSIONS) - {".png", ".tif", ".tiff"}),
        (loaded_tree.prune(n_splits=0), [".html", ".md", ".dot"]),
    ]:
        for suffix in suffixes:
            tree.render(f"tree{suffix}")
            assert Path(f"tree{suffix}").stat().st_size > 50


def test_report_of_loaded_tree_matches_original_given_data(tree):
    tree.save("tree.json")
    loaded_tree = liketree.load("tree.json")
    assert "requires the training data" in read_rendered_report(loaded_tree)
    assert read_rendered_report(loaded_tree, data=TABLE) == read_rendered_report(tree)


def test_csv_and_markdown_leaf_tables_contain_leaf_effects(tree):
    effects = tree.effects().query("node > 1")
    tree.render("leaves.csv")
    np.testing.assert_allclose(pd.read_csv("leaves.csv")["estimate[1 vs 0]"], effects.estimate)

    rows = [re.split(r"(?<!\\)\|", line) for line in tree.to_markdown().splitlines()[:5]]
    assert len({len(row) for row in rows}) == 1
    unescaped_rule = re.sub(r"\\(.)", r"\1", rows[3][2])
    assert unescaped_rule.startswith(f" {MARKUP_NAME} ≤ ")
    assert rows[4][-3].startswith(f" {effects.estimate.iloc[1]:.2f} (")


@require_program("pdflatex")
@require_program("pdftotext")
def test_latex_table_compiles_and_preserves_special_characters(tree):
    tree.render("leaves.tex")
    preamble = (
        r"\documentclass{article}\usepackage{array,booktabs}\pdfpagewidth=20in\textwidth=18in"
    )
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{leaves}\end{document}")
    log = subprocess.check_output(
        ["pdflatex", "-halt-on-error", "paper.tex"], stdin=subprocess.DEVNULL
    )
    assert b"Overfull" not in log
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True)
    assert "<img src=x onerror=alert(1)> & $x" in text
    assert "50% #1 {a}|b" in text


def test_networkx_graph_round_trips_through_node_link_json(tree):
    graph = tree.to_networkx()
    text = json.dumps(networkx.node_link_data(graph, edges="edges"), allow_nan=False)
    loaded_graph = networkx.node_link_graph(json.loads(text), edges="edges")
    assert networkx.utils.graphs_equal(loaded_graph, graph)
    assert graph.nodes[3]["correction[1 vs 0]"] == "conditional"


@require_program("dot")
def test_graphviz_preserves_child_order_and_colors_leaves_by_effect(tree):
    tree = tree.prune(alpha=0)
    layout_nodes = json.loads(tree.to_graphviz().pipe("json"))["objects"]
    x_by_node = {int(node["name"]): float(node["pos"].split(",")[0]) for node in layout_nodes}
    for node_id in tree.splits().node:
        assert x_by_node[2 * node_id] < x_by_node[2 * node_id + 1]

    color_by_node = {int(node["name"]): node["fillcolor"] for node in layout_nodes}
    leaf_effects = tree.effects().set_index("node").loc[tree.leaves().node]
    has_harm_color = [color_by_node[node_id] == "#fadfc9" for node_id in leaf_effects.index]
    assert has_harm_color == (leaf_effects.lower > 1).tolist()

    svg = ET.fromstring(tree.to_graphviz().pipe("svg"))
    text = "\n".join(element.text for element in svg.iterfind(".//{*}text"))
    assert f"Hazard ratio 1 vs 0: {leaf_effects.estimate.iloc[0]:.2f} (" in text


def test_render_command_passes_each_output_only_applicable_options(tree):
    def run_render(options):
        return CliRunner().invoke(main, f"render tree.json {options}")

    tree.save("tree.json")
    Path("labels.json").write_text('{"arm": {"levels": {"0": "Control", "1": "Drug"}}}')
    options = "--labels labels.json --label age=Age --style compact --width single --dpi 100"
    assert run_render(f"{options} --out tree.png --out tree.md --out tree.csv").exit_code == 0
    labels = {"arm": {"levels": {0: "Control", 1: "Drug"}}, "age": "Age"}
    expected_png = tree.plot("compact", labels=labels, width=85).as_bytes("png", 100)
    assert Path("tree.png").read_bytes() == expected_png
    assert Path("tree.md").read_text("utf-8") == tree.to_markdown(labels=labels)

    for invalid_options in [
        "--dpi 100 --out tree.pdf",
        "--style compact",
        "--labels nonexistent.json --out tree.pdf",
    ]:
        result = run_render(invalid_options)
        assert result.exit_code == 2
        assert result.stdout == ""
