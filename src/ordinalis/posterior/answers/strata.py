"""Split the answers by a column, into strata that each lie on one answer scale."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import spelt
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import Cells, group_rows
from ordinalis.io.values import as_list, listing, number_of, text_of
from ordinalis.model.design import Design
from ordinalis.model.part import Encoded
from ordinalis.model.source import Source
from ordinalis.posterior.answers.comparisons import match_label
from ordinalis.words import listed

MOST_LEVELS = 24  # a longer scale is shown in bands
_BANDS = 9
_MOST_VALUES = 12  # of numbers or dates; a column with more is binned
_BINS = 6
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, eq=False)
class Bands:
    """An answer scale as it is shown: level by level, or else in bands of about equal shares."""

    scale: Scale
    name: str  # the groups that use the scale; empty if it is the only one
    of_level: Ints
    labels: tuple[str, ...]

    @property
    def starts(self) -> Ints:
        """The first level of each band."""
        return np.searchsorted(self.of_level, np.arange(len(self.labels)))

    @property
    def scores(self) -> Floats:
        """The mean of the scores of each band's levels."""
        return np.bincount(self.of_level, self.scale.scores) / np.bincount(self.of_level)


@dataclass(frozen=True)
class Strata:
    """Cells, each in one stratum or none."""

    column: str  # empty if the answers are split only by their scale
    cells: Cells
    encoded: Encoded
    of_cell: Ints  # -1 for a cell that is left out
    values: tuple[str, ...]  # of the column, for each stratum
    bands: tuple[Bands, ...]  # likewise
    left_out: int  # rows with no value of a column that the model does not use

    @property
    def names(self) -> list[str]:
        """Each stratum's value, after the column if a number, and with its scale if need be."""
        names = []
        for value, bands in zip(self.values, self.bands, strict=True):
            name = value if number_of(value) is None else f"{self.column} {value}"
            if bands.name not in ("", value):
                name = f"{name} ({bands.name})" if name else bands.name
            names.append(name)
        return names

    @property
    def answers(self) -> Floats:
        """The number of answers in each stratum."""
        return np.bincount(self.of_cell + 1, self.cells.count, len(self.values) + 1)[1:] + 0.0

    def only(self, kept: Ints) -> "Strata":
        """Return these strata, in this order."""
        number = np.full(len(self.values) + 1, -1)
        number[kept] = np.arange(len(kept))
        values, bands = tuple(self.values[k] for k in kept), tuple(self.bands[k] for k in kept)
        return replace(self, of_cell=number[self.of_cell], values=values, bands=bands)

    def largest(self, most: int) -> Ints:
        """Return the strata with the most answers, in their own order."""
        return np.sort(np.argsort(-self.answers, kind="stable")[:most])

    def named(self, values: Any) -> "Strata":
        """Return the strata of these values of the column; all of them, for None."""
        if values is None:
            return self
        if not self.column or not as_list(values):
            raise OrdinalisError("only= needs a column in by=, and at least one of its values.")
        wanted = list(dict.fromkeys(map(text_of, as_list(values))))
        own = np.array(self.values, object)
        if unknown := [value for value in wanted if value not in self.values]:
            raise DataError(
                f"{self.column!r} has no value {listing(unknown)}. It has {listing(self.values)}."
            )
        return self.only(np.concatenate([np.flatnonzero(own == value) for value in wanted]))


def split_answers(
    design: Design,
    by: str | None = None,
    source: Source | None = None,
    data: Any = None,
    missing: Any = None,
) -> Strata:
    """Split the model's answers, or those of `data`, by a column and by their answer scale."""
    if not isinstance(by, str | None):
        raise OrdinalisError(f"{spelt('by')} must be the name of one column, not {by!r:.60}.")
    cells, encoded, column = design.cells, design.rows, by or ""
    if column not in cells.table:
        column = match_label(column, list(cells.table)) or column
    if data is not None or (column and column not in cells.table):
        cells = (source or Source()).cells_with(design, column, data, missing)
        encoded = design.encoding.encode(cells.table)
    left_out = 0 if column in design.cells.table else cells.dropped.get(f"{column} is missing", 0)
    unsplit = np.zeros(len(cells.count), np.int64), [""]
    code, labels = classes_of(cells, column) if column else unsplit
    bands, of_group = scale_bands(design)
    scale = of_group[encoded.cut_group.clip(max=len(of_group) - 1)]
    of_cell, example = group_rows([code, scale])
    values, own = tuple(labels[k] for k in code[example]), tuple(bands[k] for k in scale[example])
    return Strata(column, cells, encoded, of_cell, values, own, left_out)


def scale_bands(design: Design) -> tuple[list[Bands], Ints]:
    """Return the distinct answer scales, and which of them each cut group uses."""
    scales, cells = design.encoding.scales, design.cells
    numbers: dict[Scale, int] = {}
    of_group = np.array([numbers.setdefault(scale, len(numbers)) for scale in scales])
    of_cell, found = of_group[design.cut_group.clip(max=len(scales) - 1)], []
    for scale, number in numbers.items():
        users = np.flatnonzero(of_group == number) if len(numbers) > 1 else ()
        name = listed([design.encoding.cut_groups[group] for group in users], most=2)
        own, size = of_cell == number, len(scale.labels)
        of_level: Ints = np.arange(size)
        labels = scale.labels
        if size > MOST_LEVELS:
            middle = (cells.low[own] + cells.high[own]) // 2
            of_level = equal_shares(np.bincount(middle, cells.count[own], size) + 1e-9, _BANDS)
            labels = _span_labels(scale.labels, of_level)
        found.append(Bands(scale, name, of_level, labels))
    return found, of_group


def classes_of(cells: Cells, name: str) -> tuple[Ints, list[str]]:
    """Return each cell's class and the classes' names: a column's values, or bins of many."""
    column, count = cells.table[name], cells.count
    if isinstance(column.dtype, pd.CategoricalDtype):
        values, which = column.cat.categories.tolist(), column.cat.codes.to_numpy(np.int64)
        # Dates are read as labels, but there is one for nearly every row.
        if not all(map(_DATE.match, values)) or values != sorted(values):
            return which, values
    else:
        values, which = np.unique(column.to_numpy(), return_inverse=True)
    if len(values) <= _MOST_VALUES:
        return which, [cells.label(name, value) for value in values]
    of_value = equal_shares(np.bincount(which, count) + 0.0, _BINS)
    return of_value[which], list(_span_labels(values, of_value, partial(cells.label, name)))


def equal_shares(count: Any, parts: int) -> Ints:
    """Join neighbours into at most this many runs of about equal count."""
    middle = (count.cumsum() - count / 2) / count.sum()
    return np.unique((parts * middle).astype(int).clip(max=parts - 1), return_inverse=True)[1]


def _span_labels(values: Any, run: Ints, label: Callable[[Any], str] = text_of) -> tuple[str, ...]:
    """Name each run by its ends, with the fewest digits that keep the runs apart."""
    firsts = np.searchsorted(run, np.arange(run[-1] + 1))
    places = np.column_stack([firsts, np.append(firsts[1:], len(run)) - 1])
    ends = [label(values[place]) for place in places.ravel()]
    numbers = [number for end in ends if (number := number_of(end)) is not None]
    if len(numbers) == len(ends) and not all(number.is_integer() for number in numbers):
        for digits in range(3, 18):
            ends = [text_of(float(f"{number:.{digits}g}")) for number in numbers]
            if len(set(ends[::2])) == len(set(ends[1::2])) == len(firsts):
                break
    pairs = zip(ends[::2], ends[1::2], strict=True)
    return tuple(low if low == high else f"{low} to {high}" for low, high in pairs)
