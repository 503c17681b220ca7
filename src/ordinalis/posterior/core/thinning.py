"""Samples of rows and of draws, which bound the work of plots and reports on large data."""

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.formula.spreads import sample_rows as sample_rows
from ordinalis.model.design import Design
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
