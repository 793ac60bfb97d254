"""Tables that are given to a fitted tree: new rows, or the training rows again."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from liketree.config import create_config, validate_arguments
from liketree.data.roles import list_numeric_columns
from liketree.data.value_labels import label_raw_codes
from liketree.errors import InputError
from liketree.io.dispatch import read_table
from liketree.io.table import ColumnRequest
from liketree.likelihood.adapter import Likelihood
from liketree.parallel.executor import create_executor
from liketree.pipeline.encoding import build_column_request
from liketree.pipeline.fitting import RoutedData
from liketree.pipeline.job import FitJob
from liketree.pipeline.preparation import prepare_training_data
from liketree.result import TreeResult
from liketree.tree.structure import attach_definitions


def read_new_table(
    result: TreeResult,
    data: Any,
    encoding: str | None,
    sheet: str | int | None,
    columns: Collection[str] = (),
    text_columns: Collection[str] = (),
) -> pd.DataFrame:
    """Read `data` with the tree's split variables, and any of `columns` and `text_columns`."""
    config = result.config
    rules = [rule for rule in result.structure.rules if rule.definition is None]
    is_numeric = {rule.variable: rule.kind == "numeric" for rule in rules}
    split_columns = list(is_numeric)
    is_numeric |= {term.name: term.levels is None for term in result.encoder.covariates}
    text_columns = [*text_columns, *build_column_request(config).text_columns]
    request = ColumnRequest(
        required=split_columns or columns,
        optional=[*columns, *text_columns, *config.markers],
        text_columns=text_columns,
        numeric_columns=[*list_numeric_columns(config), *filter(is_numeric.get, is_numeric)],
        unchecked_columns=config.categorical,
    )
    return label_raw_codes(read_table(data, request, encoding, sheet).frame, result.value_labels)


def reload_training_data(
    result: TreeResult, likelihood: Likelihood, data: Any, genotype_path: Path | None
) -> RoutedData:
    """Prepare and route `data`, and raise InputError unless it is the tree's training data."""
    if genotype_path is None and result.config.has_genotype_file:
        raise InputError("The tree was fitted with genotypes, so data needs genotypes too.")
    inputs = replace(create_config(validate_arguments({}))[1], genotypes=genotype_path)
    job, structure = FitJob(data, result.config, inputs, likelihood), result.unpruned
    request = build_column_request(job.config).add_optional(s.variable for s in structure.splits)
    with create_executor(progress=False) as executor:
        training = prepare_training_data(job, read_table(data, request), executor)

    dataset = training.dataset
    table_variables = dataset.variables.index_by_name
    if (
        training.encoder == result.encoder
        and dataset.checksum == result.checksum
        and attach_definitions(structure.splits, dataset) == structure.splits
        and all(rule.definition or rule.variable in table_variables for rule in structure.rules)
    ):
        node_rows = structure.route_dataset(dataset)
        if {node: len(rows) for node, rows in node_rows.items()} == result.node_sizes:
            return RoutedData(training, node_rows, dataset)
    raise InputError("data must be the rows that the tree was fitted to, and these differ.")
