"""Histograms of the answers in each stratum: observed, expected and simulated from the posterior.

Each has one row for each stratum, and as many columns as the longest scale has bands.
"""

from functools import partial

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import group_rows
from ordinalis.io.reduction.sample import Sample
from ordinalis.posterior.answers.strata import Bands, Strata
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters

_FEW = 4  # so many answers to a row are quicker to draw one by one than as a multinomial


def observed_counts(strata: Strata, parameters: Parameters) -> Floats:
    """Count the answers. One known only as a range is shared out as the model expects."""
    cells, out = strata.cells, _zeros(strata)
    used, exact = strata.of_cell >= 0, cells.low == cells.high
    for bands in set(strata.bands):
        has_scale = np.array([own is bands for own in strata.bands])
        own = used & exact & has_scale[strata.of_cell]
        np.add.at(out, (strata.of_cell[own], bands.of_level[cells.low[own]]), cells.count[own])

    def share_out(rows: Ints, latent: Latent) -> Floats:
        chances = latent.given_range(cells.low[rows], cells.high[rows]).mean(axis=2)
        return _banded(strata, rows, chances) * cells.count[rows, None]

    ranges = np.flatnonzero(used & ~exact)
    for rows, counts in Cases(parameters, strata.encoded).map(share_out, ranges):
        np.add.at(out[:, : counts.shape[1]], strata.of_cell[rows], counts)
    return out


def expected_counts(strata: Strata, parameters: Parameters) -> Floats:
    """Return the posterior mean of the counts that the model expects."""
    cases, out = Cases(parameters, strata.encoded), _zeros(strata)
    example, count = _merged(strata, cases)

    def expect(rows: Ints, latent: Latent) -> Floats:
        return _banded(strata, rows, latent.probabilities().mean(axis=2)) * count[rows, None]

    for rows, counts in cases.map(expect, example):
        np.add.at(out[:, : counts.shape[1]], strata.of_cell[rows], counts)
    return out


def simulated_counts(strata: Strata, parameters: Parameters) -> Floats:
    """Return (strata, bands, draws): the counts in a replicate of the data from each draw."""
    if strata.cells.sample is not None:
        return _simulated_under_design(strata, parameters, strata.cells.sample)
    cases, out = Cases(parameters, strata.encoded), _zeros(strata, parameters.samples)
    example, count = _merged(strata, cases)

    def one_each(turn: int, rows: Ints, latent: Latent) -> Ints:
        levels = latent.simulate(np.random.default_rng([parameters.seed, turn, rows[0]]))
        place = _bands(strata, rows).of_level[levels] + strata.of_cell[rows, None] * out.shape[1]
        return (place * latent.samples + np.arange(latent.samples)).ravel()

    def many_each(rows: Ints, latent: Latent) -> Floats:
        chances = _banded(strata, rows, latent.probabilities()).clip(min=0).mT
        chances /= chances.sum(axis=2, keepdims=True)
        rng = np.random.default_rng([parameters.seed, _FEW, rows[0]])
        return rng.multinomial(count[rows, None].round().astype(np.int64), chances).mT + 0.0

    few = example[count[example] <= _FEW]
    for turn in range(_FEW):
        for _, places in cases.map(partial(one_each, turn), few[count[few] > turn], depth=4):
            np.add.at(out.reshape(-1), places, 1.0)
    for rows, counts in cases.map(many_each, example[count[example] > _FEW]):
        np.add.at(out[:, : counts.shape[1]], strata.of_cell[rows], counts)
    return out


def _simulated_under_design(strata: Strata, parameters: Parameters, sample: Sample) -> Floats:
    """Draw each stratum's effective number of answers, and weigh them up to its size."""
    cells, expected = strata.cells, _zeros(strata, parameters.samples)
    residuals, used = np.zeros((len(cells.count), expected.shape[1])), strata.of_cell >= 0

    def chances(rows: Ints, latent: Latent) -> Floats:
        return _banded(strata, rows, latent.probabilities()).clip(min=0)

    for rows, own in Cases(parameters, strata.encoded).map(chances, np.flatnonzero(used)):
        bands, band = own.shape[1], _bands(strata, rows).of_level[cells.low[rows]]
        residuals[rows, :bands] = np.eye(bands)[band] - own.mean(axis=2)
        np.add.at(expected[:, :bands], strata.of_cell[rows], own * cells.count[rows, None, None])
    effects = sample.cautious_effects(residuals, strata.of_cell + 1, len(expected) + 1)[1:]
    effective = np.maximum(strata.answers / effects, 1).round().astype(np.int64)
    shares = (expected / expected.sum(axis=1, keepdims=True)).mT
    drawn = np.random.default_rng(parameters.seed).multinomial(effective[:, None], shares)
    return drawn.mT * (strata.answers / effective)[:, None, None]


def _merged(strata: Strata, cases: Cases) -> tuple[Ints, Floats]:
    """Return one cell for each distinct row of each stratum and, by cell, the counts they carry."""
    used, count = np.flatnonzero(strata.of_cell >= 0), np.zeros(cases.size)
    number, example = group_rows([cases.distinct[0][used], strata.of_cell[used]])
    count[used[example]] = np.bincount(number, strata.cells.count[used])
    return used[example], count


def _zeros(strata: Strata, *draws: int) -> Floats:
    return np.zeros((len(strata.bands), max(len(b.labels) for b in strata.bands), *draws))


def _bands(strata: Strata, block: Ints) -> Bands:
    return strata.bands[strata.of_cell[block[0]]]


def _banded(strata: Strata, block: Ints, by_level: Floats) -> Floats:
    return np.add.reduceat(by_level, _bands(strata, block).starts, axis=1)
