"""Checks of the hooks of a likelihood plugin.

Each check yields one message for each defect. A message completes a sentence that starts with
"The likelihood", and has no final period.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from liketree.config import RULES
from liketree.data.dataset import Dataset
from liketree.experiments.plugin_checks.fixture import (
    CALIBRATION_SPLIT_COUNT,
    MIN_FIT_SUCCESS_FRACTION,
    PILOT_SPLIT_COUNT,
    PluginFixture,
    RandomStream,
    create_stream_rng,
)
from liketree.model.statistics.base import create_statistic
from liketree.numerics import Array, Block, Ordering, Subsets, Sweep
from liketree.numerics.sweep import TIE_TOLERANCE

type Check = Callable[[PluginFixture], Iterator[str]]

_LOGLIK_TOLERANCE = 0.01
# Weighted and repeated rows can differ slightly, because of a likelihood's handling of ties.
_FREQUENCY_WEIGHT_RELATIVE_TOLERANCE = 0.05
_STATISTIC_RELATIVE_TOLERANCE = 0.35
_FINITE_DIFFERENCE_STEP = 1e-3


def check_nesting(fixture: PluginFixture) -> Iterator[str]:
    """Check that adding a design column changes the log-likelihood and never decreases it."""
    gains = fixture.compute_loglik_gains()
    if len(gains) < MIN_FIT_SUCCESS_FRACTION * PILOT_SPLIT_COUNT:
        yield (
            f"failed in {PILOT_SPLIT_COUNT - len(gains)} of {PILOT_SPLIT_COUNT} fits to null data: "
            "improve the starting values in `fit`"
        )
    elif not gains.any():
        yield "has the same log-likelihood for every design: `fit` must use the columns of `design`"
    elif violation_count := np.count_nonzero(gains < -_LOGLIK_TOLERANCE):
        yield (
            "has a lower log-likelihood for the alternative model than for the nested null model "
            f"in {violation_count} of {PILOT_SPLIT_COUNT} fits, by up to {-gains.min():.3g}: `fit` "
            "must reach the maximum, so tighten its convergence tolerance and re-estimate all "
            "parameters"
        )


def check_invariance(fixture: PluginFixture) -> Iterator[str]:
    """Check that the fit is deterministic and invariant to row order, column shift and scale."""
    design, dataset = fixture.design, fixture.dataset
    row_order = create_stream_rng(RandomStream.INVARIANCE).permutation(len(dataset))
    expected_loglik = fixture.fit_design(design).loglik
    cases = [
        (design, dataset, "the same data are refitted: seed any random starting values"),
        (design[row_order], dataset.take(row_order), "the rows are permuted: sort them in `fit`"),
        (design + 3, dataset, "a constant is added to a design column: add an intercept"),
        (design / 4, dataset, "a design column is rescaled: remove any penalty"),
    ]
    for case_design, case_dataset, description in cases:
        actual_loglik = fixture.fit_design(case_design, case_dataset).loglik
        if abs(actual_loglik - expected_loglik) > _LOGLIK_TOLERANCE:
            yield f"returns a different log-likelihood when {description}"
            return


def check_weights(fixture: PluginFixture) -> Iterator[str]:
    """Check that the hooks that accept `weights` treat them as frequency weights."""
    dataset, likelihood = fixture.dataset, fixture.likelihood
    frequencies = create_stream_rng(RandomStream.WEIGHTS).choice([1, 2, 5], len(dataset))
    weighted_dataset = replace(dataset, weights=frequencies.astype(float))
    if likelihood.accepts_argument("fit", "weights"):
        design = fixture.associated_column[:, None]
        row_indices = np.repeat(np.arange(len(dataset)), frequencies)
        unweighted_lrt = fixture.compute_lrt(design)
        weighted_lrt = fixture.compute_lrt(design, weighted_dataset)
        repeated_lrt = fixture.compute_lrt(design[row_indices], dataset.take(row_indices))
        tolerance = _FREQUENCY_WEIGHT_RELATIVE_TOLERANCE * abs(repeated_lrt)
        if abs(weighted_lrt - unweighted_lrt) <= 1e-9 * abs(unweighted_lrt):
            yield _format_ignored_argument("weights", "fit")
        elif abs(weighted_lrt - repeated_lrt) > tolerance:
            yield (
                f"has the likelihood-ratio statistic {weighted_lrt:.4g} with weights but "
                f"{repeated_lrt:.4g} with repeated rows: weights are frequencies, so multiply each "
                "row's log-likelihood by its weight"
            )
    if likelihood.accepts_argument("summarize", "weights"):
        unweighted = likelihood.call_hook("summarize", **dataset.hook_arguments).values
        weighted = likelihood.call_hook("summarize", **weighted_dataset.hook_arguments).values
        has_float_value = any(isinstance(value, float) for value in unweighted.values())
        if unweighted == weighted and has_float_value:
            yield _format_ignored_argument("weights", "summarize")


def check_strata(fixture: PluginFixture) -> Iterator[str]:
    """Check that `strata` changes the log-likelihood if the `fit` hook accepts it."""
    if not fixture.likelihood.accepts_argument("fit", "strata"):
        return
    strata = create_stream_rng(RandomStream.STRATA).integers(3, size=len(fixture.dataset))
    stratified_fit = fixture.fit_design(fixture.design, replace(fixture.dataset, strata=strata))
    if stratified_fit.loglik == fixture.fit_design(fixture.design).loglik:
        yield _format_ignored_argument("strata", "fit")


def check_covariance(fixture: PluginFixture) -> Iterator[str]:
    """Check that the Wald, score and likelihood-ratio statistics about agree on null data."""
    likelihood, dataset = fixture.likelihood, fixture.dataset
    fit = fixture.fit_design(fixture.design)
    if fit.coef is None or fit.cov is None:
        return
    if not np.isfinite(fit.cov).all() or np.linalg.eigvalsh(fit.cov + fit.cov.T).min() <= 0:
        yield (
            "returned a `cov` that is not positive definite: return the inverse of the negative "
            "Hessian"
        )
        return

    model = fixture.create_node_model(likelihood, "prognostic", dataset)
    right_masks = create_stream_rng(RandomStream.COVARIANCE).random((len(dataset), 20)) < 0.5
    statistic_names = _list_test_statistics(fixture)
    refits = model.refit_block(Subsets.from_mask(right_masks), statistic_names)
    statistics = {
        name: create_statistic(name).evaluate_refits(refits, model.context.divergence)
        for name in statistic_names
    }
    comparisons = []
    if likelihood.chi_square and not likelihood.has_hook("nested_lrt"):
        hint = (
            "`coef` must be in the order of the design columns, `cov` must be the covariance of "
            "`coef`, and `loglik` must be the unscaled log-likelihood"
        )
        comparisons.append(("wald", "lrt", hint))
    if "score" in statistics:
        hint = "`derivatives` must profile out the intercept and any ancillary parameters"
        comparisons.append(("score", "wald", hint))
    for name, reference_name, hint in comparisons:
        actual, expected = statistics[name], statistics[reference_name]
        relative_difference = np.nansum(np.abs(actual - expected)) / np.nansum(expected)
        if not relative_difference < _STATISTIC_RELATIVE_TOLERANCE:  # NaN fails too
            yield (
                f"has a {name} statistic that differs from its {reference_name} statistic by "
                f"{relative_difference:.0%} on null data: {hint}"
            )
            return


def check_sweep(fixture: PluginFixture) -> Iterator[str]:
    """Check the upper bounds and refits of the `sweep` hook against the `fit` hook."""
    if not fixture.sweep_likelihood.has_hook("sweep"):
        return
    rng = create_stream_rng(RandomStream.SWEEP)
    datasets = _create_sweep_datasets(fixture, rng)
    blocks = _create_candidate_blocks(fixture, rng)
    statistic_names = _list_test_statistics(fixture)
    # One message for each sweep method suffices, although a defect recurs in most cases.
    message_by_method: dict[str, str] = {}
    for (case_suffix, dataset), rule, block in product(datasets.items(), RULES, blocks):
        sweep_model = fixture.create_node_model(fixture.sweep_likelihood, rule, dataset)
        generic_model = fixture.create_node_model(fixture.likelihood, rule, dataset)
        if sweep_model.sweep is None:
            continue
        case = f"under the {rule} rule{case_suffix}"
        refits = generic_model.refit_block(block, statistic_names)
        for method, message in _find_bound_errors(sweep_model.sweep, block, refits.lrt, case):
            message_by_method.setdefault(method, message)
        for name in statistic_names:
            statistic = create_statistic(name)
            actual = sweep_model.compute_statistics(block, statistic)
            expected = statistic.evaluate_refits(refits, generic_model.context.divergence)
            mismatch_mask = ~np.isclose(actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
            if mismatch_mask.any():
                index = int(mismatch_mask.argmax())
                message_by_method.setdefault(
                    "refit",
                    f"has a sweep whose `refit` returned {name} = {actual[index]:.6g} where `fit` "
                    f"gives {expected[index]:.6g}, {case}: correct it, or return None in this case",
                )
    yield from message_by_method.values()


def check_shortcuts(fixture: PluginFixture) -> Iterator[str]:
    """Check the `fit_each` hook against `fit`, and the `risk_curvature` hook against `risk`."""
    likelihood = fixture.likelihood
    column = fixture.associated_column + fixture.design[:, 1]
    if likelihood.has_hook("fit_each") and not _is_fit_each_consistent(fixture, column):
        yield (
            "has a `fit_each` hook whose result differs from that of `fit` on the rows where the "
            "variable is not missing"
        )
    has_risk_hooks = likelihood.has_hook("risk_curvature") and likelihood.has_hook("risk")
    if has_risk_hooks and not _is_risk_curvature_consistent(fixture, column):
        yield "has a `risk_curvature` hook that is not the score and information of −`risk`/2"


def check_chi_square(fixture: PluginFixture) -> Iterator[str]:
    """Check that the null statistic has the mean and the tail probability of a chi-square."""
    if not fixture.likelihood.chi_square or fixture.is_calibrated():
        return
    mean_ratio, rejection_rate = fixture.compute_calibration(CALIBRATION_SPLIT_COUNT)
    if mean_ratio:  # `check_nesting` reports the defects that make the ratio 0
        yield (
            f"has a statistic that is not chi-square on null data: its mean is {mean_ratio:.3g} "
            f"times its degrees of freedom, and its type I error rate is {rejection_rate:.0%} at "
            "the 5% level. Return the unscaled log-likelihood, not a multiple or a mean; or "
            "rescale it in `nested_lrt`; or set chi_square = False. If the model is misspecified "
            "for this outcome, pass `data` and `outcome` for which it holds"
        )


HOOK_CHECKS: dict[str, Check] = {
    "nesting": check_nesting,
    "invariance": check_invariance,
    "weights": check_weights,
    "strata": check_strata,
    "covariance": check_covariance,
    "sweep": check_sweep,
    "shortcuts": check_shortcuts,
    "chi-square": check_chi_square,
}


def _format_ignored_argument(argument_name: str, hook: str) -> str:
    return f"accepts `{argument_name}` in `{hook}` but ignores them: use or remove the parameter"


def _list_test_statistics(fixture: PluginFixture) -> list[str]:
    has_derivatives = fixture.likelihood.has_hook("derivatives")
    return ["lrt", "wald", "score"] if has_derivatives else ["lrt", "wald"]


def _create_sweep_datasets(fixture: PluginFixture, rng: np.random.Generator) -> dict[str, Dataset]:
    """Return the dataset and its supported weighted and stratified forms, by message suffix."""
    likelihood, dataset = fixture.sweep_likelihood, fixture.dataset
    datasets = {"": dataset}
    if all(likelihood.accepts_argument(hook, "weights") for hook in ("sweep", "fit")):
        datasets[", with weights"] = replace(dataset, weights=rng.choice([0.5, 1, 3], len(dataset)))
    if all(likelihood.accepts_argument(hook, "strata") for hook in ("sweep", "fit")):
        datasets[", with strata"] = replace(dataset, strata=rng.integers(3, size=len(dataset)))
    return datasets


def _create_candidate_blocks(fixture: PluginFixture, rng: np.random.Generator) -> list[Block]:
    """Return 8 cut points of a column that is associated with the outcome, and 8 random subsets."""
    row_count = len(fixture.dataset)
    row_order = np.argsort(fixture.associated_column).astype(np.uint32)
    cut_indices = np.unique(np.linspace(0.15 * row_count, 0.85 * row_count, 8).astype(np.uint32))
    right_masks = rng.random((row_count, 8)) < np.linspace(0.2, 0.8, 8)
    return [Ordering(row_order, cut_indices), Subsets.from_mask(right_masks)]


def _find_bound_errors(
    sweep: Sweep, block: Block, exact_lrt: Array, case: str
) -> Iterator[tuple[str, str]]:
    """Yield a sweep method's name and a message for each invalid array of upper bounds."""
    bounds = sweep.bounds(block)
    tightened_bounds = sweep.tighten(block, bounds, float(np.nanmedian(exact_lrt)))
    for method, upper_bounds in [("bounds", bounds.upper), ("tighten", tightened_bounds.upper)]:
        if np.shape(upper_bounds) != (len(block),):
            message = (
                f"has a sweep whose `{method}` returned upper bounds of shape "
                f"{np.shape(upper_bounds)} for {len(block)} candidates: return one for each"
            )
            yield method, message
        elif (exceeds_bound := exact_lrt > upper_bounds + TIE_TOLERANCE).any():
            index = int(exceeds_bound.argmax())
            message = (
                f"has a sweep whose `{method}` returned the upper bound {upper_bounds[index]:.6g} "
                f"where `fit` gives {exact_lrt[index]:.6g}, {case}: increase the bound, to "
                "infinity if necessary"
            )
            # `tighten` usually inherits an invalid bound from `bounds`, so report the two as one.
            yield "bounds", message


def _is_fit_each_consistent(fixture: PluginFixture, column: Array) -> bool:
    """Compare `fit_each` on `column`, with 20% missing values, with complete-case fits."""
    likelihood, dataset = fixture.likelihood, fixture.dataset
    null_design = fixture.design[:, :1]
    observed_mask = create_stream_rng(RandomStream.SHORTCUTS).random(len(dataset)) < 0.8
    columns = np.where(observed_mask, column, np.nan)[None]
    refits = likelihood.call_hook(
        "fit_each", design=null_design, columns=columns, **dataset.hook_arguments
    )
    observed_design = np.column_stack([null_design, column])[observed_mask]
    observed_dataset = dataset.take(observed_mask)
    null_fit = fixture.fit_design(observed_design[:, :1], observed_dataset)
    alternative_fit = fixture.fit_design(observed_design, observed_dataset)
    assert alternative_fit.coef is not None and alternative_fit.cov is not None
    expected_lrt, _ = likelihood.compute_nested_lrt(null_fit, alternative_fit, [1])
    expected = [expected_lrt, alternative_fit.coef[1], alternative_fit.cov[1, 1]]
    actual = [refits.lrt[0], refits.coef[0, 0], refits.cov[0, 0, 0]]
    return np.allclose(actual, expected, rtol=1e-4)


def _is_risk_curvature_consistent(fixture: PluginFixture, direction: Array) -> bool:
    """Compare `risk_curvature` with central differences of −`risk`/2 along `direction`."""
    likelihood, hook_arguments = fixture.likelihood, fixture.dataset.hook_arguments
    linear_predictor = fixture.design[:, 0]

    def compute_loglik(step_size: float) -> float:
        shifted_predictor = linear_predictor + step_size * direction
        return float(-likelihood.compute_losses({}, shifted_predictor, **hook_arguments).sum() / 2)

    curvature = likelihood.call_hook("risk_curvature", linear=linear_predictor, **hook_arguments)
    step = _FINITE_DIFFERENCE_STEP
    backward, center, forward = compute_loglik(-step), compute_loglik(0), compute_loglik(step)
    actual = [curvature.residual @ direction, curvature.times(direction[None])[0] @ direction]
    expected = [(forward - backward) / (2 * step), (2 * center - forward - backward) / step**2]
    return np.allclose(actual, expected, rtol=1e-3, atol=1e-3)
