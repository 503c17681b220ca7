"""From a file or table to a trial's patients. No randomised patient is dropped."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.errors import DataError, FormulaError
from ordinalis.io.faults import Faults
from ordinalis.io.levels.answers import read_answers
from ordinalis.io.reading.provenance import require_rows
from ordinalis.io.reading.tables import Tally, check_missing, column_names, select
from ordinalis.io.reduction.cells import drop_rows
from ordinalis.io.reduction.columns import as_counts, as_labels
from ordinalis.io.reduction.expansion import expansion_notes
from ordinalis.io.reduction.predictors import read_predictor
from ordinalis.io.values import as_list, fold, listing, text_of
from ordinalis.posterior.answers.comparisons import match_label
from ordinalis.tasks.trial.outcomes import OutcomeScale
from ordinalis.tasks.trial.patients import Patients
from ordinalis.tasks.trial.protocol import Protocol
from ordinalis.tasks.trial.visits import read_visits
from ordinalis.words import quote

_MOST_ARMS, _MOST_SUBGROUPS, _MOST_PATIENTS = 30, 100, 5_000_000
_MUCH_MISSING = 0.1
_CONTROL = re.compile(
    r"(control|placebo|sham|untreated|usual care|standard( of)? care)\b.*|0|false"
)
_PATIENT = re.compile(
    r"(patient|subject|participant|u?subj|pat|pt|p)?[ _.]?id|patient|subject|participant"
)
_LEAST_REPEATED = 10  # patients; if each stays in one arm, no site has reused their numbers


def read_patients(
    data: Any,
    protocol: Protocol,
    *,
    control: Any,
    better: str | None,
    levels: Any,
    missing: Any,
    absorbing: Any,
    schedule: Any,
) -> tuple[Patients, OutcomeScale]:
    """Read a row for each patient, each visit or each count."""
    if protocol.time is None and (as_list(absorbing) or schedule is not None):
        raise FormulaError(
            f"{argument('absorbing')} and {argument('schedule')} need repeated visits: "
            f"{argument('time')} and {argument('patient')}."
        )
    others = [*protocol.patient, *filter(None, [protocol.time, protocol.weights])]
    used = [protocol.outcome, protocol.arm, *protocol.covariates, *others]
    check_missing(missing, used, data)
    rows = select(data, used)
    require_rows(rows)
    source = Tally(rows, np.ones(len(rows)), rows.attrs["dropped"])
    notes, uses, columns = list(source.notes), protocol.adjustment.uses, {}
    with Faults() as faults:
        for name in (protocol.arm, *protocol.covariates):
            with faults.noted():
                if name in uses:
                    read = read_predictor(rows[name], uses[name], missing, source.repeats)
                    columns[name] = read.values
                    notes += read.notes
                else:
                    columns[name] = as_labels(rows[name], missing=missing, notes=notes)
        with faults.noted():
            answers = read_answers(rows[protocol.outcome], levels=levels, missing=missing)
    table, oriented = pd.DataFrame(columns), OutcomeScale.of(answers.scale, better)
    answers, scale = oriented.oriented(answers), oriented.scale
    if better is None:
        notes.append(
            f"{listing(scale.labels[-1:])} is taken as the best {protocol.outcome}, since "
            f"{argument('better')} was not given."
        )

    if protocol.time is None:
        counts = source.repeats
        if protocol.weights:
            counts = as_counts(rows[protocol.weights], missing=missing)
            notes += expansion_notes(source, [protocol.outcome, *table], protocol.weights, counts)
        else:
            _require_a_row_each(data, protocol, missing)
        kept, dropped = _each_patient(table[protocol.arm], counts, protocol, source)
        high = np.where(answers.low < 0, len(scale.labels) - 1, answers.high)
        table = table.take(kept).reset_index(drop=True)
        patients = Patients(table, scale, answers.low.clip(min=0)[kept], high[kept], None, dropped)
    else:
        ends = oriented.absorbing(absorbing)
        patients = read_visits(source, table, answers, protocol, ends, schedule, missing)
    table = patients.table.assign(**{protocol.arm: _control_first(patients.arm, protocol, control)})
    notes += [*scale.notes, *patients.notes, *_missing_notes(patients, protocol.outcome)]
    question = rows.attrs.get("questions", {}).get(protocol.outcome)
    patients = replace(patients, table=table, notes=tuple(dict.fromkeys(notes)), question=question)
    _require_enough(patients, protocol)
    _require_comparable(patients.table, protocol)
    return patients, oriented


def _require_a_row_each(data: Any, protocol: Protocol, missing: Any) -> None:
    """Refuse a table of visits, whose rows would each count as a patient."""
    roles = [protocol.outcome, protocol.arm]
    names = column_names(data, roles)
    ids = [name for name in names if _PATIENT.fullmatch(fold(name)) and names.count(name) == 1]
    if not ids or not {*roles, *protocol.adjustment.groups}.isdisjoint(ids):
        return
    table = select(data, [*roles, *ids])
    for name in ids:
        arms = table[protocol.arm].groupby(as_labels(table[name], missing=missing), observed=True)
        if (arms.size() > 1).sum() >= _LEAST_REPEATED and arms.nunique().max() == 1:
            raise DataError(
                f"There are {len(table):,} rows for {arms.ngroups:,} values of {name!r}, and each "
                f"row would count as a patient. For repeated visits, pass {argument('time')} and "
                f"{argument('patient')}, or keep one visit's rows. Otherwise add (1 | "
                f"{quote(name)}) to {argument('adjust')}."
            )


def _require_comparable(table: pd.DataFrame, protocol: Protocol) -> None:
    """Refuse a covariate whose effect could not be told from the arm's."""
    arm = table[protocol.arm]
    for name in protocol.adjustment.predictors:
        column = table[name]
        is_fixed_by_arm = column.groupby(arm, observed=True).nunique().max() == 1
        is_text = isinstance(column.dtype, pd.CategoricalDtype)
        is_nested = is_text and arm.groupby(column, observed=True).nunique().max() == 1
        if column.nunique() > 1 and (is_fixed_by_arm or is_nested):
            raise DataError(
                f"The effect of {name!r} cannot be told from that of {protocol.arm!r}, since one "
                f"follows from the other. Leave it out of {argument('adjust')}, or write (1 | "
                f"{quote(name)}) there if its groups were randomised whole."
            )


def _each_patient(
    arm: pd.Series, counts: Floats, protocol: Protocol, source: Tally
) -> tuple[Any, dict[str, int]]:
    """Return the row of each patient, and the rows that stand for none."""
    reasons = {
        f"{protocol.arm} is missing": arm.isna().to_numpy(),
        f"{protocol.weights} is empty or 0": ~(counts > 0),
    }
    keep, dropped = drop_rows(reasons, source.repeats, source.dropped)
    if (size := counts[keep].sum()) > _MOST_PATIENTS:
        raise DataError(
            f"There are {size:,.0f} patients, and the limit is {_MOST_PATIENTS:,}. For more, use "
            "od.fit and its contrasts."
        )
    return np.repeat(np.flatnonzero(keep), counts[keep].astype(np.int64)), dropped


def _control_first(arm: pd.Categorical, protocol: Protocol, control: Any) -> pd.Categorical:
    arm = arm.remove_unused_categories()
    labels = list(arm.categories)
    if not 2 <= len(labels) <= _MOST_ARMS:
        raise DataError(
            f"A trial needs 2 to {_MOST_ARMS} arms, but {protocol.arm!r} holds {listing(labels)}."
        )
    if control is None:
        found = [label for label in labels if _CONTROL.fullmatch(fold(label))]
        if len(found) != 1:
            raise DataError(
                f"Pass {argument('control')}, the arm to compare with: one of {listing(labels)}."
            )
        control = found[0]
    if (first := match_label(control, labels)) is None:
        raise DataError(
            f"{argument('control')} is {text_of(control)!r}, but the arms in {protocol.arm!r} are "
            f"{listing(labels)}."
        )
    return arm.reorder_categories(list(dict.fromkeys([first, *labels])), ordered=False)


def _missing_notes(patients: Patients, outcome: str) -> Iterator[str]:
    share, totals = 1 - patients.has_outcome.mean(), patients.observed().sum()
    if share and totals.get("None") == 0:
        yield (
            f"No {outcome} is 'None', and some are empty. pandas reads that word as missing, so "
            "pass the file's path in place of its DataFrame."
        )
    if share > _MUCH_MISSING:
        when = " at the last visit" * bool(patients.visits)
        yield (
            f"{share:.0%} of patients have no {outcome}{when}. The answer assumes that they fared "
            "like similar patients in their arm."
        )


def _require_enough(patients: Patients, protocol: Protocol) -> None:
    known, visits = patients.has_outcome, patients.visits
    if visits is not None:
        known = (visits.states >= 0).sum(axis=1) > 1
    for arm, count in zip(patients.arms, np.bincount(patients.arm.codes, known), strict=True):
        if not count:
            after = " after their baseline" if visits else ""
            raise DataError(f"No patient in the arm {arm!r} has a {protocol.outcome!r}{after}.")
    for name in protocol.covariates:
        if not (values := patients.table[name].nunique()):
            raise DataError(f"{name!r} is missing for every patient. Leave it out.")
        if name in protocol.by and not 2 <= values <= _MOST_SUBGROUPS:
            raise DataError(
                f"{argument('by')} needs 2 to {_MOST_SUBGROUPS} subgroups, but {name!r} has "
                f"{values:,}. Group a measurement into a few bands first."
            )
