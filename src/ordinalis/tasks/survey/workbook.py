"""A survey as an .xlsx workbook, in which the user's text stays text."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import pandas as pd

from ordinalis.errors import OrdinalisError
from ordinalis.files import FilePath, atomic_write
from ordinalis.tasks.survey.blocks import Block, table_of
from ordinalis.tasks.survey.measures import DESCRIPTIONS
from ordinalis.tasks.survey.page import methods
from ordinalis.tasks.survey.responses import EVERYONE, Item
from ordinalis.tasks.survey.view import SurveyView
from ordinalis.words import listed, printable

# Excel's own limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_576, 16_384, 32_767
_PERCENT, _WHOLE = "0%", "#,##0"
_HEADINGS = {
    "item": "question",
    "effective_n": "effective n",
    "mean": "estimate",
    "p_positive": "P(above 0)",
}
Column = tuple[str | None, str | None, str]  # of the banner: `by`, the segment and the group


def require_openpyxl() -> None:
    """Refuse to go on without the library that writes workbooks."""
    try:
        import openpyxl  # noqa: F401
    except ImportError:
        raise OrdinalisError(
            "Writing an .xlsx file needs openpyxl. Install it with `pip install 'ordinalis[all]'`."
        ) from None


def write_workbook(path: FilePath, title: str, view: SurveyView) -> None:
    """Write the sheets Banner, Estimates, Differences and Methods."""
    require_openpyxl()
    from openpyxl import Workbook

    places = ((b.by, b.segment, group) for b in view.blocks for group in b.groups)
    columns = list(dict.fromkeys(places))
    lists = {
        name: table_of(view.blocks, DESCRIPTIONS, differences)[view.columns]
        for name, differences in (("Estimates", False), ("Differences", True))
    }
    if len(columns) >= _MOST_COLUMNS or max(map(len, lists.values())) >= _MOST_ROWS:
        raise OrdinalisError(
            f"These results do not fit in a worksheet of {_MOST_ROWS:,} rows and "
            f"{_MOST_COLUMNS:,} columns. Use fewer items or groups, or write the table as CSV."
        )
    with atomic_write(path) as stream:
        book = Workbook(write_only=True)
        _write_banner(
            _Sheet(book, "Banner", [52] + [13] * len(columns), "B5"), title, view, columns
        )
        for name, table in lists.items():
            if len(table):
                _write_list(book, name, table.dropna(axis=1, how="all"), view)
        sheet = _Sheet(book, "Methods", [12, 120])
        account = {**view.facts(), "Checks": str(view.diagnosis).splitlines()}
        for heading, lines in {**account, "Methods": [methods(view)]}.items():
            for number, line in enumerate(lines):
                sheet.add([None if number else sheet.bold(heading), sheet.text(line, wrap=True)])
        book.save(stream)


class _Sheet:
    """A worksheet that is written row by row."""

    def __init__(self, book: Any, name: str, widths: list[int], frozen: str | None = None) -> None:
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.styles import Alignment, Font
        from openpyxl.utils import get_column_letter

        self._sheet, self._cell = book.create_sheet(name), WriteOnlyCell
        self._bold, self._wrap = Font(bold=True), Alignment(wrap_text=True, vertical="top")
        self._heading = Alignment(wrap_text=True, horizontal="right")
        self._sheet.freeze_panes = frozen
        for number, width in enumerate(widths, 1):
            self._sheet.column_dimensions[get_column_letter(number)].width = width

    def add(self, cells: Iterable[Any]) -> None:
        self._sheet.append(list(cells))

    def text(self, text: Any, *, wrap: bool = False) -> Any:
        if not isinstance(text, str):
            return None
        cell = self._cell(self._sheet, printable(text)[:_LONGEST_TEXT])
        cell.data_type = "s"  # or openpyxl takes "=1+1" for a formula, and "#N/A" for an error
        if wrap:
            cell.alignment = self._wrap
        return cell

    def bold(self, text: str | None, *, above_numbers: bool = False) -> Any:
        if (cell := self.text(text)) is not None:
            cell.font = self._bold
            if above_numbers:
                cell.alignment = self._heading
        return cell

    def number(self, value: float, style: str) -> Any:
        if not math.isfinite(value):
            return None
        cell = self._cell(self._sheet, float(value))
        cell.number_format = style
        return cell


def _write_banner(sheet: _Sheet, title: str, view: SurveyView, columns: list[Column]) -> None:
    """Write each question's observed figures, with a column for each group."""
    kind = "Weighted" if view.is_weighted else "Observed"
    failure = "" if view.diagnosis.ok else " Checks FAILED: see the sheet Methods."
    sheet.add([sheet.bold(title)])
    meaning = f"{kind} figures of those who answered. The next sheets have estimates and intervals."
    sheet.add([sheet.text(meaning + failure)])
    spans = [
        by if segment is None else f"{by}: {segment}" if by else EVERYONE
        for by, segment, _ in columns
    ]
    starts = [span if k == 0 or span != spans[k - 1] else None for k, span in enumerate(spans)]
    sheet.add([None, *(sheet.bold(span, above_numbers=True) for span in starts)])
    sheet.add([None, *(sheet.bold(group, above_numbers=True) for _, _, group in columns)])
    by_item = groupby(view.blocks, key=lambda block: block.item)
    for item, (_, blocks) in zip(view.items, by_item, strict=True):
        sheet.add([])
        sheet.add([sheet.bold(view.texts[item.name])])
        rows: dict[tuple[str, str], dict[Column, float]] = {}
        for block in blocks:
            for name, style, values in _banner_rows(view, item, block):
                own = ((block.by, block.segment, group) for group in block.groups)
                rows.setdefault((name, style), {}).update(zip(own, values, strict=True))
        for (name, style), row in rows.items():
            numbers = (sheet.number(row.get(column, math.nan), style) for column in columns)
            sheet.add([sheet.text(name), *numbers])


def _banner_rows(view: SurveyView, item: Item, block: Block) -> Iterator[tuple[str, str, Any]]:
    """Yield each row's name, its number format, and its value in each group."""
    if block.orderings:  # the block of the answers, whose `n` leaves out those who gave none
        yield "n", _WHOLE, block.sizes[:, 0]
        if view.is_weighted:
            yield "effective n", _WHOLE, block.sizes[:, 1]
    for (measure, level), values in zip(block.measures, block.estimates[:, :, 0].T, strict=True):
        name = str(level) if measure == "share" else DESCRIPTIONS[measure][0]
        if measure in ("top_box", "bottom_box"):
            name += f" ({listed(view.box(item, measure))})"
        yield name, _style(measure), values


def _write_list(book: Any, name: str, table: pd.DataFrame, view: SurveyView) -> None:
    table = table.drop(columns="level", errors="ignore")
    words = table.columns[: table.columns.get_loc("n")]
    widths = [52 if key == "item" else 22 if key in words else 12 for key in table]
    sheet = _Sheet(book, name, widths, "B2")
    headings = _HEADINGS | {end: f"{end} {view.width}" for end in ("lower", "upper")}
    sheet.add(sheet.bold(headings.get(key, key), above_numbers=key not in words) for key in table)
    fixed = {"n": _WHOLE, "effective_n": _WHOLE, "p_positive": "0.00"}
    for row in table.to_dict("records"):
        style = _style(row["measure"])
        row |= {"item": view.texts[row["item"]], "measure": DESCRIPTIONS[row["measure"]][0]}
        sheet.add(
            sheet.text(value) if key in words else sheet.number(value, fixed.get(key, style))
            for key, value in row.items()
        )


def _style(measure: str) -> str:
    is_share = measure == "share" or DESCRIPTIONS[measure][1]
    return _PERCENT if is_share else "0" if measure == "nps" else "0.00"
