"""A posterior as the inference layer sees it, and the builder that models fill in."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.graph import Node, View, concatenate
from ordinalis.engine.program import Chunk, Graph
from ordinalis.model.variables import Variable

# With up to this many levels, the coordinates of a factor are whitened together with the global
# ones. With more, level by level.
FEW_LEVELS = 40
RARE = 2.5  # answers at a level, the prior's included
_NEXT_TO_NONE = 0.3


@dataclass(frozen=True)
class Population:
    """Group effects: each level's terms are factor @ standard normals.

    The factor is lower triangular, and its nodes depend on the hyperparameters alone.
    """

    index: Ints  # (terms, levels), one run of consecutive coordinates
    factor: Sequence[Sequence[Node]]
    level: Ints | None  # of each cell, from which nesting can be told; None if a cell reads many
    on_scale: bool


@dataclass(frozen=True)
class Shares:
    """The log odds of groups' shares, whose prior is about Beta(own, other) around a base.

    The nodes depend on neither those log odds nor, for `base_sd`, the base.
    """

    log_odds: View
    own: Node
    other: Node
    base: View  # its coordinates
    base_sd: Node  # roughly, in the posterior, given the groups' spread


@dataclass(frozen=True)
class ModeHint:
    """Where another mode may lie: near the best point at which a scalar has this value."""

    scalar: Node  # a function of global coordinates alone
    value: float


@dataclass(frozen=True)
class Target:
    """A log density over unconstrained coordinates, with what is known of its structure."""

    density: Graph  # its terms are the prior, and its shards the likelihood
    report: Graph  # its output is every element of every variable, in order
    variables: tuple[Variable, ...]
    start: Floats
    hyper: Ints  # the coordinates that set the spread of others
    scales: Ints  # those of the fixed effects on the scale
    lopsided: Ints  # those of rare levels: a wall on one side, and a long tail on the other
    standard: Ints  # those that the data barely touch, and are standard normal by construction
    populations: tuple[Population, ...]
    shares: Shares | None
    blocks: tuple[Ints, ...]  # each (terms, levels): different levels barely interact
    mode_hints: tuple[ModeHint, ...]  # none where one mode is expected

    @property
    def effects(self) -> Bools:
        """Which coordinates have a spread that the hyperparameters set."""
        chosen = np.zeros(len(self.start), dtype=bool)
        for population in self.populations:
            chosen[population.index] = True
        if self.shares is not None:
            chosen[coordinates_of(self.shares.log_odds)] = True
        return chosen

    @property
    def leading(self) -> Ints:
        """The coordinates that others' centres and widths are likeliest to follow."""
        return np.concatenate([self.hyper, self.scales])


def coordinates_of(claimed: View) -> Ints:
    return np.arange(claimed.start, claimed.start + claimed.size)


class Builder:
    """Collects the coordinates, prior terms and reported variables of a model."""

    def __init__(self) -> None:
        self.point = Node(0)
        self.populations: list[Population] = []
        self.shares: Shares | None = None
        self.reported: dict[str, Node] = {}
        self.mode_hints: list[ModeHint] = []
        self.scales: Ints = np.zeros(0, np.intp)
        self._terms: list[Node] = []
        self._start: list[Floats] = []
        self._hyper: list[int] = []
        self._lopsided: list[int] = []
        self._standard: list[int] = []
        self._blocks: dict[Hashable, list[Ints]] = {}

    def claim(
        self, start: ArrayLike, *, hyper: bool = False, answers: Floats | None = None
    ) -> View:
        """Return new coordinates, one for each starting value, with the `answers` behind each."""
        self._start.append(np.asarray(start, dtype=float).ravel())
        claimed = View(self.point, self.point.size, self._start[-1].size)
        self.point.size += claimed.size
        if hyper:
            self._hyper.extend(coordinates_of(claimed))
        if answers is not None:
            self._lopsided.extend(coordinates_of(claimed)[answers < RARE])
            self._standard.extend(coordinates_of(claimed)[answers < _NEXT_TO_NONE])
        return claimed

    def add(self, *terms: Node) -> None:
        """Add every element of each term to the log prior."""
        self._terms.extend(term for term in terms if term.size)

    def by_level(self, key: Hashable, index: Ints) -> None:
        """Declare that (terms, levels) coordinates belong to the levels that `key` stands for."""
        if len(index) == 1:
            index = index[:, ~np.isin(index[0], self._standard)]
        self._blocks.setdefault((key, index.shape[1]), []).append(index)

    def finish(self, variables: Sequence[Variable], shards: Sequence[Sequence[Chunk]]) -> Target:
        blocks = tuple(np.vstack(rows) for rows in self._blocks.values() if rows[0].size)
        in_blocks = [index for block in blocks for index in block.ravel()] if self._standard else []
        return Target(
            Graph(self.point, self._terms, shards),
            Graph(self.point, output=concatenate(self.reported[v.name] for v in variables)),
            tuple(variables),
            np.concatenate(self._start),
            np.array(self._hyper, dtype=np.intp),
            self.scales,
            np.array(self._lopsided, dtype=np.intp),
            np.setdiff1d(self._standard, in_blocks).astype(np.intp),
            tuple(self.populations),
            self.shares,
            blocks,
            tuple(self.mode_hints),
        )


def split_variables(variables: Sequence[Variable], elements: Floats) -> Mapping[str, Floats]:
    """Return views of the report's output, whose first axis runs over all elements, by variable."""
    ends = np.cumsum([np.prod(variable.shape, dtype=int) for variable in variables])
    pieces = zip(variables, np.split(elements, ends[:-1]), strict=True)
    return {v.name: piece.reshape((*v.shape, *elements.shape[1:])) for v, piece in pieces}


def in_order(pieces: Sequence[tuple[Ints, Node]]) -> Node:
    """Return the vector that holds each piece's node at that piece's positions."""
    positions = np.concatenate([where for where, _ in pieces])
    return concatenate(node for _, node in pieces)[np.argsort(positions)]
