"""What a table remembers of the file that it came from, in its index and its `attrs`.

- `dropped`: the rows that the reader left out, by reason.
- `value_codes`: for each column from SPSS or Stata, the number behind each value label.
- `questions`: for a column, the text of the question that it answers.
- `measures`: for a column, "nominal" or "scale" as SPSS declares it, or "given" where the user
  gave the order of its categories, or "count" for the counts of a count table.
- `notes`: what the reader assumed about the file; and `remarks`, about a column.
- `failed`: for a column, the first row in which a spreadsheet shows an error such as #REF!.
- `faults`: for a column that must not be used, what it holds, and the remedy.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ordinalis.arrays import Bools
from ordinalis.errors import DataError
from ordinalis.io.faults import Faults

ROW = "row as counted"  # the name of an index that holds row numbers as the user counts them
DECLARED = ("value_codes", "questions", "measures", "remarks", "failed")  # each a dict by column
PREVIEW = "survey preview"  # the reason for which such rows are dropped


def with_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Number the rows from 1, unless they already have their numbers in a file."""
    if table.index.name == ROW:
        return table
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name=ROW))


def where(column: pd.Series, rows: Bools) -> str:
    """Return " (row 7)" for the first of the rows, if the column knows its row numbers."""
    return f" (row {column.index[int(rows.argmax())]})" if column.index.name == ROW else ""


def without_totals(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table without its last row, which is counted as dropped."""
    table = table.iloc[:-1]
    table.attrs["dropped"] = {**table.attrs["dropped"], "row of totals": 1}
    return table


def require_rows(table: pd.DataFrame) -> None:
    """Refuse a table that has no rows, and say where they went."""
    if len(table):
        return
    if previews := table.attrs.get("dropped", {}).get(PREVIEW):
        raise DataError(
            f"All {previews:,} rows are preview or test responses, which are left out. To keep "
            "them, delete or rename the file's Status column."
        )
    raise DataError("The table is empty: it has no rows of data.")


def value_codes(column: pd.Series) -> dict[str, float]:
    """Return the number behind each value label of a column from SPSS or Stata."""
    return dict(column.attrs.get("value_codes", {}).get(column.name, {}))


def measure(column: pd.Series) -> str | None:
    """Return how the column's source says that it was measured."""
    return column.attrs.get("measures", {}).get(column.name)


def attrs_for(attrs: Mapping[Any, Any], used: Mapping[str, str]) -> dict[Any, Any]:
    """Keep what the reader noted of the columns in use, given as {file's name: caller's name}."""
    with Faults() as faults:
        found = attrs.get("faults", {})
        faults.errors += [
            DataError(f"{name!r} holds {found[name]}") for name in used if name in found
        ]
    kept: dict[Any, Any] = {
        key: {used[name]: fact for name, fact in attrs.get(key, {}).items() if name in used}
        for key in DECLARED
    }
    return kept | {"dropped": dict(attrs.get("dropped", {})), "notes": list(attrs.get("notes", ()))}
