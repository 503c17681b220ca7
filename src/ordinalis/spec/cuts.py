"""The kinds of cut points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from ordinalis.errors import FormulaError

Spacing = Literal["free", "equidistant", "symmetric"]


@dataclass(frozen=True)
class FreeCuts:
    """One set of cuts, constrained only by their order. The default."""


@dataclass(frozen=True)
class PinnedCuts:
    """The first and last cuts are known, so estimates are in the units of the answers.

    By default each lies midway between its two levels: 1.5 and 4.5 for answers from 1 to 5, or 5
    and 95 for 0, 10, ..., 100. The location and the log scale then each have an intercept. Needs
    three levels or more.
    """

    first: float | None = None
    last: float | None = None

    def __post_init__(self) -> None:
        ends: Any = (self.first, self.last)
        if ends == (None, None):
            return
        if not all(isinstance(end, Real) and math.isfinite(end) for end in ends) or (
            ends[0] >= ends[1]
        ):
            raise FormulaError(f"PinnedCuts takes no numbers, or two that increase, not {ends}.")

    def ends(self, scores: Sequence[float]) -> tuple[float, float]:
        """Return the two cuts, given each level's number."""
        if self.first is not None and self.last is not None:
            return float(self.first), float(self.last)
        if scores[0] > scores[-1]:  # cuts must increase, so a reversed scale is mirrored
            scores = [scores[0] + scores[-1] - score for score in scores]
        return (scores[0] + scores[1]) / 2, (scores[-2] + scores[-1]) / 2


@dataclass(frozen=True)
class EquidistantCuts:
    """Equally spaced cuts."""


@dataclass(frozen=True)
class SymmetricCuts:
    """Cuts whose gaps mirror each other around the middle of the scale."""


@dataclass(frozen=True)
class SeparateCuts:
    """Each level of the column `group` has its own cuts, and may have its own answer levels.

    `spacing` constrains each group's cuts: "free", "equidistant" or "symmetric".
    """

    group: str
    spacing: Spacing = "free"


@dataclass(frozen=True)
class PooledCuts:
    """Each level of the column `group` has its own cuts, drawn from one population.

    cut[g] ~ InducedDirichlet(cut_base / cut_spread + 1).
    """

    group: str


@dataclass(frozen=True)
class VaryingCuts:
    """The predictors in `formula` act differently at each cut.

    They join the location, which moves every cut alike, and they change each gap between
    neighbouring cuts by `gap_coef`, with the middle cut held still. In the cumulative family a gap
    is multiplied by exp(x @ gap_coef), so cuts never cross; in the others x @ gap_coef is added.
    """

    formula: str


Cuts = (
    FreeCuts
    | PinnedCuts
    | EquidistantCuts
    | SymmetricCuts
    | SeparateCuts
    | PooledCuts
    | VaryingCuts
)


def cut_group(cuts: Cuts) -> str | None:
    """Return the column whose levels have cuts of their own, if there is one."""
    return cuts.group if isinstance(cuts, SeparateCuts | PooledCuts) else None


def separate_group(cuts: Cuts) -> str | None:
    """Return the column whose levels have separate cuts, and so perhaps their own scales."""
    return cuts.group if isinstance(cuts, SeparateCuts) else None


def spacing(cuts: Cuts) -> Spacing:
    """Return the constraint on the gaps between cuts."""
    if isinstance(cuts, EquidistantCuts):
        return "equidistant"
    if isinstance(cuts, SymmetricCuts):
        return "symmetric"
    return cuts.spacing if isinstance(cuts, SeparateCuts) else "free"


def middle_cut(levels: int) -> int:
    """Return the index of the cut that stays still while `VaryingCuts` changes the gaps."""
    return (levels - 2) // 2
