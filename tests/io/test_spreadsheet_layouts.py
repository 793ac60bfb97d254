"""Tests that a CSV file or workbook gives the clean table's result or a specific error."""

import csv
import warnings
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest

import liketree
from factories import SURVIVAL_OUTCOME, make_trial

ROW_COUNT = 120
TABLE = make_trial(row_count=ROW_COUNT).round(4)
TABLE["site"] = TABLE.site.replace({"a": "Zürich", "b": "São Paulo", "c": "None"})
TABLE["sex"] = TABLE.sex.map({0: "M", 1: "F"})
TABLE["time"] = (TABLE.time * 2000).round() + 1
TABLE["cost"] = (np.random.default_rng(0).random(ROW_COUNT) * 5e6).round(2)
TABLE["smoker"] = TABLE.age.round(1) * 10 % 2 == 0
TABLE.insert(0, "id", [f"P{index:03}" for index in range(ROW_COUNT)])
TABLE.loc[5:20, "marker"] = None
CSV_TEXT = TABLE.to_csv(index=False, lineterminator="\n")
HEADER = list(TABLE)
ROWS = TABLE.astype(object).where(TABLE.notna(), None).values.tolist()
COLUMN_SUMS = [TABLE[name].sum() if TABLE[name].dtype.kind in "if" else None for name in TABLE]
MISSING_MARKERS = ["NA", "N/A", "n.a.", ".", "-", "?", "#N/A", "#NULL!", ".a", "Missing"]


def run_scan(data, **arguments):
    defaults = {"outcome": SURVIVAL_OUTCOME, "treatment": "arm", "adjust": "age", "min_leaf": 10}
    return liketree.scan(data, **defaults | arguments)


@cache
def scan_clean_table():
    return run_scan(TABLE)


def assert_matches_clean_table(path, **arguments):
    pd.testing.assert_frame_equal(run_scan(path, **arguments), scan_clean_table())


def map_cells(column_names, function, row_slice=slice(None)):
    """Return the header and rows, with `function` applied to the selected nonmissing cells."""
    rows = [list(row) for row in ROWS]
    for row in rows[row_slice]:
        for column_index in map(HEADER.index, column_names):
            if row[column_index] is not None:
                row[column_index] = function(row[column_index])
    return [HEADER, *rows]


def replace_cell(column_name, value, rows=(HEADER, *ROWS)):
    """Return a copy of `rows` with `value` in file row 32 of the column `column_name`."""
    rows = [list(row) for row in rows]
    rows[31][HEADER.index(column_name)] = value
    return rows


def fill_missing_cells(marker):
    return [HEADER, *([marker if cell is None else cell for cell in row] for row in ROWS)]


def localize_numbers(thousands_separator, decimal_mark):
    translation = str.maketrans({",": thousands_separator, ".": decimal_mark})
    return map_cells(
        ["age", "marker", "time", "cost"],
        lambda value: f"{value:,}".removesuffix(".0").translate(translation),
    )


def uppercase_name(text):
    """Convert `text` to uppercase, unless it is a single letter."""
    return text.upper() if len(text) > 1 else text


def write_workbook(directory, **rows_by_sheet):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    path = directory / "trial.xlsx"
    workbook.save(path)
    return path


@pytest.fixture(params=[",", ";", pytest.param("\t", marks=pytest.mark.slow), "xlsx"])
def write_rows(request, tmp_path):
    """Return a function that writes rows in one file format and returns the path."""

    def write_file(rows):
        if request.param == "xlsx":
            return write_workbook(tmp_path, data=rows)
        path = tmp_path / "trial.csv"
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter=request.param).writerows(rows)
        return path

    return write_file


EQUIVALENT_LAYOUTS = {
    "clean": [HEADER, *ROWS],
    "title row": [["Trial export"], [], HEADER, *ROWS],
    "metadata row": [["Study", "X1", "Date", "Monday", "By", "export", "v", "2"], HEADER, *ROWS],
    "two header rows": [["Patient"] * 6 + ["Outcome"] * 4, HEADER, *ROWS],
    "blank rows": [[], HEADER, [], *ROWS[:9], [None] * 10, [" "] * 10, *ROWS[9:], []],
    "empty columns": [[None, *row, None] for row in [HEADER, *ROWS]],
    "padded cells": map_cells(HEADER, lambda value: f" {value}\xa0"),
    "padded header": [[f" {name} " for name in HEADER], *ROWS],
    "uppercase header": [
        [name.upper() if name in ("time", "arm", "age") else name for name in HEADER],
        *ROWS,
    ],
    "decomposed accent": map_cells(["site"], lambda text: text.replace("ü", "u\u0308"), slice(40)),
    "zero-width space": map_cells(["site", "sex"], lambda text: f"{text}\u200b", slice(40)),
    "decimal commas": localize_numbers("", ","),
    "mixed decimal marks": map_cells(
        ["marker"], lambda value: str(value).replace(".", ","), slice(60)
    ),
    "thousands commas": localize_numbers(",", "."),
    "thousands periods": localize_numbers(".", ","),
    "thousands spaces": localize_numbers("\u202f", ","),
    "Unicode minus signs": map_cells(["age"], lambda value: str(value).replace("-", "−")),
    "full-width digits": map_cells(["time"], lambda value: str(value).replace("1", "１")),
    "units": map_cells(["age", "time", "marker"], lambda value: f"{value} days"),
    "currency": map_cells(["cost"], lambda value: f"${value:,}"),
}
WARNING_LAYOUTS = {
    "uppercase levels": map_cells(["site"], uppercase_name, slice(9)),
    "trailing totals": [HEADER, *ROWS, ["Total", *COLUMN_SUMS[1:]]],
    "leading totals": [HEADER, ["Total:", *COLUMN_SUMS[1:]], *ROWS],
    "total label in numeric column": [HEADER, *ROWS, [None, "Total", *COLUMN_SUMS[2:]]],
    "unlabeled sums": [HEADER, *ROWS, [], COLUMN_SUMS],
    "sum among means": [HEADER, *ROWS, [None, 0.5, 0.1, *[None] * 3, COLUMN_SUMS[6]]],
    "statistics": [HEADER, *ROWS, ["Mean", 0.5, 0.1], ["SD", 0.5, 1], ["Source: the registry"]],
    "footnotes": [HEADER, *ROWS, [], [None, "* from the registry"], [None, "** estimated"]],
    "lowercase levels": map_cells(["sex"], str.lower, slice(9)),
    "trailing period": map_cells(
        ["site"], lambda text: f"{text}." if len(text) > 1 else text, slice(9)
    ),
}
INVALID_LAYOUTS_BY_MESSAGE = {
    "'age', row 32 of the file, holds 'old'": replace_cell("age", "old"),
    "'marker', row 32 of the file, holds '<0.1'": replace_cell("marker", "<0.1"),
    "'marker', row 32 of the file, holds '#DIV/0!'": replace_cell("marker", "#DIV/0!"),
    "'cost', row 32 of the file, holds 'unknown'": replace_cell(
        "cost", "unknown", localize_numbers(".", ",")
    ),
    "'age', row 32 of the file, holds 999, .* code for missing": replace_cell("age", 999),
    "'cost', row 32 of the file, holds -9, .* code for missing": replace_cell("cost", -9),
    "'time', row 2 of the file, holds 'd'": [HEADER, [None] * 6 + ["d"], *ROWS],
    "row 11 of the file, holds 'time'": [HEADER, *ROWS[:9], HEADER, *ROWS[9:]],
    "'site', row .* spelled": replace_cell("site", "ZüRich"),
    "More than one column is named 'age'": [[name.replace("sex", "age") for name in HEADER], *ROWS],
    "Unknown column 'age'. Did you mean": [["AGE", "arm", "Age", *HEADER[3:]], *ROWS],
    "row 11 is a subtotal": [HEADER, *ROWS[:9], ["A Total", 4], *ROWS[9:], ["Grand Total", 9]],
    "no rows": [HEADER],
    "empty": [[" "]],
    "row 3 of the file, holds '1,250', .* decimals or thousands": [
        ["time", "event", "arm", "age"],
        [900, 0, 1, 3],
        ["1,250", 1, 0, 4],
    ],
}
CSV_DIALECTS = {
    "byte order mark": CSV_TEXT.encode("utf-8-sig"),
    "cp1252 with CRLF": CSV_TEXT.replace("\n", "\r\n").encode("cp1252"),
    "CR line endings": CSV_TEXT.replace("\n", "\r").encode(),
    "UTF-16 with tabs": CSV_TEXT.replace(",", "\t").encode("utf-16"),
    "pipe delimiter": CSV_TEXT.replace(",", "|").encode(),
    "space delimiter": TABLE.to_csv(index=False, sep=" ", na_rep="NA").encode(),
    "Excel sep line": f"sep=;\n{CSV_TEXT.replace(',', ';')}".encode(),
    "padded delimiter": CSV_TEXT.replace(",", " , ").encode(),
    "all quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).encode(),
    "title with line break": f'"Trial\nexport"\n{CSV_TEXT}'.encode(),
    "title with unpaired quote": f'Trial of 5" stents\n{CSV_TEXT}'.encode(),
    "trailing delimiters": CSV_TEXT.replace("\n", ",\n").replace(",\n", "\n", 1).encode(),
}


@pytest.mark.parametrize("layout", EQUIVALENT_LAYOUTS)
def test_scan_matches_clean_table_for_equivalent_layout(layout, write_rows):
    assert_matches_clean_table(write_rows(EQUIVALENT_LAYOUTS[layout]))


@pytest.mark.parametrize(
    "marker",
    [
        pytest.param(marker, marks=[] if marker in ("NA", "-", "#N/A") else [pytest.mark.slow])
        for marker in MISSING_MARKERS
    ],
)
def test_scan_matches_clean_table_for_missing_value_marker(marker, write_rows):
    assert_matches_clean_table(write_rows(fill_missing_cells(marker)))


@pytest.mark.parametrize("layout", WARNING_LAYOUTS)
def test_scan_warns_when_rows_are_dropped_or_spellings_are_unified(layout, write_rows):
    with pytest.warns(liketree.DataNotice, match="Excluded row|In column") as warning_records:
        assert_matches_clean_table(write_rows(WARNING_LAYOUTS[layout]))
    assert {record.filename for record in warning_records} == {__file__}


@pytest.mark.parametrize("expected_message", INVALID_LAYOUTS_BY_MESSAGE)
def test_scan_raises_input_error_for_invalid_or_ambiguous_layout(expected_message, write_rows):
    with pytest.raises(liketree.InputError, match=expected_message):
        run_scan(write_rows(INVALID_LAYOUTS_BY_MESSAGE[expected_message]))


def test_scan_accepts_ambiguous_column_when_unused_or_read_explicitly(write_rows):
    path = write_rows(replace_cell("cost", -9))
    assert "cost" not in run_scan(path, exclude="cost").variable.tolist()
    assert run_scan(path, split_on="sex").variable.tolist() == ["sex"]
    with pytest.warns(liketree.DataNotice, match="code for missing"):
        assert "cost" in run_scan(liketree.read(path)).variable.tolist()


@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa"],
        ["K", "k"],
        ["+", "-"],
        ["Total", "Partial"],
        ["5 mg", "10 mg"],
        ["1_2", "12_"],
        [f"{index}a" for index in range(12)],
    ],
)
def test_read_preserves_levels_that_resemble_typos_or_numbers(levels, write_rows):
    rows = [[levels[-index % len(levels)], index, 1] for index in range(13)]
    actual = liketree.read(write_rows([["kind", "y", "z"], *rows]))
    assert set(actual.kind) == set(levels)
    assert len(actual) == 13


def test_read_preserves_leading_zeros_with_as_text(write_rows):
    actual = liketree.read(write_rows([["ID", "y"], ["007", 1], [12, 2]]), as_text="id")
    assert actual.id.tolist() == ["007", "12"]


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d%b%Y", "%B %d, %Y"])
def test_scan_excludes_column_of_date_strings(date_format):
    dates = pd.date_range("2020-01-01", periods=12, freq="MS").repeat(10).strftime(date_format)
    assert run_scan(TABLE.assign(seen=dates)).attrs["not_searched"]["seen"] == "dates"


@pytest.mark.parametrize("dialect", CSV_DIALECTS)
def test_scan_matches_clean_table_for_csv_dialect(dialect, tmp_path):
    path = tmp_path / "trial.CSV"
    path.write_bytes(CSV_DIALECTS[dialect])
    assert_matches_clean_table(path)


@pytest.mark.parametrize(
    ("file_name", "content", "arguments", "expected_message"),
    [
        ("a.csv", "", {}, "empty"),
        ("a.csv", CSV_TEXT + "1,2,3,4,5,6,7,8,9,10,11\n", {}, "line 122"),
        ("a.csv", CSV_TEXT.replace("id,", "", 1), {}, "row 2 has more cells than the header"),
        ("a.csv", "time;event;arm;age\n900;0;1;1\n1.250;1;0;1\n", {}, "row 3.*decimals or thou"),
        ("a.csv", CSV_TEXT.replace("P01", '"P01'), {}, "quotation mark in row 12"),
        ("a.csv", "\x00\x01\x02\x03" * 50, {}, "looks binary.*Specify its encoding"),
        ("a.csv", CSV_TEXT, {"encoding": "ascii"}, "Specify its encoding"),
        ("a.csv", CSV_TEXT, {"encoding": "nonexistent"}, "unknown encoding"),
        ("a.csv", CSV_TEXT, {"sheet": "data"}, "sheet applies only"),
        ("a.xlsx", CSV_TEXT, {}, "If it is text, use the extension .csv"),
        ("a.xlsx", CSV_TEXT, {"encoding": "utf-8"}, "applies only to a text"),
        ("a.rds", CSV_TEXT, {}, "extension must be one of"),
    ],
    ids=[
        "empty",
        "long last row",
        "short header",
        "ambiguous period",
        "stray quotes",
        "binary content",
        "wrong encoding",
        "unknown encoding",
        "sheet for csv",
        "text as xlsx",
        "encoding for xlsx",
        "unknown extension",
    ],
)
def test_scan_raises_input_error_for_unreadable_file(
    file_name, content, arguments, expected_message, tmp_path
):
    path = tmp_path / file_name
    path.write_text(content, encoding="utf-8")
    with pytest.raises(liketree.InputError, match=expected_message):
        run_scan(path, **arguments)


@pytest.mark.parametrize(
    "content",
    ["a,b,c\n1,the 'x' arm,2\n2,a 'y' arm,3\n", "a;b;c\n1;2\n1;2;3\n4;5\n"],
    ids=["single-quoted words", "short rows"],
)
def test_read_detects_delimiter_for_irregular_rows(content, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(content)
    assert list(liketree.read(path)) == ["a", "b", "c"]


def test_read_decodes_utf8_when_first_non_ascii_character_is_late(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("site,y\n" + "Bern,1\n" * 50_000 + "Zürich,1\n", "utf-8")
    assert liketree.read(path).site.iloc[-1] == "Zürich"


def test_read_warns_about_uncommon_encoding_unless_specified(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("город,y\n" + "Москва,1\nКазань,2\n" * 50, "cp1251")
    with pytest.warns(liketree.DataNotice, match="read as Windows-1251"):
        actual = liketree.read(path)
    assert actual.equals(liketree.read(path, encoding="cp1251"))


@pytest.mark.parametrize(
    ("delimiter", "decimal_mark"), [pytest.param(",", ".", marks=pytest.mark.slow), (";", ",")]
)
def test_read_accepts_row_longer_than_csv_field_size_limit(delimiter, decimal_mark, tmp_path):
    expected = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 8000))).add_prefix("gene")
    expected.to_csv(tmp_path / "wide.csv", index=False, sep=delimiter, decimal=decimal_mark)
    np.testing.assert_array_equal(liketree.read(tmp_path / "wide.csv"), expected)


def test_scan_selects_only_sheet_with_required_columns(tmp_path):
    notes = [["column", "meaning"], ["time", "days"], ["arm", "drug"]]
    path = write_workbook(tmp_path, notes=notes, data=[HEADER, *ROWS], empty=[])
    assert_matches_clean_table(path)


def test_sheet_argument_is_required_when_several_sheets_match(tmp_path):
    rows = [HEADER, *ROWS]
    path = write_workbook(tmp_path, pilot=rows[:60], Main=rows)
    for sheet in ("Main", "main", 1):
        assert_matches_clean_table(path, sheet=sheet)
    with pytest.raises(liketree.InputError, match="any of the sheets 'pilot', 'Main'"):
        run_scan(path)
    with pytest.raises(liketree.InputError, match="Did you mean 'Main'"):
        run_scan(path, sheet="Mian")
    tree = liketree.fit(
        path, outcome=SURVIVAL_OUTCOME, adjust="age", sheet="Main", selection="none"
    )
    assert tree.predict(path, sheet="pilot").tolist() == tree.predict(TABLE[:59]).tolist()


def test_read_fills_vertically_merged_cells(tmp_path):
    path = write_workbook(tmp_path, data=[["site", "y"], ["A", 1], [None, 2]])
    workbook = openpyxl.load_workbook(path)
    workbook.active.merge_cells("A2:A3")
    workbook.save(path)
    assert liketree.read(path).site.tolist() == ["A", "A"]


def test_apply_ignores_case_of_header_and_levels(write_rows):
    tree = liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, split_on="site", selection="none")
    _, *rows = map_cells(["site"], uppercase_name)
    with warnings.catch_warnings(action="error"):
        actual = tree.apply(write_rows([[name.title() for name in HEADER], *rows]))
    assert actual.tolist() == tree.apply(TABLE).tolist()
