"""Keyboard interrupts, failed writes and unwritable output paths."""

import errno
import os
import signal
import stat
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

import liketree
from factories import SURVIVAL_OUTCOME, make_trial
from liketree.cli import main
from liketree.parallel.backend import BLOCK_TASK
from liketree.parallel.executor import create_executor

requires_posix = pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals and links")

FIT_COMMAND = "fit trial.csv --time time --event event"
TIMEOUT_SECONDS = 20


@pytest.fixture(autouse=True)
def write_trial_file(working_directory):
    make_trial(row_count=3000).to_csv(working_directory / "trial.csv", index=False)


@pytest.fixture(scope="module")
def tree():
    return liketree.fit(make_trial(), outcome=SURVIVAL_OUTCOME, statistic="wald", selection="none")


@pytest.fixture
def forbid_fit(monkeypatch):
    """Make any call of `liketree.fit` fail the test."""
    monkeypatch.setattr(liketree, "fit", lambda *_, **__: pytest.fail("liketree.fit was called"))


def list_file_names():
    return sorted(path.name for path in Path().iterdir())


def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition still false after {timeout_seconds} s"
        time.sleep(0.1)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@requires_posix
@pytest.mark.usefixtures("tree")  # compiles the kernels before the subprocess needs them
@pytest.mark.parametrize(
    ("command", "child_process_count"),
    [
        (f"{FIT_COMMAND} --selection bootstrap --resamples 100000 --out tree.json", 0),
        ("simulate prognostic --replicates 100000 --out rates.csv", 2),
    ],
    ids=["fit", "simulate"],
)
def test_sigint_terminates_command_and_leaves_no_files_or_workers(command, child_process_count):
    process = psutil.Popen(
        [sys.executable, "-m", "liketree", *command.split(), "--progress", "--n-jobs", "2"],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        try:
            # The progress bar's first "[" shows that the computation has started.
            while process.stderr.read(1) not in (b"[", b""):
                pass
            wait_until(lambda: len(process.children()) >= child_process_count, timeout_seconds=120)
            workers = process.children()
            process.send_signal(signal.SIGINT)
            _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode in (-signal.SIGINT, 130)
    assert b"Traceback" not in stderr
    assert list_file_names() == ["trial.csv"]
    wait_until(lambda: all(map(has_exited, workers)))


@pytest.mark.usefixtures("tree")  # compiles the kernels, which a thread cannot cancel
def test_keyboard_interrupt_cancels_fit_in_worker_thread():
    started_event = threading.Event()
    table = make_trial(row_count=20_000)

    def run_long_fit():
        started_event.set()
        liketree.fit(
            table, outcome=SURVIVAL_OUTCOME, selection="bootstrap", resamples=300, n_jobs=1
        )

    future = Future()

    def run_and_record_exception(should_fit):
        try:
            return should_fit and run_long_fit()
        except KeyboardInterrupt as error:
            future.set_exception(error)

    with pytest.raises(KeyboardInterrupt), create_executor(2, False) as executor:
        executor.map(run_and_record_exception, [False, True], BLOCK_TASK)
        started_event.wait()
        raise KeyboardInterrupt
    assert isinstance(future.exception(timeout=TIMEOUT_SECONDS), KeyboardInterrupt)


@pytest.mark.parametrize(
    ("error", "expected_error_type"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left"), liketree.InputError),
    ],
    ids=["interrupt", "disk_full"],
)
@pytest.mark.parametrize(("method", "file_name"), [("save", "tree.json"), ("render", "tree.svg")])
def test_failed_write_preserves_existing_file_and_leaves_no_temporary_file(
    tree, method, file_name, error, expected_error_type, monkeypatch
):
    def raise_error(_):
        raise error

    Path(file_name).write_text("previous content")
    monkeypatch.setattr(os, "fsync", raise_error)
    with pytest.raises(expected_error_type):
        getattr(tree, method)(file_name)
    assert Path(file_name).read_text() == "previous content"
    assert list_file_names() == sorted([file_name, "trial.csv"])


@requires_posix
def test_save_preserves_permissions_and_symlink_of_replaced_file(tree):
    Path("private.json").touch(0o600)
    link = Path("link.json")
    link.symlink_to("private.json")
    tree.save("link.json")
    assert link.is_symlink()
    assert stat.S_IMODE(link.stat().st_mode) == 0o600
    assert str(liketree.load("private.json")) == str(tree)


@requires_posix
@pytest.mark.usefixtures("forbid_fit")
@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        pytest.param("--out directory.svg", "a directory", id="directory"),
        pytest.param("--out trial.csv/tree.svg", "no directory", id="parent_is_file"),
        pytest.param(f"--out {'long' * 99}.svg", "too long", id="long_name"),
        pytest.param("--out symlink.csv", "it is an input", id="symlink_to_input"),
        pytest.param("--out hardlink.csv", "it is an input", id="hardlink_to_input"),
        pytest.param("--out directory.svg/../trial.csv", "it is an input", id="path_to_input"),
        pytest.param(
            "--labels labels.json --out tree.svg --out labels.json", "it is an input", id="labels"
        ),
    ],
)
def test_cli_rejects_invalid_output_path_before_fitting(options, expected_message):
    Path("directory.svg").mkdir()
    Path("symlink.csv").symlink_to("trial.csv")
    Path("hardlink.csv").hardlink_to("trial.csv")
    Path("labels.json").write_text("{}")
    result = CliRunner().invoke(main, f"{FIT_COMMAND} {options}", catch_exceptions=False)
    assert result.exit_code == 2
    assert expected_message in result.stderr


@pytest.mark.usefixtures("forbid_fit")
def test_cli_rejects_read_only_output_directory_before_fitting(monkeypatch):
    Path("read_only").mkdir()
    open_file = os.open

    # Mode bits do not restrict the root user, so the error is injected.
    def open_unless_read_only(path, *args, **kwargs):
        if Path(path).parent.name == "read_only":
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_file(path, *args, **kwargs)

    monkeypatch.setattr(os, "open", open_unless_read_only)
    command = f"{FIT_COMMAND} --out read_only/tree.svg"
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == 2
    assert "Cannot write" in result.stderr


def test_kernel_compiles_without_writable_cache_directory():
    script = """
        import tempfile, numba, liketree
        from liketree.numerics import kernel

        def raise_permission_error(*_, **__):
            raise PermissionError

        # numba tests each cache directory by creating a temporary file in it.
        tempfile.TemporaryFile = raise_permission_error

        @kernel
        def double_value(value):
            return 2 * value

        print(double_value(21), double_value.stats.cache_path)
    """
    Path("script.py").write_text(textwrap.dedent(script))
    invalid_paths = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], "trial.csv/cache")
    stdout = subprocess.check_output([sys.executable, "script.py"], env=os.environ | invalid_paths)
    assert stdout.split() == [b"42", b"None"]
