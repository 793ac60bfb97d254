"""Formatting of a tree's title, arms, contrasts, effects and node summaries."""

import math

import numpy as np

from liketree.inference.contrasts import Effect
from liketree.inference.node_summaries import GroupSummary
from liketree.levels import Level
from liketree.reporting.genotypes import list_ancestry_covariates
from liketree.reporting.value_format import format_number, format_p_value
from liketree.result import TreeResult
from liketree.tree.split import Split

_MAX_SUMMARY_VALUE_COUNT = 6
_MAX_ARM_CODE_LENGTH = 3  # a longer level is taken to be a descriptive name


def get_effect_interval(
    result: TreeResult, effect: Effect, is_uncorrected: bool = False
) -> tuple[float, float, float]:
    """Return the estimate and 95% confidence limits on the reporting scale, or three NaNs."""
    coefficients = effect.uncorrected_interval if is_uncorrected else effect.reported_interval
    values = np.array(coefficients or [math.nan] * 3)
    if result.likelihood.effect_scale == "log":
        with np.errstate(over="ignore"):
            values = np.exp(values)
    return float(values[0]), float(values[1]), float(values[2])


def format_effect(result: TreeResult, effect: Effect, is_uncorrected: bool = False) -> str:
    """Format an estimate with its confidence interval, as in "0.69 (0.54 to 0.88)"."""
    values = get_effect_interval(result, effect, is_uncorrected)
    if math.isnan(values[0]):
        return "not estimable"
    magnitudes = [abs(value) for value in values]
    if 0.1 <= max(magnitudes) < 100 and min(magnitudes) >= 0.005:
        estimate, lower, upper = (f"{value:.2f}" for value in values)
    else:
        estimate, lower, upper = map(format_number, values)
    return f"{estimate} ({lower} to {upper})"


def format_probabilities(result: TreeResult, effect: Effect) -> list[tuple[str, str]]:
    """Return an effect that is an odds as a named probability, as in [("concordance", "0.41")]."""
    name = result.likelihood.probability_name
    if name is None:
        return []
    odds, _, _ = get_effect_interval(result, effect)
    return [] if math.isnan(odds) else [(name, f"{odds / (1 + odds):.2f}")]


def format_split_test(result: TreeResult, split: Split) -> str:
    """Format the p-value of `split` or, if it was not tested, its statistic."""
    if split.p_value is None:
        return f"{result.config.statistic} = {format_number(split.statistic)}"
    text = format_p_value(split.p_value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def list_summary_names(result: TreeResult) -> list[str]:
    """Return the names of the first few summary values, excluding confidence limits."""
    excluded_suffixes = ["_lower", "_upper"]
    if result.encoder.arms:
        # A value for each class, as in share[poor], in each arm would be too many to read.
        excluded_suffixes.append("]")
    all_names = result.nodes[1].overall.summary.values
    names = [name for name in all_names if not name.endswith(tuple(excluded_suffixes))]
    return names[:_MAX_SUMMARY_VALUE_COUNT]


def format_group_summary(result: TreeResult, group: GroupSummary) -> str:
    """Format the size and summary of `group`, as in "n = 281, events = 160, median = 1140"."""
    entries = [f"n = {group.row_count}"]
    for name in list_summary_names(result):
        if (value := group.summary.values.get(name)) is not None:
            entries.append(f"{name} = {format_number(value)}")
    return ", ".join(entries)


def format_summary_value(result: TreeResult, value: float | str | None) -> str:
    """Format a summary value; a level of the outcome is replaced by its label."""
    if isinstance(value, str):
        return result.labels.get_level_label(_get_first_outcome_column(result), value)
    return format_number(value)


def format_arm_name(result: TreeResult, arm: Level) -> str:
    """Return the label or name of `arm`; a mere code is qualified, as in "hormon = 1"."""
    treatment = result.config.treatment or ""
    labels = result.labels
    arms = result.encoder.arms
    name = labels.get_level_label(treatment, arm)
    has_descriptive_levels = any(
        isinstance(level, str) and len(level) > _MAX_ARM_CODE_LENGTH for level in arms
    )
    if has_descriptive_levels or all(labels.has_level_label(treatment, level) for level in arms):
        return name
    return f"{labels.get_display_name(treatment)} = {name}"


def format_contrast(result: TreeResult, node: int, effect: Effect) -> str:
    """Format the contrast of `effect` for display beside `node`: "1 vs 0" or "vs node 2"."""
    comparison = effect.contrast
    if comparison.is_between_leaves:
        return f"vs node {comparison.reference}{comparison.equation_suffix}"
    arm = result.labels.get_level_label(result.config.treatment, comparison.group)
    reference = result.labels.get_level_label(result.config.treatment, comparison.reference)
    return f"{arm} vs {reference}{comparison.equation_suffix}"


def format_node_effects(result: TreeResult, node: int) -> list[str]:
    """Return a line for each effect of `node`, as in "hazard ratio 1 vs 0: 0.69 (0.54 to 0.88)"."""
    lines = []
    for effect in result.effects[node]:
        heading = f"{result.likelihood.effect_name} {format_contrast(result, node, effect)}"
        values = [format_effect(result, effect)]
        values += [f"{name} {value}" for name, value in format_probabilities(result, effect)]
        lines.append(f"{heading}: {', '.join(values)}")
    return lines


def format_title(result: TreeResult) -> str:
    """Return a title with the rule, the likelihood, and the outcome and treatment columns."""
    config = result.config
    model = f"{result.likelihood.name} model of {', '.join(config.outcome.values())}"
    treatment = "" if config.treatment is None else f", with treatment {config.treatment}"
    return f"{config.rule.capitalize()} tree: {model}{treatment}"


def format_labeled_title(result: TreeResult) -> str:
    """Return a title with display labels. It omits the model, which the footnotes name."""
    config = result.config
    outcome = result.labels.get_display_name(_get_first_outcome_column(result))
    text = f"{config.rule.capitalize()} tree: {outcome}"
    if config.treatment is None:
        return text
    return f"{text} by {result.labels.get_display_name(config.treatment)}"


def format_model_name(result: TreeResult) -> str:
    """Format the likelihood's name, as in "Cox model"."""
    return f"{result.likelihood.name.replace('_', ' ').title()} model"


def list_covariate_labels(result: TreeResult) -> list[str]:
    """Return the display names of the adjustment covariates."""
    names = [result.labels.get_display_name(column) for column in result.config.adjust]
    return names + list_ancestry_covariates(result)


def _get_first_outcome_column(result: TreeResult) -> str:
    return next(iter(result.config.outcome.values()))
