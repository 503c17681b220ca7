"""Excel workbooks: their cells, merged ranges, and formulas that were never computed."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ordinalis.advice import either
from ordinalis.arrays import Bools
from ordinalis.errors import DataError
from ordinalis.io.reading.optional import optional_reader
from ordinalis.io.reading.sheets import MAX_TITLE_ROWS, Header, find_header
from ordinalis.io.values import listing, text_of

# openpyxl's streaming reader skips both of these, and its other reader needs far more memory.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(rb'<(?:\w+:)?c r="([A-Z]+\d+)"([^>]*)>\s*<(?:\w+:)?f[ >/]')


@dataclass(frozen=True)
class Sheet:
    """The cells of a sheet. Rows and columns count from 0."""

    rows: list[list[str]]  # even rows of text
    is_number: Bools  # (rows, columns): the cells that are stored as numbers
    merged: list[tuple[int, int, int]]  # column, first row, and the row past the last
    uncomputed: list[tuple[int, int]]  # row and column of each formula without a stored value

    def filled(self, start: int, stop: int) -> tuple[list[list[str]], Bools]:
        """Return some rows, with each merged cell that starts among them in all of its rows."""
        rows, is_number = [list(row) for row in self.rows[start:stop]], self.is_number.copy()
        for column, first, past in self.merged:
            for row in range(first + 1, min(past, start + len(rows))) if first >= start else ():
                rows[row - start][column] = self.rows[first][column]
                is_number[row, column] = is_number[first, column]
        return rows, is_number[start:stop]

    def table(self, header: Header, places: list[int]) -> pd.DataFrame:
        """Return some columns of the table below a header."""
        rows, is_number = self.filled(header.row + 1, len(self.rows))
        width = len(header.names)
        cells = {str(k): pa.array([row[k] for row in rows], pa.string()) for k in range(width)}
        table = header.table(pa.table(cells), places, ".", is_number)
        for row, column in reversed(self.uncomputed):
            if row > header.row and column < width:
                table.attrs["faults"][header.names[column]] = (
                    f"formulas with no stored values (row {row + 1}): the program that wrote the "
                    "workbook did not compute them. Open it in a spreadsheet, and save it again."
                )
        return table


def find_sheet(file: Path, wanted: Sequence[str], sheet: str | int | None) -> tuple[Sheet, Header]:
    """Return the one sheet that holds the wanted columns, or the columns of the largest sheet."""
    sheets = _read_sheets(file, sheet)
    found = {
        name: find_header(each.filled(0, MAX_TITLE_ROWS)[0], wanted)
        for name, each in sheets.items()
    }
    headers = {name: header for name, header in found.items() if header}
    if not headers:
        formulas = any(each.uncomputed for each in sheets.values())
        cause = ": its formulas have no stored values. Open it in a spreadsheet, and save it again"
        raise DataError(f"{file.name} is empty{cause if formulas else ''}.")
    largest = max(headers, key=lambda name: sheets[name].is_number.size)
    marks = wanted or headers[largest].names
    fitting = [name for name, header in headers.items() if header.holds(marks)] or [largest]
    if len(fitting) > 1:
        choice = either("sheet", f"od.read(path, sheet={fitting[0]!r})", f"--sheet {fitting[0]!r}")
        raise DataError(
            f"The sheets {listing(fitting)} of {file.name} all hold these columns. Choose one with "
            f"{choice}, or save it as a file of its own."
        )
    return sheets[fitting[0]], headers[fitting[0]]


def _read_sheets(file: Path, sheet: str | int | None) -> dict[str, Sheet]:
    """Return one sheet, or every visible sheet."""
    openpyxl = optional_reader("openpyxl", file)
    try:
        with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:  # about styles
            pages = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            titles = [page.title for page in pages]
            sheets = {
                page.title: _read_sheet(page)
                for k, page in enumerate(pages)
                if sheet in (k, page.title) or (sheet is None and page.sheet_state == "visible")
            }
    except Exception as error:  # a damaged archive fails in its zip, XML or cell layer
        raise DataError(f"{file.name} cannot be read as an Excel workbook: {error}") from error
    if not sheets:
        raise DataError(f"{file.name} has no sheet {sheet!r}. Its sheets are {listing(titles)}.")
    return sheets


def _read_sheet(page: Any) -> Sheet:
    from openpyxl.utils.cell import coordinate_to_tuple

    def position(name: bytes) -> tuple[int, int]:
        row, column = coordinate_to_tuple(name.decode())
        return row - 1, column - 1

    page.reset_dimensions()  # some programs record a wrong size
    values = list(page.iter_rows(values_only=True))
    rows = [[text_of(cell) for cell in row] for row in values]
    width = max((k + 1 for row in rows for k, cell in enumerate(row) if cell), default=0)
    is_number = np.zeros((len(rows), width), dtype=bool)
    for marks, row in zip(is_number, values, strict=True):
        marks[: len(row)] = [isinstance(cell, int | float) for cell in row[:width]]

    with page._get_source() as source:
        xml = source.read()
    spans = [(*position(first), int(last)) for first, last in _MERGED.findall(xml)]
    merged = [(column, row, past) for row, column, past in spans if column < width]
    # A formula whose result is text may rightly be empty.
    formulas = [position(name) for name, kind in _FORMULA.findall(xml) if b'"str"' not in kind]
    # XlsxWriter stores 0 for every formula.
    zeros = len(formulas) > 2 and all(values[row][column] == 0 for row, column in formulas)
    uncomputed = [(row, column) for row, column in formulas if zeros or values[row][column] is None]
    return Sheet([(row + [""] * width)[:width] for row in rows], is_number, merged, uncomputed)
