"""The on-disk cache of compiled code. Each check needs a new process."""

import os
import subprocess
import sys
from pathlib import Path

CALLEE = """
from liketree.numerics import helper

@helper
def get_constant():
    return {}
"""

CALLER = """
import numba
from callee import get_constant
from liketree.numerics import kernel
from liketree.numerics.jit import compile_callback

@kernel
def call_helper() -> int:
    return get_constant()

def ignore_argument(_):
    pass

print(call_helper(), compile_callback(ignore_argument, numba.float64).cache_hits)
"""

READ_ONLY_PREAMBLE = """
import tempfile

def raise_permission_error(*_, **__):
    raise PermissionError

tempfile.TemporaryFile = raise_permission_error  # numba tests each directory with this function
"""


def run_caller(constant, preamble=""):
    """Return the caller's output, and the number of compilation messages that it printed."""
    Path("callee.py").write_text(CALLEE.format(constant))
    if not Path("caller.py").exists():  # a new modification time would invalidate the cache
        Path("caller.py").write_text(preamble + CALLER)
    process = subprocess.run(
        [sys.executable, "-B", "caller.py"],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())},
    )
    return process.stdout.strip(), process.stderr.count("compiling for first use")


def test_cache_is_reused_until_a_callee_in_another_file_changes(working_directory):
    actual = [run_caller(constant) for constant in (1, 1, 2)]
    assert actual == [("1 0", 1), ("1 1", 0), ("2 0", 1)]


def test_cache_is_invalidated_by_a_helper_in_another_package(working_directory):
    Path("package").mkdir()
    Path("caller.py").write_text(CALLER.replace("from callee ", "from package.callee "))
    actual = []
    for constant in (1, 2):
        Path("package/callee.py").write_text(CALLEE.format(constant))
        actual.append(run_caller(0)[0])
    assert actual == ["1 0", "2 0"]


def test_kernel_and_callback_compile_without_a_writable_cache(working_directory):
    assert run_caller(1, READ_ONLY_PREAMBLE) == ("1 0", 1)
    assert not list(working_directory.rglob("*.nbi"))
