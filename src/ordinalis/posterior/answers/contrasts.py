"""Differences that setting one column makes, averaged over the data or over a population."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reading.tables import select
from ordinalis.io.values import as_list, listing, text_of
from ordinalis.model.design import Design
from ordinalis.model.tables import Groups
from ordinalis.posterior.answers.comparisons import (
    comparison_name,
    default_values,
    match_label,
    ordered_values,
    quantiles_of,
)
from ordinalis.posterior.answers.derived import Derived
from ordinalis.posterior.answers.populations import (
    Nesting,
    Population,
    by_columns,
    default_groups,
    groups_phrase,
    model_column,
    stratum_labels,
)
from ordinalis.posterior.answers.predictions import ESTIMATES, MAX_DRAWN, labelled_draws
from ordinalis.posterior.answers.questions import PAIRWISE, Question, chance_higher
from ordinalis.posterior.answers.tables import with_notes
from ordinalis.posterior.core.cases import Cases, require_groups
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.wording import counts_down, direction
from ordinalis.words import listed

if TYPE_CHECKING:
    import xarray as xr

MAX_WORK = 2e11  # rows x draws, over all the values that are compared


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
    notes: tuple[str, ...]  # what it averages over, and what it rests on

    def table(self, interval: float) -> pd.DataFrame:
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
        estimates = mean_and_interval(self.values, interval=interval)
        table = pd.DataFrame(estimates[lines], index, list(ESTIMATES))
        return with_notes(table.assign(p_positive=self.p_positive[lines]), self.notes)

    def lines_named(self, chosen: Bools) -> str:
        """Name some lines of the table, given as (comparisons, strata, quantities)."""
        if (chosen | ~self.present).all():
            return "this answer"
        strata = [
            ", ".join(f"{k} = {v}" for k, v in row.items()) for _, row in self.strata.iterrows()
        ]
        quantities = [
            f"level {label}" if self.dimension == "level" else label for label in self.labels
        ]
        parts = []
        for axis, names in enumerate((self.comparisons, strata, quantities)):
            used = np.moveaxis(chosen, axis, 0).any(axis=(1, 2))
            if not used.all():
                parts.append(listed([names[k] for k in np.flatnonzero(used)]))
        return f"the answer for {' at '.join(parts)}" if parts else "part of this answer"

    def draws(self, chains: int) -> "xr.DataArray":
        labels = {"contrast": np.array(self.comparisons, object), **stratum_labels(self.strata)}
        values = self.values[:, 0] if self.strata.columns.empty else self.values
        labels[self.dimension] = np.array(self.labels, object)
        drawn = labelled_draws(values, chains, labels, "difference")
        return drawn.assign_attrs(notes=list(self.notes))


class Comparison:
    """A checked request: set `column` to each value in every row, and compare with `versus`."""

    def __init__(
        self,
        design: Design,
        column: str,
        value: Any,
        versus: Any,
        *,
        by: Any = None,
        population: Any = None,
        weights: str | None = None,
        groups: Groups | None = None,
        **options: Any,
    ) -> None:
        self.design, self.question = design, Question.asked(options, ("mean", *PAIRWISE))
        self.column = model_column(design, column, "compare")
        by = by_columns(design, by, population)
        if groups is None:
            groups = default_groups(design, self.column, [*by, *_groups_in(design, population)])
        _require_distinguished(design, self.column, groups)
        self.groups: Groups = groups
        self.values, self.versus = _compared_values(design, self.column, value, versus)
        for scale in design.encoding.scales if len(set(design.encoding.scales)) == 1 else ():
            self.question.scores(scale)  # refuses a level that the scale lacks
        self.nesting, self.derived = Nesting(design, self.column, by), Derived(design)
        needed = design.encoding.needed_columns(ignore_groups=groups != "fitted")
        others = [name for name in needed if name not in (self.column, *self.nesting.carried)]
        self.population = Population(design, others, by, population, weights)
        named = [self.column, *by, *self.nesting.carried]
        scope = ", ".join(
            filter(None, [self.population.words, groups_phrase(design.encoding, groups, named)])
        )
        self.notes = [f"Averaged over {scope}.", *self.nesting.notes]
        self.notes += self.derived.notes(self.column)
        self.notes += _beyond_data_notes(design, self.column, [*self.values, self.versus])
        self.notes += _same_effect_notes(design, self.column, by, self.derived)
        if self.question.of in PAIRWISE and any(map(counts_down, design.encoding.scales)):
            self.notes.append(f"A > B means {direction(design.encoding.scales, 'an answer')}.")

    @property
    def names(self) -> list[str]:
        """The name of each comparison."""
        return [
            comparison_name(self.design, self.column, value, self.versus) for value in self.values
        ]

    def rows_at(self, value: Any) -> pd.DataFrame:
        """Return the rows to average over, with the column at this value."""
        table = self.population.table
        rows = pd.DataFrame({**table, **self.nesting.setting(value)}, index=table.index)
        return self.derived.completed(rows, self.column)

    def shape(self, samples: int) -> tuple[int, int, int, int]:
        """Return that of the draws, or refuse a request that is too large."""
        encoding, is_pairwise = self.design.encoding, self.question.of in PAIRWISE
        shape = len(self.values), len(self.population.strata), len(self._labels), samples
        _require_size(
            self.column, len(self.population.table), shape, len(encoding.levels) * is_pairwise
        )
        return shape

    @property
    def _labels(self) -> tuple[str, ...]:
        of = self.question.of
        return (PAIRWISE[of],) if of in PAIRWISE else self.question.labels(self.design.encoding)

    def under(self, parameters: Parameters) -> Contrast:
        """Return the differences in each draw, of this model or another of the same columns."""
        shape, question = self.shape(parameters.samples), self.question

        def averages(value: Any) -> Iterator[tuple[Scale, Ints, Floats]]:
            cases = Cases.of_table(parameters, self.rows_at(value), self.groups)
            return self.population.averages(cases, question)

        out, positive, present = np.zeros(shape), np.zeros(shape[:3]), np.zeros(shape[1:3], bool)
        references = list(averages(self.versus))
        for i, value in enumerate(self.values):
            for j, (scale, positions, first) in enumerate(averages(value)):
                if scale.labels != references[j][0].labels:
                    raise DataError(
                        f"{text_of(value)!r} and {text_of(self.versus)!r} have different answer "
                        "scales, so their answers cannot be compared. Use predict to see each."
                    )
                out[i, j, positions], difference = _compare(question, first, references[j][2])
                positive[i, j, positions] = (difference > 0).mean(axis=1)
                present[j, positions] = True
        layout = self.names, self.population.strata, question.dimension, self._labels
        return Contrast(*layout, out, positive, present, tuple(self.notes))


def _compare(question: Question, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return the draws to report, and those whose sign says that the first is the greater."""
    if question.of not in PAIRWISE:
        return first - second, first - second
    higher, lower = chance_higher(first, second)[None], chance_higher(second, first)[None]
    return higher if question.of == "higher" else (1 + higher - lower) / 2, higher - lower


def _beyond_data_notes(design: Design, column: str, values: list[Any]) -> list[str]:
    if ordered_values(design, column) is not None or column in design.cells.times:
        return []
    least, most = quantiles_of(design, column, [0, 1])
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    if not ((numbers < least) | (numbers > most)).any():
        return []
    return [
        f"In the data {column} runs from {least:g} to {most:g}. Beyond that, the answer rests on "
        "the form of the model alone."
    ]


def _same_effect_notes(design: Design, column: str, by: list[str], derived: Derived) -> list[str]:
    """Say if the model could not have shown that the effect differs between the strata."""
    encoding, spec = design.encoding, design.spec
    products = [
        {*column.sources} for predictor in encoding.predictors for column in predictor.coefficients
    ]
    products += [{*derived.sources(name)} for name in derived.followers(column)]
    for grouping in encoding.groupings:
        products += [{*grouping.label_columns, *term.sources} for term in grouping.terms]
    for predictor in encoding.predictors:
        products += [{name, *groups} for name, groups in predictor.curves.items()]
    partners = {name for names in products if column in names for name in names}
    own = [name for name in by if name in (*spec.predictors, *spec.groups)]
    if not own or column not in spec.predictors or not partners.isdisjoint(by):
        return []
    return [
        f"No term lets the effect of {column} depend on {listed(own)}, so these lines cannot show "
        "whether it does. Add their interaction to ask that."
    ]


def _groups_in(design: Design, population: Any) -> list[str]:
    """Return the model's columns of groups that a population table has."""
    found = []
    for name in design.spec.groups if population is not None else ():
        with suppress(DataError):
            found += list(select(population, [name]))
    return found


def _require_distinguished(design: Design, column: str, groups: Groups) -> None:
    require_groups(groups)
    if column not in design.encoding.needed_columns(ignore_groups=groups != "fitted"):
        raise OrdinalisError(
            f'With groups="{groups}" every {column!r} is alike. Leave out groups to compare them.'
        )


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


def _require_size(column: str, rows: int, shape: tuple[int, ...], kept_levels: int) -> None:
    comparisons, strata, quantities, samples = shape
    held = max(comparisons * quantities, kept_levels) * strata * samples
    if held > MAX_DRAWN or (comparisons + 1) * rows * samples > MAX_WORK:
        raise OrdinalisError(
            f"{comparisons:,} comparisons of {quantities:,} quantities in {strata:,} groups, over "
            f"{rows:,} distinct rows, are past the limit. Name the values to compare, as in "
            f'contrast({column!r}, a, versus=b), use a coarser by, or ask for of="mean".'
        )
