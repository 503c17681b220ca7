"""Take named columns from anything that users pass as data."""

import os
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.data.reading import containers, files
from ordinalis.data.reading.names import find_columns
from ordinalis.data.reading.provenance import attrs_for, require_rows, with_row_numbers
from ordinalis.errors import DataError


@dataclass(frozen=True)
class Tally:
    """Some columns of a table, in which one row may stand for many identical ones.

    `read_cells` takes one as its data, so that a task reads its file once.
    """

    table: pd.DataFrame
    repeats: Floats
    dropped: Mapping[str, int]  # rows that the reader left out, by reason

    @property
    def questions(self) -> dict[str, str]:
        """The text of the question behind each column, where the file has it."""
        known = self.table.attrs.get("questions", {})
        return {name: known[name] for name in self.table if name in known}

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader assumed about the file."""
        return tuple(self.table.attrs.get("notes", ()))


def column_names(data: Any, wanted: Sequence[str] = ()) -> list[str]:
    """Return the names of all columns. In a file, `wanted` helps to find the header."""
    if _is_path(data):
        return files.column_names(data, wanted)
    if isinstance(data, pd.DataFrame | Mapping):
        return [str(name) for name in data]
    return list(containers.wrap(data).collect_schema())


def select(data: Any, columns: Sequence[str] | None, *, header: Sequence[str] = ()) -> pd.DataFrame:
    """Return the named columns (None for all) as a pandas table, under the names given.

    The index holds row numbers as the user counts them: a spreadsheet's for a file, and
    otherwise from 1. `attrs["dropped"]` counts the rows that the reader left out. When all
    columns are taken, `header` names some that mark the header row of a file.
    """
    wanted = None if columns is None else list(dict.fromkeys(columns))
    if _is_path(data):
        return files.read_file(data, wanted, header=header)
    if isinstance(data, pd.DataFrame):
        indexed = [name for name in wanted or () if name in data.index.names and name not in data]
        data = data.reset_index(indexed) if indexed else data
    names = column_names(data)
    places = list(range(len(names))) if wanted is None else find_columns(names, wanted)
    if isinstance(data, pd.DataFrame):
        table = data.iloc[:, places]
    elif isinstance(data, Mapping):
        table = _from_dict(data, places)
    else:
        # Asked for no columns, the engine would lose the table's length.
        taken = containers.wrap(data).select([names[k] for k in places] or names[:1])
        table = containers.collect(taken).iloc[:, : len(places)]
    table = with_row_numbers(table.set_axis(names if wanted is None else wanted, axis=1))
    table.attrs = attrs_for(table.attrs, {names[k]: n for k, n in zip(places, table, strict=True)})
    return table


def tally(data: Any, columns: Sequence[str]) -> Tally:
    """Return the named columns. A lazy table or a large Parquet file is grouped where it lies."""
    wanted = list(dict.fromkeys(columns))
    if isinstance(data, Tally):
        return Tally(data.table[wanted], data.repeats, data.dropped)
    if _is_path(data):
        counts = files.count_file(data, wanted)
    elif isinstance(data, pd.DataFrame | Mapping) or not containers.is_lazy(containers.wrap(data)):
        counts = None
    else:
        names = column_names(data)
        actual = [names[place] for place in find_columns(names, wanted)]
        counts = containers.count_lazily(containers.wrap(data), actual)
    if counts is None:
        table = select(data, wanted)
        require_rows(table)
        return Tally(table, np.broadcast_to(1.0, len(table)), table.attrs["dropped"])
    table = counts.iloc[:, :-1].set_axis(wanted, axis=1)
    require_rows(table)
    return Tally(table, counts.iloc[:, -1].to_numpy(dtype=float), {})


def check_missing(missing: Any, used: Sequence[str], data: Any) -> None:
    """Refuse a dict of missing values whose key is a misspelt column."""
    if isinstance(data, Tally):
        return  # its source had other columns, so whoever tallied it checks
    if isinstance(missing, Mapping) and (others := [k for k in map(str, missing) if k not in used]):
        # With the columns in use, so that a second spelling of one of them is refused too.
        find_columns(column_names(data, used), [*used, *others])


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _from_dict(data: Mapping[Any, Any], places: Sequence[int]) -> pd.DataFrame:
    """Build a table from some columns of one length. A lone value fills its column."""
    items = list(data.items())
    chosen = dict(items[place] for place in places)
    lists = [values for values in (chosen or data).values() if pd.api.types.is_list_like(values)]
    size = max((len(values) for values in lists if isinstance(values, Sized)), default=1)
    columns = {}
    for name, values in chosen.items():
        if not pd.api.types.is_list_like(values):
            values = [values] * size
        is_list = isinstance(values, Sized) and not isinstance(values, set | frozenset)
        if not is_list or len(values) != size or getattr(values, "ndim", 1) != 1:
            raise DataError(f"Column {name!r} must be a list of {size} values, like the longest.")
        columns[name] = pd.Series(values).reset_index(drop=True)
    return pd.DataFrame(columns, index=pd.RangeIndex(size))
