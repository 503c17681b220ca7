"""Match the answers of fits that reduced the same data to different cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.reduction.cells import Cells, group_rows, read_cells
from ordinalis.io.reduction.columns import as_labels
from ordinalis.model.design import Design
from ordinalis.posterior.criticism.pointwise import total_and_error
from ordinalis.words import listed


@dataclass(frozen=True)
class NamedCells:
    """Cells, under the name that a message gives them."""

    name: str
    answer: str
    cells: Cells
    scale_of_cell: Ints

    @classmethod
    def of_design(cls, name: str, design: Design) -> "NamedCells":
        """Return the cells of a fit."""
        own_scales = len(design.cells.scales) > 1
        return cls(name, design.spec.answer, design.cells, design.cut_group * own_scales)

    @classmethod
    def of_data(
        cls, data: Any, designs: Sequence[Design], levels: Any, missing: Any
    ) -> "NamedCells":
        """Reduce a table by every column that any of the designs uses."""
        spec, encoding = designs[0].spec, designs[0].encoding
        labels = [list(scale.labels) for scale in encoding.scales]
        by = spec.cuts.group_column if any(own != labels[0] for own in labels) else None
        if levels is None:
            levels = dict(zip(encoding.cut_groups, labels, strict=True)) if by else labels[0]
        cells = read_cells(
            data,
            answer=spec.answer,
            predictors=[name for design in designs for name in design.spec.predictors],
            groups=[name for design in designs for name in design.spec.groups],
            weights=next((d.spec.weights for d in designs if d.spec.weights), None),
            levels=levels,
            missing=missing,
            levels_by=by,
            uses={name: use for d in designs for name, use in d.uses.items()},
        )
        scale = as_labels(cells.table[by]).codes if by else np.zeros_like(cells.low)
        return cls("data", spec.answer, cells, scale)

    @property
    def columns(self) -> set[str]:
        return set(self.cells.table.columns)


def match_cells(first: NamedCells, second: NamedCells) -> tuple[Ints, Ints]:
    """Number the cells of both by answer and shared columns. Refuse data that differ in those."""
    pair, both = (first, second), f"{first.name} and {second.name}"
    if first.answer != second.answer:
        raise DataError(
            f"{both} predict different columns, {first.answer!r} and {second.answer!r}. Only "
            "models of the same answers can be compared."
        )
    kinds = [{scale.labels for scale in each.cells.scales} for each in pair]
    if kinds[0] != kinds[1]:
        raise DataError(f"{both} have different answer scales. Fit both with the same levels.")
    totals = [each.cells.count.sum() for each in pair]
    if totals[0] != totals[1]:
        raise DataError(
            f"{both} hold different data: {totals[0]:,.0f} and {totals[1]:,.0f} answers. Use the "
            "same rows and weights for each, and first drop the rows that lack any model's columns."
        )
    number = {labels: position for position, labels in enumerate(kinds[0])}
    scales = [np.array([number[s.labels] for s in e.cells.scales])[e.scale_of_cell] for e in pair]
    keys = [np.concatenate(scales)]
    keys += [np.concatenate([getattr(e.cells, end) for e in pair]) for end in ("low", "high")]
    shared = sorted(first.columns & second.columns)
    keys += [_joint_key([each.cells.table[name] for each in pair]) for name in shared]
    stratum, examples = group_rows(keys)
    ours, theirs = np.split(stratum, [len(first.cells.count)])
    excess = np.bincount(stratum, np.r_[first.cells.count, -second.cells.count], len(examples))
    if excess.any():
        names = listed([repr(name) for name in (first.answer, *shared)], most=8)
        raise DataError(
            f"{both} hold different data: their counts by {names} differ. Use one table for all, "
            "and give a recoded column a new name."
        )
    return ours, theirs


def _joint_key(columns: Sequence[pd.Series]) -> Any:
    if all(column.dtype == float for column in columns):
        return np.concatenate(columns)
    # One model may read as a number what the other reads as a group's label.
    first, second = map(as_labels, columns)
    labels = first.categories.union(second.categories)
    return np.concatenate([labels.get_indexer(c.categories)[c.codes] for c in (first, second)])


def error_of_difference(
    sources: tuple[NamedCells, NamedCells], values: tuple[Floats, Floats], joint: NamedCells | None
) -> tuple[float, bool]:
    """Return the standard error of the summed difference of values by cell, and if it is exact.

    `joint` has the columns of both. Without it, answers that agree in the shared columns are paired
    highest with lowest, which gives the largest error that any pairing could.
    """
    if joint is not None:
        spread = []
        for source, own in zip(sources, values, strict=True):
            fine, coarse = match_cells(joint, source)
            spread.append(own[np.argsort(coarse)][fine])
        return total_and_error(spread[0] - spread[1], joint.cells.count)[1], True
    numbers, ranked, ends = match_cells(*sources), [], []
    for source, own, stratum, sign in zip(sources, values, numbers, (1, -1), strict=True):
        order = np.lexsort((sign * own, stratum))
        ranked.append(own[order])
        ends.append(np.cumsum(source.cells.count[order]))
    edges = np.union1d(*ends)
    first, second = (r[np.searchsorted(e, edges)] for r, e in zip(ranked, ends, strict=True))
    is_exact = (np.minimum(*map(np.bincount, numbers)) == 1).all()
    return total_and_error(first - second, np.diff(edges, prepend=0))[1], bool(is_exact)
