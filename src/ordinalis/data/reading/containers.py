"""Bring Arrow, Polars and lazy tables to pandas, keeping the order of their categories."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from ordinalis.errors import DataError

_BATCH_ROWS = 1_000_000
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def arrow_to_pandas(table: pa.Table) -> pd.DataFrame:
    """Convert an Arrow table. Its column names may repeat."""
    columns = {k: _series(column) for k, column in enumerate(table.columns)}
    return pd.DataFrame(columns, copy=False).set_axis(table.column_names, axis=1)


def _series(column: pa.ChunkedArray) -> pd.Series:
    # Floats would round long identifiers.
    series = column.to_pandas(types_mapper=_NULLABLE.get if column.null_count else None)
    if pa.types.is_dictionary(column.type) and not column.type.ordered:
        # An unordered dictionary lists its values as the rows happened to come.
        return series.cat.reorder_categories(series.cat.categories.sort_values())
    return series


def wrap(data: Any) -> Any:
    """Return any table that Narwhals knows, eager or lazy."""
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise DataError(
            "The data must be a path, a dict of columns, or a pandas, Polars, Arrow, DuckDB, Dask "
            f"or Spark table; got {type(data).__name__}."
        )
    return frame


def is_lazy(frame: Any) -> bool:
    """Whether the rows of a wrapped table are still inside its engine."""
    return hasattr(frame, "collect")


def collect(frame: Any) -> pd.DataFrame:
    """Bring a wrapped table to pandas."""
    import narwhals as nw

    schema = frame.collect_schema()
    if is_lazy(frame):
        frame = frame.collect(
            **({"engine": "streaming"} if frame.implementation.is_polars() else {})
        )
    table = (
        frame.to_native() if frame.implementation.is_pandas() else arrow_to_pandas(frame.to_arrow())
    )
    for name, dtype in schema.items():
        if isinstance(dtype, nw.Enum):
            table[name] = table[name].astype("category").cat.set_categories(dtype.categories, True)
    return table


def count_lazily(frame: Any, columns: Sequence[str]) -> pd.DataFrame:
    """Group a lazy table in its own engine. The last column counts each distinct row."""
    import narwhals as nw

    grouped = frame.select(columns).group_by(columns, drop_null_keys=False)
    counts = collect(grouped.agg(nw.len().alias(_spare_name(columns))))
    return counts[counts.iloc[:, -1] > 0]


def count_parquet(file: Any, columns: Sequence[str]) -> pd.DataFrame:
    """Group a Parquet file a batch at a time. The last column counts each distinct row."""
    total = _spare_name(columns)

    def merged(tables: Iterable[pa.Table]) -> pa.Table:
        table = pa.concat_tables(tables).unify_dictionaries()
        sums = table.group_by(columns, use_threads=False).aggregate([(total, "sum")])
        return sums.select(columns).append_column(total, sums[f"{total}_sum"])

    parts: list[pa.Table] = []
    for batch in file.iter_batches(_BATCH_ROWS, columns=columns):
        parts.append(pa.table(batch).append_column(total, pa.repeat(1, len(batch))))
        # Merging only when the new rows outnumber the old keeps the work linear.
        if sum(map(len, parts[1:])) >= len(parts[0]) or len(parts) == 1:
            parts = [merged(parts)]
    return arrow_to_pandas(merged(parts))


def _spare_name(columns: Sequence[str]) -> str:
    return "n" * (max(map(len, columns)) + 1)
