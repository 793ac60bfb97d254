"""A plugin with only `fit` is refitted in worker processes, which changes no result."""

import os
import threading
import time

import pytest
from tqdm import tqdm

import liketree
from factories import SURVIVAL_OUTCOME, make_trial
from liketree.parallel import executor

TABLE = make_trial(prognostic=1)
ARGUMENTS = {"outcome": SURVIVAL_OUTCOME, "split_on": ["marker", "age"], "max_splits": 3}


def create_recording_plugin(directory, worker_error=None, delay_s=0.1):
    """Return a plugin that workers cannot import, as if it had been defined in a notebook.

    It records each process that fits, and is slow in this one until a worker has started.
    """
    parent_pid = os.getpid()

    class RecordingCox:
        name, outcome = "recorded", ("time", "event")
        fit_count = 0

        @liketree.hookimpl
        def fit(self, outcome, design):
            from liketree_cox import Cox

            (directory / str(os.getpid())).touch()
            self.fit_count += 1
            if os.getpid() != parent_pid:
                if worker_error and design[:, -1].sum() % 7 == 0:
                    raise worker_error
            elif len(list(directory.iterdir())) == 1 and self.fit_count < 250:
                time.sleep(delay_s if self.fit_count > 35 else min(delay_s, 0.01))
            return Cox().fit(outcome, design)

    return RecordingCox()


def test_fit_in_processes_gives_the_serial_tree_and_shows_progress(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(executor, "tqdm", lambda **settings: tqdm(**settings | {"delay": 0}))
    serial_plugin = create_recording_plugin(tmp_path, delay_s=0)
    expected = liketree.fit(TABLE, serial_plugin, **ARGUMENTS, n_jobs=1)
    assert len(list(tmp_path.iterdir())) == 1
    plugin = create_recording_plugin(tmp_path)
    actual = liketree.fit(TABLE, plugin, **ARGUMENTS, n_jobs=2, progress=True)
    assert len(list(tmp_path.iterdir())) > 1
    assert actual.splits(grown=True).equals(expected.splits(grown=True))
    assert "Refitting candidates" in capsys.readouterr().err


def test_numerical_failure_in_a_worker_is_counted(tmp_path):
    plugin = create_recording_plugin(tmp_path, ValueError)
    assert "Skipped" in str(liketree.fit(TABLE, plugin, **ARGUMENTS, n_jobs=2))


def test_other_exception_in_a_worker_raises_plugin_error(tmp_path):
    with pytest.raises(liketree.PluginError, match="'recorded' failed in `fit` with KeyError"):
        liketree.fit(TABLE, create_recording_plugin(tmp_path, KeyError), **ARGUMENTS, n_jobs=2)


def test_unpicklable_plugin_runs_in_the_calling_process_with_a_warning(tmp_path):
    plugin = create_recording_plugin(tmp_path, delay_s=0.01)
    plugin.lock = threading.Lock()
    with pytest.warns(liketree.DataNotice, match="Using one core"):
        tree = liketree.fit(TABLE, plugin, **ARGUMENTS, n_jobs=2)
    assert tree.splits().variable[0] == "marker"
