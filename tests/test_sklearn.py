"""Tests of the scikit-learn estimators."""

import pickle
from itertools import permutations

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import liketree
from factories import SURVIVAL_OUTCOME, add_outcome_columns, make_trial
from liketree.sklearn import (
    LikelihoodTreeClassifier,
    LikelihoodTreeRegressor,
    LikelihoodTreeSurvival,
)

TABLE = add_outcome_columns(make_trial(prognostic=2, row_count=400))
X = TABLE[["age", "marker", "site", "arm"]]
BINARY_STAGE = TABLE.stage.where(TABLE.stage == "late", "other")
UNPRUNED_PARAMETERS = {"selection": "none", "min_leaf": 2}
EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": "min_leaf counts rows, not weights"
}


@parametrize_with_checks(
    [
        LikelihoodTreeRegressor(**UNPRUNED_PARAMETERS),
        LikelihoodTreeClassifier(**UNPRUNED_PARAMETERS),
    ],
    expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS,
)
def test_estimator_passes_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "y", "minimum_score"),
    [
        (LikelihoodTreeRegressor(), TABLE.y, 0.2),
        (LikelihoodTreeRegressor("poisson"), TABLE.visits, 0.1),
        (LikelihoodTreeClassifier(), TABLE.stage, 0.5),
        (LikelihoodTreeClassifier("multinomial"), TABLE.stage, 0.5),
        (LikelihoodTreeClassifier("binomial"), BINARY_STAGE, 0.7),
        (LikelihoodTreeSurvival(), TABLE[["event", "time"]], 0.68),
        (LikelihoodTreeSurvival("weibull"), TABLE[["time", "event"]].to_numpy(), 0.68),
    ],
)
def test_estimator_supports_cross_validation_grid_search_and_pickling(estimator, y, minimum_score):
    estimator.set_params(selection="cp")
    assert cross_val_score(estimator, X, y, cv=3, error_score="raise").mean() > minimum_score

    pipeline = make_pipeline(SimpleImputer(), estimator.set_params(adjust=[0], split_on=[1]))
    step_name, _ = pipeline.steps[1]
    grid = {f"{step_name}__max_splits": [0, 2]}
    X_missing = X[["age", "marker"]].mask(np.eye(400, 2) > 0)
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X_missing, y)
    assert list(search.best_params_.values()) == [2]
    unpickled_search = pickle.loads(pickle.dumps(search))
    assert np.array_equal(unpickled_search.predict(X_missing), search.predict(X_missing))


def test_survival_estimator_matches_fit_and_scores_by_concordance_index():
    parameters = {"treatment": "arm", "rule": "prognostic", "adjust": "age"}
    y = np.rec.fromarrays([TABLE.event == 1, TABLE.time], names="status,days")
    estimator = LikelihoodTreeSurvival(**parameters).fit(X, y)
    tree = liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, split_on=["marker", "site"], **parameters)
    assert estimator.tree_.splits().equals(tree.splits())
    assert estimator.feature_importances_.tolist() == [0, 1, 0, 0]
    np.testing.assert_allclose(
        estimator.predict_survival(X, [1]), tree.predict(X, "survival", times=[1])
    )

    rows = TABLE.assign(risk=estimator.predict(X)).head(60).itertuples()
    concordance_signs = [
        np.sign(earlier.risk - later.risk)
        for earlier, later in permutations(rows, 2)
        if earlier.event and earlier.time < later.time
    ]
    assert estimator.score(X[:60], y[:60]) == pytest.approx((np.mean(concordance_signs) + 1) / 2)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (LikelihoodTreeRegressor(adjust=[4]), TABLE.y, "adjust has the column index 4.* 0 to 3"),
        (LikelihoodTreeClassifier("binomial"), TABLE.stage, "two classes, but y has 3"),
        (LikelihoodTreeSurvival(), TABLE.time, "y must have columns named time and event"),
    ],
)
def test_estimator_fit_raises_input_error_for_invalid_input(estimator, y, message):
    with pytest.raises(liketree.InputError, match=message):
        estimator.fit(X, y)
