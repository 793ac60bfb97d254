"""From training data to a tree: growth, selection and the pooled model."""

from dataclasses import dataclass, replace

import numpy as np

from liketree.data.dataset import Dataset
from liketree.inference.node_summaries import summarize_node
from liketree.inference.pooled_model import PooledModel, fit_pooled_model
from liketree.likelihood.adapter import Likelihood
from liketree.parallel.executor import Executor
from liketree.pipeline.preparation import TrainingData
from liketree.result import LikelihoodInfo, TreeResult
from liketree.search.context import SearchContext
from liketree.search.node_search import NodeSearch
from liketree.selection.base import create_selector
from liketree.tree.builder import TreeBuilder, is_searchable
from liketree.tree.split import Split, record_observed_levels
from liketree.tree.structure import NodeRows, TreeStructure, attach_definitions
from liketree.versions import get_software_versions


@dataclass(frozen=True)
class RoutedData:
    """The training data with the rows of each grown node.

    `searched_dataset` has all training rows, and the split variables that passed any screen.
    """

    training: TrainingData
    node_rows: NodeRows
    searched_dataset: Dataset

    def get_node_dataset(self, node: int) -> Dataset:
        """Return the training rows of `node`."""
        dataset = self.training.dataset
        return dataset if node == 1 else dataset.take(self.node_rows[node])

    def fit_pooled_model(self, structure: TreeStructure) -> PooledModel:
        """Fit the model of the leaves of `structure`, a subtree of the grown tree."""
        training = self.training
        return fit_pooled_model(
            training.context, training.dataset, structure, self.node_rows, training.estimation_mask
        )


def fit_tree(training: TrainingData, executor: Executor) -> tuple[TreeResult, RoutedData]:
    """Grow and select a tree. Of the nodes, only the root is summarized."""
    context, dataset, config = training.context, training.dataset, training.context.config
    selection = create_selector(config.selection).select_subtree(
        TreeBuilder(context, executor), training.create_resampler()
    )
    tree = selection.tree
    structure = TreeStructure(attach_definitions(tree.structure.splits, dataset))
    node_rows = tree.node_rows
    if len(tree.dataset) < len(dataset):  # holdout rows can have levels that growth never saw
        node_rows = structure.route_dataset(dataset)
        structure = TreeStructure(
            tuple(_record_levels(context, s, dataset, node_rows) for s in structure.splits)
        )
    searched_dataset = replace(
        dataset,
        variables=tree.dataset.variables,
        external_variables=tree.dataset.external_variables,
    )
    routed = RoutedData(training, node_rows, searched_dataset)

    # A prognostic split says nothing about the treatment effect, which then needs no correction.
    is_effect_selected = context.hypothesis.has_interaction or dataset.arm_count == 1
    used_columns = {*config.model_columns, *(rule.variable for rule in structure.rules)}
    result = TreeResult(
        config=config,
        likelihood=_describe_likelihood(context.likelihood),
        encoder=training.encoder,
        exclusion_summary=training.exclusion_summary,
        checksum=dataset.checksum,
        unpruned=structure,
        retained_nodes=sorted(selection.retained_nodes),
        node_sizes={node: len(rows) for node, rows in node_rows.items()},
        nodes={1: summarize_node(context, dataset, training.encoder.arms)},
        pooled_model=routed.fit_pooled_model(structure.prune(selection.retained_nodes)),
        penalized_goodness=selection.penalized_goodness,
        cp_table=selection.cp_table,
        failed_fit_count=tree.failed_fit_count,
        no_split_reason=None if structure.splits else _explain_no_split(training, tree.dataset),
        is_manually_pruned=False,
        is_corrected=is_effect_selected and config.honest is None,
        diagnostics={},
        selection_thresholds={},
        integer_levels=dataset.variables.get_integer_levels(s.variable for s in structure.splits),
        labels=training.labels,
        value_labels={k: v for k, v in training.value_labels.items() if k in used_columns},
        versions=get_software_versions(),
    )
    return result, routed


def _describe_likelihood(likelihood: Likelihood) -> LikelihoodInfo:
    return LikelihoodInfo(
        name=likelihood.name,
        is_entry_point=likelihood.entry_point_name is not None,
        effect_name=likelihood.effect_name,
        effect_scale=likelihood.effect_scale,
        probability_name=likelihood.probability_name,
        predictions=likelihood.predictions,
    )


def _record_levels(
    context: SearchContext, split: Split, dataset: Dataset, node_rows: NodeRows
) -> Split:
    column = dataset.get_column(split.variable, node_rows[split.node])
    if context.config.uses_surrogates:  # they route the rows for which the split has no rule
        column = column.take(~split.route_rows(column)[1])
    return record_observed_levels(split, column, split.route_rows(column)[0])


def _explain_no_split(training: TrainingData, dataset: Dataset) -> str:
    """Return why the root of `dataset` was not split, as a clause."""
    context, config, row_count = training.context, training.context.config, len(dataset)
    has_events = dataset.events is not None
    if config.max_splits == 0 or config.max_depth == 0:
        return "max_splits or max_depth is 0"
    if not is_searchable(config, 1, row_count):
        return f"there are {row_count} rows, and min_split is {config.min_split}"
    if row_count < 2 * config.min_leaf:
        return f"{row_count} rows are too few for two leaves of min_leaf = {config.min_leaf}"
    if has_events and (event_count := dataset.effective_size) < 2 * config.min_events:
        return (
            f"{event_count} events are too few for two leaves of min_events = {config.min_events}"
        )
    if NodeSearch(context, dataset, 1, Executor()).count_candidates():
        return "no admissible split improves the model"
    needs_every_arm = context.hypothesis.has_main_effect_in_null
    arm_sizes = np.bincount(dataset.arm, dataset.events)
    if needs_every_arm and arm_sizes.min() < 2:
        arm, unit = training.encoder.arms[arm_sizes.argmin()], "events" if has_events else "rows"
        return f"arm {arm} has fewer than 2 {unit}, so both children cannot have one"
    requirements = [f"{config.min_leaf} rows"]
    if has_events:
        requirements.append(f"{config.min_events} events")
    if needs_every_arm:
        requirements.append("an event in every arm" if has_events else "every arm")
    return f"no split leaves {' and '.join(requirements)} in both children"
