"""From a table to a survey's responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.levels.answers import BLANK, LISTED, Answers, read_answers
from ordinalis.io.reading.lists import holds_lists
from ordinalis.io.reading.tables import Tally, check_missing, tally
from ordinalis.io.reduction.cells import drop_rows, group_rows
from ordinalis.io.reduction.columns import as_counts, as_labels
from ordinalis.io.reduction.lists import one_score_a_row
from ordinalis.io.survey_design import DesignColumns, incomplete_rows, read_survey_design
from ordinalis.io.values import listing
from ordinalis.tasks.survey.expansion import refuse_expansion_weights
from ordinalis.tasks.survey.group_order import natural_order
from ordinalis.tasks.survey.item_scales import item_scales
from ordinalis.tasks.survey.responses import Grouping, Item, Responses
from ordinalis.words import listed

MAX_GROUPS = 300
MAX_ITEM_LEVELS = 101
MAX_STRATIFIED = 20_000_000  # people sampled one by one within strata, who each need a row


@dataclass(frozen=True)
class Roles:
    """The columns of a survey."""

    items: Sequence[str]
    by: Sequence[str]
    has_total: bool
    wave: str | None
    respondent: str | None
    weights: str | None
    design: DesignColumns

    @property
    def others(self) -> list[str]:
        """The columns that are not items."""
        named = [*self.by, self.wave, self.respondent, self.weights, *self.design.names]
        return [name for name in dict.fromkeys(named) if name is not None]


def read_rows(data: Any, answers: Sequence[str], roles: Roles, missing: Any) -> Tally:
    """Return the columns of answers and some others, with one answer in each cell."""
    check_missing(missing, [*answers, *roles.others], data)
    rows = tally(data, [*answers, *roles.others])
    lists = [name for name in answers if holds_lists(rows.table[name])]
    if 0 < len(lists) < len(answers):
        raise DataError(
            f"{listing(lists)} {'holds' if len(lists) == 1 else 'hold'} lists of scores, and the "
            "other items one answer a row, which would be repeated for each score. Survey the two "
            "kinds of item apart."
        )
    rows = one_score_a_row(rows, lists)
    if answers == roles.items:  # a table that counts several waves' answers is often sparse
        groups = [name for name in roles.others if name not in (roles.weights, roles.respondent)]
        refuse_expansion_weights(rows, [*answers, *groups], None, roles.weights, missing)
    return rows


def read_responses(rows: Tally, roles: Roles, levels: Any, missing: Any) -> Responses:
    """Read and check every column, and merge the rows that are alike."""
    table = rows.table
    notes = list(rows.notes)
    by = [_grouping(rows, name, missing, notes) for name in roles.by]
    wave = _grouping(rows, roles.wave, missing, notes) if roles.wave else None
    answers = _answers(table, roles.items, levels, missing, notes)
    count, unusable = _counts(rows, roles.weights, missing)
    person = _people(rows, roles.respondent, count, missing)
    # Among banner columns, a row that lacks one still counts in the others and in the total.
    for grouping in [wave] if wave else [] if roles.has_total else by:
        unusable[f"{grouping.name} is missing"] = grouping.group < 0
    if person is not None:
        unusable[f"{roles.respondent} is missing"] = person < 0

    # A row with no answers still belongs to the design, unless it has no place in it.
    silent = np.all([a.low < 0 for a in answers.values()], axis=0)
    sampled = count > 0 if person is None else (count > 0) & (person >= 0)
    for empty in incomplete_rows(table, roles.design, missing).values():
        sampled &= ~(empty & silent)
    if not sampled.any():
        drop_rows(unusable, rows.repeats, rows.dropped)
    kept = np.flatnonzero(sampled)
    design_table = table[roles.design.names].iloc[kept]
    design = read_survey_design(design_table, roles.design, count[kept], missing)
    if (weightless := kept[design.weight == 0]).size:
        unusable[f"{roles.design.survey_weights} is 0"] = np.isin(range(len(table)), weightless)

    read = [_item(name, own, unusable, rows) for name, own in answers.items()]
    responses = Responses(
        items=tuple(item for item, _ in read),
        answers=np.array([codes[kept] for _, codes in read]),
        count=count[kept],
        by=tuple(_of_rows(grouping, kept) for grouping in by),
        has_total=roles.has_total,
        wave=wave and _of_rows(wave, kept),
        respondent=None if person is None else roles.respondent,
        person=None if person is None else group_rows([person[kept]])[0],
        design=design,
        rows_read=int(rows.repeats.sum()) + sum(rows.dropped.values()),
        notes=tuple(dict.fromkeys(notes)),
    )
    _require_one_place_each(responses)
    return _distinct(responses)


def _grouping(rows: Tally, name: str, missing: Any, notes: list[str]) -> Grouping:
    column = rows.table[name]
    groups = as_labels(column, missing=missing, repeats=rows.repeats, notes=notes)
    labels = groups.categories.tolist()
    if len(labels) > MAX_GROUPS:
        raise DataError(
            f"{name!r} has {len(labels):,} groups, past the limit of {MAX_GROUPS}. If it "
            f"identifies people, give it as {argument('respondent')}. If it is a measurement, put "
            "it in bands."
        )
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    is_declared = is_categorical and (groups.ordered or labels != sorted(labels))
    order = labels if is_declared else natural_order(labels)
    groups = groups.reorder_categories(order or labels)
    return Grouping(name, tuple(order or labels), groups.codes.astype(np.int16), order is not None)


def _answers(
    table: pd.DataFrame, items: Sequence[str], levels: Any, missing: Any, notes: list[str]
) -> Mapping[str, Answers]:
    scales, borrowed = item_scales(table, list(items), levels, missing)
    for item, scale in scales.items():
        if len(scale.labels) > MAX_ITEM_LEVELS:
            raise DataError(
                f"{item!r} has {len(scale.labels):,} levels, past the limit of {MAX_ITEM_LEVELS} "
                "for a survey item. If it is an identifier or a measurement, leave it out of "
                f"{argument('items')}."
            )
    notes += [note for scale in scales.values() for note in scale.notes]
    notes += [
        f"Nobody chose {listed(labels)} in {item!r}; its scale is taken from other items."
        for item, labels in borrowed.items()
    ]
    return {item: read_answers(table[item], missing=missing, scale=scales[item]) for item in items}


def _counts(rows: Tally, weights: str | None, missing: Any) -> tuple[Floats, dict[str, Bools]]:
    """Return how many answers each row stands for, and the rows that stand for none."""
    if weights is None:
        return rows.repeats, {}
    count = as_counts(rows.table[weights], missing=missing) * rows.repeats
    reasons = {f"{weights} is empty": np.isnan(count), f"{weights} is 0": count == 0}
    return np.nan_to_num(count), reasons


def _people(rows: Tally, respondent: str | None, count: Floats, missing: Any) -> Ints | None:
    """Return each row's respondent, or -1; but None unless somebody answers twice."""
    if respondent is None:
        return None
    person = as_labels(rows.table[respondent], missing=missing, repeats=rows.repeats).codes
    known = person >= 0
    return person.astype(np.int64) if (np.bincount(person[known], count[known]) > 1).any() else None


def _item(
    name: str, answers: Answers, unusable: Mapping[str, Bools], rows: Tally
) -> tuple[Item, Ints]:
    low, high, levels = answers.low, answers.high, len(answers.scale.labels)
    reasons = {f"{name} is empty": low == BLANK, f"{name} is listed as missing": low == LISTED}
    keep, dropped = drop_rows({**reasons, **unusable}, rows.repeats, rows.dropped)
    codes = np.where(keep, low, -1).astype(np.int16)
    is_range = keep & (low < high)
    ranges, which = np.unique(low[is_range] * levels + high[is_range], return_inverse=True)
    codes[is_range] = levels + which
    spans = tuple(divmod(int(each), levels) for each in ranges)
    return Item(name, rows.questions.get(name, name), answers.scale, spans, dropped), codes


def _require_one_place_each(responses: Responses) -> None:
    """Refuse a respondent who is in two clusters or strata: the rows may be of two people."""
    design, person = responses.design, responses.person
    if person is None:
        return
    place = design.stratum if design.cluster is None else design.cluster
    if (extra := len(group_rows([person, place])[1]) - int(person.max()) - 1) > 0:
        raise DataError(
            f"Some values of {responses.respondent!r} occur in more than one "
            f"{design.columns.clusters or design.columns.strata!r} ({extra:,} times in all). Give "
            "each person an identifier of their own, and in every row the stratum and cluster in "
            "which they were first sampled."
        )


def _distinct(responses: Responses) -> Responses:
    """Sort the rows, and merge those that are alike."""
    design, person, wave = responses.design, responses.person, responses.wave
    groups = [each.group + 1 for each in (*responses.by, wave) if each is not None]
    owners = [each for each in (design.cluster, person) if each is not None]
    keys = [design.stratum, *owners, design.weight, *groups, *(responses.answers + 1)]
    row, example = group_rows(keys)
    count: Floats = np.bincount(row, responses.count).astype(float)
    if design.columns.strata and not owners:
        if count.sum() > MAX_STRATIFIED:
            raise DataError(
                f"There are {count.sum():,.0f} respondents, past the limit of {MAX_STRATIFIED:,} "
                f"with {argument('strata')} alone. Leave it out, which tends to widen the "
                "intervals a little."
            )
        example, count = example.repeat(count.astype(int)), np.ones(int(count.sum()))
    return replace(
        responses,
        answers=np.ascontiguousarray(responses.answers[:, example]),
        count=count,
        by=tuple(_of_rows(grouping, example) for grouping in responses.by),
        wave=wave and _of_rows(wave, example),
        person=None if person is None else person[example],
        design=design.take(example),
    )


def _of_rows(grouping: Grouping, rows: Ints) -> Grouping:
    return replace(grouping, group=grouping.group[rows])
