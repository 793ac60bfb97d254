"""Selection of a table reader by argument type and file extension."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from liketree.errors import InputError, format_value_list
from liketree.io import delimited, frames, parquet, readstat, workbooks
from liketree.io.table import ColumnRequest, ParsedTable
from liketree.validation import as_path

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", "")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_SUPPORTED_SUFFIXES = (*_TEXT_SUFFIXES, *_WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES, *readstat.FORMATS)
_EMPTY_REQUEST = ColumnRequest()


def read_table(
    data: Any, request: ColumnRequest = _EMPTY_REQUEST, encoding: Any = None, sheet: Any = None
) -> ParsedTable:
    """Convert a `data` argument to a `ParsedTable`.

    Args:
        data: A pandas or polars DataFrame, a file path, or a `ParsedTable`.
        request: The columns that the caller will use.
        encoding: Character encoding of a text, SAS, Stata or SPSS file.
        sheet: Name or zero-based index of a workbook's sheet.

    Raises:
        InputError: `data` cannot be read, `encoding` or `sheet` does not apply to its format,
            or a requested column is ambiguous.
    """
    path = as_path("data", data) if isinstance(data, str | os.PathLike) else None
    suffix = None if path is None else path.suffix.lower()
    if encoding is not None and not (has_encoding(data) and isinstance(encoding, str)):
        raise InputError(
            "encoding must be a string, and applies only to a text, SAS, Stata or SPSS file; "
            f"got encoding={encoding!r}."
        )
    if sheet is not None and suffix not in _WORKBOOK_SUFFIXES:
        raise InputError(f"sheet applies only when data is a workbook path; got sheet={sheet!r}.")
    if path is not None:
        table = replace(_read_file(path, request, encoding, sheet), path=path.resolve())
    elif isinstance(data, ParsedTable):
        table = data
    else:
        table = frames.convert_dataframe(data)
    return table.apply_request(request)


def has_encoding(data: Any) -> bool:
    """Return whether `data` is the path of a file that the `encoding` argument applies to."""
    is_path = isinstance(data, str | os.PathLike)
    return is_path and Path(data).suffix.lower() in (*_TEXT_SUFFIXES, *readstat.FORMATS)


def get_input_paths(*arguments: Any) -> list[Path]:
    """Return the resolved paths of the files that `arguments` name or were read from."""
    sources = (value.path if isinstance(value, ParsedTable) else value for value in arguments)
    return [
        as_path("data", source).resolve()
        for source in sources
        if isinstance(source, str | os.PathLike)
    ]


def _read_file(path: Path, request: ColumnRequest, encoding: str | None, sheet: Any) -> ParsedTable:
    """Call the reader for the extension of `path`, and add `path` to its error messages."""
    suffix = path.suffix.lower()
    if suffix not in _SUPPORTED_SUFFIXES:
        suffix_list = format_value_list(filter(None, _SUPPORTED_SUFFIXES), 20)
        raise InputError(
            f"Cannot read {path}: its extension must be one of {suffix_list}. "
            "Load any other format into a DataFrame first."
        )
    try:
        if path.is_dir() and suffix not in _PARQUET_SUFFIXES:
            raise InputError("it is a directory.")
        if not path.stat().st_size and path.is_file():
            raise InputError("it is empty.")
        if suffix in _TEXT_SUFFIXES:
            return delimited.read_delimited_file(path, request, encoding)
        if suffix in _WORKBOOK_SUFFIXES:
            return workbooks.read_workbook(path, request, sheet)
        if suffix in _PARQUET_SUFFIXES:
            return parquet.read_parquet_file(path)
        return readstat.read_statistical_file(path, request, encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"Cannot read {path} as text ({error}). Specify its encoding, or check its extension."
        ) from error
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
