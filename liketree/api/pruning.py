"""The implementation of `Tree.prune`."""

import math
from dataclasses import replace
from typing import Any

from liketree.api.tree_state import TreeState
from liketree.errors import InputError, format_value_list
from liketree.io.dispatch import get_input_paths
from liketree.io.genotypes.files import get_genotype_paths
from liketree.result import TreeResult
from liketree.selection.base import create_selector
from liketree.tree import pruning
from liketree.validation import as_tuple, is_number_in, validate_integer, validate_nonnegative


def find_retained_nodes(
    result: TreeResult, alpha: Any, cp: Any, n_splits: Any, at: Any
) -> frozenset[int]:
    """Return the internal nodes of the subtree that `alpha`, `cp`, `n_splits` or `at` selects."""
    if sum(value is not None for value in (alpha, cp, n_splits, at)) != 1:
        raise InputError("prune takes exactly one of alpha, cp, n_splits and at.")
    if at is not None:
        nodes = as_tuple(at)
        if unsplit_nodes := [node for node in nodes if node not in result.retained_nodes]:
            internal_nodes = format_value_list(result.retained_nodes) or "none"
            raise InputError(
                f"Node {unsplit_nodes[0]!r} is not split in this tree. "
                f"at must name internal nodes, which are: {internal_nodes}."
            )
        return pruning.remove_branches(result.retained_nodes, nodes)
    path = pruning.compute_pruning_path(result.unpruned.splits)
    if n_splits is not None:
        return pruning.get_largest_subtree(path, validate_integer("n_splits", n_splits, 0))
    if cp is not None:
        if result.cp_table is None:
            raise InputError("cp applies to a tree fitted with selection 'cp' or '1se'.")
        alpha = validate_nonnegative("cp", cp)
    elif not is_number_in(alpha, math.inf):
        alpha = validate_nonnegative("alpha", alpha)
    return pruning.get_subtree_at_alpha(path, alpha)


def prune_tree(
    state: TreeState, retained_nodes: frozenset[int], data: Any, genotypes: Any
) -> TreeState:
    """Return the state of the subtree whose internal nodes are `retained_nodes`.

    Its pooled model is refitted if training data are available.
    """
    result = state.result
    validated_data = state.find_training_data(data, genotypes)
    # Only the data from the original fit record which variables were searched.
    routed_data = state.routed_data or validated_data
    pooled_model = result.pooled_model if retained_nodes == set(result.retained_nodes) else None
    if routed_data is not None and pooled_model is None:
        pooled_model = routed_data.fit_pooled_model(result.unpruned.prune(retained_nodes))
    pruned_result = replace(
        result,
        retained_nodes=sorted(retained_nodes),
        pooled_model=pooled_model,
        is_manually_pruned=True,
    )
    genotype_paths = get_genotype_paths(state.genotypes.resolve_path(genotypes))
    pruned_state = replace(
        state,
        result=pruned_result,
        routed_data=routed_data,
        input_paths=[*state.input_paths, *get_input_paths(*genotype_paths)],
        report_sections={},
    )
    if not create_selector(result.config.selection).defers_inference:
        pruned_state.complete_result()
    return pruned_state
