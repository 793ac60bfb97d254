"""Monte Carlo estimation of the power, error rates and effect accuracy of tree methods."""

import itertools
import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from liketree import validation
from liketree.config import PARAMETERS
from liketree.errors import InputError, create_unknown_name_error, format_value_list
from liketree.experiments.checkpoint import open_checkpoint
from liketree.experiments.metrics import ReplicateMetrics, compute_metrics, summarize_metrics
from liketree.experiments.parameter_grid import GridPoint, build_grid, validate_parameter_names
from liketree.experiments.scenarios import DESIGNS, Trial
from liketree.parallel.backend import TaskProfile
from liketree.parallel.executor import Executor, create_executor
from liketree.pipeline.fitting import fit_tree
from liketree.pipeline.inference import add_node_summaries, add_thresholds
from liketree.pipeline.preparation import prepare_training_data, read_job_table
from liketree.resource_limits import MAX_REPLICATE_COUNT
from liketree.signatures import get_signature
from liketree.versions import get_software_versions

_REPLICATES_PER_TASK = 5
# A replicate's fit has the seed `seed * _SEED_STRIDE + replicate_index`.
_SEED_STRIDE = 1_000_003


def simulate(
    design: str | Callable[..., Any],
    replicates: int = 1000,
    *,
    statistics: Sequence[str] | None = None,
    likelihoods: Sequence[Any] | None = None,
    rules: Sequence[str] | None = None,
    selections: Sequence[str] | None = None,
    rankings: Sequence[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Estimate the power, error rates and effect accuracy of trees on simulated data.

    A scenario is one combination of the design's parameter values and of the values in
    `statistics`, `likelihoods`, `rules`, `selections` and `rankings`. Replicate k uses the same
    random numbers in every scenario.

    Args:
        design: "prognostic", "interaction" or "unadjusted", the designs of Xu et al. (2015); or a
            function that takes a NumPy `Generator` and the design's parameters. The function
            returns a `Trial`, or a DataFrame if there is no true split.
        replicates: Number of simulated data sets in each scenario.
        statistics: Values of the `statistic` argument of `fit` to evaluate.
        likelihoods: Values of the `likelihood` argument of `fit` to evaluate.
        rules: Values of the `rule` argument of `fit` to evaluate.
        selections: Values of the `selection` argument of `fit` to evaluate.
        rankings: Values of the `ranking` argument of `fit` to evaluate.
        checkpoint: SQLite file that stores completed replicates, from which a later call resumes.
        seed: Random seed of the simulated data sets and of their fits.
        n_jobs: Maximum number of cores, or None for all. It does not affect the estimates.
        progress: Whether to show a progress bar. By default it is shown only in a terminal.
        **settings: Parameters of the design, where a list gives one scenario for each value, and
            any other arguments of `fit`. The named designs have the parameters `splits`, `n`,
            `candidates`, `kind`, `effect`, `balance`, `correlation`, `censored`, `allocation` and
            `treatment_effect`.

    Returns:
        A DataFrame with one row for each scenario, and the following columns.

        - One for each design parameter in `settings` and each varied argument of `fit`, followed
          by `replicates`.
        - `any_split`: fraction of trees with a split, which is the power or the type I error rate.
        - `false_tree`: fraction of trees with a split that is not in the true tree.
        - `correct_tree`: fraction of trees with exactly the true variables at the true nodes.
        - `on_path`: fraction of pruning paths that contain the true tree.
        - `true_root`: fraction of trees whose root is split on the true variable.
        - `bias`, `coverage` and `width`: bias of the leaves' effect estimates, and coverage and
          width of their confidence intervals, averaged over the trees that have a split.
        - `plain_bias`, `plain_coverage` and `plain_width`: the same metrics without the correction
          for selection bias.
        - The Monte Carlo standard error of each of these metrics, such as `bias_se`.
        - `seconds`: mean time of one fit.

    Raises:
        InputError: An argument is unknown or invalid, a simulated data set cannot be fitted, or
            `checkpoint` is not writable or is an existing file of another type.
        PluginError: A likelihood plugin fails or returns an invalid result.

    Examples:
        >>> import liketree
        >>> metrics = liketree.simulate(
        ...     "prognostic", 2, n=[200, 300], effect=5, candidates=3, n_jobs=1, progress=False
        ... )
        >>> metrics[["n", "any_split", "true_root"]]
             n  any_split  true_root
        0  200        1.0        1.0
        1  300        1.0        1.0
    """
    if callable(design):
        generator = design
    else:
        generator = DESIGNS[validation.validate_choice("design", design, DESIGNS)]
    supplied_names = [*settings, "likelihood"] if likelihoods else list(settings)
    design_parameters = _list_design_parameters(generator, supplied_names)
    for name in settings:
        if name not in design_parameters and name not in PARAMETERS:
            raise create_unknown_name_error("argument", name, [*design_parameters, *PARAMETERS])

    # `likelihood` is an argument of `fit`, even if the design receives it too.
    design_axes = {
        name: _as_value_list(name, value)
        for name, value in settings.items()
        if name in design_parameters and name != "likelihood"
    }
    fit_arguments = {name: value for name, value in settings.items() if name not in design_axes}
    fit_axes = {
        "likelihood": likelihoods,
        "rule": rules,
        "statistic": statistics,
        "ranking": rankings,
        "selection": selections,
    }
    grid = build_grid(fit_axes, fit_arguments)
    seed = validation.validate_integer("seed", seed, 0)
    replicate_count = validation.validate_integer("replicates", replicates, 1, MAX_REPLICATE_COUNT)
    checkpoint_path = None if checkpoint is None else validation.as_path("checkpoint", checkpoint)
    scenarios = [
        _Scenario(generator, dict(zip(design_axes, values, strict=True)), grid_point, seed)
        for values in itertools.product(*design_axes.values())
        for grid_point in grid
    ]
    with create_executor(n_jobs, progress) as executor:
        scenario_metrics = _run_scenarios(scenarios, replicate_count, checkpoint_path, executor)
    return pd.DataFrame(
        scenario.design_arguments
        | scenario.grid_point.choices
        | {"replicates": replicate_count}
        | summarize_metrics(metrics)
        for scenario, metrics in zip(scenarios, scenario_metrics, strict=True)
    )


@dataclass(frozen=True)
class _Scenario:
    """A design with its arguments and a fit configuration: one row of the result of `simulate`."""

    generator: Callable[..., Any]
    design_arguments: dict[str, Any]
    grid_point: GridPoint
    seed: int

    def generate_trial(self, replicate_index: int) -> Trial:
        """Simulate one data set, with a random stream that all scenarios share."""
        design_arguments = dict(self.design_arguments)
        fit_arguments = self.grid_point.arguments
        if (
            "likelihood" in fit_arguments
            and "likelihood" in get_signature(self.generator).parameters
        ):
            design_arguments["likelihood"] = fit_arguments["likelihood"]
        rng = np.random.default_rng([self.seed, replicate_index])
        output = self.generator(rng, **design_arguments)
        trial = output if isinstance(output, Trial) else Trial(output)
        validate_parameter_names(trial.arguments)
        return trial

    def evaluate_replicate(self, replicate_index: int) -> ReplicateMetrics:
        """Simulate one data set, fit a tree to it and return the tree's metrics."""
        try:
            trial = self.generate_trial(replicate_index)
            start_time = time.perf_counter()
            fit_seed = self.seed * _SEED_STRIDE + replicate_index
            job = self.grid_point.create_job(trial.data, {**trial.arguments, "seed": fit_seed})
            table = read_job_table(job)
            training = prepare_training_data(job, table, Executor())
            result, routed_data = fit_tree(training, Executor())
        except InputError as error:
            if replicate_index == 0:
                raise
            raise InputError(
                f"In replicate {replicate_index} of {self.design_arguments}: {error}"
            ) from error
        metrics = {
            "seconds": time.perf_counter() - start_time,
            # This sum is not reported. It makes the checkpoint key sensitive to the fitted values.
            "statistic": sum(split.statistic for split in result.unpruned.splits),
        }
        if trial.effects is not None and result.retained_nodes:
            result = add_node_summaries(result, routed_data, result.structure)
            result = add_thresholds(result, routed_data, result.structure, Executor())
        return metrics | compute_metrics(trial, table.frame, result)

    def compute_checkpoint_key(self, first_metrics: ReplicateMetrics) -> str:
        """Hash the scenario's arguments, its first data set and that data set's metrics.

        The data and metrics are included so that editing a design or plugin invalidates the key.
        """
        trial = self.generate_trial(0)
        job = self.grid_point.create_job(trial.data, trial.arguments)
        row_hashes = pd.util.hash_pandas_object(read_job_table(job).frame).to_numpy()
        rounded_metrics = {
            name: f"{value:.6g}" for name, value in first_metrics.items() if name != "seconds"
        }
        description = [
            get_software_versions()["liketree"],
            self.seed,
            self.design_arguments,
            (job.config, job.likelihood.name, self.grid_point.arguments.get("genotypes")),
            trial.splits,
            rounded_metrics,
        ]
        return str(joblib.hash([repr(description), row_hashes, np.asarray(trial.effects, float)]))


def _run_scenarios(
    scenarios: list[_Scenario],
    replicate_count: int,
    checkpoint_path: Path | None,
    executor: Executor,
) -> list[list[ReplicateMetrics]]:
    """Return each scenario's metrics in replicate order, reusing checkpointed replicates."""
    with (
        open_checkpoint(checkpoint_path) as checkpoint,
        executor.track_progress("Simulating", replicate_count * len(scenarios)) as advance,
    ):
        # Run replicate 0 of every scenario first, so that an invalid argument fails immediately.
        completed = [{0: scenario.evaluate_replicate(0)} for scenario in scenarios]
        scenario_keys = []
        for scenario, metrics_by_replicate in zip(scenarios, completed, strict=True):
            scenario_key = scenario.compute_checkpoint_key(metrics_by_replicate[0])
            metrics_by_replicate.update(checkpoint.read_records(scenario_key, replicate_count))
            scenario_keys.append(scenario_key)
        advance(sum(map(len, completed)))

        scenario_indices = []
        tasks = []
        for scenario_index, scenario in enumerate(scenarios):
            pending = [
                index for index in range(replicate_count) if index not in completed[scenario_index]
            ]
            for batch in itertools.batched(pending, _REPLICATES_PER_TASK, strict=False):
                scenario_indices.append(scenario_index)
                tasks.append((scenario, batch))
        task_profile = TaskProfile(is_interpreted=True, is_distributable=True)
        task_results = executor.map(_evaluate_batch, tasks, task_profile)
        for scenario_index, batch_metrics in zip(scenario_indices, task_results, strict=True):
            checkpoint.write_records(scenario_keys[scenario_index], batch_metrics)
            completed[scenario_index] |= batch_metrics
            advance(len(batch_metrics))
    return [[metrics[index] for index in range(replicate_count)] for metrics in completed]


def _evaluate_batch(task: tuple[_Scenario, tuple[int, ...]]) -> dict[int, ReplicateMetrics]:
    scenario, replicate_indices = task
    return {index: scenario.evaluate_replicate(index) for index in replicate_indices}


def _as_value_list(parameter_name: str, value: Any) -> list[Any]:
    """Return the elements of a list, range or array, and any other `value` as a single element."""
    values = list(value) if isinstance(value, list | range | np.ndarray) else [value]
    if not values:
        raise InputError(f"{parameter_name} is empty; expected at least one value.")
    return values


def _list_design_parameters(
    generator: Callable[..., Any], supplied_names: Collection[str]
) -> list[str]:
    """Return the names of the parameters of `generator` that follow its random generator.

    Raises:
        InputError: `generator` has no parameters, or a required one is not in `supplied_names`.
    """
    parameters = list(get_signature(generator).parameters.values())
    if not parameters:
        raise InputError(
            "The design function must take a NumPy Generator as its first argument; "
            "got a function without parameters."
        )
    variadic_kinds = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    named_parameters = [
        parameter for parameter in parameters[1:] if parameter.kind not in variadic_kinds
    ]
    missing_names = [
        parameter.name
        for parameter in named_parameters
        if parameter.default is Parameter.empty and parameter.name not in supplied_names
    ]
    if missing_names:
        raise InputError(
            f"The design function requires a value for {format_value_list(missing_names)}."
        )
    return [parameter.name for parameter in named_parameters]
