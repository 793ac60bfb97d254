"""Rescaled sums for ill-conditioned risk sets, in which cumulative sums lose their precision.

A divergent coefficient can make nearly every risk set ill-conditioned, so these risk sets are the
leaves of a segment tree in which node k has the children 2k and 2k + 1. Each row is added to the
O(log m) nodes that cover its time at risk, and nothing is subtracted. A node's sums are divided by
exp(its log scale), which is the maximum linear predictor in the node and its ancestors.
"""

import math

import numpy as np

from liketree.numerics import Array, helper, kernel
from liketree_cox.efron_terms import HAZARD, TIED_HAZARD, fill_efron_terms
from liketree_survival import RiskSets

_EMPTY_LOG_SCALE = -1e300  # for a node without rows; the difference of two infinities would be NaN


@helper
def _find_leaf_ranges(risk_sets: RiskSets, time_indices: Array) -> Array:
    """Return the half-open range of leaves at which each row is at risk, as rows × 2."""
    time_count = len(risk_sets.steps)
    leaf_ranges = np.zeros((len(risk_sets.last), 2), np.int64)
    next_leaves = np.empty(time_count, np.int64)
    sentinels = np.empty(time_count, np.int64)
    leaf_count = 0
    for time_index in range(time_count):
        leaf_count += leaf_count < len(time_indices) and time_indices[leaf_count] == time_index
        next_leaves[time_index] = len(time_indices) + leaf_count
        sentinels[time_index] = (
            sentinels[time_index - 1] if risk_sets.steps[time_index] else time_index
        )
    for i in range(len(leaf_ranges)):
        if risk_sets.weights[i] > 0:
            leaf_ranges[i, 0] = (
                next_leaves[risk_sets.before[i]]
                if len(risk_sets.before)
                else next_leaves[sentinels[risk_sets.last[i]]]
            )
            leaf_ranges[i, 1] = next_leaves[risk_sets.last[i]]
    return leaf_ranges


@helper
def _find_covering_nodes(start: int, stop: int, nodes: Array) -> int:
    """Write the nodes that partition the leaves [`start`, `stop`) to `nodes`; return the count."""
    node_count = 0
    while start < stop:
        if start % 2:
            nodes[node_count] = start
            node_count += 1
        if stop % 2:
            nodes[node_count] = stop - 1
            node_count += 1
        start, stop = (start + 1) // 2, stop // 2
    return node_count


@kernel
def add_ill_conditioned_terms(
    risk_sets: RiskSets,
    time_indices: Array,
    eta: Array,
    design: Array,
    terms: Array,
    sums: Array,
    expected: Array,
) -> float:
    """Add the contributions of the ill-conditioned risk sets, and return their Σ w log D.

    `time_indices` lists these risk sets in ascending order, and `design` is columns × rows. Their
    entries of `terms` and `sums` (2 × columns × time indices: R_x, then E_x) are overwritten, and
    their expected events are added to `expected`. `terms[HAZARD]` is converted to the scale of
    `eta`; the other entries stay on the scale of their own risk set.
    """
    p, n = design.shape
    leaf_count = len(time_indices)
    leaf_ranges = _find_leaf_ranges(risk_sets, time_indices)
    nodes = np.empty(128, np.int64)
    log_scales = np.full(2 * leaf_count, _EMPTY_LOG_SCALE)
    for i in range(n):
        for k in range(_find_covering_nodes(leaf_ranges[i, 0], leaf_ranges[i, 1], nodes)):
            log_scales[nodes[k]] = max(log_scales[nodes[k]], eta[i])
    for node in range(2, 2 * leaf_count):
        log_scales[node] = max(log_scales[node], log_scales[node // 2])

    # Column j < p sums risk × design[j], and column p sums the risk.
    risk_sums = np.zeros((2 * leaf_count, p + 1))
    tied_sums = np.zeros((2 * leaf_count, p + 1))
    event_risk = np.zeros(n)
    for i in range(n):
        last_leaf = leaf_ranges[i, 1] - 1
        if (
            risk_sets.deaths[i] > 0
            and last_leaf >= leaf_count
            and time_indices[last_leaf - leaf_count] == risk_sets.last[i]
        ):
            event_risk[i] = risk_sets.weights[i] * math.exp(eta[i] - log_scales[last_leaf])
            for j in range(p + 1):
                tied_sums[last_leaf, j] += event_risk[i] * (design[j, i] if j < p else 1.0)
        for k in range(_find_covering_nodes(leaf_ranges[i, 0], leaf_ranges[i, 1], nodes)):
            risk = risk_sets.weights[i] * math.exp(eta[i] - log_scales[nodes[k]])
            for j in range(p + 1):
                risk_sums[nodes[k], j] += risk * (design[j, i] if j < p else 1.0)
    for node in range(2, 2 * leaf_count):
        scale_ratio = math.exp(log_scales[node // 2] - log_scales[node])
        for j in range(p + 1):
            risk_sums[node, j] += scale_ratio * risk_sums[node // 2, j]

    log_sum = 0.0
    hazards = np.zeros(2 * leaf_count)
    for leaf in range(leaf_count, 2 * leaf_count):
        time_index = time_indices[leaf - leaf_count]
        term_count, event_weight = risk_sets.steps[time_index], risk_sets.slot_deaths[time_index]
        log_sum += fill_efron_terms(
            terms, time_index, term_count, event_weight, risk_sums[leaf, p], tied_sums[leaf, p]
        )
        log_sum += log_scales[leaf] * event_weight
        for j in range(p):
            sums[0, j, time_index], sums[1, j, time_index] = risk_sums[leaf, j], tied_sums[leaf, j]
        hazards[leaf] = terms[HAZARD, time_index]
        terms[HAZARD, time_index] *= math.exp(min(-log_scales[leaf], 600.0))
    for node in range(2 * leaf_count - 1, 1, -1):
        hazards[node // 2] += hazards[node] * math.exp(log_scales[node // 2] - log_scales[node])
    for i in range(n):
        for k in range(_find_covering_nodes(leaf_ranges[i, 0], leaf_ranges[i, 1], nodes)):
            expected[i] += (
                risk_sets.weights[i] * math.exp(eta[i] - log_scales[nodes[k]]) * hazards[nodes[k]]
            )
        if event_risk[i]:
            expected[i] -= event_risk[i] * terms[TIED_HAZARD, risk_sets.last[i]]
    return log_sum
