"""The table of every statistic at each cut point."""

import numpy as np

import liketree
from factories import SURVIVAL_OUTCOME, make_trial


def test_profile_has_zero_statistics_and_no_coefficient_for_aliased_split():
    tree = liketree.fit(make_trial(), outcome=SURVIVAL_OUTCOME, adjust="sex", split_on="sex")
    actual = tree.profile("sex")[["lrt", "wald", "score", "coef"]].to_numpy()
    np.testing.assert_array_equal(actual, [[0, 0, 0, np.nan]])
