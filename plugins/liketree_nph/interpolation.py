"""Interpolation nodes on the scale of the linear predictor η.

A sum over rows of a smooth function of η equals a weighted sum over a few nodes. If η has few
distinct values, as with indicator columns, these values are the nodes. Otherwise the range of η is
divided into intervals of width at most 4, and each nonempty interval has 24 Chebyshev nodes. These
interpolate the logistic terms of `pairs` to within 1e-12.

Nodes are stored as SIMD vectors of `LANES` values.
"""

from typing import Any, NamedTuple

import numpy as np

from liketree.numerics import Array, helper, kernel, lanes
from liketree.numerics.lanes import LANES

_MAX_INTERVAL_WIDTH = 4.0
_NODES_PER_INTERVAL = 24
_ANGLES = (np.arange(_NODES_PER_INTERVAL) + 0.5) * np.pi / _NODES_PER_INTERVAL
_CHEBYSHEV_NODES = np.cos(_ANGLES)
_BARYCENTRIC_WEIGHTS = np.sin(_ANGLES) * (-1.0) ** np.arange(_NODES_PER_INTERVAL)


class InterpolationNodes(NamedTuple):
    """Nodes and weights such that f(η_i) = Σ_k `basis[i, k]` · f(`values[offsets[i] + k]`)."""

    values: Array  # (vector_count, LANES): η at the nodes
    offsets: Array  # (row_count,): index of the first vector of nodes that each row uses
    basis: Array  # (row_count, vectors_per_row, LANES): Lagrange basis at each row's η


@kernel
def build_interpolation_nodes(eta: Array) -> InterpolationNodes:
    """Choose the nodes for the linear predictor `eta`, of shape (row_count,).

    If `eta` is too sparse for Chebyshev nodes to save work, each row is a separate node.
    """
    row_count = len(eta)
    min_eta, max_eta = eta.min(), eta.max()
    unique_values = np.empty(row_count + _NODES_PER_INTERVAL)
    codes = np.empty(row_count, np.int64)
    unique_count = _factorize_keys(eta, unique_values[:_NODES_PER_INTERVAL], codes)
    if not unique_count:
        interval_count = np.ceil((max_eta - min_eta) / _MAX_INTERVAL_WIDTH)
        width = (max_eta - min_eta) / interval_count
        row_intervals = np.empty(row_count)
        for i in range(row_count):
            row_intervals[i] = min(np.floor((eta[i] - min_eta) / width), interval_count - 1)
        max_interval_count = row_count // (2 * _NODES_PER_INTERVAL)
        unique_count = _factorize_keys(row_intervals, unique_values[:max_interval_count], codes)
        if unique_count:
            return _build_chebyshev_nodes(eta, min_eta, width, unique_values[:unique_count], codes)
        for i in range(row_count):
            unique_values[i] = eta[i]
            codes[i] = i
            unique_count = row_count

    # Every row lies on a node, so its basis is one-hot.
    values = np.empty((-(-unique_count // LANES), LANES))
    basis = np.empty((row_count, 1, LANES))
    for k in range(len(values)):
        lanes.store(values, (k, 0), lanes.load(unique_values[:unique_count], (LANES * k,)))
    for i in range(row_count):
        lanes.store(basis, (i, 0, 0), lanes.bits(1 << codes[i] % LANES, 0))
        codes[i] //= LANES
    return InterpolationNodes(values, codes, basis)


@helper
def interpolate_row(
    basis: Array, row_index: Any, offset: Any, function_values: Array, function_index: int
) -> float:
    """Evaluate a function at one row's η from `function_values[function_index]` at the nodes."""
    value = 0.0
    for k in range(basis.shape[1]):
        value += basis[row_index, k] * function_values[function_index, np.uint64(offset + k)]
    return lanes.total(value)


@kernel
def _factorize_keys(keys: Array, unique_keys: Array, codes: Array) -> int:
    """Fill `unique_keys` and `codes` such that `unique_keys[codes]` equals `keys`.

    Returns the number of distinct keys, or 0 if it exceeds `len(unique_keys)`.
    """
    unique_count = 0
    for i in range(len(keys)):
        code = unique_count
        for k in range(unique_count):
            code = k if unique_keys[k] == keys[i] else code
        if code == unique_count:
            if unique_count == len(unique_keys):
                return 0
            unique_keys[unique_count] = keys[i]
            unique_count += 1
        codes[i] = code
    return unique_count


@kernel
def _build_chebyshev_nodes(
    eta: Array, min_eta: float, width: float, intervals: Array, codes: Array
) -> InterpolationNodes:
    """Compute Chebyshev nodes, and their Lagrange basis by the barycentric formula.

    Interval k starts at `min_eta + width * intervals[k]`. `codes` contains each row's k, and is
    overwritten with the returned `offsets`.
    """
    vectors_per_interval = _NODES_PER_INTERVAL // LANES
    values = np.empty((vectors_per_interval * len(intervals), LANES))
    basis = np.empty((len(eta), vectors_per_interval, LANES))
    basis_vectors = lanes.as_lanes(basis)
    for k in range(len(intervals)):
        for j in range(vectors_per_interval):
            fraction = (1.0 + lanes.load(_CHEBYSHEV_NODES, (LANES * j,))) * 0.5
            node_values = min_eta + width * (intervals[k] + fraction)
            lanes.store(values, (vectors_per_interval * k + j, 0), node_values)
    for i in range(len(eta)):
        coordinate = 2 * ((eta[i] - min_eta) / width - intervals[codes[i]]) - 1  # in [−1, 1]
        basis_sum = 0.0
        for j in range(vectors_per_interval):
            distance = coordinate - lanes.load(_CHEBYSHEV_NODES, (LANES * j,))
            distance = lanes.where(abs(distance) < 1e-30, 1e-30, distance)
            basis_vectors[i, j] = lanes.load(_BARYCENTRIC_WEIGHTS, (LANES * j,)) / distance
            basis_sum += basis_vectors[i, j]
        normalizer = 1.0 / lanes.total(basis_sum)
        for j in range(vectors_per_interval):
            basis_vectors[i, j] *= normalizer
        codes[i] *= vectors_per_interval
    return InterpolationNodes(values, codes, basis)
