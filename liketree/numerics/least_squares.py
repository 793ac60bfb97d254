"""Weighted least squares, for a single design and for a block of candidates."""

import math
from dataclasses import dataclass

import numpy as np

from liketree.numerics.aliasing import ALIASING_TOLERANCE, subtract_projection
from liketree.numerics.blocks import (
    Block,
    build_interaction_columns,
    copy_without_cache,
    multiply_columns,
)
from liketree.numerics.jit import Array, kernel
from liketree.numerics.lanes import LANES, as_lanes, down, load, store, store_down, where


class Regression:
    """A weighted least-squares fit on an intercept and a design, by QR decomposition.

    Args:
        design: Rows × p, of full rank after centering.
        responses: Rows × responses.
        weights: Case weights, or None.

    Attributes:
        coef: p × responses, without the intercept.
        inverse: R⁻¹, p × p. `inverse @ inverse.T` is (X′WX)⁻¹ for the centered design X.
        squares: 2 × responses: the total and the residual sum of squares.
        basis: Q′, (1 + p) × rows: an orthonormal basis of the intercept and then the design, both
            multiplied by the square roots of the weights.
        residuals: Responses × rows, multiplied by the square roots of the weights.
    """

    def __init__(self, design: Array, responses: Array, weights: Array | None) -> None:
        row_count, column_count = design.shape
        response_count = responses.shape[1]
        first_response = 1 + column_count
        columns = np.empty((first_response + response_count, row_count))
        columns[0] = 1.0 if weights is None else np.sqrt(weights)
        columns[1:first_response] = design.T
        columns[first_response:] = responses.T
        self.inverse: Array = np.zeros((column_count, column_count))
        self.coef: Array = np.zeros((column_count, response_count))
        self.squares: Array = np.empty((2, response_count))
        _solve_least_squares(columns, self.inverse, self.coef, self.squares)
        self.basis: Array = columns[:first_response]
        self.residuals: Array = columns[first_response:]


class LeastSquares:
    """Weighted least-squares fits on an intercept, a design and each candidate's terms.

    Args:
        design: Rows × columns, of full rank after centering.
        groups: Group index of each row, which defines the interaction columns.
        weights: Case weights, or None.
        responses: Rows × responses to fit in `base`, or None.

    Attributes:
        root_weights: The square roots of the weights.
        base: The `Regression` of `responses` on `design`.
    """

    def __init__(
        self, design: Array, groups: Array, weights: Array | None, responses: Array | None = None
    ) -> None:
        self.root_weights: Array = np.ones(len(design)) if weights is None else np.sqrt(weights)
        self.base = Regression(design, design[:, :0] if responses is None else responses, weights)
        self._basis = self.base.basis.T
        self._interaction_columns = build_interaction_columns(groups) * self.root_weights[:, None]
        self._moments = multiply_columns(
            self._interaction_columns,
            np.concatenate([self._interaction_columns, self._basis], axis=1),
        )

    def residuals(self, responses: Array) -> Array:
        """Compute the residuals of `responses` on the intercept and the design.

        Args:
            responses: Rows × responses, already multiplied by `root_weights`.

        Returns:
            Rows × responses, on the same scale.
        """
        return responses - self._basis @ (self._basis.T @ responses)

    def features(self, residuals: Array) -> Array:
        """Multiply each weighted interaction column by each column of `residuals`.

        Args:
            residuals: Rows × responses, multiplied by `root_weights`.

        Returns:
            Rows × (terms · responses), the argument of `Projection.coordinates`.
        """
        return multiply_columns(self._interaction_columns, residuals)

    def project(self, block: Block) -> Projection:
        """Orthonormalize the terms of each candidate of `block`, after the design's columns."""
        term_count = self._interaction_columns.shape[1]
        whitening = np.empty((len(block), term_count, term_count))
        _fill_whitening(self._sum_moments(block), whitening)
        return Projection(block, whitening)

    def _sum_moments(self, block: Block) -> Array:
        """Return candidates × terms × (terms, intercept, orthonormal design) inner products."""
        term_count = self._interaction_columns.shape[1]
        return block.sums(self._moments).reshape(len(block), term_count, -1)


@dataclass(frozen=True)
class Projection:
    """The orthonormalized terms of a block of candidates.

    Attributes:
        block: The candidates.
        whitening: Candidates × terms × terms: the inverse Cholesky factor of the Gram matrix of
            each candidate's terms, given the design. The row of an aliased term is zero.
    """

    block: Block
    whitening: Array

    @property
    def kept(self) -> Array:
        """A boolean array of candidates × terms that is False for aliased terms."""
        return self.whitening.diagonal(0, 1, 2) > 0

    def coordinates(self, features: Array, first: int = 0) -> Array:
        """Project residuals on each candidate's orthonormalized terms.

        Args:
            features: The result of `LeastSquares.features`.
            first: Index of the first term to return.

        Returns:
            Candidates × terms × responses. A coordinate's square is the term's sequential sum of
            squares.
        """
        candidate_count, term_count, _ = self.whitening.shape
        sums = self.block.sums(features).reshape(candidate_count, term_count, -1)
        _apply_whitening(self.whitening, sums)
        return sums[:, first:]

    def compute_max_squares(self, features: Array, first_term: int, equation_count: int) -> Array:
        """Return the maximum over candidates of the sum of squares of the terms from `first_term`.

        Each `equation_count` consecutive responses are summed, and give one entry of the result.
        """
        candidate_count, term_count, _ = self.whitening.shape
        block = copy_without_cache(self.block)
        sums = block.sums(features).reshape(candidate_count, term_count, -1)
        maxima = np.zeros(sums.shape[2] // equation_count)
        _update_max_squares(self.whitening, sums, first_term, maxima)
        return maxima


@kernel
def _solve_least_squares(columns: Array, inverse: Array, coef: Array, squares: Array) -> None:
    """Fill the attributes of a `Regression` by modified Gram–Schmidt on `columns`, in place.

    `columns` is (root weights, design, responses) × rows. `inverse` and `coef` start at zero.
    """
    p = len(inverse)
    column_count, n = columns.shape
    for j in range(1, column_count):
        first_value = columns[j, 0]  # subtracting it makes a constant column exactly zero
        for i in range(n):
            columns[j, i] = (columns[j, i] - first_value) * columns[0, i]
    for j in range(column_count):
        explained_squares = residual_squares = 0.0
        for k in range(min(j, 1 + p)):
            projection = subtract_projection(columns, j, k)
            explained_squares += projection * projection if k else 0.0
            for c in range(k):
                if j > p:
                    coef[c, j - 1 - p] += projection * inverse[c, k - 1]
                else:
                    inverse[c, j - 1] -= projection * inverse[c, k - 1]
        for i in range(n):
            residual_squares += columns[j, i] * columns[j, i]
        if j > p:
            squares[0, j - 1 - p] = explained_squares + residual_squares
            squares[1, j - 1 - p] = residual_squares
            continue
        scale = 1.0 / math.sqrt(residual_squares)
        for i in range(n):
            columns[j, i] *= scale
        for c in range(j):
            inverse[c, j - 1] = scale if c == j - 1 else scale * inverse[c, j - 1]


@kernel
def _fill_whitening(moments: Array, out: Array) -> None:
    """Fill `out` with `Projection.whitening`, for eight candidates at a time.

    `moments` is candidates × terms × (terms, orthonormal design columns) inner products.
    """
    candidate_count, term_count, moment_count = moments.shape
    work = as_lanes(np.empty((term_count, moment_count + term_count + 1, LANES)))
    # Each row of `work` holds the moments, a row of the inverse factor and one Gram entry.
    inverse_start, gram_index = moment_count, moment_count + term_count
    for k in range(0, candidate_count, LANES):
        for a in range(term_count):
            for j in range(term_count, moment_count):
                work[a, j] = down(moments, (k, a, j))
            for b in range(a + 1):
                value = down(moments, (k, a, b))
                for j in range(term_count, moment_count):
                    value -= work[a, j] * work[b, j]
                work[b, gram_index] = value
                work[a, inverse_start + b] = 1.0 if a == b else 0.0
            pivot = work[a, gram_index]
            for b in range(a):
                projection = 0.0
                for c in range(b + 1):
                    projection += work[b, inverse_start + c] * work[c, gram_index]
                pivot -= projection * projection
                for c in range(b + 1):
                    work[a, inverse_start + c] -= projection * work[b, inverse_start + c]
            is_independent = pivot > ALIASING_TOLERANCE * down(moments, (k, a, a))
            scale = where(is_independent, 1.0 / math.sqrt(pivot), 0.0)
            for b in range(term_count):
                work[a, inverse_start + b] = work[a, inverse_start + b] * scale if b <= a else 0.0
                store_down(out, (k, a, b), work[a, inverse_start + b])


@kernel
def _update_max_squares(whitening: Array, sums: Array, first_term: int, maxima: Array) -> None:
    """Increase `maxima` to each candidate's Σ (whitening · sums)² over terms from `first_term`."""
    candidate_count, term_count, response_count = sums.shape
    equation_count = response_count // len(maxima)
    explained_squares = np.empty(response_count)
    for k in range(candidate_count):
        for r in range(0, response_count, LANES):
            squares = 0.0
            for a in range(first_term, term_count):
                coordinate = 0.0
                for b in range(a + 1):
                    coordinate += whitening[k, a, b] * load(sums, (k, b, r))
                squares += coordinate * coordinate
            if equation_count == 1:
                store(maxima, (r,), max(load(maxima, (r,)), squares))
            else:
                store(explained_squares, (r,), squares)
        for replicate in range(len(maxima) if equation_count > 1 else 0):
            total_squares = 0.0
            for r in range(equation_count):
                total_squares += explained_squares[replicate * equation_count + r]
            maxima[replicate] = max(maxima[replicate], total_squares)


@kernel
def _apply_whitening(whitening: Array, sums: Array) -> None:
    """Replace `sums[k]` (terms × responses) with the triangular product whitening[k] @ sums[k]."""
    candidate_count, term_count, response_count = sums.shape
    for k in range(0, candidate_count, LANES):
        for a in range(term_count - 1, -1, -1):
            for r in range(response_count):
                value = 0.0
                for b in range(a + 1):
                    value += down(whitening, (k, a, b)) * down(sums, (k, b, r))
                store_down(sums, (k, a, r), value)
