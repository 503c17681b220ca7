"""Cells: the distinct combinations of predictors and answer, each with a count."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.faults import Faults
from ordinalis.io.levels.answers import BLANK, LISTED, Answers, read_answers
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reading.tables import check_missing, tally
from ordinalis.io.reduction.columns import as_counts, as_labels
from ordinalis.io.reduction.expansion import expansion_notes
from ordinalis.io.reduction.lists import one_score_a_row
from ordinalis.io.reduction.predictors import ORDERED, Use, read_predictor
from ordinalis.io.reduction.sample import Sample
from ordinalis.io.reduction.times import Time, time_label
from ordinalis.io.values import listing, text_of


@dataclass(frozen=True)
class Cells:
    """The data of a fit. Cells come in an order that does not depend on the order of the rows."""

    table: pd.DataFrame  # the predictors: float64 columns, and categoricals of text
    low: Ints  # the answer's level, from 0
    high: Ints  # equal to `low`, unless the answer is known only as a range
    count: Floats  # positive. With survey weights, their sum: the total is still the sample's size.
    scales: tuple[Scale, ...]  # one; or one for each category of the column with separate cuts
    rows_read: int
    dropped: Mapping[str, int]  # rows left out, by reason in words
    notes: tuple[str, ...] = ()  # what was assumed in reading, such as spellings read as one
    questions: Mapping[str, str] = field(default_factory=dict)  # by column, where the file has them
    times: Mapping[str, Time] = field(default_factory=dict)  # the columns whose numbers are days
    sample: Sample | None = None  # if the answers come from a survey with a design

    @property
    def people(self) -> Floats:
        """The answers in each cell, before any survey weights."""
        return self.count if self.sample is None else self.sample.by_cell(0)

    def label(self, column: str, value: Any) -> str:
        """Return a value of a column as its owner would write it: a date, not its days."""
        if column in self.times and isinstance(value, int | float):
            return time_label(value, self.times[column])
        return text_of(value)


class Sampling(Protocol):
    """The columns that say how a survey's sample was drawn."""

    @property
    def names(self) -> list[str]:
        """Those that were given."""

    def weightless(self, table: pd.DataFrame, missing: Any) -> dict[str, Bools]:
        """Return the rows that stand for nobody, under that reason."""

    def sample(self, table: pd.DataFrame, cell: Ints, count: Floats, missing: Any) -> Sample:
        """Return the sample in which each row is `count` people of a cell, or of none (-1)."""


def read_cells(
    data: Any,
    *,
    answer: str,
    predictors: Sequence[str],
    groups: Sequence[str] = (),
    weights: str | None = None,
    levels: Any = None,
    missing: Any = None,
    levels_by: str | None = None,
    uses: Mapping[str, Use] | None = None,
    whole: bool = True,
    survey: Sampling | None = None,
) -> Cells:
    """Reduce a file or table to cells, sorted by answer and then by the columns as named.

    `groups` and `levels_by` are labels even when numeric, unless they are predictors too.
    With `levels_by` there is one scale for each category of `as_labels(table[levels_by])`.
    `uses` says what a formula asks of its predictors. Those in order keep their unused levels.
    If `whole`, a standard wording gets the ends that nobody chose.
    """
    names = list(dict.fromkeys([*predictors, *groups, *([levels_by] if levels_by else [])]))
    if answer in names or answer == weights:
        raise DataError(
            f"{answer!r} is the answer, so it cannot also be a predictor or the counts."
        )
    used = [answer, *names, *([weights] if weights else []), *(survey.names if survey else [])]
    check_missing(missing, used, data)
    rows = one_score_a_row(tally(data, used), [answer])
    table, repeats, uses = rows.table, rows.repeats, uses or {}

    notes, columns, count = list(rows.notes), {}, repeats
    times: dict[str, Time] = {}
    with Faults() as faults:
        for name in names:
            with faults.noted():
                if name not in predictors:
                    options = {"missing": missing, "repeats": repeats, "notes": notes}
                    columns[name] = as_labels(table[name], **options)
                    continue
                read = read_predictor(table[name], uses.get(name, "any"), missing, repeats)
                columns[name] = read.values
                notes += read.notes
                times |= {name: read.time} if read.time else {}
        with faults.noted():
            reader = partial(read_answers, missing=missing, whole=whole)
            if not levels_by:
                answers = reader(table[answer], levels=levels)
                scales, low, high = {"": answers.scale}, answers.low, answers.high
            elif levels_by in columns:
                by = as_labels(pd.Series(columns[levels_by], name=levels_by))
                scales, low, high = _answers_by_group(table[answer], by, levels, reader)
        if weights:
            with faults.noted():
                each = as_counts(table[weights], missing=missing)
                count = each * repeats
                notes += expansion_notes(rows, [answer, *names], weights, each)

    reasons = {f"{answer} is empty": low == BLANK, f"{answer} is listed as missing": low == LISTED}
    reasons |= {f"{name} is missing": np.asarray(pd.isna(c)) for name, c in columns.items()}
    if weights:
        reasons |= {f"{weights} is empty": np.isnan(count), f"{weights} is 0": count == 0}
    if survey:
        reasons |= survey.weightless(table, missing)
    keep, dropped = drop_rows(reasons, repeats, rows.dropped)

    kept = np.flatnonzero(keep)
    keys = [low, high, *(_sort_key(column) for column in columns.values())]
    cell, example = group_rows([key if keep.all() else key[kept] for key in keys])
    example = kept[example]
    cells = pd.DataFrame(
        {name: _take(c, example, uses.get(name) in ORDERED) for name, c in columns.items()},
        index=pd.RangeIndex(len(example)),
    )
    in_use = as_labels(cells[levels_by]).categories if levels_by else [""]
    sample = None
    if survey:
        cell_of_row = np.full(len(table), -1)
        cell_of_row[kept] = cell
        sample = survey.sample(table, cell_of_row, count, missing)
    return Cells(
        table=cells,
        low=low[example].astype(np.int64),
        high=high[example].astype(np.int64),
        count=sample.by_cell(1) if sample else np.bincount(cell, count[kept]).astype(float),
        scales=tuple(scales[group] for group in in_use),
        rows_read=int(repeats.sum()) + sum(rows.dropped.values()),
        dropped=dropped,
        notes=tuple(dict.fromkeys([*notes, *(n for s in scales.values() for n in s.notes)])),
        questions=rows.questions,
        times=times,
        sample=sample,
    )


def drop_rows(
    reasons: Mapping[str, Bools], repeats: Floats, already: Mapping[str, int]
) -> tuple[Bools, dict[str, int]]:
    """Return the rows to keep, and count each of the others under its first reason."""
    keep = np.ones(len(repeats), dtype=bool)
    dropped = dict(already)
    for reason, rows in reasons.items():
        if (rows := rows & keep).any():
            dropped[reason] = int(repeats[rows].sum())
            keep &= ~rows
    if not keep.any():
        causes = "; ".join(f"{reason} in {count:,}" for reason, count in dropped.items())
        raise DataError(f"No rows are left to use: {causes}.")
    return keep, dropped


def group_rows(keys: Sequence[Any]) -> tuple[Ints, Ints]:
    """Number the distinct rows in sorted order. Return each row's number, and a row of each."""
    combined: Any = np.zeros(len(keys[0]), dtype=np.int64)
    size = 1
    for key in keys:
        rank = key if key.dtype.kind == "i" else _ranks(key)
        width = int(rank.max(initial=0)) + 1
        if size * width >= 2**63:
            combined = _ranks(combined)
            size = int(combined.max()) + 1
        combined *= width
        combined += rank
        size *= width
    group: Ints
    if size <= len(combined):
        group = (np.cumsum(np.bincount(combined) > 0) - 1)[combined]
    else:
        group = _ranks(combined)
    example = np.empty(int(group.max(initial=-1)) + 1, dtype=np.int64)
    example[group] = np.arange(len(group))
    return group, example


def _ranks(values: Any) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _sort_key(column: Any) -> Any:
    return column.codes if isinstance(column, pd.Categorical) else np.asarray(column)


def _take(column: Any, rows: Ints, keep_unused: bool) -> Any:
    if isinstance(column, pd.Categorical):
        return column[rows] if keep_unused else column[rows].remove_unused_categories()
    return np.asarray(column)[rows]


def _answers_by_group(
    column: pd.Series, by: pd.Categorical, levels: Any, reader: Callable[..., Answers]
) -> tuple[dict[str, Scale], Ints, Ints]:
    """Read the answers of groups that have their own cuts, and perhaps their own scales."""
    if isinstance(levels, Mapping):
        own = {text_of(group): scale for group, scale in levels.items()}
        if absent := [group for group in by.categories if group not in own]:
            raise DataError(
                f"{argument('levels')} has no entry for {listing(absent)}; it has {listing(own)}. "
                "Give the levels of every group, or one list for all."
            )
        return _read_apart(column, by, own, reader)
    try:
        shared = reader(column, levels=levels)
    except DataError as error:
        if levels is not None:
            raise
        try:
            apart = _read_apart(column, by, {}, reader)
        except DataError:
            raise error from None
        if all(scale.source == "numeric order" for scale in apart[0].values()):
            raise  # a group that holds only codes is no scale of its own
        return apart
    return dict.fromkeys(by.categories, shared.scale), shared.low, shared.high


def _read_apart(
    column: pd.Series, by: pd.Categorical, levels: Mapping[str, Any], reader: Callable[..., Answers]
) -> tuple[dict[str, Scale], Ints, Ints]:
    low, high = np.zeros((2, len(column)), dtype=np.int32)
    scales = {}
    for group, rows in pd.Series(by).groupby(by, observed=True).indices.items():
        try:
            answers = reader(column.iloc[rows], levels=levels.get(group))
        except DataError as error:
            raise DataError(f"In group {group!r}: {error}") from None
        scales[group], low[rows], high[rows] = answers.scale, answers.low, answers.high
    return scales, low, high
