"""False discovery rates of multiple tests."""

import numpy as np

from liketree.numerics import Array


def compute_false_discovery_rates(p_values: Array) -> Array:
    """Return Benjamini–Hochberg adjusted p-values. A NaN stays NaN and does not count as a test."""
    # `scipy.stats.false_discovery_control` would require the slow import of `scipy.stats`.
    test_count = np.count_nonzero(~np.isnan(p_values))
    descending_order = p_values.argsort()[:test_count][::-1]
    ranks = np.arange(test_count, 0, -1)
    rates = np.full(len(p_values), np.nan)
    rates[descending_order] = np.minimum.accumulate(p_values[descending_order] * test_count / ranks)
    return rates
