"""The result types that a plugin's hooks return."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

EVENT_COUNT_KEY = "events"
_BOX_PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True)
class Fit:
    """A fitted model, as returned by the `fit` hook.

    `loglik` alone is sufficient to grow a tree with the statistic "lrt".

    Attributes:
        loglik: Maximized log-likelihood.
        coef: Coefficients of the design's columns, excluding the intercept and ancillary
            parameters. The shape is (columns,), or (columns, k) for a model with k equations.
        cov: Covariance matrix of `coef.ravel()`.
        information: Information matrix, for use by the plugin's other hooks.
        converged: Whether the optimizer converged. The search skips a candidate split whose fit
            did not converge.
        residual_df: Residual degrees of freedom. If it is not None, confidence intervals and
            p-values use the t distribution instead of the normal distribution.
        extras: Any other results, for use by the plugin's other hooks.
        equations: Names of the k equations, if there are several.
    """

    loglik: float
    coef: NDArray[Any] | None = None
    cov: NDArray[Any] | None = None
    information: NDArray[Any] | None = None
    converged: bool = True
    residual_df: float | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    equations: Sequence[str] = ()


@dataclass(frozen=True)
class Assumption:
    """Tests of a model assumption, as returned by the `check_assumption` hook.

    Attributes:
        name: Name of the assumption, such as "proportional hazards".
        remedy: Advice to the user if a test rejects the assumption.
        tests: Chi-square statistic and degrees of freedom for each of the hook's `terms`. Zero
            degrees of freedom mark a term that cannot be tested.
    """

    name: str
    remedy: str
    tests: Sequence[tuple[float, int]]


@dataclass(frozen=True)
class Steps:
    """A step curve for a leaf panel, such as a Kaplan-Meier curve.

    The sequences have equal lengths. They may be arrays, with NaN in place of None.

    Attributes:
        label: Label of the vertical axis.
        start: Time at which the curve starts, with the value 1.
        x: Times of the steps, in increasing order.
        y: Value of the curve from each time in `x` until the next.
        lower: Lower 95% confidence limit of each value in `y`, or None where undefined.
        upper: Upper 95% confidence limit of each value in `y`, or None where undefined.
        at_risk: Number at risk at each time in `x`.
        marked: Whether each time in `x` has a censoring mark.
    """

    label: str
    start: float
    x: Sequence[float]
    y: Sequence[float]
    lower: Sequence[float | None]
    upper: Sequence[float | None]
    at_risk: Sequence[float]
    marked: Sequence[bool]


@dataclass(frozen=True)
class Box:
    """A box plot for a leaf panel.

    Attributes:
        low: 5th percentile, where the lower whisker ends.
        first_quartile: 25th percentile.
        median: 50th percentile.
        third_quartile: 75th percentile.
        high: 95th percentile, where the upper whisker ends.
    """

    low: float
    first_quartile: float
    median: float
    third_quartile: float
    high: float

    @classmethod
    def from_values(cls, values: NDArray[Any], weights: NDArray[Any] | None = None) -> Box:
        """Compute the percentiles of `values` by inverting their empirical distribution function.

        Args:
            values: One value for each row.
            weights: Frequency weight of each row, or None for equal weights.

        Returns:
            A box plot in which the pth percentile is the smallest value that has at least p% of
            the total weight at or below it.
        """
        if weights is None:
            sorted_values = np.sort(values)
            ranks = [math.ceil(percentile * len(values) / 100) for percentile in _BOX_PERCENTILES]
            return cls(*[sorted_values.item(rank - 1) for rank in ranks])
        probabilities = np.array(_BOX_PERCENTILES) / 100
        quantiles = np.quantile(values, probabilities, weights=weights, method="inverted_cdf")
        return cls(*quantiles.tolist())


@dataclass(frozen=True)
class Bars:
    """A bar chart of proportions for a leaf panel.

    Attributes:
        label: Label of the proportion axis.
        names: Name of each bar, such as an outcome class.
        shares: Proportion of each bar, between 0 and 1.
    """

    label: str
    names: Sequence[str]
    shares: Sequence[float]


@dataclass(frozen=True)
class Point:
    """A point estimate with its confidence interval, for a leaf panel.

    Attributes:
        label: Name of the estimated quantity, which labels the axis.
        estimate: Point estimate.
        lower: Lower 95% confidence limit.
        upper: Upper 95% confidence limit.
    """

    label: str
    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Summary:
    """The outcome summary of a node, or of one arm in a node, as returned by the `summarize` hook.

    One of `steps`, `box`, `bars` and `point` supplies the plot in the leaf panel.

    Attributes:
        values: Summary statistics by name, with None where undefined. The keys "NAME_lower" and
            "NAME_upper" hold the 95% confidence limits of "NAME", and "events" the event count.
        steps: Step curve, such as a survival curve.
        box: Box plot of a continuous outcome.
        bars: Proportions of the classes of a categorical outcome.
        point: Point estimate with its confidence interval.
    """

    values: Mapping[str, int | float | str | None]
    steps: Steps | None = None
    box: Box | None = None
    bars: Bars | None = None
    point: Point | None = None

    @property
    def event_count(self) -> float | None:
        """The entry "events" of `values`, or None if it is absent or not a number."""
        event_count = self.values.get(EVENT_COUNT_KEY)
        return event_count if isinstance(event_count, int | float) else None
