"""Writing a file whole or not at all."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import BinaryIO

from ordinalis.errors import OrdinalisError

FilePath = str | os.PathLike[str]

# Sent by `kill`, job schedulers and a closing terminal. Python's `finally` blocks never see them.
_FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_OPEN_FILES = "/proc/self/fd"  # where Linux lets a file with no name be given one
_partial_files: set[Path] = set()


def as_path(path: FilePath) -> Path:
    """Return `path` with any leading ~ expanded, or raise if it is not a path."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise OrdinalisError(f"Expected the path of a file, not {path!r:.80}.")
    return Path(os.path.expanduser(path))


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block succeeds.

    A link is followed, an earlier file keeps its permissions, and an `OSError` becomes an
    `OrdinalisError`. A pipe or a device is written directly, since it must not be replaced.
    """
    target = as_path(path)
    try:
        if target.exists() and not target.is_file():
            with target.open("wb") as stream:
                yield stream
        else:
            yield from _replace(Path(os.path.realpath(target)))
    except OSError as error:
        remedy = "Choose another path." if target.parent.is_dir() else "Create its folder first."
        cause = error.strerror or error
        raise OrdinalisError(f"Cannot write {str(target)!r}: {cause}. {remedy}") from error


def _replace(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    # Not `tempfile`, whose files only their owner may read.
    partial = target.with_name(f".ordinalis-{os.urandom(8).hex()}.partial")
    with _removed_at_the_end(partial):
        unnamed = _open_unnamed(target.parent)
        with unnamed or partial.open("xb") as stream:
            # There may be no earlier file, and some file systems have no permissions.
            with suppress(OSError):
                shutil.copymode(target, f"{_OPEN_FILES}/{stream.fileno()}" if unnamed else partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if unnamed:
                _give_name(stream, partial)
        partial.replace(target)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """Return a file that vanishes however the process dies, if the file system has such files."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _give_name(unnamed: BinaryIO, path: Path) -> None:
    # Python follows the link in /proc only when it is given a folder's descriptor.
    folder = os.open(_OPEN_FILES, os.O_RDONLY)
    try:
        os.link(str(unnamed.fileno()), path, src_dir_fd=folder)
    finally:
        os.close(folder)


@contextmanager
def _removed_at_the_end(partial: Path) -> Iterator[None]:
    """Remove a file when the block ends, or when a signal ends the process first.

    A program's own handlers are left alone. Only the main thread may set one.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handled = [n for n in _FATAL_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    _partial_files.add(partial)
    try:
        for number in handled:
            signal.signal(number, _clean_up_and_die)
        yield
    finally:
        with suppress(OSError):
            partial.unlink()
        _partial_files.discard(partial)
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _clean_up_and_die(number: int, _: FrameType | None) -> None:
    for partial in list(_partial_files):
        with suppress(OSError):
            partial.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    raise SystemExit(128 + number)  # the first process of a container survives its own signal
