"""Excel, SPSS and Stata files, whose readers are optional."""

import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from ordinalis.data.values import listing, text_of
from ordinalis.errors import DataError


def read_workbook(file: Path, sheet: str | int | None) -> dict[str, list[list[str]]]:
    """Return the cells of one sheet, or of every visible sheet, as even rows of text."""
    openpyxl = optional_reader("openpyxl", file)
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


def optional_reader(package: str, file: Path) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise DataError(
            f"Reading {file.name} needs {package}. Install it with: pip install {package}"
        ) from error
