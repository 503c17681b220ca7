"""Which columns of a wide sheet are trials, of what request, and in which session."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools
from ordinalis.errors import DataError
from ordinalis.io.values import fold, is_blank, listing, number_of, text_of
from ordinalis.tasks.stages.trials.sessions import session_kind, words_of

PAIR = re.compile(r"(\d+) ?_ ?(.*)")  # a cell of request_answer

# pandas reads the headers 1,1,1 as 1, 1.1, 1.2; Polars as 1_duplicated_0; R as X1.1 or 1...3.
_COPY = r"(?:\.\d+|\.\.\.\d+|_duplicated_\d+)?"
_BARE_REQUEST = re.compile(rf"X?(\d+)(?:{_COPY}|_\d+)")
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
# Both match a header's words, joined by spaces.
_REPETITION = r"(?:(?:t|trial|try|rep|r|attempt|duplicated) \d+|\d+|[a-e]|first|second|third)"
_NAMED_REQUEST = re.compile(
    rf"\b(?:(?:give|giveme|give me|ask|asked|ask for|request|req|dame|donne|gib) (?P<number>\d+)"
    # GiveN_3 alone is as likely to be the third trial.
    rf"|(?:given|give n|gn|n) (?P<repeated>\d+)(?= {_REPETITION}\b))(?: {_REPETITION}\b)?"
)
_REQUEST_WORDS = {"ask", "asked", "request", "requested", "req", "query", "target", "prompt"}
_ANSWER_WORDS = {"give", "gave", "given", "response", "resp", "answer", "ans"}
_NO_SESSION = {"resp", "response", "answer", "ans", "given", "gave", "trial", "give", "n", "gn"}
_ABOUT_A_TRIAL = re.compile(
    r"corr(ect)?|acc(uracy)?|scored?|pass(ed)?|rt|latency|count(ed|ing)?|check(ed)?|notes?"
    r"|comments?|total|sum|mean|prop|pct|knower|known"
)
# "3*", "1b", "ask 2", "two" or a letter l for 1; but not "age_t1" or "session 2".
_GARBLED = re.compile(
    r"^\W*\d+(\W|\w?$)|^(?!(session|visit|wave|time|age|year|day|week)\b)\w+\W+\d+\W*$"
    rf"|^(l|{'|'.join(_NUMBER_WORDS)})$"
)


class TrialColumn(NamedTuple):
    """A column of a wide sheet that holds one trial of each child."""

    place: int
    request: str | None  # None where each child has their own
    session: str = ""
    request_place: int | None = None  # the column that holds those, unless the cells are pairs


def find_trial_columns(
    sheet: pd.DataFrame, headers: Mapping[int, str], is_whole_bowl: Callable[[str], bool]
) -> list[TrialColumn]:
    """Return the trials among the columns whose `headers` are given by place."""
    if trials := _paired_columns(headers) or _columns_of_pairs(sheet, headers):
        return trials
    trials = _bare_requests(headers)
    named = _named_requests(headers)
    if named and not trials:
        trials = named
    if not trials:
        raise DataError(
            f"Name the columns {argument('asked')} and {argument('given')}: no header is a request "
            "such as 2 or give2_t1, and no cell is like 2_5. The columns are: "
            f"{listing(sheet, 20)}."
        )
    first, last = trials[0].place, trials[-1].place
    for place in sorted(headers.keys() - {trial.place for trial in trials}):
        header, column = headers[place], sheet.iloc[:, place]
        if session_kind(header) or (named and _is_about_a_trial(header)):
            continue
        if _holds_trials(column, header, place, first, last, is_whole_bowl):
            raise DataError(
                f"Column {place + 1} looks like a trial, but its header {header!r} is not a "
                "request. Write the request above it; if it is no trial, move it to the left of "
                "the child's column."
            )
    return trials if len({t.session for t in trials}) > 1 else _in_blocks(trials, sheet)


def _bare_requests(headers: Mapping[int, str]) -> list[TrialColumn]:
    return [
        TrialColumn(place, match[1] if match else header)
        for place, header in headers.items()
        if (match := _BARE_REQUEST.fullmatch(header)) or number_of(header) is not None
    ]


def _named_requests(headers: Mapping[int, str]) -> list[TrialColumn]:
    """Read headers such as give3_t1. Any other words, as in post_give3_t1, name a session."""
    trials = []
    for place, header in headers.items():
        words = words_of(re.sub(rf"(?<=\d){_COPY}$", "", header))
        text = " ".join(str(_NUMBER_WORDS.index(w) + 1) if w in _NUMBER_WORDS else w for w in words)
        if (match := _NAMED_REQUEST.search(text)) and not _is_about_a_trial(header):
            session = _session_name([*text[: match.start()].split(), *text[match.end() :].split()])
            trials.append(TrialColumn(place, match["number"] or match["repeated"], session))
    return trials


def _paired_columns(headers: Mapping[int, str]) -> list[TrialColumn]:
    """Find trials with two columns each, such as ask1 and give1, or t1_request and t1_response."""
    requests: dict[tuple[str, ...], list[int]] = defaultdict(list)  # by the header's other words
    answers: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for place, header in headers.items():
        words = words_of(header)
        asks, gives = _REQUEST_WORDS.intersection(words), _ANSWER_WORDS.intersection(words)
        if bool(asks) != bool(gives):
            others = tuple(word for word in words if word not in asks | gives)
            (requests if asks else answers)[others].append(place)
    trials = []
    for others, places in requests.items():
        # The last number counts the trials, and any other words name a session.
        rest = re.sub(r"(\b(t|trial|duplicated) )?\d+(?=\D*$)", "", " ".join(others)).split()
        pairs = zip(places, answers[others], strict=False)
        trials += [TrialColumn(given, None, _session_name(rest), asked) for asked, given in pairs]
    # A lone pair is a row for each trial, perhaps beside those of other tasks.
    return trials if len(trials) > len({trial.session for trial in trials}) else []


def _columns_of_pairs(sheet: pd.DataFrame, headers: Mapping[int, str]) -> list[TrialColumn]:
    """Find the columns whose cells are like 3_5: asked for 3, gave 5."""

    def mostly_pairs(column: pd.Series) -> bool:
        pairs = texts_are(column, lambda text: bool(PAIR.fullmatch(text)))
        return bool(2 * pairs.sum() > (~texts_are(column, is_blank)).sum())

    def stem(place: int) -> str:
        """The header without its last number, which counts the trials."""
        return re.sub(r"\d+(?=\D*$)", " ", headers[place])

    # An age may be written 3_6, and an identifier 2_14.
    found = [
        place
        for place, header in headers.items()
        if (session_kind(header) is None or "trial" in fold(header))
        and "id" not in words_of(header)
        and mostly_pairs(sheet.iloc[:, place])
    ]
    if numbered := {stem(place) for place in found if stem(place) != headers[place]}:
        # Their namesakes are trials too, even if every cell in one is mistyped.
        found = [place for place in headers if stem(place) in numbered]
        return [TrialColumn(place, None, _session_name(words_of(stem(place)))) for place in found]
    if _bare_requests(headers) or _named_requests(headers):
        return []
    return [TrialColumn(place, None) for place in found]


def _session_name(words: list[str]) -> str:
    return re.sub(r"(?<=\D) (?=\d)", "", " ".join(w for w in words if w not in _NO_SESSION))


def _is_about_a_trial(header: str) -> bool:
    return any(_ABOUT_A_TRIAL.fullmatch(word) for word in words_of(header))


def _in_blocks(trials: list[TrialColumn], sheet: pd.DataFrame) -> list[TrialColumn]:
    """Number the sessions that no header names, if the trials fall into several.

    A session starts after an age or a date among the trials. Or the whole series of requests
    repeats, as in 1,1,2,2,1,1,2,2; but 1,2,1,2 is two rounds of one session.
    """
    places, requests = [trial.place for trial in trials], [trial.request for trial in trials]
    dividers = [
        place
        for place in range(places[0], places[-1])
        if place not in places and session_kind(str(sheet.columns[place])) not in (None, "time")
    ]
    block = np.unique(np.searchsorted(dividers, places), return_inverse=True)[1]
    period = next(n for n in range(1, len(trials) + 1) if requests[n:] == requests[:-n])
    if not dividers and len(trials) % period == 0 and len(set(requests)) < period:
        block = np.arange(len(trials)) // period
    return [trial._replace(session=str(k + 1)) for trial, k in zip(trials, block, strict=True)]


def _holds_trials(
    column: pd.Series,
    header: str,
    place: int,
    first: int,
    last: int,
    is_whole_bowl: Callable[[str], bool],
) -> bool:
    """Whether a column that names no request has answers, among the trials or beside them."""
    if not texts_are(column, lambda text: text.isdigit() or is_whole_bowl(text)).any():
        return False
    unnamed = (
        is_blank(header) or header.startswith("Unnamed:") or bool(re.fullmatch(r"#.+[!?]", header))
    )
    if first < place and (unnamed or place < last):
        return True
    garbled = unnamed or bool(_GARBLED.search(fold(header)))
    has_whole_bowl = bool(texts_are(column, is_whole_bowl).any())
    return place > 0 and place in (first - 1, last + 1) and (garbled or has_whole_bowl)


def texts_are(column: pd.Series, test: Callable[[str], bool]) -> Bools:
    """Apply a test to the text of each cell."""
    which, values = pd.factorize(column)
    return np.array([test(text_of(value)) for value in [*values, ""]], dtype=bool)[which]
