"""Find the table in a sheet: below its titles, and without the extras of survey exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ordinalis.arrays import Bools
from ordinalis.io.reading.numerals import typed_column
from ordinalis.io.reading.provenance import PREVIEW, ROW, without_totals
from ordinalis.io.values import FAILED_CELLS, fold, is_total, number_of, text_of

Rows = Sequence[Sequence[str]]

MAX_TITLE_ROWS = 200  # rows searched for the header

PREVIEW_WORDS = ["survey preview", "survey test", "offline survey preview"]
_PREVIEW_CODES = ["1", "2", "17"]  # Qualtrics' preview, test and offline preview
# A name in the first header row, and what stands below it in the second.
_QUALTRICS_PAIRS = {
    ("status", "response type"),
    ("responseid", "response id"),
    ("v1", "responseid"),
}
_MONKEY_MARKS = {"response", "open-ended response"}


@dataclass(frozen=True)
class Header:
    """Where a sheet's table starts."""

    row: int
    names: list[str]
    extra_rows: int  # further rows of the header
    qualtrics: bool
    questions: Mapping[str, str] = field(default_factory=dict)  # by name

    def holds(self, wanted: Sequence[str]) -> bool:
        """Whether the header has all the wanted columns."""
        return {fold(str(name)) for name in wanted} <= set(map(fold, self.names))

    def table(
        self,
        cells: pa.Table,
        places: list[int],
        decimal: str | None,
        is_number: Bools | None = None,
    ) -> pd.DataFrame:
        """Return some columns of the cells below the header, without the rows that are not data.

        `is_number` marks the cells that a workbook stores as numbers.
        """
        cells = cells.slice(self.extra_rows)
        previews = self._previews(cells)
        keep = ~(_empty_rows(cells) | previews)
        first = self.row + self.extra_rows + 2
        index = pd.RangeIndex(first, first + len(cells), name=ROW)
        last_label = cells[0][-1 - int(keep[::-1].argmax())].as_py() if keep.any() else ""
        cells = cells.select(places)
        if not keep.all():
            cells, index = cells.filter(pa.array(keep)), index[np.flatnonzero(keep)]
        columns, doubts, failed = {}, {}, {}
        for place, column in zip(places, cells.columns, strict=True):
            stored = None if is_number is None else is_number[self.extra_rows :, place][keep]
            typed, doubt = typed_column(column, decimal, stored)
            columns[place] = typed.array
            marked = np.flatnonzero(pc.starts_with(column, "#").to_numpy())
            errors = pc.is_in(pc.utf8_lower(column.take(marked)), pa.array(FAILED_CELLS)).to_numpy()
            if errors.any():
                failed[self.names[place]] = int(index[marked[errors][0]])
            if doubt:
                doubts[self.names[place]] = (
                    f"{doubt!r}, in which the mark may separate decimals or thousands. Save the "
                    "column without thousands separators, or its decimals with other than three "
                    "digits."
                )
        table = pd.DataFrame(columns, index=index, copy=False)
        table.attrs["dropped"] = {PREVIEW: int(previews.sum())} if previews.any() else {}
        table.attrs["faults"], table.attrs["failed"] = doubts, failed
        table.attrs["questions"] = dict(self.questions)
        return without_totals(table) if _ends_in_totals(table, last_label) else table

    def _previews(self, cells: pa.Table) -> Bools:
        """Mark the rows that the survey's author filled in while trying it out."""
        names = [fold(name) for name in self.names]
        if "status" not in names:
            return np.zeros(len(cells), dtype=bool)
        status = pc.utf8_lower(pc.utf8_trim_whitespace(cells.column(names.index("status"))))
        marks = [*PREVIEW_WORDS, *(_PREVIEW_CODES if self.qualtrics else ())]
        return pc.is_in(status, pa.array(marks)).to_numpy()


def find_header(head: Rows, wanted: Sequence[str]) -> Header | None:
    """Return the first row that holds the wanted columns, or else the first full row."""
    filled = {k: row for k, row in enumerate(head) if any(cell.strip() for cell in row)}
    if not filled:
        return None
    guess = _first_full_row(head, filled)
    keys = {fold(str(name)) for name in wanted}
    headers = (_header_at(head, k) for k in filled) if keys else ()
    found = next((header for header in headers if header.holds(wanted)), None)
    usual = _header_at(head, guess)
    # A title may be nothing but the name of the one column that is wanted.
    return usual if found is None or (len(keys) == 1 and usual.holds(wanted)) else found


def _empty_rows(cells: pa.Table) -> Bools:
    empty = np.ones(len(cells), dtype=bool)
    for column in cells.columns:
        empty &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if not empty.any():
            break
    return empty


def _first_full_row(head: Rows, filled: dict[int, Sequence[str]]) -> int:
    """Return the first row that is as full as the later ones, and is no title."""
    sizes = {k: sum(bool(cell.strip()) for cell in row) for k, row in filled.items()}
    usual = median_low(list(sizes.values())[len(sizes) // 2 :])
    full = [
        k
        for k, row in filled.items()
        if sizes[k] + (not row[0].strip()) >= usual or _is_survey_monkey(head, k)
    ]
    for k, following in pairwise(full[:6]):
        # A title as wide as the table is set off from it by an empty row.
        set_off = following > k + 1 and not _has_numbers(head[following])
        reused = any(set(head[following]) & set(head[j]) - {""} for j in full if j > following)
        if set_off and not reused and following != full[-1]:
            return following
        if _has_numbers(head[following]) or reused:
            break
    return full[0]


def _has_numbers(row: Sequence[str]) -> bool:
    return any(number_of(cell.strip().replace(",", ".")) is not None for cell in row)


def _is_survey_monkey(head: Rows, row: int) -> bool:
    """Whether the next row is SurveyMonkey's second header."""
    if row + 1 >= len(head) or not head[row] or not any(below := list(map(fold, head[row + 1]))):
        return False
    if fold(head[row][0]).replace(" ", "") == "respondentid" and not below[0]:
        return "collector" in fold("".join(head[row][1:2])) or bool(_MONKEY_MARKS & set(below))
    later = {fold(cell) for other in head[row + 2 :] for cell in other}
    marks = _MONKEY_MARKS & set(below)
    # A first answer may be the word "Response", but not twice, nor beside the parts of a grid.
    has_grid = any(part and not name.strip() for name, part in zip(head[row], below, strict=False))
    is_plain = not below[0] or set(below) <= {"", *marks} or sum(c in marks for c in below) > 1
    return bool(marks) and not marks & later and (is_plain or has_grid)


def _header_at(head: Rows, row: int) -> Header:
    names = [text_of(cell) for cell in head[row]]
    below = [k for k in range(row + 1, min(row + 6, len(head))) if "".join(head[k]).strip()][:2]
    for k in below:
        if any(cell.lstrip().startswith('{"ImportId"') for cell in head[k]):
            asked = _questions(names, head[below[0]]) if k != below[0] else {}
            return Header(row, names, k - row, True, asked)
    if below:
        pairs = set(zip(map(fold, names), map(fold, head[below[0]]), strict=False))
        if pairs & _QUALTRICS_PAIRS:
            return Header(row, names, below[0] - row, True, _questions(names, head[below[0]]))
    if _is_survey_monkey(head, row):
        names, texts = _grid_names(names, head[row + 1])
        return Header(row, names, 1, False, _questions(names, texts))
    return Header(row, names, 0, qualtrics=False)


def _questions(names: Sequence[str], texts: Sequence[str]) -> dict[str, str]:
    pairs = zip(names, map(text_of, texts), strict=False)
    return {name: text for name, text in pairs if text and fold(text) != fold(name)}


def _grid_names(questions: list[str], below: Sequence[str]) -> tuple[list[str], list[str]]:
    """Name each part of a grid by its own words, after its question where those repeat.

    Also return each column's whole question.
    """
    parts = [text_of(cell) for cell in [*below, *[""] * len(questions)][: len(questions)]]
    names, asked, question = [], [], ""
    for k, (own, part) in enumerate(zip(questions, parts, strict=True)):
        question = own or question
        in_grid = not own or questions[k + 1 : k + 2] == [""]
        if not part or not in_grid or fold(part) in _MONKEY_MARKS:
            names.append(own)
            asked.append(own)
        else:
            asked.append(f"{question} - {part}")
            names.append(part if parts.count(part) == 1 else asked[-1])
    return names, asked


def _ends_in_totals(table: pd.DataFrame, first_cell: str) -> bool:
    """Whether the last row is called a total or average, and its numbers bear that out."""
    if len(table) < 4 or not is_total(first_cell):
        return False
    numbers = table.select_dtypes("number").astype(float)
    last = numbers.iloc[-1].dropna()
    above = numbers.iloc[:-1][last.index]
    if fold(first_cell).startswith("average"):
        return len(last) > 0 and np.allclose(last, above.mean(), rtol=0, atol=0.051)
    return len(last) > 0 and np.allclose(last, above.sum())
