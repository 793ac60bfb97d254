"""Parsing of locale-formatted numbers: decimal commas, digit grouping, units and currencies."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from liketree.io.string_cleaning import as_text, replace_unique_values

_GROUP_SEPARATOR_BY_DECIMAL_MARK = {".": ",", ",": "."}
# Full-width characters, and typographic minus signs, spaces and apostrophes.
# NFKC normalization would also turn 10² into 102.
_ASCII_TRANSLATION = str.maketrans(
    {chr(0xFF01 + offset): chr(0x21 + offset) for offset in range(94)}
    | {"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"}
)
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{separator} '])\d{{3}}(\2\d{{3}})*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, separator in _GROUP_SEPARATOR_BY_DECIMAL_MARK.items()
}
# By decimal mark, the numbers in which that mark cannot be a thousands separator.
UNAMBIGUOUS_NUMBER_PATTERNS = {
    mark: rf"[-+]?((0|\d{{4,}}|[\d{separator}]+[{separator}]\d{{3}})[{mark}]\d+"
    rf"|\d+[{mark}](\d\d?|\d{{4,}}))"
    for mark, separator in _GROUP_SEPARATOR_BY_DECIMAL_MARK.items()
}
_QUANTITY_PATTERN = re.compile(
    r"(?P<currency>[$€£¥]?) ?(?P<number>[-+]?\d(?:[\d.,' ]*\d)?)"
    r"(?P<unit> [^\d\s]\S*|[a-zµ°][^\d\s]+|[%°€dghlmy]|)"
)
# Strings that denote a missing value only in a numeric column.
_MISSING_NUMBER_PATTERN = re.compile(r"[-–—?*]+|\.[a-z_]|na|n\.a|nan|null|missing", re.IGNORECASE)
# A column with this many distinct quantities or fewer, such as doses, is better left categorical.
_MAX_CATEGORICAL_QUANTITY_COUNT = 10


class ParsedNumber(NamedTuple):
    """A cell's value under each decimal mark, or None where the cell is not a valid number."""

    period_value: float | None
    comma_value: float | None

    @classmethod
    def from_cell(cls, cell: Any) -> ParsedNumber:
        """Parse `cell`. An int or float has the same value under both decimal marks."""
        if not isinstance(cell, str):
            # Conversion through str gives inf for a huge int, where float() would raise.
            value = float(str(cell)) if type(cell) in (int, float) else None
            return cls(value, value)
        text = cell.translate(_ASCII_TRANSLATION)
        return cls(_parse_number(text, "."), _parse_number(text, ","))

    @property
    def decimal_marks(self) -> str:
        """The decimal marks under which the cell is a valid number."""
        period = "" if self.period_value is None else "."
        comma = "" if self.comma_value is None else ","
        return period + comma

    @property
    def is_ambiguous(self) -> bool:
        """Whether the two decimal marks give different valid numbers, as for 1,250."""
        return len(self.decimal_marks) == 2 and self.period_value != self.comma_value


class NumericColumnParser:
    """Parser for a column of strings or mixed types that may contain numbers.

    Attributes:
        series: The unparsed column.
        is_numeric: Whether the column has more numbers than other values, or is required to be
            numeric and has no other values.
        decimal_marks: The decimal marks that the column's unambiguous numbers use.
    """

    def __init__(self, series: pd.Series, must_be_numeric: bool) -> None:
        self.series = series
        self._codes, unique_index = pd.factorize(series)
        self._unique_cells = cells = unique_index.tolist()
        if must_be_numeric or len(cells) > _MAX_CATEGORICAL_QUANTITY_COUNT:
            cells = _strip_common_unit(cells)
        self._numbers = list(map(ParsedNumber.from_cell, cells))
        self._is_missing = list(map(_is_missing_number, self._unique_cells))

        frequencies = np.bincount(self._codes + 1, minlength=len(cells) + 1)[1:]
        is_number = np.array([bool(number.decimal_marks) for number in self._numbers], bool)
        number_count = frequencies[is_number].sum()
        non_number_count = frequencies[~is_number & ~np.array(self._is_missing, bool)].sum()
        self.is_numeric = number_count > non_number_count or (
            must_be_numeric and not non_number_count
        )
        self.decimal_marks: set[str] = set()
        if self.is_numeric:
            self.decimal_marks = {number.decimal_marks for number in self._numbers} & {".", ","}

    def parse_values(
        self, file_decimal_marks: Collection[str], period_may_group_digits: bool
    ) -> tuple[pd.Series, str | None]:
        """Return the parsed column and None, or the unparsed column and an ambiguity message.

        The column's own decimal marks take precedence over `file_decimal_marks`. If any value is
        not a number, all values are returned as strings, so that validation can report that value.
        """
        decimal_marks = self.decimal_marks or file_decimal_marks
        assumes_period = not (decimal_marks or period_may_group_digits)
        values: list[Any] = []
        value: Any
        for code, (cell, number) in enumerate(zip(self._unique_cells, self._numbers, strict=True)):
            if self._is_missing[code]:
                value = np.nan
            elif number.is_ambiguous:
                is_default_format = assumes_period and "," not in cell.translate(_ASCII_TRANSLATION)
                if len(decimal_marks) != 1 and not is_default_format:
                    return self.series, self._format_ambiguity(code)
                value = number.comma_value if "," in decimal_marks else number.period_value
            elif number.period_value is not None:
                value = number.period_value
            elif number.comma_value is not None:
                value = number.comma_value
            else:
                value = cell
            values.append(value)
        if all(isinstance(value, float) for value in values):
            return replace_unique_values(self.series, self._codes, values).astype(float), None
        strings = list(map(_format_parsed_value, self._unique_cells, values, strict=True))
        return replace_unique_values(self.series, self._codes, strings), None

    def _format_ambiguity(self, code: int) -> str:
        row_number = self.series.index[(self._codes == code).argmax()]
        return (
            f"row {row_number} of the file, holds {self._unique_cells[code]!r}, whose separator "
            "could mark decimals or thousands. Save the file without digit grouping."
        )


def _is_missing_number(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_MISSING_NUMBER_PATTERN.fullmatch(cell))


def _parse_number(text: str, decimal_mark: str) -> float | None:
    if not _NUMBER_PATTERNS[decimal_mark].fullmatch(text):
        return None
    for separator in (_GROUP_SEPARATOR_BY_DECIMAL_MARK[decimal_mark], " ", "'"):
        text = text.replace(separator, "")
    return float(text.replace(decimal_mark, "."))


def _format_parsed_value(cell: Any, value: Any) -> Any:
    """Convert `value`, which was parsed from `cell`, to a string. NaN stays NaN."""
    if isinstance(cell, str) and cell.replace(".", "", 1).isdecimal() and float(cell) == value:
        return cell  # The category codes 1.1 and 1.10 may differ.
    is_nan = value != value
    return value if is_nan else as_text(value)


def _strip_common_unit(cells: list[Any]) -> list[Any]:
    """Remove the unit or currency from `cells` if all nonmissing cells have the same one."""
    units = set()
    stripped_cells = []
    for cell in cells:
        if not isinstance(cell, str):
            return cells
        if match := _QUANTITY_PATTERN.fullmatch(cell.translate(_ASCII_TRANSLATION)):
            units.add((match["currency"], match["unit"].strip()))
            stripped_cells.append(match["number"])
        elif _is_missing_number(cell):
            stripped_cells.append(cell)
        else:
            return cells
    return stripped_cells if len(units) == 1 else cells
