"""Detection of the header row below any titles in a text file or sheet."""

import re
from collections.abc import Sequence
from typing import Any

from liketree.errors import InputError
from liketree.io.string_cleaning import as_text
from liketree.io.table import ColumnRequest

HEADER_SEARCH_ROW_COUNT = 40


def find_header_row(rows: Sequence[Sequence[Any]], request: ColumnRequest) -> int:
    """Return the index of the row that contains the most required column names.

    The default, which also wins ties, is the first row that has more than half as many nonempty
    cells as the fullest row.
    """
    cell_counts = [sum(bool(as_text(cell)) for cell in row) for row in rows]
    if not any(cell_counts):
        if len(rows) < HEADER_SEARCH_ROW_COUNT:
            raise InputError("it is empty.")
        raise InputError(f"its first {HEADER_SEARCH_ROW_COUNT} rows are empty.")
    max_cell_count = max(cell_counts)
    default_index = next(
        index
        for index, cell_count in enumerate(cell_counts)
        if cell_count >= min(2, max_cell_count) and 2 * cell_count > max_cell_count
    )
    if request.count_required_names(rows[default_index]) == request.required_name_count:
        return default_index
    match_counts = [request.count_required_names(row) for row in rows]
    if max(match_counts) > match_counts[default_index]:
        return match_counts.index(max(match_counts))
    return default_index


def parse_header(row: Sequence[Any]) -> list[str]:
    """Convert `row` to column names, replacing line breaks and no-break spaces with spaces."""
    return [re.sub(r"\s*[\r\n\xa0]\s*", " ", as_text(cell)) for cell in row]
