"""Encoding and reading of saved trees. Reading builds only liketree's own data classes."""

import hashlib
import json
import re
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from liketree import resource_limits
from liketree.errors import InputError
from liketree.inference.node_summaries import GroupSummary
from liketree.result import TreeResult
from liketree.serialization import schema
from liketree.serialization.conversion import from_record, to_record
from liketree.serialization.migrations import migrate_tree
from liketree.serialization.schema import FORMAT_VERSION
from liketree.serialization.validation import validate_result
from liketree.versions import get_software_versions

_FIRST_VERSION_WITH_DIGEST = 6
_MAX_HEADER_BYTES = 200
_JSON_STRING_PATTERN = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_NON_BRACKET_BYTES = bytes(set(range(256)).difference(b"[]{}"))


class _Header(msgspec.Struct):
    """The keys that every format version has, including future ones."""

    format: str
    version: int


class _Document(_Header, forbid_unknown_fields=True):
    written_by: str
    tree: msgspec.Raw


class _DocumentWithDigest(_Document):
    digest: str


def encode_tree(result: TreeResult, curves: bool) -> bytes:
    """Return `result` as a JSON document. If `curves` is false, omit what reveals event times."""
    record = to_record(result if curves else _remove_curves(result))
    content = msgspec.json.encode(record, enc_hook=_convert_numpy_value)
    _check_size(len(content) + _MAX_HEADER_BYTES)
    _check_nesting(b"[" + content)  # the enclosing document adds one level
    document = _DocumentWithDigest(
        format="liketree",
        version=FORMAT_VERSION,
        written_by=f"liketree {get_software_versions()['liketree']}",
        tree=msgspec.Raw(content),
        digest=compute_digest(content),
    )
    return msgspec.json.encode(document)


def read_tree(path: Path) -> TreeResult:
    """Read the tree saved at `path`, or raise an InputError that names the cause."""
    try:
        byte_count = path.stat().st_size
        _check_size(byte_count)
        with path.open("rb") as stream:
            if not stream.peek(1).removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
                raise ValueError("it is not a JSON object")
            resource_limits.check_memory(4 * byte_count, "Reading it")
            return _decode_tree(stream.read().removeprefix(BOM_UTF8))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from error
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a valid tree saved by liketree: {error}.") from error


def compute_digest(tree_json: bytes) -> str:
    """Return the SHA-256 of the JSON value `tree_json`, ignoring whitespace and key order."""
    canonical = msgspec.msgpack.encode(json.loads(tree_json, parse_int=float), order="sorted")
    return hashlib.sha256(canonical).hexdigest()


def _decode_tree(content: bytes) -> TreeResult:
    try:
        header = msgspec.json.decode(content, type=_Header)
    except RecursionError:
        raise InputError(
            f"Its nesting depth is too large: the limit is {resource_limits.MAX_SAVED_NESTING}."
        ) from None
    if header.format != "liketree" or header.version < 1:
        raise ValueError(f"its format is {header.format!r}, version {header.version}")
    if header.version > FORMAT_VERSION:
        raise InputError(
            f"It has format version {header.version}, but this liketree supports versions up to "
            f"{FORMAT_VERSION}: upgrade liketree to read it."
        )
    _check_nesting(content)
    has_digest = header.version >= _FIRST_VERSION_WITH_DIGEST
    document = msgspec.json.decode(content, type=_DocumentWithDigest if has_digest else _Document)
    tree_json = bytes(document.tree)
    tree = msgspec.json.decode(tree_json)
    migrate_tree(tree, header.version)
    result = from_record(msgspec.convert(tree, schema.Tree, str_keys=True))
    validate_result(result)
    if isinstance(document, _DocumentWithDigest) and document.digest != compute_digest(tree_json):
        raise ValueError("it has been edited or corrupted since it was saved")
    return result


def _check_size(byte_count: int) -> None:
    hint = "Save it with curves=False."
    resource_limits.check_upper_limit(
        byte_count, resource_limits.MAX_SAVED_BYTES, "The saved tree has {} bytes", hint
    )


def _check_nesting(content: bytes) -> None:
    without_strings = _JSON_STRING_PATTERN.sub(b"", content)
    brackets = np.frombuffer(without_strings.translate(None, _NON_BRACKET_BYTES), np.uint8)
    depth = int(np.where(np.isin(brackets, list(b"[{")), 1, -1).cumsum().max())
    resource_limits.check_upper_limit(
        depth, resource_limits.MAX_SAVED_NESTING, "The saved tree has a nesting depth of {}"
    )


def _remove_curves(result: TreeResult) -> TreeResult:
    def remove_steps(group: GroupSummary) -> GroupSummary:
        return replace(group, summary=replace(group.summary, steps=None))

    nodes = {
        node_id: replace(
            node,
            overall=remove_steps(node.overall),
            arms=[remove_steps(arm) for arm in node.arms],
        )
        for node_id, node in result.nodes.items()
    }
    pooled_model = result.pooled_model
    if pooled_model is not None:
        model = {key: value for key, value in pooled_model.model.items() if key != "curves"}
        pooled_model = replace(pooled_model, model=model)
    return replace(result, nodes=nodes, pooled_model=pooled_model)


def _convert_numpy_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(
        f"Cannot save {value!r}: a likelihood's options and results must be JSON data."
    )
