"""A publication table of the leaves, in Markdown or LaTeX."""

import re

from liketree.reporting import label_format, summary_text
from liketree.reporting.conditions import format_labeled_rule
from liketree.reporting.value_format import capitalize_first, escape_control_characters
from liketree.result import TreeResult

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|$&~#@]|:(?=//)|(?<=www)\.")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        "-": "-{}",  # two hyphens would become a dash
        "≤": r"\ensuremath{\le}",
    }
)
_KEY_COLUMN_COUNT = 2  # the node and its rule
_MAX_UNWRAPPED_CELL_LENGTH = 20


def build_rows(result: TreeResult) -> list[list[str]]:
    """Return the header row, a row for the root, and a row for each leaf below the root."""
    nodes = [1, *result.leaves] if result.splits else [1]
    columns = {
        "Node": [str(node) for node in nodes],
        "Rule": [format_labeled_rule(result, node) for node in nodes],
        **_build_summary_columns(result, nodes),
        **_build_effect_columns(result, nodes),
    }
    rows = [columns, *zip(*columns.values(), strict=True)]
    return [[escape_control_characters(cell) for cell in row] for row in rows]


def as_markdown(result: TreeResult) -> str:
    """Return the leaf table as a pipe table, followed by its notes."""
    rows = build_rows(result)
    header, *body = (f"| {' | '.join(map(_escape_markdown, row))} |" for row in rows)
    delimiter_row = "|--:|:--|" + "--:|" * (len(rows[0]) - _KEY_COLUMN_COUNT)
    notes = _escape_markdown(_format_notes(result))
    return "\n".join([header, delimiter_row, *body, "", notes, ""])


def as_latex(result: TreeResult) -> str:
    """Return the leaf table as a full-width `tabular`, followed by its notes."""
    rows = build_rows(result)
    header, *body = (" & ".join(map(_escape_latex, row)) + r" \\" for row in rows)
    lines = [
        r"% Needs \usepackage{array,booktabs}.",
        r"{\footnotesize\setlength{\tabcolsep}{3pt}\noindent",
        rf"\begin{{tabular}}{{{_format_column_specification(rows)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}\par\smallskip\noindent",
        _escape_latex(_format_notes(result)) + r"\par}",
    ]
    return "\n".join(lines) + "\n"


def _build_summary_columns(result: TreeResult, nodes: list[int]) -> dict[str, list[str]]:
    summaries = [result.nodes[node] for node in nodes]
    names = label_format.list_summary_names(result)
    if arms := result.encoder.arms:
        names = names[:1]
        suffixes = [f", {label_format.format_arm_name(result, arm)}" for arm in arms]
        groups_by_node = [summary.arms for summary in summaries]
    else:
        suffixes = [""]
        groups_by_node = [[summary.overall] for summary in summaries]

    columns = {}
    for suffix, *groups in zip(suffixes, *groups_by_node, strict=True):
        columns[f"n{suffix}"] = [str(group.row_count) for group in groups]
        for name in names:
            columns[capitalize_first(name) + suffix] = [
                label_format.format_summary_value(result, group.summary.values.get(name))
                for group in groups
            ]
    return columns


def _build_effect_columns(result: TreeResult, nodes: list[int]) -> dict[str, list[str]]:
    effect_name = capitalize_first(result.likelihood.effect_name)
    columns: dict[str, list[str]] = {}
    for row_index, node in enumerate(nodes):
        for effect in result.effects[node]:
            contrast_name = label_format.format_contrast(result, node, effect)
            estimate = label_format.format_effect(result, effect)
            cells = {f"{effect_name}, {contrast_name} (95% CI)": estimate}
            if effect.correction != "none":
                uncorrected = label_format.format_effect(result, effect, is_uncorrected=True)
                cells[f"Uncorrected, {contrast_name}"] = uncorrected
            for heading, cell in cells.items():
                columns.setdefault(heading, [""] * len(nodes))[row_index] = cell
    return columns


def _format_column_specification(rows: list[list[str]]) -> str:
    """Size each LaTeX column for its heading's longest word, or for its cells if they are short."""
    widths = []
    for heading, *cells in zip(*rows, strict=True):
        cell_length = min(_MAX_UNWRAPPED_CELL_LENGTH, max(map(len, cells)))
        widths.append(2 + max(*map(len, heading.split()), cell_length))
    specifications = []
    for column_index, width in enumerate(widths):
        alignment = r"\raggedright" if column_index < _KEY_COLUMN_COUNT else r"\raggedleft"
        fraction = width / sum(widths) - 0.0005  # rounded down, so that the total is at most 1
        specifications.append(
            rf">{{{alignment}\arraybackslash}}p{{\dimexpr{fraction:.3f}\linewidth-2\tabcolsep}}"
        )
    return "".join(specifications)


def _format_notes(result: TreeResult) -> str:
    sentences = [
        *summary_text.format_no_split_message(result, is_labeled=True),
        *summary_text.format_fit_summary(result),
        *summary_text.format_footnotes(result),
    ]
    return escape_control_characters(" ".join(sentences))


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def _escape_latex(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)
