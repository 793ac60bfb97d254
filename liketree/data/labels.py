"""Display labels for column names, units and levels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from liketree.data.columns import normalize_level
from liketree.errors import InputError, create_unknown_name_error

_LABEL_KEYS = ("name", "unit", "levels")


@dataclass(frozen=True)
class Labels:
    """The text that figures, tables and reports display for columns and their levels.

    Attributes:
        names: Display name by column.
        units: Unit of measurement by column.
        levels: Display text by column and normalized level.
    """

    names: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    levels: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def from_argument(cls, argument: Any) -> Labels:
        """Parse the public `labels` argument.

        Args:
            argument: Maps each column to a display name, or to a dict with any of the keys
                "name", "unit" and "levels".

        Raises:
            InputError: `argument` has another structure or an unknown key.
        """
        labels = cls()
        for column, value in _validate_mapping("labels", argument).items():
            parameter_name = f"labels[{column!r}]"
            entry = {"name": value} if isinstance(value, str) else value
            for key in _validate_mapping(parameter_name, entry):
                if key not in _LABEL_KEYS:
                    raise create_unknown_name_error(f"{parameter_name} key", key, _LABEL_KEYS)
            if "name" in entry:
                labels.names[str(column)] = str(entry["name"])
            if "unit" in entry:
                labels.units[str(column)] = str(entry["unit"])
            if levels := _validate_mapping(f"{parameter_name}['levels']", entry.get("levels", {})):
                labels.levels[str(column)] = {
                    _get_level_key(level): str(text) for level, text in levels.items()
                }
        return labels

    def merge_file_labels(
        self, file_labels: Labels, value_labels: Mapping[str, Mapping[str, object]]
    ) -> Labels:
        """Return a copy with default names from `file_labels`, and with codes resolved to levels.

        `value_labels` gives each level's code by column. A key that is both a level and a code
        denotes the level.
        """
        levels = dict(self.levels)
        for column in levels.keys() & value_labels.keys():
            level_by_key = {
                _get_level_key(code): _get_level_key(level)
                for level, code in value_labels[column].items()
            }
            level_by_key |= {level: level for level in level_by_key.values()}
            levels[column] = {
                level_by_key.get(key, key): text for key, text in levels[column].items()
            }
        return Labels(file_labels.names | self.names, self.units, levels)

    @property
    def columns(self) -> set[str]:
        """The columns that have a display name, a unit or level labels."""
        return {*self.names, *self.units, *self.levels}

    def get_display_name(self, column: str) -> str:
        """Return the display name of `column`, which defaults to `column`."""
        return self.names.get(column, column)

    def format_name_with_unit(self, column: str) -> str:
        """Format the display name of `column` with its unit, as in "Age (years)"."""
        unit = self.units.get(column)
        return (
            f"{self.get_display_name(column)} ({unit})" if unit else self.get_display_name(column)
        )

    def get_level_label(self, column: str | None, level: object) -> str:
        """Return the display text of `level` in `column`, which defaults to `str(level)`."""
        return self.levels.get(column or "", {}).get(_get_level_key(level), str(level))

    def has_level_label(self, column: str | None, level: object) -> bool:
        """Return whether `level` has display text in `column`."""
        return _get_level_key(level) in self.levels.get(column or "", {})


NO_LABELS = Labels()


def _get_level_key(level: object) -> str:
    return str(normalize_level(level))


def _validate_mapping(parameter_name: str, value: Any) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{parameter_name} must be a dict, not {value!r}.")
    return value
