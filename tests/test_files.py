import os
import signal
import stat
import subprocess
import sys

import pytest

from ordinalis.errors import OrdinalisError
from ordinalis.files import atomic_write

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(params=["unnamed", "named"])
def kind_of_partial_file(request, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


def write(path, content=b"new"):
    with atomic_write(path) as stream:
        stream.write(content)


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), OrdinalisError)],
)
@pytest.mark.usefixtures("kind_of_partial_file")
def test_a_failure_leaves_only_the_earlier_file(tmp_path, failure, raised):
    write(tmp_path / "old", b"old")
    for name in ("old", "new"):
        with pytest.raises(raised), atomic_write(tmp_path / name) as stream:
            stream.write(b"half")
            raise failure
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"old": b"old"}


def test_unusable_paths_are_explained(tmp_path):
    with pytest.raises(OrdinalisError, match=r"absent.*Create its folder"):
        write(tmp_path / "absent" / "file")
    with pytest.raises(OrdinalisError, match="Choose another path"):
        write(tmp_path)
    with pytest.raises(OrdinalisError, match="path of a file, not None"):
        write(None)


@posix
@pytest.mark.usefixtures("kind_of_partial_file")
def test_permissions_are_ordinary_and_kept(tmp_path):
    plain, ours = tmp_path / "plain", tmp_path / "ours"
    plain.touch()
    write(ours)
    assert ours.stat().st_mode == plain.stat().st_mode
    ours.chmod(0o600)
    write(ours)
    assert stat.S_IMODE(ours.stat().st_mode) == 0o600


@posix
def test_links_and_pipes_are_written_through(tmp_path):
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to(tmp_path / "real")
    write(link)
    assert link.is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe)
    assert os.read(reader, 10) == b"new"
    os.close(reader)


INTERRUPTED_WRITE = """
import os, signal, sys, threading, time
from ordinalis.files import atomic_write

path, name, way = sys.argv[1:]
if way == "named":  # as on macOS, or on a network drive
    vars(os).pop("O_TMPFILE", None)

def write():
    with atomic_write(path) as stream:
        stream.write(b"half")
        stream.flush()
        os.kill(os.getpid(), getattr(signal, name))
        time.sleep(30)

threading.Thread(target=write).start() if way == "thread" else write()
"""


def has_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        return False
    return True


@posix
@pytest.mark.parametrize(
    ("name", "way"),
    [
        *(("SIGTERM", way) for way in ("plain", "named", "thread")),
        ("SIGHUP", "named"),
        ("SIGKILL", "plain"),
    ],
)
def test_a_signal_during_a_write_ends_the_process_and_leaves_the_earlier_file(tmp_path, name, way):
    if (way == "thread" or name == "SIGKILL") and not has_unnamed_files(tmp_path):
        pytest.skip("needs a file system with unnamed files")
    if signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
        pytest.skip("the signal is ignored here, as under nohup")
    write(tmp_path / "old", b"old")
    run = subprocess.run([sys.executable, "-c", INTERRUPTED_WRITE, tmp_path / "old", name, way])
    assert run.returncode == -getattr(signal, name)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"old": b"old"}


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, lambda *_: None])
def test_a_write_leaves_signal_handlers_as_they_were(tmp_path, handler):
    earlier = signal.signal(signal.SIGTERM, handler)
    try:
        with atomic_write(tmp_path / "file"):
            assert handler == signal.SIG_DFL or signal.getsignal(signal.SIGTERM) == handler
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, earlier)
