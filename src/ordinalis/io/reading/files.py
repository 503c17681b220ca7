"""Read a table from a file: CSV, Excel, Parquet, JSON, SPSS or Stata."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from ordinalis.errors import DataError
from ordinalis.files import FilePath, as_path
from ordinalis.io.reading.data_file import DataFile, is_path
from ordinalis.io.reading.delimited import read_delimited
from ordinalis.io.reading.json_records import read_json
from ordinalis.io.reading.labelled import read_labelled
from ordinalis.io.reading.names import find_columns
from ordinalis.io.reading.numerals import decimal_mark
from ordinalis.io.reading.parquet import Parquet
from ordinalis.io.reading.provenance import attrs_for, with_row_numbers
from ordinalis.io.reading.sheets import find_header
from ordinalis.io.reading.text import format_suffix, is_compressed, read_text
from ordinalis.io.reading.workbooks import find_sheet
from ordinalis.io.values import as_list

_PARQUET = {".parquet", ".pq"}
_WORKBOOKS = {".xlsx", ".xlsm"}
_LABELLED = {".sav", ".zsav", ".dta"}
_UNREAD = {".xls", ".ods", ".numbers", ".rds", ".rdata", ".sas7bdat", ".pdf", ".tar", ".7z"}


@dataclass(frozen=True)
class _Source:
    """An open file: its column names, and a function that loads the columns at some places."""

    names: list[str]
    load: Callable[[list[int]], pd.DataFrame]
    notes: Sequence[str] = ()


def read(
    path: FilePath,
    *,
    columns: Sequence[str] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, JSON, JSON Lines, SPSS or Stata file as a pandas table.

    Fitting the result is the same as fitting the path. Titles, empty rows and the extra header
    rows and previews of survey exports are left out.

    Args:
        path: The file. Its suffix gives the format; any other suffix means delimited text.
            Text may be compressed: `.gz`, `.bz2`, `.xz`, `.zst` or `.zip`.
        columns: The columns to keep. The header is the first row that holds them all. Without
            them it is the first row as full as the rows below.
        sheet: A workbook's sheet, by name or by position from 0.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        delimiter: The character between cells, where it is not found correctly.
    """
    if not is_path(path):
        raise DataError(f"od.read takes the path of a file; got {type(path).__name__}.")
    wanted = None if columns is None else list(dict.fromkeys(as_list(columns)))
    table = read_file(DataFile(path, encoding, sheet, delimiter), wanted)
    return table.reset_index(drop=True)


def read_file(
    path: FilePath, columns: Sequence[str] | None, *, header: Sequence[str] = ()
) -> pd.DataFrame:
    """Read the named columns (None for all), indexed by their row numbers in the file."""
    with _reading(path) as file:
        source = _open(file, _options(path), columns or header)
        names = source.names
        try:
            places = list(range(len(names))) if columns is None else find_columns(names, columns)
        except DataError as error:  # a name may be garbled by the encoding that was assumed
            raise DataError(" ".join([str(error), *source.notes])) from None
        table = source.load(places).set_axis(names if columns is None else list(columns), axis=1)
    table = with_row_numbers(table)
    if columns is not None:
        renamed = {names[place]: name for place, name in zip(places, columns, strict=True)}
        table.attrs = attrs_for(table.attrs, renamed)
    table.attrs.setdefault("dropped", {})
    table.attrs["notes"] = list(source.notes)
    return table


def column_names(path: FilePath, wanted: Sequence[str]) -> list[str]:
    """Return the names in the header that holds the wanted columns, or in the likeliest."""
    with _reading(path) as file:
        return _open(file, _options(path), wanted).names


def count_file(path: FilePath, columns: Sequence[str]) -> pd.DataFrame | None:
    """Count the distinct rows of a large Parquet file. Return None for any other file."""
    if Path(path).suffix.lower() not in _PARQUET:
        return None
    with _reading(path) as file:
        parquet = Parquet(file)
        return parquet.count(find_columns(parquet.names, columns))


def _options(path: FilePath) -> DataFile:
    return path if isinstance(path, DataFile) else DataFile(path)


@contextmanager
def _reading(path: FilePath) -> Iterator[Path]:
    file = as_path(path)
    try:
        if file.is_dir():
            raise DataError(f"{file} is a folder. Name one file in it.")
        if not file.exists():
            raise DataError(f"There is no file {file}.")
        yield file
    except (OSError, pa.ArrowException, csv.Error, UnicodeError, BadZipFile) as error:
        raise DataError(f"{file.name} cannot be read: {error}") from error


def _open(file: Path, options: DataFile, wanted: Sequence[str]) -> _Source:
    suffix = format_suffix(file)
    if suffix in _UNREAD:
        raise DataError(
            f"{file.name}: {suffix} files are not read. Save the table as .csv or .xlsx."
        )
    if is_compressed(file) and suffix in _PARQUET | _WORKBOOKS | _LABELLED:
        raise DataError(f"{file.name}: only text is read while compressed. Unpack it first.")
    if suffix in _WORKBOOKS:
        sheet, titles = find_sheet(file, wanted, options.sheet)
        return _Source(titles.names, lambda places: sheet.table(titles, places))
    if options.sheet is not None:
        raise DataError(f"{file.name} is not a workbook, so it has no sheet {options.sheet!r}.")
    if suffix in _PARQUET:
        parquet = Parquet(file)
        return _Source(parquet.names, parquet.read)
    if suffix in _LABELLED:
        return _in_memory(read_labelled(file, options.encoding))
    content, notes = read_text(file, options.encoding)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _in_memory(read_json(content, file.name, lines=suffix != ".json"), notes)
    text = read_delimited(content, file.name, options.delimiter)
    if (header := find_header(text.head, wanted)) is None:
        raise DataError(f"{file.name} is empty.")
    decimal = decimal_mark(text.head[header.row + 1 :], text.delimiter)
    return _Source(
        header.names, lambda places: header.table(text.cells(header.row), places, decimal), notes
    )


def _in_memory(table: pd.DataFrame, notes: Sequence[str] = ()) -> _Source:
    return _Source([str(name) for name in table], lambda places: table.iloc[:, places], notes)
