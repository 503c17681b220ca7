"""Samples of a model's parameters, with the encoding that gives them their meaning."""

from functools import cached_property
from typing import Any

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.model.density.cut_sets import middle_cut
from ordinalis.model.encoding import Encoding
from ordinalis.model.families.chances import WIDEST_ODDS
from ordinalis.model.tables import ByName, Tables


class Parameters(Tables):
    """A new group's effects and cuts depend only on `values`, `seed` and the group's label."""

    def __init__(self, encoding: Encoding, values: ByName, seed: int) -> None:
        present = next(name for name in encoding.parameters if name in values)
        super().__init__(values, values[present].shape[-1], seed)
        self.encoding = encoding

    def __reduce__(self) -> tuple[Any, ...]:
        # A fit that has predicted can still be copied or sent to another process.
        return Parameters, (self.encoding, self.values, self.seed)

    @cached_property
    def shared_odds(self) -> tuple[Floats, Floats] | None:
        """The middle cut and the odds of each cut against it, unless those could overflow."""
        cuts = self.encoding.cuts.shared(self)
        origin = cuts[:, middle_cut(len(self.encoding.levels))].copy()
        distance = cuts - origin
        return (origin, np.exp(distance)) if np.abs(distance).max() < WIDEST_ODDS else None
