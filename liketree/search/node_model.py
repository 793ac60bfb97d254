"""The nested models of one node's candidates, fitted by the plugin's sweep or by its `fit` hook."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from liketree.data.dataset import Dataset
from liketree.likelihood.adapter import ConvergenceError, FitError
from liketree.likelihood.results import Fit
from liketree.model.hypothesis import NodeDesign
from liketree.model.statistics.base import SplitStatistic
from liketree.numerics import Array, Block, Bounds, Refits, Subsets, Sweep
from liketree.numerics.blocks import copy_without_cache, iterate_candidate_slices
from liketree.parallel.backend import TaskProfile
from liketree.parallel.executor import Executor
from liketree.parallel.signals import raise_if_cancelled
from liketree.search import task_profiles
from liketree.search.context import SearchContext
from liketree.search.generic_refit import GenericRefitter
from liketree.search.refit_cache import RefitResult, compute_cache_key


class NodeModel:
    """A scorer that bounds and refits candidates on the rows of `dataset`, and records failures.

    `quantities` are the names of what a refit must compute: "lrt", "wald", "coef" or "score".
    """

    def __init__(self, context: SearchContext, dataset: Dataset) -> None:
        self.context, self.dataset = context, dataset
        self.design = NodeDesign(context.hypothesis, dataset)
        self.failures: list[FitError] = []

    @cached_property
    def sweep(self) -> Sweep | None:
        """The plugin's fast path, or None."""
        likelihood = self.context.likelihood
        sweep = likelihood.call_hook(
            "sweep",
            design=self.design.base_design,
            groups=self.design.groups,
            shared=self.context.hypothesis.has_main_effect_in_null,
            **self.dataset.hook_arguments,
        )
        if not isinstance(sweep, Sweep | None):
            raise likelihood.create_plugin_error(
                f"must return a liketree.numerics.Sweep from `sweep`, not {type(sweep).__name__}"
            )
        return sweep

    @cached_property
    def base_fit(self) -> Fit:
        """The fit of the model without a split."""
        return self.context.likelihood.fit(self.design.base_design, **self.dataset.hook_arguments)

    @property
    def has_tight_bounds(self) -> bool:
        """Whether a permutation can be searched without refitting most candidates."""
        return self.sweep is not None and self.sweep.is_quick

    def compute_bounds(self, block: Block) -> Bounds | None:
        """Return bounds on the split statistics of `block`, or None if there are none."""
        raise_if_cancelled()
        if self.sweep is None:
            return None
        block = copy_without_cache(block)
        return self.context.statistic.compute_bounds(self.sweep, block, self.context.hypothesis)

    def tighten_bounds(self, block: Block, bounds: Bounds, lower_bound: float) -> Bounds:
        """Return tighter `bounds` for the candidates that may reach `lower_bound`."""
        assert self.sweep is not None
        return self.context.statistic.tighten_bounds(self.sweep, block, bounds, lower_bound)

    def profile_bounds(self, blocks: Sequence[Block], pass_count: int = 1) -> TaskProfile:
        """Return the task profile of bounding one of `blocks`."""
        if not blocks or self.sweep is None:
            return TaskProfile()
        return task_profiles.profile_bounds(self.dataset, blocks, pass_count)

    def compute_statistics(self, block: Block, statistic: SplitStatistic) -> Array:
        """Return the exact `statistic` of each candidate in `block`."""
        refits = self.refit_block(block, [statistic.quantity])
        return statistic.evaluate_refits(refits, self.context.divergence)

    def evaluate_split(self, right_mask: Array) -> tuple[float, float]:
        """Return one split's selection statistic (NaN if undefined) and its degrees of freedom."""
        statistic = self.context.selection_statistic
        refits = self.refit_block(Subsets.from_mask(right_mask[:, None]), [statistic.quantity])
        value = statistic.evaluate_refits(refits, self.context.divergence)[0]
        return float(value), float(refits.df[0])

    def refit_block(self, block: Block, quantities: Collection[str]) -> Refits:
        """Return `quantities` for each candidate in `block`."""
        refits = None if self.sweep is None else self._refit_with_sweep(block, quantities)
        if refits is None:
            slices = iterate_candidate_slices(len(block), len(self.dataset))
            chunks = [block.take(chunk) for chunk in slices]
            return Refits.concatenate(list(self._refit_with_hooks(chunks, quantities, Executor())))
        is_lrt_missing = np.isnan(refits.lrt)
        if np.count_nonzero(is_lrt_missing):
            has_failed = is_lrt_missing & np.isnan(refits.score) & np.isnan(refits.coef).all(axis=1)
            message = str(self.context.likelihood.create_plugin_error("did not converge"))
            failure_count = np.count_nonzero(has_failed & (refits.df > 0))
            self.failures += [ConvergenceError(message)] * failure_count
        return refits

    def refit_blocks(
        self, blocks: Sequence[Block], quantities: Collection[str], executor: Executor
    ) -> Iterator[Refits]:
        """Return `refit_block` of each of several small blocks, in parallel if that is faster."""
        if self.sweep is None:
            return self._refit_with_hooks(blocks, quantities, executor)
        profile = task_profiles.profile_refits(self.dataset, max(map(len, blocks), default=0))
        return executor.map(partial(self.refit_block, quantities=quantities), blocks, profile)

    @cached_property
    def _node_cache_key(self) -> bytes:
        dataset, design = self.dataset, self.design
        arrays = [*dataset.outcome.values(), dataset.weights, dataset.strata]
        return compute_cache_key(
            *arrays, design.base_design, design.groups, design.first_tested_term
        )

    def _compute_cache_key(self, block: Block) -> bytes:
        return compute_cache_key(self._node_cache_key, len(block), copy_without_cache(block).tiles)

    def _refit_with_sweep(self, block: Block, quantities: Collection[str]) -> Refits | None:
        assert self.sweep is not None
        cache = self.context.refit_cache
        if cache is None or not cache.has_quantities(quantities):
            return self.sweep.refit(block, quantities)
        if cached := cache.get(key := self._compute_cache_key(block)):
            return cached[0]
        refits = self.sweep.refit(block, cache.quantities)
        return None if refits is None else cache.put(key, (refits, []))[0]

    def _refit_with_hooks(
        self, blocks: Sequence[Block], quantities: Collection[str], executor: Executor
    ) -> Iterator[Refits]:
        cache = self.context.refit_cache
        if cache is None or not cache.has_quantities(quantities):
            results = self._run_generic_refits(blocks, quantities, executor)
        else:
            keys = list(map(self._compute_cache_key, blocks))
            hits = list(map(cache.get, keys))
            missed_blocks = [block for block, hit in zip(blocks, hits, strict=True) if not hit]
            new_results = self._run_generic_refits(missed_blocks, cache.quantities, executor)
            results = (
                hit or cache.put(key, next(new_results))
                for key, hit in zip(keys, hits, strict=True)
            )
        for refits, failures in results:
            self.failures += failures
            yield refits

    def _run_generic_refits(
        self, blocks: Sequence[Block], quantities: Collection[str], executor: Executor
    ) -> Iterator[RefitResult]:
        refitter = GenericRefitter(
            self.context.likelihood,
            self.dataset.hook_arguments,
            self.design.create_template(),
            self.base_fit,
            quantities,
        )
        candidates = map(self.design.expand_candidates, blocks)
        return executor.map(refitter, candidates, task_profiles.GENERIC_REFIT_TASK, len(blocks))
