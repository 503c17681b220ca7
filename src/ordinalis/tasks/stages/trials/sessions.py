"""Noticing a child who was tested more than once, since one score cannot describe two visits."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Ints
from ordinalis.io.values import fold, is_blank, listing, number_of, text_of
from ordinalis.words import listed

# The words of a header that tell sessions apart, in the languages of most Give-N studies.
_UNITS = "months?|mos?|years?|yrs?|weeks?|days?"
_KINDS = {
    "age": (
        rf"(child|test|exact)?age(in)?({_UNITS})?|months|mos|years|yrs"
        r"|edad|meses|âge|mois|alter"
    ),
    "date": r"(test(ing)?)?(date|day)|dot|doe|tested|datetime|timestamp|fecha|datum",
    "session": (
        r"(test)?(session|sess|visit|wave|occasion|timepoint)(id|no|num|number)?|retest|month|year"
        r"|week|sesión|sesion|séance|visite|sitzung"
    ),
    "language": r"(test)?lang(uage)?|idioma|lengua|langue|sprache",
    "study": r"study|experiment",
    "time": r"time|tp",
}
_DAY = re.compile(r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4})(?:[ t,].*)?")
_DAY_OF_A_LIFE = 5e-4  # less than a day, as a share of the age of a child under five
_MOST_TIME_POINTS = 12  # a "time" with more values than this was read from a clock


def words_of(header: str) -> list[str]:
    """Split "ageMonths_T2" into age, months, t and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return re.findall(r"[^\W\d_]+|\d+", fold(spaced))


def session_kind(header: str) -> str | None:
    """Return "age", "date", "session", "language", "study" or "time" if a header names one."""
    words = words_of(header)
    found = (kind for kind, form in _KINDS.items() if any(re.fullmatch(form, w) for w in words))
    return next(found, None)


def changing_columns(
    columns: Mapping[str, pd.Series], child: Ints, task: Ints, labels: Sequence[str]
) -> str | None:
    """Return a message if a child has several values in some column of a `session_kind`.

    The rows are those with valid trials. Tasks may be given on different days or in different
    languages and still share a stage, but a child of two ages has returned.
    """
    findings, names = [], []
    for name, column in columns.items():
        kind = session_kind(str(name))
        group = child if kind == "age" else child * (task.max() + 1) + task
        if (changes := _changes_within(column, str(kind), group)).any():
            first = child[changes.argmax()]
            values = [text for text in map(text_of, column[child == first].unique()) if text]
            others = [repr(labels[k]) for k in np.unique(child[changes]) if k != first]
            also = f" (and within {listed(others)})" if others else ""
            findings.append(
                f"{name!r} varies within child {labels[first]!r}: {listing(values, 4)}{also}"
            )
            names.append(repr(name))
    if not findings:
        return None
    return (
        f"{'. '.join(findings)}. A child who returns may have changed stage. To score each "
        f"session, add {' or '.join(names)} to {argument('child')}. {_how_to_merge()}"
    )


def repeated_rows(child: Ints, task: Ints, labels: Sequence[str], remedy: str) -> str | None:
    """Return a message if a child did one task in several rows, each of which is a session."""
    again = pd.DataFrame({"child": child, "task": task}).duplicated().to_numpy()
    if not again.any():
        return None
    names = [repr(labels[k]) for k in np.unique(child[again])]
    return (
        f"The sheet has more than one session for child {listed(names)}. {remedy} {_how_to_merge()}"
    )


def _changes_within(column: pd.Series, kind: str, group: Ints) -> Bools:
    """Mark the rows of the groups that have more than one session by this column."""
    which, values = pd.factorize(column)
    texts = [fold(text_of(value)) for value in values]
    numbers = [number_of(text) for text in texts]
    filled = [n for text, n in zip(texts, numbers, strict=True) if not is_blank(text)]
    if kind == "age" and None not in filled:
        # An age that was computed from each trial's time creeps up during a session.
        ages = pd.Series(np.array([*numbers, None], dtype=float)[which]).groupby(group)
        youngest, oldest = ages.transform("min"), ages.transform("max")
        return (oldest - youngest > _DAY_OF_A_LIFE * oldest.abs()).to_numpy()
    days = [_DAY.fullmatch(text) for text in texts]
    keys = [
        None if is_blank(text) else day[1] if day else text if number is None else number
        for text, day, number in zip(texts, days, numbers, strict=True)
    ]
    sessions = pd.Series(np.array([*keys, None], dtype=object)[which]).groupby(group)
    distinct = sessions.transform("nunique").to_numpy()
    if kind in ("date", "time") and not any(days):
        # A stopwatch or a clock changes from trial to trial, as no session does.
        is_clock = 2 * distinct > sessions.transform("size").to_numpy()
        if is_clock.mean() > 0.5 or (kind == "time" and len(set(keys)) > _MOST_TIME_POINTS):
            return np.zeros(len(group), dtype=bool)
    return distinct > 1


def _how_to_merge() -> str:
    return f"If they are one session, pass {argument('merge_sessions')}."
