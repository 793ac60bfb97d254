"""The permutation test and holdout selection in stratified and matched designs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from statsmodels.duration.hazard_regression import PHReg

import liketree
from factories import SURVIVAL_OUTCOME, CoxWithoutSweep, mark_slow_except

MODEL_ARGUMENTS = {
    "outcome": SURVIVAL_OUTCOME,
    "treatment": "arm",
    "strata": "stratum",
    "max_splits": 1,
}
STRATUM_SIZES_BY_DESIGN = {
    "2 sites": [400] * 2,
    "20 sites": [40] * 20,
    "1:1 sets": [2] * 400,
    "1:2 sets": [3] * 266,
    "1:3 sets": [4] * 200,
    "1:9 sets": [10] * 160,
    "set size depends on the modifier": [2, 5] * 140,
}


class NonChiSquareCox(CoxWithoutSweep):
    """A Cox likelihood that declares no chi-square null distribution for its statistic."""

    chi_square = False


def make_stratified_trial(design, hazard_ratios=(0.35, 1.3), discordant_fraction=0.0, seed=0):
    """Simulate a trial whose treatment effect is `hazard_ratios[region]`.

    The columns "region" and "urban" are constant within strata, except that "region" is inverted
    in `discordant_fraction` of the rows.
    """
    rng = np.random.default_rng(seed)
    stratum_sizes = STRATUM_SIZES_BY_DESIGN[design]
    stratum = np.repeat(np.arange(len(stratum_sizes)), stratum_sizes)
    row_count = len(stratum)
    # In a matched set, the first row is treated.
    arm = rng.integers(2, size=row_count) if "sites" in design else np.diff(stratum, prepend=-1)
    region = stratum % 2 ^ (rng.random(row_count) < discordant_fraction)
    stratum_effects = rng.normal(0, 0.5, len(stratum_sizes))
    log_hazard = stratum_effects[stratum] + arm * np.log(hazard_ratios)[region]
    event_time = rng.exponential(np.exp(-log_hazard))
    censoring_time = rng.uniform(0, 6, row_count)
    return pd.DataFrame(
        {
            "stratum": stratum,
            "arm": arm,
            "region": region,
            "urban": stratum // 2 % 2,
            "sex": rng.integers(2, size=row_count),
            "time": np.minimum(event_time, censoring_time),
            "event": event_time <= censoring_time,
        }
    )


def format_case_id(arguments):
    return "-".join(getattr(value, "__name__", str(value)) for value in arguments.values())


@pytest.mark.parametrize("discordant_fraction", [0, 0.02])
@pytest.mark.parametrize("design", STRATUM_SIZES_BY_DESIGN)
def test_fit_detects_modifier_constant_within_strata(design, discordant_fraction):
    table = make_stratified_trial(design, discordant_fraction=discordant_fraction)
    (split,) = liketree.fit(table, **MODEL_ARGUMENTS).splits().itertuples()
    assert split.variable == "region"
    unadjusted_p_value = chi2.sf(split.statistic, 1)
    # Sequential sampling stops at 1/150 when no permutation reaches the statistic.
    assert unadjusted_p_value < split.p_value <= max(3.001 * unadjusted_p_value, 1 / 150)


def test_statistic_matches_statsmodels_for_stratum_level_modifier():
    table = make_stratified_trial("20 sites").eval("interaction = arm * region")
    null_loglik, alternative_loglik = (
        PHReg(table.time, table[columns], table.event, strata=table.stratum).fit().llf
        for columns in (["arm"], ["arm", "interaction"])
    )
    actual = liketree.fit(table, **MODEL_ARGUMENTS, exclude="interaction").splits().statistic[0]
    assert actual == pytest.approx(2 * (alternative_loglik - null_loglik))


@pytest.mark.parametrize("design", mark_slow_except(["20 sites", "1:3 sets"], ["20 sites"]))
@pytest.mark.parametrize(
    "arguments",
    [
        {"statistic": "wald"},
        {"statistic": "coef"},
        {"statistic": "score"},
        {"rule": "joint"},
        {"ranking": "fair"},
        {"missing": "surrogate"},
        {"screen_top": 3},
        {"honest": 0.2},
        {"likelihood": CoxWithoutSweep},
        {"likelihood": NonChiSquareCox},
    ],
    ids=format_case_id,
)
def test_fit_detects_stratum_level_modifier_under_every_option(design, arguments):
    tree = liketree.fit(make_stratified_trial(design), **MODEL_ARGUMENTS, **arguments)
    assert tree.splits().variable.tolist() == ["region"]


def test_fit_detects_second_modifier_below_stratum_level_modifier():
    table = make_stratified_trial("20 sites", hazard_ratios=(0.1, 2))
    table["time"] /= np.exp(1.2 * table.arm * table.sex * table.region)
    tree = liketree.fit(table, **MODEL_ARGUMENTS | {"max_splits": 3})
    assert tree.splits().variable.tolist() == ["region", "sex"]


def test_stratification_variable_is_searched_only_if_in_split_on():
    table = make_stratified_trial("2 sites")
    arguments = MODEL_ARGUMENTS | {"strata": "region"}
    explicit_tree = liketree.fit(table, **arguments, split_on=["region", "sex"])
    assert explicit_tree.splits().variable.tolist() == ["region"]
    assert "Not searched" not in str(explicit_tree)
    default_tree = liketree.fit(table, **arguments, exclude="stratum")
    assert "Not searched: region (a stratification variable)." in str(default_tree)


@pytest.mark.parametrize("design", mark_slow_except(["20 sites", "1:3 sets"], ["20 sites"]))
def test_type_one_error_is_near_level_for_stratum_level_variables(design):
    tables = (make_stratified_trial(design, (0.7, 0.7), seed=seed) for seed in range(100))
    arguments = MODEL_ARGUMENTS | {"split_on": ["region", "urban"], "level": 0.3}
    rejection_count = sum(len(liketree.fit(table, **arguments).splits()) for table in tables)
    assert 17 <= rejection_count <= 42


def test_fit_detects_prognostic_variable_that_differs_between_arms_of_matched_sets():
    table = make_stratified_trial("1:9 sets", hazard_ratios=(1, 1)).eval("dose = arm * region")
    table["time"] /= np.exp(1.2 * table.dose)
    tree = liketree.fit(table, **MODEL_ARGUMENTS, rule="prognostic", split_on=["dose", "sex"])
    assert tree.splits().variable.tolist() == ["dose"]


def test_prognostic_p_value_ignores_variables_absorbed_by_strata():
    table = make_stratified_trial("20 sites", hazard_ratios=(1, 1))
    table["time"] /= np.exp(0.2 * table.sex)
    site_values = np.random.default_rng(0).normal(size=(20, 10))[table.stratum]
    table = table.join(pd.DataFrame(site_values).add_prefix("site_property"))
    split = liketree.fit(table, **MODEL_ARGUMENTS, rule="prognostic").splits(grown=True).iloc[0]
    assert split.variable == "sex"
    assert split.p_value == pytest.approx(chi2.sf(split.statistic, 1), abs=0.03)


def test_p_value_counts_conditionally_independent_variables_as_separate_tests():
    """The 20 variables have a marginal correlation of 0.8 and are independent given the strata."""
    table = make_stratified_trial("20 sites", hazard_ratios=(1, 1))
    rng = np.random.default_rng(2)
    values = table[["region"]].to_numpy() ^ (rng.random((len(table), 20)) < 0.05)
    table = table[["stratum", "time", "event"]].join(pd.DataFrame(values).add_prefix("x"))
    arguments = {"outcome": SURVIVAL_OUTCOME, "strata": "stratum", "max_splits": 1}
    split = liketree.fit(table, CoxWithoutSweep, **arguments).splits(grown=True).iloc[0]
    assert split.p_value == pytest.approx(1 - chi2.cdf(split.statistic, 1) ** 20, abs=0.1)


@pytest.mark.parametrize(("selection", "holdout_fraction"), [("cv", 0.2), ("test", 0.3)])
def test_holdout_selection_does_not_divide_matched_sets(selection, holdout_fraction):
    table = make_stratified_trial("1:1 sets", hazard_ratios=(0.15, 3))
    statistic = liketree.fit(table, **MODEL_ARGUMENTS).splits().statistic[0]
    tree = liketree.fit(table, **MODEL_ARGUMENTS, selection=selection, penalty=0)
    assert tree.pruning_path().merit[0] == pytest.approx(holdout_fraction * statistic, rel=0.4)
