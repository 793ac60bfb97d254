"""Kernels against NumPy, at sizes around the SIMD width, the word size and the chunk sizes."""

import numpy as np
import pytest

from liketree.data.bitset_variables import BitsetVariables
from liketree.numerics import Ordering, Subsets, add_gram, linear_predictor

BOUNDARY_SIZES = [1, 7, 8, 9, 63, 64, 65, 130, 600]


@pytest.mark.parametrize("row_count", BOUNDARY_SIZES)
@pytest.mark.parametrize("column_count", [1, 2, 5])
def test_gram_and_linear_predictor_match_numpy_for_any_row_count(row_count, column_count):
    rng = np.random.default_rng(row_count)
    columns = rng.random((column_count, row_count)) + 1
    weights = rng.random(row_count)
    coef = rng.random(column_count)

    actual_gram = np.zeros((column_count, column_count))
    add_gram(columns, weights, -1.0, actual_gram)
    np.testing.assert_allclose(actual_gram, -np.tril(columns * weights @ columns.T))

    padded_output = np.zeros(row_count + 8)  # the padding detects stores beyond the last row
    output = padded_output[:row_count]
    actual_range = linear_predictor(columns, coef, output)
    np.testing.assert_allclose(padded_output, np.append(coef @ columns, np.zeros(8)))
    assert actual_range == (output.min(), output.max())


@pytest.mark.parametrize("candidate_count", [*BOUNDARY_SIZES, 2100])
@pytest.mark.parametrize("feature_count", [1, 3, 8, 11])
def test_block_sums_and_counts_match_indicator_matrix_product(candidate_count, feature_count):
    rng = np.random.default_rng([candidate_count, feature_count])
    row_count = candidate_count + 70
    features = rng.normal(size=(row_count, feature_count))
    features[::3] = 0
    right_mask = rng.random((row_count, candidate_count)) < 0.4
    row_order = rng.permutation(row_count)
    sizes = np.sort(rng.choice(row_count, candidate_count, replace=False))
    resampled_rows = rng.integers(row_count // 4, size=row_count).astype(np.uint32)
    subsets = Subsets.from_bitsets(Subsets.from_mask(right_mask).sets, resampled_rows)
    ordering = Ordering(row_order.astype(np.uint32), sizes.astype(np.uint32))
    for block, expected in [
        (subsets, right_mask[resampled_rows]),
        (ordering, row_order.argsort()[:, None] < sizes),
    ]:
        np.testing.assert_array_equal(block.members(), expected)
        np.testing.assert_array_equal(block.get_right_mask(candidate_count - 1), expected[:, -1])
        np.testing.assert_allclose(block.sums(features), expected.T @ features, atol=1e-12)
    flags = np.ascontiguousarray(features.T > 0)
    expected_counts = right_mask[resampled_rows].T @ flags.T.astype(int)
    np.testing.assert_array_equal(subsets.count_flags(flags), expected_counts)


@pytest.mark.parametrize("row_count", BOUNDARY_SIZES)
def test_bitset_variables_round_trip_low_cardinality_columns(row_count):
    rng = np.random.default_rng(row_count)
    columns = np.array(
        [
            rng.choice([*rng.normal(size=level_count), np.nan], row_count)
            for level_count in range(14)
        ]
    )
    rows = rng.permutation(row_count).astype(np.uint32)
    bitsets = BitsetVariables.from_columns(np.arange(14), columns, rows)
    expected_indices = [
        index for index, column in enumerate(columns) if len(set(column[~np.isnan(column)])) <= 10
    ]
    assert bitsets.variable_indices.tolist() == expected_indices
    for index in expected_indices:
        np.testing.assert_array_equal(
            bitsets.decode_column(index, rows), columns[index, rows][rows]
        )
