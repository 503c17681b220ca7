"""Give each score in a list a row of its own."""

from collections.abc import Sequence

import numpy as np

from ordinalis.errors import DataError
from ordinalis.io.reading.lists import all_scores, as_lists, holds_lists
from ordinalis.io.reading.provenance import where
from ordinalis.io.reading.tables import Tally


def one_score_a_row(rows: Tally, answers: Sequence[str]) -> Tally:
    """Repeat each row for each score in its list. Lists in other columns go along, in step."""
    table = rows.table
    if (answer := next((name for name in answers if holds_lists(table[name])), None)) is None:
        return rows
    lengths = np.array([len(cell) for cell in as_lists(table[answer])])
    source = np.repeat(np.arange(len(table)), lengths)
    long = table.iloc[source].copy()
    for name in [name for name in table if holds_lists(table[name])]:
        if (uneven := lengths != [len(cell) for cell in as_lists(table[name])]).any():
            raise DataError(
                f"The lists in {name!r} and {answer!r} differ in length{where(table[name], uneven)}"
                ". Give one value for each score, or one for the whole row."
            )
        long[name] = all_scores(table[name]).array
    repeats = rows.repeats[source]
    note = (
        f"{answer!r} holds lists, which were read as {repeats.sum():,.0f} separate scores, a row "
        "for each. If a pair means a range, write it as text: '2 to 3'."
    )
    long.attrs["notes"] = [*table.attrs.get("notes", ()), note]
    return Tally(long, repeats, rows.dropped)
