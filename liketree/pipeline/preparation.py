"""The training data of a job: read, encoded and checked for the search."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from liketree.config import FitConfig
from liketree.data.dataset import Dataset
from liketree.data.encoder import Encoder
from liketree.data.labels import Labels
from liketree.data.resampler import Resampler
from liketree.data.row_filter import ExclusionSummary
from liketree.data.value_labels import get_label_codes, label_raw_codes
from liketree.errors import InputError
from liketree.genetics.new_data import NewGenotypes
from liketree.genetics.sample_join import check_variants_remain
from liketree.io.dispatch import has_encoding, read_table
from liketree.io.table import ParsedTable
from liketree.levels import Level
from liketree.likelihood.adapter import Likelihood, build_probe_design
from liketree.model.divergence import DivergenceDetector
from liketree.model.statistics.base import create_statistic
from liketree.numerics import Array
from liketree.outcomes import get_outcome_type
from liketree.parallel.executor import Executor
from liketree.pipeline.encoding import EncodedTable, build_column_request, encode_training_table
from liketree.pipeline.job import FitJob
from liketree.resource_limits import MAX_DESIGN_COLUMN_COUNT, check_upper_limit
from liketree.search.context import SearchContext


@dataclass(frozen=True)
class TrainingData:
    """A dataset that is ready to be searched, with what a `TreeResult` records about it."""

    context: SearchContext
    dataset: Dataset
    test_dataset: Dataset | None
    encoder: Encoder
    exclusion_summary: ExclusionSummary
    labels: Labels
    value_labels: dict[str, dict[str, Level]]

    @cached_property
    def estimation_mask(self) -> Array | None:
        """The rows that an honest tree reserves for estimating effects, or None."""
        config = self.context.config
        if config.honest is None:
            return None
        # A loaded tree redraws this mask from its seed, so the draw is part of the saved format.
        resampler = Resampler(self.dataset, config.seed)
        return resampler.draw_holdout_mask("honest", config.honest, by_row=True)

    def create_resampler(self) -> Resampler:
        """Return the resampler of the rows on which the tree is grown and selected."""
        mask = self.estimation_mask
        dataset = self.dataset if mask is None else self.dataset.take(~mask)
        return Resampler(dataset, self.context.config.seed, self.test_dataset)


def read_job_table(job: FitJob) -> ParsedTable:
    """Read the job's `data`."""
    request = build_column_request(job.config)
    return read_table(job.data, request, job.inputs.encoding, job.inputs.sheet)


def prepare_training_data(job: FitJob, table: ParsedTable, executor: Executor) -> TrainingData:
    """Encode and check the job's `table`, and any test table."""
    config = job.config
    encoded = encode_training_table(
        table.frame, config, job.likelihood, executor, job.inputs.genotypes
    )
    check_searchable(encoded, config, "split on", "split_on")
    dataset = encoded.dataset
    labeled_factors = [column.name for column in dataset.variables.factors.values() if column.codes]
    value_labels = {
        name: codes
        for name in [*config.model_columns, *labeled_factors]
        if (codes := get_label_codes(table.frame[name]))
    }
    training = TrainingData(
        _create_context(job, dataset),
        dataset,
        None,
        encoded.encoder,
        encoded.exclusion_summary,
        Labels(table.labels),
        value_labels,
    )
    return training if job.inputs.test is None else _add_test_table(job, training)


def reuse_training_data(job: FitJob, training: TrainingData) -> TrainingData:
    """Return `training` for a job that differs only in its search and selection parameters."""
    training = replace(training, context=_create_context(job, training.dataset))
    return training if job.inputs.test is None else _add_test_table(job, training)


def check_searchable(encoded: EncodedTable, config: FitConfig, verb: str, parameter: str) -> None:
    """Raise InputError unless there are variables to `verb`, and a usable base model.

    `parameter` is the one that names the variables.
    """
    summary = encoded.exclusion_summary
    if not summary.variable_count:
        check_variants_remain(summary, verb)
        excluded_columns = summary.excluded_columns.items()
        reasons = "".join(f" {name!r} is {reason}." for name, reason in excluded_columns)
        raise InputError(f"There is no column to {verb}.{reasons} Name some in {parameter}.")
    check_design_size(encoded.dataset)
    get_outcome_type(config.outcome).check_leakage(encoded.dataset, encoded.encoder)


def check_design_size(dataset: Dataset) -> None:
    """Raise InputError for too many covariate columns; an unpenalized fit is quadratic in them."""
    hint = "Use strata for a factor of many levels, or regress with a penalty."
    column_count = dataset.covariates.shape[1]
    check_upper_limit(column_count, MAX_DESIGN_COLUMN_COUNT, "The model has {} columns", hint)


def check_coefficient_support(likelihood: Likelihood, dataset: Dataset, purpose: str) -> None:
    """Raise InputError if the fits of `likelihood` lack the coefficients that `purpose` needs."""
    # Some plugins omit the coefficients only when the design has no columns.
    for design in np.empty((len(dataset), 0)), build_probe_design(len(dataset)):
        fit = likelihood.fit(design, **dataset.hook_arguments)
        if fit.coef is not None and fit.cov is not None:
            return
    raise InputError(
        f"{purpose} needs coef and cov, which the likelihood {likelihood.name!r} does not give."
    )


def _create_context(job: FitJob, dataset: Dataset) -> SearchContext:
    config, likelihood = job.config, job.likelihood
    if create_statistic(config.statistic).quantity != "lrt":
        check_coefficient_support(likelihood, dataset, f"statistic={config.statistic!r}")
    if config.fold_column is not None and dataset.folds is not None:
        config = replace(config, folds=int(dataset.folds.max()) + 1)
    return SearchContext(
        config, likelihood, DivergenceDetector(likelihood, dataset.drop_variables())
    )


def _add_test_table(job: FitJob, training: TrainingData) -> TrainingData:
    """Encode the job's test table with the column types of the training table.

    Splits are refitted on the test rows, which may have new covariate levels and strata.
    """
    config, encoder, variables = job.config, training.encoder, training.dataset.variables
    request = build_column_request(config).add_optional(variables.names)
    encoding = job.inputs.encoding if has_encoding(job.inputs.test) else None
    table = read_table(job.inputs.test, request, encoding).frame
    factors = [column.name for column in variables.factors.values()]
    factors += [term.name for term in encoder.covariates if term.levels is not None]
    table_config = replace(
        config,
        adjust=tuple(term.name for term in encoder.covariates),
        split_on=tuple(variables.names),
        categorical=tuple(factors),
        exclude=(),
        id=None,
        markers=(),
        has_genotype_file=False,
    )
    genotypes = NewGenotypes.from_dataset(config, training.dataset)
    try:
        table = genotypes.add_ancestry(label_raw_codes(table, training.value_labels))
        encoded = encode_training_table(table, table_config, job.likelihood, Executor())
        if set(encoded.encoder.arms) != set(encoder.arms):
            raise InputError(f"Its arms are {encoded.encoder.arms}, not {encoder.arms}.")
    except InputError as error:
        raise InputError(f"In the test table: {error}") from None

    external_variables = genotypes.align_variables(encoded.table, encoded.row_indices)
    summary, test_counts = training.exclusion_summary, encoded.exclusion_summary.excluded_row_counts
    counts = {f"{reason} in the test table": count for reason, count in test_counts.items()}
    return replace(
        training,
        test_dataset=replace(encoded.dataset, external_variables=external_variables),
        exclusion_summary=replace(
            summary, excluded_row_counts=summary.excluded_row_counts | counts
        ),
    )
