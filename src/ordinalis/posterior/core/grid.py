"""Many rows that differ only in their location, answered from a grid of locations.

In each draw, every chance is a smooth function of the location. It is computed at evenly spaced
nodes, and a row is a cubic interpolation of the four nearest, to about 1e-6. A row then costs the
same however many levels there are, and however many groups it is averaged over.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.compiler import compiled, inner
from ordinalis.model.density.cut_sets import middle_cut
from ordinalis.posterior.core.latent import Latent

_STEP = 0.1  # of the link's `quadrature_step`: the error is about step**4 / 80
_REACH = 6.0  # posterior sds of a row's location. A row that goes further is computed exactly.
_ROWS_TO_A_NODE = 3  # with fewer, a grid saves too little
_MOST_NODES = 1000
_TILE = 128  # draws that are taken through all rows at a time, so that they stay in the cache
_BLOCK = 500_000  # values at nodes that are computed at a time


@inner
def _lagrange(position: Floats, weight: float, first: Ints, weights: Floats) -> None:
    """Write the first of the four nodes around each position, and their (4, draws) weights."""
    for i in range(len(position)):
        node = np.int32(position[i])
        t = position[i] - node
        near, far = weight * t * (t - 1.0) * (1.0 / 6.0), weight * (t + 1.0) * (t - 2.0) * 0.5
        first[i] = node - 1
        weights[0, i], weights[1, i] = near * (2.0 - t), far * (t - 1.0)
        weights[2, i], weights[3, i] = -far * t, near * (t + 1.0)


@compiled
def _spread(position: Floats, weight: Floats, start: int, out: Floats) -> None:
    """Add each row's weight to the (draws, nodes from `start`) around its position in each."""
    rows, draws = position.shape
    first, weights = np.empty(_TILE, np.int32), np.empty((4, _TILE))
    for tile in range(0, draws, _TILE):
        own = out[tile : tile + _TILE]
        for row in range(rows):
            _lagrange(position[row, tile : tile + _TILE], weight[row], first, weights)
            for i in range(len(own)):
                for k in range(4):
                    own[i, np.uint32(first[i] - start + k)] += weights[k, i]


@compiled
def _interpolate(position: Floats, table: Floats, low: float, high: float, out: Floats) -> None:
    """Write (rows, quantities, draws) from (quantities, draws, nodes), within their bounds."""
    rows, draws = position.shape
    first, weights = np.empty(_TILE, np.int32), np.empty((4, _TILE))
    for tile in range(0, draws, _TILE):
        for row in range(rows):
            _lagrange(position[row, tile : tile + _TILE], 1.0, first, weights)
            for quantity in range(len(table)):
                at, own = table[quantity, tile : tile + _TILE], out[row, quantity, tile:]
                for i in range(len(at)):
                    value = 0.0
                    for k in range(4):
                        value += weights[k, i] * at[i, np.uint32(first[i] + k)]
                    own[i] = min(max(value, low), high)


def _origin_and_step(example: Latent) -> tuple[Floats, Floats]:
    """Return the middle cut of one row in each draw, and the distance between nodes."""
    family = example.family
    step = _STEP * family.link.quadrature_step / family.steepness(example.levels)
    origin = example.cuts[example.cut_set[0], middle_cut(example.levels)]
    return origin, step / example.inverse_scale[0]


@dataclass(frozen=True)
class Grid:
    """Node k lies at `first + k * step`, and is otherwise like the one row of `example`."""

    example: Latent
    first: Floats  # (padded draws,), like the next
    step: Floats
    size: int

    @classmethod
    def spanning(cls, example: Latent, locations: Floats, kept: Ints) -> tuple["Grid | None", Ints]:
        """Return a grid for most rows if that pays, and their order along it.

        `locations` has each row's location in the few draws that are `kept`.
        """
        origin, step = _origin_and_step(example)
        position = (locations[:, : len(kept)] - origin[kept]) / step[kept]
        mean, reach = position.mean(axis=1), _REACH * position.std(axis=1)
        low, high = np.quantile(mean - reach, 0.002) - 3, np.quantile(mean + reach, 0.998) + 3
        if not high - low < min(_MOST_NODES, len(mean) / _ROWS_TO_A_NODE):
            return None, np.arange(len(mean))
        return cls(example, origin + low * step, step, int(high - low) + 1), mean.argsort()

    def positions(self, location: Floats) -> tuple[Floats, Bools]:
        """Return the rows' places among the nodes, for those that stay within them; and which."""
        location -= self.first
        location *= 1 / self.step
        inside = (location.min(axis=1) >= 1) & (location.max(axis=1) < self.size - 2)
        return location if inside.all() else location[inside], inside

    def _at_nodes(self, score: Floats | None) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of nodes, each with its `Latent.padded_sums`."""
        is_lean = score is not None and self.example.new_groups is None
        length = max(1, _BLOCK // (len(self.step) * (1 if is_lean else self.example.levels)))
        for start in range(0, self.size, length):
            nodes = np.arange(start, min(start + length, self.size))
            location = self.first + nodes[:, None] * self.step
            cut_set = self.example.cut_set.repeat(len(nodes))
            latent = replace(self.example, location=location, cut_set=cut_set)
            yield slice(start, start + length), latent.padded_sums(score)

    def spread(self, position: Floats, weight: Floats) -> tuple[slice, Floats]:
        """Return a run of nodes, and the weights with which they stand for these rows."""
        start, stop = int(position.min()) - 1, int(position.max()) + 3
        out = np.zeros((position.shape[1], stop - start))
        _spread(position, np.ascontiguousarray(weight), start, out)
        return slice(start, stop), out.T

    def total(self, weights: Floats, score: Floats | None) -> Floats:
        """Return (levels or 1, padded draws): the sum over nodes with (nodes, draws) weights."""
        parts = (np.einsum("nd,nkd->kd", weights[run], at) for run, at in self._at_nodes(score))
        total = sum(parts, np.zeros(1))
        return total.clip(min=0) if score is None or score.min() >= 0 else total

    def table(self, scores: list[Floats]) -> Floats:
        """Return (quantities, padded draws, nodes): the mean of each score, or else each level."""
        asked: list[Floats | None] = [*scores] or [None]
        parts = [np.concatenate([at for _, at in self._at_nodes(score)]) for score in asked]
        return np.ascontiguousarray(np.concatenate(parts, axis=1).transpose(1, 2, 0))


def interpolated(position: Floats, table: Floats, scores: list[Floats]) -> Floats:
    """Return (rows, quantities, padded draws), from the `Grid.table` of these scores."""
    low, high = (np.min(scores), np.max(scores)) if scores else (0, 1)
    out = np.empty((len(position), len(table), position.shape[1]))
    _interpolate(position, table, float(low), float(high), out)
    return out
