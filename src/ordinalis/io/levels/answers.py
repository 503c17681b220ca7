"""Place each value of a column on its ordered scale."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument, either, kind_of_cuts
from ordinalis.arrays import Ints
from ordinalis.errors import DataError
from ordinalis.io.levels.codes import non_answers, number_codes, refusal
from ordinalis.io.levels.meaning import by_meaning, with_both_ends
from ordinalis.io.levels.ranges import Stretch, interval, stretches
from ordinalis.io.levels.rounding import without_noise
from ordinalis.io.levels.scales import (
    Answer,
    Scale,
    infer_scale,
    is_span,
    ordered_scale,
)
from ordinalis.io.levels.wordings import word_key
from ordinalis.io.reading.lists import all_scores
from ordinalis.io.reading.provenance import measure, value_codes
from ordinalis.io.values import (
    Missing,
    as_list,
    fold,
    is_blank,
    listing,
    number_of,
    numbered,
    text_of,
)
from ordinalis.words import abridged

MAX_LEVELS = 20_000  # a continuous outcome has a level for each distinct value
BLANK = -1  # in place of a level: the cell is empty
LISTED = -2  # in place of a level: the value is listed in `missing`


@dataclass(frozen=True)
class Answers:
    """A column read as ordered answers. Rows without one hold BLANK or LISTED."""

    scale: Scale
    low: Ints
    high: Ints  # equal to `low`, unless the answer is known only as a range


def read_scale(
    columns: pd.Series | Sequence[pd.Series],
    *,
    levels: Any = None,
    missing: Any = None,
    whole: bool = True,
) -> Scale:
    """Return the one ordered scale of a column, or of several columns together.

    If `whole`, a standard wording gets the ends that nobody chose.
    """
    columns = [columns] if isinstance(columns, pd.Series) else list(columns)
    name = abridged([str(column.name) for column in columns])
    if levels is not None:
        return _given_scale(levels, name)
    seen: set[Answer] = set()
    declared: list[list[str]] = []
    codes: dict[str, float] = {}
    for column in columns:
        absent, own_codes = Missing.of(missing, str(column.name)), value_codes(column)
        distinct = _distinct(all_scores(column))[1]
        seen.update(answer for answer in distinct if _absence(answer, absent, own_codes) is None)
        codes |= {t: n for t, n in own_codes.items() if _absence(t, absent, own_codes) is None}
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            texts = [text_of(category) for category in column.cat.categories]
            clean = without_noise(texts)
            labels = dict.fromkeys(clean.get(text, text) for text in texts)
            declared.append([text for text in labels if _absence(text, absent, own_codes) is None])
            if measure(column) == "given":
                return _given_scale(declared[-1], name)
    if not seen:
        raise DataError(
            f"{name!r} holds no answers: every row is empty or listed in {argument('missing')}."
        )
    scale = _find_scale(seen, declared, codes, name, whole=whole)
    if len(scale.labels) < 2:
        raise DataError(
            f"{name!r} has only one level, {listing(scale.labels)}, and a scale needs two. "
            f"Give the whole scale in {argument('levels')}."
        )
    _check_size(len(scale.labels), name)
    return scale


def read_answers(
    column: pd.Series,
    *,
    levels: Any = None,
    missing: Any = None,
    scale: Scale | None = None,
    whole: bool = True,
) -> Answers:
    """Read a column as answers on its own scale, or on one from `read_scale`."""
    name = str(column.name)
    scale = scale or read_scale(column, levels=levels, missing=missing, whole=whole)
    absent, codes = Missing.of(missing, name), value_codes(column)
    finder = _Finder(scale, codes)
    which, distinct = _distinct(column)
    places, outside = [], []
    for answer in distinct:
        place = finder.place(answer, name)
        absence = _absence(answer, absent, codes)
        if absence == LISTED or (absence == BLANK and place is None):
            place = (absence, absence)
        elif place is None:
            outside.append(answer if isinstance(answer, str) else f"({', '.join(answer.ends)})")
        places.append(place)
    if outside:
        raise DataError(
            f"{name!r} holds {listing(sorted(outside), 50)}, not among its levels "
            f"({listing(scale.labels)}). Add to {argument('levels')} what belongs on the scale, "
            f"and to {argument('missing')} what means no answer."
        )
    low, high = np.array([*places, (BLANK, BLANK)], dtype=np.int32).T
    return Answers(scale, low[which], high[which])


def _distinct(column: pd.Series) -> tuple[Ints, list[Answer]]:
    """Return each row's index among the distinct answers (-1 where empty), and those."""
    try:
        which, values = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:  # lists cannot be hashed
        raise DataError(
            f"{column.name!r} holds lists or records; it needs one answer a cell."
        ) from error
    _check_size(len(values) // 2, str(column.name), len(values))  # ranges and codes are no levels
    name = str(column.name)
    answers = [_answer(value, name) for value in np.asarray(values)]
    clean = without_noise([answer for answer in answers if isinstance(answer, str)])
    return which, [clean.get(a, a) if isinstance(a, str) else a for a in answers]


def _answer(value: Any, name: str) -> Answer:
    if not isinstance(value, tuple):
        return text_of(value)
    ends = [fold(text_of(end)) for end in value]
    if len(ends) > 2:
        raise DataError(f"{name!r} holds ({listing(value)}). Write a range as (lowest, highest).")
    if len(ends) < 2 or ends[0] == ends[1]:
        return text_of(value[0]) if value else ""
    start, end = (None if text in ("", "inf", "-inf") else text for text in ends)
    return Stretch(start, end) if start or end else ""


def _absence(answer: Answer, missing: Missing, codes: Mapping[str, float]) -> int | None:
    if isinstance(answer, Stretch):
        return None
    if answer and missing.covers(answer, codes.get(answer)):
        return LISTED
    return BLANK if is_blank(answer) else None


def _check_size(levels: int, name: str, distinct: int | None = None) -> None:
    if levels > MAX_LEVELS:
        raise DataError(
            f"{name!r} has {distinct or levels:,} distinct values, and the limit is "
            f"{MAX_LEVELS:,} levels. Is it an identifier? If it is a measurement, round it."
        )


def _given_scale(levels: Any, name: str) -> Scale:
    if isinstance(levels, Mapping):
        raise DataError(
            f"{argument('levels')} can be a dict by group only with {kind_of_cuts('separate')}. "
            "Pass one list."
        )
    labels = [text_of(level) for level in as_list(levels)]
    if isinstance(levels, Set) or len(labels) < 2 or "" in labels:
        example = either("levels", "[1, 2, 3, 4, 5]", "1,2,3,4,5")
        raise DataError(
            f"{argument('levels')} must list two or more levels of {name!r}, lowest to highest, "
            f"such as {example}; got {levels!r}."
        )
    _check_size(len(labels), name)
    numbers = [number_of(label) for label in labels]
    labels = [text if n is None else text_of(n) for text, n in zip(labels, numbers, strict=True)]
    if len(repeated := pd.Index(labels)[pd.Index(labels).duplicated()]):
        raise DataError(f"{argument('levels')} lists {listing(repeated)} more than once.")
    clean = without_noise(labels)
    return ordered_scale(
        list(dict.fromkeys(clean.get(text, text) for text in labels)), "as given", {}
    )


def _find_scale(
    seen: set[Answer], declared: list[list[str]], codes: dict[str, float], name: str, *, whole: bool
) -> Scale:
    """Return the scale of the answers seen, given any ordered categories and value labels."""
    if declared:
        labels = _longest(declared, name)
    else:
        # A file that labels only some codes, such as the ends, declares those too.
        texts = {answer for answer in seen if isinstance(answer, str)} | codes.keys()
        codes = number_codes(text for text in texts if not is_span(text)) | codes
        labels = sorted(codes, key=lambda t: (codes[t], t)) if len(codes) == len(texts) else []
    # Files label their codes for no answer too, whether or not anyone gave them.
    own_codes = {label: codes[label] for label in labels if label in codes}
    stray = non_answers(labels, own_codes, unused=set(labels) - seen)
    if given := [label for label in stray if label in seen]:
        raise refusal(given, codes, name)
    labels = [label for label in labels if label not in stray]
    if declared:
        source = "value labels" if codes else "order of the categories"
        scale = ordered_scale(labels, source, codes)
        return by_meaning(scale, name, may_reverse=bool(codes))
    scale = by_meaning(infer_scale(sorted({*seen, *labels}, key=str), name), name, may_reverse=True)
    return with_both_ends(scale, name) if whole else scale


def _longest(declared: list[list[str]], name: str) -> list[str]:
    labels = max(declared, key=len)
    for other in declared:
        if other != labels and [label for label in labels if label in other] != other:
            raise DataError(
                f"The categories of {name!r} differ: {listing(labels)} against {listing(other)}. "
                f"Give one scale in {argument('levels')}."
            )
    return labels


class _Finder:
    """Looks up answers on a scale: by their text, then loosely, then as a range."""

    def __init__(self, scale: Scale, codes: Mapping[str, float]) -> None:
        self.codes = codes
        self.exact = {label: level for level, label in enumerate(scale.labels)}
        self.size = len(scale.labels)
        self.loose: dict[str | float, int | None] = {}  # None where two levels share a key
        self.limits = np.full((self.size, 2), math.nan)
        for level, label in enumerate(scale.labels):
            keys = self._keys(label)
            for key in keys:
                self.loose[key] = level if self.loose.get(key, level) == level else None
            band = next(filter(None, map(interval, stretches(label))), None)
            self.limits[level] = band or next((k for k in keys if isinstance(k, float)), math.nan)

    def _keys(self, text: str) -> list[str | float]:
        if (number := number_of(text)) is not None:
            return [number, f"about {number:.12g}"]
        keys: list[str | float] = [fold(text)]
        if not any(character.isdigit() for character in text):
            keys.append("words " + word_key(text))
        if (parts := numbered(text)) and not any(map(interval, stretches(text))):
            keys += ["words " + word_key(parts[1]), parts[0]]
        return keys + ([float(self.codes[text])] if text in self.codes else [])

    def level(self, text: str) -> int | None:
        if text in self.exact:
            return self.exact[text]
        levels = (self.loose.get(key) for key in self._keys(text))
        return next((level for level in levels if level is not None), None)

    def place(self, answer: Answer, name: str) -> tuple[int, int] | None:
        """Return the lowest and highest level that the answer allows."""
        if isinstance(answer, str) and (level := self.level(answer)) is not None:
            return level, level
        for stretch in stretches(answer) if isinstance(answer, str) else [answer]:
            if covered := self._covered(stretch):
                if covered[-1] - covered[0] >= (2 if stretch.either else len(covered)):
                    raise DataError(
                        f"{name!r} holds {answer!r}, whose levels are not neighbours. Write it as "
                        f"a range such as '2 to 4', or list it in {argument('missing')}."
                    )
                return covered[0], covered[-1]
        return None

    def _covered(self, stretch: Stretch) -> Sequence[int]:
        ends = [level for end in stretch.ends if (level := self.level(end)) is not None]
        limits = interval(stretch)
        if limits and not np.isnan(self.limits).any():
            # By number, so that "at least 4" means the same when lower is better.
            numbers = [float(end) for end in stretch.ends]
            if min(numbers) < self.limits.min() or max(numbers) > self.limits.max():
                return []
            inside = (self.limits[:, 1] >= limits[0]) & (self.limits[:, 0] <= limits[1])
            return np.flatnonzero(inside).tolist()
        if len(ends) < len(stretch.ends):
            return []
        if stretch.end is None:
            return range(ends[0] + stretch.strict, self.size)
        if stretch.start is None:
            return range(ends[0] + 1 - stretch.strict)
        return range(min(ends), max(ends) + 1)
