"""Plain-text tables with aligned columns."""

import math
from collections.abc import Callable

import pandas as pd

from liketree.reporting.genotypes import LOCUS_COLUMNS
from liketree.reporting.value_format import escape_control_characters, format_number

_SPLIT_DETAIL_COLUMNS = ["variable", "threshold", "left_levels", "missing", "coef"]
_STATISTIC_COLUMNS = ["lrt", "wald", "score"]


def format_scan_table(table: pd.DataFrame) -> str:
    """Format the table that `scan` returns."""
    if table.empty:
        return "No variable has an admissible split."
    rows = [["best split", "n_left", *_STATISTIC_COLUMNS, "df", "coef"]]
    for row in table.itertuples():
        coef = "-" if row.coef is None else ", ".join(map(format_number, row.coef))
        statistics = [
            _format_cell(float(value), "{:.2f}".format) for value in (row.lrt, row.wald, row.score)
        ]
        rows.append([row.left_if, str(row.n_left), *statistics, format_number(row.df), coef])
    if "merit" in table:
        adjusted_statistics = ["merit", *map("{:.2f}".format, table["merit"])]
        rows = [[*row, cell] for row, cell in zip(rows, adjusted_statistics, strict=True)]
    return align_columns(rows)


def format_screen_table(table: pd.DataFrame) -> str:
    """Format the main columns of the table that `screen` returns."""
    hidden_columns = ["estimate", "sd"]
    hidden_columns += [
        name for name in table if name.endswith(("lower", "upper")) or name in LOCUS_COLUMNS
    ]
    if not table["note"].ne("").any():
        hidden_columns.append("note")
    return _format_dataframe(table.drop(columns=hidden_columns), format_number)


def format_simulation_table(table: pd.DataFrame, rates: list[str], accuracies: list[str]) -> str:
    """Format the `rates` and the `accuracies` columns of `simulate` as two tables."""
    key_columns = table.loc[:, :"replicates"].astype(str)
    blocks = []
    for names, template in [(rates, "{:.1%} ({:.1%})"), (accuracies, "{:.3f} ({:.3f})")]:
        metric_columns = {
            name: _format_metric(table, name, template)
            for name in names
            if table[name].notna().any()
        }
        if metric_columns:
            blocks.append(_format_dataframe(key_columns.assign(**metric_columns), format_number))
    return "\n\n".join([*blocks, "Monte Carlo standard errors are in parentheses."])


def format_table(table: pd.DataFrame) -> str:
    """Format one of a tree's tables. A split is represented by its condition alone."""
    if "left_if" in table:
        hidden_columns = ["left_if", *_SPLIT_DETAIL_COLUMNS, *_STATISTIC_COLUMNS]
        table = table[["left_if", *table.columns.drop(hidden_columns, errors="ignore")]]
    return _format_dataframe(table.dropna(axis=1, how="all"), "{:.4g}".format)


def align_columns(rows: list[list[str]]) -> str:
    """Align `rows` by display width, with the first column on the left and the others right."""
    from prettytable import PrettyTable  # slow to import, and only text output needs it

    table = PrettyTable(header=False, border=False)
    table.add_rows([[escape_control_characters(cell) for cell in row] for row in rows])
    table.align = "r"
    table.align[table.field_names[0]] = "l"
    text = table.get_string(left_padding_width=0, right_padding_width=2)
    return "\n".join(line.rstrip() for line in text.split("\n"))


def _format_metric(table: pd.DataFrame, name: str, template: str) -> list[str]:
    """Format the column `name` with its standard errors. A dash is as wide as the NaN it hides."""
    cells = [template.format(*pair) for pair in table[[name, f"{name}_se"]].to_numpy()]
    return [cell.replace("nan%", "   -").replace("nan", "  -") for cell in cells]


def _format_dataframe(table: pd.DataFrame, format_float: Callable[[float], str]) -> str:
    rows = [
        [_format_cell(value, format_float) for value in row]
        for row in table.itertuples(index=False)
    ]
    return align_columns([list(table.columns), *rows]) if rows else "None."


def _format_cell(value: object, format_float: Callable[[float], str]) -> str:
    if not isinstance(value, float):
        return str(value)
    return "-" if math.isnan(value) else format_float(value)
