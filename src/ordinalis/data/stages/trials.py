"""From a sheet of trials to each child's counts of them, under the rule of each task."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Ints
from ordinalis.data.reading.provenance import where
from ordinalis.data.reduction.cells import drop_rows, group_rows
from ordinalis.data.reduction.columns import as_labels, as_predictor
from ordinalis.data.stages.counts import Responses
from ordinalis.data.stages.trial_sheets import Sheet, is_all, long_sheet, texts_are, wide_sheet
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
from ordinalis.spec.model import ModelSpec
from ordinalis.spec.stages import StageRule


def read_trials(
    data: Any,
    rules: Mapping[str, StageRule],
    regression: ModelSpec | None,
    constants: Mapping[str, Any],
    *,
    child: Sequence[str],
    asked: str | None,
    given: str | None,
    task: str | None,
    missing: Any,
    counts_toys: bool,
) -> tuple[list[str], Responses]:
    """Return the names of the tasks, and the responses, whose `task` is a place among those.

    `rules` go by task, and one under "" serves them all. `constants` are columns that the table
    lacks, each with its one value. Without `asked` and `given`, the sheet is wide.
    """
    if not child or (asked is None) != (given is None):
        raise DataError(
            "Name the `child` column, and both `asked` and `given`. Leave both out for a sheet "
            "whose headers are the requests (1, 1, 1, 2, ...)."
        )
    if asked is not None and asked == given:
        raise DataError(f"`asked` and `given` are both {asked!r}. Name two columns.")
    covariates = covariates_of(regression)
    about = [n for n in dict.fromkeys([*child, *covariates, *as_list(task)]) if n not in constants]
    is_wide = asked is None
    sheet = wide_sheet(data, about) if asked is None else long_sheet(data, about, asked, str(given))
    table, row = sheet.table.assign(**constants), sheet.row

    empty = _empty_trials(sheet, rules)
    listed = texts_are(sheet.answers, Missing.of(missing, given or "given").covers)
    if asked:
        listed |= texts_are(sheet.requests, Missing.of(missing, asked).covers)
    valid = ~(empty | listed)

    names = {name: as_labels(table[name]) for name in [*child, *as_list(task)]}
    for name, labels in names.items():
        if (unnamed := labels.isna()[row] & ~empty).any():
            place = where(sheet.answers, unnamed)
            raise DataError(f"{name!r} is empty{place}. Fill it in on every row.")
    child_of, children = _number_children(names, child)
    tasks = list(names[task].categories) if task else [""]
    task_of = names[task].codes[row].astype(np.int64) if task else np.zeros(len(row), np.int64)
    request, answer = _under_rules(sheet, _rules_of(tasks, rules), task_of, valid, counts_toys)

    trials_of = np.bincount(child_of[row[valid]], minlength=len(children))
    if idle := [children[k] for k in np.flatnonzero(trials_of == 0)]:
        raise DataError(
            f"Child {listing(idle)} has no valid trial, so there is nothing to score. Remove the "
            "child's rows, or fill in the answers."
        )
    padding = texts_are(sheet.answers, is_blank) & is_wide
    reasons = {"the trial is empty": empty & ~padding, "listed as missing": listed}
    dropped = drop_rows(reasons, np.ones(len(row)), table.attrs["dropped"])[1]

    values = pd.DataFrame(index=pd.RangeIndex(len(children)))
    for name in covariates:
        read = as_predictor if regression and name in regression.predictors else as_labels
        column = pd.Series(read(table[name], missing=missing), table.index, name=name)
        values[name] = _one_per_child(column[child_of >= 0], child_of[child_of >= 0], children)

    keys = [key[valid] for key in (child_of[row], task_of, request, answer)]
    cell, example = group_rows(keys)
    return tasks, Responses(
        children=children,
        child=keys[0][example],
        task=keys[1][example],
        question=keys[2][example],
        answer=keys[3][example],
        count=np.bincount(cell).astype(float),
        covariates=values,
        rows_read=int(valid.sum()) + sum(dropped.values()),
        dropped=dropped,
    )


def covariates_of(regression: ModelSpec | None) -> list[str]:
    """Return the columns that a regression on stage uses."""
    return list(dict.fromkeys([*regression.predictors, *regression.groups])) if regression else []


def _empty_trials(sheet: Sheet, rules: Mapping[str, StageRule]) -> Bools:
    """Mark the trials that lack a request or an answer. A rule may give "-" or "NA" a meaning."""
    meant = {fold(text) for rule in rules.values() for text in (*rule.questions, *rule.answers)}

    def is_empty(text: str) -> bool:
        return is_blank(text) and fold(text) not in meant

    return texts_are(sheet.requests, is_empty) | texts_are(sheet.answers, is_empty)


def _number_children(
    names: Mapping[str, pd.Categorical], child: Sequence[str]
) -> tuple[Ints, tuple[str, ...]]:
    """Return each row's child (-1 where it lacks a name), and labels such as "ann / 2"."""
    named = np.all([~labels.isna() for labels in names.values()], axis=0)
    if not named.any():
        raise DataError("The table is empty: it has no trials.")
    child_of = np.full(len(named), -1)
    child_of[named], example = group_rows([names[key].codes[named] for key in child])
    parts = [names[key][named][example] for key in child]
    children = tuple(map(" / ".join, zip(*parts, strict=True)))
    if totals := [label for label in children if is_total(label)]:
        raise DataError(f"{listing(totals)} looks like a row of totals, not a child. Remove it.")
    return child_of, children


def _rules_of(tasks: list[str], rules: Mapping[str, StageRule]) -> list[StageRule]:
    if "" not in rules and (absent := [name for name in tasks if name not in rules]):
        raise DataError(
            f"The task {listing(absent)} is not among those described: {listing(rules)}. Correct "
            "its name, or give it an entry in `toys` or `rule`."
        )
    return [rules.get(name) or rules[""] for name in tasks]


def _under_rules(
    sheet: Sheet, rules: list[StageRule], task_of: Ints, valid: Bools, counts_toys: bool
) -> tuple[Ints, Ints]:
    """Return the place of each valid trial's request and answer in its task's rule."""
    requests, answers = sheet.requests, sheet.answers
    if counts_toys:
        bowl = np.array([int(rule.answers[-1]) for rule in rules])[task_of]
        requests = _numbers(requests, "request", bowl, valid)
        answers = _numbers(answers, "answer", bowl, valid)
    return (
        _places(requests, "request", [rule.questions for rule in rules], task_of, valid),
        _places(answers, "answer", [rule.answers for rule in rules], task_of, valid),
    )


def _numbers(column: pd.Series, kind: str, bowl: Ints, valid: Bools) -> pd.Series:
    """Return the requests or the answers, each a whole number from 1 to its bowl's size."""
    which, values = pd.factorize(column)
    numbers = np.array([number_of(text_of(value)) for value in [*values, ""]], dtype=float)[which]
    if kind == "answer":
        numbers = np.where(texts_are(column, is_all), bowl, numbers)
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
    return pd.Series(np.where(valid, numbers, 0).astype(np.int64), column.index, name=column.name)


def _finder(labels: Sequence[str]) -> Callable[[str], int]:
    """Return the function that gives a label's place, or -1. Spelling may be loose."""

    def loosely(text: str) -> Any:
        return fold(text) if (number := number_of(text)) is None else number

    exact = {label: place for place, label in enumerate(labels)}
    loose: dict[Any, int] = {}
    for label, place in exact.items():
        loose[loosely(label)] = -1 if loosely(label) in loose else place
    return lambda text: exact[text] if text in exact else loose.get(loosely(text), -1)


def _places(
    column: pd.Series, kind: str, labels: Sequence[Sequence[str]], task_of: Ints, valid: Bools
) -> Ints:
    """Return the place of each request or answer among its task's labels."""
    which, values = pd.factorize(column)
    texts = [*map(text_of, values), ""]
    places = np.array([list(map(_finder(own), texts)) for own in labels])[task_of, which]
    if (wrong := valid & (places < 0)).any():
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
