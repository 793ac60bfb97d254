"""The selected split, compared with a brute-force search that fits with statsmodels."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
import statsmodels.api as sm

import liketree
from factories import OUTCOME_BY_LIKELIHOOD, make_trial, mark_slow_except

MIN_LEAF = 25
DF_BY_RULE = {"prognostic": 1, "interaction": 2, "joint": 3}


class ReferenceFit(NamedTuple):
    """A statsmodels fit, without its intercept."""

    loglik: float
    coef: np.ndarray
    cov: np.ndarray
    compute_score_statistic: Callable[[np.ndarray], float]


def fit_cox(table, design):
    model = sm.PHReg(table.time.to_numpy(), design, table.event.to_numpy(), ties="efron")
    result = model.fit(method="newton")

    def compute_score_statistic(coef):
        return model.score(coef) @ np.linalg.solve(-model.hessian(coef), model.score(coef))

    return ReferenceFit(result.llf, result.params, result.cov_params(), compute_score_statistic)


def fit_gaussian(table, design):
    result = sm.OLS(table.y.to_numpy(), sm.add_constant(design)).fit()

    def compute_score_statistic(coef):
        return len(table) * (1 - result.ssr / np.var(table.y - design @ coef) / len(table))

    cov = result.cov_params()[1:, 1:]
    return ReferenceFit(result.llf, result.params[1:], cov, compute_score_statistic)


def generate_candidates(table):
    """Yield the variable name and the right child's row mask of every candidate split."""
    for variable in ["marker", "sex"]:
        for threshold in np.unique(table[variable])[:-1]:
            yield variable, (table[variable] > threshold).to_numpy()
    for level_count in (1, 2, 3):
        for right_levels in itertools.combinations("bcd", level_count):
            yield "site", table.site.isin(right_levels).to_numpy()


def compute_statistics(table, likelihood, rule, right_mask):
    """Return the four split statistics by name, from fits of the null and alternative models."""
    fit_model = {"cox": fit_cox, "gaussian": fit_gaussian}[likelihood]
    arm_dummies = np.column_stack([table.arm == 1, table.arm == 2]).astype(float)
    base_design = np.column_stack([table.age, arm_dummies])
    indicator = right_mask[:, None].astype(float)
    main_effect_design = np.hstack([base_design, indicator])
    interaction_design = np.hstack([main_effect_design, arm_dummies * indicator])
    null_fit = fit_model(table, main_effect_design if rule == "interaction" else base_design)
    alternative_fit = fit_model(
        table, main_effect_design if rule == "prognostic" else interaction_design
    )
    tested_slice = slice(len(null_fit.coef), None)
    tested_coef = alternative_fit.coef[tested_slice]
    tested_cov = alternative_fit.cov[tested_slice, tested_slice]
    null_coef = np.append(null_fit.coef, np.zeros_like(tested_coef))
    return {
        "lrt": 2 * (alternative_fit.loglik - null_fit.loglik),
        "wald": tested_coef @ np.linalg.solve(tested_cov, tested_coef),
        "coef": np.abs(tested_coef).max(),
        "score": alternative_fit.compute_score_statistic(null_coef),
    }


@pytest.mark.parametrize(
    ("likelihood", "rule"),
    mark_slow_except(
        itertools.product(["cox", "gaussian"], DF_BY_RULE),
        [("cox", "interaction"), ("gaussian", "prognostic"), ("gaussian", "joint")],
    ),
)
def test_selected_split_matches_statsmodels_for_every_statistic(likelihood, rule):
    table = make_trial(seed=3, row_count=130, interaction=0.5)
    table = table.assign(
        arm=np.arange(130) % 3, y=np.log(table.time), time=np.ceil(table.time * 10)
    )
    candidates = [
        {"variable": variable, "n_left": (~right_mask).sum()}
        | compute_statistics(table, likelihood, rule, right_mask)
        for variable, right_mask in generate_candidates(table)
        if min(right_mask.sum(), (~right_mask).sum()) >= MIN_LEAF
    ]
    for statistic in ["lrt", "wald", "coef", "score"]:
        expected = max(candidates, key=lambda candidate: candidate[statistic])
        tree = liketree.fit(
            table,
            likelihood,
            OUTCOME_BY_LIKELIHOOD[likelihood],
            treatment="arm",
            adjust="age",
            split_on=["marker", "sex", "site"],
            rule=rule,
            statistic=statistic,
            min_leaf=MIN_LEAF,
            max_splits=1,
            selection="none",
        )
        actual = tree.splits().iloc[0]
        assert actual.variable == expected["variable"]
        assert actual.n_left == expected["n_left"]
        assert actual.statistic == pytest.approx(expected[statistic], abs=1e-5)
        assert actual.df == DF_BY_RULE[rule]
