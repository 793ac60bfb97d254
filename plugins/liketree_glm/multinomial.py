"""Baseline-category logistic regression."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

import liketree
from liketree.numerics import Array, Formulas, Rows, lanes
from liketree_glm.family import Classes, Family, Outcome

_MAX_CLASS_COUNT = 20


def _compute_row_derivatives(rows: Rows) -> None:
    """Fill loglik = log p_y, score_j = [y = j + 1] − p_j and information = diag(p) − p p′.

    p is the softmax of the linear predictors. Equation j belongs to class j + 1, and class 0 has
    a linear predictor of 0.
    """
    equation_count, row_count = rows.linear.shape
    score = rows.score
    for i in range(0, row_count, lanes.LANES):
        y = lanes.load(rows.outcome, (0, i))
        max_linear = 0.0
        for j in range(equation_count):
            max_linear = max(max_linear, lanes.load(rows.linear, (j, i)))
        normalizer = lanes.exp(-max_linear)
        loglik = -max_linear
        for j in range(equation_count):
            linear = lanes.load(rows.linear, (j, i))
            odds = lanes.exp(linear - max_linear)
            lanes.store(score, (j, i), odds)
            normalizer += odds
            loglik += lanes.where(abs(y - (j + 1)) < 0.5, linear, 0.0)
        lanes.store(rows.loglik, (i,), loglik - lanes.log(normalizer))
        # `score` stores the odds until they are overwritten, hence the descending order.
        for j in range(equation_count - 1, -1, -1):
            probability = lanes.load(score, (j, i)) / normalizer
            for k in range(j):
                covariance = -probability * lanes.load(score, (k, i)) / normalizer
                lanes.store(rows.information, (j, k, i), covariance)
            lanes.store(rows.information, (j, j, i), probability * (1.0 - probability))
            lanes.store(score, (j, i), lanes.where(abs(y - (j + 1)) < 0.5, 1.0, 0.0) - probability)
    rows.steepness[0] = 1.0


class Multinomial(Family):
    """Multinomial logistic regression with the first class as the reference."""

    name = "multinomial"
    role_types: ClassVar[dict[str, str]] = {"y": "classes"}
    effect_name = "odds ratio"
    effect_scale = "log"
    predictions = ("probability", "class")
    formulas = Formulas(_compute_row_derivatives)

    def start(self, outcome: Outcome, weights: Array | None, classes: Classes) -> list[float]:
        proportions = _compute_class_proportions(outcome, weights, classes) + 1e-3
        return list(np.log(proportions[1:] / proportions[0]))

    def equations(self, classes: Classes) -> list[str]:
        return [f"{label} vs {classes[0]}" for label in classes[1:]]

    @liketree.hookimpl
    def prepare(self, classes: Classes) -> None:
        if len(classes) > _MAX_CLASS_COUNT:
            raise liketree.InputError(
                f"The likelihood 'multinomial' supports at most {_MAX_CLASS_COUNT} classes; "
                f"got {len(classes)}. Merge classes, or use the likelihood 'gini'."
            )

    @liketree.hookimpl
    def summarize(
        self, outcome: Outcome, classes: Classes, weights: Array | None = None
    ) -> liketree.Summary:
        return summarize_classes(outcome, weights, classes)

    @liketree.hookimpl
    def predict(self, model: dict[str, Any], linear: Array, kind: str) -> Array:
        logits = np.column_stack([np.zeros(len(linear)), linear + model["intercept"]])
        return likeliest(logits) if kind == "class" else softmax(logits, axis=1)


def likeliest(scores: Array) -> Array:
    """Return the index of the class with the highest score.

    Args:
        scores: Probabilities or logits, of shape (class_count,) or (row_count, class_count).

    Returns:
        The argmax along the last axis. Scores within 1e-9 of the maximum are tied, and the lowest
        tied index is returned.
    """
    scores_by_class = scores.T
    tie_threshold = scores_by_class.max(axis=0) - 1e-9
    best_indices = np.zeros(scores.shape[:-1], int)
    for index in range(len(scores_by_class) - 1, -1, -1):  # np.argmax is slow along a short axis
        best_indices = np.where(scores_by_class[index] >= tie_threshold, index, best_indices)
    return best_indices


def summarize_classes(
    outcome: Outcome, weights: Array | None, classes: Classes
) -> liketree.Summary:
    """Summarize a categorical outcome for a `summarize` hook.

    Args:
        outcome: Outcome arrays by role; `outcome["y"]` contains the class codes.
        weights: Frequency weights, or None.
        classes: Class labels, indexed by class code.

    Returns:
        A summary with the modal class as "class", each class proportion as "share[label]", and a
        bar chart of the proportions.
    """
    proportions = _compute_class_proportions(outcome, weights, classes)
    values: dict[str, Any] = {"class": classes[int(likeliest(proportions))]}
    for label, proportion in zip(classes, proportions.tolist(), strict=True):
        values[f"share[{label}]"] = proportion
    return liketree.Summary(values, bars=liketree.Bars("Share", classes, proportions.tolist()))


def _compute_class_proportions(outcome: Outcome, weights: Array | None, classes: Classes) -> Array:
    class_weights = np.bincount(outcome["y"].astype(int), weights, len(classes))
    return class_weights / class_weights.sum()
