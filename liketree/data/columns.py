"""Conversion of a pandas Series to a validated numeric or categorical `Column`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from liketree.data.text_normalization import find_spelling_variants, get_spelling_key
from liketree.data.value_labels import get_label_codes
from liketree.errors import InputError, create_unknown_name_error
from liketree.levels import Level, to_python_scalar
from liketree.numerics import Array
from liketree.resource_limits import MAX_MAGNITUDE, check_upper_limit

type ColumnKind = Literal["numeric", "ordered", "categorical"]

FILE_ROW = "row of the file"  # name of an index that contains the row numbers of a source file
_NUMERIC_DTYPE_KINDS = "iuf"
_CATEGORICAL_HINT = "Correct it, or list the column in categorical"


@dataclass(frozen=True)
class Column:
    """A table column, encoded as floats.

    Attributes:
        name: The column name.
        kind: The measurement scale.
        values: The numbers of a numeric column, or indices into `levels`. NaN is missing.
        levels: The levels of an ordered or categorical column.
        codes: The code of each level, if the levels are value labels.
    """

    name: str
    kind: ColumnKind
    values: Array
    levels: tuple[Level, ...] = ()
    codes: tuple[Level, ...] = ()

    def take(self, row_indices: Array) -> Column:
        """Select the rows `row_indices`, keeping all levels."""
        return Column(self.name, self.kind, self.values[row_indices], self.levels, self.codes)

    def get_observed_levels(self) -> tuple[Level, ...]:
        """Return the levels that occur in at least one row."""
        level_indices = np.unique(self.values)
        return tuple(self.levels[int(index)] for index in level_indices[~np.isnan(level_indices)])

    def get_level_indices(self, training_levels: Sequence[Level]) -> Array:
        """Return each row's index in `training_levels`: NaN if missing, -1 for an unseen level."""
        uses_codes = self.codes and not any(isinstance(level, str) for level in training_levels)
        levels = self.codes if uses_codes else self.levels
        return self.map_levels(_match_levels(levels, training_levels))

    def find_level(self, value: Level) -> Level | None:
        """Return the level that matches `value`, else the level whose code does, else None."""
        indices = [*_match_levels([value], self.levels), *_match_levels([value], self.codes)]
        return next((self.levels[index] for index in indices if index >= 0), None)

    def map_levels(self, level_values: Sequence[float]) -> Array:
        """Return each row's entry in `level_values`, which has one per level; NaN if missing."""
        return np.array([*level_values, np.nan])[np.nan_to_num(self.values, nan=-1).astype(int)]


def _match_levels(levels: Sequence[Level], reference_levels: Sequence[Level]) -> list[int]:
    """Return the index in `reference_levels` of each of `levels`, or -1 if there is no match.

    An exact match is tried first, then one that ignores type, then one that ignores spelling.
    """
    index_by_level = {level: index for index, level in enumerate(reference_levels)}
    indices = [index_by_level.get(level, -1) for level in levels]
    for get_key in (normalize_level, get_spelling_key):
        if -1 in indices:
            index_by_key = {get_key(level): index for index, level in enumerate(reference_levels)}
            index_by_key[None] = -1
            indices = [
                index_by_key.get(get_key(level), -1) if index < 0 else index
                for level, index in zip(levels, indices, strict=True)
            ]
    return indices


def normalize_level(level: object) -> object:
    """Return a key that is equal for 2, 2.0 and "2", and for True and "true".

    Text files and command lines do not preserve the type of a level.
    """
    text = str(level)
    try:
        number = float({"true": 1, "false": 0}.get(text.lower(), text))
    except ValueError:
        return text
    is_nan = number != number
    return text if is_nan or "_" in text else number  # float("1_2") is 12.0.


def get_column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return `table[name]`, or raise `InputError` with the closest column name."""
    if name not in table.columns:
        raise create_unknown_name_error("column", name, table.columns)
    return table[name]


def create_cell_error(series: pd.Series, row_index: int, reason: str) -> InputError:
    """Create an error that gives the column, row label and value of `series.iloc[row_index]`."""
    row = f"row {series.index[row_index]}"
    if series.index.name == FILE_ROW:
        row += " of the file"
    value = to_python_scalar(series.iloc[row_index])
    return InputError(f"Column {series.name!r}, {row}, holds {value!r}: {reason}.")


def validate_cells(series: pd.Series, is_invalid: Array, reason: str) -> None:
    """Raise `InputError` for the first row of `series` where `is_invalid` is true."""
    if is_invalid.any():
        raise create_cell_error(series, int(is_invalid.argmax()), reason)


def check_level_count(name: str, level_count: int, max_level_count: int) -> None:
    """Raise `InputError` if the column `name` has more than `max_level_count` levels."""
    hint = "Merge levels, or exclude the column."
    check_upper_limit(level_count, max_level_count, f"Column {name!r} has {{}} levels", hint)


def check_magnitude(name: str, values: Array) -> None:
    """Raise `InputError` if the scale of `values` would overflow or underflow in a model fit."""
    magnitude = float(np.fmax.reduce(np.abs(values), initial=0.0))
    if magnitude and not 1 / MAX_MAGNITUDE <= magnitude <= MAX_MAGNITUDE:
        raise InputError(
            f"The largest value in column {name!r} has magnitude {magnitude:.3g}; expected "
            f"{1 / MAX_MAGNITUDE:.0e} to {MAX_MAGNITUDE:.0e}. Rescale the column."
        )


def is_numeric_dtype(dtype: Any) -> bool:
    """Return whether `dtype` is an integer or floating-point type."""
    return dtype.kind in _NUMERIC_DTYPE_KINDS


def get_numeric_column_mask(table: pd.DataFrame) -> Array:
    """Return a mask of the columns of `table` that have an integer or floating-point type."""
    return np.array([dtype.kind in _NUMERIC_DTYPE_KINDS for dtype in table.dtypes.tolist()], bool)


def is_temporal_dtype(dtype: Any) -> bool:
    """Return whether `dtype` is a datetime or timedelta type."""
    return dtype.kind in "mM"


def as_numbers(series: pd.Series) -> Column:
    """Convert `series` to a numeric column. Non-numeric value labels are replaced by their codes.

    Raises:
        InputError: A value is infinite, a date, a duration or otherwise not a number.
    """
    if is_numeric_dtype(series.dtype) or series.dtype.kind == "b":
        values = series.to_numpy(dtype=float, na_value=np.nan)
    elif is_temporal_dtype(series.dtype):
        raise InputError(f"Column {series.name!r} holds dates or durations. Convert it to numbers.")
    else:
        code_by_label = get_label_codes(series)
        if not all(isinstance(normalize_level(label), float) for label in code_by_label):
            series = series.map(code_by_label)
        values, is_non_numeric = _parse_numbers(series)
        validate_cells(series, is_non_numeric, "it is not a number")
    validate_cells(series, np.isinf(values), "it is infinite")
    return Column(str(series.name), "numeric", values)


def as_levels(series: pd.Series) -> Column:
    """Convert `series` to a categorical or ordered column.

    An ordered or value-labeled Categorical keeps its category order. Otherwise numbers are sorted
    by value, followed by strings sorted by code point.
    """
    if isinstance(series.dtype, pd.CategoricalDtype) and (
        series.dtype.ordered or get_label_codes(series)
    ):
        return _from_categorical(series)
    unique_indices, unique_values = _factorize_series(series)
    _check_finite_levels(series, unique_indices, unique_values)
    levels = sorted(set(unique_values), key=lambda level: (isinstance(level, str), level))
    index_by_level = {level: index for index, level in enumerate(levels)}
    level_indices = np.array([*(index_by_level[value] for value in unique_values), np.nan])
    return Column(str(series.name), "categorical", level_indices[unique_indices], tuple(levels))


def _from_categorical(series: pd.Series) -> Column:
    """Convert a Categorical in category order. Value labels that are all numeric become numbers."""
    level_indices = series.cat.codes.to_numpy()
    levels = tuple(map(to_python_scalar, series.cat.categories))
    codes = tuple(get_label_codes(series).values())
    if codes and all(isinstance(normalize_level(label), float) for label in levels):
        levels = tuple(to_python_scalar(normalize_level(label)) for label in levels)
        codes = ()
    _check_finite_levels(series, level_indices, levels)
    kind: ColumnKind = "ordered" if series.dtype.ordered else "categorical"
    values = np.where(level_indices < 0, np.nan, level_indices)
    return Column(str(series.name), kind, values, levels, codes)


def _check_finite_levels(series: pd.Series, level_indices: Array, levels: Sequence[Level]) -> None:
    infinite_indices = [index for index, level in enumerate(levels) if level in (np.inf, -np.inf)]
    validate_cells(series, np.isin(level_indices, infinite_indices), "it is infinite")


def as_inferred_column(series: pd.Series, is_categorical: bool) -> Column:
    """Convert `series` to a column, inferring the kind unless `is_categorical` is true.

    Raises:
        InputError: Most values are numbers but some are not, or a level has two spellings.
    """
    if is_categorical or isinstance(series.dtype, pd.CategoricalDtype):
        return as_levels(series)
    if is_numeric_dtype(series.dtype) or is_temporal_dtype(series.dtype):
        return as_numbers(series)
    values, is_non_numeric = _parse_numbers(series)
    is_mostly_numeric = np.count_nonzero(~np.isnan(values)) > is_non_numeric.sum()
    if is_mostly_numeric and pd.api.types.infer_dtype(series) != "boolean":
        reason = f"the rest of the column is numeric. {_CATEGORICAL_HINT}"
        validate_cells(series, is_non_numeric, reason)
        return as_numbers(series)
    return as_validated_levels(series)


def as_validated_levels(series: pd.Series) -> Column:
    """Convert `series` with `as_levels`, and raise `InputError` if a level has two spellings.

    Genotypes such as Aa and aa are distinct levels.
    """
    column = as_levels(series)
    for first_spelling, second_spelling, *_ in find_spelling_variants(column.levels):
        reason = f"elsewhere it is spelled {first_spelling!r}. {_CATEGORICAL_HINT}"
        validate_cells(series, column.values == column.levels.index(second_spelling), reason)
    return column


def _parse_numbers(series: pd.Series) -> tuple[Array, Array]:
    """Return `series` as floats, and a mask of the nonmissing values that are not numbers."""
    unique_indices, unique_values = _factorize_series(series)
    # Alphabetic strings such as "true" and "inf" are not numbers here.
    keys = [
        None if isinstance(value, str) and value.isalpha() else normalize_level(value)
        for value in unique_values
    ]
    unique_numbers = [key if isinstance(key, float) else np.nan for key in keys]
    values = np.array([*unique_numbers, np.nan])[unique_indices]
    return values, np.isnan(values) & (unique_indices >= 0)


def _factorize_series(series: pd.Series) -> tuple[Array, list[Level]]:
    """Return each row's index among the unique values (-1 if missing), and those values."""
    try:
        unique_indices, unique_values = pd.factorize(series)
    except TypeError as error:
        raise InputError(f"Column {series.name!r} holds non-scalar values: {error}.") from error
    return unique_indices, [to_python_scalar(value) for value in unique_values.tolist()]
