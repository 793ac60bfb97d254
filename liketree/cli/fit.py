"""The command `liketree fit`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import liketree
from liketree.cli import extra_tables, figures, options, output_paths, outputs
from liketree.cli.arguments import build_api_arguments
from liketree.cli.scheduler import use_scheduler
from liketree.errors import InputError


@click.command(short_help="Fit a tree to a table and print it.")
@options.search_options
@options.tree_options
@extra_tables.table_options
@options.tree_output_option
@options.curves_option
@figures.tree_figure_options
def fit(out: tuple[Path, ...], curves: bool, scheduler: str | None, **option_values: Any) -> None:
    """Fit a tree to the table DATA and print it.

    DATA is a CSV, TSV, Excel, Parquet, SAS, Stata or SPSS file. Name the outcome with --time and
    --event for survival data, or with --y and --likelihood for other responses. For example:

    \b
    liketree fit trial.csv --time rfstime --event status --treatment hormon \\
        --adjust age,nodes --out tree.pdf --out tree.json
    """
    arguments_by_table = extra_tables.pop_table_requests(option_values)
    if "cp" in arguments_by_table and option_values["selection"] not in ("cp", "1se"):
        raise InputError("--show cp needs --selection cp or 1se.")
    if "surrogates" in arguments_by_table and option_values["missing"] != "surrogate":
        raise InputError("--show surrogates needs --missing surrogate.")
    output_paths.validate_tree_outputs(out, output_paths.list_inputs(option_values), curves)
    render_arguments = figures.pop_render_arguments(out, option_values)
    execution_arguments = {name: option_values[name] for name in ("n_jobs", "progress")}
    with use_scheduler(scheduler):
        tree = liketree.fit(**build_api_arguments(option_values))
        print_tables = partial(
            extra_tables.print_tables,
            tree,
            arguments_by_table,
            data_arguments={},
            execution_arguments=execution_arguments,
        )
        outputs.write_tree(tree, out, render_arguments, curves, print_tables)
