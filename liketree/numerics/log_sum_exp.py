"""The sweep for log-sum-exp likelihoods, which supply only their derivatives."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from liketree.numerics.aliasing import Span
from liketree.numerics.blocks import Block, Ordering, iterate_candidate_slices, multiply_columns
from liketree.numerics.dual_bound import (
    DECREMENT,
    FIRST_STEP,
    ExpansionPoint,
    bound_gains,
    bound_ordering_gains,
    fill_predictor_changes,
    fill_row_features,
    tighten_lower_gains,
    tighten_upper_gains,
)
from liketree.numerics.gain_bounds import ALTERNATIVE_UPPER, ESTIMATE, NULL_LOWER
from liketree.numerics.jit import Array
from liketree.numerics.lanes import LANES
from liketree.numerics.linalg import invert, standardise
from liketree.numerics.newton import Stop, flatness
from liketree.numerics.newton_sweep import NewtonSweep, Solver

_MAX_REFERENCE_COEF = 8.0  # a larger coefficient is divergent, and gives no useful bound
_REFERENCE_DECREMENT = 0.02  # convergence tolerance for the fit of a reference cut point


@dataclass(frozen=True)
class Curvature:
    """The derivatives of a log-likelihood with respect to the linear predictor.

    The rows × rows information H = diag(expected) − P is never formed. P is its outer-product term.

    Attributes:
        residual: The score of each row; for Cox regression, the martingale residual.
        expected: The diagonal term of H; for Cox regression, each row's expected event count.
        times: `times(columns)` returns the product `columns @ H`, for columns × rows.
        overlap: `overlap(block, groups)` returns candidates × groups × groups: the products u′Pv,
            where u and v are the candidate's indicator restricted to each of two groups.
        rounding: Upper bound on the rounding error of such a product.
        reach: Optional. `reach(changes)` takes each candidate's change in the linear predictor
            (⌈candidates / LANES⌉ × rows × LANES). It returns the largest amount by which a row's
            change is below the weighted mean change of a risk set that contains the row
            (⌈candidates / LANES⌉ × LANES).
        shortfall: Optional. `shortfall(distance)` returns a value for each row. If the linear
            predictors of any subset of rows all move by `distance` in one direction, the
            log-likelihood is below its tangent by at most the sum of those rows' values.
    """

    residual: Array
    expected: Array
    times: Callable[[Array], Array]
    overlap: Callable[[Block, Array], Array]
    rounding: float
    reach: Callable[[Array], Array] | None = None
    shortfall: Callable[[float], Array] | None = None


class _ApproximateFit(NamedTuple):
    """A fit that is close enough to the maximum to serve as an expansion point."""

    loglik: float  # infinite if the solver failed
    lower: float  # bounds on the maximum log-likelihood
    upper: float
    factor: Array  # the information's L D L′


@dataclass(frozen=True)
class _LocalExpansion:
    """The quadratic expansion of the log-likelihood at one fit, which bounds any candidate."""

    curvature: Curvature
    point: ExpansionPoint
    whitened_columns: Array
    features: Array
    groups: Array

    def compute_gains(self, block: Block, output_count: int = 3) -> Array:
        """Return the first `output_count` rows of the output of `bound_gains` for `block`."""
        gains = np.empty((output_count, len(block)))
        outer_products = self.curvature.overlap(block, self.groups)
        if isinstance(block, Ordering):
            ordering = block.rows, block.sizes
            bound_ordering_gains(
                ordering, self.features, self.groups, outer_products, self.point, gains
            )
        else:
            group_count = len(self.point.reference_coef)
            sums = block.sums(self._features_by_group).reshape(len(block), group_count, -1)
            bound_gains(sums, outer_products, 0, self.point, gains)
        return gains

    @cached_property
    def _features_by_group(self) -> Array:
        group_dummies = self.groups[:, None] == np.arange(len(self.point.reference_coef))
        return multiply_columns(group_dummies, self.features)


class LogSumExpSweep(NewtonSweep):
    """The exact search for a log-sum-exp likelihood with one linear predictor and no intercept.

    Rows may share terms of the log-likelihood, as in Cox's risk sets. A subclass implements
    `curvature`. The constructor fits the base model; check `converged` before use.

    Args:
        solver: The likelihood's data and compiled solvers.
        design: The base model's design, rows × columns.
        groups: Group index of each row, which defines the interaction columns.
        shared: Whether the null model includes the candidate's indicator.
        strata: Stratum index of each row, or None.
    """

    def __init__(
        self, solver: Solver, design: Array, groups: Array, shared: bool, strata: Array | None
    ) -> None:
        columns, _ = standardise(design)
        span = Span(design, strata)
        super().__init__(solver, columns, np.zeros(len(columns)), 1, span, groups, shared)

    @abstractmethod
    def curvature(self, linear_predictor: Array) -> Curvature | None:
        """Return the derivatives at `linear_predictor`, or None if they would be inaccurate."""

    def refine_upper_gains(self, block: Block, upper_gains: Array) -> None:
        """Reduce `upper_gains` in place, using each candidate's range from `Curvature.reach`."""
        expansion = self._base_expansion
        if expansion is None or expansion.curvature.reach is None:
            return
        row_count = len(self._groups)
        parameter_count = len(self._coef) + self._term_count
        for batch_slice in iterate_candidate_slices(len(block), row_count):
            batch = block.take(batch_slice)
            outputs = expansion.compute_gains(batch, FIRST_STEP + parameter_count)
            changes = np.empty((-(-len(batch) // LANES), row_count, LANES))
            fill_predictor_changes(
                batch.tiles, expansion.whitened_columns, self._groups, outputs[FIRST_STEP:], changes
            )
            predictor_ranges = expansion.curvature.reach(changes).ravel()
            tighten_upper_gains(outputs[DECREMENT], predictor_ranges, upper_gains[batch_slice])

    def bound_from_reference(
        self, block: Ordering, reference_index: int, coef: Array, gains: Array
    ) -> bool:
        indicator = block.get_right_mask(reference_index).astype(float)
        base_count = len(self._coef)
        design = np.empty((len(coef), len(indicator)))
        design[:base_count] = self._design
        group_dummies = self._groups == np.arange(len(coef) - base_count)[:, None]
        np.multiply(group_dummies, indicator, out=design[base_count:])
        alternative_fit = self._fit_approximately(design, coef)
        reference_coef = coef[base_count:]
        if not (
            alternative_fit.loglik < np.inf
            and 0 < np.abs(reference_coef).max() < _MAX_REFERENCE_COEF
        ):
            return False
        null_upper = self._loglik
        if self._main_effect_in_null:
            null_coef = _constrain_to_common_effect(coef, alternative_fit.factor, base_count)
            null_design = np.concatenate([self._design, indicator[None]])
            null_fit = self._fit_approximately(null_design, null_coef)
            if not (null_fit.loglik < np.inf and abs(null_coef[base_count]) < _MAX_REFERENCE_COEF):
                return False
            null_upper = null_fit.upper
            self._tighten_null_gains(
                block, indicator, null_coef, null_fit.loglik, gains[NULL_LOWER]
            )
        expansion = self._build_expansion(
            coef[:base_count],
            alternative_fit.loglik,
            offset=reference_coef @ design[base_count:],
            reference_coef=reference_coef,
            nested_count=reference_index + 1,
        )
        if expansion is not None:
            upper_gains = expansion.compute_gains(block)[ALTERNATIVE_UPPER]
            gains[ALTERNATIVE_UPPER] = np.minimum(gains[ALTERNATIVE_UPPER], upper_gains)
        gains[ESTIMATE, reference_index] = 2 * (alternative_fit.lower - null_upper)
        return True

    def _compute_initial_gains(self, block: Block) -> Array:
        if self._base_expansion is None:
            return np.tile([[0.0], [np.inf], [0.0]], len(block))
        return self._base_expansion.compute_gains(block)

    def _compute_refit_priorities(
        self, survivors: Array, gains: Array, coef: Array, refit_count: int
    ) -> Array:
        if self._main_effect_in_null and refit_count > 2:
            # The bound is tight only toward cut points that lower some rows' linear predictor.
            return survivors * np.sign(coef[len(self._coef) :].sum())
        return super()._compute_refit_priorities(survivors, gains, coef, refit_count)

    @cached_property
    def _base_expansion(self) -> _LocalExpansion | None:
        return self._build_expansion(
            self._coef,
            self._loglik,
            offset=np.zeros(len(self._groups)),
            reference_coef=np.zeros(self._term_count),
            nested_count=0,
        )

    def _build_expansion(
        self, coef: Array, loglik: float, offset: Array, reference_coef: Array, nested_count: int
    ) -> _LocalExpansion | None:
        """Expand the log-likelihood at the linear predictor coef′ design + `offset`.

        The fit need not have converged: its remaining score is added to every candidate's step.
        """
        curvature = self.curvature(coef @ self._design + offset)
        if curvature is None:
            return None
        column_count, row_count = self._design.shape
        group_count = len(reference_coef)
        tolerance = flatness(loglik)
        columns = np.concatenate([self._design, offset[None]])
        whitened_columns = np.empty((column_count, row_count))
        features = np.empty((row_count, 3 + column_count))
        base_summary = np.empty((2 + 2 * group_count, column_count))
        offset_score, offset_information = fill_row_features(
            columns,
            np.ascontiguousarray(curvature.times(columns)),
            (curvature.residual, curvature.expected, self._groups),
            tolerance,
            whitened_columns,
            features,
            base_summary,
        )
        point = ExpansionPoint(
            column_min=base_summary[2 : 2 + group_count],
            column_max=base_summary[2 + group_count :],
            base_score=base_summary[0],
            singularity_tolerance=tolerance,
            rounding_error=curvature.rounding,
            gain=2 * (loglik - self._loglik - offset_score),
            reference_coef=reference_coef,
            offset_projection=base_summary[1],
            offset_information=offset_information,
            nested_count=nested_count,
            main_effect_in_null=self._main_effect_in_null,
        )
        return _LocalExpansion(curvature, point, whitened_columns, features, self._groups)

    def _fit_approximately(self, design: Array, coef: Array) -> _ApproximateFit:
        """Update `coef` in place until the Newton decrement is at most `_REFERENCE_DECREMENT`."""
        factor = np.empty((len(coef), len(coef)))
        stop = Stop(_REFERENCE_DECREMENT)
        optimum = self._solver.climb(self._solver.data, design, coef, factor, stop)
        # The remaining step has range r < 0.01, so H(±r) is within 1% of 1.
        error_bound = optimum.decrement / 100
        return _ApproximateFit(
            loglik=optimum.upper - optimum.decrement / 2,
            lower=optimum.upper - error_bound,
            upper=optimum.upper + error_bound,
            factor=factor,
        )

    def _tighten_null_gains(
        self, block: Ordering, indicator: Array, coef: Array, loglik: float, lower_gains: Array
    ) -> None:
        """Increase `lower_gains` in place, from the null model's fit at the cut point `indicator`.

        By log x ≤ x − 1, a Poisson log-likelihood minorizes the null model's and equals it at this
        fit. Its maximum over the rates of any other cut point's children has a closed form.
        """
        offset = coef[-1] * indicator
        curvature = self.curvature(coef[:-1] @ self._design + offset)
        if curvature is None:
            return
        observed = curvature.residual + curvature.expected
        expected_without_split = curvature.expected * (1 + np.expm1(-coef[-1]) * indicator)
        counts = np.empty((len(indicator), 2))
        counts[:, 0], counts[:, 1] = observed, expected_without_split
        gain = 2 * (loglik - self._loglik - observed @ offset)
        tighten_lower_gains(
            block.sums(counts), observed.sum(), expected_without_split.sum(), gain, lower_gains
        )
        if curvature.shortfall is not None:
            direction = 1 - 2 * indicator  # the change in a row's indicator if it changes child
            shortfall = curvature.shortfall(abs(coef[-1]))
            row_changes = coef[-1] * direction * curvature.residual - shortfall
            signed_changes = (row_changes * direction)[:, None]
            loglik_changes = row_changes @ indicator + block.sums(signed_changes)[:, 0]
            np.maximum(lower_gains, 2 * (loglik - self._loglik + loglik_changes), out=lower_gains)


def _constrain_to_common_effect(coef: Array, factor: Array, base_count: int) -> Array:
    """Maximize the quadratic approximation at `coef`, subject to equal `coef[base_count:]`.

    The result holds the base coefficients and then the common effect.
    """
    cov = np.empty_like(factor)
    invert(factor, cov)
    contrasts = coef[base_count + 1 :] - coef[base_count]
    cross_cov = cov[:, base_count + 1 :] - cov[:, base_count, None]
    contrast_cov = cross_cov[base_count + 1 :] - cross_cov[base_count]
    shift = cross_cov @ np.linalg.lstsq(contrast_cov, contrasts)[0]
    return (coef - shift)[: base_count + 1]
