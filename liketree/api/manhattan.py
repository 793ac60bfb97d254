"""The public function `manhattan`, which plots p-values by genomic position."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from liketree.errors import InputError
from liketree.reporting.deferred_types import TreeFigure
from liketree.reporting.figure_options import FigureOptions

_TEST_NAME_BY_STATISTIC = {
    "lrt": "The likelihood-ratio test",
    "wald": "Wald's test",
    "score": "The score test",
}


def manhattan(table: pd.DataFrame, **figure_options: Any) -> TreeFigure:
    """Draw a Manhattan plot of the p-values of variants by chromosome and position.

    For a table from `screen`, each p-value is the larger of `p_value` and `lrt_p_value`. For a
    table from `scan`, it is the chi-square p-value of the variant's best split.

    Args:
        table: The result of `scan` or `screen` with `genotypes`.
        **figure_options: `width`, `font`, `title` and `notes`, as for `Tree.plot`.

    Returns:
        A matplotlib Figure.

    Raises:
        InputError: `table` has no variant with a position and a p-value, or a figure option is
            invalid.

    Examples:
        >>> import liketree
        >>> trial = liketree.simulation.genome_trial("trial.bed", 100)
        >>> outcome = {"time": "time", "event": "event"}
        >>> table = liketree.screen(trial, "cox", outcome, genotypes="trial.bed", id="patient")
        >>> liketree.manhattan(table, width="double").savefig("manhattan.svg")
    """
    from liketree.reporting.figures.manhattan import create_manhattan_figure

    options = FigureOptions.from_arguments(figure_options)
    if not isinstance(table, pd.DataFrame) or not {"chromosome", "position"} <= set(table):
        raise InputError("manhattan needs the table of a scan or a screen with genotypes=.")
    if "lrt_p_value" in table:
        test_name = "The larger of Wald's and the likelihood ratio's p-value"
        p_values = np.fmax(table["p_value"], table["lrt_p_value"])
    else:
        statistic = table.attrs.get("tested_by", "lrt")
        test_name = f"{_TEST_NAME_BY_STATISTIC[statistic]} of the best split"
        p_values = chdtrc(table["df"], table.get("merit", table[statistic]))
    variants = table.assign(p_value=p_values).dropna(subset=["position", "p_value"])
    if variants.empty:
        raise InputError("The table has no variant with a position and a p-value.")
    test_count = table.attrs.get("n_screened", len(table))
    return create_manhattan_figure(variants, f"{test_name} for each", test_count, options)
