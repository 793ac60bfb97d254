"""The interface of an outcome type, with the behavior for an uncensored outcome."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from liketree.data.dataset import Dataset
from liketree.data.encoder import Encoder
from liketree.errors import InputError
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.results import Summary


@dataclass(frozen=True)
class Estimand:
    """A quantity on the outcome's scale, in which absolute treatment effects are reported.

    Attributes:
        kind: The kind of prediction.
        time: The time horizon, if the prediction has one.
        is_expensive: One row's prediction takes time proportional to the number of rows.
    """

    kind: str
    time: float | None = None
    is_expensive: bool = False


class OutcomeType:
    """An outcome that is observed in full in every row."""

    def check_leakage(self, dataset: Dataset, encoder: Encoder) -> None:
        """Raise InputError if a covariate leaks the outcome."""

    def list_estimands(
        self, likelihood: Likelihood, dataset: Dataset, times: Any
    ) -> list[Estimand]:
        """Return the estimands of absolute effects for the user's argument `times`."""
        if times is not None:
            raise InputError(f"times applies only to a time-to-event outcome; got times={times!r}.")
        if not likelihood.predictions:
            raise InputError(f"The likelihood {likelihood.name!r} makes no predictions.")
        return [Estimand(likelihood.predictions[0])]

    def is_identified(self, estimand: Estimand, dataset: Dataset) -> bool:
        """Return whether the rows of `dataset` determine `estimand` without extrapolation."""
        return True

    def estimate_nonparametric(self, estimand: Estimand, summary: Summary) -> tuple[float, float]:
        """Return the model-free estimate from `summary` and its variance, or NaN for both."""
        return math.nan, math.nan

    def estimate_marginal_variance(
        self, estimand: Estimand, dataset: Dataset, summary: Summary
    ) -> float:
        """Return the sampling variance of `estimand` over all rows of `dataset`."""
        values = next(iter(dataset.outcome.values()))
        weights = dataset.weights
        variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
        return float(variance / dataset.total_weight)
