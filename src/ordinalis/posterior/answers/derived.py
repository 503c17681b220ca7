"""Predictors that were computed from others before the fit, such as a square or a product.

The formula shows them as separate columns, but no row can have one changed without the other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.formula.spreads import sample_rows
from ordinalis.io.values import fold, text_of
from ordinalis.model.design import Design
from ordinalis.posterior.answers.comparisons import ordered_values
from ordinalis.words import listed

_MOST_COLUMNS = 30  # since every pair is tried
_SCREENED_ROWS = 400
_ROUNDING = 0.02  # what a shape may leave of a column, against what a straight line leaves
_SPARE_POINTS = 2  # beyond a shape's coefficients, or it would pass through any column
_FEWEST_STEPPED, _FEWEST_TO_A_SIDE = 20, 3  # values of a number: few can be split by chance
_LEAST_OVERLAP = 10  # answers that two indicators would share by chance


@dataclass(frozen=True)
class _Shape:
    """Terms that go beyond a straight line in the sources."""

    sources: int
    terms: Callable[[Floats, Floats], Sequence[Floats]]  # of the values, and of those standardised


_SHAPES = (
    _Shape(1, lambda x, z: [z[0] ** 2]),
    _Shape(1, lambda x, z: [z[0] ** 2, z[0] ** 3]),
    _Shape(1, lambda x, z: [np.log(x[0])]),
    _Shape(1, lambda x, z: [np.log1p(x[0])]),
    _Shape(1, lambda x, z: [np.sqrt(x[0])]),
    _Shape(2, lambda x, z: [z[0] * z[1]]),
)


@dataclass(frozen=True)
class _Rule:
    sources: tuple[str, ...]
    shape: _Shape
    weights: Floats


@dataclass(frozen=True)
class _Step:
    """A column of two values that says whether a number has reached a threshold."""

    source: str
    threshold: float
    below: Any
    above: Any


class Derived:
    """The columns of a model's data that follow from others, and indicators of one category."""

    def __init__(self, design: Design) -> None:
        self._cells, self._second = design.cells, dict[str, str]()
        self._values: dict[str, Floats] = {}
        numeric = []
        for name in design.spec.predictors:
            labels = ordered_values(design, name)
            if name in design.cells.times or len(self._values) == _MOST_COLUMNS:
                continue
            if labels is None:
                numeric.append(name)
            elif len(labels) == 2:
                self._second[name] = fold(text_of(labels[1]))
            else:
                continue
            self._values[name] = self._numbers(design.cells.table[name])
        self._numeric = numeric
        self._moments = {name: (x.mean(), x.std() or 1.0) for name, x in self._values.items()}
        self._rules: dict[str, _Rule] = {}
        for target, rule in self._candidates():
            used = {source for each in self._rules.values() for source in each.sources}
            if target not in {*used, *self._rules} and self._rules.keys().isdisjoint(rule.sources):
                self._rules[target] = rule
        self._steps = dict(self._found_steps())

    def sources(self, column: str) -> tuple[str, ...]:
        """Return the columns that this one is computed from, if any."""
        return self._rules[column].sources if column in self._rules else ()

    def followers(self, column: str) -> list[str]:
        """Return the columns that are computed from this one."""
        steps = [name for name, step in self._steps.items() if step.source == column]
        return steps + [name for name, rule in self._rules.items() if column in rule.sources]

    def rivals(self, column: str) -> list[str]:
        """Return the other indicators of the category that this one indicates a level of."""
        ones = {
            name: self._values[name] == 1
            for name in self._numeric
            if name not in self._rules and np.isin(self._values[name], (0, 1)).all()
        }
        if (own := ones.pop(column, None)) is None:
            return []
        count = self._cells.count
        share = count @ own / count.sum()
        return [
            name
            for name, other in ones.items()
            if not (own & other).any()
            and not (own | other).all()
            and share * (count @ other) >= _LEAST_OVERLAP
        ]

    def completed(self, rows: pd.DataFrame, column: str) -> pd.DataFrame:
        """Return rows in which `column` has been set, with the other columns that go with it."""
        rivals = self.rivals(column)
        rows = pd.DataFrame({**rows, **dict.fromkeys(rivals, 0.0)}, index=rows.index)
        changed = {column, *rivals}
        for name, step in self._steps.items():
            if step.source == column:
                is_above = self._numbers(rows[column]) > step.threshold
                rows[name] = np.where(is_above, step.above, step.below)
                changed.add(name)
        for name, rule in self._rules.items():
            if changed.isdisjoint(rule.sources):
                continue
            values = np.array([self._numbers(rows[source]) for source in rule.sources])
            found = self._basis(rule.shape, rule.sources, values) @ rule.weights
            is_whole = np.abs(found - found.round()) < 1e-9 * self._moments[name][1]
            rows[name] = np.where(is_whole, found.round(), found)
        return rows

    def notes(self, column: str) -> list[str]:
        """Return what a reader must know of the columns that `completed` sets."""
        notes = []
        if sources := self.sources(column):
            notes.append(
                f"{column} is computed from {listed(sources)}, so it cannot change alone, as it "
                f"does here. Compare {sources[0]} instead."
            )
        if followers := self.followers(column):
            notes.append(f"What is computed from {column} changes with it: {listed(followers)}.")
        if rivals := self.rivals(column):
            notes.append(
                f"{column} never occurs with {listed(rivals)}, so it is compared with having "
                "none of them."
            )
        return notes + list(self._fixed_at_one_value(column))

    def _fixed_at_one_value(self, column: str) -> Iterator[str]:
        """Name a number that varies at only one value of the column, as a dose does by arm."""
        if len(values := np.unique(self._values.get(column, []))) != 2:
            return
        others = (n for n in self._numeric if n != column and n not in self._rules)
        for name, value in product(others, values):
            x, rows = self._values[name], self._values[column] == value
            if rows.sum() > 1 and not np.ptp(x[rows]) and np.mean(x[~rows] != x[rows][0]) > 0.9:
                label = text_of(self._cells.table[column][rows].iloc[0])
                yield (
                    f"{name} is always {x[rows][0]:g} where {column} is {label}, so this is not "
                    f"the whole effect of {column}: it leaves out all that comes through {name}."
                )

    def _found_steps(self) -> Iterator[tuple[str, _Step]]:
        distinct = {name: np.unique(values) for name, values in self._values.items()}
        plain = [name for name in self._values if name not in self._rules]
        pairs = [name for name in plain if len(distinct[name]) == 2]
        numbers = [name for name in plain if len(distinct[name]) >= _FEWEST_STEPPED]
        for name, source in product(pairs, numbers):
            x, own = self._values[source], self._values[name]
            is_above = own == own[x.argmax()]
            low, high = x[~is_above].max(), x[is_above].min()
            sides = (distinct[source] <= low).sum(), (distinct[source] >= high).sum()
            if low < high and min(sides) >= _FEWEST_TO_A_SIDE:
                below, above = self._cells.table[name].iloc[[x.argmin(), x.argmax()]]
                yield name, _Step(source, (low + high) / 2, below, above)

    def _numbers(self, column: pd.Series) -> Floats:
        if (second := self._second.get(str(column.name))) is None:
            return pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        which, labels = pd.factorize(column)
        return np.array([*(fold(text_of(label)) == second for label in labels), np.nan])[which]

    def _basis(self, shape: _Shape, sources: Sequence[str], values: Floats) -> Floats:
        centre, spread = np.array([self._moments[name] for name in sources]).T[..., None]
        standard = (values - centre) / spread
        with np.errstate(all="ignore"):
            beyond = shape.terms(values, standard)
        return np.column_stack([np.ones(values.shape[1]), *standard, *beyond])

    def _candidates(self) -> Iterator[tuple[str, _Rule]]:
        """Yield each rule that holds in every cell: the simplest first, then in formula order."""
        some = sample_rows(np.ones(len(self._cells.count)), _SCREENED_ROWS)[0]
        for shape in _SHAPES:
            for sources in combinations(self._values, shape.sources):
                targets = [name for name in self._numeric if name not in sources]
                for target in self._fitted(shape, sources, targets, some):
                    for weights in self._fitted(shape, sources, [target], slice(None)).values():
                        yield target, _Rule(sources, shape, weights)

    def _fitted(
        self, shape: _Shape, sources: Sequence[str], targets: list[str], rows: Any
    ) -> dict[str, Floats]:
        """Return the weights of each target that has this shape in these rows."""
        values = np.array([self._values[name][rows] for name in sources])
        basis = self._basis(shape, sources, values)
        if not targets or not np.isfinite(basis).all():
            return {}
        wanted = np.column_stack([self._values[name][rows] for name in targets])
        line = basis[:, : 1 + len(sources)]
        weights = np.linalg.lstsq(basis, wanted)[0]
        left = (wanted - basis @ weights).std(axis=0)
        bend = (wanted - line @ np.linalg.lstsq(line, wanted)[0]).std(axis=0)
        # Columns that are straight lines in others are collinear: nothing says which one follows.
        found = np.flatnonzero((left < _ROUNDING * bend) & (bend > 1e-9 * wanted.std(axis=0)))
        if not len(found):
            return {}
        spare = len(pd.DataFrame(values.T).drop_duplicates()) - basis.shape[1]
        return {
            targets[k]: weights[:, k]
            for k in found
            # The product of two indicators has no point to spare, but only two values.
            if spare >= _SPARE_POINTS or (len(sources) > 1 and len(np.unique(wanted[:, k])) == 2)
        }
