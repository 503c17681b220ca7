"""Samples of rows and of draws, which bound the work of plots and reports on large data."""

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.data.design import Design
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.draws import Draws


def evenly_spaced(size: int, most: int) -> Ints:
    """Return at most this many of the positions below `size`, with the first and the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.int64)


def kept_draws(draws: Draws, most: int) -> Ints:
    """Return the places of up to `most` evenly spaced draws."""
    most = min(most, draws.total)
    return np.arange(most) * draws.total // most


def thinned(design: Design, draws: Draws, most: int) -> Parameters:
    """Return the parameters in those draws."""
    if most >= draws.total:
        return Parameters(design.encoding, draws, draws.samples.seed)
    kept = kept_draws(draws, most)
    values = {v.name: draws[v.name][..., kept] for v in draws.variables if v.role != "derived"}
    return Parameters(design.encoding, values, draws.samples.seed)


def sample_rows(count: Floats, most: int) -> tuple[Ints, Floats]:
    """Return at most this many rows that stand for all, and their shares, which sum to 1."""
    if len(count) <= most:
        return np.arange(len(count)), count / count.sum()
    # One from each slice of equal count. Even steps could fall in step with the order of the rows.
    points = (np.arange(most) + np.random.default_rng(0).random(most)) / most
    ends = count.cumsum()
    rows, times = np.unique(np.searchsorted(ends, points * ends[-1]), return_counts=True)
    return rows, times / most
