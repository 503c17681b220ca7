"""Give-N sheets, long or wide, as counts of trials."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.data.cells import drop_rows, group_rows
from ordinalis.data.columns import as_labels, as_predictor
from ordinalis.data.names import find_columns
from ordinalis.data.provenance import where
from ordinalis.data.tables import select
from ordinalis.data.values import (
    Missing,
    as_list,
    fold,
    is_blank,
    is_total,
    listing,
    number_of,
    text_of,
)
from ordinalis.errors import DataError
from ordinalis.spec.stages import StageRule

MAX_TOYS = 1_000  # the largest answer of a Give-N task

# pandas reads the headers 1,1,1 as 1, 1.1, 1.2; Polars as 1_duplicated_0; R as X1.1 or 1...3.
_REQUEST = re.compile(r"X?(\d+)(?:\.\d+|\.\.\.\d+|_(?:duplicated_)?\d+)?")

# "3*", "1b", "ask 2", "two" or a letter l for 1; but not "age_t1" or "session 2".
_GARBLED = re.compile(
    r"^\W*\d+(\W|\w?$)|^(?!(session|visit|wave|time|age|year|day|week)\b)\w+\W+\d+\W*$"
    r"|^(l|one|two|three|four|five|six|seven|eight|nine|ten)$"
)


@dataclass(frozen=True)
class Trials:
    """Counts of trials, sorted by child, task, request and answer."""

    children: pd.DataFrame  # a row for each child: the `child` columns, then the covariates
    labels: tuple[str, ...]  # each child's name; several columns are joined by " / "
    tasks: tuple[str, ...]  # ("",) without a column of tasks
    toys: tuple[int, ...]  # the largest possible answer in each task
    child: Ints  # a row of `children`
    task: Ints  # a place in `tasks`
    asked: Ints  # from 1
    given: Ints  # from 1
    count: Floats
    rows_read: int  # trials; in a wide sheet, the cells that are filled
    dropped: Mapping[str, int]


def read_trials(
    data: Any,
    *,
    child: str | Sequence[str],
    asked: str | None,
    given: str | None,
    toys: int | Mapping[Any, int] | None,
    task: str | None = None,
    covariates: Sequence[str] = (),
    groups: Sequence[str] = (),
    missing: Any = None,
    rules: Mapping[str, StageRule] | None = None,
    constants: Mapping[str, Any] | None = None,
) -> Trials:
    """Read a row for each trial or, without `asked` and `given`, a column for each request.

    With `rules` by task ("" serves every task), requests and answers must be among their rule's,
    and are numbered by their places there; `toys=None` then reads them as labels. `constants` are
    columns that the table lacks, each with its one value. `groups` are the covariates that are
    labels even when numeric.
    """
    keys = as_list(child)
    constants, rules = constants or {}, rules or {}
    about = [n for n in dict.fromkeys([*keys, *covariates, *as_list(task)]) if n not in constants]
    if not keys or (asked is None) != (given is None):
        raise DataError(
            "Name the `child` column, and both `asked` and `given`. Leave both out for a sheet "
            "whose headers are the requests (1, 1, 1, 2, ...)."
        )
    if asked is None or given is None:
        table, row, requests, answers = _wide(data, about)
    else:
        table = select(data, [*about, asked, given])
        row, requests, answers = np.arange(len(table)), table[asked], table[given]
    if not len(row):
        raise DataError("The table is empty: it has no trials.")

    table = table.assign(**constants)
    names = {name: as_labels(table[name]) for name in [*keys, *as_list(task)]}
    meant = {fold(text) for rule in rules.values() for text in (*rule.questions, *rule.answers)}

    def is_empty(text: str) -> bool:
        return is_blank(text) and fold(text) not in meant

    unused = _texts_are(requests, is_empty) | _texts_are(answers, is_empty)
    for name, labels in names.items():
        if (unnamed := labels.isna()[row] & ~unused).any():
            raise DataError(f"{name!r} is empty{where(answers, unnamed)}. Fill it in on every row.")
    named = np.all([~labels.isna() for labels in names.values()], axis=0)
    if not named.any():
        raise DataError("The table is empty: it has no trials.")
    child_of = np.full(len(table), -1)
    child_of[named], first = group_rows([names[key].codes[named] for key in keys])
    children = pd.DataFrame({key: names[key][named][first] for key in keys})
    child_labels = tuple(map(" / ".join, zip(*(children[key] for key in keys), strict=True)))
    if totals := [label for label in child_labels if is_total(label)]:
        raise DataError(f"{listing(totals)} looks like a row of totals, not a child. Remove it.")

    tasks = tuple(names[task].categories) if task else ("",)
    task_of = names[task].codes[row].astype(np.int64) if task else np.zeros(len(row), np.int64)
    if rules and "" not in rules and (absent := [name for name in tasks if name not in rules]):
        raise DataError(
            f"The task {listing(absent)} is not among those described: {listing(rules)}. Correct "
            "its name, or give it an entry in `toys` or `rule`."
        )
    own_rules = [rules.get(name) or rules[""] for name in tasks] if rules else []
    are_labels = toys is None and bool(rules)
    bowls = tuple(len(rule.answers) for rule in own_rules) if are_labels else _bowls(toys, tasks)
    bowl = np.array(bowls)[task_of]
    padding = _texts_are(answers, is_blank) & (asked is None)
    reasons = {"the trial is empty": unused & ~padding, "listed as missing": np.zeros_like(unused)}
    for column, name in ((requests, asked), (answers, given)):
        if name or column is answers:
            reasons["listed as missing"] |= _texts_are(
                column, Missing.of(missing, name or "given").covers
            )
    valid = ~(unused | reasons["listed as missing"])
    if not are_labels:
        request = _numbers(requests, "request", bowl, valid)
        answer = _numbers(answers, "answer", bowl, valid)
        requests = pd.Series(request, requests.index, name=requests.name)
        answers = pd.Series(answer, answers.index, name=answers.name)
    if rules:
        request = _places(requests, "request", [r.questions for r in own_rules], task_of, valid)
        answer = _places(answers, "answer", [r.answers for r in own_rules], task_of, valid)

    trials_of = np.bincount(child_of[row[valid]], minlength=len(children))
    if idle := [child_labels[k] for k in np.flatnonzero(trials_of == 0)]:
        raise DataError(
            f"Child {listing(idle)} has no valid trial, so there is nothing to score. Remove the "
            "child's rows, or fill in the answers."
        )
    dropped = drop_rows(reasons, np.ones(len(row)), table.attrs["dropped"])[1]
    for name in covariates:
        read = as_labels if name in groups else as_predictor
        values = pd.Series(read(table[name], missing=missing), table.index, name=name)
        children[name] = _one_per_child(values[named], child_of[named], child_labels)

    columns = [column[valid] for column in (child_of[row], task_of, request, answer)]
    cell, example = group_rows(columns)
    child_of, task_of, request, answer = (column[example] for column in columns)
    return Trials(
        children=children,
        labels=child_labels,
        tasks=tasks,
        toys=bowls,
        child=child_of,
        task=task_of,
        asked=request,
        given=answer,
        count=np.bincount(cell).astype(float),
        rows_read=int(valid.sum()) + sum(dropped.values()),
        dropped=dropped,
    )


def _wide(data: Any, about: list[str]) -> tuple[pd.DataFrame, Ints, pd.Series, pd.Series]:
    """Return the children's columns, and each trial's row, request and answer."""
    sheet = select(data, None, header=about)
    places = find_columns(list(sheet), about)
    headers = {k: name.strip() for k, name in enumerate(sheet) if k not in places}
    requests = {
        k: match[1] if match else name
        for k, name in headers.items()
        if (match := _REQUEST.fullmatch(name)) or number_of(name) is not None
    }
    if not requests:
        raise DataError(
            "Name the columns `asked` and `given` (--asked, --given): no header is a request such "
            f"as 1 or 2. The columns are: {listing(sheet, 20)}."
        )
    for k in sorted(headers.keys() - requests.keys()):
        if _holds_trials(sheet.iloc[:, k], headers[k], k, min(requests), max(requests)):
            raise DataError(
                f"Column {k + 1} looks like a trial, but its header {headers[k]!r} is not a "
                "request. Write the request above it; if it is no trial, move it to the left of "
                "the child's column."
            )
    row = np.repeat(np.arange(len(sheet)), len(requests))
    cells = sheet.iloc[:, list(requests)].to_numpy(dtype=object).ravel()
    asked = pd.Series(list(requests.values()) * len(sheet), sheet.index[row], name="the header")
    table = select(sheet, about).set_axis(sheet.index)
    return table, row, asked, pd.Series(cells, asked.index, name="the sheet")


def _holds_trials(column: pd.Series, header: str, place: int, first: int, last: int) -> bool:
    """Whether a column that names no request has answers, among the trials or beside them."""
    if not _texts_are(column, lambda text: text.isdigit() or fold(text) == "all").any():
        return False
    unnamed = (
        is_blank(header) or header.startswith("Unnamed:") or bool(re.fullmatch(r"#.+[!?]", header))
    )
    if first < place and (unnamed or place < last):
        return True
    garbled = unnamed or bool(_GARBLED.search(fold(header)))
    has_all = bool(_texts_are(column, lambda text: fold(text) == "all").any())
    return place > 0 and place in (first - 1, last + 1) and (garbled or has_all)


def _texts_are(column: pd.Series, test: Any) -> Bools:
    which, values = pd.factorize(column)
    return np.array([test(text_of(value)) for value in [*values, ""]], dtype=bool)[which]


def _bowls(toys: Any, tasks: Sequence[str]) -> tuple[int, ...]:
    sizes = dict.fromkeys(tasks, toys)
    if isinstance(toys, Mapping):
        sizes = {text_of(task): size for task, size in toys.items()}
        if absent := [task for task in tasks if task not in sizes]:
            raise DataError(
                f"`toys` has no entry for the task {listing(absent)}. Name the `task` column, and "
                "give the largest possible answer in each task."
            )
    bowls = [number_of(text_of(sizes[task])) or 0 for task in tasks]
    if not all(2 <= bowl <= MAX_TOYS and bowl == int(bowl) for bowl in bowls):
        raise DataError(
            f"`toys` (--toys) must be the number of toys in the bowl, from 2 to {MAX_TOYS:,}; "
            f"got {toys!r}."
        )
    return tuple(map(int, bowls))


def _numbers(column: pd.Series, kind: str, bowl: Ints, valid: Bools) -> Ints:
    """Return the requests or the answers, each a whole number from 1 to its bowl's size."""
    which, values = pd.factorize(column)
    numbers = np.array([number_of(text_of(value)) for value in [*values, ""]], dtype=float)[which]
    if kind == "answer":
        numbers = np.where(_texts_are(column, lambda text: fold(text) == "all"), bowl, numbers)
    wrong = valid & ~((numbers >= 1) & (numbers <= bowl) & (numbers == np.round(numbers)))
    if wrong.any():
        first = int(wrong.argmax())
        mend = "raise `toys` (--toys), " if numbers[first] > bowl[first] else ""
        others = f" {wrong.sum() - 1:,} more trials have such a fault." if wrong.sum() > 1 else ""
        raise DataError(
            f"The {kind} {listing([column.iloc[first]])} in {column.name}{where(column, wrong)} is "
            f"not a number of toys from 1 to {bowl[first]}. Correct it, {mend}or list it in "
            f"`missing` (--missing) to drop the trial.{others}"
        )
    return np.where(valid, numbers, 0).astype(np.int64)


def _finder(labels: Sequence[str]) -> Callable[[str], int]:
    """Return the function that gives a label's place from 1, or 0. Spelling may be loose."""

    def loosely(text: str) -> Any:
        return fold(text) if (number := number_of(text)) is None else number

    exact = {label: place for place, label in enumerate(labels, 1)}
    loose: dict[Any, int] = {}
    for label, place in exact.items():
        loose[loosely(label)] = 0 if loosely(label) in loose else place
    return lambda text: exact.get(text) or loose.get(loosely(text), 0)


def _places(
    column: pd.Series, kind: str, labels: Sequence[Sequence[str]], task_of: Ints, valid: Bools
) -> Ints:
    """Return the place of each request or answer among its task's labels, from 1."""
    which, values = pd.factorize(column)
    texts = [*map(text_of, values), ""]
    places = np.array([list(map(_finder(own), texts)) for own in labels])[task_of, which]
    if (wrong := valid & (places == 0)).any():
        first = int(wrong.argmax())
        raise DataError(
            f"The {kind} {listing([column.iloc[first]])} in {column.name}{where(column, wrong)} is "
            f"not one of {listing(labels[task_of[first]], 20)}. Correct it, or list it in "
            "`missing` (--missing) to drop the trial."
        )
    return places


def _one_per_child(values: pd.Series, child_of: Ints, labels: Sequence[str]) -> Any:
    """Return each child's value of a covariate, which may be written on just one of its rows."""
    by_child = values.groupby(child_of)
    distinct = by_child.nunique().to_numpy()
    if (distinct > 1).any():
        child = int((distinct > 1).argmax())
        raise DataError(
            f"{values.name!r} varies within child {labels[child]!r}: "
            f"{listing(values[child_of == child].dropna().unique())}. If these are separate "
            "sessions, add the session's column to `child`."
        )
    if absent := [labels[int(k)] for k in np.flatnonzero(distinct == 0)]:
        raise DataError(
            f"{values.name!r} is missing for child {listing(absent)}. Fill it in, or remove the "
            "child's rows."
        )
    return by_child.first().array
