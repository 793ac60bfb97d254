"""The table of `Tree.benefit`."""

from typing import Any

import pandas as pd

from liketree.errors import InputError
from liketree.inference.absolute_effects import (
    estimate_nonparametric_difference,
    estimate_standardized_differences,
)
from liketree.inference.node_summaries import summarize_node
from liketree.outcomes import get_outcome_type
from liketree.pipeline.fitting import RoutedData
from liketree.result import TreeResult

_COLUMNS = [
    *["node", "contrast", "measure", "time"],
    *["reference", "treated", "estimate", "lower", "upper", "correction"],
    *["km_estimate", "km_lower", "km_upper"],
]


def build_absolute_effect_table(
    result: TreeResult, routed_data: RoutedData, times: Any
) -> pd.DataFrame:
    """Return the absolute treatment effects, with a row for each node, estimand and contrast."""
    training, arms = routed_data.training, result.encoder.arms
    context = training.context
    if not arms:
        raise InputError("Absolute benefit needs a tree with a treatment.")
    if result.encoder.classes or len(result.effects[1]) != len(arms) - 1:
        raise InputError(
            "Absolute benefit needs one coefficient for each arm and a non-categorical outcome, "
            f"which the likelihood {result.likelihood.name!r} does not have."
        )
    outcome_type = get_outcome_type(result.config.outcome)
    estimands = outcome_type.list_estimands(context.likelihood, training.dataset, times)
    rows = []
    for node, effects in result.effects.items():
        dataset = routed_data.get_node_dataset(node)
        summary = summarize_node(context, dataset, arms)  # a loaded tree may have no curves
        reference_arm, *treated_arms = summary.arms
        for estimand in estimands:
            differences = estimate_standardized_differences(
                context, dataset, summary, effects, estimand
            )
            for effect, arm, difference in zip(effects, treated_arms, differences, strict=True):
                *arm_means, interval = difference
                keys = [node, effect.contrast.label, estimand.kind, estimand.time]
                unadjusted_interval = estimate_nonparametric_difference(
                    outcome_type, estimand, reference_arm, arm
                )
                rows.append([*keys, *arm_means, *interval, effect.correction, *unadjusted_interval])
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"time": float})
