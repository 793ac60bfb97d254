"""Atomic file output that never overwrites an input file."""

import os
import secrets
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from liketree.errors import InputError
from liketree.parallel import signals


def validate_output_path(
    path: Path, allowed_suffixes: Collection[str] | None, input_paths: Collection[Path] = ()
) -> None:
    """Check that `path` can be written, before any computation starts.

    Args:
        path: Output file.
        allowed_suffixes: Lowercase extensions including the dot, or None to allow any.
        input_paths: Files that must not be overwritten.

    Raises:
        InputError: `path` has an unsupported extension, is not a regular file, is one of
            `input_paths`, or is not writable.
    """
    if allowed_suffixes is not None and path.suffix.lower() not in allowed_suffixes:
        raise InputError(
            f"Cannot write {path}: its extension must be one of {', '.join(allowed_suffixes)}."
        )
    with _create_temporary_file(path) as (resolved_path, _):
        try:
            # `exists` would hide errors such as a file name that is too long.
            mode = resolved_path.stat().st_mode
        except FileNotFoundError:
            return
        if not stat.S_ISREG(mode):
            raise InputError(
                f"Cannot write {path}: it is a directory or device, not a regular file."
            )
        if any(source.exists() and resolved_path.samefile(source) for source in input_paths):
            raise InputError(f"Cannot write {path}: it is an input file and would be overwritten.")
        if not os.access(resolved_path, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only.")


def write_file_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, preserving permissions and symbolic links."""
    with _create_temporary_file(path) as (resolved_path, temporary_path):
        if resolved_path.exists():
            shutil.copymode(resolved_path, temporary_path)
        with temporary_path.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(resolved_path)


@contextmanager
def _create_temporary_file(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the resolved `path` and an empty file in its directory, which is deleted on exit."""
    resolved_path = path.resolve()
    directory = resolved_path.parent
    # `tempfile` would create the file with mode 0600 instead of applying the umask.
    temporary_path = directory / f".{secrets.token_hex(8)}.partial"
    with signals.enable_keyboard_interrupt():
        try:
            if not directory.is_dir():
                raise InputError(f"Cannot write {path}: there is no directory {directory}.")
            try:
                temporary_path.touch(exist_ok=False)
                yield resolved_path, temporary_path
            finally:
                temporary_path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
