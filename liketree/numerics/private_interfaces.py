"""Every use of a private interface of numba or CPython. Check this module when upgrading either.

Each use states its reason and its measured benefit. Times are process CPU times with numba 0.68.1
and Python 3.14 on an AMD EPYC processor without AVX-512.
"""

# The `signal` module's wrappers convert handlers to enums. With them, deferring signals adds
# 6.6 µs to a kernel call instead of 4.1 µs, or 2% to the time of growing a Cox tree on 300 rows.
import _signal
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from numba.core import cgutils, config, event, imputils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.typeconv import Conversion

_DEFERRED_SIGNALS = [
    getattr(_signal, name) for name in ("SIGINT", "SIGTERM", "SIGALRM") if hasattr(signal, name)
]
_CACHE_DIRECTORY_LOCK = threading.RLock()


def call_with_signals_deferred[T](function: Callable[[], T]) -> T:
    """Call `function`, and run the Python handlers of SIGINT, SIGTERM and SIGALRM only afterwards.

    Signals are not deferred while numba holds its compiler lock, which has no public equivalent.
    Otherwise Ctrl-C would wait for the compilation; tests/numerics/test_signal_deferral.py checks
    that it does not.
    """
    if threading.current_thread() is not threading.main_thread():
        return function()
    handlers = {
        signal_number: handler
        for signal_number in _DEFERRED_SIGNALS
        if callable(handler := _signal.getsignal(signal_number))
    }
    pending_signals: list[int] = []
    is_running = True

    def defer_signal(signal_number: int, frame: FrameType | None) -> None:
        if is_running and not global_compiler_lock.is_locked():
            pending_signals.append(signal_number)
        else:
            handlers[signal_number](signal_number, frame)

    try:
        for signal_number in handlers:
            _signal.signal(signal_number, defer_signal)
        return function()
    finally:
        is_running = False
        for signal_number, handler in handlers.items():
            _signal.signal(signal_number, handler)
        for signal_number in pending_signals:
            handlers[signal_number](signal_number, None)


class _SignalDeferringDispatcher(CPUDispatcher):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return call_with_signals_deferred(partial(super().__call__, *arguments, **keywords))


def create_signal_deferring_dispatcher(
    function: Callable[..., Any], cache: bool, **options: Any
) -> Any:
    """Compile `function` as `numba.njit` does, but defer signals during each call from Python.

    numba runs Python code to box a returned array or named tuple, and a signal handler that raises
    in that code causes a SystemError or a crash: tests/numerics/test_signal_deferral.py fails with
    `numba.njit`. A `CPUDispatcher` subclass, unlike a wrapper function, remains callable from
    other kernels.
    """
    dispatcher = _SignalDeferringDispatcher(function, targetoptions=options | {"nopython": True})
    if cache:
        dispatcher.enable_caching()
    return dispatcher


@contextmanager
def override_cache_directory(default_root: str, subdirectory: str) -> Iterator[None]:
    """Cache functions decorated in this context in `subdirectory` of NUMBA_CACHE_DIR, if it is set.

    Otherwise the parent directory is `default_root`. The public `cache=True` has no directory
    argument, and loads stale code after an edit to a callee's file: tests/numerics/test_jit.py
    fails without this override. The cache reduces the first Cox fit from 28 s to 0.9 s.
    """
    with _CACHE_DIRECTORY_LOCK:
        configured_root = config.CACHE_DIR
        config.CACHE_DIR = str(Path(configured_root or default_root) / subdirectory)
        try:
            yield
        finally:
            config.CACHE_DIR = configured_root


def register_compilation_callback(callback: Callable[[Any], None]) -> None:
    """Call `callback(dispatcher)` whenever numba starts to compile a function that is not cached.

    Only `numba.core.event` reports a cache miss before the compilation starts. Without it, the
    first Cox fit would print nothing for 28 s.
    """

    class CompilationListener(event.Listener):
        def on_start(self, compile_event: Any) -> None:
            callback(compile_event.data["dispatcher"])

        def on_end(self, compile_event: Any) -> None:
            pass

    event.register("numba:compile", CompilationListener())


# The rest of this module supports the SIMD types of `lanes`. `numba.extending` exports neither the
# conversion ranks that a new type must return nor the memory layout of arrays. Speedups over scalar
# numba loops, on 4,096 rows or candidates, are 3.6× for `lanes.exp` and 1.3× for `add_gram` (which
# use `emit_element_pointer`), and 3.8× for `LeastSquares.project`'s whitening (`emit_vector_view`).

# Lets a variable start as a scalar and accumulate vectors, as in each of those three loops.
PROMOTION = Conversion.promote


def emit_array_shape(context: Any, builder: Any, array_type: Any, array: Any) -> list[Any]:
    """Emit LLVM IR that reads the length of each axis of `array`."""
    return cgutils.unpack_tuple(
        builder, context.make_array(array_type)(context, builder, array).shape
    )


def emit_element_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, indices: list[Any]
) -> Any:
    """Emit LLVM IR for the address of `array[indices]`, without bounds checks or wraparound."""
    fields = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, fields, indices)


def emit_vector_view(
    context: Any, builder: Any, array_type: Any, array: Any, view_type: Any, item_size: int
) -> Any:
    """Emit LLVM IR for a view of `array` whose last axis is one element of `item_size` bytes."""
    fields = context.make_array(array_type)(context, builder, array)
    view = context.make_array(view_type)(context, builder)
    context.populate_array(
        view,
        data=builder.bitcast(fields.data, context.get_value_type(view_type.dtype).as_pointer()),
        shape=cgutils.unpack_tuple(builder, fields.shape)[:-1],
        strides=cgutils.unpack_tuple(builder, fields.strides)[:-1],
        itemsize=item_size,
        meminfo=fields.meminfo,
    )
    return imputils.impl_ret_borrowed(context, builder, view_type, view._getvalue())
