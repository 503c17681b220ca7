"""Dates and durations as numbers of days. Dates count from 1970-01-01, in UTC."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.errors import DataError
from ordinalis.io.values import listing, text_of

Time = Literal["date", "duration"]

_DAY = np.timedelta64(1, "D")
_CLOCK = r"(?:[ T,]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AP]M)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:1[5-9]|2[01])\d\d"
_PLAIN_DATE = re.compile(
    rf"(?:{_YEAR}([-/.])\d\d?\1\d\d?|\d\d?[- ]{_MONTH}[- ,]+(?:\d\d){{1,2}}|"
    rf"{_MONTH} \d\d?,? {_YEAR}){_CLOCK}",
    re.IGNORECASE,
)
# Which of the first two numbers is the day, only the column as a whole can show.
_LOCAL_DATE = re.compile(
    rf"(\d\d?)([-/.])(\d\d?)(?:\2{_YEAR}|(?<=/\d)/\d\d|(?<=/\d\d)/\d\d){_CLOCK}", re.IGNORECASE
)
_DURATION = re.compile(r"(?:-?\d+ days?,? \+?)?\d+:\d\d:\d\d(?:\.\d+)?")
_RESPELLINGS = (
    (re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? (?=.*\d)", re.IGNORECASE), ""),
    (re.compile(rf"^(\d\d?)({_MONTH})({_YEAR})\b", re.IGNORECASE), r"\1 \2 \3"),
    (re.compile(r" GMT([-+])(\d)(?!\d)"), r" GMT\g<1>0\2"),
    (re.compile(r" GMT([-+]\d\d)$"), r" \1:00"),
    (re.compile(r"(?<=[\dM]) (?:GMT(?=[-+])|[A-Z]{2,3}T$)"), ""),
)
# Months and quarters as they are written, with the frequency that pandas gives them.
_PERIODS = {
    rf"{_YEAR}-(?:0[1-9]|1[0-2])": ("M", "%Y-%m"),
    **{rf"{_YEAR}{gap}Q[1-4]": ("Q", f"%Y{gap}Q%q") for gap in ("", "-", " ")},
}


def typed_days(column: pd.Series) -> tuple[Floats, Time] | None:
    """Return the days of a column whose type is a date or a duration."""
    if column.dtype.kind == "M":
        return _days(pd.to_datetime(column, utc=True)), "date"
    if column.dtype.kind == "m":
        return (column / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan), "duration"
    return None


def written_days(texts: Sequence[str], name: str) -> tuple[Floats, Time] | None:
    """Return the days of distinct texts, if most are dates or durations. "" gives NaN."""
    written, texts = texts, [_plainly(text) for text in texts]
    present = [text for text in texts if text]
    shapes = (_PLAIN_DATE, _LOCAL_DATE, _DURATION)
    others = [text for text in present if not any(shape.fullmatch(text) for shape in shapes)]
    if 2 * len(others) >= len(present):
        return None
    column = pd.Series([text or None for text in texts], dtype=object)
    time: Time = "duration" if any(map(_DURATION.fullmatch, present)) else "date"
    if time == "duration":
        days = np.array(pd.to_timedelta(column, errors="coerce") / pd.Timedelta(days=1), float)
    else:
        day_first = _is_day_first(present, name)
        is_local = np.array([bool(_LOCAL_DATE.fullmatch(text)) for text in texts])
        options = {"format": "mixed", "utc": True, "errors": "coerce"}
        days = np.full(len(texts), np.nan)
        for rows, swapped in ((is_local, day_first), (~is_local, False)):
            days[rows] = _days(pd.to_datetime(column[rows], dayfirst=swapped, **options))
    days[column.isin(others).to_numpy()] = np.nan
    if unread := {text for text, day in zip(written, days, strict=True) if text and np.isnan(day)}:
        raise DataError(
            f"{name!r} holds {time}s, and also {listing(sorted(unread), 50)}. Correct these, or "
            f"list them in {argument('missing')}. If all are labels, write the column in C()."
        )
    return days, time


def _plainly(text: str) -> str:
    """Rewrite a weekday, "02Jan2024" or "GMT+1". A zone's letters are dropped, being ambiguous."""
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    return text


def _is_day_first(texts: Sequence[str], name: str) -> bool:
    dates = [match for text in texts if (match := _LOCAL_DATE.fullmatch(text))]
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    doubtful = sorted(date[0] for date in dates if int(date[1]) != int(date[3]))
    if doubtful and day_first == month_first:
        raise DataError(
            f"{name!r} holds dates such as {doubtful[0]!r}, in which the day or the month may come "
            "first. Write them like 2024-02-01; or, if they are labels, write the column in C()."
        )
    return day_first


def every_period(texts: Sequence[str]) -> list[str]:
    """Return all the months or quarters from the first of these to the last, if they are such."""
    for pattern, (frequency, spelling) in _PERIODS.items():
        if texts and all(re.fullmatch(pattern, text) for text in texts):
            first, last = (end(texts).replace(" ", "") for end in (min, max))
            return list(pd.period_range(first, last, freq=frequency).strftime(spelling))
    return []


def _days(stamps: pd.Series) -> Floats:
    return (stamps.dt.tz_localize(None).to_numpy() - np.datetime64("1970-01-01")) / _DAY


def time_label(days: float, time: Time) -> str:
    """Return a number of days as the date or duration that it stands for."""
    if time == "duration":
        return f"{days:.6g} days"
    return text_of(pd.Timestamp(round(days * 86_400), unit="s"))
