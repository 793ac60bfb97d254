"""Selection of the null data that a plugin fits best, and execution of all checks on them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from liketree.config import FitConfig
from liketree.errors import InputError, PluginError
from liketree.experiments.plugin_checks.checks import HOOK_CHECKS
from liketree.experiments.plugin_checks.fixture import PILOT_SPLIT_COUNT, PluginFixture
from liketree.experiments.plugin_checks.instrumented_likelihood import InstrumentedLikelihood
from liketree.experiments.plugin_checks.pipeline_checks import check_optional_roles, check_tree
from liketree.parallel.executor import Executor
from liketree.pipeline.encoding import encode_training_table

_NEGATED_LOGLIK_MESSAGE = (
    "returns a negated log-likelihood, which decreases whenever a design column is added: return "
    "the maximized log-likelihood, not the objective of a minimizer or a deviance"
)


@dataclass(frozen=True)
class _NullData:
    """An outcome table that the plugin can fit, with its description and its fixture."""

    description: str
    table: pd.DataFrame
    fixture: PluginFixture


class _NoUsableDataError(Exception):
    """The plugin failed on every outcome table. The message describes one failure."""


def run_checks(
    likelihood: InstrumentedLikelihood,
    tables: Iterable[tuple[str, pd.DataFrame]],
    config: FitConfig,
    is_simulated: bool,
) -> tuple[str | None, dict[str, str]]:
    """Run every check on the outcome table for which `likelihood` is best calibrated.

    Args:
        likelihood: The plugin under test, which records further defects while it runs.
        tables: The description and the contents of each candidate outcome table.
        config: Supplies the outcome columns and the event value.
        is_simulated: Whether the tables are simulated, rather than supplied by the user.

    Returns:
        The description of the selected table, or None if the plugin failed on all of them, and a
        mapping from each defect's message to the name of its check.
    """
    try:
        null_data = _select_null_data(likelihood, tables, config, is_simulated)
    except _NoUsableDataError as error:
        message = f"could not be run. {error}"
        if is_simulated:
            message += ". If it requires another outcome type, pass `data` and `outcome`"
        return None, {message: "running"}

    fixture = null_data.fixture
    check_by_message = {}
    if _has_negated_loglik(fixture):
        check_by_message[_NEGATED_LOGLIK_MESSAGE] = "sign"
        likelihood.loglik_sign = -1.0
        fixture = replace(fixture, likelihood=likelihood.copy_without_sweep())
    checks = HOOK_CHECKS | {"tree": partial(check_tree, null_data.table, config)}
    if is_simulated:
        checks["roles"] = partial(check_optional_roles, null_data.table, config)
    for check_name, check in checks.items():
        # Fitting a tree would only report the uncorrected defects again.
        if check_name == "tree" and check_by_message.keys() - {_NEGATED_LOGLIK_MESSAGE}:
            continue
        try:
            for message in check(fixture):
                check_by_message[message] = check_name
        except Exception as error:  # objects that a plugin returns can raise any exception
            check_by_message.setdefault(_format_error(likelihood, error), check_name)
    return null_data.description, check_by_message


def _select_null_data(
    likelihood: InstrumentedLikelihood,
    tables: Iterable[tuple[str, pd.DataFrame]],
    config: FitConfig,
    is_simulated: bool,
) -> _NullData:
    """Return the first table on which `likelihood` is calibrated, or else the closest to that."""
    miscalibrated: list[tuple[float, _NullData]] = []
    plugin_errors: list[str] = []
    input_errors: list[str] = []
    for description, table in tables:
        try:
            dataset = encode_training_table(table, config, likelihood, Executor()).dataset
            fixture = PluginFixture(likelihood.copy_without_sweep(), likelihood, dataset)
            mean_ratio, _ = fixture.compute_calibration(PILOT_SPLIT_COUNT)
            is_suitable = fixture.is_calibrated() if likelihood.chi_square else mean_ratio > 0
        except (InputError, PluginError) as error:
            if not (is_simulated or isinstance(error, PluginError)):
                raise
            errors = input_errors if isinstance(error, InputError) else plugin_errors
            errors.append(f"On {description} it {_format_error(likelihood, error)}")
            continue
        null_data = _NullData(description, table, fixture)
        if is_suitable:
            return null_data
        miscalibrated.append((abs(math.log(mean_ratio or 1e-9)), null_data))
    if not miscalibrated:
        # A failure on an accepted outcome is more informative than the rejection of an outcome.
        raise _NoUsableDataError((plugin_errors or input_errors)[0])
    return min(miscalibrated, key=lambda candidate: candidate[0])[1]


def _has_negated_loglik(fixture: PluginFixture) -> bool:
    """Return whether nearly all random splits decrease the log-likelihood."""
    gains = fixture.compute_loglik_gains()
    return bool(len(gains) and gains.max() < -0.05 * gains.min() and np.mean(gains < 0) > 0.9)


def _format_error(likelihood: InstrumentedLikelihood, error: Exception) -> str:
    """Convert `error` to a defect message, which completes a sentence about the likelihood."""
    message = str(error).removesuffix(".")
    subject = f"The likelihood {likelihood.name!r} "
    if message.startswith(subject):
        return message.removeprefix(subject)
    if isinstance(error, InputError):
        return f"failed input validation: {message}"
    return f"raised {error!r}"
