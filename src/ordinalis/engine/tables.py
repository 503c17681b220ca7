"""Arithmetic on tables of draws: C-ordered arrays whose last axis is padded to whole lanes."""

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import compiled
from ordinalis.engine.instructions import Kernel


def run(kernel: Kernel, *arguments: int | Floats | Ints) -> None:
    """Call a kernel on whole numbers and contiguous arrays."""
    kernel.run(*(x.ctypes.data if isinstance(x, np.ndarray) else int(x) for x in arguments))


@compiled
def add_products(
    out: Floats, table: Floats, starts: Ints, stops: Ints, index: Ints, weight: Floats
) -> None:
    """Add a sparse matrix times `table` to `out`. A row's sum never depends on other rows."""
    for row in range(len(starts)):
        total = out[row]
        for entry in range(starts[row], stops[row]):
            factor, values = weight[entry], table[index[entry]]
            if factor != 0.0:
                for i in range(len(values)):
                    total[i] += factor * values[i]


@compiled
def count_below(edges: Floats, edge_set: Ints, values: Floats, out: Ints) -> None:
    """Count the ordered edges[edge_set[row], :, draw] that lie below values[row, draw]."""
    for row in range(values.shape[0]):
        own = edges[edge_set[row]]
        for i in range(values.shape[1]):
            first, size = 0, len(own)
            while size > 1:
                half = size >> 1
                first += half * (own[first + half - 1, i] < values[row, i])
                size -= half
            out[row, i] = first + (own[first, i] < values[row, i])
