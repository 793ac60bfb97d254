"""Formatting of genetic data: genotypes, variant counts and ancestry components."""

from collections.abc import Sequence

from liketree.genetics.sample_join import VariantFilterSummary
from liketree.genetics.variables import CountedAllele
from liketree.reporting.split_paths import PathStep, filter_values
from liketree.reporting.value_format import format_count
from liketree.result import TreeResult

LOCUS_COLUMNS = ("chromosome", "position")
_PLOIDY = 2


def list_genotypes(steps: Sequence[PathStep]) -> list[str]:
    """Return the genotypes, such as "A/G", that satisfy `steps`, which split on one variable.

    The list is empty unless the variable is the allele count of a biallelic variant.
    """
    split, _ = steps[0]
    definition = split.definition
    if not isinstance(definition, CountedAllele) or definition.other is None:
        return []
    if split.splits_on_missingness:
        return []
    allele_counts = map(int, filter_values(range(_PLOIDY + 1), steps))
    return [
        "/".join([definition.other] * (_PLOIDY - count) + [definition.allele] * count)
        for count in allele_counts
    ]


def get_variant_count(result: TreeResult) -> int | None:
    """Return the number of split variables from a genotype file, or None without such a file."""
    summary = result.exclusion_summary.external_summary
    return summary.variable_count if isinstance(summary, VariantFilterSummary) else None


def format_variant_summary(result: TreeResult) -> list[str]:
    """Return a sentence on the variants used and excluded, or none without a genotype file."""
    summary = result.exclusion_summary.external_summary
    if not isinstance(summary, VariantFilterSummary):
        return []
    coding = result.config.coding or "dominant if biallelic"
    clauses = [f"Genotypes: {format_count(summary.variable_count, 'variant')}, coded {coding}"]
    if excluded_counts := summary.excluded_variant_counts:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in excluded_counts.items())
        clauses.append(f"excluded {reasons}")
    if summary.unused_sample_count:
        clauses.append(f"{format_count(summary.unused_sample_count, 'sample')} not in the table")
    return ["; ".join(clauses) + "."]


def list_ancestry_covariates(result: TreeResult) -> list[str]:
    """Return one label for all ancestry principal components, or none if the model has none."""
    component_count = result.config.ancestry_pcs
    return [format_count(component_count, "ancestry component")] if component_count else []
