"""scikit-learn estimators that wrap `liketree.fit`. They require the extra `liketree[sklearn]`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from liketree.api.tree import Tree
from liketree.api.tree_state import TreeState
from liketree.data.outcome import CLASS_TYPES
from liketree.errors import InputError
from liketree.io.dispatch import read_table
from liketree.levels import to_python_scalar
from liketree.likelihood.adapter import Likelihood
from liketree.likelihood.discovery import resolve_likelihood
from liketree.numerics import Array
from liketree.numerics.blocks import iterate_candidate_slices
from liketree.pipeline.job import FitJob

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        assert_all_finite,
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError(
        "liketree.sklearn needs scikit-learn: pip install 'liketree[sklearn]'"
    ) from error

type Columns = str | int | Sequence[str | int]
_COLUMN_PARAMETERS = ("treatment", "adjust", "split_on", "exclude", "categorical", "strata")
_WEIGHT_COLUMN = "<weight>"


class _BaseLikelihoodTree(BaseEstimator):
    """The parameters, input validation and fitting that the three estimators share."""

    _default_likelihood: ClassVar[str]

    def __init__(
        self,
        likelihood: Any = None,
        *,
        treatment: str | int | None = None,
        reference: Any = None,
        adjust: Columns = (),
        split_on: Columns | None = None,
        exclude: Columns = (),
        categorical: Columns = (),
        strata: Columns | None = None,
        options: Mapping[str, Any] | None = None,
        rule: str | None = None,
        statistic: str = "lrt",
        ranking: str = "statistic",
        selection: str = "permutation",
        level: float = 0.05,
        penalty: float | None = None,
        cp: float | None = None,
        folds: int | None = None,
        resamples: int | None = None,
        test: float | None = None,
        honest: float | None = None,
        max_splits: int | None = 10,
        max_depth: int | None = None,
        min_split: int | None = None,
        min_leaf: int = 20,
        min_events: int = 5,
        missing: str = "side",
        screen_top: int | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        """Store the parameters without validating them, as scikit-learn requires.

        A parameter that takes columns accepts the names or zero-based indices of columns of `X`.

        Args:
            likelihood: The name of an installed likelihood, or a plugin class or instance. The
                default depends on the estimator.
            treatment: The column of treatment arms.
            reference: The reference arm. The default is the first arm in sorted order.
            adjust: The covariates that every model adjusts for.
            split_on: The split variables. The default is every column without another role.
            exclude: The columns to exclude from the search.
            categorical: The columns to treat as categorical even if they are numeric.
            strata: The columns whose combinations of values each have a separate baseline.
            options: The options of the likelihood, as in `{"ties": "breslow"}`.
            rule: The hypothesis that a split tests. The children differ in their outcome
                ("prognostic"), in their treatment effect ("interaction") or in either ("joint").
                The default is "interaction" with a `treatment`, and "prognostic" without one.
            statistic: The split statistic, which is "lrt" (likelihood ratio), "wald", "score" or
                "coef" (coefficient magnitude).
            ranking: Whether variables are ranked by their maximum "statistic", or by its p-value
                adjusted for the number and spacing of their cut points ("fair").
            selection: The method that selects the final subtree, which is "permutation" (a test of
                each split), "cv" (cross-validation), "test" (holdout rows), "bootstrap", "cp" or
                "1se" (cost-complexity pruning), or "none".
            level: The significance level of selection by "permutation".
            penalty: The penalty per split of selection by "cv", "test" or "bootstrap". The default
                is 4 for a split with one degree of freedom.
            cp: The complexity parameter, which is the fraction of the root's risk by which a split
                must reduce the risk. The default is 0.01 for selection by "cp" and 0 for "1se".
            folds: The number of cross-validation folds. The default is 5 for selection by "cv", 10
                for "1se", and no cross-validation for "cp".
            resamples: The number of resamples of selection by "bootstrap". The default is 100.
            test: The holdout fraction of selection by "test". The default is 0.3.
            honest: The fraction of the rows to reserve for estimating subgroup effects. By default,
                all rows are used for growing, selection and estimation, and effects are corrected
                for selection bias.
            max_splits: The maximum number of splits to grow before selection, or None for no limit.
            max_depth: The maximum number of splits between the root and a leaf, or None for no
                limit.
            min_split: The minimum number of rows in a node that is searched.
            min_leaf: The minimum number of rows in a child.
            min_events: The minimum number of events in a child.
            missing: Whether rows with a missing split variable go to the "side" that gives the
                higher statistic, or follow "surrogate" splits on other variables.
            screen_top: The number of most prognostic variables to search. The default is all.
            seed: The random seed for tie-breaking, folds and resampling.
            n_jobs: The maximum number of CPU cores to use, which never affects the result. The
                default is all cores.
        """
        parameters = dict(locals())
        del parameters["self"]
        for name, value in parameters.items():
            setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def apply(self, X: Any) -> Array:
        """Return the leaf of each row of `X`.

        Args:
            X: A DataFrame or an array with the features that `fit` was given.

        Returns:
            The node numbers, with shape (rows,).

        Raises:
            NotFittedError: `fit` has not been called.
            ValueError: `X` is invalid.
        """
        table = self._validate_features(X)
        return np.asarray(self.tree_.apply(table))

    @property
    def feature_importances_(self) -> Array:
        """Each feature's fraction of the total of `Tree.importance`, with shape (features,)."""
        check_is_fitted(self)
        fractions = self.tree_.importance().set_index("variable")["share"]
        return np.asarray(fractions.reindex(self._get_feature_names(), fill_value=0.0))

    def _fit_tree(self, X: Any, outcome: Mapping[str, Any], sample_weight: Any) -> Self:
        """Set `tree_` to the tree fitted to `X` and to the values in `outcome`, by role."""
        features = self._validate_features(X, reset=True)
        column_by_role = {role: f"<{role}>" for role in outcome}
        outcome_columns = {column_by_role[role]: values for role, values in outcome.items()}
        table = _build_training_table(features, outcome_columns, sample_weight)
        arguments = self.get_params(deep=False)
        feature_names = self._get_feature_names()
        for name in _COLUMN_PARAMETERS:
            arguments[name] = _resolve_column_indices(name, arguments[name], feature_names)
        arguments["likelihood"] = self.likelihood or self._default_likelihood
        job = FitJob.from_arguments(
            table,
            outcome=column_by_role,
            weights=None if sample_weight is None else _WEIGHT_COLUMN,
            progress=False,
            **arguments,
        )
        # Predictions need no corrected effects, which can take longer than the fit.
        self.tree_ = Tree(TreeState.from_job(job, defers_inference=True))
        return self

    def _predict_array(self, X: Any, kind: str | None = None, **arguments: Any) -> Array:
        table = self._validate_features(X)
        return np.asarray(self.tree_.predict(table, kind, **arguments))

    def _resolve_likelihood(self) -> Likelihood:
        return resolve_likelihood(self.likelihood or self._default_likelihood, self.options)

    def _get_feature_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{index}" for index in range(self.n_features_in_)]

    def _validate_features(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """Return `X` as a table. If `reset`, record its features instead of checking them."""
        if not reset:
            check_is_fitted(self)
        # A DataFrame keeps its dtypes, so that text and categorical columns need no encoding.
        is_frame = hasattr(X, "columns")
        check_options = {} if is_frame else {"ensure_all_finite": "allow-nan"}
        X = validate_data(self, X, reset=reset, skip_check_array=is_frame, **check_options)
        table = read_table(X).frame if is_frame else pd.DataFrame(X)
        return table.set_axis(self._get_feature_names(), axis=1).reset_index(drop=True)


class LikelihoodTreeRegressor(RegressorMixin, _BaseLikelihoodTree):
    """A likelihood tree for continuous outcomes or counts.

    The default likelihood is "gaussian". `__init__` describes the parameters, which are those of
    `liketree.fit`.

    Attributes:
        tree_: The fitted `liketree.Tree`.
        n_features_in_: The number of features in the training data.
        feature_names_in_: The feature names, if the training data had string column names.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> from liketree.sklearn import LikelihoodTreeRegressor
        >>> X, y = gbsg[["age", "nodes"]], gbsg["size"]
        >>> LikelihoodTreeRegressor(max_splits=1).fit(X, y).feature_importances_.tolist()
        [0.0, 1.0]
    """

    _default_likelihood = "gaussian"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree and select its final subtree.

        Args:
            X: A DataFrame or an array of shape (rows, features). It may have missing values, and a
                DataFrame may have text and categorical columns.
            y: The outcome values, with shape (rows,).
            sample_weight: The frequency weight of each row. The default is 1.

        Returns:
            The fitted estimator.

        Raises:
            ValueError: The data or a parameter is invalid.
        """
        _check_target_is_given(y)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, input_name="y")
        return self._fit_tree(X, {"y": y}, sample_weight)

    def predict(self, X: Any) -> Array:
        """Predict the mean outcome of each row of `X`.

        Args:
            X: A DataFrame or an array with the features that `fit` was given.

        Returns:
            The means, with shape (rows,). A row with a missing covariate or arm has NaN.

        Raises:
            NotFittedError: `fit` has not been called.
            ValueError: `X` is invalid.
        """
        return self._predict_array(X)


class LikelihoodTreeClassifier(ClassifierMixin, _BaseLikelihoodTree):
    """A likelihood tree for binary or multiclass outcomes.

    The default likelihood is "gini". `__init__` describes the parameters, which are those of
    `liketree.fit`.

    Attributes:
        tree_: The fitted `liketree.Tree`.
        classes_: The sorted class labels.
        n_features_in_: The number of features in the training data.
        feature_names_in_: The feature names, if the training data had string column names.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> from liketree.sklearn import LikelihoodTreeClassifier
        >>> X, y = gbsg[["age", "nodes"]], gbsg["meno"]
        >>> LikelihoodTreeClassifier(max_splits=1).fit(X, y).predict(X.head(2)).tolist()
        [0, 1]
    """

    _default_likelihood = "gini"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree and select its final subtree.

        Args:
            X: A DataFrame or an array of shape (rows, features). It may have missing values, and a
                DataFrame may have text and categorical columns.
            y: The class labels, with shape (rows,). A binary likelihood takes at most two classes.
            sample_weight: The frequency weight of each row. The default is 1.

        Returns:
            The fitted estimator.

        Raises:
            ValueError: The data or a parameter is invalid.
        """
        _check_target_is_given(y)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        likelihood = self._resolve_likelihood()
        if likelihood.role_types.get("y") in CLASS_TYPES:
            return self._fit_tree(X, {"y": y}, sample_weight)
        if len(self.classes_) > 2:
            raise InputError(
                f"The likelihood {likelihood.name!r} takes two classes, but y has "
                f"{len(self.classes_)}."
            )
        return self._fit_tree(X, {"y": class_indices}, sample_weight)

    def predict_proba(self, X: Any) -> Array:
        """Predict the class probabilities of each row of `X`.

        Args:
            X: A DataFrame or an array with the features that `fit` was given.

        Returns:
            The probabilities, with shape (rows, classes) and in the order of `classes_`. A row with
            a missing covariate or arm has NaN.

        Raises:
            NotFittedError: `fit` has not been called.
            ValueError: `X` is invalid.
        """
        table = self._validate_features(X)
        probabilities = self.tree_.predict(table, "probability" if self.tree_.classes else None)
        if probabilities.ndim == 1:
            return np.column_stack([1 - probabilities, probabilities])
        # A class whose rows were all excluded has index -1, which selects the appended column.
        labels = [to_python_scalar(label) for label in self.classes_]
        column_indices = pd.Index(self.tree_.classes).get_indexer(labels)
        zero_column = 0.0 * probabilities.iloc[:, 0]  # preserves NaN
        return np.column_stack([probabilities, zero_column])[:, column_indices]

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each row of `X`.

        Args:
            X: A DataFrame or an array with the features that `fit` was given.

        Returns:
            The class labels, with shape (rows,).

        Raises:
            NotFittedError: `fit` has not been called.
            ValueError: `X` is invalid, or a row has a missing covariate or arm.
        """
        probabilities = self.predict_proba(X)
        _check_predictions_are_complete(probabilities, "class")
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])


class LikelihoodTreeSurvival(_BaseLikelihoodTree):
    """A likelihood tree for time-to-event outcomes.

    The default likelihood is "cox". `__init__` describes the parameters, which are those of
    `liketree.fit`.

    Attributes:
        tree_: The fitted `liketree.Tree`.
        n_features_in_: The number of features in the training data.
        feature_names_in_: The feature names, if the training data had string column names.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> from liketree.sklearn import LikelihoodTreeSurvival
        >>> X, y = gbsg[["nodes", "pgr"]], gbsg[["rfstime", "status"]]
        >>> round(float(LikelihoodTreeSurvival(max_splits=2).fit(X, y).score(X, y)), 2)
        0.66
    """

    _default_likelihood = "cox"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree and select its final subtree.

        Args:
            X: A DataFrame or an array of shape (rows, features). It may have missing values, and a
                DataFrame may have text and categorical columns.
            y: A table with the columns `time`, `event` and optionally `entry`; a scikit-survival
                structured array; or two columns with the times and the 0/1 event indicators.
            sample_weight: The frequency weight of each row. The default is 1.

        Returns:
            The fitted estimator.

        Raises:
            ValueError: The data or a parameter is invalid.
        """
        _check_target_is_given(y)
        return self._fit_tree(X, _parse_survival_target(y), sample_weight)

    def predict(self, X: Any) -> Array:
        """Predict a risk score for each row of `X` that is higher for earlier events.

        Args:
            X: A DataFrame or an array with the features that `fit` was given.

        Returns:
            The scores on a logarithmic scale, with shape (rows,). A row with a missing covariate or
            arm has NaN.

        Raises:
            NotFittedError: `fit` has not been called.
            ValueError: `X` is invalid.
        """
        linear_predictor = self._predict_array(X, "linear")
        return -linear_predictor if self._resolve_likelihood().predicts_time else linear_predictor

    def predict_survival(self, X: Any, times: Sequence[float]) -> Array:
        """Predict the survival probability of each row of `X` at each of `times`.

        Args:
            X: A DataFrame or an array with the features that `fit` was given.
            times: The time horizons, which must be within the follow-up of the training data.

        Returns:
            The probabilities, with shape (rows, times).

        Raises:
            NotFittedError: `fit` has not been called.
            ValueError: `X` or `times` is invalid, or the likelihood does not predict survival.
        """
        return self._predict_array(X, "survival", times=list(times))

    def score(self, X: Any, y: Any) -> float:
        """Compute Harrell's concordance index of the risk scores from `predict`.

        Args:
            X: A DataFrame or an array with the features that `fit` was given.
            y: The observed outcome, in any format that `fit` accepts.

        Returns:
            The fraction of comparable pairs in which the row with the earlier event has the higher
            risk score. A pair with equal scores counts as one half.

        Raises:
            NotFittedError: `fit` has not been called.
            ValueError: `X` or `y` is invalid, a row has a missing covariate or arm, or `y` has no
                comparable pair.
        """
        outcome = _parse_survival_target(y)
        risk_scores = self.predict(X)
        check_consistent_length(risk_scores, outcome["time"])
        _check_predictions_are_complete(risk_scores, "risk score")
        return _compute_concordance_index(outcome, risk_scores)


def _check_target_is_given(y: Any) -> None:
    if y is None:
        # scikit-learn's estimator checks match this wording.
        raise InputError("This estimator requires y to be passed, but the target y is None.")


def _check_predictions_are_complete(predictions: Array, quantity: str) -> None:
    if np.isnan(predictions).any():
        raise InputError(
            f"X has a row with a missing covariate or arm, which has no predicted {quantity}. "
            "Impute the missing values first."
        )


def _resolve_column_indices(parameter: str, columns: Any, feature_names: list[str]) -> Any:
    """Return `columns`, a column or a sequence of columns, with each index replaced by its name."""
    if np.iterable(columns) and not isinstance(columns, str):
        return [_resolve_column_indices(parameter, column, feature_names) for column in columns]
    if not isinstance(columns, int | np.integer):
        return columns
    if not 0 <= columns < len(feature_names):
        raise InputError(
            f"{parameter} has the column index {columns}, but the indices of X are 0 to "
            f"{len(feature_names) - 1}."
        )
    return feature_names[columns]


def _build_training_table(
    features: pd.DataFrame, outcome_columns: Mapping[str, Any], sample_weight: Any
) -> pd.DataFrame:
    """Return `features` with `outcome_columns` and any `sample_weight` appended as columns."""
    check_consistent_length(features, *outcome_columns.values(), sample_weight)
    columns = {name: np.asarray(values) for name, values in outcome_columns.items()}
    if sample_weight is not None:
        columns[_WEIGHT_COLUMN] = column_or_1d(sample_weight, input_name="sample_weight")
        if not columns[_WEIGHT_COLUMN].any():
            raise InputError("Every sample weight is zero.")
    return pd.concat([features, pd.DataFrame(columns)], axis=1)


def _parse_survival_target(y: Any) -> dict[str, Array]:
    """Return the values of `y` by outcome role: time, event and optionally entry."""
    field_names = list(y.columns if hasattr(y, "columns") else np.asarray(y).dtype.names or ())
    if {"time", "event"} <= set(field_names) <= {"time", "event", "entry"}:
        return {role: np.asarray(y[role]) for role in field_names}
    columns = [np.asarray(y[name]) for name in field_names] or list(np.asarray(y).T)
    if np.ndim(columns) == 2 and len(columns) == 2:
        # scikit-survival puts a boolean event indicator first.
        time, event = columns[::-1] if columns[0].dtype == bool else columns
        if np.isin(event, [0, 1]).all():
            return {"time": time, "event": event}
    raise InputError(
        "y must have columns named time and event, or exactly two columns: the times, then the "
        "0/1 event indicators."
    )


def _compute_concordance_index(outcome: Mapping[str, Array], risk_scores: Array) -> float:
    """Return Harrell's C over the pairs of an event and a row that is at risk and outlives it."""
    time = outcome["time"].astype(float)
    event = outcome["event"].astype(bool)
    entry = outcome.get("entry", np.full(len(time), -1.0))
    event_rows = np.flatnonzero(event)
    concordant_count = 0.0
    pair_count = 0
    for chunk in iterate_candidate_slices(len(event_rows), len(time)):
        earlier_rows = event_rows[chunk, None]
        event_times = time[earlier_rows]
        is_later = (time > event_times) | ((time == event_times) & ~event)
        is_comparable = is_later & (entry < event_times)
        score_signs = np.sign(risk_scores[earlier_rows] - risk_scores)
        concordant_count += (score_signs + 1)[is_comparable].sum() / 2
        pair_count += int(is_comparable.sum())
    if not pair_count:
        raise InputError("y has no comparable pair of rows, so the concordance index is undefined.")
    return concordant_count / pair_count
