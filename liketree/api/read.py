"""The public function `read`, which reads a data file into a DataFrame."""

import os

import pandas as pd

from liketree.data.columns import get_column
from liketree.errors import warn_data_issue
from liketree.io.dispatch import read_table
from liketree.io.frames import VARIABLE_LABELS_KEY
from liketree.io.table import ColumnRequest
from liketree.validation import ColumnNames, as_column_names, as_path


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    as_text: ColumnNames = (),
) -> pd.DataFrame:
    """Read a data file as `fit` reads it, so that it can be inspected or modified before fitting.

    A value that `fit` would reject as ambiguous is left unchanged, with a `DataNotice` warning.

    Args:
        path: A CSV, TSV, Excel, OpenDocument, Parquet, SAS, Stata or SPSS file.
        sheet: The name or zero-based index of the worksheet. It is required if a workbook has
            several.
        encoding: The character encoding of a text file. By default, it is detected.
        as_text: The columns to keep as text, such as identifiers with leading zeros.

    Returns:
        The table, indexed by the row numbers of the file. If the file has variable labels,
        `attrs["variable_labels"]` maps column names to them.

    Raises:
        InputError: The file cannot be read, or `sheet` or a column in `as_text` does not exist.

    Examples:
        >>> import liketree
        >>> liketree.datasets.load("gbsg").to_csv("gbsg.csv", index=False)
        >>> liketree.read("gbsg.csv", as_text="pid")["pid"].head(2).tolist()
        ['132', '1575']
    """
    text_columns = as_column_names("as_text", as_text)
    request = ColumnRequest(text_columns, text_columns=text_columns, unchecked_columns=text_columns)
    table = read_table(as_path("path", path), request, encoding, sheet)
    for name in text_columns:
        get_column(table.frame, name)  # raises InputError for an unknown column
    for name, ambiguity in table.ambiguities.items():
        first_sentence = ambiguity.partition(". ")[0]
        warn_data_issue(f"Column {name!r}, {first_sentence}.")
    if table.labels:
        table.frame.attrs[VARIABLE_LABELS_KEY] = table.labels
    return table.frame
