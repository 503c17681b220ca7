"""Sets of cuts laid end to end in one vector, and the indices that find one's way in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp
from ordinalis.engine.graph import ZERO, Node
from ordinalis.engine.linear import Linear, RunningSums, placed


def middle_cut(levels: int) -> int:
    """Return the index of the cut in the middle of a scale, or just below it."""
    return (levels - 2) // 2


def positions_within(sizes: Ints) -> Ints:
    """Return 0, 1, ..., size - 1 for each size in turn."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


class Sets:
    """The layout of several sets, where set s has levels[s] levels, one cut and two gaps fewer."""

    def __init__(self, levels: Ints) -> None:
        self.levels, self.count = levels, len(levels)
        self.last = np.cumsum(levels - 1) - 1  # each set's last cut
        self.first = self.last - (levels - 2)
        self.set_of_cut = np.repeat(np.arange(self.count), levels - 1)
        self.set_of_level = np.repeat(np.arange(self.count), levels)
        self.set_of_gap = np.repeat(np.arange(self.count), levels - 2)
        self.position = positions_within(levels - 1)  # of each cut in its set
        self.level_below = np.arange(len(self.set_of_cut)) + self.set_of_cut
        self.cut_below = np.arange(len(self.set_of_gap)) + self.set_of_gap  # of each gap

    def either_side(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return the sums of the levels' weights below each cut in its set, and above it."""
        passed = np.r_[0, np.cumsum(weights)]
        lowest, at_cut = self.level_below[self.first], passed[self.level_below + 1]
        ends = passed[lowest][self.set_of_cut], passed[lowest + self.levels][self.set_of_cut]
        return at_cut - ends[0], ends[1] - at_cut

    def spread(self, anchors: Node, position: Ints, gaps: Node) -> Node:
        """Return the cuts that lie `gaps` apart, with each set's cut at `position` on its anchor.

        Summing outwards keeps a huge outer gap from swamping the digits of the inner cuts.
        """
        if not gaps.size:
            return anchors
        anchored = self.first + position
        rises = self.cut_below >= anchored[self.set_of_gap]
        outer, inner = self.cut_below + rises, self.cut_below + ~rises
        entries = [
            placed(anchors, anchored),
            (gaps, outer, np.arange(gaps.size), np.where(rises, 1.0, -1.0)),
        ]
        order = np.argsort(np.abs(outer - anchored[self.set_of_gap]), kind="stable")
        steps = Linear(len(self.set_of_cut), entries=entries)
        return RunningSums(steps, outer[order], inner[order])


@dataclass(frozen=True)
class CutValues:
    """Cuts, with the gaps between them kept apart so that they hold their precision."""

    sets: Sets
    cuts: Node
    gaps: Node
    log_gaps: Node | None = None  # only where cuts are ordered

    def shifted(self, by: Node) -> "CutValues":
        return replace(self, cuts=self.cuts + by)

    def stretched(self, log_factor: Node) -> "CutValues":
        if log_factor is ZERO:
            return self
        factor = exp(log_factor)
        log_gaps = None if self.log_gaps is None else self.log_gaps + log_factor
        return CutValues(self.sets, self.cuts * factor, self.gaps * factor, log_gaps)


@dataclass(frozen=True)
class Frame:
    """Where the rest of the model puts the latent line, against the cuts that the likelihood uses.

    Cuts are sampled in units of exp(log_stretch), the typical scale. Otherwise a scale that is
    poorly known would bend the posterior into a curved ridge.
    """

    log_stretch: Node = ZERO
    centre: Node = ZERO  # the mean location of the data, where few parameters can move it far
    baseline: Node = ZERO  # the baseline respondent's location
    log_baseline_scale: Node = ZERO
    origin: Node = ZERO  # added to the cuts to undo the centring of the predictors

    def at_baseline(self, values: CutValues) -> CutValues:
        """Return the cuts as the baseline respondent meets them."""
        return values.shifted(ZERO - self.baseline).stretched(ZERO - self.log_baseline_scale)


@dataclass(frozen=True)
class CellCuts:
    """The cuts of every cell."""

    values: CutValues
    cut_set: Ints
    # Where cells seldom share cuts, `values` are only what they vary. This takes cells and two
    # positions for each. It returns the first cut of each, then the second; and their distances.
    pairs: Callable[[Ints, Ints, Ints], tuple[Node, Node]] | None = None
