"""Validation of output paths, which commands run before any computation."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from liketree.errors import InputError

_INPUT_FILE_OPTIONS = ("data", "test", "tree", "labels")


def list_inputs(option_values: Mapping[str, Any]) -> list[object]:
    """Return the option values that can name an input file, and the genotype companion files."""
    from liketree.io.genotypes.files import get_genotype_paths

    genotypes = option_values["genotypes"]
    genotype_paths = get_genotype_paths(Path(genotypes) if genotypes else None)
    return [*(option_values.get(name) for name in _INPUT_FILE_OPTIONS), *genotype_paths]


def has_suffix(paths: Sequence[Path], suffix: str) -> bool:
    """Return whether any of `paths` ends in `suffix`, ignoring the case of the path."""
    return any(path.suffix.lower() == suffix for path in paths)


def validate_outputs(
    paths: Sequence[Path], inputs: Collection[object], suffixes: Collection[str]
) -> None:
    """Raise InputError if a path is unwritable, is one of `inputs` or has none of `suffixes`."""
    from liketree.io.atomic_write import validate_output_path
    from liketree.io.dispatch import get_input_paths

    for path in paths:
        validate_output_path(path, suffixes, get_input_paths(*inputs))


def validate_csv_output(path: Path | None, inputs: Collection[object]) -> None:
    """Validate `path`, unless it is None, as the destination of a CSV table."""
    validate_outputs([path] if path else [], inputs, [".csv"])


def validate_tree_outputs(
    paths: Sequence[Path], inputs: Collection[object], include_curves: bool = True
) -> None:
    """Validate `paths` as the destinations of a saved or rendered tree."""
    from liketree.reporting.file_formats import OUTPUT_EXTENSIONS

    validate_outputs(paths, inputs, (".json", *OUTPUT_EXTENSIONS))
    if not include_curves and not has_suffix(paths, ".json"):
        raise InputError("--no-curves applies to a saved tree, but no --out ends in .json.")


def validate_ranking_outputs(
    table_path: Path | None, manhattan_path: Path | None, option_values: Mapping[str, Any]
) -> None:
    """Validate the destinations of the table and the Manhattan plot of `scan` or `screen`."""
    from liketree.reporting.file_formats import IMAGE_EXTENSIONS

    inputs = list_inputs(option_values)
    validate_csv_output(table_path, inputs)
    validate_outputs([manhattan_path] if manhattan_path else [], inputs, IMAGE_EXTENSIONS)
    if manhattan_path and not option_values["genotypes"]:
        raise InputError("--manhattan needs --genotypes.")
