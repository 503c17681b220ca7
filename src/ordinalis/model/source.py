"""The table that a model was built from, for checking it against columns that it does not use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinalis.errors import DataError
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.reduction.predictors import Use
from ordinalis.model.answer_scales import AnswerScales
from ordinalis.model.counted import CountColumns
from ordinalis.model.design import Design, model_cells
from ordinalis.model.spec import ModelSpec


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """A reference to the user's table or path. It is never copied, saved or pickled."""

    data: Any = None
    missing: Any = None
    counts: CountColumns | None = None  # if the table has a column for each level

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, ()

    def cells_with(self, design: Design, column: str, data: Any, missing: Any) -> Cells:
        """Return cells that also have `column`: those of `data`, or else of this table."""
        missing = self.missing if missing is None else missing
        if data is not None:
            return self._read(design, data, missing, [column] if column else [])
        if self.data is None:
            raise DataError(
                f"The model does not use a column {column!r}, and this fit keeps no others. Pass "
                "the table that was fitted as data=."
            )
        if not _alike(self._read(design, self.data, self.missing, []), design.cells):
            raise DataError(
                f"The model does not use {column!r}, and the table has changed since the model was "
                "built. Pass the table to check against as data=."
            )
        return self._read(design, self.data, missing, [column])

    def _read(self, design: Design, data: Any, missing: Any, extra: list[str]) -> Cells:
        return self.read(design.spec, design.encoding, data, missing, design.uses, extra)

    def read(
        self,
        spec: ModelSpec,
        answers: AnswerScales,
        data: Any,
        missing: Any,
        uses: Mapping[str, Use],
        extra: Sequence[str] = (),
    ) -> Cells:
        """Read a table that is laid out like this one, on a model's answer scales."""
        if self.counts is not None:
            return self.counts.cells(spec, data, missing, extra)
        levels: Any = answers.scales[0].labels
        if spec.cuts.scale_column:
            levels = {
                group: answers.scale_of(k).labels for k, group in enumerate(answers.cut_groups)
            }
        return model_cells(spec, data, levels, missing, extra, uses=uses)


def _alike(first: Cells, second: Cells) -> bool:
    return first.table.equals(second.table) and all(
        np.array_equal(getattr(first, part), getattr(second, part))
        for part in ("low", "high", "count")
    )
