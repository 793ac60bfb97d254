"""Detection of identifier, date and free-text columns, which are not searched by default."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from liketree.data.bitset_variables import MAX_BITSET_CARDINALITY
from liketree.data.columns import is_numeric_dtype, is_temporal_dtype, normalize_level
from liketree.data.variables import SplitVariables
from liketree.numerics import Array

_IDENTIFIER_NAME_PATTERN = re.compile(
    r"(.*[^a-z])?(id|pid|uid|mrn|u?subj(ect)?(id)?|pat(ient)?.?(id|no|nr|num(ber)?)?)"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_PATTERN = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d\d(\d\d)?|{_MONTH} \d\d?, \d{{4}})([ T:]\d\d?:.*)?",
    re.IGNORECASE,
)
_DATE_SAMPLE_SIZE = 100
_IDENTIFIER_SAMPLE_SIZE = 24


def find_excluded_columns(table: pd.DataFrame, names: Iterable[str]) -> dict[str, str]:
    """Return the reason for each column in `names` that holds identifiers, dates or free text."""
    reasons = {name: _find_exclusion_reason(table[name], name) for name in names}
    return {name: reason for name, reason in reasons.items() if reason}


def find_possible_identifiers(variables: SplitVariables) -> list[str]:
    """Return the numeric `variables` that might be identifiers, without rereading the table."""
    return [
        variables.names[index]
        for index, values in variables.dense.items()
        if index not in variables.factors
        and (_is_identifier_name(variables.names[index]) or _has_unique_integer_prefix(values))
    ]


def _is_identifier_name(name: str) -> bool:
    return _IDENTIFIER_NAME_PATTERN.fullmatch(name.lower()) is not None


def _has_unique_integer_prefix(values: Array) -> bool:
    prefix = values[:_IDENTIFIER_SAMPLE_SIZE]
    observed = prefix[~np.isnan(prefix)].tolist()
    return all(map(float.is_integer, observed)) and len(set(observed)) == len(observed)


def _list_unique_strings(series: pd.Series) -> list[str]:
    # An object column can hold lists, which `unique` cannot hash.
    values = series if series.dtype == object else series.unique()
    return list(dict.fromkeys(map(str, values.tolist())))


def _find_exclusion_reason(series: pd.Series, name: str) -> str | None:
    if is_temporal_dtype(series.dtype):
        return "dates"
    has_identifier_name = _is_identifier_name(name)
    if series.dtype.kind == "f" and not has_identifier_name:
        return None
    observed = series.dropna()
    row_count = len(observed)
    is_numeric = is_numeric_dtype(series.dtype)
    unique_values = observed.unique() if is_numeric else _list_unique_strings(observed)
    date_sample = unique_values[:_DATE_SAMPLE_SIZE]
    if row_count and not is_numeric and all(map(_DATE_PATTERN.fullmatch, date_sample)):
        return "dates"
    max_cardinality = row_count / 5 if has_identifier_name else row_count / 2
    if len(unique_values) <= max(MAX_BITSET_CARDINALITY, max_cardinality):
        return None
    if has_identifier_name:
        return "an identifier"
    if not is_numeric:
        is_string = [isinstance(normalize_level(value), str) for value in unique_values]
        return "free text or an identifier" if np.mean(is_string) > 0.5 else None
    # Integer measurements this dense are all distinct with probability below exp(-10).
    value_range = float(observed.max()) - float(observed.min())
    is_serial_number = len(unique_values) == row_count and row_count**2 > 20 * value_range
    return "an identifier" if is_serial_number else None
