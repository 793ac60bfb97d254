"""The one-versus-rest effects that order the levels of a high-cardinality factor."""

import numpy as np

from liketree.model.statistics.base import create_statistic
from liketree.numerics import Array, Subsets
from liketree.search.candidates import HighCardinalityFactor
from liketree.search.node_model import NodeModel

# A divergent coefficient is treated as infinite above either of these limits.
_MAX_FINITE_COEF = 5.0
_MAX_FINITE_Z = 3.5  # in median standard errors of the other levels


def estimate_level_effects(model: NodeModel, factor: HighCardinalityFactor) -> Array:
    """Return each level's signed effect against the rest, with shape (levels, tested terms).

    The scale is arbitrary. A divergent effect is ±infinity, and an aliased one is 0.
    """
    one_vs_rest = factor.build_one_vs_rest_candidates()
    if model.base_fit.coef is None or model.base_fit.cov is None:
        return _estimate_effects_from_lrt(model, one_vs_rest)[:, None]
    refits = model.refit_block(one_vs_rest, ["coef"])
    coef = np.nan_to_num(refits.coef)
    variance = np.where(coef == 0, 0.0, np.einsum("kaa->ka", refits.cov))
    is_divergent = model.context.divergence.find_divergent_coefficients(variance)

    # A flat likelihood also gives a huge variance, but leaves the coefficient near its starting
    # value, where its sign is uninformative.
    regular_variances = variance[~is_divergent & (variance > 0)]
    threshold = _MAX_FINITE_COEF
    if len(regular_variances):
        threshold = min(threshold, _MAX_FINITE_Z * np.sqrt(np.median(regular_variances)))
    divergent_coef = np.where(np.abs(coef) > threshold, np.copysign(np.inf, coef), 0.0)
    coef = np.where(is_divergent, divergent_coef, coef)

    # Equal effects must not be ordered by rounding error.
    scale = np.abs(coef[~is_divergent]).max(initial=0.0) or 1.0
    return np.round(coef / scale, 6)


def _estimate_effects_from_lrt(model: NodeModel, one_vs_rest: Subsets) -> Array:
    """Return signed level effects for a likelihood that reports no coefficients.

    A statistic is approximately u²/v, where the score u is additive over levels and its variance v
    is proportional to q(1 − q) for a fraction q of the rows. With r the level of highest statistic,
    level k's effect uₖ/vₖ is proportional to ((uₖ + uᵣ)² − uₖ² − uᵣ²) / vₖ.
    """

    def compute_squared_scores(indicators: Array) -> tuple[Array, Array]:
        fraction = indicators.mean(axis=0)
        variance = fraction * (1 - fraction)
        lrt = model.compute_statistics(Subsets.from_mask(indicators), create_statistic("lrt"))
        return np.nan_to_num(lrt) * variance, variance

    indicators = one_vs_rest.members()
    squared_scores, variance = compute_squared_scores(indicators)
    reference = int(np.argmax(squared_scores / variance))
    merged_indicators = np.maximum(indicators, indicators[:, [reference]])
    merged_squared_scores, _ = compute_squared_scores(merged_indicators)
    merged_squared_scores[reference] = 4 * squared_scores[reference]
    return (merged_squared_scores - squared_scores - squared_scores[reference]) / variance
