"""The printed form of a maximum-likelihood fit."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import pandas as pd

from ordinalis.model.design import Design
from ordinalis.posterior.wording import direction
from ordinalis.report.text import format_rows, model_and_answer
from ordinalis.report.typesetting import (
    abridged_rows,
    format_number,
    format_sections,
    format_table,
)
from ordinalis.words import printable


def _row(name: str, estimate: float, se: float, lower: float, upper: float) -> list[str]:
    if not se > 0:
        return [name, f"{estimate:.6g}", "boundary" if math.isnan(se) else "fixed", "", ""]
    return [name, *(format_number(value, se) for value in (estimate, se, lower, upper))]


def _rows(estimates: pd.DataFrame) -> Iterator[list[str]]:
    for variable, run in groupby(estimates.itertuples(), lambda row: row[0].partition("[")[0]):
        yield from abridged_rows(list(run), lambda row: _row(*row), f"{variable} in .estimates")


def format_maximum(
    design: Design, estimates: pd.DataFrame, quality: str, notes: Sequence[str]
) -> str:
    """Return the model and data as read, the line `quality`, and the estimates."""
    sections = {
        **model_and_answer(design),
        "Data": format_rows(design.cells),
        "Fit": [quality],
        "Notes": list(notes),
    }
    table = format_table(["", "estimate", "se", "2.5%", "97.5%"], list(_rows(estimates)))
    parts = [format_sections(sections), table]
    if any(variable.name == "coef" for variable in design.variables):
        parts.append(
            printable(
                f"A positive effect means {direction(design.cells.scales, design.spec.answer)}."
            )
        )
    return "\n\n".join(parts)
