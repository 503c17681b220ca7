"""Advice in its reader's terms: Python's arguments, or the flags of the command that is running."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

# Those of the running command. Not a context variable, which a fit's threads would not inherit.
_flags: Collection[str] = ()


@contextmanager
def in_terms_of(flags: Collection[str]) -> Iterator[None]:
    """Word all advice for a command that has these flags."""
    global _flags
    before, _flags = _flags, flags
    try:
        yield
    finally:
        _flags = before


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def either(name: str, in_python: str, on_command_line: str) -> str:
    """Return the wording that suits the reader, for advice about the argument `name`."""
    return on_command_line if _flag(name) in _flags else in_python


def argument(name: str) -> str:
    """Return "`top_box`", or "--top-box"."""
    return either(name, f"`{name}`", _flag(name))


def spelt(name: str) -> str:
    """Return "top_box", or "--top-box": the argument as the subject of a sentence."""
    return either(name, name, _flag(name))


def setting(name: str, value: str | int) -> str:
    """Return 'link="probit"', or "--link probit"."""
    written = f'"{value}"' if isinstance(value, str) else value
    return either(name, f"{name}={written}", f"{_flag(name)} {value}")


def kind_of_cuts(name: str) -> str:
    """Return "PooledCuts", or "--cuts pooled", given "pooled"."""
    return either("cuts", f"{name.capitalize()}Cuts", f"--cuts {name}")


def whole_table(in_python: str) -> str:
    """Return where to find the rows that a printout leaves out."""
    return either("format", f"in {in_python}", "with --format csv")
