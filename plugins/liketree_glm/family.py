"""Base class that derives the likelihood hooks from per-row derivatives."""

from typing import Any, ClassVar

import numpy as np

import liketree
from liketree.numerics import Array, Formulas, RowData, RowModel, Sweep

type Outcome = dict[str, Array]  # one array of shape (row_count,) per role
type Classes = tuple[str, ...]  # class labels, indexed by the outcome's class codes


class Family:
    """Base class for regression models whose log-likelihood is a sum over rows.

    A subclass must set `formulas`. Ancillary parameters (scale, shape or dispersion) are called
    `extras` in the plugin interface.

    Attributes:
        outcome: Outcome roles that require a column.
        formulas: Compiled function that computes each row's log-likelihood, score and information.
        least_extras: Minimum absolute starting value of each ancillary parameter. Its length is
            the number of ancillary parameters.
        expected_information: Whether `formulas` computes the expected instead of the observed
            information when `rows.expected` is set.
        is_quick: False if the self-concordance constant `rows.steepness` is so large that the
            bounds eliminate no candidates in small nodes.
        report: Optional method that maps the solver's parameters to the reported parameters and
            their Jacobian.
    """

    outcome: tuple[str, ...] = ("y",)
    formulas: ClassVar[Formulas]
    least_extras: tuple[float, ...] = ()
    expected_information = False
    is_quick = True
    report: Any = None

    def start(self, outcome: Outcome, weights: Array | None, classes: Classes) -> list[float]:
        """Compute starting values for the model without covariates.

        Args:
            outcome: Outcome arrays by role.
            weights: Frequency weights, or None.
            classes: Class labels; empty unless the outcome is categorical.

        Returns:
            The approximate intercept of each equation, followed by each ancillary parameter.
        """
        return [0.0] + [1.0] * len(self.least_extras)

    def arrange(self, outcome: Outcome, offset: Array) -> tuple[list[Array], Array]:
        """Build the per-row inputs of `formulas`.

        Args:
            outcome: Outcome arrays by role.
            offset: Offset of the linear predictor, of shape (equation_count, row_count).

        Returns:
            The arrays that `formulas` reads as `rows.outcome`, and `offset` plus any offset that
            the model adds.
        """
        return [outcome[role] for role in self.outcome], offset

    def equations(self, classes: Classes) -> list[str]:
        """Return the equation names of a model with several linear predictors.

        Args:
            classes: Class labels; empty unless the outcome is categorical.

        Returns:
            One name per equation, or an empty list for a single-equation model.
        """
        return []

    @liketree.hookimpl
    def fit(
        self,
        outcome: Outcome,
        design: Array,
        weights: Array | None = None,
        classes: Classes = (),
        start: Array | None = None,
    ) -> liketree.Fit:
        model, initial_intercepts = self._build_centered_model(outcome, weights, classes)
        loglik, ancillary_parameters, intercept_shifts, coef, cov = model.fit(design, start)
        intercepts = initial_intercepts + intercept_shifts
        equations = self.equations(classes)
        return liketree.Fit(
            loglik,
            coef if equations else coef[:, 0],
            cov,
            extras={"intercept": intercepts, "extras": ancillary_parameters},
            equations=equations,
        )

    @liketree.hookimpl
    def derivatives(
        self,
        outcome: Outcome,
        design: Array,
        coef: Array,
        weights: Array | None = None,
        classes: Classes = (),
    ) -> tuple[Array, Array]:
        linear = (design - np.median(design, axis=0)) @ coef
        model, _ = self._build_centered_model(outcome, weights, classes, linear.T)
        return model.derivatives(design)

    @liketree.hookimpl
    def sweep(
        self,
        outcome: Outcome,
        design: Array,
        groups: Array,
        shared: bool,
        weights: Array | None = None,
        classes: Classes = (),
    ) -> Sweep | None:
        model, _ = self._build_centered_model(outcome, weights, classes)
        sweep = model.sweep(design, groups, shared)
        if sweep is not None:
            sweep.is_quick &= self.is_quick
        return sweep

    @liketree.hookimpl
    def prediction_model(
        self, outcome: Outcome, design: Array, fit: liketree.Fit, weights: Array | None = None
    ) -> dict[str, Any]:
        return {name: values.tolist() for name, values in fit.extras.items()}

    @liketree.hookimpl
    def risk(self, model: dict[str, Any], linear: Array, outcome: Outcome) -> Array:
        offset = np.array(model["intercept"])[:, None] + linear.T
        loglik = self._build_row_model(outcome, None, offset, model["extras"]).loglik_by_row()
        return np.fmin(-2 * loglik, 1e100)  # a row far outside the training data can overflow

    def _build_centered_model(
        self, outcome: Outcome, weights: Array | None, classes: Classes, linear: Array | float = 0.0
    ) -> tuple[RowModel, Array]:
        """Return a model with offset `linear` plus the initial intercepts, and those intercepts.

        The solver can then start from coefficients of zero.
        """
        initial_values = np.array(self.start(outcome, weights, classes))
        equation_count = len(initial_values) - len(self.least_extras)
        intercepts = initial_values[:equation_count]
        row_count = len(next(iter(outcome.values())))
        offset = np.empty((equation_count, row_count))
        offset[:] = intercepts[:, None] + linear
        model = self._build_row_model(outcome, weights, offset, initial_values[equation_count:])
        return model, intercepts

    def _build_row_model(
        self, outcome: Outcome, weights: Array | None, offset: Array, ancillary_parameters: Any
    ) -> RowModel:
        outcome_arrays, offset = self.arrange(outcome, offset)
        data = RowData(
            self.formulas.compiled.address,
            np.array(outcome_arrays, float),
            np.ascontiguousarray(offset),
            np.ones(offset.shape[1]) if weights is None else np.ascontiguousarray(weights, float),
            np.array(self.least_extras, float),
            self.expected_information,
        )
        return RowModel(data, np.asarray(ancillary_parameters, float), self.report)


def compute_weighted_totals(values: Array, weights: Array | None) -> tuple[float, float]:
    """Return the weighted sum of `values` and the total weight."""
    if weights is None:
        return float(values.sum()), len(values)
    return float(values @ weights), float(weights.sum())


def refuse_unless(good: Array, role: str, reason: str) -> None:
    """Validate the values of one outcome role in a `prepare` hook.

    Args:
        good: Boolean mask of shape (row_count,) that is True for valid values.
        role: Outcome role that `good` refers to.
        reason: The requirement, which ends the error message after the column, row and value.

    Raises:
        OutcomeError: `good` is False for some row. The error identifies the first such row.
    """
    if not good.all():
        raise liketree.OutcomeError(role, int(good.argmin()), reason)
