"""What the checks of identifiability find, and the divisions of the cells that they reason on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Bools, Ints
from ordinalis.formula.transforms import Table
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.values import listing
from ordinalis.model.priors.assignment import Priors
from ordinalis.model.priors.base import Prior

_FEW_VALUES, _MANY_VALUES, _FEW_ANSWERS_EACH = 50, 1000, 3


class Finding(NamedTuple):
    """A degeneracy and its mend. If fatal, no sound fit exists, so none is tried."""

    text: str
    fatal: bool


def identifier_findings(
    use: str, column: str, values: int, answers: float, remedy: str
) -> Iterator[Finding]:
    """Question a column with so many values that it was probably given to `use` by mistake."""
    is_sparse = values > _FEW_VALUES and answers < _FEW_ANSWERS_EACH * values
    if is_sparse or values > _MANY_VALUES:
        yield Finding(
            f"Is {column!r} an identifier? It has {values:,} values in {answers:,.0f} answers, and "
            f"{use} would estimate something for each, slowly and poorly. {remedy} If it is meant, "
            "pass check=False in Python.",
            True,
        )


@dataclass(frozen=True)
class Partition:
    """A division of the cells in which each part has a parameter of its own."""

    name: str
    labels: tuple[str, ...]
    code: Ints
    key: str = ""  # the key of `priors` for those parameters
    flat: bool = False

    def span(self, low: Ints, high: Ints) -> tuple[Ints, Ints]:
        """Return the least of `low` and the greatest of `high` in each part."""
        least = np.full(len(self.labels), np.iinfo(np.int32).max, dtype=np.int64)
        greatest = -least
        np.minimum.at(least, self.code, low.astype(np.int64))
        np.maximum.at(greatest, self.code, high.astype(np.int64))
        return least, greatest

    def where_all(self, holds: Bools) -> Bools:
        """Return the parts that have cells, all of which meet a condition."""
        met = np.bincount(self.code, holds, len(self.labels))
        return (met > 0) & (met == np.bincount(self.code, minlength=len(self.labels)))

    def lies_within(self, other: "Partition") -> bool:
        """Return whether each part falls inside one part of `other`."""
        parent = np.zeros(len(self.labels), dtype=other.code.dtype)
        parent[self.code] = other.code
        return bool((parent[self.code] == other.code).all())

    def named(self, chosen: Bools) -> list[str]:
        return [self.labels[index] for index in np.flatnonzero(chosen)]


@dataclass(frozen=True)
class Evidence:
    """What a part needs to know of the cells, and of the other parts, in order to check itself."""

    priors: Priors
    cells: Cells
    table: Table  # the cells' predictors
    top: Ints  # the highest level of each cell's scale
    maximum_likelihood: bool  # every prior that leaves a parameter free then counts as flat
    is_adrift: bool = False  # a flat prior lets all locations move together against the cuts

    def is_flat(self, prior: Prior) -> bool:
        return not prior.is_known if self.maximum_likelihood else not prior.is_proper

    def mend(self, key: str) -> str:
        """Return the last resort: a proper prior on `key`."""
        if self.maximum_likelihood:
            return "use a Bayesian fit, whose priors keep every estimate finite"
        return f"give {key!r} a proper prior, such as the default"

    def covered(self, parts: Partition) -> Bools:
        """Return, for each part and level, whether some answer is that level or a range over it."""
        width = int(self.top.max()) + 2
        start, size = parts.code.astype(np.int64) * width, len(parts.labels) * width
        opened = np.bincount(start + self.cells.low, minlength=size)
        closed = np.bincount(start + self.cells.high + 1, minlength=size)
        return (opened - closed).reshape(-1, width).cumsum(axis=1)[:, :-1] > 0


def named_levels(labels: list[str]) -> str:
    """Return "level 3" or "levels 3, 4"."""
    return f"level{'s' * (len(labels) > 1)} {listing(labels)}"
