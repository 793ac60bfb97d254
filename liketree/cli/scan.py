"""The command `liketree scan`."""

from pathlib import Path
from typing import Any

import click

import liketree
from liketree.cli import options, output_paths, outputs
from liketree.cli.arguments import build_api_arguments
from liketree.cli.scheduler import use_scheduler


@click.command(short_help="Rank the variables of a table by their best split.")
@options.search_options
@click.option(
    "--top",
    type=int,
    help="Number of top-ranked variables to list. A limit makes the scan much faster.  "
    "[default: all]",
)
@options.create_csv_output_option("CSV file to write the table of splits to.")
@options.manhattan_option
def scan(
    out: Path | None, manhattan: Path | None, scheduler: str | None, **option_values: Any
) -> None:
    """List the best split of each variable in the table DATA, from best to worst.

    The statistics are not adjusted for the search over variables and cut points.
    """
    from liketree.reporting import text_tables

    output_paths.validate_ranking_outputs(out, manhattan, option_values)
    with use_scheduler(scheduler):
        table = liketree.scan(**build_api_arguments(option_values))
    outputs.report_exclusions(table)
    click.echo(text_tables.format_scan_table(table))
    if out:
        outputs.write_table(table, out)
    if manhattan:
        outputs.write_manhattan_plot(table, manhattan)
