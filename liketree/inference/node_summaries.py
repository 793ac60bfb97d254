"""The outcome summaries and uncorrected treatment effects of one node."""

import math
from dataclasses import dataclass, replace

from liketree.data.dataset import Dataset
from liketree.inference.contrasts import (
    Contrast,
    Effect,
    apply_honest_estimates,
    estimate_contrasts,
    try_fit_model,
)
from liketree.levels import Level
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.results import EVENT_COUNT_KEY, Summary
from liketree.model.hypothesis import build_base_design
from liketree.numerics import Array
from liketree.search.context import SearchContext


@dataclass(frozen=True)
class GroupSummary:
    """The size and outcome summary of a node or one of its arms. An empty group has no values."""

    row_count: int
    summary: Summary


@dataclass(frozen=True)
class NodeSummary:
    """A node's summary over all rows and, with a treatment, by arm and as effects."""

    overall: GroupSummary
    arms: list[GroupSummary]
    effects: list[Effect]


def summarize_node(
    context: SearchContext,
    dataset: Dataset,
    arms: tuple[Level, ...],
    estimation_mask: Array | None = None,
) -> NodeSummary:
    """Summarize a node's `dataset`, and contrast each of `arms` with the first.

    `estimation_mask` marks the rows that were not used to select the tree, for honest effects.
    """
    likelihood = context.likelihood
    overall = _summarize_group(likelihood, dataset)
    if not arms:
        return NodeSummary(overall, [], [])
    arm_summaries = [
        _summarize_group(likelihood, dataset.take(dataset.arm == arm)) for arm in range(len(arms))
    ]
    effects = _estimate_treatment_effects(context, dataset, arms)
    if estimation_mask is not None:
        honest_effects = _estimate_treatment_effects(context, dataset.take(estimation_mask), arms)
        effects = apply_honest_estimates(effects, honest_effects)
    return NodeSummary(overall, arm_summaries, effects)


def _estimate_treatment_effects(
    context: SearchContext, dataset: Dataset, arms: tuple[Level, ...]
) -> list[Effect]:
    model = try_fit_model(context, dataset, build_base_design(dataset))
    contrasts = [Contrast(arm, arms[0]) for arm in arms[1:]]
    effects_by_arm = estimate_contrasts(context, dataset, model, contrasts)
    return [effect for effects in effects_by_arm for effect in effects]


def _summarize_group(likelihood: Likelihood, dataset: Dataset) -> GroupSummary:
    if not len(dataset):
        return GroupSummary(0, Summary({}))
    if not likelihood.has_hook("summarize"):
        counts = {} if dataset.events is None else {EVENT_COUNT_KEY: dataset.effective_size}
        return GroupSummary(len(dataset), Summary(counts))
    summary = likelihood.call_hook("summarize", **dataset.hook_arguments)
    if not isinstance(summary, Summary):
        raise likelihood.create_plugin_error(
            f"must return a liketree.Summary from `summarize`; got {type(summary).__name__}"
        )
    values = {name: _to_json_value(value) for name, value in summary.values.items()}
    return GroupSummary(len(dataset), replace(summary, values=values))


def _to_json_value(value: float | str | None) -> float | str | None:
    if value is None or isinstance(value, str):
        return value
    if not math.isfinite(value):
        return None
    return value.item() if hasattr(value, "item") else value
