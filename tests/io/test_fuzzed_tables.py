"""Fuzz tests: any table, file or argument gives a valid result or raises `InputError`."""

import datetime
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import SURVIVAL_OUTCOME, list_seeds, make_trial

pytestmark = pytest.mark.filterwarnings("ignore::liketree.DataNotice")

TABLE = make_trial(row_count=60).round(2)
STRINGS = [
    "", " ", "NA", "-", ".", ",", "1,5", "1.250", "1,250", "1 000", "1e999", "-0", "inf", "nan",
    "yes", "TRUE", "Total", '"', "a;b", "\t", "\n", "\x00", "١٢", "²", "12 kg", "$1", "9" * 400,
    "2020-01-01", "1_0", "0x1F", "İ", "999", "=A1", "\ufeff", "time", "age",
]  # fmt: skip
CELL_VALUES = [
    *STRINGS, None, np.nan, pd.NA, pd.NaT, True, 1, 2.5, 10**400, -np.inf, 1e308, 1j, b"\xff",
    "\ud800", Decimal("1.5"), Decimal("NaN"), Fraction(1, 3), datetime.date(2020, 1, 1), (1, 2),
    [1], {}, pd.Timedelta(1, "D"), pd.Interval(0, 1), np.float32(0.1), np.uint64(2**63),
    np.array([1, 2]),
]  # fmt: skip
DTYPES = [
    object, "category", "string", "Float64", "Int8", "boolean", "float16", "float32", "uint64",
    "complex128", "datetime64[s]", "timedelta64[s]", "Sparse[float]", "double[pyarrow]", "bytes",
]  # fmt: skip
ARGUMENT_VALUES = [
    None, True, -1, 0, 1.5, np.nan, 10**30, "", "age", b"age", [], [None], {}, {"a": 1},
    np.array([1, 2]), pd.Series(["age"]), object(), [["age"]], {"age": None},
]  # fmt: skip
# (thousands separator, decimal mark)
NUMBER_FORMATS = [("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]


def choose_option(rng, options):
    """Return a random element of `options`, without the array conversion of `rng.choice`."""
    return options[rng.integers(len(options))]


def draw_fit_arguments(rng):
    return {
        "outcome": SURVIVAL_OUTCOME,
        "treatment": choose_option(rng, [None, "arm"]),
        "adjust": choose_option(rng, [[], ["age"], ["site"]]),
        "strata": choose_option(rng, [None, None, "sex"]),
        "categorical": choose_option(rng, [[], [], ["marker"]]),
        "min_leaf": 5,
        "selection": "none",
        "max_splits": 2,
    }


def assert_valid_tree_or_input_error(data, rng, output_directory):
    try:
        tree = liketree.fit(data, **draw_fit_arguments(rng))
    except liketree.InputError:
        return
    assert np.isfinite(tree.splits().statistic).all()
    with suppress(liketree.InputError):
        assert set(tree.apply(data)) == set(tree.leaves().node)
        assert len(tree.predict(data)) >= tree.leaves().n.sum()
    path = output_directory / "tree.json"
    with suppress(liketree.InputError):
        tree.save(path)
    if path.exists():
        assert str(liketree.load(path)) == str(tree)


@pytest.mark.parametrize("seed", list_seeds(200, 40))
def test_fit_raises_only_input_error_for_fuzzed_dataframe(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table = TABLE.copy()
    column_name = choose_option(rng, list(table))
    values = np.empty(len(table), object)
    values[:] = table[column_name].tolist()
    replacements = [choose_option(rng, CELL_VALUES) for _ in range(rng.integers(1, 4))]
    is_replaced = rng.random(len(table)) < choose_option(rng, [0, 0.03, 0.5, 1])
    for row_index in np.flatnonzero(is_replaced):
        values[row_index] = choose_option(rng, replacements)
    table[column_name] = pd.Series(values, dtype=object)
    with suppress(Exception):  # Most values cannot be cast to most dtypes.
        table[column_name] = table[column_name].astype(choose_option(rng, DTYPES))
    assert_valid_tree_or_input_error(table, rng, tmp_path)


@pytest.mark.parametrize("seed", list_seeds(200, 40))
def test_fit_raises_only_input_error_for_fuzzed_file(seed, tmp_path):
    rng = np.random.default_rng(seed)
    row_count = choose_option(rng, [1, 2, 4, 61, 61, 61])
    rows = [list(TABLE), *TABLE.astype(str).values.tolist()][:row_count]
    column_index = rng.integers(len(rows[0]))
    replacements = [choose_option(rng, STRINGS) for _ in range(3)]
    start = choose_option(rng, [0, 1, 1, -1])
    step = choose_option(rng, [1, 2, 50])
    for row in rows[start::step]:
        row[column_index] = choose_option(rng, replacements)
    path = tmp_path / choose_option(rng, ["trial.csv"] * 4 + ["trial.xlsx"])
    if path.suffix == ".csv":
        delimiter = choose_option(rng, ",;\t")
        encoding = choose_option(rng, ["utf-8", "utf-16", "cp1252"])
        path.write_bytes("\n".join(map(delimiter.join, rows)).encode(encoding, "replace"))
    else:
        sheet = pd.DataFrame(rows).map(lambda cell: cell.strip("\x00"))
        sheet.to_excel(path, header=False, index=False)
    assert_valid_tree_or_input_error(path, rng, tmp_path)


@pytest.mark.parametrize("seed", list_seeds(100, 25))
def test_read_parses_number_exactly_or_keeps_text_for_any_locale_format(seed, tmp_path):
    rng = np.random.default_rng(seed)
    decimal_counts = rng.integers(5, size=3).tolist()
    row_count = choose_option(rng, [2, 30])
    values = rng.normal(size=(row_count, 3)) * 10.0 ** rng.integers(8, size=3)
    thousands_separator, decimal_mark = choose_option(rng, NUMBER_FORMATS)
    us_formatted = pd.DataFrame(
        {
            f"x{index}": [f"{value:,.{decimal_count}f}" for value in values[:, index]]
            for index, decimal_count in enumerate(decimal_counts)
        }
    )
    translation = str.maketrans({",": thousands_separator, ".": decimal_mark})
    localized = us_formatted.map(lambda text: text.translate(translation))
    delimiter = ";" if decimal_mark == "," else choose_option(rng, ",;\t")
    localized.to_csv(tmp_path / "numbers.csv", index=False, sep=delimiter)
    for name, actual in liketree.read(tmp_path / "numbers.csv").items():
        expected = [float(text.replace(",", "")) for text in us_formatted[name]]
        is_unparsed = actual.tolist() == localized[name].tolist()
        assert is_unparsed or actual.tolist() == expected


@pytest.mark.parametrize(
    ("function_name", "extra_arguments"),
    [
        pytest.param("fit", {"selection": "none", "max_splits": 1}, marks=pytest.mark.slow),
        pytest.param("scan", {}),
        pytest.param("screen", {}, marks=pytest.mark.slow),
        pytest.param("regress", {"covariates": "age"}),
    ],
    ids=["fit", "scan", "screen", "regress"],
)
def test_function_raises_only_input_error_for_fuzzed_argument(function_name, extra_arguments):
    function = getattr(liketree, function_name)
    valid_arguments = {"data": TABLE, "outcome": SURVIVAL_OUTCOME} | extra_arguments
    error_count = 0
    for parameter_name in function.__annotations__.keys() - {"return"}:
        for value in ARGUMENT_VALUES:
            try:
                function(**valid_arguments | {parameter_name: value})
            except liketree.InputError:
                error_count += 1
    assert error_count > 200
