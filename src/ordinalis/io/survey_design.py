"""How a sample was drawn: its survey weights, strata and clusters, read and checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.reading.provenance import where
from ordinalis.io.reduction.cells import group_rows
from ordinalis.io.reduction.columns import as_labels, as_predictor
from ordinalis.io.values import listing
from ordinalis.words import counted


@dataclass(frozen=True)
class DesignColumns:
    """The names of the columns that describe a sample."""

    survey_weights: str | None = None
    strata: str | None = None
    clusters: str | None = None

    @property
    def names(self) -> list[str]:
        """The columns that were given."""
        return [name for name in (self.survey_weights, self.strata, self.clusters) if name]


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


def effective_size(total: Any, squares: Any) -> Any:
    """Return Kish's effective sample size, from the sum of the weights and of their squares."""
    return total**2 / squares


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
    weight, stratum, cluster = np.ones(len(table)), np.zeros(len(table), np.int64), None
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
            "describe that cluster alone, leave out `clusters`."
        )
    if lonely:
        raise DataError(
            f"In {columns.strata!r}, {listing(lonely)} {'has' if len(lonely) == 1 else 'each have'}"
            f" only one {unit}, and a stratum needs two to show how they differ. Merge each such "
            "stratum with a similar one, or leave out `strata`, which tends to widen the intervals."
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
    if not weight.any():
        raise DataError(f"Every survey weight in {column.name!r} is 0, so nobody is represented.")
    return weight / weight.max()
