"""The mutable state of a `Tree`: its result, its plugin and its training data."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from liketree.errors import InputError, create_unknown_name_error
from liketree.genetics.new_data import NewGenotypes
from liketree.io.atomic_write import validate_output_path
from liketree.io.dispatch import get_input_paths
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.discovery import list_entry_points, resolve_likelihood
from liketree.parallel.executor import Executor, create_executor
from liketree.pipeline.fitting import RoutedData, fit_tree
from liketree.pipeline.inference import (
    add_diagnostics,
    add_inference,
    add_node_summaries,
    add_thresholds,
)
from liketree.pipeline.job import FitJob
from liketree.pipeline.new_data import reload_training_data
from liketree.pipeline.preparation import prepare_training_data, read_job_table
from liketree.result import TreeResult
from liketree.selection.base import create_selector
from liketree.serialization.files import read_tree
from liketree.validation import PathLike, as_path, is_number_in


@dataclass
class TreeState:
    """A tree's result, and the resources that its deferred computations require.

    Attributes:
        result: The fitted tree. `complete_result` replaces it with one that has more inference.
        likelihood: The plugin, or None if a loaded tree has not been given one.
        routed_data: The training data, or None for a loaded tree.
        input_paths: The files that were read, which no output may overwrite.
        n_jobs: The argument of `fit`, which also bounds any deferred inference.
        progress: The argument of `fit`.
        report_sections: The latest tables of `benefit` and `stability`, for the HTML report.
    """

    result: TreeResult
    likelihood: Likelihood | None = None
    routed_data: RoutedData | None = None
    input_paths: Collection[Path] = ()
    n_jobs: int | None = None
    progress: bool | None = None
    report_sections: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_job(cls, job: FitJob, *, defers_inference: bool = False) -> TreeState:
        """Read the data of `job`, fit its tree, and return `from_fit` of the result."""
        with job.create_executor() as executor:
            training = prepare_training_data(job, read_job_table(job), executor)
            result, routed_data = fit_tree(training, executor)
            return cls.from_fit(job, result, routed_data, executor, defers_inference)

    @classmethod
    def from_fit(
        cls,
        job: FitJob,
        result: TreeResult,
        routed_data: RoutedData,
        executor: Executor,
        defers_inference: bool = False,
    ) -> TreeState:
        """Return the state of a new tree, with its inference unless that is deferred.

        The caller defers it with `defers_inference`, and the selector with its attribute.
        """
        # The genotype file may no longer exist when the tree is pruned or saved.
        if job.config.has_genotype_file:
            result = add_thresholds(result, routed_data, result.unpruned, executor)
        if not (defers_inference or create_selector(job.config.selection).defers_inference):
            result = add_inference(result, routed_data, result.structure, executor)
        inputs = job.inputs
        return cls(
            result, job.likelihood, routed_data, job.input_paths, inputs.n_jobs, inputs.progress
        )

    @classmethod
    def from_file(cls, path: PathLike, likelihood: Any = None) -> TreeState:
        """Return the state of the tree saved at `path`, with `likelihood` as its plugin."""
        result = read_tree(as_path("path", path))
        if likelihood is None:
            return cls(result)
        options = result.config.options if isinstance(likelihood, str | type) else None
        plugin = resolve_likelihood(likelihood, options)
        if plugin.name != result.likelihood.name:
            raise InputError(
                f"The tree's likelihood is {result.likelihood.name!r}, not {plugin.name!r}."
            )
        return cls(result, plugin)

    def complete_result(self, *, unpruned: bool = False) -> TreeResult:
        """Return the result with all inference for the final tree, or for the `unpruned` one."""
        result, routed_data = self.result, self.routed_data
        if routed_data is not None:
            structure = result.unpruned if unpruned else result.structure
            with create_executor(self.n_jobs, self.progress) as executor:
                self.result = add_inference(result, routed_data, structure, executor)
        return self.result

    def summarize_result(self) -> TreeResult:
        """Return the result with the final tree's node summaries, which need no search."""
        if self.routed_data is not None:
            self.result = add_node_summaries(self.result, self.routed_data, self.result.structure)
        return self.result

    def diagnose_result(self) -> TreeResult:
        """Return the result with the final tree's assumption tests, which need no search."""
        if self.routed_data is not None:
            self.result = add_diagnostics(self.result, self.routed_data, self.result.structure)
        return self.result

    def get_likelihood(self) -> Likelihood:
        """Return the plugin, which a loaded tree finds by its entry point."""
        if self.likelihood is not None:
            return self.likelihood
        name = self.result.likelihood.name
        if not self.result.likelihood.is_entry_point:
            raise InputError(
                f"This operation needs the plugin {name!r}: load the tree with likelihood=."
            )
        if name not in list_entry_points().names:
            raise InputError(
                f"This operation needs the likelihood {name!r}, which is not installed."
            )
        return resolve_likelihood(name, self.result.config.options)

    @property
    def genotypes(self) -> NewGenotypes:
        """The source of the genetic variables of new rows."""
        dataset = None if self.routed_data is None else self.routed_data.training.dataset
        return NewGenotypes.from_dataset(self.result.config, dataset)

    def add_derived_columns(
        self, table: pd.DataFrame, genotypes: PathLike | None, *, with_covariates: bool
    ) -> pd.DataFrame:
        """Return `table` with the final tree's external variables, and optionally covariates."""
        definitions = self.result.structure.definitions
        return self.genotypes.add_columns(
            table, genotypes, definitions, with_covariates=with_covariates
        )

    def find_training_data(self, data: Any, genotypes: PathLike | None) -> RoutedData | None:
        """Return `data` validated as the training data, or `routed_data` if `data` is None."""
        genotype_path = self.genotypes.resolve_path(genotypes)
        if data is None:
            if genotypes is not None:
                raise InputError("genotypes applies only together with data.")
            return self.routed_data
        routed_data = reload_training_data(self.result, self.get_likelihood(), data, genotype_path)
        self.input_paths = [*self.input_paths, *get_input_paths(data)]
        return routed_data

    def get_training_data(
        self, operation: str, data: Any, genotypes: PathLike | None
    ) -> RoutedData:
        """Return the training data, or raise an InputError that names the `operation`."""
        routed_data = self.find_training_data(data, genotypes)
        if routed_data is None:
            raise InputError(
                f"{operation} needs the rows that a loaded tree was fitted to: give data=."
            )
        return routed_data

    def validate_node(self, node: Any) -> int:
        """Return `node` as an int after checking that it is in the final tree."""
        if not is_number_in(node, *self.result.preorder):
            raise create_unknown_name_error("node", node, self.result.preorder)
        return int(node)

    def validate_output_path(
        self, path: PathLike, suffixes: Collection[str] | None, *inputs: Any
    ) -> Path:
        """Return `path` after checking that it is writable, and is not an input file."""
        output_path = as_path("path", path)
        validate_output_path(output_path, suffixes, [*self.input_paths, *get_input_paths(*inputs)])
        return output_path
