"""The two layouts of a sheet of trials: a row for each trial, or a column for each request."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Ints
from ordinalis.data.reading.names import find_columns
from ordinalis.data.reading.tables import select
from ordinalis.data.values import fold, is_blank, listing, number_of, text_of
from ordinalis.errors import DataError

# pandas reads the headers 1,1,1 as 1, 1.1, 1.2; Polars as 1_duplicated_0; R as X1.1 or 1...3.
_REQUEST = re.compile(r"X?(\d+)(?:\.\d+|\.\.\.\d+|_(?:duplicated_)?\d+)?")

# "3*", "1b", "ask 2", "two" or a letter l for 1; but not "age_t1" or "session 2".
_GARBLED = re.compile(
    r"^\W*\d+(\W|\w?$)|^(?!(session|visit|wave|time|age|year|day|week)\b)\w+\W+\d+\W*$"
    r"|^(l|one|two|three|four|five|six|seven|eight|nine|ten)$"
)


class Sheet(NamedTuple):
    """Trials as they were written, empty ones included."""

    table: pd.DataFrame  # has the columns that say who was tested, and in what task
    row: Ints  # for each trial, its place in `table`
    requests: pd.Series
    answers: pd.Series


def long_sheet(data: Any, about: list[str], asked: str, given: str) -> Sheet:
    """Read a row for each trial."""
    table = select(data, [*about, asked, given])
    return Sheet(table, np.arange(len(table)), table[asked], table[given])


def wide_sheet(data: Any, about: list[str]) -> Sheet:
    """Read a row for each child, with the requests as headers."""
    sheet = select(data, None, header=about)
    places = find_columns(list(sheet), about)
    headers = {k: name.strip() for k, name in enumerate(sheet) if k not in places}
    requests = {
        k: match[1] if match else name
        for k, name in headers.items()
        if (match := _REQUEST.fullmatch(name)) or number_of(name) is not None
    }
    if not requests:
        raise DataError(
            "Name the columns `asked` and `given` (--asked, --given): no header is a request such "
            f"as 1 or 2. The columns are: {listing(sheet, 20)}."
        )
    for k in sorted(headers.keys() - requests.keys()):
        if _holds_trials(sheet.iloc[:, k], headers[k], k, min(requests), max(requests)):
            raise DataError(
                f"Column {k + 1} looks like a trial, but its header {headers[k]!r} is not a "
                "request. Write the request above it; if it is no trial, move it to the left of "
                "the child's column."
            )
    row = np.repeat(np.arange(len(sheet)), len(requests))
    cells = sheet.iloc[:, list(requests)].to_numpy(dtype=object).ravel()
    asked = pd.Series(list(requests.values()) * len(sheet), sheet.index[row], name="the header")
    return Sheet(select(sheet, about), row, asked, pd.Series(cells, asked.index, name="the sheet"))


def _holds_trials(column: pd.Series, header: str, place: int, first: int, last: int) -> bool:
    """Whether a column that names no request has answers, among the trials or beside them."""
    if not texts_are(column, lambda text: text.isdigit() or is_all(text)).any():
        return False
    unnamed = (
        is_blank(header) or header.startswith("Unnamed:") or bool(re.fullmatch(r"#.+[!?]", header))
    )
    if first < place and (unnamed or place < last):
        return True
    garbled = unnamed or bool(_GARBLED.search(fold(header)))
    has_all = bool(texts_are(column, is_all).any())
    return place > 0 and place in (first - 1, last + 1) and (garbled or has_all)


def is_all(text: str) -> bool:
    """Whether an answer is the whole bowl."""
    return fold(text) == "all"


def texts_are(column: pd.Series, test: Callable[[str], bool]) -> Bools:
    """Apply a test to the text of each cell."""
    which, values = pd.factorize(column)
    return np.array([test(text_of(value)) for value in [*values, ""]], dtype=bool)[which]
