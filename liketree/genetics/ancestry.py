"""Principal components of ancestry, as in Price et al. (2006)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from liketree.errors import InputError
from liketree.genetics.allele_alignment import AlleleAligner
from liketree.genetics.variables import Ancestry, GenotypeVariables, VariantBlock
from liketree.io.genotypes.calls import GenotypeCalls
from liketree.numerics import Array, kernel, lanes
from liketree.numerics.block_kernels import WORD_BIT_COUNT
from liketree.parallel.backend import BLOCK_TASK
from liketree.parallel.executor import Executor

MAX_ROW_COUNT = 10_000  # the relationship matrix has shape (rows, rows)
_NON_AUTOSOMES = {"X", "Y", "XY", "M", "MT", "PAR1", "PAR2", "23", "24", "25", "26"}
_VARIANT_BATCH_SIZE = 512
_MAX_PENDING_ELEMENT_COUNT = 1 << 24  # in the relationship matrices of one batch of blocks
_RANK_TOLERANCE = 1e-9


def get_component_names(component_count: int) -> list[str]:
    """Return the covariate names of the first `component_count` components."""
    return [f"PC{k + 1}" for k in range(component_count)]


def project_ancestry(ancestry: Ancestry, calls: GenotypeCalls) -> Array:
    """Return the scores of the rows of `calls`. For training rows they equal `ancestry.scores`."""
    aligner = AlleleAligner(calls)
    training_count = len(ancestry.scores)
    scores = np.zeros((calls.row_count, len(ancestry.eigenvalues)))
    for block in ancestry.variables.blocks:
        alleles = [allele for _, allele in ancestry.variables.iterate_alleles([block])]
        training_planes = block.read_bit_planes()
        new_planes = aligner.read_bit_planes(alleles)
        for training_dosages, new_dosages in zip(
            _standardize_dosages(training_planes, training_count, training_planes, training_count),
            _standardize_dosages(new_planes, calls.row_count, training_planes, training_count),
            strict=True,
        ):
            scores += new_dosages.T @ (training_dosages @ ancestry.scores)
    return scores / ancestry.eigenvalues


def compute_ancestry(
    variables: GenotypeVariables, component_count: int, executor: Executor
) -> Ancestry:
    """Compute the components of the biallelic autosomal variants, with mean imputation."""
    import scipy.linalg

    variables = _select_biallelic_autosomal(variables)
    row_count = variables.calls.row_count
    relationships = np.zeros((row_count, row_count))
    compute_block = partial(_compute_relationship_matrix, row_count=row_count)
    batch_size = max(2, _MAX_PENDING_ELEMENT_COUNT // row_count**2)
    with executor.track_progress("Finding ancestry", len(variables.blocks)) as advance:
        for start in range(0, len(variables.blocks), batch_size):
            blocks = variables.blocks[start : start + batch_size]
            for block_relationships in executor.map(compute_block, blocks, BLOCK_TASK):
                relationships += block_relationships
                advance(1)

    index_range = [max(0, row_count - component_count), row_count - 1]
    eigenvalues, eigenvectors = scipy.linalg.eigh(relationships, subset_by_index=index_range)
    if len(eigenvalues) < component_count or not eigenvalues[0] > _RANK_TOLERANCE * eigenvalues[-1]:
        raise InputError(
            f"ancestry_pcs is {component_count}, but {row_count} rows and {len(variables)} usable "
            "autosomal variants have fewer components."
        )
    eigenvectors = eigenvectors[:, ::-1]
    signs = np.sign(eigenvectors[np.abs(eigenvectors).argmax(axis=0), np.arange(component_count)])
    return Ancestry(variables, eigenvectors * signs * np.sqrt(row_count), eigenvalues[::-1])


def _select_biallelic_autosomal(variables: GenotypeVariables) -> GenotypeVariables:
    chromosomes = variables.calls.sites.get_chromosomes()
    non_autosomes = {
        name for name in set(chromosomes) if name.upper().removeprefix("CHR") in _NON_AUTOSOMES
    }
    is_autosomal = np.array([name not in non_autosomes for name in chromosomes], bool)
    return variables.select_variants((variables.calls.allele_counts == 2) & is_autosomal)


def _compute_relationship_matrix(block: VariantBlock, row_count: int) -> Array:
    """Return ZᵀZ, where Z holds the standardized dosages of `block`."""
    bit_planes = block.read_bit_planes()
    relationships = np.zeros((row_count, row_count))
    for dosages in _standardize_dosages(bit_planes, row_count, bit_planes, row_count):
        relationships += dosages.T @ dosages
    return relationships


def _standardize_dosages(
    bit_planes: Array, row_count: int, reference_planes: Array, reference_row_count: int
) -> Iterator[Array]:
    """Yield batches (variants, rows) standardized by the frequencies in `reference_planes`."""
    for start in range(0, len(bit_planes), _VARIANT_BATCH_SIZE):
        batch = slice(start, start + _VARIANT_BATCH_SIZE)
        dosages = np.empty((len(bit_planes[batch]), row_count))
        _fill_standardized(bit_planes[batch], reference_planes[batch], reference_row_count, dosages)
        yield dosages


@kernel
def _fill_standardized(
    bit_planes: Array, reference_planes: Array, reference_row_count: int, out: Array
) -> None:
    """Set `out` (variants, rows) to (dosage − 2p) / sqrt(2p(1 − p)), or 0 for a missing call.

    p is the allele frequency in the first `reference_row_count` rows of `reference_planes`. Both
    arrays of bit planes have shape (variants, 2, words).
    """
    for j in range(len(out)):
        copy_count = missing_count = 0
        for word in range(reference_planes.shape[2]):
            padding_bit_count = max(0, WORD_BIT_COUNT * (word + 1) - reference_row_count)
            row_mask = ~np.uint64(0) >> np.uint64(padding_bit_count)
            low_bits = reference_planes[j, 0, word] & row_mask
            high_bits = reference_planes[j, 1, word] & row_mask
            copy_count += lanes.count_bits(low_bits & ~high_bits)
            copy_count += 2 * lanes.count_bits(high_bits & ~low_bits)
            missing_count += lanes.count_bits(low_bits & high_bits)
        mean = copy_count / (reference_row_count - missing_count)
        scale = 1.0 / np.sqrt(mean * (1.0 - mean / 2))
        for i in range(0, out.shape[1], lanes.LANES):
            low = lanes.bits(bit_planes[j, 0, i // WORD_BIT_COUNT], i % WORD_BIT_COUNT)
            high = lanes.bits(bit_planes[j, 1, i // WORD_BIT_COUNT], i % WORD_BIT_COUNT)
            lanes.store(out, (j, i), (low + 2 * high - mean) * (scale - scale * low * high))
