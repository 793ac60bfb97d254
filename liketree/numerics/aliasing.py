"""Detection of aliased (linearly dependent) design columns by modified Gram–Schmidt."""

import math

import numpy as np

from liketree.numerics.jit import Array, helper, kernel

# A column is aliased if orthogonalization leaves at most this fraction of its sum of squares.
ALIASING_TOLERANCE = 1e-11
_NO_STRATA = np.empty(0, np.int64)
_SINGLE_STRATUM_SIZES = np.ones(1)


class Span:
    """The column space of a design matrix, after centering within strata.

    Args:
        design: Rows × columns, without an intercept.
        strata: Stratum index of each row, or None for a single intercept.

    Attributes:
        kept: Indices of the columns that are linearly independent of the intercepts and of the
            preceding columns.
    """

    def __init__(self, design: Array, strata: Array | None) -> None:
        self._strata = _NO_STRATA if strata is None else strata
        self._stratum_sizes = (
            _SINGLE_STRATUM_SIZES if strata is None else np.bincount(strata).astype(float)
        )
        basis = np.array(design.T, dtype=float, order="C")
        is_independent = np.zeros(len(basis), bool)
        _orthonormalize_columns(basis, self._strata, self._stratum_sizes, is_independent)
        self.kept: Array = is_independent.nonzero()[0]
        self._basis = basis if len(self.kept) == len(basis) else basis[is_independent]

    def find_independent_terms(self, indicators: Array, interaction_columns: Array) -> Array:
        """Find each candidate's terms that are independent of the design and of earlier terms.

        Args:
            indicators: Rows × candidates.
            interaction_columns: Rows × terms.

        Returns:
            A boolean array of candidates × terms that is False for aliased terms.
        """
        term_count = interaction_columns.shape[1]
        is_independent = np.zeros((indicators.shape[1], term_count), bool)
        rank = len(self._basis)
        basis = np.empty((rank + term_count, len(indicators)))
        basis[:rank] = self._basis
        _mark_independent_terms(
            basis,
            indicators,
            interaction_columns,
            self._strata,
            self._stratum_sizes,
            is_independent,
        )
        return is_independent


@helper
def _center_column(column: Array, strata: Array, stratum_sizes: Array, offsets: Array) -> None:
    """Center `column` within strata, in place. `offsets` is a buffer with one entry per stratum.

    Subtracting one of the stratum's values first makes a constant column exactly zero.
    """
    n = len(column)
    if len(stratum_sizes) == 1:  # several times faster without the indirect indexing
        first_value = column[0]
        total = 0.0
        for i in range(n):
            column[i] -= first_value
            total += column[i]
        for i in range(n):
            column[i] -= total / n
        return
    for i in range(n):
        offsets[strata[i]] = column[i]
    for i in range(n):
        column[i] -= offsets[strata[i]]
    for stratum in range(len(stratum_sizes)):
        offsets[stratum] = 0.0
    for i in range(n):
        offsets[strata[i]] += column[i]
    for i in range(n):
        column[i] -= offsets[strata[i]] / stratum_sizes[strata[i]]


@helper
def subtract_projection(columns: Array, j: int, k: int) -> float:
    """Orthogonalize `columns[j]` to the unit vector `columns[k]`; return their inner product."""
    inner_product = 0.0
    for i in range(columns.shape[1]):
        inner_product += columns[j, i] * columns[k, i]
    for i in range(columns.shape[1]):
        columns[j, i] -= inner_product * columns[k, i]
    return inner_product


@kernel
def _orthonormalize_columns(
    columns: Array, strata: Array, stratum_sizes: Array, out: Array
) -> None:
    """Center and orthonormalize the last `len(out)` of `columns` (columns × rows), in place.

    The preceding columns must be orthonormal. An aliased column is set to zero, and its entry of
    `out` to False.
    """
    p, n = columns.shape
    offsets = np.empty(len(stratum_sizes))
    for j in range(p - len(out), p):
        _center_column(columns[j], strata, stratum_sizes, offsets)
        total_squares = 0.0
        for i in range(n):
            total_squares += columns[j, i] * columns[j, i]
        for k in range(j):
            subtract_projection(columns, j, k)
        residual_squares = 0.0
        for i in range(n):
            residual_squares += columns[j, i] * columns[j, i]
        is_independent = residual_squares > ALIASING_TOLERANCE * total_squares
        out[j - p + len(out)] = is_independent
        scale = 1.0 / math.sqrt(residual_squares) if is_independent else 0.0
        for i in range(n):
            columns[j, i] *= scale


@kernel
def _mark_independent_terms(
    basis: Array,
    indicators: Array,
    interaction_columns: Array,
    strata: Array,
    stratum_sizes: Array,
    out: Array,
) -> None:
    """Fill `out` (candidates × terms). `basis` ends in one buffer column for each term."""
    n, term_count = interaction_columns.shape
    for k in range(indicators.shape[1]):
        for term in range(term_count):
            for i in range(n):
                basis[len(basis) - term_count + term, i] = (
                    indicators[i, k] * interaction_columns[i, term]
                )
        _orthonormalize_columns(basis, strata, stratum_sizes, out[k])
