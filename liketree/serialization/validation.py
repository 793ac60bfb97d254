"""Invariants of a saved tree that its schema cannot express. Early formats have no digest."""

from collections.abc import Iterator

from liketree import resource_limits
from liketree.config import PARAMETERS
from liketree.inference.contrasts import Effect
from liketree.inference.diagnostics import ROOT_MODEL_ID
from liketree.inference.node_summaries import GroupSummary
from liketree.result import TreeResult
from liketree.tree.pruning import compute_pruning_path
from liketree.tree.split import Split

_STATISTIC_TOLERANCE = 1e-6  # rounding can make a test statistic slightly negative


def validate_result(result: TreeResult) -> None:
    """Raise ValueError for the first violated invariant. Each check relies on the earlier ones."""
    depth = max((split.node.bit_length() for split in result.unpruned.splits), default=0)
    resource_limits.check_upper_limit(depth, resource_limits.MAX_DEPTH, "The tree's depth is {}")
    for find_violations in (
        _find_structure_violations,
        _find_inference_violations,
        _find_pruning_violations,
        _find_config_violations,
        _find_node_violations,
        _find_pooled_model_violations,
    ):
        for message in find_violations(result):
            raise ValueError(message)


def _find_structure_violations(result: TreeResult) -> Iterator[str]:
    node_ids = {1}
    for split in result.unpruned.splits:
        splits_a_leaf = split.node in node_ids and 2 * split.node not in node_ids
        if not (splits_a_leaf and all(map(_is_valid_rule, split.rules)) and split.df > 0):
            yield f"the split of node {split.node} is invalid"
        node_ids |= {2 * split.node, 2 * split.node + 1}
    retained_nodes = set(result.retained_nodes)
    is_subtree = len(retained_nodes) == len(result.retained_nodes) and all(
        2 * node in node_ids and (node == 1 or node // 2 in retained_nodes)
        for node in retained_nodes
    )
    if node_ids != set(result.nodes) or not is_subtree:
        yield "its nodes do not form a tree"


def _is_valid_rule(split: Split) -> bool:
    if split.p_value is not None and not 0 <= split.p_value <= 1:
        return False
    if split.splits_on_missingness:
        return True
    if split.kind == "numeric":
        return split.threshold is not None and split.display_threshold is not None
    if split.threshold is not None or not split.left_levels:
        return False
    if split.kind == "ordered":
        return {*split.left_levels, *split.right_levels} <= {*split.ordered_levels}
    return not split.ordered_levels


def _find_inference_violations(result: TreeResult) -> Iterator[str]:
    internal_nodes = {split.node for split in result.unpruned.splits}
    if result.selection_thresholds and set(result.selection_thresholds) != internal_nodes:
        yield "its selection thresholds do not match its splits"
    for node, threshold in result.selection_thresholds.items():
        if not 0 <= threshold.critical_value <= threshold.statistic:
            yield (
                f"the selection threshold of node {node} is {threshold.critical_value}, but must "
                f"be between 0 and its statistic, {threshold.statistic}"
            )
    if result.diagnostics and set(result.diagnostics) != {ROOT_MODEL_ID, *internal_nodes}:
        yield "its assumption tests do not match its splits"
    for diagnostics in filter(None, result.diagnostics.values()):
        if not diagnostics.tests or not all(
            test.df > 0 and test.statistic > -_STATISTIC_TOLERANCE for test in diagnostics.tests
        ):
            yield "an assumption test is invalid"


def _find_pruning_violations(result: TreeResult) -> Iterator[str]:
    if result.penalized_goodness is not None:
        actual_count = len(result.penalized_goodness)
        expected_count = len(compute_pruning_path(result.unpruned.splits))
        if actual_count != expected_count:
            yield f"its pruning path has {actual_count} subtrees, not {expected_count}"
    if result.cp_table == []:
        yield "its cp table is empty"


def _find_config_violations(result: TreeResult) -> Iterator[str]:
    config, encoder = result.config, result.encoder
    for name, parameter in PARAMETERS.items():
        if choices := parameter.constraint.choices:
            value = getattr(config, name)
            is_unset = value is None and parameter.default is None
            if not is_unset and value not in choices:
                yield f"its parameter {name} has the unknown value {value!r}"
    if not config.outcome:
        yield "it has no outcome"
    if encoder.treatment is not None and len(encoder.arms) < 2:
        yield "its treatment has fewer than 2 arms"
    stratum_levels = encoder.stratum_levels
    if (
        any(len(level_indices) != len(encoder.strata) for level_indices in stratum_levels)
        or len(set(stratum_levels)) < len(stratum_levels)
        or bool(stratum_levels) != bool(encoder.strata)
    ):
        yield "its strata do not match its stratification variables"


def _find_node_violations(result: TreeResult) -> Iterator[str]:
    arm_count = len(result.encoder.arms)
    for node_id, node in result.nodes.items():
        if len(node.arms) != arm_count:
            yield f"node {node_id} has {len(node.arms)} arms, not {arm_count}"
        has_valid_groups = all(map(_is_valid_group, [node.overall, *node.arms]))
        if not (has_valid_groups and all(map(_is_valid_effect, node.effects))):
            yield f"the summary of node {node_id} is invalid"

        row_count = node.overall.row_count
        child_ids = {2 * node_id, 2 * node_id + 1} & result.nodes.keys()
        partitions = [node.arms, [result.nodes[child_id].overall for child_id in child_ids]]
        are_counts_equal = all(
            sum(group.row_count for group in groups) == row_count for groups in partitions if groups
        )
        if not (are_counts_equal and 0 < row_count <= result.exclusion_summary.row_count):
            yield f"the row counts of node {node_id} are inconsistent"


def _is_valid_group(group: GroupSummary) -> bool:
    steps, bars = group.summary.steps, group.summary.bars
    if steps:
        arrays = [steps.x, steps.y, steps.lower, steps.upper, steps.at_risk, steps.marked]
        if len(set(map(len, arrays))) > 1:
            return False
    if bars and len(bars.names) != len(bars.shares):
        return False
    return group.row_count >= 0


def _is_valid_effect(effect: Effect) -> bool:
    if effect.coef is None or effect.se is None or effect.half_width is None:
        return effect.coef is effect.se is effect.half_width
    return effect.se >= 0 and effect.half_width >= 0


def _find_pooled_model_violations(result: TreeResult) -> Iterator[str]:
    if (pooled_model := result.pooled_model) is None:
        return
    effects_by_leaf = pooled_model.leaf_effects
    if effects_by_leaf and set(effects_by_leaf) != set(result.leaves[1:]):
        yield "the leaf effects of its pooled model do not match its leaves"
    for leaf, effects in effects_by_leaf.items():
        if not all(map(_is_valid_effect, effects)):
            yield f"an effect of leaf {leaf} in its pooled model is invalid"
    if pooled_model.coef is None:
        return

    arm_count = max(1, len(result.encoder.arms))
    columns_per_leaf = arm_count if result.hypothesis.has_interaction else 1
    column_count = len(result.encoder.covariate_column_names) + arm_count - 1
    column_count += (len(result.leaves) - 1) * columns_per_leaf
    rows = [row if isinstance(row, list) else [row] for row in pooled_model.coef]
    if len(rows) != column_count:
        yield f"its pooled model has {len(rows)} coefficients, not {column_count}"
    is_numeric = all(type(value) in (int, float) for row in rows for value in row)
    row_lengths = {len(row) if isinstance(row, list) else None for row in pooled_model.coef}
    if not (is_numeric and len(row_lengths) < 2 and all(rows)):
        yield "the coefficients of its pooled model are not a numeric vector or matrix"
