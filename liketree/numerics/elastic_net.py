"""A proximal Newton solver that maximizes loglik(b) − Σ l1 |b| − Σ l2 b²/2.

Each step is found by coordinate descent on an active set: the nonzero coefficients and those that
violate the Karush–Kuhn–Tucker (KKT) conditions. The information matrix is formed only if descent
does not converge, so there may be far more columns than rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from liketree.numerics.jit import Array, kernel
from liketree.numerics.lanes import dot
from liketree.numerics.log_sum_exp import Curvature
from liketree.numerics.newton import flatness

_MAX_NEWTON_STEP_COUNT = 500
_MAX_DESCENT_CYCLE_COUNT = 200


@dataclass(frozen=True)
class ElasticNet:
    """A design (columns × rows), and the likelihood's functions of the linear predictor."""

    columns: Array
    loglik: Callable[[Array], float]
    curvature: Callable[[Array], Curvature | None]

    def maximize_objective(
        self, l1: Array, l2: Array, start: Array, tolerance: float
    ) -> Array | None:
        """Return coefficients that satisfy the KKT conditions to within `tolerance`.

        `l1` and `l2` hold each column's penalty. The result is None if the coefficients diverge.
        """
        coef = start.copy()
        nonzero = start.nonzero()[0]
        linear = coef[nonzero] @ self.columns[nonzero]
        objective = self.loglik(linear) - _compute_penalty(coef, l1, l2)
        for _ in range(_MAX_NEWTON_STEP_COUNT):
            if (curvature := self.curvature(linear)) is None:
                return None
            gradient = self.columns @ curvature.residual - l2 * coef
            violations = np.where(
                coef == 0, np.abs(gradient) - l1, np.abs(gradient - l1 * np.sign(coef))
            )
            if violations.max() <= tolerance:
                return coef
            active = _select_active_set(coef, violations, l1)
            columns, previous_coef = self.columns[active], coef[active]
            step = _solve_proximal_step(
                columns,
                curvature.times(columns),
                gradient[active],
                previous_coef,
                l1[active],
                l2[active],
                tolerance=max(0.3 * tolerance, 0.01 * violations.max()),
            )
            predictor_changes = step @ columns
            step_size = min(1.0, 8 / max(np.ptp(predictor_changes), 1.0))
            while True:
                coef[active] = previous_coef + step_size * step
                new_linear = linear + step_size * predictor_changes
                new_objective = self.loglik(new_linear) - _compute_penalty(coef, l1, l2)
                if new_objective >= objective - flatness(objective):
                    break
                step_size /= 2
                if step_size < 1e-12:
                    return None
            linear, objective = new_linear, new_objective
        return None


def _compute_penalty(coef: Array, l1: Array, l2: Array) -> float:
    return float(l1 @ np.abs(coef) + l2 @ coef**2 / 2)


def _select_active_set(coef: Array, violations: Array, l1: Array) -> Array:
    """Return the indices of the nonzero coefficients and of the largest KKT violations."""
    nonzero = coef.nonzero()[0]
    violating = ((coef == 0) & (violations > 0)).nonzero()[0]
    max_added_count = np.count_nonzero(l1[violating] == 0) + max(20, len(nonzero))
    return np.union1d(nonzero, violating[(-violations[violating]).argsort()[:max_added_count]])


def _solve_proximal_step(
    columns: Array,
    weighted_columns: Array,
    gradient: Array,
    coef: Array,
    l1: Array,
    l2: Array,
    tolerance: float,
) -> Array:
    """Return the step from `coef` toward the maximum of the penalized quadratic approximation.

    `weighted_columns` is `columns` times the rows × rows information.
    """
    new_coef = coef.copy()
    if _run_coordinate_descent(
        columns, weighted_columns, gradient, coef, l1, l2, tolerance, new_coef
    ):
        return new_coef - coef
    # Descent converges slowly for correlated columns. With fixed signs, the problem is linear.
    nonzero = new_coef.nonzero()[0]
    step = new_coef - coef
    new_gradient = (
        gradient - l2 * step - weighted_columns @ (step @ columns) - l1 * np.sign(new_coef)
    )
    information = columns[nonzero] @ weighted_columns[nonzero].T + np.diag(l2[nonzero] + 1e-9)
    direction = np.linalg.solve(information, new_gradient[nonzero])
    with np.errstate(divide="ignore"):
        zero_crossings = np.where(
            l1[nonzero] * direction * new_coef[nonzero] < 0, -new_coef[nonzero] / direction, 2.0
        )
    step_size = zero_crossings.min(initial=1.0)
    new_coef[nonzero] = np.where(
        zero_crossings == step_size, 0.0, new_coef[nonzero] + step_size * direction
    )
    return new_coef - coef


@kernel
def _run_coordinate_descent(
    columns: Array,
    weighted_columns: Array,
    gradient: Array,
    coef: Array,
    l1: Array,
    l2: Array,
    tolerance: float,
    new_coef: Array,
) -> bool:
    """Update `new_coef` in place by cyclic soft-thresholding, and return whether it converged."""
    p, n = columns.shape
    predictor_changes = np.zeros(n)
    information = np.empty(p)
    for j in range(p):
        information[j] = max(dot(columns[j], weighted_columns[j]) + l2[j], 1e-9)
    for _ in range(_MAX_DESCENT_CYCLE_COUNT):
        max_change = 0.0
        for j in range(p):
            score = (
                gradient[j]
                - l2[j] * (new_coef[j] - coef[j])
                - dot(weighted_columns[j], predictor_changes)
            )
            score += information[j] * new_coef[j]
            # Adding 0.0 turns −0.0 into 0.0.
            optimum = math.copysign(max(abs(score) - l1[j], 0.0), score) / information[j] + 0.0
            change = optimum - new_coef[j]
            new_coef[j] = optimum
            if change:
                max_change = max(max_change, abs(change) * information[j])
                for i in range(n):
                    predictor_changes[i] += change * columns[j, i]
        if max_change <= tolerance:
            return True
    return False
