"""A population's effects, given the hyperparameters, where prior and likelihood are normal."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import inverse_root, log
from ordinalis.engine.graph import ZERO, Node, Operand, View, as_node, concatenate
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.reparameterisations.shrinkage import Shrunk
from ordinalis.model.density.target import Population, Target


class PopulationPriors:
    """Evaluates the prior of every population."""

    def __init__(self, target: Target) -> None:
        self.sizes = [len(each.factor) for each in target.populations]
        entries = (entry for each in target.populations for row in each.factor for entry in row)
        self.program = Program(Graph(target.density.point, output=concatenate([*entries, 0.0])))

    def precisions(self, point: Floats) -> list[Floats]:
        """Return the precision of any one level's terms, for each population."""
        values, found = self.program.output(point[None])[0], []
        for size in self.sizes:
            factor, lower = np.zeros((size, size)), np.tri(size, dtype=bool)
            factor[lower], values = np.split(values, [lower.sum()])
            inverse = np.linalg.inv(factor)
            found.append(inverse.T @ inverse)
        return found


def _sum(terms: Sequence[Operand]) -> Node:
    return reduce(add, terms, ZERO)


def _from_standard(
    population: Population,
    information: Floats,
    pull: Sequence[Operand],
    z: Sequence[Node],
    *,
    in_eigenbasis: bool,
) -> tuple[list[Node], list[Node]]:
    """Return the effects for standard coordinates `z`, and the terms of the log Jacobian.

    The log likelihood of level j is taken as pull[j] @ u - u @ information[j] @ u / 2.
    """
    factor, terms = population.factor, range(len(z))
    if len(z) == 1:
        shrunk = Shrunk(factor[0][0], information[:, 0, 0], as_node(pull[0]), z[0])
        return [shrunk[:-1]], [shrunk[-1], log(factor[0][0]) * z[0].size]

    h = [[as_node(information[:, max(a, b), min(a, b)]) for b in terms] for a in terms]
    # The effects are factor @ e, where e has the precision I + factor.T @ information @ factor.
    weighed = [[_sum([h[a][c] * factor[c][b] for c in terms[b:]]) for b in terms] for a in terms]
    # In an eigenbasis one term may be far better known than an earlier one. An upper root then
    # keeps each z to its term, where a lower one would swap them as a correlation leaves 0. Level
    # by level, the lower one mixes better when a slope's sd is near 0.
    order = list(reversed(terms) if in_eigenbasis else terms)
    root: dict[tuple[int, int], Node] = {}  # with its diagonal inverted
    solved: dict[int, Node] = {}
    for i, a in enumerate(order):
        for j, b in enumerate(order[: i + 1]):
            entry = _sum([factor[c][b] * weighed[c][a] for c in terms[b:]])
            entry = entry - _sum([root[a, c] * root[b, c] for c in order[:j]])
            root[a, b] = inverse_root(entry + 1.0) if a == b else entry * root[b, b]
        net = _sum([factor[c][a] * pull[c] for c in terms[a:]])
        solved[a] = (net - _sum([root[a, c] * solved[c] for c in order[:i]])) * root[a, a]
    e: dict[int, Node] = {}
    for a in reversed(order):
        known = _sum([root[c, a] * e[c] for c in e])
        e[a] = (solved[a] + z[a] - known) * root[a, a]
    effects = [_sum([factor[a][b] * e[b] for b in terms[: a + 1]]) for a in terms]
    return effects, [log(root[a, a] * factor[a][a]) for a in terms]


def _without_negative_part(matrices: Floats) -> Floats:
    if matrices.shape[-1] == 1:
        return np.maximum(matrices, 0)
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, 0)[..., None, :]) @ vectors.swapaxes(-1, -2)


def proper(precision: Floats, prior: Floats) -> Floats:
    """Return each level's precision, raised where the data seem to lower the prior's."""
    return _without_negative_part(np.nan_to_num(precision - prior)) + prior


def conditional_effects(
    point: Node,
    population: Population,
    prior: Floats,
    precision: Floats,
    centre: Sequence[Operand],
    *,
    in_eigenbasis: bool,
) -> tuple[list[Node], list[Node]]:
    """Return each term's effects, and the terms of the log Jacobian from their place in `point`.

    `precision` and `centre` describe each level's posterior under the `prior` precision. The result
    follows the hyperparameters away from there.
    """
    precision, terms = proper(precision, prior), range(len(centre))
    pull = [reduce(add, (precision[:, a, b] * centre[b] for b in terms)) for a in terms]
    z = [View(point, int(row[0]), len(row)) for row in population.index]
    return _from_standard(population, precision - prior, pull, z, in_eigenbasis=in_eigenbasis)
