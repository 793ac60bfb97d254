"""The summary of a tree, an outline with aligned columns, for terminals and notebooks."""

from liketree.reporting import diagnostics, label_format, summary_text
from liketree.reporting.conditions import format_edge
from liketree.reporting.html_rendering import render_template
from liketree.reporting.text_tables import align_columns
from liketree.reporting.value_format import format_number, format_p_value, wrap_lines
from liketree.result import TreeResult
from liketree.tree.structure import get_path_from_root

_LINE_WIDTH = 100
_CONDITION_WIDTH = 44

type _Columns = dict[tuple[str, str], list[str]]  # cells in preorder, by two-line heading


def as_text(result: TreeResult) -> str:
    """Return the summary of the final tree as plain text."""
    introduction = [label_format.format_title(result), *summary_text.format_fit_summary(result)]
    header_rows, body_rows = _build_outline(result)
    blocks = [
        _format_paragraphs(introduction),
        _format_paragraphs(summary_text.format_overall_effect(result)),
        align_columns(header_rows + body_rows),
        _format_paragraphs(_format_notes(result)),
    ]
    return "\n\n".join(filter(None, blocks))


def as_html(result: TreeResult) -> str:
    """Return the summary of the final tree as an HTML fragment."""
    introduction = summary_text.format_fit_summary(result)
    introduction += summary_text.format_overall_effect(result)
    header_rows, body_rows = _build_outline(result)
    return render_template(
        "tree_summary.html",
        title=label_format.format_title(result),
        introduction=introduction,
        header_rows=header_rows,
        body_rows=body_rows,
        notes=_format_notes(result),
    )


def _format_paragraphs(paragraphs: list[str]) -> str:
    return "\n".join(wrap_lines(paragraphs, _LINE_WIDTH))


def _format_notes(result: TreeResult) -> list[str]:
    return [
        *summary_text.format_no_split_message(result),
        *_format_legend(result),
        *summary_text.format_footnotes(result),
        *diagnostics.format_diagnostics(result),
    ]


def _format_legend(result: TreeResult) -> list[str]:
    """Return the order of the arms, and the display names of the columns that the outline uses."""
    treatment = result.config.treatment
    lines = []
    if arms := result.encoder.arms:
        lines.append(f"Arms are shown as {treatment} = {' / '.join(map(str, arms))}.")
    columns = [*result.config.outcome.values(), treatment]
    columns += [split.variable for split in result.splits.values()]
    display_names = result.labels.names
    entries = [
        f"{column}: {display_names[column]}"
        for column in dict.fromkeys(columns)
        if column and column in display_names
    ]
    if entries:
        lines.append(f"{'; '.join(entries)}.")
    return lines


def _build_outline(result: TreeResult) -> tuple[list[list[str]], list[list[str]]]:
    """Return the header rows and the body rows. A long condition continues on further rows."""
    columns = (
        _build_summary_columns(result) | _build_effect_columns(result) | _build_test_columns(result)
    )
    upper_header, lower_header = map(list, zip(("", "node"), *columns, strict=True))
    header_rows = [upper_header, lower_header] if any(upper_header) else [lower_header]
    body_rows = []
    for row_index, node in enumerate(result.preorder):
        first_line, *continuation_lines = _format_node_lines(result, node)
        body_rows.append([first_line, *(cells[row_index] for cells in columns.values())])
        body_rows += [[line, *[""] * len(columns)] for line in continuation_lines]
    return header_rows, body_rows


def _format_node_lines(result: TreeResult, node: int) -> list[str]:
    """Return the lines of the outline's first column for `node`: branches, number and condition."""
    if node == 1:
        return ["[1] all rows"]
    is_right = node % 2 == 1
    indents = ["   " if child % 2 else "│  " for child in get_path_from_root(node)[1:]]
    branch = "".join(indents[:-1]) + ("└─ " if is_right else "├─ ")
    condition = format_edge(result.splits[node // 2], is_right)
    first_line, *continuation_lines = _wrap_condition(condition)
    return [
        f"{branch}[{node}] {first_line}",
        *(f"{''.join(indents)}    {line}" for line in continuation_lines),
    ]


def _wrap_condition(condition: str) -> list[str]:
    """Break `condition` into lines, only between the levels of a list."""
    lines = [""]
    for item in condition.split(", "):
        if lines[-1] and len(lines[-1]) + len(item) > _CONDITION_WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    lines[-1] = lines[-1].removesuffix(", ")
    return lines


def _build_summary_columns(result: TreeResult) -> _Columns:
    summaries = [result.nodes[node] for node in result.preorder]
    groups_by_node = [summary.arms or [summary.overall] for summary in summaries]
    sizes = [" / ".join(str(group.row_count) for group in groups) for groups in groups_by_node]
    columns = {("", "n"): sizes}
    names = label_format.list_summary_names(result)
    if len(result.encoder.arms) > 2:
        names = names[:1]
    for name in names:
        columns["", name] = [
            " / ".join(format_number(group.summary.values.get(name)) for group in groups)
            for groups in groups_by_node
        ]
    return columns


def _build_effect_columns(result: TreeResult) -> _Columns:
    nodes = result.preorder
    columns: _Columns = {}
    for row_index, node in enumerate(nodes):
        for effect in result.effects[node]:
            cells = [(result.likelihood.effect_name, label_format.format_effect(result, effect))]
            if effect.correction != "none":
                estimate = label_format.format_effect(result, effect, is_uncorrected=True)
                cells.append(("uncorrected", estimate))
            cells += label_format.format_probabilities(result, effect)
            contrast_name = label_format.format_contrast(result, node, effect)
            for name, cell in cells:
                columns.setdefault((name, contrast_name), [""] * len(nodes))[row_index] = cell
    return columns


def _build_test_columns(result: TreeResult) -> _Columns:
    if not result.splits:
        return {}
    splits = [result.splits.get(node) for node in result.preorder]
    statistics = [format_number(split.statistic) if split else "" for split in splits]
    columns = {("", result.config.statistic): statistics}
    p_values = [split.p_value if split else None for split in splits]
    if any(p_value is not None for p_value in p_values):
        columns["", "p"] = ["" if value is None else format_p_value(value) for value in p_values]
    return columns
