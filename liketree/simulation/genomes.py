"""A simulated trial with genotypes, modeled on that of Xu et al. (2015)."""

import math
import os

import numpy as np
import pandas as pd

from liketree.io.atomic_write import validate_output_path, write_file_atomically
from liketree.numerics import Array
from liketree.resource_limits import check_memory
from liketree.validation import as_path, validate_integer

_LINKAGE_BLOCK_SIZE = 8  # adjacent variants in linkage disequilibrium
_CHUNK_VARIANT_COUNT = 4096
_BED_HEADER = bytes([0x6C, 0x1B, 0x01])  # magic number and variant-major mode
_BED_CODE_BY_ALLELE_COUNT = np.array([3, 2, 0], np.uint8)
_BED_MISSING_CODE = 1


def genome_trial(
    path: str | os.PathLike[str], n_variants: int, n: int = 515, *, seed: int = 0
) -> pd.DataFrame:
    """Simulate a two-arm trial, and write its genotypes as PLINK files.

    The patients come from three populations. One population has a higher hazard that no variant
    causes, so ancestry confounds prognostic associations. The variant rs1 modifies the treatment
    effect. 1% of the genotype calls are missing.

    Args:
        path: Output .bed file. The .bim and .fam files are written with the same stem, and
            existing files are replaced.
        n_variants: Number of variants, named `rs1`, `rs2`, and so on.
        n: Number of patients, at least 2.
        seed: Random seed.

    Returns:
        The clinical table, with the columns `patient` (the ID in the .fam file), `time`, `event`
        and `arm` ("placebo" or "vitamins").

    Raises:
        InputError: `path` is not a writable .bed file, an integer argument is out of range, or the
            genotypes would not fit in memory.

    Examples:
        >>> import tempfile
        >>> from liketree import simulation
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     trial = simulation.genome_trial(f"{directory}/trial.bed", 100)
        >>> trial.shape
        (515, 4)
    """
    bed_path = as_path("path", path)
    rng = np.random.default_rng(validate_integer("seed", seed, 0))
    validate_output_path(bed_path, [".bed"])
    patient_count = validate_integer("n", n, 2)
    variant_count = validate_integer("n_variants", n_variants, 1)
    chunk_bytes = 10 * patient_count * min(_CHUNK_VARIANT_COUNT, variant_count)
    check_memory(
        patient_count * variant_count / 2 + chunk_bytes,
        f"A genome with n={patient_count} and n_variants={variant_count}",
    )

    population = rng.choice(3, patient_count, p=[0.5, 0.3, 0.2])
    is_carrier = rng.random(patient_count) < 0.45
    bed_chunks = [_BED_HEADER]
    for chunk_start in range(0, variant_count, _CHUNK_VARIANT_COUNT):
        chunk_size = min(_CHUNK_VARIANT_COUNT, variant_count - chunk_start)
        allele_counts = _draw_allele_counts(rng, population, chunk_size)
        if chunk_start == 0:  # rs1
            is_homozygous = rng.random(patient_count) < 0.15
            allele_counts[0] = is_carrier * (1 + is_homozygous)
        missing_mask = rng.random(allele_counts.shape, np.float32) < 0.01
        bed_chunks.append(_encode_bed_chunk(allele_counts, missing_mask))

    patient_ids = [f"P{index + 1:04}" for index in range(patient_count)]
    fam_lines = (f"0 {patient_id} 0 0 0 -9\n" for patient_id in patient_ids)
    bim_lines = (
        f"{1 + 22 * index // variant_count}\trs{index + 1}\t0\t{index + 1}\tA\tG\n"
        for index in range(variant_count)
    )
    write_file_atomically(bed_path.with_suffix(".fam"), "".join(fam_lines).encode())
    write_file_atomically(bed_path.with_suffix(".bim"), "".join(bim_lines).encode())
    write_file_atomically(bed_path, b"".join(bed_chunks))

    arm = rng.permutation(patient_count) % 2
    hazard = np.exp(1.1 * (population == 1) + arm * np.where(is_carrier, 1.2, -0.3))
    event_times = rng.exponential(1 / hazard)
    censoring_times = rng.uniform(0, 4, patient_count)
    return pd.DataFrame(
        {
            "patient": patient_ids,
            "time": np.minimum(event_times, censoring_times),
            "event": (event_times <= censoring_times).astype(int),
            "arm": np.array(["placebo", "vitamins"])[arm],
        }
    )


def _draw_allele_counts(rng: np.random.Generator, population: Array, variant_count: int) -> Array:
    """Draw allele counts (variants × patients) from the Balding–Nichols model with Fst = 0.05."""
    block_count = math.ceil(variant_count / _LINKAGE_BLOCK_SIZE)
    patient_count = len(population)
    ancestral_frequency = rng.uniform(0.05, 0.5, (block_count, 1))
    population_frequencies = rng.beta(  # 19 = (1 - Fst) / Fst
        19 * ancestral_frequency, 19 * (1 - ancestral_frequency), (block_count, 3)
    )
    frequencies = population_frequencies[:, population]
    allele_counts = np.zeros((block_count, _LINKAGE_BLOCK_SIZE, patient_count), np.uint8)
    for _haplotype in range(2):
        alleles = rng.random((block_count, patient_count), np.float32) < frequencies
        for variant_offset in range(_LINKAGE_BLOCK_SIZE):
            allele_counts[:, variant_offset] += alleles
            # The next variant copies this allele with probability 0.8, and otherwise redraws it.
            redraw_uniform, allele_uniform = rng.random((2, block_count, patient_count), np.float32)
            alleles = np.where(redraw_uniform < 0.2, allele_uniform < frequencies, alleles)
    return allele_counts.reshape(-1, patient_count)[:variant_count]


def _encode_bed_chunk(allele_counts: Array, missing_mask: Array) -> bytes:
    """Pack `allele_counts` (variants × patients) as 2-bit .bed codes, four patients per byte."""
    variant_count, patient_count = allele_counts.shape
    codes = np.zeros((variant_count, 4 * math.ceil(patient_count / 4)), np.uint8)
    codes[:, :patient_count] = _BED_CODE_BY_ALLELE_COUNT[allele_counts]
    codes[:, :patient_count][missing_mask] = _BED_MISSING_CODE
    shifted_codes = [codes[:, offset::4] << 2 * offset for offset in range(4)]
    return np.bitwise_or.reduce(shifted_codes).tobytes()
