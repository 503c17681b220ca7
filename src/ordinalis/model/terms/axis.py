"""The arguments of a curve: the values that it runs along, and the groups that each have one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError, FormulaError
from ordinalis.formula.columns import Column
from ordinalis.formula.expressions import Call, Expression, Name, columns_in
from ordinalis.formula.factors import labelled, positions
from ordinalis.formula.parser import Factor, Interaction, RightHandSide, SpecialCall
from ordinalis.formula.transforms import Table, Transforms, as_numbers
from ordinalis.formula.uses import uses_in
from ordinalis.io.reduction.predictors import Use
from ordinalis.io.reduction.times import time_label
from ordinalis.io.values import listing, text_of
from ordinalis.model.terms.base import Training
from ordinalis.model.terms.knots import distinct_values, place_knots
from ordinalis.model.terms.population import NormalPopulation
from ordinalis.words import counted, quote

OPTIONS = ("k", "by")  # in this order, so that s(x, z) is refused: elsewhere it means a surface
# The sampler treats all the knots of a term as one dense block.
MAX_GROUPS, MAX_KNOTS = 40, 1000
_FEWEST_BY_DEFAULT = 8


class KnotRule(NamedTuple):
    """How many knots a kind of curve takes."""

    least: int
    usual: int  # for one curve
    usual_in_all: int  # for those of all groups together


@dataclass(frozen=True, eq=False)
class Axis:
    term: str
    expression: Expression
    transforms: Transforms
    order: tuple[str, ...]  # the labels that count as 0, 1, ...; empty for numbers
    by: str | None
    groups: tuple[str, ...]  # ("",) without `by`
    knots: Floats
    labels: tuple[str, ...]  # of the knots
    is_exact: bool  # every value in the data is a knot

    @classmethod
    def learn(cls, call: SpecialCall, training: Training, rule: KnotRule) -> "Axis":
        by, groups = _by(call), ("",)
        if by is not None:
            groups = tuple(labelled(training.table[by]).categories.tolist())
        transforms, along = training.transforms, call.argument
        read = transforms.evaluate(call.name, along, training.table, training.count)
        order = tuple(read.categories) if isinstance(read, pd.Categorical) and read.ordered else ()
        axis = cls(call.name, along, transforms, order, by, groups, np.zeros(0), (), True)

        values, count = distinct_values(axis.read(training.table)[0], training.count)
        if len(values) < rule.least:
            remedy = "Write the column alone" if len(values) > 1 else "Remove it from the formula"
            raise DataError(
                f"{call.name} needs at least {rule.least} distinct values, and the data have "
                f"{len(values)}. {remedy}."
            )
        knots = place_knots(values, count, _most_knots(call, rule, len(values), len(groups)))
        labels = tuple(map(text_of, knots.tolist()))
        time = training.times.get(along.column) if isinstance(along, Name) else None
        if order and (knots % 1 == 0).all():
            labels = tuple(order[int(knot)] for knot in knots)
        elif time and len(set(dated := [time_label(k, time) for k in knots])) == len(knots):
            labels = tuple(dated)
        return replace(axis, knots=knots, labels=labels, is_exact=len(knots) == len(values))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(columns_in(self.expression)))

    def read(self, table: Table) -> tuple[Floats, Ints]:
        """Return each row's place along the axis, and its group."""
        x = self.transforms.evaluate(self.term, self.expression, table)
        x = positions(x, self.order, self.term).astype(float) if self.order else as_numbers(x)
        if isinstance(x, pd.Categorical):
            raise DataError(
                f"{self.term} needs numbers or dates, but {self.columns[0]!r} holds "
                f"{listing(x.categories)}. Put any code for no answer in {argument('missing')}; "
                f"for ordered labels, write rw({quote(self.columns[0])}) or "
                f"mo({quote(self.columns[0])})."
            )
        if x.ndim > 1:
            raise DataError(f"{self.term} needs one column, not a polynomial or spline.")
        if self.by is None:
            return x, np.zeros(len(x), dtype=np.int32)
        return x, positions(table[self.by], self.groups, f"{self.by!r} in {self.term}")

    def population(self, training: Training, label: str, unit: float) -> NormalPopulation:
        """Return an sd for each group. An sd of `unit` gives a curve of typical size 1."""
        sds = tuple(
            Column(group or label, self.term, False, False, 0, 1 / unit, 0, unit, unit)
            for group in self.groups
        )
        blocks = tuple((group,) for group in range(len(sds)))
        return NormalPopulation(training.role, self.term, sds, blocks, training.defaults)


def _by(call: SpecialCall) -> str | None:
    return call.options["by"].column if "by" in call.options else None


def given_k(call: SpecialCall, least: int) -> int | None:
    k = call.options.get("k")
    if k is not None and (not isinstance(k, int) or k < least):
        raise FormulaError(f"In {call.name}, k must be a whole number of at least {least}.")
    return k


def _most_knots(call: SpecialCall, rule: KnotRule, values: int, groups: int) -> int:
    if groups > MAX_GROUPS:
        raise DataError(
            f"{call.name} would have a curve for each of {groups:,} values of {_by(call)!r}, past "
            f"the limit of {MAX_GROUPS}. by= takes a few groups; for many, use one curve and "
            f"group slopes, as in (1 + {quote(call.column)} | id)."
        )
    usual = max(min(rule.usual, rule.usual_in_all // groups), _FEWEST_BY_DEFAULT)
    most = given_k(call, rule.least) or usual
    if min(most, values) * groups > MAX_KNOTS:
        raise DataError(
            f"{call.name} would have {counted(groups, 'curve')} of {min(most, values):,} knots, "
            f"past the limit of {MAX_KNOTS:,} in all. Lower k."
        )
    return most


def axis_uses(calls: Sequence[SpecialCall], use: Use) -> Iterator[tuple[str, Use]]:
    """Yield each column that these curves read, and how."""
    seen = set()
    for call in calls:
        if (key := (call.argument, by := _by(call))) in seen:
            raise FormulaError(f"{call.name} repeats another curve in the formula. Keep one.")
        seen.add(key)
        if by in set(columns_in(call.argument)):
            raise FormulaError(f"In {call.name}, by= must name another column.")
        yield from uses_in(call.argument, use)
        if by is not None:
            yield by, "labels"


def main_effects(formula: RightHandSide, calls: Sequence[SpecialCall]) -> Iterator[Interaction]:
    """Yield each `by` whose groups nothing else in the formula can shift, as a factor.

    Every curve sums to zero, so without it all the groups would be held to one mean.
    """
    alone = [{c for f in term for c in columns_in(f.expression)} for term in formula.terms]
    alone += [set(group.columns) for group in formula.groups if () in group.terms]
    alone += [set(call.columns) for call in formula.calls]
    for by in dict.fromkeys(map(_by, calls)):
        if by is not None and {by} not in alone:
            yield (Factor(quote(by), Call("C", (Name(by),))),)
