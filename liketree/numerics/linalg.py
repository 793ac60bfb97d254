"""Dense linear algebra for small information matrices, and for designs stored as columns × rows."""

import math
from typing import Any

import numpy as np

from liketree.numerics.jit import Array, helper, kernel
from liketree.numerics.lanes import LANES, highest, load, lowest, numbered, store, total, where

_ROW_CHUNK_SIZE = 512  # rows that stay in the CPU cache


@helper
def solve_newton_step(
    information: Array, score: Array, tolerance: float, factor: Array, step: Array
) -> Any:
    """Solve `information` · `step` = `score`, and return the Newton decrement score′ step.

    The elements may be floats or SIMD vectors. `factor` receives the factorization L D L′, with L
    below the diagonal and D on it. The step is zero in a direction whose information is below
    `tolerance` and whose score is negligible: an aliased column, or a monotone likelihood. A
    negative pivot is replaced by its absolute value, so `step` is always an ascent direction.
    """
    p = len(score)
    decrement = 0.0
    for j in range(p):
        pivot = information[j, j]
        partial_score = score[j]
        for k in range(j):
            pivot -= factor[j, k] * factor[j, k] * factor[k, k]
            partial_score -= factor[j, k] * step[k] * factor[k, k]
        pivot = abs(pivot)
        is_singular = (pivot < tolerance) & (abs(partial_score) < 10.0 * tolerance)
        factor[j, j] = where(is_singular, tolerance, max(pivot, 1e-3 * tolerance))
        inverse_pivot = where(is_singular, 0.0, 1.0 / factor[j, j])
        step[j] = partial_score * inverse_pivot
        decrement += partial_score * step[j]
        for i in range(j + 1, p):
            off_diagonal = information[i, j]
            for k in range(j):
                off_diagonal -= factor[i, k] * factor[j, k] * factor[k, k]
            factor[i, j] = off_diagonal * inverse_pivot
    for j in range(p - 1, -1, -1):
        for i in range(j + 1, p):
            step[j] -= factor[i, j] * step[i]
    return decrement


@kernel
def linear_predictor(design: Array, coef: Array, out: Array) -> tuple[float, float]:
    """Compute the linear predictor coef′ design.

    Args:
        design: C-contiguous, columns × rows. Only the first `len(coef)` columns are read.
        coef: Coefficients.
        out: Receives one value for each row.

    Returns:
        The minimum and the maximum of `out`.
    """
    minimum, maximum = math.inf, -math.inf
    for i in range(0, len(out), LANES):
        value = 0.0
        is_in_bounds = numbered(i) < len(out)
        for j in range(len(coef)):
            value += coef[j] * load(design, (j, i))
        store(out, (i,), value)
        minimum = min(minimum, where(is_in_bounds, value, math.inf))
        maximum = max(maximum, where(is_in_bounds, value, -math.inf))
    return lowest(minimum), highest(maximum)


@kernel
def add_gram(columns: Array, weights: Array, sign: float, out: Array) -> None:
    """Add the weighted Gram matrix sign × Σᵢ wᵢ xᵢ xᵢ′ to the lower triangle of `out`.

    Args:
        columns: C-contiguous, p × rows; xᵢ is `columns[:, i]`.
        weights: The weight wᵢ of each row.
        sign: Multiplier of the sum, usually 1 or −1.
        out: p × p, updated in place.
    """
    p, n = columns.shape
    for start in range(0, n, _ROW_CHUNK_SIZE):
        # Each pass accumulates a 2 × 2 block of `out` in registers.
        for j in range(0, p, 2):
            for k in range(0, j + 1, 2):
                next_j, next_k = min(j + 1, p - 1), min(k + 1, p - 1)
                sum_00 = sum_01 = sum_10 = sum_11 = 0.0
                for i in range(start, min(n, start + _ROW_CHUNK_SIZE), LANES):
                    weight = load(weights, (i,))
                    left_0 = weight * load(columns, (j, i))
                    left_1 = weight * load(columns, (next_j, i))
                    right_0 = load(columns, (k, i))
                    right_1 = load(columns, (next_k, i))
                    sum_00 += left_0 * right_0
                    sum_01 += left_0 * right_1
                    sum_10 += left_1 * right_0
                    sum_11 += left_1 * right_1
                out[j, k] += sign * total(sum_00)
                if k < j:
                    out[j, next_k] += sign * total(sum_01)
                if j < next_j:
                    out[next_j, k] += sign * total(sum_10)
                    out[next_j, next_k] += sign * total(sum_11)


@kernel
def invert(factor: Array, covariance: Array) -> None:
    """Compute the covariance of the last q coefficients: that block of the inverse information.

    Args:
        factor: The information's L D L′ factorization, as `maximise` fills it.
        covariance: Receives the q × q result.
    """
    q = len(covariance)
    offset = len(factor) - q
    for column in range(q):
        for j in range(q):
            value = 1.0 if j == column else 0.0
            for k in range(j):
                value -= factor[offset + j, offset + k] * covariance[column, k]
            covariance[column, j] = value
        for j in range(q - 1, -1, -1):
            value = covariance[column, j] / factor[offset + j, offset + j]
            for i in range(j + 1, q):
                value -= factor[offset + i, offset + j] * covariance[column, i]
            covariance[column, j] = value


@kernel
def whiten(information: Array, flat: float, out: Array) -> None:
    """Compute the whitening matrix W, the inverse Cholesky factor: W · information · W′ = I.

    Args:
        information: p × p. Only the lower triangle is read.
        flat: Singularity tolerance, from `flatness`. W has a zero row for a direction with no more
            information than this, because data rows that a divergent coefficient has given zero
            weight also have zero weight in every larger model.
        out: Receives the lower-triangular p × p matrix W.
    """
    p = len(information)
    for j in range(p):
        for c in range(p):
            out[j, c] = 1.0 if c == j else 0.0
        pivot = information[j, j]
        for k in range(j):
            projection = 0.0
            for c in range(k + 1):
                projection += out[k, c] * information[j, c]
            pivot -= projection * projection
            for c in range(k + 1):
                out[j, c] -= projection * out[k, c]
        scale = 1.0 / math.sqrt(pivot) if pivot > flat else 0.0
        for c in range(j + 1):
            out[j, c] *= scale


def standardise(design: Array) -> tuple[Array, Array]:
    """Transpose a design matrix, and give each column mean 0 and variance 1, for `maximise`.

    Args:
        design: Rows × columns.

    Returns:
        The standardized design (columns × rows), and each column's standard deviation, which is
        replaced by 1 for a constant column.
    """
    columns = np.array(design.T, dtype=float, order="C")
    scale = np.empty(design.shape[1])
    standardize_in_place(columns, np.empty(len(scale)), scale)
    return columns, scale


@kernel
def standardize_in_place(columns: Array, mean: Array, scale: Array) -> None:
    """Standardize `columns` (columns × rows), and fill `mean` and `scale` with the values used."""
    p, n = columns.shape
    for j in range(p):
        column_sum = squares = 0.0
        for i in range(n):
            column_sum += columns[j, i]
        column_mean = column_sum / n
        for i in range(n):
            columns[j, i] -= column_mean
            squares += columns[j, i] * columns[j, i]
        column_sd = math.sqrt(squares / n) if squares > 0 else 1.0
        for i in range(n):
            columns[j, i] /= column_sd
        mean[j], scale[j] = column_mean, column_sd
