"""A path together with the way to read it."""

import os
from dataclasses import dataclass
from typing import Any

from ordinalis.advice import argument
from ordinalis.errors import DataError


@dataclass(frozen=True)
class DataFile:
    """A path that carries its options, so that whatever takes a path as data takes them too."""

    path: str | os.PathLike[str]
    encoding: str | None = None
    sheet: str | int | None = None
    delimiter: str | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def is_path(data: Any) -> bool:
    """Whether the data are a file, and not a table."""
    return isinstance(data, str | os.PathLike)


def with_encoding(data: Any, encoding: str | None) -> Any:
    """Return the data, to be decoded with `encoding` if one is given."""
    if encoding is None:
        return data
    if not is_path(data):
        raise DataError(
            f"{argument('encoding')} applies to a file, but the data are already a table."
        )
    return DataFile(data, encoding)
