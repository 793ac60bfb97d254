"""Conversion of a tree to a NetworkX graph and to a Graphviz graph."""

import html
import math
from typing import TYPE_CHECKING, Any

from liketree.reporting import diagnostics, label_format, summary_text, tables
from liketree.reporting.conditions import format_edge, format_labeled_edge, format_rule
from liketree.reporting.value_format import capitalize_first, escape_control_characters, wrap_lines
from liketree.result import TreeResult

if TYPE_CHECKING:
    import graphviz
    import networkx

_SPLIT_ATTRIBUTES = ("variable", "threshold", "statistic", "p_value")
_FONT = {"fontname": "Helvetica", "fontsize": "10"}
_GRAY = "#555555"
_NOTE_TAG = f'font color="{_GRAY}" point-size="9"'
_FILL_COLOR_BY_SIGN = {-1: "#cfe6f5", 0: "#f0f0f0", 1: "#fadfc9"}
# Line widths in characters.
_EDGE_WIDTH = 30
_NODE_WIDTH = 50
_EFFECT_WIDTH = 60


def to_networkx(result: TreeResult) -> networkx.DiGraph:
    """Return the final tree with scalar attributes; an undefined attribute is omitted."""
    import networkx

    graph = networkx.DiGraph(
        likelihood=result.likelihood.name,
        rule=result.config.rule,
        statistic=result.config.statistic,
        notes=_format_graph_notes(result),
    )
    for node in result.preorder:
        graph.add_nodes_from([(node, _build_node_attributes(result, node))])
        if node > 1:
            parent, is_right = node // 2, node % 2 == 1
            condition = escape_control_characters(format_edge(result.splits[parent], is_right))
            graph.add_edge(parent, node, side="right" if is_right else "left", condition=condition)
    return graph


def to_graphviz(result: TreeResult) -> graphviz.Digraph:
    """Return the final tree with children in order and leaves colored by their effect's sign."""
    import graphviz

    sign_by_leaf = {leaf: _get_effect_sign(result, leaf) for leaf in result.leaves}
    caption = _format_caption(result, has_colored_leaves=any(sign_by_leaf.values()))
    graph = graphviz.Digraph(
        "tree",
        graph_attr={"ordering": "out", "pad": "0.2", "label": caption, **_FONT},
        node_attr={"shape": "box", "style": "rounded,filled", "color": _GRAY, **_FONT},
        edge_attr={"color": _GRAY, "arrowsize": "0.6", **_FONT},
    )
    for node in result.preorder:
        fill_color = _FILL_COLOR_BY_SIGN[sign_by_leaf[node]] if node in sign_by_leaf else "white"
        graph.node(str(node), _format_node_label(result, node), fillcolor=fill_color)
        if node > 1:
            condition = format_labeled_edge(result, node, includes_name=False)
            label = _format_label([_format_rows([f" {condition}"], _EDGE_WIDTH)])
            graph.edge(str(node // 2), str(node), label)
    return graph


def _format_graph_notes(result: TreeResult) -> str:
    """Return all summary sentences as one string, because a GraphML attribute is a scalar."""
    sentences = [
        *summary_text.format_overall_effect(result),
        *summary_text.format_no_split_message(result),
        *summary_text.format_fit_summary(result),
        *summary_text.format_footnotes(result),
        *diagnostics.format_diagnostics(result),
    ]
    return escape_control_characters(" ".join(sentences))


def _build_node_attributes(result: TreeResult, node: int) -> dict[str, Any]:
    group = result.nodes[node].overall
    split = result.splits.get(node)
    attributes: dict[str, Any] = {
        **group.summary.values,
        "n": group.row_count,
        "leaf": split is None,
        "rule": format_rule(result.splits, node),
        **tables.build_effect_record(result, node),
    }
    if split is not None:
        attributes |= {name: getattr(split, name) for name in _SPLIT_ATTRIBUTES}
    return {
        escape_control_characters(name): (
            escape_control_characters(value) if isinstance(value, str) else value
        )
        for name, value in attributes.items()
        if _is_defined(value)
    }


def _is_defined(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else value is not None


def _get_effect_sign(result: TreeResult, node: int) -> int:
    """Return −1 or 1 if all confidence intervals of `node` are below or above the null, else 0."""
    intervals = [effect.reported_interval or (0, 0, 0) for effect in result.effects[node]]
    signs = {(lower > 0) - (upper < 0) for _, lower, upper in intervals}
    return signs.pop() if len(signs) == 1 else 0


def _format_caption(result: TreeResult, has_colored_leaves: bool) -> str:
    findings = summary_text.format_overall_effect(result)
    findings += summary_text.format_no_split_message(result, is_labeled=True)
    notes = []
    if has_colored_leaves:
        null_value = 1 if result.likelihood.effect_scale == "log" else 0
        notes.append(
            f"Confidence intervals are below {null_value} in blue leaves, above in orange."
        )
    notes += summary_text.format_fit_summary(result)
    notes += summary_text.format_footnotes(result)
    notes += diagnostics.format_diagnostics(result)
    width = min(130, 40 + 22 * len(result.leaves))
    rows = [
        _format_rows([label_format.format_labeled_title(result)], width, "b"),
        _format_rows(findings, width),
        _format_rows([" ".join(notes)], width, _NOTE_TAG),
    ]
    return _format_label(rows)


def _format_node_label(result: TreeResult, node: int) -> str:
    summary = result.nodes[node]
    split = result.splits.get(node)
    if result.encoder.arms and split is None:
        group_lines = [
            f"{label_format.format_arm_name(result, arm)}: "
            + label_format.format_group_summary(result, group)
            for arm, group in zip(result.encoder.arms, summary.arms, strict=True)
        ]
    else:
        group_lines = [label_format.format_group_summary(result, summary.overall)]
    rows = [
        _format_rows([f"Node {node}"], _NODE_WIDTH, _NOTE_TAG),
        _format_rows(group_lines, _NODE_WIDTH),
    ]
    effect_lines = label_format.format_node_effects(result, node)
    for effect, line in zip(result.effects[node], effect_lines, strict=True):
        rows.append(_format_rows([capitalize_first(line)], _EFFECT_WIDTH, "" if split else "b"))
        if effect.correction != "none":
            estimate = label_format.format_effect(result, effect, is_uncorrected=True)
            rows.append(_format_rows([f"Uncorrected {estimate}"], _NODE_WIDTH, _NOTE_TAG))
    if split is not None:
        variable_name = result.labels.get_display_name(split.variable)
        rows.append(_format_rows([variable_name], _NODE_WIDTH, "b"))
        rows.append(_format_rows([label_format.format_split_test(result, split)], _NODE_WIDTH))
    return _format_label(rows)


def _format_rows(lines: list[str], width: int, tag: str = "") -> str:
    """Return `lines`, wrapped and enclosed in `tag`, as the rows of a Graphviz table label."""
    # Graphviz interprets backslash escapes even in a table label.
    escaped_lines = [
        html.escape(line, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
        for line in wrap_lines(lines, width)
    ]
    start_tag, end_tag = (f"<{tag}>", f"</{tag.split()[0]}>") if tag else ("", "")
    return "".join(f"<tr><td>{start_tag}{line}{end_tag}</td></tr>" for line in escaped_lines)


def _format_label(rows: list[str]) -> str:
    content = "".join(rows) or "<tr><td></td></tr>"
    return f'<<table border="0" cellspacing="0" cellpadding="1">{content}</table>>'
