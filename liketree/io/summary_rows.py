"""Removal of totals, summary statistics and footnotes from a text file or sheet."""

import re

import numpy as np
import pandas as pd

from liketree.data.text_normalization import normalize_text
from liketree.errors import InputError, warn_data_issue

_MAX_FOOTER_ROW_COUNT = 10
_MAX_INSPECTED_COLUMN_COUNT = 100
_TOTAL_PATTERN = re.compile(
    r"((grand|overall) )?(totals?|sum|mean|average|median|summe|gesamt|totale|totaal|итого"
    r"|合計|合计|总计)( ?\(.*\))? ?:?"
)
_STATISTIC_PATTERN = re.compile(
    r"(n|count|s[de]|st(d|andard)\.? ?dev\w*|m(in|ax)(imum)?|range) ?:?"
)
_SUBTOTAL_PATTERN = re.compile(r"sub.?total.*|.+ total")


def drop_labeled_summary_rows(grid: pd.DataFrame) -> pd.DataFrame:
    """Drop, with a warning, leading and trailing rows that are labeled as totals or are notes.

    `grid` has no blank rows, and is indexed by file row number.
    """
    row_count = len(grid)
    if row_count < 3:
        return grid
    stop = row_count
    for row_index in range(row_count - 1, max(1, row_count - 1 - _MAX_FOOTER_ROW_COUNT), -1):
        label, is_only_cell = _get_row_label(grid, row_index)
        follows_blank_row = grid.index[row_index] > grid.index[row_index - 1] + 1
        if _TOTAL_PATTERN.fullmatch(label) or (is_only_cell and follows_blank_row):
            stop = row_index
        elif not (is_only_cell or _STATISTIC_PATTERN.fullmatch(label)):
            break
    first_label, _ = _get_row_label(grid, 0)
    start = 1 if _TOTAL_PATTERN.fullmatch(first_label) else 0
    if dropped_row_numbers := [*grid.index[:start], *grid.index[stop:]]:
        _check_subtotals(grid.iloc[start:stop])
        _warn_dropped_rows(dropped_row_numbers, "totals or notes")
    return grid.iloc[start:stop]


def drop_unlabeled_sum_row(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop, with a warning, a last row that matches the column sums too closely for chance."""
    values = frame.iloc[:, :_MAX_INSPECTED_COLUMN_COUNT].select_dtypes("number").to_numpy(float)
    if len(values) < 4:
        return frame
    preceding_rows, last_row = values[:-1], values[-1]
    is_finite = np.isfinite(last_row)
    if not is_finite.any():
        return frame
    with np.errstate(all="ignore"):
        column_sums = np.nansum(preceding_rows, axis=0)
        max_magnitudes = np.fmax.reduce(np.abs(preceding_rows), initial=0.0)
        relative_errors = np.abs(last_row / column_sums - 1)[is_finite]
        magnitude_ratios = np.abs(last_row / max_magnitudes)[is_finite]
    has_only_rounded_sums = (
        len(relative_errors) > 1 and (relative_errors < 1e-3).all() and (magnitude_ratios > 2).any()
    )
    has_exact_sum = ((relative_errors < 1e-9) & (magnitude_ratios > 10)).any()
    if not (has_only_rounded_sums or has_exact_sum):
        return frame
    _warn_dropped_rows(list(frame.index[-1:]), "the sums of the rows above")
    return frame.iloc[:-1]


def _get_row_label(grid: pd.DataFrame, row_index: int) -> tuple[str, bool]:
    """Return a row's normalized label, and whether the label is the row's only value.

    The label is the first value if that is text and unique in its column, and otherwise "".
    """
    row = grid.iloc[row_index].dropna()
    first_value = row.iloc[0]
    if not (isinstance(first_value, str) and any(map(str.isalpha, first_value))):
        return "", False
    if (grid[row.index[0]] == first_value).sum() > 1:
        return "", False
    return normalize_text(first_value), len(row) == 1 and grid.shape[1] > 2


def _check_subtotals(grid: pd.DataFrame) -> None:
    """Raise if a row has a subtotal label and more missing values than the median row."""
    text_columns = grid.iloc[:, :_MAX_INSPECTED_COLUMN_COUNT].select_dtypes(exclude="number")
    for _, series in text_columns.items():
        for value in series.dropna().unique():
            if isinstance(value, str) and _SUBTOTAL_PATTERN.fullmatch(normalize_text(value)):
                rows = grid[series == value]
                if rows.isna().sum(axis=1).min() > grid.isna().sum(axis=1).median():
                    raise InputError(
                        f"row {rows.index[0]} is a subtotal, {value!r}. Delete the subtotal rows."
                    )


def _warn_dropped_rows(row_numbers: list[int], reason: str) -> None:
    noun = "rows" if len(row_numbers) > 1 else "row"
    warn_data_issue(f"Excluded {noun} {', '.join(map(str, row_numbers))} of the file: {reason}.")
