"""Covariate-adjusted effects with confidence intervals, between arms or between leaves."""

import math
from dataclasses import dataclass, replace

import numpy as np

from liketree.data.dataset import Dataset
from liketree.levels import Level
from liketree.likelihood.adapter import FitError
from liketree.model.divergence import INDICATOR_VARIANCE
from liketree.model.fitted_model import FittedModel
from liketree.numerics import Array, Span
from liketree.search.context import SearchContext

type Interval = tuple[float, float, float]  # an estimate, and its lower and upper 95% limits
_MAX_LOG_RATIO = 700.0  # exp overflows above this


@dataclass(frozen=True)
class Contrast:
    """A comparison of `group` with `reference`: two arms, or two leaves by their node numbers.

    `equation` names the linear predictor if the model has several.
    """

    group: Level
    reference: Level
    is_between_leaves: bool = False
    equation: str | None = None

    @property
    def label(self) -> str:
        """The name in tables and saved files, such as "1 vs 0" or "node 3 vs node 2, poor"."""
        prefix = "node " if self.is_between_leaves else ""
        return f"{prefix}{self.group} vs {prefix}{self.reference}{self.equation_suffix}"

    @property
    def equation_suffix(self) -> str:
        """The text that follows the two groups in a label."""
        return "" if self.equation is None else f", {self.equation}"


@dataclass(frozen=True)
class Effect:
    """A contrast on the coefficient scale. The numbers are None if it is not estimable.

    Attributes:
        contrast: The compared groups.
        coef: The uncorrected estimate.
        se: The standard error of `coef`.
        half_width: Half the width of the uncorrected 95% confidence interval.
        correction: The correction for selection bias: "none", "conditional" or "honest".
        corrected_interval: The estimate and limits after that correction.
    """

    contrast: Contrast
    coef: float | None = None
    se: float | None = None
    half_width: float | None = None
    correction: str = "none"
    corrected_interval: Interval | None = None

    @property
    def uncorrected_interval(self) -> Interval | None:
        """The estimate and its limits, as if the subgroup had been prespecified."""
        if self.coef is None or self.half_width is None:
            return None
        return self.coef, self.coef - self.half_width, self.coef + self.half_width

    @property
    def reported_interval(self) -> Interval | None:
        """The estimate and its limits after any correction."""
        return self.uncorrected_interval if self.correction == "none" else self.corrected_interval


def try_fit_model(context: SearchContext, dataset: Dataset, design: Array) -> FittedModel | None:
    """Fit `design`, or return None if `dataset` has no events or the fit fails."""
    if not dataset.effective_size:
        return None
    try:
        return FittedModel.fit_design(context.likelihood, dataset, design)
    except FitError:
        return None


def estimate_contrasts(
    context: SearchContext, dataset: Dataset, model: FittedModel | None, contrasts: list[Contrast]
) -> list[list[Effect]]:
    """Return an effect per equation for each of `contrasts`, whose dummies follow the covariates.

    The inner lists are empty if the likelihood gives no coefficients.
    """
    if model is None:
        return [[Effect(contrast)] for contrast in contrasts]
    if model.fit.coef is None or model.fit.cov is None:
        return [[] for _ in contrasts]

    coef, se = model.get_estimates(context.divergence, INDICATOR_VARIANCE)
    first_column = dataset.covariates.shape[1]
    has_aliasing = np.count_nonzero(model.independent_columns >= first_column) < len(contrasts)
    max_value = _MAX_LOG_RATIO if context.likelihood.effect_scale == "log" else math.inf
    equations: list[str | None] = [*model.equation_names] or [None]
    critical_value = model.critical_value

    def create_effect(contrast: Contrast, estimate: float, standard_error: float) -> Effect:
        half_width = critical_value * standard_error
        if abs(estimate) + half_width < max_value:
            return Effect(contrast, estimate, standard_error, half_width)
        return Effect(contrast)

    effects = []
    for column, contrast in enumerate(contrasts, first_column):
        if has_aliasing and not _is_identifiable(model.design, column, dataset):
            coef[column] = np.nan
        equation_contrasts = [replace(contrast, equation=name) for name in equations]
        estimates = equation_contrasts, coef[column].tolist(), se[column].tolist()
        effects.append(list(map(create_effect, *estimates, strict=True)))
    return effects


def apply_honest_estimates(effects: list[Effect], holdout_effects: list[Effect]) -> list[Effect]:
    """Correct `effects` with the same contrasts on rows not used to select the tree."""
    intervals = {effect.contrast: effect.uncorrected_interval for effect in holdout_effects}
    return [
        replace(effect, correction="honest", corrected_interval=intervals.get(effect.contrast))
        for effect in effects
    ]


def _is_identifiable(design: Array, column: int, dataset: Dataset) -> bool:
    """Return whether `column` is independent of all others, and so keeps its reference group."""
    last_column = design.shape[1] - 1
    return last_column in Span(np.roll(design, last_column - column, axis=1), dataset.strata).kept
