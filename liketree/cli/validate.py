"""The command `liketree validate`."""

from typing import Any

import click

import liketree
from liketree.cli import options


@click.command(short_help="Compute a saved tree's risk on a validation cohort.")
@click.argument("tree")
@click.argument("data")
@click.option(
    "--relative", is_flag=True, help="Divide the risk by the risk of the model without splits."
)
@options.genotypes_option
@options.where_option
@options.reader_options
def validate(tree: str, **option_values: Any) -> None:
    """Print the risk (total loss) of a saved tree on the validation cohort in the table DATA.

    TREE is a JSON file that `liketree fit --out` saved. Depending on the tree's likelihood, the
    risk is the number of misclassified rows, the squared error or a deviance.
    """
    risk = liketree.load(tree).risk(**option_values)
    click.echo(f"{risk:.10g}")
