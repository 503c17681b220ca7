"""Bring Arrow, Polars and lazy tables to pandas, keeping the order of their categories."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from ordinalis.errors import DataError

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def arrow_to_pandas(table: pa.Table) -> pd.DataFrame:
    """Convert an Arrow table. Its column names may repeat."""
    # The categories of pandas and of R are in an order that someone chose. Other unordered
    # dictionaries list their values as the rows happened to come.
    chosen = bool({b"pandas", b"r"} & set(table.schema.metadata or ()))
    columns = {k: _series(column, chosen) for k, column in enumerate(table.columns)}
    return pd.DataFrame(columns, copy=False).set_axis(table.column_names, axis=1)


def _series(column: pa.ChunkedArray, keep_order: bool) -> pd.Series:
    if pa.types.is_interval(column.type):  # DuckDB's durations, whose months have 30 days
        spans = [
            span and pd.Timedelta(days=30 * span.months + span.days, nanoseconds=span.nanoseconds)
            for span in column.to_pylist()
        ]
        return pd.Series(pd.to_timedelta(spans))
    # Floats would round long identifiers.
    types = _NULLABLE.get if column.null_count else None
    series = column.to_pandas(types_mapper=types, date_as_object=False)
    if pa.types.is_dictionary(column.type) and not (column.type.ordered or keep_order):
        return series.cat.reorder_categories(series.cat.categories.sort_values())
    return series


def flattened(table: pa.Table) -> pa.Table:
    """Give each field of a record a column of its own, named `a.b`."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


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


def column_names(frame: Any) -> list[str]:
    """Return the names of a wrapped table's columns, with the fields of records as `a.b`."""
    return [".".join(path) for path in _paths(frame.collect_schema())]


def _paths(schema: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    import narwhals as nw

    for name, dtype in schema.items():
        if isinstance(dtype, nw.Struct):
            yield from ((name, *path) for path in _paths(dtype.to_schema()))
        else:
            yield (name,)


def take(frame: Any, places: Sequence[int]) -> Any:
    """Return the columns at some places of `column_names`, under plain names.

    Engines read dots, spaces and letter case in a name each in their own way.
    """
    import narwhals as nw

    paths = list(_paths(frame.collect_schema()))
    chosen = {f"c{k}": paths[place] for k, place in enumerate(places)}
    engine = frame.implementation
    if engine.is_duckdb() or engine.is_spark_like():
        mark = '"' if engine.is_duckdb() else "`"
        terms = [
            ".".join(mark + part.replace(mark, 2 * mark) + mark for part in path) + f" AS {name}"
            for name, path in chosen.items()
        ]
        native = frame.to_native()
        return wrap(native.project(", ".join(terms)) if mark == '"' else native.selectExpr(*terms))
    if engine.is_pyarrow():
        table = flattened(frame.to_native())
        renamed = table.select(list(places)).rename_columns(list(chosen))
        return wrap(renamed.replace_schema_metadata(frame.to_native().schema.metadata))
    outer = {name: f"n{k}" for k, name in enumerate(frame.collect_schema())}
    columns = {}
    for name, (first, *fields) in chosen.items():
        columns[name] = nw.col(outer[first])
        for field in fields:
            columns[name] = columns[name].struct.field(field)
    return frame.rename(outer).select(**columns)


def collect(frame: Any) -> pd.DataFrame:
    """Bring a wrapped table to pandas."""
    import narwhals as nw

    schema = frame.collect_schema()
    # Arrow has no such integers.
    if wide := [name for name, dtype in schema.items() if dtype in (nw.Int128, nw.UInt128)]:
        frame = frame.with_columns(nw.col(wide).cast(nw.String))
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


def count_lazily(frame: Any, places: Sequence[int]) -> pd.DataFrame:
    """Group some columns of a lazy table in its own engine. A last column counts each row."""
    import narwhals as nw

    taken = take(frame, places)
    grouped = taken.group_by(list(taken.collect_schema()), drop_null_keys=False)
    counts = collect(grouped.agg(nw.len().alias("repeats")))
    return counts[counts.iloc[:, -1] > 0]


def with_categories(table: pd.DataFrame) -> pd.DataFrame:
    """Turn the Arrow dictionaries in a pandas table into categoricals."""
    for place, dtype in enumerate(table.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            table = table.copy(deep=False)
            table.isetitem(place, _series(pa.chunked_array(table.iloc[:, place]), True).array)
    return table
