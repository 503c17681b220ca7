"""Compiled kernels on disk, verified before they are loaded.

Numba's own cache goes stale when a callee in another file changes, fails to import where the
package is read-only, and runs whatever machine code it finds. This one lives in the user's cache
folder. It is keyed on the source of a kernel's module, of the functions that it closes over, such
as a link's, and of every module of ours that those draw on. Each file starts with a checksum, and
one that fails it is compiled again and replaced.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys
from numba.extending import is_jitted
from platformdirs import user_cache_dir

from ordinalis.errors import OrdinalisError
from ordinalis.files import atomic_write

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class DiskCache(caching.NullCache):
    """The compiled forms of one function: a file for each signature and processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the stored result of compiling, or None, which makes Numba compile."""
        # Not `context.refresh()`, whose imports serve only to compile, and take 0.3 s.
        rtsys.initialize(context)
        path = self._path(signature, context.codegen())
        stored = b""
        with suppress(OSError):
            stored = path.read_bytes()
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            _announce_compiling()
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store a result. With nowhere to write, each process compiles for itself."""
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        path, payload = self._path(signature, result.codegen), serialize.dumps(result._reduce())
        with suppress(OSError, OrdinalisError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as stream:
                stream.write(_checksum(path, payload) + payload)

    def _path(self, signature: Any, codegen: Any) -> Path:
        # Not found in __init__, when the kernel's module has not finished importing.
        module, digest = self.function.__module__, _source_digest(_modules_of(self.function))
        root = os.environ.get("ORDINALIS_CACHE") or os.environ.get("NUMBA_CACHE_DIR")
        folder = Path(root or user_cache_dir("ordinalis"), f"{module}-{digest}")
        key = repr((self.function.__qualname__, signature, codegen.magic_tuple()))
        return folder.expanduser() / f"{self.function.__name__}-{_short_hash(key.encode())}.kernel"


def _checksum(path: Path, payload: bytes) -> bytes:
    # The name counts too, so that a sound file in another's place fails.
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _modules_of(function: Callable[..., Any]) -> frozenset[str]:
    """Return the modules of a function and of the compiled functions that it closes over."""
    captured = (cell.cell_contents for cell in function.__closure__ or ())
    callees = (_modules_of(value.py_func) for value in captured if is_jitted(value))
    return frozenset({function.__module__}.union(*callees))


@cache
def _source_digest(modules: frozenset[str]) -> str:
    """Return a hash of the compiler's version, and the source of modules and all they use."""
    # No compiled code comes from what this module imports, so the search stops here.
    seen, waiting = {__name__}, list(modules)
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        for value in vars(sys.modules[name]).values():
            origin = getattr(value, "__module__", None) or getattr(value, "__name__", None)
            if isinstance(origin, str) and origin.startswith("ordinalis."):
                waiting.append(origin)
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(seen))
    versions = f"{numba.__version__} {llvmlite.__version__} {sys.implementation.cache_tag}"
    return _short_hash(versions.encode() + b"".join(sources))


@cache
def _announce_compiling() -> None:
    print(
        "ordinalis: compiling the kernels that this needs. It takes up to half a minute, once.",
        file=sys.stderr,
    )


def has_compiled() -> bool:
    """Return whether this process has missed the cache."""
    return _announce_compiling.cache_info().currsize > 0
