"""The command `liketree predict`."""

from pathlib import Path

import click

import liketree
from liketree.cli import options, output_paths, outputs
from liketree.cli.arguments import parse_floats
from liketree.errors import InputError


@click.command(short_help="Predict from a saved tree for each row of a table.")
@click.argument("tree")
@click.argument("data")
@click.option(
    "--kind",
    metavar="NAME",
    help="Kind of prediction: one that `liketree plugins` lists for the tree's likelihood, linear "
    "for the linear predictor, or node for the leaf alone.  [default: the first kind listed]",
)
@options.create_list_option(
    "--times", "Times at which to predict, for the kinds survival and rmst.", metavar="T1,T2"
)
@click.option(
    "--per-arm",
    is_flag=True,
    help="Predict under every treatment arm, regardless of the arm that the row received.",
)
@click.option("--id", metavar="COLUMN", help="Column of DATA to copy to the output.")
@options.genotypes_option
@options.reader_options
@options.create_csv_output_option("CSV file to write.  [default: standard output]")
def predict(
    tree: str,
    data: str,
    kind: str | None,
    times: list[str] | None,
    per_arm: bool,
    id: str | None,
    genotypes: str | None,
    sheet: str | None,
    encoding: str | None,
    out: Path | None,
) -> None:
    """Write the leaf and the prediction of each row of the table DATA as CSV.

    TREE is a JSON file that `liketree fit --out` saved.
    """
    import pandas as pd

    from liketree.api.prediction import predict_table
    from liketree.api.tree_state import TreeState
    from liketree.data.columns import get_column
    from liketree.data.roles import list_predictor_columns
    from liketree.pipeline.new_data import read_new_table

    inputs = output_paths.list_inputs({"tree": tree, "data": data, "genotypes": genotypes})
    output_paths.validate_csv_output(out, inputs)
    if kind == "node" and (times or per_arm):
        raise InputError("--kind node cannot be combined with --times or --per-arm.")
    prediction_times = None if times is None else parse_floats("--times", times)
    state = TreeState.from_file(tree)
    predictor_columns = [] if kind == "node" else list_predictor_columns(state.result.config)
    id_columns = [id] if id else []
    table = read_new_table(state.result, data, encoding, sheet, predictor_columns, id_columns)
    output_columns = [get_column(table, name) for name in id_columns]
    if kind == "node":
        output_columns.append(liketree.Tree(state).apply(table, genotypes=genotypes))
    else:
        output_columns += predict_table(state, table, genotypes, kind, prediction_times, per_arm)
    outputs.write_table(pd.concat(output_columns, axis=1), out)
