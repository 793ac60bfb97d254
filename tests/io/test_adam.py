"""Tests of ADaM time-to-event tables and of row selection with `where`."""

import pyreadstat
import pytest
from click.testing import CliRunner

import liketree
from factories import assert_same_splits
from liketree.cli import main

ADTTE = liketree.datasets.load("adtte")
OVERALL_SURVIVAL = ADTTE[ADTTE.PARAMCD == "OS"]
OUTCOME_ARGUMENTS = {"outcome": {"time": "AVAL", "event": "CNSR"}, "event_value": 0}
FIT_ARGUMENTS = OUTCOME_ARGUMENTS | {
    "treatment": "TRTP",
    "reference": "Obs",
    "rule": "prognostic",
    "selection": "none",
    "max_splits": 2,
}


def test_adtte_dataset_matches_colon_dataset():
    expected = liketree.datasets.load("colon").set_index("id")
    patient_ids = OVERALL_SURVIVAL.USUBJID.str[-3:].astype(int)
    actual = OVERALL_SURVIVAL.set_index(patient_ids).loc[expected.index]
    assert (
        actual[["AVAL", "TRTP", "NODES"]].values.tolist()
        == expected[["time", "rx", "nodes"]].values.tolist()
    )
    assert (1 - expected.status == actual.CNSR).all()


def test_fit_and_risk_require_where_for_several_endpoints():
    with pytest.raises(liketree.InputError, match="several endpoints in 'PARAMCD'"):
        liketree.fit(ADTTE, **FIT_ARGUMENTS)
    tree = liketree.fit(ADTTE, **FIT_ARGUMENTS, where={"PARAMCD": "OS"})
    assert_same_splits(tree, liketree.fit(OVERALL_SURVIVAL, **FIT_ARGUMENTS))
    assert "929 excluded (929 for PARAMCD other than OS)" in " ".join(str(tree).split())
    with pytest.raises(liketree.InputError, match="several endpoints"):
        tree.risk(ADTTE)
    assert tree.risk(ADTTE, where={"PARAMCD": "OS"}) == tree.risk(OVERALL_SURVIVAL)


def test_fit_excludes_outcome_columns_and_duplicate_treatment_columns():
    table = OVERALL_SURVIVAL.assign(TRTA=OVERALL_SURVIVAL.TRTP, ADY=OVERALL_SURVIVAL.AVAL)
    tree = liketree.fit(table, **FIT_ARGUMENTS)
    assert tree.splits().variable[0] == "NODES"
    expected = "EVNTDESC (about the outcome), TRTA (the treatment again), ADY (about the outcome)"
    assert expected in " ".join(str(tree).split())


@pytest.mark.parametrize(
    ("function_name", "arguments"),
    [("regress", {"covariates": "AGE"}), ("screen", {}), ("scan", {})],
)
def test_where_skips_validation_of_excluded_rows(function_name, arguments):
    function = getattr(liketree, function_name)
    table = ADTTE.assign(AVAL=ADTTE.AVAL.where(ADTTE.PARAMCD == "OS", -1))
    with pytest.warns(liketree.DataNotice, match="PARAMCD other than OS"):
        actual = function(table, **OUTCOME_ARGUMENTS, **arguments, where={"PARAMCD": "OS"})
    assert actual.equals(function(OVERALL_SURVIVAL, **OUTCOME_ARGUMENTS, **arguments))


@pytest.mark.parametrize(
    ("where", "expected_message"),
    [
        ({"PARAMCD": "RECURR"}, "Did you mean 'RECUR'"),
        ({"PARAMC": "OS"}, "Did you mean 'PARAMCD'"),
        ({"PARAMCD": []}, "must be a dict"),
        ("PARAMCD == 'OS'", "must be a dict"),
    ],
)
def test_fit_raises_input_error_for_invalid_where(where, expected_message):
    with pytest.raises(liketree.InputError, match=expected_message):
        liketree.fit(ADTTE, **FIT_ARGUMENTS, where=where)


@pytest.mark.usefixtures("working_directory")
def test_cli_matches_api_for_transport_file():
    pyreadstat.write_xport(ADTTE, "adtte.xpt", file_format_version=5)
    options = (
        "--time AVAL --event CNSR --event-value 0 --treatment TRTP --reference Obs "
        "--rule prognostic --selection none --max-splits 2 --where PARAMCD=OS --where SEX=F,M"
    )
    expected = liketree.fit(ADTTE, **FIT_ARGUMENTS, where={"PARAMCD": "OS"})
    fit_result = CliRunner().invoke(main, f"fit adtte.xpt {options} --out tree.json")
    assert fit_result.stdout == f"{expected}\n"
    render_result = CliRunner().invoke(main, "render tree.json --n-splits 1 --data adtte.xpt")
    assert render_result.stdout == f"{expected.prune(n_splits=1)}\n"
