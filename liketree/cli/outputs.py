"""Output of trees, tables and figures to files and to the standard streams."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import liketree
from liketree.cli.figures import select_render_arguments

if TYPE_CHECKING:
    import pandas as pd

    from liketree import Tree


def report_written_file(path: Path) -> None:
    """Confirm on standard error that `path` has been written."""
    click.echo(f"Wrote {path}", err=True)


def write_tree(
    tree: Tree,
    paths: Sequence[Path],
    render_arguments: Mapping[str, Any],
    include_curves: bool = True,
    print_tables: Callable[[], None] = lambda: None,
) -> None:
    """Print `tree`, write it to each of `paths`, and call `print_tables`.

    JSON is written first, so that a later failure does not lose the tree. HTML is written last,
    so that the report includes the results that `print_tables` computes.
    """

    def write_files(suffixes: Collection[str]) -> None:
        for path in paths:
            suffix = path.suffix.lower()
            if suffix not in suffixes:
                continue
            if suffix == ".json":
                tree.save(path, curves=include_curves)
            else:
                tree.render(path, **select_render_arguments(path, render_arguments))
            report_written_file(path)

    click.echo(tree)
    write_files([".json"])
    write_files({path.suffix.lower() for path in paths} - {".json", ".html"})
    print_tables()
    write_files([".html"])


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """Write `table` as CSV to `path`, or to standard output if `path` is None."""
    from liketree.io.atomic_write import write_file_atomically
    from liketree.reporting import tables

    csv_text = tables.as_csv(table)
    if path is None:
        click.echo(csv_text, nl=False)
    else:
        write_file_atomically(path, csv_text.encode())
        report_written_file(path)


def write_manhattan_plot(table: pd.DataFrame, path: Path) -> None:
    """Write the Manhattan plot of `table`, a result of `scan` or `screen`, to `path`."""
    from liketree.io.atomic_write import write_file_atomically

    image_format = path.suffix.lower().removeprefix(".")
    write_file_atomically(path, liketree.manhattan(table).as_bytes(image_format))
    report_written_file(path)


def report_exclusions(table: pd.DataFrame) -> None:
    """List on standard error the columns and variants that were excluded from `table`."""
    from liketree.reporting import summary_text, value_format

    if reason_by_column := table.attrs["not_searched"]:
        message = summary_text.format_excluded_columns(reason_by_column)
        click.echo(value_format.escape_control_characters(message), err=True)
    for reason, variant_count in table.attrs.get("variants_left_out", {}).items():
        count_text = value_format.format_count(variant_count, "variant")
        click.echo(f"Excluded {count_text} {reason}.", err=True)
