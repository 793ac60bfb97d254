"""Least squares with absorbed stratum intercepts."""

import numpy as np
import pytest

from liketree.numerics import LeastSquares, Ordering, Subsets
from liketree.numerics.stratified_least_squares import StratifiedLeastSquares


@pytest.mark.parametrize("block_type", [Ordering, Subsets])
@pytest.mark.parametrize("seed", range(12))
def test_stratified_least_squares_matches_explicit_stratum_dummies(seed, block_type):
    rng = np.random.default_rng(seed)
    row_count = 150
    strata = 3 * rng.integers([1, 4, 50][seed % 3], size=row_count)  # non-consecutive indices
    groups = rng.integers(1 + seed // 4, size=row_count)
    weights = rng.choice([0.5, 1, 3], row_count) if seed % 2 else None
    design = rng.normal(size=(row_count, seed % 4))
    if block_type is Ordering:  # only cut points between strata are constant within strata
        rows = strata.argsort().astype(np.uint32)
        block = Ordering(rows, np.arange(5, row_count - 5, dtype=np.uint32))
    else:
        stratum_masks = rng.random((strata.max() + 1, 35)) < 0.5
        block = Subsets.from_mask(
            np.hstack([stratum_masks[strata], rng.random((row_count, 35)) < 0.3])
        )
    dummies = strata[:, None] == np.unique(strata)[1:]
    responses = rng.normal(size=(row_count, 3))

    def project_responses(least_squares):
        projection = least_squares.project(block)
        residuals = least_squares.residuals(responses)
        return projection.kept, projection.coordinates(least_squares.features(residuals))

    actual = project_responses(StratifiedLeastSquares(design, groups, weights, strata))
    expected = project_responses(LeastSquares(np.hstack([design, dummies]), groups, weights))
    np.testing.assert_array_equal(actual[0], expected[0])
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-8)
