"""Dosages of a tree's counted alleles in new calls, whose allele order may differ."""

from collections.abc import Sequence

import numpy as np

from liketree.errors import InputError, format_value_list
from liketree.genetics.variables import CountedAllele
from liketree.io.genotypes.calls import MISSING_DOSAGE, NO_ALLELE, GenotypeCalls, flip_alleles
from liketree.numerics import Array
from liketree.numerics.block_kernels import WORD_BIT_COUNT
from liketree.numerics.blocks import unpack_bits


class AlleleAligner:
    """A reader of dosages from `calls`, by variant name and allele."""

    def __init__(self, calls: GenotypeCalls) -> None:
        self._calls = calls
        self._variant_offsets = calls.variant_offsets
        self._chunk_offsets = calls.chunk_offsets
        self._index_by_variant = dict(zip(calls.names, range(len(calls.names)), strict=True))

    def read_bit_planes(self, alleles: Sequence[CountedAllele]) -> Array:
        """Return the bit planes of `alleles`, of shape (alleles, 2, words)."""
        variants = [allele.variant for allele in alleles]
        if missing_variants := [name for name in variants if name not in self._index_by_variant]:
            raise InputError(
                f"The genotypes lack {format_value_list(missing_variants)}, which the tree needs."
            )
        locations = np.array([self._locate_dosage(allele) for allele in alleles], int)
        dosage_indices, flip_flags, absence_flags = locations.reshape(-1, 3).T

        word_count = -(-self._calls.row_count // WORD_BIT_COUNT)
        bit_planes = np.empty((len(alleles), 2, word_count), np.uint64)
        chunk_indices = self._chunk_offsets.searchsorted(dosage_indices, side="right") - 1
        for chunk_index in np.unique(chunk_indices):
            is_in_chunk = chunk_indices == chunk_index
            local_indices = dosage_indices[is_in_chunk] - self._chunk_offsets[chunk_index]
            chunk = self._calls.chunks[chunk_index]
            bit_planes[is_in_chunk] = chunk.get_bit_planes()[local_indices]

        is_flipped, is_absent = flip_flags > 0, absence_flags > 0
        bit_planes[is_flipped] = flip_alleles(bit_planes[is_flipped])
        # An absent allele has dosage 0, except that missing calls stay missing.
        bit_planes[is_absent] = np.bitwise_and.reduce(bit_planes[is_absent], axis=1, keepdims=True)
        return bit_planes

    def count_alleles(self, alleles: Sequence[CountedAllele]) -> Array:
        """Return the dosages of `alleles`, of shape (alleles, rows), with NaN for missing calls."""
        bits = unpack_bits(self.read_bit_planes(alleles), self._calls.row_count)
        dosages = bits[:, 0] + 2 * bits[:, 1]
        return np.where(dosages == MISSING_DOSAGE, np.nan, dosages)

    def _locate_dosage(self, counted: CountedAllele) -> tuple[int, bool, bool]:
        """Return (dosage index, whether it must be flipped, whether the site lacks the allele)."""
        variant_index = self._index_by_variant[counted.variant]
        offset = int(self._variant_offsets[variant_index])
        alleles = self._calls.sites[variant_index].alleles
        if counted.allele in alleles:
            allele_index = alleles.index(counted.allele)
            if len(alleles) == 2:
                return offset, allele_index == 0, False
            return offset + allele_index, False, False
        if counted.other is None or counted.other in alleles or set(alleles) == {NO_ALLELE}:
            return offset, False, True
        raise InputError(
            f"{counted.variant!r} had the alleles {counted.other} and {counted.allele} when the "
            f"tree was grown, but here {format_value_list(alleles)}. Is it read from the other "
            "strand?"
        )
