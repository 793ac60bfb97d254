"""Tests that a Dask cluster and a thread pool give the same results as one thread."""

import os
import signal
from pathlib import Path

import joblib
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster, get_worker

import liketree
from factories import run_short_tasks_in_threads
from genotype_factories import (
    GROWTH_ARGUMENTS,
    MODEL_ARGUMENTS,
    GenotypeStudy,
    run_plink,
    use_small_chunks,
)
from liketree.cli import main
from liketree_cox import Cox

STUDY = GenotypeStudy(effect=0.9)
MIN_GENOTYPE_TASK_COUNT = 18


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def bed_path(tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    vcf_path = STUDY.write_vcf(tmp_path / "study.vcf")
    return run_plink("plink1.9", vcf_path, "--make-bed").with_suffix(".bed")


def serialize_tree(tree, directory):
    path = directory / "tree.json"
    tree.save(path)
    return path.read_text()


def count_executed_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def get_worker_pids(client):
    return set(client.run(os.getpid).values())


@pytest.mark.parametrize(
    "arguments",
    [
        {"max_splits": 2, "ancestry_pcs": 2},
        pytest.param({"max_splits": 1, "screen_top": 5}, marks=pytest.mark.slow),
        {"max_splits": 1, "selection": "none", "missing": "surrogate"},
        pytest.param(
            {"max_splits": 2, "selection": "bootstrap", "resamples": 4, "screen_top": 9},
            marks=pytest.mark.slow,
        ),
    ],
    ids=str,
)
def test_cluster_fit_equals_serial_fit_with_genotype_file(arguments, client, bed_path, tmp_path):
    arguments = MODEL_ARGUMENTS | arguments | {"genotypes": bed_path}
    expected = liketree.fit(STUDY.table, **arguments, n_jobs=1)
    initial_task_count = count_executed_tasks(client)
    with joblib.parallel_config(backend="dask"):
        actual = liketree.fit(STUDY.table, **arguments)
    assert count_executed_tasks(client) >= initial_task_count + MIN_GENOTYPE_TASK_COUNT
    assert serialize_tree(actual, tmp_path) == serialize_tree(expected, tmp_path)


@pytest.mark.parametrize(
    "selection", ["permutation", "cv", pytest.param("1se", marks=pytest.mark.slow)]
)
def test_cluster_fit_equals_serial_fit_with_resampling(selection, client, tmp_path):
    table = STUDY.as_columns()
    arguments = MODEL_ARGUMENTS | {"selection": selection, "max_splits": 2}
    expected = liketree.fit(table, **arguments, n_jobs=1)
    initial_task_count = count_executed_tasks(client)
    with joblib.parallel_config(backend="dask"):
        actual = liketree.fit(table, **arguments)
    assert count_executed_tasks(client) >= initial_task_count + 3
    assert serialize_tree(actual, tmp_path) == serialize_tree(expected, tmp_path)


def test_cluster_fit_reads_genotypes_only_in_workers(client, bed_path, monkeypatch):
    pgenlib = pytest.importorskip("pgenlib")
    reader_class = pgenlib.PgenReader
    local_calls = []

    def create_reader(*arguments):
        local_calls.append(arguments)
        return reader_class(*arguments)

    monkeypatch.setattr(pgenlib, "PgenReader", create_reader)
    with joblib.parallel_config(backend="dask"):
        tree = liketree.fit(STUDY.table, **GROWTH_ARGUMENTS | {"max_splits": 1}, genotypes=bed_path)
    assert tree.splits().variable[0] == "v3"
    assert local_calls == []


def test_cluster_fit_equals_serial_fit_when_worker_is_killed(client, bed_path, tmp_path):
    parent_pid = os.getpid()
    sentinel_path = str(tmp_path / "killed")

    class CrashingCox(Cox):
        """A likelihood that kills the first worker to search a node below the root."""

        @liketree.hookimpl
        def sweep(self, outcome, design, groups, shared, weights, strata):
            if os.getpid() != parent_pid and len(design) < 240 and get_worker():
                try:
                    Path(sentinel_path).touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileExistsError:
                    pass
            return Cox.sweep(self, outcome, design, groups, shared, weights, strata)

    initial_pids = get_worker_pids(client)
    arguments = GROWTH_ARGUMENTS | {"genotypes": bed_path}
    expected = liketree.fit(STUDY.table, CrashingCox(), **arguments, n_jobs=1)
    with joblib.parallel_config(backend="dask"):
        actual = liketree.fit(STUDY.table, CrashingCox(), **arguments)
    client.wait_for_workers(2, timeout=60)
    assert len(initial_pids - get_worker_pids(client)) == 1
    assert serialize_tree(actual, tmp_path) == serialize_tree(expected, tmp_path)


def test_scan_command_uses_cluster_at_scheduler_address(client, bed_path, tmp_path):
    table_path = tmp_path / "trial.csv"
    STUDY.table.to_csv(table_path, index=False)
    command = f"scan {table_path} --time time --event event --id id --genotypes {bed_path} --top 3"
    initial_task_count = count_executed_tasks(client)
    expected = CliRunner().invoke(main, command)
    actual = CliRunner().invoke(main, f"{command} --scheduler {client.scheduler.address}")
    assert (actual.exit_code, actual.stdout) == (0, expected.stdout)
    assert count_executed_tasks(client) >= initial_task_count + MIN_GENOTYPE_TASK_COUNT

    # The unknown scheme is rejected before any connection is attempted.
    failure = CliRunner().invoke(main, f"{command} --scheduler nonsense://127.0.0.1:1")
    assert failure.exit_code == 2
    assert failure.stderr.startswith("Error: Cannot reach")


@pytest.mark.parametrize("has_genotype_file", [True, False])
def test_threaded_fit_equals_serial_fit(has_genotype_file, bed_path, tmp_path, monkeypatch):
    run_short_tasks_in_threads(monkeypatch)
    table = STUDY.table if has_genotype_file else STUDY.as_columns()
    arguments = MODEL_ARGUMENTS | ({"genotypes": bed_path} if has_genotype_file else {})
    expected = serialize_tree(liketree.fit(table, **arguments, n_jobs=1), tmp_path)
    for n_jobs in (2, 5):
        actual = liketree.fit(table, **arguments, n_jobs=n_jobs)
        assert serialize_tree(actual, tmp_path) == expected
