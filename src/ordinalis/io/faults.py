"""Gather the faults of several columns, so that one message names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from ordinalis.errors import DataError

_MOST_SHOWN = 30


class Faults:
    """A block in which each `noted` step may fail. At its end, all the failures are one error."""

    def __init__(self) -> None:
        self.errors: list[DataError] = []

    def __enter__(self) -> "Faults":
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if kind is not None or not self.errors:
            return
        if len(self.errors) == 1:
            raise self.errors[0]
        lines = [f"- {error}" for error in self.errors[:_MOST_SHOWN]]
        if rest := len(self.errors) - len(lines):
            lines.append(f"- And {rest:,} more.")
        raise DataError("\n".join([f"{len(self.errors)} columns cannot be read:", *lines]))

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Keep a step's error for later."""
        try:
            yield
        except DataError as error:
            self.errors.append(error)
