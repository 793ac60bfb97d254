"""A new statistic or selector needs one class and one registration."""

import numpy as np
import pytest
from click.testing import CliRunner

import liketree
from factories import SURVIVAL_OUTCOME, make_trial
from liketree import registry
from liketree.cli import main
from liketree.model.statistics.base import SplitStatistic, has_finite_coefficients
from liketree.selection.base import SelectionResult, SubtreeSelector

TABLE = make_trial(prognostic=1.2)
ARGUMENTS = {"outcome": SURVIVAL_OUTCOME, "split_on": ["marker", "sex"], "max_splits": 3}


class SignedCoefficientStatistic(SplitStatistic):
    description = "the signed coefficient"
    quantity = "coef"
    has_p_value = False

    def compute_values(self, refits, divergence):
        return np.where(has_finite_coefficients(refits, divergence), refits.coef[:, 0], np.nan)


class RootOnlySelector(SubtreeSelector):
    def select_subtree(self, builder, resampler):
        tree = builder.grow_tree(resampler.dataset)
        return SelectionResult(tree, frozenset(tree.structure.split_by_node) & {1})

    def format_name(self, config):
        return "keeping the root's split"


@pytest.fixture(autouse=True)
def register_extensions(monkeypatch):
    monkeypatch.setitem(registry.STATISTICS, "signed", f"{__name__}:SignedCoefficientStatistic")
    monkeypatch.setitem(registry.SELECTORS, "root", f"{__name__}:RootOnlySelector")


def test_registered_statistic_ranks_splits_in_fit_scan_and_profile():
    tree = liketree.fit(TABLE, **ARGUMENTS, statistic="signed", selection="none")
    profile = tree.profile("marker")
    np.testing.assert_allclose(profile["signed"].abs(), profile["coef"])
    assert tree.splits()["statistic"][0] == pytest.approx(profile["signed"].max())
    scan = liketree.scan(TABLE, outcome=SURVIVAL_OUTCOME, split_on="marker", statistic="signed")
    assert scan["statistic"][0] == pytest.approx(profile["signed"].max())
    assert "the signed coefficient" in tree.methods()


def test_registered_statistic_is_compared_by_default():
    comparison = liketree.compare(TABLE, **ARGUMENTS, selection="none", holdout=None)
    assert list(comparison.trees) == ["lrt", "wald", "coef", "score", "signed"]


def test_registered_selector_is_applied_described_and_saved(working_directory):
    tree = liketree.fit(TABLE, **ARGUMENTS, selection="root")
    assert tree.splits()["node"].tolist() == [1]
    assert len(tree.splits(grown=True)) == 3
    assert "keeping the root's split" in " ".join(str(tree).split())
    assert "keeping the root's split" in tree.methods()
    tree.save("tree.json")
    assert str(liketree.load("tree.json")) == str(tree)
    for file_name, style in [("report.html", None), ("path.svg", "pruning")]:
        tree.render(file_name, style)
        assert (working_directory / file_name).stat().st_size > 0


def test_registered_names_are_accepted_on_the_command_line(working_directory):
    TABLE.to_csv("trial.csv", index=False)
    command = "fit trial.csv --time time --event event --statistic signed --selection root"
    actual = CliRunner().invoke(main, command)
    assert actual.exit_code == 0
    assert "keeping the root's split" in " ".join(actual.stdout.split())
