"""The first section of a fit's report: what the model says, in the terms of the answers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.errors import OrdinalisError
from ordinalis.io.values import number_of
from ordinalis.posterior.answering import Answering, driven_note
from ordinalis.posterior.answers.comparisons import (
    default_values,
    ordered_values,
    quantiles_of,
    value_names,
)
from ordinalis.posterior.answers.curves import LANDMARKS, curved_columns
from ordinalis.posterior.answers.headlines import Headlines
from ordinalis.posterior.answers.odds import ratio_table
from ordinalis.posterior.answers.populations import Nesting, default_groups, groups_phrase
from ordinalis.posterior.answers.strata import split_answers
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.wording import direction, level_span
from ordinalis.report.pages.report import Part, Points, Section, Table, percent, short_number
from ordinalis.report.typesetting import format_number
from ordinalis.words import interval_ends, listed, percentage

_MOST_SCALES = 4
_MOST_COLUMNS = 12
_MOST_COMPARED = 8  # values of a column; any more are ranked
_MOST_SENTENCES = 3  # for one column; any more comparisons go in a table
_MOST_RANKINGS = 3
_ENDS = 5  # of a long ranking
_MOST_RANKED = 40
_MOST_RATIOS = 24
_MOST_RATIO_WORK = 2000  # columns x cuts, where each cut has its own ratio


def answer_section(fitted: Answering) -> Section:
    """Return contrasts and rankings in words, the shares of the levels, and odds ratios."""
    design, draws = fitted.design, fitted.draws
    strata, parts = split_answers(design), list[Part]()
    if question := design.cells.questions.get(design.spec.answer):
        parts.append(f'{design.spec.answer} is the answer to "{question}"')
    parts += fitted.held_sds.values()
    ratios = [
        part for part in _odds_ratios(fitted) if not (isinstance(part, str) and part in parts)
    ]
    is_one = len(strata.values) == 1
    for stratum in strata.largest(_MOST_SCALES):
        found = Headlines(design, draws, strata, stratum)
        if found.bands.name:
            parts.append(f"On the scale of {found.bands.name}:")
        parts += _of_scale(fitted, found, ratios if is_one else [])
    if len(strata.values) > _MOST_SCALES:
        parts.append(f"These are the {_MOST_SCALES} most used of {len(strata.values)} scales.")
    return Section("The answer", parts if is_one else parts + ratios)


def _of_scale(fitted: Answering, found: Headlines, ratios: list[Part]) -> Iterator[Part]:
    design, spec = found.design, found.design.spec
    # Setting one column of a nested grouping would make up groups that do not exist.
    terms = (*spec.location_terms.groups, *spec.scale_terms.groups)
    nested = {column for term in terms if len(term.columns) > 1 for column in term.columns}
    columns = dict.fromkeys([*spec.predictors, *(g for g in spec.groups if g not in nested)])
    compared, ranked = {}, {}
    for column in (name for name in columns if not found.derived.sources(name)):
        values = _values(found, column)
        is_short = column in spec.predictors and len(values) <= _MOST_COMPARED
        if len(values) > 1 and (is_short or len(values) == 2):
            compared[column] = values
        elif len(values) > 1:
            ranked[column] = values
    if compared:
        yield from _comparisons(fitted, found, dict(list(compared.items())[:_MOST_COLUMNS]))
    yield from ratios
    for column in list(ranked)[:_MOST_RANKINGS]:
        yield from _ranking(fitted, found, column, ranked[column])
    if rest := [*compared][_MOST_COLUMNS:] + [*ranked][_MOST_RANKINGS:]:
        yield f"For {listed(rest)}, see the estimates below, or use contrast()."
    yield from _shares(found)
    samples = [f"a sample of {found.fewest_rows:,} or more rows"] if found.fewest_rows else []
    if found.fewest_draws:
        samples.append(f"at least {found.fewest_draws:,} of the draws")
    if samples:
        exact = "contrast() uses them all" if design.spec.predictors else ""
        yield f"For speed, these averages use {listed(samples)}{f'; {exact}' if exact else ''}."


def _values(found: Headlines, column: str) -> list[Any]:
    """Return the values of a column to compare, the reference first."""
    labels = ordered_values(found.design, column)
    if labels is None and column in curved_columns(found.design.encoding):
        # Two quartiles could lie on either side of a peak, and show no effect at all.
        return list(dict.fromkeys(quantiles_of(found.design, column, [0.5, *LANDMARKS])))
    if labels is None:
        values, reference = default_values(found.design, column)
        return list(dict.fromkeys([reference, *values]))
    present = found.present(column)
    return [label for label in labels if label in present]


def _averages(
    fitted: Answering, found: Headlines, column: str, values: list[Any], score: Floats
) -> tuple[Floats, list[str]]:
    """Return the draws at each value, and what they average over and rest on."""
    design, basis = fitted.design, fitted.basis(column, values)
    averages, notes = found.at(column, values, score, basis.model), []
    if (groups := default_groups(design, column)) != "fitted":
        notes.append(f"This is {groups_phrase(design.encoding, groups)}.")
    notes += [*Nesting(design, column).notes, *found.derived.notes(column), *basis.notes]
    for rows in found.rows_at(column, values) if fitted.has_unfixed_rows else ():
        if (unfixed := fitted.unfixed(rows)).any():
            return averages, [*notes, fitted.unfixed_note("this answer", rows[unfixed])]
    pull = basis.model.pull.thinned(averages.shape[1])
    is_driven = pull.drives(averages[1:] - averages[0]).any()
    return averages, notes + [driven_note("this answer")] * bool(is_driven)


def _comparisons(
    fitted: Answering, found: Headlines, columns: dict[str, list[Any]]
) -> Iterator[Part]:
    scale, threshold = found.bands.scale, found.threshold()
    event = level_span(scale, threshold, len(scale.labels) - 1)
    score = (np.arange(len(scale.labels)) >= threshold).astype(float)
    sentences, rows, table_notes = [], [], []
    interval = found.draws.interval
    for column, values in columns.items():
        shares, notes = _averages(fitted, found, column, values, score)
        names = value_names(found.design, column, values)
        for name, own in zip(names[1:], shares[1:], strict=True):
            change = 100 * (own - shares[0])
            sign = 1 if change.mean() >= 0 else -1
            chance = percent(float(np.mean(sign * change > 0)))
            first, second = _share(own.mean()), _share(shares[0].mean())
            if len(values) - 1 > _MOST_SENTENCES:
                signed = "{} ({} to {})".format(*_points(change, interval))
                likely = percent(float(np.mean(change > 0)))
                rows.append((column, name, first, f"{names[0]}: {second}", signed, likely))
                continue
            size, lower, upper = _points(sign * change, interval)
            word = "more" if sign > 0 else "less"
            sentences.append(
                f"{first} when {column} is {name}, against {second} when it is {names[0]}: "
                f"{size} percentage points {word} ({_named(interval)} {lower} to {upper}). The "
                f"probability that it is {word} is {chance}."
            )
        if len(values) - 1 <= _MOST_SENTENCES:
            sentences[-1] = " ".join([sentences[-1], *notes])
        elif notes:
            table_notes.append(" ".join([f"{column}:", *notes]))
    yield (
        f"How often {found.design.spec.answer} is {event}, with one column changed in every row "
        "and the others as they are in the data:"
    )
    if sentences:
        yield Points(sentences)
    if rows:
        headings = ["column", "value", "share", "against", "difference", "P(more)"]
        yield Table(
            pd.DataFrame(rows, columns=headings),
            f"Differences are in percentage points, with {_named(interval)}s.",
        )
        yield from table_notes


def _share(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.9995 else "<0.1%" if share < 0.5 else ">99.9%"


def _named(interval: float) -> str:
    return f"{percentage(interval)} interval"


def _points(change: Floats, interval: float) -> list[str]:
    found = mean_and_interval(change, interval=interval)
    digits = (
        1 if not 0 < (width := found[2] - found[1]) < 0.3 else 1 - math.floor(math.log10(width))
    )
    return [f"{value:z.{min(digits, 4)}f}" for value in found]


def _ranking(fitted: Answering, found: Headlines, column: str, values: list[Any]) -> Iterator[Part]:
    scale, spec = found.bands.scale, found.design.spec
    is_whole = len(values) <= (_MOST_RANKED if column in spec.predictors else 2 * _ENDS)
    chosen = values if is_whole else found.extremes(column, values, _ENDS)
    means, caveats = _averages(fitted, found, column, chosen, np.array(scale.scores))
    order, spread = np.argsort(-means.mean(axis=1), kind="stable"), float(np.median(means.std(1)))
    rows, interval = [], found.draws.interval
    estimates = mean_and_interval(means, interval=interval)
    for k in order:
        mean, lower, upper = (format_number(v, 3 * spread) for v in estimates[k])
        rows.append((chosen[k], mean, f"{lower} to {upper}"))
    yield (
        f"The model's mean {spec.answer} is highest when {column} is {rows[0][0]} ({rows[0][1]}), "
        f"and lowest when it is {rows[-1][0]} ({rows[-1][1]})."
    )
    notes = [] if is_whole else [f"The {_ENDS} highest and the {_ENDS} lowest of {len(values):,}."]
    if not is_whole:
        rows.insert(_ENDS, ("\u2026", "", ""))
    if len(found.design.cells.table.columns) > 1 + len(Nesting(found.design, column).carried):
        caveats.append("Each is averaged over the same values of the other columns.")
    notes += caveats
    if tuple(map(number_of, scale.labels)) != scale.scores:
        notes.append(f"The levels count as {scale.scores[0]:g} to {scale.scores[-1]:g}.")
    notes.append("Where intervals overlap, the order is uncertain.")
    yield Table(pd.DataFrame(rows, columns=[column, "mean", _named(interval)]), " ".join(notes))


def _shares(found: Headlines) -> Iterator[Part]:
    answer, labels = found.design.spec.answer, found.bands.labels
    mean, lower, upper = mean_and_interval(found.shares(), interval=found.draws.interval).T
    if len(labels) == len(found.bands.scale.labels):
        top = int(mean.argmax())
        yield f"Overall, the commonest level of {answer} is {labels[top]}, at {_share(mean[top])}."
    else:
        yield f"Overall, the {len(found.bands.scale.labels):,} levels of {answer} fall as follows."
    intervals = [f"{_share(low)} to {_share(high)}" for low, high in zip(lower, upper, strict=True)]
    rows = zip(labels, map(_share, mean), intervals, strict=True)
    table = pd.DataFrame(rows, columns=[answer, "share", _named(found.draws.interval)])
    yield Table(table, "The shares that the model expects in data like these.")


def _odds_ratios(fitted: Answering) -> Iterator[Part]:
    encoding, interval = fitted.design.encoding, fitted.draws.interval
    by_cut = encoding.scale or encoding.cuts.varying_columns
    if by_cut and len(encoding.location.columns) * len(encoding.boundaries) > _MOST_RATIO_WORK:
        return
    try:
        ratios, notes = fitted.odds_ratios(interval)
    except OrdinalisError:  # another link, or no fixed predictors
        return
    limits = [_ratios(*ratio.limits) for ratio in ratios]
    if len(ratios) <= _MOST_COMPARED:
        asides = (f" ({_named(interval)} {lower} to {upper})" for _, lower, upper in limits)
        sentences = [f"{r.sentence(aside)}." for r, aside in zip(ratios, asides, strict=True)]
        yield from ("As odds ratios:", Points(sentences))
        yield from notes
        return
    whole = ratio_table(ratios)
    table = pd.DataFrame(limits, whole.index, ["odds ratio", *interval_ends(interval)])
    table["P(above 1)"] = whole["p_above_one"].map(percent)
    if any(ratio.caveat for ratio in ratios):
        table["caveat"] = [ratio.caveat for ratio in ratios]
    favoured = direction(encoding.scales, fitted.design.spec.answer)
    yield f"As odds ratios, where one above 1 favours {favoured}:"
    yield Table(table, f"For example, {ratios[0].sentence()}.", most=_MOST_RATIOS)
    yield from notes


def _ratios(middle: float, lower: float, upper: float) -> list[str]:
    """Write a ratio and its limits, with more digits where three would not tell them apart."""
    if upper < 1.03 * lower:
        return [format_number(value, upper - lower) for value in (middle, lower, upper)]
    return [short_number(value) for value in (middle, lower, upper)]
