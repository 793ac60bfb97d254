"""Reader for VCF and BCF files, which packs all calls into memory in one pass through cyvcf2."""

from collections.abc import Iterator
from itertools import batched, islice
from pathlib import Path
from typing import Any

import numpy as np

from liketree.errors import InputError, import_optional_dependency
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

_PADDING_ALLELE = -2  # cyvcf2's value for the second allele of a haploid call
_BATCH_CALL_COUNT = 1 << 19  # calls that are unpacked at one time


class VcfReader:
    """Single-use reader for the hard calls in the GT field of a VCF or BCF file."""

    def __init__(self, path: Path) -> None:
        cyvcf2 = import_optional_dependency("cyvcf2", "vcf")
        self._path = path
        try:
            path.stat()
            self._reader = cyvcf2.VCF(str(path))
        except FileNotFoundError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except Exception as error:  # cyvcf2 raises no more specific type.
            raise InputError(
                f"Cannot read {path}: it is not VCF, or its header is malformed or has a "
                "duplicate sample."
            ) from error
        self.sample_ids: list[str] = list(self._reader.samples)

    def read_calls(self, sample_indices: Array) -> GenotypeCalls:
        """Read all variants for the samples `sample_indices`, and close the file."""
        names: list[str] = []
        sites = InMemorySites()

        def iterate_dosages() -> Iterator[Array]:
            for record in self._iterate_records():
                alleles = (record.REF, *(record.ALT or [NO_ALLELE]))
                names.append(record.ID or ".")
                sites.append(Site(record.CHROM, record.POS, alleles))
                yield compute_dosages(self._get_allele_pairs(record, sample_indices), len(alleles))

        row_count = len(sample_indices)
        chunk_size = get_chunk_size(row_count)
        batch_size = 1 + _BATCH_CALL_COUNT // row_count
        dosages = iterate_dosages()
        chunks = []
        while packed_batches := [
            to_bit_planes(np.concatenate(batch))
            for batch in batched(islice(dosages, chunk_size), batch_size, strict=False)
        ]:
            chunks.append(InMemoryChunk(np.concatenate(packed_batches)))
        allele_counts = np.array([len(site.alleles) for site in sites], int)
        return GenotypeCalls(names, allele_counts, sites, chunks, row_count)

    def _iterate_records(self) -> Iterator[Any]:
        record_count = 0
        try:
            for record in self._reader:
                record_count += 1
                yield record
        except Exception as error:
            raise InputError(
                f"Cannot read {self._path}: variant {record_count + 1} is malformed."
            ) from error
        finally:
            self._reader.close()

    def _get_allele_pairs(self, record: Any, sample_indices: Array) -> Array:
        """Return allele indices of shape (rows, 2). A haploid call is homozygous, as in PLINK."""
        if "GT" not in record.FORMAT:
            raise self._create_record_error(record, "has no GT field")
        # The last column is the phasing flag.
        alleles = record.genotype.array().take(sample_indices, axis=0)[:, :-1]
        max_ploidy = alleles.shape[1]
        if max_ploidy > 2 and alleles[:, 2].max() > _PADDING_ALLELE:
            raise self._create_record_error(record, "has more than two alleles in a call")
        if alleles.max() > len(record.ALT):
            raise self._create_record_error(record, "calls an allele that it does not list")
        allele_pairs = alleles[:, [0, min(1, max_ploidy - 1)]]
        return np.where(allele_pairs == _PADDING_ALLELE, alleles[:, :1], allele_pairs)

    def _create_record_error(self, record: Any, reason: str) -> InputError:
        return InputError(f"In {self._path}, the variant at {record.CHROM}:{record.POS} {reason}.")
