"""The call rate and allele frequency filters, and the choice of each variant's counted allele."""

from itertools import pairwise

import numpy as np

from liketree.config import CODINGS, FitConfig
from liketree.genetics.variables import DOMINANT_CODING, GenotypeVariables, VariantBlock
from liketree.io.genotypes.calls import GenotypeCalls, GenotypeChunk
from liketree.numerics import Array
from liketree.parallel.backend import BLOCK_TASK
from liketree.parallel.executor import Executor


def filter_variants(
    calls: GenotypeCalls, config: FitConfig, executor: Executor
) -> tuple[GenotypeVariables, dict[str, int]]:
    """Read `calls` once. Return the variables that pass, and the number excluded by reason."""
    with executor.track_progress("Reading genotypes", len(calls.chunks)) as advance:
        chunk_counts = [np.empty((2, 0), int)]
        for counts in executor.map(_count_copies, calls.chunks, BLOCK_TASK):
            chunk_counts.append(counts)
            advance(1)
    copy_counts, missing_counts = np.concatenate(chunk_counts, axis=1)
    called_counts = calls.row_count - missing_counts

    minor_counts = np.minimum(copy_counts, 2 * called_counts - copy_counts)
    has_low_call_rate = called_counts / calls.row_count < config.min_call_rate
    has_low_frequency = minor_counts / np.maximum(2 * called_counts, 1) < config.min_maf
    mask_by_reason = {
        f"called in under {config.min_call_rate:.4g} of the rows": has_low_call_rate,
        "without variation": minor_counts == 0,
        f"with a frequency under {config.min_maf:.4g}": has_low_frequency,
    }
    is_retained = np.ones(len(copy_counts), bool)
    excluded_counts = {}
    for reason, is_excluded in mask_by_reason.items():
        if excluded_count := int((is_retained & is_excluded).sum()):
            excluded_counts[reason] = excluded_count
        is_retained &= ~is_excluded

    blocks = _build_blocks(calls, config.coding, copy_counts, called_counts, is_retained)
    return GenotypeVariables(calls, blocks), excluded_counts


def _count_copies(chunk: GenotypeChunk) -> Array:
    """Return the numbers of allele copies and of missing calls, of shape (2, dosages)."""
    bit_planes = chunk.get_bit_planes()
    low_counts, high_counts = np.bitwise_count(bit_planes).sum(axis=2, dtype=int).T
    missing_counts = np.bitwise_count(bit_planes[:, 0] & bit_planes[:, 1]).sum(axis=1, dtype=int)
    return np.array([low_counts + 2 * high_counts - 3 * missing_counts, missing_counts])


def _build_blocks(
    calls: GenotypeCalls,
    coding: str | None,
    copy_counts: Array,
    called_counts: Array,
    is_retained: Array,
) -> list[VariantBlock]:
    """Return a block for each chunk with a retained dosage. Arrays have one entry per dosage."""
    offsets = calls.variant_offsets
    variant_indices = np.repeat(np.arange(len(calls.names)), np.diff(offsets))
    is_biallelic = calls.allele_counts[variant_indices] == 2
    # A biallelic variant counts its minor allele, and a multiallelic one each of its alleles.
    allele_indices = np.where(
        is_biallelic,
        copy_counts < called_counts,
        np.arange(len(variant_indices)) - offsets[variant_indices],
    )
    # A tie goes to the allele that sorts last, so that the file's allele order changes no result.
    for index in (is_biallelic & (copy_counts == called_counts)).nonzero()[0].tolist():
        first_allele, second_allele = calls.sites[int(variant_indices[index])].alleles
        allele_indices[index] = second_allele > first_allele
    coding_index = is_biallelic * DOMINANT_CODING if coding is None else CODINGS.index(coding)
    coding_indices = np.full(len(variant_indices), coding_index, np.uint8)

    blocks = []
    for chunk, (start, stop) in zip(calls.chunks, pairwise(calls.chunk_offsets), strict=False):
        dosage_indices = is_retained[start:stop].nonzero()[0]
        if not len(dosage_indices):
            continue
        indices = start + dosage_indices
        # Narrow dtypes, because a block is copied to a worker for every task.
        block = VariantBlock(
            chunk=chunk,
            names=_build_names(
                calls, variant_indices[indices], allele_indices[indices], is_biallelic[indices]
            ),
            dosage_indices=dosage_indices.astype(np.uint32),
            variant_indices=variant_indices[indices].astype(np.uint32),
            allele_indices=allele_indices[indices].astype(np.uint16),
            is_biallelic=is_biallelic[indices],
            coding_indices=coding_indices[indices],
        )
        blocks.append(block)
    return blocks


def _build_names(
    calls: GenotypeCalls, variant_indices: Array, allele_indices: Array, is_biallelic: Array
) -> list[str]:
    """Return each variable's name: "variant", or "variant[allele]" if it is multiallelic."""
    names = [calls.names[index] for index in variant_indices.tolist()]
    for index in (~is_biallelic).nonzero()[0].tolist():
        alleles = calls.sites[int(variant_indices[index])].alleles
        names[index] += f"[{alleles[allele_indices[index]]}]"
    return names
