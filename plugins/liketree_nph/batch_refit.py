"""Compiled loops over split candidates and screened columns, with robust statistics."""

from typing import Any

from liketree.numerics import (
    Array,
    Batch,
    helper,
    kernel,
    narrow_each,
    refit_each_then,
    screen_each,
)
from liketree_nph.pairs import ConcordanceRows
from liketree_nph.sandwich import (
    ModelData,
    build_model_data,
    compute_minimum_scale,
    compute_robust_covariance,
    compute_scale,
    maximize_loglik,
)
from liketree_nph.weighted_risk_sets import WeightedCoxRows


@helper
def _rescale_statistics(
    minimum_scale: float, data: ModelData, fits: Any, requested: Any, out: Any, k: int
) -> None:
    """Divide the statistics of candidate `k` by their Rao–Scott scales, and make `cov` robust.

    The scale is evaluated at the alternative fit for `lrt`, and at the null fit for `score`.
    """
    design, null_coef, alternative_coef, ldl_factor = fits
    lrt, score, _, cov = out
    needs_lrt, needs_score, needs_coef = requested
    if needs_lrt or needs_coef:
        lrt_scale = compute_robust_covariance(data, design, alternative_coef, ldl_factor, cov[k])
        lrt[k] /= max(minimum_scale, lrt_scale)
    if needs_score:
        score[k] /= max(minimum_scale, compute_scale(data, design, null_coef, len(cov[k])))


@kernel
def refit_candidates(
    data: ModelData, batch: Batch, requested: tuple[bool, bool, bool], out: Any
) -> None:
    """Fill `out` as `refit_each` does, with rescaled statistics and robust covariances."""
    minimum_scale = compute_minimum_scale(data, batch.design, batch.coef)
    refit_each_then(
        maximize_loglik, _rescale_statistics, minimum_scale, data, batch, requested, out
    )


@kernel
def tighten_bounds(data: ModelData, batch: Batch, lower_bound: float, gains: Array) -> float:
    """Tighten the bounds `gains` on the unscaled likelihood ratio with `narrow_each`."""
    return narrow_each(maximize_loglik, data, batch, lower_bound, gains)


@kernel
def screen_columns(
    rows: WeightedCoxRows | ConcordanceRows, design: Array, columns: Array, out: Any
) -> None:
    """Fill `out` with the robust statistics of each of `columns` when it is added to `design`."""
    screen_each(build_model_data, maximize_loglik, refit_candidates, rows, design, columns, out)
