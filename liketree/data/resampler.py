"""Random folds, holdout sets, resamples and permutations. Only this module knows the unit."""

from dataclasses import dataclass

import numpy as np

from liketree.data.dataset import Dataset
from liketree.errors import InputError
from liketree.numerics import Array
from liketree.seeding import create_rng

# Strata are treated as matched sets if there are this many, with fewer rows on average.
_MIN_SET_COUNT, _MAX_MEAN_SET_SIZE = 20, 20


@dataclass(frozen=True)
class Resampler:
    """Draws from the rows of `dataset`. `test_dataset` is a test table that the user gave."""

    dataset: Dataset
    seed: int
    test_dataset: Dataset | None = None

    def draw_holdout_mask(self, parameter: str, fraction: float, *, by_row: bool = False) -> Array:
        """Return a mask of `fraction` of the matched sets, or of the rows if there are none.

        Args:
            parameter: The parameter that gave `fraction`. It selects the random stream.
            fraction: The fraction to hold out, balanced on events and arms.
            by_row: Draw rows even if there are matched sets.
        """
        rng = create_rng(self.seed, parameter)
        ranks = _rank_rows(self.dataset, rng) if by_row else _rank_units(self.dataset, rng, 0)
        holdout_mask = (np.diff(np.floor(fraction * np.arange(ranks.max() + 2) + 0.5)) > 0)[ranks]
        if holdout_mask.all() or not holdout_mask.any():
            raise InputError(
                f"{parameter}={fraction} of {len(self.dataset)} rows leaves the training set or "
                "the holdout set empty."
            )
        return np.asarray(holdout_mask)

    def split_test_set(self, fraction: float | None) -> tuple[Dataset, Dataset]:
        """Return the training set and the test set: `test_dataset`, or `fraction` of the rows."""
        if self.test_dataset is not None:
            return self.dataset, self.test_dataset
        assert fraction is not None
        test_mask = self.draw_holdout_mask("test", fraction)
        return self.dataset.take(~test_mask), self.dataset.take(test_mask)

    def get_folds(self, fold_count: int | None) -> Array:
        """Return each row's fold, from the user's fold column if there is one."""
        if self.dataset.folds is not None:
            return self.dataset.folds
        assert fold_count is not None
        return draw_folds(self.dataset, fold_count, create_rng(self.seed, "folds"))

    def draw_bootstrap_sample(self, replicate_index: int) -> Dataset:
        """Return as many rows as the dataset has, drawn with replacement."""
        rng, row_count = create_rng(self.seed, "resample", replicate_index), len(self.dataset)
        return self.dataset.take(np.sort(rng.integers(row_count, size=row_count)))

    def draw_permutation(self, node: int, replicate_index: int) -> Array:
        """Return an unrestricted permutation of the rows, for `BlockPermuter.get_destinations`."""
        rng = create_rng(self.seed, "shuffle", node, replicate_index)
        return rng.permutation(len(self.dataset))

    def draw_multipliers(self, node: int, first_replicate_index: int, column_count: int) -> Array:
        """Return standard normal multipliers, as rows × `column_count`."""
        rng = create_rng(self.seed, "multiplier", node, first_replicate_index)
        return rng.standard_normal((len(self.dataset), column_count))


class BlockPermuter:
    """Restricts permutations of a node's rows to blocks of exchangeable rows.

    A permutation preserves a variable's total in each block, so the test cannot detect an effect
    between blocks. The null model must therefore have an intercept for each block: it has one for
    each arm and for each stratum, but not for each combination. Permuting within strata would also
    preserve the treatment interaction of a variable that is constant within strata.

    Args:
        dataset: The rows to permute.
        tests_interaction: Whether the tested terms include the treatment interaction.
        observed_mask: Marks the rows of `dataset` among the node's, or is None for all of them.
    """

    def __init__(
        self, dataset: Dataset, tests_interaction: bool, observed_mask: Array | None = None
    ) -> None:
        blocks = dataset.arm if dataset.strata is None or tests_interaction else dataset.strata
        self._blocks = blocks.astype(np.min_scalar_type(blocks.max()))  # allows a radix sort
        self._rows_by_block = self._blocks.argsort(kind="stable")
        self._observed_mask = observed_mask

    def get_destinations(self, permutation: Array) -> Array:
        """Return the row to which each row's split variables move under the node's permutation."""
        if (mask := self._observed_mask) is not None:
            permutation = np.cumsum(mask)[permutation[mask[permutation]]] - 1
        destinations = np.empty_like(permutation)
        order = self._blocks[permutation].argsort(kind="stable")
        destinations[self._rows_by_block] = permutation[order]
        return destinations


def draw_folds(dataset: Dataset, fold_count: int, rng: np.random.Generator) -> Array:
    """Return each row's fold, balanced on events and arms. A matched set stays in one fold."""
    if fold_count > len(dataset):
        raise InputError(f"folds is {fold_count}, but there are only {len(dataset)} rows.")
    return _rank_units(dataset, rng, fold_count) % fold_count


def _rank_units(dataset: Dataset, rng: np.random.Generator, min_unit_count: int) -> Array:
    """Return the rank of each row's sampling unit, in a random order grouped by event count.

    A row without the rest of its stratum carries no information, so matched sets are the units,
    unless there are fewer than `min_unit_count`.
    """
    if dataset.strata is not None:
        _, strata, sizes = np.unique(dataset.strata, return_inverse=True, return_counts=True)
        if len(sizes) >= max(_MIN_SET_COUNT, min_unit_count) and sizes.mean() < _MAX_MEAN_SET_SIZE:
            event_counts = np.bincount(strata, dataset.events)
            order = np.lexsort((rng.permutation(len(sizes)), sizes, event_counts))
            return np.asarray(order.argsort()[strata])
    return _rank_rows(dataset, rng)


def _rank_rows(dataset: Dataset, rng: np.random.Generator) -> Array:
    """Return each row's rank in a random order that is grouped by event and arm."""
    events = np.zeros(len(dataset)) if dataset.events is None else dataset.events
    return np.lexsort((rng.permutation(len(dataset)), dataset.arm, events)).argsort()
