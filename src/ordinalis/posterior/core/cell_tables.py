"""Tables of cells, regrouped after some of their columns or answers have changed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import Cells, group_rows


def column_keys(table: pd.DataFrame) -> list[Any]:
    """Return an array of numbers for each column, to sort and group by."""
    columns = [column.array for _, column in table.items()]
    return [c.codes if isinstance(c, pd.Categorical) else np.asarray(c) for c in columns]


def distinct_table(table: pd.DataFrame, count: Floats) -> tuple[pd.DataFrame, Floats]:
    """Return the distinct rows, sorted, with their counts."""
    number, example = group_rows([np.zeros(len(count), np.int8), *column_keys(table)])
    return table.iloc[example].reset_index(drop=True), np.bincount(number, count).astype(float)


def merged_cells(cells: Cells, rows: Ints, low: Ints, high: Ints, count: Ints | Floats) -> Cells:
    """Return cells that have the predictors of `rows`, and these answers, with repeats summed."""
    cell, example = group_rows([low, high, *(key[rows] for key in column_keys(cells.table))])
    return replace(
        cells,
        table=cells.table.take(rows[example]).reset_index(drop=True),
        low=low[example].astype(np.int64),
        high=high[example].astype(np.int64),
        count=np.bincount(cell, count).astype(float),
        sample=None,
    )
