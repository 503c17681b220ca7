"""All group effects as a triangular factor times standard normals (Bates and others, 2015).

The factor's entries are free of bounds, and the likelihood is even in each of its columns. So an sd
of 0 or a correlation of 1 is an ordinary, smooth maximum.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import IdentifiabilityError
from ordinalis.model.design import Design
from ordinalis.model.tables import Values
from ordinalis.model.terms.group import GroupTerm

_FIRST_SD = 0.7  # like the next, in widths of the latent noise
_NEGLIGIBLE_SD = 1e-4
_COLLINEAR = 1e-12  # the share of a column's length that earlier ones leave


class Effects:
    """The terms of all groupings, side by side. Each group's effects are consecutive."""

    def __init__(self, design: Design) -> None:
        self.groupings = design.encoding.location.groupings
        rows = [design.rows[grouping] for grouping in self.groupings]
        slopes, count = np.hstack([each.slopes for each in rows]), design.cells.count
        self.width = slopes.shape[1]
        # Each block is made orthonormal, so that no predictor's origin or unit matters.
        self.mixing, is_free = np.zeros((2, self.width, self.width))
        self._terms: dict[GroupTerm, slice] = {}
        self._effects: dict[GroupTerm, slice] = {}
        self.blocks: list[tuple[Ints, ...]] = []  # where correlated terms are in the factor
        index, first, self.size = [], 0, 0
        for grouping, own in zip(self.groupings, rows, strict=True):
            terms, size = len(grouping.terms), len(grouping.terms) * len(grouping.levels)
            for block in grouping.population.blocks:
                where = np.ix_(first + np.array(block), first + np.array(block))
                self.mixing[where] = _whitening(grouping, own.slopes[:, block], count)
                is_free[where] = np.tri(len(block))
                self.blocks += [where] * (len(block) > 1)
            span = slice(first, first + terms)
            _require_variation(grouping, own.level, own.slopes @ self.mixing[span, span])
            index.append(self.size + own.level[:, None].astype(np.int64) * terms + np.arange(terms))
            self._terms[grouping] = span
            self._effects[grouping] = slice(self.size, self.size + size)
            first, self.size = first + terms, self.size + size
        self.mixing *= design.encoding.location.defaults.width
        self.index = np.hstack(index)  # (cells, terms): the effects that each cell has
        self.slopes, self.free = slopes @ self.mixing, np.nonzero(is_free)
        self.start = _FIRST_SD * np.eye(self.width)[self.free]

    def factor(self, entries: Floats) -> Floats:
        """Return the (..., terms, terms) factor, given its free entries along the last axis."""
        out = np.zeros((*entries.shape[:-1], self.width, self.width))
        out[..., self.free[0], self.free[1]] = entries
        return out

    def matrix(self, rows: Floats) -> csr_array:
        """Return the (cells, effects) matrix that has these values at `index`."""
        starts = np.arange(len(rows) + 1) * self.width
        return csr_array((rows.ravel(), self.index.ravel(), starts), (len(rows), self.size))

    def align(self, entries: Floats) -> Floats:
        """Turn the terms to the principal axes of their covariance, and return the new entries.

        A triangular factor is all but undetermined if an early term barely varies.
        """
        factor, turn = self.factor(entries), np.eye(self.width)
        for where in self.blocks:
            turn[where], sds, _ = np.linalg.svd(factor[where])
            factor[where] = np.diag(sds)
        self.mixing, self.slopes = self.mixing @ turn, self.slopes @ turn
        return factor[self.free]

    def snapped(self, entries: Floats) -> Floats:
        """Return the entries with 0 for each column of the factor that is all but 0."""
        is_kept = np.linalg.norm(self.factor(entries), axis=0) > _NEGLIGIBLE_SD
        return entries * is_kept[self.free[1]]

    def singular(self, entries: Floats) -> list[GroupTerm]:
        """Return the groupings whose effects vary in fewer ways than they have terms."""
        is_zero = np.abs(self.factor(entries).diagonal()) <= _NEGLIGIBLE_SD
        return [grouping for grouping, own in self._terms.items() if is_zero[own].any()]

    def populations(self, entries: Floats) -> Values:
        """Return the sds and correlations, given a row of entries for each sample.

        The correlations of a term whose sd is 0 are 0.
        """
        roots, values = self.mixing @ self.factor(entries), {}
        for grouping, own in self._terms.items():
            root, population = roots[:, own, own], grouping.population
            sd = np.linalg.norm(root, axis=2, keepdims=True)
            values[population.sd] = sd[..., 0].T
            if population.is_correlated:
                unit = root / np.where(sd > 0, sd, 1)
                cor = np.where(np.eye(sd.shape[1]), 1, (unit @ unit.mT).clip(-1, 1))
                values[population.cor] = np.moveaxis(cor, 0, -1)
        return values

    def by_grouping(self, standard: Floats) -> dict[GroupTerm, Floats]:
        """Return (effects, samples) as (groups, terms, samples) for each grouping."""
        return {
            grouping: standard[own].reshape(len(grouping.levels), len(grouping.terms), -1)
            for grouping, own in self._effects.items()
        }

    def natural(self, entries: Floats, standard: Floats) -> Values:
        """Return the effects as users read them, given (effects, samples) of standard ones."""
        root = self.mixing @ self.factor(entries)
        return {
            grouping.effect: root[self._terms[grouping], self._terms[grouping]] @ own
            for grouping, own in self.by_grouping(standard).items()
        }


def _require_variation(grouping: GroupTerm, level: Ints, slopes: Floats) -> None:
    """Refuse sds and correlations that can trade off without changing any group's covariance."""
    if (terms := slopes.shape[1]) == 1:
        return
    products = [np.bincount(level, a * b) for a in slopes.T for b in slopes.T]
    moments = np.array(products) / np.bincount(level)
    overlap = (moments @ moments.T).reshape((terms,) * 4)
    pairs = [
        pair for b in grouping.population.blocks for pair in combinations_with_replacement(b, 2)
    ]
    i, j = np.array(pairs).T
    gram = overlap[i[:, None], i, j[:, None], j] + overlap[i[:, None], j, j[:, None], i]
    spectrum = np.linalg.eigvalsh(gram)
    if spectrum[0] < _COLLINEAR * spectrum[-1]:
        raise IdentifiabilityError(
            f"Groups: the data cannot tell apart the sds and correlations of {grouping.name!r}. A "
            "slope can vary by group only if its predictor varies within groups: drop it from the "
            "group term."
        )


def _whitening(grouping: GroupTerm, columns: Floats, count: Floats) -> Floats:
    weighted = columns * np.sqrt(count / count.sum())[:, None]
    root = np.asarray(np.linalg.qr(weighted, mode="r"))
    lengths = np.linalg.norm(weighted, axis=0)
    if len(root) < len(lengths) or (np.abs(root.diagonal()) <= _COLLINEAR * lengths).any():
        raise IdentifiabilityError(
            f"Collinear: of the terms that vary by {grouping.name!r}, one is constant or follows "
            "from the others. Drop it from the group term."
        )
    return solve_triangular(root, np.eye(len(root)))
