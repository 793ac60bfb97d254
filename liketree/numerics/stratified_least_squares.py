"""Least squares for a block of candidates, with an intercept for each stratum."""

import numpy as np

from liketree.numerics.aliasing import ALIASING_TOLERANCE
from liketree.numerics.block_kernels import WORD_BIT_COUNT
from liketree.numerics.blocks import Block, Ordering, build_interaction_columns
from liketree.numerics.jit import Array, kernel
from liketree.numerics.lanes import LANES, as_lanes, bits, store
from liketree.numerics.least_squares import LeastSquares


class StratifiedLeastSquares(LeastSquares):
    """Least squares that absorbs the stratum intercepts, at a cost independent of their number.

    `design` must have full rank after centering within strata.
    """

    def __init__(self, design: Array, groups: Array, weights: Array | None, strata: Array) -> None:
        _, self._strata, stratum_sizes = np.unique(strata, return_inverse=True, return_counts=True)
        self._sorted_rows = self._strata.argsort(kind="stable")
        self._stratum_ends = stratum_sizes.cumsum()
        root_weights = np.ones(len(design)) if weights is None else np.sqrt(weights)
        stratum_weights = np.bincount(self._strata, weights)[self._strata]
        # Each row's entry in the unit vector of its stratum.
        self._unit_entries = (root_weights / np.sqrt(stratum_weights))[:, None]
        scale = root_weights[:, None]
        super().__init__(self._center_within_strata(design * scale) / scale, groups, weights)
        self._loadings = build_interaction_columns(groups) * scale * self._unit_entries

    def residuals(self, responses: Array) -> Array:
        """Return the residuals of `responses` (times root weights) on the strata and the design."""
        return super().residuals(self._center_within_strata(responses))

    def _center_within_strata(self, columns: Array) -> Array:
        weighted = (columns * self._unit_entries).take(self._sorted_rows, axis=0)
        coordinates = np.add.reduceat(weighted, np.append(0, self._stratum_ends[:-1]), axis=0)
        return np.asarray(columns - coordinates.take(self._strata, axis=0) * self._unit_entries)

    def _sum_moments(self, block: Block) -> Array:
        moments = super()._sum_moments(block)
        term_count = moments.shape[1]
        moments[:, :, term_count] = 0.0  # the strata's intercepts span the overall intercept
        gram = moments[:, :, :term_count]
        tolerance = ALIASING_TOLERANCE * gram.diagonal(0, 1, 2)
        gram -= self._compute_between_strata_gram(block)
        # A term that is constant within strata is left with only rounding error.
        is_varying = gram.diagonal(0, 1, 2) > tolerance
        gram *= is_varying[:, :, None] & is_varying[:, None, :]
        return moments

    def _compute_between_strata_gram(self, block: Block) -> Array:
        """Return the Gram matrix of each candidate's terms projected on the strata.

        Entry (k, a, b) is Σ_s L_sa L_sb, where L_sa sums `_loadings[:, a]` over the rows of
        stratum s that are in the right child of candidate k.
        """
        term_count = self._loadings.shape[1]
        gram = np.empty((term_count, term_count, len(block) + LANES))
        if isinstance(block, Ordering):
            totals = np.zeros((len(self._stratum_ends), term_count))
            _fill_ordering_gram(block.rows, block.sizes, self._strata, self._loadings, totals, gram)
        else:
            rows, ends = self._sorted_rows, self._stratum_ends
            _fill_subsets_gram(block.tiles, len(block), rows, ends, self._loadings, gram)
        return gram[:, :, : len(block)].transpose(2, 0, 1)


@kernel
def _fill_ordering_gram(
    rows: Array, sizes: Array, strata: Array, loadings: Array, totals: Array, out: Array
) -> None:
    """Fill `out[:, :, k]` for `rows[:sizes[k]]`. `totals` (strata × terms) starts at zero."""
    term_count = loadings.shape[1]
    start = 0
    gram = np.zeros((term_count, term_count))
    for k in range(len(sizes)):
        for position in range(start, sizes[k]):
            row = rows[position]
            stratum = strata[row]
            for a in range(term_count):
                for b in range(term_count):
                    gram[a, b] += loadings[row, a] * (totals[stratum, b] + loadings[row, b])
                    gram[a, b] += totals[stratum, a] * loadings[row, b]
            for a in range(term_count):
                totals[stratum, a] += loadings[row, a]
        start = sizes[k]
        for a in range(term_count):
            for b in range(term_count):
                out[a, b, k] = gram[a, b]


@kernel
def _fill_subsets_gram(
    tiles: Array, candidate_count: int, rows: Array, ends: Array, loadings: Array, out: Array
) -> None:
    """Fill `out[:, :, k]` for each candidate. Stratum s holds `rows[ends[s - 1] : ends[s]]`."""
    term_count = loadings.shape[1]
    totals = as_lanes(np.empty((term_count, LANES)))
    gram = as_lanes(np.zeros((term_count, term_count, LANES)))
    for k in range(0, candidate_count, LANES):
        start = 0
        for end in ends:
            for a in range(term_count):
                total = 0.0
                for position in range(start, end):
                    row = rows[position]
                    total += (
                        bits(tiles[k // WORD_BIT_COUNT, row], k % WORD_BIT_COUNT) * loadings[row, a]
                    )
                totals[a] = total
                for b in range(a + 1):
                    gram[a, b] += total * totals[b]
            start = end
        for a in range(term_count):
            for b in range(a + 1):
                store(out, (a, b, k), gram[a, b])
                store(out, (b, a, k), gram[a, b])
                gram[a, b] = 0.0
