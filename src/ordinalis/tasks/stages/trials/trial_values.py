"""The place of each request and answer in its task's rule, or one message for all the misfits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Ints
from ordinalis.io.reading.provenance import ROW
from ordinalis.io.values import fold, listing, number_of, text_of
from ordinalis.tasks.stages.rules import StageRule
from ordinalis.tasks.stages.trials.trial_sheets import TrialSheet
from ordinalis.words import abridged, counted

_MOST_LISTED = 100  # distinct bad values; past this the column is the wrong one


class Places(NamedTuple):
    """Where each trial's request and answer lie in its rule: -1 if nowhere."""

    request: Ints
    answer: Ints
    fault: str | None  # names every value of a valid trial that has no place


def place_trials(
    sheet: TrialSheet,
    rules: Sequence[StageRule],
    task_of: Ints,
    valid: Bools,
    is_whole_bowl: Callable[[str], bool] | None,
) -> Places:
    """Match trials to the rules of their tasks. `is_whole_bowl` is given if they count toys."""
    questions, answers = [rule.questions for rule in rules], [rule.answers for rule in rules]
    request = _places(sheet.requests, questions, task_of, None)
    answer = _places(sheet.answers, answers, task_of, is_whole_bowl)
    faults, bad_answers = [], list[str]()
    for kind, column, places, labels in (
        ("request", sheet.requests, request, questions),
        ("answer", sheet.answers, answer, answers),
    ):
        for possible in dict.fromkeys(labels):
            tasks = [task for task, own in enumerate(labels) if own == possible]
            if (wrong := valid & (places < 0) & np.isin(task_of, tasks)).any():
                faults.append(_fault(kind, column[wrong], possible, is_whole_bowl is not None))
                bad_answers += map(text_of, column[wrong].unique())
    if not faults:
        return Places(request, answer, None)
    advice = [f"Correct such a value, or list it in {argument('missing')} to drop its trials."]
    numbers = [number_of(text) for text in bad_answers]
    if is_whole_bowl and any(number and number > 1 and number % 1 == 0 for number in numbers):
        advice.append(f"If the bowl held more, raise {argument('toys')}.")
    if is_whole_bowl and any(text[0].isalpha() for text in bad_answers):
        advice.append(f"Name any word for the whole bowl in {argument('whole_bowl')}.")
    return Places(request, answer, " ".join([*faults, *advice]))


def _fault(kind: str, wrong: pd.Series, possible: Sequence[str], counts_toys: bool) -> str:
    """Return a sentence that lists each distinct value, with its first row and its frequency."""
    which, values = pd.factorize(wrong.map(text_of))
    _, first, times = np.unique(which, return_index=True, return_counts=True)
    shown = []
    for value, row, count in zip(values[:_MOST_LISTED], wrong.index[first], times, strict=False):
        places = [f"row {row}"] if wrong.index.name == ROW else []
        places += [f"{counted(count, 'trial')} in all"] if count > 1 else []
        shown.append(listing([value]) + (f" ({', '.join(places)})" if places else ""))
    allowed = f"one of {listing(possible, 20)}"
    if counts_toys and possible[-1] == str(len(possible)):
        allowed = f"a number of toys from 1 to {possible[-1]}"
    subject = f"The {kind} {shown[0]} in {wrong.name} is"
    if len(values) > 1:
        subject = (
            f"Each of the {kind}s {abridged(shown, len(values), _MOST_LISTED)} in {wrong.name} is"
        )
    return f"{subject} not {allowed}."


def _places(
    column: pd.Series,
    labels: Sequence[Sequence[str]],
    task_of: Ints,
    means_last: Callable[[str], bool] | None,
) -> Ints:
    which, values = pd.factorize(column)
    texts = [*map(text_of, values), ""]
    by_task = np.array([list(map(_finder(own), texts)) for own in labels])
    if means_last is not None:
        by_task[:, list(map(means_last, texts))] = [[len(own) - 1] for own in labels]
    return by_task[task_of, which]


def _finder(labels: Sequence[str]) -> Callable[[str], int]:
    """Return the function that gives a label's place, or -1. Spelling may be loose."""

    def loosely(text: str) -> float | str:
        return fold(text) if (number := number_of(text)) is None else number

    exact = {label: place for place, label in enumerate(labels)}
    loose: dict[float | str, int] = {}
    for label, place in exact.items():
        loose[loosely(label)] = -1 if loosely(label) in loose else place
    return lambda text: exact[text] if text in exact else loose.get(loosely(text), -1)
