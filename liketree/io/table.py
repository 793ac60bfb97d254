"""The input and output types that all table readers share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from liketree.data.text_normalization import normalize_text
from liketree.errors import InputError


@dataclass(frozen=True)
class ColumnRequest:
    """The names of the columns that a caller will use, and how to parse those columns.

    Attributes:
        required: Columns that identify the header row and the sheet with the data.
        optional: Columns that are used if the table has them.
        text_columns: Columns that stay strings, so that identifiers keep their leading zeros.
        numeric_columns: Columns that must be numeric.
        uses_all_columns: Whether columns that are not named are used too.
        unchecked_columns: Unused or categorical columns, whose ambiguities do not matter.
    """

    required: Collection[str] = ()
    optional: Collection[str] = ()
    text_columns: Collection[str] = ()
    numeric_columns: Collection[str] = ()
    uses_all_columns: bool = False
    unchecked_columns: Collection[str] = ()

    @property
    def required_name_count(self) -> int:
        """The number of distinct required names after normalization."""
        return self.count_required_names(self.required)

    def add_optional(self, names: Iterable[str]) -> ColumnRequest:
        """Return a copy with `names` added to the optional columns."""
        return replace(self, optional=[*self.optional, *names])

    def count_required_names(self, row: Iterable[object]) -> int:
        """Count the required column names that occur in `row`, after normalization."""
        required_names = set(map(normalize_text, self.required))
        row_names = {normalize_text(cell) for cell in row if isinstance(cell, str)}
        return len(required_names & row_names)


@dataclass(frozen=True)
class ParsedTable:
    """A DataFrame with the metadata that its reader collected.

    Attributes:
        frame: The data, with unique string column names.
        labels: Variable labels by column name.
        ambiguities: By column name, a message about a value that has several interpretations.
        path: The source file, or None for a DataFrame argument.
    """

    frame: pd.DataFrame
    labels: dict[str, str] = field(default_factory=dict)
    ambiguities: dict[str, str] = field(default_factory=dict)
    path: Path | None = None

    def apply_request(self, request: ColumnRequest) -> ParsedTable:
        """Rename a file's columns to their spelling in `request`, and check for ambiguities.

        Raises:
            InputError: A column that `request` uses is ambiguous.
        """
        if self.path is None:
            return self
        requested_names = {*request.required, *request.optional}
        table = self._match_column_names(requested_names)
        for name, ambiguity in table.ambiguities.items():
            is_used = request.uses_all_columns or name in requested_names
            if is_used and name not in request.unchecked_columns:
                raise InputError(f"Column {name!r}, {ambiguity}")
        return table

    def _match_column_names(self, requested_names: set[str]) -> ParsedTable:
        """Rename each column that is the only match of a requested name after normalization."""
        column_names = self.frame.columns.tolist()
        unmatched_names = requested_names.difference(column_names)
        if not unmatched_names:
            return self
        columns_by_key: dict[str, list[str]] = {}
        for name in column_names:
            columns_by_key.setdefault(normalize_text(name), []).append(name)
        new_names = {}
        for name in sorted(unmatched_names):
            matches = columns_by_key.get(normalize_text(name), [])
            if len(matches) == 1 and matches[0] not in requested_names:
                new_names[matches[0]] = name

        def rename_keys(mapping: dict[str, str]) -> dict[str, str]:
            return {new_names.get(name, name): text for name, text in mapping.items()}

        return replace(
            self,
            frame=self.frame.rename(columns=new_names),
            labels=rename_keys(self.labels),
            ambiguities=rename_keys(self.ambiguities),
        )
