"""The join of genotypes to the rows of a training table."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from liketree.config import FitConfig
from liketree.data.columns import get_column
from liketree.data.dataset import Dataset
from liketree.data.encoder import Encoder, Term
from liketree.data.row_filter import ExclusionSummary
from liketree.errors import (
    InputError,
    create_unknown_name_error,
    format_value_list,
    warn_data_issue,
)
from liketree.genetics.ancestry import MAX_ROW_COUNT, compute_ancestry, get_component_names
from liketree.genetics.variables import GenotypeVariables
from liketree.genetics.variant_filter import filter_variants
from liketree.io.genotypes.calls import GenotypeCalls
from liketree.io.genotypes.files import GenotypeFile
from liketree.io.genotypes.markers import parse_marker_columns
from liketree.numerics import Array
from liketree.parallel.executor import Executor


@dataclass(frozen=True)
class VariantFilterSummary:
    """The numbers of variants searched and excluded (by reason), and of samples without a row."""

    variable_count: int
    excluded_variant_counts: dict[str, int]
    unused_sample_count: int


class GenotypeJoin:
    """The genotypes of `table`: the file at `path`, or without one the marker columns."""

    def __init__(self, table: pd.DataFrame, config: FitConfig, path: Path | None) -> None:
        self._table, self._config, self._path = table, config, path
        self._columns = set(table.columns.tolist())
        for name in config.markers:
            if name not in self._columns:
                raise create_unknown_name_error("column", name, table.columns)
        columns_with_role = {*config.model_columns, *config.categorical, config.id}
        if conflicts := set(config.markers) & columns_with_role:
            name = min(map(str, conflicts))
            raise InputError(f"Column {name!r} is in markers, so it can have no other role.")
        self._file = None if path is None else _match_samples(table, config, path)

    def get_row_keys(self) -> dict[str, Array]:
        """Return a named sort key of the rows, which is NaN for rows that have no sample."""
        if self._file is None:
            return {}
        # The key is the id's rank, so that the order of the file's samples changes no result.
        id_ranks = pd.factorize(pd.Series(self._file.ids), sort=True)[0]
        name = self._file.path.name if "genotypes" in self._config.model_columns else "genotypes"
        return {name: id_ranks + 0 * self._file.sample_indices}

    def attach_variants(
        self, dataset: Dataset, encoder: Encoder, row_indices: Array, executor: Executor
    ) -> tuple[Dataset, Encoder, VariantFilterSummary]:
        """Add the variants and any ancestry covariates of the rows `row_indices` to `dataset`."""
        config = self._config
        component_names = get_component_names(config.ancestry_pcs)
        self._validate_ancestry(component_names, len(row_indices))
        calls = self._read_calls(row_indices)
        is_requested = self._find_requested_variants(calls)
        variables, excluded_counts = filter_variants(calls, config, executor)
        variables = replace(variables, path=self._path)
        if component_names:
            ancestry = compute_ancestry(variables, len(component_names), executor)
            variables = replace(variables, ancestry=ancestry)
            dataset = replace(dataset, covariates=np.hstack([dataset.covariates, ancestry.scores]))
            terms = tuple(Term(name, None) for name in component_names)
            encoder = replace(encoder, covariates=encoder.covariates + terms)
        if is_requested is not None:
            variables = variables.select_variants(is_requested)
        self._validate_variable_names(variables)
        unused_count = 0 if self._file is None else len(self._file.unused_sample_ids)
        summary = VariantFilterSummary(len(variables), excluded_counts, unused_count)
        return replace(dataset, external_variables=variables), encoder, summary

    def _validate_ancestry(self, component_names: list[str], row_count: int) -> None:
        if conflicts := self._columns.intersection(component_names):
            names = format_value_list(sorted(conflicts))
            raise InputError(f"ancestry_pcs would add {names}, which the data have.")
        if component_names and row_count > MAX_ROW_COUNT:
            raise InputError(
                f"ancestry_pcs takes at most {MAX_ROW_COUNT:,} rows, not {row_count:,}. Compute "
                "the components elsewhere, as with plink2 --pca approx, and list them in adjust."
            )

    def _read_calls(self, row_indices: Array) -> GenotypeCalls:
        if self._file is None:
            return parse_marker_columns(self._table, self._config.markers, row_indices)
        calls = self._file.read_calls(row_indices)
        if conflicts := self._columns.intersection(calls.names):
            names = format_value_list(sorted(conflicts))
            raise InputError(f"{names} is both a column and a variant. Rename one.")
        return calls

    def _find_requested_variants(self, calls: GenotypeCalls) -> Array | None:
        """Return the mask of the variants that `split_on` and `exclude` leave, or None for all."""
        config = self._config
        included = set(config.split_on or ()) - self._columns
        excluded = set(config.exclude) - self._columns
        if (included or excluded) and (unknown := (included | excluded).difference(calls.names)):
            raise create_unknown_name_error("column or variant", min(unknown), self._table.columns)
        excluded.update(set(config.exclude).intersection(config.markers))
        if not (included or excluded):
            return None
        return np.array(
            [n not in excluded and (not included or n in included) for n in calls.names]
        )

    def _validate_variable_names(self, variables: GenotypeVariables) -> None:
        allele_names = {
            name for block in variables.blocks for name in block.names if name[-1] == "]"
        }
        if conflicts := self._columns.difference(self._config.markers) & allele_names:
            names = format_value_list(sorted(conflicts))
            raise InputError(f"{names} is both a column and an allele's count.")


def check_variants_remain(summary: ExclusionSummary, verb: str) -> None:
    """Raise InputError if there were genotypes, but the filters left no variant to `verb`."""
    variants = summary.external_summary
    if isinstance(variants, VariantFilterSummary) and not variants.variable_count:
        counts = [f"{n:,} {reason}" for reason, n in variants.excluded_variant_counts.items()]
        raise InputError(f"No variant is left to {verb}. Excluded: {', '.join(counts) or 'none'}.")


def _match_samples(table: pd.DataFrame, config: FitConfig, path: Path) -> GenotypeFile:
    """Open the file, and warn of ids that are only in the table or only in the file."""
    assert config.id is not None
    file = GenotypeFile(path, get_column(table, config.id))
    counts = Counter(file.ids)
    if duplicates := [name for name, count in counts.items() if count > 1 and name is not None]:
        raise InputError(f"More than one row has the {config.id} {format_value_list(duplicates)}.")
    for ids, location in [
        (file.unmatched_row_ids, f"Not in {path.name}, so excluded"),
        (file.unused_sample_ids, f"In {path.name} but not in the table"),
    ]:
        if ids:
            warn_data_issue(f"{location}: {len(ids):,} of the ids ({format_value_list(ids)}).")
    return file
