"""Gene expression with correlated blocks, after Dunkler et al. (2010)."""

import math

import numpy as np
import pandas as pd

from liketree import validation
from liketree.resource_limits import check_memory

# For each block: its fraction of the genes, the fraction of patients in whom it is overexpressed,
# and the mean shift in those patients.
_BLOCKS = [(0.05, 0.5, 2.0), (0.05, 0.4, 1.5), (0.1, 0.7, 0.5), (0.1, 0.3, 1.5)]


def expression(n_patients: int, n_genes: int, *, seed: int = 0) -> pd.DataFrame:
    """Simulate gene expression with mean 0 and variance 1.

    The first 30% of the genes form four correlated blocks, each overexpressed in a random subset of
    the patients. The other genes are independent and standard normal.

    Args:
        n_patients: Number of rows.
        n_genes: Number of columns.
        seed: Random seed.

    Returns:
        A table with the columns `gene1`, `gene2`, and so on.

    Raises:
        InputError: `n_patients` or `n_genes` is not a positive integer, `seed` is not a nonnegative
            integer, or the table would not fit in memory.

    Examples:
        >>> from liketree import simulation
        >>> simulation.expression(200, 50).shape
        (200, 50)
    """
    n_patients = validation.validate_integer("n_patients", n_patients, 1)
    n_genes = validation.validate_integer("n_genes", n_genes, 1)
    check_memory(
        2 * 8 * n_patients * n_genes, f"A table with n_patients={n_patients} and n_genes={n_genes}"
    )
    rng = np.random.default_rng([validation.validate_integer("seed", seed, 0), 2])
    values = rng.normal(size=(n_patients, n_genes))
    block_start = 0
    for gene_fraction, patient_fraction, shift in _BLOCKS:
        block_stop = block_start + round(gene_fraction * n_genes)
        block = values[:, block_start:block_stop]
        is_overexpressed = rng.random((n_patients, 1)) < patient_fraction
        block += shift * (is_overexpressed - patient_fraction)
        block /= math.sqrt(1 + shift**2 * patient_fraction * (1 - patient_fraction))
        block_start = block_stop
    return pd.DataFrame(values, columns=[f"gene{index + 1}" for index in range(n_genes)])
