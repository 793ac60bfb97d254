"""The allele counts and ancestry components of rows that a tree was not fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from liketree.config import FitConfig, validate_argument
from liketree.data.columns import Column, get_column, validate_cells
from liketree.data.dataset import Dataset
from liketree.data.external_variables import ExternalVariables
from liketree.errors import InputError, format_value_list
from liketree.genetics.allele_alignment import AlleleAligner
from liketree.genetics.ancestry import get_component_names, project_ancestry
from liketree.genetics.variables import Ancestry, CountedAllele, GenotypeVariables
from liketree.io.genotypes.calls import GenotypeCalls
from liketree.io.genotypes.files import GenotypeFile
from liketree.io.genotypes.markers import parse_marker_columns
from liketree.numerics import Array


@dataclass(frozen=True)
class NewGenotypes:
    """Derives a tree's genetic variables for other tables, and does nothing if it has none.

    `training_variables` is None for a loaded tree, or a tree without genotypes.
    """

    config: FitConfig
    training_variables: GenotypeVariables | None

    @classmethod
    def from_dataset(cls, config: FitConfig, dataset: Dataset | None) -> NewGenotypes:
        """Return the instance for a tree that was fitted to `dataset`, if that is known."""
        variables = None if dataset is None else dataset.external_variables
        return cls(config, variables if isinstance(variables, GenotypeVariables) else None)

    @property
    def component_names(self) -> list[str]:
        """The names of the ancestry covariates."""
        return get_component_names(self.config.ancestry_pcs)

    def resolve_path(self, genotypes: Any) -> Path | None:
        """Return the file that the argument `genotypes` names; by default, the training file."""
        if genotypes is None:
            return None if self.training_variables is None else self.training_variables.path
        if not self.config.has_genotype_file:
            raise InputError("genotypes was given, but the tree was fitted without them.")
        path: Path = validate_argument("genotypes", genotypes)
        return path

    def add_columns(
        self,
        table: pd.DataFrame,
        genotypes: Any,
        definitions: Mapping[str, object],
        *,
        with_covariates: bool,
    ) -> pd.DataFrame:
        """Return `table` with a column for each of `definitions`.

        If `with_covariates`, the ancestry components are added too, unless `table` has them.
        """
        alleles = {k: v for k, v in definitions.items() if isinstance(v, CountedAllele)}
        ancestry = None
        if with_covariates and any(name not in table.columns for name in self.component_names):
            if self.training_variables is None:
                raise InputError(
                    f"A loaded tree needs the columns {format_value_list(self.component_names)}, "
                    "since their loadings would reveal genotypes and are not saved. Get them from "
                    "`ancestry` of the tree as fitted, or after prune with data= and genotypes=."
                )
            ancestry = self.training_variables.ancestry
        # Marker columns take precedence over the training file, but not over a file given now.
        has_markers = all(allele.variant in table.columns for allele in alleles.values())
        uses_markers = genotypes is None and ancestry is None and has_markers
        path = None if uses_markers else self.resolve_path(genotypes)
        return self._add_counts(table, path, alleles, ancestry)

    def add_ancestry(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table` with its ancestry components, computed from the training file."""
        variables = self.training_variables
        if variables is None:
            return table
        return self._add_counts(table, variables.path, {}, variables.ancestry)

    def align_variables(self, table: pd.DataFrame, row_indices: Array) -> ExternalVariables | None:
        """Return the training variants for the rows of a test `table` at `row_indices`."""
        if self.training_variables is None:
            return None
        return _AlignedVariants(self.config, self.training_variables, table.iloc[row_indices])

    def _add_counts(
        self,
        table: pd.DataFrame,
        path: Path | None,
        alleles: Mapping[str, CountedAllele],
        ancestry: Ancestry | None,
    ) -> pd.DataFrame:
        if not alleles and ancestry is None:
            return table
        names = [*alleles, *(self.component_names if ancestry else [])]
        values = np.empty((len(names), len(table)))
        if len(table):
            required_alleles = list(alleles.values())
            if ancestry is not None and path is None:
                required_alleles += ancestry.list_alleles()
            calls = _read_calls(table, self.config, path, required_alleles)
            values[: len(alleles)] = AlleleAligner(calls).count_alleles(list(alleles.values()))
            if ancestry is not None:
                values[len(alleles) :] = project_ancestry(ancestry, calls).T
        columns = pd.DataFrame(values.T, table.index, names)
        return pd.concat([table.drop(columns=names, errors="ignore"), columns], axis=1)


@dataclass
class _AlignedVariants(ExternalVariables):
    """Counts the training alleles in the rows of `table`, reading only the variants requested."""

    config: FitConfig
    training_variables: GenotypeVariables
    table: pd.DataFrame
    _file_aligner: AlleleAligner | None = field(default=None, init=False)

    def get_column(self, name: str, row_ids: Array) -> Column:
        allele = self.training_variables.get_definitions([name])[name]
        path = self.training_variables.path
        try:
            aligner = self._file_aligner or AlleleAligner(
                _read_calls(self.table, self.config, path, [allele])
            )
            counts = aligner.count_alleles([allele])[0]
        except InputError as error:
            raise InputError(f"In the test table: {error}") from None
        self._file_aligner = None if path is None else aligner
        return Column(name, "numeric", counts[row_ids])


def _read_calls(
    table: pd.DataFrame, config: FitConfig, path: Path | None, alleles: Sequence[CountedAllele]
) -> GenotypeCalls:
    """Return the calls of every row, from the file or else from the marker columns of `alleles`."""
    row_indices = np.arange(len(table))
    if path is not None:
        assert config.id is not None
        file = GenotypeFile(path, get_column(table, config.id))
        validate_cells(
            table[config.id], np.isnan(file.sample_indices), f"it is not a sample of {path}"
        )
        return file.read_calls(row_indices)
    variants = list(dict.fromkeys(allele.variant for allele in alleles))
    if missing_variants := [name for name in variants if name not in table.columns]:
        raise InputError(
            f"The tree needs the genotypes of {format_value_list(missing_variants)}. Give a file "
            "as genotypes, or columns of those names with values such as A/G."
        )
    return parse_marker_columns(table, variants, row_indices)
