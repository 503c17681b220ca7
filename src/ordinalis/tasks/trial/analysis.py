"""Fit a trial's models, and pool their answers over the imputations."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.factors import labelled
from ordinalis.inference.sampling import Progress
from ordinalis.inference.settings import NUTS, Gibbs
from ordinalis.model.design import Design
from ordinalis.model.encoding import as_table
from ordinalis.model.identifiability import check_identifiability
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.fitting import Plan
from ordinalis.regression.model import Model
from ordinalis.regression.result import Fit
from ordinalis.tasks.trial.imputation import completed_tables, imputations
from ordinalis.tasks.trial.measures import Line, share_measures
from ordinalis.tasks.trial.patients import Patients
from ordinalis.tasks.trial.protocol import Protocol
from ordinalis.tasks.trial.regression import Regression
from ordinalis.tasks.trial.transitions import TransitionRegression


@dataclass
class Analysis:
    """The draws of every measure. Subgroups have models of their own, so they change no other."""

    protocol: Protocol
    patients: Patients
    utilities: Floats | None
    fits: list[Fit] = field(default_factory=list)  # the common model and the free one, as first run
    diagnoses: dict[str, Diagnosis] = field(default_factory=dict)  # by the name of the fit
    _lines: dict[Line, list[Floats]] = field(default_factory=lambda: defaultdict(list))
    _shares: list[Floats] = field(default_factory=list)

    @property
    def lines(self) -> dict[Line, Floats]:
        return {line: np.concatenate(parts) for line, parts in self._lines.items()}

    @property
    def shares(self) -> Floats:
        """Those of the whole trial, as (arms, times, levels, samples)."""
        return np.concatenate(self._shares, axis=-1)

    def run(self, plan: Plan, sampler: NUTS | Gibbs, progress: Progress) -> None:
        """Fit each model to each completed table."""
        kind = Regression if self.patients.visits is None else TransitionRegression
        wanted = [(by, free) for by in (None, *self.protocol.by) for free in (False, True)]
        for number, table in enumerate(completed_tables(self.patients, plan.seed)):
            regression = kind(self.protocol, self.patients, table)
            designs = [regression.design(free=free, by=by) for by, free in wanted]
            self.protocol.require_priors_used(designs)
            for (by, free), design in zip(wanted, designs, strict=True):
                own_plan = replace(plan, seed=plan.seed + number)
                draws = Model.from_design(design).sample(own_plan, sampler, progress)
                name = "effects by cut" if free else "common odds ratio"
                name += f", by {by}" * (by is not None) + f", imputation {number + 1}" * (
                    number > 0
                )
                self.diagnoses[name] = draws.diagnosis
                if by is None and not number:
                    notes = tuple(finding.text for finding in check_identifiability(design))
                    self.fits.append(Fit(design, draws, notes))
                self._add(regression, design, draws, by, free)

    def _add(
        self, regression: Regression, design: Design, draws: Draws, by: str | None, free: bool
    ) -> None:
        parameters = Parameters(design.encoding, draws, draws.samples.seed)
        clustering, stride = regression.clustering(design, draws), imputations(self.patients)

        def share_of(values: Floats) -> Floats:
            # Each imputation gives a part of its draws, so that memory does not grow with them.
            return (clustering.widened(values) if clustering else values)[..., ::stride].copy()

        for subgroup, members in _subgroups(regression, by):
            if free:
                shares = regression.shares(parameters, members)
                lines = dict(share_measures(shares, self.patients, self.utilities))
                if by is None:
                    self._shares.append(share_of(shares))
            else:
                ratios = [Line("odds_ratio", arm) for arm in self.patients.arms[1:]]
                lines = dict(zip(ratios, regression.log_odds(parameters, members), strict=True))
            for line, values in zip(lines, share_of(np.array([*lines.values()])), strict=True):
                self._lines[line._replace(by=by or "", subgroup=subgroup)].append(values)


def _subgroups(regression: Regression, by: str | None) -> Iterator[tuple[str, Ints]]:
    """Yield each subgroup's label and its patients; without `by`, the whole trial."""
    if by is None:
        yield "", np.arange(len(regression.table))
        return
    labels = labelled(as_table(regression.table[[by]])[by])
    for code, label in enumerate(labels.categories):
        yield label, np.flatnonzero(labels.codes == code)
