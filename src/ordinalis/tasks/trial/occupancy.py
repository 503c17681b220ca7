"""The chance of each state at each time: transitions multiplied out within each draw."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.posterior.core.cases import Cases

_SPACING = 0.3  # of the nodes, in log odds
_MOST_NODES = 41
_BLOCK = 500_000  # patients x draws at a time


def occupancy(steps: Cases, patients: Cases, baseline: Ints, absorbing: Bools) -> Floats:
    """Return the patients' mean chances, from their own baselines, as (times, levels, samples).

    `steps` has the first patient's move at each time from each state that is not absorbing.
    `patients` has one move of each patient, all alike but for the covariates.
    """
    samples, live = steps.parameters.samples, np.flatnonzero(~absorbing)
    nodes, chances = _starting_chances(patients, baseline, len(absorbing))
    found = [chances.sum(axis=0)]
    for rows in np.arange(steps.size).reshape(-1, len(live)):
        line, before = steps.latent(rows), chances
        chances = before * absorbing[:, None]
        for node, shift in enumerate(nodes):
            matrix = replace(line, location=line.location + shift).padded_sums()
            chances[node] += np.einsum("js,jks->ks", before[node, live], matrix)
        found.append(chances.sum(axis=0))
    return np.array(found)[..., :samples].clip(0, 1)


def _starting_chances(patients: Cases, baseline: Ints, levels: int) -> tuple[Floats, Floats]:
    """Return shifts of the log odds as (nodes, draws), and weights as (nodes, levels, draws).

    Covariates only shift a patient's log odds, and the chances are smooth in that shift. So a few
    chains stand for all the patients, each of whom is interpolated between the nearest three.
    """
    least, most = np.zeros((2, patients.parameters.width))
    for _, shift in _shifts(patients):
        least, most = np.minimum(least, shift.min(axis=0)), np.maximum(most, shift.max(axis=0))
    if not (most > least).any():
        shares = np.bincount(baseline, minlength=levels) / len(baseline)
        return least[None], np.tile(shares[:, None], (1, 1, len(least)))
    count = min(max(math.ceil(np.quantile(most - least, 0.9) / _SPACING) + 1, 3), _MOST_NODES)
    spacing, width = (most - least).clip(min=1e-12) / (count - 1), len(least)
    weights = np.zeros(count * levels * width)
    for block, shift in _shifts(patients):
        position = (shift - least) / spacing
        middle = position.round().clip(1, count - 2)
        x = position - middle
        place = (middle.astype(np.int64) * levels + baseline[block, None]) * width + np.arange(
            width
        )
        for side, weight in ((-1, x * (x - 1) / 2), (0, 1 - x * x), (1, x * (x + 1) / 2)):
            weights += np.bincount(
                place.ravel() + side * levels * width, weight.ravel(), len(weights)
            )
    nodes = least + spacing * np.arange(count)[:, None]
    return nodes, weights.reshape(count, levels, width) / len(baseline)


def _shifts(patients: Cases) -> Iterator[tuple[Ints, Floats]]:
    """Yield blocks of patients, with their log odds less those of the first patient."""

    def location(block: Ints) -> Floats:
        predictor = patients.encoding.location
        return predictor.evaluate(patients.parameters, patients.encoded, block, "fitted")

    everyone = np.arange(patients.size)
    first = location(everyone[:1])
    for block in np.array_split(everyone, math.ceil(patients.size * first.size / _BLOCK)):
        if len(block):
            yield block, location(block) - first
