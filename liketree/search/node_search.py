"""The search of one node, over all partitions of its split variables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter

from liketree.data.dataset import Dataset
from liketree.data.external_variables import VariableBlock
from liketree.likelihood.adapter import FitError
from liketree.numerics.sweep import TIE_TOLERANCE, subtract_tie_tolerance
from liketree.parallel.executor import Executor, iterate_doubling_batches
from liketree.search.context import SearchContext
from liketree.search.generic_refit import NestingViolationError
from liketree.search.multiplicity import MultiplicityAdjustment
from liketree.search.node_model import NodeModel
from liketree.search.partition_search import BestCandidate, PartitionSearch
from liketree.search.presort import SortedIndices
from liketree.search.task_profiles import profile_block_search

type PartitionTask[T] = Callable[[PartitionSearch], T]

# With surrogate splits, each variable that has missing values can hold its own base model.
_MAX_SURROGATE_BLOCK_SIZE = 256


class NodeSearch:
    """A dispatcher of tasks to the partitions of one node's split variables.

    The table's variables are one partition. Each block of external variables is another, which is
    loaded for the duration of one task, possibly in a worker process.

    Attributes:
        table_search: The partition of the table's variables.
        blocks: The blocks of external variables.
        candidate_count: The number of admissible candidates that `score_partitions` has visited.
        failures: The failed fits that `score_partitions` has encountered.
    """

    def __init__(
        self,
        context: SearchContext,
        dataset: Dataset,
        node: int,
        executor: Executor,
        sorted_indices: SortedIndices | None = None,
    ) -> None:
        self.context = context
        self.dataset = dataset
        self.node = node
        self.executor = executor
        self.external_blocks = dataset.external_blocks
        if context.config.uses_surrogates:
            self.external_blocks = [
                subblock
                for block in self.external_blocks
                for subblock in block.partition(_MAX_SURROGATE_BLOCK_SIZE)
            ]
        table_dataset = dataset
        if dataset.external_variables is not None:
            table_dataset = replace(dataset, external_variables=None)
        self.table_partition = PartitionSearch(
            context, table_dataset, node, executor, sorted_indices
        )
        self.candidate_count = 0
        self.failures: list[FitError] = []

    @cached_property
    def model(self) -> NodeModel:
        """The model of all of the node's rows."""
        for group in self.table_partition.groups:
            if group.observed_mask is None:
                return group.model
        return NodeModel(self.context, self.dataset)

    def find_best_candidate(self) -> BestCandidate | None:
        """Return the candidate with the highest ranking score, or None if no score is positive."""
        incumbents: list[BestCandidate] = []
        lower_bound = TIE_TOLERANCE

        def create_task() -> PartitionTask[list[BestCandidate]]:
            return partial(PartitionSearch.find_tied_candidates, lower_bound=lower_bound)

        for candidates in self.score_partitions(create_task):
            incumbents += candidates
            for candidate in candidates:
                lower_bound = max(lower_bound, subtract_tie_tolerance(candidate.ranking_score))
        tied = [candidate for candidate in incumbents if candidate.ranking_score >= lower_bound]
        return min(tied, key=attrgetter("tie_break_key"), default=None)

    def compute_adjustment(self, variable_name: str) -> MultiplicityAdjustment | None:
        """Return any multiplicity adjustment of `variable_name`, which has index 0 in it."""
        if not self.context.config.adjusts_for_multiplicity:
            return None
        dataset = self.dataset.select_variables([variable_name])
        groups = PartitionSearch(self.context, dataset, self.node, Executor()).groups
        return groups[0].adjustment if groups else None

    def count_candidates(self) -> int:
        """Return the number of admissible candidates in all partitions."""
        return sum(self.map_partitions(attrgetter("candidate_count")))

    def score_partitions[T](self, create_task: Callable[[], PartitionTask[T]]) -> Iterator[T]:
        """Yield a task's result for each partition, and update `candidate_count` and `failures`.

        `create_task` is called for the table and again for each doubling batch of blocks, so a task
        can start from the lower bound that the preceding results give.

        Raises:
            FitError: At the root, every fit failed, or most alternative models had a lower
                log-likelihood than their null models.
        """
        for batch in [None, *iterate_doubling_batches(self.external_blocks)]:
            task = partial(_run_with_counts, create_task())
            results = (
                [task(self.table_partition)] if batch is None else self.map_blocks(task, batch)
            )
            for result, candidate_count, failures in results:
                self.candidate_count += candidate_count
                self.failures += failures
                yield result
        if self.node == 1 and self.failures:
            self._check_failure_count()

    def map_partitions[T](self, task: PartitionTask[T]) -> list[T]:
        """Return the result of `task` for each partition, the table's first."""
        return [task(self.table_partition), *self.map_blocks(task, self.external_blocks)]

    def map_blocks[T](self, task: PartitionTask[T], blocks: Sequence[VariableBlock]) -> Iterator[T]:
        """Return the result of `task` for the partition of each of `blocks`."""
        if not blocks:
            return iter(())
        profile = profile_block_search(self.context)
        nested_executor = self.executor.create_nested_executor(profile)
        dataset = self.dataset.drop_variables()
        block_task = partial(_run_on_block, task, self.context, dataset, self.node, nested_executor)
        return self.executor.map(block_task, blocks, profile)

    def _check_failure_count(self) -> None:
        failures = self.failures
        violations = [failure for failure in failures if isinstance(failure, NestingViolationError)]
        if len(violations) > self.candidate_count / 2 or len(failures) >= self.candidate_count:
            raise (violations or failures)[0]


def _run_on_block[T](
    task: PartitionTask[T],
    context: SearchContext,
    dataset: Dataset,
    node: int,
    executor: Executor,
    block: VariableBlock,
) -> T:
    """Load the variables of `block` into `dataset`, and run `task` on that partition."""
    block_dataset = replace(dataset, variables=block.load_variables())
    return task(PartitionSearch(context, block_dataset, node, executor))


def _run_with_counts[T](
    task: PartitionTask[T], partition: PartitionSearch
) -> tuple[T, int, list[FitError]]:
    """Return the result of `task`, and then the candidate count and failures of `partition`."""
    return task(partition), partition.candidate_count, partition.failures
