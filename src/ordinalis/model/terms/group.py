"""`(1 + x | g)`: intercepts and slopes for each group, drawn from one normal population."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import ZERO, Node, concatenate, total
from ordinalis.errors import FormulaError, OrdinalisError
from ordinalis.formula.coding import Coding, code_terms
from ordinalis.formula.columns import Column, require_distinct
from ordinalis.formula.group_labels import Membership, find_groups, group_labels
from ordinalis.formula.limits import MAX_SLOPES, require_columns, require_entries
from ordinalis.formula.parser import GroupFormula, RightHandSide
from ordinalis.formula.transforms import Table
from ordinalis.formula.uses import factor_uses
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.reduction.predictors import Use
from ordinalis.model.density.summands import distinct_pairs
from ordinalis.model.density.target import FEW_LEVELS, coordinates_of
from ordinalis.model.findings import Evidence, Finding, Partition
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Element, Parameter, Priors, split_key
from ordinalis.model.priors.repeats import further_answers, repeats_among
from ordinalis.model.priors.scalars import add_priors, draw_scalar, log_density_at
from ordinalis.model.tables import Groups, Tables, Values, add_groups
from ordinalis.model.terms.base import (
    TERMS,
    Assembly,
    Contribution,
    SampledCoefficients,
    Term,
    Training,
)
from ordinalis.model.terms.centring import Centring
from ordinalis.model.terms.population import NormalPopulation
from ordinalis.model.variables import Variable

_FAR_ORIGIN = 10  # sds between a predictor's mean and 0


@dataclass(frozen=True)
class GroupRows:
    """Each row's group, and what multiplies each of that group's effects."""

    groups: Membership
    slopes: Floats  # (rows, terms); 1 for the intercept

    @property
    def level(self) -> Ints:
        return self.groups.level


@TERMS.register
@dataclass(frozen=True, eq=False)
class GroupTerm(Term[GroupRows]):
    """All that varies by one grouping factor, whose `name` is "judge" or "school:class"."""

    label_columns: tuple[str, ...]
    levels: tuple[str, ...]
    coding: Coding
    terms: tuple[Column, ...]  # "Intercept", and slopes
    population: NormalPopulation
    has_population: bool  # unless a prior on the effects takes its place

    noun = "group terms"

    @classmethod
    def uses(cls, formula: RightHandSide) -> Iterable[tuple[str, Use]]:
        return factor_uses(f for group in formula.groups for term in group.terms for f in term)

    @classmethod
    def group_columns(cls, formula: RightHandSide) -> Iterable[str]:
        return (column for group in formula.groups for column in group.columns)

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["GroupTerm", GroupRows]]:
        for name, written in training.formula.groupings.items():
            yield cls._learn_one(name, written, training)

    @classmethod
    def _learn_one(
        cls, name: str, written: Sequence[GroupFormula], training: Training
    ) -> tuple["GroupTerm", GroupRows]:
        role, count, shared = training.role, training.count, (training.factors, training.transforms)
        separate = [Coding(code_terms(each.terms, training.factors), *shared) for each in written]
        products = tuple(each for part in separate for each in part.products)
        coding = Coding(products, *shared, 1 if role.is_log else math.inf)
        require_columns(coding.widths(), MAX_SLOPES, f"The terms that vary by {name!r}")
        require_entries(len(count), coding.widths(), f"The terms that vary by {name!r}")
        values = coding.evaluate(training.table)
        matrix = coding.matrix(values, len(count))
        terms = coding.columns(matrix, values, count)
        require_distinct(terms)

        ends = [0, *accumulate(sum(part.widths().values()) for part in separate)]
        blocks: list[tuple[int, ...]] = []
        for each, start, stop in zip(written, ends, ends[1:], strict=False):
            members = range(start, stop)
            blocks += [tuple(members)] if each.correlated else [(member,) for member in members]
        labels = group_labels(training.table, written[0].columns)
        defaults = training.defaults
        if all(each.terms == ((),) for each in written):  # slopes show in how answers spread
            further = further_answers(labels.codes, count)
            defaults = replace(defaults, repeats=repeats_among(further))
        population = NormalPopulation(role, name, terms, tuple(blocks), defaults)

        levels, effect = tuple(labels.categories.tolist()), role.variable(f"effect_{name}")
        has_population = not any(split_key(key, [effect]) for key in training.given)
        for key in () if has_population else training.given:
            if replaced := split_key(key, [population.sd, population.cor]):
                raise FormulaError(
                    f"A prior on {effect!r} replaces the population of effects, so there is no "
                    f"{replaced[0]!r}. Keep one of the two priors."
                )
        slopes = matrix.toarray()
        own = [effect, population.sd, population.cor]
        # Priors that were given keep their meaning. A log scale's columns are centred anyway.
        may_centre = training.centres_slopes and not any(split_key(k, own) for k in training.given)
        if may_centre and (centring := Centring.of(slopes, count, terms, blocks)):
            population = replace(population, terms=centring.terms, centring=centring)
        term = cls(
            role, name, written[0].columns, levels, coding, terms, population, has_population
        )
        return term, GroupRows(Membership(labels.codes.astype(np.int32)), slopes)

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> GroupRows:
        groups = find_groups(table, self.label_columns, self.levels, size, ignore=ignore_groups)
        return GroupRows(groups, self.coding.matrix(self.coding.evaluate(table), size).toarray())

    @property
    def effect(self) -> str:
        """The name of the variable that holds each group's effects."""
        return self.role.variable(f"effect_{self.name}")

    def parameters(self) -> Iterator[Parameter]:
        described = list(self.population.parameters()) if self.has_population else []
        yield from described
        dims = self.role.variable(f"{self.name}_level"), self.population.dimension
        labels = self.levels, tuple(term.name for term in self.terms)
        yield Parameter(
            Variable(self.effect, dims, labels, "effect"),
            ("any number",),
            elements=tuple(Element(term.name, (term.term,), None) for term in self.terms),
            drawn_from=tuple(parameter.name for parameter in described),
        )

    def build(self, assembly: Assembly, rows: GroupRows, coef: SampledCoefficients) -> Contribution:
        builder, level, size = assembly.builder, rows.level, len(self.levels)
        if self.has_population:
            effects, index = self.population.build(assembly, size, level)
        else:
            claimed = [builder.claim(np.zeros(size)) for _ in self.terms]
            effects = [z * term.typical_effect for z, term in zip(claimed, self.terms, strict=True)]
            index = np.array([coordinates_of(each) for each in claimed])
            for prior, effect in zip(assembly.priors.of(self.effect), effects, strict=True):
                add_priors(builder, [prior], effect)

        by_level = np.arange(size * len(effects)).reshape(-1, size).T.ravel()
        natural = effects
        if (centring := self.population.centring) is not None:
            natural = centring.natural_effects(effects)
            rows = replace(rows, slopes=rows.slopes @ centring.mixing)
        builder.reported[self.effect] = concatenate(natural)[by_level]
        for effect, value in zip(effects, rows.slopes.T, strict=True):
            if (value == 1).all():
                assembly.summands.lookups.append((effect, level))
            else:
                assembly.summands.slopes.append((effect, level, value))
        if size > FEW_LEVELS:
            builder.by_level(("group", self.name), index)
        are_few = size <= assembly.few_groups
        return Contribution(group_mean=_mean(effects, rows, assembly.cells) if are_few else ZERO)

    def matrix(self, rows: GroupRows) -> csr_array:
        cells, terms = rows.slopes.shape
        index = rows.level[:, None].astype(np.int64) * terms + np.arange(terms)
        width = (len(self.levels) + len(rows.groups.unseen)) * terms
        entries = rows.slopes.ravel(), index.ravel(), np.arange(cells + 1) * terms
        return csr_array(entries, (cells, width))

    def weights(self, tables: Tables) -> Floats:
        return tables.table(self.effect, len(self.levels), len(self.terms))

    def keys(self, rows: GroupRows, groups: Groups) -> Iterable[Any]:
        return [rows.level, *rows.slopes.T] if groups == "fitted" else rows.slopes.T

    def add_values(
        self, out: Floats, tables: Tables, rows: GroupRows, block: Ints, groups: Groups
    ) -> None:
        if groups != "fitted":
            return
        level, slopes = rows.level[block], rows.slopes[block]
        is_new = level >= len(self.levels)
        if not is_new.all():
            add_groups(out, self.weights(tables), level * ~is_new, slopes * ~is_new[:, None])
        if is_new.any():
            own = np.zeros_like(level)
            new, own[is_new] = np.unique(level[is_new], return_inverse=True)
            labels = [rows.groups.unseen[number] for number in new - len(self.levels)]
            add_groups(out, self.new_effects(tables, labels), own, slopes * is_new[:, None])

    def masked(self, rows: GroupRows, *, seen: bool) -> GroupRows:
        """Return rows in which only the fitted groups, or only the others, have effects."""
        kept = (rows.level < len(self.levels)) == seen
        return GroupRows(replace(rows.groups, level=rows.level * kept), rows.slopes * kept[:, None])

    def new_effects(self, tables: Tables, labels: Sequence[str]) -> Floats:
        """Return the effects of new groups, as (labels * terms, samples)."""
        self._require_population()
        root, terms = self.population.root(tables), len(self.terms)
        out = np.empty((len(labels), terms, tables.samples))
        for label, effects in zip(labels, out, strict=True):
            normals = tables.new_group(
                self.effect, label, terms, lambda rng: rng.standard_normal((terms, tables.samples))
            )
            np.einsum("ijs,is->js", root, normals, out=effects)
        return out.reshape(-1, tables.samples)

    def add_variance(self, out: Floats, tables: Tables, rows: GroupRows, block: Ints) -> None:
        """Add the variance of its value in rows[block] between new groups."""
        self._require_population()
        products = rows.slopes[block, :, None] * rows.slopes[block, None, :]
        covariance = self.population.covariance(tables).reshape(-1, tables.samples)
        add_groups(out, covariance, np.zeros_like(block), products)

    def _require_population(self) -> None:
        if not self.has_population:
            raise OrdinalisError(
                f"A new {self.name!r} cannot be drawn: the prior on {self.effect!r} takes the "
                'place of a population. Use groups that were fitted, or groups="typical", or refit '
                "without that prior."
            )

    def draw_prior(self, drawn: PriorDraws) -> None:
        if self.has_population:
            self.population.draw_prior(drawn)
            drawn.values.update(self.draw_groups(drawn.rng, drawn.values))
            return
        shape, priors = (len(self.levels), drawn.samples), drawn.priors.of(self.effect)
        by_term = [draw_scalar(drawn.rng, self.effect, prior, shape) for prior in priors]
        drawn.values[self.effect] = np.stack(by_term, axis=1)

    def draw_groups(self, rng: np.random.Generator, values: Values) -> Values:
        return {self.effect: self.population.draw_effects(rng, len(self.levels), values)}

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        if self.has_population:
            yield from self.population.log_prior(priors, values)
        for position, prior in enumerate(priors.each(self.effect)):
            yield log_density_at([prior], values[self.effect][:, position])

    def findings(self, rows: GroupRows, evidence: Evidence) -> Iterator[Finding]:
        if self.has_population:
            groups = Partition(self.name, self.levels, rows.level)
            yield from self.population.findings(groups, evidence)
        for term in () if self.role.is_log else self.population.terms:
            if not term.indicator and abs(term.mean) > _FAR_ORIGIN * term.sd > 0:
                yield Finding(
                    f"Origin: the effects of {self.name!r} are defined at {term.name} = 0, far "
                    f"from its mean of {term.mean:.4g}, where only the priors speak. Write "
                    f"center({term.name}) in the group term.",
                    False,
                )


def _mean(effects: Sequence[Node], rows: GroupRows, cells: Cells) -> Node:
    """Return the mean effect over the cells. Groups that mostly give one answer count for less,
    since they say little about where the cuts lie."""
    level = rows.level
    pair, example = distinct_pairs(level, cells.low)
    commonest = np.zeros(level.max() + 1)
    np.maximum.at(commonest, level[example], np.bincount(pair, cells.count))
    answers = np.bincount(level, cells.count)[level]
    weight = cells.count * (1 + answers - commonest[level]) / answers
    return total(
        effect.dot(np.bincount(level, value * weight, effect.size) / weight.sum())
        for effect, value in zip(effects, rows.slopes.T, strict=True)
    )
