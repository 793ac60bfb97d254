"""Column type inference for the cells of a text file or sheet."""

from collections.abc import Collection

import pandas as pd

from liketree.data.text_normalization import find_column_indices
from liketree.io import frames
from liketree.io.missing_codes import find_missing_value_codes
from liketree.io.number_parsing import NumericColumnParser
from liketree.io.string_cleaning import (
    as_text,
    clean_strings,
    replace_unique_values,
    unify_spellings,
)
from liketree.io.summary_rows import drop_labeled_summary_rows, drop_unlabeled_sum_row
from liketree.io.table import ColumnRequest, ParsedTable

_BOOLEANS = {"true": True, "false": False}


def infer_column_types(
    grid: pd.DataFrame,
    header: list[str],
    request: ColumnRequest,
    decimal_marks: Collection[str] = (),
    period_may_group_digits: bool = False,
) -> ParsedTable:
    """Convert raw cells to named, typed columns, dropping blank rows and summary rows.

    Args:
        grid: The cells below the header, labeled by file row number and column index.
        header: The name of each column of `grid`, or "" if it has none.
        request: The columns to parse as text or as numbers.
        decimal_marks: Decimal marks that the file is known to use.
        period_may_group_digits: Whether 1.250 is ambiguous when no decimal mark is known.
    """
    verbatim_indices = find_column_indices(header, request.text_columns)
    numeric_indices = find_column_indices(header, request.numeric_columns)
    untyped_indices = verbatim_indices.union(
        grid.select_dtypes(exclude=["number", "bool", "datetime", "timedelta"])
    )
    cleaned_columns = {
        index: clean_strings(grid[index], convert_all=index in verbatim_indices)
        for index in untyped_indices
    }
    grid = frames.replace_columns(grid, cleaned_columns)

    has_value = grid.notna()
    column_names = {
        index: name or f"column {index + 1}"
        for index, name in enumerate(header)
        if name or has_value[index].any()
    }
    frames.check_unique_names(list(column_names.values()))
    grid = drop_labeled_summary_rows(grid.loc[has_value.any(axis=1), list(column_names)])

    parsers = {
        index: NumericColumnParser(grid[index], must_be_numeric=index in numeric_indices)
        for index in column_names
        if index in untyped_indices and index not in verbatim_indices
    }
    decimal_marks = set(decimal_marks).union(*(parser.decimal_marks for parser in parsers.values()))
    typed_columns = {}
    ambiguities = {}
    for index, parser in parsers.items():
        if parser.is_numeric:
            series, ambiguity = parser.parse_values(decimal_marks, period_may_group_digits)
            if ambiguity:
                ambiguities[column_names[index]] = ambiguity
        else:
            series = _parse_non_numeric_column(parser.series, column_names[index])
        typed_columns[index] = series.infer_objects()

    frame = frames.replace_columns(grid, typed_columns)
    frame = drop_unlabeled_sum_row(frame.set_axis(list(column_names.values()), axis=1))
    return ParsedTable(frame, ambiguities=ambiguities | find_missing_value_codes(frame))


def _parse_non_numeric_column(series: pd.Series, column_name: str) -> pd.Series:
    """Convert `series` to booleans if possible, and to strings if it contains any string."""
    codes, unique_values = pd.factorize(series)
    if all(str(value).lower() in _BOOLEANS for value in unique_values):
        booleans = [_BOOLEANS[str(value).lower()] for value in unique_values]
        return replace_unique_values(series, codes, booleans)
    if any(isinstance(value, str) for value in unique_values):
        series = replace_unique_values(series, codes, list(map(as_text, unique_values)))
    return unify_spellings(series, column_name)
