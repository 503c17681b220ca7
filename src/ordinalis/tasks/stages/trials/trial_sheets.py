"""The two layouts of a sheet of trials: a row for each trial, or a row for each child."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinalis.arrays import Ints
from ordinalis.errors import DataError
from ordinalis.io.reading.lists import holds_lists
from ordinalis.io.reading.names import find_columns
from ordinalis.io.reading.tables import column_names, select
from ordinalis.io.values import fold, is_blank, listing, text_of
from ordinalis.tasks.stages.trials.exclusions import is_exclusion
from ordinalis.tasks.stages.trials.sessions import session_kind, words_of
from ordinalis.tasks.stages.trials.trial_headers import PAIR, TrialColumn, find_trial_columns

SESSION = "session"  # the column that a sheet gains if its sessions lie side by side


class TrialSheet(NamedTuple):
    """Trials as they were written, empty ones included."""

    table: pd.DataFrame  # the columns that were asked for, such as the child's name and age
    others: pd.DataFrame  # those that were not, and that mark sessions or exclusions
    row: Ints  # for each trial, its place in both tables
    requests: pd.Series
    answers: pd.Series
    row_is_session: bool = False  # as in a wide sheet, where an empty cell is only padding
    sessions: tuple[str, ...] = ()  # those that lie side by side; each is a row of `table`


def long_sheet(data: Any, about: list[str], asked: str, given: str) -> TrialSheet:
    """Read a row for each trial."""
    wanted = list(dict.fromkeys([*about, asked, given]))
    others = _worth_checking(column_names(data, wanted), wanted)
    table = select(data, [*wanted, *others])
    if lists := [name for name in table if holds_lists(table[name])]:
        try:  # a child's record holds all their trials
            table = table.explode(lists)
        except ValueError as error:
            raise DataError(
                f"The lists in {listing(lists)} differ in length. Each needs an entry for every "
                "trial."
            ) from error
    own, rest = table.iloc[:, : len(wanted)], table.iloc[:, len(wanted) :]
    return TrialSheet(own, rest, np.arange(len(table)), table[asked], table[given])


def wide_sheet(
    data: Any, about: list[str], child: Sequence[str], is_whole_bowl: Callable[[str], bool]
) -> TrialSheet:
    """Read a row for each child, with a column for each trial."""
    sheet = select(data, None, header=[name for name in child if name in about and name != SESSION])
    named = set(map(fold, about))
    headers = {k: name.strip() for k, name in enumerate(sheet) if fold(name) not in named}
    trials = find_trial_columns(sheet, headers, is_whole_bowl)
    sessions = list(dict.fromkeys(trial.session for trial in trials))
    places = [trial.place for trial in trials]
    untried = [name for k, name in enumerate(sheet) if k not in places]
    others = select(sheet, _worth_checking(untried, about))

    source = np.repeat(np.arange(len(sheet)), len(trials))
    cells = sheet.iloc[:, places].to_numpy(dtype=object).ravel()
    if asking := [trial.request_place for trial in trials if trial.request_place is not None]:
        asked, given = sheet.iloc[:, asking].to_numpy(dtype=object).ravel(), cells
    elif trials[0].request is None:
        asked, given = _split_pairs(cells)
    else:
        asked, given = np.tile([str(trial.request) for trial in trials], len(sheet)), cells
    name = "the sheet" if trials[0].request is None else "the header"
    requests = pd.Series(asked, sheet.index[source], name=name)
    answers = pd.Series(given, requests.index, name="the sheet")
    if len(sessions) == 1:
        # A lone column of pairs has a row for each trial.
        row_is_session = len(trials) > 1 or trials[0].request is not None
        table = select(sheet, about)
        table.attrs["notes"] = (*table.attrs.get("notes", ()), *_counting_headers(trials))
        return TrialSheet(table, others, source, requests, answers, row_is_session)

    table = pd.concat([_of_session(sheet, about, trials, sessions, each) for each in sessions])
    table.attrs = dict(sheet.attrs)
    session = np.tile([sessions.index(trial.session) for trial in trials], len(sheet))
    row, others = session * len(sheet) + source, pd.concat([others] * len(sessions))
    return TrialSheet(table, others, row, requests, answers, True, tuple(sessions))


def _counting_headers(trials: list[TrialColumn]) -> list[str]:
    """Return a note if the headers run 1, 2, 3, ..., and so may only number the trials."""
    if [trial.request for trial in trials] != [str(k + 1) for k in range(len(trials))]:
        return []
    return [
        f"The headers were read as requests for 1 to {len(trials)}, once each. If they only number "
        "the trials, these scores are wrong: write each trial's request in its header."
    ]


def _worth_checking(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the columns, beyond those wanted, that may mark sessions or excluded trials."""
    keys = [*map(fold, names), *map(fold, wanted)]
    telling = [name for name in names if session_kind(name) or is_exclusion(name)]
    return [name for name in telling if keys.count(fold(name)) == 1]


def _split_pairs(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the request and the answer of cells like 3_5. Any other text stands for both."""

    def split(text: str) -> tuple[str, str]:
        if match := PAIR.fullmatch(text):
            return match[1], match[2]
        return ("", "") if is_blank(text) else (text, text)

    which, values = pd.factorize(cells)
    pairs = np.array([split(text_of(value)) for value in [*values, ""]], dtype=object)[which]
    return pairs[:, 0], pairs[:, 1]


def _of_session(
    sheet: pd.DataFrame,
    about: list[str],
    trials: list[TrialColumn],
    sessions: list[str],
    session: str,
) -> pd.DataFrame:
    """Return the wanted columns for one of the sessions that lie side by side.

    A column that each session has, such as `age_pre` and `age_post`, goes by the name `age`.
    """
    names, tried = list(sheet), {trial.place for trial in trials}
    columns: dict[str, Any] = {}
    for name in about:
        wanted = words_of(name)
        namesakes = [
            k for k, other in enumerate(names) if k not in tried and {*wanted} <= {*words_of(other)}
        ]
        spellings = {name + session, session + name}
        forms = {"".join(words_of(spelling)) for spelling in spellings}
        own = [k for k in namesakes if "".join(words_of(names[k])) in forms]
        # Numbered sessions take their namesakes in order: age_t1 and age_t2, or age and age.1.
        in_order = [k for k in namesakes if _is_numbered_copy(names[k], wanted)]
        if session.isdigit() and not own and len(in_order) == len(sessions):
            own = [in_order[sessions.index(session)]]
        if name == SESSION and not own:
            columns[name] = _session_labels(sheet, session or "first")
        else:
            columns[name] = sheet.iloc[:, (own or find_columns(names, [name]))[0]]
    return pd.DataFrame(columns, index=sheet.index)


def _is_numbered_copy(header: str, words: list[str]) -> bool:
    rest = [word for word in words_of(header) if word not in words]
    return all(
        word.isdigit() or word in ("t", "s", "duplicated") or session_kind(word) for word in rest
    )


def _session_labels(sheet: pd.DataFrame, session: str) -> Any:
    """Return a session's name for each row, after the sheet's own column of that name, if any."""
    own = [k for k, name in enumerate(sheet) if fold(name) == SESSION]
    return sheet.iloc[:, own[0]].map(text_of).astype(str) + f" {session}" if own else session
