"""From a row for each visit to a row for each patient."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.levels.answers import Answers
from ordinalis.io.reading.tables import Tally
from ordinalis.io.reduction.cells import drop_rows, group_rows
from ordinalis.io.reduction.columns import as_labels
from ordinalis.io.reduction.times import time_label
from ordinalis.io.values import listing, text_of
from ordinalis.tasks.trial import schedule as scheduling
from ordinalis.tasks.trial.patients import MISSED, Patients, Visits
from ordinalis.tasks.trial.protocol import Protocol
from ordinalis.words import counted

MOST_LEVELS = 30
_MOST_TRANSITIONS = 50_000  # times x levels x levels, each multiplied out in every draw
_LEAST_ENDS = 5  # records that stop at one level, to show that it is absorbing
_SURPRISING = 0.001  # the chance of so large a difference between arms at baseline


def read_visits(
    source: Tally,
    columns: pd.DataFrame,
    answers: Answers,
    protocol: Protocol,
    absorbing: Bools,
    schedule: Any,
    missing: Any,
) -> Patients:
    """Return the patients, given each row's arm and covariates (`columns`) and its outcome."""
    notes: list[str] = []
    ids = [as_labels(source.table[name], missing=missing) for name in protocol.patient]
    time, are_dates, unit = scheduling.read_times(source.table[protocol.time], missing, notes)
    patient, example = group_rows([each.codes.astype(np.int64) + 1 for each in ids])
    names = np.array(
        [":".join(map(str, key)) for key in zip(*(i[example] for i in ids), strict=True)]
    )
    has_arm = np.bincount(patient, columns[protocol.arm].notna()) > 0
    reasons = {
        f"{name} is missing": i.isna() for name, i in zip(protocol.patient, ids, strict=True)
    }
    reasons[f"{protocol.arm} is missing"] = ~has_arm[patient]
    keep, dropped = drop_rows(reasons, source.repeats, source.dropped)
    kept = np.flatnonzero(keep)[np.lexsort([time[keep], patient[keep]])]
    numbers, patient = np.unique(patient[kept], return_inverse=True)
    names, time, low, high = names[numbers], time[kept], answers.low[kept], answers.high[kept]
    table = _baseline_columns(columns.take(kept), patient, names, notes)

    is_timed = ~np.isnan(time)
    if untimed := int((~is_timed & (low >= 0)).sum()):
        dropped[f"{protocol.time} is missing"] = untimed
    if not is_timed.any():
        raise DataError(f"{protocol.time!r} is missing in every row.")
    if ranges := int((low != high).sum()):
        dropped[f"{protocol.outcome} is a range, so the visit counts as missed"] = ranges
    state = np.where(low == high, low, MISSED)[is_timed]
    patient, time = patient[is_timed], time[is_timed]
    record = _Record(names, patient, time, state, answers.scale.labels, are_dates)
    record.require_one_visit_a_time(str(protocol.time))
    seen = (state != MISSED) & ~record.after_the_end(absorbing, notes)
    time, start, is_shifted = scheduling.on_one_clock(time, patient, are_dates)
    if is_shifted:
        notes.append(f"Time counts{' in days' * are_dates} from each patient's first visit.")

    patient, time, state = patient[seen], time[seen], state[seen]
    if schedule is None:
        times = scheduling.find_schedule(time, patient, absorbing[state], start)
    else:
        times = scheduling.given_schedule(schedule, start)
    require_size(len(times) - 1, len(absorbing))
    step = scheduling.place_visits(times, time, patient, absorbing[state])
    if moved := int(((step >= 0) & (times[step] != time)).sum()):
        notes.append(
            f"{counted(moved, 'visit')} fell between the scheduled times, and count at a "
            f"neighbouring one. {argument('schedule')} sets other times."
        )
    if aside := int((step < 0).sum()):
        dropped["after the last scheduled time, or a second visit near one"] = aside
    states = np.full((len(names), len(times)), MISSED)
    states[patient[step >= 0], step[step >= 0]] = state[step >= 0]
    for now in range(1, len(times)):
        ended = (states[:, now - 1] != MISSED) & absorbing[states[:, now - 1]]
        states[ended, now] = states[ended, now - 1]
    patients = Patients.followed(table, answers.scale, Visits(times, states, absorbing, unit))
    notes += _baseline_notes(states[:, 0], patients.arm.codes, names, start)
    _require_marked_ends(states, answers.scale.labels)
    return replace(patients, dropped=dropped, notes=tuple(notes))


def require_size(visits: int, levels: int) -> None:
    """Refuse a chain that would take too long to multiply out."""
    if levels > MOST_LEVELS:
        raise DataError(
            f"With repeated visits the outcome may have {MOST_LEVELS} levels, and it has "
            f"{levels:,}. Group them into bands."
        )
    if visits > (most := min(scheduling.MOST_TIMES, _MOST_TRANSITIONS // levels**2)):
        raise DataError(
            f"There are over {most} times after the baseline, which is the limit for {levels} "
            f"levels. Pass a coarser {argument('schedule')}."
        )


def _baseline_columns(
    columns: pd.DataFrame, patient: Ints, names: Any, notes: list[str]
) -> pd.DataFrame:
    """Return each patient's arm and covariates, from rows in the order of their visits."""
    grouped, first_rows = columns.groupby(patient), np.unique(patient, return_index=True)[1]
    table, changes = grouped.first().reset_index(drop=True), grouped.nunique() > 1
    arm, *covariates = columns
    if changes[arm].any():
        raise DataError(
            f"{arm!r} changes between visits for {_named(names[changes[arm]])}. Give each patient "
            "the arm that they were randomised to. If sites number their own patients, list both "
            f"columns in {argument('patient')}."
        )
    for name in covariates:
        if changes[name].any():
            # A later value may be an effect of the treatment, so it cannot fill in for the first.
            table[name] = columns[name].take(first_rows).array
            notes.append(f"{name!r} changes between visits, so its value at the first is used.")
    return table


def _named(names: Any) -> str:
    return f"patient{'s' * (len(names) > 1)} {listing(names, 8)}"


class _Record:
    """Visits in the order of patient and time, as the user wrote them."""

    def __init__(
        self,
        names: Any,
        patient: Ints,
        time: Floats,
        state: Ints,
        levels: tuple[str, ...],
        are_dates: bool,
    ) -> None:
        self.names, self.patient, self.time, self.state = names, patient, time, state
        self.levels, self.are_dates = levels, are_dates

    def _when(self, row: int) -> str:
        return time_label(self.time[row], "date") if self.are_dates else text_of(self.time[row])

    def _who(self, rows: Any) -> str:
        return _named(self.names[np.unique(self.patient[rows])])

    def _others(self, rows: Ints) -> str:
        others = rows[self.patient[rows] != self.patient[rows[0]]]
        return f" The same goes for {self._who(others)}." if len(others) else ""

    def require_one_visit_a_time(self, column: str) -> None:
        seen = np.flatnonzero(self.state != MISSED)
        twice = seen[1:][(np.diff(self.patient[seen]) == 0) & (np.diff(self.time[seen]) == 0)]
        if len(twice):
            raise DataError(
                f"There are two visits at {column} {self._when(twice[0])} for "
                f"{self._who(twice[:1])}.{self._others(twice)} Keep one row for each patient and "
                "time. If sites number their own patients, list both columns in "
                f"{argument('patient')}."
            )

    def after_the_end(self, absorbing: Bools, notes: list[str]) -> Bools:
        """Return the rows that only repeat an absorbing state. Any other after one is an error."""
        rows, is_seen = np.arange(len(self.state)), self.state != MISSED
        is_end = is_seen & absorbing[self.state]
        end = np.full(len(self.names), len(rows))
        np.minimum.at(end, self.patient[is_end], rows[is_end])
        after = is_seen & (rows > end[self.patient])
        wrong = rows[after][self.state[after] != self.state[end[self.patient[after]]]]
        if len(wrong):
            first = end[self.patient[wrong[0]]]
            raise DataError(
                f"There is a visit at {self._when(wrong[0])} for {self._who(wrong[:1])}, who "
                f"reached the absorbing state {self.levels[self.state[first]]!r} at "
                f"{self._when(first)}.{self._others(wrong)} Correct these visits, or leave that "
                f"state out of {argument('absorbing')}."
            )
        if after.any():
            notes.append(
                f"Visits after an absorbing state only repeat it, so they add nothing: "
                f"{self._who(after)}."
            )
        return after


def _baseline_notes(baseline: Ints, arm: Ints, names: Any, start: float) -> list[str]:
    notes, is_seen = [], baseline != MISSED
    if not is_seen.any():
        raise DataError(
            f"No patient has an outcome at their first visit, at {start:g}. Give each patient's "
            "state at baseline there."
        )
    if not is_seen.all():
        notes.append(
            f"There is no baseline for {_named(names[~is_seen])}. Their later visits count, and "
            "the chances start from the baselines of the others."
        )
    if _kruskal_wallis(baseline[is_seen], arm[is_seen]) < _SURPRISING:
        notes.append(
            "The arms differ at the first visit by more than chance. It is taken as the baseline, "
            "so if it came after treatment began, add a row for the true baseline."
        )
    return notes


def _kruskal_wallis(states: Ints, arm: Ints) -> float:
    """Return the p-value of no difference between arms. SciPy's own takes a second to import."""
    from scipy.special import chdtrc

    ranks = pd.Series(states).rank()
    between = ranks.groupby(arm).transform("mean").var() / max(ranks.var(), 1e-9)
    return float(chdtrc(len(np.unique(arm)) - 1, (len(ranks) - 1) * between))


def _require_marked_ends(states: Ints, levels: tuple[str, ...]) -> None:
    """Refuse a level at which records always stop, since the model would revive those patients."""
    is_seen = states != MISSED
    has_later = np.flip(np.flip(is_seen, axis=1).cumsum(axis=1), axis=1)[:, 1:] > 0
    for level in (0, len(levels) - 1):
        there = states[:, :-1] == level
        if there.sum() >= _LEAST_ENDS and not has_later[there].any():
            raise DataError(
                f"None of the {there.sum():,} patients who reach {levels[level]!r} is seen again. "
                f"If that state ends the record, as death does, pass it in {argument('absorbing')}."
            )
