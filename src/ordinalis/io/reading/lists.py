"""Cells that hold a list of scores. A tuple is not such a list: it is a range."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def is_list(cell: Any) -> bool:
    """Whether a cell holds several scores."""
    return isinstance(cell, list | np.ndarray)


def holds_lists(column: pd.Series) -> bool:
    """Whether any cell of a column is a list."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return isinstance(column.dtype.pyarrow_dtype, pa.ListType | pa.LargeListType)
    if column.dtype != object or not pd.api.types.infer_dtype(column).startswith("mixed"):
        return False
    return bool({list, np.ndarray} & set(map(type, column.to_numpy())))


def as_lists(column: pd.Series) -> list[Any]:
    """Return each cell as a list. An empty list holds one empty value, so that it is counted."""
    return [(list(cell) or [None]) if is_list(cell) else [cell] for cell in column.tolist()]


def all_scores(column: pd.Series) -> pd.Series:
    """Return a column with a row for each score."""
    if not holds_lists(column):
        return column
    scores = [score for cell in as_lists(column) for score in cell]
    return pd.Series(scores, dtype=object, name=column.name)
