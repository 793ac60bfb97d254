"""Fits, derivatives and the exact search for a log-likelihood that is a sum over rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from liketree.numerics.aliasing import Span
from liketree.numerics.batch_refit import Batch
from liketree.numerics.blocks import Block, Ordering
from liketree.numerics.gain_bounds import ALTERNATIVE_UPPER, BOUND_TOLERANCE, ESTIMATE, NULL_LOWER
from liketree.numerics.jit import Array
from liketree.numerics.linalg import invert, standardize_in_place, whiten
from liketree.numerics.newton import Stop, flatness
from liketree.numerics.newton_sweep import NewtonSweep, Solver
from liketree.numerics.row_bound import (
    LikelihoodTotals,
    PredictorRanges,
    add_channel_changes,
    bound_from_base,
    bound_ordering_logliks,
    fill_features,
    fill_predictor_ranges,
)
from liketree.numerics.row_likelihood import (
    UNBOUNDED,
    RowData,
    Rows,
    allocate_rows,
    evaluate_loglik,
    maximize_loglik,
    refit_batch,
    tighten_batch_gains,
)

type Reparameterization = Callable[[Array], tuple[Array, Array]]

# Under separation no maximum exists, and two fits of one model can terminate this far apart.
_SEPARATION_TOLERANCE = 5e-3


class RowModel:
    """Maximum likelihood regressions of one data set on an intercept and any design.

    Args:
        data: The outcome, offset, weights and compiled likelihood.
        extras: Starting values of the ancillary parameters.
        report: Maps the solver's parameters, with any leading axes, to the reported parameters
            and their Jacobian. None if the two parameterizations are the same.
    """

    def __init__(
        self, data: RowData, extras: Array, report: Reparameterization | None = None
    ) -> None:
        self.data = data
        self.extras = extras
        self.report = report
        self.equation_count = len(data.offset)
        # Also the number of parameters before the slopes: the ancillary ones and the intercepts.
        self.channel_count = len(extras) + self.equation_count

    def fit(
        self, design: Array, start: Array | None = None
    ) -> tuple[float, Array, Array, Array, Array]:
        """Fit the regression on `design`.

        Args:
            design: Rows × columns, without an intercept.
            start: Starting coefficients, columns × equations. Ignored if `report` is set.

        Returns:
            The maximum log-likelihood (NaN if the solver fails), the ancillary parameters, the
            intercepts, the coefficients (columns × equations), and the coefficients' covariance.
        """
        columns, mean, scale = _standardize_with_intercept(design)
        coef = self.build_starting_values(columns)
        first_intercept, first_slope = len(self.extras), self.channel_count
        slope_scales = scale.repeat(self.equation_count)
        if start is not None and self.report is None:
            coef[first_slope:] = np.ravel(start) * slope_scales
        factor, cov = np.empty((2, len(coef), len(coef)))
        optimum = maximize_loglik(self.data, columns, coef, factor, Stop())
        invert(factor, cov)
        coef, cov = self.transform_estimates(coef, cov)
        slopes = (coef[first_slope:] / slope_scales).reshape(-1, self.equation_count)
        return (
            optimum.lower if optimum.upper < np.inf else np.nan,
            coef[:first_intercept],
            coef[first_intercept:first_slope] - mean @ slopes,
            slopes,
            cov[first_slope:, first_slope:] / slope_scales / slope_scales[:, None],
        )

    def derivatives(self, design: Array) -> tuple[Array, Array]:
        """Compute the derivatives for the coefficients of `design` (rows × columns) at zero.

        Returns:
            The score and the information, with the intercepts and the ancillary parameters
            profiled out.
        """
        columns, _, scale = _standardize_with_intercept(design)
        coef = self.build_starting_values(columns)
        nuisance, slopes = slice(self.channel_count), slice(self.channel_count, None)
        factor, whitening = np.empty((2, self.channel_count, self.channel_count))
        maximize_loglik(self.data, columns[:1], coef[nuisance], factor, Stop())
        (loglik, score, information), _ = self.evaluate_likelihood(columns, coef, use_expected=True)
        if self.report is not None:
            inverse_jacobian = np.linalg.inv(self.report(coef)[1])
            score = score @ inverse_jacobian
            information = inverse_jacobian.T @ information @ inverse_jacobian
        whiten(information[nuisance, nuisance].copy(), flatness(loglik), whitening)
        cross_information = whitening @ information[nuisance, slopes]
        information = information[slopes, slopes] - cross_information.T @ cross_information
        slope_scales = scale.repeat(self.equation_count)
        return score[slopes] * slope_scales, information * np.outer(slope_scales, slope_scales)

    def loglik_by_row(self) -> Array:
        """Return each row's weighted log-likelihood at `data.offset` and `extras`."""
        intercept = np.ones((1, len(self.data.weights)))
        _, rows = self.evaluate_likelihood(intercept, self.build_starting_values(intercept))
        return rows.loglik

    def sweep(self, design: Array, groups: Array, shared: bool) -> RowSweep | None:
        """Create the split scorer that the `sweep` hook returns.

        Args:
            design: The base model's design, rows × columns.
            groups: Group index of each row, which defines the interaction columns.
            shared: Whether the null model includes the candidate's indicator.

        Returns:
            The scorer, or None if the base model's fit does not converge.
        """
        sweep = RowSweep(self, design, groups, shared)
        return sweep if sweep.converged else None

    def build_starting_values(self, columns: Array) -> Array:
        """Return `extras`, then a zero for each of `columns` in each equation."""
        return np.concatenate([self.extras, np.zeros(len(columns) * self.equation_count)])

    def evaluate_likelihood(
        self, columns: Array, coef: Array, use_expected: bool = False
    ) -> tuple[LikelihoodTotals, Rows]:
        """Return the totals at `coef`, and each row's weighted contributions."""
        rows = allocate_rows(self.data, use_expected)
        score, information = np.empty(len(coef)), np.empty((len(coef), len(coef)))
        loglik = evaluate_loglik((self.data, rows), columns, coef, score, information)
        return LikelihoodTotals(loglik, score, information), rows

    def transform_estimates(self, coef: Array, cov: Array) -> tuple[Array, Array]:
        """Apply `report` to `coef`, and the delta method to `cov`.

        At the maximum, that covariance equals the inverse information of the reported parameters.
        """
        if self.report is None:
            return coef, cov
        reported_coef, jacobian = self.report(coef)
        return reported_coef, jacobian @ cov @ jacobian.swapaxes(-1, -2)


class RowSweep(NewtonSweep):
    """The exact search of one node under a `RowModel`."""

    def __init__(
        self, model: RowModel, design: Array, groups: Array, main_effect_in_null: bool
    ) -> None:
        solver = Solver(model.data, maximize_loglik, refit_batch, tighten_batch_gains)
        columns, _, _ = _standardize_with_intercept(design)
        span = Span(design, None)
        start = model.build_starting_values(columns)
        super().__init__(
            solver, columns, start, model.equation_count, span, groups, main_effect_in_null
        )
        self._model = model
        totals, rows = model.evaluate_likelihood(columns, self._coef)
        self.is_quick = self._has_bounds = bool(rows.steepness[0] < UNBOUNDED)
        self._singularity_tolerance = flatness(totals.loglik)
        # Terms as large as the outcome's values, such as log y!, may have canceled.
        outcome_magnitude = float((np.abs(model.data.outcome) @ model.data.weights).max())
        self._rounding += _SEPARATION_TOLERANCE + 4e-15 * outcome_magnitude
        # No split has a gain if the response is constant, and no interaction has a gain if it is
        # constant in all groups but one.
        row_information = rows.information.diagonal().T[: model.equation_count].sum(0)
        is_informative = np.bincount(groups, row_information) > 20 * self._singularity_tolerance
        self._is_perfect_fit = np.count_nonzero(is_informative) <= main_effect_in_null
        whitening = np.empty_like(totals.information)
        whiten(totals.information, self._singularity_tolerance, whitening)
        channel_changes, self._whitened_ranges = self._compute_ranges(whitening, rows.steepness)
        added_count = self._term_count * model.equation_count
        self._features = np.empty((len(groups), added_count, 1 + added_count + len(self._coef)))
        fill_features(rows, channel_changes, self._interaction_columns, self._features)

    def bound_from_reference(
        self, block: Ordering, reference_index: int, coef: Array, gains: Array
    ) -> bool:
        indicator = block.get_right_mask(reference_index).astype(float)
        alternative_bounds = self._bound_model_gains(
            block, indicator, self._interaction_columns, coef
        )
        if alternative_bounds is None:
            return False
        alternative_lower, alternative_upper = alternative_bounds
        gains[ALTERNATIVE_UPPER] = np.fmin(gains[ALTERNATIVE_UPPER], alternative_upper)
        reference_null_gain = 0.0
        if self._main_effect_in_null:
            null_coef = coef[: len(self._coef) + self._equation_count].copy()
            null_bounds = self._bound_model_gains(
                block, indicator, self._interaction_columns[:, :1], null_coef
            )
            if null_bounds is None:
                return False
            null_lower, null_upper = null_bounds
            gains[NULL_LOWER] = np.fmax(gains[NULL_LOWER], null_lower)
            reference_null_gain = null_upper[reference_index]
        statistic = alternative_lower[reference_index] - reference_null_gain
        gains[ESTIMATE, reference_index] = max(0.0, statistic)
        return True

    def _compute_initial_gains(self, block: Block) -> Array:
        if self._is_perfect_fit:
            return np.tile([[0.0], [-BOUND_TOLERANCE - self._rounding], [0.0]], len(block))
        row_count, added_count, feature_count = self._features.shape
        sums = block.sums(self._features.reshape(row_count, -1))
        gains = np.empty((3, len(block)))
        bound_from_base(
            sums.reshape(-1, added_count, feature_count),
            self._whitened_ranges,
            self._singularity_tolerance,
            self._main_effect_in_null,
            gains,
        )
        return gains

    def _bound_model_gains(
        self, block: Ordering, indicator: Array, interaction_columns: Array, coef: Array
    ) -> Array | None:
        """Fit the model with the terms `indicator` × `interaction_columns`, in place in `coef`.

        Returns:
            2 × cut points: lower and upper bounds on that model's gain at each cut point of
            `block`. None if the fit fails.
        """
        reference_design = np.vstack([self._design, interaction_columns.T * indicator])
        if self._maximize_loglik(reference_design, coef) == np.inf:
            return None
        right_design = np.ascontiguousarray(np.vstack([self._design, interaction_columns.T]))
        left_design = np.vstack([self._design, np.zeros(interaction_columns.T.shape)])
        totals, left = self._model.evaluate_likelihood(left_design, coef)
        _, right = self._model.evaluate_likelihood(right_design, coef)
        self_concordance = np.maximum(left.steepness, right.steepness)
        ranges = self._unwhitened_ranges._replace(self_concordance=self_concordance)
        loglik_bounds = np.empty((2, len(block)))
        bound_ordering_logliks(
            totals, left, right, right_design, block.rows, block.sizes, ranges, loglik_bounds
        )
        return 2 * (loglik_bounds - self._loglik)

    def _refit_batch(
        self, batch: Batch, requested: tuple[bool, bool, bool], out: tuple[Array, ...]
    ) -> None:
        lrt, score, coef, cov = out
        _, _, needs_coef = requested
        if self._model.report is None or not needs_coef:
            super()._refit_batch(batch, requested, out)
        else:  # the reparameterization needs all parameters, not only the tested ones
            parameter_count = len(self._coef) + self._term_count * self._equation_count
            full_coef = np.full((len(lrt), parameter_count), np.nan)
            full_cov = np.zeros((len(lrt), parameter_count, parameter_count))
            super()._refit_batch(batch, requested, (lrt, score, full_coef, full_cov))
            full_coef, full_cov = self._model.transform_estimates(full_coef, full_cov)
            tested = slice(parameter_count - coef.shape[1], None)
            coef[:], cov[:] = full_coef[:, tested], full_cov[:, tested, tested]
        if self._is_perfect_fit:
            lrt *= 0.0  # any other value reflects only where the solver terminated

    @cached_property
    def _unwhitened_ranges(self) -> PredictorRanges:
        identity = np.eye(len(self._coef))
        return self._compute_ranges(identity, self._whitened_ranges.self_concordance)[1]

    def _compute_ranges(
        self, directions: Array, self_concordance: Array
    ) -> tuple[Array, PredictorRanges]:
        """Return each row's channel changes per unit of each of `directions`, and their ranges."""
        direction_count, channel_count = len(self._coef), self._model.channel_count
        channel_changes = np.zeros((direction_count, channel_count, len(self._groups)))
        add_channel_changes(self._design, directions, self._equation_count, channel_changes)
        minimum, maximum = np.empty((2, self._term_count, channel_count, direction_count))
        ranges = PredictorRanges(minimum, maximum, self_concordance)
        fill_predictor_ranges(channel_changes, self._groups, ranges)
        return channel_changes, ranges


def _standardize_with_intercept(design: Array) -> tuple[Array, Array, Array]:
    """Return the intercept and the standardized `design` (columns × rows), its means and scales."""
    row_count, column_count = design.shape
    columns = np.empty((column_count + 1, row_count))
    columns[0] = 1.0
    columns[1:] = design.T
    mean, scale = np.empty(column_count), np.empty(column_count)
    standardize_in_place(columns[1:], mean, scale)
    return columns, mean, scale
