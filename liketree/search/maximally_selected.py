"""Approximate null distributions of a variable's maximally selected chi-square statistic.

Each is tabulated at `STATISTIC_GRID`. docs/methods.md gives the formulas under "Fair ranking".
"""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from scipy.special import chdtrc, ndtr

from liketree.data.bitset_variables import MAX_BITSET_CARDINALITY
from liketree.data.dataset import Dataset
from liketree.numerics import Array, Block, Ordering

STATISTIC_GRID = np.geomspace(0.02, 1000, 48)  # p-values underflow above its end
_DISTANCE_GRID = np.geomspace(1e-9, 30, 140)  # between the positions of adjacent cut points
_POSITION_RANGE = 64.0  # exceeds the distance between any two cut points
_MAX_LOG2_PARTITION_COUNT = 900  # prevents overflow
_REPLICATE_COUNT = 4096
# The sorted replicates are averaged in bins, which are narrowest in the far tail.
_BIN_EDGES = np.union1d(
    np.geomspace(1, _REPLICATE_COUNT, 24).astype(int),
    np.linspace(0, _REPLICATE_COUNT, 17).astype(int),
)


def compute_p_values(
    dataset: Dataset,
    variable_indices: Array,
    blocks: Sequence[Block],
    table_rows: Array,
    df: int,
    min_leaf: int,
) -> Array:
    """Return P(maximally selected statistic ≥ x), variables × values x of `STATISTIC_GRID`.

    Args:
        dataset: The node's rows and split variables.
        variable_indices: The ascending indices of the variables with several candidates.
        blocks: The admissible candidates of all variables.
        table_rows: For each candidate in `blocks`, 1 + the index of its variable in
            `variable_indices`, or 0 if it is its variable's only candidate.
        df: The degrees of freedom of one candidate's statistic.
        min_leaf: The minimum number of rows in a child.
    """
    variables = dataset.variables
    is_unordered = variables.is_unordered[variable_indices]
    candidate_counts = np.bincount(table_rows)[1:]
    single_p_values = chdtrc(df, STATISTIC_GRID)

    # Cut points: p = 1 − F(x)^m, where m is the effective number of independent tests.
    right_fractions = _count_right_rows(blocks, len(dataset)) / len(dataset)
    test_counts = _count_effective_tests(table_rows, right_fractions, df)[1:]
    for index in np.flatnonzero(~is_unordered).tolist():
        values = variables.dense.get(int(variable_indices[index]))
        if values is not None and (missing_fraction := np.isnan(values[dataset.row_ids]).mean()):
            # Each cut point occurs twice, with the missing rows on either side.
            distance = np.array([2 * missing_fraction])
            test_counts[index] *= 1 + _compute_first_crossing_rates(distance, df)[0]
    test_counts = np.minimum(test_counts, candidate_counts[:, None])
    with np.errstate(divide="ignore"):
        p_values: Array = -np.expm1(test_counts * np.log1p(-single_p_values))

    # Unordered factors: simulated, and limited by one test's p-value and the Bonferroni bound.
    for index in np.flatnonzero(is_unordered).tolist():
        column = variables.get_column(int(variable_indices[index]), dataset.row_ids)
        _, level_sizes = np.unique(column.values, return_counts=True)
        if len(level_sizes) <= MAX_BITSET_CARDINALITY:
            partition_count = candidate_counts[index]
        else:
            partition_count = 2.0 ** min(len(level_sizes) - 1, _MAX_LOG2_PARTITION_COUNT)
        simulated = _simulate_factor_p_values(tuple(sorted(level_sizes.tolist())), df, min_leaf)
        p_values[index] = np.clip(simulated, single_p_values, partition_count * single_p_values)
    return p_values


def _count_right_rows(blocks: Sequence[Block], row_count: int) -> Array:
    """Return the size of the right child of each candidate in `blocks`."""
    all_rows = np.ones((1, row_count), bool)
    right_sizes = [
        block.sizes if isinstance(block, Ordering) else block.count_flags(all_rows)[:, 0]
        for block in blocks
    ]
    return np.concatenate(right_sizes)


def _count_effective_tests(table_rows: Array, right_fractions: Array, df: int) -> Array:
    """Return the effective number of independent tests, table rows × `STATISTIC_GRID`.

    It is 1 plus the first-crossing rates of the distances between a row's adjacent cut points. A
    cut point with the fraction q of the rows on the right has position log(q / (1 − q)) / 2, and
    two cut points at distance d have correlation exp(−d).
    """
    positions = np.log(right_fractions / (1 - right_fractions)) / 2
    order = np.argsort(_POSITION_RANGE * table_rows + positions, kind="stable")
    table_rows = table_rows[order]
    table_row_count = table_rows[-1] + 1
    distances = np.diff(positions[order])
    is_within_variable = (np.diff(table_rows) == 0) & (distances > 0) & (table_rows[1:] > 0)
    table_rows = table_rows[1:][is_within_variable]
    distances = distances[is_within_variable]

    # Linear binning: each distance is divided between the two nearest points of the grid.
    grid_size = len(_DISTANCE_GRID)
    log_step = np.log(_DISTANCE_GRID[1] / _DISTANCE_GRID[0])
    grid_positions = np.clip(np.log(distances / _DISTANCE_GRID[0]) / log_step, 0, grid_size - 1.001)
    lower_bins = table_rows * grid_size + grid_positions.astype(int)
    upper_weights = grid_positions % 1
    bin_count = table_row_count * grid_size
    lower_counts = np.bincount(lower_bins, 1 - upper_weights, bin_count)
    upper_counts = np.bincount(lower_bins + 1, upper_weights, bin_count)
    histograms = (lower_counts + upper_counts).reshape(table_row_count, -1)
    return 1 + histograms @ _tabulate_first_crossing_rates(df)


@cache
def _tabulate_first_crossing_rates(df: int) -> Array:
    return _compute_first_crossing_rates(_DISTANCE_GRID, df)


def _compute_first_crossing_rates(distances: Array, df: int) -> Array:
    """Return the fraction of an independent test that a cut point adds, distances × grid.

    `distances` are from the preceding cut point. The rate includes Siegmund's correction for
    overshoot. The shift 1.2 (2 − df), which matters only for large p-values, was fitted to
    simulated maxima.
    """
    drift = distances[:, None] * np.maximum(STATISTIC_GRID + 1.2 * (2 - df), STATISTIC_GRID / 4)
    z = np.sqrt(drift / 2)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(drift * (ndtr(z) - 0.5) / z / (z * ndtr(z) + density))


@lru_cache(maxsize=1024)
def _simulate_factor_p_values(level_sizes: tuple[int, ...], df: int, min_leaf: int) -> Array:
    """Return the p-values at `STATISTIC_GRID` of the best partition of a factor's levels.

    The maximal statistic is X·Q, where X is the chi-square statistic between all levels and the
    fraction Q is independent of X. Only Q is simulated, with a fixed seed, so the far tail is
    smooth.
    """
    sizes = np.array(level_sizes, float)
    row_count = sizes.sum()
    rng = np.random.default_rng(0)
    means = rng.standard_normal((_REPLICATE_COUNT, len(sizes), df)) / np.sqrt(sizes)[:, None]
    means -= (sizes @ means)[:, None] / row_count
    level_sums = means * sizes[:, None]

    maxima = np.zeros(_REPLICATE_COUNT)
    for term_index in range(df):
        order = np.argsort(means[:, :, term_index], axis=1)[:, :-1]
        right_sizes = sizes[order].cumsum(axis=1)
        left_sizes = row_count - right_sizes
        right_sums = np.take_along_axis(level_sums, order[:, :, None], 1).cumsum(axis=1)
        statistics = (right_sums**2).sum(axis=2) * row_count / (right_sizes * left_sizes)
        is_admissible = np.minimum(right_sizes, left_sizes) >= min_leaf
        maxima = np.maximum(maxima, (statistics * is_admissible).max(axis=1))

    descending_fractions = -np.sort(-maxima / (sizes @ means**2).sum(axis=1))
    bin_sizes = np.diff(_BIN_EDGES)
    bin_means = np.maximum(np.add.reduceat(descending_fractions, _BIN_EDGES[:-1]) / bin_sizes, 1e-9)
    conditional_p_values = chdtrc((len(sizes) - 1) * df, STATISTIC_GRID / bin_means[:, None])
    return np.asarray(bin_sizes @ conditional_p_values / _REPLICATE_COUNT)
