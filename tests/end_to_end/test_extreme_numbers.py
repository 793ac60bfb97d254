"""Values near the limits of float64 give a valid tree or an InputError, and no warning."""

from contextlib import suppress
from itertools import cycle, product

import numpy as np
import pytest

import liketree
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    make_trial,
    mark_slow_except,
)

TABLE = add_outcome_columns(make_trial(row_count=80, prognostic=1)).assign(w=1.0)
TRANSFORMS = {
    "float maximum": lambda values: values / values.abs().max() * 1.7e308,
    "square overflows": lambda values: values * 1e160,
    "largest supported": lambda values: values / values.abs().max() * 1e60,
    "square underflows": lambda values: values * 1e-160,
    "smallest supported": lambda values: values / values.abs().max() * 2e-60,
    "subnormal": lambda values: values * 1e-322,
    "one outlier": lambda values: values.mask(values.index == 3, 1e30),
    "large offset": lambda values: values + 1e15,
}
LOSSY_TRANSFORMS = {"subnormal", "one outlier", "large offset"}
CATEGORICAL_COLUMNS = {"event", "response", "stage"}
SCALE_DEPENDENT_COLUMNS = {"w", "visits"}


@pytest.mark.filterwarnings("ignore::liketree.DataNotice")
@pytest.mark.parametrize(
    ("likelihood", "transform"),
    mark_slow_except(
        product(OUTCOME_BY_LIKELIHOOD, TRANSFORMS),
        list(zip(OUTCOME_BY_LIKELIHOOD, cycle(TRANSFORMS))),
    ),
)
def test_fit_returns_valid_tree_or_raises_for_extreme_column(likelihood, transform, tmp_path):
    outcome = OUTCOME_BY_LIKELIHOOD[likelihood]
    arguments = {"treatment": "arm", "adjust": "age", "split_on": "marker", "weights": "w"}
    expected = liketree.fit(TABLE, likelihood, outcome, **arguments, selection="none", max_splits=1)
    numeric_outcome_columns = sorted(set(outcome.values()) - CATEGORICAL_COLUMNS)
    for column in [*numeric_outcome_columns, "age", "marker", "w"]:
        table = TABLE.assign(**{column: TRANSFORMS[transform](TABLE[column].astype(float))})
        try:
            tree = liketree.fit(table, likelihood, outcome, **arguments, level=0.3, max_splits=1)
        except liketree.InputError:
            assert column != "marker", "a split variable must be accepted at any magnitude"
            continue
        tree = tree.prune(alpha=0)
        assert np.isfinite(tree.splits().statistic).all()
        if transform not in LOSSY_TRANSFORMS and column not in SCALE_DEPENDENT_COLUMNS:
            np.testing.assert_allclose(
                tree.splits().statistic, expected.splits().statistic, rtol=1e-4
            )
        assert " nan" not in str(tree)
        with suppress(liketree.InputError):
            assert tree.predict(table).notna().to_numpy().all()
        tree.save(tmp_path / "tree.json")
        assert str(liketree.load(tmp_path / "tree.json")) == str(tree)


@pytest.mark.parametrize("column", ["age", "sex"])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_screen_raises_input_error_for_variable_of_extreme_magnitude(column, scale):
    table = TABLE.assign(**{column: TABLE[column] * scale})
    with pytest.raises(liketree.InputError, match=f"{column!r} has magnitude"):
        liketree.screen(table, outcome=SURVIVAL_OUTCOME, variables=["marker", column])
