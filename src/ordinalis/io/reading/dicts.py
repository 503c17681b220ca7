"""A table given as a dict of columns."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import pandas as pd
import pyarrow as pa

from ordinalis.errors import DataError
from ordinalis.io.reading import containers
from ordinalis.io.reading.provenance import DECLARED, attrs_for
from ordinalis.io.values import listing


def from_dict(data: Mapping[Any, Any], places: Sequence[int]) -> pd.DataFrame:
    """Build a table from some columns of one length. A lone value fills its column."""
    items = list(data.items())
    chosen = _aligned(dict(items[place] for place in places))
    lists = [values for values in (chosen or data).values() if pd.api.types.is_list_like(values)]
    size = max((len(values) for values in lists if isinstance(values, Sized)), default=1)
    columns = {}
    declared: dict[str, dict[str, Any]] = {key: {} for key in DECLARED}
    for name, values in chosen.items():
        if not pd.api.types.is_list_like(values):
            values = [values] * size
        is_list = isinstance(values, Sized) and not isinstance(values, set | frozenset)
        if not is_list or len(values) != size or getattr(values, "ndim", 1) != 1:
            raise DataError(f"Column {name!r} must be a list of {size} values, like the longest.")
        columns[name] = column_of(values).reset_index(drop=True)
        if isinstance(values, pd.Series):
            own = attrs_for(values.attrs, {str(values.name): str(name)})
            declared = {key: declared[key] | own[key] for key in DECLARED}
    table = pd.DataFrame(columns, index=pd.RangeIndex(size))
    table.attrs = declared
    return table


def column_of(values: Any) -> pd.Series:
    """Return values as a column, with their categories and every digit of their integers."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return containers.arrow_to_pandas(pa.table({"": values})).iloc[:, 0]
    if hasattr(values, "to_frame") and not isinstance(values, pd.Series | pd.Index):  # Polars
        return containers.collect(containers.wrap(values.to_frame())).iloc[:, 0]
    column = pd.Series(values)
    if (
        isinstance(values, list | tuple)
        and column.dtype.kind == "f"
        and column.abs().max() >= 2**53
    ):
        return pd.Series(values, dtype=object)
    return column


def _aligned(columns: dict[Any, Any]) -> dict[Any, Any]:
    """Put pandas Series in one order by their index, as pandas would, or refuse them."""
    series = {name: each for name, each in columns.items() if isinstance(each, pd.Series)}
    indexes = [each.index for each in series.values()]
    if all(index.equals(indexes[0]) for index in indexes):
        return columns
    first = indexes[0]
    same_rows = all(i.is_unique and len(i) == len(first) and i.isin(first).all() for i in indexes)
    unindexed = [v for k, v in columns.items() if k not in series and pd.api.types.is_list_like(v)]
    if unindexed or not same_rows:
        raise DataError(
            f"The Series {listing(series)} have different indexes, so it is unclear which of their "
            "rows belong together. Join them in one DataFrame, or pass .to_numpy() of each to "
            "match them by position."
        )
    return columns | {name: each.reindex(first) for name, each in series.items()}
