"""Derivatives of the concordance log-likelihood in the linear predictor, for bounding candidates.

Each comparable pair is treated as a risk set of two rows. The notation is that of `pairs`.
"""

import numpy as np

from liketree.numerics import Array, Block, Curvature, Ordering, kernel, lanes
from liketree.numerics.lanes import LANES
from liketree_nph.interpolation import InterpolationNodes, build_interpolation_nodes
from liketree_nph.pairs import (
    EARLIER_Q,
    EARLIER_V,
    LATER_Q,
    LATER_V,
    ComparablePairs,
    compute_logistic_terms,
    sum_over_pairs,
)

_COLUMNS_PER_BATCH = 32  # small enough for the CPU cache
_MAX_FENWICK_VECTOR_COUNT = 32  # Fenwick trees over more interpolation nodes use too much memory


def compute_pair_curvature(pairs: ComparablePairs, eta: Array) -> Curvature | None:
    """Compute the score and information with respect to the linear predictor `eta`.

    Returns None if `pairs.use_signs`, because that model has no linear predictor.
    """
    if pairs.use_signs:
        return None
    row_count = len(eta)
    frequencies = pairs.frequencies
    nodes = build_interpolation_nodes(eta)
    totals = np.empty((4, row_count))
    no_columns = np.empty((0, row_count))
    sum_over_pairs(pairs, eta, nodes, no_columns, False, totals, no_columns, no_columns)
    score = frequencies * (totals[LATER_Q] - totals[EARLIER_Q])
    information_diagonal = frequencies * (totals[LATER_V] + totals[EARLIER_V])
    frequency_by_rank = np.bincount(pairs.ranks, frequencies, pairs.ranks.max() + 2)
    at_risk_by_rank = frequency_by_rank[::-1].cumsum()[::-1]
    observed = frequencies * pairs.pair_weights * at_risk_by_rank[pairs.ranks + 1]
    expected = observed - score

    def multiply_by_information(columns: Array) -> Array:
        sums = np.empty((2, *columns.shape))
        sum_over_pairs(pairs, eta, nodes, columns, False, np.empty((4, row_count)), *sums)
        return information_diagonal * columns - frequencies * (sums[0] + sums[1])

    def sum_outer_product(block: Block, groups: Array) -> Array:
        """Return X′(diag(expected) − information)X for each candidate's group indicators X."""
        group_mask = groups[:, None] == np.arange(groups.max() + 1)
        group_count = group_mask.shape[1]
        pair_sums = np.empty((len(block), group_count, group_count))
        if isinstance(block, Ordering) and len(nodes.values) <= _MAX_FENWICK_VECTOR_COUNT:
            _sum_within_thresholds(pairs, eta, nodes, groups, block.rows, block.sizes, pair_sums)
        else:
            _sum_within_subsets(pairs, eta, nodes, groups, block.tiles, pair_sums)
        diagonal_sums = block.sums(group_mask * (expected - information_diagonal)[:, None])
        symmetric_sums = pair_sums + pair_sums.transpose(0, 2, 1)
        return symmetric_sums + diagonal_sums[:, :, None] * np.eye(group_count)

    def bound_tangent_error(distance: float) -> Array:
        """Bound each row's contribution to the gap between the log-likelihood and its tangent.

        A pair's v grows by at most a factor of e per unit of log odds, and never exceeds 1/4.
        """
        earlier_weights = np.bincount(pairs.ranks + 1, frequencies * pairs.pair_weights).cumsum()
        total_pair_weights = observed + frequencies * earlier_weights[pairs.ranks]
        return np.minimum(
            information_diagonal * (np.expm1(distance) - distance),
            total_pair_weights * distance**2 / 8,
        )

    return Curvature(
        residual=score,
        expected=expected,
        times=multiply_by_information,
        overlap=sum_outer_product,
        rounding=1e-12 * expected.sum(),
        shortfall=bound_tangent_error,
    )


@kernel
def _sum_within_subsets(
    pairs: ComparablePairs,
    eta: Array,
    nodes: InterpolationNodes,
    groups: Array,
    membership_bits: Array,
    out: Array,
) -> None:
    """Fill `out` with Σ w v over the pairs whose rows both belong to a candidate.

    `out` has shape (candidates, earlier row's group, later row's group). Bit k % 64 of
    `membership_bits[k // 64, i]` is set if row i belongs to candidate k.
    """
    candidate_count = len(out)
    group_count = out.shape[1]
    row_count = len(eta)
    batch_size = max(1, _COLUMNS_PER_BATCH // group_count)
    indicators = np.empty((batch_size * group_count, row_count))
    later_sums = np.empty((batch_size * group_count, row_count))
    totals = np.empty((4, row_count))
    for start in range(0, candidate_count, batch_size):
        column_count = min(batch_size, candidate_count - start) * group_count
        for j in range(column_count):
            k = start + j // group_count
            words = membership_bits[k // 64]
            shift = np.uint64(k % 64)
            group = j % group_count
            for i in range(row_count):
                indicators[j, i] = (words[i] >> shift & np.uint64(1)) * (groups[i] == group)
        sum_over_pairs(
            pairs,
            eta,
            nodes,
            indicators[:column_count],
            np.False_,
            totals,
            later_sums[:column_count],
            later_sums[:0],
        )
        for j in range(column_count):
            for i in range(row_count):
                later_sums[j, i] *= pairs.frequencies[i]
            for earlier_group in range(group_count):
                earlier_indicator = indicators[j - j % group_count + earlier_group]
                pair_sum = lanes.dot(earlier_indicator, later_sums[j])
                out[start + j // group_count, earlier_group, j % group_count] = pair_sum


@kernel
def _sum_within_thresholds(
    pairs: ComparablePairs,
    eta: Array,
    nodes: InterpolationNodes,
    groups: Array,
    row_order: Array,
    candidate_sizes: Array,
    out: Array,
) -> None:
    """Compute the sums of `_sum_within_subsets` incrementally for nested candidates.

    Candidate k consists of `row_order[:candidate_sizes[k]]`, with ascending sizes. A pair may be
    counted in `out[k]` or in its transpose, so only their sum is meaningful.

    Two Fenwick trees over the ranks cover the rows inserted so far: `mass_tree` gives suffix sums
    of the masses of later rows, and `event_tree` gives prefix sums of w v of earlier rows.
    """
    node_values = lanes.as_lanes(nodes.values)
    basis = lanes.as_lanes(nodes.basis)
    group_count = out.shape[1]
    vector_count = len(node_values)
    rank_count = pairs.ranks[pairs.order[-1]] + 1
    mass_tree = lanes.as_lanes(np.zeros((rank_count + 1, group_count, vector_count, LANES)))
    event_tree = lanes.as_lanes(np.zeros((rank_count + 1, group_count, vector_count, LANES)))
    pair_sums = lanes.as_lanes(np.zeros((group_count, group_count, LANES)))
    event_terms = lanes.as_lanes(np.empty((vector_count, LANES)))
    inserted_count = 0
    for k in range(len(candidate_sizes)):
        while inserted_count < candidate_sizes[k]:
            i = row_order[inserted_count]
            inserted_count += 1
            group = np.uint64(groups[i])
            rank = pairs.ranks[i]
            offset = nodes.offsets[i]

            # Pairs in which row i is the later row.
            for j in range(basis.shape[1]):
                mass = pairs.frequencies[i] * basis[i, j]
                vector_index = np.uint64(offset + j)
                for partner_group in range(group_count):
                    partner_sum = 0.0
                    tree_index = rank
                    while tree_index:
                        partner_sum += event_tree[
                            np.uint64(tree_index), partner_group, vector_index
                        ]
                        tree_index &= tree_index - 1
                    pair_sums[group, partner_group] += mass * partner_sum
                tree_index = rank
                while tree_index:
                    mass_tree[np.uint64(tree_index), group, vector_index] += mass
                    tree_index &= tree_index - 1

            # Pairs in which row i is the earlier row.
            if pairs.pair_weights[i] > 0:
                for j in range(vector_count):
                    event_weight = pairs.frequencies[i] * pairs.pair_weights[i]
                    v = compute_logistic_terms(node_values[j] - eta[i])[1]
                    event_terms[j] = event_weight * v
                tree_index = rank + 1
                while tree_index < rank_count:
                    for partner_group in range(group_count):
                        partner_sum = 0.0
                        for j in range(vector_count):
                            partner_sum += (
                                event_terms[j] * mass_tree[np.uint64(tree_index), partner_group, j]
                            )
                        pair_sums[group, partner_group] += partner_sum
                    for j in range(vector_count):
                        event_tree[np.uint64(tree_index), group, j] += event_terms[j]
                    tree_index += tree_index & -tree_index
        for row_group in range(group_count):
            for column_group in range(group_count):
                out[k, row_group, column_group] = lanes.total(pair_sums[row_group, column_group])
