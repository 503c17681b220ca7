"""A fit's answers together with its checks: which model answers, and what the answer rests on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools
from ordinalis.errors import OrdinalisError
from ordinalis.inference.sampling import Progress
from ordinalis.inference.settings import NUTS
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.design import Design
from ordinalis.model.tables import Groups
from ordinalis.posterior.answers.averages import Average, rows_or_average
from ordinalis.posterior.answers.contrasts import Comparison, Contrast
from ordinalis.posterior.answers.derived import Derived
from ordinalis.posterior.answers.estimability import Estimability
from ordinalis.posterior.answers.odds import OddsRatio, odds_ratios
from ordinalis.posterior.answers.predictions import Prediction
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.cut_effects import ALARM_RATE
from ordinalis.posterior.criticism.departures import departure_p_values
from ordinalis.posterior.criticism.freeing import Freed, free_columns, free_groups
from ordinalis.posterior.criticism.model_check import ModelCheck, check_model
from ordinalis.posterior.criticism.prior_pull import PriorPull
from ordinalis.posterior.draws import Draws, warn_at_caller, warn_if_failed
from ordinalis.posterior.fitting import Plan
from ordinalis.posterior.sandwich import as_sampled, draw_regression
from ordinalis.words import listed

# A column's cuts are freed below this p-value. Freeing them needlessly only widens an interval,
# while a violation that is missed leaves it wrong, so the level is far above the usual 0.05.
# docs/answers.md gives the coverage that follows.
DOUBT = 0.2


@dataclass(frozen=True)
class Basis:
    """The model that answers for one column, and what to say of that."""

    model: "Answering"
    notes: tuple[str, ...] = ()


class Answering:
    """One fitted model. All that it works out is kept, refits included.

    `progress` opens a display of a refit's progress. `is_full_rank` spares the search for rows
    that the data do not fix.
    """

    def __init__(
        self,
        design: Design,
        draws: Draws,
        progress: Callable[[], AbstractContextManager[Progress]],
        threads: int | None,
        *,
        is_full_rank: bool,
    ) -> None:
        self.design, self.draws, self._progress = design, draws, progress
        self._threads = threads
        self.has_unfixed_rows = not is_full_rank  # or may have
        self.parameters = Parameters(design.encoding, draws, draws.samples.seed)
        self._p_values: dict[str, float] = {}
        self._refits: dict[Any, Answering] = {}

    @cached_property
    def pull(self) -> PriorPull:
        return PriorPull.of(self.design, self.draws)

    @cached_property
    def _estimability(self) -> Estimability | None:
        return Estimability(self.design) if self.has_unfixed_rows else None

    @cached_property
    def _unfixed_coefficients(self) -> list[str]:
        return self._estimability.unfixed_coefficients if self._estimability else []

    @cached_property
    def check(self) -> ModelCheck:
        """Whether the model reproduces the data, and whether the priors are driving it."""
        unfixed = [f"coef[{name}]" for name in self._unfixed_coefficients]
        return check_model(self.design, self.draws, self.pull, [*unfixed, *self.held_sds])

    @cached_property
    def held_sds(self) -> dict[str, str]:
        """The location's sds that the defaults fix, each with a note on what rests on it."""
        populations = [each.population for each in self.design.encoding.location.groupings]
        return {p.sd: note for p in populations for note in p.held_notes(self.design.priors)}

    def p_value(self, column: str) -> float:
        """Return that of one effect of `column` at every cut; NaN if there is nothing to test."""
        if column not in self._p_values:
            found = self._screened
            if column not in found and len(found) < len(self.design.spec.predictors):
                found = departure_p_values(self.design, self.draws, column)
            self._p_values[column] = found.get(column, np.nan)
        return self._p_values[column]

    @cached_property
    def _screened(self) -> dict[str, float]:
        return departure_p_values(self.design, self.draws, None)

    @property
    def contradicted(self) -> list[str]:
        """The columns whose effects clearly differ between cuts."""
        return [name for name, p in self._screened.items() if p * len(self._screened) < ALARM_RATE]

    def basis(self, column: str, values: Sequence[Any], proportional: bool | None = None) -> Basis:
        """Return this model or, if the data doubt its one effect of `column`, a freer one.

        `values` are those of the column at which it must predict.
        """
        basis = self._chosen_basis(column, values, proportional)
        missed = (m for m in basis.model.check.misfits if column in m.where or not m.where)
        if (misfit := next(missed, None)) is None:
            return basis
        caveat = f"This answer may be wrong, since the model misfits: {misfit.finding}"
        return replace(basis, notes=(*basis.notes, f"{caveat} {misfit.remedy}"))

    def _chosen_basis(self, column: str, values: Sequence[Any], proportional: bool | None) -> Basis:
        if not isinstance(proportional, bool | np.bool_ | None):
            raise OrdinalisError(f"proportional must be True or False, not {proportional!r}.")
        is_odds = self.design.spec.likelihood.has_proportional_odds
        assumption = f"{'proportional odds' if is_odds else 'one effect at every cut'} for {column}"
        if proportional:
            return Basis(self, ("This is the fitted model's answer, as proportional=True asks.",))
        if column not in self.design.spec.predictors:
            is_missed = any(list(misfit.where) == [column] for misfit in self.check.misfits)
            is_wanted = is_missed or proportional is not None
            if is_wanted and (freed := free_groups(self.design, column)):
                finding = f"The data contradict {assumption}" if is_missed else ""
                return self._freed_basis(freed, finding)
            return Basis(self)
        if np.isnan(p := self.p_value(column)):
            return Basis(self)
        chance = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
        if p >= DOUBT and proportional is None:
            return Basis(self, (f"It assumes {assumption}, which the data allow ({chance}).",))
        is_clear = p * max(len(self._screened), 1) < ALARM_RATE
        verb = "contradict" if is_clear else "cast doubt on" if p < DOUBT else "allow"
        finding = f"The data {verb} {assumption} ({chance})"
        # A correlated column's violation would otherwise be charged to this one.
        freed = free_columns(self.design, list(dict.fromkeys([column, *self.contradicted])), values)
        if freed is None:
            kept = f"{finding}, but this model's cuts cannot be freed, so the answer assumes it."
            return Basis(self, (kept,))
        return self._freed_basis(freed, finding)

    def _freed_basis(self, freed: Freed, finding: str) -> Basis:
        whose = listed(freed.columns, most=6)
        change = f"the cuts of {whose} freed"
        if freed.is_spread_only:
            change = f"the spread of the answers freed for {whose}, though not each cut"
        if not self.design.encoding.location.ordered_columns.keys().isdisjoint(freed.columns):
            change += ", in which mo() no longer makes every share move one way"
        note = (
            f"This answer is from a refit with {change}. In contrast(), proportional=True keeps "
            "the fitted model's."
        )
        key = frozenset(freed.columns), type(freed.design.spec.cuts), freed.is_spread_only
        model = self._refit((*key, freed.spread_groups), freed.design)
        failed = ["That refit FAILED its checks."] * (not model.draws.diagnosis.ok)
        return Basis(model, (f"{finding}. {note}" if finding else note, *failed))

    def _refit(self, key: Any, design: Design) -> "Answering":
        if key not in self._refits:
            plan = Plan.of(
                self.draws.chains, self.draws.draws, self.draws.samples.seed, self._threads
            )
            with self._progress() as progress:
                draws = draw_regression(
                    design, ordinal_target(as_sampled(design)), NUTS(), plan, progress
                )
            self._refits[key] = Answering(
                design, draws, self._progress, self._threads, is_full_rank=True
            )
        return self._refits[key]

    def contrast(
        self, column: str, value: Any, versus: Any, proportional: bool | None = None, **options: Any
    ) -> Contrast:
        """Return a contrast, from the model that `basis` chooses, with all that it rests on."""
        asked = Comparison(self.design, column, value, versus, **options)
        asked.shape(self.draws.total)  # refuses a request before any refit
        basis = self.basis(asked.column, [asked.versus, *asked.values], proportional)
        if basis.model is not self:
            warn_if_failed(basis.model.draws.diagnosis)
        found = asked.under(basis.model.parameters)
        settings = [
            asked.rows_at(each) for each in (asked.versus, *asked.values) if self._estimability
        ]
        unfixed = [self.unfixed(rows) for rows in settings]
        resting = np.zeros(found.p_positive.shape, bool)
        for i, own in enumerate(unfixed[1:]):
            resting[i] = (np.bincount(asked.population.stratum, own | unfixed[0]) > 0)[:, None]
        if resting.any():
            rows = next(rows[own] for rows, own in zip(settings, unfixed, strict=True) if own.any())
            caveats = [self.unfixed_note(found.lines_named(resting), rows)]
            warn_at_caller(caveats[0])
        else:
            driven = np.array([basis.model.pull.drives(each) for each in found.values])
            caveats = [driven_note(found.lines_named(driven))] if driven.any() else []
        return replace(found, notes=(*found.notes, *basis.notes, *caveats))

    def unfixed(self, rows: pd.DataFrame) -> Bools:
        """Return which rows have predictions that the data do not fix."""
        if self._estimability is None:
            return np.zeros(len(rows), bool)
        return self._estimability.unfixed(self.design.encoding.encode(rows, ignore_groups=True))

    def unfixed_note(self, subject: str, rows: pd.DataFrame) -> str:
        """Say that `subject` rests on the prior, because of these rows."""
        assert self._estimability is not None
        return (
            f"The data do not fix {subject}: nothing in them tells what happens at "
            f"{self._estimability.example(rows.iloc[0])}, so the prior decides."
        )

    def predict(
        self, new: Any, groups: Groups, options: Mapping[str, Any]
    ) -> tuple[Prediction | Average, list[str]]:
        """Return a question about rows, or about their average, and notes on what it rests on."""
        asked, notes = rows_or_average(self.design, self.parameters, new, groups, options)
        if isinstance(asked, Prediction):
            return asked, [*self._prediction_notes(asked), *notes]
        rows = asked.population.table
        if (unfixed := self.unfixed(rows)).any():
            notes = [*notes, self.unfixed_note("this average", rows[unfixed])]
            warn_at_caller(notes[-1])
        return asked, notes

    def _prediction_notes(self, prediction: Prediction) -> list[str]:
        """Return a note on the predicted rows that the data do not fix, and warn of them."""
        if self._estimability is None:
            return []
        rows = np.flatnonzero(self._estimability.unfixed(prediction.cases.encoded))
        if not len(rows):
            return []
        which = f"row{'s' * (len(rows) > 1)} {listed([str(row) for row in rows[:4]], len(rows))}"
        note = (
            f"The data do not fix the predictions for {which}: nothing in them tells what happens "
            "at that combination of predictors, so the prior decides."
        )
        warn_at_caller(note)
        return [note]

    def odds_ratios(self, interval: float) -> tuple[list[OddsRatio], list[str]]:
        """Return the odds ratios, each with any caveat of its own, and notes on them all."""
        found = odds_ratios(self.design, self.parameters)
        ratios = [self._with_caveat(replace(ratio, interval=interval)) for ratio in found]
        derived = Derived(self.design)
        notes = [
            f"{name} is computed from {listed(sources)}, so none of these can change alone as its "
            "ratio supposes. Use contrast, or write it as a term of the formula."
            for name in self.design.spec.predictors
            if (sources := derived.sources(name))
        ]
        notes += self.held_sds.values()
        if isinstance(ratios[0].key, tuple) or not self.contradicted:
            return ratios, notes
        return ratios, [
            *notes,
            f"The odds ratio differs between cuts for {listed(self.contradicted)}, so one ratio is "
            "only an average, and may have the wrong sign at some cuts.",
        ]

    def _with_caveat(self, ratio: OddsRatio) -> OddsRatio:
        if ratio.key in self._unfixed_coefficients:
            return replace(ratio, caveat="the data do not fix this ratio, so the prior decides")
        if not ratio.caveat and self.pull.drives(ratio.log_ratio):
            return replace(ratio, caveat="the priors drive its size")
        return ratio


def driven_note(subject: str) -> str:
    """Say that the priors have much to do with `subject`."""
    return f"The priors are driving {subject}: other priors would give another answer."
