"""Chances and mean scores of many rows: from a grid where that pays, and otherwise row by row."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import group_rows
from ordinalis.posterior.core.blocks import map_blocks
from ordinalis.posterior.core.cases import BLOCK, Cases
from ordinalis.posterior.core.grid import Grid, interpolated
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters

Result = TypeVar("Result")

# Work is counted in cuts of a plain logit, each of which takes about a nanosecond in one draw.
_OTHER_LINK, _NEW_GROUPS = 4, 10  # how many times more each costs
_LEAST_ROW_WORK = 8  # interpolation costs about half of this
_LEAST_WORK = 3e7  # of all rows in all draws: anything quicker stays exact
_FEWEST_ROWS = 150
_SCREENING_DRAWS = 32
_LARGEST_TABLE = 30_000_000  # values at nodes


class Sums:
    """Sums over the levels of some cases, and over their rows."""

    def __init__(self, cases: Cases) -> None:
        self.cases, self.parameters = cases, cases.parameters

    def total(self, rows: Ints, weight: Floats, score: Floats | None = None) -> Floats:
        """Return `Cases.total`."""
        number, example = self.cases.distinct
        used, which = np.unique(number[rows], return_inverse=True)
        summed, total = np.bincount(which, weight).astype(float), np.zeros(1)
        is_exact = np.ones(len(used), bool)

        def places(block: Ints) -> Ints:
            return np.searchsorted(used, number[block])

        def spread(grid: Grid, block: Ints, position: Floats) -> tuple[slice, Floats]:
            return grid.spread(position, summed[places(block)])

        for grid, members in self._grids(example[used], [] if score is None else [score]):
            at_nodes = np.zeros((grid.size, self.parameters.width))
            for block, (run, weights) in self._on(grid, members, spread, 1):
                at_nodes[run] += weights
                is_exact[places(block)] = False
            total = total + grid.total(at_nodes, score)[:, : self.parameters.samples]
        if is_exact.any():
            total = total + self.cases.total(example[used[is_exact]], summed[is_exact], score)
        return total

    def by_row(
        self, rows: Ints, scores: list[Floats], reduce: Callable[[Floats], Floats]
    ) -> Iterator[tuple[Ints, Floats]]:
        """Yield blocks of rows on one scale, each with `reduce` of (rows, quantities, draws).

        The quantities are the mean of each score or, with none, the levels. Draws are padded.
        """
        quantities, done = len(scores) or len(self.cases.scale_of(rows).labels), [rows[:0]]
        for grid, members in self._grids(rows, scores):
            if grid.size * quantities * self.parameters.width > _LARGEST_TABLE:
                continue
            table = grid.table(scores)

            def read(_: Grid, __: Ints, position: Floats, table: Floats = table) -> Floats:
                return reduce(interpolated(position, table, scores))

            for block, values in self._on(grid, members, read, quantities):
                done.append(block)
                yield block, values

        def work(_: Ints, latent: Latent) -> Floats:
            sums = [latent.padded_sums(score) for score in scores]
            return reduce(np.concatenate(sums, axis=1) if sums else latent.padded_sums())

        yield from self.cases.map(
            work, rows[~np.isin(rows, np.concatenate(done))], depth=quantities
        )

    def _on(
        self, grid: Grid, rows: Ints, work: Callable[[Grid, Ints, Floats], Result], depth: int
    ) -> Iterator[tuple[Ints, Result]]:
        """Yield blocks of those rows that stay within the grid, with `work` of their positions."""

        def on_block(block: Ints) -> list[tuple[Ints, Result]]:
            position, inside = grid.positions(self._locations(self.parameters, block))
            return [(block[inside], work(grid, block[inside], position))] if inside.any() else []

        length = max(1, BLOCK // (depth * self.parameters.width))
        blocks = [rows[start : start + length] for start in range(0, len(rows), length)]
        return (found for each in map_blocks(on_block, blocks) for found in each)

    def _locations(self, parameters: Parameters, rows: Ints) -> Floats:
        cases = self.cases
        return cases.encoding.location.evaluate(parameters, cases.encoded, rows, cases.groups)

    def _grids(self, rows: Ints, scores: list[Floats]) -> Iterator[tuple[Grid, Ints]]:
        """Yield a grid for each large set of rows that differ only in location, with its rows."""
        if len(rows) < _FEWEST_ROWS:
            return
        work = self._row_work(self.cases.latent(rows[:1]), scores)
        if work < _LEAST_ROW_WORK or work * len(rows) * self.parameters.samples < _LEAST_WORK:
            return
        kind, (few, kept) = self._kinds[rows], self._screening
        for large in np.flatnonzero(np.bincount(kind) >= _FEWEST_ROWS):
            members = rows[kind == large]
            example, locations = self.cases.latent(members[:1]), self._locations(few, members)
            grid, order = Grid.spanning(example, locations, kept)
            if grid is not None:
                yield grid, members[order]

    def _row_work(self, example: Latent, scores: list[Floats]) -> int:
        cuts = (example.levels - 1) * max(1, len(scores))
        if scores and example.family.ordered:
            cuts = int(np.count_nonzero(np.diff(scores)))
        return (
            cuts * (1 if example.odds else _OTHER_LINK) * (_NEW_GROUPS if example.new_groups else 1)
        )

    @cached_property
    def _kinds(self) -> Ints:
        """A number for each row, shared by those with the same cuts, scale and new groups."""
        encoding, rows, groups = self.cases.encoding, self.cases.encoded, self.cases.groups
        terms = [*encoding.scale.terms, *(encoding.location.groupings * (groups == "population"))]
        keys = [key for term in terms for key in term.keys(rows[term], groups)]
        keys += encoding.cuts.keys(rows[encoding.cuts], groups)
        return group_rows([np.zeros(self.cases.size, np.int8), *keys])[0]

    @cached_property
    def _screening(self) -> tuple[Parameters, Ints]:
        """The parameters in a few draws, and which those are."""
        whole, count = self.parameters, min(_SCREENING_DRAWS, self.parameters.samples)
        kept = np.arange(count) * whole.samples // count
        names = [name for name in whole.encoding.parameters if name in whole.values]
        values = {name: whole.values[name][..., kept] for name in names}
        return Parameters(whole.encoding, values, whole.seed), kept
