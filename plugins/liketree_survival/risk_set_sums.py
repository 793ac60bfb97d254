"""Cumulative sums over the rows of each risk set, and over the risk sets of each row."""

import numpy as np

from liketree.numerics import Array, helper, kernel
from liketree_survival.risk_sets import RiskSets


@kernel
def sum_over_risk_sets(
    risk_sets: RiskSets, risk: Array, columns: Array, risk_sums: Array, tied_sums: Array
) -> None:
    """Compute Σ_i risk[i] × columns[j, i] for each column j and time index.

    Args:
        risk_sets: Risk sets of the rows.
        risk: Multiplier of each row.
        columns: Values to sum, columns × rows.
        risk_sums: Output, columns × time indices: the sums over the rows at risk.
        tied_sums: Output, columns × time indices: the sums over the event rows. Only the time
            indices in `risk_sets.tied_slots` are written.
    """
    p = len(columns)
    # Four independent cumulative sums take no longer than one.
    for j0 in range(0, p, 4):
        j1, j2, j3 = min(j0 + 1, p - 1), min(j0 + 2, p - 1), min(j0 + 3, p - 1)
        sum0 = sum1 = sum2 = sum3 = 0.0
        for endpoint in range(len(risk_sets.signs)):
            i, time_index = risk_sets.point_rows[endpoint], risk_sets.point_slots[endpoint]
            carry = abs(risk_sets.signs[endpoint])  # 0 at a sentinel, which resets the sums
            signed_risk = risk_sets.signs[endpoint] * risk[i]
            risk_sums[j0, time_index] = sum0 = sum0 * carry + signed_risk * columns[j0, i]
            risk_sums[j1, time_index] = sum1 = sum1 * carry + signed_risk * columns[j1, i]
            risk_sums[j2, time_index] = sum2 = sum2 * carry + signed_risk * columns[j2, i]
            risk_sums[j3, time_index] = sum3 = sum3 * carry + signed_risk * columns[j3, i]
    for j in range(p):
        start = 0
        for time_index in risk_sets.tied_slots:
            tied_sum = 0.0
            for position in range(start, start + risk_sets.steps[time_index]):
                i = risk_sets.tied_rows[position]
                tied_sum += risk[i] * columns[j, i]
            tied_sums[j, time_index], start = tied_sum, start + risk_sets.steps[time_index]


@helper
def sum_over_time_at_risk(
    risk_sets: RiskSets, increments: Array, tie_corrections: Array, out: Array
) -> None:
    """Sum `increments` over the time indices at which each row is at risk.

    Args:
        risk_sets: Risk sets of the rows.
        increments: Value at each time index.
        tie_corrections: Value at each time index, subtracted for the tied events at that index.
        out: Output, one sum per row.
    """
    cumulative = np.empty(len(increments))
    total = 0.0
    for time_index in range(len(increments)):
        total = total + increments[time_index] if risk_sets.steps[time_index] else 0.0
        cumulative[time_index] = total
    for i in range(len(out)):
        out[i] = cumulative[risk_sets.last[i]]
    for i in range(len(risk_sets.before)):
        out[i] -= cumulative[risk_sets.before[i]]
    for i in risk_sets.tied_rows:
        out[i] -= tie_corrections[risk_sets.last[i]]
