"""The tests of a likelihood's assumption, as a table and as text."""

from collections.abc import Iterator

import pandas as pd

from liketree.errors import InputError
from liketree.inference.diagnostics import GLOBAL_TERM, ROOT_MODEL_ID, SPLIT_TERM, ModelDiagnostics
from liketree.reporting.value_format import format_p_value, join_with_and
from liketree.result import TreeResult

_SIGNIFICANCE_LEVEL = 0.05
_MAX_LISTED_TEST_COUNT = 12
_ROOT_MODEL_NAME = "the root model"


def build_diagnostics_table(result: TreeResult) -> pd.DataFrame:
    """Return the tests of the root model, followed by those of each retained split's model."""
    if not result.diagnostics:
        raise InputError(
            f"This tree has no assumption tests: {result.likelihood.name!r} has no "
            "`check_assumption` hook, or had none when the tree was saved."
        )
    rows = []
    for node, model in _iterate_models(result):
        model_key = ["root", 1] if node == ROOT_MODEL_ID else ["split", node]
        for test in model.tests:
            rows.append([*model_key, test.term, test.statistic, test.df, test.p_value])
    return pd.DataFrame(rows, columns=["model", "node", "term", "statistic", "df", "p_value"])


def format_diagnostics(result: TreeResult) -> list[str]:
    """Return a paragraph with the main p-values, or none if no assumption was tested.

    The assumption is rejected where a p-value is significant after Bonferroni correction.
    """
    p_values = _collect_main_p_values(result)
    if not p_values:
        return []
    test_count = len(p_values)
    _, first_model = next(_iterate_models(result))
    smallest_names = sorted(p_values, key=p_values.__getitem__)[:_MAX_LISTED_TEST_COUNT]
    listed_names = [name for name in p_values if name in smallest_names]
    entries = [f"{name} {format_p_value(p_values[name])}" for name in listed_names]
    if omitted_count := test_count - len(listed_names):
        entries.append(f"and {omitted_count:,} larger")
    text = f"Test of {first_model.assumption}, p-values: {', '.join(entries)}."

    significant_names = [name for name in listed_names if p_values[name] <= _SIGNIFICANCE_LEVEL]
    if not significant_names:
        return [text]
    rejected_names = [
        name for name in significant_names if p_values[name] * test_count <= _SIGNIFICANCE_LEVEL
    ]
    names = list(rejected_names or significant_names)
    if names[0] == _ROOT_MODEL_NAME and _has_multiple_terms(first_model):
        strongest_test = min(first_model.tests[:-1], key=lambda test: test.p_value)
        names[0] += f" (smallest p for {result.labels.get_display_name(strongest_test.term)})"
    if rejected_names:
        conclusion = f"The assumption is rejected for {join_with_and(names)}."
    else:
        conclusion = (
            f"The assumption is questionable for {join_with_and(names)}, but not rejected after "
            f"Bonferroni correction for {test_count} tests."
        )
    return [f"{text} {conclusion} {first_model.hint}"]


def _iterate_models(result: TreeResult) -> Iterator[tuple[int, ModelDiagnostics]]:
    for node in [ROOT_MODEL_ID, *result.splits]:
        if model := result.diagnostics.get(node):
            yield node, model


def _has_multiple_terms(model: ModelDiagnostics) -> bool:
    return len(model.tests) > 2  # the last test is the global one


def _collect_main_p_values(result: TreeResult) -> dict[str, float]:
    """Return the p-values of the root model, its treatment and each split, by display name."""
    p_values = {}
    for node, model in _iterate_models(result):
        term_by_name: dict[str, str | None]
        if node == ROOT_MODEL_ID:
            term_by_name = {_ROOT_MODEL_NAME: GLOBAL_TERM}
            if _has_multiple_terms(model):  # otherwise the two tests are the same
                term_by_name["the treatment"] = result.config.treatment
        else:
            term_by_name = {f"node {node}'s split": SPLIT_TERM}
        for name, term in term_by_name.items():
            if test := model.get_test(term):
                p_values[name] = test.p_value
    return p_values
