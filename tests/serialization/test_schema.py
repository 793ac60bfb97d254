import copy
import json
from dataclasses import fields, make_dataclass

import msgspec
import pytest

import liketree
from factories import REFERENCE_DIRECTORY
from liketree.serialization import conversion, schema
from liketree.serialization.files import compute_digest

VERSIONS = range(1, schema.FORMAT_VERSION + 1)
# Objects whose keys are data (columns, node numbers, a likelihood's own names), not schema.
MAPPING_KEYS = {"options", "outcome", "where", "left_out", "not_searched", "values", "model"}
MAPPING_KEYS |= {"codes", "versions", "value_labels", "names", "units", "levels"}
NODE_MAPPING_KEYS = {"nodes", "checks", "hurdles", "leaf_effects"}


def read_fixture(version):
    return json.loads((REFERENCE_DIRECTORY / f"format-{version}.json").read_bytes())


def load_document(document, directory):
    if "digest" in document:
        document["digest"] = compute_digest(json.dumps(document.get("tree")).encode())
    (directory / "tree.json").write_text(json.dumps(document))
    return liketree.load(directory / "tree.json")


def find_records(value, key=None):
    """Yield every object in a document whose keys are fixed by the schema."""
    if isinstance(value, dict) and key not in MAPPING_KEYS:
        if key not in NODE_MAPPING_KEYS:
            yield value
        for child_key, child in value.items():
            yield from find_records(child, child_key)
    elif isinstance(value, list):
        for child in value:
            yield from find_records(child)


def find_distinct_records(document):
    return list({frozenset(record): record for record in find_records(document)}.values())


@pytest.mark.parametrize("version", VERSIONS)
def test_every_missing_key_is_an_error(version, tmp_path):
    document = read_fixture(version)
    records = find_distinct_records(document)
    assert len(records) >= 12
    for record in records:
        for key in list(record):
            value = record.pop(key)
            with pytest.raises(liketree.InputError, match=f"missing required field `{key}`"):
                load_document(document, tmp_path)
            record[key] = value


@pytest.mark.parametrize("version", VERSIONS)
def test_every_unknown_key_is_an_error(version, tmp_path):
    document = read_fixture(version)
    for record in find_distinct_records(document):
        record["extra"] = None
        with pytest.raises(liketree.InputError, match="unknown field `extra`"):
            load_document(document, tmp_path)
        del record["extra"]


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_keys_of_a_later_version_are_an_error(version, tmp_path):
    document = read_fixture(version) | {"version": version - 1}
    document.pop("digest", None)
    with pytest.raises(liketree.InputError, match="its format version has no key"):
        load_document(document, tmp_path)


@pytest.mark.parametrize("version", VERSIONS)
def test_saving_a_migrated_tree_preserves_every_value(version, tmp_path):
    def remove_new_keys(new, old):
        if isinstance(old, dict):
            return {key: remove_new_keys(new[key], child) for key, child in old.items()}
        return list(map(remove_new_keys, new, old, strict=True)) if isinstance(old, list) else new

    original = read_fixture(version)
    load_document(copy.deepcopy(original), tmp_path).save(tmp_path / "migrated.json")
    migrated = json.loads((tmp_path / "migrated.json").read_bytes())
    assert migrated["version"] == schema.FORMAT_VERSION
    assert remove_new_keys(migrated["tree"], original["tree"]) == original["tree"]


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_old_tree_saved_again_with_missing_keys_opens_whole(version, tmp_path):
    """Release 0.6 wrote these as version 6, without some keys that the original lacked."""
    for name in ("format", "resaved"):
        tree = liketree.load(REFERENCE_DIRECTORY / f"{name}-{version}.json")
        tree.save(tmp_path / f"{name}.json", curves=False)
    assert (tmp_path / "resaved.json").read_text() == (tmp_path / "format.json").read_text()


@pytest.mark.parametrize("wrong_value", [None, 3, "text", [[]], {"1": []}])
@pytest.mark.parametrize("key", ["settings", "grown", "nodes"])
def test_wrong_type_in_an_old_version_is_refused(key, wrong_value, tmp_path):
    document = read_fixture(1)
    document["tree"][key] = wrong_value
    with pytest.raises(liketree.InputError, match=rf"\$\.{key}"):
        load_document(document, tmp_path)


def test_every_record_has_the_fields_of_its_class_and_no_default():
    for cls, record in conversion.RECORD_BY_CLASS.items():
        assert set(record.__struct_fields__) == {field.name for field in fields(cls)}
    for record in schema.Record.__subclasses__():
        assert all(field.required for field in msgspec.structs.fields(record))


def test_renamed_field_with_a_default_does_not_load_silently(monkeypatch):
    renamed = make_dataclass("Renamed", ["statistic", "df", ("minimum", float, 0.0)])
    monkeypatch.setitem(conversion.RECORD_BY_CLASS, renamed, schema.SelectionThreshold)
    with pytest.raises(TypeError, match="critical_value"):
        liketree.load(REFERENCE_DIRECTORY / "format-5.json")


def test_contrast_that_matches_no_arm_is_an_error(tmp_path):
    document = read_fixture(schema.FORMAT_VERSION)
    document["tree"]["nodes"]["1"]["effects"][0]["contrast"] = "7 vs 8"
    with pytest.raises(liketree.InputError, match="contrast '7 vs 8' does not match"):
        load_document(document, tmp_path)
