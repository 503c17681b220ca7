"""Each child's chance of each stage under an ordinal regression, as nodes."""

import numpy as np

from ordinalis.engine import elementary
from ordinalis.engine.functions import exp, log_one_minus_decay
from ordinalis.engine.graph import Addresses, Instructions, Node, concatenate
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import BYTES, Vector, at_most, splat
from ordinalis.engine.linear import cumsum
from ordinalis.model.links.base import Link

_MOST_LOG_ODDS = 600.0  # short of overflow


def regression_shares(link: Link, first: Node, log_gaps: Node) -> Node:
    """Return P(stage) as (stages, rows), given each row's first cut less its location."""
    rows, gaps = first.size, exp(log_gaps) if log_gaps.size else log_gaps
    offsets = concatenate([0.0, cumsum(gaps)] if gaps.size else [0.0])
    if link.gives_log_odds and gaps.size:
        return _LogisticShares(first, offsets, exp(log_one_minus_decay(gaps)))
    cut, own = np.divmod(np.arange(offsets.size * rows), rows)
    x = first[own] + offsets[cut]
    pieces = [link.log_below(x[:rows])]
    if gaps.size:
        pieces.append(link.log_between(x[:-rows], x[rows:], log_gaps[cut[:-rows]]))
    return exp(concatenate([*pieces, link.log_above(x[-rows:])]))


@Kernel
def _logistic_shares(
    rows: int, cuts: int, first: Vector, offsets: Vector, widths: Vector, out: Vector
) -> None:
    """Write the shares, and after them the logistic density at each cut."""
    density = out + (cuts + 1) * rows
    for row in range(rows):
        above_last = splat(1.0)
        for cut in range(cuts):
            odds = elementary.exp(at_most(-first[row] - offsets[cut], _MOST_LOG_ODDS))
            below = 1.0 / (1.0 + odds)
            # As a product, the difference of two CDFs keeps its digits in either tail.
            out[cut * rows + row] = below * above_last * widths[cut - 1] if cut else below
            above_last = odds * below
            density[cut * rows + row] = above_last * below
        out[cuts * rows + row] = above_last


@Kernel
def _logistic_slopes(
    rows: int, cuts: int, density: Vector, d_out: Vector, d_first: Vector, d_offsets: Vector
) -> None:
    for cut in range(cuts):
        total = splat(0.0)
        for row in range(rows):
            at = cut * rows + row
            slope = (d_out[at] - d_out[at + rows]) * density[at]
            d_first[row] += slope
            total += slope
        d_offsets[cut] += total


class _LogisticShares(Node):
    """The logit's fast path. `widths` are 1 - exp(-gap), and their slopes go to `offsets`."""

    def __init__(self, first: Node, offsets: Node, widths: Node) -> None:
        super().__init__(first.size * (offsets.size + 1), [first, offsets, widths])
        self._sizes = first.size, offsets.size
        self.spare = first.size * offsets.size
        self.work = 6 * self.spare

    def forward(self, at: Addresses) -> Instructions:
        yield _logistic_shares(*self._sizes, *map(at.value, self.inputs), at.value(self))

    def backward(self, at: Addresses) -> Instructions:
        density = at.value(self) + self.size * BYTES
        slopes = map(at.adjoint, self.inputs[:2])
        yield _logistic_slopes(*self._sizes, density, at.adjoint(self), *slopes)
