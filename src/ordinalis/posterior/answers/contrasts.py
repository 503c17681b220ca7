"""Differences that setting one column makes, averaged over the data or over a population."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.data.design import Design
from ordinalis.data.levels.scales import Scale
from ordinalis.data.reading.names import find_columns
from ordinalis.data.reading.tables import select
from ordinalis.data.reduction.cells import group_rows
from ordinalis.data.reduction.columns import as_labels
from ordinalis.data.values import as_list, listing, text_of
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.kernels.selection import mean_and_interval
from ordinalis.posterior.answers.comparisons import (
    comparison_name,
    default_values,
    match_label,
    ordered_values,
)
from ordinalis.posterior.answers.predictions import ESTIMATES, MAX_DRAWN, labelled_draws
from ordinalis.posterior.answers.questions import Question, chance_higher
from ordinalis.posterior.core.cases import Cases, Groups, require_groups
from ordinalis.posterior.core.cell_tables import distinct_table
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.spec.cuts import cut_group

if TYPE_CHECKING:
    import xarray as xr

MAX_WORK = 2e11  # rows x draws, over all the values that are compared
_RESERVED = ("chain", "draw", "contrast", "level", "quantity")
_PAIRWISE = {"superiority": "P(A > B) + P(A = B) / 2", "higher": "P(A > B)"}


@dataclass(frozen=True)
class Contrast:
    """The draws of some comparisons, within each stratum, of each quantity."""

    comparisons: list[str]
    strata: pd.DataFrame  # a row for each, with the columns of `by`
    dimension: str
    labels: tuple[str, ...]
    values: Floats  # (comparisons, strata, quantities, samples)
    p_positive: Floats  # (comparisons, strata, quantities)
    present: Bools  # (strata, quantities): False at levels that a stratum's scale lacks

    def table(self) -> pd.DataFrame:
        comparison, stratum, label = np.nonzero(
            np.broadcast_to(self.present, self.values.shape[:3])
        )
        keys = [
            np.array(self.comparisons, object)[comparison],
            *(column.to_numpy()[stratum] for _, column in self.strata.items()),
            np.array(self.labels, object)[label],
        ]
        # Levels in order of appearance keep the index sorted, and the answers in their order.
        codes, levels = zip(*map(pd.factorize, keys), strict=True)
        index = pd.MultiIndex(levels, codes, names=["contrast", *self.strata, self.dimension])
        lines = comparison, stratum, label
        table = pd.DataFrame(mean_and_interval(self.values)[lines], index, list(ESTIMATES))
        return table.assign(p_positive=self.p_positive[lines])

    def draws(self, chains: int) -> "xr.DataArray":
        labels, values = {"contrast": np.array(self.comparisons, object)}, self.values
        if self.strata.columns.empty:
            values = values[:, 0]
        else:
            names = [":".join(row) for row in self.strata.itertuples(index=False)]
            labels[":".join(self.strata)] = np.array(names, object)
        labels[self.dimension] = np.array(self.labels, object)
        return labelled_draws(values, chains, labels, "difference")


def compute_contrast(
    design: Design,
    parameters: Parameters,
    column: str,
    value: Any,
    versus: Any,
    *,
    by: Any = None,
    population: Any = None,
    weights: str | None = None,
    groups: Groups = "fitted",
    **options: Any,
) -> Contrast:
    """Set `column` to each value in every row, average the answers, and compare with `versus`."""
    question = Question.asked(options, ("mean", *_PAIRWISE))
    column = _compared_column(design, column, groups)
    values, versus = _compared_values(design, column, value, versus)
    needed = design.encoding.needed_columns(ignore_groups=groups != "fitted")
    by = list(dict.fromkeys(map(str, as_list(by))))
    if population is None:
        if weights is not None:
            raise OrdinalisError(
                "weights names a column of the population table, so it needs population too. "
                "The counts of the data are always respected."
            )
        by = [_model_column(design, name, "split by") for name in by]
        kept = dict.fromkeys([*(name for name in needed if name != column), *by])
        table, weight = distinct_table(design.cells.table[list(kept)], design.cells.count)
    else:
        if not isinstance(weights, str | None):
            raise OrdinalisError("weights must be the name of a column of the population table.")
        others = [name for name in needed if name != column]
        table = select(population, [*others, *by, *as_list(weights)])
        weight = _population_weights(table, weights)
        table, weight = table[weight > 0], weight[weight > 0]
    strata, stratum = _strata(table, by)
    weight = weight / np.bincount(stratum, weight)[stratum]

    labels = question.labels(design.encoding.levels)
    labels = (_PAIRWISE[question.of],) if question.of in _PAIRWISE else labels
    shape = len(values), len(strata), len(labels), parameters.samples
    kept_levels = len(design.encoding.levels) if question.of in _PAIRWISE else 0
    _require_size(column, len(table), shape, kept_levels)
    members = np.split(np.argsort(stratum, kind="stable"), np.cumsum(np.bincount(stratum))[:-1])

    def averages(setting: Any) -> Iterator[tuple[Scale, Ints, Floats]]:
        changed = pd.DataFrame({**table, column: setting}, index=table.index)
        cases = Cases.of_table(parameters, changed, groups)
        return (_average(cases, question, rows, weight[rows]) for rows in members)

    out, positive, present = np.zeros(shape), np.zeros(shape[:3]), np.zeros(shape[1:3], bool)
    references = list(averages(versus))
    for i, setting in enumerate(values):
        for j, (scale, positions, first) in enumerate(averages(setting)):
            if scale.labels != references[j][0].labels:
                raise DataError(
                    f"{text_of(setting)!r} and {text_of(versus)!r} have different answer scales, "
                    "so their answers cannot be compared. Use predict to see each."
                )
            out[i, j, positions], difference = _compare(question, first, references[j][2])
            positive[i, j, positions] = (difference > 0).mean(axis=1)
            present[j, positions] = True
    names = [comparison_name(column, setting, versus) for setting in values]
    return Contrast(names, strata, question.dimension, labels, out, positive, present)


def _average(
    cases: Cases, question: Question, rows: Ints, weight: Floats
) -> tuple[Scale, Ints, Floats]:
    """Return the rows' scale, where their quantities lie among all, and those quantities."""
    if len(cases.by_scale(rows)) > 1:
        group = cut_group(cases.encoding.spec.cuts)
        raise DataError(
            f"Answers on different scales cannot be averaged together. Add by={group!r}."
        )
    scale = cases.scale_of(rows)
    scores = question.scores(scale)
    if len(scores) == 1:
        return scale, np.arange(1), cases.total(rows, weight, scores[0])
    shares = cases.total(rows, weight)
    if question.of in _PAIRWISE:
        return scale, np.arange(1), shares
    values = question.of_shares(shares, scale)
    positions = cases.level_positions(rows) if question.by_level else np.arange(len(values))
    return scale, positions, values


def _compare(question: Question, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return the draws to report, and those whose sign says that the first is the greater."""
    if question.of not in _PAIRWISE:
        return first - second, first - second
    higher, lower = chance_higher(first, second)[None], chance_higher(second, first)[None]
    return higher if question.of == "higher" else (1 + higher - lower) / 2, higher - lower


def _model_column(design: Design, name: Any, verb: str) -> str:
    columns = design.encoding.needed_columns()
    try:
        return columns[find_columns(columns, [name])[0]]
    except DataError:
        remedy = f"Its columns are {listing(columns)}." if columns else "It has no predictors."
        raise DataError(f"The model has no column {name!r} to {verb}. {remedy}") from None


def _compared_column(design: Design, column: Any, groups: Groups) -> str:
    require_groups(groups)
    name = _model_column(design, column, "compare")
    if name not in design.encoding.needed_columns(ignore_groups=groups != "fitted"):
        raise OrdinalisError(
            f'With groups="{groups}" every {name!r} is alike. Leave out groups to compare them.'
        )
    return name


def _compared_values(design: Design, column: str, value: Any, versus: Any) -> tuple[list[Any], Any]:
    values, given = as_list(value), as_list(versus)
    if len(given) > 1 or not all(map(pd.api.types.is_scalar, values + given)):
        raise OrdinalisError(f"Give one value of {column!r} or a list, and one value in versus.")
    usual, reference = default_values(design, column)
    if (labels := ordered_values(design, column)) is not None:
        values, given = ([_known(column, v, labels) for v in each] for each in (values, given))
        if not given and len(labels) == 2 and values == labels[:1]:
            given = labels[1:]
        usual = [label for label in labels if [label] != (given or [reference])]
    values, reference = list(dict.fromkeys(values or usual)), [*given, reference][0]
    if values in ([], [reference]):
        raise OrdinalisError(
            f"There is nothing to compare with {text_of(reference)!r}. Name two values, as in "
            f"contrast({column!r}, a, versus=b)."
        )
    return values, reference


def _known(column: str, value: Any, labels: list[str]) -> str:
    """Return a value's label. A misspelt group must not pass for a new one."""
    if (label := match_label(value, labels)) is None:
        raise DataError(
            f"{column} has no level {text_of(value)!r}: the model knows only {listing(labels)}."
        )
    return label


def _population_weights(table: pd.DataFrame, weights: str | None) -> Floats:
    if not len(table):
        raise DataError("The population table is empty: it has no rows to average over.")
    if weights is None:
        return np.ones(len(table))
    weight = pd.to_numeric(table[weights], errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~(np.isfinite(weight) & (weight >= 0))).any():
        raise DataError(
            f"The population's weights must be numbers of 0 or more, but {weights!r} holds "
            f"{str(table[weights][wrong].iloc[0])!r} in row {table.index[wrong][0]}."
        )
    if not weight.any():
        raise DataError(f"Every weight in {weights!r} is 0, so there is nobody to average over.")
    return weight / weight.max()


def _strata(table: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, Ints]:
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


def _require_size(column: str, rows: int, shape: tuple[int, ...], kept_levels: int) -> None:
    comparisons, strata, quantities, samples = shape
    held = max(comparisons * quantities, kept_levels) * strata * samples
    if held > MAX_DRAWN or (comparisons + 1) * rows * samples > MAX_WORK:
        raise OrdinalisError(
            f"{comparisons:,} comparisons of {quantities:,} quantities in {strata:,} groups, over "
            f"{rows:,} distinct rows, are past the limit. Name the values to compare, as in "
            f'contrast({column!r}, a, versus=b), use a coarser by, or ask for of="mean".'
        )
