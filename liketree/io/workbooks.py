"""Reader for Excel and OpenDocument workbooks.

It calls python-calamine directly, because `pandas.read_excel` exposes neither merged ranges nor
sheet visibility, and reads error cells such as #DIV/0! as missing.
"""

import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
import python_calamine as calamine

from liketree import resource_limits
from liketree.data.text_normalization import normalize_text
from liketree.errors import InputError, create_unknown_name_error, format_value_list
from liketree.io import frames
from liketree.io.header_detection import HEADER_SEARCH_ROW_COUNT, find_header_row, parse_header
from liketree.io.table import ColumnRequest, ParsedTable
from liketree.io.type_inference import infer_column_types

_BYTES_PER_CELL = 40


def read_workbook(path: Path, request: ColumnRequest, sheet: Any) -> ParsedTable:
    """Read one sheet, including its hidden rows. Formulas give their last saved values."""
    supports_merged_cells = path.suffix.lower() != ".ods"
    try:
        _check_uncompressed_size(path)
        with path.open("rb") as stream, calamine.CalamineWorkbook.from_filelike(stream) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=supports_merged_cells)
                for name in _list_candidate_sheets(workbook, sheet)
            }
            data_sheet = _select_data_sheet(sheets, request)
            rows = _read_rows(data_sheet)
            if supports_merged_cells:
                _fill_merged_cells(rows, data_sheet.merged_cell_ranges)
    except calamine.PasswordError as error:
        raise InputError("it is password-protected. Save a copy without a password.") from error
    except (calamine.CalamineError, zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(
            f"it is not a valid workbook ({error}). If it is text, use the extension .csv."
        ) from error
    header_index = find_header_row(rows[:HEADER_SEARCH_ROW_COUNT], request)
    header = parse_header(rows[header_index])
    grid = pd.DataFrame(rows[header_index + 1 :], columns=range(len(header)))
    return infer_column_types(frames.assign_row_numbers(grid, header_index + 2), header, request)


def _check_uncompressed_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            uncompressed_bytes = sum(member.file_size for member in archive.infolist())
        resource_limits.check_memory(uncompressed_bytes, "the workbook")


def _list_candidate_sheets(workbook: Any, sheet: Any) -> list[str]:
    """Return the name that the `sheet` argument selects, or all visible names if it is None."""
    if sheet is None:
        return [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == calamine.SheetVisibleEnum.Visible
        ]
    sheet_names = workbook.sheet_names
    if pd.api.types.is_integer(sheet) and 0 <= sheet < len(sheet_names):
        return [sheet_names[sheet]]
    for name in sorted(sheet_names, key=lambda name: name != sheet):  # exact match first
        if normalize_text(name) == normalize_text(str(sheet)):
            return [name]
    raise create_unknown_name_error("sheet", sheet, sheet_names)


def _select_data_sheet(sheets: dict[str, Any], request: ColumnRequest) -> Any:
    """Return the only sheet with all required columns, else with any, else with any cells."""
    match_counts = {}
    for name, sheet in sheets.items():
        if sheet.height:
            leading_rows = sheet.to_python(nrows=HEADER_SEARCH_ROW_COUNT)
            match_counts[name] = max(map(request.count_required_names, leading_rows), default=0)
    if not match_counts:
        raise InputError("it is empty.")
    for threshold in (request.required_name_count, 1, 0):
        if candidates := [name for name, count in match_counts.items() if count >= threshold]:
            break
    if len(candidates) > 1:
        raise InputError(
            f"the data could be on any of the sheets {format_value_list(candidates)}. "
            "Specify sheet, or pass liketree.read(path, sheet=...) as the data."
        )
    return sheets[candidates[0]]


def _read_rows(sheet: Any) -> list[list[Any]]:
    """Return the cells of `sheet` starting at A1, with error cells as strings."""
    cell_count = (sheet.total_height + 1) * (sheet.total_width + 1)
    resource_limits.check_memory(_BYTES_PER_CELL * cell_count, f"the sheet {sheet.name!r}")
    rows: list[list[Any]] = sheet.to_python(
        skip_empty_area=False, preserve_errors=True, empty_as_none=True
    )
    for row in rows:
        if calamine.CellError in map(type, row):
            row[:] = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
    return rows


def _fill_merged_cells(rows: list[list[Any]], merged_ranges: Any) -> None:
    """Copy the value of each merged range down the range's first column, in place."""
    for (first_row, column_index), (last_row, _) in merged_ranges:
        if column_index < len(rows[0]):
            for row in rows[first_row + 1 : last_row + 1]:
                row[column_index] = rows[first_row][column_index]
