"""Tests of the bootstrap selection frequencies that `Tree.stability` returns."""

import pandas as pd
import pytest

import liketree
from factories import SURVIVAL_OUTCOME, make_trial

TABLE = make_trial(row_count=400, prognostic=1.5)


def test_stability_selects_strong_split_in_every_resample():
    stability = liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, adjust="age").stability(40)
    top_variable = stability.variables.iloc[0]
    assert top_variable[["variable", "share", "root", "cut_50"]].tolist() == ["marker", 1, 1, 0]
    assert stability.trees.iloc[0][["tree", "share", "in_tree"]].tolist() == ["[1] marker", 1, True]
    assert stability.trees.same_cuts[0] == stability.cuts.share[0] > 0.5
    assert stability.cuts.share.sum() == pytest.approx(1)


def test_stability_has_no_dominant_variable_for_null_data():
    stability = liketree.fit(make_trial(1), outcome=SURVIVAL_OUTCOME, treatment="arm").stability(40)
    assert stability.variables.root.max() < 0.7
    assert not stability.variables.in_tree.any()
    assert "40 bootstrap resamples, each pruned to 1 split" in str(stability)


def test_resampled_trees_have_original_split_count_for_any_thread_count():
    unpruned_tree = liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, selection="none", max_splits=6)
    tree = unpruned_tree.prune(n_splits=3)
    serial_stability = tree.stability(15, n_jobs=1)
    assert set(serial_stability.trees.tree.str.count(r"\[")) == {len(tree.splits())}
    assert serial_stability.trees.share.sum() == pytest.approx(1)
    pd.testing.assert_frame_equal(tree.stability(15, n_jobs=2).cuts, serial_stability.cuts)


def test_stability_requires_data_for_loaded_tree(tmp_path):
    tree = liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME)
    tree.save(tmp_path / "tree.json")
    loaded_tree = liketree.load(tmp_path / "tree.json")
    with pytest.raises(liketree.InputError, match="data="):
        loaded_tree.stability()
    assert str(loaded_tree.stability(5, data=TABLE)) == str(tree.stability(5))


def test_stability_reports_no_split_when_sample_is_too_small():
    stability = liketree.fit(TABLE.head(30), outcome=SURVIVAL_OUTCOME).stability(3)
    assert stability.trees[["tree", "share"]].values.tolist() == [["no split", 1]]
    assert "no split" in str(stability)
