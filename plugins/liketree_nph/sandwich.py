"""Sandwich variances, and the Rao–Scott scale that makes a pseudo-likelihood ratio chi-square.

`compute_score_residuals(data, design, coef, out)` fills `out`, of shape (column_count + 1,
row_count), with each row's contribution to the score times the square root of its frequency. The
last row of `out` is the score in each row's linear predictor η. The function returns the *trace* of
the information in η.

`design` has shape (column_count, row_count) throughout.
"""

import math

import numpy as np

from liketree.numerics import Array, Stop, by_type, flatness, invert, kernel, lanes
from liketree_cox import climb as maximize_cox_loglik
from liketree_cox import objective as evaluate_cox_objective
from liketree_nph.pair_likelihood import (
    compute_pair_residuals,
    evaluate_pair_objective,
    maximize_pair_loglik,
)
from liketree_nph.pairs import ComparablePairs, ConcordanceRows, build_comparable_pairs
from liketree_nph.weighted_risk_sets import (
    WeightedCoxRows,
    build_weighted_risk_sets,
    compute_cox_residuals,
)
from liketree_survival import RiskSets

type ModelData = RiskSets | ComparablePairs

# Each of these dispatches on the type of its first argument, in Python and in compiled code.
build_model_data = by_type(
    {WeightedCoxRows: build_weighted_risk_sets, ConcordanceRows: build_comparable_pairs}
)
evaluate_objective = by_type(
    {RiskSets: evaluate_cox_objective, ComparablePairs: evaluate_pair_objective}
)
maximize_loglik = by_type({RiskSets: maximize_cox_loglik, ComparablePairs: maximize_pair_loglik})
compute_score_residuals = by_type(
    {RiskSets: compute_cox_residuals, ComparablePairs: compute_pair_residuals}
)


@kernel
def compute_minimum_scale(data: ModelData, design: Array, coef: Array) -> float:
    """Return the expected Rao–Scott scale of a noise column added to the fit at `coef`.

    This is the lower limit for the scale of every split. Without it, the sandwich variance would be
    far too small for a small child that lacks the heavily weighted events, and zero for a divergent
    coefficient.
    """
    residuals = np.empty((len(coef) + 1, design.shape[1]))
    trace = compute_score_residuals(data, design, coef, residuals)
    scale = lanes.dot(residuals[-1], residuals[-1]) / trace
    return scale if trace > 1e-6 and scale > 1e-6 else 1.0


@kernel
def compute_robust_covariance(
    data: ModelData, design: Array, coef: Array, ldl_factor: Array, cov: Array
) -> float:
    """Fill `cov` with the sandwich covariance of the last `len(cov)` coefficients.

    `ldl_factor` is the LDL′ factorization of the information at `coef`. The robust variance of a
    divergent coefficient is near zero, so its model-based variance is added: the core detects
    divergence by a large variance.

    Returns the Rao–Scott scale of these coefficients, which is the mean ratio of robust to
    model-based variance.
    """
    p, n = design.shape
    tested_count = len(cov)
    residuals = np.empty((p + 1, n))
    trace = compute_score_residuals(data, design, coef, residuals)
    singularity_tolerance = flatness(20 * trace)  # at least the solver's tolerance

    # Forward substitution: adjust each column's residuals for the preceding columns.
    ratio_sum = ratio_count = 0.0
    for j in range(p):
        for k in range(j):
            for i in range(n):
                residuals[j, i] -= ldl_factor[j, k] * residuals[k, i]
        if j >= p - tested_count and ldl_factor[j, j] > 10 * singularity_tolerance:
            ratio_sum += lanes.dot(residuals[j], residuals[j]) / ldl_factor[j, j]
            ratio_count += 1

    # Back substitution: `residuals[j]` becomes each row's influence on coefficient j.
    invert(ldl_factor, cov)
    for j in range(p - 1, p - tested_count - 1, -1):
        for i in range(n):
            residuals[j, i] *= (
                1 / ldl_factor[j, j] if ldl_factor[j, j] > 10 * singularity_tolerance else 0.0
            )
        cov_index = j - p + tested_count
        model_variance = cov[cov_index, cov_index]
        for k in range(j + 1, p):
            for i in range(n):
                residuals[j, i] -= ldl_factor[k, j] * residuals[k, i]
        for k in range(j, p):
            covariance = lanes.dot(residuals[j], residuals[k])
            cov[cov_index, k - p + tested_count] = cov[k - p + tested_count, cov_index] = covariance
        minimum_ratio = 0.01 if model_variance > 100 else 1e-6
        is_degenerate = cov[cov_index, cov_index] < model_variance * minimum_ratio
        cov[cov_index, cov_index] += model_variance if is_degenerate else 0.0
    return ratio_sum / max(ratio_count, 1.0)


@kernel
def compute_scale(data: ModelData, design: Array, coef: Array, tested_count: int) -> float:
    """Return the Rao–Scott scale of the last `tested_count` coefficients at `coef`.

    `coef` is padded with zeros to the number of columns.
    """
    column_count = len(design)
    padded_coef = np.zeros(column_count)
    ldl_factor = np.empty((column_count, column_count))
    for j in range(len(coef)):
        padded_coef[j] = coef[j]
    # With an infinite tolerance, the solver factorizes the information and takes no step.
    maximize_loglik(data, design, padded_coef, ldl_factor, Stop(math.inf, -math.inf, math.inf))
    cov = np.empty((tested_count, tested_count))
    return compute_robust_covariance(data, design, padded_coef, ldl_factor, cov)
