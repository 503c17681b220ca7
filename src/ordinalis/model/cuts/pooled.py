"""A set of cuts for each group, drawn from one induced Dirichlet (Betancourt)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import FormulaError
from ordinalis.formula.group_labels import find_groups
from ordinalis.formula.transforms import Table
from ordinalis.model.cuts.base import CUTS, Cutpoints, CutRows, Cuts, CutTraining
from ordinalis.model.cuts.placing import placed
from ordinalis.model.cuts.pooled_graph import add_pooled_cuts
from ordinalis.model.density.cut_sets import CutValues, Frame, Sets
from ordinalis.model.density.target import FEW_LEVELS, Builder
from ordinalis.model.findings import Evidence, Finding
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Element, Parameter, Priors
from ordinalis.model.priors.base import ScalarPrior
from ordinalis.model.priors.dirichlet import Dirichlet, draw_simplex, log_dirichlet, log_powers
from ordinalis.model.priors.gamma import Gamma
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.priors.scalars import draw_each, log_density_at
from ordinalis.model.tables import ByName, Groups, Tables, Values, padded
from ordinalis.model.variables import Variable

_TIGHTEST_SPREAD = 1e-12  # below this a population is one point, to every digit that matters
_BETA_NODES = 12
_DIRICHLET_POINTS = 128


@CUTS.register
@dataclass(frozen=True)
class PooledCuts(Cuts):
    """Each level of the column `group` has its own cuts, drawn from one population.

    cut[g] ~ InducedDirichlet(cut_base / cut_spread + 1).
    """

    group: str

    keyword = "pooled"

    @property
    def group_column(self) -> str:
        return self.group

    @property
    def method(self) -> str:
        return f"Each {self.group} had its own cut points, drawn from a common population."

    def learn(self, training: CutTraining) -> tuple[Cutpoints, CutRows]:
        if "cut" in training.given:
            raise FormulaError(
                "Pooled cuts are drawn from their population, so 'cut' takes no prior. "
                "Set priors on 'cut_base' and 'cut_spread'."
            )
        cells = training.cells
        counts = np.bincount(
            (cells.low + cells.high) // 2, cells.count, len(cells.scales[0].labels)
        )
        base = training.location.defaults.base_concentration(counts.astype(float))
        return _PooledCutpoints.learn(self, training, base_concentration=base)


@dataclass(frozen=True, eq=False)
class _PooledCutpoints(Cutpoints):
    request: PooledCuts
    base_concentration: float  # of the default prior

    @property
    def has_population(self) -> bool:
        return True

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> CutRows:
        columns, known = (self.request.group,), self.answers.cut_groups
        return CutRows(find_groups(table, columns, known, size, ignore=ignore_groups))

    def parameters(self) -> Iterator[Parameter]:
        levels = self.answers.levels
        yield Parameter(self.cut_variable(role="effect"), drawn_from=("cut_base", "cut_spread"))
        yield self.baseline_parameter()
        base = Variable("cut_base", ("level",), (levels,), domain="simplex")
        default = {len(levels): Dirichlet(self.base_concentration)}
        yield Parameter(base, ("shares",), default_by_size=default)
        spread = Variable("cut_spread", (), (), domain="positive")
        yield Parameter(spread, ("number",), elements=(Element("", (), self._spread_prior),))

    @property
    def _spread_prior(self) -> ScalarPrior:
        """The default. Where answers pile up, it has more mass near 0, as the base's has.

        The "+ 1" gives each level a share of about `cut_spread`. Under a prior that is flat near 0,
        the empty levels together get one answer's worth of it, which drags every group's mean.
        """
        return HalfNormal(1) if self.base_concentration == 1 else Gamma(0.5, 1)

    def few_groups(self, answers: float) -> float:
        # Many sets are each fixed by their own answers; a few move with their base.
        sets = self.answers.cut_sets
        return max(FEW_LEVELS, answers / (sets if sets > FEW_LEVELS else 1) / 2)

    def _base_alpha(self, priors: Priors) -> Floats:
        return priors.alpha("cut_base", len(self.answers.levels))

    def add_cuts(
        self, builder: Builder, priors: Priors, frame: Frame, sets: Sets, counts: Floats
    ) -> CutValues:
        of_population = self._base_alpha(priors), priors.of("cut_spread")
        return add_pooled_cuts(builder, self.family, frame, sets, counts, *of_population)

    def evaluate(
        self, tables: Tables, rows: CutRows, block: Ints, groups: Groups
    ) -> tuple[Floats, Ints]:
        if groups == "typical":
            return self.typical(tables), np.zeros_like(block)
        if groups == "population":
            return self._population(tables)[0], np.zeros_like(block)
        numbers, cut_set = np.unique(rows.groups.level[block], return_inverse=True)
        known = numbers[numbers < self.answers.cut_sets]
        sets = [self.of_groups(tables, known)] if len(known) else []
        for number in numbers[len(known) :] - self.answers.cut_sets:
            sets.append(self._of_new_group(tables, rows.groups.unseen[number])[None])
        return sets[0] if len(sets) == 1 else np.concatenate(sets), cut_set

    def population_shares(self, tables: Tables) -> Floats:
        return self._population(tables)[1]

    def _from_baseline(self, tables: Tables, cuts: Floats) -> Floats:
        """Return (..., cuts, padded samples), given (..., samples, cuts) at the baseline."""
        location = tables.once(
            "baseline", lambda: self.location.at_baseline(tables.values, tables.samples)
        )
        return padded(cuts.mT + location)

    def _of_new_group(self, tables: Tables, label: str) -> Floats:
        def draw(rng: np.random.Generator) -> Floats:
            weights = rng.standard_gamma(_concentrations(tables.values).T)
            return self._from_baseline(tables, self.family.start(weights))

        return tables.new_group("cut", label, len(self.answers.levels), draw)

    def typical(self, tables: Tables) -> Floats:
        def at_mean_probabilities() -> Floats:
            alpha = _concentrations(tables.values).T
            return self._from_baseline(tables, self.family.start(alpha))[None]

        return tables.once("typical cuts", at_mean_probabilities)

    def _population(self, tables: Tables) -> tuple[Floats, Floats]:
        """Return sets of cuts that stand for the population, and their shares."""

        def sets() -> tuple[Floats, Floats]:
            rule = self._beta_nodes if self.family.ordered else self._dirichlet_points
            cuts, shares = rule(_concentrations(tables.values).T)
            return self._from_baseline(tables, cuts), shares

        return tables.once("population cuts", sets)

    def _beta_nodes(self, alpha: Floats) -> tuple[Floats, Floats]:
        """P(y <= k) depends on one cut, whose baseline probability is a beta variable."""
        from scipy import special

        nodes, weights = np.polynomial.hermite_e.hermegauss(_BETA_NODES)
        below, above = alpha.cumsum(axis=1)[:, :-1], alpha[:, ::-1].cumsum(axis=1)[:, -2::-1]
        shares = special.betaincinv(below, above, special.ndtr(nodes)[:, None, None])
        return self.family.link.quantile.of(special.logit(shares)), weights / weights.sum()

    def _dirichlet_points(self, alpha: Floats) -> tuple[Floats, Floats]:
        """Every draw uses the same evenly spread points, so they add no noise between draws."""
        from scipy import special
        from scipy.stats import qmc

        count = _DIRICHLET_POINTS
        points = (np.floor(qmc.Sobol(alpha.shape[1], seed=0).random(count) * count) + 0.5) / count
        sets = [self.family.start(special.gammaincinv(alpha, point)) for point in points]
        return np.array(sets), np.full(count, 1 / count)

    def draw_prior(self, drawn: PriorDraws) -> None:
        rng, priors, values = drawn.rng, drawn.priors, drawn.values
        values["cut_base"] = draw_simplex(rng, self._base_alpha(priors), drawn.samples)
        spread = draw_each(rng, "cut_spread", priors.of("cut_spread"), drawn.samples, least=0)
        values["cut_spread"] = spread[0]
        values.update(self.draw_groups(rng, values))

    def draw_groups(self, rng: np.random.Generator, values: Values) -> Values:
        alpha = _concentrations(values)
        shares = log_dirichlet(rng, np.broadcast_to(alpha, (self.answers.cut_sets, *alpha.shape)))
        location = self.location.at_baseline(values, alpha.shape[-1])
        return {"cut": placed(self.family, self.family.cuts_of_log_shares(shares), location)}

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        yield log_powers(self._base_alpha(priors) - 1, values["cut_base"])
        yield log_density_at(priors.of("cut_spread"), values["cut_spread"], positive=True)

    def findings(self, rows: CutRows, evidence: Evidence) -> Iterator[Finding]:
        if not evidence.priors.of("cut_spread")[0].is_proper:
            yield Finding(
                "Spread: as 'cut_spread' grows, the population of cuts tends to a fixed one, so a "
                "flat prior leaves it unbounded. Give it a proper prior, such as the default.",
                True,
            )


def _concentrations(values: ByName) -> Floats:
    """Return the Dirichlet of a group's baseline probabilities, as (levels, samples)."""
    spread = np.maximum(values["cut_spread"], _TIGHTEST_SPREAD)
    return np.asarray(values["cut_base"], dtype=float) / spread + 1
