"""Weighted Cox and concordance regression, after Dunkler, Schemper and Heinze (2010)."""

import numbers
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

import liketree
from liketree.numerics import Array, Curvature, Refits, Stop, screen_with, standardise
from liketree_nph import batch_refit, sandwich
from liketree_nph.pairs import ConcordanceRows, sort_concordance_rows
from liketree_nph.sweep import RescaledSweep, compute_curvature
from liketree_nph.weighted_risk_sets import WeightedCoxRows, sort_weighted_cox_rows
from liketree_survival import kaplan_meier_summary, merge_near_ties

type Outcome = dict[str, Array]

_MIN_EVENT_COUNT = 3


class _PseudoLikelihood(ABC):
    """Base class for pseudo-likelihoods with weighted events and robust inference.

    The event weights are estimated from the rows being fitted, so each tree node has its own.
    """

    name: str
    outcome = ("time", "event")
    effect_scale = "log"
    probability_name = "concordance"
    predictions: tuple[str, ...] = ("risk",)
    per_unit = True  # False for the model of the signs of covariate differences

    def __init__(self, truncate: float = 1.0) -> None:
        is_number = isinstance(truncate, numbers.Real) and not isinstance(truncate, bool)
        if not (is_number and 0 < truncate <= 1):
            raise liketree.InputError(
                f"truncate must be a quantile above 0 and at most 1, not {truncate!r}."
            )
        self.truncate = float(truncate)

    @abstractmethod
    def _sort_rows(
        self, outcome: Outcome, weights: Array | None, use_signs: bool
    ) -> WeightedCoxRows | ConcordanceRows:
        """Return the rows in time order, as the input of `sandwich.build_model_data`."""

    def _build_model_data(
        self, outcome: Outcome, weights: Array | None, use_signs: bool = False
    ) -> sandwich.ModelData:
        rows = self._sort_rows(outcome, weights, use_signs)
        return sandwich.build_model_data(rows, np.ones(len(outcome["time"])))

    def _build_solver_inputs(
        self, outcome: Outcome, design: Array, weights: Array | None
    ) -> tuple[sandwich.ModelData, Array, Array]:
        """Return the model data, the standardized and transposed `design`, and the column scales.

        The solver's coefficients are the reported coefficients times the column scales.
        """
        use_signs = self._should_use_signs(design)
        columns, column_scales = standardise(design)
        if use_signs:
            column_scales = np.ones(len(column_scales))
        elif not self.per_unit:
            # For a two-valued column, the sign of a difference is the difference of its 0/1 codes.
            column_scales = column_scales / np.ptp(design, axis=0)
        return self._build_model_data(outcome, weights, use_signs), columns, column_scales

    def _should_use_signs(self, design: Array) -> bool:
        """Return whether the model is of signs and a column of `design` has more than 2 values."""
        if self.per_unit:
            return False
        return bool(((design > design.min(axis=0)) & (design < design.max(axis=0))).any())

    @liketree.hookimpl
    def prepare(self, outcome: Outcome, weights: Array | None = None) -> Outcome:
        outcome = merge_near_ties(outcome)
        time = outcome["time"]
        has_event = outcome["event"] > 0
        if weights is None:
            event_count = has_event.sum()
        else:
            event_count = np.maximum(weights, 1)[has_event].sum()
        if event_count < _MIN_EVENT_COUNT:
            raise liketree.InputError(
                f"The likelihood {self.name!r} needs at least {_MIN_EVENT_COUNT} events for its "
                f"robust variance, but there are {event_count:g}."
            )
        event_times = time[has_event]
        if has_event[time >= event_times.min()].all() and np.ptp(event_times) == 0:
            raise liketree.InputError(
                f"The likelihood {self.name!r} needs a comparable pair of rows, but all events are "
                f"at time {event_times[0]:g} and no row is censored at or after that time."
            )
        return outcome

    @liketree.hookimpl
    def fit(
        self,
        outcome: Outcome,
        design: Array,
        weights: Array | None = None,
        start: Array | None = None,
    ) -> liketree.Fit:
        data, columns, column_scales = self._build_solver_inputs(outcome, design, weights)
        column_count = len(column_scales)
        coef = np.zeros(column_count) if start is None else start * column_scales
        ldl_factor = np.empty((column_count, column_count))
        cov = np.empty((column_count, column_count))
        optimum = sandwich.maximize_loglik(data, columns, coef, ldl_factor, Stop())
        sandwich.compute_robust_covariance(data, columns, coef, ldl_factor, cov)
        return liketree.Fit(
            optimum.lower,
            coef / column_scales,
            cov / np.outer(column_scales, column_scales),
            converged=optimum.upper < np.inf,
            extras={
                "solver_state": (data, columns, coef),
                "minimum_scale": sandwich.compute_minimum_scale(data, columns, coef),
            },
        )

    @liketree.hookimpl
    def nested_lrt(
        self,
        smaller: liketree.Fit,
        larger: liketree.Fit,
        tested: list[int],
        base: liketree.Fit | None = None,
    ) -> tuple[float, float]:
        """Return the likelihood ratio statistic divided by its Rao–Scott scale, and its df."""
        data, columns, coef = larger.extras["solver_state"]
        scale = _compute_statistic_scale(data, columns, coef, tested, base or smaller)
        return 2 * (larger.loglik - smaller.loglik) / scale, len(tested)

    @liketree.hookimpl
    def derivatives(
        self,
        outcome: Outcome,
        design: Array,
        coef: Array,
        tested: list[int],
        base: liketree.Fit,
        weights: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return the score and information, divided by the Rao–Scott scale of `tested`.

        The division makes the score test robust.
        """
        data, columns, column_scales = self._build_solver_inputs(outcome, design, weights)
        solver_coef = coef * column_scales
        score = np.empty(len(coef))
        information = np.empty((len(coef), len(coef)))
        sandwich.evaluate_objective(data, columns, solver_coef, score, information)
        scale = _compute_statistic_scale(data, columns, solver_coef, tested, base)
        return (
            score * column_scales / scale,
            information * np.outer(column_scales, column_scales) / scale,
        )

    @liketree.hookimpl
    def sweep(
        self,
        outcome: Outcome,
        design: Array,
        groups: Array,
        shared: bool,
        weights: Array | None = None,
    ) -> RescaledSweep | None:
        data = self._build_model_data(outcome, weights, self._should_use_signs(design))
        sweep = RescaledSweep(data, design, groups, shared)
        return sweep if sweep.converged else None

    @liketree.hookimpl
    def fit_each(
        self, outcome: Outcome, design: Array, columns: Array, weights: Array | None = None
    ) -> Refits:
        rows = self._sort_rows(outcome, weights, use_signs=not self.per_unit)
        return screen_with(batch_refit.screen_columns, rows, design, columns, self.per_unit)

    @liketree.hookimpl
    def risk_curvature(
        self, outcome: Outcome, linear: Array, weights: Array | None = None
    ) -> Curvature | None:
        return compute_curvature(self._build_model_data(outcome, weights), linear)

    @liketree.hookimpl
    def summarize(self, outcome: Outcome, weights: Array | None = None) -> liketree.Summary:
        return kaplan_meier_summary(outcome, weights)

    @liketree.hookimpl
    def prediction_model(
        self, design: Array, fit: liketree.Fit, weights: Array | None = None
    ) -> dict[str, Any]:
        assert fit.coef is not None
        return {"mean": float(np.average(design @ fit.coef, weights=weights))}

    @liketree.hookimpl
    def predict(self, model: dict[str, Any], linear: Array) -> Array:
        with np.errstate(over="ignore"):  # a row far outside the training data can overflow
            return np.exp(linear - model["mean"])

    @liketree.hookimpl
    def risk(self, linear: Array, outcome: Outcome, weights: Array | None = None) -> float:
        """Return −2 × the pseudo-log-likelihood, with event weights estimated from `outcome`."""
        data = self._build_model_data(outcome, weights)
        design = linear[None, :] - linear.mean()
        loglik = sandwich.evaluate_objective(
            data, design, np.ones(1), np.empty(1), np.empty((1, 1))
        )
        return -2 * loglik


class WeightedCox(_PseudoLikelihood):
    """Weighted Cox regression: average hazard ratios, without assuming proportional hazards.

    Args:
        truncate: Quantile in (0, 1] at which the event weights are capped.

    Raises:
        InputError: `truncate` is not a number in (0, 1].
    """

    name = "weighted_cox"
    effect_name = "average hazard ratio"

    def _sort_rows(
        self, outcome: Outcome, weights: Array | None, use_signs: bool
    ) -> WeightedCoxRows:
        return sort_weighted_cox_rows(outcome, weights, self.truncate)


class Concordance(_PseudoLikelihood):
    """Concordance regression: odds of the earlier event, without assuming proportional hazards.

    Args:
        truncate: Quantile in (0, 1] at which the event weights are capped.
        npar: Whether to model the signs of covariate differences instead of the differences. Such
            a model has no linear predictor, so it supports neither predictions nor penalties.

    Raises:
        InputError: `truncate` is not a number in (0, 1], or `npar` is not a bool.
    """

    name = "concordance"
    effect_name = "odds of concordance"

    def __init__(self, truncate: float = 1.0, npar: bool = False) -> None:
        super().__init__(truncate)
        if not isinstance(npar, bool | np.bool_):
            raise liketree.InputError(f"npar must be true or false, not {npar!r}.")
        self.per_unit = not npar
        if npar:  # these hooks require a linear predictor
            vars(self).update(predict=None, risk=None, risk_curvature=None, predictions=())

    def _sort_rows(
        self, outcome: Outcome, weights: Array | None, use_signs: bool
    ) -> ConcordanceRows:
        return sort_concordance_rows(outcome, weights, self.truncate, use_signs)


def _compute_statistic_scale(
    data: sandwich.ModelData,
    columns: Array,
    coef: Array,
    tested_indices: list[int],
    base_fit: liketree.Fit,
) -> float:
    """Return the Rao–Scott scale of the tested columns, or the minimum of `base_fit` if larger."""
    order = [*np.delete(np.arange(len(coef)), tested_indices), *tested_indices]
    scale = sandwich.compute_scale(data, columns[order], coef[order], len(tested_indices))
    return max(scale, float(base_fit.extras["minimum_scale"]))
