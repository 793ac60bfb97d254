"""Reader for Parquet files and directories."""

from pathlib import Path
from typing import Any

import pandas as pd

from liketree import resource_limits
from liketree.errors import InputError, import_optional_dependency
from liketree.io import frames
from liketree.io.table import ParsedTable


def read_parquet_file(path: Path) -> ParsedTable:
    """Read a Parquet file. A named index, such as a patient ID, becomes a column."""
    pyarrow = import_optional_dependency("pyarrow", "parquet")
    parquet = import_optional_dependency("pyarrow.parquet", "parquet")
    try:
        if path.is_file():
            resource_limits.check_memory(_estimate_bytes(parquet.read_metadata(path)), "the table")
        frame = pd.read_parquet(path)
        index_names = [name for name in frame.index.names if name not in {None, *frame}]
        frame = frame.reset_index(index_names)
    except InputError:  # a subclass of ValueError
        raise
    except (pyarrow.ArrowException, ValueError, TypeError, KeyError) as error:
        raise InputError(f"it is not a valid Parquet file ({error}).") from error
    return frames.convert_dataframe(frames.assign_row_numbers(frame))


def _estimate_bytes(metadata: Any) -> int:
    """Return a lower bound on memory: 8 bytes per 64-bit value and 1 per other value."""
    bytes_per_row = sum(
        8 if column.physical_type in ("INT64", "DOUBLE") else 1 for column in metadata.schema
    )
    return metadata.num_rows * bytes_per_row
