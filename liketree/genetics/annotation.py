"""Columns that describe variants, for tables with a row for each `variable`."""

import pandas as pd

from liketree.data.dataset import Dataset
from liketree.genetics.variables import GenotypeVariables


def join_genomic_positions(table: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Return `table` with `chromosome` and `position`, if `dataset` has a genotype file."""
    variables = dataset.external_variables
    if not isinstance(variables, GenotypeVariables) or variables.path is None:
        return table
    names = table["variable"].tolist()
    position_by_name = dict(variables.iterate_positions(variables.select_blocks(names)))
    rows = [position_by_name.get(name, (None, None)) for name in names]
    positions = pd.DataFrame(rows, table.index, ["chromosome", "position"])
    return table.assign(**positions.astype({"chromosome": "str", "position": "Int64"}))


def insert_counted_alleles(table: pd.DataFrame, dataset: Dataset) -> None:
    """Insert `allele` as the second column of `table`, if `dataset` has genotypes."""
    variables = dataset.external_variables
    if isinstance(variables, GenotypeVariables):
        names = table["variable"].tolist()
        alleles = {name: d.allele for name, d in variables.get_definitions(names).items()}
        table.insert(1, "allele", [alleles.get(name, "") for name in names])
