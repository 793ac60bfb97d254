"""Tests that no code depends on deferred annotations being strings or being evaluable."""

import inspect
from typing import TYPE_CHECKING

import numpy as np
import pytest
import statsmodels.api as sm
from numba.core.registry import CPUDispatcher

import liketree
from factories import SURVIVAL_OUTCOME, assert_same_splits, make_trial
from liketree.numerics import Array, kernel
from liketree.reporting.stability import Stability
from liketree_cox import Cox
from liketree_statsmodels import from_statsmodels

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class AnnotatedCox:
    """A plugin whose annotations name a type that is undefined at run time."""

    outcome = ("time", "event")

    def __init__(self, ties: ArrayLike = "efron"):
        self._cox = Cox(ties)

    @liketree.hookimpl
    def fit(self, outcome: dict[str, ArrayLike], design: ArrayLike) -> liketree.Fit:
        return self._cox.fit(outcome, design)


class AnnotatedLeastSquares(sm.OLS):
    def __init__(self, endog: ArrayLike, exog: ArrayLike):
        super().__init__(endog, exog)

    def fit(self, method: ArrayLike = "pinv"):
        return super().fit(method)


def test_fit_accepts_plugin_with_undefined_annotations():
    table = make_trial(prognostic=1.5)
    arguments = {"outcome": SURVIVAL_OUTCOME, "split_on": "sex", "selection": "none"}
    tree = liketree.fit(table, AnnotatedCox, options={"ties": "efron"}, **arguments)
    assert_same_splits(tree, liketree.fit(table, **arguments))


def test_fit_accepts_statsmodels_model_with_undefined_annotations():
    table = make_trial()
    arguments = {"outcome": "time", "split_on": "sex", "selection": "none"}
    tree = liketree.fit(table, from_statsmodels(AnnotatedLeastSquares), **arguments)
    assert_same_splits(tree, liketree.fit(table, "gaussian", **arguments))


def test_simulate_accepts_design_with_undefined_annotations():
    def generate_table(rng: np.random.Generator, row_count: ArrayLike):
        return make_trial(int(rng.integers(1000)), row_count=row_count)

    metrics = liketree.simulate(
        generate_table, 2, row_count=100, outcome=SURVIVAL_OUTCOME, n_jobs=1
    )
    assert metrics.row_count.tolist() == [100]


def test_kernel_defers_signals_only_when_it_returns_object():
    def return_none(values: Array) -> None: ...
    def return_float(values: Array) -> float: ...
    def return_array(values: Array) -> Array: ...

    assert type(kernel(return_none)) is CPUDispatcher
    assert type(kernel(return_float)) is CPUDispatcher
    assert type(kernel(return_array)) is not CPUDispatcher


@pytest.mark.parametrize("namespace", [liketree, liketree.Tree, liketree.Comparison, Stability])
def test_public_signatures_can_be_inspected(namespace):
    functions = [value for _, value in inspect.getmembers(namespace, inspect.isfunction)]
    assert [inspect.signature(function) for function in functions]
