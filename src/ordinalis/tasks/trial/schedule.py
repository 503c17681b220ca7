"""The times of visits: read as numbers, and matched to one schedule for all patients."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.reduction.predictors import read_predictor
from ordinalis.io.values import NUMBER, as_list, fold, listing

MOST_TIMES = 400
_LEAST_ATTENDANCE = 0.2  # of the patients still followed, for a time to be a scheduled one
_LEAST_ON_SCHEDULE = 0.85  # of the visits; with fewer, each patient has times of their own
_LEAST_FOLLOWED = 0.05  # of the patients; the few who stay longer do not lengthen the trial
_MOST_IN_BOTH = 0.05  # of the patients seen at a time, for it to be in the window of those before
UNITS = ("minute", "hour", "day", "week", "month", "year")
_NUMBERED_VISIT = re.compile(rf"(\D*?)({NUMBER})(\D*)")
_START = re.compile(r"base ?line|bl|randomi[sz]ation")


def read_times(
    column: pd.Series, missing: Any, notes: list[str]
) -> tuple[Floats, bool, str | None]:
    """Return each row's time, whether these are dates, and their unit if the values show it."""
    read = read_predictor(column, "any", missing, np.ones(len(column)))
    if not isinstance(labels := read.values, pd.Categorical):
        return labels, read.time == "date", "day" if read.time == "date" else None
    numbers, unit = _numbers_in(list(labels.categories))
    if numbers is None and not labels.ordered:
        raise DataError(
            f"The times in {column.name!r} are not clear: {listing(labels.categories)}. Write them "
            "as dates, or as numbers in one unit."
        )
    if numbers is None:
        numbers = list(range(len(labels.categories)))
        notes.append(f"The visits {listing(labels.categories)} are numbered from 0, in order.")
    return np.array([*numbers, np.nan])[labels.codes], False, unit if unit in UNITS else None


def _numbers_in(labels: list[str]) -> tuple[list[float] | None, str]:
    """Read labels such as "Baseline", "Week 2" and "Week 12", if they share one unit."""
    numbers, units = [], set()
    for label in map(fold, labels):
        if match := _NUMBERED_VISIT.fullmatch(label):
            units.add((match[1] + match[3]).strip().removesuffix("s"))
        elif not _START.fullmatch(label):
            return None, ""
        numbers.append(float(match[2]) if match else 0.0)
    # In "day-1" and "day-2" the dash is no minus.
    numbers = [abs(number) for number in numbers] if max(numbers, default=1) <= 0 else numbers
    return (numbers, units.pop()) if len(units) == 1 else (None, "")


def on_one_clock(time: Floats, patient: Ints, are_dates: bool) -> tuple[Floats, float, bool]:
    """Return the times on a clock that all share, the baseline's, and whether they were shifted.

    If most patients start at one time, the others have missed their baseline. Otherwise each
    patient's time counts from their own first visit.
    """
    first = pd.Series(time).groupby(patient).transform("min").to_numpy()
    starts = pd.Series(first).groupby(patient).first().value_counts(normalize=True)
    if starts.iloc[0] > 0.5 and not are_dates:
        return time, float(starts.index[0]), False
    return (time - first).round(9), 0.0, True


def given_schedule(schedule: Any, start: float, role: str = "schedule") -> Floats:
    """Return the times that the user planned, after the baseline's."""
    times = pd.to_numeric(pd.Series(as_list(schedule)), errors="coerce").to_numpy(float)
    if not np.isfinite(times).all() or not (times > start).any():
        raise DataError(
            f"{argument(role)} must list the planned times after the baseline, which is at "
            f"{start:g}; got {schedule!r:.80}."
        )
    return np.r_[start, np.unique(times[times > start])]


def find_schedule(time: Floats, patient: Ints, is_end: Bools, start: float) -> Floats:
    """Return the baseline's time and those of the later visits.

    `is_end` marks absorbing states, which may be recorded on the day that they happen.
    """
    live = ~is_end & (time > start)
    if not live.any():
        raise DataError("No patient has a visit after their baseline, other than an absorbing one.")
    times, attended = np.unique(time[live], return_counts=True)
    last = np.sort(pd.Series(time).groupby(patient).max().to_numpy())
    followed = len(last) - np.searchsorted(last, times)
    ended = np.searchsorted(np.sort(time[is_end]), times)
    in_trial = followed >= _LEAST_FOLLOWED * (len(last) - ended)
    in_trial[0] = True
    regular = in_trial & (attended >= _LEAST_ATTENDANCE * followed)
    if attended[regular].sum() >= _LEAST_ON_SCHEDULE * attended[in_trial].sum():
        return _one_time_a_window(times[regular], time[live], patient[live], start)
    return _typical_times(time[live], patient[live], start, times[in_trial].max())


def _one_time_a_window(common: Floats, time: Floats, patient: Ints, start: float) -> Floats:
    """Return the schedule, in which days 13, 14 and 15 are one visit if nobody makes two."""
    windows, seen = [[start]], patient[:0]
    for now in common:
        here, last = patient[time == now], windows[-1]
        is_near = len(windows) > 1 and now - last[-1] < last[0] - np.mean(windows[-2])
        if is_near and np.isin(here, seen).mean() < _MOST_IN_BOTH:
            last.append(now)
            seen = np.r_[seen, here]
        else:
            windows.append([now])
            seen = here
    times = np.array([np.mean(window) for window in windows])
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, time)
    for step in np.flatnonzero([len(window) > 1 for window in windows]):
        times[step] = np.quantile(time[nearest == step], 0.5, method="lower")
    return times


def _typical_times(time: Floats, patient: Ints, start: float, end: float) -> Floats:
    """Step from each time to the median of the patients' next visits."""
    order = np.lexsort([time, patient])
    time, patient, times = time[order], patient[order], [start]
    waiting, least = np.ones(len(time), bool), _LEAST_FOLLOWED * len(np.unique(patient))
    while len(times) <= MOST_TIMES + 1:
        later = np.flatnonzero(waiting)
        following = later[np.diff(patient[later], prepend=-1) > 0]
        if len(following) < least:
            break
        typical = float(np.quantile(time[following], 0.5, method="lower"))
        if typical > end:
            break
        # A patient's next visit is this one, made late, if it comes within half a step.
        waiting[following] = time[following] > typical + (typical - times[-1]) / 2
        waiting &= time > typical
        times.append(typical)
    return np.array(times)


def place_visits(times: Floats, time: Floats, patient: Ints, is_end: Bools) -> Ints:
    """Return each visit's position in the schedule, or -1 for one that is set aside.

    A visit counts at the nearest time, and of two there the nearer counts. An absorbing state
    counts at the next time instead, if the patient was seen at the nearest before it.
    """
    edges = np.r_[(times[1:] + times[:-1]) / 2, times[-1] + (times[-1] - times[-2]) / 2]
    step = np.searchsorted(edges, time).clip(min=time > times[0])
    slot = patient * (len(times) + 2) + step
    is_late = time > times[step.clip(max=len(times) - 1)]
    step += is_end & is_late & np.isin(slot, slot[~is_end])
    distance = np.abs(time - times[step.clip(max=len(times) - 1)])
    order = np.lexsort([distance, ~is_end, step, patient])
    is_second = np.r_[False, (np.diff(step[order]) == 0) & (np.diff(patient[order]) == 0)]
    step[order[is_second]] = -1
    return np.where(step < len(times), step, -1)
