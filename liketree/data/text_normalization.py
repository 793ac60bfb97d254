"""Comparison of strings that differ only in case, Unicode form, whitespace or a final period."""

import re
import unicodedata
from collections.abc import Collection, Iterable

_GENOTYPE_PATTERN = re.compile(r"(([a-z])[/|]?\2 ?)+")  # Aa, A/a or AaBb after case folding


def normalize_text(text: str) -> str:
    """Apply NFKC and case folding to `text`, collapse whitespace and strip trailing periods."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(" .")


def find_column_indices(header: Iterable[str], names: Collection[str]) -> set[int]:
    """Return the indices in `header` that match any of `names` after normalization."""
    keys = set(map(normalize_text, names))
    if not keys:
        return set()
    return {index for index, name in enumerate(header) if normalize_text(name) in keys}


def get_spelling_key(level: object) -> str | None:
    """Return the normalized text of `level`, or None if it must be compared exactly.

    The key is None for non-strings, and for single letters and genotypes such as Aa, whose case
    may be significant.
    """
    key = normalize_text(level) if isinstance(level, str) else ""
    return None if len(key) < 2 or _GENOTYPE_PATTERN.fullmatch(key) else key


def find_spelling_variants(levels: Iterable[object]) -> list[list[str]]:
    """Return the groups of two or more strings in `levels` that are equal after normalization.

    Genotypes are never grouped. Single letters are grouped only if there are other levels, because
    K and k alone may be two alleles.
    """
    spellings_by_key: dict[str, list[str]] = {}
    for level in levels:
        if isinstance(level, str):
            spellings_by_key.setdefault(normalize_text(level), []).append(level)
    has_several_keys = len(spellings_by_key) > 1
    return [
        spellings
        for key, spellings in spellings_by_key.items()
        if len(spellings) > 1 and (get_spelling_key(key) or (len(key) == 1 and has_several_keys))
    ]


def has_ordinary_case(text: str) -> bool:
    """Return whether `text` is in lower, upper, title or sentence case, unlike blood type CcDee."""
    return text in (text.lower(), text.upper(), text.title(), text.capitalize())
