"""Tests of the examples in the docstrings of `liketree.experiments`."""

import doctest

import pytest

import liketree


@pytest.mark.parametrize("name", ["compare", "simulate", "check_plugin", "Trial"])
def test_docstring_example_prints_documented_output(name):
    docstring = getattr(liketree, name).__doc__
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, None)
    results = doctest.DocTestRunner(verbose=False).run(example)
    assert results.attempted > 0
    assert results.failed == 0
