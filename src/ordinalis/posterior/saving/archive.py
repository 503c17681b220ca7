"""The container of a saved result: an uncompressed zip of one JSON document and .npy arrays."""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ordinalis import __version__
from ordinalis.errors import DataError
from ordinalis.files import FilePath, as_path, atomic_write
from ordinalis.posterior.saving.migrations import FORMAT_VERSION, migrate
from ordinalis.words import printable

_MANIFEST = "ordinalis.json"
_DTYPES = {np.dtype(name) for name in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()}  # noqa: SIM905


class Unreadable(DataError):
    """A file that is not a saved result, or not one that this version can read."""


def write_archive(path: FilePath, document: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write atomically. The same contents give the same bytes."""
    manifest = {"format": FORMAT_VERSION, "written_by": __version__, **document}
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, default=np.generic.item))
        for name, array in arrays.items():
            if array.dtype not in _DTYPES:
                raise TypeError(f"{name} has type {array.dtype}, which cannot be saved.")
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_archive(path: FilePath) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the document and the arrays. Together they take no more memory than the file."""
    source = as_path(path)
    try:
        stream = source.open("rb")
    except OSError as error:
        raise Unreadable(
            f"Cannot read {str(source)!r}: {error.strerror}. Check the path."
        ) from None
    with stream, explaining_damage(path):
        # The manifest comes first, so its name shows even in a file that was cut short.
        if _MANIFEST.encode() not in stream.read(64):
            raise Unreadable(
                f"{str(source)!r} is not a result saved by Ordinalis. Load a file that save() or "
                "--save wrote; a table of data is read by od.read."
            )
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            require(
                all(member.compress_type == zipfile.ZIP_STORED for member in members)
                and sum(max(m.file_size, m.compress_size) for m in members)
                <= source.stat().st_size,
                "its parts are compressed, or larger than the whole",
            )
            document = json.loads(archive.read(_MANIFEST))
            if expect(document["format"], int) > FORMAT_VERSION:
                raise newer(path, f"format {document['format']}")
            require(document["format"] >= 1, "its format is unknown")
            arrays = {
                member.filename.removesuffix(".npy"): _read_array(archive, member)
                for member in members
                if member.filename != _MANIFEST
            }
        migrate(document, arrays)
        return document, arrays


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    with archive.open(member) as stream:
        require(npy.read_magic(stream) == (1, 0), f"{member.filename} is not an array")
        shape, _, dtype = npy.read_array_header_1_0(stream)
        require(dtype in _DTYPES, f"{member.filename} does not hold numbers")
        size = stream.tell() + math.prod(shape) * dtype.itemsize
        require(size == member.file_size, f"{member.filename} is not the size that it declares")
    # Reading a member to its end verifies its checksum.
    with archive.open(member) as stream:
        return npy.read_array(stream, allow_pickle=False)


def newer(path: FilePath, what: str) -> Unreadable:
    """Return the error for a file that holds `what`, which this version does not know."""
    return Unreadable(
        f"{str(path)!r} was saved by a newer Ordinalis than this one ({__version__}): it holds "
        f"{what}. Upgrade with `pip install --upgrade ordinalis`."
    )


def require(condition: Any, fault: str) -> None:
    """Raise unless `condition` holds; `explaining_damage` puts `fault` in a full message."""
    if not condition:
        raise ValueError(fault)


def expect(value: Any, kind: Any) -> Any:
    """Return a value from the document, if it has this type."""
    require(isinstance(value, kind), f"{value!r:.40} is out of place")
    return value


def texts(values: Any) -> tuple[str, ...]:
    """Return a list of text from the document."""
    return tuple(expect(value, str) for value in expect(values, list))


@contextmanager
def explaining_damage(path: FilePath) -> Iterator[None]:
    """Turn any failure to make sense of a file into one clear error."""
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # zipfile, json and NumPy each fail in many ways on wrong bytes
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        if isinstance(error, zipfile.BadZipFile | EOFError):
            fault = "it is incomplete, or its bytes have changed"
        raise Unreadable(
            f"{str(path)!r} is damaged: {printable(fault[:300])}. Use another copy, or fit again."
        ) from error
