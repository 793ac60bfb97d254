"""Inference runs in `fit`, or in one later step, and never changes what a report shows."""

import pytest

import liketree
from factories import SURVIVAL_OUTCOME, make_trial
from liketree.parallel import executor
from liketree.sklearn import LikelihoodTreeSurvival
from liketree_cox import Cox

TABLE = make_trial(row_count=600, interaction=1.2)
ARGUMENTS = {"outcome": SURVIVAL_OUTCOME, "treatment": "arm", "adjust": "age", "max_splits": 3}


class CountingCox(Cox):
    """Counts the calls of the hooks through which every model is fitted and searched."""

    fit_count = sweep_count = 0

    @liketree.hookimpl
    def fit(self, outcome, design, weights, strata):
        self.fit_count += 1
        return super().fit(outcome, design, weights, strata)

    @liketree.hookimpl
    def sweep(self, outcome, design, groups, shared, weights, strata):
        self.sweep_count += 1
        return super().sweep(outcome, design, groups, shared, weights, strata)


def create_reports(tree):
    return [str(tree), tree.effects().to_csv(), tree.to_markdown(), tree.methods()]


@pytest.mark.parametrize(
    "selector_arguments",
    [{}, {"selection": "cv"}, {"selection": "test"}, {"selection": "bootstrap", "resamples": 5}],
)
def test_reports_fit_no_model_after_selection_by_evidence(selector_arguments):
    plugin = CountingCox()
    tree = liketree.fit(TABLE, plugin, **ARGUMENTS, **selector_arguments)
    assert len(tree.splits()) > 0
    trees = [tree, tree.prune(alpha=0)]
    plugin.fit_count = plugin.sweep_count = 0
    for reported_tree in trees:
        create_reports(reported_tree)
    assert (plugin.fit_count, plugin.sweep_count) == (0, 0)


def test_deferred_inference_runs_once_and_only_for_corrected_effects():
    plugin = CountingCox()
    tree = liketree.fit(TABLE, plugin, **ARGUMENTS, selection="none")
    plugin.sweep_count = 0
    tree.splits(), tree.leaves(), tree.curves(), tree.predict(TABLE), tree.rules()
    assert plugin.sweep_count == 0
    assert set(tree.effects()["correction"]) == {"none", "conditional"}
    assert plugin.sweep_count > 0
    plugin.fit_count = plugin.sweep_count = 0
    create_reports(tree)
    assert (plugin.fit_count, plugin.sweep_count) == (0, 0)


@pytest.mark.parametrize(("n_jobs", "expected_thread_counts"), [(1, []), (3, [3])])
def test_deferred_inference_uses_the_n_jobs_of_fit(n_jobs, expected_thread_counts, monkeypatch):
    tree = liketree.fit(TABLE, **ARGUMENTS, selection="none", n_jobs=n_jobs)
    thread_counts, create_backend = [], executor.ThreadBackend

    def record_thread_count(thread_count):
        thread_counts.append(thread_count)
        return create_backend(thread_count)

    monkeypatch.setattr(executor, "ThreadBackend", record_thread_count)
    tree.effects()
    assert thread_counts == expected_thread_counts


def test_saved_file_does_not_depend_on_earlier_calls(working_directory):
    liketree.fit(TABLE, **ARGUMENTS).save("expected.json")
    tree = liketree.fit(TABLE, **ARGUMENTS)
    create_reports(tree.prune(alpha=0))
    tree.save("actual.json")
    actual, expected = (working_directory / f"{name}.json" for name in ("actual", "expected"))
    assert actual.read_bytes() == expected.read_bytes()


def test_compare_uses_the_fold_column_whichever_selector_comes_first():
    table = TABLE.assign(fold=TABLE.index % 3)
    expected = liketree.fit(table, **ARGUMENTS, selection="cv", folds="fold").pruning_path()
    for selections in (["none", "cv"], ["cv", "none"]):
        comparison = liketree.compare(
            table, **ARGUMENTS, selections=selections, folds="fold", holdout=None
        )
        assert comparison.trees["cv"].pruning_path().equals(expected)


def test_estimator_defers_inference_and_reports_the_same_effects():
    plugin = CountingCox()
    features, outcome = TABLE.drop(columns=["time", "event"]), TABLE[["time", "event"]]
    estimator = LikelihoodTreeSurvival(plugin, treatment="arm", adjust="age", max_splits=3)
    estimator.fit(features, outcome)
    plugin.sweep_count = 0
    actual = estimator.tree_.effects()
    assert plugin.sweep_count > 0
    assert actual.equals(liketree.fit(TABLE, CountingCox(), **ARGUMENTS).effects())
