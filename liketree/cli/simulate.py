"""The command `liketree simulate`."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import liketree
from liketree.cli import options, output_paths, outputs
from liketree.cli.arguments import build_api_arguments, parse_json_or_text, parse_pairs, to_flag
from liketree.cli.scheduler import use_scheduler
from liketree.errors import InputError

_HELP_BY_DESIGN_PARAMETER = {
    "splits": "Number of true splits: 0, 1 or 2.  [default: 1]",
    "n": "Number of patients in a trial.  [default: 500, or 1000 for two splits]",
    "candidates": "Number of split variables.  [default: 100]",
    "kind": "Type of the split variables: binary or continuous.  [default: binary]",
    "effect": "Effect of the last true split, such as a hazard ratio.  "
    "[default: 2, or 3.5 for an interaction]",
    "balance": "Fraction of its node's rows that the last true split sends to the right child.  "
    "[default: 0.5]",
    "censored": "Fraction of patients who are censored.  [default: 0.2]",
    "correlation": "Correlation between the last true split and a covariate.  [default: 0]",
    "allocation": "Number of treated patients per control patient.  [default: 1]",
    "treatment_effect": "Treatment effect outside the true subgroups, such as a hazard ratio.  "
    "[default: 1]",
}
_design_options = options.combine_decorators(
    [
        options.create_list_option(to_flag(name), help_text)
        for name, help_text in _HELP_BY_DESIGN_PARAMETER.items()
    ]
)


@click.command(short_help="Estimate type I error and power on simulated trials.")
@click.argument("design")
@click.option(
    "--replicates",
    type=int,
    help="Number of simulated data sets for each row of the results.  [default: 1000]",
)
@_design_options
@click.option(
    "--set",
    "custom_parameters",
    multiple=True,
    metavar="NAME=A,B",
    help="Values of a parameter of a custom design function. May be repeated.",
)
@options.grid_options
@options.method_options
@options.tree_options
@click.option(
    "--checkpoint",
    metavar="FILE",
    help="File that stores completed replicates, so that an interrupted simulation can resume.",
)
@options.create_csv_output_option("CSV file to write the results to.")
def simulate(
    design: str,
    custom_parameters: tuple[str, ...],
    out: Path | None,
    scheduler: str | None,
    **option_values: Any,
) -> None:
    """Estimate type I error and power by fitting trees to simulated trials.

    DESIGN is a built-in design (prognostic, interaction or unadjusted), or FILE.py:FUNCTION for a
    custom design, in which case FILE.py is executed. Each design parameter takes comma-separated
    values, and the results have a row for each combination. For example:

    \b
    liketree simulate interaction --n 400,800 --effect 2.5 --candidates 20 --replicates 200
    """
    from liketree.experiments.metrics import ACCURACY_COLUMNS, RATE_COLUMNS
    from liketree.reporting import text_tables

    script_path, _, function_name = design.rpartition(":")
    checkpoint = option_values["checkpoint"]
    output_paths.validate_csv_output(out, [checkpoint, script_path])
    if out and checkpoint and out.resolve() == Path(checkpoint).resolve():
        raise InputError(f"--out and --checkpoint must be different files, but both are {out}.")
    design_grid = _pop_design_grid(option_values, custom_parameters)
    arguments: dict[str, Any] = build_api_arguments(option_values) | design_grid
    with use_scheduler(scheduler):
        generator = _load_function(script_path, function_name) if script_path else design
        table = liketree.simulate(generator, **arguments)
    click.echo(text_tables.format_simulation_table(table, RATE_COLUMNS, ACCURACY_COLUMNS))
    if out:
        outputs.write_table(table, out)


def _pop_design_grid(
    option_values: dict[str, Any], custom_parameters: tuple[str, ...]
) -> dict[str, list[Any]]:
    """Remove the design options from `option_values`, and return each design parameter's values."""
    texts_by_parameter = {
        name: texts for name in _HELP_BY_DESIGN_PARAMETER if (texts := option_values.pop(name))
    }
    for name, text in parse_pairs("--set", custom_parameters).items():
        texts_by_parameter[name] = text.split(",")
    return {
        name: [parse_json_or_text(text) for text in texts]
        for name, texts in texts_by_parameter.items()
    }


def _load_function(script_path: str, function_name: str) -> Callable[..., Any]:
    """Execute the Python file at `script_path`, and return its function `function_name`."""
    if not Path(script_path).is_file():
        raise InputError(f"The design file {script_path} does not exist.")
    function = runpy.run_path(script_path).get(function_name)
    if not callable(function):
        raise InputError(f"{script_path} defines no function {function_name!r}.")
    return function
