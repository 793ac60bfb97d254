"""The geometric likelihood with compiled derivatives for the exact split search."""

import math

from liketree.numerics import Formulas, Rows
from liketree_geometric.complete import GeometricHooks
from liketree_glm import Family


def compute_derivatives(rows: Rows) -> None:
    """Write each row's log-likelihood, score and information into `rows`."""
    for i in range(len(rows.loglik)):
        attempt_count = rows.outcome[0, i]
        event = rows.outcome[1, i]
        log_odds = rows.linear[0, i]
        probability = 1 / (1 + math.exp(-log_odds))
        rows.loglik[i] = event * log_odds - attempt_count * math.log1p(math.exp(log_odds))
        rows.score[0, i] = event - attempt_count * probability
        rows.information[0, 0, i] = attempt_count * probability * (1 - probability)
    # The log information changes by at most 1 per unit of log odds.
    rows.steepness[0] = 1.0


class FastGeometric(GeometricHooks, Family):
    """Attempts until a first success, with right censoring."""

    formulas = Formulas(compute_derivatives)
