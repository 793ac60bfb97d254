"""Tests of DataFrame input and of the Parquet, SAS, Stata and SPSS readers."""

import sys
from decimal import Decimal
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import liketree
from factories import SURVIVAL_OUTCOME, assert_same_splits, make_trial

GRADES = ["low", "mid", "high"]
SITE_LABELS = {1: "Oslo", 2: "Bern", 3: "Genève", 4: "Lyon"}
VALUE_LABELS = {
    "arm": {0: "Placebo", 1: "Drug"},
    "event": {0: "Censored", 1: "Died"},
    "site": SITE_LABELS,
}
VARIABLE_LABELS = {"marker": "Tumor marker", "time": "Years to death", "age": "Age at entry"}

CODED_TABLE = make_trial(interaction=2).round(4)
CODED_TABLE["site"] = CODED_TABLE.site.map(dict(zip("abcd", SITE_LABELS, strict=True)))
CODED_TABLE["grade"] = np.digitize(CODED_TABLE.time.rank() + 150 * CODED_TABLE.age, [100, 200])
CODED_TABLE.loc[5:20, "marker"] = np.nan
TABLE = CODED_TABLE.assign(
    site=CODED_TABLE.site.map(SITE_LABELS).mask(CODED_TABLE.index % 17 == 0),
    grade=pd.Categorical.from_codes(CODED_TABLE.grade, GRADES, ordered=True),
    sex=CODED_TABLE.sex == 1,
)
READSTAT_WRITERS = {
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "sas7bdat": pyreadstat.write_sas7bdat,
}
ALL_WRITERS = READSTAT_WRITERS | {"parquet": pd.DataFrame.to_parquet, "xlsx": pd.DataFrame.to_excel}


def run_scan(data, **arguments):
    return liketree.scan(data, outcome=SURVIVAL_OUTCOME, treatment="arm", adjust="sex", **arguments)


def fit_tree(data, **arguments):
    defaults = {
        "outcome": SURVIVAL_OUTCOME,
        "treatment": "arm",
        "adjust": "age",
        "selection": "none",
        "max_splits": 5,
    }
    return liketree.fit(data, **defaults | arguments)


@cache
def fit_reference_tree():
    return fit_tree(TABLE)


def write_table(directory, suffix="sav", table=CODED_TABLE, **metadata):
    path = directory / f"trial.{suffix}"
    ALL_WRITERS[suffix](table, path, **metadata)
    return path


def to_polars(table):
    columns = {
        name: series.astype(object).where(series.notna(), None).tolist()
        for name, series in table.items()
    }
    return pl.DataFrame(columns).cast({"grade": pl.Enum(GRADES)})


FRAMES_BY_DTYPE = {
    "nullable": TABLE.convert_dtypes(),
    "arrow": TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "python strings": TABLE.astype({"site": "string[python]"}),
    "categorical": TABLE.astype({"site": "category", "arm": "category", "event": "category"}),
    "objects": TABLE.astype(dict.fromkeys(TABLE.columns.drop("grade"), object)),
    "bytes": TABLE.assign(site=TABLE.site.str.encode("utf-8")),
    "decimals": TABLE.assign(age=[Decimal(str(age)) for age in TABLE.age]),
    "sparse": TABLE.astype({"marker": "Sparse[float]"}),
    "polars": to_polars(TABLE),
    "polars categorical": to_polars(TABLE).cast({"site": pl.Categorical, "event": pl.Boolean}),
}


@pytest.mark.parametrize("dtype_name", FRAMES_BY_DTYPE)
def test_scan_and_apply_match_default_dtypes_for_other_dtypes(dtype_name):
    frame = FRAMES_BY_DTYPE[dtype_name]
    pd.testing.assert_frame_equal(run_scan(frame), run_scan(TABLE))
    tree = fit_reference_tree()
    assert tree.apply(frame).tolist() == tree.apply(TABLE).tolist()


def test_scan_keeps_boolean_levels_with_missing_values():
    table = TABLE.assign(flag=TABLE.sex.astype("boolean").mask(TABLE.index % 9 == 0))
    for data in (table, to_polars(table), table.astype({"flag": object})):
        assert str(run_scan(data, split_on="flag").left_levels[0]) == "[False, True]"


def test_fit_and_predict_do_not_mutate_dataframe():
    table = TABLE.copy()
    table.attrs["variable_labels"] = VARIABLE_LABELS
    liketree.fit(table, outcome=SURVIVAL_OUTCOME, adjust="age").predict(table.dropna())
    pd.testing.assert_frame_equal(table, TABLE)
    assert table.attrs == {"variable_labels": VARIABLE_LABELS}


def test_parquet_reader_preserves_dtypes_and_named_index(tmp_path):
    TABLE.set_index("age").to_parquet(tmp_path / "pandas.parquet")
    to_polars(TABLE).write_parquet(tmp_path / "polars.parquet")
    expected = run_scan(TABLE)
    for library in ("pandas", "polars"):
        pd.testing.assert_frame_equal(run_scan(tmp_path / f"{library}.parquet"), expected)


@pytest.mark.parametrize(
    "suffix",
    [
        "sav",
        "xpt",
        pytest.param("dta", marks=pytest.mark.slow),
        pytest.param("sas7bdat", marks=pytest.mark.slow),
    ],
)
def test_variable_labels_are_display_names(suffix, tmp_path):
    table = CODED_TABLE.assign(site=TABLE.site.fillna(""))
    path = write_table(tmp_path, suffix, table, column_labels=VARIABLE_LABELS)
    tree = fit_tree(path)
    assert_same_splits(tree, fit_tree(CODED_TABLE.assign(site=TABLE.site)))
    tree.save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    assert "marker: Tumor marker" in " ".join(str(loaded_tree).split())
    assert "adjusted for Age at entry" in loaded_tree.methods()
    markdown = loaded_tree.to_markdown(labels={"age": "age"})
    assert "Tumor marker" in markdown
    assert "Age at entry" not in markdown
    assert str(fit_tree(liketree.read(path).query("time > -1"))) == str(tree)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_become_levels_in_code_order(suffix, tmp_path):
    path = write_table(tmp_path, suffix, variable_value_labels=VALUE_LABELS)
    labeled_tree = fit_tree(path, split_on="site")
    coded_tree = fit_tree(CODED_TABLE, split_on="site", categorical="site")
    assert_same_splits(labeled_tree, coded_tree, ignored_columns=["left_if"])
    expected_levels = [SITE_LABELS[code] for code in coded_tree.splits().left_levels[0]]
    assert labeled_tree.splits().left_levels[0] == expected_levels
    assert set(labeled_tree.effects().contrast) == {"Drug vs Placebo"}

    labeled_tree.save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    expected_predictions = coded_tree.predict(CODED_TABLE).to_numpy()
    for tree, data in [(loaded_tree, CODED_TABLE), (loaded_tree, path), (coded_tree, path)]:
        np.testing.assert_allclose(tree.predict(data), expected_predictions)
        assert tree.risk(data) == pytest.approx(coded_tree.risk(CODED_TABLE))
    first_leaf_rows = liketree.read(path).query(labeled_tree.rules().iloc[0])
    assert len(first_leaf_rows) == labeled_tree.leaves().n[0]


def test_level_arguments_accept_label_or_code(tmp_path):
    path = write_table(tmp_path, variable_value_labels=VALUE_LABELS)
    expected = fit_tree(
        path, reference="Drug", event_value="Died", where={"site": ["Oslo", "Bern"]}
    )
    actual = fit_tree(path, reference=1, event_value=1, where={"site": [1, 2]})
    assert str(actual) == str(expected)
    assert set(expected.effects().contrast) == {"Placebo vs Drug"}
    markdown = expected.to_markdown(labels={"arm": {"levels": {0: "Sham", "Drug": "Real"}}})
    assert "Sham vs Real" in markdown


@pytest.mark.parametrize(
    "labels", [{0: "Event", 1: "Censored"}, {0: "Dead", 1: "Alive"}, {0: "Relapse", 1: "Well"}]
)
def test_event_coding_is_not_inferred_when_label_zero_denotes_event(labels, tmp_path):
    table = CODED_TABLE.eval("event = 1 - event")
    path = write_table(tmp_path, table=table, variable_value_labels={"event": labels})
    with pytest.raises(liketree.InputError, match=f"{labels[0]!r}, {labels[1]!r}"):
        fit_tree(path)
    assert_same_splits(fit_tree(path, event_value=labels[0]), fit_tree(CODED_TABLE))


def test_spss_ordinal_variable_is_ordered_and_uses_codes_as_outcome(tmp_path):
    path = write_table(
        tmp_path,
        variable_measure={"grade": "ordinal"},
        variable_value_labels={"grade": dict(enumerate(GRADES))},
    )
    pd.testing.assert_frame_equal(
        run_scan(path, split_on="grade"), run_scan(TABLE, split_on="grade")
    )
    arguments = {"likelihood": "gaussian", "outcome": "grade"}
    assert_same_splits(fit_tree(path, **arguments), fit_tree(CODED_TABLE, **arguments))


def test_numeric_value_labels_become_numbers(tmp_path):
    table = CODED_TABLE.astype({"site": "category"})
    string_sites = table.site.cat.rename_categories(str)
    table.assign(site=string_sites).to_stata(tmp_path / "trial.dta", write_index=False)
    pd.testing.assert_frame_equal(run_scan(tmp_path / "trial.dta"), run_scan(table))


@pytest.mark.parametrize(
    "metadata",
    [
        {"missing_ranges": {"marker": [97]}},
        {"variable_value_labels": {"marker": {97: "Not measured"}}},
    ],
)
def test_code_is_missing_when_declared_or_labeled_as_missing(metadata, tmp_path):
    path = write_table(tmp_path, table=CODED_TABLE.fillna({"marker": 97}), **metadata)
    assert_same_splits(fit_tree(path), fit_tree(CODED_TABLE))


def test_fit_raises_input_error_for_outlying_code_with_unrecognized_label(tmp_path):
    table = CODED_TABLE.fillna({"marker": 97})
    path = write_table(tmp_path, table=table, variable_value_labels={"marker": {97: "fehlt"}})
    with pytest.raises(liketree.InputError, match=r"row 6 of the file, holds 97 \('fehlt'\)"):
        fit_tree(path)


def test_sas_reader_uses_value_labels_from_catalog_in_same_directory(tmp_path, monkeypatch):
    path = write_table(tmp_path, "sas7bdat", variable_format={"arm": "ARMF"})
    (tmp_path / "formats.sas7bcat").write_bytes(b"invalid catalog")
    with pytest.warns(liketree.DataNotice, match="formats.sas7bcat could not be read"):
        assert liketree.read(path).arm.dtype == float
    # No library writes SAS catalogs, so a valid one is mocked.
    catalog = SimpleNamespace(value_labels={"ARMF": {0.0: "Placebo", 1.0: "Drug"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, catalog))
    assert set(fit_tree(path).effects().contrast) == {"Drug vs Placebo"}


@pytest.mark.parametrize("suffix", ALL_WRITERS)
@pytest.mark.parametrize("retained_fraction", [0.002, 0.51, 0.9])
def test_read_raises_input_error_for_truncated_file(suffix, retained_fraction, tmp_path):
    path = write_table(tmp_path, suffix)
    content = path.read_bytes()
    path.write_bytes(content[: int(retained_fraction * len(content))])
    with pytest.raises(liketree.InputError, match=r"not a valid|is truncated"):
        liketree.read(path)


def test_read_raises_input_error_for_transport_file_with_two_data_sets(tmp_path):
    path = write_table(tmp_path, "xpt")
    content = path.read_bytes()
    library_header_length = 240
    path.write_bytes(content + content[library_header_length:])
    with pytest.raises(liketree.InputError, match="2 data sets"):
        liketree.read(path)


@pytest.mark.parametrize(
    ("suffix", "module", "extra"),
    [
        ("xpt", "pyreadstat", "sas"),
        ("dta", "pyreadstat", "stata"),
        ("sav", "pyreadstat", "spss"),
        ("parquet", "pyarrow", "parquet"),
    ],
)
def test_read_names_extra_when_library_is_missing(suffix, module, extra, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    path = tmp_path / f"trial.{suffix}"
    path.write_text("placeholder")
    with pytest.raises(liketree.InputError, match=rf"pip install 'liketree\[{extra}\]'"):
        liketree.read(path)
