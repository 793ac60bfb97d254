"""The tables that --show prints after a tree."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from liketree.cli.arguments import parse_floats, parse_list_option
from liketree.cli.options import combine_decorators, create_list_option

if TYPE_CHECKING:
    from liketree import Tree

_TABLE_NAMES = [
    "cp",
    "surrogates",
    "competitors",
    "importance",
    "assumptions",
    "effects",
    "benefit",
    "stability",
]
TABLES_REQUIRING_DATA = {"competitors", "benefit", "stability"}


def _parse_table_names(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    names = parse_list_option(context, option, values) or []
    return [click.Choice(_TABLE_NAMES).convert(name, option, context) for name in names]


table_options = combine_decorators(
    [
        click.option(
            "--show",
            multiple=True,
            metavar="A,B",
            callback=_parse_table_names,
            help=f"Tables to print after the tree: {', '.join(_TABLE_NAMES)}.",
        ),
        create_list_option(
            "--benefit-at",
            "Times at which to estimate absolute treatment effects. Implies --show benefit.",
            metavar="T1,T2",
        ),
        click.option(
            "--stability",
            type=int,
            metavar="N",
            help="Number of bootstrap resamples for the stability table. Implies --show "
            "stability.  [default: 200]",
        ),
    ]
)


def pop_table_requests(option_values: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Remove `table_options` from `option_values`, and return each requested table's arguments."""
    arguments_by_table: dict[str, dict[str, Any]] = {name: {} for name in option_values.pop("show")}
    if times := option_values.pop("benefit_at"):
        arguments_by_table["benefit"] = {"times": parse_floats("--benefit-at", times)}
    if (resample_count := option_values.pop("stability")) is not None:
        arguments_by_table["stability"] = {"resamples": resample_count}
    return arguments_by_table


def print_tables(
    tree: Tree,
    arguments_by_table: Mapping[str, Mapping[str, Any]],
    data_arguments: Mapping[str, Any],
    execution_arguments: Mapping[str, Any],
) -> None:
    """Compute each table of `arguments_by_table` from `tree`, and print it below its name.

    `data_arguments` (`data`, `genotypes`) and `execution_arguments` (`n_jobs`, `progress`) are
    passed to the methods that refit models.
    """
    from liketree.reporting.text_tables import format_table

    method_by_table: dict[str, Callable[..., Any]] = {
        "cp": tree.cp_table,
        "surrogates": tree.surrogates,
        "competitors": partial(tree.competitors, **data_arguments, **execution_arguments),
        "importance": tree.importance,
        "assumptions": tree.assumptions,
        "effects": lambda: tree.effects().drop(columns=["estimable", "coef", "se"]),
        "benefit": partial(tree.benefit, **data_arguments),
        "stability": partial(tree.stability, **data_arguments, **execution_arguments),
    }
    for name, arguments in arguments_by_table.items():
        result = method_by_table[name](**arguments)
        text = str(result) if name == "stability" else format_table(result)
        click.echo(f"\n{name}\n{text}")
