"""`rw(t)`: a random walk, whose steps have a variance in proportion to the time between them.

Its sd is that of a step over one unit of time: a day for dates, and one level for ordered labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.expressions import Special
from ordinalis.formula.factors import Block
from ordinalis.model.findings import Evidence, Finding
from ordinalis.model.tables import Tables
from ordinalis.model.terms.axis import OPTIONS, Axis, KnotRule
from ordinalis.model.terms.base import TERMS, Assembly, Contribution, SampledCoefficients, Training
from ordinalis.model.terms.curve import CurveRows, CurveTerm
from ordinalis.model.terms.knots import locate, overshoot

_KNOTS = KnotRule(least=2, usual=400, usual_in_all=400)
_PIECES = np.r_[0, 2 ** np.arange(-3, 9, 0.4)]  # of time without data, in typical gaps
_ON_A_KNOT = 1e-6  # of a gap


@TERMS.register
@dataclass(frozen=True, eq=False)
class WalkTerm(CurveTerm):
    """Its variable holds its value at each time."""

    shares: Floats  # of each group's answers at each knot

    special = Special("rw", OPTIONS, column_options=("by",))
    noun = "random walks"
    use = "times"
    stem = "effect"

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["WalkTerm", CurveRows]]:
        for call in training.formula.calls_of("rw"):
            axis = Axis.learn(call, training, _KNOTS)
            x, group = axis.read(training.table)
            column, value = _between(axis.knots, x)
            counts = np.zeros((len(axis.groups), len(axis.knots)))
            np.add.at(counts, (group[:, None], column), value * training.count[:, None])
            # With an sd of 1, this is the walk's variance over the answers, a priori.
            before = counts.sum(axis=0).cumsum()[:-1] / counts.sum()
            variance = np.diff(axis.knots) @ (before * (1 - before))
            sds = axis.population(training, "step", float(variance**-0.5))
            term = cls(training.role, call.name, axis, sds, counts / counts.sum(axis=1)[:, None])
            yield term, term.rows_at(x, group)

    @property
    def method(self) -> str:
        return (
            f"{self.name} was a random walk over {len(self.axis.knots):,} times, whose normal "
            "steps had a variance in proportion to their length."
        )

    def basis(self, x: Floats) -> Block:
        return _between(self.axis.knots, x)

    @cached_property
    def roots(self) -> Floats:
        gaps = np.diff(self.axis.knots)
        from_the_start = np.tri(len(gaps) + 1, len(gaps), -1) * np.sqrt(gaps)
        return np.asarray(from_the_start - (self.shares @ from_the_start)[:, None])

    def unexplored(self, x: Floats) -> tuple[Ints, Floats]:
        """Beyond its ends the walk goes on, and between two times it is a Brownian bridge."""
        knots, gaps = self.axis.knots, np.diff(self.axis.knots)
        (gap, along), beyond = locate(knots, x), overshoot(knots, x)
        is_between = self.axis.is_exact & (np.minimum(along, 1 - along) > _ON_A_KNOT)
        along = np.where(is_between, along, 0.0)
        # A bridge from 0 to 1 is (1 - u) W(u / (1 - u)), for a Brownian motion W.
        time = np.where(is_between, along / (1 - along), beyond / np.median(gaps))
        size = np.where(is_between, (1 - along) * np.sqrt(gaps[gap]), np.sqrt(np.median(gaps)))
        return np.searchsorted(knots, x), size[:, None] * _brownian(time)

    def build(self, assembly: Assembly, rows: CurveRows, coef: SampledCoefficients) -> Contribution:
        self.add_to(assembly.summands, self.claim_values(assembly), rows)
        return Contribution()

    def weights(self, tables: Tables) -> Floats:
        return self.at_knots(tables).reshape(-1, tables.samples)

    def findings(self, rows: CurveRows, evidence: Evidence) -> Iterator[Finding]:
        yield from super().findings(rows, evidence)
        if not self.axis.is_exact:
            yield Finding(
                f"Many times: {self.name} steps at {len(self.axis.knots)} times across the data, "
                "and is straight between them. Raise k for finer steps.",
                False,
            )


def _between(knots: Floats, x: Floats) -> Block:
    gap, along = locate(knots, x.clip(knots[0], knots[-1]))
    return Block(np.column_stack([gap, gap + 1]), np.column_stack([1 - along, along]))


def _brownian(time: Floats) -> Floats:
    """Return loadings on standard normals that give a Brownian motion at these times.

    Each piece of time has a normal for its whole step, and one for the way there. So variances are
    exact, and so is the covariance of two times, unless they share a piece.
    """
    lengths = np.diff(_PIECES)
    elapsed = (time[:, None] - _PIECES[:-1]).clip(0, lengths)
    rest = (time[:, None] - _PIECES[-1]).clip(min=0)
    return np.sqrt(np.hstack([elapsed**2 / lengths, elapsed * (1 - elapsed / lengths), rest]))
