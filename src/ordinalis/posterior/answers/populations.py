"""Whom an answer averages over, so that it never takes in rows that could not exist."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import spelt
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reading.names import find_columns
from ordinalis.io.reading.tables import select
from ordinalis.io.reduction.cells import group_rows
from ordinalis.io.reduction.columns import as_labels
from ordinalis.io.values import as_list, listing, text_of
from ordinalis.model.design import Design
from ordinalis.model.encoding import Encoding
from ordinalis.model.tables import Groups
from ordinalis.posterior.answers.comparisons import ordered_values
from ordinalis.posterior.answers.questions import PAIRWISE, Question
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.cell_tables import distinct_table
from ordinalis.posterior.core.sums import Sums
from ordinalis.words import listed

_RESERVED = ("chain", "draw", "contrast", "level", "quantity", "mean", "lower", "upper")


def default_groups(design: Design, column: str, named: Collection[str] = ()) -> Groups:
    """Return "population" if the effect of `column` differs between groups, and else "fitted".

    The mean effect in the groups at hand is known far better than that in their population, which
    is the usual question. A request that has `named` a column of groups is about those groups.
    """
    groupings = design.encoding.groupings
    slopes = {source for each in groupings for term in each.terms for source in term.sources}
    grouping = {name for each in groupings for name in each.label_columns}
    has_population = all(each.has_population for each in groupings)
    is_general = column in slopes and grouping.isdisjoint([column, *named])
    return "population" if is_general and has_population else "fitted"


def groups_phrase(encoding: Encoding, groups: Groups, named: Collection[str] = ()) -> str:
    """Say which groups an average is over, apart from those that are `named`. Empty if none."""
    pooled = encoding.needed_columns(ignore_groups=True)
    names = [
        c
        for c in encoding.spec.groups
        if c not in pooled and (groups != "fitted" or c not in named)
    ]
    if not names:
        return ""
    if groups == "typical":
        return f"for a typical {listed(names)}"
    if groups == "population":
        return f"for the whole population of {listed(names)}, beyond those in the data"
    return f"with each row's own {listed(names)}"


class Nesting:
    """The columns that the value of one column determines, as a trial does its country."""

    def __init__(self, design: Design, column: str, left_alone: Collection[str] = ()) -> None:
        self.column, table = column, design.cells.table
        self.carried: list[str] = []
        self._own = pd.DataFrame()
        if ordered_values(design, column) is None:
            return
        code, values = pd.factorize(table[column])
        self._own = table.iloc[np.unique(code, return_index=True)[1]].set_axis(
            list(map(text_of, values))
        )
        for name in design.encoding.needed_columns():
            other, distinct = pd.factorize(table[name])
            # Two predictors that match one to one are confounded, and neither holds the other.
            is_coarser = len(distinct) < len(values) or column in design.spec.groups
            is_free = name != column and name not in left_alone and len(distinct) > 1
            if (
                is_free
                and is_coarser
                and len(np.unique(code * len(distinct) + other)) == len(values)
            ):
                self.carried.append(name)

    def setting(self, value: Any) -> dict[str, Any]:
        """Return the column at this value, with the values that go with it."""
        return {self.column: value} | {c: self._own.at[text_of(value), c] for c in self.carried}

    @property
    def notes(self) -> list[str]:
        """What a reader must know of the columns that are carried along."""
        if not self.carried:
            return []
        return [f"Each {self.column} keeps its own {listed(self.carried)}."]


def model_column(design: Design, name: Any, verb: str) -> str:
    columns = design.encoding.needed_columns()
    try:
        return columns[find_columns(columns, [name])[0]]
    except DataError:
        remedy = f"Its columns are {listing(columns)}." if columns else "It has no predictors."
        raise DataError(f"The model has no column {name!r} to {verb}. {remedy}") from None


def by_columns(design: Design | None, by: Any, population: Any) -> list[str]:
    """Return the columns to average within: any of a population table, or else the model's."""
    names = list(dict.fromkeys(map(str, as_list(by))))
    if design is None or population is not None:
        return names
    return [model_column(design, name, "split by") for name in names]


class Population:
    """The rows to average over, of a table or else of the data, in the strata that `by` makes."""

    def __init__(
        self,
        design: Design | None,
        columns: Sequence[str],
        by: list[str],
        table: Any,
        weights: str | None,
    ) -> None:
        self.table, weight = _rows_to_average(design, [*columns, *by], table, weights)
        self.strata, self.stratum = _strata_of(self.table, by)
        self.weight = weight / np.bincount(self.stratum, weight)[self.stratum]
        self.words = "the answers in the data" if table is None else "the population table"
        if design is not None and table is None:
            weights = design.spec.survey.survey_weights
        if weights:
            self.words += f", weighted by {weights}"
        elif table is not None:
            self.words += ", each row counting once"
        self.words += f", within each {listed(by)}" if by else ""

    def averages(self, cases: Cases, question: Question) -> Iterator[tuple[Scale, Ints, Floats]]:
        """Yield each stratum's scale, where its quantities lie among all, and their draws.

        `cases` has the rows of `table`. A pairwise question gets the shares of the levels.
        """
        order, sums = np.argsort(self.stratum, kind="stable"), Sums(cases)
        for rows in np.split(order, np.cumsum(np.bincount(self.stratum))[:-1]):
            if len(cases.by_scale(rows)) > 1:
                group = cases.encoding.spec.cuts.group_column
                raise DataError(
                    f"Answers on different scales cannot be averaged together. Add by={group!r}."
                )
            scale = cases.scale_of(rows)
            if len(scores := question.scores(scale)) == 1:
                yield scale, np.arange(1), sums.total(rows, self.weight[rows], scores[0])
                continue
            shares = sums.total(rows, self.weight[rows])
            if question.of in PAIRWISE:
                yield scale, np.arange(1), shares
                continue
            values = question.of_shares(shares, scale)
            places = cases.level_positions(rows) if question.by_level else np.arange(len(values))
            yield scale, places, values


def stratum_labels(strata: pd.DataFrame) -> dict[str, Any]:
    """Return one dimension of draws, such as "region:sex", with its labels. None without `by`."""
    names = [":".join(row) for row in strata.itertuples(index=False)]
    return {} if strata.columns.empty else {":".join(strata): np.array(names, object)}


def _rows_to_average(
    design: Design | None, columns: list[str], population: Any, weights: str | None
) -> tuple[pd.DataFrame, Floats]:
    """Return these columns of the data or of a population table, with each row's weight."""
    if population is None:
        if weights is not None:
            raise OrdinalisError(
                "weights names a column of the population table, so it needs population too. "
                "The data's counts and survey weights are always respected."
            )
        assert design is not None
        return distinct_table(design.cells.table[list(dict.fromkeys(columns))], design.cells.count)
    if not isinstance(weights, str | None):
        raise OrdinalisError(
            f"{spelt('weights')} must be the name of a column of the population table."
        )
    table = select(population, [*columns, *as_list(weights)])
    weight = _population_weights(table, weights)
    return table[weight > 0], weight[weight > 0]


def _population_weights(table: pd.DataFrame, weights: str | None) -> Floats:
    if not len(table):
        raise DataError("The population table is empty: it has no rows to average over.")
    if weights is None:
        return np.ones(len(table))
    column = table[weights]
    if column.dtype.kind not in "iufb":  # a census writes its counts as 1,234,567
        column = column.astype(str).str.replace(r"(?<=\d),(?=\d{3}(,|\.|$))", "", regex=True)
    weight = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~(np.isfinite(weight) & (weight >= 0))).any():
        raise DataError(
            f"The population's weights must be numbers of 0 or more, but {weights!r} holds "
            f"{str(table[weights][wrong].iloc[0])!r} in row {table.index[wrong][0]}."
        )
    if not weight.any():
        raise DataError(f"Every weight in {weights!r} is 0, so there is nobody to average over.")
    return weight / weight.max()


def _strata_of(table: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, Ints]:
    """Return the labels of each combination of `by` that occurs, and each row's combination."""
    labels = {name: as_labels(table[name]) for name in by}
    for name, column in labels.items():
        if column.isna().any():
            raise DataError(f"{name!r} has missing values. Fill them in, or leave those rows out.")
    keys = [np.zeros(len(table), np.int8), *(column.codes for column in labels.values())]
    stratum, example = group_rows(keys)
    examples = {
        name + "_" * (name in _RESERVED): np.asarray(column[example], object)
        for name, column in labels.items()
    }
    return pd.DataFrame(examples, index=range(len(example))), stratum
