"""The text of a file, which may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ordinalis.advice import argument
from ordinalis.errors import DataError
from ordinalis.io.values import listing

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def _name_one() -> str:
    return f"name its {argument('encoding')}, such as cp1251 or shift_jis"


class Text(NamedTuple):
    content: str  # without any byte order mark
    notes: list[str]  # which encoding was assumed, unless it is Unicode


def format_suffix(path: Path) -> str:
    """Return the suffix that gives a file's format: ".csv" for "a.CSV.gz"."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            return Path(_only_member(archive, path)).suffix.lower()
    return Path(path.stem if is_compressed(path) else path).suffix.lower()


def is_compressed(path: Path) -> bool:
    """Whether a file's suffix is that of an archive."""
    return path.suffix.lower() in _DECOMPRESS


def read_text(path: Path, encoding: str | None) -> Text:
    """Return a file's text."""
    try:
        content = _DECOMPRESS.get(path.suffix.lower(), Path.read_bytes)(path)
    except (EOFError, zlib.error, lzma.LZMAError, RuntimeError) as error:
        raise DataError(f"{path.name} cannot be unpacked: {error}") from error
    if encoding is not None:
        try:
            return Text(content.decode(encoding).removeprefix("\ufeff"), [])
        except (LookupError, TypeError):
            raise DataError(f"{encoding!r} is not an encoding, such as 'cp1251'.") from None
    import charset_normalizer

    # Given more than a character to judge, it finds a table of numbers such as -1.5 with a true
    # minus sign to be "messy" in UTF-8, and prefers the garbage that Windows-1252 makes of it.
    decoded = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise DataError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, "
            f"or {_name_one()}."
        )
    note = (
        f"{path.name} is not Unicode, so the encoding Windows-1252 (cp1252) was assumed. If its "
        f"letters look wrong, {_name_one()}."
    )
    return Text(text, [note] if decoded.encoding == "cp1252" else [])


def _only_member(archive: zipfile.ZipFile, path: Path) -> str:
    # macOS adds a folder of its own to every archive.
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
    if len(names) != 1:
        raise DataError(
            f"{path.name} must hold one file, but holds {listing(names) or 'nothing'}. Unpack it, "
            "and name the file to read."
        )
    return names[0]


def _unzip(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        return archive.read(_only_member(archive, path))


_DECOMPRESS: dict[str, Callable[[Path], bytes]] = {
    ".gz": lambda path: gzip.decompress(path.read_bytes()),
    ".bz2": lambda path: bz2.BZ2File(io.BytesIO(path.read_bytes())).read(),
    ".xz": lambda path: lzma.decompress(path.read_bytes()),
    ".zst": lambda path: pa.input_stream(pa.py_buffer(path.read_bytes()), "zstd").read(),
    ".zip": _unzip,
}
