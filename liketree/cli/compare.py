"""The command `liketree compare`."""

from pathlib import Path
from typing import Any

import click

import liketree
from liketree.cli import figures, options, output_paths, outputs
from liketree.cli.arguments import build_api_arguments, parse_optional_integer
from liketree.cli.scheduler import use_scheduler
from liketree.errors import InputError


@click.command(short_help="Fit trees with several settings and compare them.")
@options.grid_options
@options.search_options
@options.tree_options
@click.option(
    "--holdout",
    metavar="N|none",
    help="Number of cross-validation folds for each tree's held-out risk, or none to skip "
    "cross-validation.  [default: 5]",
)
@click.option(
    "--share-fits/--no-share-fits",
    default=True,
    help="Reuse model fits across trees. Disable it to time each tree separately.  "
    "[default: shared]",
)
@click.option(
    "--variable",
    metavar="COLUMN",
    help="Split variable whose statistic the figure plots at every cut point.",
)
@click.option(
    "--out",
    multiple=True,
    type=options.PATH_TYPE,
    metavar="FILE",
    help="File to write, in the format of its extension: svg, pdf, png or tiff (figure), or csv "
    "(summary table). May be repeated.",
)
@figures.figure_options
def compare(
    out: tuple[Path, ...], scheduler: str | None, variable: str | None, **option_values: Any
) -> None:
    """Fit trees with several settings to the table DATA, and show where they differ.

    List the settings in --statistics, --likelihoods, --rules, --selections or --rankings. By
    default, the command compares the split statistics.
    """
    from liketree.experiments.comparison import OUTPUT_SUFFIXES

    output_paths.validate_outputs(out, output_paths.list_inputs(option_values), OUTPUT_SUFFIXES)
    if variable is not None and all(path.suffix.lower() == ".csv" for path in out):
        raise InputError("--variable applies to a figure, but no --out names a figure file.")
    render_arguments = figures.pop_render_arguments(out, option_values) | {"variable": variable}
    arguments = build_api_arguments(option_values)
    if "holdout" in arguments:
        arguments["holdout"] = parse_optional_integer("--holdout", arguments["holdout"])
    with use_scheduler(scheduler):
        comparison = liketree.compare(**arguments)
    click.echo(comparison)
    for path in out:
        comparison.render(path, **figures.select_render_arguments(path, render_arguments))
        outputs.report_written_file(path)
