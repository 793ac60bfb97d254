"""Edge cases known from survival and tree software, under each likelihood that they apply to.

Each fit reads a CSV file through both the Python API and the command line, and the two must agree.
"""

import html
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import markupsafe
import networkx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import liketree
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    assert_same_splits,
    make_trial,
    mark_slow_except,
)
from liketree.cli import main
from liketree.reporting.file_formats import OUTPUT_EXTENSIONS

pytestmark = pytest.mark.usefixtures("working_directory")

TABLE = add_outcome_columns(make_trial(row_count=200, prognostic=1, interaction=1))
ALL_LIKELIHOODS = list(OUTCOME_BY_LIKELIHOOD)
SURVIVAL_LIKELIHOODS = [
    name for name, outcome in OUTCOME_BY_LIKELIHOOD.items() if outcome is SURVIVAL_OUTCOME
]
DELAYED_ENTRY_LIKELIHOODS = ["cox", "exp"]
DELAYED_ENTRY_OUTCOME = SURVIVAL_OUTCOME | {"entry": "entry"}
SPECIAL_COLUMN_NAMES = ["chr1:12345:A>G", "R&D", "<65", "=1+1", 'a "b"', "last\\", "$x$", "年龄"]
COLUMN_NAME_CASES = list(zip(SPECIAL_COLUMN_NAMES, ALL_LIKELIHOODS, strict=False))
BINARY_FORMATS = {".png", ".tif", ".tiff", ".pdf"}


def parametrize_likelihoods(likelihoods, default_likelihoods=("cox", "binomial", "weibull")):
    """Parametrize `likelihood`; those not in `default_likelihoods` are marked slow."""
    return pytest.mark.parametrize("likelihood", mark_slow_except(likelihoods, default_likelihoods))


def build_fit_arguments(likelihood, overrides):
    defaults = {
        "likelihood": likelihood,
        "outcome": OUTCOME_BY_LIKELIHOOD[likelihood],
        "split_on": ["marker", "sex"],
        "selection": "none",
        "max_splits": 2,
    }
    return defaults | overrides


def format_option_values(value):
    """Return the command-line values of a `fit` argument, one for each repetition of its option."""
    match value:
        case None:
            return []
        case dict():
            return [f"{role}={column}" for role, column in value.items()]
        case list():
            return ['"' + name.replace('"', '""') + '"' for name in value]
        case _:
            return [str(value)]


def run_cli_fit(table, arguments):
    """Write `table` to trial.csv and run `liketree fit` on it with the options for `arguments`."""
    table.to_csv("trial.csv", index=False)
    command = ["fit", "trial.csv"]
    for name, value in arguments.items():
        for option_value in format_option_values(value):
            command += [f"--{name.replace('_', '-')}", option_value]
    return CliRunner().invoke(main, command, catch_exceptions=False)


def fit_with_api_and_cli(table, likelihood, **overrides):
    """Return the fitted tree, after asserting that the command line prints the same tree."""
    arguments = build_fit_arguments(likelihood, overrides)
    cli_result = run_cli_fit(table, arguments)
    tree = liketree.fit("trial.csv", **arguments)
    assert cli_result.exit_code == 0
    assert cli_result.stdout == f"{tree}\n"
    return tree


def get_input_error_message(table, likelihood, **overrides):
    """Return the InputError's message, after asserting that the command line prints it too."""
    arguments = build_fit_arguments(likelihood, overrides)
    cli_result = run_cli_fit(table, arguments)
    with pytest.raises(liketree.InputError) as error_info:
        liketree.fit("trial.csv", **arguments)
    assert cli_result.exit_code == 2
    assert cli_result.stderr == f"Error: {error_info.value}\n"
    return str(error_info.value)


def replace_value(column, value, table=TABLE):
    """Return `table` with `value` in `column` at index 7, which is row 9 of the CSV file."""
    return table.assign(**{column: table[column].astype(object).where(table.index != 7, value)})


def get_normalized_summary(tree):
    """Return the printed tree with each run of whitespace replaced by one space."""
    return " ".join(str(tree).split())


def get_event_role(likelihood):
    return "y" if likelihood == "binomial" else "event"


@parametrize_likelihoods([*SURVIVAL_LIKELIHOODS, "binomial"])
def test_fit_requires_event_value_for_ambiguous_event_coding(likelihood):
    column = OUTCOME_BY_LIKELIHOOD[likelihood][get_event_role(likelihood)]
    expected = fit_with_api_and_cli(TABLE, likelihood)
    for censored_value, event_value in [(1, 2), ("alive", "dead")]:
        table = TABLE.assign(**{column: np.where(TABLE[column], event_value, censored_value)})
        assert f"{censored_value!r}, {event_value!r}" in get_input_error_message(table, likelihood)
        actual = fit_with_api_and_cli(table, likelihood, event_value=event_value)
        assert_same_splits(actual, expected)
    assert "0, 1, 2" in get_input_error_message(replace_value(column, 2), likelihood)
    for censored_value, event_value in [("false", "true"), ("no", "yes")]:
        table = TABLE.assign(**{column: np.where(TABLE[column], event_value, censored_value)})
        assert_same_splits(fit_with_api_and_cli(table, likelihood), expected)


@parametrize_likelihoods([*SURVIVAL_LIKELIHOODS, "binomial"])
def test_fit_requires_event_value_when_column_name_denotes_censoring(likelihood):
    role = get_event_role(likelihood)
    is_censored = 1 - TABLE[OUTCOME_BY_LIKELIHOOD[likelihood][role]]
    for column in ["cnsr", "cens", "censor", "censored"]:
        table = TABLE.assign(**{column: is_censored})
        outcome = OUTCOME_BY_LIKELIHOOD[likelihood] | {role: column}
        assert "1 means censored" in get_input_error_message(table, likelihood, outcome=outcome)
    actual = fit_with_api_and_cli(table, likelihood, outcome=outcome, event_value=0)
    assert_same_splits(actual, fit_with_api_and_cli(TABLE, likelihood))


@parametrize_likelihoods(SURVIVAL_LIKELIHOODS)
def test_zero_time_is_rejected_by_parametric_likelihoods_and_ranked_first_by_others(likelihood):
    table = replace_value("time", 0)
    if likelihood in ("weibull", "lognormal", "exp"):
        assert "'time', row 9 of the file" in get_input_error_message(table, likelihood)
    else:
        expected = fit_with_api_and_cli(replace_value("time", TABLE.time.min() / 2), likelihood)
        assert_same_splits(fit_with_api_and_cli(table, likelihood), expected)


@parametrize_likelihoods(SURVIVAL_LIKELIHOODS)
def test_error_names_column_and_row_for_invalid_time(likelihood):
    for time in (-1, np.inf):
        message = get_input_error_message(replace_value("time", time), likelihood)
        assert "'time', row 9 of the file" in message
    table = replace_value("entry", TABLE.time[7], TABLE.assign(entry=0))
    message = get_input_error_message(table, likelihood, outcome=DELAYED_ENTRY_OUTCOME)
    if likelihood in DELAYED_ENTRY_LIKELIHOODS:
        assert "'entry', row 9 of the file" in message
    else:
        assert "delayed entry" in message


@pytest.mark.parametrize("likelihood", DELAYED_ENTRY_LIKELIHOODS)
def test_curves_count_rows_at_risk_only_after_delayed_entry(likelihood):
    table = TABLE.assign(time=np.ceil(TABLE.time * 10))
    table["entry"] = table.time // 2 * (table.index % 2)
    tree = fit_with_api_and_cli(table, likelihood, outcome=DELAYED_ENTRY_OUTCOME)
    for leaf_id, rows in table.groupby(tree.apply(table)):
        curve = tree.curves().query(f"node == {leaf_id}")
        at_risk_counts = [((rows.entry < time) & (time <= rows.time)).sum() for time in curve.time]
        event_counts = [rows.event[rows.time == time].sum() for time in curve.time]
        expected_survival = np.cumprod(1 - np.divide(event_counts, at_risk_counts))
        np.testing.assert_allclose(curve.at_risk, at_risk_counts)
        np.testing.assert_allclose(curve.estimate, expected_survival)


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_fit_explains_or_rejects_insufficient_data(likelihood):
    assert "Not adjusted" in get_normalized_summary(fit_with_api_and_cli(TABLE, likelihood))
    message = get_input_error_message(TABLE.assign(arm=1), likelihood, treatment="arm")
    assert "only one arm" in message
    small_tree = fit_with_api_and_cli(TABLE.head(30), likelihood)
    assert "30 rows are too few for two leaves" in get_normalized_summary(small_tree)
    if likelihood != "gaussian":
        table = TABLE.assign(event=0, response=0, visits=0, stage="early")
        assert re.search("no events|only one class", get_input_error_message(table, likelihood))


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_covariate_is_dropped_in_children_after_splitting_on_it(likelihood):
    table = TABLE.assign(sex=(TABLE.marker > 0).astype(int))
    tree = fit_with_api_and_cli(
        table, likelihood, treatment="arm", adjust=["sex"], split_on=["sex"]
    )
    has_three_classes = OUTCOME_BY_LIKELIHOOD[likelihood] == {"y": "stage"}
    assert tree.splits().df.tolist() == [2 if has_three_classes else 1]
    assert tree.effects().estimable.all()
    assert "Skipped" not in get_normalized_summary(tree)


@parametrize_likelihoods([*SURVIVAL_LIKELIHOODS, "binomial", "poisson", "negbin"])
def test_split_is_not_selected_or_estimable_when_arm_has_no_events_in_child(likelihood):
    table = TABLE.copy()
    table.loc[(TABLE.sex == 1) & (TABLE.arm == 1), ["event", "response", "visits"]] = 0
    for statistic in ("wald", "coef"):
        tree = fit_with_api_and_cli(
            table, likelihood, treatment="arm", statistic=statistic, max_splits=1
        )
        assert tree.splits().variable.tolist() == ["marker"]
    tree = fit_with_api_and_cli(
        table, likelihood, treatment="arm", rule="prognostic", split_on=["sex"]
    )
    assert tree.effects().estimable.tolist() == [True, True, False]
    assert "not estimable" in get_normalized_summary(tree)


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_splits_are_invariant_to_covariate_scale(likelihood):
    scaled_table = TABLE.assign(age=TABLE.age * 1e-6, sex=TABLE.sex * 1e9)
    actual = fit_with_api_and_cli(scaled_table, likelihood, adjust=["age", "sex"])
    expected = fit_with_api_and_cli(TABLE, likelihood, adjust=["age", "sex"])
    assert_same_splits(actual, expected)


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_row_is_excluded_for_missing_covariate_but_not_missing_split_variable(likelihood):
    table = TABLE.assign(marker=TABLE.marker.mask(TABLE.index % 5 == 0))
    tree = fit_with_api_and_cli(replace_value("age", None, table), likelihood, adjust=["age"])
    assert "199 rows used, 1 excluded (1 for missing age)" in get_normalized_summary(tree)
    assert tree.leaves().n.sum() == 199


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_child_is_leaf_when_its_only_split_variable_is_entirely_missing(likelihood):
    table = TABLE.assign(lab=TABLE.sex.where(TABLE.time > TABLE.time.median()))
    tree = fit_with_api_and_cli(table, likelihood, split_on=["lab"], min_leaf=5, max_splits=5)
    assert tree.leaves().rule.iloc[-1] == "lab is missing"
    assert tree.leaves().node.iloc[-1] == 3


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_error_names_column_row_and_value_for_string_in_numeric_column(likelihood):
    table = replace_value("age", "forty")
    for parameter in ("adjust", "split_on"):
        message = get_input_error_message(table, likelihood, **{parameter: ["age"]})
        assert "'age', row 9 of the file, holds 'forty'" in message


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_identifier_and_free_text_columns_are_not_searched(likelihood):
    table = TABLE[[*OUTCOME_BY_LIKELIHOOD[likelihood].values(), "sex"]]
    table = table.assign(
        number=table.index + 1001, remark=[f"seen on ward {index}" for index in table.index]
    )
    tree = fit_with_api_and_cli(table, likelihood, split_on=None)
    expected = "Not searched: number (an identifier), remark (free text or an identifier)."
    assert expected in get_normalized_summary(tree)


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_factor_with_forty_levels_has_few_candidates_and_wraps_in_figure(likelihood):
    sites = [f"Center {index % 40}" for index in range(400)]
    table = add_outcome_columns(make_trial(row_count=400)).assign(site=sites)
    tree = fit_with_api_and_cli(table, likelihood, split_on=["site"], max_splits=1)
    # Each ordering of the levels gives 39 candidates; an exhaustive search has 2**39 - 1.
    ordering_count = 3 if OUTCOME_BY_LIKELIHOOD[likelihood] == {"y": "stage"} else 1
    assert 0 < len(tree.profile("site")) <= 39 * ordering_count
    lines = [text.get_text() for text in tree.plot("compact").axes[0].texts]
    assert sum(line.count("Center") for line in lines) == 40
    assert max(line.count("Center") for line in lines) < 10


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_printed_rule_selects_its_rows_for_small_thresholds(likelihood):
    table = TABLE.assign(marker=TABLE.marker * 1e-6)
    leaves = fit_with_api_and_cli(table, likelihood, split_on=["marker"], max_splits=3).leaves()
    assert [len(table.query(rule)) for rule in leaves.rule] == leaves.n.tolist()


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_printed_rule_lists_levels_of_its_leaf_for_ordered_factor(likelihood):
    table = TABLE.assign(grade=pd.qcut(TABLE.time, 4, list("dcba")))
    arguments = {"split_on": "grade", "selection": "none", "min_events": 0, "max_splits": 2}
    tree = liketree.fit(table, likelihood, OUTCOME_BY_LIKELIHOOD[likelihood], **arguments)
    actual = [set(re.findall(r"\b[a-d]\b", rule)) for rule in tree.leaves().rule]
    levels_by_leaf = table.grade.astype(str).groupby(tree.apply(table)).agg(set)
    assert actual == levels_by_leaf[tree.leaves().node].tolist()


@pytest.mark.filterwarnings("default::liketree.DataNotice")
@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_unknown_level_is_routed_to_larger_child_with_warning(likelihood):
    tree = fit_with_api_and_cli(TABLE, likelihood, split_on=["site"], max_splits=1)
    tree.save("tree.json")
    TABLE.head(3).assign(site="z").to_csv("new.csv", index=False)
    with pytest.warns(liketree.DataNotice, match="3 times for 'site'"):
        leaf_ids = tree.apply("new.csv")
    assert set(leaf_ids) == {tree.leaves().set_index("node").n.idxmax()}
    cli_result = CliRunner().invoke(main, "predict tree.json new.csv")
    assert cli_result.exit_code == 0
    assert "3 times for 'site'" in cli_result.stderr


@pytest.mark.filterwarnings("ignore:Glyph.*missing")  # a Chinese font may not be installed
@pytest.mark.parametrize(
    ("column", "likelihood"), mark_slow_except(COLUMN_NAME_CASES, COLUMN_NAME_CASES[1::2])
)
def test_outputs_preserve_special_characters_in_column_name(column, likelihood):
    table = TABLE.rename(columns={"marker": column})
    tree = fit_with_api_and_cli(table, likelihood, split_on=[column], max_splits=1)
    rule = tree.leaves().rule[0]
    assert rule.startswith(f"{column} <= ")
    for suffix in ("svg", "html", "graphml", "csv", "dot", "pdf"):
        tree.render(f"tree.{suffix}")
    assert column in [element.text for element in ET.parse("tree.svg").iterfind(".//{*}text")]
    assert markupsafe.escape(column) in Path("tree.html").read_text("utf-8")
    dot_label = html.escape(column, quote=False).replace("\\", "\\\\")
    assert dot_label in Path("tree.dot").read_text("utf-8")
    assert networkx.read_graphml("tree.graphml").nodes["2"]["rule"] == rule
    # A leading apostrophe stops a spreadsheet from evaluating the rule as a formula.
    expected_csv_rule = f"'{rule}" if column.startswith("=") else rule
    assert pd.read_csv("tree.csv").rule[0] == expected_csv_rule


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_every_text_format_reports_no_subgroup_for_null_data(likelihood):
    table = add_outcome_columns(make_trial(1, row_count=150))
    tree = fit_with_api_and_cli(table, likelihood, selection="permutation")
    for suffix in set(OUTPUT_EXTENSIONS) - BINARY_FORMATS:
        tree.render(f"tree{suffix}")
        assert "No subgroup found" in Path(f"tree{suffix}").read_text("utf-8")


@pytest.mark.parametrize("likelihood", ["weighted_cox", "concordance"])
def test_robust_variance_treats_weights_as_repeated_rows_with_ties(likelihood):
    table = TABLE.assign(time=np.ceil(TABLE.time * 3), w=1 + TABLE.index % 3)
    arguments = {"outcome": SURVIVAL_OUTCOME, "covariates": ["arm", "age"]}
    actual = liketree.regress(table, likelihood, weights="w", **arguments)
    expected = liketree.regress(table.loc[table.index.repeat(table.w)], likelihood, **arguments)
    np.testing.assert_allclose(actual[["coef", "se"]], expected[["coef", "se"]], rtol=1e-6)
    tree = fit_with_api_and_cli(table, likelihood, weights="w")
    assert "weighted by w" in get_normalized_summary(tree)


def test_stratum_without_events_is_counted_and_changes_no_statistic():
    table = TABLE.assign(event=TABLE.event * (TABLE.site != "d"))
    arguments = {"strata": ["site"], "split_on": ["sex"], "treatment": "arm"}
    full_tree = fit_with_api_and_cli(table, "cox", **arguments)
    subset_tree = fit_with_api_and_cli(table[table.site != "d"], "cox", **arguments)
    assert full_tree.leaves().n.sum() == len(table) > subset_tree.leaves().n.sum()
    assert full_tree.splits().statistic[0] == pytest.approx(subset_tree.splits().statistic[0])


@parametrize_likelihoods(ALL_LIKELIHOODS)
def test_networkx_graph_round_trips_through_graphml(likelihood):
    tree = fit_with_api_and_cli(TABLE, likelihood, treatment="arm", split_on=["site", "marker"])
    expected = tree.to_networkx()
    networkx.write_graphml(expected, "tree.graphml")
    actual = networkx.read_graphml("tree.graphml", node_type=int)
    assert dict(actual.nodes(data=True)) == dict(expected.nodes(data=True))
