"""A paragraph for the methods section of a paper, generated from a tree's configuration."""

from liketree.model.statistics.base import create_statistic
from liketree.reporting import label_format, summary_text
from liketree.reporting.value_format import format_count, join_with_and
from liketree.result import TreeResult
from liketree.selection.base import create_selector

_MISSING_VALUE_DESCRIPTIONS = {
    "side": "were all assigned to the child that gave the larger statistic",
    "surrogate": "were assigned by surrogate splits",
}


def format_methods_paragraph(result: TreeResult) -> str:
    """Describe the model, the split search, the selection, the effects and the software."""
    software = f"liketree {result.versions.get('liketree', '')}".strip()
    sentences = [
        _describe_data(result),
        _describe_arms(result),
        _describe_adjustment(result),
        _describe_search(result),
        _describe_growth(result),
        _describe_selection(result),
        _describe_effects(result),
        f"We used {software} with random seed {result.config.seed}.",
    ]
    return " ".join(filter(None, sentences))


def _describe_data(result: TreeResult) -> str:
    config = result.config
    details = [
        f"{role}: {result.labels.get_display_name(column)}"
        for role, column in config.outcome.items()
    ]
    details += [f"{option}: {value}" for option, value in config.options.items()]
    model = f"{label_format.format_model_name(result)} ({'; '.join(details)})"
    rows = format_count(result.exclusion_summary.row_count, "row")
    text = (
        f"We fitted a likelihood tree to {rows} by model-based recursive partitioning with "
        f"the {model}"
    )
    if exclusions := summary_text.list_exclusions(result.exclusion_summary):
        text += f", after excluding {join_with_and(exclusions)}"
    return f"{text}."


def _describe_arms(result: TreeResult) -> str:
    arms = [label_format.format_arm_name(result, arm) for arm in result.encoder.arms]
    return f"We compared {join_with_and(arms[1:])} with {arms[0]}." if arms else ""


def _describe_adjustment(result: TreeResult) -> str:
    config = result.config
    if covariates := label_format.list_covariate_labels(result):
        text = f"Models were adjusted for {join_with_and(covariates)}"
    else:
        text = "Models were not adjusted for covariates"
    if config.strata:
        strata = [result.labels.get_display_name(column) for column in config.strata]
        text += f", and were stratified by {join_with_and(strata)}"
    if config.weights:
        text += f", with {result.labels.get_display_name(config.weights)} as frequency weights"
    return f"{text}."


def _describe_search(result: TreeResult) -> str:
    config = result.config
    minimum_sizes = [format_count(config.min_leaf, "row")]
    if "event" in config.outcome:
        minimum_sizes.append(format_count(config.min_events, "event"))
    constraint = f"at least {join_with_and(minimum_sizes)}"
    if result.hypothesis.has_main_effect_in_null:
        constraint += ", and every arm,"
    variables = summary_text.format_searched_variables(result)
    statistic = create_statistic(config.statistic).description
    sentences = [
        f"In each node we searched {variables} for binary splits with {constraint} in each child.",
        f"Each split was scored by {statistic} for {result.hypothesis.description}.",
        f"Rows with a missing split variable {_MISSING_VALUE_DESCRIPTIONS[config.missing]}.",
    ]
    if config.ranking == "fair":
        sentences.append(
            "Variables were ranked by p-values adjusted for multiplicity, given the number and "
            "spacing of their cut points."
        )
    return " ".join(sentences)


def _describe_growth(result: TreeResult) -> str:
    config = result.config
    limits = []
    if config.max_splits is not None:
        limits.append(f"to at most {format_count(config.max_splits, 'split')}")
    if config.max_depth is not None:
        limits.append(f"to a depth of at most {config.max_depth}")
    if config.min_split is not None:
        limits.append(f"in nodes of {config.min_split} rows or more")
    limit_clause = f", {join_with_and(limits)}" if limits else ""
    return f"The tree was grown best first{limit_clause}."


def _describe_selection(result: TreeResult) -> str:
    if result.is_manually_pruned:
        return "The final tree was pruned manually, not selected by a test."
    return create_selector(result.config.selection).format_methods(result.config)


def _describe_effects(result: TreeResult) -> str:
    if estimation_fraction := result.config.honest:
        return (
            f"A random {estimation_fraction:.0%} of the rows was held out from growing and "
            "selecting the tree, and subgroup effects were estimated on those rows alone "
            "(honest estimation)."
        )
    if not summary_text.has_subgroup_effects(result):
        return ""
    if not result.is_corrected:
        return summary_text.format_correction(result)
    return (
        "Subgroup effects and their 95% confidence intervals were corrected for selection bias, "
        "using the likelihood conditional on each ancestor split having reached its critical value."
    )
