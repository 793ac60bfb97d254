"""The null and alternative models of a split. Every design matrix of a tree is built here.

With covariates z, treatment dummies t and a split indicator s, the base model is z + t. A split
adds its main effect s and, if the treatment's coefficients vary, the interactions s·t.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liketree.data.dataset import Dataset
from liketree.numerics import Array, Block, Span
from liketree.numerics.blocks import build_interaction_columns, multiply_columns


@dataclass(frozen=True)
class SplitHypothesis:
    """The terms that a split adds to the base model, and which of them are tested.

    Attributes:
        description: The tested terms, as a noun phrase for the methods paragraph.
        has_interaction: The treatment's coefficients vary between the children.
        has_main_effect_in_null: The null model has s too, so only the interactions are tested.
    """

    description: str
    has_interaction: bool
    has_main_effect_in_null: bool

    def count_split_terms(self, arm_count: int) -> int:
        """Return the number of columns that one split adds to the base model."""
        return arm_count if self.has_interaction else 1

    def get_groups(self, dataset: Dataset) -> Array:
        """Return each row's group among those that a split's terms distinguish."""
        return dataset.arm if self.has_interaction else np.zeros(len(dataset), np.int64)

    def build_null_design(self, dataset: Dataset, indicators: Array) -> Array:
        """Return the null model's design for `indicators`, given as rows × splits."""
        base_design = build_base_design(dataset)
        return np.hstack([base_design, indicators]) if self.has_main_effect_in_null else base_design

    def build_alternative_design(self, dataset: Dataset, indicators: Array) -> Array:
        """Return z + t + s + s·t for the `indicators` of a split, or of a tree's leaves.

        Saved trees store their coefficients in this column order.
        """
        blocks = [build_base_design(dataset), indicators]
        if self.has_interaction:
            blocks.append(multiply_columns(indicators, dataset.treatment_dummies))
        return np.hstack(blocks)


HYPOTHESIS_BY_RULE = {
    "prognostic": SplitHypothesis(
        "a difference in outcome between its two children",
        has_interaction=False,
        has_main_effect_in_null=False,
    ),
    "interaction": SplitHypothesis(
        "an interaction with treatment, given the split's main effect",
        has_interaction=True,
        has_main_effect_in_null=True,
    ),
    "joint": SplitHypothesis(
        "its main effect and its interaction with treatment jointly",
        has_interaction=True,
        has_main_effect_in_null=False,
    ),
}


def build_base_design(dataset: Dataset, *, treatment_first: bool = False) -> Array:
    """Return the design z + t of the model without splits.

    Of two aliased columns the later is dropped, so with the default order a treatment effect that
    is confounded with a covariate is reported as not estimable.
    """
    blocks = [dataset.covariates, dataset.treatment_dummies]
    return np.concatenate(blocks[::-1] if treatment_first else blocks, axis=1)


class NodeDesign:
    """The full-rank designs of all candidate splits of one node, in the form that sweeps take.

    Attributes:
        base_design: The independent columns of the base model.
        groups: Each row's group, numbered without gaps.
        term_count: The number of columns that a candidate adds, one for each group.
        first_tested_term: The index of the first tested column among the added columns.
    """

    def __init__(self, hypothesis: SplitHypothesis, dataset: Dataset) -> None:
        # With the treatment first, a sweep's bounds on its columns are exact.
        design = build_base_design(dataset, treatment_first=True)
        self._column_space = Span(design, dataset.strata)
        is_full_rank = len(self._column_space.kept) == design.shape[1]
        self.base_design: Array = design if is_full_rank else design[:, self._column_space.kept]
        self.groups = hypothesis.get_groups(dataset)
        group_sizes = np.bincount(self.groups)
        self.term_count = int(np.count_nonzero(group_sizes))
        if self.term_count < len(group_sizes):
            self.groups = ((group_sizes > 0).cumsum() - 1)[self.groups]
        self.first_tested_term = int(hypothesis.has_main_effect_in_null)

    @property
    def column_count(self) -> int:
        """The number of columns in a candidate's alternative model."""
        return int(self.base_design.shape[1]) + self.term_count

    @property
    def tested_term_count(self) -> int:
        """The number of tested columns."""
        return self.term_count - self.first_tested_term

    @cached_property
    def _interaction_columns(self) -> Array:
        return build_interaction_columns(self.groups)

    def create_template(self) -> CandidateTemplate:
        """Return the picklable builder of single candidates' designs."""
        design = np.hstack([self.base_design, self._interaction_columns])
        return CandidateTemplate(design, self.base_design.shape[1], self.first_tested_term)

    def expand_candidates(self, block: Block) -> tuple[Array, Array]:
        """Return each candidate's right-child mask, and which of its terms are not aliased."""
        members = block.members()
        is_independent = self._column_space.find_independent_terms(
            members, self._interaction_columns
        )
        return np.ascontiguousarray(members.T > 0), is_independent


@dataclass(frozen=True)
class CandidateTemplate:
    """The alternative design of the candidate that sends every row right."""

    design: Array
    base_column_count: int
    first_tested_term: int

    def build_design(self, right_mask: Array, is_independent: list[bool]) -> tuple[Array, int]:
        """Return a candidate's alternative design, and its null model's leading column count."""
        design = self.design.copy()
        for column in range(self.base_column_count, design.shape[1]):
            design[:, column] *= right_mask
        if not all(is_independent):
            design = design[:, [True] * self.base_column_count + is_independent]
        return design, self.base_column_count + sum(is_independent[: self.first_tested_term])
