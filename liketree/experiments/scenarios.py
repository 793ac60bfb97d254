"""Simulated trials with a known tree, including the named designs of Xu et al. (2015)."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from liketree import validation
from liketree.errors import InputError
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.discovery import resolve_likelihood
from liketree.numerics import Array
from liketree.resource_limits import MAX_COLUMN_COUNT, check_memory

_DEFAULT_CENSORED_FRACTION = 0.2


@dataclass(frozen=True)
class Trial:
    """A simulated data set with its true tree and effects, as returned by a `simulate` design.

    Args:
        data: Table to fit.
        splits: The true tree, as a mapping from each internal node's ID to its split variable, or a
            sequence of equally correct trees. By default the true tree has no split.
        effects: Each row's true coefficient, such as a log hazard ratio, or None to skip bias and
            coverage. With a treatment, this is the treatment effect (rows × contrasts for more than
            two arms). Otherwise it is the effect of the row's subgroup.
        arguments: Keyword arguments for `fit`. Arguments passed to `simulate` take precedence.

    Examples:
        >>> import pandas as pd
        >>> import liketree
        >>> def generate_trial(rng):
        ...     table = pd.DataFrame({"marker": rng.integers(2, size=200)})
        ...     table["score"] = 3 * table["marker"] + rng.normal(size=200)
        ...     arguments = {"likelihood": "gaussian", "outcome": "score"}
        ...     return liketree.Trial(table, splits={1: "marker"}, arguments=arguments)
        >>> liketree.simulate(generate_trial, 2, progress=False)["true_root"].tolist()
        [1.0]
    """

    data: Any
    splits: Mapping[int, str] | Sequence[Mapping[int, str]] = field(default_factory=dict)
    effects: Any = None
    arguments: Mapping[str, Any] = field(default_factory=dict)


def _generate_trial(
    has_treatment: bool,
    has_covariates: bool,
    rng: np.random.Generator,
    *,
    likelihood: Any = "cox",
    splits: int = 1,
    n: int | None = None,
    candidates: int = 100,
    kind: str = "binary",
    effect: float | None = None,
    balance: float | None = None,
    censored: float | None = None,
    correlation: float = 0.0,
    allocation: float | None = None,
    treatment_effect: float | None = None,
) -> Trial:
    """Simulate one trial of a named design.

    The keyword parameters are public, as settings of `simulate`. `effect`, `balance` and
    `correlation` apply to the last true split.
    """
    adapter = resolve_likelihood(likelihood, None)
    if validation.validate_integer("splits", splits, 0) > 2:
        raise InputError(f"splits must be 0, 1 or 2, not {splits}.")
    row_count = validation.validate_optional_integer("n", n, 2) or (1000 if splits == 2 else 500)
    column_count = (
        validation.validate_integer("candidates", candidates, max(1, splits), MAX_COLUMN_COUNT) + 10
    )
    check_memory(
        10 * row_count * column_count, f"A trial with n={row_count} and candidates={candidates}"
    )
    if not splits:
        _reject_parameters("a true split", effect=effect, balance=balance)
    if not (splits and has_covariates):
        _reject_parameters("a true split and covariates", correlation=correlation or None)
    if not has_treatment:
        _reject_parameters("a treatment", allocation=allocation, treatment_effect=treatment_effect)
    if "event" not in adapter.roles:
        _reject_parameters("an outcome with events", censored=censored)

    prevalences = np.append([0.5] * splits, rng.uniform(0.1, 0.9, candidates - splits))
    split_effects = np.full(splits, math.log(3.5 if has_treatment else 2))
    if balance is not None:
        prevalences[splits - 1] = validation.validate_fraction("balance", balance)
    if effect is not None:
        split_effects[-1] = _to_coefficient(adapter, "effect", effect)
    uniform = rng.random((row_count, candidates))
    indicators = uniform > 1 - prevalences
    # The second true split is nested in the right child of the first.
    true_effects = indicators[:, :splits].cumprod(axis=1) @ split_effects
    is_binary = validation.validate_choice("kind", kind, ["binary", "continuous"]) == "binary"
    candidate_names = [f"x{index + 1}" for index in range(candidates)]
    candidate_values = indicators.astype(np.int8) if is_binary else ndtri(uniform)
    candidate_table = pd.DataFrame(candidate_values, columns=candidate_names)

    columns: dict[str, Array] = {}
    fit_arguments: dict[str, Any] = {}
    linear_predictor = true_effects
    if has_treatment:
        ratio = 1.0 if allocation is None else _validate_ratio("allocation", allocation)
        treated_count = round(row_count * ratio / (1 + ratio))
        columns["arm"] = (rng.permutation(row_count) < treated_count).astype(int)
        if treatment_effect is not None:
            main_effect = _to_coefficient(adapter, "treatment_effect", treatment_effect)
            true_effects = true_effects + main_effect
        linear_predictor = true_effects * columns["arm"]
        fit_arguments["treatment"] = "arm"
    if has_covariates:
        covariates = np.vstack(
            [rng.normal(size=(2, row_count)), rng.integers(2, size=(2, row_count))]
        )
        if validation.validate_nonnegative("correlation", correlation, 0.99):
            prevalence = prevalences[splits - 1]
            indicator_sd = math.sqrt(prevalence * (1 - prevalence))
            standardized_indicator = (indicators[:, splits - 1] - prevalence) / indicator_sd
            residual = math.sqrt(1 - correlation**2) * covariates[0]
            covariates[0] = correlation * standardized_indicator + residual
        linear_predictor = linear_predictor + 0.5 * (covariates[0] + covariates[2])
        fit_arguments["adjust"] = ["z1", "z2", "z3", "z4"]
        columns |= zip(fit_arguments["adjust"], covariates, strict=True)

    outcome = _draw_outcome(adapter, rng, linear_predictor, censored)
    sign = _find_coefficient_sign(adapter)
    return Trial(
        data=pd.concat([pd.DataFrame(outcome | columns), candidate_table], axis=1),
        splits=dict(zip([1, 3], candidate_names[:splits], strict=False)),
        effects=None if sign is None else sign * true_effects,
        arguments=fit_arguments | {"outcome": {role: role for role in outcome}},
    )


# The flags are bound by position, so that `simulate` does not accept them as settings.
DESIGNS: dict[str, Callable[..., Trial]] = {
    "prognostic": partial(_generate_trial, False, True),
    "interaction": partial(_generate_trial, True, True),
    "unadjusted": partial(_generate_trial, True, False),
}


def draw_censored_times(
    rng: np.random.Generator, log_hazard: Array, censored_fraction: float
) -> dict[str, Array]:
    """Draw exponential event times with uniform censoring, as the columns `time` and `event`.

    The follow-up period is set so that the expected fraction censored is `censored_fraction`.
    """
    hazard = np.exp(log_hazard)

    def compute_residual(end_time: float) -> float:
        censoring_probabilities = -np.expm1(-hazard * end_time) / (hazard * end_time)
        return float(np.mean(censoring_probabilities) - censored_fraction)

    event_times = rng.exponential(1 / hazard)
    censoring_times = np.full(len(hazard), np.inf)
    if censored_fraction:
        follow_up_end = brentq(
            compute_residual, 1e-3 / hazard.max(), 2 / censored_fraction / hazard.min()
        )
        censoring_times = rng.uniform(0, follow_up_end, len(hazard))
    return {
        "time": np.minimum(event_times, censoring_times),
        "event": (event_times <= censoring_times).astype(int),
    }


def _reject_parameters(requirement: str, **parameters: Any) -> None:
    """Raise `InputError` if any of `parameters`, which all need `requirement`, is not None."""
    for name, value in parameters.items():
        if value is not None:
            raise InputError(
                f"{name} applies only to a design with {requirement}; got {name}={value!r}."
            )


def _get_outcome_type(likelihood: Likelihood) -> str:
    """Return "survival", or the type of the single outcome role of `likelihood`."""
    if set(likelihood.roles) == {"time", "event"}:
        return "survival"
    if len(likelihood.roles) > 1:
        raise InputError(
            f"The likelihood {likelihood.name!r} has the outcome roles {list(likelihood.roles)}, "
            "but named designs support only time and event, or a single role. "
            "Pass a function as design."
        )
    return likelihood.role_types.get(likelihood.roles[0], "number")


def _draw_outcome(
    likelihood: Likelihood,
    rng: np.random.Generator,
    linear_predictor: Array,
    censored: float | None,
) -> dict[str, Array]:
    """Draw survival, normal, Poisson or binary outcome columns, whichever `likelihood` takes."""
    outcome_type = _get_outcome_type(likelihood)
    if outcome_type == "survival":
        censored = _DEFAULT_CENSORED_FRACTION if censored is None else censored
        censored_fraction = validation.validate_nonnegative("censored", censored, 0.99)
        return draw_censored_times(rng, linear_predictor, censored_fraction)
    role = likelihood.roles[0]
    row_count = len(linear_predictor)
    if outcome_type == "number":
        return {role: linear_predictor + rng.normal(size=row_count)}
    centered_predictor = linear_predictor - linear_predictor.mean()
    if outcome_type == "count":
        return {role: rng.poisson(np.exp(centered_predictor))}
    return {role: (rng.random(row_count) < expit(centered_predictor)).astype(int)}


def _to_coefficient(likelihood: Likelihood, parameter_name: str, effect: Any) -> float:
    """Convert `effect` to the scale of the linear predictor.

    `effect` is a ratio, or a difference in standard deviations for a numeric outcome.
    """
    if _get_outcome_type(likelihood) != "number":
        return math.log(_validate_ratio(parameter_name, effect))
    if not (isinstance(effect, numbers.Real) and math.isfinite(effect)):
        raise InputError(f"{parameter_name} must be a finite number, not {effect!r}.")
    return float(effect)


def _validate_ratio(parameter_name: str, value: Any) -> float:
    """Return `value` as a float after checking that it is in [0.001, 1000]."""
    if not validation.validate_nonnegative(parameter_name, value, 1e3) >= 1e-3:
        raise InputError(f"{parameter_name} must be a ratio of at least 0.001, not {value!r}.")
    return float(value)


def _find_coefficient_sign(likelihood: Likelihood) -> float | None:
    """Return the sign that converts simulated effects to the coefficients of `likelihood`.

    The sign is -1 for log time ratios, since a time ratio is the inverse of a hazard ratio. The
    result is None if the coefficients are on a different scale.
    """
    outcome_type = _get_outcome_type(likelihood)
    if (likelihood.effect_scale == "log") == (outcome_type == "number"):
        return None
    if outcome_type != "survival":
        return 1.0
    # Fit a small data set in which the rows with design value 1 have the higher hazard.
    design = np.arange(8)[:, None] % 2.0
    outcome = {"time": np.array([3.0, 1, 6, 2, 7, 4, 8, 5]), "event": np.ones(8)}
    hook_arguments: dict[str, Any] = {"weights": None, "classes": ()}
    outcome = likelihood.call_hook("prepare", outcome=outcome, **hook_arguments) or outcome
    coef = likelihood.fit(design, outcome=outcome, strata=None, **hook_arguments).coef
    return None if coef is None else float(np.sign(coef.item(0)))
