"""What was read and how it was analysed, in words that a saved trial keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinalis import __version__
from ordinalis.io.values import listing, text_of
from ordinalis.model.design import Design
from ordinalis.posterior.saving.archive import expect, texts
from ordinalis.posterior.wording import level_name
from ordinalis.report.text import format_run, format_sampling, format_scale
from ordinalis.tasks.trial.analysis import Analysis
from ordinalis.tasks.trial.imputation import imputations
from ordinalis.tasks.trial.regression import LONG_SCALE
from ordinalis.words import counted, listed, percentage


@dataclass(frozen=True)
class Account:
    """The words around a trial's tables."""

    arm: str  # the name of its column
    time: str | None  # the times' unit, or else the name of their column
    interval: float
    above: float | None  # the odds ratio of `p_above`
    facts: Mapping[str, list[str]]
    methods: str

    @classmethod
    def of(cls, analysis: Analysis, interval: float, above: float | None) -> "Account":
        methods = " ".join([*_model_sentences(analysis), *_closing_sentences(analysis, interval)])
        columns = analysis.protocol.arm, _time_name(analysis)
        return cls(*columns, float(interval), above, _facts(analysis), methods)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Account":
        return cls(
            expect(stored["arm"], str),
            expect(stored["time"], str | None),
            expect(stored["interval"], float),
            expect(stored["above"], float | None),
            {heading: list(texts(lines)) for heading, lines in stored["facts"].items()},
            expect(stored["methods"], str),
        )


def _time_name(analysis: Analysis) -> str | None:
    visits = analysis.patients.visits
    return None if visits is None else visits.unit or analysis.protocol.time


def _facts(analysis: Analysis) -> dict[str, list[str]]:
    protocol, patients, common = analysis.protocol, analysis.patients, analysis.fits[0]
    scale, visits = patients.scale, patients.visits
    lacking = "no outcome" + " at the last visit" * (visits is not None)
    arms = [
        f"{row['arm']}{' (control arm)' * (number == 0)}: {counted(row['patients'], 'patient')}, "
        f"{row['missing_outcome']:,} with {lacking}"
        + (f"; {counted(row['missed_visits'], 'missed visit')}" if visits else "")
        for number, row in enumerate(patients.by_arm().to_dict("records"))
    ]
    levels = format_scale(scale).removesuffix(f" ({scale.source})").replace(" < ", ", ")
    facts = {
        "Outcome": [f"{protocol.outcome}, from worst to best: {levels}"],
        "Question": [*filter(None, [patients.question])],
        "Arms": arms,
        "Dropped": [f"{counted(n, 'row')}: {why}" for why, n in patients.dropped.items() if n],
        "Adjusted": [f"for {protocol.adjust}"] * bool(protocol.adjust),
        "Imputed": [f"{name} for {counted(n, 'patient')}" for name, n in _gaps(analysis).items()],
    }
    notes = list(patients.notes)
    if visits is None:
        notes += common.notes  # a chain's concern its own terms, which have priors to suit
    else:
        ends = [level_name(scale, int(level)) for level in np.flatnonzero(visits.absorbing)]
        start = f"{_time_name(analysis)} {text_of(visits.times[0])}"
        facts["Visits"] = [
            f"{start} (baseline), then {_schedule(visits.times)}",
            *([f"absorbing: {listed(ends)}"] if ends else []),
        ]
    if protocol.sceptical:
        facts["Prior"] = [f"sceptical: {protocol.sceptical_range}"]
        if analysis.fits[1].design.spec.cuts.group_column:
            notes.append(
                "On a scale this long each arm has cuts of its own, so the sceptical prior acts on "
                "the odds ratio alone."
            )
    return facts | {"Sampler": [format_sampling(common.draws)], "Notes": notes}


def _gaps(analysis: Analysis) -> dict[str, int]:
    return {name: int(n) for name, n in analysis.patients.table.isna().sum().items() if n}


def _schedule(times: Any) -> str:
    if len(times) <= 13:
        return listing(times[1:])
    return f"{listing(times[1:4])}, ... {text_of(times[-1])} ({len(times) - 1} visits)"


def _model_sentences(analysis: Analysis) -> Iterator[str]:
    protocol, patients = analysis.protocol, analysis.patients
    adjusted = f", adjusted for {protocol.adjust}" if protocol.adjust else ""
    yield (
        f"We analysed all {len(patients.table):,} randomised patients by their allocated arm, with "
        f"Bayesian ordinal models of {protocol.outcome}{adjusted}."
    )
    if patients.visits is not None:
        yield (
            "These were first-order transition models: each visit depended on the state at the "
            "previous one, the time, the gap between the two and the arm. The chance of each state "
            "followed by multiplying transitions from each patient's own baseline. Time gained is "
            "the sum of the differences in these chances, with each visit standing for the time "
            "since the one before. Intervals were widened wherever the variance between patients, "
            "by the infinitesimal jackknife, exceeded the posterior variance."
        )
    yield "The odds ratio is from a proportional odds model; above 1 it favours the treated arm."
    yield (
        f"All other measures are from {_free_model(analysis.fits[1].design)}, and are "
        "standardised by giving every patient each arm in turn."
    )
    if protocol.by:
        yield (
            f"Effects within subgroups of {listed(protocol.by, most=12)} were partially pooled, in "
            "separate models for each factor."
        )
    if analysis.utilities is not None:
        yield f"The utilities, from worst to best, were {listing(analysis.utilities, 30)}."


def _free_model(design: Design) -> str:
    levels = len(design.encoding.levels)
    if levels == 2:
        return "a logistic model"
    if levels <= LONG_SCALE:
        return (
            f"a {design.spec.family} logit model in which the arm's effect could differ by "
            "threshold, shrunk towards a common one"
        )
    return "a model in which the arm could change the shape of the outcome's distribution"


def _closing_sentences(analysis: Analysis, interval: float) -> Iterator[str]:
    protocol, patients, draws = analysis.protocol, analysis.patients, analysis.fits[0].draws
    if gaps := _gaps(analysis):
        yield (
            f"Missing values of {listed(list(gaps), most=12)} were imputed {imputations(patients)} "
            "times, by predictive mean matching on arm, outcome and the other covariates, and the "
            "draws were pooled."
        )
    if lost := int((~patients.has_outcome).sum()):
        given = "arm, covariates and previous state" if patients.visits else "arm and covariates"
        yield f"Missing outcomes ({lost:,}) were taken to be missing at random, given {given}."
    if protocol.sceptical:
        yield f"A sceptical log-normal prior put {protocol.sceptical_range}."
    verdict = "passed" if all(each.ok for each in analysis.diagnoses.values()) else "FAILED"
    yield (
        f"Each model was sampled with Ordinalis {__version__} ({draws.samples.method}; seed "
        f"{draws.samples.seed}), in {format_run(draws)}, and the convergence checks {verdict}. "
        "Estimates are posterior means (geometric means for ratios), with central "
        f"{percentage(interval)} intervals."
    )
