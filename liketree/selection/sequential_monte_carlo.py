"""The sequential Monte Carlo test, which stops sampling once a binomial test decides the result."""

import math
from collections.abc import Callable, Iterator

from scipy.special import bdtr, bdtrc

_STOPPING_ERROR_PROBABILITY = 1e-3


def get_max_replicate_count(significance_level: float) -> int:
    """Return the replicate count of a borderline test: enough for 20 exceedances, at least 999."""
    return max(999, math.ceil(20 / significance_level) - 1)


def compute_sequential_p_value(
    count_exceedances: Callable[[range], int], significance_level: float, min_exceedance_count: int
) -> float:
    """Return p = (r + 1) / (B + 1), where r of B replicates reach the observed statistic.

    Sampling stops when either tail of Binomial(B, `significance_level`) at r is below 0.001.

    Args:
        count_exceedances: Returns how many of the replicates with the given indices reach the
            observed statistic.
        significance_level: The level with which the p-value will be compared.
        min_exceedance_count: The minimum r for stopping early with a nonsignificant p-value.
    """
    exceedance_count = replicate_count = 0
    for checkpoint in _iterate_checkpoints(get_max_replicate_count(significance_level)):
        exceedance_count += count_exceedances(range(replicate_count, checkpoint))
        replicate_count = checkpoint
        lower_tail = bdtr(exceedance_count, replicate_count, significance_level)
        if lower_tail < _STOPPING_ERROR_PROBABILITY:
            break
        if exceedance_count >= min_exceedance_count:
            upper_tail = bdtrc(exceedance_count - 1, replicate_count, significance_level)
            if upper_tail < _STOPPING_ERROR_PROBABILITY:
                break
    return (exceedance_count + 1) / (replicate_count + 1)


def _iterate_checkpoints(max_replicate_count: int) -> Iterator[int]:
    """Yield the replicate counts B at which sampling may stop: 24, 49, 99, 149, 199, and so on."""
    denominator = 25  # B + 1
    while denominator <= max_replicate_count:
        yield denominator - 1
        denominator += min(denominator, max(50, denominator // 4))
    yield max_replicate_count
