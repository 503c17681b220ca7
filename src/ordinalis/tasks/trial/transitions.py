"""The transition model of repeated visits (Rohde and others, 2024).

A visit's level depends on the previous one, the time, the gap between them and the arm. A chain
that is free enough in these gets the share of patients in each state right even if the patients
remember more than their last visit; `clustering.py` then mends the intervals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.design import Design
from ordinalis.model.priors.base import Prior
from ordinalis.model.priors.fixed import Fixed
from ordinalis.model.priors.normal import Normal
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.draws import Draws
from ordinalis.tasks.roles import spare_name
from ordinalis.tasks.trial.clustering import Clustering
from ordinalis.tasks.trial.moves import Moves, find_moves
from ordinalis.tasks.trial.occupancy import occupancy
from ordinalis.tasks.trial.patients import MISSED, Visits
from ordinalis.tasks.trial.regression import Regression
from ordinalis.words import quote

_MOST_PERIODS = 5
_TREND_STEP = 0.35  # in the log of the visit's number
_FEW_LEVELS = 6  # with more, an effect of the arm on every single move would be slow to sample
_DEPARTURE_SD = 0.35  # of the log odds, from the main effects, by arm, period and previous state
_SLOPE = Normal(0, 2)  # on the log odds: of a period, the whole trend, or a gap e times as long
_CUT_SLOPE = Normal(0, 1)  # the change in that from one cut to the next
_OWN_CUTS = Normal(0, 4)  # the same for a previous state, whose own level stands far out


def _coarse_log(step: Any) -> Floats:
    """Return a log in whole steps, so that a patient's like visits share one cell."""
    return np.round(np.log(step) / _TREND_STEP)


class Names(NamedTuple):
    """The columns that the model adds to the patients' own."""

    previous: str
    period: str  # the run of visits in which a move begins; early runs are short
    trend: str  # the log of the visit's number, from -0.5 at the first to 0.5 at the last
    gap: str  # the log of the time since the previous visit, over the usual time


@dataclass(frozen=True)
class TransitionRegression(Regression):
    """The models of a trial with repeated visits."""

    # Most moves never happen. Cuts that must stay in order would then bend the posterior sharply,
    # while those of the sequential family enter linearly.
    _free_family = "sequential"

    @property
    def visits(self) -> Visits:
        assert self.patients.visits is not None
        return self.patients.visits

    @cached_property
    def moves(self) -> Moves:
        moves = find_moves(self.visits)
        attended = np.bincount(moves.step[moves.low == moves.high], None, len(self.visits.times))
        if not attended[1:].all():
            raise DataError(
                f"No patient has a visit at {self.visits.times[1 + attended[1:].argmin()]:g} after "
                f"an earlier one. Pass a {argument('schedule')} without that time."
            )
        return moves

    @cached_property
    def names(self) -> Names:
        taken = [self.protocol.outcome, *self.table]
        return Names(*(spare_name(name, taken) for name in Names._fields))

    def _history(self, previous: Ints, origin: Ints, step: Ints) -> pd.DataFrame:
        """Return the added columns of moves from one position in the schedule to a later one."""
        times, labels = self.visits.times, self.patients.scale.labels
        steps, left = len(times) - 1, np.unique(self.moves.previous)
        # A state that no patient was seen to leave borrows the effect of the nearest that was.
        nearest = np.abs(np.arange(len(labels))[:, None] - left).argmin(axis=1)
        ends = np.arange(1, _MOST_PERIODS + 1)
        ends = np.maximum(ends, np.round(steps ** ((ends - 1) / (_MOST_PERIODS - 1))))
        ends = np.unique(ends.clip(max=steps)).astype(int)
        columns = (
            pd.Categorical.from_codes(nearest[previous], [labels[level] for level in left]),
            pd.Categorical.from_codes(
                np.searchsorted(ends, origin + 1), [f"to visit {k}" for k in ends]
            ),
            _coarse_log(step) / _coarse_log(max(steps, 2)) - 0.5,
            np.log((times[step] - times[origin]) / np.median(np.diff(times))).round(6),
        )
        return pd.DataFrame(dict(zip(self.names, columns, strict=True)))

    @cached_property
    def _rows(self) -> pd.DataFrame:
        moves = self.moves
        patients = self.table.take(moves.patient).reset_index(drop=True)
        return patients.join(self._history(moves.previous, moves.origin, moves.step))

    def _usable(self, *terms: tuple[str, ...]) -> list[str]:
        """Return the products of columns in which every column varies."""
        varies = {
            name for name in (*self.names, self.protocol.arm) if self._rows[name].nunique() > 1
        }
        return [":".join(map(quote, term)) for term in terms if varies.issuperset(term)]

    def _own_terms(self, free: bool) -> list[str]:
        (previous, period, trend, gap), arm = self.names, self.protocol.arm
        terms = self._usable(
            (previous,), (period,), (trend,), (gap,), (previous, trend), (previous, gap)
        )
        if not free:
            return terms
        pooled = self._usable((arm, previous), (arm, period), (previous, period))
        return [*terms, *self._usable((arm, trend), (arm, gap)), *(f"(1 | {t})" for t in pooled)]

    def _varying_terms(self) -> list[str]:
        (previous, period, trend, gap), arm = self.names, self.protocol.arm
        terms = [(arm,), (previous,), (period,), (trend,), (gap,), (previous, gap)]
        if len(self.patients.scale.labels) <= _FEW_LEVELS:
            terms.append((arm, previous))
        return self._usable(*terms)

    def _cells(self, columns: Sequence[str]) -> Cells:
        return self._merged(
            self._rows[list(dict.fromkeys(columns))], self.moves.low, self.moves.high
        )

    def _default_priors(self, design: Design, by: str | None) -> Iterator[tuple[str, Prior]]:
        yield from super()._default_priors(design, by)
        (previous, period, trend, gap), arm = self.names, self.protocol.arm
        sceptical = self.protocol.sceptical_prior
        # Wide departures would let an arm's effect escape a sceptical prior.
        arm_sd = min(_DEPARTURE_SD, sceptical.sd / 2) if sceptical else _DEPARTURE_SD
        for column in design.encoding.location.columns:
            if column.sources == (previous,):
                # Patients who seldom change state put each level several logits from the next.
                yield f"coef[{column.term}]", Normal(0, 2 * len(self.patients.scale.labels))
            elif not set(self.names).isdisjoint(column.sources):
                width = arm_sd if previous in column.sources else 2 * arm_sd
                yield f"coef[{column.term}]", Normal(0, width) if arm in column.sources else _SLOPE
        for column in design.encoding.cuts.varying_columns:
            if not {period, trend, gap}.isdisjoint(column.sources):
                yield f"gap_coef[{column.term}]", _CUT_SLOPE
            elif {arm, previous} == set(column.sources):
                yield f"gap_coef[{column.term}]", Normal(0, arm_sd)
            elif column.sources == (previous,):
                yield f"gap_coef[{column.term}]", _OWN_CUTS
        for grouping in design.encoding.groupings:
            if not {previous, period}.isdisjoint(columns := grouping.label_columns):
                yield grouping.population.sd, Fixed(arm_sd if arm in columns else _DEPARTURE_SD)

    @cached_property
    def _scheduled(self) -> pd.DataFrame:
        """The added columns of a patient who misses no visit: by time, then by previous state."""
        live, steps = np.flatnonzero(~self.visits.absorbing), np.arange(1, len(self.visits.times))
        step = np.repeat(steps, len(live))
        return self._history(np.tile(live, len(steps)), step - 1, step)

    def rows_on(self, arm: str, members: Ints) -> pd.DataFrame:
        return super().rows_on(arm, members).assign(**self._scheduled.iloc[0])

    def shares(self, parameters: Parameters, members: Ints) -> Floats:
        baseline = self.visits.states[:, 0]
        members = members[baseline[members] != MISSED]
        if not len(members):
            raise DataError("A subgroup has no patient with a baseline. Merge it with another.")

        def on(arm: str) -> Floats:
            rows = self.rows_on(arm, members)
            one = rows.iloc[np.zeros(len(self._scheduled), int)].reset_index(drop=True)
            steps = Cases.of_table(parameters, one.assign(**self._scheduled))
            patients = Cases.of_table(parameters, rows)
            return occupancy(steps, patients, baseline[members], self.visits.absorbing)

        return np.array([on(arm) for arm in self.patients.arms])

    def clustering(self, design: Design, draws: Draws) -> Clustering:
        moves = self.moves
        return Clustering.of(design, draws, self._rows, moves.patient, moves.low, moves.high)
