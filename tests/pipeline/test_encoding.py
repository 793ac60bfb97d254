"""Tests of the selection and ordering of a table's rows."""

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import SURVIVAL_OUTCOME, make_trial


@pytest.mark.parametrize(
    "arguments",
    [
        {"outcome": {"time": "time", "event": "status"}, "event_value": 1, "weights": "status"},
        {"outcome": SURVIVAL_OUTCOME, "strata": "grade", "weights": "grade"},
    ],
    ids=["event", "ordered stratum"],
)
def test_fit_equals_fit_with_copied_weights_when_weight_column_has_another_role(arguments):
    table = make_trial(prognostic=1.0)
    table = table.assign(
        time=table.time.round(1) + 0.1,  # with ties, later sort keys decide the row order
        status=2 - table.event,
        grade=pd.Categorical(np.arange(len(table)) % 3 + 1, [3, 1, 2], ordered=True),
    )
    table["weight"] = table[arguments["weights"]].astype(float)
    arguments = arguments | {"split_on": ["marker", "age"], "selection": "cv", "max_splits": 2}
    actual = liketree.fit(table, **arguments)
    expected = liketree.fit(table, **arguments | {"weights": "weight"})
    pd.testing.assert_frame_equal(actual.pruning_path(), expected.pruning_path())


def test_risk_counts_excluded_rows_by_covariate_then_treatment_then_stratum():
    table = make_trial()
    tree = liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, treatment="arm", adjust="age", strata="site", max_splits=0
    )
    incomplete_table = table.assign(
        age=table.age.mask(table.index < 1),
        arm=table.arm.mask(table.index < 3),
        site=table.site.mask(table.index < 6),
    )
    expected = "1 for missing age, 2 for missing arm, 3 for missing site"
    with pytest.warns(liketree.DataNotice, match=expected):
        tree.risk(incomplete_table)
