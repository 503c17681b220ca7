"""Fixed and monotonic effects, in coordinates that no predictor's units or origin affect."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.data.design import Design
from ordinalis.data.means import column_means, judged_at_mean, level_columns, rows_of
from ordinalis.density.scalars import add_priors, is_unbounded, prior_width, supported
from ordinalis.density.simplex import sparse_log_simplex
from ordinalis.density.summands import Summands, distinct_pairs, distinct_rows
from ordinalis.density.target import FEW_LEVELS, Builder, coordinates_of, in_order
from ordinalis.kernels.functions import exp
from ordinalis.kernels.graph import ZERO, Constant, Node, concatenate, total
from ordinalis.kernels.linear import Linear, cumsum, matmul

_INFORMATION = 0.3  # that one answer carries about its location, roughly


@dataclass(frozen=True)
class FixedMeans:
    """Means over the answers."""

    whole: Node = ZERO  # of X @ coef
    removed: Node = ZERO  # the share of that which centring has taken out of the summands
    left: Node = ZERO  # the rest


class FixedEffects:
    """Adds the fixed part of one linear predictor to a builder and to its summands."""

    def __init__(self, builder: Builder, design: Design, prefix: str) -> None:
        self.builder, self.prefix, self.known = builder, prefix, design.priors
        self.layout, self.rows = design.encoding.layout(prefix), rows_of(design, prefix)
        self.count, self.priors = design.cells.count, design.priors.of(f"{prefix}coef")
        columns, extra = self.layout.columns, np.zeros(len(self.layout.monotonic), dtype=bool)
        self.free = is_unbounded(self.priors)
        self.is_level = np.r_[level_columns(design, prefix), extra]
        self.is_judged_at_mean = np.r_[judged_at_mean(design, prefix), extra]
        self.is_indicator = np.array([*(c.indicator for c in columns), *extra], dtype=bool)
        self.mean = column_means(design, prefix)
        self.unit = np.array([c.typical_effect for c in columns] + [1.0] * len(extra))
        self.matrix = self.rows.fixed.tocsc()

    def add_to(self, summands: Summands, *, centre: bool, log_stretch: Node) -> FixedMeans:
        """Add the coefficients. With `centre`, columns lose their mean and the cuts make it up."""
        if not self.priors:
            return FixedMeans()
        # Pinned cuts cannot move, so there the columns that carry the level make up the mean.
        absorbed = bool(self.is_level.any() and self.free[self.is_level].all())
        self.centred = (centre or absorbed) & ~self.is_level
        positions = range(len(self.layout.columns))
        terms = [np.array(list(run)) for _, run in groupby(positions, self._term_of)]
        wide = [term for term in terms if self._is_wide(term)]
        for term in wide:
            self.centred[term] = False
        narrow = [term for term in terms if not any(term is other for other in wide)]

        sampled = self._sampled(wide, log_stretch)
        coef = self._add_narrow(summands, sampled, narrow)
        for term in wide:
            self._add_wide(summands, sampled[term], term)
        monotonic = self._add_monotonic(summands, coef[len(self.mean) :])

        def mean_of(chosen: Bools) -> Node:
            weights = np.r_[self.mean, np.zeros(len(monotonic))] * chosen
            parts = [coef.dot(weights)] if weights.any() else []
            parts += [
                m for m, kept in zip(monotonic, chosen[len(self.mean) :], strict=True) if kept
            ]
            return total(parts) if parts else ZERO

        removed, left = mean_of(self.centred), mean_of(~self.centred)
        natural = coef
        if absorbed and removed is not ZERO:
            natural, removed = coef - removed * self.is_level.astype(float), ZERO
        self.builder.reported[f"{self.prefix}coef"] = natural
        judged = natural
        if self.is_level.any() and (others := mean_of(~self.is_level)) is not ZERO:
            judged = natural + others * self.is_judged_at_mean.astype(float)
        add_priors(self.builder, self.priors, judged)
        return FixedMeans(removed + left, removed, left)

    def _term_of(self, position: int) -> str:
        return self.layout.columns[position].term

    def _is_wide(self, term: Ints) -> bool:
        """Return whether a term is a factor with many levels, or a slope for each of them."""
        if len(term) <= FEW_LEVELS:
            return False
        return bool(np.bincount(self.matrix[:, term].indices).max() == 1)

    def _sampled(self, wide: list[Ints], log_stretch: Node) -> Node:
        """Return a value for each coefficient, before numeric columns are decorrelated."""
        free, limited = np.flatnonzero(self.free), np.flatnonzero(~self.free)
        start = np.zeros(len(self.priors))
        for position in np.flatnonzero(self.is_level):
            start[position] = getattr(self.priors[position], "mean", 0.0)
        if isinstance(log_stretch, Constant):
            start /= np.exp(log_stretch.storage[0, 0])
        claimed = self.builder.claim(start[free])
        values: Node = claimed
        unit = np.ones(len(self.priors))
        for term in wide:
            unit[term] = self.unit[term]
            index = coordinates_of(claimed)[np.searchsorted(free, term[self.free[term]])]
            factors = sorted(self._term_of(term[0]).split(":"), key=self._is_factor)[-1:]
            self.builder.by_level(("fixed", *factors), index[None])
        if (unit != 1).any():
            values = values * unit[free]
        if log_stretch is not ZERO:
            values = values * exp(log_stretch)
            self.builder.add(log_stretch * len(free))
        pieces = [(free, values)]
        if len(limited):
            priors = [self.priors[i] for i in limited]
            pieces.append((limited, supported(self.builder, priors, 0.5 * self.unit[limited])))
        return in_order(pieces)

    def _is_factor(self, name: str) -> bool:
        return any(c.indicator and c.term == name for c in self.layout.columns)

    def _add_wide(self, summands: Summands, coef: Node, term: Ints) -> None:
        entries = self.matrix[:, term].tocoo()
        index, value = np.full(len(self.count), len(term)), np.zeros(len(self.count))
        index[entries.row], value[entries.row] = entries.col, entries.data
        table = coef if entries.nnz == len(index) else concatenate([coef, 0.0])
        if (entries.data == 1).all():
            summands.lookups.append((table, index))
        else:
            summands.slopes.append((table, index, value))

    def _columns(self, positions: Ints, cells: Ints | None = None) -> Floats:
        block = self.matrix[:, positions]
        values = (block if cells is None else block.tocsr()[cells]).toarray()
        return values - self.mean[positions] * self.centred[positions]

    def _add_narrow(self, summands: Summands, sampled: Node, terms: list[Ints]) -> Node:
        """Add the terms with few columns, and return the coefficients that `sampled` stands for."""
        mixed = [t[self.free[t]] for t in terms if not self.is_indicator[t[0]]]
        numeric = np.concatenate([np.zeros(0, np.intp), *mixed])
        plain = [t if self.is_indicator[t[0]] else t[~self.free[t]] for t in terms]
        plain = [term for term in plain if len(term)]
        tables = [_Table(distinct_rows(self.matrix[:, term]), [term]) for term in plain]
        coef = sampled
        whitened: Floats = np.zeros((len(self.count), 0))
        if len(numeric):
            indicators = [t[self.free[t]] for t in plain]
            positions = np.concatenate([*indicators, numeric])
            whitened, to_coef = self._decorrelate(positions[: -len(numeric)], numeric)
            row, column = np.repeat(positions, len(numeric)), np.tile(numeric, len(positions))
            kept = np.ones(sampled.size)
            kept[numeric] = 0
            entries = [(sampled, row, column, to_coef.ravel())]
            coef = Linear(sampled.size, entries=entries, base=sampled * kept)
            tables.append(_Table(distinct_rows(self.matrix[:, positions]), [numeric]))

        for table in _joined(tables):
            positions = np.concatenate(table.terms)
            index, example = table.patterns
            cells = example if table.is_worthwhile else None
            blocks = [
                whitened[example if table.is_worthwhile else slice(None)]
                if term is numeric
                else self._columns(term, cells)
                for term in table.terms
            ]
            if table.is_worthwhile:
                summands.lookups.append((matmul(np.hstack(blocks), sampled[positions]), index))
            else:
                summands.dense.append((sampled[positions], np.hstack(blocks)))
        return coef

    def _decorrelate(self, indicators: Ints, numeric: Ints) -> tuple[Floats, Floats]:
        """Return numeric columns made orthogonal to the indicators and each other, prior included.

        The second matrix maps their weights to the changes in the indicators' coefficients, then to
        the numeric coefficients.
        """
        weight = self.count / self.count.sum()
        strength = 1 / prior_width(self.priors) / np.sqrt(_INFORMATION * self.count.sum())
        strength = np.hypot(strength * ~self.is_level, 1e-7 / self.unit)
        columns = self._columns(numeric)
        sparse = self.matrix[:, indicators]
        mean = self.mean[indicators] * self.centred[indicators]
        gram = (sparse.T @ (sparse * weight[:, None])).toarray() + np.diag(
            strength[indicators] ** 2
        )
        shares = weight @ sparse
        gram += np.outer(mean, mean) - np.outer(mean, shares) - np.outer(shares, mean)
        cross = sparse.T @ (columns * weight[:, None]) - np.outer(mean, weight @ columns)
        slopes = np.linalg.solve(gram, cross)
        columns -= sparse @ slopes - mean @ slopes
        priors = [slopes * strength[indicators, None], np.diag(strength[numeric])]
        stacked = np.vstack([columns * np.sqrt(weight)[:, None], *priors]) * self.unit[numeric]
        to_coef = np.linalg.inv(np.linalg.qr(stacked, mode="r")) * self.unit[numeric, None]
        return columns @ to_coef, np.vstack([-slopes @ to_coef, to_coef])

    def _add_monotonic(self, summands: Summands, coef: Node) -> list[Node]:
        """Add each ordered predictor, and return its mean effect."""
        means = []
        for position, term in enumerate(self.layout.monotonic):
            name = f"{self.prefix}steps_{term.column}"
            alpha = self.known.alpha(name, len(term.levels) - 1)
            steps = self.builder.reported[name] = exp(sparse_log_simplex(self.builder, alpha))
            effects = concatenate([0.0, cumsum(steps)]) * coef[position]
            means.append(effects.dot(np.array(term.shares)))
            table = effects - means[-1] if self.centred[len(self.mean) + position] else effects
            summands.lookups.append((table, self.rows.rank[position]))
        return means


@dataclass(frozen=True)
class _Table:
    """Terms whose sum is computed once for each distinct row, and then looked up."""

    patterns: tuple[Ints, Ints]
    terms: list[Any]

    @property
    def is_worthwhile(self) -> bool:
        cells, distinct = map(len, self.patterns)
        columns = sum(map(len, self.terms))
        return distinct * columns <= cells or 2 * distinct <= cells


def _joined(tables: list[_Table]) -> list[_Table]:
    """Join neighbouring tables while that saves work, and all those that are not worthwhile."""
    joined: list[_Table] = []
    for table in sorted(tables, key=lambda table: not table.is_worthwhile):
        if joined:
            last = joined[-1]
            both = _Table(
                distinct_pairs(last.patterns[0], table.patterns[0]), last.terms + table.terms
            )
            cells, distinct = map(len, both.patterns)
            if not last.is_worthwhile or distinct * sum(map(len, both.terms)) <= 2 * cells:
                joined[-1] = both
                continue
        joined.append(table)
    return joined
