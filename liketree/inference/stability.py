"""Trees of a fixed size, grown on bootstrap samples to measure the stability of the splits."""

from dataclasses import replace

from liketree.data.resampler import Resampler
from liketree.tree.builder import TreeBuilder
from liketree.tree.pruning import prune_to_size
from liketree.tree.split import Split
from liketree.tree.structure import attach_definitions


def grow_bootstrap_trees(
    builder: TreeBuilder, resampler: Resampler, split_count: int, resample_count: int
) -> list[list[Split]]:
    """Return the splits of `resample_count` trees, each pruned to `split_count` splits.

    The size is not selected again: duplicated rows double the null statistics and invalidate tests.
    """

    def grow_pruned_tree(resample_builder: TreeBuilder, index: int) -> list[Split]:
        structure = resample_builder.grow_tree(resampler.draw_bootstrap_sample(index)).structure
        structure = structure.prune(prune_to_size(structure.splits, split_count))
        return [replace(split, surrogates=()) for split in structure.splits]

    dataset = resampler.dataset
    trees = builder.map_replicates(grow_pruned_tree, resample_count, dataset, "Resampling")
    return [list(attach_definitions(splits, dataset)) for splits in trees]
