"""Tests of a likelihood's assumption, such as proportional hazards, for the root and each split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from liketree.data.dataset import Dataset
from liketree.data.encoder import Encoder, Term
from liketree.inference.contrasts import try_fit_model
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.results import Assumption
from liketree.model.fitted_model import FittedModel
from liketree.numerics import Array
from liketree.search.context import SearchContext

ROOT_MODEL_ID = 0  # identifies the root's base model; a split's model is identified by its node
SPLIT_TERM = "(split)"
GLOBAL_TERM = "(global)"


@dataclass(frozen=True)
class TermTest:
    """The chi-square test of the assumption for one model term."""

    term: str
    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        """The upper tail probability P(χ² ≥ statistic)."""
        return float(chdtrc(self.df, self.statistic))


@dataclass(frozen=True)
class ModelDiagnostics:
    """The tests of one model.

    Attributes:
        assumption: The name of the tested assumption.
        hint: The advice to show if the assumption is rejected.
        tests: The test of each testable term, followed by the global test of all terms.
    """

    assumption: str
    hint: str
    tests: list[TermTest]

    def get_test(self, term: str | None) -> TermTest | None:
        """Return the test of `term`, or None if `term` was not testable."""
        return next((test for test in reversed(self.tests) if test.term == term), None)


def diagnose_split_model(
    context: SearchContext, dataset: Dataset, encoder: Encoder, right_indices: Array | None
) -> ModelDiagnostics | None:
    """Test the alternative model of the split that sends the rows at `right_indices` right.

    If `right_indices` is None, test the base model. The result is None if no term is testable.
    """
    column_counts = list_term_column_counts(
        [*encoder.covariates, *filter(None, [encoder.treatment])]
    )
    indicators = np.zeros((len(dataset), 0 if right_indices is None else 1))
    if right_indices is not None:
        indicators[right_indices] = 1.0
        column_counts.append((SPLIT_TERM, context.hypothesis.count_split_terms(dataset.arm_count)))
    design = context.hypothesis.build_alternative_design(dataset, indicators)
    model = try_fit_model(context, dataset, design) if column_counts else None
    if model is None:
        return None
    return run_diagnostics(context.likelihood, dataset, model, column_counts)


def list_term_column_counts(terms: Sequence[Term]) -> list[tuple[str, int]]:
    """Return the name and the number of design columns of each of `terms`."""
    return [(term.name, len(term.column_names)) for term in terms]


def run_diagnostics(
    likelihood: Likelihood,
    dataset: Dataset,
    model: FittedModel,
    column_counts: list[tuple[str, int]],
) -> ModelDiagnostics | None:
    """Test the terms of `model`, whose names and `column_counts` are given in design order.

    The result is None if `likelihood` has no `check_assumption` hook or no term is testable.
    """
    if not (likelihood.has_hook("check_assumption") and len(model.independent_columns)):
        return None
    terms = _list_term_columns(model, column_counts)
    result = likelihood.call_hook(
        "check_assumption",
        design=model.independent_design,
        fit=model.fit,
        terms=[columns for _, columns in terms],
        **dataset.hook_arguments,
    )
    if not isinstance(result, Assumption) or len(result.tests) != len(terms):
        actual = len(result.tests) if isinstance(result, Assumption) else type(result).__name__
        raise likelihood.create_plugin_error(
            "must return an Assumption from `check_assumption`, with one test per entry of "
            f"`terms`; expected {len(terms)}, got {actual}"
        )
    tests = [
        TermTest(name, float(statistic), int(df))
        for (name, _), (statistic, df) in zip(terms, result.tests, strict=True)
        if df > 0 and np.isfinite(statistic)
    ]
    return ModelDiagnostics(result.name, result.remedy, tests) if tests else None


def _list_term_columns(
    model: FittedModel, column_counts: list[tuple[str, int]]
) -> list[tuple[str, list[int]]]:
    """Return each term's name and indices in the independent design, with the global term last.

    A term whose columns are all aliased is omitted.
    """
    design_offsets = np.cumsum([0, *(column_count for _, column_count in column_counts)])
    offsets = model.independent_columns.searchsorted(design_offsets).tolist()
    terms = [
        (name, range(offsets[index], offsets[index + 1]))
        for index, (name, _) in enumerate(column_counts)
    ]
    terms.append((GLOBAL_TERM, range(offsets[-1])))
    return [(name, list(columns)) for name, columns in terms if columns]
