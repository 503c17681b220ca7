"""The averages that a report leads with, each computed within a bounded amount of work."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.spreads import sample_rows
from ordinalis.io.values import text_of
from ordinalis.model.density.cut_sets import middle_cut
from ordinalis.model.design import Design
from ordinalis.model.tables import Groups
from ordinalis.posterior.answers.derived import Derived
from ordinalis.posterior.answers.populations import Nesting, default_groups
from ordinalis.posterior.answers.strata import Strata
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.cell_tables import distinct_table
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.sums import Sums
from ordinalis.posterior.core.thinning import thinned
from ordinalis.posterior.draws import Draws

_WORK = 1e7  # rows x draws x cuts, for one call
_MOST_ROWS = 6000  # over all the values of one column
_FEWEST_ROWS = 100  # for each value
_MOST_SORTED = 200_000
_FEWEST_DRAWS = 200
_SCREENING_DRAWS = 64


class Model(Protocol):
    """The fitted model, or a freer one of the same data."""

    design: Design
    draws: Draws


class Headlines:
    """Averages over the answers of one stratum, which share a scale.

    `fewest_rows` and `fewest_draws` record the smallest samples that had to stand for the whole.
    """

    def __init__(
        self,
        design: Design,
        draws: Draws,
        strata: Strata,
        stratum: int,
        most_rows: int = _MOST_ROWS,
    ) -> None:
        self.design, self.draws, self.bands = design, draws, strata.bands[stratum]
        own = strata.of_cell == stratum
        self._table, self._count = design.cells.table[own], design.cells.count[own]
        self._low, self._most_rows = design.cells.low[own], most_rows
        self.derived = Derived(design)
        self.fewest_rows: int | None = None
        self.fewest_draws: int | None = None

    def threshold(self) -> int:
        """Return the level from which an answer counts as high.

        That is the upper half of the scale; or the most even split, where the scale is long or
        that half holds under a tenth of the answers or over nine tenths.
        """
        size = len(self.bands.scale.labels)
        below = np.bincount(self._low, self._count, size).cumsum()[:-1] / self._count.sum()
        half = (size + 1) // 2
        if size == len(self.bands.labels) and 0.1 <= below[half - 1] <= 0.9:
            return half
        return int(np.abs(below - 0.5).argmin()) + 1

    def present(self, column: str) -> set[str]:
        """Return the labels of a column that occur among these answers."""
        return set(map(text_of, self._table[column].unique()))

    def shares(self) -> Floats:
        """Return the share of each band of the scale, as (bands, draws)."""
        return np.add.reduceat(
            self._averages(pd.DataFrame(index=[0]), None, self, "fitted")[0], self.bands.starts
        )

    def at(self, column: str, values: Sequence[Any], score: Floats, model: Model) -> Floats:
        """Return (values, draws): the mean of the levels' `score`, with every row at each value."""
        groups = default_groups(self.design, column)
        return self._averages(self._settings(column, values), score, model, groups)[:, 0]

    def rows_at(self, column: str, values: Sequence[Any]) -> list[pd.DataFrame]:
        """Return the distinct predictors of these answers, with `column` at each value."""
        columns = list(self.design.encoding.needed_columns(ignore_groups=True))
        table, nesting = self._table[columns].drop_duplicates(), Nesting(self.design, column)
        return [pd.DataFrame({**table, **nesting.setting(v)}, index=table.index) for v in values]

    def _settings(self, column: str, values: Sequence[Any]) -> pd.DataFrame:
        return pd.DataFrame(map(Nesting(self.design, column).setting, values))

    def extremes(self, column: str, values: Sequence[Any], each: int) -> list[Any]:
        """Return the values that give the highest and lowest mean answers in one common row."""
        if len(values) <= 2 * each:
            return list(values)
        row = self._table.iloc[np.full(len(values), self._count.argmax())].copy()
        for name, own in self._settings(column, values).items():
            row[name] = own.to_numpy()
        draws = max(_SCREENING_DRAWS, int(_WORK / (len(values) * len(self.bands.of_level))))
        cases = Cases.of_table(thinned(self.design, self.draws, draws), row)
        score, means = np.array(self.bands.scale.scores), np.empty(len(values))
        for rows, found in cases.map(lambda _, latent: latent.expectation(score).mean(axis=1)):
            means[rows] = found
        order = np.argsort(means, kind="stable")
        return [values[k] for k in (*order[:each], *order[-each:])]

    def _averages(
        self, settings: pd.DataFrame, score: Floats | None, model: Model, groups: Groups
    ) -> Floats:
        """Return an average for each row of `settings`, which replace the data's columns."""
        needed = self.design.encoding.needed_columns(ignore_groups=groups != "fitted")
        size, kept = len(settings), [name for name in needed if name not in settings]
        table, count = distinct_table(self._table[kept], self._count)
        cuts = len(self.bands.scale.labels) - 1
        if score is not None and self.design.spec.likelihood.ordered:
            cuts = max(1, int(np.count_nonzero(np.diff(score))))
        room = min(self._most_rows, _WORK / (cuts * _FEWEST_DRAWS)) / size
        if len(count) > (most := max(int(room), _FEWEST_ROWS)):
            table, count = self._by_height(table, count, settings, groups)
            self.fewest_rows = min(most, self.fewest_rows or most)
        rows, weight = sample_rows(count, most)
        draws = max(_FEWEST_DRAWS, int(_WORK / (size * len(rows) * cuts)) // 100 * 100)
        if draws < self.draws.total:
            self.fewest_draws = min(draws, self.fewest_draws or draws)

        stacked: pd.DataFrame = table.iloc[np.tile(rows, size)].reset_index(drop=True)
        for column, values in settings.items():
            stacked[column] = np.repeat(values.to_numpy(), len(rows))
        for column in settings.columns[:1]:
            stacked = self.derived.completed(stacked, column)
        cases = Cases.of_table(thinned(model.design, model.draws, draws), stacked, groups)
        parts = np.arange(len(stacked)).reshape(size, -1)
        sums = Sums(cases)
        return np.array([sums.total(part, weight, score) for part in parts])

    def _by_height(
        self, table: pd.DataFrame, count: Floats, settings: pd.DataFrame, groups: Groups
    ) -> tuple[pd.DataFrame, Floats]:
        """Sort rows by how high their answers tend to be.

        An even sample of sorted rows then has an error far below the posterior's own, where a
        random one would have more.
        """
        rows, weight = sample_rows(count, _MOST_SORTED)
        table = table.iloc[rows]
        reference = {column: values[0] for column, values in settings.items()}
        whole = pd.DataFrame({**table, **reference}, index=table.index)
        cases = Cases.of_table(
            thinned(self.design, self.draws, _SCREENING_DRAWS),
            whole,
            "fitted" if groups == "fitted" else "typical",
        )

        def above_middle(_: Ints, latent: Latent) -> Floats:
            middle = latent.cuts[:, middle_cut(latent.levels)][latent.cut_set]
            return ((latent.location - middle) * latent.inverse_scale).mean(axis=1)

        order = np.concatenate([found for _, found in cases.map(above_middle, depth=1)]).argsort()
        return table.iloc[order], weight[order]
