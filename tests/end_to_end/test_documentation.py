"""The examples, links and reference pages of the documentation."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import liketree
from factories import PROJECT_ROOT, mark_slow_except
from liketree.cli import main
from liketree.serialization import schema

pytestmark = pytest.mark.usefixtures("working_directory")

DOCS_DIRECTORY = PROJECT_ROOT / "docs"
EXAMPLES_DIRECTORY = PROJECT_ROOT / "examples"
README = PROJECT_ROOT / "README.md"
PAGES = [README, PROJECT_ROOT / "CONTRIBUTING.md", *sorted(DOCS_DIRECTORY.rglob("*.md"))]
SLOW_EXAMPLE_FILES = {
    "command-line.md",
    "comparing.md",
    "gallery.py",
    "genome_trial.py",
    "likelihoods.md",
    "tutorial-statistics.md",
}
ROOT_NODE_TEXT = "[1] all rows"


def find_file(directory, file_name):
    """Return the only file named `file_name` in `directory` or its subdirectories."""
    (path,) = directory.rglob(file_name)
    return path


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def format_path_id(path):
    return path.relative_to(PROJECT_ROOT).as_posix()


def list_pages(language):
    """Return the pages that have a code block in `language`."""
    return [page for page in PAGES if extract_code_blocks(page, language)]


def parametrize_examples(parameter_name, paths):
    """Parametrize over `paths`; those named in `SLOW_EXAMPLE_FILES` are marked slow."""
    default_paths = [path for path in paths if path.name not in SLOW_EXAMPLE_FILES]
    parameters = mark_slow_except(paths, default_paths)
    return pytest.mark.parametrize(parameter_name, parameters, ids=format_path_id)


@parametrize_examples("page", list_pages("python"))
def test_python_examples_run_and_print_a_tree(page, capsys):
    if page.name == "genomes.md":
        pytest.importorskip("pgenlib")
    exec("\n".join(extract_code_blocks(page, "python")), {})
    assert ROOT_NODE_TEXT in capsys.readouterr().out


@parametrize_examples("page", list_pages("sh"))
def test_shell_examples_run_and_print_a_tree(page):
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "\n".join(extract_code_blocks(page, "sh"))
    stdout = subprocess.check_output(["sh", "-ec", script], env=os.environ | {"PATH": search_path})
    assert ROOT_NODE_TEXT.encode() in stdout


@parametrize_examples("script", sorted(EXAMPLES_DIRECTORY.glob("*.py")))
def test_example_scripts_run_and_print_a_tree(script, capsys, monkeypatch):
    if script.name == "genome_trial.py":
        pytest.importorskip("pgenlib")
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert ROOT_NODE_TEXT in capsys.readouterr().out


def test_readme_output_block_matches_demo_output():
    assert extract_code_blocks(README, "text")[0] in CliRunner().invoke(main, "demo").stdout


def test_readme_method_table_contains_valid_calls():
    namespace = {}
    exec(extract_code_blocks(README, "python")[0], namespace)
    calls = re.findall(r"\| `(fit\(.*\))` \|", README.read_text(encoding="utf-8"))
    assert len(calls) == 9
    elided_arguments = "gbsg, outcome=outcome, split_on=['grade', 'meno'], max_splits=1"
    for call in calls:
        tree = eval(f"liketree.{call.replace('…', elided_arguments)}", namespace)
        assert tree.leaves().n.sum() == 686


@pytest.mark.parametrize("page", PAGES, ids=format_path_id)
def test_documentation_links_resolve(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_likelihood_tutorial_quotes_example_package_source():
    package_directory = EXAMPLES_DIRECTORY / "liketree_geometric" / "src" / "liketree_geometric"
    source = "".join(path.read_text(encoding="utf-8") for path in package_directory.glob("*.py"))
    tutorial = find_file(DOCS_DIRECTORY, "tutorial-likelihood.md")
    definitions = [
        match[0]
        for code in extract_code_blocks(tutorial, "python")
        if (match := re.search(r"(?ms)^(class|def) .*", code))
    ]
    assert len(definitions) == 3
    assert [definition for definition in definitions if definition not in source] == []


def test_site_builds_without_warnings_and_documents_every_public_name(tmp_path):
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", DOCS_DIRECTORY, tmp_path], check=True)
    api_html = find_file(tmp_path, "api.html").read_text(encoding="utf-8")
    assert [name for name in liketree.__all__ if f"liketree.{name}" not in api_html] == []
    command_line_html = find_file(tmp_path, "command-line.html").read_text(encoding="utf-8")
    assert "cmdoption-liketree-fit-sheet" in command_line_html


def test_saved_format_page_documents_every_key_and_current_version():
    text = find_file(DOCS_DIRECTORY, "saved-format.md").read_text(encoding="utf-8")
    assert [key for key in schema.Tree.__struct_encode_fields__ if f"`{key}`" not in text] == []
    assert f"The current version is {schema.FORMAT_VERSION}." in text
