"""What the two kinds of trial share: the formulas and priors of the arm's effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.cuts.free import FreeCuts
from ordinalis.model.cuts.varying import VaryingCuts
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.priors.assignment import split_key
from ordinalis.model.priors.base import Prior
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.priors.student_t import StudentT
from ordinalis.model.spec import ModelSpec
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.cell_tables import merged_cells
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.freeing import free_columns
from ordinalis.posterior.draws import Draws
from ordinalis.tasks.trial.clustering import Clustering
from ordinalis.tasks.trial.patients import Patients
from ordinalis.tasks.trial.protocol import Protocol
from ordinalis.words import quote

# Past this many levels, a prior on each gap would hold the sum of the gaps in place.
LONG_SCALE = 12
# The scales of Student t priors, whose middle pools what is alike and whose tails let the rest go.
_ARM_GAPS = 0.5  # on how an arm changes each gap between cuts
_SUBGROUP_SD = 0.4  # of each arm's log odds between subgroups


@dataclass(frozen=True)
class Regression:
    """The models of a trial with one outcome for each patient."""

    protocol: Protocol
    patients: Patients
    table: pd.DataFrame  # the patients' own, with nothing missing

    _free_family: ClassVar[str] = "cumulative"

    def design(self, *, free: bool, by: str | None = None) -> Design:
        """Return the model with one odds ratio for each arm or, if `free`, one at each cut."""
        protocol, levels, arm = self.protocol, len(self.patients.scale.labels), self.protocol.arm
        terms = [quote(arm), *self._own_terms(free), *self._subgroup_terms(by), protocol.adjust]
        varies = free and 2 < levels <= LONG_SCALE
        spec = ModelSpec(
            f"{quote(protocol.outcome)} ~ {' + '.join(filter(None, terms))}",
            family=self._free_family if varies else "cumulative",
            cuts=VaryingCuts(" + ".join(self._varying_terms())) if varies else FreeCuts(),
        )
        cells = self._cells([*spec.predictors, *spec.groups])
        draft = design_from_cells(spec, cells)
        priors = self._priors(draft, by)
        design = design_from_cells(replace(spec, priors=priors), cells) if priors else draft
        freed = free_columns(design, [arm]) if free and levels > LONG_SCALE else None
        return freed.design if freed else design

    def _own_terms(self, free: bool) -> list[str]:
        return []

    def _varying_terms(self) -> list[str]:
        return [quote(self.protocol.arm)]

    def _subgroup_terms(self, by: str | None) -> list[str]:
        if by is None:
            return []
        spec, column = self.protocol.adjustment, self.table[by]
        pooled = f"(1 | {quote(self.protocol.arm)}:{quote(by)})"
        if isinstance(column.dtype, pd.CategoricalDtype):
            return [pooled] if by in spec.groups else [quote(by), pooled]
        return [quote(by) if column.nunique() == 2 else f"C({quote(by)})", pooled]

    def _cells(self, columns: Sequence[str]) -> Cells:
        return self._merged(
            self.table[list(dict.fromkeys(columns))], self.patients.low, self.patients.high
        )

    def _merged(self, table: pd.DataFrame, low: Ints, high: Ints) -> Cells:
        count = np.ones(len(table))
        each = Cells(table, low, high, count, (self.patients.scale,), len(table), {})
        return merged_cells(each, np.arange(len(table)), low, high, count)

    def _priors(self, design: Design, by: str | None) -> dict[str, Prior]:
        """Return the trial's defaults, then those of the user's priors that this model has."""
        given, names = self.protocol.priors, design.encoding.parameters
        priors = dict(self._default_priors(design, by))
        priors |= {key: prior for key, prior in given.items() if split_key(key, names)}
        if sceptical := self.protocol.sceptical_prior:
            own = [c for c in design.encoding.location.columns if c.sources == (self.protocol.arm,)]
            priors |= {f"coef[{column.name}]": sceptical for column in own}
        return priors

    def _default_priors(self, design: Design, by: str | None) -> Iterator[tuple[str, Prior]]:
        gaps = StudentT(3, 0, _ARM_GAPS)
        by_subgroup: Prior = StudentT(3, 0, _SUBGROUP_SD)
        if sceptical := self.protocol.sceptical_prior:
            # Wide departures from the common effect would let it escape its prior.
            gaps = StudentT(3, 0, min(_ARM_GAPS, sceptical.sd / 2))
            by_subgroup = HalfNormal(sceptical.sd / 2)
        for column in design.encoding.cuts.varying_columns:
            if self.protocol.arm in column.sources:
                yield f"gap_coef[{column.term}]", self.protocol.priors.get("gap_coef", gaps)
        for grouping in design.encoding.groupings:
            if grouping.label_columns == (self.protocol.arm, by):
                yield grouping.population.sd, by_subgroup

    def rows_on(self, arm: str, members: Ints) -> pd.DataFrame:
        """Return some patients as the model reads them, had they been given this arm."""
        return self.table.take(members).assign(**{self.protocol.arm: arm})

    def log_odds(self, parameters: Parameters, members: Ints) -> Floats:
        """Return each treated arm's log odds ratio in the common model, as (arms, samples)."""
        rows = pd.concat([self.rows_on(arm, members[:1]) for arm in self.patients.arms])
        line = Cases.of_table(parameters, rows).latent(np.arange(len(rows)))
        return (line.location[1:] - line.location[0])[:, : parameters.samples]

    def shares(self, parameters: Parameters, members: Ints) -> Floats:
        """Give these patients each arm in turn. Return (arms, times, levels, samples)."""
        everyone, weight = np.arange(len(members)), np.full(len(members), 1 / len(members))
        cases = (Cases.of_table(parameters, self.rows_on(a, members)) for a in self.patients.arms)
        return np.array([each.total(everyone, weight) for each in cases])[:, None]

    def clustering(self, design: Design, draws: Draws) -> Clustering | None:
        """Return what widens the intervals, where the model may overstate what a patient tells."""
        return None
