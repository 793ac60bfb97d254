"""The options that commands share. Those of `fit` derive from the parameters in `config`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from liketree.cli.arguments import DESCRIPTION_BY_ROLE, parse_list_option, parse_row_filter, to_flag
from liketree.config import PARAMETERS
from liketree.parameters import Parameter
from liketree.parameters import ParameterGroup as Group

type Command = Callable[..., None]
type Decorator = Callable[[Command], Command]

PATH_TYPE = click.Path(path_type=Path)
_SETTINGS_BY_SYNTAX: dict[str, dict[str, Any]] = {
    "integer": {"type": int},
    "float": {"type": float},
    "text": {},
    "list": {"multiple": True, "callback": parse_list_option},
    "pairs": {"multiple": True},
    "flag": {"default": None},
    "union": {},  # parsed by `build_api_arguments`
}


def create_list_option(flag: str, help_text: str, metavar: str = "A,B") -> Decorator:
    """Return a repeatable option that takes comma-separated values."""
    return click.option(flag, metavar=metavar, help=help_text, **_SETTINGS_BY_SYNTAX["list"])


def create_parameter_option(name: str) -> Decorator:
    """Return the option of the parameter `name`. If it is not given, its value is None."""
    parameter = PARAMETERS[name]
    constraint = parameter.constraint
    flag = to_flag(name)
    flags = [f"{flag}/{to_flag(f'no_{name}')}" if constraint.syntax == "flag" else flag]
    settings = _SETTINGS_BY_SYNTAX[constraint.syntax]
    if name == "options":
        flags.append("--option")
    elif name == "where":
        settings = settings | {"callback": parse_row_filter}
    help_text = _format_help(parameter)
    return click.option(*flags, metavar=constraint.metavar, help=help_text, **settings)


def create_csv_output_option(help_text: str) -> Decorator:
    """Return the --out option of a command that writes one CSV file."""
    return click.option("--out", type=PATH_TYPE, metavar="FILE", help=help_text)


def combine_decorators(decorators: Sequence[Any]) -> Decorator:
    """Return one decorator that applies `decorators`, keeping their order in the help."""

    def apply_decorators(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def _format_help(parameter: Parameter) -> str:
    """Return the help text of `parameter`, with its choices and its default."""
    help_text = parameter.help
    if parameter.constraint.choices:
        *choices, last_choice = parameter.constraint.choices
        help_text = help_text.replace("{choices}", f"{', '.join(choices)} or {last_choice}")
    default = parameter.default
    if default in (None, ()):
        return help_text
    default_text = f"{default:g}" if isinstance(default, float) else default
    return f"{help_text}  [default: {default_text}]"


def _create_group_options(*groups: Group) -> list[Decorator]:
    return [
        create_parameter_option(name)
        for group in groups
        for name, parameter in PARAMETERS.items()
        if parameter.group is group
    ]


_MODEL_OPTIONS = [
    *(
        click.option(f"--{role}", metavar="COLUMN", help=f"Column of {description}.")
        for role, description in DESCRIPTION_BY_ROLE.items()
    ),
    *_create_group_options(Group.OUTCOME),
    create_parameter_option("options"),
]
_EXECUTION_OPTIONS = [
    *_create_group_options(Group.EXECUTION),
    click.option("--scheduler", metavar="ADDRESS", help="Address of a Dask scheduler to run on."),
]
_DATA_OPTIONS = [
    click.argument("data"),
    *_MODEL_OPTIONS,
    *_create_group_options(Group.TABLE),
    *_EXECUTION_OPTIONS,
]
_GRID_HELP_BY_FLAG = {
    "--statistics": "Split statistics to compare, such as lrt,wald.",
    "--likelihoods": "Likelihoods to compare, such as cox,weibull.",
    "--rules": "Split rules to compare, such as prognostic,interaction.",
    "--selections": "Subtree selection methods to compare, such as permutation,cv.",
    "--rankings": "Variable ranking methods to compare, such as statistic,fair.",
}

where_option = create_parameter_option("where")
genotypes_option = create_parameter_option("genotypes")
reader_options = combine_decorators(
    [create_parameter_option("sheet"), create_parameter_option("encoding")]
)
model_options = combine_decorators(_MODEL_OPTIONS)
data_options = combine_decorators(_DATA_OPTIONS)
search_options = combine_decorators(
    [
        create_parameter_option("likelihood"),
        *_DATA_OPTIONS,
        *_create_group_options(Group.SPLIT_ROLES, Group.SEARCH),
    ]
)
method_options = combine_decorators(
    [*_create_group_options(Group.LIKELIHOOD, Group.SEARCH), *_EXECUTION_OPTIONS]
)
tree_options = combine_decorators(_create_group_options(Group.TREE, Group.SELECTOR))
grid_options = combine_decorators(
    [create_list_option(flag, help_text) for flag, help_text in _GRID_HELP_BY_FLAG.items()]
)
tree_output_option = click.option(
    "--out",
    multiple=True,
    type=PATH_TYPE,
    metavar="FILE",
    help="File to write, in the format of its extension: json (saved tree); svg, pdf, png or tiff "
    "(figure); html (report); dot or graphml (graph); csv, md or tex (table of leaves). "
    "May be repeated.",
)
curves_option = click.option(
    "--curves/--no-curves",
    default=True,
    help="Include survival curves, which reveal event times, in a saved tree.  [default: included]",
)
manhattan_option = click.option(
    "--manhattan",
    type=PATH_TYPE,
    metavar="FILE",
    help="File for a Manhattan plot of the variants of --genotypes: svg, pdf, png or tiff.",
)
