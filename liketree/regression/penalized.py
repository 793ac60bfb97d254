"""Lasso, ridge and elastic net regression, with given or cross-validated penalty parameters.

The fit maximizes loglik − l1 Σ|b| − l2 Σb²/2, where b are the coefficients of the penalized columns
after standardization to variance 1.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from liketree.data.dataset import Dataset
from liketree.data.resampler import draw_folds
from liketree.errors import InputError
from liketree.likelihood.adapter import Likelihood
from liketree.numerics import Array
from liketree.numerics.elastic_net import ElasticNet
from liketree.parallel.backend import TaskProfile
from liketree.parallel.executor import Executor

type PathStep = tuple[float, float, float]  # l1, l2 and the cross-validated log-likelihood

# Convergence tolerances, in standard errors of a score.
_FINAL_TOLERANCE = 1e-9
_FOLD_TOLERANCE = 1e-4
_STEPS_PER_DECADE = 12
_LASSO_DECADE_COUNT = 3
_RIDGE_DECADE_COUNT = 7
_EARLY_STOPPING_STEP_COUNT = 8
_EARLY_STOPPING_LOGLIK_DROP = 2
_NULL_MODEL_L1 = 1e100  # sets every penalized coefficient to 0
_FOLD_FIT_NS_PER_ROW = 50.0


@dataclass(frozen=True)
class ElasticNetPenalty:
    """The elastic net parameters. None is chosen by cross-validation, with l1 = l2 if both are."""

    l1: float | None
    l2: float | None

    def resolve_parameters(self, regularization_strength: float) -> tuple[float, float]:
        """Return l1 and l2, with `regularization_strength` in place of None."""
        l1 = regularization_strength if self.l1 is None else self.l1
        l2 = regularization_strength if self.l2 is None else self.l2
        return l1, l2


@dataclass(frozen=True)
class PenalizedFit:
    """The result of a penalized regression.

    Attributes:
        coef: The coefficients on the original scale of the columns.
        loglik: The log-likelihood at `coef`, without the penalty.
        l1: The lasso parameter of the fit.
        l2: The ridge parameter of the fit.
        path: The cross-validated regularization path, which is empty if l1 and l2 were given.
    """

    coef: Array
    loglik: float
    l1: float
    l2: float
    path: list[PathStep]


def fit_penalized_model(
    likelihood: Likelihood,
    dataset: Dataset,
    is_penalized: Array,
    penalty: ElasticNetPenalty,
    fold_count: int,
    seed: int,
    executor: Executor,
) -> PenalizedFit:
    """Fit the covariates of `dataset`, with `penalty` on the columns where `is_penalized` is true.

    A constant column has a coefficient of 0.

    Raises:
        InputError: The fit does not converge at the given or selected penalty.
    """
    columns, column_sd = _standardize_covariates(dataset)
    penalized_mask, rotation = is_penalized, None
    if penalty.l1 == 0 and is_penalized.sum() > len(dataset):
        columns, penalized_mask, rotation = _reduce_ridge_columns(columns, is_penalized)
    solver = _PathSolver(likelihood, dataset, columns, penalized_mask, weight_fraction=1.0)

    if penalty.l1 is None or penalty.l2 is None:
        folds = draw_folds(dataset, fold_count, np.random.default_rng(seed))
        path = _cross_validate_path(solver, penalty, folds, executor)
        l1, l2, _ = max(path, key=lambda step: step[2])
    else:
        path = []
        l1, l2 = penalty.l1, penalty.l2
    if not solver.update_fit(l1, l2, _FINAL_TOLERANCE):
        raise InputError(
            f"With l1 = {l1:g} and l2 = {l2:g} the fit does not converge. Increase the "
            "penalty if the covariates order the events perfectly, or transform extreme outliers."
        )

    standardized_coef = solver.coef
    if rotation is not None:
        standardized_coef = np.empty(len(column_sd))
        standardized_coef[~is_penalized] = solver.coef[~penalized_mask]
        standardized_coef[is_penalized] = rotation @ solver.coef[penalized_mask]
    coef = standardized_coef / column_sd + 0.0  # adding 0 converts −0 to 0
    return PenalizedFit(coef, solver.compute_loglik(solver.coef @ columns), l1, l2, path)


def _standardize_covariates(dataset: Dataset) -> tuple[Array, Array]:
    """Return the standardized covariates as columns × rows, and their standard deviations.

    A constant column is returned as 0, with an infinite standard deviation.
    """
    design = dataset.covariates - dataset.covariates[0]  # makes a constant column exactly 0
    design -= np.average(design, axis=0, weights=dataset.weights)
    column_sd = np.sqrt(np.average(design**2, axis=0, weights=dataset.weights))
    column_sd[column_sd == 0] = np.inf
    return np.ascontiguousarray((design / column_sd).T), column_sd


def _reduce_ridge_columns(columns: Array, is_penalized: Array) -> tuple[Array, Array, Array]:
    """Replace the penalized columns U·S·V′ by their principal components S·V′, one per row.

    The ridge penalty is invariant under rotation, so coefficients a of S·V′ give b = U·a.

    Returns:
        The unpenalized columns followed by the components, the mask of the components, and U.
    """
    rotation, singular_values, components = np.linalg.svd(
        columns[is_penalized], full_matrices=False
    )
    reduced_columns = np.vstack([columns[~is_penalized], singular_values[:, None] * components])
    is_component = np.arange(len(reduced_columns)) >= np.count_nonzero(~is_penalized)
    return reduced_columns, is_component, rotation


class _PathSolver:
    """The elastic net fit of one dataset, warm-started from the previous penalty.

    Attributes:
        columns: The design, as columns × rows.
        is_penalized: The mask of the penalized columns.
        coef: The coefficients of the last converged fit.
        event_count: The number of events, or of rows, times the mean row weight.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        dataset: Dataset,
        columns: Array,
        is_penalized: Array,
        weight_fraction: float,
    ) -> None:
        """Scale the penalties by `weight_fraction`, the part of the total weight in `dataset`."""
        self._likelihood = likelihood
        self._dataset = dataset
        self._penalty_factors = weight_fraction * is_penalized
        self.columns = columns
        self.is_penalized = is_penalized
        self.coef = np.zeros(len(columns))
        self.event_count = dataset.effective_size * dataset.total_weight / len(dataset)

    def compute_loglik(self, linear: Array) -> float:
        """Return the log-likelihood at the linear predictor `linear`, which is −risk / 2."""
        losses = self._likelihood.compute_losses({}, linear, **self._dataset.hook_arguments)
        return -float(losses.sum()) / 2

    def compute_curvature(self, linear: Array) -> Any:
        """Return the result of the `risk_curvature` hook at the linear predictor `linear`."""
        hook_arguments = self._dataset.hook_arguments
        return self._likelihood.call_hook("risk_curvature", linear=linear, **hook_arguments)

    def create_fold_solver(self, holdout_mask: Array) -> _PathSolver:
        """Return a new solver for the rows outside `holdout_mask`."""
        training_set = self._dataset.take(~holdout_mask)
        columns = self.columns.compress(~holdout_mask, axis=1)
        fraction = training_set.total_weight / self._dataset.total_weight
        return _PathSolver(self._likelihood, training_set, columns, self.is_penalized, fraction)

    def update_fit(self, l1: float, l2: float, tolerance: float) -> bool:
        """Refit at `l1` and `l2`, and return whether the fit converged. If not, keep `coef`."""
        elastic_net = ElasticNet(self.columns, self.compute_loglik, self.compute_curvature)
        score_tolerance = tolerance * (1 + self.event_count**0.5)
        coef = elastic_net.maximize_objective(
            l1 * self._penalty_factors, l2 * self._penalty_factors, self.coef, score_tolerance
        )
        if coef is None:
            return False
        self.coef = coef
        return True


def _compute_strength_grid(solver: _PathSolver, penalty: ElasticNetPenalty) -> Array:
    """Return the decreasing geometric grid of regularization strengths.

    The lasso's grid starts just above max |score| at the null model, where every penalized
    coefficient is 0. The ridge grid starts where they are nearly 0.
    """
    if penalty.l1 is None:
        solver.update_fit(_NULL_MODEL_L1, 0.0, _FINAL_TOLERANCE)
        scores = solver.columns @ solver.compute_curvature(solver.coef @ solver.columns).residual
        max_strength = 1.001 * np.abs(scores[solver.is_penalized]).max()
        decade_count = _LASSO_DECADE_COUNT
    else:
        max_strength = 100 * solver.event_count * max(1.0, solver.columns.var(axis=1).max())
        decade_count = _RIDGE_DECADE_COUNT
    step_count = 1 + decade_count * _STEPS_PER_DECADE
    return max(max_strength, 1e-6) * np.logspace(0, -decade_count, step_count)


def _cross_validate_path(
    solver: _PathSolver, penalty: ElasticNetPenalty, folds: Array, executor: Executor
) -> list[PathStep]:
    """Return the log-likelihood of the pooled out-of-fold linear predictors along the path.

    The path has at least one step. It stops early if a fold's fit does not converge, or once the
    log-likelihood has been more than 2 below its maximum for 8 consecutive steps.
    """
    holdout_masks = [folds == fold for fold in range(folds.max() + 1)]
    fold_solvers = [solver.create_fold_solver(holdout_mask) for holdout_mask in holdout_masks]
    profile = TaskProfile(_FOLD_FIT_NS_PER_ROW * len(folds))
    strengths = _compute_strength_grid(solver, penalty)
    out_of_fold_linear = np.empty(len(folds))
    path: list[PathStep] = []
    worse_step_count = 0
    with executor.track_progress("Cross-validating", len(strengths)) as advance:
        for strength in strengths.tolist():
            l1, l2 = penalty.resolve_parameters(strength)
            update_fit = partial(_PathSolver.update_fit, l1=l1, l2=l2, tolerance=_FOLD_TOLERANCE)
            has_converged = all(executor.map(update_fit, fold_solvers, profile))
            if not has_converged and path:
                break
            for fold_solver, holdout_mask in zip(fold_solvers, holdout_masks, strict=True):
                active_indices = fold_solver.coef.nonzero()[0]
                active_columns = solver.columns[np.ix_(active_indices, holdout_mask)]
                out_of_fold_linear[holdout_mask] = fold_solver.coef[active_indices] @ active_columns
            loglik = solver.compute_loglik(out_of_fold_linear)
            path.append((l1, l2, loglik))
            is_worse = loglik < max(step[2] for step in path) - _EARLY_STOPPING_LOGLIK_DROP
            worse_step_count = worse_step_count + 1 if is_worse else 0
            advance(1)
            if worse_step_count == _EARLY_STOPPING_STEP_COUNT:
                break
    return path
