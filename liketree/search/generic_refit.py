"""Refits of single candidates through a plugin's hooks, which worker processes can run."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from liketree.likelihood.adapter import NESTING_VIOLATION_MESSAGE, FitError, Likelihood
from liketree.likelihood.results import Fit
from liketree.model.hypothesis import CandidateTemplate
from liketree.numerics import Array, Refits


class NestingViolationError(FitError):
    """An alternative model has a clearly lower log-likelihood than its null model."""


@dataclass(frozen=True)
class GenericRefitter:
    """A picklable task that computes `quantities` for the candidates of one node."""

    likelihood: Likelihood
    hook_arguments: dict[str, Any]
    template: CandidateTemplate
    base_fit: Fit
    quantities: Collection[str]

    def __call__(self, candidates: tuple[Array, Array]) -> tuple[Refits, list[FitError]]:
        """Refit the result of `NodeDesign.expand_candidates`, and return the failures too."""
        right_masks, is_independent = candidates
        coef = self.base_fit.coef
        equation_count = 1 if coef is None or coef.ndim == 1 else coef.shape[1]
        is_tested = is_independent[:, self.template.first_tested_term :].repeat(equation_count, 1)
        refits = Refits.blank(*is_tested.shape)
        failures = []
        refits.df[:] = is_tested.sum(axis=1)
        for index in refits.df.nonzero()[0].tolist():
            design, null_column_count = self.template.build_design(
                right_masks[index], is_independent[index].tolist()
            )
            try:
                self._refit_candidate(design, null_column_count, refits, index, is_tested[index])
            except FitError as failure:
                failures.append(failure)
        return refits, failures

    def _refit_candidate(
        self, design: Array, null_column_count: int, refits: Refits, index: int, is_tested: Array
    ) -> None:
        """Write one candidate's results into row `index` of `refits`."""
        quantities, null_fit = self.quantities, self.base_fit
        tested_columns = list(range(null_column_count, design.shape[1]))
        needs_null_fit = "lrt" in quantities or "score" in quantities
        if needs_null_fit and null_column_count > self.template.base_column_count:
            null_fit = self._fit_design(design[:, :null_column_count].copy(), self.base_fit)
        if "score" in quantities and null_fit.coef is not None:
            refits.score[index] = self._compute_score_statistic(design, null_fit, tested_columns)
            if len(quantities) == 1:
                return
        fit = self._fit_design(design, null_fit)
        if fit.loglik < null_fit.loglik - 0.01 - 1e-9 * abs(null_fit.loglik):
            error = self.likelihood.create_plugin_error(NESTING_VIOLATION_MESSAGE)
            raise NestingViolationError(str(error))
        if "lrt" in quantities:
            lrt, df = self.likelihood.compute_nested_lrt(
                null_fit, fit, tested_columns, self.base_fit
            )
            refits.lrt[index], refits.df[index] = max(lrt, 0.0), df
        needs_coef = "wald" in quantities or "coef" in quantities
        if needs_coef and fit.coef is not None and fit.cov is not None:
            offset = fit.coef[:null_column_count].size
            refits.coef[index, is_tested] = fit.coef.ravel()[offset:]
            refits.cov[index][np.outer(is_tested, is_tested)] = fit.cov[offset:, offset:].ravel()

    def _fit_design(self, design: Array, nested_fit: Fit) -> Fit:
        accepts_start = self.likelihood.accepts_argument("fit", "start")
        start = _pad_coefficients(nested_fit, design) if accepts_start else None
        return self.likelihood.fit(design, start, **self.hook_arguments)

    def _compute_score_statistic(
        self, design: Array, null_fit: Fit, tested_columns: list[int]
    ) -> float:
        """Return Rao's score statistic U′I⁻¹U at `null_fit`."""
        score, information = self.likelihood.call_hook(
            "derivatives",
            design=design,
            coef=_pad_coefficients(null_fit, design),
            tested=tested_columns,
            base=self.base_fit,
            **self.hook_arguments,
        )
        scale = np.repeat(design.std(axis=0), np.size(score) // design.shape[1])
        score, information = np.ravel(score) / scale, information / np.outer(scale, scale)
        # Least squares skips the singular direction of a divergent covariate.
        return float(score @ np.linalg.lstsq(information, score, rcond=1e-11)[0])


def _pad_coefficients(nested_fit: Fit, design: Array) -> Array | None:
    """Return the coefficients of `nested_fit`, with zeros for the further columns of `design`."""
    if nested_fit.coef is None:
        return None
    coef = np.zeros((design.shape[1], *nested_fit.coef.shape[1:]))
    coef[: len(nested_fit.coef)] = nested_fit.coef
    return coef
