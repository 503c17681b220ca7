"""`versus(a, b)`: the quality of the item in column a, less that of the item in column b.

Qualities are pooled, and sum to zero, since only their differences mean anything. With `within=g`
each item has a further quality in each group. With `matchups=True` each two items have an effect of
their own, which changes sign when they swap places.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import Node
from ordinalis.engine.linear import Linear, placed, sum_into
from ordinalis.errors import DataError, FormulaError
from ordinalis.formula.columns import Column
from ordinalis.formula.expressions import Special
from ordinalis.formula.factors import labelled
from ordinalis.formula.group_labels import find_groups, group_labels
from ordinalis.formula.parser import RightHandSide, SpecialCall
from ordinalis.formula.transforms import Table
from ordinalis.io.reduction.predictors import Use
from ordinalis.io.reduction.spellings import spelt_as_known
from ordinalis.io.values import listing
from ordinalis.model.density.target import FEW_LEVELS
from ordinalis.model.findings import Evidence, Finding
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Parameter, Priors
from ordinalis.model.tables import Groups, Tables, Values, add_groups
from ordinalis.model.terms.base import (
    TERMS,
    Assembly,
    Contribution,
    SampledCoefficients,
    Term,
    Training,
)
from ordinalis.model.terms.population import NormalPopulation
from ordinalis.model.variables import Variable
from ordinalis.words import abridged

_INTERCEPT = Column("Intercept", "Intercept", True, True, 1.0, 0.0, 1.0)
_MOST_SETS = 4  # named in one message


@dataclass(frozen=True)
class VersusRows:
    """The effects that each row adds or subtracts. New ones are numbered on from the known."""

    level: Ints  # (effects in a row, rows)
    sign: Floats  # the same
    unseen: tuple[str, ...] = ()  # the labels of the new ones


@TERMS.register
@dataclass(frozen=True, eq=False)
class VersusTerm(Term[VersusRows]):
    """Its `name` is "a_vs_b", "a_vs_b:prompt" or "a_vs_b_matchup"."""

    call: SpecialCall
    items: tuple[str, ...]
    levels: tuple[str, ...]  # of its effects
    sets: Ints | None  # of each level, in order. Effects sum to zero in each; matchups' do not.
    population: NormalPopulation

    special = Special(
        "versus",
        ("against", "within", "matchups"),
        takes_expression=False,
        column_options=("against", "within"),
    )
    noun = "comparisons"

    @classmethod
    def uses(cls, formula: RightHandSide) -> Iterator[tuple[str, Use]]:
        for call in formula.calls_of("versus"):
            within, matchups = "within" in call.options, call.options.get("matchups")
            if (
                "against" not in call.options
                or len(call.columns) < 2 + within
                or (within and matchups)
            ):
                raise FormulaError(
                    f"{call.name} needs two different columns of items, as in versus(home, away), "
                    "and then at most one of within=another_column and matchups=True."
                )
            yield from ((column, "labels") for column in call.columns)

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["VersusTerm", VersusRows]]:
        for call in training.formula.calls_of("versus"):
            if training.role.is_log:
                raise FormulaError(f"{call.name} belongs in the main formula, not in the scale.")
            items = items_in(*(labelled(training.table[name]) for name in _sides(call)))
            keys, sign = _keys(call, training.table, items)
            labels = group_labels(keys, list(keys))
            level, name = labels.codes.astype(np.intp), "_vs_".join(_sides(call))
            sets: Ints | None = np.zeros(len(labels.categories), np.intp)
            if call.options.get("matchups"):
                name, sets = f"{name}_matchup", None
            elif sets is not None and "within" in keys:
                name, sets[level] = f"{name}:{call.options['within'].column}", keys["within"].codes
            if sets is not None and len(sets) == sets[-1] + 1:
                raise DataError(f"{call.name} only ever compares an item with itself.")
            population = NormalPopulation(
                training.role, name, (_INTERCEPT,), ((0,),), training.defaults
            )
            term = cls(training.role, name, call, items, tuple(labels.categories), sets, population)
            yield term, VersusRows(level.reshape(sign.shape), sign)

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> VersusRows:
        keys, sign = _keys(self.call, table, self.items)
        found = find_groups(keys, list(keys), self.levels, sign.size, ignore=False)
        return VersusRows(found.level.reshape(sign.shape), sign, found.unseen)

    @property
    def effect(self) -> str:
        """The name of the variable that holds its effects."""
        return f"effect_{self.name}"

    def parameters(self) -> Iterator[Parameter]:
        yield from self.population.parameters()
        dims = f"{self.name}_level", self.population.dimension
        variable = Variable(self.effect, dims, (self.levels, (_INTERCEPT.name,)), "effect")
        yield Parameter(variable, drawn_from=(self.population.sd,))

    def build(
        self, assembly: Assembly, rows: VersusRows, coef: SampledCoefficients
    ) -> Contribution:
        size = len(self.levels) - (0 if self.sets is None else int(self.sets[-1]) + 1)
        (effects,), index = self.population.build(assembly, size, level=None)
        if self.sets is not None:
            effects = _summing_to_zero(effects, self.sets)
        assembly.builder.reported[self.effect] = effects
        for level, sign in zip(rows.level, rows.sign, strict=True):
            if (sign == sign[0]).all():
                assembly.summands.lookups.append((effects * float(sign[0]), level))
            else:
                assembly.summands.slopes.append((effects, level, sign))
        if size > FEW_LEVELS:
            assembly.builder.by_level(self.name, index)
        return Contribution()

    def matrix(self, rows: VersusRows) -> csr_array:
        row = np.indices(rows.level.shape)[1]
        shape = rows.level.shape[1], len(self.levels) + len(rows.unseen)
        return csr_array((rows.sign.ravel(), (row.ravel(), rows.level.ravel())), shape)

    def weights(self, tables: Tables) -> Floats:
        return tables.table(self.effect, len(self.levels), 1)

    def add_values(
        self, out: Floats, tables: Tables, rows: VersusRows, block: Ints, groups: Groups
    ) -> None:
        for level, sign in zip(rows.level[:, block], rows.sign[:, block, None], strict=True):
            is_new = level >= len(self.levels)
            add_groups(out, self.weights(tables), level * ~is_new, sign * ~is_new[:, None])
            if is_new.any():
                own = np.zeros_like(level)
                new, own[is_new] = np.unique(level[is_new], return_inverse=True)
                labels = [rows.unseen[number] for number in new - len(self.levels)]
                add_groups(out, self.new_effects(tables, labels), own, sign * is_new[:, None])

    def new_effects(self, tables: Tables, labels: Sequence[str]) -> Floats:
        """Return effects that the data lack, drawn from the population, as (labels, samples)."""
        normals = [
            tables.new_group(self.effect, label, 1, lambda rng: rng.standard_normal(tables.samples))
            for label in labels
        ]
        return np.array(normals) * tables.table(self.population.sd)

    def draw_prior(self, drawn: PriorDraws) -> None:
        self.population.draw_prior(drawn)
        drawn.values.update(self.draw_groups(drawn.rng, drawn.values))

    def draw_groups(self, rng: np.random.Generator, values: Values) -> Values:
        effects = self.population.draw_effects(rng, len(self.levels), values)
        if self.sets is not None:
            sizes = np.bincount(self.sets)
            means = np.add.reduceat(effects, np.cumsum(sizes) - sizes) / sizes[:, None, None]
            effects -= means[self.sets]
        return {self.effect: effects}

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        return self.population.log_prior(priors, values)

    def findings(self, rows: VersusRows, evidence: Evidence) -> Iterator[Finding]:
        if self.sets is None or "within" in self.call.options:
            return
        if any(evidence.is_flat(prior) for prior in evidence.priors.of(self.population.sd)):
            text = "since items that never lose would leave it without a bound"
            yield Finding(f"Flat prior: {self.population.sd!r} needs a proper one, {text}.", True)
        yield from self._disconnected(rows)

    def _disconnected(self, rows: VersusRows) -> Iterator[Finding]:
        from scipy.sparse.csgraph import connected_components

        size = len(self.levels)
        met = coo_array((np.ones(rows.level.shape[1]), tuple(rows.level)), (size, size))
        count, of_item = connected_components(met, directed=False)
        if count > 1:
            largest = np.argsort(-np.bincount(of_item), kind="stable")[:_MOST_SETS]
            labels = np.array(self.levels, object)
            named = [f"{{{listing(labels[of_item == each], 3)}}}" for each in largest]
            yield Finding(
                f"Disconnected: the items form {count:,} sets that never meet: "
                f"{abridged(named, count, _MOST_SETS)}. Comparisons across sets rest on the prior "
                "alone, which takes the sets to be alike. To link them, compare items across sets.",
                False,
            )


def items_in(first: pd.Categorical, second: pd.Categorical) -> tuple[str, ...]:
    """Return the items that two columns name, spelt as the first has them."""
    known = first.categories.tolist()
    return tuple(sorted({*known, *_respelt(second, known)}))


def on_both_sides(
    first: pd.Categorical, second: pd.Categorical, items: Sequence[str]
) -> pd.Categorical:
    """Return the first column and then the second, as sorted labels: `items`, and any others."""
    names = [_respelt(side, items) for side in (first, second)]
    labels = pd.Index(sorted({*names[0], *names[1]}))
    codes = [
        labels.get_indexer(n)[side.codes] for n, side in zip(names, (first, second), strict=True)
    ]
    return pd.Categorical.from_codes(np.concatenate(codes), labels)


def _respelt(side: pd.Categorical, known: Sequence[str]) -> list[str]:
    """Labels that one column tells apart stay apart."""
    own = side.categories.tolist()
    spelt, taken = spelt_as_known(own, known), set(own)
    return [old if new in taken else new for old, new in zip(own, spelt, strict=True)]


def _sides(call: SpecialCall) -> tuple[str, str]:
    return call.column, call.options["against"].column


def _keys(
    call: SpecialCall, table: Table, items: Sequence[str]
) -> tuple[dict[str, pd.Categorical], Floats]:
    """Return the columns that label each row's effects, side after side, and their signs."""
    first, second = (labelled(table[name]) for name in _sides(call))
    both = on_both_sides(first, second, items)
    codes = both.codes.astype(np.intp).reshape(2, -1)
    if call.options.get("matchups"):
        ends = (pd.Categorical.from_codes(each, both.categories) for each in np.sort(codes, axis=0))
        keys = dict(zip(("earlier", "later"), ends, strict=True))
        return keys, np.sign(np.diff(codes, axis=0)).astype(float)
    sign = np.repeat([[1.0], [-1.0]], len(first), axis=1)
    if "within" not in call.options:
        return {"item": both}, sign
    groups = labelled(table[call.options["within"].column])
    return {"within": groups[np.tile(np.arange(len(first)), 2)], "item": both}, sign


def _summing_to_zero(free: Node, sets: Ints) -> Node:
    """Return k effects from each set's k - 1 coordinates, by Householder's reflection.

    It keeps lengths, so independent normals become normals less their mean.
    """
    is_last, sizes = np.diff(sets, append=-1) != 0, np.bincount(sets)[sets]
    own = np.flatnonzero(~is_last)
    sums = sum_into(int(sets[-1]) + 1, sets[own], free)
    share = 1 / (np.sqrt(sizes) + sizes * ~is_last)
    return Linear(
        len(sets), entries=[placed(free, own), (sums, np.arange(len(sets)), sets, -share)]
    )
