"""The normal population of some effects: their sds, and the correlations within each block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp, log
from ordinalis.engine.graph import ONE, ZERO, Node, concatenate, total
from ordinalis.formula.columns import Column
from ordinalis.model.density.target import Builder, Population, coordinates_of
from ordinalis.model.findings import Evidence, Finding, Partition
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Element, Parameter, Priors
from ordinalis.model.priors.defaults import Defaults
from ordinalis.model.priors.lkj import LKJ, Triangle
from ordinalis.model.priors.scalars import add_priors, draw_each, log_density_at, supported
from ordinalis.model.tables import Tables, Values
from ordinalis.model.terms.base import Assembly, Role
from ordinalis.model.terms.centring import Centring
from ordinalis.model.variables import Variable


@dataclass(frozen=True, eq=False)
class NormalPopulation:
    """Each group has an effect for each of `terms`."""

    role: Role
    name: str
    terms: tuple[Column, ...]
    blocks: tuple[tuple[int, ...], ...]  # a partition of `terms`; terms in one block correlate
    defaults: Defaults
    centring: Centring | None = None  # if given, `terms` are its own, and the priors are on those

    @property
    def sd(self) -> str:
        return self.role.variable(f"sd_{self.name}")

    @property
    def cor(self) -> str:
        return self.role.variable(f"cor_{self.name}")

    @property
    def dimension(self) -> str:
        return self.role.variable(f"{self.name}_term")

    @property
    def is_correlated(self) -> bool:
        return any(len(block) > 1 for block in self.blocks)

    def parameters(self) -> Iterator[Parameter]:
        labels, defaults = tuple(term.name for term in self.terms), self.defaults
        yield Parameter(
            Variable(self.sd, (self.dimension,), (labels,), domain="positive"),
            ("number", "spread"),
            elements=tuple(
                Element(term.name, (term.term,), defaults.sd(defaults.unit(term)))
                for term in self.terms
            ),
        )
        if self.is_correlated:
            constant = np.ones((len(labels), len(labels)), dtype=bool)
            for block in self.blocks:
                constant[np.ix_(block, block)] = False
            np.fill_diagonal(constant, True)
            dims = self.dimension, f"{self.dimension}_2"
            variable = Variable(
                self.cor, dims, (labels, labels), constant=constant, domain="correlation"
            )
            yield Parameter(variable, ("correlations",), LKJ(2))

    def build(self, assembly: Assembly, groups: int, level: Ints | None) -> tuple[list[Node], Ints]:
        """Return the effects of each of `terms`, and their coordinates as (terms, groups).

        The sampler is told of their precision, and of each cell's `level`, so as to rescale them.
        `level` is None where a cell reads many of the effects.
        """
        builder, sd_priors = assembly.builder, assembly.priors.of(self.sd)
        unit = np.array([term.typical_effect for term in self.terms])
        has_upper_bound = any(np.isfinite(prior.bounds[1]) for prior in sd_priors)
        log_stretch = ZERO if has_upper_bound else assembly.log_effect_unit
        stretch = ONE if log_stretch is ZERO else exp(log_stretch)
        sd = supported(builder, sd_priors, unit, positive=True, hyper=True)
        builder.reported[self.sd] = natural = sd * stretch
        add_priors(builder, sd_priors, natural, positive=True)
        if log_stretch is not ZERO:
            builder.add(log_stretch * sd.size)

        lkj = assembly.priors.of(self.cor) if self.is_correlated else LKJ()
        effects: list[Node] = [ZERO] * sd.size
        index, factors = np.empty((sd.size, groups), dtype=np.intp), []
        for block in self.blocks:
            factors.append(lkj.claim_factor(builder, len(block)))
            # Slopes are sampled in units of their predictor's sd.
            factor = [
                [entry * (sd[term] * (1 / unit[term])) for entry in row]
                for term, row in zip(block, factors[-1], strict=True)
            ]
            claimed = [builder.claim(np.zeros(groups)) for _ in block]
            _add_normal(builder, factor, claimed)
            for term, each in zip(block, claimed, strict=True):
                effects[term], index[term] = each * (stretch * unit[term]), coordinates_of(each)
            if len(block) > 1 or not sd_priors[block[0]].is_known:
                declared = Population(index[list(block)], factor, level, self.role.is_log)
                builder.populations.append(declared)
        if self.centring is not None:
            root: list[list[Node]] = [[ZERO] * sd.size for _ in self.terms]
            for block, triangle in zip(self.blocks, factors, strict=True):
                for i, row in zip(block, triangle, strict=True):
                    for j, entry in zip(block, row, strict=False):
                        root[i][j] = entry * natural[i]
            reported = self.centring.natural_in_graph(root)
            builder.reported[self.sd], builder.reported[self.cor] = reported
        elif self.is_correlated:
            builder.reported[self.cor] = self._correlations(factors)
        return effects, index

    def _correlations(self, factors: Sequence[Triangle]) -> Node:
        each = range(len(self.terms))
        matrix: list[list[Node]] = [[ONE if i == j else ZERO for j in each] for i in each]
        for block, factor in zip(self.blocks, factors, strict=True):
            for row, i in enumerate(block):
                for column, j in enumerate(block[:row]):
                    pairs = zip(factor[row], factor[column], strict=False)
                    matrix[i][j] = matrix[j][i] = total(a.dot(b) for a, b in pairs)
        return concatenate(entry for row in matrix for entry in row)

    def covariance(self, tables: Tables) -> Floats:
        """Return that of a group's effects, as (terms, terms, samples)."""

        def product() -> Floats:
            terms = len(self.terms)
            sd = tables.table(self.sd, terms).astype(float)
            cor = tables.table(self.cor, terms, terms) if self.is_correlated else np.eye(terms)
            return sd[:, None] * cor.reshape(terms, terms, -1) * sd

        return tables.once((self, "covariance"), product)

    def root(self, tables: Tables) -> Floats:
        """Return R with R.T @ R the covariance, as (terms, terms, samples)."""

        def root() -> Floats:
            # Unlike a Cholesky factor, this exists where an sd is 0 or a correlation is 1.
            covariance = self.covariance(tables).T
            sd = np.sqrt(covariance.diagonal(axis1=1, axis2=2))[:, :, None]
            unit = np.where(sd > 0, sd, 1.0)
            variances, axes = np.linalg.eigh(covariance / unit / unit.mT)
            return (sd * (axes * np.sqrt(variances.clip(min=0))[:, None]) @ axes.mT).T.copy()

        return tables.once((self, "root"), root)

    def draw_effects(self, rng: np.random.Generator, groups: int, values: Values) -> Floats:
        """Return the effects of new groups, as (groups, terms, samples)."""
        standard = rng.standard_normal((groups, *values[self.sd].shape))
        return np.einsum("ijs,gis->gjs", self.root(Tables(values, standard.shape[-1], 0)), standard)

    def draw_prior(self, drawn: PriorDraws) -> None:
        rng, priors, samples = drawn.rng, drawn.priors, drawn.samples
        drawn.values[self.sd] = draw_each(rng, self.sd, priors.of(self.sd), samples, least=0)
        if self.is_correlated:
            cor = drawn.values[self.cor] = np.zeros((len(self.terms), len(self.terms), samples))
            for block in self.blocks:
                cor[np.ix_(block, block)] = priors.of(self.cor).draw(rng, len(block), samples)
        if self.centring is not None:
            natural = self.centring.to_natural(drawn.values[self.sd], drawn.values[self.cor])
            drawn.values[self.sd], drawn.values[self.cor] = natural

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        if self.centring is not None:
            sd, cor = self.centring.to_centred(values[self.sd], values[self.cor])
            values = {self.sd: sd, self.cor: cor}
        yield log_density_at(priors.of(self.sd), values[self.sd], positive=True)
        if self.is_correlated:
            yield priors.of(self.cor).log_density_at(values[self.cor])

    def held_notes(self, priors: Priors) -> Iterator[str]:
        """Yield a note if the default fixes the sd, for want of repeated answers."""
        if self.sd in priors and priors.is_default(self.sd) and priors.of(self.sd)[0].is_known:
            yield (
                f"Groups: in {self.name!r} each group has one answer, or nearly, so nothing tells "
                f"{self.sd!r} from the noise. Its prior holds it at "
                f"{priors.of(self.sd)[0].bounds[0]:g}, and the sizes of other effects rest on "
                f"that. If {self.name!r} only names the rows, drop its term."
            )

    def findings(self, groups: Partition, evidence: Evidence) -> Iterator[Finding]:
        """Find sds that the data cannot bound."""
        priors, size = evidence.priors.of(self.sd), len(groups.labels)
        if all(prior.is_known for prior in priors):
            yield from (Finding(note, False) for note in self.held_notes(evidence.priors))
            return
        if all(prior.is_proper for prior in priors):
            if size == 1 or size >= evidence.cells.count.sum():
                lack = "there is only one group" if size == 1 else "each group has one answer"
                text = f"Groups: in {self.name!r} {lack}, so {self.sd!r} rests on its prior."
                remedy = f" If {self.name!r} only names the rows, drop its term." * (size > 1)
                yield Finding(text + remedy, False)
            return
        # For a large sd the likelihood falls as sd ** -n. Here n counts the groups whose effect the
        # answers bound on both sides, less one if a flat prior lets all the effects move together.
        cells = evidence.cells
        one_sided = groups.where_all(cells.low == 0) | groups.where_all(cells.high == evidence.top)
        bounded = size - int(one_sided.sum())
        power = bounded - evidence.is_adrift
        if power < 4:
            result = "is improper" if power < 2 else "has too heavy a tail to summarise"
            usable = f", of which {bounded} give more than one end of the scale" * (bounded < size)
            yield Finding(
                f"Too few groups: with a flat prior on {self.sd!r} and {size:,} groups{usable}, "
                f"its posterior {result}. Give it a proper prior, such as the default.",
                power < 2,
            )


def _add_normal(builder: Builder, factor: Triangle, effects: Sequence[Node]) -> None:
    """Add the log density of effects that are `factor` times standard normals."""
    standard: list[Node] = []
    for row, effect in zip(factor, effects, strict=True):
        for entry, earlier in zip(row, standard, strict=False):
            effect = (-entry) * earlier + effect
        log_spread = log(row[-1])
        inverse = exp(-log_spread)
        builder.add(effect.dot(effect) * (inverse * inverse * -0.5), log_spread * -effect.size)
        standard.append(effect * inverse)
