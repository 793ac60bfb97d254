"""The single model of all rows and leaves, from which a tree predicts."""

from dataclasses import dataclass
from typing import Any

from liketree.data.dataset import Dataset, encode_dummies
from liketree.data.encoder import check_design_memory
from liketree.inference.contrasts import (
    Contrast,
    Effect,
    apply_honest_estimates,
    estimate_contrasts,
    try_fit_model,
)
from liketree.model.fitted_model import FittedModel
from liketree.numerics import Array
from liketree.search.context import SearchContext
from liketree.tree.structure import NodeRows, TreeStructure


@dataclass(frozen=True)
class PooledModel:
    """The fitted alternative model with an indicator for each leaf after the first.

    Attributes:
        leaf_effects: Without a treatment, each leaf's effects against the first leaf.
        coef: The coefficients, or None if the likelihood has none to predict from.
        model: The result of the `prediction_model` hook.
        row_shape: (k,) for k equations, which an empty `coef` cannot show.
    """

    leaf_effects: dict[int, list[Effect]]
    coef: list[Any] | None
    model: dict[str, Any]
    row_shape: tuple[int, ...] = ()


def fit_pooled_model(
    context: SearchContext,
    dataset: Dataset,
    structure: TreeStructure,
    node_rows: NodeRows,
    estimation_mask: Array | None,
) -> PooledModel:
    """Fit the model of the leaves of `structure`. Rows in `estimation_mask` give honest effects."""
    likelihood = context.likelihood
    first_leaf, *other_leaves = structure.leaves
    column_count = len(structure.leaves) * context.hypothesis.count_split_terms(dataset.arm_count)
    check_design_memory(len(dataset), column_count, "The model of all leaves", "Lower max_splits.")
    indicators = encode_dummies(structure.get_leaf_indices(node_rows), len(structure.leaves))
    design = context.hypothesis.build_alternative_design(dataset, indicators)
    if other_leaves:
        model = try_fit_model(context, dataset, design)
    else:  # if not even the root can be fitted, the user must see the error
        model = FittedModel.fit_design(likelihood, dataset, design)

    leaf_effects = {}
    if dataset.arm_count == 1 and other_leaves:
        contrasts = [Contrast(leaf, first_leaf, is_between_leaves=True) for leaf in other_leaves]
        effects = estimate_contrasts(context, dataset, model, contrasts)
        if estimation_mask is not None:
            holdout = dataset.take(estimation_mask)
            holdout_model = try_fit_model(context, holdout, design[estimation_mask])
            holdout_effects = estimate_contrasts(context, holdout, holdout_model, contrasts)
            effects = list(map(apply_honest_estimates, effects, holdout_effects, strict=True))
        leaf_effects = dict(zip(other_leaves, effects, strict=True))
    if model is None or model.fit.coef is None or not likelihood.per_unit:
        return PooledModel(leaf_effects, None, {})
    coef = model.coef
    coef[model.independent_columns], prediction_model = likelihood.build_prediction_model(
        model.independent_design, model.fit, **dataset.hook_arguments
    )
    return PooledModel(leaf_effects, coef.tolist(), prediction_model, coef.shape[1:])
