"""Fitting and cross-validation of several tree methods on one data set."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from liketree import validation
from liketree.api.tree import Tree
from liketree.api.tree_state import TreeState
from liketree.config import PARAMETERS, validate_arguments
from liketree.data.dataset import encode_dummies
from liketree.data.resampler import draw_folds
from liketree.errors import InputError
from liketree.experiments.comparison import ComparedFit, Comparison
from liketree.experiments.parameter_grid import GridPoint, build_grid
from liketree.likelihood.adapter import FitError
from liketree.likelihood.discovery import resolve_likelihood
from liketree.model.risk import compute_base_risk, compute_risk
from liketree.model.statistics.base import create_statistic, list_supported_statistics
from liketree.numerics import Array
from liketree.parallel.executor import Executor
from liketree.pipeline.fitting import fit_tree
from liketree.pipeline.job import FitJob
from liketree.pipeline.preparation import (
    TrainingData,
    prepare_training_data,
    read_job_table,
    reuse_training_data,
)
from liketree.search.node_search import NodeSearch
from liketree.search.refit_cache import RefitCache
from liketree.seeding import create_rng

_WARM_UP_ROW_COUNT = 150
_WARM_UP_VARIABLE_COUNT = 10


def compare(
    data: Any,
    likelihood: Any = None,
    outcome: Mapping[str, str] | str | None = None,
    *,
    statistics: Sequence[str] | None = None,
    likelihoods: Sequence[Any] | None = None,
    rules: Sequence[str] | None = None,
    selections: Sequence[str] | None = None,
    rankings: Sequence[str] | None = None,
    holdout: int | None = 5,
    share_fits: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Comparison:
    """Fit trees to one data set with several methods, and compare them.

    One tree is fitted for each combination of the values in `statistics`, `likelihoods`, `rules`,
    `selections` and `rankings`. If all five are None, every split statistic that the likelihood
    supports is compared. All trees use the same rows, folds and seed.

    Args:
        data: Table or path of a data file, as in `fit`.
        likelihood: Likelihood of all trees, as in `fit`. The default is "cox".
        outcome: Outcome column, or a mapping from each outcome role to its column, as in `fit`.
        statistics: Values of the `statistic` argument of `fit` to compare.
        likelihoods: Values of the `likelihood` argument of `fit` to compare.
        rules: Values of the `rule` argument of `fit` to compare.
        selections: Values of the `selection` argument of `fit` to compare.
        rankings: Values of the `ranking` argument of `fit` to compare.
        holdout: Number of cross-validation folds for estimating each method's out-of-sample risk,
            or None to skip cross-validation. Each fold fits one more tree for each method.
        share_fits: Whether the trees share a cache of candidate refits. If False, the `seconds`
            column of the summary is the time that each tree takes separately.
        n_jobs: Maximum number of cores, or None for all.
        progress: Whether to show a progress bar. By default it is shown only in a terminal.
        **settings: Any other arguments of `fit`. An argument of a selection method, such as
            `folds`, is passed only to the compared methods that use it.

    Returns:
        A `Comparison`, which holds the trees and provides tables and figures of their differences.

    Raises:
        InputError: The data or an argument is invalid; a list is empty or has duplicates; both an
            argument and its list, such as `rule` and `rules`, are passed; or `holdout` exceeds the
            number of rows.
        PluginError: A likelihood plugin fails or returns an invalid result.

    Examples:
        >>> import liketree
        >>> comparison = liketree.compare(
        ...     liketree.datasets.load("gbsg"),
        ...     outcome={"time": "rfstime", "event": "status"},
        ...     split_on=["nodes", "grade"],
        ...     statistics=["lrt", "wald"],
        ...     max_splits=1,
        ...     holdout=None,
        ... )
        >>> comparison.splits()[["tree", "node", "variable"]]
           tree  node variable
        0   lrt     1    nodes
        1  wald     1    nodes
    """
    fit_arguments = settings | {"outcome": outcome}
    if likelihood is not None:
        fit_arguments["likelihood"] = likelihood
    axes = {
        "likelihood": likelihoods,
        "rule": rules,
        "statistic": statistics,
        "ranking": rankings,
        "selection": selections,
    }
    if all(values is None for values in axes.values()):
        axes["statistic"] = _list_applicable_statistics(fit_arguments)
    grid = build_grid(axes, fit_arguments)
    jobs = [point.create_job(data, {"n_jobs": n_jobs, "progress": progress}) for point in grid]
    fold_count = validation.validate_optional_integer("holdout", holdout, 2) or 0
    with jobs[0].create_executor() as executor:
        training_sets = _prepare_training_sets(jobs, share_fits, executor)
        row_count = len(training_sets[0].dataset)
        if fold_count > row_count:
            raise InputError(
                f"holdout must be at most the number of rows, {row_count}; got {fold_count}."
            )
        for training in training_sets:
            _load_compiled_kernels(training)
        fits = [
            _fit_and_time_tree(job, training, executor)
            for job, training in zip(jobs, training_sets, strict=True)
        ]
        risk_reductions = _cross_validate_methods(training_sets, fold_count, executor)
    fit_by_label = {
        label: replace(fit, risk_reductions=reductions)
        for label, fit, reductions in zip(_list_labels(grid), fits, risk_reductions, strict=True)
    }
    return Comparison(fit_by_label)


def _list_applicable_statistics(fit_arguments: Mapping[str, Any]) -> list[str]:
    """Return the split statistics that the likelihood and ranking in `fit_arguments` support."""
    arguments = validate_arguments(
        {name: value for name, value in fit_arguments.items() if name in PARAMETERS}
    )
    likelihood = resolve_likelihood(arguments["likelihood"], arguments["options"])
    names = list_supported_statistics(likelihood)
    if arguments["ranking"] == "fair":
        return [name for name in names if create_statistic(name).has_p_value]
    return list(names)


def _list_labels(grid: list[GridPoint]) -> list[str]:
    """Return each point's label, made of the choices that differ between the points."""
    names = list(grid[0].choices)
    varied_names = [name for name in names if len({point.choices[name] for point in grid}) > 1]
    return [", ".join(point.choices[name] for name in varied_names or names) for point in grid]


def _prepare_training_sets(
    jobs: list[FitJob], share_fits: bool, executor: Executor
) -> list[TrainingData]:
    """Return each job's training data, reading them once and encoding them once per likelihood."""
    # All trees use the same rows and variables, so a fold column has its role in all of them.
    fold_column = next(filter(None, (job.config.fold_column for job in jobs)), None)
    table = read_job_table(jobs[0].replace_config(fold_column=fold_column))
    training_by_likelihood: dict[str, TrainingData] = {}
    cache_by_model: dict[tuple[str, str], RefitCache] = {}
    training_sets = []
    for job in jobs:
        name = job.likelihood.name
        if name not in training_by_likelihood:
            shared_job = replace(job, inputs=replace(job.inputs, test=None))
            shared_job = shared_job.replace_config(fold_column=fold_column)
            training_by_likelihood[name] = prepare_training_data(shared_job, table, executor)
        training = reuse_training_data(job, training_by_likelihood[name])
        if share_fits:
            model_key = (name, job.config.rule)
            if model_key not in cache_by_model:
                cache_by_model[model_key] = RefitCache(_find_shared_quantities(job, jobs))
            training = _replace_cache(training, cache_by_model[model_key])
        training_sets.append(training)
    return training_sets


def _replace_cache(training: TrainingData, cache: RefitCache | None) -> TrainingData:
    return replace(training, context=replace(training.context, refit_cache=cache))


def _find_shared_quantities(job: FitJob, jobs: list[FitJob]) -> set[str]:
    """Return the compared quantities that are cheaper to compute in one shared refit."""
    statistics = [create_statistic(compared_job.config.statistic) for compared_job in jobs]
    quantities: set[str] = {statistic.quantity for statistic in statistics}
    if job.likelihood.has_hook("sweep"):
        # The remaining quantities have bounds, or require the fit of a different model.
        return quantities & {"wald", "coef"}
    # `nested_lrt` may change the degrees of freedom, which other statistics must not inherit.
    return quantities - {"lrt"} if job.likelihood.has_hook("nested_lrt") else quantities


def _load_compiled_kernels(training: TrainingData) -> None:
    """Run a small search, so that the first fit's time excludes loading the sweep's kernels."""
    context = replace(training.context, refit_cache=None)
    if not context.likelihood.has_hook("sweep"):
        return
    row_count = len(training.dataset)
    dataset = training.dataset.take(np.arange(0, row_count, 1 + row_count // _WARM_UP_ROW_COUNT))
    dataset = dataset.select_variables(dataset.variables.names[:_WARM_UP_VARIABLE_COUNT])
    with contextlib.suppress(FitError):
        NodeSearch(context, dataset, 2, Executor()).find_best_candidate()


def _fit_and_time_tree(job: FitJob, training: TrainingData, executor: Executor) -> ComparedFit:
    """Fit a tree, recording its time and cache hits. Its `risk_reductions` are left empty."""
    cache = training.context.refit_cache or RefitCache(())
    initial_hit_count = cache.hit_count
    start_time = time.perf_counter()
    result, routed_data = fit_tree(training, executor)
    seconds = time.perf_counter() - start_time
    hit_count = cache.hit_count - initial_hit_count
    routed_data = replace(routed_data, training=_replace_cache(training, None))
    state = TreeState.from_fit(job, result, routed_data, executor)
    return ComparedFit(Tree(state), state, routed_data, seconds, hit_count, np.empty(0))


def _cross_validate_methods(
    training_sets: list[TrainingData], fold_count: int, executor: Executor
) -> Array:
    """Return the holdout risk reductions, with shape (configuration_count, fold_count)."""
    reductions = np.empty((len(training_sets), fold_count))
    with executor.track_progress("Cross-validating", reductions.size) as advance:
        for fold in range(fold_count):
            for training in training_sets:
                if training.context.refit_cache:
                    training.context.refit_cache.clear()
            for index, training in enumerate(training_sets):
                rng = create_rng(training.context.config.seed, "holdout")
                holdout_mask = draw_folds(training.dataset, fold_count, rng) == fold
                reductions[index, fold] = _compute_risk_reduction(training, holdout_mask, executor)
                advance(1)
    return reductions


def _compute_risk_reduction(
    training: TrainingData, holdout_mask: Array, executor: Executor
) -> float:
    """Fit a tree without the holdout rows, and return the reduction in their risk.

    The reduction is relative to the model without splits, and is NaN if a fit fails.
    """
    context, dataset = training.context, training.dataset
    try:
        result, _ = fit_tree(replace(training, dataset=dataset.take(~holdout_mask)), executor)
        if not result.retained_nodes:
            return 0.0
        leaf_indices = result.structure.get_leaf_indices(result.structure.route_dataset(dataset))
        indicators = encode_dummies(leaf_indices, len(result.leaves))
        design = context.hypothesis.build_alternative_design(dataset, indicators)
        base_risk = compute_base_risk(context.likelihood, dataset, holdout_mask)
        tree_risk = compute_risk(
            context.likelihood, dataset, design, holdout_mask, base_risk.prediction_model
        )
    except FitError:
        return np.nan
    return float(base_risk.holdout.sum() - tree_risk.holdout.sum())
