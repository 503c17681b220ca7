"""The latent line of each cell, as nodes of a graph."""

from dataclasses import dataclass
from typing import Any

from ordinalis.arrays import Ints
from ordinalis.engine.functions import exp
from ordinalis.engine.graph import ONE, Node
from ordinalis.engine.linear import Linear
from ordinalis.model.density.cut_sets import CutValues
from ordinalis.model.density.summands import Summands
from ordinalis.model.links.base import Link


@dataclass(frozen=True)
class LatentGraph:
    """The latent line of each cell: its location, its log scale, and its set of cuts."""

    link: Link
    location: Summands
    scale: Summands
    values: CutValues
    cut_set: Ints
    pairs: Any = None  # as in `CellCuts`

    def inverse_scale(self, cells: Ints) -> Node:
        """Return 1 / scale in some cells."""
        return exp(-self.scale.at(cells)) if self.scale else ONE

    def standardised(self, cells: Ints, own: Ints, cuts: Ints) -> Node:
        """Return (cut - location) / scale, for pairs of a position in `cells` and a cut."""
        gathers = [(self.values.cuts, cuts), (-self.location.at(cells), own)]
        distance = Linear(len(own), gathers)
        return distance * self.inverse_scale(cells)[own] if self.scale else distance
