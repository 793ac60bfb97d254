"""The `labels` argument, which sets the display names of columns and levels."""

import difflib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from liketree.data.labels import Labels
from liketree.errors import InputError, warn_data_issue
from liketree.result import TreeResult

type LabelArgument = Mapping[str, Any] | None
_MIN_TYPO_SIMILARITY = 0.85


def apply_labels(result: TreeResult, argument: LabelArgument) -> TreeResult:
    """Return `result` with the labels in `argument` overriding those of its data file."""
    if argument is None:
        return result
    treatment, arms = result.config.treatment, result.encoder.arms
    labels = Labels.from_argument(argument)
    _warn_of_misspelled_columns(result, labels)
    labels = labels.merge_file_labels(result.labels, result.value_labels)
    labeled_arm_count = sum(labels.has_level_label(treatment, arm) for arm in arms)
    if len(labels.levels.get(treatment or "", ())) > labeled_arm_count:
        raise InputError(f"labels names an arm of {treatment!r} that is not among {list(arms)}.")
    if len({labels.get_level_label(treatment, arm) for arm in arms}) < len(arms):
        raise InputError(f"labels gives two arms of {treatment!r} the same name.")
    return replace(result, labels=labels)


def _warn_of_misspelled_columns(result: TreeResult, labels: Labels) -> None:
    """Warn of each unused label whose column name resembles a displayed, unlabeled column."""
    config = result.config
    displayed_columns = {*config.outcome.values(), *config.adjust, *config.strata}
    displayed_columns.update(split.variable for split in result.splits.values())
    if config.treatment:
        displayed_columns.add(config.treatment)
    used_columns = displayed_columns | {split.variable for split in result.unpruned.splits}
    unlabeled_columns = {name.casefold(): name for name in displayed_columns - labels.columns}
    for name in sorted(labels.columns - used_columns):
        matches = difflib.get_close_matches(
            name.casefold(), unlabeled_columns, n=1, cutoff=_MIN_TYPO_SIMILARITY
        )
        if matches:
            suggestion = unlabeled_columns[matches[0]]
            warn_data_issue(f"The label of {name!r} is not used. Did you mean {suggestion!r}?")
