"""Migrations of a saved tree, as JSON data, from each format version to the next.

A migration states the value that each new key has for an older tree. It never reads a default
from liketree's classes, which can change.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

from liketree.serialization.schema import FORMAT_VERSION

_SUMMARY_PATHS = ("nodes.*.everyone.summary", "nodes.*.arms.*.summary")
_EFFECT_PATHS = ("nodes.*.effects.*", "pooled.leaf_effects.*.*")
_SPLIT_PATHS = ("grown.*", "grown.*.surrogates.*.split")

# For each version, the keys that are all absent if a tree was first saved in it or earlier.
_ABSENT_KEYS = {
    1: ("settings.missing", "settings.roles.folds", "selection.cp"),
    2: ("settings.screen_top", "settings.roles.genetics", "accounts.genetic"),
    3: ("settings.probability_name", "checks.0"),
    4: ("settings.ranking", "selection.honest", "versions.liketree"),
}

type AddKeys = Callable[..., None]


def migrate_tree(tree: Any, version: int) -> None:
    """Update `tree` in place from format `version` to the current format.

    Raises:
        ValueError: `tree` has a key that was introduced after `version`.
    """
    for source_version in range(_find_original_version(tree, version), FORMAT_VERSION):
        _MIGRATIONS[source_version](partial(_add_keys, tree, source_version < version))


def _find_original_version(tree: Any, version: int) -> int:
    """Return the format in which `tree` was first saved.

    When releases 0.2 to 0.6 loaded an older file and saved it again, they wrote their own version
    number but only some of the newer keys. Such a tree needs the earlier migrations too.
    """
    for original_version in range(1, version):
        later_versions = range(original_version, FORMAT_VERSION)
        paths = [path for later in later_versions for path in _ABSENT_KEYS.get(later, ())]
        if paths and not any(_has_key(tree, path) for path in paths):
            return original_version
    return version


def _has_key(tree: Any, path: str) -> bool:
    *parent_keys, key = path.split(".")
    return any(key in parent for parent in _find_objects(tree, parent_keys))


def _migrate_from_version_1(add_keys: AddKeys) -> None:
    add_keys("", cp_table=None)
    add_keys("settings", missing="side")
    add_keys("settings.roles", folds=None)
    add_keys("selection", cp=None)
    add_keys("encoding", classes=[])
    add_keys("grown.*", gain=None, surrogates=[])
    add_keys(*_SUMMARY_PATHS, bars=None, point=None)
    add_keys("pooled", row_shape=[])


def _migrate_from_version_2(add_keys: AddKeys) -> None:
    add_keys("settings", screen_top=None)
    add_keys("settings.roles", genetics=None)
    add_keys("accounts", genetic=None)
    add_keys(*_SPLIT_PATHS, counts=None)


def _migrate_from_version_3(add_keys: AddKeys) -> None:
    add_keys("", checks={})
    add_keys("settings", probability_name=None)


def _migrate_from_version_4(add_keys: AddKeys) -> None:
    labels: dict[str, Any] = {"names": {}, "units": {}, "levels": {}}
    add_keys("", hurdles={}, codes={}, labels=labels, versions={})
    add_keys("settings", ranking="statistic")
    add_keys("selection", honest=None)
    add_keys(*_EFFECT_PATHS, corrected=None)


def _migrate_from_version_5(add_keys: AddKeys) -> None:
    add_keys("", value_labels={})
    add_keys("settings.roles", where={})


_MIGRATIONS: dict[int, Callable[[AddKeys], None]] = {
    1: _migrate_from_version_1,
    2: _migrate_from_version_2,
    3: _migrate_from_version_3,
    4: _migrate_from_version_4,
    5: _migrate_from_version_5,
}


def _add_keys(tree: Any, may_exist: bool, /, *paths: str, **values: Any) -> None:
    """Add `values` to every object at `paths`, whose keys are joined by dots, with * for all.

    A key that is already present keeps its value if `may_exist`, and is an error otherwise.
    """
    for path in paths:
        for target in _find_objects(tree, path.split(".") if path else []):
            for key, value in values.items():
                if key in target and not may_exist:
                    raise ValueError(f"its format version has no key `{key}` at `$.{path}`")
                target.setdefault(key, deepcopy(value))


def _find_objects(value: Any, keys: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the objects at the path `keys`. A wrong type is skipped, for the schema to report."""
    match value, keys:
        case dict(), []:
            yield value
        case dict() | list(), ["*", *remaining_keys]:
            for child in value.values() if isinstance(value, dict) else value:
                yield from _find_objects(child, remaining_keys)
        case dict(), [key, *remaining_keys]:
            yield from _find_objects(value.get(key), remaining_keys)
