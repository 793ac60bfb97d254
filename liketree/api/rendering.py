"""The implementation of `Tree.plot` and `Tree.render`."""

from typing import Any

from liketree.api.competitors import find_competitors
from liketree.api.display_labels import LabelArgument, apply_labels
from liketree.api.tree_state import TreeState
from liketree.io.atomic_write import write_file_atomically
from liketree.parallel.executor import create_executor
from liketree.reporting import file_formats
from liketree.reporting.deferred_types import TreeFigure
from liketree.reporting.figure_options import STYLES, FigureOptions
from liketree.result import TreeResult
from liketree.validation import PathLike, validate_choice, validate_optional_integer

_REPORT_COMPETITOR_COUNT = 3
_MIN_DPI = 20


def plot_tree(
    state: TreeState, style: str, labels: LabelArgument, figure_arguments: dict[str, Any]
) -> TreeFigure:
    """Draw the final tree, or its pruning path, in `style`."""
    from liketree.reporting.figures import selection, styles

    options = _parse_figure_options(state.result, style, figure_arguments)
    result = apply_labels(state.complete_result(), labels)
    if style == "pruning":
        return selection.create_pruning_figure(result, options)
    return styles.create_tree_figure(result, style, options)


def render_tree(
    state: TreeState,
    path: PathLike,
    style: str | None,
    labels: LabelArgument,
    dpi: int | None,
    data: Any,
    genotypes: PathLike | None,
    figure_arguments: dict[str, Any],
) -> None:
    """Write the tree to `path` in the format of its extension."""
    output_path = state.validate_output_path(path, file_formats.OUTPUT_EXTENSIONS, data)
    suffix = output_path.suffix.lower()
    arguments = {"style": style, "labels": labels, "dpi": dpi} | figure_arguments
    file_formats.check_arguments_apply([suffix], arguments | {"data": data, "genotypes": genotypes})
    if suffix in file_formats.IMAGE_EXTENSIONS:
        dpi = validate_optional_integer("dpi", dpi, _MIN_DPI) or file_formats.DEFAULT_DPI
        figure = plot_tree(state, style or "full", labels, figure_arguments)
        content = figure.as_bytes(suffix[1:], dpi)
    elif suffix == ".html":
        html = _render_report(state, style or "full", labels, data, genotypes, figure_arguments)
        content = html.encode()
    else:
        content = file_formats.render_text_file(
            apply_labels(state.complete_result(), labels), suffix
        )
    write_file_atomically(output_path, content)


def _parse_figure_options(
    result: TreeResult, style: str, arguments: dict[str, Any]
) -> FigureOptions:
    has_panels = validate_choice("style", style, STYLES) == "full"
    has_curves = has_panels and bool(result.nodes[1].overall.summary.steps)
    return FigureOptions.from_arguments(arguments, has_curves)


def _render_report(
    state: TreeState,
    style: str,
    labels: LabelArgument,
    data: Any,
    genotypes: PathLike | None,
    figure_arguments: dict[str, Any],
) -> str:
    """Return the HTML report, with competitor splits if training data are available."""
    from liketree.reporting.report import ReportSections, render_report

    style = validate_choice("style of a report", style, STYLES[:-1])
    options = _parse_figure_options(state.result, style, figure_arguments)
    result = apply_labels(state.complete_result(), labels)
    competitors = None
    if routed_data := state.find_training_data(data, genotypes):
        with create_executor(state.n_jobs, state.progress) as executor:
            nodes = result.splits or [1]  # a tree without splits lists the root's candidates
            competitors = find_competitors(
                result, routed_data, nodes, _REPORT_COMPETITOR_COUNT, executor
            )
    return render_report(
        result, style, options, ReportSections(competitors, **state.report_sections)
    )
