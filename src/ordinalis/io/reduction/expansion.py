"""Tell counts from expansion weights, which say how many people a respondent stands for."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.io.reading.lists import holds_lists
from ordinalis.io.reading.provenance import measure
from ordinalis.io.reading.tables import Tally

# A table with gaps has small counts beside them; a respondent stands for dozens or thousands.
_SMALL_COUNT = 10


def look_like_expansion(
    rows: Tally, columns: Sequence[str], counts: Floats, *, sparse: bool
) -> bool:
    """Whether large weights sit on rows that look like people, not like the cells of a table.

    A table has each combination of its columns once, or equally often if it has further columns.
    If `sparse`, a table that lacks most combinations is suspect too.
    """
    if not (given := counts > 0).any():
        return False
    least, most = counts[given].min(), counts[given].max()
    lower = np.quantile(counts[given], 0.1, weights=rows.repeats[given], method="inverted_cdf")
    if lower < _SMALL_COUNT:
        return False
    if any(holds_lists(rows.table[name]) for name in columns):
        return False
    keys = [pd.factorize(rows.table[name])[0] for name in columns]
    copies = pd.Series(rows.repeats).groupby(keys).sum().to_numpy()
    if copies.max() == 1:
        return sparse and 4 * len(copies) < math.prod(len(set(key)) for key in keys)
    is_even = copies.min() == copies.max() and most >= 2 * least
    return bool(copies.mean() >= 1.5 and not is_even)


def expansion_question(rows: Tally, weights: str, counts: Floats) -> str:
    """Return the start of a message that asks what the weights are."""
    total = np.nansum(counts * rows.repeats)
    return (
        f"With {weights!r} as counts, {rows.repeats.sum():,.0f} rows are {total:,.0f} answers. Are "
        "these counts, or survey weights?"
    )


def expansion_notes(
    rows: Tally, columns: Sequence[str], weights: str, counts: Floats, *, sparse: bool = False
) -> Iterator[str]:
    """Yield a note if the weights that are taken as counts look like a survey's."""
    in_doubt = measure(rows.table[weights]) != "count"
    if in_doubt and look_like_expansion(rows, columns, counts, sparse=sparse):
        yield (
            f"{expansion_question(rows, weights, counts)} If weights, every interval is far too "
            f"narrow. Leave them out, or give them to a regression or a survey as "
            f"{argument('survey_weights')}."
        )
