"""Accuracy of the SIMD exponential and logarithm."""

import numpy as np

from liketree.numerics import kernel, lanes


@kernel
def fill_exp_and_log(x, out):
    """Fill `out[0]` with exp(x), and `out[1]` with log(exp(x))."""
    for i in range(0, len(x), lanes.LANES):
        lanes.store(out, (0, i), lanes.exp(lanes.load(x, (i,))))
        lanes.store(out, (1, i), lanes.log(lanes.load(out, (0, i))))


def test_exp_and_log_match_numpy_to_rounding_error():
    x = np.append(np.linspace(-700, 700, 20_001), np.random.default_rng(0).normal(size=5000))
    actual = np.empty((2, len(x)))
    fill_exp_and_log(x, actual)
    assert (np.abs(actual[0] / np.exp(x) - 1) < 2e-16 * (2 + np.abs(x))).all()
    np.testing.assert_allclose(actual[1], np.log(actual[0]), rtol=1e-15)


def test_exp_saturates_and_propagates_nan():
    actual = np.empty((2, 5))
    fill_exp_and_log(np.array([-np.inf, -800, 800, np.inf, np.nan]), actual)
    np.testing.assert_array_equal(actual[0], [0, 0, np.inf, np.inf, np.nan])
    assert np.isnan(actual[1, 4])
