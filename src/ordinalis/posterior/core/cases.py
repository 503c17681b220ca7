"""Encoded rows under some parameters, worked through in blocks of bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar, get_args

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import OrdinalisError
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import group_rows
from ordinalis.model.part import Encoded
from ordinalis.model.tables import Groups
from ordinalis.posterior.core.blocks import map_blocks
from ordinalis.posterior.core.latent import Latent, NewGroups
from ordinalis.posterior.core.parameters import Parameters

Result = TypeVar("Result")

BLOCK = 500_000  # doubles in a block's largest array, unless one row needs more


def require_groups(groups: Any) -> None:
    if not isinstance(groups, str) or groups not in get_args(Groups):
        raise OrdinalisError(
            f"groups must be one of {', '.join(get_args(Groups))}, not {groups!r}."
        )


class Cases:
    """Rows to answer for. Levels are numbered from 0 within each row's own scale.

    `groups` says what to do with group effects: see `Groups`.
    """

    def __init__(self, parameters: Parameters, encoded: Encoded, groups: Groups = "fitted") -> None:
        require_groups(groups)
        self.parameters, self.encoded, self.groups = parameters, encoded, groups
        self.encoding, self.size = parameters.encoding, len(encoded.cut_group)

    @classmethod
    def of_table(cls, parameters: Parameters, table: Any, groups: Groups = "fitted") -> "Cases":
        """Encode a table. It needs columns of groups only if `groups` is "fitted"."""
        require_groups(groups)
        encoded = parameters.encoding.encode(table, ignore_groups=groups != "fitted")
        return cls(parameters, encoded, groups)

    def scale_of(self, rows: Ints) -> Scale:
        """Return the answer scale of a block."""
        return self.encoding.scale_of(self.encoded.cut_group[rows[0]])

    def level_positions(self, rows: Ints) -> Ints:
        """Return where the levels of a block lie within those of all scales together."""
        return self.encoding.level_positions(self.encoded.cut_group[rows[0]])

    @cached_property
    def distinct(self) -> tuple[Ints, Ints]:
        """Each row's number among the distinct rows, and one row for each of those."""
        encoding, rows = self.encoding, self.encoded
        keys = [key for term in encoding.terms for key in term.keys(rows[term], self.groups)]
        keys += encoding.cuts.keys(rows[encoding.cuts], self.groups)
        # Sorted by the largest grouping first, neighbouring rows read the same effects.
        keys.sort(key=lambda key: -key.max() if key.dtype.kind == "i" else 0)
        return group_rows([np.zeros(self.size, np.int8), *keys])

    def by_scale(self, rows: Ints) -> list[Ints]:
        """Split rows into those of each answer scale."""
        if len(self.encoding.scales) == 1:
            return [rows] if len(rows) else []
        kind = self._scale_numbers[self.encoded.cut_group[rows]]
        return [rows[kind == number] for number in np.unique(kind)]

    @cached_property
    def _scale_numbers(self) -> Ints:
        numbers: dict[Scale, int] = {}
        return np.array([numbers.setdefault(s, len(numbers)) for s in self.encoding.scales])

    @cached_property
    def _has_few_cut_sets(self) -> bool:
        """Whether all the rows' cuts together fit in a block."""
        keys = list(self.encoding.cuts.keys(self.encoded[self.encoding.cuts], self.groups))
        room = BLOCK // (len(self.encoding.levels) * self.parameters.width)
        return not keys or len(group_rows(keys)[1]) <= room

    def map(
        self,
        work: Callable[[Ints, Latent], Result],
        rows: Ints | None = None,
        *,
        depth: int | None = None,
    ) -> Iterator[tuple[Ints, Result]]:
        """Yield each block of `rows` (by default all) with work(block, its latent line).

        `work` runs on several threads; the blocks and their order do not depend on how many.
        `depth` is how many numbers it keeps for each row and draw: by default, one for each level.
        """
        levels = len(self.encoding.levels)
        # Without a few sets of cuts on one latent line, a block needs room for every level anyway.
        is_simple = self.encoding.spec.likelihood.ordered and self._has_few_cut_sets
        least = 2 if is_simple else levels
        if self.groups == "population":
            least = 2 * levels  # for averaged cuts too; larger blocks spend their time on new pages
        length = max(1, BLOCK // (max(depth or levels, least) * self.parameters.width))
        parts = self.by_scale(np.arange(self.size) if rows is None else rows)
        blocks = [part[i : i + length] for part in parts for i in range(0, len(part), length)]

        return map_blocks(lambda block: (block, work(block, self.latent(block))), blocks)

    def gather(
        self, work: Callable[[Ints, Latent], Floats], size: int, quantities: int | None = None
    ) -> Floats:
        """Return `work` for every row, as (rows, quantities, size), computing repeats once.

        By default the quantities are the levels of all scales together, and a row has 0 at those
        that its own scale lacks.
        """
        return self.collect(self.map(work, self.distinct[1], depth=quantities), size, quantities)

    def collect(
        self, blocks: Iterable[tuple[Ints, Floats]], size: int, quantities: int | None
    ) -> Floats:
        """Return the same, given blocks of the `distinct` rows with their values."""
        number, example = self.distinct
        out = np.zeros((self.size, quantities or len(self.encoding.levels), size))
        for rows, values in blocks:
            places = np.arange(quantities) if quantities else self.level_positions(rows)
            out[rows[:, None], places] = values
        repeats = np.flatnonzero(example[number] != np.arange(self.size))
        for part in np.array_split(repeats, 1 + repeats.size * out[0].size // BLOCK):
            out[part] = out[example[number[part]]]
        return out

    def probabilities(self) -> Floats:
        """Return (rows, levels, samples), all at once."""
        return self.gather(lambda _, latent: latent.probabilities(), self.parameters.samples)

    def log_probabilities(self, low: Ints, high: Ints) -> Floats:
        """Return log P(low <= y <= high) as (rows, samples), all at once."""

        def work(rows: Ints, latent: Latent) -> Floats:
            return latent.log_probability(low[rows], high[rows])

        out = np.empty((self.size, self.parameters.samples))
        for rows, values in self.map(work, depth=1):
            out[rows] = values
        return out

    def total(self, rows: Ints, weight: Floats, score: Floats | None = None) -> Floats:
        """Return the weighted sum of the probabilities of rows that share an answer scale.

        The shape is (levels, samples); or (1, samples) with `score`, a number for each level.
        """
        number, example = self.distinct
        used, which = np.unique(number[rows], return_inverse=True)
        summed = np.bincount(which, weight).astype(float)

        def work(block: Ints, latent: Latent) -> Floats:
            return latent.padded_sums(score, summed[np.searchsorted(used, number[block])])

        blocks = self.map(work, example[used], depth=1)
        _, total = next(blocks)
        for _, part in blocks:
            total += part
        return total[0, :, : self.parameters.samples]

    def latent(self, rows: Ints) -> Latent:
        """Return the location, scale and cuts of a few rows that share an answer scale."""
        parameters, encoding, family = self.parameters, self.encoding, self.encoding.spec.likelihood
        of_rows = parameters, self.encoded, rows
        inverse_scale: Floats = np.ones((1, parameters.width))
        if encoding.scale:
            inverse_scale = encoding.scale.evaluate(*of_rows, self.groups)
            np.exp(-inverse_scale.clip(-300, 300, out=inverse_scale), out=inverse_scale)
        cuts, cut_set = encoding.cuts.evaluate(
            parameters, self.encoded[encoding.cuts], rows, self.groups
        )
        odds = new_groups = None
        if family.predicts_by_odds and not encoding.scale:
            odds = parameters.shared_odds if encoding.cuts.is_shared else None
        if self.groups == "population" and (encoding.groupings or encoding.cuts.has_population):
            new_groups = NewGroups(
                encoding.location.sd_between_groups(*of_rows),
                encoding.scale.sd_between_groups(*of_rows),
                encoding.cuts.population_shares(parameters),
            )
        location = encoding.location.evaluate(*of_rows, self.groups)
        return Latent(
            family, parameters.samples, location, inverse_scale, cuts, cut_set, odds, new_groups
        )
