"""Conversion and validation of pandas and polars DataFrames."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from liketree import resource_limits
from liketree.data.columns import FILE_ROW
from liketree.errors import InputError, format_value_list
from liketree.io.table import ParsedTable

VARIABLE_LABELS_KEY = "variable_labels"  # key of the variable labels in `DataFrame.attrs`


def convert_dataframe(data: Any) -> ParsedTable:
    """Wrap a pandas or polars DataFrame in a `ParsedTable`, without copying or mutating it."""
    is_polars = type(data).__module__.startswith("polars") and hasattr(data, "get_columns")
    if not (is_polars or isinstance(data, pd.DataFrame)):
        raise InputError(f"data must be a DataFrame or a file's path, not {type(data).__name__}.")
    check_column_count(data.shape[1])
    frame = data
    if is_polars:
        frame = pd.DataFrame({series.name: _from_polars(series) for series in data.get_columns()})
    if not pd.api.types.is_string_dtype(frame.columns):
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    check_unique_names(frame.columns)

    labels = {}
    if isinstance(stored_labels := frame.attrs.get(VARIABLE_LABELS_KEY), Mapping):
        labels = {str(name): str(label) for name, label in stored_labels.items() if label}
    if frame.attrs:
        frame = pd.DataFrame(frame)  # Drops attrs, which pandas copies on every column access.
    return ParsedTable(frame, labels)


def check_column_count(column_count: int) -> None:
    """Raise `InputError` if `column_count` exceeds `MAX_COLUMN_COUNT`."""
    hint = "Pass variants as genotypes, which have no limit."
    resource_limits.check_upper_limit(
        column_count, resource_limits.MAX_COLUMN_COUNT, "The table has {} columns", hint
    )


def check_unique_names(column_names: Sequence[str]) -> None:
    """Raise `InputError` if `column_names` contains duplicates."""
    index = pd.Index(column_names)
    if index.has_duplicates:
        duplicates = index[index.duplicated()].unique()
        raise InputError(f"More than one column is named {format_value_list(duplicates)}.")


def assign_row_numbers(frame: pd.DataFrame, start: int = 1) -> pd.DataFrame:
    """Index `frame` by the row numbers of its source file, beginning at `start`."""
    return frame.set_axis(pd.RangeIndex(start, start + len(frame), name=FILE_ROW))


def replace_columns(frame: pd.DataFrame, columns: Mapping[Any, pd.Series]) -> pd.DataFrame:
    """Replace `columns` in one operation; each single assignment would copy a wide `frame`."""
    if not columns:
        return frame
    unchanged_columns = frame.drop(columns=list(columns))
    return pd.concat([unchanged_columns, pd.DataFrame(columns)], axis=1)[frame.columns]


def _from_polars(series: Any) -> Any:
    """Convert a polars Series without `to_pandas`, which requires pyarrow."""
    dtype_name = type(series.dtype).__name__
    if dtype_name == "Enum":
        return pd.Categorical(series.to_list(), series.dtype.categories.to_list(), ordered=True)
    if dtype_name == "Categorical":
        return pd.Categorical(series.to_list())
    if series.dtype.is_nested() or dtype_name in ("Int128", "UInt128", "Null"):
        return pd.Series(series.to_list(), dtype=object)
    return series.to_numpy()
