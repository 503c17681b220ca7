"""Kernels that multiply the chances of a pattern's answers at each node of a grid.

They work in a `table` with a row of `span` nodes for each answer, and a further row for each
combination of answers that many patterns share. A table of weights, as large, follows it.
"""

from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import exp, log
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Lanes, Vector, any_lane, splat

_RESCALING = 6  # factors, each of at most eight answers, that cannot underflow together
_FAR = 1e60  # from 1: where a running product is folded into its log


@Kernel
def fill_table(
    answers: int, combined: int, pairs: Indices, span: int, nodes: int, logs: Vector, table: Vector
) -> None:
    """Fill the answers' rows from `logs`, then each combination's from its pair of earlier rows."""
    for row in range(answers):
        for q in range(span):
            table[row * span + q] = exp(logs[row * nodes + q])
    for row in range(combined):
        left, right = table + pairs[2 * row] * span, table + pairs[2 * row + 1] * span
        product = table + (answers + row) * span
        for q in range(span):
            product[q] = left[q] * right[q]


@Kernel
def collect_weights(
    answers: int,
    combined: int,
    pairs: Indices,
    span: int,
    nodes: int,
    d_logs: Vector,
    weights: Vector,
) -> None:
    """Hand each combination's weights to its answers. They are the derivatives in `logs`."""
    for row in range(combined - 1, -1, -1):
        left, right = weights + pairs[2 * row] * span, weights + pairs[2 * row + 1] * span
        own = weights + (answers + row) * span
        for q in range(span):
            weight = own[q]
            left[q] += weight
            right[q] += weight
    for row in range(answers):
        for q in range(span):
            d_logs[row * nodes + q] += weights[row * span + q]


@inner
def multiply(
    table: Vector, places: Indices, first: int, last: int, width: int, product: Vector
) -> tuple[Lanes, Lanes]:
    """Multiply the runs of `table` that start at places[first:last], of which there are over one.

    Return the sum of `product`, and the log of the number by which it has been divided.
    """
    # Runs are short, so each loop takes two or three of them, and less goes on starting loops.
    log_scale, so_far, column = splat(0.0), table + places[first], first + 1
    while last - column > 2:
        a, b = table + places[column], table + places[column + 1]
        for q in range(width):
            product[q] = so_far[q] * a[q] * b[q]
        so_far, column = product, column + 2
        if (column - first) % _RESCALING == 1:
            whole = splat(0.0)
            for q in range(width):
                whole += product[q]
            log_scale, scale = log_scale + log(whole), 1.0 / whole
            for q in range(width):
                product[q] *= scale
    whole, a, b = splat(0.0), table + places[column], table + places[last - 1]
    if last - column == 2:
        for q in range(width):
            product[q] = term = so_far[q] * a[q] * b[q]
            whole += term
    else:
        for q in range(width):
            product[q] = term = so_far[q] * a[q]
            whole += term
    return whole, log_scale


@inner
def add_weights(
    weights: Vector, places: Indices, first: int, last: int, width: int, by: Vector, scale: Lanes
) -> None:
    """Add `by` times `scale` to each of the runs that `multiply` read."""
    while last - first > 2:
        a, b, c = weights + places[first], weights + places[first + 1], weights + places[first + 2]
        for q in range(width):
            weight = by[q] * scale
            a[q] += weight
            b[q] += weight
            c[q] += weight
        first += 3
    for column in range(first, last):
        a = weights + places[column]
        for q in range(width):
            a[q] += by[q] * scale


@Kernel
def sum_one_trait(
    patterns: int,
    columns: int,
    records: Indices,
    count: Doubles,
    table: Vector,
    weights: Vector,
    product: Vector,
    out: Vector,
) -> None:
    """Sum each pattern over its nodes. Its record is their number, then its places in `table`."""
    total, shared = splat(0.0), splat(1.0)
    for pattern in range(patterns):
        start = pattern * (1 + columns)
        width, first, last = int(records[start]), start + 1, start + 1 + columns
        whole, log_scale = multiply(table, records, first, last, width, product)
        people = count[pattern]
        add_weights(weights, records, first, last, width, product, people / whole)
        total += people * log_scale
        if people == 1.0:  # such patterns share one logarithm
            shared *= whole
            if not any_lane((shared < 1 / _FAR) | (shared > _FAR)):
                continue
            whole, shared = shared, splat(1.0)
        total += people * log(whole)
    out[0] = total + log(shared)
