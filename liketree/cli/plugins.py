"""The commands `liketree plugins` and `liketree plugins check`."""

from typing import TYPE_CHECKING, Any

import click

import liketree
from liketree.cli import options
from liketree.cli.arguments import build_api_arguments
from liketree.config import RULES
from liketree.errors import InputError, PluginError
from liketree.signatures import get_signature

if TYPE_CHECKING:
    from liketree.likelihood.adapter import Likelihood


@click.group(invoke_without_command=True, short_help="List or check the installed likelihoods.")
@click.pass_context
def plugins(context: click.Context) -> None:
    """List the installed likelihoods, with the outcome roles, statistics and options of each.

    The subcommand `check` tests one likelihood for defects.
    """
    if context.invoked_subcommand is not None:
        return
    from liketree.likelihood.discovery import list_entry_points, resolve_likelihood

    for name in sorted(list_entry_points().names):
        try:
            likelihood = resolve_likelihood(name)
        except (InputError, PluginError) as error:
            click.echo(f"{name}: {error}\n")
            continue
        click.echo(f"{name}: {likelihood.description}")
        for heading, items in _describe_capabilities(likelihood).items():
            click.echo(f"  {heading + ':':13}{', '.join(items) or 'none'}")
        click.echo()


@plugins.command(short_help="Test a likelihood plugin for defects.")
@click.argument("plugin", metavar="NAME")
@click.option(
    "--data",
    metavar="FILE",
    help="Table with outcome columns that suit the likelihood.  [default: simulated data]",
)
@options.model_options
def check(**option_values: Any) -> None:
    """Test the installed likelihood NAME, and report every defect found.

    The exit status is 1 if there is a defect.
    """
    arguments = build_api_arguments(option_values)
    arguments["outcome"] = arguments["outcome"] or None
    report = liketree.check_plugin(**arguments)
    click.echo(report)
    if not report.ok:
        raise SystemExit(1)


def _describe_capabilities(likelihood: Likelihood) -> dict[str, list[str]]:
    """Return the items to print under each heading for `likelihood`."""
    constructor_parameters = get_signature(type(likelihood.plugin)).parameters.values()
    optional_roles = [f"{role} (optional)" for role in likelihood.optional_roles]
    return {
        "outcome": [*likelihood.roles, *optional_roles],
        "rules": list(RULES),
        "statistics": _describe_statistics(likelihood),
        "accepts": [
            name for name in ("weights", "strata") if likelihood.accepts_argument("fit", name)
        ],
        "options": [
            f"{parameter.name}={parameter.default}" for parameter in constructor_parameters
        ],
        "predicts": list(likelihood.predictions),
        "search": ["sweep hook" if likelihood.has_hook("sweep") else "refits every candidate"],
    }


def _describe_statistics(likelihood: Likelihood) -> list[str]:
    """Return the supported statistics, marking any that depend on the result of the `fit` hook."""
    from liketree.model.statistics.base import create_statistic, list_supported_statistics

    names = list_supported_statistics(likelihood)
    if likelihood.has_hook("derivatives"):
        return names
    # Whether `fit` returns coefficients is known only after it has been called.
    conditional_names = [name for name in names if create_statistic(name).quantity != "lrt"]
    unconditional_names = [name for name in names if name not in conditional_names]
    conditional_text = f"{' and '.join(conditional_names)} (if `fit` returns coef and cov)"
    return [*unconditional_names, conditional_text]
