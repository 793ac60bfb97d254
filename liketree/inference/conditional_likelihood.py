"""Conditional maximum likelihood estimates of effects, given that their splits were selected.

A split's standardized difference Z is N(μ, 1), and is observed only if |Z| ≥ c, where c² is the
split's critical value. Up to a constant, its conditional log-likelihood is

    ℓ(μ) = Z·μ − μ²/2 − log P(μ),   with the selection probability P(μ) = Φ(μ − c) + Φ(−μ − c).

An effect is a linear combination of its ancestor splits' μ and an independent normal residual.
Because ℓ is concave, the effect's profile likelihood is traced by a Lagrange multiplier t: the
maximum of ℓ(μ) + t·μ is the estimate for the tilted observation Z + t. Estimates and confidence
limits are therefore interpolated on a grid of tilts, without iterative optimization.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from liketree.inference.contrasts import Effect
from liketree.inference.selection_thresholds import SelectionThreshold
from liketree.numerics import Array

_NEGLIGIBLE_BIAS_Z = 7.0  # this many standard errors above c, P(μ) is effectively 1
_UNIT_MEAN_GRID = np.linspace(0, 1, 400) ** 2
_TILT_GRID = np.append(0, np.geomspace(0.5, 500, 400))


@dataclass(frozen=True)
class SelectionBiasTerm:
    """One ancestor split's contribution to an effect, which is `weight` · `difference`.

    Attributes:
        threshold: The split's statistic G and critical value c².
        weight: The coefficient of `difference` in the effect.
        difference: The estimated difference D between the split's children.
        variance: The variance of `difference`.
    """

    threshold: SelectionThreshold
    weight: float
    difference: float
    variance: float

    def compute_z_values(self) -> tuple[float, float]:
        """Return |Z| and the critical value of |Z|, given the split's other contrasts.

        With one degree of freedom, Z² = G. With more, Z² = min(G, D² / variance), and the squared
        critical value is max(0, c² − (G − Z²)).
        """
        threshold = self.threshold
        z_squared = threshold.statistic
        if threshold.df != 1:
            z_squared = min(z_squared, self.difference**2 / self.variance)
        critical_z_squared = max(0.0, threshold.critical_value - (threshold.statistic - z_squared))
        return z_squared**0.5, critical_z_squared**0.5

    @property
    def has_bias(self) -> bool:
        """Whether |Z| is close enough to a positive critical value for selection to bias it."""
        observed_z, critical_z = self.compute_z_values() if self.variance > 0 else (0, 0)
        return critical_z > 0 and observed_z < critical_z + _NEGLIGIBLE_BIAS_Z


class _SplitProfile(NamedTuple):
    """One split's conditional likelihood along a grid of tilts.

    Attributes:
        shrinkage_factor: μ̂ / Z, for the conditional estimate μ̂.
        mean_shifts: μ − μ̂ at each tilt, in standard errors of the split's difference.
        deviances: 2(ℓ(μ̂) − ℓ(μ)) at each tilt.
    """

    shrinkage_factor: float
    mean_shifts: Array
    deviances: Array


def correct_effect(effect: Effect, bias_terms: Sequence[SelectionBiasTerm]) -> Effect:
    """Return `effect` with its conditional estimate and profile likelihood confidence interval.

    The estimate is coef − Σ weight · D · (1 − μ̂/Z) over `bias_terms`, which are treated as
    independent. At each limit, the root deviance equals the uncorrected interval's critical value.
    """
    if effect.coef is None or effect.se is None or effect.half_width is None:
        return replace(effect, correction="conditional")
    terms = [term for term in bias_terms if term.has_bias]
    if not (terms and effect.se):
        interval = effect.uncorrected_interval
        return replace(effect, correction="conditional", corrected_interval=interval)

    # Loadings and shifts are in standard errors of the effect. The terms cannot explain more than
    # all of its variance, so the norm of the loadings is capped at 1.
    loadings = np.array(
        [term.weight * math.copysign(term.variance**0.5, term.difference) for term in terms]
    )
    loadings /= max(effect.se, float(np.linalg.norm(loadings)))
    residual_variance = max(0.0, 1 - float(loadings @ loadings))

    tilts = np.stack([-_TILT_GRID, _TILT_GRID])  # toward the lower and the upper limit
    effect_shifts = tilts * residual_variance
    deviances = tilts * effect_shifts
    estimate = effect.coef
    for term, loading in zip(terms, loadings.tolist(), strict=True):
        profile = _compute_split_profile(term, tilts * loading)
        estimate -= term.weight * term.difference * (1 - profile.shrinkage_factor)
        effect_shifts += loading * profile.mean_shifts
        deviances += profile.deviances

    root_deviances = np.sqrt(np.maximum.accumulate(np.maximum(deviances, 0), axis=1))
    critical_value = effect.half_width / effect.se
    lower, upper = (
        estimate + effect.se * float(np.interp(critical_value, roots, shifts))
        for roots, shifts in zip(root_deviances, effect_shifts, strict=True)
    )
    return replace(effect, correction="conditional", corrected_interval=(estimate, lower, upper))


def _compute_split_profile(term: SelectionBiasTerm, tilts: Array) -> _SplitProfile:
    """Maximize ℓ(μ) + t·μ for each t in `tilts`, a 2 × grid array whose first column is 0.

    The maximum solves μ + b(μ) = Z + t, where b(μ) = [φ(μ − c) − φ(μ + c)] / P(μ) is the bias of a
    selected Z. Since b is odd and P is even, both are tabulated for μ ≥ 0 only.
    """
    observed_z, critical_z = term.compute_z_values()
    mean_grid = (critical_z + _NEGLIGIBLE_BIAS_Z) * _UNIT_MEAN_GRID
    log_probabilities = np.logaddexp(
        log_ndtr(mean_grid - critical_z), log_ndtr(-mean_grid - critical_z)
    )
    upper_density = np.exp(-((mean_grid - critical_z) ** 2) / 2 - log_probabilities)
    lower_density = np.exp(-((mean_grid + critical_z) ** 2) / 2 - log_probabilities)
    bias = (upper_density - lower_density) / math.sqrt(2 * math.pi)

    tilted_z = observed_z + tilts
    means = tilted_z - np.sign(tilted_z) * np.interp(np.abs(tilted_z), mean_grid + bias, bias)
    log_selection_probability = np.interp(np.abs(means), mean_grid, log_probabilities)
    loglik = observed_z * means - means**2 / 2 - log_selection_probability
    estimated_mean, max_loglik = means[0, 0], loglik[0, 0]

    # Z is not the Wald z of the difference, yet near c, μ = 0 must give a difference of exactly 0.
    # The scale is therefore their ratio at c, and tends to 1 as the bias becomes negligible.
    wald_z = abs(term.difference) / term.variance**0.5
    scale = (wald_z / observed_z) ** (1 - (observed_z - critical_z) / _NEGLIGIBLE_BIAS_Z)
    return _SplitProfile(
        shrinkage_factor=float(estimated_mean / observed_z),
        mean_shifts=scale * (means - estimated_mean),
        deviances=2 * (max_loglik - loglik),
    )
