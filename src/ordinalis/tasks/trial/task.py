"""A randomised trial: from its table to a `Trial`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ordinalis.arguments import require_interval
from ordinalis.inference.settings import NUTS, Gibbs
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.io.reading.tables import column_names
from ordinalis.model.priors.base import Prior
from ordinalis.posterior.diagnosis import joint_diagnosis
from ordinalis.posterior.draws import warn_if_failed
from ordinalis.posterior.fitting import Plan
from ordinalis.regression.model import chosen_sampler
from ordinalis.report.progress import ProgressBar
from ordinalis.tasks.trial.account import Account
from ordinalis.tasks.trial.analysis import Analysis
from ordinalis.tasks.trial.measures import Line, measure_table, occupancy_table
from ordinalis.tasks.trial.protocol import Protocol, require_ratio
from ordinalis.tasks.trial.reading import read_patients
from ordinalis.tasks.trial.result import Trial

_DRAWS, _FEWER_DRAWS = 1000, 500
_MANY_VISITS = 10_000  # with these the posterior is so near to normal that fewer draws do


def trial(
    data: Any,
    *,
    outcome: str | None = None,
    arm: str | None = None,
    control: Any = None,
    better: str | None = None,
    adjust: str | Sequence[str] | None = None,
    utilities: Any = None,
    by: str | Sequence[str] | None = None,
    sceptical: float | bool | None = None,
    odds_ratio_above: float | None = None,
    time: str | None = None,
    patient: str | Sequence[str] | None = None,
    absorbing: Any = None,
    schedule: Sequence[float] | None = None,
    interval: float = 0.95,
    levels: Any = None,
    missing: Any = None,
    encoding: str | None = None,
    weights: str | None = None,
    priors: Mapping[str, Prior] | None = None,
    chains: int = 4,
    draws: int | None = None,
    seed: int | None = None,
    sampler: NUTS | Gibbs | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Trial:
    """Compare each arm of a randomised trial with its control, on an ordered outcome.

    Args:
        data: a table or the path of a file, with a row for each patient or for each visit.
        outcome, arm: the names of their columns.
        control: the arm to compare with. Needless if one is called "control", "placebo" or 0.
        better: "higher" (the default) or "lower": the end of the scale that is good.
        adjust: baseline covariates, as in "age + sex + (1 | site)", or a list of columns.
        utilities: what each level is worth: a dict by level, or a list from lowest to highest.
        by: columns of subgroups, whose effects are partially pooled.
        sceptical: the prior puts 95% of each odds ratio between this and its inverse. True means 2.
        odds_ratio_above: also give the chance that each odds ratio exceeds this.
        time, patient: the columns of repeated visits. Each patient's first is their baseline.
        absorbing: the levels, such as death, that end a patient's record.
        schedule: the planned times of the visits. By default they are found from the data.
        interval: the probability that each interval holds.
        levels, missing, encoding, weights, priors: as in `Model`.
        chains, draws, seed, sampler, threads, progress: as in `Model.fit`. `draws` defaults to
            1,000, or to 500 past 10,000 scheduled visits.
    """
    plan = Plan.of(chains, _DRAWS if draws is None else draws, seed, threads)
    sampler = chosen_sampler(sampler)
    require_interval(interval)
    if odds_ratio_above is not None:
        odds_ratio_above = require_ratio("odds_ratio_above", odds_ratio_above)
    data = with_encoding(data, encoding)
    protocol = Protocol.of(
        outcome=outcome,
        arm=arm,
        time=time,
        weights=weights,
        adjust=_as_columns(adjust, data, [outcome, arm]),
        by=by,
        patient=patient,
        sceptical=sceptical,
        priors=priors,
    )
    patients, scale = read_patients(
        data,
        protocol,
        control=control,
        better=better,
        levels=levels,
        missing=missing,
        absorbing=absorbing,
        schedule=schedule,
    )
    if draws is None and patients.visits and patients.visits.states.size > _MANY_VISITS:
        plan = replace(plan, draws=_FEWER_DRAWS)
    analysis = Analysis(protocol, patients, scale.utilities(utilities))
    with ProgressBar(progress) as bar:
        analysis.run(plan, sampler, bar)
    diagnosis, lines = joint_diagnosis(analysis.diagnoses), analysis.lines
    warn_if_failed(diagnosis)
    fit, free_fit = (replace(f, draws=f.draws.with_interval(interval)) for f in analysis.fits)
    return Trial(
        table=measure_table(lines, patients.arms, interval, odds_ratio_above),
        occupancy=patients.visits and occupancy_table(analysis.shares, patients, interval),
        arms=patients.by_arm(),
        observed=patients.observed(),
        fit=fit,
        free_fit=free_fit,
        account=Account.of(analysis, interval, odds_ratio_above),
        _log_odds={name: lines[Line("odds_ratio", name)] for name in patients.arms[1:]},
        _diagnosis=diagnosis,
    )


def _as_columns(adjust: Any, data: Any, roles: list[Any]) -> Any:
    """Return text such as "Age (years), sex" as a list, if it names nothing but columns."""
    if not isinstance(adjust, str) or not all(isinstance(name, str) for name in roles):
        return adjust
    names = set(column_names(data, roles))
    splits = [adjust], adjust.split("+"), re.split("[+,]", adjust)
    lists = ([part.strip() for part in parts] for parts in splits)
    return next((each for each in lists if names.issuperset(each)), adjust)
