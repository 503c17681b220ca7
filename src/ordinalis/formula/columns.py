"""The description of one column of a design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

from ordinalis.errors import FormulaError


@dataclass(frozen=True)
class Column:
    """One fixed-effect column. `mean` and `sd` are over answers, so they respect counts."""

    name: str  # formulaic's
    term: str  # the formula term that it comes from; a term's columns are adjacent
    indicator: bool  # its term is made of categories, or it holds only 0 and 1
    # The intercept, or a column of a factor without anchor: in a grouping, or with pinned cuts.
    carries_level: bool
    mean: float
    sd: float  # 0 for an intercept, and for a combination of levels that never occurs
    baseline: float  # the baseline respondent's value: the mean, with far rows counting for less
    unit: float = 1.0  # multiplies the scale of a default prior, to cancel the predictors' units
    sd_unit: float = 1.0  # the same from the predictors' sds alone
    sources: tuple[str, ...] = ()  # the table's columns that it is made from

    @property
    def typical_effect(self) -> float:
        """The coefficient that moves the predictor by 1 across an indicator, or across one sd."""
        return 1.0 if self.indicator else 1 / (self.sd or 1.0)


def require_distinct(columns: Sequence[Column]) -> None:
    seen = set()
    for column in columns:
        if column.name in seen:
            raise FormulaError(
                f"Two columns of the model would be called {column.name!r}. Drop one of their "
                "terms, or rename the column of the table."
            )
        seen.add(column.name)
