"""Stop where a survey's weights would pass for counts."""

from collections.abc import Sequence
from typing import Any

from ordinalis.advice import argument
from ordinalis.errors import DataError
from ordinalis.io.reading.tables import Tally
from ordinalis.io.reduction.columns import as_counts
from ordinalis.io.reduction.expansion import expansion_question, look_like_expansion


def refuse_expansion_weights(
    rows: Tally, items: Sequence[str], by: str | None, weights: str | None, missing: Any = None
) -> None:
    """Refuse `weights` that look like the numbers of people whom respondents stand for."""
    if weights is None:
        return
    counts = as_counts(rows.table[weights], missing=missing)
    if look_like_expansion(rows, [*items, *filter(None, [by])], counts, sparse=True):
        raise DataError(
            f"{expansion_question(rows, weights, counts)} If each row is one person, give the "
            f"column as {argument('survey_weights')}. If they are counts, survey one item at a "
            "time, and add up the rows that have the same group and answer."
        )
