"""A fitted tree as immutable plain data, which every report and the saved format read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from liketree.config import FitConfig
from liketree.data.encoder import Encoder
from liketree.data.labels import Labels
from liketree.data.row_filter import ExclusionSummary
from liketree.inference.contrasts import Effect
from liketree.inference.diagnostics import ModelDiagnostics
from liketree.inference.node_summaries import NodeSummary
from liketree.inference.pooled_model import PooledModel
from liketree.inference.selection_bias import LeafContrastCorrector, correct_treatment_effects
from liketree.inference.selection_thresholds import SelectionThreshold
from liketree.levels import Level
from liketree.model.hypothesis import HYPOTHESIS_BY_RULE, SplitHypothesis
from liketree.selection.base import CpRow
from liketree.tree.split import Split
from liketree.tree.structure import TreeStructure


@dataclass(frozen=True)
class LikelihoodInfo:
    """The attributes of a likelihood that a tree needs to be reported without its plugin."""

    name: str
    is_entry_point: bool  # the plugin is installed under `name`, so a loaded tree can find it
    effect_name: str
    effect_scale: str
    probability_name: str | None
    predictions: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class TreeResult:
    """A grown tree, its selected subtree, and the estimates for its nodes. It holds no rows.

    `nodes`, `diagnostics` and `selection_thresholds` have the entries that
    `pipeline.inference.add_inference` has computed. A saved tree has them for every grown node.

    Attributes:
        config: The resolved parameters.
        likelihood: The model family.
        encoder: Builds the dataset of a new table.
        exclusion_summary: The rows and columns that were used and excluded.
        checksum: Identifies the training rows when they are given again.
        unpruned: The grown tree.
        retained_nodes: The internal nodes of the final tree.
        node_sizes: The row count of every grown node.
        pooled_model: The model that predicts; None after pruning without the training data.
        penalized_goodness: The selector's criterion along the pruning path, if it has one.
        cp_table: The selector's cost-complexity path, if it has one.
        failed_fit_count: The number of candidate models that could not be fitted.
        no_split_reason: Why not even the root was split.
        is_manually_pruned: The user, not the selector, chose the final tree.
        is_corrected: Effects are corrected for selection bias with `selection_thresholds`.
        nodes: Summaries by node.
        diagnostics: Assumption tests by internal node, and of the root's model under key 0.
        selection_thresholds: Thresholds by internal node.
        integer_levels: The values of the split variables that have a few integer values.
        labels: The display names of columns and levels.
        value_labels: For columns with value labels, each label's code.
        versions: The software versions of the fit.
    """

    config: FitConfig
    likelihood: LikelihoodInfo
    encoder: Encoder
    exclusion_summary: ExclusionSummary
    checksum: str
    unpruned: TreeStructure
    retained_nodes: list[int]
    node_sizes: Mapping[int, int]
    pooled_model: PooledModel | None
    penalized_goodness: list[float] | None
    cp_table: list[CpRow] | None
    failed_fit_count: int
    no_split_reason: str | None
    is_manually_pruned: bool
    is_corrected: bool
    nodes: Mapping[int, NodeSummary]
    diagnostics: Mapping[int, ModelDiagnostics | None]
    selection_thresholds: Mapping[int, SelectionThreshold]
    integer_levels: dict[str, list[float]]
    labels: Labels
    value_labels: dict[str, dict[str, Level]]
    versions: dict[str, str]

    @cached_property
    def structure(self) -> TreeStructure:
        """The final tree."""
        return self.unpruned.prune(self.retained_nodes)

    @property
    def splits(self) -> dict[int, Split]:
        """The final tree's splits by node, in growth order."""
        return self.structure.split_by_node

    @property
    def preorder(self) -> list[int]:
        """The final tree's nodes in preorder."""
        return self.structure.preorder

    @property
    def leaves(self) -> list[int]:
        """The final tree's leaves from left to right."""
        return self.structure.leaves

    @property
    def hypothesis(self) -> SplitHypothesis:
        """The models that each split compared."""
        return HYPOTHESIS_BY_RULE[self.config.rule]

    @cached_property
    def effects(self) -> dict[int, list[Effect]]:
        """The effects of each node of the final tree, after any correction.

        They compare the node's arms or, without a treatment, a leaf with the first leaf.
        """
        leaf_effects = self.pooled_model.leaf_effects if self.pooled_model else {}
        effects = {n: self.nodes[n].effects or leaf_effects.get(n, []) for n in self.preorder}
        if not self.is_corrected:
            return effects
        thresholds, biased_nodes = self.selection_thresholds, [n for n in effects if n > 1]
        if self.encoder.arms:
            for node in biased_nodes:
                effects[node] = correct_treatment_effects(node, self.nodes, thresholds)
        else:
            corrector = LeafContrastCorrector(self.leaves[0], leaf_effects, self.nodes, thresholds)
            effects |= {leaf: corrector.correct_leaf_effects(leaf) for leaf in leaf_effects}
        return effects
