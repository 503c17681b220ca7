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
_BLOCK = 500_000  # values at nodes that are computed at a time


@inner
def _lagrange(t: float) -> tuple[float, float, float, float]:
    """Return the weights of the nodes at -1, 0, 1 and 2, for a point t from 0 to 1."""
    inner_pair, outer_pair = t * (t - 1.0) * (1.0 / 6.0), (t + 1.0) * (t - 2.0) * 0.5
    return inner_pair * (2.0 - t), outer_pair * (t - 1.0), -outer_pair * t, inner_pair * (t + 1.0)


@compiled
def _spread(position: Floats, weight: Floats, out: Floats) -> None:
    """Add each row's weight to the (nodes, draws) around its (rows, draws) position."""
    for row in range(position.shape[0]):
        own = weight[row]
        for i in range(position.shape[1]):
            node = np.uint32(position[row, i])
            a, b, c, d = _lagrange(position[row, i] - node)
            out[node - np.uint32(1), i] += own * a
            out[node, i] += own * b
            out[node + np.uint32(1), i] += own * c
            out[node + np.uint32(2), i] += own * d


@compiled
def _interpolate(position: Floats, table: Floats, low: float, high: float, out: Floats) -> None:
    """Write (rows, quantities, draws) from (quantities, nodes, draws), within their bounds."""
    for quantity in range(table.shape[0]):
        at = table[quantity]
        for row in range(position.shape[0]):
            for i in range(position.shape[1]):
                node = np.uint32(position[row, i])
                a, b, c, d = _lagrange(position[row, i] - node)
                value = a * at[node - np.uint32(1), i] + b * at[node, i]
                value += c * at[node + np.uint32(1), i] + d * at[node + np.uint32(2), i]
                out[row, quantity, i] = min(max(value, low), high)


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
        out = np.zeros((stop - start, position.shape[1]))
        position -= start
        _spread(position, np.ascontiguousarray(weight), out)
        return slice(start, stop), out

    def total(self, weights: Floats, score: Floats | None) -> Floats:
        """Return (levels or 1, padded draws): the sum over nodes with (nodes, draws) weights."""
        parts = (np.einsum("nd,nkd->kd", weights[run], at) for run, at in self._at_nodes(score))
        total = sum(parts, np.zeros(1))
        return total.clip(min=0) if score is None or score.min() >= 0 else total

    def table(self, scores: list[Floats]) -> Floats:
        """Return (quantities, nodes, padded draws): the mean of each score, or else each level."""
        asked: list[Floats | None] = [*scores] or [None]
        parts = [np.concatenate([at for _, at in self._at_nodes(score)]) for score in asked]
        return np.ascontiguousarray(np.concatenate(parts, axis=1).swapaxes(0, 1))


def interpolated(position: Floats, table: Floats, scores: list[Floats]) -> Floats:
    """Return (rows, quantities, padded draws), from the `Grid.table` of these scores."""
    low, high = (np.min(scores), np.max(scores)) if scores else (0, 1)
    out = np.empty((len(position), len(table), position.shape[1]))
    _interpolate(position, table, float(low), float(high), out)
    return out
