"""Tests of saving and loading trees, including files of every format version."""

import pickle

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import (
    GBSG_OUTCOME,
    REFERENCE_DIRECTORY,
    SURVIVAL_OUTCOME,
    load_reference_table,
    make_random_design,
    make_trial,
    mark_slow_except,
)
from liketree_cox import Cox

TABLE = make_trial(prognostic=1.5)


def save_and_load_tree(tree, directory, **save_arguments):
    tree.save(directory / "tree.json", **save_arguments)
    return liketree.load(directory / "tree.json")


def load_reference_tree(format_version):
    return liketree.load(REFERENCE_DIRECTORY / f"format-{format_version}.json")


@pytest.fixture(scope="module")
def tree():
    return liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, adjust="age")


@pytest.mark.parametrize("seed", mark_slow_except(range(700, 706), range(700, 703)))
def test_tree_round_trips_through_json_and_pickle(seed, tmp_path):
    table, arguments = make_random_design(seed)
    expected = liketree.fit(table, **arguments, selection="cv").prune(alpha=0)
    for actual in [save_and_load_tree(expected, tmp_path), pickle.loads(pickle.dumps(expected))]:
        assert str(actual) == str(expected)
        for method in ["splits", "leaves", "effects", "curves", "pruning_path"]:
            pd.testing.assert_frame_equal(getattr(actual, method)(), getattr(expected, method)())
        survival = actual.predict(table, "survival", times=1)
        assert survival.equals(expected.predict(table, "survival", times=1))


def test_save_without_curves_omits_individual_times_and_covariates(tree, tmp_path):
    loaded_tree = save_and_load_tree(tree, tmp_path, curves=False)
    content = (tmp_path / "tree.json").read_text()
    assert not any(repr(age) in content for age in TABLE.age)
    # A median survival time is one of the observed times.
    median_count = content.count('"median')
    assert sum(repr(time) in content for time in TABLE.time) <= median_count < len(TABLE) / 4
    assert loaded_tree.predict(TABLE).equals(tree.predict(TABLE))
    assert len(loaded_tree.plot().axes) == 1
    with pytest.raises(liketree.InputError, match="saved without curves"):
        loaded_tree.predict(TABLE, "survival", times=1)


def test_loaded_tree_prunes_without_data_but_requires_data_to_refit(tree, tmp_path):
    loaded_tree = save_and_load_tree(tree, tmp_path)
    expected = tree.prune(alpha=0)

    pruned_without_data = loaded_tree.prune(alpha=0)
    pd.testing.assert_frame_equal(pruned_without_data.leaves(), expected.leaves())
    with pytest.raises(liketree.InputError, match="data="):
        pruned_without_data.effects()
    with pytest.raises(liketree.InputError, match="data="):
        pruned_without_data.predict(TABLE)

    pruned_with_data = loaded_tree.prune(alpha=0, data=TABLE[::-1])
    pd.testing.assert_frame_equal(pruned_with_data.effects(), expected.effects())
    with pytest.raises(liketree.InputError, match="these differ"):
        loaded_tree.prune(alpha=0, data=TABLE.assign(time=TABLE.time[::-1].to_numpy()))


def test_prune_rejects_data_without_split_variable(tmp_path):
    tree = liketree.fit(TABLE, outcome=SURVIVAL_OUTCOME, selection="none")
    loaded_tree = save_and_load_tree(tree, tmp_path)
    with pytest.raises(liketree.InputError, match="these differ"):
        loaded_tree.prune(n_splits=1, data=TABLE.drop(columns="marker"))


def test_load_does_not_replace_plugin_instance_with_installed_plugin_of_same_name(tmp_path):
    tree = liketree.fit(TABLE, Cox("breslow"), SURVIVAL_OUTCOME)
    with pytest.raises(liketree.InputError, match="likelihood="):
        save_and_load_tree(tree, tmp_path).predict(TABLE)
    loaded_tree = liketree.load(tmp_path / "tree.json", likelihood=Cox("breslow"))
    assert loaded_tree.predict(TABLE).equals(tree.predict(TABLE))


def test_render_does_not_overwrite_input_file(tmp_path):
    TABLE.to_csv(tmp_path / "trial.csv", index=False)
    tree = liketree.fit(tmp_path / "trial.csv", outcome=SURVIVAL_OUTCOME)
    with pytest.raises(liketree.InputError, match="it is an input"):
        tree.render(tmp_path / "trial.csv")


def test_node_ids_above_64_bits_round_trip(tmp_path):
    table = pd.DataFrame({"x": range(75), "y": [4.0**exponent for exponent in range(75)]})
    tree = liketree.fit(
        table, "gaussian", "y", split_on="x", min_leaf=1, max_splits=None, selection="none"
    )
    assert tree.apply(table).max() > 2**64
    assert save_and_load_tree(tree, tmp_path).leaves().equals(tree.leaves())


def test_load_reads_uncorrected_effects_of_format_version_1():
    actual = load_reference_tree(1)
    gbsg = liketree.datasets.load("gbsg").head(150)
    assert actual.leaves().n.tolist() == actual.apply(gbsg).value_counts().sort_index().tolist()
    assert set(actual.effects().correction) == {"none"}
    assert "not corrected for selection bias" in str(actual)

    expected = liketree.fit(
        gbsg,
        outcome=GBSG_OUTCOME,
        treatment="hormon",
        adjust="age",
        split_on="nodes",
        selection="none",
        max_splits=1,
    )
    np.testing.assert_allclose(actual.effects().estimate, expected.effects().plain_estimate)
    corrected_columns = ["estimate", "lower", "upper", "correction"]
    pd.testing.assert_frame_equal(
        actual.effects().drop(columns=corrected_columns),
        expected.effects().drop(columns=corrected_columns),
    )
    pd.testing.assert_frame_equal(actual.curves(), expected.curves())
    pd.testing.assert_frame_equal(
        actual.predict(gbsg, "rmst", times=[900]), expected.predict(gbsg, "rmst", times=[900])
    )


def test_load_reads_cp_table_and_surrogates_of_format_version_2():
    tree = load_reference_tree(2)
    table = load_reference_table("stagec")
    assert tree.leaves().n.tolist() == tree.apply(table).value_counts()[tree.leaves().node].tolist()
    assert tree.risk(table) == (tree.predict(table) != table.pgstat).sum() == 37
    assert tree.cp_table().xerror[1] == pytest.approx(50 / 54)
    assert tree.surrogates().left_if[0] == "gleason <= 5"
    assert tree.plot().axes[1].has_data()


def test_load_reads_assumption_tests_of_format_version_4():
    tree = load_reference_tree(4)
    assert tree.assumptions().statistic[0] == pytest.approx(28.4593814348)
    assert "the root model (smallest p for group)" in str(tree)
    with pytest.raises(liketree.InputError, match="had none when the tree was saved"):
        load_reference_tree(1).assumptions()


def test_load_reads_corrected_effects_of_format_version_5():
    tree = load_reference_tree(5)
    leaf_effect = tree.effects().iloc[-1]
    assert leaf_effect.correction == "conditional"
    assert leaf_effect.estimate == pytest.approx(1.17959761)
    assert "liketree 0.5.0" in tree.methods()


def test_load_reads_labels_and_row_filter_of_format_version_6():
    tree = load_reference_tree(6)
    gbsg = liketree.datasets.load("gbsg")
    assert tree.leaves().rule.tolist() == ["grade in {I, II}", "grade = III"]
    assert "Tumour grade = III" in tree.to_markdown()
    assert "60 for meno other than 1" in tree.methods()
    assert tree.apply(gbsg).tolist() == np.where(gbsg.grade == 3, 3, 2).tolist()
