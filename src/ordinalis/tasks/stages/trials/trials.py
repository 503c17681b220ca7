"""From a sheet of trials to each child's counts of them, under the rule of each task."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Ints
from ordinalis.errors import DataError
from ordinalis.io.reading.provenance import require_rows, where
from ordinalis.io.reduction.cells import drop_rows, group_rows
from ordinalis.io.reduction.columns import as_labels, as_predictor
from ordinalis.io.values import Missing, as_list, fold, is_blank, is_total, listing, number_of
from ordinalis.model.spec import ModelSpec
from ordinalis.tasks.stages.rules import StageRule
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.exclusions import marked_rows, unheeded_marks
from ordinalis.tasks.stages.trials.sessions import changing_columns, repeated_rows, session_kind
from ordinalis.tasks.stages.trials.trial_headers import texts_are
from ordinalis.tasks.stages.trials.trial_sheets import SESSION, TrialSheet, long_sheet, wide_sheet
from ordinalis.tasks.stages.trials.trial_values import place_trials

_IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # a number would lose its zeros or its last digits


@dataclass(frozen=True)
class TrialFormat:
    """Where a table keeps its trials, and how it writes them."""

    child: tuple[str, ...]
    asked: str | None  # without this and `given`, the sheet is wide
    given: str | None
    task: str | None
    missing: Any
    counts_toys: bool  # so that "all" is an answer, and a sheet may be wide
    whole_bowl: tuple[str, ...] = ()  # beside "all"
    exclude: Mapping[str, list[str] | None] = field(default_factory=dict)  # marks, by column
    keep: tuple[str, ...] = ()
    merge_sessions: bool = False

    def is_whole_bowl(self, text: str) -> bool:
        """Whether an answer means every toy."""
        return fold(text) in ("all", *map(fold, self.whole_bowl))


def read_trials(
    data: Any,
    form: TrialFormat,
    rules: Mapping[str, StageRule],
    regression: ModelSpec | None,
    constants: Mapping[str, Any],
) -> tuple[list[str], ChildTrials]:
    """Return the names of the tasks, and the responses, whose `task` is a place among those.

    `rules` go by task, and one under "" serves them all. `constants` are columns that the table
    lacks, each with its one value.
    """
    sheet = _read_sheet(data, form, covariates_of(regression), constants)
    table, row = sheet.table, sheet.row
    valid, excluded, dropped = _valid_trials(sheet, form, rules)
    is_used = np.bincount(row[valid], minlength=len(table)) > 0  # for each row of the table
    child_of, children, unscored = _number_children(table, form.child, is_used, excluded)
    tasks, task_of = _number_tasks(table, form.task, is_used)

    is_whole_bowl = form.is_whole_bowl if form.counts_toys else None
    places = place_trials(sheet, _rules_of(tasks, rules), task_of[row], valid, is_whole_bowl)
    sessions = _unasked_merging(sheet, form, is_used, child_of, task_of, children)
    if faults := [fault for fault in (places.fault, sessions) if fault]:
        raise DataError("\n".join(faults))

    scored = child_of >= 0
    facts = _ChildFacts(table[scored], child_of[scored], excluded[scored], children, form.missing)
    keys = [key[valid] for key in (child_of[row], task_of[row], places.request, places.answer)]
    cell, example = group_rows(keys)
    return tasks, ChildTrials(
        children=children,
        child=keys[0][example],
        task=keys[1][example],
        question=keys[2][example],
        answer=keys[3][example],
        count=np.bincount(cell).astype(float),
        covariates=facts.covariates(regression),
        rows_read=int(valid.sum()) + sum(dropped.values()),
        dropped=dropped,
        unscored=unscored,
        kept={name: facts.as_written(name) for name in form.keep},
        notes=(*table.attrs.get("notes", ()), *unheeded_marks(sheet.others[is_used])),
    )


def covariates_of(regression: ModelSpec | None) -> list[str]:
    """Return the columns that a regression on stage uses."""
    return list(dict.fromkeys([*regression.predictors, *regression.groups])) if regression else []


def _read_sheet(
    data: Any, form: TrialFormat, covariates: list[str], constants: Mapping[str, Any]
) -> TrialSheet:
    if not form.child or (form.asked is None) != (form.given is None):
        raise DataError(
            f"Name the {argument('child')} column, and both {argument('asked')} and "
            f"{argument('given')}. Leave both out for a sheet whose headers are the requests (1, "
            "1, 1, 2, ...)."
        )
    if form.asked is not None and form.asked == form.given:
        raise DataError(
            f"{argument('asked')} and {argument('given')} are both {form.asked!r}. Name two "
            "columns."
        )
    names = [*form.child, *covariates, *as_list(form.task), *form.keep, *form.exclude]
    about = [name for name in dict.fromkeys(names) if name not in constants]
    if form.asked is None:
        sheet = wide_sheet(data, about, form.child, form.is_whole_bowl)
    else:
        sheet = long_sheet(data, about, form.asked, str(form.given))
    require_rows(sheet.table)
    return sheet._replace(table=sheet.table.assign(**constants))


def _valid_trials(
    sheet: TrialSheet, form: TrialFormat, rules: Mapping[str, StageRule]
) -> tuple[Bools, Bools, dict[str, int]]:
    """Return the trials to score, the table's excluded rows, and the trials dropped by reason."""
    # A rule may give "-" or "NA" a meaning.
    meant = {fold(text) for rule in rules.values() for text in (*rule.questions, *rule.answers)}

    def is_empty(text: str) -> bool:
        return is_blank(text) and fold(text) not in meant

    empty = texts_are(sheet.requests, is_empty) | texts_are(sheet.answers, is_empty)
    listed = texts_are(sheet.answers, Missing.of(form.missing, form.given or "given").covers)
    if form.asked:
        listed |= texts_are(sheet.requests, Missing.of(form.missing, form.asked).covers)
    is_trial = ~(texts_are(sheet.answers, is_blank) & sheet.row_is_session)
    excluded, reasons = np.zeros(len(sheet.table), dtype=bool), {}
    for name, marks in form.exclude.items():
        marked = marked_rows(sheet.table[name], marks)
        excluded |= marked
        reasons[f"excluded by {name}"] = marked[sheet.row] & is_trial
    reasons |= {"the trial is empty": empty & is_trial, "listed as missing": listed}
    kept, dropped = drop_rows(reasons, np.ones(len(empty)), sheet.table.attrs["dropped"])
    if not (valid := kept & ~empty).any():
        raise DataError("No child has a valid trial, so there is nothing to score.")
    return valid, excluded, dropped


def _required_labels(column: pd.Series, is_used: Bools) -> pd.Categorical:
    labels = as_labels(column)
    if (unnamed := labels.isna() & is_used).any():
        raise DataError(
            f"{column.name!r} is empty{where(column, unnamed)}. Fill it in on every row."
        )
    return labels


def _number_children(
    table: pd.DataFrame, columns: Sequence[str], is_used: Bools, excluded: Bools
) -> tuple[Ints, tuple[str, ...], dict[str, tuple[str, ...]]]:
    """Return each row's child, labels such as "ann / 2", and those left out by reason.

    A row's child is -1 if it has no name, or if that child has no valid trial.
    """
    names = [_required_labels(table[name], is_used) for name in columns]
    named = np.all([~labels.isna() for labels in names], axis=0)
    own, example = group_rows([labels.codes[named] for labels in names])
    parts = (labels[named][example] for labels in names)
    everyone = np.array(list(map(" / ".join, zip(*parts, strict=True))), dtype=object)
    scored = np.bincount(own, is_used[named]) > 0
    if totals := [label for label in everyone[scored] if is_total(label)]:
        raise DataError(f"{listing(totals)} looks like a row of totals, not a child. Remove it.")
    child_of = np.full(len(table), -1)
    child_of[named] = np.where(scored, scored.cumsum() - 1, -1)[own]
    marked = np.bincount(own, excluded[named]) > 0
    reasons = {"excluded": ~scored & marked, "no valid trial": ~scored & ~marked}
    unscored = {reason: tuple(everyone[who]) for reason, who in reasons.items() if who.any()}
    return child_of, tuple(everyone[scored]), unscored


def _number_tasks(
    table: pd.DataFrame, column: str | None, is_used: Bools
) -> tuple[list[str], Ints]:
    """Return the tasks of the rows in use, and each row's place among them."""
    task_of = np.zeros(len(table), dtype=np.int64)
    if column is None:
        return [""], task_of
    labels = _required_labels(table[column], is_used)[is_used].remove_unused_categories()
    task_of[is_used] = labels.codes
    return list(labels.categories), task_of


def _rules_of(tasks: list[str], rules: Mapping[str, StageRule]) -> list[StageRule]:
    if "" not in rules and (absent := [name for name in tasks if name not in rules]):
        raise DataError(
            f"The task {listing(absent)} is not among those described: {listing(rules)}. Correct "
            f"its name, or give it an entry in {argument('toys')} or {argument('rule')}."
        )
    return [rules.get(name) or rules[""] for name in tasks]


def _unasked_merging(
    sheet: TrialSheet,
    form: TrialFormat,
    is_used: Bools,
    child_of: Ints,
    task_of: Ints,
    children: Sequence[str],
) -> str | None:
    """Return a message if some child's score would rest on more than one session."""
    if form.merge_sessions:
        return None
    who = child_of[is_used], task_of[is_used], children
    if sheet.sessions and SESSION not in form.child:
        remedy = (
            f"Its sessions lie side by side: {listing(sheet.sessions)}. To score each, add "
            f"{SESSION!r} to {argument('child')}."
        )
        return repeated_rows(*who, remedy)
    roles = (*form.child, form.task, form.asked, form.given)
    telling = {
        name: part[name][is_used]
        for part in (sheet.table, sheet.others)
        for name in part.columns.tolist()
        if name not in roles and session_kind(name)
    }
    changed = changing_columns(telling, *who)
    if changed or not sheet.row_is_session:
        return changed
    remedy = f"To score each row, add a column that tells them apart to {argument('child')}."
    return repeated_rows(*who, remedy)


@dataclass(frozen=True)
class _ChildFacts:
    """The rows of the scored children. A fact may be written on just one of a child's rows."""

    table: pd.DataFrame
    child_of: Ints
    excluded: Bools
    children: Sequence[str]
    missing: Any

    def covariates(self, regression: ModelSpec | None) -> pd.DataFrame:
        """Return the columns of a regression on stage, with a row for each child."""
        values = pd.DataFrame(index=pd.RangeIndex(len(self.children)))
        for name in covariates_of(regression):
            read = as_predictor if regression and name in regression.predictors else as_labels
            values[name] = self._one_each(name, read(self.table[name], missing=self.missing))
            if absent := [self.children[int(k)] for k in np.flatnonzero(values[name].isna())]:
                raise DataError(
                    f"{name!r} is missing for child {listing(absent)}. Fill it in, or remove the "
                    "child's rows."
                )
        return values

    def as_written(self, name: str) -> list[Any]:
        """Return each child's value, or None: numbers if all are numbers, and otherwise text."""
        labels = self._one_each(name, as_labels(self.table[name]))
        texts = [None if pd.isna(label) else label for label in labels]
        if any(text and (number_of(text) is None or _IDENTIFIER.fullmatch(text)) for text in texts):
            return texts
        return [text and (int(text) if text.isdecimal() else number_of(text)) for text in texts]

    def _one_each(self, name: str, column: Any) -> Any:
        values = pd.Series(column).reset_index(drop=True)
        # An excluded row speaks only for a child whose other rows are silent.
        is_told = np.bincount(self.child_of, values.notna() & ~self.excluded) > 0
        values = values.mask(self.excluded & is_told[self.child_of])
        by_child = values.groupby(self.child_of)
        if (varies := by_child.nunique().to_numpy() > 1).any():
            child = int(varies.argmax())
            raise DataError(
                f"{name!r} varies within child {self.children[child]!r}: "
                f"{listing(values[self.child_of == child].dropna().unique())}. If these are "
                f"separate sessions, add the session's column to {argument('child')}."
            )
        return by_child.first().array
