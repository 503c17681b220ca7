"""Headings, tables and numbers as plain text. Users' text passes through `printable`."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeVar

from ordinalis.words import printable

Item = TypeVar("Item")

_MOST_ROWS = 25  # of one variable; a longer one shows only its ends
_END_ROWS = 6
_LONGEST_NAME = 60


def format_sections(sections: dict[str, list[str]]) -> str:
    """Set each heading beside its lines, leaving out those with none."""
    width = max(map(len, sections)) + 2
    return "\n".join(
        f"{'' if number else heading:<{width}}{printable(line)}"
        for heading, lines in sections.items()
        for number, line in enumerate(lines)
    )


def abridged_rows(
    items: Sequence[Item], row: Callable[[Item], list[str]], rest: str
) -> list[list[str]]:
    """Return a row for each item, or for the ends of many. `rest` says where the others are."""
    if len(items) <= _MOST_ROWS:
        return list(map(row, items))
    gap = [f"... {len(items) - 2 * _END_ROWS:,} more of {rest}"]
    return [*map(row, items[:_END_ROWS]), gap, *map(row, items[-_END_ROWS:])]


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Align a first column of names, and others of numbers. A row of one cell spans the table."""
    names, *numbers = zip(*(row for row in rows if len(row) > 1), strict=True)
    names = tuple(_shortened(printable(name)) for name in (header[0], *names))
    width = max(map(display_width, names))
    columns = [[name + " " * (width - display_width(name)) for name in names]]
    for title, column in zip(header[1:], numbers, strict=True):
        columns.append(_aligned(title, column))
    lines = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    return "\n".join(next(lines) if len(row) > 1 else printable(row[0]) for row in (header, *rows))


def format_number(value: float, sd: float) -> str:
    """Write `value` as finely as the second significant digit of its `sd`."""
    if not (math.isfinite(value) and 0 < sd < math.inf):
        return f"{value:.6g}"
    place = math.floor(math.log10(sd)) - 1
    if -6 <= place <= 4:
        # Common scales share two decimals, which keeps a table easy to scan.
        return f"{value:z.{max(-place, 2 if place < 0 else 0)}f}"
    leading = math.floor(math.log10(abs(value))) if value else place
    return f"{value:.{min(max(leading - place, 1), 15)}e}"


def _aligned(title: str, cells: Sequence[str]) -> list[str]:
    """Line up the decimal points, under a title."""
    fractions = [len(cell) - cell.index(".") if "." in cell else 0 for cell in cells]
    longest = max(fractions)
    padded = [
        cell if cell.isalpha() else cell + " " * (longest - fraction)
        for cell, fraction in zip(cells, fractions, strict=True)
    ]
    width = max(map(len, [title, *padded]))
    return [cell.rjust(width) for cell in (title, *padded)]


def display_width(text: str) -> int:
    """Return how many terminal columns `text` takes."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


def _shortened(name: str) -> str:
    keep = _LONGEST_NAME // 2 - 1
    return name if len(name) <= _LONGEST_NAME else f"{name[:keep]}...{name[1 - keep :]}"
