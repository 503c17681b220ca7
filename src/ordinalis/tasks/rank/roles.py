"""The columns of a ranking, and how their labels meet in the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.io.reduction.cells import Cells, group_rows

# Fewer prompts than this cannot show how much luck an answer holds. They are taken as fixed
# occasions, such as two shops, and what an item does on each is part of its score.
FEWEST_SAMPLED = 5


@dataclass(frozen=True)
class Roles:
    """The columns that name what was rated, by whom, and on what."""

    item: str
    rater: str | None = None
    prompt: str | None = None
    opponent: str | None = None  # in comparisons, the second item
    has_advantage: bool = False  # comparisons that can show one of coming first

    @property
    def sides(self) -> tuple[str, ...]:
        """The columns that name items."""
        return (self.item,) if self.opponent is None else (self.item, self.opponent)

    @property
    def name(self) -> str:
        """That of the items' term in the model."""
        return "_vs_".join(self.sides)

    @property
    def matchups(self) -> str:
        """The name of the term that gives each two items an effect of their own."""
        return f"{self.name}_matchup"

    @property
    def noun(self) -> str:
        """What to call an item."""
        return self.item if self.opponent is None else "item"

    @property
    def panel(self) -> tuple[str, ...]:
        """The columns that an expected score is averaged over."""
        return tuple(name for name in (self.rater, self.prompt) if name is not None)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.sides, *self.panel)

    def pair(self, column: str) -> str:
        """Return the name of the grouping of items with raters, or with prompts."""
        return f"{self.name}:{column}"


def codes(cells: Cells, column: str) -> Ints:
    """Return the number of each cell's label in a column."""
    return cells.table[column].cat.codes.to_numpy().astype(np.intp)


def label_count(cells: Cells, column: str) -> int:
    return len(cells.table[column].cat.categories)


def meetings(cells: Cells, *columns: str) -> tuple[Ints, Ints]:
    """Number the combinations of some columns, in sorted order.

    Return each cell's combination, and one cell of each combination.
    """
    return group_rows([codes(cells, column) for column in columns])


def totals(group: Ints, count: Floats) -> Floats:
    """Return the sum of the counts in each group."""
    return np.bincount(group, count).astype(float, copy=False)


def regrouped(cells: Cells, columns: Sequence[str], kept: Bools | None = None) -> Cells:
    """Return the cells that some columns alone tell apart, among the `kept` ones."""
    rows = np.arange(len(cells.count)) if kept is None else np.flatnonzero(kept)
    keys = [cells.low, cells.high, *(codes(cells, column) for column in columns)]
    cell, example = group_rows([key[rows] for key in keys])
    example = rows[example]
    table = cells.table[list(columns)].iloc[example].reset_index(drop=True)
    low, high, count = cells.low[example], cells.high[example], totals(cell, cells.count[rows])
    return replace(cells, table=table, low=low, high=high, count=count)
