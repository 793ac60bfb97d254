"""Signals that arrive during a kernel call. A subprocess receives them, because it could crash."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from liketree.numerics import kernel

pytestmark = pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals")

SCRIPT = """
import ctypes, signal, sys
from typing import NamedTuple
import numpy as np
from liketree.numerics import Array, kernel
from liketree.numerics.private_interfaces import register_compilation_callback

raise_signal = getattr(ctypes.CDLL(None), "raise")
raise_signal.argtypes, raise_signal.restype = [ctypes.c_int], ctypes.c_int

class Result(NamedTuple):
    values: Array
    total: float

def return_float(raise_signal, signal_number) -> float:
    raise_signal(signal_number)
    return 3.0

def return_array(raise_signal, signal_number) -> Array:
    raise_signal(signal_number)
    return np.ones(3)

def return_tuple(raise_signal, signal_number) -> tuple[Array, Array]:
    raise_signal(signal_number)
    return np.ones(3), np.ones(3)

def return_named_tuple(raise_signal, signal_number):
    raise_signal(signal_number)
    return Result(np.ones(3), 3.0)

for dispatcher in map(kernel, [return_float, return_array, return_tuple, return_named_tuple]):
    for signal_number in map(int, sys.argv[1:]):
        signal.signal(signal_number, signal.default_int_handler)
        try:
            dispatcher(raise_signal, signal_number)
        except KeyboardInterrupt:
            print("restored", signal.getsignal(signal_number) is signal.default_int_handler)

# A signal during compilation is not deferred, so the second signature is never compiled.
register_compilation_callback(lambda _: signal.raise_signal(signal.SIGINT))
try:
    dispatcher(raise_signal, np.int8(0))
except KeyboardInterrupt:
    print("signatures", len(dispatcher.signatures))
"""


def test_kernel_propagates_signal_handler_exception_for_any_return_type(tmp_path):
    signal_numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGALRM]
    script_path = tmp_path / "script.py"
    script_path.write_text(SCRIPT)
    process = subprocess.run(
        [sys.executable, script_path, *(str(int(number)) for number in signal_numbers)],
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.splitlines() == ["restored True"] * 12 + ["signatures 1"]


@kernel
def double_values(values):
    return 2 * values


def test_kernel_runs_in_thread_that_cannot_install_signal_handlers():
    results = []
    thread = threading.Thread(target=lambda: results.append(double_values(values=np.arange(3))))
    thread.start()
    thread.join()
    assert [result.tolist() for result in results] == [[0, 2, 4]]
