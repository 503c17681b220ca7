"""Split a CSV or TSV file into cells of text."""

import csv
import io
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ordinalis.errors import DataError
from ordinalis.io.reading.quotes import quotes_are_text, refuse_swallowed_rows
from ordinalis.io.reading.sheets import MAX_TITLE_ROWS

_HEAD_CHARACTERS = 4_000_000
_SAMPLE_LINES = 60
_NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class DelimitedText:
    """A decoded file, and its first rows."""

    content: bytes  # UTF-8
    delimiter: str
    is_quoted: bool  # False where quotation marks are only text
    head: list[list[str]]

    def cells(self, header: int) -> pa.Table:
        """Return every row below the header, empty ones included, as wide as the header."""
        width = len(self.head[header])
        # A lone name has no delimiter, so a comma below it is part of a value.
        delimiter = self.delimiter if width > 1 else _NO_DELIMITER
        uneven: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            uneven[row.number - 1] = row.text
            return "skip"

        names = [str(k) for k in range(width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(self.content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=self.is_quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        if uneven:
            table = _with_uneven_rows(table, uneven, delimiter, header)
        if not self.is_quoted:
            whole = r'^"([^"]*)"$'  # a pair around a cell is still no part of its text
            columns = [pc.replace_substring_regex(each, whole, r"\1") for each in table.columns]
            return pa.table(columns, names).slice(header + 1)
        # Arrow lets an open quotation swallow the rest of the file, as one cell of the last row.
        spans_lines = any("\n" in column[-1].as_py() for column in table.columns)
        if spans_lines and b'"' not in self.content[self.content.rstrip().rfind(b"\n") :]:
            raise DataError(f"Row {len(table)} opens a quotation mark that is never closed.")
        if b'"' in self.content and _line_count(self.content) > len(table):
            refuse_swallowed_rows(table, delimiter, header)
        return table.slice(header + 1)


def _line_count(content: bytes) -> int:
    return max(content.count(b"\n"), content.count(b"\r")) + (content[-1] not in b"\r\n")


def read_delimited(text: str, name: str, delimiter: str | None) -> DelimitedText:
    """Find the delimiter of a file's text."""
    if delimiter not in (None, *map(chr, range(1, 128))):
        raise DataError(f"`delimiter` must be one ASCII character; got {delimiter!r}.")
    start = text[:_HEAD_CHARACTERS]
    if delimiter is None:
        lines = (line for line in io.StringIO(start, newline=None) if line.strip())
        delimiter = _delimiter_of("".join(islice(lines, _SAMPLE_LINES)), name)
    is_quoted = not quotes_are_text(text, delimiter)
    if is_quoted:
        rows: Any = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter)
    else:
        lines = (line.rstrip("\n") for line in io.StringIO(start, newline=None))
        rows = ([cell.strip('"') for cell in line.split(delimiter)] for line in lines)
    return DelimitedText(text.encode(), delimiter, is_quoted, list(islice(rows, MAX_TITLE_ROWS)))


def _delimiter_of(sample: str, name: str) -> str:
    candidates = [mark for mark in ",;\t|" if mark in sample]
    if len(candidates) < 2:  # nothing to choose, and the detector takes 0.15 s to import
        return "".join(candidates) or _NO_DELIMITER
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    if dialect is None:
        raise DataError(
            f"The delimiter of {name} is unclear. Save it as comma-separated CSV, or "
            'pass od.read(path, delimiter=";").'
        )
    return dialect.delimiter or _NO_DELIMITER


def _with_uneven_rows(
    table: pa.Table, uneven: dict[int, str], delimiter: str, header: int
) -> pa.Table:
    """Put back the rows that were shorter than the header, or longer by empty cells."""
    width = table.num_columns
    rows = []
    for place, text in uneven.items():
        row = next(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), [])
        if place > header and any(cell.strip() for cell in row[width:]):
            raise DataError(
                f"Row {place + 1} has {len(row)} cells, but the header has {width}. Put quotation "
                f"marks around any value that holds {delimiter!r}, or name every column."
            )
        rows.append((row + [""] * width)[:width])
    mended = pa.table([list(column) for column in zip(*rows, strict=True)], table.column_names)
    was_uneven = np.zeros(len(table) + len(rows), dtype=bool)
    was_uneven[list(uneven)] = True
    order = np.where(was_uneven, len(table) + np.cumsum(was_uneven), np.cumsum(~was_uneven)) - 1
    return pa.concat_tables([table, mended]).take(order)
