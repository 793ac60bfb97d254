"""Tests that a corrupted saved tree either raises `InputError` or loads as a usable tree."""

import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import liketree
from factories import (
    REFERENCE_DIRECTORY,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    list_seeds,
    make_random_design,
    make_trial,
)
from liketree.serialization.files import compute_digest
from liketree.serialization.schema import FORMAT_VERSION

TABLE = make_trial(prognostic=1.5)
FUZZ_VALUES = [
    None,
    True,
    -1,
    0,
    7,
    10**30,
    -0.5,
    1e308,
    "",
    "x",
    [],
    [1],
    ["a"],
    [[]],
    {},
    {"1": 1},
]
FUZZ_BYTES = list(b'0123456789-e"{}[],\x00\xff')
DEEPLY_NESTED_LIST = "[" * 70 + "]" * 70


def serialize_tree(tree, directory):
    path = directory / "tree.json"
    tree.save(path)
    return path.read_text(encoding="utf-8")


def deserialize_tree(content, directory):
    path = directory / "edited.json"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return liketree.load(path)


def mutate_document(document, rng):
    """Delete or replace one random element under the "tree" key of `document`, in place."""
    parent = document
    key = "tree"
    while isinstance(child := parent[key], dict | list) and child and rng.random() < 0.93:
        child_keys = list(child) if isinstance(child, dict) else range(len(child))
        parent = child
        key = child_keys[rng.integers(len(child_keys))]
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = FUZZ_VALUES[rng.integers(len(FUZZ_VALUES))]


def update_digest(document):
    document["digest"] = compute_digest(json.dumps(document.get("tree")).encode())


@pytest.fixture(scope="module")
def tree_json(tmp_path_factory):
    tree = liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, adjust="age")
    return serialize_tree(tree, tmp_path_factory.mktemp("tree"))


@pytest.fixture(scope="module")
def fuzz_corpus(tmp_path_factory):
    """Return a table and the JSON texts of a Cox, a Gini and a Gaussian tree fitted to it."""
    table, cox_arguments = make_random_design(4, row_count=90)
    table = add_outcome_columns(table)
    arguments = {"split_on": cox_arguments["split_on"], "missing": "surrogate", "min_leaf": 10}
    trees = [
        liketree.fit(table, **cox_arguments | {"strata": "stratum"}, selection="cv", max_splits=2),
        liketree.fit(table, "gini", "stage", **arguments, selection="1se", max_splits=2),
        liketree.fit(table, "gaussian", "y", adjust="label", **arguments, max_splits=2),
    ]
    directory = tmp_path_factory.mktemp("corpus")
    return table, [serialize_tree(tree.prune(alpha=0), directory) for tree in trees]


@pytest.mark.parametrize(
    ("corrupt_text", "message"),
    [
        (lambda text: text[:500], "truncated"),
        (lambda _: "", "not a JSON object"),
        (lambda text: text.replace(f'"version":{FORMAT_VERSION}', '"version":99'), "upgrade"),
        (lambda text: text.replace('"kept":[1', '"kept":[77'), "do not form a tree"),
        (lambda text: text.replace('"n":300', '"n":"many"'), "Expected `int`"),
        (lambda text: text.replace('"n":300', '"n":299'), "row counts of node 1 are inconsistent"),
        (lambda text: text.replace('"least":', '"least":-'), "selection threshold of node"),
        (lambda text: text.replace('"marker"', '"age"'), "has been edited"),
        (lambda text: text.replace('"digest"', '"other"'), "unknown field `other`"),
        (lambda text: text.replace('"options":{', '"options":{"a":' + DEEPLY_NESTED_LIST), "is 64"),
        (lambda _: '{"a":' * 10**6, "limit is 64"),
        (lambda _: b"\x80\x04cos\nsystem\n", "not a valid tree"),
    ],
)
def test_load_raises_input_error_for_corrupted_file(tree_json, corrupt_text, message, tmp_path):
    with pytest.raises(liketree.InputError, match=message):
        deserialize_tree(corrupt_text(tree_json), tmp_path)


def test_load_accepts_reformatted_json(tree_json, tmp_path):
    reformatted = json.dumps(json.loads(tree_json), indent=2, sort_keys=True).encode("utf-8-sig")
    actual = deserialize_tree(reformatted, tmp_path).effects()
    assert actual.equals(deserialize_tree(tree_json, tmp_path).effects())


def test_single_byte_mutation_is_rejected_or_leaves_tree_unchanged(tree_json, tmp_path):
    rng = np.random.default_rng(0)
    expected = serialize_tree(deserialize_tree(tree_json, tmp_path), tmp_path)
    rejection_count = 0
    for _ in range(150):
        content = bytearray(tree_json.encode())
        content[rng.integers(len(content))] = rng.choice(FUZZ_BYTES)
        try:
            assert serialize_tree(deserialize_tree(content, tmp_path), tmp_path) == expected
        except liketree.InputError:
            rejection_count += 1
    assert rejection_count > 100


@pytest.mark.filterwarnings("ignore::liketree.DataNotice", "ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", list_seeds(12, 3))
def test_mutated_tree_with_valid_digest_is_rejected_or_usable(fuzz_corpus, seed, tmp_path):
    table, json_texts = fuzz_corpus
    rng = np.random.default_rng(seed)
    rejection_count = 0
    for _ in range(40):
        document = json.loads(json_texts[seed % len(json_texts)])
        mutate_document(document, rng)
        update_digest(document)
        try:
            tree = deserialize_tree(json.dumps(document), tmp_path)
        except liketree.InputError:
            rejection_count += 1
            continue
        assert "[1] all rows" in str(tree)
        for method in ["splits", "leaves", "effects", "curves", "pruning_path", "methods", "rules"]:
            with suppress(liketree.InputError):
                getattr(tree, method)()
        with suppress(liketree.InputError, liketree.PluginError):
            assert len(tree.apply(table)) == len(tree.predict(table)) == len(table)
        assert len(tree.prune(n_splits=1).to_networkx()) <= 3
    assert rejection_count > 10


@pytest.mark.parametrize("likelihood", ["tabnanny:main", "cox"])
def test_load_does_not_import_module_named_in_file(likelihood, tree_json, tmp_path):
    document = json.loads(tree_json)
    document["tree"]["settings"]["likelihood"] = likelihood
    update_digest(document)
    (tmp_path / "tree.json").write_text(json.dumps(document))
    script = "import liketree, sys; print(liketree.load('tree.json'), *sys.modules)"
    stdout = subprocess.check_output([sys.executable, "-X", "utf8", "-c", script], cwd=tmp_path)
    assert b"[1] all rows" in stdout
    assert {b"tabnanny", b"liketree_cox"}.isdisjoint(stdout.split())
    if likelihood != "cox":
        with pytest.raises(liketree.InputError, match="not installed"):
            liketree.load(tmp_path / "tree.json").predict(TABLE)


def test_every_format_version_has_reference_file():
    paths = REFERENCE_DIRECTORY.glob("format-*")
    versions = [json.loads(path.read_bytes())["version"] for path in paths]
    assert sorted(versions) == list(range(1, FORMAT_VERSION + 1))
