"""The sentences that all outputs share: the data used, the search, and the findings."""

from liketree.data.row_filter import ExclusionSummary
from liketree.reporting import genotypes, label_format
from liketree.reporting.conditions import format_edge, format_labeled_edge
from liketree.reporting.value_format import format_count, format_number
from liketree.result import TreeResult
from liketree.selection.base import create_selector


def list_exclusions(exclusion_summary: ExclusionSummary) -> list[str]:
    """Return the excluded row count for each reason, as in "3 for missing age"."""
    excluded_counts = exclusion_summary.excluded_row_counts
    return [f"{count:,} for {reason}" for reason, count in excluded_counts.items()]


def format_exclusions(exclusion_summary: ExclusionSummary) -> str:
    """Return a sentence with the numbers of rows used and excluded, and the reasons."""
    used_text = f"{format_count(exclusion_summary.row_count, 'row')} used"
    exclusions = list_exclusions(exclusion_summary)
    if not exclusions:
        return f"{used_text}, none excluded."
    excluded_count = sum(exclusion_summary.excluded_row_counts.values())
    return f"{used_text}, {excluded_count:,} excluded ({', '.join(exclusions)})."


def format_excluded_columns(reasons: dict[str, str]) -> str:
    """Return a sentence that lists the columns excluded from the search, with their `reasons`."""
    entries = [f"{column} ({reason})" for column, reason in reasons.items()]
    return f"Not searched: {', '.join(entries)}."


def format_failed_fits(failed_fit_count: int) -> str:
    """Return a sentence with the number of candidate models that failed to fit."""
    return f"Skipped {format_count(failed_fit_count, 'model')} that could not be fitted."


def format_fit_summary(result: TreeResult) -> list[str]:
    """Return a line on the model and the rows, a line on the search, and any further notes."""
    exclusion_summary = result.exclusion_summary
    lines = [
        f"{_format_adjustment(result)} {format_exclusions(exclusion_summary)}",
        _format_search(result),
    ]
    if estimation_fraction := result.config.honest:
        lines.append(
            f"Grown and selected on {1 - estimation_fraction:.0%} of the rows. "
            "Counts include all rows."
        )
    lines += genotypes.format_variant_summary(result)
    if exclusion_summary.excluded_columns:
        lines.append(format_excluded_columns(exclusion_summary.excluded_columns))
    if result.failed_fit_count:
        lines.append(format_failed_fits(result.failed_fit_count))
    return lines


def get_heterogeneity_p_value(result: TreeResult) -> float | None:
    """Return the root's p-value if it tests treatment effect heterogeneity, and otherwise None."""
    if result.hypothesis.has_main_effect_in_null and result.unpruned.splits:
        return result.unpruned.splits[0].p_value
    return None


def has_subgroup_effects(result: TreeResult) -> bool:
    """Return whether the final tree has a split, and an effect in one of its leaves."""
    return bool(result.retained_nodes) and any(map(result.effects.get, result.leaves))


def format_root_effects(result: TreeResult) -> list[str]:
    """Return a sentence for each effect in the full sample."""
    return [f"Overall {line}." for line in label_format.format_node_effects(result, 1)]


def format_overall_effect(result: TreeResult) -> list[str]:
    """Return the overall effect and its heterogeneity test; nothing unless an interaction tree."""
    if not result.hypothesis.has_main_effect_in_null:
        return []
    lines = format_root_effects(result)
    if get_heterogeneity_p_value(result) is not None:
        test = label_format.format_split_test(result, result.unpruned.splits[0])
        lines.append(f"Global test of heterogeneity: {test}.")
    return lines


def format_no_split_message(result: TreeResult, is_labeled: bool = False) -> list[str]:
    """Return the message for a tree without splits, or nothing for any other tree.

    With `is_labeled`, the best candidate split is written with display labels.
    """
    if result.retained_nodes:
        return []
    if not result.unpruned.splits:
        return [f"No subgroup found: {result.no_split_reason}."]
    best_split = result.unpruned.splits[0]
    test = f"{result.config.statistic} = {format_number(best_split.statistic)}"
    if best_split.p_value is not None:
        test += f", {label_format.format_split_test(result, best_split)}"
    condition = (
        format_labeled_edge(result, 2)
        if is_labeled
        else format_edge(best_split, False, is_rounded=True)
    )
    conclusion = "Pruned to the root." if result.is_manually_pruned else "No subgroup found."
    return [f"{conclusion} The best candidate was {condition} ({test})."]


def format_footnotes(result: TreeResult) -> list[str]:
    """Return a paragraph on how to interpret the estimates, or none if no note applies."""
    has_effects = any(map(result.effects.get, result.preorder))
    sentences = []
    if has_effects:
        sentences.append("Effects have 95% confidence intervals.")
    if any(split.p_value is not None for split in result.unpruned.splits):
        sentences.append("p-values are adjusted for multiplicity.")
    if has_effects and result.retained_nodes:
        sentences.append(format_correction(result))
    if result.retained_nodes and result.config.missing == "surrogate":
        sentences.append("Rows with a missing split variable follow surrogate splits.")
    if result.pooled_model is None and not result.encoder.arms:
        sentences.append("Effects between leaves need prune(data=...).")
    return [" ".join(sentences)] if sentences else []


def format_correction(result: TreeResult) -> str:
    """Return a sentence on whether subgroup effects are corrected for selection bias."""
    if estimation_fraction := result.config.honest:
        return (
            f"Subgroup effects are estimated on a held-out {estimation_fraction:.0%} of the rows."
        )
    if result.is_corrected:
        return "Subgroup effects are corrected for selection bias."
    if result.encoder.arms and not result.hypothesis.has_interaction:
        return "The splits were not selected on the treatment effect, so it needs no correction."
    return "Subgroup effects are not corrected for selection bias, and tend to be too extreme."


def format_searched_variables(result: TreeResult) -> str:
    """Return a noun phrase with the number of variables searched, after any screening."""
    variable_count = result.exclusion_summary.variable_count
    top_count = result.config.screen_top
    if top_count is None:
        return format_count(variable_count, "variable")
    # With a genotype file, only the variants are screened.
    variant_count = genotypes.get_variant_count(result)
    screened_count = variable_count if variant_count is None else variant_count
    screened_text = format_count(screened_count, "variable" if variant_count is None else "variant")
    text = f"the {min(top_count, screened_count):,} most prognostic of {screened_text}"
    if unscreened_count := variable_count - screened_count:
        text += f" and {format_count(unscreened_count, 'other variable')}"
    return text


def _format_adjustment(result: TreeResult) -> str:
    config = result.config
    covariates = label_format.list_covariate_labels(result)
    clauses = [f"Adjusted for {', '.join(covariates)}" if covariates else "Not adjusted"]
    if config.strata:
        strata = map(result.labels.get_display_name, config.strata)
        clauses.append(f"stratified by {', '.join(strata)}")
    if config.weights is not None:
        clauses.append(f"weighted by {result.labels.get_display_name(config.weights)}")
    return f"{'; '.join(clauses)}."


def _format_search(result: TreeResult) -> str:
    config = result.config
    text = f"Searched {format_searched_variables(result)}"
    if result.unpruned.splits:
        candidate_count = result.unpruned.splits[0].candidate_count
        text += f" ({format_count(candidate_count, 'split')} at the root)"
    text += f" by {config.statistic}"
    if config.ranking == "fair":
        text += ", ranked by adjusted p-value"
    if result.is_manually_pruned:
        return f"{text}; pruned manually."
    return f"{text}; {create_selector(config.selection).format_summary(config)}."
