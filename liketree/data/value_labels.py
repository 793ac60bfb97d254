"""Value labels: the text that SAS, Stata and SPSS display for the codes of a column."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from liketree.levels import Level


class ValueLabel(str):
    """A category label that stores its code, so that the code survives DataFrame operations."""

    code: Level


def apply_value_labels(
    series: pd.Series, labels: Mapping[Level, str], is_ordered: bool = False
) -> pd.Series:
    """Convert the codes in `series` to a categorical Series of `ValueLabel`, sorted by code.

    A code that is not in `labels` is its own label. A label of several codes gets the code as a
    suffix.
    """
    category_indices, unique_values = pd.factorize(series, sort=True)
    codes = [
        int(value) if isinstance(value, float) and value.is_integer() else value
        for value in unique_values.tolist()
    ]
    texts = [labels.get(code, str(code)) for code in codes]
    text_counts = Counter(texts)
    levels = []
    for code, text in zip(codes, texts, strict=True):
        level = ValueLabel(text if text_counts[text] == 1 else f"{text} ({code})")
        level.code = code
        levels.append(level)
    values = pd.Categorical.from_codes(category_indices, pd.Index(levels, dtype=object), is_ordered)
    return pd.Series(values, series.index, name=series.name)


def get_label_codes(series: pd.Series) -> dict[str, Level]:
    """Return each value label's code in category order, or {} if `series` has no value labels."""
    levels = series.dtype.categories if isinstance(series.dtype, pd.CategoricalDtype) else []
    if not all(isinstance(level, ValueLabel) for level in levels):
        return {}
    return {str(level): level.code for level in levels}


def label_raw_codes(
    table: pd.DataFrame, codes_by_column: Mapping[str, dict[str, Level]]
) -> pd.DataFrame:
    """Apply the training data's value labels to the columns of `table` that contain raw codes.

    `codes_by_column` maps column names to results of `get_label_codes`. `table` is not modified.
    """
    if not codes_by_column:
        return table
    table = table.copy(deep=False)
    for name, code_by_label in codes_by_column.items():
        if name not in table.columns or get_label_codes(table[name]):
            continue
        values = {str(value).removesuffix(".0") for value in table[name].dropna().unique()}
        has_only_labels = values <= code_by_label.keys()
        has_codes = not values.isdisjoint(map(str, code_by_label.values()))
        if has_codes and not has_only_labels:
            label_by_code = {code: label for label, code in code_by_label.items()}
            table[name] = apply_value_labels(table[name], label_by_code)
    return table
