"""From a table with a column for each item to patterns of answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError, FormulaError
from ordinalis.io.levels.answers import read_answers
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reading.lists import holds_lists
from ordinalis.io.reading.provenance import require_rows
from ordinalis.io.reading.tables import Tally, check_missing, column_names, select
from ordinalis.io.reduction.cells import drop_rows
from ordinalis.io.reduction.columns import as_counts, as_labels
from ordinalis.io.reduction.expansion import expansion_notes
from ordinalis.io.values import as_list, listing, text_of
from ordinalis.model.families.base import Family
from ordinalis.posterior.answers.comparisons import match_label
from ordinalis.tasks.irt.questionnaire import SKIPPED, Item, Patterns, Questionnaire
from ordinalis.tasks.survey.item_scales import item_scales
from ordinalis.words import counted

MAX_TRAITS = 12
MAX_GROUPS = 30
MAX_LEVELS = 101
MAX_PARAMETERS = 3000  # the sampler keeps a full matrix of them
_WELL_USED = 50  # answers at a level, beside which a further one would hardly stay empty


@dataclass(frozen=True)
class Rows:
    """A table as it was read."""

    patterns: Patterns
    pattern: Ints  # of each row
    respondents: tuple[str, ...] | None = None  # each row's name, where a column gives one
    account: tuple[str, ...] = ()  # the rows used and dropped, in words
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    """How a table is read, which holds for new rows too."""

    respondent: str | None  # the column that names the rows
    missing: list[str] | dict[str, list[str]]

    @classmethod
    def of(cls, respondent: str | None, missing: Any) -> "Reading":
        """Hold `missing` as text, which can be saved."""
        if isinstance(missing, Mapping):
            by_column = {str(k): list(map(text_of, as_list(v))) for k, v in missing.items()}
            return cls(respondent, by_column)
        return cls(respondent, list(map(text_of, as_list(missing))))

    def with_missing(self, more: Any, columns: Iterable[str]) -> "Reading":
        """Return the reading in which `more` means no answer too."""
        both = (self.missing, self.of(None, more).missing)
        by_column = {
            name: [
                v for each in both for v in (each if isinstance(each, list) else each.get(name, []))
            ]
            for name in columns
        }
        return replace(self, missing=by_column)


def items_by_trait(items: Any, others: list[str]) -> dict[str, list[str]]:
    """Return the argument `items` as a dict, checked."""
    given = items if isinstance(items, Mapping) else {"trait": items}
    traits = {str(trait): list(map(str, as_list(own))) for trait, own in given.items()}
    names = pd.Series([name for own in traits.values() for name in own])
    if len(traits) > MAX_TRAITS:
        raise FormulaError(f"There are {len(traits)} traits, past the limit of {MAX_TRAITS}.")
    if (repeated := names[names.duplicated()]).size:
        raise FormulaError(
            f"{argument('items')} repeats {listing(repeated)}. An item measures one trait, once."
        )
    if clash := [name for name in names if name in others]:
        raise FormulaError(
            f"{listing(clash)} cannot be among {argument('items')} and have another role too."
        )
    if len(traits) < 2 and len(names) < 3:
        raise FormulaError(
            f"{argument('items')} must name at least three columns: fewer cannot fix loadings."
        )
    if short := [trait for trait, own in traits.items() if len(own) < 2]:
        raise FormulaError(f"Each trait needs at least two items, which {listing(short)} lacks.")
    return traits


def read_table(data: Any, names: list[str], others: list[str], missing: Any) -> Tally:
    """Return every row of the items and of some other columns."""
    check_missing(missing, [*names, *others], data)
    table = select(data, [*names, *others])
    require_rows(table)
    if lists := [name for name in names if holds_lists(table[name])]:
        raise DataError(f"The cells of {listing(lists)} hold lists. Give one answer in each.")
    return Tally(table, np.ones(len(table)), table.attrs["dropped"])


def read_items(
    rows: Tally, traits: Mapping[str, list[str]], family: Family, levels: Any, missing: Any
) -> Questionnaire:
    """Find each item's scale."""
    names = [name for own in traits.values() for name in own]
    scales, borrowed = item_scales(rows.table, names, levels, missing, top_box=False)
    scales |= {name: _with_own_ends(rows.table[name], scales[name], missing) for name in borrowed}
    if long := [name for name in names if len(scales[name].labels) > MAX_LEVELS]:
        raise DataError(
            f"The answers to {listing(long)} have over {MAX_LEVELS} levels, which is the limit. "
            f"Leave identifiers and measurements out of {argument('items')}."
        )
    items = tuple(
        Item(name, rows.questions.get(name, name), scales[name], trait)
        for trait, own in enumerate(traits.values())
        for name in own
    )
    return Questionnaire(items, tuple(traits), family)


def _with_own_ends(column: pd.Series, shared: Scale, missing: Any) -> Scale:
    """End a numbered scale where many answers stop: a 4-point item among 5-point ones has no 5."""
    if shared.source != "numeric order":
        return shared
    found = read_answers(column, missing=missing, scale=shared)
    counts = np.bincount(np.r_[found.low[found.low >= 0], found.high[found.high > found.low]])
    first, last = np.flatnonzero(counts)[[0, -1]]
    own = slice(
        first if counts[first] >= _WELL_USED else None,
        last + 1 if counts[last] >= _WELL_USED else None,
    )
    return replace(shared, labels=shared.labels[own], scores=shared.scores[own])


def read_levels(table: pd.DataFrame, form: Questionnaire, missing: Any) -> tuple[Ints, int]:
    """Return (items, rows) levels, and how many answers were ranges and so count as skipped."""
    answers, ranges = np.full((len(form.items), len(table)), SKIPPED, np.int8), 0
    for row, item in zip(answers, form.items, strict=True):
        found = read_answers(table[item.name], missing=missing, scale=item.scale)
        row[:] = np.where((found.low < 0) | (found.low < found.high), SKIPPED, found.low)
        ranges += int((found.low < found.high).sum())
    return answers, ranges


def _names(table: pd.DataFrame, respondent: str | None) -> tuple[str, ...] | None:
    """Return each row's entry in the column of respondents."""
    return None if respondent is None else tuple(map(text_of, table[respondent].tolist()))


def read_rows(
    rows: Tally, form: Questionnaire, reading: Reading, weights: str | None, reference: Any
) -> tuple[Questionnaire, Rows]:
    """Return the questionnaire with its groups, and the answers."""
    table, by, missing = rows.table, form.by, reading.missing
    notes = [*rows.notes, *(note for item in form.items for note in item.scale.notes)]
    answers, ranges = read_levels(table, form, missing)
    if ranges:
        notes.append(f"Answers that span several levels ({ranges:,}) count as skipped.")
    unusable = {"no item is answered": (answers == SKIPPED).all(axis=0)}
    count = rows.repeats
    if weights is not None:
        count = np.nan_to_num(as_counts(table[weights], missing=missing))
        unusable[f"{weights} is empty or 0"] = count == 0
        notes += expansion_notes(rows, form.names, weights, count, sparse=True)
    if by is not None:
        labels = as_labels(table[by], missing=missing, notes=notes)
        unusable[f"{by} is missing"] = labels.codes < 0
    keep, dropped = drop_rows(unusable, rows.repeats, rows.dropped)
    group: Ints = np.zeros(len(table), np.intp)
    if by is not None:
        form = replace(form, groups=_groups(labels, count * keep, by, reference))
        group = _group_numbers(labels, form)
    patterns, pattern = Patterns.of_rows(answers, group, count)
    _require_estimable(form, patterns.informative(len(form.groups)))

    names = _names(table, reading.respondent)
    if names and (again := pd.Series([name for name in names if name]).duplicated().sum()):
        notes.append(f"Rows that repeat a {reading.respondent} ({again:,}) count as other people.")
    read = int(keep.sum()) + sum(dropped.values())
    used = f"{counted(keep.sum(), 'row')} used" + (f" of {read:,}" if dropped else ", none dropped")
    used += f", for {count[keep].sum():,.0f} people" if weights else ""
    account = [used, *(f"{number:,} dropped: {reason}" for reason, number in dropped.items())]
    if skipped := (answers == SKIPPED).sum(axis=0) @ (count * keep):
        account.append(f"{counted(skipped, 'answer')} skipped")
    return form, Rows(patterns, pattern, names, tuple(account), tuple(dict.fromkeys(notes)))


def read_new_rows(data: Any, form: Questionnaire, reading: Reading, missing: Any) -> Rows:
    """Read further answers on the known scales. Only the items' columns must be there."""
    present = column_names(data, form.names)
    by, respondent = (name if name in present else None for name in (form.by, reading.respondent))
    others = list(filter(None, (by, respondent)))
    table = read_table(data, list(form.names), others, missing).table
    missing = reading.with_missing(missing, table.columns).missing
    group = np.full(len(table), len(form.groups))
    if by is not None:
        group = _group_numbers(as_labels(table[by], missing=missing), form)
    try:
        answers = read_levels(table, form, missing)[0]
    except DataError as error:
        raise DataError(
            f"{error} A calibration's levels are fixed: to add one, fit again."
        ) from None
    return Rows(*Patterns.of_rows(answers, group, np.ones(len(table))), _names(table, respondent))


def _group_numbers(labels: pd.Categorical, form: Questionnaire) -> Ints:
    """Return the number of each row's group, or one past the last if it is in none of them."""
    found = [match_label(label, form.groups) for label in labels.categories]
    numbers = [len(form.groups) if each is None else form.groups.index(each) for each in found]
    return np.array([*numbers, len(form.groups)])[labels.codes]


def _groups(labels: pd.Categorical, count: Floats, by: str, reference: Any) -> tuple[str, ...]:
    """Return the groups that have any people, with the reference first: by default the largest."""
    people = np.bincount(labels.codes + 1, count, len(labels.categories) + 1)[1:]
    groups = labels.categories[people > 0].tolist()
    if len(groups) > MAX_GROUPS:
        raise DataError(
            f"{by!r} has {len(groups):,} groups, past the limit of {MAX_GROUPS}. If it identifies "
            f"people, give it as {argument('respondent')}. If it is a measurement, put it in bands."
        )
    if len(groups) < 2:
        raise DataError(
            f"{by!r} has only the group {listing(groups)}, so leave out {argument('by')}."
        )
    first = labels.categories[people.argmax()]
    if reference is not None and (first := match_label(reference, groups)) is None:
        raise DataError(
            f"{argument('reference')} must be one of {listing(groups)} in {by!r}, not "
            f"{text_of(reference)!r}."
        )
    return (first, *(group for group in groups if group != first))


def _require_estimable(form: Questionnaire, patterns: Patterns) -> None:
    """Refuse a model that is too large, and items whose loadings the answers say nothing of."""
    levels = form.sets.levels
    if (size := levels.sum() + 2 * len(levels) * (len(form.groups) - 1)) > MAX_PARAMETERS:
        raise DataError(
            f"These items have {size:,} parameters, past the limit of {MAX_PARAMETERS:,}: one for "
            "each level of each item, and two for each item in each further group. Fit fewer."
        )
    seen = [np.count_nonzero(patterns.level_counts(*each)) for each in enumerate(levels)]
    if constant := [name for name, used in zip(form.names, seen, strict=True) if used < 2]:
        raise DataError(
            f"The answers to {listing(constant)} never vary, so they measure nothing. Leave them "
            f"out of {argument('items')}."
        )
    answered = patterns.answers != SKIPPED
    with_others = (answered & (answered.sum(axis=0) > 1)).any(axis=1)
    if not with_others.all():
        alone = [name for name, met in zip(form.names, with_others, strict=True) if not met]
        raise DataError(
            f"Nobody who answered {listing(alone)} answered another item, so no loading can be "
            "found. The table needs one row for each person, with a column for each item."
        )
