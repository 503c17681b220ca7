"""The natural order of groups: dates, stages of a study, numbered waves, bands and wordings."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any

import pandas as pd

from ordinalis.errors import DataError
from ordinalis.io.levels.answers import read_answers
from ordinalis.io.values import fold, is_non_answer, number_of

_LEFTOVERS = re.compile(r"others?|none of .*|not sure")
_MONTHS = (
    "january february march april may june july august september october november december".split()  # noqa: SIM905
)
_CYCLES = (
    _MONTHS,
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"],
    ["spring", "summer", "autumn|fall", "winter"],
    ["q1", "q2", "q3", "q4"],
    ["h1", "h2"],
    ["morning", "afternoon", "evening", "night"],
    ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"],
)
_DATE_FORMATS = [
    *(mark.join(parts) for mark, parts in product("/.-", (["%m", "%Y"], ["%Y", "%m", "%d"]))),
    *(
        mark.join([*parts, year])
        for mark, year in product("/.-", ("%Y", "%y"))
        for parts in (["%d", "%m"], ["%m", "%d"])
    ),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%y", "%d-%b-%Y"),
]
_STAGES = (
    r"screening",
    r"before.*|pre(\W.*|test|survey|treatment)?|base ?line|start|entry|intake|initial|admission",
    r"during.*|mid(\W.*|line|point|term|dle)?|interim",
    r"after.*|post(\W.*|test|survey|treatment)?|end(\W.*|line)?|exit|discharge",
    r"follow.?up.*",
    r"final|last",
)
_TIMED_STAGE = 2  # "week 4" comes after the baseline, and before the end
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "year": 365}
_AMOUNT = re.compile(r"(\d[\d,]*(?:\.\d+)?) ?(k\b)?")


def natural_order(labels: Sequence[str]) -> list[str] | None:
    """Return the labels in the order that they plainly have, or None. "Other" comes last."""
    last = [text for text in labels if is_non_answer(text) or _LEFTOVERS.fullmatch(fold(text))]
    labels = [text for text in labels if text not in last]
    texts = [fold(label).replace("_", " ") for label in labels]
    readers: tuple[Callable[[list[str]], list[Any] | None], ...]
    readers = (_numbers, _dates, _calendar, _stages, _numbered, _bands, _wording)
    for read in readers if labels else ():
        keys = read(texts)
        if keys is not None and None not in keys:
            return [label for _, label in sorted(zip(keys, labels, strict=True))] + last
    return None


def _numbers(texts: list[str]) -> list[Any]:
    return list(map(number_of, texts))


def _dates(texts: list[str]) -> list[Any] | None:
    """Where both day-first and month-first fit, take the reading that spans the most months."""
    readings = []
    for layout in _DATE_FORMATS:
        with suppress(ValueError):
            readings.append([datetime.strptime(text, layout) for text in texts])
    return max(readings, key=lambda dates: len({date.month for date in dates}), default=None)


def _calendar(texts: list[str]) -> list[Any] | None:
    """Read "Mar 2024", "2024 Q1", "Monday" or "second wave"."""
    for cycle in _CYCLES:
        keys = [_place_in_cycle(text, cycle) for text in texts]
        found = [key for key in keys if key is not None]
        if len(found) < len(keys) or len({rest for _, _, rest in found}) > 1:
            continue
        if cycle is _MONTHS and not any(year for year, _, _ in found):
            # November, December and January: the run starts after the longest gap.
            months = sorted({month for _, month, _ in found})
            gaps = [(month - months[k - 1]) % 12 for k, month in enumerate(months)]
            start = months[gaps.index(max(gaps))] if max(gaps) > 6 else 0
            return [(month - start) % 12 for _, month, _ in found]
        return found
    return None


def _place_in_cycle(text: str, cycle: Sequence[str]) -> tuple[int, int, tuple[str, ...]] | None:
    """Return the year or 0, the place in the cycle, and the other words."""
    words = re.findall(r"[qh][1-4]|\d+|[^\W\d]+", text)
    years = [word for word in words if word.isdecimal() and len(word) in (2, 4)]
    for word, (place, names) in product(words, enumerate(cycle)):
        if any(word in (name, name[:3], name[:4]) for name in names.split("|")):
            rest = tuple(other for other in words if other != word and other not in years[-1:])
            return int(years[-1]) if years else 0, place, rest
    return None


def _stages(texts: list[str]) -> list[Any] | None:
    """Read "before", "week 2", "3 months" and "follow-up"."""
    keys = []
    for text in texts:
        stage = next((k for k, words in enumerate(_STAGES) if re.fullmatch(words, text)), None)
        amounts = _AMOUNT.findall(text)
        unit = next((days for name, days in _DAYS.items() if name in text), None)
        is_timed = len(amounts) == 1 and (unit or re.match(r"(wave|visit|round|t|w) ?\d", text))
        if stage is None and (not is_timed or re.search(r"less|more|under|over|[<>+]", text)):
            return None
        time = _amount(*amounts[0]) * (unit or 1) if amounts else 0
        keys.append((_TIMED_STAGE if stage is None else stage, time))
    return keys


def _numbered(texts: list[str]) -> list[Any] | None:
    """Read labels that differ only in their numbers, such as "Store 2" and "Store 10"."""
    if len({re.sub(r"\d+", "0", text) for text in texts}) > 1:
        return None
    return [[int(number) for number in re.findall(r"\d+", text)] for text in texts]


def _bands(texts: list[str]) -> list[Any] | None:
    """Read "Under 18", "18-24" and "65+", or the same in money or in time."""
    if not any(re.search(r"\d\D{0,8}(-|to )\D{0,2}\d", text) for text in texts):
        return None
    keys = []
    for text in texts:
        if not (amounts := _AMOUNT.findall(text)):
            return None
        unit = next((days for name, days in _DAYS.items() if name in text), 1)
        is_lowest = len(amounts) == 1 and re.search(r"under|less|below|fewer|up to|younger|<", text)
        first = _amount(amounts[0][0], amounts[0][1] or amounts[-1][1])
        keys.append((not is_lowest, first * unit))
    return keys


def _amount(digits: str, thousands: str) -> float:
    return float(digits.replace(",", "")) * (1000 if thousands else 1)


def _wording(texts: list[str]) -> list[Any] | None:
    """Read what would be an answer scale, such as "low", "medium" and "high"."""
    try:
        levels = read_answers(pd.Series(texts, name="group")).low
    except DataError:
        return None
    return levels.tolist() if (levels >= 0).all() else None
