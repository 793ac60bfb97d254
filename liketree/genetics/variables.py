"""Allele dosages as split variables, which are read one block at a time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from liketree.data.bitset_variables import BitsetVariables
from liketree.data.columns import Column
from liketree.data.variables import SplitVariables
from liketree.io.genotypes.calls import GenotypeCalls, GenotypeChunk, flip_alleles
from liketree.numerics import Array, kernel

DOMINANT_CODING = 1  # indices into `config.CODINGS`
RECESSIVE_CODING = 2
_DOSAGE_VALUES = np.array([0.0, 1.0, 2.0, np.nan])


@dataclass(frozen=True)
class CountedAllele:
    """The allele that a variable counts. `other` is None for a multiallelic variant."""

    variant: str
    allele: str
    other: str | None


@dataclass(frozen=True)
class VariantBlock:
    """The variables of one genotype chunk, with everything that a worker needs to search them.

    Attributes:
        chunk: The calls.
        names: The name of each variable.
        dosage_indices: The index of each variable's dosage in `chunk`.
        variant_indices: The index of each variable's variant among all variants.
        allele_indices: The index of each variable's counted allele in its variant.
        is_biallelic: Whether each variable's variant has two alleles.
        coding_indices: The index of each variable's coding in `config.CODINGS`.
    """

    chunk: GenotypeChunk
    names: list[str]
    dosage_indices: Array
    variant_indices: Array
    allele_indices: Array
    is_biallelic: Array
    coding_indices: Array

    @property
    def is_flipped(self) -> Array:
        """The mask of the variables that count the first allele, where `chunk` has the second."""
        return self.is_biallelic & (self.allele_indices == 0)

    def take(self, indices: Array) -> VariantBlock:
        """Return the variables at `indices`."""
        return VariantBlock(
            self.chunk,
            [self.names[index] for index in indices.tolist()],
            self.dosage_indices[indices],
            self.variant_indices[indices],
            self.allele_indices[indices],
            self.is_biallelic[indices],
            self.coding_indices[indices],
        )

    def partition(self, max_size: int) -> list[VariantBlock]:
        """Split the block into blocks of at most `max_size` variables."""
        indices = np.arange(len(self.names))
        return [self.take(indices[start : start + max_size]) for start in indices[::max_size]]

    def read_bit_planes(self) -> Array:
        """Return the bit planes of each variable's counted allele."""
        bit_planes = self.chunk.get_bit_planes()[self.dosage_indices]
        is_flipped = self.is_flipped
        bit_planes[is_flipped] = flip_alleles(bit_planes[is_flipped])
        return bit_planes

    def load_variables(self) -> SplitVariables:
        """Read the variables. Dosages that a coding merges both become 1, leaving one cut point."""
        bit_planes = self.chunk.get_bit_planes()
        variable_count = len(self.names)
        value_count = len(_DOSAGE_VALUES)
        words = np.empty((variable_count, value_count, bit_planes.shape[2]), np.uint64)
        _fill_bitsets(bit_planes, self.dosage_indices, self.is_flipped, self.coding_indices, words)
        bitsets = BitsetVariables(
            np.arange(variable_count),
            value_count * np.arange(variable_count + 1),
            np.tile(_DOSAGE_VALUES, variable_count),
            words.reshape(value_count * variable_count, -1),
        )
        return SplitVariables(self.names, {}, {}, bitsets)


@dataclass(frozen=True)
class GenotypeVariables:
    """The external split variables of a genotype file or, if `path` is None, of marker columns."""

    calls: GenotypeCalls
    blocks: list[VariantBlock]
    ancestry: Ancestry | None = None
    path: Path | None = None

    def __len__(self) -> int:
        return sum(len(block.names) for block in self.blocks)

    def select_blocks(self, names: Collection[str]) -> list[VariantBlock]:
        """Return the blocks restricted to `names`, ignoring names that are in no block."""
        remaining_names = set(names)
        blocks = []
        for block in self.blocks:
            if remaining_names and (matched_names := remaining_names.intersection(block.names)):
                is_matched = np.fromiter(map(matched_names.__contains__, block.names), bool)
                blocks.append(block.take(is_matched.nonzero()[0]))
                remaining_names -= matched_names
        return blocks

    def select_variants(self, variant_mask: Array) -> GenotypeVariables:
        """Return the variables of the variants that `variant_mask` selects."""
        blocks = []
        for block in self.blocks:
            is_selected = variant_mask[block.variant_indices]
            if is_selected.any():
                blocks.append(block if is_selected.all() else block.take(is_selected.nonzero()[0]))
        return replace(self, blocks=blocks)

    def get_column(self, name: str, row_ids: Array) -> Column:
        """Return the variable `name` on the rows `row_ids`."""
        if name not in self._variable_cache:
            block = next(block for block in self.blocks if name in block.names)
            indices = np.array([block.names.index(name)])
            self._variable_cache[name] = block.take(indices).load_variables()
        return self._variable_cache[name].get_column(0, row_ids)

    def get_definitions(self, names: Collection[str]) -> dict[str, CountedAllele]:
        """Return the counted allele of each genotype variable in `names`."""
        return dict(self.iterate_alleles(self.select_blocks(names)))

    def iterate_alleles(
        self, blocks: Sequence[VariantBlock]
    ) -> Iterator[tuple[str, CountedAllele]]:
        """Yield the name and the counted allele of each variable in `blocks`."""
        for block in blocks:
            indices = block.variant_indices.tolist(), block.allele_indices.tolist()
            for name, variant_index, allele_index in zip(block.names, *indices, strict=True):
                variant = self.calls.names[variant_index]
                alleles = self.calls.sites[variant_index].alleles
                other_allele = alleles[1 - allele_index] if len(alleles) == 2 else None
                yield name, CountedAllele(variant, alleles[allele_index], other_allele)

    def iterate_positions(
        self, blocks: Sequence[VariantBlock]
    ) -> Iterator[tuple[str, tuple[str, int]]]:
        """Yield the name and the (chromosome, position) of each variable in `blocks`."""
        for block in blocks:
            variant_indices = block.variant_indices.tolist()
            for name, variant_index in zip(block.names, variant_indices, strict=True):
                yield name, self.calls.sites[variant_index][:2]

    @cached_property
    def _variable_cache(self) -> dict[str, SplitVariables]:
        return {}


@dataclass(frozen=True)
class Ancestry:
    """The principal components of `variables`, with standardized `scores` (rows, components)."""

    variables: GenotypeVariables
    scores: Array
    eigenvalues: Array

    def list_alleles(self) -> list[CountedAllele]:
        """Return the alleles from which the components are computed."""
        return [allele for _, allele in self.variables.iterate_alleles(self.variables.blocks)]


@kernel
def _fill_bitsets(
    bit_planes: Array, dosage_indices: Array, is_flipped: Array, coding_indices: Array, out: Array
) -> None:
    """Set `out` (variables, 4, words) to the bitsets of the rows with the value 0, 1, 2 and NaN.

    `bit_planes` has shape (dosages, 2, words). The other arrays have one entry per variable.
    """
    for j in range(len(dosage_indices)):
        for word in range(bit_planes.shape[2]):
            low_bits = bit_planes[dosage_indices[j], 0, word]
            high_bits = bit_planes[dosage_indices[j], 1, word]
            zero_copies = ~low_bits & ~high_bits
            one_copy = low_bits & ~high_bits
            two_copies = ~low_bits & high_bits
            if is_flipped[j]:
                zero_copies, two_copies = two_copies, zero_copies
            if coding_indices[j] == DOMINANT_CODING:
                one_copy |= two_copies
                two_copies = np.uint64(0)
            if coding_indices[j] == RECESSIVE_CODING:
                one_copy |= zero_copies
                zero_copies = np.uint64(0)
            out[j, 0, word] = zero_copies
            out[j, 1, word] = one_copy
            out[j, 2, word] = two_copies
            out[j, 3, word] = low_bits & high_bits
