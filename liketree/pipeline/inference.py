"""The step after selection: node summaries, diagnostics and selection thresholds."""

from dataclasses import replace

from liketree.inference.diagnostics import ROOT_MODEL_ID, ModelDiagnostics, diagnose_split_model
from liketree.inference.node_summaries import NodeSummary, summarize_node
from liketree.inference.selection_thresholds import SelectionThreshold, compute_selection_threshold
from liketree.parallel.executor import Executor
from liketree.pipeline.fitting import RoutedData
from liketree.result import TreeResult
from liketree.search.node_search import NodeSearch
from liketree.tree.split import Split
from liketree.tree.structure import TreeStructure


def add_inference(
    result: TreeResult, routed: RoutedData, structure: TreeStructure, executor: Executor
) -> TreeResult:
    """Return `result` with everything that a report of `structure`, one of its subtrees, reads."""
    result = add_diagnostics(add_node_summaries(result, routed, structure), routed, structure)
    return add_thresholds(result, routed, structure, executor)


def add_node_summaries(
    result: TreeResult, routed: RoutedData, structure: TreeStructure
) -> TreeResult:
    """Return `result` with the summaries of the nodes of `structure`."""
    summaries = {n: _summarize_node(routed, n) for n in structure.preorder if n not in result.nodes}
    return replace(result, nodes={**result.nodes, **summaries}) if summaries else result


def add_diagnostics(result: TreeResult, routed: RoutedData, structure: TreeStructure) -> TreeResult:
    """Return `result` with the assumption tests of the models of `structure`."""
    has_diagnostics = routed.training.context.likelihood.has_hook("check_assumption")
    models = [ROOT_MODEL_ID, *structure.split_by_node] if has_diagnostics else []
    tests = {n: _diagnose_node(routed, n) for n in models if n not in result.diagnostics}
    return replace(result, diagnostics={**result.diagnostics, **tests}) if tests else result


def add_thresholds(
    result: TreeResult, routed: RoutedData, structure: TreeStructure, executor: Executor
) -> TreeResult:
    """Return `result` with the thresholds of the splits of `structure`, if effects need them.

    A threshold takes up to 1,000 multiplier bootstrap replicates of the node's search.
    """
    splits = [split for split in structure.splits if split.node not in result.selection_thresholds]
    if not (result.is_corrected and splits):
        return result
    thresholds = dict(result.selection_thresholds)
    with executor.track_progress("Correcting effects", len(splits)) as advance:
        for split in splits:
            thresholds[split.node] = _compute_threshold(routed, split, executor)
            advance(1)
    return replace(result, selection_thresholds=thresholds)


def _summarize_node(routed: RoutedData, node: int) -> NodeSummary:
    training, mask = routed.training, routed.training.estimation_mask
    node_mask = None if mask is None else mask[routed.node_rows[node]]
    dataset = routed.get_node_dataset(node)
    return summarize_node(training.context, dataset, training.encoder.arms, node_mask)


def _diagnose_node(routed: RoutedData, node: int) -> ModelDiagnostics | None:
    context, encoder = routed.training.context, routed.training.encoder
    if node == ROOT_MODEL_ID:
        return diagnose_split_model(context, routed.training.dataset, encoder, None)
    right_indices = routed.node_rows[node].searchsorted(routed.node_rows[2 * node + 1])
    return diagnose_split_model(context, routed.get_node_dataset(node), encoder, right_indices)


def _compute_threshold(routed: RoutedData, split: Split, executor: Executor) -> SelectionThreshold:
    training, rows = routed.training, routed.node_rows[split.node]
    search = NodeSearch(training.context, routed.searched_dataset.take(rows), split.node, executor)
    return compute_selection_threshold(search, split, training.dataset, rows)
