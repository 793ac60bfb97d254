"""The `attrs` in which the tables of `scan`, `screen` and `regress` report exclusions."""

import pandas as pd

from liketree.data.row_filter import ExclusionSummary
from liketree.errors import warn_data_issue
from liketree.genetics.sample_join import VariantFilterSummary
from liketree.reporting.summary_text import format_exclusions


def attach_exclusion_summary(table: pd.DataFrame, summary: ExclusionSummary) -> pd.DataFrame:
    """Record `summary` in `table.attrs`, and warn if any rows were excluded."""
    table.attrs |= {
        "n_used": summary.row_count,
        "left_out": summary.excluded_row_counts,
        "not_searched": summary.excluded_columns,
    }
    if isinstance(summary.external_summary, VariantFilterSummary):
        table.attrs["variants_left_out"] = summary.external_summary.excluded_variant_counts
    if summary.excluded_row_counts:
        warn_data_issue(format_exclusions(summary))
    return table
