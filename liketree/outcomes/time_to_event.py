"""Right-censored times to an event: outcomes with the roles `time` and `event`."""

import math
from typing import Any, override

import numpy as np

from liketree.data.dataset import Dataset
from liketree.data.encoder import Encoder
from liketree.errors import InputError
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.results import Summary
from liketree.numerics import Array
from liketree.outcomes.base import Estimand, OutcomeType
from liketree.validation import as_tuple, validate_nonnegative

_MIN_MONOTONE_STEP_COUNT = 20  # occurs by chance in about one of 10¹⁹ orderings


class TimeToEventOutcome(OutcomeType):
    """An outcome whose estimands are survival probabilities and restricted mean survival times."""

    @override
    def check_leakage(self, dataset: Dataset, encoder: Encoder) -> None:
        """Raise InputError for a covariate that is monotone in the event times.

        Such a covariate predicts every event exactly, and leaves nothing for a split to explain.
        """
        if not dataset.covariates.size:
            return
        outcome = dataset.outcome
        event_rows = np.flatnonzero(outcome["event"] > 0)
        is_leak = _is_monotone(dataset.covariates, event_rows, outcome["time"])
        if "entry" in outcome:  # the period in which a row enters is known at baseline
            is_leak &= ~_is_monotone(dataset.covariates, event_rows, outcome["entry"])
        if is_leak.any():
            names = [term.name for term in encoder.covariates for _ in term.column_names]
            raise InputError(
                f"Column {names[is_leak.argmax()]!r} puts the events in the same order as their "
                "times do, so it is the outcome in another form. Remove it from adjust."
            )

    @override
    def list_estimands(
        self, likelihood: Likelihood, dataset: Dataset, times: Any
    ) -> list[Estimand]:
        horizons = [validate_nonnegative("times", time) for time in as_tuple(times)]
        if not horizons:
            raise InputError(
                f"Absolute benefit for a time-to-event outcome needs times; got times={times!r}."
            )
        if max(horizons) > (last_time := dataset.outcome["time"].max()):
            raise InputError(f"Time {max(horizons):g} is past the end of follow-up, {last_time:g}.")
        survival = [Estimand("survival", time) for time in horizons]
        return survival + [Estimand("rmst", time, is_expensive=True) for time in horizons]

    @override
    def is_identified(self, estimand: Estimand, dataset: Dataset) -> bool:
        return bool(estimand.time <= dataset.outcome["time"].max())

    @override
    def estimate_nonparametric(self, estimand: Estimand, summary: Summary) -> tuple[float, float]:
        """Return the Kaplan–Meier estimate and its Greenwood variance.

        Both are NaN past the end of the curve, unless the curve has reached 0.
        """
        curve, horizon = summary.steps, estimand.time
        if curve is None or horizon is None or (horizon > curve.x[-1] and curve.y[-1] > 0):
            return math.nan, math.nan
        step_count = int(np.searchsorted(curve.x, horizon, side="right"))
        survival = np.append(1.0, curve.y[:step_count])
        # The derivative of the estimand with respect to the logarithm of each step's factor.
        if estimand.kind == "rmst":
            areas = survival * np.diff(np.concatenate([[0.0], curve.x[:step_count], [horizon]]))
            gradient = areas[::-1].cumsum()[::-1]
        else:
            gradient = np.full(step_count + 1, survival[-1])
        steps = np.flatnonzero(survival[1:] > 0)
        increments = (survival[steps] / survival[steps + 1] - 1) / np.asarray(curve.at_risk)[steps]
        return float(gradient[0]), float(gradient[steps + 1] ** 2 @ increments)

    @override
    def estimate_marginal_variance(
        self, estimand: Estimand, dataset: Dataset, summary: Summary
    ) -> float:
        return self.estimate_nonparametric(estimand, summary)[1]


def _is_monotone(design: Array, row_indices: Array, times: Array) -> Array:
    """Return whether each column is monotone in `times` on `row_indices`, with many steps."""
    row_indices = row_indices[times[row_indices].argsort(kind="stable")]
    tie_starts = np.flatnonzero(np.diff(times[row_indices], prepend=-np.inf))
    is_monotone = np.zeros(design.shape[1], bool)
    for index, column in enumerate(design.T):
        minima = np.minimum.reduceat(column[row_indices], tie_starts)
        maxima = np.maximum.reduceat(column[row_indices], tie_starts)
        is_monotone[index] = any(
            (steps >= 0).all() and (steps > 0).sum() >= _MIN_MONOTONE_STEP_COUNT
            for steps in (minima[1:] - maxima[:-1], minima[:-1] - maxima[1:])
        )
    return is_monotone
