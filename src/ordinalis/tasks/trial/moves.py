"""The moves of patients from one visit to their next: the rows of the transition model."""

from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.posterior.core.thinning import evenly_spaced
from ordinalis.tasks.trial.patients import MISSED, Visits


class Moves(NamedTuple):
    """A patient at level `previous` at one time is between `low` and `high` at a later one."""

    patient: Ints
    origin: Ints  # positions in the schedule
    step: Ints
    previous: Ints
    low: Ints
    high: Ints


def find_moves(visits: Visits) -> Moves:
    """Return every move that the visits tell of. A missed visit makes a longer one."""
    patient, step = np.nonzero(visits.states != MISSED)
    state = visits.states[patient, step]
    pairs = np.flatnonzero((np.diff(patient) == 0) & ~visits.absorbing[state[:-1]])
    ends = state[pairs + 1]
    seen = Moves(patient[pairs], step[pairs], step[pairs + 1], state[pairs], ends, ends)
    parts = [seen, _of_unfollowed(visits, seen)] if len(pairs) else [seen]
    if visits.absorbing.any():
        parts.append(_to_missed_visits(visits, seen))
    return Moves(*map(np.concatenate, zip(*parts, strict=True)))


def _of_unfollowed(visits: Visits, seen: Moves) -> Moves:
    """Give each patient who has no move one that tells nothing, so the model knows their site."""
    patient = np.setdiff1d(np.arange(len(visits.states)), seen.patient)
    zeros, top = np.zeros_like(patient), len(visits.absorbing) - 1
    return Moves(patient, zeros, zeros + 1, zeros + seen.previous[0], zeros, zeros + top)


def _to_missed_visits(visits: Visits, seen: Moves) -> Moves:
    """Return what each long move tells of its first missed visit: whether the record had ended.

    Deaths are seldom missed, though visits are. So the moves of one step hold too many deaths,
    unless those who survived a missed visit are counted with them. A death that follows a missed
    visit may have come before it: as many are placed there as keep the rate at its overall value.
    """
    steps, live = seen.step - seen.origin, np.flatnonzero(~visits.absorbing)
    low, high = np.full(len(steps), live[0]), np.full(len(steps), live[-1])
    exposure = np.where(visits.absorbing[seen.low], (steps + 1) / 2, steps)
    first_steps = np.bincount(seen.previous) / np.bincount(seen.previous, exposure).clip(min=1)
    for level in np.flatnonzero(visits.absorbing):
        ends = seen.low == level
        late = np.flatnonzero(ends & (steps > 1))
        lacking = first_steps[seen.previous[ends]].sum() - (ends & (steps == 1)).sum()
        early = late[evenly_spaced(len(late), max(round(lacking), 0))]
        low[early] = high[early] = level
    moves = seen._replace(step=seen.origin + 1, low=low, high=high)
    return Moves(*(each[steps > 1] for each in moves))
