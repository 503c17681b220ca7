"""How a sample was drawn: its survey weights, strata and clusters, read and checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.errors import DataError, FormulaError
from ordinalis.io.reading.provenance import where
from ordinalis.io.reduction.cells import Cells, group_rows
from ordinalis.io.reduction.columns import as_labels, as_predictor
from ordinalis.io.reduction.sample import Sample, effective_size
from ordinalis.io.values import listing
from ordinalis.words import counted

_MOST_BANDS = 11  # of a long scale, for its design effect


@dataclass(frozen=True)
class DesignColumns:
    """The names of the columns that describe a sample."""

    survey_weights: str | None = None
    strata: str | None = None
    clusters: str | None = None

    def __post_init__(self) -> None:
        for role, name in vars(self).items():
            if not isinstance(name, str | None) or name == "":
                given = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
                raise FormulaError(f"{argument(role)} must be the name of one column, not {given}.")

    def __bool__(self) -> bool:
        return bool(self.names)

    @property
    def names(self) -> list[str]:
        """The columns that were given."""
        return [name for name in (self.survey_weights, self.strata, self.clusters) if name]

    def weightless(self, table: pd.DataFrame, missing: Any) -> dict[str, Bools]:
        """Return the rows whose weight is 0, under that reason."""
        if self.survey_weights is None:
            return {}
        weight = _checked_weights(table[self.survey_weights], missing)
        return {f"{self.survey_weights} is 0": weight == 0}

    def sample(self, table: pd.DataFrame, cell: Ints, count: Floats, missing: Any) -> Sample:
        """Return the sample in which each row is `count` people of a cell, or of none (-1)."""
        # A dropped row still belongs to the design, unless it has no place in it.
        sampled = count > 0
        for empty in incomplete_rows(table, self, missing).values():
            sampled &= ~(empty & (cell < 0))
        rows = np.flatnonzero(sampled)
        cell, count = cell[rows], count[rows]
        own = table[list(dict.fromkeys(self.names))].iloc[rows]
        design = read_survey_design(own, self, count, missing)
        # Without its last digits, a weight is the same in any unit, and so are a seed's draws.
        fraction, exponent = np.frexp(design.weight * (cell >= 0))
        weight = np.ldexp(fraction.astype(np.float32).astype(float), exponent)
        place = design.stratum if design.cluster is None else design.cluster
        entry, example = group_rows([place, cell + 1, weight])
        count, weight, cell = np.bincount(entry, count) + 0.0, weight[example], cell[example]
        weight *= count[cell >= 0].sum() / (count @ weight)
        design = design.take(example)
        return Sample(cell, count, weight, design.stratum, design.cluster)

    def describe(self, stratum: Ints, cluster: Ints | None) -> str:
        """Return "weighted by w; 10 strata of region; 40 clusters of town"."""
        parts = [f"weighted by {self.survey_weights}"] if self.survey_weights else []
        if self.strata:
            strata = int(stratum.max()) + 1
            parts.append(f"{strata:,} {'stratum' if strata == 1 else 'strata'} of {self.strata}")
        if cluster is not None:
            parts.append(f"{counted(int(cluster.max()) + 1, 'cluster')} of {self.clusters}")
        return "; ".join(parts)

    def of_weights_alone(self, people: float, kish: float) -> list[str]:
        """Return a line on Kish's effective size, if there is more to the design than weights."""
        line = f"the weights alone would give {kish:,.0f} and {people / kish:.2f} (Kish)"
        return [line] if self.survey_weights and (self.strata or self.clusters) else []


@dataclass(frozen=True)
class SurveyDesign:
    """Each row's place in the sample."""

    columns: DesignColumns
    weight: Floats  # at most 1, since only their ratios matter
    stratum: Ints  # from 0
    cluster: Ints | None  # from 0 across all strata; None if people were sampled one by one

    def take(self, rows: Ints) -> "SurveyDesign":
        """Return the design of these rows."""
        cluster = None if self.cluster is None else self.cluster[rows]
        return SurveyDesign(self.columns, self.weight[rows], self.stratum[rows], cluster)


def size_line(answers: float, effect: float) -> str:
    """Return the effective sample size and the design effect, in words."""
    size = f"effective sample size {answers / effect:,.0f} of {answers:,.0f} answers"
    return f"{size}; design effect {effect:.2f}"


def sample_lines(columns: DesignColumns, cells: Cells) -> Iterator[str]:
    """Yield the design of some cells, if they have one, and how much they tell.

    The design effect is Kish's for weights alone, and otherwise the mean of those of the levels'
    shares (Rao and Scott, 1981).
    """
    if (sample := cells.sample) is None:
        return
    yield columns.describe(sample.stratum, sample.cluster)
    answers = float(cells.count.sum())
    kish = effective_size(answers, sample.by_cell(2).sum())
    effect = answers / kish
    if columns.strata or columns.clusters:
        levels = int(cells.low.max()) + 1
        bands = min(levels, _MOST_BANDS)
        chosen = np.eye(bands)[cells.low * bands // levels]
        found = sample.design_effects(chosen, np.zeros_like(cells.low))[0]
        effect = found if found > 1e-9 else effect
    yield size_line(answers, effect)
    yield from columns.of_weights_alone(answers, kish)


def critical_value(cells: Cells, tail: float) -> float:
    """Return how many standard errors leave this upper tail: under a design, by Student's t."""
    if cells.sample is None:
        return -NormalDist().inv_cdf(tail)
    from scipy.special import stdtrit

    return float(-stdtrit(cells.sample.degrees_of_freedom, tail))


def incomplete_rows(table: pd.DataFrame, columns: DesignColumns, missing: Any) -> dict[str, Bools]:
    """Return, for each column of the design, the rows in which it is empty."""
    return {
        name: np.isnan(_weights(table[name], missing))
        if name == columns.survey_weights
        else as_labels(table[name], missing=missing).isna()
        for name in columns.names
    }


def read_survey_design(
    table: pd.DataFrame, columns: DesignColumns, count: Floats, missing: Any
) -> SurveyDesign:
    """Read the design of a table in which each row stands for `count` people.

    Clusters are nested in strata, so their labels may start again in each.
    """
    for name, empty in incomplete_rows(table, columns, missing).items():
        if empty.any():
            raise DataError(
                f"{name!r} is missing in {counted(int(count[empty].sum()), 'row')}"
                f"{where(table[name], empty)}. Every respondent needs a place in the survey's "
                "design: fill it in, or remove those rows."
            )
    weight: Floats = np.ones(len(table))
    stratum, cluster = np.zeros(len(table), np.int64), None
    if columns.survey_weights:
        weight = _checked_weights(table[columns.survey_weights], missing)
    names = ["the sample"]
    if columns.strata:
        strata = as_labels(table[columns.strata], missing=missing).remove_unused_categories()
        stratum, names = strata.codes.astype(np.int64), strata.categories.tolist()
    sizes = np.bincount(stratum, count)
    if columns.clusters:
        labels = as_labels(table[columns.clusters], missing=missing)
        cluster, example = group_rows([stratum, labels.codes])
        sizes = np.bincount(stratum[example])
    if columns.strata or columns.clusters:
        require_two_in_each(sizes, names, columns)
    return SurveyDesign(columns, weight, stratum, cluster)


def require_two_in_each(sizes: Any, strata: list[str], columns: DesignColumns) -> None:
    """Refuse a stratum with one sampled unit, which says nothing of how its units vary."""
    lonely = [name for name, size in zip(strata, sizes, strict=True) if size < 2]
    unit = f"cluster of {columns.clusters!r}" if columns.clusters else "respondent"
    if lonely and not columns.strata:
        raise DataError(
            f"There is only one {unit}, and uncertainty comes from how clusters differ. To "
            f"describe that cluster alone, leave out {argument('clusters')}."
        )
    if lonely:
        raise DataError(
            f"In {columns.strata!r}, {listing(lonely)} {'has' if len(lonely) == 1 else 'each have'}"
            f" only one {unit}, and a stratum needs two to show how they differ. Merge each such "
            f"stratum with a similar one, or leave out {argument('strata')}, which tends to widen "
            "the intervals."
        )


def _weights(column: pd.Series, missing: Any) -> Floats:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    values = as_predictor(column, missing=missing)
    if isinstance(values.dtype, pd.CategoricalDtype):
        if len(values.cat.categories):
            raise DataError(
                f"Survey weights are numbers, but {column.name!r} holds "
                f"{listing(values.cat.categories, 3)}."
            )
        return np.full(len(values), np.nan)
    return values.to_numpy(float)


def _checked_weights(column: pd.Series, missing: Any) -> Floats:
    weight = _weights(column, missing)
    if (negative := weight < 0).any():
        raise DataError(
            f"The survey weight {listing(weight[negative][:1])} in {column.name!r}"
            f"{where(column, negative)} is negative. A weight says how many people a respondent "
            "stands for, so it is 0 or more."
        )
    if not np.nan_to_num(weight).any() and (weight == 0).any():
        raise DataError(f"Every survey weight in {column.name!r} is 0, so nobody is represented.")
    return weight / np.nanmax(weight, initial=np.finfo(float).tiny)
