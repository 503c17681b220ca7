"""Read a table from a file: CSV, Excel, Parquet, JSON Lines, SPSS or Stata."""

import csv
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ordinalis.data import containers, sheets
from ordinalis.data.columns import ROW
from ordinalis.data.delimited import read_delimited
from ordinalis.data.foreign import read_labelled, read_workbook
from ordinalis.data.names import find_columns
from ordinalis.data.numerals import decimal_mark, typed_column
from ordinalis.data.sheets import MAX_TITLE_ROWS
from ordinalis.data.values import as_list, listing
from ordinalis.errors import DataError

FilePath = str | os.PathLike[str]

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
    wanted = None if columns is None else as_list(columns)
    options: dict[str, Any] = {"sheet": sheet, "encoding": encoding, "delimiter": delimiter}
    return read_file(path, wanted, **options).reset_index(drop=True)


def read_file(
    path: FilePath, columns: Sequence[str] | None, *, header: Sequence[str] = (), **options: Any
) -> pd.DataFrame:
    """Read the named columns (None for all), indexed by their row numbers in the file."""
    with _reading(path) as file:
        source = _open(file, columns or header, **options)
        names = source.names
        places = list(range(len(names))) if columns is None else find_columns(names, columns)
        table = source.load(places).set_axis(names if columns is None else list(columns), axis=1)
    if table.index.name != ROW:
        table.index = pd.RangeIndex(1, len(table) + 1, name=ROW)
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


def attrs_for(attrs: Mapping[Any, Any], used: Mapping[str, str]) -> dict[Any, Any]:
    """Keep what the reader noted of the columns in use, given as {file's name: caller's name}."""
    for name, value in attrs.get("doubtful_numbers", {}).items():
        if name in used:
            raise DataError(
                f"{name!r} holds {value!r}, in which the mark may separate decimals or thousands. "
                "Save the column without thousands separators, or its decimals with other than "
                "three digits."
            )
    codes = {used[name]: c for name, c in attrs.get("value_codes", {}).items() if name in used}
    return {"dropped": dict(attrs.get("dropped", {})), "value_codes": codes}


@contextmanager
def _reading(path: FilePath) -> Iterator[Path]:
    file = Path(path).expanduser()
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
        return _in_memory(_read_json_lines(file))
    if suffix in (".sav", ".zsav", ".dta"):
        return _in_memory(read_labelled(file))
    if delimiter is not None and len(delimiter) != 1:
        raise DataError(f"`delimiter` must be one character; got {delimiter!r}.")
    text = read_delimited(file, encoding, delimiter)
    if (header := sheets.find_header(text.head, wanted)) is None:
        raise DataError(f"{file.name} is empty.")
    decimal = decimal_mark(text.head[header.row + 1 :], text.delimiter)
    return _Source(header.names, lambda k: _typed(text.cells(header.row), header, k, decimal))


def _parquet_file(file: Path) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)


def _in_memory(table: pd.DataFrame) -> _Source:
    return _Source([str(name) for name in table], lambda places: table.iloc[:, places])


def _read_json_lines(file: Path) -> pd.DataFrame:
    records = []
    with file.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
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
    fitting = [name for name, header in headers.items() if sheets.holds(header, marks)] or [largest]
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
    return _Source(header.names, lambda places: _typed(pa.table(columns), header, places, "."))


def _typed(
    cells: pa.Table, header: sheets.Header, places: list[int], decimal: str | None
) -> pd.DataFrame:
    """Return some columns of the cells below a header, without the rows that are not data."""
    cells = cells.slice(header.extra_rows)
    previews = sheets.preview_rows(cells, header)
    keep = ~(sheets.empty_rows(cells) | previews)
    first = header.row + header.extra_rows + 2
    index = pd.RangeIndex(first, first + len(cells), name=ROW)
    label = cells[0][len(keep) - 1 - int(keep[::-1].argmax())].as_py() if keep.any() else None
    cells = cells.select(places)
    if not keep.all():
        cells, index = cells.filter(pa.array(keep)), index[np.flatnonzero(keep)]
    typed = [typed_column(column, decimal) for column in cells.columns]
    table = pd.DataFrame(
        {k: column.array for k, (column, _) in enumerate(typed)}, index=index, copy=False
    )
    table.attrs["dropped"] = {"survey preview": int(previews.sum())} if previews.any() else {}
    if sheets.ends_in_totals(table, label):
        table = table.iloc[:-1]
        table.attrs["dropped"] = {**table.attrs["dropped"], "row of totals": 1}
    doubts = {header.names[k]: doubt for k, (_, doubt) in zip(places, typed, strict=True) if doubt}
    if doubts:
        table.attrs["doubtful_numbers"] = doubts
    return table
