"""Reader for SAS, Stata and SPSS files, including their variable labels and value labels."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from liketree import resource_limits
from liketree.data.text_normalization import find_column_indices, normalize_text
from liketree.data.value_labels import apply_value_labels
from liketree.errors import InputError, import_optional_dependency, warn_data_issue
from liketree.io import frames
from liketree.io.missing_codes import find_missing_value_codes, format_missing_code_message
from liketree.io.string_cleaning import as_text, clean_strings, unify_spellings
from liketree.io.table import ColumnRequest, ParsedTable
from liketree.levels import Level


class FileFormat(NamedTuple):
    """The program that writes a format, and the pyreadstat function that reads the format."""

    program: str
    function_name: str


FORMATS = {
    ".sas7bdat": FileFormat("SAS", "read_sas7bdat"),
    ".xpt": FileFormat("SAS", "read_xport"),
    ".dta": FileFormat("Stata", "read_dta"),
    ".sav": FileFormat("SPSS", "read_sav"),
    ".zsav": FileFormat("SPSS", "read_sav"),
}
_TRANSPORT_RECORD_BYTES = 80
_MISSING_LABEL_PATTERN = re.compile(
    r"missing.*|unknown|refused|n/?a|no (answer|response|data)|do(n.t| not) know"
    r"|not (known|available|applicable|done|recorded|measured|reported|answered|assessed)"
)
_MISSING_CODE_PATTERN = re.compile(r"-\d+|9+[789]|77+|88+")


def read_statistical_file(path: Path, request: ColumnRequest, encoding: str | None) -> ParsedTable:
    """Read a SAS, Stata or SPSS file.

    A column is categorical if most of its distinct values have labels, and ordered if its SPSS
    measurement level is ordinal.
    """
    file_format = FORMATS[path.suffix.lower()]
    pyreadstat = import_optional_dependency("pyreadstat", file_format.program.lower())
    frame, metadata = _read_data(pyreadstat, path, file_format, encoding)
    catalog_path = _find_sas_catalog(path) if file_format.program == "SAS" else None
    value_labels = _read_value_labels(pyreadstat, metadata, catalog_path, encoding)

    frame = frames.assign_row_numbers(frame)
    verbatim_names = {
        frame.columns[index] for index in find_column_indices(frame.columns, request.text_columns)
    }
    names_to_convert = {*frame.select_dtypes(exclude="number"), *value_labels}
    columns = {}
    ambiguities = {}
    for name in frame:
        if name not in names_to_convert:
            continue
        series = frame[name]
        if pd.api.types.infer_dtype(series) == "string":
            series = clean_strings(series).infer_objects()
        if name not in verbatim_names:
            if labels := value_labels.get(name):
                is_ordered = metadata.variable_measure.get(name) == "ordinal"
                series, ambiguity = _convert_labeled_column(series, labels, is_ordered)
                if ambiguity:
                    ambiguities[name] = ambiguity
            elif series.dtype == "str":
                series = unify_spellings(series, name).infer_objects()
        columns[name] = series
    frame = frames.replace_columns(frame, columns)
    return ParsedTable(
        frame,
        labels=_select_unique_labels(metadata.column_names_to_labels),
        ambiguities=find_missing_value_codes(frame) | ambiguities,
    )


def _read_data(
    pyreadstat: Any, path: Path, file_format: FileFormat, encoding: str | None
) -> tuple[pd.DataFrame, Any]:
    """Return a file's data and metadata, after checking its column names and memory use."""
    read_file = getattr(pyreadstat, file_format.function_name)
    resource_limits.check_memory(2 * path.stat().st_size, "the table")
    if file_format.function_name == "read_xport":
        _check_transport_file(path.read_bytes())
    try:
        _, metadata = read_file(path, metadataonly=True, encoding=encoding)
        if not all(metadata.column_names):
            raise pyreadstat.ReadstatError("a column has no name")
        frames.check_unique_names(metadata.column_names)
        cell_count = (metadata.number_rows or 0) * metadata.number_columns
        resource_limits.check_memory(8 * cell_count, "the table")
        return read_file(path, encoding=encoding)
    except OverflowError as error:
        raise InputError(f"it contains a date that is out of range ({error}).") from error
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        message = f"it is not a valid {file_format.program} file ({error})."
        if "encoding" in str(error) or "character" in str(error):
            message += " Specify its encoding."
        raise InputError(message) from error


def _check_transport_file(content: bytes) -> None:
    """Detect truncation and extra data sets. The format has no row count, so pyreadstat cannot."""
    if len(content) % _TRANSPORT_RECORD_BYTES:
        raise InputError("it is truncated, or is not a SAS transport file.")
    if (member_count := content.count(b"HEADER RECORD*******MEMB")) > 1:
        raise InputError(f"it contains {member_count} data sets. Export one data set per file.")


def _find_sas_catalog(path: Path) -> Path | None:
    """Return the catalog file in which SAS stores the value labels for `path`, if one exists."""
    candidates = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _read_value_labels(
    pyreadstat: Any, metadata: Any, catalog_path: Path | None, encoding: str | None
) -> dict[str, dict[Level, str]]:
    """Return the nonempty value labels by column name and code, preferring a SAS catalog's."""
    labels_by_format = metadata.value_labels
    format_by_column = metadata.variable_to_label
    if catalog_path is not None:
        try:
            _, catalog = pyreadstat.read_sas7bcat(catalog_path, encoding=encoding)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            warn_data_issue(
                f"Codes have no labels, since {catalog_path} could not be read ({error})."
            )
        else:
            labels_by_format = {
                _normalize_format_name(name): labels
                for name, labels in catalog.value_labels.items()
            }
            format_by_column = {
                column: _normalize_format_name(name) for column, name in format_by_column.items()
            }
    return {
        column: {
            code: text for code, label in labels_by_format[name].items() if (text := as_text(label))
        }
        for column, name in format_by_column.items()
        if name in labels_by_format
    }


def _normalize_format_name(format_name: str) -> str:
    """Convert a SAS format name to uppercase and remove its width, so that armf8. is ARMF."""
    return format_name.rstrip(".0123456789").upper()


def _convert_labeled_column(
    series: pd.Series, labels: Mapping[Level, str], is_ordered: bool
) -> tuple[pd.Series, str | None]:
    """Apply value `labels` to `series`, and return the result with any ambiguity message.

    A measurement with labels on a minority of its distinct values stays numeric, and its values
    with labels such as "Unknown" become missing.
    """
    unique_values = series.dropna().unique().tolist()
    used_labels = {value: labels[value] for value in unique_values if value in labels}
    missing_codes = [
        value
        for value, label in used_labels.items()
        if _MISSING_LABEL_PATTERN.fullmatch(normalize_text(label))
    ]
    labeled_count = len(used_labels) - len(missing_codes)
    nonmissing_count = len(unique_values) - len(missing_codes)
    if 2 * labeled_count > nonmissing_count or pd.api.types.is_string_dtype(series):
        return apply_value_labels(series, used_labels, is_ordered), None
    if pd.api.types.infer_dtype(series) not in ("integer", "floating"):
        return series, None

    series = series.astype(float).mask(series.isin(missing_codes))
    unlabeled_values = series[~series.isin(list(used_labels))]
    for value, label in used_labels.items():
        is_outlier = not unlabeled_values.min() - 1 <= value <= unlabeled_values.max() + 1
        if (
            value not in missing_codes
            and is_outlier
            and _MISSING_CODE_PATTERN.fullmatch(f"{value:g}")
        ):
            return series, format_missing_code_message(series == value, float(value), label)
    return series, None


def _select_unique_labels(variable_labels: Mapping[str, Any]) -> dict[str, str]:
    """Drop empty and redundant labels, and duplicates, which would be ambiguous in a figure."""
    labels = {name: as_text(label) for name, label in variable_labels.items()}
    label_counts = Counter(labels.values())
    return {
        name: label
        for name, label in labels.items()
        if label and label != name and label_counts[label] == 1
    }
