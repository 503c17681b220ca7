"""Generalised Pareto tails, and the importance sampling that they steady (Vehtari et al., 2024)."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy import uint64

from ordinalis.arrays import Floats
from ordinalis.engine.compiler import compiled, outlined
from ordinalis.engine.elementary import exp
from ordinalis.engine.lanes import WIDTH, splat, vector_at

_reordering: Any = partial(outlined, fastmath={"contract", "reassoc"})


@_reordering
def _mean_log(excess: Floats, count: int, rate: float, run: int) -> float:
    """Return the mean of log(1 - rate * excess), with one log for each run of terms."""
    total = 0.0
    start = 0
    while start < count:
        product = 1.0
        for i in range(run if start + run < count else count - start):
            product *= 1 - rate * excess[uint64(start + i)]
        total += math.log(product)
        start += run
    return total / count


@outlined
def fit_pareto(excess: Floats, count: int, fitness: Floats) -> tuple[float, float]:
    """Return Zhang and Stephens's (2009) shape, shrunk as in PSIS, and scale of rising excesses."""
    grid = 30 + int(math.sqrt(count))
    quartile, largest = excess[int(count / 4 + 0.5) - 1], excess[count - 1]
    if not (quartile > 0 and largest / quartile < 1e280):
        return math.nan, math.nan
    # Every term lies between this bound and its inverse, so a run's product cannot overflow.
    bound = largest / quartile * math.sqrt(grid) + 12.0 * grid
    run = int(700 / math.log(bound))
    best = -math.inf
    for j in range(grid):
        rate = 1 / largest + (1 - math.sqrt(grid / (j + 0.5))) / (3 * quartile)
        shape = _mean_log(excess, count, rate, run)
        fitness[j] = count * (math.log(-rate / shape) - shape - 1)
        best = fitness[j] if fitness[j] > best else best
    weights = rates = 0.0
    for j in range(grid):
        if fitness[j] > best - 30:
            weight = math.exp(fitness[j] - best)
            weights += weight
            rates += weight * (1 / largest + (1 - math.sqrt(grid / (j + 0.5))) / (3 * quartile))
    shape = _mean_log(excess, count, rates / weights, run)
    return (count * shape + 5) / (count + 10), -shape * weights / rates


@outlined
def _sum_exp(values: Floats, start: int, sign: float, origin: float, spare: Floats) -> float:
    """Return the sum of exp(sign * (value - origin)) from `start` on."""
    whole = (len(values) - start) // WIDTH
    source, lanes = vector_at(np.int64(values.ctypes.data) + 8 * start), splat(0.0)
    for i in range(whole):
        lanes += exp((source[i] - origin) * sign)
    vector_at(np.int64(spare.ctypes.data))[0] = lanes
    total = 0.0
    for i in range(WIDTH):
        total += spare[i]
    for i in range(start + whole * WIDTH, len(values)):
        total += math.exp((values[i] - origin) * sign)
    return total


@compiled
def _leave_out(ordered: Floats, highest: Floats, hazards: Floats, out: Floats) -> None:
    """Each row of `ordered` starts with its least log likelihoods, sorted: the largest ratios."""
    size, tail = ordered.shape[1], len(hazards)
    excess, spare = np.empty(tail), np.empty(tail + 32)
    for row in range(len(ordered)):
        values = ordered[row]
        least, shape, scale = values[0], math.nan, math.nan
        cutoff = math.exp(least - values[tail])
        for j in range(tail):
            excess[j] = math.exp(least - values[tail - 1 - j]) - cutoff
        if tail >= 5:
            shape, scale = fit_pareto(excess, tail, spare)
        # A raw ratio times its likelihood is the same in every draw.
        weights, products = _sum_exp(values, tail, -1.0, least, spare), float(size - tail)
        for j in range(tail):
            raw = weight = max(excess[j] + cutoff, 1e-300)
            if scale > 0:
                weight = min(cutoff + scale * math.expm1(shape * hazards[j]) / shape, 1.0)
            weights += weight
            products += weight / raw
        likelihoods = _sum_exp(values, np.int64(0), 1.0, highest[row], spare)
        out[row, 0] = least + math.log(products / weights)
        out[row, 1] = highest[row] + math.log(likelihoods / size)
        # No fit means ties or too few draws. Only equal ratios are safe then.
        flat = highest[row] - least < 1e-12
        out[row, 2] = 0.0 if flat else shape if scale > 0 else math.inf


def leave_one_out(log_likelihood: Floats, efficiency: float) -> Floats:
    """Return (rows, 3): the log predictive density left out, the same left in, and Pareto k.

    `log_likelihood` is (rows, draws), and is reordered in place. `efficiency` is the effective
    share of the draws, which sets how many of them make the tail.
    """
    ordered = np.require(log_likelihood, float, ["C", "W"])
    size = ordered.shape[1]
    tail = int(3 * math.sqrt(size / efficiency)) if size * efficiency > 225 else size // 5
    ordered.partition(tail, axis=1)
    ordered[:, :tail].sort(axis=1)
    hazards, out = -np.log1p(-(np.arange(tail) + 0.5) / max(tail, 1)), np.empty((len(ordered), 3))
    _leave_out(ordered, ordered.max(axis=1), hazards, out)
    return out
