"""The figure options, and their conversion to the arguments of `render`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from liketree.cli.arguments import parse_json_or_text, parse_pairs
from liketree.cli.options import combine_decorators
from liketree.errors import InputError

_MIN_DPI = 20
_COMMON_OPTIONS = [
    click.option(
        "--labels",
        metavar="FILE",
        help="JSON file of display names, units and level labels, keyed by column.",
    ),
    click.option(
        "--label",
        multiple=True,
        metavar="COLUMN=TEXT",
        help="Display name of one column. May be repeated.",
    ),
    click.option(
        "--width",
        metavar="MM",
        help="Figure width in millimeters, or single (85 mm) or double (180 mm) for a journal's "
        "columns.  [default: fits the content]",
    ),
    click.option("--dpi", type=int, help="Resolution of png and tiff figures.  [default: 300]"),
    click.option(
        "--font",
        metavar="FAMILY",
        help="Font family of the figure, which must be installed.  [default: DejaVu Sans]",
    ),
    click.option(
        "--title",
        metavar="TEXT",
        help="Title of the figure, or '' for no title.  [default: generated]",
    ),
    click.option(
        "--notes/--no-notes", default=None, help="Show the figure's footnote.  [default: shown]"
    ),
]
_TREE_OPTIONS = [
    click.option(
        "--style",
        metavar="NAME",
        help="Figure style: full, compact, sideways, forest or pruning.  [default: full]",
    ),
    click.option(
        "--bands",
        is_flag=True,
        default=None,
        help="Draw 95% confidence bands around survival curves.",
    ),
    click.option(
        "--at-risk/--no-at-risk",
        default=None,
        help="Show the numbers at risk below survival curves.  [default: shown]",
    ),
    click.option("--time-unit", metavar="TEXT", help="Unit of the time axis, such as years."),
    click.option(
        "--time-scale",
        type=float,
        help="Number of the data's time units in one --time-unit, such as 365.25 days in a year.",
    ),
]
_RENDER_ARGUMENT_NAMES = (
    "labels",
    "width",
    "dpi",
    "font",
    "title",
    "notes",
    "style",
    "bands",
    "at_risk",
    "time_unit",
    "time_scale",
)

figure_options = combine_decorators(_COMMON_OPTIONS)
tree_figure_options = combine_decorators([*_TREE_OPTIONS, *_COMMON_OPTIONS])


def pop_render_arguments(paths: Sequence[Path], option_values: dict[str, Any]) -> dict[str, Any]:
    """Remove the figure options from `option_values`, and return them as arguments of `render`.

    The arguments are validated against the output `paths` now, so that an error precedes the fit.
    """
    arguments = {
        name: value
        for name in _RENDER_ARGUMENT_NAMES
        if (value := option_values.pop(name, None)) is not None
    }
    if "width" in arguments:
        arguments["width"] = parse_json_or_text(arguments["width"])
    if "labels" in arguments:
        arguments["labels"] = _read_labels(arguments["labels"])
    for column, display_name in parse_pairs("--label", option_values.pop("label")).items():
        labels = arguments.setdefault("labels", {})
        file_entry = labels.get(column)
        file_fields = file_entry if isinstance(file_entry, dict) else {}
        labels[column] = file_fields | {"name": display_name}
    _validate_render_arguments(paths, arguments)
    return arguments


def select_render_arguments(path: Path, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `arguments` of `render` that apply to the file format of `path`."""
    from liketree.reporting.file_formats import get_supported_extensions

    return {
        name: value
        for name, value in arguments.items()
        if path.suffix.lower() in get_supported_extensions(name)
    }


def _read_labels(path: str) -> Any:
    """Return the content of the JSON file at `path`, after validating it as `labels`."""
    from liketree.data.labels import Labels

    try:
        labels = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read labels from {path}: {error}.") from error
    Labels.from_argument(labels)
    return labels


def _validate_render_arguments(paths: Sequence[Path], arguments: Mapping[str, Any]) -> None:
    from liketree.reporting import file_formats
    from liketree.reporting.figure_options import STYLES, FigureOptions
    from liketree.validation import validate_choice, validate_optional_integer

    file_formats.check_arguments_apply([path.suffix.lower() for path in paths], arguments)
    validate_choice("style", arguments.get("style", "full"), STYLES)
    validate_optional_integer("dpi", arguments.get("dpi"), _MIN_DPI)
    appearance_arguments = {
        name: value for name, value in arguments.items() if name not in ("style", "labels", "dpi")
    }
    may_have_curves = True  # unknown until the tree is fitted
    FigureOptions.from_arguments(appearance_arguments, may_have_curves)
