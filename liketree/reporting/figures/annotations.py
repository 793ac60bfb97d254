"""Text annotations for the nodes and the footnote of a tree figure."""

import re

from liketree.inference.contrasts import Effect
from liketree.inference.node_summaries import GroupSummary
from liketree.likelihood.results import EVENT_COUNT_KEY
from liketree.reporting import diagnostics, label_format, summary_text, value_format
from liketree.reporting.conditions import format_labeled_edge
from liketree.reporting.figures.palette import GRAY
from liketree.reporting.figures.text_metrics import (
    NO_BREAK_SPACE,
    NORMAL_FONT_SIZE,
    SMALL_FONT_SIZE,
    TextLine,
)
from liketree.result import TreeResult

_NO_BREAK_PATTERN = re.compile(r"\b[np] [=<]|\d to [-−]?\d")


def insert_no_break_spaces(text: str) -> str:
    """Prevent line breaks after a comparison operator and within an interval."""
    for operator in ("=", "≤", ">", "<"):
        text = text.replace(f"{operator} ", f"{operator}{NO_BREAK_SPACE}")
    return _NO_BREAK_PATTERN.sub(lambda match: match[0].replace(" ", NO_BREAK_SPACE), text)


def format_group_summary(result: TreeResult, group: GroupSummary) -> str:
    """Format the row count and first summary value of `group`, as in "n = 91, 66 events"."""
    fields = [f"n = {group.row_count:,}"]
    event_count = group.summary.event_count
    for name in label_format.list_summary_names(result)[:1]:
        if name == EVENT_COUNT_KEY and isinstance(event_count, int):
            fields.append(
                value_format.format_count(event_count, "event").replace(" ", NO_BREAK_SPACE)
            )
        elif (value := group.summary.values.get(name)) is not None:
            fields.append(f"{name} = {label_format.format_summary_value(result, value)}")
    return insert_no_break_spaces(", ".join(fields))


def format_estimate(result: TreeResult, effect: Effect, is_uncorrected: bool = False) -> str:
    """Format the estimate of `effect` with a non-breaking confidence interval."""
    text = label_format.format_effect(result, effect, is_uncorrected)
    return insert_no_break_spaces(text.replace("-", "−"))


def format_effect_heading(result: TreeResult) -> str:
    """Return the effect name, with the contrast if there is only one, or "" without effects."""
    contrasts = {
        label_format.format_contrast(result, node_id, effect)
        for node_id in result.preorder
        for effect in result.effects[node_id]
    }
    if not contrasts:
        return ""
    effect_name = value_format.capitalize_first(result.likelihood.effect_name)
    return f"{effect_name}, {contrasts.pop()}" if len(contrasts) == 1 else effect_name


def build_edge_line(result: TreeResult, child_id: int) -> TextLine:
    """Return the condition on the edge to `child_id`, without the variable name."""
    return TextLine(insert_no_break_spaces(format_labeled_edge(result, child_id, False)))


def build_split_lines(result: TreeResult, node_id: int) -> list[TextLine]:
    """Return the name of a node's split variable, and the split's statistic or p-value."""
    split = result.splits[node_id]
    return [
        TextLine(result.labels.get_display_name(split.variable), NORMAL_FONT_SIZE, is_bold=True),
        TextLine(insert_no_break_spaces(label_format.format_split_test(result, split))),
    ]


def build_effect_lines(result: TreeResult, node_id: int, *, is_detailed: bool) -> list[TextLine]:
    """Return the lines that report a node's effects.

    If `is_detailed`, they include the effect name, the contrast and the uncorrected estimate.
    Otherwise they name the contrast only if the node has several effects.
    """
    effects = result.effects[node_id]
    if not effects and is_reference_leaf(result, node_id):
        return [TextLine("Reference")]
    effect_name = value_format.capitalize_first(result.likelihood.effect_name)
    font_size = NORMAL_FONT_SIZE if is_detailed else SMALL_FONT_SIZE
    lines = []
    for effect in effects:
        contrast = label_format.format_contrast(result, node_id, effect)
        if is_detailed:
            lines.append(TextLine(f"{effect_name}, {contrast}"))
        elif len(effects) > 1:
            lines.append(TextLine(contrast))
        lines.append(TextLine(format_estimate(result, effect), font_size, is_bold=True))
        for name_and_value in label_format.format_probabilities(result, effect):
            lines.append(TextLine(value_format.capitalize_first(" ".join(name_and_value))))
        if is_detailed and effect.correction != "none":
            estimate = format_estimate(result, effect, is_uncorrected=True)
            lines.append(TextLine(f"Uncorrected {estimate}", color=GRAY))
    return lines


def is_reference_leaf(result: TreeResult, node_id: int) -> bool:
    """Return whether the effects of the other leaves are contrasts against `node_id`."""
    if node_id != result.leaves[0] or result.encoder.arms:
        return False
    return any(map(result.effects.get, result.leaves[1:]))


def build_footnote(result: TreeResult, legend: str) -> list[str]:
    """Return the sentences of a tree figure's footnote, including `legend` if it is not empty."""
    sentences = [f"{label_format.format_model_name(result)}."]
    if arms := result.encoder.arms:
        sentences.append(f"Reference arm: {label_format.format_arm_name(result, arms[0])}.")
    sentences += summary_text.format_fit_summary(result)
    if legend:
        sentences.append(legend)
    sentences += summary_text.format_footnotes(result)
    sentences += diagnostics.format_diagnostics(result)
    return [insert_no_break_spaces(sentence) for sentence in sentences]
