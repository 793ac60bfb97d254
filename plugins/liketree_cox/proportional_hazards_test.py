"""The Grambsch–Therneau test of proportional hazards.

This is the score test for adding x·g(t) to the fitted model, where the time transform g is one
minus the left-continuous Kaplan–Meier estimate. The required scores and information blocks are the
model's derivatives with each event weighted by 1, g and g².
"""

import numpy as np

from liketree.numerics import Array, standardise, whiten
from liketree_cox.partial_likelihood import compute_derivatives
from liketree_survival import Outcome, RiskSets

# Relative to the total event weight. Less information than this comes from rounding error or from
# a divergent coefficient.
_SINGULARITY_TOLERANCE = 1e-9


def compute_proportional_hazards_tests(
    outcome: Outcome, risk_sets: RiskSets, design: Array, coef: Array, terms: list[list[int]]
) -> list[tuple[float, int]]:
    """Return the chi-square statistic and degrees of freedom of each term; 0 and 0 if untestable.

    Each element of `terms` lists the indices of one term's columns in `design`.
    """
    columns, scale = standardise(design)
    # Adding a constant leaves the test unchanged and keeps every event weight positive.
    time_transform = 1 + _estimate_failure_probability(outcome, risk_sets.times)

    def compute_weighted_derivatives(power: int) -> tuple[Array, Array]:
        factors = time_transform**power
        weighted_risk_sets = risk_sets._replace(
            deaths=risk_sets.deaths * factors[risk_sets.last],
            slot_deaths=risk_sets.slot_deaths * factors,
        )
        return compute_derivatives(weighted_risk_sets, columns, coef * scale)[1:]

    null_score, null_information = compute_weighted_derivatives(0)
    added_score, cross_information = compute_weighted_derivatives(1)
    _, added_information = compute_weighted_derivatives(2)

    tolerance = _SINGULARITY_TOLERANCE * risk_sets.deaths.sum()
    null_whitening = _compute_whitening_matrix(null_information, tolerance)
    whitened_cross = null_whitening @ cross_information
    efficient_score = added_score - whitened_cross.T @ null_whitening @ null_score
    efficient_information = added_information - whitened_cross.T @ whitened_cross

    results = []
    for term in terms:
        whitening = _compute_whitening_matrix(efficient_information[np.ix_(term, term)], tolerance)
        whitened_score = whitening @ efficient_score[term]
        results.append((float(whitened_score @ whitened_score), len(whitened_score)))
    return results


def _compute_whitening_matrix(information: Array, tolerance: float) -> Array:
    """Return a whitening matrix with one row per nonsingular direction of `information`."""
    whitening = np.empty_like(information)
    whiten(information, tolerance, whitening)
    return whitening[whitening.diagonal() > 0]


def _estimate_failure_probability(outcome: Outcome, times: Array) -> Array:
    """Estimate P(T < t) at `times` by Kaplan–Meier, ignoring weights and strata as R does."""
    exit_times = np.sort(outcome["time"])
    entry_times = np.sort(outcome.get("entry", np.empty(0)))
    event_times, event_counts = np.unique(outcome["time"][outcome["event"] > 0], return_counts=True)
    at_risk_counts = len(exit_times) - exit_times.searchsorted(event_times)
    at_risk_counts -= len(entry_times) - entry_times.searchsorted(event_times)
    survival = np.append(1.0, np.cumprod(1 - event_counts / at_risk_counts))
    return 1 - survival[event_times.searchsorted(times)]
