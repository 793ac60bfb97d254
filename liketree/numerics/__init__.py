"""Compiled numerical routines for likelihood plugins.

docs/plugins.md lists them, and docs/search.md derives the bounds. The docstrings use these terms:

- The *base model* of a node has its covariates and treatment arms, but no split.
- A *candidate* is a possible split. Its *indicator* is 1 for the rows of the right child.
- A candidate's *terms* are its indicator times each *interaction column*: a column of ones, then
  the dummy variable of each group (treatment arm) after the first.
- The *alternative model* is the base model plus all of a candidate's terms. The *null model* is
  the base model, plus the indicator if the argument `shared` is true.
- A model's *gain* is 2 × (its maximized log-likelihood − that of the base model).
"""

from liketree.numerics import lanes
from liketree.numerics.aliasing import Span
from liketree.numerics.batch_refit import Batch, narrow_each, refit_each, refit_each_then
from liketree.numerics.blocks import Block, Ordering, Subsets
from liketree.numerics.jit import Array, by_type, helper, kernel
from liketree.numerics.least_squares import LeastSquares, Projection, Regression
from liketree.numerics.linalg import add_gram, invert, linear_predictor, standardise, whiten
from liketree.numerics.log_sum_exp import Curvature, LogSumExpSweep
from liketree.numerics.newton import Climb, Stop, flatness, maximise, maximise_within
from liketree.numerics.newton_sweep import Solver
from liketree.numerics.row_likelihood import Formulas, RowData, Rows
from liketree.numerics.row_model import RowModel
from liketree.numerics.sweep import Bounds, Refits, Sweep
from liketree.numerics.univariable_fits import screen_each, screen_with

__all__ = [
    "Array",
    "Batch",
    "Block",
    "Bounds",
    "Climb",
    "Curvature",
    "Formulas",
    "LeastSquares",
    "LogSumExpSweep",
    "Ordering",
    "Projection",
    "Refits",
    "Regression",
    "RowData",
    "RowModel",
    "Rows",
    "Solver",
    "Span",
    "Stop",
    "Subsets",
    "Sweep",
    "add_gram",
    "by_type",
    "flatness",
    "helper",
    "invert",
    "kernel",
    "lanes",
    "linear_predictor",
    "maximise",
    "maximise_within",
    "narrow_each",
    "refit_each",
    "refit_each_then",
    "screen_each",
    "screen_with",
    "standardise",
    "whiten",
]
