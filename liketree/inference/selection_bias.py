"""The decomposition of an effect into one selection bias term for each split that selected it."""

from collections import defaultdict
from collections.abc import Mapping

from liketree.inference.conditional_likelihood import SelectionBiasTerm, correct_effect
from liketree.inference.contrasts import Contrast, Effect
from liketree.inference.node_summaries import NodeSummary
from liketree.inference.selection_thresholds import SelectionThreshold
from liketree.tree.structure import get_path_from_root


def correct_treatment_effects(
    node: int, nodes: Mapping[int, NodeSummary], thresholds: Mapping[int, SelectionThreshold]
) -> list[Effect]:
    """Return the treatment effects of `node`, corrected for the selection of its ancestor splits.

    Let θ₁ and θ₂ be the effects in the child on the path to `node` and in its sibling, with
    variances v₁ and v₂. Their split contributes v₁ / (v₁ + v₂) · (θ₁ − θ₂) to the node's effect.
    """

    def list_bias_terms(contrast: Contrast) -> list[SelectionBiasTerm]:
        terms = []
        for child in get_path_from_root(node)[1:]:
            effect = _get_effect(nodes[child], contrast)
            sibling_effect = _get_effect(nodes[_get_sibling(child)], contrast)
            if effect.coef is None or sibling_effect.coef is None:
                continue
            if effect.se and sibling_effect.se:
                difference = effect.coef - sibling_effect.coef
                variance = effect.se**2 + sibling_effect.se**2
                weight = effect.se**2 / variance
                threshold = thresholds[child // 2]
                terms.append(SelectionBiasTerm(threshold, weight, difference, variance))
        return terms

    effects = nodes[node].effects
    return [correct_effect(effect, list_bias_terms(effect.contrast)) for effect in effects]


class LeafContrastCorrector:
    """The correction of the contrasts between leaves, in a tree without a treatment.

    A node's effect θ is the mean of its leaves' coefficients, weighted by their sizes n: event
    counts, or row counts for outcomes without events. Its variance is taken to be σ² / n.
    """

    def __init__(
        self,
        reference_leaf: int,
        leaf_effects: Mapping[int, list[Effect]],
        nodes: Mapping[int, NodeSummary],
        thresholds: Mapping[int, SelectionThreshold],
    ) -> None:
        self._reference_leaf = reference_leaf
        self._leaf_effects = leaf_effects
        self._thresholds = thresholds
        # Σ n and Σ n·coef over a node's estimable leaves, by node and equation index.
        self._sizes = defaultdict[tuple[int, int], float](float)
        self._weighted_sums = defaultdict[tuple[int, int], float](float)

        equation_count = max(map(len, leaf_effects.values()), default=0)
        self_contrast = Contrast(reference_leaf, reference_leaf, is_between_leaves=True)
        reference_effects = [Effect(self_contrast, 0.0)] * equation_count
        for leaf, effects in {reference_leaf: reference_effects, **leaf_effects}.items():
            overall = nodes[leaf].overall
            leaf_size = overall.summary.event_count or overall.row_count
            for equation_index, effect in enumerate(effects):
                if effect.coef is None:
                    continue
                for node in get_path_from_root(leaf):
                    self._sizes[node, equation_index] += leaf_size
                    self._weighted_sums[node, equation_index] += leaf_size * effect.coef

    def correct_leaf_effects(self, leaf: int) -> list[Effect]:
        """Return the corrected effects of `leaf` against the reference leaf, one per equation."""
        corrected_effects = []
        for equation_index, effect in enumerate(self._leaf_effects[leaf]):
            terms = self._list_bias_terms(leaf, equation_index, effect.se) if effect.se else []
            corrected_effects.append(correct_effect(effect, terms))
        return corrected_effects

    def _list_bias_terms(
        self, leaf: int, equation_index: int, se: float
    ) -> list[SelectionBiasTerm]:
        """Return the terms of the contrast of `leaf`, whose standard error `se` determines σ²."""
        sizes, sums = self._sizes, self._weighted_sums
        leaf_size = sizes[leaf, equation_index]
        reference_size = sizes[self._reference_leaf, equation_index]
        unit_variance = se**2 / (1 / leaf_size + 1 / reference_size)
        terms = []
        for node, weight in sorted(self._compute_split_weights(leaf, equation_index).items()):
            if weight:
                left, right = (2 * node, equation_index), (2 * node + 1, equation_index)
                difference = sums[right] / sizes[right] - sums[left] / sizes[left]
                variance = unit_variance * (1 / sizes[left] + 1 / sizes[right])
                threshold = self._thresholds[node]
                terms.append(SelectionBiasTerm(threshold, weight, difference, variance))
        return terms

    def _compute_split_weights(self, leaf: int, equation_index: int) -> dict[int, float]:
        """Return, by node, the w for which θ_leaf − θ_reference = Σ w · (θ_right − θ_left).

        They follow from θ_child − θ_parent = n_sibling / n_parent · (θ_child − θ_sibling).
        """
        leaf_path = set(get_path_from_root(leaf))
        reference_path = set(get_path_from_root(self._reference_leaf))
        weights = defaultdict[int, float](float)
        for children, sign in [(leaf_path - reference_path, 1), (reference_path - leaf_path, -1)]:
            for child in children:
                parent = child // 2
                sibling_size = self._sizes[_get_sibling(child), equation_index]
                sibling_fraction = sibling_size / self._sizes[parent, equation_index]
                is_right_child = child % 2 == 1
                weights[parent] += sign * sibling_fraction * (1 if is_right_child else -1)
        return weights


def _get_sibling(node: int) -> int:
    return node ^ 1


def _get_effect(summary: NodeSummary, contrast: Contrast) -> Effect:
    """Return the effect for `contrast`, which is not estimable if `summary` has none."""
    matches = (effect for effect in summary.effects if effect.contrast == contrast)
    return next(matches, Effect(contrast))
