"""Exact tail quantiles of many series of draws, without sorting them."""

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.compiler import compiled, inner
from ordinalis.engine.lanes import WIDTH, at_least, at_most, splat, vector_at

TAIL = 0.025


@inner
def _select(values: Floats, size: int, rank: int) -> float:
    """Return the value of this rank, from 0, and move the smaller ones before it (quickselect)."""
    start = 0
    while True:
        a, b, c = values[start], values[(start + size) >> 1], values[size - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        edge = start
        # Always swapping costs less than mispredicting.
        for i in range(start, size):
            value = values[np.uint64(i)]
            values[np.uint64(i)], values[np.uint64(edge)] = values[np.uint64(edge)], value
            edge += value < pivot
        if edge == start:  # the pivot is the least: set its copies aside
            for i in range(start, size):
                value = values[i]
                values[i], values[edge] = values[edge], value
                edge += not value > pivot
            if rank < edge:
                return float(pivot)
        start, size = (start, edge) if rank < edge else (edge, size)


@inner
def _bucket_minima(values: Floats, size: int, extremes: Floats) -> float:
    """Put value i in bucket i % buckets, and return the sum of the values.

    The rows of `extremes` get each bucket's minimum, its maximum negated, and a partial sum.
    """
    buckets, sums = extremes.shape[1], extremes[2]
    rounds, step = size // buckets, buckets // WIDTH
    source, out = vector_at(np.int64(values.ctypes.data)), vector_at(np.int64(extremes.ctypes.data))
    for j in range(step):
        low, high, total = splat(np.inf), splat(-np.inf), splat(0.0)
        for turn in range(rounds):
            four = source[turn * step + j]
            low, high, total = at_most(low, four), at_least(high, four), total + four
        out[j], out[step + j], out[2 * step + j] = low, -high, total
    rest, whole = values[rounds * buckets : size], 0.0
    for j in range(len(rest)):
        extremes[0, j], extremes[1, j] = min(extremes[0, j], rest[j]), min(extremes[1, j], -rest[j])
        whole += rest[j]
    for j in range(buckets):
        whole += sums[j]
    return whole


@compiled
def _summarise(
    series: Floats, size: int, position: float, extremes: Floats, candidates: Floats, out: Floats
) -> None:
    """Write each row's mean, and the quantiles that lie `position` values in from either end.

    The r-th smallest of the buckets' minima is an upper bound on the r-th smallest value, and few
    values lie below it. Only those are searched. The upper tail is the lower one of -values.
    """
    rank, buckets = min(int(position) + 1, size - 1), extremes.shape[1]
    chosen = np.empty(buckets + 1, np.uint64)
    for row in range(len(series)):
        values = series[row]
        out[row, 0] = _bucket_minima(values, size, extremes) / size
        for side in range(2):
            sign, minima = 1.0 - 2.0 * side, extremes[side]
            for j in range(buckets):
                candidates[j] = minima[j]
            after, found, count = _select(candidates, buckets, rank), 0, 0
            for j in range(buckets):
                chosen[np.uint64(found)] = j
                found += minima[j] < after
            for start in range(0, size, buckets):
                for j in range(found):
                    i = chosen[j] + np.uint64(start)
                    if i >= np.uint64(size):
                        break
                    value = sign * values[i]
                    candidates[np.uint64(count)] = value
                    count += value < after
            if count > rank:
                after = _select(candidates, count, rank)
            before = after
            if count >= rank > 0:
                before = candidates[0]
                for j in range(rank):
                    before = max(before, candidates[j])
            out[row, 1 + side] = sign * (before + (after - before) * (position - int(position)))


def mean_and_interval(draws: Floats, size: int | None = None, interval: float = 0.95) -> Floats:
    """Return (..., 3): the mean and the central interval, by NumPy's rule, along the last axis.

    With `size`, only that many draws count, and the rest is padding.
    """
    size = draws.shape[-1] if size is None else size
    if not 0 < size <= draws.shape[-1]:
        raise ValueError(f"cannot summarise {size} of {draws.shape[-1]} draws")
    series = np.require(draws, float, ["C", "W"]).reshape(-1, draws.shape[-1])
    tail = (1 - interval) / 2
    position, out = tail * (size - 1), np.empty((len(series), 3))
    buckets = 2 * WIDTH * (int(position) // WIDTH + 1)  # twice the rank that is sought
    _summarise(series, size, position, np.empty((3, buckets)), np.empty(size + buckets), out)
    # The search compares values, so it would pass over a NaN.
    if (undefined := np.isnan(out[:, 0])).any():
        out[undefined, 1:] = np.quantile(series[undefined, :size], [tail, 1 - tail], axis=1).T
    return out.reshape(*draws.shape[:-1], 3)
