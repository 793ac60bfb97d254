"""Sums over all comparable pairs, in time and memory that are linear in the number of rows.

A pair (i, j) is comparable if the *earlier* row i has an event and the *later* row j is known to
survive longer. Its probability of discordance is q = 1/(1 + exp(η_i − η_j)), and its information is
v = q(1 − q).

The rows are traversed in descending time order. The later rows of the current event are
accumulated as masses at the nodes of `interpolation`, so q, v and log(1 − q) are evaluated once per
event and node instead of once per pair.
"""

from typing import Any, NamedTuple

import numpy as np

from liketree.numerics import Array, helper, kernel, lanes
from liketree.numerics.lanes import LANES
from liketree_nph.interpolation import InterpolationNodes, interpolate_row
from liketree_nph.weights import compute_event_weights
from liketree_survival import Timeline, timeline

_MAX_LOG_ODDS = 600.0  # exp does not overflow up to this value
LATER_Q, EARLIER_Q, LATER_V, EARLIER_V = range(4)  # row indices of `totals` in `sum_over_pairs`


class ConcordanceRows(NamedTuple):
    """Input of `build_comparable_pairs`. At tied times, events precede censored rows."""

    timeline: Timeline
    truncation_quantile: float
    use_signs: bool


class ComparablePairs(NamedTuple):
    """Implicit set of the pairs (i, j) with `pair_weights[i]` > 0 and `ranks[i]` < `ranks[j]`.

    Every array has shape (row_count,).
    """

    order: Array  # row indices in ascending order of rank
    ranks: Array  # number of distinct event times that each row is known to survive
    frequencies: Array
    pair_weights: Array  # weight of each pair in which the row is the earlier one, times 3/N
    use_signs: bool  # whether the model is of the signs of covariate differences


def sort_concordance_rows(
    outcome: dict[str, Array], weights: Array | None, truncation_quantile: float, use_signs: bool
) -> ConcordanceRows:
    """Sort the rows of `outcome` by time, with events before censored rows at tied times."""
    endpoints = timeline(outcome, weights, None, False)
    order = np.lexsort((-endpoints.event, endpoints.times))
    return ConcordanceRows(endpoints._replace(order=order), truncation_quantile, use_signs)


@kernel
def build_comparable_pairs(rows: ConcordanceRows, observed_mask: Array) -> ComparablePairs:
    """Build the comparable pairs of the rows where the 0/1 array `observed_mask` is 1.

    The factor 3/N, where N is the total frequency, puts the statistic of an uncensored sample on
    the chi-square scale.
    """
    endpoints = rows.timeline
    frequencies = endpoints.weights * observed_mask
    pair_weights = compute_event_weights(endpoints, frequencies, np.True_, rows.truncation_quantile)
    ranks = np.empty(len(frequencies), np.int64)
    rank = 0
    total_frequency = frequencies.sum()
    for position in range(len(frequencies)):
        i = endpoints.order[position]
        previous_row = endpoints.order[max(position - 1, 0)]
        is_tied_event = (
            endpoints.event[i] > 0 and endpoints.times[i] == endpoints.times[previous_row]
        )
        rank += position > 0 and endpoints.event[previous_row] > 0 and not is_tied_event
        ranks[i] = rank
        pair_weights[i] *= 3 / total_frequency if total_frequency else 0.0
    order = endpoints.order.astype(np.uint32)
    return ComparablePairs(order, ranks, frequencies, pair_weights, rows.use_signs)


@helper
def compute_logistic_terms(log_odds: Any) -> tuple[Any, Any, Any]:
    """Return q, v and log(1 − q) for a SIMD vector of `log_odds` = η_j − η_i."""
    q, v, pair_loglik = _compute_terms_from_odds(lanes.exp(min(log_odds, _MAX_LOG_ODDS)))
    return q, v, pair_loglik - max(log_odds - _MAX_LOG_ODDS, 0.0)


@helper
def _compute_terms_from_odds(odds: Any) -> tuple[Any, Any, Any]:
    concordance = 1.0 / (1.0 + odds)
    return odds * concordance, odds * concordance * concordance, -lanes.log(1.0 + odds)


@kernel
def sum_over_pairs(
    pairs: ComparablePairs,
    eta: Array,
    nodes: InterpolationNodes,
    columns: Array,
    weight_by_q: bool | np.bool_,
    totals: Array,
    later_sums: Array,
    earlier_sums: Array,
) -> float:
    """Compute each row's sums over its comparable pairs, and return Σ w log(1 − q).

    A row's sums include the frequency of the other row of each pair, but not its own frequency.

    Args:
        pairs: The comparable pairs, with weights w.
        eta: Linear predictor, of shape (row_count,).
        nodes: Interpolation nodes for `eta`.
        columns: Values x to sum, of shape (column_count, row_count).
        weight_by_q: Whether `later_sums` and `earlier_sums` are Σ w q x instead of Σ w v x.
        totals: Output of shape (4, row_count): Σ w q and Σ w v over each row's later and earlier
            rows, indexed by `LATER_Q`, `EARLIER_Q`, `LATER_V` and `EARLIER_V`.
        later_sums: Output with the shape of `columns`: weighted sums of x over the later rows.
        earlier_sums: The same over the earlier rows. Pass an empty array to skip this output.
    """
    node_values = lanes.as_lanes(nodes.values)
    basis = lanes.as_lanes(nodes.basis)
    column_count, row_count = columns.shape
    earlier_column_count = len(earlier_sums)
    vector_count = len(node_values)
    # Frequencies of the later rows, followed by their frequencies times each column.
    masses = lanes.as_lanes(np.zeros((1 + column_count, vector_count, LANES)))
    # Running sums of w q, w v and the column terms over the events visited so far. The earlier rows
    # of row j are visited after j is added to `masses`, so its sums are the final running sums
    # minus their values at that point.
    event_sums = lanes.as_lanes(np.zeros((2 + earlier_column_count, vector_count, LANES)))
    event_terms = lanes.as_lanes(np.empty((vector_count, LANES)))
    loglik = 0.0
    pending_count = row_count  # rows not yet added to `masses`

    # If it cannot overflow, exp(η_j) × exp(−η_i) replaces one exponential per event and node.
    risks = np.empty((vector_count, LANES))
    inverse_risks = np.empty(row_count)
    is_product_safe = True
    for k in range(vector_count):
        lanes.store(risks, (k, 0), lanes.exp(node_values[k]))
        is_product_safe &= lanes.highest(abs(node_values[k])) < _MAX_LOG_ODDS / 2
    for row_index in range(0, row_count, LANES):
        lanes.store(inverse_risks, (row_index,), lanes.exp(-lanes.load(eta, (row_index,))))
    node_risks = lanes.as_lanes(risks)

    for position in range(row_count - 1, -2, -1):  # position −1 only adds the pending rows
        i = pairs.order[np.uint64(max(position, 0))]
        rank = pairs.ranks[i] if position >= 0 else -1
        while pending_count and pairs.ranks[pairs.order[pending_count - 1]] > rank:
            pending_count -= 1
            j = pairs.order[pending_count]
            offset = nodes.offsets[j]
            totals[EARLIER_Q, j] = -interpolate_row(basis, j, offset, event_sums, 0)
            totals[EARLIER_V, j] = -interpolate_row(basis, j, offset, event_sums, 1)
            for column in range(earlier_column_count):
                earlier_sums[column, j] = -interpolate_row(basis, j, offset, event_sums, 2 + column)
            for k in range(basis.shape[1]):
                mass = pairs.frequencies[j] * basis[j, k]
                vector_index = np.uint64(offset + k)
                masses[0, vector_index] += mass
                for column in range(column_count):
                    masses[1 + column, vector_index] += mass * columns[column, j]
        if position < 0:
            break

        pair_weight = pairs.pair_weights[i]
        frequency = pairs.frequencies[i]
        if pair_weight == 0:
            totals[LATER_Q, i] = totals[LATER_V, i] = 0.0
            for column in range(column_count):
                later_sums[column, i] = 0.0
            continue
        q_sum = v_sum = 0.0
        for k in range(vector_count):
            if is_product_safe:
                q, v, pair_loglik = _compute_terms_from_odds(node_risks[k] * inverse_risks[i])
            else:
                q, v, pair_loglik = compute_logistic_terms(node_values[k] - eta[i])
            loglik += (frequency * pair_weight) * pair_loglik * masses[0, k]
            q_sum += q * masses[0, k]
            v_sum += v * masses[0, k]
            event_sums[0, k] += (frequency * pair_weight) * q
            event_sums[1, k] += (frequency * pair_weight) * v
            event_terms[k] = pair_weight * (q if weight_by_q else v)
        totals[LATER_Q, i] = pair_weight * lanes.total(q_sum)
        totals[LATER_V, i] = pair_weight * lanes.total(v_sum)
        for column in range(column_count):
            column_sum = 0.0
            for k in range(vector_count):
                column_sum += event_terms[k] * masses[1 + column, k]
            later_sums[column, i] = lanes.total(column_sum)
        for column in range(earlier_column_count):
            for k in range(vector_count):
                event_sums[2 + column, k] += (frequency * columns[column, i]) * event_terms[k]

    for i in range(row_count):
        totals[EARLIER_Q, i] += interpolate_row(basis, i, nodes.offsets[i], event_sums, 0)
        totals[EARLIER_V, i] += interpolate_row(basis, i, nodes.offsets[i], event_sums, 1)
        for column in range(earlier_column_count):
            earlier_sums[column, i] += interpolate_row(
                basis, i, nodes.offsets[i], event_sums, 2 + column
            )
    return lanes.total(loglik)
