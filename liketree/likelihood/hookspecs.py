"""The specifications of the hooks that a likelihood plugin can implement. Only `fit` is required.

An implementation is a method marked with `@liketree.hookimpl`. Arguments are matched by name, so it
declares only those that it uses. The order of the rows is unspecified, and a hook must not modify
the arrays that it receives.
"""

from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from liketree.likelihood.results import Assumption, Fit, Summary
    from liketree.numerics import Array, Curvature, Refits, Sweep

    Outcome = dict[str, Array]
    Classes = tuple[str, ...]

hookimpl = pluggy.HookimplMarker("liketree")
_hookspec = pluggy.HookspecMarker("liketree")(firstresult=True)


@_hookspec
def prepare(outcome: Outcome, weights: Array | None, classes: Classes) -> Outcome | None:
    """Validate and transform the outcome. It is called once, with all rows.

    Args:
        outcome: Float array of each outcome role, keyed by role.
        weights: Positive frequency weight of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.

    Returns:
        The transformed outcome, or None to keep `outcome` unchanged.

    Raises:
        OutcomeError: A value of `outcome` is invalid.
    """


@_hookspec
def fit(
    outcome: Outcome,
    design: Array,
    weights: Array | None,
    strata: Array | None,
    classes: Classes,
    start: Array | None,
) -> Fit | None:
    """Maximize the likelihood of one model. This is the only required hook.

    The model must include any intercept or baseline itself, because `design` has none. The search
    skips a candidate split if this hook raises ArithmeticError or ValueError, or does not converge.

    Args:
        outcome: Float array of each outcome role, keyed by role.
        design: Design matrix, rows × columns, with full column rank and no intercept. It can have
            zero columns.
        weights: Positive frequency weight of each row, or None.
        strata: Zero-based stratum index of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.
        start: Starting values for the coefficients, or None.

    Returns:
        The maximized log-likelihood and, optionally, the coefficients and their covariance.
    """


@_hookspec
def nested_lrt(
    smaller: Fit, larger: Fit, tested: list[int], base: Fit
) -> tuple[float, float] | None:
    """Compute the likelihood ratio statistic of two nested models.

    Without this hook, the statistic is `2 * (larger.loglik - smaller.loglik)`, and its degrees of
    freedom are the number of tested coefficients.

    Args:
        smaller: Fit of the null model.
        larger: Fit of the alternative model.
        tested: Indices of the tested columns in the design of the alternative model.
        base: Fit of the base model, which has none of the split's terms. It is `smaller`, unless
            the null model includes the split indicator.

    Returns:
        The statistic and its degrees of freedom.
    """


@_hookspec
def derivatives(
    outcome: Outcome,
    design: Array,
    coef: Array,
    weights: Array | None,
    strata: Array | None,
    classes: Classes,
    tested: list[int],
    base: Fit,
) -> tuple[Array, Array] | None:
    """Compute the score and information at `coef`. This hook enables the statistic "score".

    Args:
        outcome: Float array of each outcome role, keyed by role.
        design: Design matrix of the alternative model, rows × columns.
        coef: Coefficients at which to evaluate the derivatives.
        weights: Positive frequency weight of each row, or None.
        strata: Zero-based stratum index of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.
        tested: Indices of the tested columns of `design`.
        base: Fit of the base model, which has none of the split's terms.

    Returns:
        The score vector and the information matrix of the coefficients, with all other parameters
        profiled out.
    """


@_hookspec
def risk_curvature(
    outcome: Outcome, linear: Array, weights: Array | None, strata: Array | None
) -> Curvature | None:
    """Compute the derivatives of −`risk`/2 with respect to each row's linear predictor.

    Together with a `risk` hook that needs no `model`, this hook enables penalized regression.

    Args:
        outcome: Float array of each outcome role, keyed by role.
        linear: Linear predictor of each row.
        weights: Positive frequency weight of each row, or None.
        strata: Zero-based stratum index of each row, or None.

    Returns:
        The derivatives, of which only `residual` and `times` are used, or None on overflow.
    """


@_hookspec
def fit_each(
    outcome: Outcome,
    design: Array,
    columns: Array,
    weights: Array | None,
    strata: Array | None,
    classes: Classes,
) -> Refits | None:
    """Fit `design` plus one variable, for each variable in `columns`.

    This hook is the fast path of `liketree.screen`. It must be thread-safe.

    Args:
        outcome: Float array of each outcome role, keyed by role.
        design: Design matrix, rows × columns, with full column rank and no intercept.
        columns: Values of the variables, variables × rows. A row in which a variable is NaN is
            excluded from that variable's null and alternative models.
        weights: Positive frequency weight of each row, or None.
        strata: Zero-based stratum index of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.

    Returns:
        For each variable, the results that `fit` and `nested_lrt` would give.
    """


@_hookspec
def check_assumption(
    outcome: Outcome,
    design: Array,
    fit: Fit,
    terms: list[list[int]],
    weights: Array | None,
    strata: Array | None,
    classes: Classes,
) -> Assumption | None:
    """Test an assumption of a fitted model, such as proportional hazards.

    Args:
        outcome: Float array of each outcome role, keyed by role.
        design: Design matrix, rows × columns, with full column rank and no intercept.
        fit: Result of the `fit` hook for `design`.
        terms: Terms to test. Each is a list of column indices of `design`.
        weights: Positive frequency weight of each row, or None.
        strata: Zero-based stratum index of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.

    Returns:
        The name of the assumption, a remedy, and one test for each item of `terms`.
    """


@_hookspec
def sweep(
    outcome: Outcome,
    design: Array,
    groups: Array,
    shared: bool,
    weights: Array | None,
    strata: Array | None,
    classes: Classes,
) -> Sweep | None:
    """Create a sweep, which bounds the statistics of all candidate splits of one node.

    A sweep accelerates the search, and must give the same split as refitting every candidate. The
    alternative model of a candidate adds to `design` the split indicator, followed by the product
    of the indicator with the dummy variable of each group after the first. A plugin with this hook
    must be thread-safe.

    Args:
        outcome: Float array of each outcome role, keyed by role.
        design: Design matrix of the node's base model, rows × columns.
        groups: Zero-based group index of each row, such as its treatment arm.
        shared: Whether the split indicator belongs to the null model. All other added columns are
            tested.
        weights: Positive frequency weight of each row, or None.
        strata: Zero-based stratum index of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.

    Returns:
        The sweep, or None to refit every candidate.
    """


@_hookspec
def summarize(outcome: Outcome, weights: Array | None, classes: Classes) -> Summary | None:
    """Summarize the outcome of a node, or of one arm in a node.

    Args:
        outcome: Float array of each outcome role, keyed by role.
        weights: Positive frequency weight of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.

    Returns:
        Named summary statistics, and the plot for the leaf panel.
    """


@_hookspec
def prediction_model(
    outcome: Outcome,
    design: Array,
    fit: Fit,
    weights: Array | None,
    strata: Array | None,
    classes: Classes,
    root: dict[str, Any] | None,
) -> dict[str, Any] | None:
    """Compute the data that `predict` and `risk` need in addition to the coefficients.

    Args:
        outcome: Float array of each outcome role, keyed by role.
        design: Design matrix, rows × columns, with full column rank and no intercept.
        fit: Result of the `fit` hook for `design`.
        weights: Positive frequency weight of each row, or None.
        strata: Zero-based stratum index of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.
        root: Result of this hook for the tree's root if the rows are those of one node, and
            otherwise None.

    Returns:
        A JSON-serializable dict. Data that reveal individual rows belong under the key "curves",
        which users can omit from a saved tree. The key "shrunk_coef" replaces `fit.coef` in
        predictions.
    """


@_hookspec
def predict(
    model: dict[str, Any],
    linear: Array,
    kind: str,
    times: Array | None,
    strata: Array | None,
    exposure: Array | None,
) -> Array | None:
    """Compute predictions from the linear predictor.

    Args:
        model: Result of `prediction_model`, without the key "shrunk_coef".
        linear: Linear predictor `design @ coef`, with shape rows or rows × equations.
        kind: Kind of prediction, one of the plugin's `predictions`.
        times: Times at which to predict, or None if `kind` needs none.
        strata: Zero-based stratum index of each row, or None.
        exposure: Value of the outcome role `exposure` in each row, or None.

    Returns:
        An array with shape rows, rows × times or rows × classes. The kind "class" returns class
        indices.
    """


@_hookspec
def risk(
    model: dict[str, Any],
    linear: Array,
    outcome: Outcome,
    weights: Array | None,
    strata: Array | None,
    classes: Classes,
) -> Array | float | None:
    """Compute the loss of a fitted model on any rows, including held-out rows.

    Args:
        model: Result of `prediction_model`, without the key "shrunk_coef".
        linear: Linear predictor `design @ coef`, with shape rows or rows × equations.
        outcome: Float array of each outcome role, keyed by role.
        weights: Positive frequency weight of each row, or None.
        strata: Zero-based stratum index of each row, or None.
        classes: Class names of a categorical outcome, which holds their zero-based indices.

    Returns:
        The unweighted loss of each row, or the weighted total as one number. A hook that returns
        the total must apply `weights` and `strata` itself.
    """
