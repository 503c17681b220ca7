"""A design as the checks see it: which parameters no prior holds, and how the cells divide."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ordinalis.arrays import Bools, Ints
from ordinalis.model.design import Design
from ordinalis.model.encoding import as_table
from ordinalis.model.findings import Evidence, Partition
from ordinalis.model.terms.group import GroupTerm
from ordinalis.model.terms.predictor import Predictor


@dataclass(frozen=True)
class Side:
    """One linear predictor."""

    predictor: Predictor
    estimated: Bools  # for each coefficient: its prior does not fix it
    flat: Bools  # the same, for flat priors
    factors: tuple[Partition, ...]  # the fixed terms that are one categorical or 0/1 column
    intercepts: tuple[Partition, ...]  # the groupings whose groups each have a shift


@dataclass(frozen=True)
class Audit:
    """The design under examination."""

    design: Design
    maximum_likelihood: bool

    @cached_property
    def evidence(self) -> Evidence:
        design, top = self.design, self.sizes[self.cut_sets.code] - 1
        table = as_table(design.cells.table)
        evidence = Evidence(design.priors, design.cells, table, top, self.maximum_likelihood)
        anchors, location = design.priors.each("cut"), design.encoding.location
        if self.cuts_set_units:
            priors = design.priors.each(location.coef)
            anchors = tuple(priors[j] for j in np.flatnonzero(location.is_intercept))
        return replace(evidence, is_adrift=any(map(evidence.is_flat, anchors)))

    def mend(self, key: str) -> str:
        return self.evidence.mend(key)

    @cached_property
    def location(self) -> Side:
        return self._side(self.design.encoding.location)

    @cached_property
    def scale(self) -> Side:
        return self._side(self.design.encoding.scale)

    @property
    def cuts_set_units(self) -> bool:
        return self.design.spec.cuts.sets_units

    @property
    def flat_cuts(self) -> bool:
        return any(map(self.evidence.is_flat, self.design.priors.each("cut")))

    @cached_property
    def everyone(self) -> Partition:
        return Partition("", ("",), np.zeros(len(self.design.cells.count), dtype=np.int32))

    @cached_property
    def cut_groups(self) -> Partition | None:
        """The groups with cuts of their own, separate or pooled."""
        column = self.design.spec.cuts.group_column
        if column is None:
            return None
        return Partition(column, self.design.encoding.cut_groups, self.design.cut_group)

    @property
    def cut_sets(self) -> Partition:
        """The cells whose cuts move together. A population ties pooled cuts into one set."""
        is_separate = not self.design.encoding.cuts.has_population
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
        return self.design.encoding.cuts.gap_classes(levels)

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
        tied = np.full(len(self.sizes), self.cuts_set_units)
        if self.design.encoding.cuts.has_tied_gaps:
            tied = np.array([not self.has_tail(index) for index in range(len(self.sizes))])
        return np.where(tied, 0, self.seen[0]), np.where(tied, self.sizes - 1, self.seen[1])

    def flat_effects(self, grouping: GroupTerm) -> Bools:
        """Return which terms of a grouping have flat priors on their effects."""
        priors = self.design.priors.each(grouping.effect)
        return np.array([not prior.is_proper for prior in priors] or [False] * len(grouping.terms))

    def _side(self, predictor: Predictor) -> Side:
        priors = self.design.priors.each(predictor.coef)
        flat = np.array([self.evidence.is_flat(prior) for prior in priors], dtype=bool)
        estimated = np.array([not prior.is_known for prior in priors], dtype=bool)
        factors = tuple(
            replace(parts, key=predictor.coef, flat=bool(flat[own].all()))
            for term in predictor.terms
            for parts, own in term.factors(self.evidence.table)
            if estimated[own].all()
        )
        return Side(predictor, estimated, flat, factors, tuple(self._intercepts(predictor)))

    def _intercepts(self, predictor: Predictor) -> Iterator[Partition]:
        for grouping in predictor.groupings:
            # An intercept, or all the levels of a factor as in (0 + f | g), sum to 1 in each row.
            carriers = np.array([term.carries_level for term in grouping.terms])
            if carriers.any():
                flat = bool(self.flat_effects(grouping)[carriers].all())
                code = self.design.rows[grouping].level
                yield Partition(grouping.name, grouping.levels, code, grouping.effect, flat)
