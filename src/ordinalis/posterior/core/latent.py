"""The latent line of a block of rows in every draw, and the answers that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.tables import count_below, run
from ordinalis.model.families.base import Family
from ordinalis.model.families.chances import TILE
from ordinalis.posterior.core.logistic_normal import mean_odds

_LOG_SCALE_STEP = 0.35  # as `Link.quadrature_step`, for the log of the scale
_REACH = 5.0  # standard deviations
_MOST_NODES = 200  # on each side


@dataclass(frozen=True)
class NewGroups:
    """The variation between groups that a `Latent` is to be averaged over."""

    location_sd: Floats  # (rows, padded draws), or (1, padded draws) for all rows
    log_scale_sd: Floats
    cut_shares: Floats | None  # with pooled cuts, the weight of each set; every row uses them all


@dataclass(frozen=True)
class Latent:
    """Rows that share an answer scale. Levels are numbered from 0 within that scale.

    The fields' last axis is padded beyond `samples` for the kernels. Results are not.
    """

    family: Family
    samples: int
    location: Floats  # (rows, padded draws)
    inverse_scale: Floats  # 1 / scale: the same, or (1, padded draws) for all rows
    cuts: Floats  # (sets, cuts, padded draws)
    cut_set: Ints  # (rows,)
    odds: tuple[Floats, Floats] | None = None  # an origin and exp(cuts - origin), as a short cut
    new_groups: NewGroups | None = None

    @property
    def levels(self) -> int:
        return self.cuts.shape[1] + 1

    def probabilities(self) -> Floats:
        """Return (rows, levels, samples)."""
        return self.padded_sums()[..., : self.samples]

    def given_range(self, low: Ints, high: Ints) -> Floats:
        """Return the same, given that each row's answer lies from `low` to `high`."""
        level = np.arange(self.levels)
        within = (low[:, None] <= level) & (level <= high[:, None])
        # The floor spreads evenly a range that the model all but rules out.
        chances = self.probabilities().clip(min=1e-300) * within[:, :, None]
        return chances / chances.sum(axis=1, keepdims=True)

    def expectation(self, score: Floats) -> Floats:
        """Return the mean of a number given to each level, as (rows, samples)."""
        return self.padded_sums(score)[:, 0, : self.samples]

    def padded_sums(self, score: Floats | None = None, weight: Floats | None = None) -> Floats:
        """Return (rows, levels, padded draws): the probabilities.

        With `score` they are summed over the levels, and with `weight` over the rows; that axis
        then has length 1.
        """
        latent, rows = self, len(self.location)
        if score is not None and self.family.ordered:
            latent, score = self._merged(score)
        levels = latent.levels if score is None else 1
        out = np.zeros((rows if weight is None else 1, levels, self.location.shape[1]))
        target = np.arange(rows) * (weight is None)
        weight = np.ones(rows) if weight is None else weight
        if self.new_groups is None:
            latent._add(out, target, weight, score)
            return out
        for some, group, share in latent._quadrature():
            group._add(out, target[some], share * weight[some], score)
        return out

    def log_probability(self, low: ArrayLike, high: ArrayLike) -> Floats:
        """Return log P(low <= y <= high) for each row, as (rows, samples). Exact in the tails."""
        assert self.new_groups is None
        indices = np.column_stack(np.broadcast_arrays(self.cut_set, low, high))
        low, high = indices[:, 1], indices[:, 2]
        if not ((low >= 0) & (low <= high) & (high < self.levels)).all():
            raise IndexError(f"an answer lies outside a scale of {self.levels} levels")
        out = np.zeros(self.location.shape)
        kernel = self.family.range_kernel()
        run(kernel, *self._arguments(self.inverse_scale, self.cuts), indices.astype(np.uint32), out)
        return out[:, : self.samples]

    def level_at(self, share: ArrayLike) -> Ints:
        """Return the lowest level with P(y <= level) >= share, as (rows, samples)."""
        shape, values = (len(self.location), self.samples), np.asarray(share, dtype=float)
        if self.family.ordered and self.new_groups is None:
            with np.errstate(divide="ignore"):
                log_odds = np.log(values / (1 - values)).clip(-700, 700)
            noise = self.family.link.quantile.of(log_odds)
            values = (
                self.location[:, : self.samples] + noise / self.inverse_scale[:, : self.samples]
            )
            edges, edge_set = self.cuts, self.cut_set
        else:
            edges, edge_set = self.padded_sums()[:, :-1].cumsum(axis=1), np.arange(shape[0])
            values = values + np.zeros(shape)
        out = np.empty(shape, dtype=np.int32)
        count_below(edges, edge_set.astype(np.int64), values, out)
        return out

    def simulate(self, rng: np.random.Generator) -> Ints:
        """Return one answer for each row and draw."""
        return self.level_at(rng.random((len(self.location), self.samples)))

    def _arguments(self, inverse_scale: Floats, cuts: Floats) -> tuple[int | Floats, ...]:
        rows, width = self.location.shape
        shape = (width // WIDTH, rows, self.levels - 1)
        return (*shape, self.location, inverse_scale, len(inverse_scale) > 1, cuts)

    def _add(self, out: Floats, target: Ints, weight: Floats, score: Floats | None) -> None:
        run(
            self.family.levels_kernel(self.odds is not None),
            *self._arguments(*self.odds or (self.inverse_scale, self.cuts)),
            np.column_stack([self.cut_set, target]).astype(np.uint32),
            np.ascontiguousarray(weight, dtype=float),
            np.ones(self.levels) if score is None else np.ascontiguousarray(score, dtype=float),
            score is None,
            np.empty((self.levels + 2, TILE, WIDTH)),
            out,
        )

    def _merged(self, score: Floats) -> tuple["Latent", Floats]:
        """Join neighbouring levels of equal score, so that a range costs two cuts at most."""
        kept = np.flatnonzero(np.diff(score))
        if len(kept) == self.levels - 1:
            return self, score
        odds = self.odds and (self.odds[0], self.odds[1].take(kept, axis=1))
        merged = replace(self, cuts=self.cuts.take(kept, axis=1), odds=odds)
        return merged, score[np.append(kept, -1)]

    def only(self, rows: Ints) -> "Latent":
        """Return some of the rows, with no averaging."""
        return replace(
            self,
            location=self.location[rows],
            inverse_scale=_of_rows(self.inverse_scale, rows),
            cut_set=self.cut_set[rows],
            new_groups=None,
        )

    def _quadrature(self) -> Iterator[tuple[Ints, "Latent", float]]:
        """Yield rows, a group that stands for part of their population, and that part's share.

        A row's nodes depend on that row alone, so it predicts the same in any company.
        """
        groups = self.new_groups
        assert groups is not None
        sets = [(self.cut_set, 1.0)]
        if groups.cut_shares is not None:
            sets = [(np.full_like(self.cut_set, k), s) for k, s in enumerate(groups.cut_shares)]
        for rows, nodes, shares in self._normal_nodes(groups.log_scale_sd / _LOG_SCALE_STEP):
            typical, location_sd = self.only(rows), _of_rows(groups.location_sd, rows)
            for z, scale_share in zip(nodes, shares, strict=True):
                inverse_scale = typical.inverse_scale * np.exp(
                    z * _of_rows(groups.log_scale_sd, rows)
                )
                for cut_set, cut_share in sets:
                    own = replace(typical, inverse_scale=inverse_scale, cut_set=cut_set[rows])
                    for some, group, share in own._over_locations(location_sd):
                        yield rows[some], group, scale_share * cut_share * share

    def _over_locations(self, sd: Floats) -> Iterator[tuple[Ints, "Latent", float]]:
        """Yield the same for groups that differ only in their location."""
        if self.family.ordered and self.family.link.is_normal:
            # A normal location only widens the normal noise.
            wider = replace(self, inverse_scale=1 / np.hypot(1 / self.inverse_scale, sd))
            yield np.arange(len(self.location)), wider, 1.0
            return
        step = self.family.link.quadrature_step / self.family.steepness(self.levels)
        for rows, nodes, shares in self._normal_nodes(sd * self.inverse_scale / step):
            typical, own_sd, side = self.only(rows), _of_rows(sd, rows), len(nodes) // 2
            if self.family.has_proportional_odds and 0 < side < _MOST_NODES:
                yield rows, typical._with_mean_odds(nodes[side + 1] * own_sd, shares[side:]), 1.0
                continue
            for z, share in zip(nodes, shares, strict=True):
                yield rows, replace(typical, location=typical.location + z * own_sd), share

    def _with_mean_odds(self, step: Floats, shares: Floats) -> "Latent":
        """Average over locations that lie `step` apart. `shares` run outwards from the middle."""
        rows, growth = len(self.location), 2 * np.cosh(step * self.inverse_scale)
        odds = np.empty((rows, *self.cuts.shape[1:]))
        line = *self._arguments(self.inverse_scale, self.cuts), self.cut_set.astype(np.uint32)
        run(mean_odds, *line, growth, len(growth) > 1, len(shares), shares, odds)
        return replace(self, cut_set=np.arange(rows), odds=(self.location, odds))

    def _normal_nodes(self, per_sd: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Yield rows, with nodes and shares for a standard normal: at least `per_sd` to an sd."""
        most = np.broadcast_to(per_sd.max(axis=1), len(self.location))
        sides = np.ceil(np.fmin(_REACH * np.hypot(1, most), _MOST_NODES)) * (most != 0)
        for side in np.unique(sides):
            nodes = np.arange(-side, side + 1) * (_REACH / max(side, 1))
            weights = np.exp(-0.5 * nodes**2)
            yield np.flatnonzero(sides == side), nodes, weights / weights.sum()


def _of_rows(values: Floats, rows: Ints) -> Floats:
    """Return some rows of an array, whose only row may stand for all."""
    return values if len(values) == 1 else values[rows]
