"""The sampler's own likelihood, with each cell's group effects given as a shift of its location."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import Addresses, Instructions, Node, add_to_adjoint, copy
from ordinalis.engine.program import Graph, Program
from ordinalis.model.assembly import add_parameters
from ordinalis.model.density.cut_sets import CutValues, Sets, positions_within
from ordinalis.model.density.latent_graph import LatentGraph
from ordinalis.model.density.summands import Summands, distinct_pairs
from ordinalis.model.density.target import Builder
from ordinalis.model.design import Design
from ordinalis.model.likelihood import likelihood_shards

# Of the differences in a shift, in widths of the latent noise. It balances a bias of its square
# against rounding over its square.
_STEP = 1e-3


def without_groups(design: Design) -> Design:
    """Return the design less the group terms of its location."""
    location = design.encoding.location
    terms = tuple(term for term in location.terms if term not in location.groupings)
    encoding = replace(design.encoding, location=replace(location, terms=terms))
    variables = tuple(each for each in design.variables if each.name in encoding.parameters)
    return replace(design, encoding=encoding, variables=variables)


class Expansion(NamedTuple):
    """The log likelihood, its gradient in the parameters, and its derivatives in each shift."""

    value: float
    gradient: Floats
    slope: Floats
    weight: Floats  # minus the second derivative
    third: Floats


class Conditional:
    """A function of the coordinates of a design without groups, and of a shift for each cell.

    A cell depends on no shift but its own, so one difference of the gradient serves all cells.
    """

    def __init__(self, design: Design) -> None:
        builder, cells = Builder(), np.arange(len(design.cells.count))
        latent = add_parameters(builder, design)
        self.size = builder.point.size
        latent.location.lookups.insert(0, (builder.claim(0.0 * cells), cells))
        self._program = _program(builder, latent, design)
        self._step = _STEP * design.encoding.location.defaults.width

    def evaluate(self, points: Floats, shifts: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the value, the gradient and the slopes at each row. One of the two may be 1-D."""
        rows = np.empty((len(points if points.ndim > 1 else shifts), self._program.size))
        rows[:, : self.size], rows[:, self.size :] = points, shifts
        values, gradients = self._program.evaluate(rows)
        return values, gradients[:, : self.size], gradients[:, self.size :]

    def expand(self, point: Floats, shift: Floats) -> Expansion:
        """Return the derivatives at one point."""
        step = self._step
        values, gradients, slopes = self.evaluate(point, np.add.outer([0, step, -step], shift))
        here, ahead, behind = slopes
        weight, third = (behind - ahead) / (2 * step), (ahead + behind - 2 * here) / step**2
        return Expansion(values[0], gradients[0], here, weight, third)

    def change_in_gradient(
        self, point: Floats, shift: Floats, mean: Floats, variance: Floats
    ) -> Floats:
        """Return the sum over cells of mean * f' + variance * f'' / 2.

        Here f is a cell's gradient in the parameters, as a function of its shift. A variance may
        be negative.
        """
        square = self._step**2 / max(np.abs(variance).max(), np.abs(mean).max() ** 2, 1e-12)
        up, down = np.sqrt(np.maximum(square * np.array([variance, -variance]), 0))
        moved = shift + square * mean
        shifts = np.array([moved + up, moved - up, shift + down, shift - down])
        return np.array([1, 1, -1, -1]) @ self.evaluate(point, shifts)[1] / (2 * square)


def weighted_program(design: Design, group: Ints) -> Program:
    """Return the log likelihood of (parameters, each cell's shift, each group's weight).

    Weights change only the gradient in the parameters, where each multiplies its group's share.
    """
    builder, cells = Builder(), np.arange(len(group))
    latent = add_parameters(builder, design)
    shift, weight = builder.claim(0.0 * cells), builder.claim(np.ones(group.max() + 1))

    def weighted(node: Node, owner: Ints) -> Node:
        return _Weighted(node, weight[owner]) if node.size else node

    def pairs(own: Ints, lower: Ints, upper: Ints) -> tuple[Node, Node]:
        ends, gaps = latent.pairs(own, lower, upper)
        return weighted(ends, np.tile(group[own], 2)), weighted(gaps, group[own])

    # Each group reads its own copy of the cuts.
    cut_set, example = distinct_pairs(group, latent.cut_set)
    shared, source, owner = latent.values, latent.cut_set[example], group[example]
    sets, first = Sets(shared.sets.levels[source]), shared.sets.first[source]
    cuts = shared.cuts[first[sets.set_of_cut] + sets.position]
    gaps = shared.gaps[(first - source)[sets.set_of_gap] + positions_within(sets.levels - 2)]
    values = CutValues(
        sets, weighted(cuts, owner[sets.set_of_cut]), weighted(gaps, owner[sets.set_of_gap])
    )
    location = Summands([(weighted(latent.location.at(cells), group) + shift, cells)])
    scale = Summands([(weighted(latent.scale.at(cells), group), cells)] if latent.scale else [])
    own = LatentGraph(latent.link, location, scale, values, cut_set, latent.pairs and pairs)
    return _program(builder, own, design)


def _program(builder: Builder, latent: LatentGraph, design: Design) -> Program:
    shards = likelihood_shards(design.spec.likelihood, latent, design.cells)
    return Program(Graph(builder.point, shards=shards))


class _Weighted(Node):
    """A copy of x, whose derivative is multiplied by a weight on its way back."""

    def __init__(self, x: Node, weight: Node) -> None:
        super().__init__(x.size, (x, weight))

    def forward(self, at: Addresses) -> Instructions:
        return copy(self.size, at.value(self.inputs[0]), at.value(self))

    def backward(self, at: Addresses) -> Instructions:
        x, weight = self.inputs
        return add_to_adjoint(at, x, self.size, at.adjoint(self), 1, at.value(weight), 1)
