"""The closed-form split search of the Gini criterion."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from liketree.numerics import Array, Block, Bounds, LeastSquares, Refits, Sweep, kernel


class GiniSweep(Sweep):
    """The exact impurity reduction of every candidate split.

    Args:
        least_squares: Regression of the class contrasts on the null model.
        shared: Whether the split's main effect is in the null model, and so is not tested.
    """

    def __init__(self, least_squares: LeastSquares, shared: bool) -> None:
        self._least_squares = least_squares
        self._first_tested_term = int(shared)
        self._features = least_squares.features(least_squares.base.residuals.T)
        self._equation_count = len(least_squares.base.residuals)
        self._is_intercept_only = (
            len(least_squares.base.basis) == 1 and self._features.shape[1] == self._equation_count
        )

    def bounds(self, block: Block) -> Bounds:
        reduction, _ = self._compute_reduction(block)
        return Bounds(reduction, reduction * (1 + 1e-9))

    def refit(self, block: Block, statistics: Collection[str]) -> Refits | None:
        if set(statistics) != {"lrt"}:
            return None
        tested_coef_count = self._features.shape[1] - self._first_tested_term * self._equation_count
        refits = Refits.blank(len(block), tested_coef_count)
        refits.lrt[:], tested_term_count = self._compute_reduction(block)
        refits.df[:] = tested_term_count * self._equation_count
        return refits

    def _compute_reduction(self, block: Block) -> tuple[Array, Array | int]:
        """Return the impurity reduction and the number of tested terms of each candidate."""
        if self._is_intercept_only:
            features, total_weight = self._features_and_total_weight
            reduction = np.empty(len(block))
            _fill_unadjusted_reduction(block.sums(features), total_weight, reduction)
            return reduction, 1 - self._first_tested_term
        projection = self._least_squares.project(block)
        coordinates = projection.coordinates(self._features, self._first_tested_term)
        tested_term_count = projection.kept[:, self._first_tested_term :].sum(axis=1)
        return np.einsum("kae,kae->k", coordinates, coordinates), tested_term_count

    @cached_property
    def _features_and_total_weight(self) -> tuple[Array, float]:
        """The features preceded by a column of row weights, and the sum of that column."""
        weights = self._least_squares.root_weights**2
        return np.column_stack([weights, self._features]), float(weights.sum())


@kernel
def _fill_unadjusted_reduction(sums: Array, total_weight: float, out: Array) -> None:
    """Write ‖s‖² W / (w (W − w)), the reduction without covariates or treatment, to `out`.

    W is `total_weight`. Row k of `sums` is the weight w of candidate k's right child, followed by
    that child's residual sums s.
    """
    for k in range(len(out)):
        squared_norm = 0.0
        for j in range(1, sums.shape[1]):
            squared_norm += sums[k, j] * sums[k, j]
        weight_product = sums[k, 0] * (total_weight - sums[k, 0])
        out[k] = (
            squared_norm * total_weight / weight_product
            if weight_product > 1e-11 * total_weight * total_weight
            else 0.0
        )
