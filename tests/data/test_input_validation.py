"""Tests of the validation of tables and arguments before any model is fitted."""

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import SURVIVAL_OUTCOME, FailOnFitCox, assert_same_splits, make_trial


def get_input_error_message(table, **arguments):
    defaults = {"likelihood": FailOnFitCox, "outcome": SURVIVAL_OUTCOME}
    with pytest.raises(liketree.InputError) as exception_info:
        liketree.fit(table, **defaults | arguments)
    return str(exception_info.value)


def fit_unpruned_tree(table, outcome=SURVIVAL_OUTCOME, **arguments):
    return liketree.fit(table, outcome=outcome, selection="none", max_splits=2, **arguments)


def get_normalized_summary(tree):
    return " ".join(str(tree).split())


@pytest.mark.parametrize(
    ("column", "invalid_value", "formatted_value", "reason"),
    [
        ("time", -1.5, "-1.5", "negative"),
        ("time", np.inf, "inf", "infinite"),
        ("time", "soon", "'soon'", "not a number"),
        ("entry", 99, "99", "before the exit"),
        ("entry", 1 - 1e-12, "0.999999999999", "relative 1e-8"),
        ("event", 2, "2", "0, 1, 2"),
        ("w", -2, "-2", "negative"),
        ("age", "old", "'old'", "rest of the column is numeric"),
        ("marker", "true", "'true'", "rest of the column is numeric"),
        ("marker", "<0.1", "'<0.1'", "rest of the column is numeric"),
        ("marker", -np.inf, "-inf", "infinite"),
        ("arm", 11, "11", "no other row has that arm"),
        ("site", "York.", "'York.'", "spelled 'York'"),
        ("site", "york", "'york'", "spelled 'York'"),
    ],
)
def test_error_names_column_row_and_invalid_value(column, invalid_value, formatted_value, reason):
    table = make_trial().assign(entry=0.0, w=1)
    table["site"] = table.site.replace("a", "York")
    table.index += 1000
    table.loc[1017, "time"] = 1.0
    # A list lets pandas infer a dtype that can store the invalid value.
    table[column] = [
        invalid_value if row_label == 1017 else value for row_label, value in table[column].items()
    ]
    message = get_input_error_message(
        table,
        outcome=SURVIVAL_OUTCOME | {"entry": "entry"},
        treatment="arm",
        adjust="age",
        weights="w",
    )
    assert f"Column {column!r}, row 1017, holds {formatted_value}" in message
    assert reason in message


@pytest.mark.parametrize("coding", [(False, True), ("no", "Yes"), ("FALSE", "TRUE"), ("0", "1")])
def test_fit_infers_event_value_for_unambiguous_coding(coding):
    table = make_trial()
    recoded_table = table.assign(event=np.array(coding)[table.event])
    assert_same_splits(fit_unpruned_tree(recoded_table), fit_unpruned_tree(table))


@pytest.mark.parametrize("coding", [(1, 2), ("alive", "dead")])
def test_fit_requires_event_value_for_ambiguous_coding(coding):
    table = make_trial()
    recoded_table = table.assign(event=np.array(coding)[table.event])
    assert f"{coding[0]!r}, {coding[1]!r}" in get_input_error_message(recoded_table)
    actual = fit_unpruned_tree(recoded_table, event_value=coding[1])
    assert_same_splits(actual, fit_unpruned_tree(table))
    message = get_input_error_message(recoded_table, event_value="died")
    assert "never the event_value 'died'" in message


def test_event_value_accepts_list():
    table = make_trial()
    actual = fit_unpruned_tree(table.eval("event = event * (1 + sex)"), event_value=[1, 2])
    assert_same_splits(actual, fit_unpruned_tree(table))


@pytest.mark.parametrize("column", ["cnsr", "CNSR", "cens", "censor", "Censored", "os_censored"])
def test_fit_requires_event_value_when_column_name_denotes_censoring(column):
    table = make_trial()
    outcome = {"time": "time", "event": column}
    inverted_table = table.assign(**{column: 1 - table.event}).drop(columns="event")
    assert "1 means censored" in get_input_error_message(inverted_table, outcome=outcome)
    actual = fit_unpruned_tree(inverted_table, outcome=outcome, event_value=0)
    assert_same_splits(actual, fit_unpruned_tree(table))


@pytest.mark.parametrize(
    ("transform_table", "message"),
    [
        (lambda table: table.assign(event=0), "no events in 'event'"),
        (lambda table: table.assign(arm="A"), "only one arm, 'A'"),
        (lambda table: table.assign(arm=table.age), "too many to model as groups"),
        (lambda table: table.assign(time=np.nan), "300 with missing time"),
        (lambda table: table.head(0), "no rows"),
        (lambda table: table.rename(columns={"sex": "age"}), "More than one column is named 'age'"),
        (lambda table: table[["time", "event", "arm"]], "no column to split on"),
        (lambda table: table.to_numpy(), "must be a DataFrame"),
    ],
)
def test_fit_raises_input_error_for_invalid_table(transform_table, message):
    assert message in get_input_error_message(transform_table(make_trial()), treatment="arm")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"adjust": ["Age"]}, "Did you mean 'age'"),
        ({"exclude": "markr"}, "Did you mean 'marker'"),
        ({"likelihood": "coxph"}, "Did you mean 'cox'"),
        ({"options": {"tie": "efron"}}, "Did you mean 'ties'"),
        ({"options": {"ties": "exact"}}, "'efron' or 'breslow'"),
        ({"outcome": None}, "needs outcome="),
        ({"outcome": {"time": "time"}}, "needs a column for 'event'"),
        ({"outcome": SURVIVAL_OUTCOME | {"y": "age"}}, "Unknown outcome role"),
        ({"split_on": ["time"]}, "is the outcome's time"),
        ({"treatment": "arm", "adjust": "arm"}, "is the treatment"),
        ({"treatment": "arm", "reference": 7}, "Available: 0, 1"),
        ({"reference": 1}, "no treatment"),
        ({"rule": "interaction"}, "needs a treatment"),
        ({"statistic": "walt"}, "Did you mean 'wald'"),
        ({"folds": 10}, "folds applies to selection 'cv'"),
        ({"selection": "cv", "level": 0.01}, "level applies to"),
        ({"penalty": 2}, "penalty applies to"),
        ({"selection": "test", "test": 1.5}, "between 0 and 1"),
        ({"selection": "test", "test": make_trial().drop(columns="sex")}, "In the test table"),
        ({"min_leaf": 0}, "at least 1"),
        ({"max_splits": 2.5}, "an integer"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"likelihood": "gaussian", "outcome": "time", "min_events": 1}, "no event column"),
        ({"likelihood": "gaussian", "outcome": "time", "event_value": 1}, "no event column"),
        ({"likelihood": "gaussian", "outcome": "time", "strata": "sex"}, "cannot use strata"),
    ],
)
def test_fit_raises_input_error_for_invalid_argument(arguments, message):
    assert message in get_input_error_message(make_trial(), **arguments)


@pytest.mark.parametrize("function_name", ["fit", "scan", "screen", "regress"])
def test_misspelled_keyword_raises_type_error_with_nearest_name(function_name):
    with pytest.raises(TypeError, match=r"'stratta'\. Did you mean 'strata'"):
        getattr(liketree, function_name)(make_trial(), outcome=SURVIVAL_OUTCOME, stratta="site")


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (make_trial(row_count=30), "30 rows are too few for two leaves"),
        (make_trial().assign(event=np.arange(300) < 8), "8 events are too few"),
        (make_trial().eval("event = event * arm"), "arm 0 has fewer than 2 events"),
        (
            make_trial().assign(age=0, marker=0, site=0, sex=lambda table: table.arm),
            "an event in every arm",
        ),
    ],
)
def test_summary_states_reason_when_data_is_insufficient_to_split(table, reason):
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, treatment="arm")
    assert reason in get_normalized_summary(tree)


def test_fit_excludes_and_counts_only_rows_that_model_cannot_use():
    table = make_trial().assign(w=np.arange(300) != 9)
    table.loc[[3, 5], "age"] = np.nan
    table.loc[[3, 4], "time"] = np.nan
    table.loc[200:, "marker"] = np.nan
    arguments = {"outcome": SURVIVAL_OUTCOME, "adjust": "age", "weights": "w"}
    expected = "296 rows used, 4 excluded (2 for missing time, 1 for missing age, 1 for weight 0)"
    assert expected in get_normalized_summary(liketree.fit(table, **arguments))
    with pytest.warns(liketree.DataNotice, match="296 rows used"):
        liketree.scan(table, **arguments)


def test_identifiers_free_text_and_dates_are_searched_only_when_in_split_on():
    rng = np.random.default_rng(0)
    table = make_trial().assign(
        serial=rng.permutation(300) + 5000,
        patient_id=rng.integers(10**8, size=300),
        remark=[f"seen by doctor {index}" for index in range(300)],
        visit_date=pd.date_range("2020-01-01", periods=300),
        cost=rng.integers(10**8, size=300),
    )
    excluded_columns = liketree.scan(table, outcome=SURVIVAL_OUTCOME).attrs["not_searched"]
    assert list(excluded_columns) == ["serial", "patient_id", "remark", "visit_date"]
    assert "Not searched: serial (an identifier)" in str(fit_unpruned_tree(table))
    explicit_scan = liketree.scan(table, outcome=SURVIVAL_OUTCOME, split_on="serial")
    assert explicit_scan.variable.tolist() == ["serial"]
