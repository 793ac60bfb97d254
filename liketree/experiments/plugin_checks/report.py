"""The public function `check_plugin` and the report that it returns."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from liketree.errors import InputError
from liketree.experiments.plugin_checks.instrumented_likelihood import InstrumentedLikelihood
from liketree.experiments.plugin_checks.null_data import generate_null_tables
from liketree.experiments.plugin_checks.runner import run_checks
from liketree.io.dispatch import read_table
from liketree.likelihood.discovery import create_plugin
from liketree.parallel.executor import create_executor
from liketree.pipeline.encoding import build_column_request
from liketree.pipeline.job import FitJob
from liketree.reporting.value_format import format_count, wrap_lines

_DEFECT_LINE_WIDTH = 98  # 100 characters with the list marker


@dataclass(frozen=True)
class Defect:
    """One defect of a likelihood plugin, as found by `check_plugin`.

    Attributes:
        check: Name of the check that found the defect: "declaration", "running", "arguments",
            "shapes", "sign", "nesting", "invariance", "weights", "strata", "roles", "covariance",
            "sweep", "shortcuts", "chi-square" or "tree".
        message: Description of the defect, usually with a hint on how to fix it.
    """

    check: str
    message: str


@dataclass(frozen=True)
class PluginCheckReport:
    """The result of `check_plugin`, which is truthy if no defect was found.

    Printing the report lists the defects.

    Attributes:
        name: Name of the likelihood.
        noise: Description of the null data that the checks used, such as "Poisson counts", or None
            if the plugin could not be fitted to any data.
        defects: The defects that were found, each with the attributes `check` and `message`.
    """

    name: str
    noise: str | None
    defects: list[Defect]

    @property
    def ok(self) -> bool:
        """Whether the plugin passed every check, so that `defects` is empty."""
        return not self.defects

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        defect_count = format_count(len(self.defects), "defect") if self.defects else "no defects"
        data_note = f" (tested on {self.noise})" if self.noise else ""
        lines = [f"{self.name}: {defect_count} found{data_note}."]
        for defect in self.defects:
            defect_lines = wrap_lines([f"{defect.check}: {defect.message}"], _DEFECT_LINE_WIDTH)
            lines.append("- " + "\n  ".join(defect_lines))
        return "\n".join(lines)


def check_plugin(
    plugin: Any,
    data: Any = None,
    outcome: Mapping[str, str] | str | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    event_value: Any = None,
) -> PluginCheckReport:
    """Test a likelihood plugin on null data, and report all defects that are found.

    The checks cover the plugin's declaration, the shapes and invariances of its fits, its use of
    weights and strata, the consistency of its optional hooks with `fit`, and the chi-square
    calibration of its statistic. An exception in a hook is reported as a defect, not raised.

    Args:
        plugin: Name of an installed likelihood, a plugin class or a plugin instance.
        data: Table or file with an outcome that follows the plugin's model. Only the outcome
            columns are used. By default, outcomes are simulated from several distributions, and
            the checks use the first for which the plugin's statistic is calibrated, or else the
            closest.
        outcome: Outcome columns of `data`, as in `fit`.
        options: Keyword arguments for the plugin's constructor, if `plugin` is a name or a class.
        event_value: Value that marks an event in `data`, as in `fit`.

    Returns:
        A `PluginCheckReport`, which is truthy if there are no defects. Its attributes are `ok`;
        `defects`, a list whose items have the name of a `check` and a `message`; the likelihood's
        `name`; and `noise`, a description of the null data.

    Raises:
        InputError: `plugin` is unknown or has no `fit` method, `options` or `data` is invalid, or
            `outcome` or `event_value` is passed without `data`.
        PluginError: The named plugin cannot be loaded, or several packages provide it.

    Examples:
        >>> import liketree
        >>> report = liketree.check_plugin("gaussian")
        >>> report
        gaussian: no defects found (tested on normal responses).
        >>> report.ok, report.defects
        (True, [])
    """
    if data is None and (outcome is not None or event_value is not None):
        raise InputError(
            "outcome and event_value require data; "
            f"got outcome={outcome!r} and event_value={event_value!r} with data=None."
        )
    entry_point_name = plugin if isinstance(plugin, str) else None
    likelihood = InstrumentedLikelihood(create_plugin(plugin, options), entry_point_name)
    data_description = None
    check_by_message: dict[str, str] = {}
    if likelihood.roles and likelihood.has_hook("fit"):
        is_simulated = data is None
        if is_simulated:
            outcome = {role: role for role in likelihood.roles}
        config = FitJob.from_arguments(
            data, likelihood=likelihood, outcome=outcome, event_value=event_value
        ).config
        tables: Iterable[tuple[str, pd.DataFrame]]
        if is_simulated:
            tables = generate_null_tables(likelihood)
        else:
            tables = [("your data", read_table(data, build_column_request(config)).frame)]
        with create_executor(1, False), warnings.catch_warnings(action="ignore"):
            data_description, check_by_message = run_checks(
                likelihood, tables, config, is_simulated
            )
    defects = [
        Defect(check_name, f"The likelihood {message}.")
        for message, check_name in (likelihood.check_by_message | check_by_message).items()
    ]
    return PluginCheckReport(likelihood.name, data_description, defects)
