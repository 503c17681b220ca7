"""Parquet files, with the categories that their writer declared."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ordinalis.advice import argument
from ordinalis.io.reading.containers import arrow_to_pandas, flattened

_BATCH_ROWS = 1_000_000
_ROWS_READ_WHOLE = 1_000_000


class Parquet:
    """An open Parquet file. The fields of records are columns named `a.b`."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        self._file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)
        schema = self._file.schema_arrow
        self._schema = flattened(schema.empty_table()).schema
        self.names: list[str] = self._schema.names
        self._metadata = self._file.metadata.metadata or {}

    def read(self, places: Sequence[int]) -> pd.DataFrame:
        """Return the columns at some places."""
        names = [self.names[place] for place in places]
        return self._to_pandas(flattened(self._file.read(names)).select(names))

    def count(self, places: Sequence[int]) -> pd.DataFrame | None:
        """Group a large file a batch at a time. A last column counts each distinct row.

        Return None for a file that is small, or whose columns Arrow cannot group.
        """
        names = [self.names[place] for place in places]
        nested = any(pa.types.is_nested(self._schema.field(place).type) for place in places)
        if nested or self._file.metadata.num_rows <= _ROWS_READ_WHOLE:
            return None
        keys = [str(k) for k in range(len(names))]  # Arrow reads a dot in a key as a path

        def merged(tables: Iterable[pa.Table]) -> pa.Table:
            table = pa.concat_tables(tables).unify_dictionaries()
            sums = table.group_by(keys, use_threads=False).aggregate([("n", "sum")])
            return sums.select(keys).append_column("n", sums["n_sum"])

        parts: list[pa.Table] = []
        for batch in self._file.iter_batches(_BATCH_ROWS, columns=names):
            table = flattened(pa.table(batch)).select(names).rename_columns(keys)
            parts.append(table.append_column("n", pa.repeat(1, len(batch))))
            # Merging only when the new rows outnumber the old keeps the work linear.
            if sum(map(len, parts[1:])) >= len(parts[0]) or len(parts) == 1:
                parts = [merged(parts)]
        spare = "n" * (max(map(len, self.names)) + 1)
        return self._to_pandas(merged(parts).rename_columns([*names, spare]))

    def _to_pandas(self, table: pa.Table) -> pd.DataFrame:
        frame = arrow_to_pandas(table.replace_schema_metadata(self._metadata))
        if (written := self._metadata.get(b"ARROW:schema")) is None:
            return frame
        for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written))):
            if not pa.types.is_dictionary(field.type) or table.column_names.count(field.name) != 1:
                continue
            # Arrow's reader restores neither Polars' enums nor categories that are numbers.
            is_lost = not isinstance(frame[field.name].dtype, pd.CategoricalDtype)
            column = frame[field.name].astype("category")
            if (enum := (field.metadata or {}).get(b"_PL_ENUM_VALUES2")) is not None:
                column = column.cat.set_categories(_enum_values(enum), ordered=True)
            elif is_lost and field.type.ordered:
                frame.attrs.setdefault("remarks", {})[field.name] = (
                    f"{field.name!r} was saved as ordered categories of numbers, whose order and "
                    "unused levels Parquet does not store, so they are taken to rise. For another "
                    f"order, give {argument('levels')}, or save the categories as text."
                )
            frame[field.name] = column
        return frame


def _enum_values(packed: bytes) -> list[str]:
    """Read the levels of a Polars enum, each written as its length in bytes, ";" and its text."""
    values = []
    while packed:
        length, _, rest = packed.partition(b";")
        values.append(rest[: int(length)].decode())
        packed = rest[int(length) :]
    return values
