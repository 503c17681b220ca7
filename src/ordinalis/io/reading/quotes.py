"""Stray quotation marks, which make a parser take many rows for one cell."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordinalis.errors import DataError
from ordinalis.io.values import is_blank, number_of

_SAMPLE_ROWS = 1000


def quotes_are_text(text: str, delimiter: str) -> bool:
    """Whether a file of tabs or bars was written without quoting, as many programs write them.

    Some line then has an unpaired mark, although every line is a whole row.
    """
    if delimiter not in "\t|" or '"' not in text:
        return False
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    lines = lines.filter(pc.not_equal(pc.utf8_trim_whitespace(lines), ""))
    cells = pc.count_substring(lines, delimiter).to_numpy()
    below_titles = cells[int(np.argmax(cells > 0)) :]
    unpaired = pc.count_substring(lines, '"').to_numpy() % 2
    return bool(unpaired.any() and (below_titles == below_titles[0]).all())


def refuse_swallowed_rows(table: pa.Table, delimiter: str, header: int) -> None:
    """Stop at a cell whose line breaks divide what look like rows of the table."""
    body = table.slice(header + 1)
    sample = [set(column.to_pylist()) for column in body.slice(0, _SAMPLE_ROWS).columns]
    for place, column in enumerate(body.columns):
        broken = np.flatnonzero(pc.match_substring_regex(column, "[\r\n]").to_numpy())
        if not len(broken):
            continue
        rows = zip(*(each.to_pylist() for each in body.take(broken).columns), strict=True)
        known = _Columns(sample, place)
        for number, row in zip(broken, rows, strict=True):
            lines = [line for line in delimiter.join(row).splitlines() if line.strip()]
            if len(lines) > 1 and all(known.fit(line.split(delimiter)) for line in lines[:2]):
                raise DataError(
                    f"Row {number + header + 2} opens a quotation mark, at {row[place][:30]!r}, "
                    f"which makes {len(lines):,} rows into one. Remove the mark; or write it "
                    "twice, and put the whole cell in quotation marks."
                )


class _Columns:
    """What the columns on either side of a cell usually hold."""

    def __init__(self, sample: list[set[str]], place: int) -> None:
        self.sample, self.place = sample, place
        self.numeric = [
            2 * sum(map(_is_number, values)) > sum(not is_blank(value) for value in values)
            for values in sample
        ]

    def fit(self, cells: Sequence[str]) -> bool:
        """Whether the cells of one line could be a row. The odd cell may hold delimiters."""
        width = len(self.sample)
        if len(cells) < width:
            return False
        beside = {k: cells[k if k < self.place else k - width] for k in range(width)}
        del beside[self.place]
        numbers = [cell for k, cell in beside.items() if self.numeric[k] and not is_blank(cell)]
        if numbers:
            return all(map(_is_number, numbers))
        return any(cell.strip() and cell in self.sample[k] for k, cell in beside.items())


def _is_number(cell: str) -> bool:
    return number_of(cell.strip(' "').replace(",", ".")) is not None
