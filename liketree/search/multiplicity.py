"""The multiplicity adjustment with which `ranking="fair"` removes variable selection bias.

The adjusted statistic is F⁻¹(1 − p), where p is the p-value of a variable's maximally selected
statistic and F is the chi-square distribution function: a variable with a single candidate would
need that statistic for the same p-value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import chdtri

from liketree.data.dataset import Dataset
from liketree.numerics import Array
from liketree.search.candidates import Candidates
from liketree.search.maximally_selected import STATISTIC_GRID, compute_p_values

_KNOTS = np.concatenate([[0], STATISTIC_GRID, [1e12]])


@dataclass(frozen=True)
class MultiplicityAdjustment:
    """An increasing, piecewise linear map from statistics to adjusted statistics, per variable.

    Attributes:
        row_by_variable: Each variable's row of `table`.
        table: The adjusted statistics at the knots. Row 0 is the identity, for the variables that
            have at most one candidate.
    """

    row_by_variable: Array
    table: Array

    @classmethod
    def from_candidates(
        cls, dataset: Dataset, candidate_sets: Sequence[Candidates], df: int, min_leaf: int
    ) -> MultiplicityAdjustment:
        """Create the adjustment for the admissible `candidate_sets` of a node's `dataset`."""
        variable_indices = np.concatenate(
            [candidates.variable_indices for candidates in candidate_sets]
        )
        candidate_counts = np.bincount(variable_indices, minlength=len(dataset.variables.names))
        adjusted_variables = np.flatnonzero(candidate_counts > 1)
        row_by_variable = np.zeros(len(candidate_counts), int)
        row_by_variable[adjusted_variables] = 1 + np.arange(len(adjusted_variables))

        blocks = [candidates.block for candidates in candidate_sets]
        table_rows = row_by_variable[variable_indices]
        p_values = compute_p_values(dataset, adjusted_variables, blocks, table_rows, df, min_leaf)
        quantiles = _compute_chi_square_quantiles(p_values, df)
        last_column = quantiles[:, -1:] + _KNOTS[-1] - _KNOTS[-2]  # slope 1 above the grid
        adjusted_rows = np.hstack([np.zeros_like(last_column), quantiles, last_column])
        return cls(row_by_variable, np.vstack([_KNOTS, adjusted_rows]))

    def adjust_statistic(self, variable_indices: Array, statistics: Array) -> Array:
        """Return the adjusted `statistics` of the corresponding `variable_indices`."""
        knot_indices = np.clip(_KNOTS.searchsorted(statistics), 1, len(_KNOTS) - 1)
        rows = self.row_by_variable[variable_indices]
        knots = _KNOTS[knot_indices - 1], _KNOTS[knot_indices]
        adjusted_knots = self.table[rows, knot_indices - 1], self.table[rows, knot_indices]
        return _interpolate_linearly(statistics, knots, adjusted_knots)

    def invert_adjustment(self, variable_indices: Array, adjusted_statistic: float) -> Array:
        """Return the statistic that each of `variable_indices` needs for `adjusted_statistic`."""
        knot_indices = np.clip((self.table < adjusted_statistic).sum(axis=1), 1, len(_KNOTS) - 1)
        rows = np.arange(len(self.table))
        knots = _KNOTS[knot_indices - 1], _KNOTS[knot_indices]
        adjusted_knots = self.table[rows, knot_indices - 1], self.table[rows, knot_indices]
        statistics = _interpolate_linearly(adjusted_statistic, adjusted_knots, knots)
        return statistics[self.row_by_variable[variable_indices]]


def _interpolate_linearly(
    x: Array | float, x_endpoints: tuple[Array, Array], y_endpoints: tuple[Array, Array]
) -> Array:
    x0, x1 = x_endpoints
    y0, y1 = y_endpoints
    return np.asarray(y0 + (x - x0) * ((y1 - y0) / (x1 - x0)))


def _compute_chi_square_quantiles(p_values: Array, df: int) -> Array:
    """Return F⁻¹(1 − p) of `p_values` (variables × `STATISTIC_GRID`), increasing in each row."""
    negative_log_p = -np.log(np.clip(p_values, 1e-300, 1))
    quantiles = np.interp(negative_log_p, *_tabulate_chi_square_quantiles(df))
    # The small added term keeps a row strictly increasing where its p-values have rounded to 1.
    return np.asarray(np.maximum.accumulate(quantiles, axis=1) + 1e-4 * np.sqrt(STATISTIC_GRID))


@cache
def _tabulate_chi_square_quantiles(df: int) -> tuple[Array, Array]:
    """Return a grid of −log p, and F⁻¹(1 − p) at each point."""
    negative_log_p = np.geomspace(1e-12, 700, 2000)
    return negative_log_p, chdtri(df, np.exp(-negative_log_p))
