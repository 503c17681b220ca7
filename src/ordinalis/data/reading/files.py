"""Read a table from a file: CSV, Excel, Parquet, JSON Lines, SPSS or Stata."""

import csv
import io
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ordinalis.data.reading import containers, sheets
from ordinalis.data.reading.delimited import read_delimited, read_text
from ordinalis.data.reading.foreign import read_workbook
from ordinalis.data.reading.labelled import read_labelled
from ordinalis.data.reading.names import find_columns
from ordinalis.data.reading.numerals import decimal_mark
from ordinalis.data.reading.provenance import attrs_for, with_row_numbers
from ordinalis.data.reading.sheets import MAX_TITLE_ROWS
from ordinalis.data.values import as_list, listing
from ordinalis.errors import DataError
from ordinalis.files import FilePath, as_path

_PARQUET = {".parquet", ".pq"}
_UNREAD = {
    ".xls",
    ".ods",
    ".numbers",
    ".rds",
    ".rdata",
    ".sas7bdat",
    ".zip",
    ".gz",
    ".pdf",
    ".json",
}
_ROWS_READ_WHOLE = 1_000_000


@dataclass(frozen=True)
class _Source:
    """An open file: its column names, and a function that loads the columns at some places."""

    names: list[str]
    load: Callable[[list[int]], pd.DataFrame]


def read(
    path: FilePath,
    *,
    columns: Sequence[str] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, JSON Lines, SPSS or Stata file as a pandas table.

    Fitting the result is the same as fitting the path. Titles, empty rows and the extra header
    rows and previews of survey exports are left out.

    Args:
        path: The file. Its suffix gives the format; any other suffix means delimited text.
        columns: The columns to keep. The header is the first row that holds them all. Without
            them it is the first row as full as the rows below.
        sheet: A workbook's sheet, by name or by position from 0.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        delimiter: The character between cells, where it is not found correctly.
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"od.read takes the path of a file; got {type(path).__name__}.")
    wanted = None if columns is None else list(dict.fromkeys(as_list(columns)))
    table = read_file(path, wanted, sheet=sheet, encoding=encoding, delimiter=delimiter)
    return table.reset_index(drop=True)


def read_file(
    path: FilePath, columns: Sequence[str] | None, *, header: Sequence[str] = (), **options: Any
) -> pd.DataFrame:
    """Read the named columns (None for all), indexed by their row numbers in the file."""
    with _reading(path) as file:
        source = _open(file, columns or header, **options)
        names = source.names
        places = list(range(len(names))) if columns is None else find_columns(names, columns)
        table = source.load(places).set_axis(names if columns is None else list(columns), axis=1)
    table = with_row_numbers(table)
    if columns is not None:
        renamed = {names[place]: name for place, name in zip(places, columns, strict=True)}
        table.attrs = attrs_for(table.attrs, renamed)
    table.attrs.setdefault("dropped", {})
    return table


def column_names(path: FilePath, wanted: Sequence[str]) -> list[str]:
    """Return the names in the header that holds the wanted columns, or in the likeliest."""
    with _reading(path) as file:
        return _open(file, wanted).names


def count_file(path: FilePath, columns: Sequence[str]) -> pd.DataFrame | None:
    """Count the distinct rows of a large Parquet file. Return None for any other file."""
    if Path(path).suffix.lower() not in _PARQUET:
        return None
    with _reading(path) as file:
        parquet = _parquet_file(file)
        if parquet.metadata.num_rows <= _ROWS_READ_WHOLE:
            return None
        names = parquet.schema_arrow.names
        return containers.count_parquet(parquet, [names[k] for k in find_columns(names, columns)])


@contextmanager
def _reading(path: FilePath) -> Iterator[Path]:
    file = as_path(path)
    try:
        if file.is_dir():
            raise DataError(f"{file} is a folder. Name one file in it.")
        if not file.exists():
            raise DataError(f"There is no file {file}.")
        yield file
    except (OSError, pa.ArrowException, csv.Error, UnicodeError) as error:
        raise DataError(f"{file.name} cannot be read: {error}") from error


def _open(
    file: Path,
    wanted: Sequence[str],
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> _Source:
    suffix = file.suffix.lower()
    if suffix in _UNREAD:
        raise DataError(
            f"{file.name}: {suffix} files are not read. Save the table as .csv or .xlsx."
        )
    if suffix in (".xlsx", ".xlsm"):
        return _open_workbook(file, wanted, sheet)
    if sheet is not None:
        raise DataError(f"{file.name} is not a workbook, so it has no sheet {sheet!r}.")
    if suffix in _PARQUET:
        parquet = _parquet_file(file)
        names = parquet.schema_arrow.names
        return _Source(
            names,
            lambda places: containers.arrow_to_pandas(parquet.read([names[k] for k in places])),
        )
    if suffix in (".jsonl", ".ndjson"):
        return _in_memory(_read_json_lines(file, encoding))
    if suffix in (".sav", ".zsav", ".dta"):
        return _in_memory(read_labelled(file, encoding))
    text = read_delimited(file, encoding, delimiter)
    if (header := sheets.find_header(text.head, wanted)) is None:
        raise DataError(f"{file.name} is empty.")
    decimal = decimal_mark(text.head[header.row + 1 :], text.delimiter)
    return _Source(
        header.names, lambda places: header.table(text.cells(header.row), places, decimal)
    )


def _parquet_file(file: Path) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)


def _in_memory(table: pd.DataFrame) -> _Source:
    return _Source([str(name) for name in table], lambda places: table.iloc[:, places])


def _read_json_lines(file: Path, encoding: str | None) -> pd.DataFrame:
    records = []
    for number, line in enumerate(io.StringIO(read_text(file, encoding), newline=None), 1):
        try:
            records += [{**json.loads(line)}] if line.strip() else []
        except (ValueError, TypeError) as error:
            raise DataError(f"Line {number} of {file.name} is not a JSON object.") from error
    return pd.DataFrame(records)


def _open_workbook(file: Path, wanted: Sequence[str], sheet: str | int | None) -> _Source:
    """Open the one sheet that holds the wanted columns, or the columns of the largest sheet."""
    grids = read_workbook(file, sheet)
    found = {
        name: sheets.find_header(rows[:MAX_TITLE_ROWS], wanted) for name, rows in grids.items()
    }
    headers = {name: header for name, header in found.items() if header}
    if not headers:
        raise DataError(f"{file.name} is empty.")
    largest = max(headers, key=lambda name: sum(map(len, grids[name])))
    marks = wanted or headers[largest].names
    fitting = [name for name, header in headers.items() if header.holds(marks)] or [largest]
    if len(fitting) > 1:
        raise DataError(
            f"The sheets {listing(fitting)} of {file.name} all hold these columns. Choose one with "
            f"od.read(path, sheet={fitting[0]!r}), or save it as a file of its own."
        )
    header = headers[fitting[0]]
    rows = grids[fitting[0]][header.row + 1 :]
    columns = {
        str(k): pa.array([row[k] for row in rows], pa.string()) for k in range(len(header.names))
    }
    return _Source(header.names, lambda places: header.table(pa.table(columns), places, "."))
