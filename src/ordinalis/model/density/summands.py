"""A linear predictor over the cells, as a sum of table look-ups and dense columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import Constant, Node
from ordinalis.engine.linear import Linear

# Two look-ups become one where their joint table is this many times shorter than the data.
_WORTH_JOINING = 8


def _first_of_each(codes: Ints, count: int) -> Ints:
    example = np.empty(count, dtype=np.intp)
    example[codes[::-1]] = np.arange(len(codes))[::-1]
    return example


def distinct(keys: Any) -> tuple[Ints, Ints]:
    """Return a number for each key, equal for equal keys, and one position of each number."""
    codes, seen = pd.factorize(keys)
    return codes, _first_of_each(codes, len(seen))


def distinct_pairs(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    return distinct(first.astype(np.int64) * (int(second.max()) + 1) + second)


def distinct_rows(matrix: Any) -> tuple[Ints, Ints]:
    """Return `distinct` for the rows of a dense or sparse matrix, compared exactly."""
    rows = csr_array(matrix)
    found: tuple[Ints, Ints] = np.zeros(rows.shape[0], dtype=np.intp), np.zeros(1, dtype=np.intp)
    for key in stored_columns(rows):
        if len(found[1]) == rows.shape[0]:
            break
        if (key != key[0]).any():
            found = distinct_pairs(found[0], key if key.dtype.kind == "i" else distinct(key)[0])
    return found


def indicators(code: Ints, width: int) -> csr_array:
    """Return the (rows, width) matrix that has a 1 at each row's code."""
    return csr_array((np.ones(len(code)), code, np.arange(len(code) + 1)), (len(code), width))


def stored_columns(matrix: csr_array) -> Iterator[Any]:
    """Yield the column and the value of each row's first stored entry, then its second, ..."""
    starts, stored = matrix.indptr[:-1], np.diff(matrix.indptr)
    for slot in range(stored.max()):
        entry, present = np.minimum(starts + slot, matrix.nnz - 1), slot < stored
        yield (matrix.indices[entry] + 1) * present
        yield matrix.data[entry] * present


@dataclass
class Summands:
    """The parts of a linear predictor. Arrays have a row for each cell."""

    lookups: list[tuple[Node, Ints]] = field(default_factory=list)  # table[index]
    slopes: list[tuple[Node, Ints, Floats]] = field(default_factory=list)  # table[index] * value
    dense: list[tuple[Node, Floats]] = field(default_factory=list)  # matrix @ weights

    def __bool__(self) -> bool:
        return bool(self.lookups or self.slopes or self.dense)

    @property
    def is_one_table(self) -> bool:
        return len(self.lookups) == 1 and not (self.slopes or self.dense)

    def join_small_tables(self) -> None:
        """Replace pairs of look-ups by one, where few combinations occur."""
        self.lookups.sort(key=lambda lookup: -lookup[0].size)
        while len(self.lookups) > 1:
            (x, i), (y, j) = self.lookups[-2:]
            joint, example = distinct_pairs(i, j)
            if len(example) * _WORTH_JOINING > len(joint):
                return
            table = Linear(len(example), gathers=[(x, i[example]), (y, j[example])])
            self.lookups[-2:] = [(table, joint)]

    def at(self, cells: Ints) -> Node:
        """Return the predictor's value in some cells."""
        if not self:
            return Constant(np.zeros(len(cells)))
        gathers = [reached(table, index[cells]) for table, index in self.lookups]
        if self.is_one_table:
            return gathers[0][0][gathers[0][1]]
        rows, entries = np.arange(len(cells)), []
        for table, index, value in self.slopes:
            part, column = reached(table, index[cells])
            entries.append((part, rows, column, value[cells]))
        matrices = [(weights, matrix[cells]) for weights, matrix in self.dense]
        return Linear(len(cells), gathers, matrices, entries)


def reached(table: Node, index: Ints) -> tuple[Node, Ints]:
    """Narrow a look-up to the run that it reads, so that a shard keeps sums for that alone."""
    low = int(index.min())
    return table[low : int(index.max()) + 1], index - low
