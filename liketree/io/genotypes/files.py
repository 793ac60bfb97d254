"""Matching of a table's rows to the samples of a genotype file."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from liketree.errors import InputError, format_value_list
from liketree.io.genotypes.calls import GenotypeCalls
from liketree.io.genotypes.plink import PlinkReader, get_fileset_paths
from liketree.io.genotypes.vcf import VcfReader
from liketree.levels import to_python_scalar
from liketree.numerics import Array

_PLINK_SUFFIXES = (".bed", ".pgen")
_SUPPORTED_SUFFIXES = (*_PLINK_SUFFIXES, ".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")


def get_genotype_paths(path: Path | None) -> list[Path]:
    """Return `path` and its companion files, none of which an output may overwrite."""
    if path is None:
        return []
    return get_fileset_paths(path) if path.suffix.lower() in _PLINK_SUFFIXES else [path]


class GenotypeFile:
    """A PLINK, VCF or BCF file whose samples are matched by ID to the rows of a table.

    Attributes:
        path: The file.
        ids: Each row's ID as a string, or None if it is missing.
        sample_indices: Each row's index in the file as a float, or NaN if it has no sample.
        unmatched_row_ids: Row IDs that are not in the file.
        unused_sample_ids: Sample IDs that are not in the table.
    """

    def __init__(self, path: Path, id_column: pd.Series) -> None:
        if not path.name.lower().endswith(_SUPPORTED_SUFFIXES):
            suffix_list = format_value_list(_SUPPORTED_SUFFIXES)
            raise InputError(f"genotypes must end in one of {suffix_list}, not {path}.")
        self.path = path
        self._reader = (PlinkReader if path.suffix.lower() in _PLINK_SUFFIXES else VcfReader)(path)
        self.ids = [
            None if pd.isna(value) else str(to_python_scalar(value)).strip() for value in id_column
        ]
        sample_ids = self._reader.sample_ids
        row_ids = set(self.ids)
        if duplicates := [name for name in _find_duplicates(sample_ids) if name in row_ids]:
            raise InputError(
                f"More than one sample in {path} has the id {format_value_list(duplicates)}."
            )
        index_by_id = {name: index for index, name in enumerate(sample_ids)}
        self.sample_indices = np.array(
            [index_by_id.get(name or "", np.nan) for name in self.ids], float
        )
        self.unmatched_row_ids = [
            name for name in self.ids if name is not None and name not in index_by_id
        ]
        self.unused_sample_ids = [name for name in sample_ids if name not in row_ids]
        if np.isnan(self.sample_indices).all():
            raise InputError(
                f"No id in column {id_column.name!r} is a sample of {path}. The column holds "
                f"{format_value_list(self.ids[:3])}, and the file "
                f"{format_value_list(sample_ids[:3]) or 'none'}."
            )

    def read_calls(self, row_indices: Array) -> GenotypeCalls:
        """Read the calls of the table rows `row_indices`.

        A variant whose name is missing or duplicated is named chromosome:position:alleles.
        """
        calls = self._reader.read_calls(self.sample_indices[row_indices].astype(int))
        unique_names = set(calls.names)
        if len(unique_names) == len(calls.names) and "." not in unique_names:
            return calls
        unusable_names = {".", *_find_duplicates(calls.names)}
        names = list(calls.names)
        for variant_index, name in enumerate(names):
            if name in unusable_names:
                chromosome, position, alleles = calls.sites[variant_index]
                names[variant_index] = ":".join([chromosome, str(position), *sorted(alleles)])
        if duplicates := _find_duplicates(names):
            raise InputError(
                f"{self.path} lists the variant {format_value_list(duplicates)} more than once."
            )
        return replace(calls, names=names)


def _find_duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
