"""Take named columns from anything that users pass as data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.io.reading import containers, files
from ordinalis.io.reading.data_file import is_path
from ordinalis.io.reading.dicts import from_dict
from ordinalis.io.reading.names import find_columns
from ordinalis.io.reading.provenance import attrs_for, require_rows, with_row_numbers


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
        """What the reader assumed about the file and these columns."""
        remarks = self.table.attrs.get("remarks", {})
        own = [remarks[name] for name in self.table if name in remarks]
        return (*self.table.attrs.get("notes", ()), *own)


def column_names(data: Any, wanted: Sequence[str] = ()) -> list[str]:
    """Return the names of all columns. In a file, `wanted` helps to find the header."""
    if is_path(data):
        return files.column_names(data, wanted)
    if isinstance(data, pd.DataFrame | Mapping):
        return [str(name) for name in data]
    return containers.column_names(containers.wrap(data))


def select(data: Any, columns: Sequence[str] | None, *, header: Sequence[str] = ()) -> pd.DataFrame:
    """Return the named columns (None for all) as a pandas table, under the names given.

    The index holds row numbers as the user counts them: a spreadsheet's for a file, and
    otherwise from 1. `attrs["dropped"]` counts the rows that the reader left out. When all
    columns are taken, `header` names some that mark the header row of a file.
    """
    wanted = None if columns is None else list(dict.fromkeys(columns))
    if is_path(data):
        return files.read_file(data, wanted, header=header)
    if isinstance(data, pd.DataFrame):
        indexed = [name for name in wanted or () if name in data.index.names and name not in data]
        data = data.reset_index(indexed) if indexed else data
    names = column_names(data)
    places = list(range(len(names))) if wanted is None else find_columns(names, wanted)
    if isinstance(data, pd.DataFrame):
        table = containers.with_categories(data.iloc[:, places])
    elif isinstance(data, Mapping):
        table = from_dict(data, places)
    else:
        # Asked for no columns, the engine would lose the table's length.
        taken = containers.take(containers.wrap(data), places or [0])
        table = containers.collect(taken).iloc[:, : len(places)]
    table = with_row_numbers(table.set_axis(names if wanted is None else wanted, axis=1))
    table.attrs = attrs_for(table.attrs, {names[k]: n for k, n in zip(places, table, strict=True)})
    return table


def tally(data: Any, columns: Sequence[str]) -> Tally:
    """Return the named columns. A lazy table or a large Parquet file is grouped where it lies."""
    wanted = list(dict.fromkeys(columns))
    if isinstance(data, Tally):
        return Tally(data.table[wanted], data.repeats, data.dropped)
    if is_path(data):
        counts = files.count_file(data, wanted)
    elif isinstance(data, pd.DataFrame | Mapping) or not containers.is_lazy(containers.wrap(data)):
        counts = None
    else:
        places = find_columns(column_names(data), wanted)
        counts = containers.count_lazily(containers.wrap(data), places)
    if counts is None:
        table = select(data, wanted)
        require_rows(table)
        return Tally(table, np.broadcast_to(1.0, len(table)), table.attrs["dropped"])
    table = counts.iloc[:, :-1].set_axis(wanted, axis=1)
    table.attrs = attrs_for(counts.attrs, dict(zip(counts, wanted, strict=False)))
    require_rows(table)
    return Tally(table, counts.iloc[:, -1].to_numpy(dtype=float), {})


def check_missing(missing: Any, used: Sequence[str], data: Any) -> None:
    """Refuse a dict of missing values whose key is a misspelt column."""
    if isinstance(data, Tally):
        return  # its source had other columns, so whoever tallied it checks
    if isinstance(missing, Mapping) and (others := [k for k in map(str, missing) if k not in used]):
        # With the columns in use, so that a second spelling of one of them is refused too.
        find_columns(column_names(data, used), [*used, *others])
