"""The command `liketree render`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import liketree
from liketree.cli import extra_tables, figures, options, output_paths, outputs
from liketree.errors import InputError

_PRUNING_OPTIONS = ("alpha", "cp", "n_splits", "at")


@click.command(short_help="Print, prune or export a saved tree.")
@click.argument("tree")
@click.option("--alpha", type=float, help="Prune the tree with this complexity penalty per split.")
@click.option(
    "--cp",
    type=float,
    help="Prune the tree at this complexity parameter, a fraction of the root's risk.",
)
@click.option("--n-splits", type=int, help="Prune the tree to at most this number of splits.")
@click.option(
    "--at",
    type=int,
    multiple=True,
    metavar="NODE",
    help="Collapse the node with this ID into a leaf. May be repeated.",
)
@click.option(
    "--data",
    metavar="FILE",
    help="Training data of the tree. They are needed to refit a pruned tree, and for the tables "
    "competitors, benefit and stability.",
)
@options.genotypes_option
@options.reader_options
@extra_tables.table_options
@options.tree_output_option
@options.curves_option
@figures.tree_figure_options
def render(
    tree: str,
    out: tuple[Path, ...],
    curves: bool,
    sheet: str | None,
    encoding: str | None,
    **option_values: Any,
) -> None:
    """Print a saved tree, optionally pruned, and export it to the formats that --out names.

    TREE is a JSON file that `liketree fit --out` saved. --alpha, --cp and --n-splits start from
    the unpruned tree, as it was grown before subtree selection.
    """
    from liketree.api.tree_state import TreeState
    from liketree.io.dispatch import read_table
    from liketree.pipeline.encoding import build_column_request

    arguments_by_table = extra_tables.pop_table_requests(option_values)
    inputs = output_paths.list_inputs(option_values | {"tree": tree})
    output_paths.validate_tree_outputs(out, inputs, curves)
    render_arguments = figures.pop_render_arguments(out, option_values)
    state = TreeState.from_file(tree)
    loaded_tree = liketree.Tree(state)

    data_arguments = {name: option_values[name] for name in ("data", "genotypes")}
    if option_values["data"] is not None:
        column_request = build_column_request(state.result.config)
        data_arguments["data"] = read_table(option_values["data"], column_request, encoding, sheet)
    elif sheet or encoding:
        raise InputError("--sheet and --encoding need --data.")

    pruning_arguments = {
        name: option_values[name]
        for name in _PRUNING_OPTIONS
        if option_values[name] not in (None, ())
    }
    has_data = any(value is not None for value in data_arguments.values())
    tables_use_data = not extra_tables.TABLES_REQUIRING_DATA.isdisjoint(arguments_by_table)
    if pruning_arguments:
        loaded_tree = loaded_tree.prune(**pruning_arguments, **data_arguments)
    elif has_data and not (tables_use_data or output_paths.has_suffix(out, ".html")):
        raise InputError(
            "--data and --genotypes apply only to pruning, to an html report, and to "
            "--show competitors, benefit or stability."
        )

    print_tables = partial(
        extra_tables.print_tables,
        loaded_tree,
        arguments_by_table,
        data_arguments,
        execution_arguments={},
    )
    outputs.write_tree(loaded_tree, out, render_arguments | data_arguments, curves, print_tables)
