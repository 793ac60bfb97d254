"""Tests that public docstrings describe every parameter, and that their examples are correct."""

import doctest
import inspect
import re

import pytest

import liketree
from liketree import datasets, simulation
from liketree.signatures import get_signature
from liketree.sklearn import (
    LikelihoodTreeClassifier,
    LikelihoodTreeRegressor,
    LikelihoodTreeSurvival,
)

ESTIMATORS = [LikelihoodTreeClassifier, LikelihoodTreeRegressor, LikelihoodTreeSurvival]
# Functions return the instances of these classes, so their constructors are not public.
CLASSES_WITHOUT_PUBLIC_CONSTRUCTOR = [liketree.Tree, liketree.Comparison]


def list_exported_callables(module):
    values = [getattr(module, name) for name in module.__all__]
    return [value for value in values if inspect.isfunction(value) or inspect.isclass(value)]


def list_public_methods(cls):
    """Return the public methods that `cls` defines or inherits from another liketree class."""
    return [
        method
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("liketree.")
    ]


def list_parameter_names(public_callable):
    if inspect.isclass(public_callable):
        if not inspect.isfunction(public_callable.__init__):  # inherited from a built-in exception
            return []
        public_callable = public_callable.__init__
    return [name for name in get_signature(public_callable).parameters if name != "self"]


def parse_documented_names(public_callable):
    """Return the names in the Args section, and for a class also in the Attributes section."""
    docstring = inspect.getdoc(public_callable)
    headings = "Args"
    if inspect.isclass(public_callable):
        docstring += "\n\n" + inspect.getdoc(public_callable.__init__)
        headings = "Args|Attributes"
    sections = re.findall(rf"(?m)^(?:{headings}):\n((?:    .*\n?)+)", docstring)
    return set(re.findall(r"(?m)^    \**(\w+):", "\n".join(sections)))


def get_qualified_name(public_callable):
    return public_callable.__qualname__


def parse_doctest(public_callable):
    name = get_qualified_name(public_callable)
    docstring = inspect.getdoc(public_callable) or ""
    return doctest.DocTestParser().get_doctest(docstring, {}, name, None, 0)


METHODS = [
    method
    for cls in [*CLASSES_WITHOUT_PUBLIC_CONSTRUCTOR, *ESTIMATORS]
    for method in list_public_methods(cls)
]
PUBLIC_CALLABLES = [
    *list_exported_callables(liketree),
    *list_exported_callables(simulation),
    datasets.load,
    *ESTIMATORS,
    *dict.fromkeys(METHODS),  # the estimators share inherited methods
]


@pytest.mark.parametrize(
    "public_callable",
    [value for value in PUBLIC_CALLABLES if value not in CLASSES_WITHOUT_PUBLIC_CONSTRUCTOR],
    ids=get_qualified_name,
)
def test_docstring_describes_every_parameter(public_callable):
    assert inspect.getdoc(public_callable)
    actual = parse_documented_names(public_callable)
    expected = set(list_parameter_names(public_callable))
    if inspect.isclass(public_callable):
        actual &= expected  # a class may have attributes that are not parameters
    assert actual == expected


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(
    "public_callable",
    [value for value in PUBLIC_CALLABLES if parse_doctest(value).examples],
    ids=get_qualified_name,
)
def test_docstring_example_prints_documented_output(public_callable):
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    results = runner.run(parse_doctest(public_callable), out=report.append)
    assert results.failed == 0, "".join(report)


@pytest.mark.parametrize(
    "name", ["fit", "load", "manhattan", "overlap", "read", "regress", "scan", "screen", "Tree"]
)
def test_docstring_of_main_entry_point_has_example(name):
    assert parse_doctest(getattr(liketree, name)).examples
