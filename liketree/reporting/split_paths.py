"""The splits on the path from the root to a node."""

from collections.abc import Iterable, Mapping, Sequence

from liketree.tree.split import Split
from liketree.tree.structure import get_path_from_root

type PathStep = tuple[Split, bool]  # a split, and whether the path goes to its right child


def list_steps(splits: Mapping[int, Split], node: int) -> list[PathStep]:
    """Return the steps from the root down to `node`."""
    return [(splits[child // 2], child % 2 == 1) for child in get_path_from_root(node)[1:]]


def group_steps_by_variable(splits: Mapping[int, Split], node: int) -> dict[str, list[PathStep]]:
    """Return the steps from the root down to `node`, by split variable."""
    steps_by_variable: dict[str, list[PathStep]] = {}
    for step in list_steps(splits, node):
        steps_by_variable.setdefault(step[0].variable, []).append(step)
    return steps_by_variable


def filter_values(values: Iterable[float], steps: Sequence[PathStep]) -> list[float]:
    """Return the `values` that satisfy the threshold of every numeric split in `steps`."""
    bounds = [
        (split.threshold, is_right) for split, is_right in steps if split.threshold is not None
    ]
    return [
        value
        for value in values
        if all((value > threshold) == is_right for threshold, is_right in bounds)
    ]
