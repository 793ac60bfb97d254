"""Cleaning of string cells: whitespace, missing-value markers and letter case."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from liketree.data.text_normalization import find_spelling_variants, has_ordinary_case
from liketree.errors import format_value_list, warn_data_issue

MISSING_VALUE_STRINGS = frozenset(
    {"", ".", "NA", "N/A", "n/a", "N/a", "n.a.", "N.A.", "#N/A", "#NULL!", "<NA>", "\\N"}
    | {"NaN", "nan", "NAN", "NULL", "null", "Null"}
)
# ANSI color codes, NUL, the DOS end-of-file marker, the zero-width space and the byte order mark.
_INVISIBLE_PATTERN = re.compile("\x1b\\[[0-9;]*m|[\x00\x1a\u200b\ufeff]")


def as_text(cell: Any) -> str:
    """Format `cell` as a spreadsheet displays it, without padding or invisible characters."""
    if isinstance(cell, str):
        if cell.isascii() and cell.isprintable():
            return cell.strip()
        return unicodedata.normalize("NFC", _INVISIBLE_PATTERN.sub("", cell).strip())
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return "" if cell is None else str(cell)


def clean_strings(series: pd.Series, convert_all: bool = False) -> pd.Series:
    """Apply `as_text` to the strings in `series`, and replace missing-value markers with NaN.

    Numbers and dates are converted to strings only if `convert_all` is true.
    """

    def clean_cell(cell: Any) -> Any:
        if not (convert_all or isinstance(cell, str)):
            return cell
        text = as_text(cell)
        return np.nan if text in MISSING_VALUE_STRINGS else text

    codes, unique_values = pd.factorize(series)
    return replace_unique_values(series, codes, list(map(clean_cell, unique_values.tolist())))


def replace_unique_values(series: pd.Series, codes: Any, replacements: list[Any]) -> pd.Series:
    """Return `replacements[codes]` as an object Series with the index and name of `series`.

    `codes` comes from `pd.factorize(series)`, so -1 gives NaN.
    """
    values = np.array([*replacements, np.nan], object)[codes]
    return pd.Series(values, index=series.index, dtype=object, name=series.name)


def unify_spellings(series: pd.Series, column_name: str) -> pd.Series:
    """Replace, with a warning, each spelling variant in `series` with the most frequent one.

    Columns of mostly unique values, and columns whose letter case may be significant, are
    returned unchanged.
    """
    codes, unique_index = pd.factorize(series)
    unique_values = unique_index.tolist()
    if len(unique_values) > max(10, len(series) / 2):
        return series
    groups = find_spelling_variants(unique_values)
    if not groups or not all(has_ordinary_case(text) for group in groups for text in group):
        return series

    frequencies = dict(zip(unique_values, np.bincount(codes[codes >= 0]).tolist(), strict=True))
    corrections: dict[str, str] = {}
    for group in groups:
        canonical_spelling = max(sorted(group), key=frequencies.__getitem__)
        corrections |= {text: canonical_spelling for text in group if text != canonical_spelling}
    warn_data_issue(
        f"In column {column_name!r}, read {format_value_list(corrections)} "
        f"as {format_value_list(corrections.values())}."
    )
    replacements = [corrections.get(value, value) for value in unique_values]
    return replace_unique_values(series, codes, replacements)
