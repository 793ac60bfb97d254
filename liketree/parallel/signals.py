"""Handling of Ctrl-C, which must stop worker threads and leave no partial output behind."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _ThreadState(threading.local):
    cancellation_event: threading.Event | None = None


_thread_state = _ThreadState()


def watch_cancellation_event(event: threading.Event) -> None:
    """Make `raise_if_cancelled` raise in the calling thread once `event` is set."""
    _thread_state.cancellation_event = event


def raise_if_cancelled() -> None:
    """Raise KeyboardInterrupt in a cancelled worker thread, which receives no signals."""
    event = _thread_state.cancellation_event
    if event is not None and event.is_set():
        raise KeyboardInterrupt


def set_default_sigint_action() -> None:
    """Let Ctrl-C terminate the process immediately, even inside compiled code."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def restore_sigint_handler() -> bool:
    """Undo `set_default_sigint_action` so that cleanup can run. Return whether it was in effect."""
    has_default_action = signal.getsignal(signal.SIGINT) is signal.SIG_DFL
    if has_default_action and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return True
    return False


@contextmanager
def enable_keyboard_interrupt() -> Iterator[None]:
    """Return a context in which Ctrl-C raises KeyboardInterrupt."""
    had_default_action = restore_sigint_handler()
    try:
        yield
    finally:
        if had_default_action:
            set_default_sigint_action()


def ignore_sigint() -> None:
    """Ignore Ctrl-C in a worker process, which its parent terminates."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
