"""The encoding of a model: all that it learnt from its cells in order to read other rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Ints
from ordinalis.data.levels.scales import Scale
from ordinalis.data.reading.provenance import value_codes, where
from ordinalis.data.reading.tables import select
from ordinalis.data.reduction.columns import as_predictor, coded_numbers
from ordinalis.data.reduction.spellings import spelt_as_known
from ordinalis.data.terms.factors import labelled, positions
from ordinalis.data.terms.layout import Layout, Rows
from ordinalis.data.terms.linear import LinearEncoder, group_labels
from ordinalis.data.terms.transforms import Table, Values
from ordinalis.data.values import as_list, is_blank, listing, number_of, text_of
from ordinalis.errors import DataError
from ordinalis.spec.cuts import PinnedCuts, PooledCuts, SeparateCuts, separate_group
from ordinalis.spec.model import ModelSpec

ANY_NEW_GROUP = "(new)"  # the label that every row gets when groups are ignored


@dataclass(frozen=True)
class Encoded:
    """Some rows, as the model reads them. Unseen groups are numbered on from the known ones."""

    location: Rows
    scale: Rows
    varying: Rows
    cut_group: Ints  # zeros if the cuts are shared
    unseen: Mapping[str, tuple[str, ...]]  # for each grouping's name, the labels that are new
    unseen_cut_groups: tuple[str, ...] = ()  # pooled cuts only


@dataclass(frozen=True)
class Encoding:
    """The layouts of a model, its answer scales, and the way to encode new rows."""

    spec: ModelSpec
    encoders: tuple[LinearEncoder, ...]  # of the location, the scale and varying cuts
    categories: Mapping[str, tuple[str, ...]]  # the labels of each column that is not numeric
    cut_groups: tuple[str, ...]  # empty if the cuts are shared
    scales: tuple[Scale, ...]  # one; or one for each cut group, with separate cuts

    def layout(self, prefix: str) -> Layout:
        """Return the layout of the location, for "", or of the scale, for "scale_"."""
        return self.scale if prefix else self.location

    @property
    def location(self) -> Layout:
        return self.encoders[0].layout

    @property
    def scale(self) -> Layout:
        return self.encoders[1].layout

    @property
    def varying(self) -> Layout:
        return self.encoders[2].layout

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """The answer levels of all cut groups together."""
        return _union([scale.labels for scale in self.scales])

    @cached_property
    def boundaries(self) -> tuple[str, ...]:
        """The labels of the cuts of all cut groups together."""
        return _union([scale.boundaries for scale in self.scales])

    @cached_property
    def pins(self) -> tuple[float, float]:
        """The first and the last cut, where those are pinned."""
        assert isinstance(self.spec.cuts, PinnedCuts)
        return self.spec.cuts.ends(self.scales[0].scores)

    def scale_of(self, cut_group: int) -> Scale:
        """Return the answer scale of one cut group; of the only one, for 0."""
        return self.scales[cut_group if len(self.scales) > 1 else 0]

    def level_positions(self, cut_group: int) -> Ints:
        """Return where one cut group's levels lie within `levels`."""
        return _within(self.levels, self.scale_of(cut_group).labels)

    def boundary_positions(self, cut_group: int) -> Ints:
        """Return where one cut group's cuts lie within `boundaries`."""
        return _within(self.boundaries, self.scale_of(cut_group).boundaries)

    def needed_columns(self, *, ignore_groups: bool = False) -> tuple[str, ...]:
        """Return the columns that `encode` reads."""
        groups = as_list(separate_group(self.spec.cuts)) if ignore_groups else self.spec.groups
        return tuple(dict.fromkeys([*self.spec.predictors, *groups]))

    def encode(self, data: Any, *, ignore_groups: bool = False) -> Encoded:
        """Encode each row of a table. No row is dropped: one that cannot be used is an error.

        With `ignore_groups`, the columns of group terms and of pooled cuts may be absent, and all
        rows belong to one unseen group. Separate cuts always need their column.
        """
        columns = self.needed_columns(ignore_groups=ignore_groups)
        frame = select(data, columns)
        table = {column: self._read(frame[column], column) for column in columns}
        size = len(frame)

        def find(names: tuple[str, ...], known: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
            if ignore_groups:
                return np.full(size, len(known), dtype=np.int32), (ANY_NEW_GROUP,)
            return _extend(group_labels(table, names), known)

        rows, unseen = [], {}
        for encoder in self.encoders:
            levels = []
            for grouping, names in zip(
                encoder.layout.groupings, encoder.group_columns, strict=True
            ):
                level, unseen[grouping.name] = find(names, grouping.levels)
                levels.append(level)
            rows.append(encoder.rows(table, size, levels))
        cuts = self.spec.cuts
        cut_group: Ints = np.zeros(size, dtype=np.int32)
        new_cut_groups: tuple[str, ...] = ()
        if isinstance(cuts, SeparateCuts):
            cut_group = positions(table[cuts.group], self.cut_groups, cuts.group)
        elif isinstance(cuts, PooledCuts):
            cut_group, new_cut_groups = find((cuts.group,), self.cut_groups)
        return Encoded(rows[0], rows[1], rows[2], cut_group, unseen, new_cut_groups)

    def _read(self, series: pd.Series, column: str) -> Values:
        if column in self.categories:
            labels = _known_spellings(series, self.categories[column])
            _require_values(series, labels.isna())
            return labelled(labels)
        numbers = coded_numbers(series, None) if value_codes(series) else as_predictor(series)
        _require_values(series, numbers.isna().to_numpy())
        if isinstance(numbers.dtype, pd.CategoricalDtype):
            labels = numbers.array
            parsed = np.array([number_of(text) for text in labels.categories], dtype=float)
            if not np.isfinite(parsed).all():
                raise DataError(
                    f"{column!r} held numbers when the model was built, but here it holds "
                    f"{listing(labels.categories[~np.isfinite(parsed)])}. Give finite numbers."
                )
            return parsed[labels.codes]
        return numbers.to_numpy(dtype=float)


def as_table(frame: pd.DataFrame) -> Table:
    """Return the table of the cells as arrays of numbers, and categories.

    Only ordered categories keep the levels that no cell has.
    """

    def values(column: pd.Series) -> Values:
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return column.to_numpy(dtype=float)
        return column.array if column.cat.ordered else labelled(column.array)

    return {name: values(column) for name, column in frame.items()}


def _require_values(series: pd.Series, absent: Bools) -> None:
    if absent.any():
        others = f", and in {absent.sum() - 1:,} more" if absent.sum() > 1 else ""
        raise DataError(
            f"{series.name!r} has a missing value{where(series, absent)}{others}. Fill in each "
            "one, or leave those rows out."
        )


def _known_spellings(series: pd.Series, known: tuple[str, ...]) -> pd.Categorical:
    """Read labels against those of the fit, so that a row reads the same in any company."""
    which, values = pd.factorize(series)
    texts = spelt_as_known([text_of(value) for value in np.asarray(values.astype(object))], known)
    exact = set(known)
    labels = sorted({text for text in texts if text in exact or not is_blank(text)})
    codes = np.append(pd.Index(labels).get_indexer(texts), -1)
    return pd.Categorical.from_codes(codes[which], labels)


def _extend(labels: pd.Categorical, known: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
    """Number each row's group, giving those that are not `known` the numbers after them."""
    found = pd.Index(known).get_indexer(labels.categories).astype(np.int32)
    is_new = found < 0
    found[is_new] = len(known) + np.arange(is_new.sum())
    return found[labels.codes], tuple(labels.categories[is_new].tolist())


def _union(sequences: list[tuple[str, ...]]) -> tuple[str, ...]:
    """Merge label sequences, placing each new label just before the next one already placed."""
    merged: list[str] = []
    for sequence in dict.fromkeys(sequences):
        place = {label: position for position, label in enumerate(merged)}
        position = len(merged)
        insertions = []
        for label in reversed(sequence):
            position = place.get(label, position)
            if label not in place:
                insertions.append((position, label))
        for position, label in sorted(insertions, key=lambda pair: -pair[0]):
            merged.insert(position, label)
    return tuple(merged)


def _within(union: tuple[str, ...], labels: tuple[str, ...]) -> Ints:
    if labels == union:
        return np.arange(len(union))
    place = {label: position for position, label in enumerate(union)}
    return np.array([place[label] for label in labels], dtype=np.intp)
