"""The output file formats of a tree, by extension."""

import io
from collections.abc import Collection, Mapping

from liketree.errors import InputError
from liketree.reporting import graphs, leaf_table, summary_text, tables
from liketree.result import TreeResult

_RASTER_EXTENSIONS = (".png", ".tiff", ".tif")
IMAGE_EXTENSIONS = (".svg", ".pdf", *_RASTER_EXTENSIONS)
OUTPUT_EXTENSIONS = (*IMAGE_EXTENSIONS, ".html", ".dot", ".graphml", ".csv", ".md", ".tex")
DEFAULT_DPI = 300
_FIGURE_EXTENSIONS = (*IMAGE_EXTENSIONS, ".html")
_EXTENSIONS_BY_PARAMETER = {
    "dpi": _RASTER_EXTENSIONS,
    "labels": (*_FIGURE_EXTENSIONS, ".dot", ".md", ".tex"),
    "data": (".html",),
    "genotypes": (".html",),
}


def get_supported_extensions(parameter: str) -> tuple[str, ...]:
    """Return the extensions of the formats that use the `render` parameter named `parameter`."""
    return _EXTENSIONS_BY_PARAMETER.get(parameter, _FIGURE_EXTENSIONS)


def check_arguments_apply(suffixes: Collection[str], arguments: Mapping[str, object]) -> None:
    """Raise InputError if one of `arguments` is set but no format in `suffixes` uses it."""
    for name, value in arguments.items():
        extensions = get_supported_extensions(name)
        if value is not None and set(suffixes).isdisjoint(extensions):
            raise InputError(f"{name} applies only to files that end in {', '.join(extensions)}.")


def render_text_file(result: TreeResult, suffix: str) -> bytes:
    """Return the content of the graph or table file with the extension `suffix`."""
    if suffix == ".csv":
        table = tables.build_leaf_effect_table(result)
        if message := summary_text.format_no_split_message(result):
            table = table.assign(note=message)
        return tables.as_csv(table).encode()
    if suffix == ".graphml":
        import networkx

        stream = io.BytesIO()
        networkx.write_graphml(graphs.to_networkx(result), stream, infer_numeric_types=True)
        return stream.getvalue()
    if suffix == ".dot":
        return str(graphs.to_graphviz(result).source).encode()
    if suffix == ".md":
        return leaf_table.as_markdown(result).encode()
    return leaf_table.as_latex(result).encode()
