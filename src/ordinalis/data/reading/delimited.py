"""Split a CSV or TSV file into cells of text."""

import csv
import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ordinalis.data.reading.sheets import MAX_TITLE_ROWS
from ordinalis.errors import DataError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_HEAD_CHARACTERS = 4_000_000
_SAMPLE_LINES = 60
_NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class DelimitedText:
    """A decoded file, and its first rows."""

    content: bytes  # UTF-8
    delimiter: str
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
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        if uneven:
            table = _with_uneven_rows(table, uneven, delimiter, header)
        # Arrow lets an open quotation swallow the rest of the file, as one cell of the last row.
        spans_lines = any("\n" in column[-1].as_py() for column in table.columns)
        if spans_lines and b'"' not in self.content[self.content.rstrip().rfind(b"\n") :]:
            raise DataError(f"Row {len(table)} opens a quotation mark that is never closed.")
        return table.slice(header + 1)


def read_text(path: Path, encoding: str | None) -> str:
    """Return a file's text, without any byte order mark."""
    if encoding is not None:
        try:
            return path.read_bytes().decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise DataError(f"{encoding!r} is not an encoding, such as 'cp1251'.") from None
    import charset_normalizer

    # Given more than a character to judge, it finds a table of numbers such as -1.5 with a true
    # minus sign to be "messy" in UTF-8, and prefers the garbage that Windows-1252 makes of it.
    decoded = charset_normalizer.from_bytes(
        path.read_bytes(),
        steps=1,
        chunk_size=1,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if decoded is None or "\0" in (text := str(decoded))[:_HEAD_CHARACTERS]:
        raise DataError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8."
        )
    return text


def read_delimited(path: Path, encoding: str | None, delimiter: str | None) -> DelimitedText:
    """Decode a file and find its delimiter."""
    import clevercsv

    if delimiter not in (None, *map(chr, range(1, 128))):
        raise DataError(f"`delimiter` must be one ASCII character; got {delimiter!r}.")
    text = read_text(path, encoding)
    start = text[:_HEAD_CHARACTERS]
    if delimiter is None:
        lines = (line for line in io.StringIO(start, newline=None) if line.strip())
        sample = "".join(islice(lines, _SAMPLE_LINES))
        dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
        if dialect is None and sample:
            raise DataError(
                f"The delimiter of {path.name} is unclear. Save it as comma-separated CSV, or "
                'pass od.read(path, delimiter=";").'
            )
        delimiter = (dialect and dialect.delimiter) or _NO_DELIMITER
    rows = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter)
    return DelimitedText(text.encode(), delimiter, list(islice(rows, MAX_TITLE_ROWS)))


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
