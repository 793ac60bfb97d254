"""Detection of sentinel numbers, such as 999 or -9, that may denote missing values."""

import pandas as pd

_POSITIVE_CODES = [99, 999, 9999, 99999, 999999]
_NEGATIVE_CODES = [-9, -99, -999, -9999, -99999]
_MIN_OTHER_VALUE_COUNT = 10
_WIDE_TABLE_COLUMN_COUNT = 200


def find_missing_value_codes(frame: pd.DataFrame) -> dict[str, str]:
    """Return an ambiguity message for each column whose extreme value is an outlying sentinel."""
    numeric_frame = frame.select_dtypes("number")
    # Among thousands of columns of counts, a single 99 occurs by chance.
    min_code_count = 2 if numeric_frame.shape[1] > _WIDE_TABLE_COLUMN_COUNT else 1
    ambiguities = {}
    for codes, extremes in [
        (_POSITIVE_CODES, numeric_frame.max()),
        (_NEGATIVE_CODES, numeric_frame.min()),
    ]:
        for name, code in extremes[extremes.isin(codes)].items():
            is_code = numeric_frame[name] == code
            other_values = numeric_frame[name][~is_code].dropna()
            is_outlier = abs(code) > 5 * other_values.abs().max() or code < 0 <= other_values.min()
            if (
                is_outlier
                and len(other_values) >= _MIN_OTHER_VALUE_COUNT
                and is_code.sum() >= min_code_count
            ):
                ambiguities[name] = format_missing_code_message(is_code, code)
    return ambiguities


def format_missing_code_message(is_code: pd.Series, code: float, label: str | None = None) -> str:
    """Format the ambiguity message for `code`, citing the first row where `is_code` is true."""
    value = f"{code:g} ({label!r})" if label else f"{code:g}"
    return (
        f"row {is_code.idxmax()} of the file, holds {value}, which looks like a code for missing "
        "values. If so, clear those cells. If not, list the column in categorical, or pass "
        "liketree.read(path) as the data."
    )
