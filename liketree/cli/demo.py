"""The command `liketree demo`."""

from pathlib import Path

import click

import liketree
from liketree.cli import options, output_paths, outputs

_LABELS = {
    "rfstime": "Time to recurrence or death",
    "hormon": {"name": "hormone therapy", "levels": {0: "Control", 1: "Tamoxifen"}},
    "nodes": "Positive lymph nodes",
    "pgr": {"name": "Progesterone receptor", "unit": "fmol/L"},
    "size": "tumour size",
}
_RENDER_ARGUMENTS = {"labels": _LABELS, "time_unit": "years", "time_scale": 365.25}


@click.command(short_help="Fit and draw a tree for a bundled breast cancer trial.")
@options.tree_output_option
def demo(out: tuple[Path, ...]) -> None:
    """Fit a tree to a bundled breast cancer trial, print it, and draw it.

    Without --out, the figure is written to liketree-demo.svg in the current directory.
    """
    paths = out or (Path("liketree-demo.svg"),)
    output_paths.validate_tree_outputs(paths, inputs=[])
    tree = liketree.fit(
        liketree.datasets.load("gbsg"),
        outcome={"time": "rfstime", "event": "status"},
        treatment="hormon",
        rule="prognostic",
        adjust=["age", "size"],
        id="pid",
    )
    outputs.write_tree(tree, paths, _RENDER_ARGUMENTS)
