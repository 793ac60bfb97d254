"""Every interface takes the parameters that `liketree.config` declares, with their defaults."""

import inspect
import re
from dataclasses import fields

import pytest

import liketree
from factories import SURVIVAL_OUTCOME, FailOnFitCox, make_trial
from liketree.cli import main
from liketree.config import PARAMETERS, RULES, FitConfig
from liketree.model.hypothesis import HYPOTHESIS_BY_RULE
from liketree.parameters import ParameterGroup as Group
from liketree.registry import SELECTORS
from liketree.selection.base import create_selector
from liketree.serialization import schema
from liketree.sklearn import LikelihoodTreeSurvival

TABLE_GROUPS = [Group.LIKELIHOOD, Group.OUTCOME, Group.TABLE, Group.EXECUTION]
SEARCH_GROUPS = [*TABLE_GROUPS, Group.SPLIT_ROLES, Group.SEARCH]
SELECTOR_ARGUMENTS = {
    "level": 0.1,
    "penalty": 2,
    "cp": 0.1,
    "folds": 3,
    "resamples": 3,
    "test": 0.5,
}


def get_declared_defaults(groups):
    return {name: p.default for name, p in PARAMETERS.items() if p.group in groups}


def get_signature_defaults(function, own_parameters=()):
    parameters = inspect.signature(function).parameters
    return {n: p.default for n, p in parameters.items() if n not in ("data", *own_parameters)}


@pytest.mark.parametrize(
    ("function", "groups", "own_parameters"),
    [
        (liketree.fit, list(Group), []),
        (liketree.scan, SEARCH_GROUPS, ["top"]),
        (liketree.screen, TABLE_GROUPS, ["variables", "top", "rank_by"]),
    ],
)
def test_function_signature_equals_the_declared_parameters(function, groups, own_parameters):
    assert get_signature_defaults(function, own_parameters) == get_declared_defaults(groups)


def test_regress_signature_has_the_declared_defaults():
    actual = get_signature_defaults(liketree.regress, ["covariates", "l1", "l2", "unpenalised"])
    assert actual == {name: PARAMETERS[name].default for name in actual}


def test_estimator_signature_has_every_search_and_tree_parameter():
    actual = get_signature_defaults(LikelihoodTreeSurvival, ["likelihood"])
    required = get_declared_defaults([Group.SPLIT_ROLES, Group.SEARCH, Group.TREE, Group.SELECTOR])
    assert required.keys() - actual.keys() == set()
    assert actual == {name: PARAMETERS[name].default for name in actual}


def test_fit_docstring_describes_every_parameter():
    arguments_section = inspect.getdoc(liketree.fit).split("Args:")[1].split("Returns:")[0]
    documented = set(re.findall(r"(?m)^    (\w+):", arguments_section))
    assert PARAMETERS.keys() - documented == set()


@pytest.mark.parametrize(
    ("command", "groups"),
    [
        ("fit", list(Group)),
        ("compare", list(Group)),
        ("scan", SEARCH_GROUPS),
        ("screen", TABLE_GROUPS),
        ("simulate", [Group.LIKELIHOOD, Group.SEARCH, Group.TREE, Group.SELECTOR, Group.EXECUTION]),
    ],
)
def test_command_has_an_option_for_every_parameter(command, groups):
    options = {option.name for option in main.get_command(None, command).params}
    assert get_declared_defaults(groups).keys() - options == set()


def test_saved_format_has_a_key_for_every_config_field():
    records = [schema.Settings, schema.ColumnRoles, schema.GenotypeOptions]
    records += [schema.StoppingCriteria, schema.Selection]
    saved = {name for record in records for name in record.__struct_fields__}
    assert {field.name for field in fields(FitConfig)} - saved == {"has_genotype_file"}


def test_every_rule_has_a_hypothesis():
    assert tuple(HYPOTHESIS_BY_RULE) == RULES


@pytest.mark.parametrize("selection", SELECTORS)
def test_fit_rejects_the_parameters_of_other_selectors(selection):
    assert SELECTOR_ARGUMENTS.keys() == get_declared_defaults([Group.SELECTOR]).keys()
    for name in SELECTOR_ARGUMENTS.keys() - create_selector(selection).parameter_defaults.keys():
        arguments = {"selection": selection, name: SELECTOR_ARGUMENTS[name]}
        with pytest.raises(liketree.InputError, match=f"{name} applies to selection"):
            liketree.fit(make_trial(), FailOnFitCox(), SURVIVAL_OUTCOME, **arguments)
