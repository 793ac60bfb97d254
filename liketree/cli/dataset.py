"""The command `liketree dataset`."""

from pathlib import Path

import click

import liketree
from liketree.cli import options, output_paths, outputs


@click.command()
@click.argument("name")
@options.create_csv_output_option("CSV file to write.  [default: standard output]")
def dataset(name: str, out: Path | None) -> None:
    """Write a bundled example data set as CSV.

    NAME is gbsg (a breast cancer trial), colon (a colon cancer trial) or adtte (the colon cancer
    trial as an ADaM time-to-event table).
    """
    output_paths.validate_csv_output(out, inputs=[])
    outputs.write_table(liketree.datasets.load(name), out)
