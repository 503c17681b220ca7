"""Count tables: a row for each item, and a column of counts for each level."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.errors import DataError
from ordinalis.io.faults import Faults
from ordinalis.io.levels.codes import words_of
from ordinalis.io.levels.recognition import recognise
from ordinalis.io.levels.scales import infer_scale
from ordinalis.io.levels.wordings import word_key
from ordinalis.io.reading.provenance import without_totals
from ordinalis.io.reading.tables import select
from ordinalis.io.reduction.columns import as_counts
from ordinalis.io.values import (
    FAILED_CELLS,
    Missing,
    fold,
    is_non_answer,
    is_total,
    listing,
    text_of,
)

_COUNTING = re.compile(r"^(n|num|no of|number|count|votes|total|#) | (n|count|votes|total)$")


def melt_counts(
    data: Any,
    *,
    counts: Sequence[str],
    keep: Sequence[str],
    levels: Sequence[Any] | None = None,
    missing: Any = None,
    answer: str = "answer",
    count: str = "count",
) -> pd.DataFrame:
    """Return a long table of the `keep` columns, an ordered `answer`, and its `count`.

    `counts` runs from the lowest level to the highest, unless the names show their own order
    (n5 to n1, or a standard wording). An empty cell is 0. A last row of totals is left out.
    """
    if len(set(counts)) < max(len(counts), 2):
        raise DataError(
            f"{argument('counts')} must name two or more different columns; got {listing(counts)}."
        )
    if clash := set(keep) & {*counts, answer, count}:
        raise DataError(f"{listing(sorted(clash))} cannot be both a label and the counts.")
    if levels is not None and len({text_of(level) for level in levels}) != len(counts):
        raise DataError(
            f"{argument('levels')} must give one label for each of the {len(counts)} "
            f"{argument('counts')}."
        )
    counts, labels = (
        _own_order(counts, missing) if levels is None else (counts, map(text_of, levels))
    )
    table = select(data, [*keep, *counts])
    columns = []
    with Faults() as faults:
        for name in counts:
            with faults.noted():
                columns.append(_counts_of(table[name]))
    matrix = np.column_stack(columns)
    sums_up = len(table) > 2 and np.array_equal(matrix[-1], matrix[:-1].sum(axis=0))
    if sums_up and _ends_in_totals(data, table, counts):
        table, matrix = without_totals(table), matrix[:-1]
    row, level = np.divmod(np.arange(matrix.size), len(counts))
    long = table[list(keep)].iloc[row].reset_index(drop=True)
    long[answer] = pd.Categorical.from_codes(level, list(labels), ordered=True)
    long[count] = matrix.ravel()
    measures = {count: "count"} | ({} if levels is None else {answer: "given"})
    long.attrs["measures"] = long.attrs.get("measures", {}) | measures
    return long


def _ends_in_totals(data: Any, table: pd.DataFrame, counts: Sequence[str]) -> bool:
    """Whether the last row calls itself the total, perhaps in a column that is not in use."""

    def says_so(cells: Iterable[Any]) -> bool:
        return any(is_total(text) or fold(text) == "all" for text in map(text_of, cells))

    index = data.index[-1:] if isinstance(data, pd.DataFrame) else ()  # as in a crosstab's margins
    return says_so([*table.iloc[-1], *index]) or says_so(select(data, None, header=counts).iloc[-1])


def _counts_of(column: pd.Series) -> Floats:
    """Return one level's counts. An empty cell is 0, but a count that failed is unknown."""
    counts = as_counts(column)
    row = column.attrs.get("failed", {}).get(column.name)
    gaps = column[np.isnan(counts)].dropna()
    if row := row or next((k for k, cell in gaps.items() if fold(cell) in FAILED_CELLS), None):
        raise DataError(
            f"The count in {column.name!r} (row {row}) is a spreadsheet's error. Correct it, or "
            "empty the cell if the count is 0."
        )
    return np.nan_to_num(counts)


def _own_order(counts: Sequence[str], missing: Any) -> tuple[list[str], list[str]]:
    """Return the columns from lowest to highest, and the label of each."""
    absent = Missing.of(missing)
    rest = [name for name in counts if is_non_answer(name) or absent.covers(name)]
    names = [name for name in counts if name not in rest]
    parts = [re.fullmatch(r"(\D*?)((?<![^\W_])-)?(\d+(?:\.\d+)?)(\D*)", name) for name in names]
    found = [part for part in parts if part]
    numbers = [float((part[2] or "") + part[3]) for part in found]
    is_numbered = len(set(numbers)) == len(names) and len({fold(part[1]) for part in found}) == 1
    by_number = [names[k] for k in np.argsort(numbers)]
    worded = _in_order_of_words(names)
    if is_numbered and worded in (None, by_number):
        return by_number + rest, [text_of(number) for number in sorted(numbers)] + rest
    ordered = (worded or _in_order_of_bands(names)) + rest
    return ordered, ordered


def _in_order_of_words(names: Sequence[str]) -> list[str] | None:
    """Sort names by their wording, as in "1 - Strongly agree", "n_poor" or "losses"."""
    for words in ([words_of(name) for name in names], [_uncounted(name) for name in names]):
        if all(words) and len(set(words)) == len(names) > 1 and (wording := recognise(words)):
            heights = [wording.rungs[word_key(word)][0] for word in words]
            return [names[k] for k in np.argsort(heights)]
    return None


def _uncounted(name: str) -> str:
    return _COUNTING.sub("", fold(name).replace("_", " ").replace(".", " "))


def _in_order_of_bands(names: list[str]) -> list[str]:
    """Sort names such as "0-4" and "5 or more". Any others stay as they were given."""
    try:
        heights = {fold(label): k for k, label in enumerate(infer_scale(names, "counts").labels)}
    except DataError:
        return names
    is_known = all(fold(name) in heights for name in names)
    return sorted(names, key=lambda name: heights[fold(name)]) if is_known else names
