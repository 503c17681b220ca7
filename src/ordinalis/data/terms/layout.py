"""The shape of a linear predictor, and the arrays that hold its values for some rows."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints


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

    @property
    def typical_effect(self) -> float:
        """The coefficient that moves the predictor by 1 across an indicator, or across one sd."""
        return 1.0 if self.indicator else 1 / (self.sd or 1.0)


@dataclass(frozen=True)
class Grouping:
    """All the terms that vary by one grouping factor."""

    name: str  # "judge", "school:class"
    levels: tuple[str, ...]
    terms: tuple[Column, ...]  # "Intercept", and slopes
    blocks: tuple[tuple[int, ...], ...]  # a partition of `terms`; terms in one block correlate


@dataclass(frozen=True)
class Monotonic:
    """An ordered predictor. Its effect at level j is coef * sum(steps[:j])."""

    name: str  # "mo(education)": its label in `coef`, after those of the fixed columns
    column: str
    levels: tuple[str, ...]
    shares: tuple[float, ...]  # of the answers at each level


@dataclass(frozen=True)
class Layout:
    """The parts of one linear predictor."""

    columns: tuple[Column, ...] = ()
    groupings: tuple[Grouping, ...] = ()
    monotonic: tuple[Monotonic, ...] = ()

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The labels of `coef`: the fixed columns, then the monotonic terms."""
        return (*(column.name for column in self.columns), *(term.name for term in self.monotonic))

    def __bool__(self) -> bool:
        return bool(self.columns or self.groupings or self.monotonic)


@dataclass(frozen=True)
class Rows:
    """The values of a `Layout` for some rows.

    Non-indicator columns of the scale and of varying cuts are already centred on `Column.mean`,
    and so is each numeric factor inside their interactions and slopes. Those of the location are
    not.
    """

    fixed: csr_array  # (rows, columns)
    level: tuple[Ints, ...] = ()  # for each grouping; unseen groups count on from len(levels)
    slopes: tuple[Floats, ...] = ()  # for each grouping, (rows, terms); 1 for the intercept
    rank: tuple[Ints, ...] = ()  # for each monotonic predictor, its level from 0
