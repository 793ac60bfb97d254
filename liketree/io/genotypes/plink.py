"""Reader for PLINK 1 and PLINK 2 filesets, which loads chunks on demand through pgenlib."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from liketree.errors import InputError, import_optional_dependency
from liketree.io.genotypes.calls import (
    NO_ALLELE,
    GenotypeCalls,
    Site,
    compute_dosages,
    get_chunk_size,
    to_bit_planes,
)
from liketree.numerics import Array

_COMPANION_SUFFIXES = {".bed": (".fam", ".bim"), ".pgen": (".psam", ".pvar")}
_MAX_CACHE_BYTES = 1 << 29  # Smaller sets of calls are read only once.
_BATCH_CALL_COUNT = 1 << 19  # calls that are unpacked at one time


def get_fileset_paths(path: Path) -> list[Path]:
    """Return the genotype, sample and variant files for the .bed or .pgen file `path`."""
    sample_path, variant_path = map(path.with_suffix, _COMPANION_SUFFIXES[path.suffix.lower()])
    compressed_path = variant_path.with_name(variant_path.name + ".zst")
    if compressed_path.exists() and not variant_path.exists():
        variant_path = compressed_path
    return [path, sample_path, variant_path]


class PlinkReader:
    """Reader for a .bed or .pgen file whose sample and variant files are in the same directory."""

    def __init__(self, path: Path) -> None:
        self._path, sample_path, self._variant_path = get_fileset_paths(path)
        with _translate_read_errors(sample_path):
            self.sample_ids = _read_sample_ids(sample_path)

    def read_calls(self, sample_indices: Array) -> GenotypeCalls:
        """Read the variant metadata, and create lazy chunks for the samples `sample_indices`."""
        sites = _PlinkSites(self._variant_path)
        reader = sites.reader
        variant_count = reader.get_variant_ct()
        row_count = len(sample_indices)
        with _translate_read_errors(self._variant_path):
            names = list(map(bytes.decode, map(reader.get_variant_id, range(variant_count))))
        if reader.get_max_allele_ct() > 2:
            allele_counts = np.diff(reader.get_allele_idx_offsets()).astype(int)
        else:
            allele_counts = np.full(variant_count, 2)
        multiallelic_indices = np.flatnonzero(allele_counts > 2)
        with _translate_read_errors(self._path):
            modification_time_ns = self._path.stat().st_mtime_ns
        metadata = _PgenMetadata(
            path=self._path,
            sample_count=len(self.sample_ids),
            variant_count=variant_count,
            multiallelic_indices=multiallelic_indices,
            multiallelic_allele_counts=allele_counts[multiallelic_indices],
            sample_indices=sample_indices,
            is_cacheable=variant_count * row_count / 4 < _MAX_CACHE_BYTES,
            modification_time_ns=modification_time_ns,
        )
        chunk_size = get_chunk_size(row_count)
        chunks = [
            _PlinkChunk(metadata, start, min(variant_count, start + chunk_size))
            for start in range(0, variant_count, chunk_size)
        ]
        return GenotypeCalls(names, allele_counts, sites, chunks, row_count)


def _read_sample_ids(path: Path) -> list[str]:
    """Read the IID column of a .fam or .psam file."""
    rows = [fields for line in path.read_text("utf-8-sig").splitlines() if (fields := line.split())]
    first_column_name = next((row[0] for row in rows if row[0] in ("#FID", "#IID")), "#FID")
    column_index = 0 if first_column_name == "#IID" else 1
    records = [row for row in rows if not row[0].startswith("#")]
    if any(len(record) <= column_index for record in records):
        raise ValueError("a line has no sample identifier")
    return [record[column_index] for record in records]


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    """Convert operating system and pgenlib errors to an `InputError` that names `path`."""
    try:
        path.stat()
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (RuntimeError, ValueError) as error:
        # Some pgenlib messages are the repr of a bytes object.
        message = " ".join(str(error).removeprefix("b'").removesuffix("\\n'").split())
        raise InputError(f"Cannot read {path}: {message.removesuffix('.')}.") from error


@dataclass(frozen=True)
class _PlinkSites:
    """The `Sites` of a .bim or .pvar file. Only the path is pickled."""

    path: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return _PlinkSites, (self.path,)

    @cached_property
    def reader(self) -> Any:
        pgenlib = import_optional_dependency("pgenlib", "plink")
        with _translate_read_errors(self.path):
            return pgenlib.PvarReader(os.fsencode(self.path))

    def get_chromosomes(self) -> list[str]:
        variant_indices = range(self.reader.get_variant_ct())
        return list(map(bytes.decode, map(self.reader.get_variant_chrom, variant_indices)))

    def __getitem__(self, variant_index: int) -> Site:
        reader = self.reader
        allele_codes = [
            reader.get_allele_code(variant_index, allele_index)
            for allele_index in range(reader.get_allele_ct(variant_index))
        ]
        return Site(
            chromosome=reader.get_variant_chrom(variant_index).decode(),
            position=reader.get_variant_pos(variant_index),
            alleles=tuple(NO_ALLELE if code == b"0" else code.decode() for code in allele_codes),
        )


@dataclass(frozen=True)
class _PgenMetadata:
    """The information that a chunk needs to read a .bed or .pgen file in any process."""

    path: Path
    sample_count: int
    variant_count: int
    multiallelic_indices: Array
    multiallelic_allele_counts: Array
    sample_indices: Array
    is_cacheable: bool
    modification_time_ns: int

    def open_reader(self, sample_subset: Array) -> Any:
        """Open a `PgenReader` for the ascending uint32 indices `sample_subset`."""
        if self.path.stat().st_mtime_ns != self.modification_time_ns:
            raise ValueError("it has changed since it was first opened")
        allele_offsets = None
        if len(self.multiallelic_indices):
            allele_counts = np.full(self.variant_count + 1, 2, np.uintp)
            allele_counts[0] = 0
            allele_counts[self.multiallelic_indices + 1] = self.multiallelic_allele_counts
            allele_offsets = allele_counts.cumsum()
        return import_optional_dependency("pgenlib", "plink").PgenReader(
            os.fsencode(self.path),
            self.sample_count,
            self.variant_count,
            sample_subset,
            allele_offsets,
        )


class _PlinkChunk:
    """A `GenotypeChunk` that is pickled without its calls, which a worker reads from the file."""

    def __init__(self, metadata: _PgenMetadata, start: int, stop: int) -> None:
        self._metadata = metadata
        self._start = start
        self._stop = stop
        self._cached_bit_planes: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _PlinkChunk, (self._metadata, self._start, self._stop)

    def get_bit_planes(self) -> Array:
        if self._cached_bit_planes is not None:
            return self._cached_bit_planes
        metadata = self._metadata
        sample_subset, row_order = np.unique(metadata.sample_indices, return_inverse=True)
        with (
            _translate_read_errors(metadata.path),
            metadata.open_reader(sample_subset.astype(np.uint32)) as reader,
        ):
            batches = self._iterate_dosages(reader, len(sample_subset))
            bit_planes = np.concatenate(
                [to_bit_planes(dosages.take(row_order, axis=1)) for dosages in batches]
            )
        if metadata.is_cacheable:
            self._cached_bit_planes = bit_planes
        return bit_planes

    def _iterate_dosages(self, reader: Any, sample_count: int) -> Iterator[Array]:
        """Yield batches of dosages in variant order. Each multiallelic variant is one batch."""
        metadata = self._metadata
        start = self._start
        for index in range(*metadata.multiallelic_indices.searchsorted([start, self._stop])):
            variant_index = int(metadata.multiallelic_indices[index])
            yield from _iterate_biallelic_dosages(reader, start, variant_index, sample_count)
            alleles = np.empty(2 * sample_count, np.int32)
            reader.read_alleles(variant_index, alleles)
            allele_count = metadata.multiallelic_allele_counts[index]
            yield compute_dosages(alleles.reshape(sample_count, 2), allele_count)
            start = variant_index + 1
        yield from _iterate_biallelic_dosages(reader, start, self._stop, sample_count)


def _iterate_biallelic_dosages(
    reader: Any, start: int, stop: int, sample_count: int
) -> Iterator[Array]:
    """Yield the dosages of the variants `start:stop` in batches."""
    batch_size = 1 + _BATCH_CALL_COUNT // sample_count
    for batch_start in range(start, stop, batch_size):
        batch_stop = min(stop, batch_start + batch_size)
        dosages = np.empty((batch_stop - batch_start, sample_count), np.int8)
        reader.read_range(batch_start, batch_stop, dosages)
        yield dosages  # A missing call is -9, whose two low bits are both set.
