"""Parser for table columns that contain genotypes, such as 152/156 or A/G."""

import re
from collections.abc import Sequence
from itertools import batched

import numpy as np
import pandas as pd

from liketree.data.columns import as_levels, get_column, validate_cells
from liketree.io.genotypes.calls import (
    NO_ALLELE,
    GenotypeCalls,
    InMemoryChunk,
    InMemorySites,
    Site,
    compute_dosages,
    get_chunk_size,
    to_bit_planes,
)
from liketree.numerics import Array


def parse_marker_columns(
    table: pd.DataFrame, column_names: Sequence[str], row_indices: Array
) -> GenotypeCalls:
    """Parse the marker columns `column_names` of `table`, in the rows `row_indices`."""
    sites = InMemorySites()
    bit_planes = []
    for name in column_names:
        alleles, allele_pairs = _parse_genotypes(get_column(table, name).iloc[row_indices])
        sites.append(Site("", 0, alleles))
        bit_planes.append(to_bit_planes(compute_dosages(allele_pairs, len(alleles))))
    batches = batched(bit_planes, get_chunk_size(len(row_indices)), strict=False)
    chunks = [InMemoryChunk(np.concatenate(batch)) for batch in batches]
    allele_counts = np.array([len(site.alleles) for site in sites])
    return GenotypeCalls(list(column_names), allele_counts, sites, chunks, len(row_indices))


def _parse_genotypes(series: pd.Series) -> tuple[tuple[str, ...], Array]:
    """Return the sorted alleles, padded to two, and each row's allele indices (-1 if missing)."""
    column = as_levels(series)
    genotypes = [
        [allele.strip() for allele in re.split("[/|]", str(level))] for level in column.levels
    ]

    def reject_levels(is_invalid: list[bool], reason: str) -> None:
        validate_cells(series, column.map_levels(is_invalid) == 1, reason)

    reject_levels(
        [len(genotype) != 2 or not all(genotype) for genotype in genotypes],
        "a genotype must be two alleles, as in A/G or 152/156",
    )
    called_genotypes = [genotype for genotype in genotypes if NO_ALLELE not in genotype]
    # 0/0 is a missing call in PLINK's text format, unless other genotypes show that 0 is an allele.
    if not any(genotype.count("0") == 1 or "1" in genotype for genotype in called_genotypes):
        reject_levels(
            [genotype == ["0", "0"] for genotype in genotypes],
            "if that means a missing call, leave the cell empty",
        )

    alleles = sorted({allele for genotype in called_genotypes for allele in genotype})
    missing_pair = [-1, -1]
    pairs_by_level = [
        missing_pair if NO_ALLELE in genotype else [alleles.index(allele) for allele in genotype]
        for genotype in genotypes
    ]
    level_indices = np.nan_to_num(column.values, nan=-1).astype(int)
    allele_pairs = np.array([*pairs_by_level, missing_pair])[level_indices]
    padding = [NO_ALLELE] * (2 - len(alleles))
    return (*alleles, *padding), allele_pairs
