"""Excel, SPSS and Stata files, whose readers are optional."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from ordinalis.data.reading.provenance import with_row_numbers
from ordinalis.data.reading.sheets import PREVIEW, PREVIEW_WORDS
from ordinalis.data.values import listing, number_of, text_of
from ordinalis.errors import DataError


def read_workbook(file: Path, sheet: str | int | None) -> dict[str, list[list[str]]]:
    """Return the cells of one sheet, or of every visible sheet, as even rows of text."""
    openpyxl = _reader("openpyxl", file)
    try:
        with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:  # about styles
            pages = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            titles = [page.title for page in pages]
            grids = {
                page.title: _rows(page)
                for k, page in enumerate(pages)
                if sheet in (k, page.title) or (sheet is None and page.sheet_state == "visible")
            }
    except Exception as error:  # a damaged archive fails in its zip, XML or cell layer
        raise DataError(f"{file.name} cannot be read as an Excel workbook: {error}") from error
    if not grids:
        raise DataError(f"{file.name} has no sheet {sheet!r}. Its sheets are {listing(titles)}.")
    return grids


def _rows(page: Any) -> list[list[str]]:
    page.reset_dimensions()  # some programs record a wrong size
    rows = [[text_of(cell) for cell in row] for row in page.iter_rows(values_only=True)]
    width = max((k + 1 for row in rows for k, cell in enumerate(row) if cell), default=0)
    return [(row + [""] * width)[:width] for row in rows]


def read_labelled(file: Path, encoding: str | None) -> pd.DataFrame:
    """Read SPSS or Stata. `attrs["value_codes"]` keeps the number behind each value label."""
    pyreadstat = _reader("pyreadstat", file)
    reader = pyreadstat.read_dta if file.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        table, about = reader(str(file), encoding=encoding)
        declared = {}
        if reader is pyreadstat.read_sav:
            options = {"encoding": encoding, "metadataonly": True, "user_missing": True}
            declared = reader(str(file), **options)[1].missing_ranges
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise DataError(f"{file.name} cannot be read: {error}") from error
    codes = {}
    for name, labels in about.variable_value_labels.items():
        if not pd.api.types.is_numeric_dtype(table[name].infer_objects()):
            table[name] = table[name].replace(labels)
            continue
        labels = {
            float(code): text_of(label)
            for code, label in labels.items()
            if not isinstance(code, str)  # Stata's .a to .z
            and not any(span["lo"] <= code <= span["hi"] for span in declared.get(name, []))
        }
        if labels:
            table[name], codes[name] = _with_labels(table[name].astype(float), labels)
    table = with_row_numbers(table)
    table.attrs["value_codes"] = codes
    if (
        "Status" in codes
        and (previews := table["Status"].astype(str).str.lower().isin(PREVIEW_WORDS)).any()
    ):
        table = table[~previews]
        table.attrs["dropped"] = {PREVIEW: int(previews.sum())}
    return table


def _with_labels(column: pd.Series, labels: Mapping[float, str]) -> tuple[Any, dict[str, float]]:
    """Return an ordered categorical if every value has a label, else numbers as "9 = Refused"."""
    numbers = sorted({*labels, *column.dropna().unique()})
    texts = [labels.get(number, "") for number in numbers]
    if all(texts) and len(set(texts)) == len(texts):
        categories = pd.Categorical(column, numbers, ordered=True).rename_categories(texts)
        return categories, dict(zip(texts, numbers, strict=True))
    spelled = {
        number: f"{text_of(number)} = {text}"
        if text and number_of(text) is None
        else text_of(number)
        for number, text in zip(numbers, texts, strict=True)
    }
    return column.map(spelled), {}


def _reader(package: str, file: Path) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise DataError(
            f"Reading {file.name} needs {package}. Install it with: pip install {package}"
        ) from error
