"""Genotype calls in two bits each, independent of the source format.

A *dosage* is the number of copies of one allele in each row. A biallelic variant has one dosage,
that of its second allele, and a multiallelic variant has one per allele. *Bit planes* are a uint64
array of shape (dosages, 2, words) with the low and the high bit of each value. Both bits are set
for a missing call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from liketree.numerics import Array
from liketree.numerics.blocks import pack_bits

MISSING_DOSAGE = 3  # the dosage of a missing call
NO_ALLELE = "."  # placeholder for the second allele of a monomorphic variant

MAX_CHUNK_VARIANT_COUNT = 1 << 14
"""Module setting: the maximum number of variants per chunk.

A smaller value gives more and smaller tasks. Set it before genotypes are read, and leave it
unchanged while their `GenotypeCalls` are in use.
"""

_MIN_CHUNK_VARIANT_COUNT = 1 << 12
_TARGET_CHUNK_CALL_COUNT = 1 << 23


class Site(NamedTuple):
    """A variant's genomic position and alleles. A marker column has chromosome "", position 0."""

    chromosome: str
    position: int
    alleles: tuple[str, ...]


class GenotypeChunk(Protocol):
    """A picklable range of consecutive variants."""

    def get_bit_planes(self) -> Array:
        """Return the bit planes of the selected samples, in selection order."""


class Sites(Protocol):
    """A lookup of sites by variant index."""

    def __getitem__(self, variant_index: int, /) -> Site: ...

    def get_chromosomes(self) -> list[str]:
        """Return the chromosome of every variant."""


class InMemorySites(list[Site]):
    """A list that implements `Sites`."""

    def get_chromosomes(self) -> list[str]:
        return [site.chromosome for site in self]


@dataclass(frozen=True)
class InMemoryChunk:
    """A `GenotypeChunk` that stores its bit planes."""

    bit_planes: Array

    def get_bit_planes(self) -> Array:
        return self.bit_planes


@dataclass(frozen=True)
class GenotypeCalls:
    """The calls of all variants for the selected samples.

    Attributes:
        names: The name of each variant.
        allele_counts: The number of alleles of each variant.
        sites: The position and alleles of each variant.
        chunks: The calls. Chunk k starts at variant k × `get_chunk_size(row_count)`.
        row_count: The number of selected samples.
    """

    names: list[str]
    allele_counts: Array
    sites: Sites
    chunks: Sequence[GenotypeChunk]
    row_count: int

    @property
    def variant_offsets(self) -> Array:
        """The index of each variant's first dosage, followed by the total number of dosages."""
        dosage_counts = np.where(self.allele_counts > 2, self.allele_counts, 1)
        return np.concatenate([[0], dosage_counts.cumsum()])

    @property
    def chunk_offsets(self) -> Array:
        """The index of each chunk's first dosage, followed by the total number of dosages."""
        offsets = self.variant_offsets
        return np.append(offsets[: -1 : get_chunk_size(self.row_count)], offsets[-1])


def get_chunk_size(row_count: int) -> int:
    """Return the variants per chunk: enough to amortize one more fit of a node's base model."""
    chunk_size = max(_MIN_CHUNK_VARIANT_COUNT, _TARGET_CHUNK_CALL_COUNT // row_count)
    return min(MAX_CHUNK_VARIANT_COUNT, chunk_size)


def to_bit_planes(dosages: Array) -> Array:
    """Pack int8 `dosages` of shape (dosages, rows). Both low bits of a missing call must be set."""
    return np.stack([pack_bits(dosages & 1), pack_bits(dosages & 2)], axis=1)


def compute_dosages(allele_pairs: Array, allele_count: int) -> Array:
    """Return one variant's dosages, of shape (dosages, rows).

    `allele_pairs` has shape (rows, 2) and contains allele indices, negative where missing.
    """
    counted_alleles = np.arange(allele_count)[:, None] if allele_count > 2 else np.array([[1]])
    first_alleles, second_alleles = allele_pairs[:, 0], allele_pairs[:, 1]
    dosages = (first_alleles == counted_alleles).astype(np.int8)
    dosages += second_alleles == counted_alleles
    dosages[:, (first_alleles | second_alleles) < 0] = MISSING_DOSAGE
    return dosages


def flip_alleles(bit_planes: Array) -> Array:
    """Return the bit planes of 2 − dosage. Missing calls stay missing."""
    low_bits, high_bits = bit_planes[:, 0], bit_planes[:, 1]
    return np.stack([low_bits, ~(low_bits ^ high_bits)], axis=1)
