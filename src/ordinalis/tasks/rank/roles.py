"""The columns of a ranking, and how their labels meet in the data."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Ints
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

    @property
    def panel(self) -> tuple[str, ...]:
        """The columns that an expected score is averaged over."""
        return tuple(name for name in (self.rater, self.prompt) if name is not None)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.item, *self.panel)

    def pair(self, column: str) -> str:
        """Return the name of the grouping of items with raters, or with prompts."""
        return f"{self.item}:{column}"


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
