"""Encoded rows under some parameters, worked through in blocks of bounded memory."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal, TypeVar, get_args

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.data.design import Design
from ordinalis.data.encoding import Encoded
from ordinalis.data.levels.scales import Scale
from ordinalis.data.reduction.cells import group_rows
from ordinalis.data.terms.layout import Rows
from ordinalis.density.summands import stored_columns
from ordinalis.errors import OrdinalisError
from ordinalis.kernels.lanes import WIDTH
from ordinalis.kernels.levels import add_products, run, vary_cuts
from ordinalis.posterior.core.blocks import map_blocks
from ordinalis.posterior.core.latent import Latent, NewGroups
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.spec.cuts import PooledCuts, middle_cut

Groups = Literal["fitted", "typical", "population"]
Result = TypeVar("Result")

_BLOCK = 500_000  # doubles in a block's largest array, unless one row needs more


def encoded_cells(design: Design) -> Encoded:
    """Return a design's own cells as encoded rows."""
    return Encoded(design.location, design.scale, design.varying, design.cut_group, {})


def require_groups(groups: Any) -> None:
    if not isinstance(groups, str) or groups not in get_args(Groups):
        raise OrdinalisError(
            f"groups must be one of {', '.join(get_args(Groups))}, not {groups!r}."
        )


class Cases:
    """Rows to answer for. Levels are numbered from 0 within each row's own scale.

    `groups` is "fitted" (a group that is new gets one draw from the population for each sample),
    "typical" (effects 0, and pooled cuts at their mean probabilities) or "population" (averaged
    over new groups).
    """

    def __init__(self, parameters: Parameters, encoded: Encoded, groups: Groups = "fitted") -> None:
        require_groups(groups)
        self.parameters, self.encoded, self.groups = parameters, encoded, groups
        self.encoding, self.size = parameters.encoding, len(encoded.cut_group)
        self._pooled = isinstance(self.encoding.spec.cuts, PooledCuts)
        self._shared = not (self.encoding.cut_groups or self.encoding.varying.columns)
        self._has_scale = bool(self.encoding.scale)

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
        location, scale, fitted = self.encoded.location, self.encoded.scale, self.groups == "fitted"
        groups = [*location.level, *scale.level] if fitted else []
        if fitted or not self._pooled:
            groups.append(self.encoded.cut_group)
        # Sorted by the largest grouping, neighbouring rows read the same effects.
        keys: list[Any] = [np.zeros(self.size, np.int8), *sorted(groups, key=np.max, reverse=True)]
        for rows in (location, scale):
            keys += [*rows.rank, *(column for slopes in rows.slopes for column in slopes.T)]
            keys += stored_columns(rows.fixed)
        return group_rows(keys)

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
        # Without one set of cuts on one latent line, a block needs room for every level anyway.
        is_simple = self._shared and self.encoding.spec.family == "cumulative"
        least = 2 if is_simple else levels
        if self.groups == "population":
            least = 2 * levels  # for averaged cuts too; larger blocks spend their time on new pages
        length = max(1, _BLOCK // (max(depth or levels, least) * self.parameters.width))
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
        number, example = self.distinct
        out = np.zeros((self.size, quantities or len(self.encoding.levels), size))
        for rows, values in self.map(work, example, depth=quantities):
            places = np.arange(quantities) if quantities else self.level_positions(rows)
            out[rows[:, None], places] = values
        repeats = np.flatnonzero(example[number] != np.arange(self.size))
        for part in np.array_split(repeats, 1 + repeats.size * out[0].size // _BLOCK):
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
        parameters, spec = self.parameters, self.encoding.spec
        sharpness = np.ones((1, parameters.width))
        if self._has_scale:
            sharpness = self._linear("scale_", self.encoded.scale, rows)
            np.exp(-sharpness.clip(-300, 300, out=sharpness), out=sharpness)
        cuts, cut_set = self._cuts(rows)
        odds = new_groups = None
        if spec.link == "logit" and spec.family != "adjacent" and not self._has_scale:
            odds = parameters.shared_odds if self._shared else None
        groupings = self.encoding.location.groupings + self.encoding.scale.groupings
        if self.groups == "population" and (groupings or self._pooled):
            new_groups = NewGroups(
                self._spread("", self.encoded.location, rows),
                self._spread("scale_", self.encoded.scale, rows),
                parameters.population_cuts[1] if self._pooled else None,
            )
        location = self._linear("", self.encoded.location, rows)
        kind = spec.family, spec.link, parameters.samples
        return Latent(*kind, location, sharpness, cuts, cut_set, odds, new_groups)

    def _linear(self, prefix: str, encoded: Rows, rows: Ints) -> Floats:
        parameters, layout = self.parameters, self.parameters.encoding.layout(prefix)
        out = np.zeros((len(rows), parameters.width))
        if layout.columns:
            _add_sparse(out, parameters.coef(prefix), encoded.fixed, rows)
        for position, rank in enumerate(encoded.rank):
            _add_groups(out, parameters.monotonic(prefix, position), rank[rows], np.ones(len(rows)))
        for position, grouping in enumerate(layout.groupings if self.groups == "fitted" else ()):
            level, slopes = encoded.level[position][rows], encoded.slopes[position][rows]
            is_new = level >= len(grouping.levels)
            if not is_new.all():
                effects = parameters.effects(prefix, grouping)
                _add_groups(out, effects, level * ~is_new, slopes * ~is_new[:, None])
            if is_new.any():
                labels, own = self.encoded.unseen[grouping.name], np.zeros_like(level)
                new, own[is_new] = np.unique(level[is_new], return_inverse=True)
                names = [labels[number] for number in new - len(grouping.levels)]
                drawn = parameters.new_effects(prefix, position, names)
                _add_groups(out, drawn, own, slopes * is_new[:, None])
        return out

    def _spread(self, prefix: str, encoded: Rows, rows: Ints) -> Floats:
        """Return the sd, between new groups, of the sum of their effects. Rows may share one."""
        if all((slopes[rows] == slopes[rows[0]]).all() for slopes in encoded.slopes):
            rows = rows[:1]
        variance = np.zeros((len(rows), self.parameters.width))
        groupings = self.parameters.encoding.layout(prefix).groupings
        for grouping, slopes in zip(groupings, encoded.slopes, strict=True):
            covariance = self.parameters.covariance(prefix, grouping)
            products = slopes[rows, :, None] * slopes[rows, None, :]
            table = covariance.reshape(-1, self.parameters.samples)
            _add_groups(variance, table, np.zeros_like(rows), products)
        return np.sqrt(variance.clip(min=0))

    def _cuts(self, rows: Ints) -> tuple[Floats, Ints]:
        parameters, encoding, first = self.parameters, self.encoding, np.zeros_like(rows)
        if encoding.varying.columns:
            shared, ordered = parameters.shared_cuts, encoding.spec.family == "cumulative"
            cuts = np.zeros((len(rows), shared.size))
            _add_sparse(cuts, parameters.gap_coef, self.encoded.varying.fixed, rows)
            shape = parameters.width // WIDTH, len(rows), shared.shape[1]
            run(vary_cuts, *shape, middle_cut(len(encoding.levels)), ordered, shared, cuts)
            return cuts.reshape(len(rows), *shared.shape[1:]), np.arange(len(rows))
        if not encoding.cut_groups:
            return parameters.shared_cuts, first
        if self._pooled and self.groups != "fitted":
            typical = self.groups == "typical"
            return parameters.typical_cuts if typical else parameters.population_cuts[0], first
        groups, cut_set = np.unique(self.encoded.cut_group[rows], return_inverse=True)
        known = groups[groups < len(encoding.cut_groups)]
        sets = [parameters.cuts_of(known)] if len(known) else []
        for number in groups[len(known) :] - len(encoding.cut_groups):
            sets.append(parameters.new_cuts(self.encoded.unseen_cut_groups[number])[None])
        return sets[0] if len(sets) == 1 else np.concatenate(sets), cut_set


def _add(
    out: Floats, table: Floats, starts: Ints, stops: Ints, index: Ints, weight: Floats
) -> None:
    # One set of types means one compilation.
    table = np.ascontiguousarray(table).view()
    table.flags.writeable = False
    bounds = starts.astype(np.int64), stops.astype(np.int64)
    add_products(out, table, *bounds, index, weight)


def _add_sparse(out: Floats, table: Floats, matrix: csr_array, rows: Ints) -> None:
    _add(out, table, matrix.indptr[rows], matrix.indptr[rows + 1], matrix.indices, matrix.data)


def _add_groups(out: Floats, table: Floats, group: Ints, weight: Floats) -> None:
    """Add each row's weights times its group's consecutive rows of `table`."""
    terms = weight[0].size
    starts = np.arange(len(group)) * terms
    index = (group[:, None] * terms + np.arange(terms)).astype(np.int32)
    _add(out, table, starts, starts + terms, index.ravel(), weight.ravel())
