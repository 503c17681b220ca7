"""A design as the checks see it: which parameters no prior holds, and how the cells divide."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Bools, Ints
from ordinalis.data.design import Design
from ordinalis.data.encoding import as_table
from ordinalis.data.terms.factors import Categories, positions
from ordinalis.data.terms.layout import Layout, Rows
from ordinalis.data.terms.linear import LinearEncoder
from ordinalis.data.terms.transforms import Table
from ordinalis.spec.cuts import SeparateCuts, cut_group, spacing
from ordinalis.spec.priors import Fixed, Flat, Prior


class Finding(NamedTuple):
    """A degeneracy and its mend. If fatal, the posterior is improper or no maximum exists."""

    text: str
    fatal: bool


@dataclass(frozen=True)
class Partition:
    """A division of the cells in which each part has a parameter of its own."""

    name: str
    labels: tuple[str, ...]
    code: Ints
    key: str = ""  # the key of `priors` for those parameters
    flat: bool = False

    def span(self, low: Ints, high: Ints) -> tuple[Ints, Ints]:
        """Return the least of `low` and the greatest of `high` in each part."""
        least = np.full(len(self.labels), np.iinfo(np.int32).max, dtype=np.int64)
        greatest = -least
        np.minimum.at(least, self.code, low.astype(np.int64))
        np.maximum.at(greatest, self.code, high.astype(np.int64))
        return least, greatest

    def where_all(self, holds: Bools) -> Bools:
        """Return the parts that have cells, all of which meet a condition."""
        met = np.bincount(self.code, holds, len(self.labels))
        return (met > 0) & (met == np.bincount(self.code, minlength=len(self.labels)))

    def lies_within(self, other: "Partition") -> bool:
        """Return whether each part falls inside one part of `other`."""
        parent = np.zeros(len(self.labels), dtype=other.code.dtype)
        parent[self.code] = other.code
        return bool((parent[self.code] == other.code).all())

    def named(self, chosen: Bools) -> list[str]:
        return [self.labels[index] for index in np.flatnonzero(chosen)]


@dataclass(frozen=True)
class Side:
    """One linear predictor."""

    prefix: str  # of its variables' names
    encoder: LinearEncoder
    rows: Rows
    estimated: Bools  # for each fixed column, then each monotonic term: not Fixed
    flat: Bools  # the same, for flat priors
    factors: tuple[Partition, ...]  # the fixed terms that are one categorical or 0/1 column
    intercepts: tuple[Partition, ...] = ()  # the groupings whose groups each have a shift

    @property
    def layout(self) -> Layout:
        return self.encoder.layout


@dataclass(frozen=True)
class Subject:
    """The design under examination."""

    design: Design
    maximum_likelihood: bool

    def is_flat(self, prior: Prior) -> bool:
        return not isinstance(prior, Fixed) if self.maximum_likelihood else isinstance(prior, Flat)

    def mend(self, key: str) -> str:
        """Return the last resort: a proper prior on `key`."""
        if self.maximum_likelihood:
            return "use a Bayesian fit, whose priors keep every estimate finite"
        return f"give {key!r} a proper prior, such as the default"

    @cached_property
    def table(self) -> Table:
        return as_table(self.design.cells.table)

    @cached_property
    def location(self) -> Side:
        return self._side("", 0, self.design.location)

    @cached_property
    def scale(self) -> Side:
        return self._side("scale_", 1, self.design.scale)

    @cached_property
    def varying(self) -> Side:
        return self._side("gap_", 2, self.design.varying)

    @property
    def flat_cuts(self) -> bool:
        priors = self.design.priors
        return "cut" in priors and self.is_flat(priors.of("cut"))

    @cached_property
    def everyone(self) -> Partition:
        return Partition("", ("",), np.zeros(len(self.design.cells.count), dtype=np.int32))

    @cached_property
    def cut_groups(self) -> Partition | None:
        """The groups with cuts of their own, separate or pooled."""
        column = cut_group(self.design.spec.cuts)
        if column is None:
            return None
        return Partition(column, self.design.encoding.cut_groups, self.design.cut_group)

    @property
    def cut_sets(self) -> Partition:
        """The cells whose cuts move together. A population ties pooled cuts into one set."""
        is_separate = isinstance(self.design.spec.cuts, SeparateCuts)
        return self.cut_groups if self.cut_groups and is_separate else self.everyone

    @cached_property
    def sizes(self) -> Ints:
        """The number of answer levels of each cut set."""
        sets = range(len(self.cut_sets.labels))
        return np.array([len(self.design.encoding.scale_of(each).labels) for each in sets])

    @cached_property
    def seen(self) -> tuple[Ints, Ints]:
        """For each cut set, the lowest and highest levels that some answer certainly reaches."""
        return self.cut_sets.span(self.design.cells.high, self.design.cells.low)

    def gap_classes(self, levels: int) -> Ints:
        """Return a number for each inner level; levels with equal numbers are equally wide."""
        inner = np.arange(max(levels - 2, 0))
        kind = spacing(self.design.spec.cuts)
        if kind == "symmetric":
            return np.minimum(inner, inner[::-1])
        return np.zeros_like(inner) if kind == "equidistant" else inner

    def has_tail(self, cut_set: int) -> bool:
        """Return whether some cut can run to infinity without lowering the likelihood."""
        lowest, highest = (int(each[cut_set]) for each in self.seen)
        classes = self.gap_classes(self.sizes[cut_set])
        # Only a level with answers on both sides is kept from growing without end.
        return lowest >= highest or set(classes[lowest : highest - 1]) != set(classes)

    @cached_property
    def open_ends(self) -> tuple[Ints, Ints]:
        """For each cut set, the levels that act as its lowest and its highest.

        A cut with answers on one side only is free to leave, unless it is tied to other cuts.
        """
        spec = self.design.spec
        tied = np.full(len(self.sizes), spec.pinned)
        if spacing(spec.cuts) != "free":
            tied = np.array([not self.has_tail(index) for index in range(len(self.sizes))])
        return np.where(tied, 0, self.seen[0]), np.where(tied, self.sizes - 1, self.seen[1])

    def flat_effects(self, side: Side, grouping: int) -> Bools:
        """Return which terms of a grouping have flat priors on their effects."""
        found = side.layout.groupings[grouping]
        priors = self.design.priors.of(f"{side.prefix}effect_{found.name}")
        return np.array([isinstance(p, Flat) for p in priors or [None] * len(found.terms)])

    def _side(self, prefix: str, index: int, rows: Rows) -> Side:
        encoder, key = self.design.encoding.encoders[index], f"{prefix}coef"
        priors = self.design.priors.of(key) if key in self.design.priors else ()
        flat = np.array([self.is_flat(prior) for prior in priors], dtype=bool)
        estimated = np.array([not isinstance(prior, Fixed) for prior in priors], dtype=bool)
        if prefix == "gap_" and len(priors):
            by_gap = (len(encoder.layout.columns), -1)
            flat, estimated = (np.asarray(a.reshape(by_gap).all(1)) for a in (flat, estimated))
        factors = tuple(self._factors(encoder, key, flat, estimated))
        side = Side(prefix, encoder, rows, estimated, flat, factors)
        return replace(side, intercepts=tuple(self._intercepts(side)))

    def _factors(
        self, encoder: LinearEncoder, key: str, flat: Bools, estimated: Bools
    ) -> Iterator[Partition]:
        terms = np.array([column.term for column in encoder.layout.columns])
        for product in encoder.fixed.products:
            if len(product.parts) != 1:
                continue
            coded = encoder.fixed.factors[product.parts[0].factor]
            members = np.flatnonzero(terms == product.term)
            if not coded.indicator or coded.stored(False) > 1 or not estimated[members].all():
                continue
            values = encoder.transforms.evaluate(coded.name, coded.expression, self.table)
            if isinstance(coded, Categories):
                labels, code = coded.levels, positions(values, coded.levels, coded.name)
            else:
                labels, code = ("0", "1"), coded.block(values, False).value.astype(np.int32).ravel()
            yield Partition(product.term, labels, code, key, bool(flat[members].all()))

    def _intercepts(self, side: Side) -> Iterator[Partition]:
        for index, grouping in enumerate(side.layout.groupings):
            # An intercept, or all the levels of a factor as in (0 + f | g), sum to 1 in each row.
            carriers = np.array([term.carries_level for term in grouping.terms])
            if carriers.any():
                key = f"{side.prefix}effect_{grouping.name}"
                flat = bool(self.flat_effects(side, index)[carriers].all())
                yield Partition(grouping.name, grouping.levels, side.rows.level[index], key, flat)
