"""Exact split search for the pseudo-likelihoods.

Every candidate's Rao–Scott scale is at least the node's minimum scale. An upper bound on the
unscaled likelihood ratio, divided by the minimum scale, therefore bounds the rescaled statistic.
"""

from dataclasses import dataclass, field

from liketree.numerics import Array, Block, Bounds, Curvature, LogSumExpSweep, Solver, by_type
from liketree_cox import curvature_at
from liketree_nph import batch_refit, sandwich
from liketree_nph.pair_curvature import compute_pair_curvature
from liketree_nph.pairs import ComparablePairs
from liketree_survival import RiskSets

compute_curvature = by_type({RiskSets: curvature_at, ComparablePairs: compute_pair_curvature})


@dataclass(frozen=True)
class _RescaledBounds(Bounds):
    unscaled: Bounds = field(kw_only=True)


class RescaledSweep(LogSumExpSweep):
    """Split scorer of one node for weighted Cox or concordance regression."""

    def __init__(
        self, data: sandwich.ModelData, design: Array, groups: Array, main_effect_in_null: bool
    ) -> None:
        solver = Solver(
            data, sandwich.maximize_loglik, batch_refit.refit_candidates, batch_refit.tighten_bounds
        )
        super().__init__(solver, design, groups, main_effect_in_null, None)
        self._model_data = data
        self._minimum_scale = sandwich.compute_minimum_scale(data, self._design, self._coef)
        self.is_quick = not (isinstance(data, ComparablePairs) and data.use_signs)

    def curvature(self, linear_predictor: Array) -> Curvature | None:
        return compute_curvature(self._model_data, linear_predictor)

    def bounds(self, block: Block) -> Bounds:
        return self._rescale_bounds(super().bounds(block))

    def tighten(self, block: Block, bounds: Bounds, floor: float) -> Bounds:
        assert isinstance(bounds, _RescaledBounds)
        unscaled = super().tighten(block, bounds.unscaled, floor * self._minimum_scale)
        return self._rescale_bounds(unscaled)

    def _rescale_bounds(self, unscaled: Bounds) -> Bounds:
        """Divide `unscaled` by the minimum scale.

        The lower bound `unscaled.reached` is dropped, because a candidate's scale can be larger.
        """
        estimate = unscaled.estimate / self._minimum_scale
        upper = unscaled.upper / self._minimum_scale
        return _RescaledBounds(estimate, upper, unscaled.estimate_is_score, unscaled=unscaled)
