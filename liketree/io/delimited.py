"""Reader for delimited text files, such as CSV and TSV."""

import codecs
import csv
import io
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from liketree import resource_limits
from liketree.data.text_normalization import find_column_indices
from liketree.errors import InputError, warn_data_issue
from liketree.io import frames
from liketree.io.header_detection import HEADER_SEARCH_ROW_COUNT, find_header_row, parse_header
from liketree.io.number_parsing import UNAMBIGUOUS_NUMBER_PATTERNS
from liketree.io.string_cleaning import MISSING_VALUE_STRINGS
from liketree.io.table import ColumnRequest, ParsedTable
from liketree.io.type_inference import infer_column_types

_DELIMITERS = "\t;|, "  # in order of precedence
_DECIMAL_MARK_SAMPLE_LENGTH = 1 << 20  # characters
_NO_DECIMAL_MARK = "\x01"  # a character that no number contains
# A table has too little text for chardet to identify any other encoding reliably.
_RELIABLE_ENCODING_PATTERN = re.compile("ascii|utf.*|cp1252|iso8859-1")


def read_delimited_file(path: Path, request: ColumnRequest, encoding: str | None) -> ParsedTable:
    """Read a text file, detecting its delimiter, header row and decimal mark."""
    resource_limits.check_memory(4 * path.stat().st_size, "the table")
    text = _read_text(path, encoding)
    delimiter, leading_rows = _detect_delimiter(text)
    header_index = find_header_row(leading_rows, request)
    header = parse_header(leading_rows[header_index])
    frames.check_column_count(len(header))

    decimal_marks = _detect_decimal_marks(text, delimiter, header_index)
    period_may_group_digits = delimiter == ";" and "." not in decimal_marks
    if "," in decimal_marks:
        decimal_mark = ","
    elif period_may_group_digits:
        # pandas then leaves an ambiguous 1.250 as a string, for `number_parsing` to resolve.
        decimal_mark = _NO_DECIMAL_MARK
    else:
        decimal_mark = "."

    try:
        grid = pd.read_csv(
            io.BytesIO(text.encode(errors="replace")),
            sep=delimiter,
            decimal=decimal_mark,
            header=None,
            names=range(max(map(len, leading_rows[header_index:]))),
            dtype=dict.fromkeys(find_column_indices(header, request.text_columns), str),
            skiprows=header_index + 1,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=MISSING_VALUE_STRINGS,
            low_memory=False,
        ).copy()  # Consolidates the column blocks; a fragmented wide table is slow.
    except ValueError as error:
        message = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise InputError(message) from error
    grid = frames.assign_row_numbers(grid, header_index + 2)
    _check_extra_cells(grid, len(header), delimiter)
    if '"' in text:
        _check_stray_quotes(grid, delimiter)
    return infer_column_types(
        grid.iloc[:, : len(header)], header, request, decimal_marks, period_may_group_digits
    )


def _read_text(path: Path, encoding: str | None) -> str:
    """Decode a file with universal newlines. chardet supplies `encoding` if it is None."""
    import chardet

    content = path.read_bytes()
    if not encoding:
        encoding = chardet.detect(content, max_bytes=len(content) or 1)["encoding"]
        if encoding is None:
            raise UnicodeError("the content looks binary")
        if not _RELIABLE_ENCODING_PATTERN.fullmatch(codecs.lookup(encoding).name):
            warn_data_issue(
                f"The file was read as {encoding}. If its characters look wrong, specify encoding."
            )
    return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")


def _detect_delimiter(text: str) -> tuple[str, list[list[str]]]:
    """Return the delimiter that gives the most leading rows of equal length, and those rows.

    `csv.Sniffer` is slower, and is misled by single-quoted words and by rows of unequal length.
    """
    lines = text.split("\n", HEADER_SEARCH_ROW_COUNT)[:HEADER_SEARCH_ROW_COUNT]
    lines = [line + "\n" for line in lines]
    rows_by_delimiter: dict[str, list[list[str]]] = {}
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows_by_delimiter[delimiter] = list(reader)
        except csv.Error:  # With the wrong delimiter, a long row exceeds the field size limit.
            continue
    if not rows_by_delimiter:
        raise InputError(f"a cell is longer than {csv.field_size_limit():,} characters.")
    return max(rows_by_delimiter.items(), key=lambda item: _score_delimiter(*item))


def _score_delimiter(delimiter: str, rows: list[list[str]]) -> float:
    """Count the `rows` that have the most common length, ignoring rows of one cell."""
    length_counts = Counter(len(row) for row in rows if len(row) > 1)
    consistent_row_count = max(length_counts.values(), default=0)
    if not consistent_row_count:
        return 0.1 if delimiter == "," else 0.0  # The comma is the default for a single column.
    if delimiter == " ":
        # A space wins only if it splits every row equally and no other delimiter splits any.
        return 0.5 if consistent_row_count == sum(map(bool, rows)) else 0.0
    return consistent_row_count


def _detect_decimal_marks(text: str, delimiter: str, header_index: int) -> set[str]:
    """Return the decimal marks of the unambiguous numbers near the start of `text`."""
    if len(text) > _DECIMAL_MARK_SAMPLE_LENGTH:
        text = text[:_DECIMAL_MARK_SAMPLE_LENGTH].rpartition(delimiter)[0]
    sample = text.split("\n", header_index)[-1]
    cell_character = rf"[^{re.escape(delimiter)}\n]"

    def is_used(mark: str) -> bool:
        needs_quotes = mark == delimiter
        if ('"' if needs_quotes else mark) not in sample:
            return False
        quote = '"' if needs_quotes else '"?'
        number = f"{quote}{UNAMBIGUOUS_NUMBER_PATTERNS[mark]}{quote}"
        return bool(re.search(rf"(?<!{cell_character}) *{number} *(?!{cell_character})", sample))

    return set(filter(is_used, ".,"))


def _check_extra_cells(grid: pd.DataFrame, header_length: int, delimiter: str) -> None:
    has_extra_cells = grid.iloc[:, header_length:].notna().any(axis=1)
    if has_extra_cells.any():
        raise InputError(
            f"row {has_extra_cells.idxmax()} has more cells than the header. The header may lack "
            f"a column name, or a cell may contain an unquoted {delimiter!r}."
        )


def _check_stray_quotes(grid: pd.DataFrame, delimiter: str) -> None:
    """Raise if two stray quotes in a column have merged the rows between them into one cell."""
    delimiters_per_row = grid.shape[1] - 1
    for _, series in grid.select_dtypes(exclude=["number", "bool"]).items():
        for value in series.dropna().unique().tolist():
            newline_count = value.count("\n") if isinstance(value, str) else 0
            if newline_count and value.count(delimiter) == newline_count * delimiters_per_row:
                raise InputError(
                    f"a quotation mark in row {series.eq(value).idxmax()} joins it to later rows. "
                    "Delete the mark, or double it inside a quoted cell."
                )
