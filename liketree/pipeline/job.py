"""The arguments of one call, validated against the likelihood before any data are read."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from liketree.config import PARAMETERS, FitConfig, FitInputs, create_config, validate_arguments
from liketree.data.outcome_roles import get_role_convention
from liketree.errors import InputError, create_unknown_name_error, format_value_list
from liketree.io.dispatch import get_input_paths
from liketree.io.genotypes.files import get_genotype_paths
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.discovery import resolve_likelihood
from liketree.model.hypothesis import HYPOTHESIS_BY_RULE
from liketree.model.statistics.base import create_statistic
from liketree.parallel.executor import Executor, create_executor
from liketree.parameters import ParameterGroup
from liketree.selection.base import create_selector, list_selectors_using
from liketree.validation import as_column_name

SELECTOR_PARAMETERS = [name for name, p in PARAMETERS.items() if p.group is ParameterGroup.SELECTOR]
_FITTING_HOOKS = (
    "fit",
    "derivatives",
    "sweep",
    "prediction_model",
    "fit_each",
    "risk_curvature",
    "check_assumption",
)


@dataclass(frozen=True)
class FitJob:
    """The data of a call with its resolved parameters."""

    data: Any
    config: FitConfig
    inputs: FitInputs
    likelihood: Likelihood

    @classmethod
    def from_arguments(cls, data: Any, **arguments: Any) -> FitJob:
        """Validate any of the parameters of `fit`. The others take their defaults.

        Raises:
            InputError: An argument is invalid whatever the data are, or would be ignored.
        """
        values = validate_arguments(arguments)
        likelihood = resolve_likelihood(values["likelihood"], values["options"])
        values["options"] = dict(values["options"] or {})
        values["outcome"] = _resolve_outcome(likelihood, values["outcome"])
        values["rule"] = values["rule"] or (
            "prognostic" if values["treatment"] is None else "interaction"
        )
        config, inputs = create_config(values | _resolve_selector_parameters(values))
        _validate_hooks(config, likelihood)
        _validate_search(config, likelihood)
        create_selector(config.selection).validate_config(config, likelihood)
        return cls(data, config, inputs, likelihood)

    def replace_config(self, **changes: Any) -> FitJob:
        """Return the job with some parameters changed."""
        return replace(self, config=replace(self.config, **changes))

    def create_executor(self) -> AbstractContextManager[Executor]:
        """Return the executor that `n_jobs` and `progress` ask for."""
        return create_executor(self.inputs.n_jobs, self.inputs.progress)

    @property
    def input_paths(self) -> list[Path]:
        """The files that the job reads, which no output may overwrite."""
        return get_input_paths(
            self.data, self.inputs.test, *get_genotype_paths(self.inputs.genotypes)
        )


def _resolve_outcome(likelihood: Likelihood, outcome: Any) -> dict[str, str]:
    """Return the column of each outcome role, in the likelihood's order."""
    name = likelihood.name
    if isinstance(outcome, str) and len(likelihood.roles) == 1:
        outcome = {likelihood.roles[0]: outcome}
    if not isinstance(outcome, Mapping):
        example = dict.fromkeys(likelihood.roles, "<column>")
        raise InputError(f"The likelihood {name!r} needs outcome={example}.")
    known_roles = likelihood.roles + likelihood.optional_roles
    unknown_roles = [role for role in outcome if role not in known_roles]
    for role in unknown_roles:
        if feature := get_role_convention(role).feature:
            raise InputError(
                f"The likelihood {name!r} is not defined for {feature}, so its outcome cannot "
                f"have the role {role!r}. Its roles are {format_value_list(known_roles)}."
            )
    if unknown_roles:
        description = f"outcome role for {name!r}:"
        raise create_unknown_name_error(description, unknown_roles[0], known_roles)
    if missing_roles := [role for role in likelihood.roles if role not in outcome]:
        raise InputError(
            f"The likelihood {name!r} needs a column for {format_value_list(missing_roles)}."
        )
    return {r: as_column_name("outcome", outcome[r]) for r in known_roles if r in outcome}


def _resolve_selector_parameters(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the selector's parameters with its defaults, and None for those of other selectors."""
    selection = values["selection"]
    defaults, resolved = create_selector(selection).parameter_defaults, {}
    for name in SELECTOR_PARAMETERS:
        value = values[name]
        is_default = value is None or (
            isinstance(value, float) and value == PARAMETERS[name].default
        )
        if not is_default and name not in defaults:
            selectors = " or ".join(map(repr, list_selectors_using(name)))
            raise InputError(f"{name} applies to selection {selectors}, not {selection!r}.")
        resolved[name] = defaults.get(name) if is_default else value
    return resolved


def _validate_hooks(config: FitConfig, likelihood: Likelihood) -> None:
    if config.weights is not None:
        likelihood.check_argument_support("weights", (*_FITTING_HOOKS, "summarize"))
    if config.strata:
        likelihood.check_argument_support("strata", _FITTING_HOOKS)


def _validate_search(config: FitConfig, likelihood: Likelihood) -> None:
    if HYPOTHESIS_BY_RULE[config.rule].has_interaction and config.treatment is None:
        raise InputError(f"The {config.rule} rule needs a treatment.")
    statistic = create_statistic(config.statistic)
    statistic.validate_likelihood(likelihood)
    if config.adjusts_for_multiplicity and not statistic.has_p_value:
        raise InputError(
            f"ranking='fair' compares p-values, and statistic={config.statistic!r} has none."
        )
    if config.adjusts_for_multiplicity and not likelihood.chi_square:
        raise InputError(
            f"ranking='fair' needs a chi-square statistic, which {likelihood.name!r} lacks."
        )
    has_min_events = config.min_events not in (0, PARAMETERS["min_events"].default)
    if has_min_events and "event" not in config.outcome:
        raise InputError("min_events was given, but the outcome has no event column.")
