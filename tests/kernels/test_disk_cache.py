import os
import subprocess
import sys

import numpy as np
import pytest

from ordinalis.engine import disk_cache
from ordinalis.engine.compiler import compiled


def start_python(cache):
    code = "from ordinalis.engine.functions import exp; print(float(exp.of(0.0)))"
    environment = os.environ | {"ORDINALIS_CACHE": str(cache)}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=environment, **streams)


def test_two_first_runs_share_a_cache_and_a_third_compiles_nothing(tmp_path):
    first = [run.communicate() for run in [start_python(tmp_path), start_python(tmp_path)]]
    assert [out for out, _ in first] == ["1.0\n"] * 2
    assert any("compiling" in notes for _, notes in first)
    assert start_python(tmp_path).communicate() == ("1.0\n", "")


def test_a_kernel_is_compiled_again_when_a_function_that_it_closes_over_changes(tmp_path):
    """As the kernels of a family close over a link, whose module they never import."""
    (tmp_path / "outer.py").write_text(
        "from ordinalis.engine.compiler import compiled\n"
        "def kernel(callee):\n    def call(): return callee()\n    return compiled(call)\n"
    )
    command = [sys.executable, "-Bc", "import outer, link; print(outer.kernel(link.value)())"]
    environment = os.environ | {"ORDINALIS_CACHE": str(tmp_path / "cache")}
    for value in (1, 2):
        (tmp_path / "link.py").write_text(
            f"from ordinalis.engine.compiler import inner\nvalue = inner(lambda: {value})\n"
        )
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == value


def double(x):
    return 2 * x


def was_loaded(argument=3):
    """Call `double` as a new process would, and return whether it came from the cache."""
    kernel = compiled(double)
    assert kernel(argument) == 2 * argument
    return bool(kernel.stats.cache_hits)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORDINALIS_CACHE", str(tmp_path))
    monkeypatch.setattr(disk_cache, "_announce_compiling", lambda: None)
    return tmp_path


def flip(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "noise": lambda content: np.random.default_rng(0).bytes(len(content)),
    "a bit of the checksum": lambda content: flip(content, 3),
    "a bit of the code": lambda content: flip(content, len(content) // 4),
    "longer": lambda content: content + b"\n",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_replaced(cache, damage):
    assert not was_loaded()
    (file,) = cache.glob("*/*")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [was_loaded(), was_loaded()] == [False, True]


def test_a_sound_file_in_the_place_of_another_is_not_loaded(cache):
    assert [was_loaded(3), was_loaded(0.25)] == [False, False]
    first, second = cache.glob("*/*")
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert [was_loaded(3), was_loaded(0.25)] == [False, False]


def test_kernels_run_where_no_cache_can_be_written(cache, monkeypatch):
    (cache / "file").touch()
    monkeypatch.setenv("ORDINALIS_CACHE", str(cache / "file" / "cache"))
    assert [was_loaded(), was_loaded()] == [False, False]
