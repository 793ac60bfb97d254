"""The command `liketree screen`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import liketree
from liketree.cli import options, output_paths, outputs
from liketree.cli.arguments import build_api_arguments
from liketree.cli.scheduler import use_scheduler
from liketree.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_PRINTED_ROW_COUNT = 20


@click.command(short_help="Rank the variables of a table by their linear effect.")
@options.create_list_option(
    "--likelihood",
    "Likelihood that `liketree plugins` lists, or several to compare.  [default: cox]",
)
@options.data_options
@options.create_list_option(
    "--variables", "Columns or variants to rank.  [default: all without another role]"
)
@click.option(
    "--rank-by",
    metavar="NAME",
    help="Quantity to rank by: effect, effect_per_sd or p_value.  "
    "[default: p_value for variants, otherwise effect]",
)
@click.option(
    "--top",
    type=int,
    help="Number of top-ranked variables to print and write.  "
    f"[default: print {_DEFAULT_PRINTED_ROW_COUNT} and write all]",
)
@options.create_csv_output_option("CSV file to write the ranked variables to.")
@options.manhattan_option
def screen(
    out: Path | None,
    manhattan: Path | None,
    scheduler: str | None,
    likelihood: list[str] | None,
    **option_values: Any,
) -> None:
    """Rank the variables of the table DATA, fitting each as a linear term in a separate model.

    With several likelihoods, the command also counts the top-ranked variables that they share.
    """
    import pandas as pd

    from liketree.likelihood.discovery import resolve_likelihood

    output_paths.validate_ranking_outputs(out, manhattan, option_values)
    likelihood_names = list(dict.fromkeys(likelihood or ["cox"]))
    is_comparison = len(likelihood_names) > 1
    arguments = build_api_arguments(option_values)
    if manhattan and is_comparison:
        raise InputError(f"--manhattan needs one likelihood, not {len(likelihood_names)}.")
    for name in likelihood_names:  # report an invalid name or option before any screening
        resolve_likelihood(name, arguments["options"])
    if is_comparison:
        arguments = _preload_data(arguments)
    with use_scheduler(scheduler):
        table_by_likelihood = {
            name: liketree.screen(likelihood=name, **arguments) for name in likelihood_names
        }

    first_table = table_by_likelihood[likelihood_names[0]]
    outputs.report_exclusions(first_table)
    printed_row_count = option_values["top"] or _DEFAULT_PRINTED_ROW_COUNT
    click.echo(_format_rankings(table_by_likelihood, printed_row_count))
    if out:
        combined = pd.concat(table_by_likelihood, names=["likelihood"]).reset_index("likelihood")
        outputs.write_table(combined if is_comparison else combined.drop(columns="likelihood"), out)
    if manhattan:
        outputs.write_manhattan_plot(first_table, manhattan)


def _preload_data(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arguments` with the data file read into a table, so that it is read only once."""
    from liketree.io.dispatch import read_table
    from liketree.io.table import ColumnRequest

    arguments = dict(arguments)
    has_sample_ids = arguments.get("genotypes") and arguments.get("id")
    id_columns = [arguments["id"]] if has_sample_ids else []
    column_request = ColumnRequest(list(arguments["outcome"].values()), text_columns=id_columns)
    encoding = arguments.pop("encoding", None)
    sheet = arguments.pop("sheet", None)
    arguments["data"] = read_table(arguments["data"], column_request, encoding, sheet)
    return arguments


def _format_rankings(table_by_likelihood: dict[str, pd.DataFrame], row_count: int) -> str:
    """Format the first `row_count` rows of each table, and their overlap if there are several."""
    from liketree.reporting import text_tables, value_format

    sections = []
    for name, table in table_by_likelihood.items():
        top_rows = table.head(row_count)
        screened_text = value_format.format_count(table.attrs["n_screened"], "variable")
        heading = (
            f"{name}: the top {len(top_rows):,} of {screened_text} by {table.attrs['rank_by']}. "
            f"The fdr is at most 0.05 for {table.attrs['n_discoveries']:,}."
        )
        sections.append(f"{heading}\n{text_tables.format_screen_table(top_rows)}")
    if len(table_by_likelihood) > 1:
        overlap = liketree.overlap(table_by_likelihood, row_count).drop(columns="variables")
        sections.append(f"Overlap\n{text_tables.format_table(overlap)}")
    return "\n\n".join(sections)
