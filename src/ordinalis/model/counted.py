"""A model of a count table: a row for each item or group, and a column of counts for each level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ordinalis.advice import argument
from ordinalis.errors import DataError, FormulaError
from ordinalis.io.reading.tables import check_missing
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.reduction.count_tables import melt_counts
from ordinalis.io.values import Missing, as_list, listing
from ordinalis.model.design import Design, design_from_cells, model_cells
from ordinalis.model.spec import ModelSpec


@dataclass(frozen=True)
class CountColumns:
    """The columns that count each level. The formula's left side only names the answer."""

    names: tuple[str, ...]
    labels: tuple[Any, ...] | None  # by default, taken from the names
    no_answer: tuple[str, ...]  # columns that were listed as missing, and so count no level

    @classmethod
    def of(cls, counts: Any, levels: Any, missing: Any) -> "CountColumns":
        """Read the user's arguments."""
        if isinstance(levels, Mapping):
            raise FormulaError(
                f"The columns of {argument('counts')} are one scale, so {argument('levels')} must "
                "be a list."
            )
        names = [str(name) for name in as_list(counts)]
        labels = None if levels is None else as_list(levels)
        used = [k for k, name in enumerate(names) if not Missing.of(missing).covers(name)]
        if labels is not None and len(labels) == len(names):
            labels = [labels[k] for k in used]
        no_answer = tuple(name for k, name in enumerate(names) if k not in used)
        return cls(
            tuple(names[k] for k in used), None if labels is None else tuple(labels), no_answer
        )

    def weighted(self, spec: ModelSpec) -> ModelSpec:
        """Return the model of the long table, whose weights are the counts."""
        if spec.weights is not None:
            raise FormulaError(
                f"{argument('counts')} already says how often each answer was given: drop "
                f"{argument('weights')}."
            )
        name = "count"
        while name in (spec.answer, *spec.predictors, *spec.groups, *spec.survey.names):
            name += "_"
        return replace(spec, weights=name)

    def cells(
        self,
        spec: ModelSpec,
        data: Any,
        missing: Any,
        extra: Sequence[str] = (),
        whole: bool = True,
    ) -> Cells:
        """Return `model_cells` of the long table, with rows counted as the user counts them."""
        keep, count = (
            list(dict.fromkeys([*spec.predictors, *spec.groups, *extra, *spec.survey.names])),
            str(spec.weights),
        )
        check_missing(missing, [*keep, *self.names], data)
        long = melt_counts(
            data, counts=self.names, keep=keep, levels=self.labels, answer=spec.answer, count=count
        )
        width, dropped = len(self.names), dict(long.attrs.get("dropped", {}))
        rows = len(long) // width + sum(dropped.values())
        is_empty = long[count].to_numpy().reshape(-1, width).sum(axis=1) == 0
        if is_empty.all():
            raise DataError(f"Every count in {listing(self.names)} is 0 or empty.")
        if isinstance(missing, Mapping):
            missing = {name: codes for name, codes in missing.items() if str(name) in keep}
        cells = model_cells(spec, long[~is_empty.repeat(width)], None, missing, extra, whole=whole)
        dropped["every count is 0"] = int(is_empty.sum())
        # A missing predictor drops all the levels of a row. A count of 0 drops no row.
        for reason in {f"{name} is missing" for name in keep} & cells.dropped.keys():
            dropped[reason] = cells.dropped[reason] // width
        notes = [f"The counts in {listing(self.no_answer)} are listed as missing."] * bool(
            self.no_answer
        )
        dropped = {reason: n for reason, n in sorted(dropped.items()) if n}
        return replace(cells, rows_read=rows, dropped=dropped, notes=(*cells.notes, *notes))


def read_design(
    spec: ModelSpec, data: Any, counts: Any, levels: Any, missing: Any, *, whole: bool = True
) -> tuple[Design, CountColumns | None]:
    """Return the design of a table with a column of answers, or else with columns of `counts`."""
    if counts is None:
        return design_from_cells(spec, model_cells(spec, data, levels, missing, whole=whole)), None
    columns = CountColumns.of(counts, levels, missing)
    spec = columns.weighted(spec)
    return design_from_cells(spec, columns.cells(spec, data, missing, whole=whole)), columns
