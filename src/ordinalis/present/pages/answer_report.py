"""The first section of a fit's report: what the model says, in the terms of the answers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.data.design import Design
from ordinalis.data.values import number_of, text_of
from ordinalis.errors import OrdinalisError
from ordinalis.kernels.selection import mean_and_interval
from ordinalis.posterior.answers.comparisons import default_values, ordered_values
from ordinalis.posterior.answers.headlines import Headlines
from ordinalis.posterior.answers.odds import odds_ratios
from ordinalis.posterior.answers.strata import split_answers
from ordinalis.posterior.core.thinning import thinned
from ordinalis.posterior.draws import Draws
from ordinalis.present.pages.report import Part, Points, Section, Table, percent, short_number
from ordinalis.present.typesetting import format_number
from ordinalis.words import listed

_MOST_SCALES = 4
_MOST_COLUMNS = 12
_MOST_COMPARED = 8  # values of a column; any more are ranked
_MOST_SENTENCES = 3  # for one column; any more comparisons go in a table
_MOST_RANKINGS = 3
_ENDS = 5  # of a long ranking
_MOST_RANKED = 40
_MOST_RATIOS = 24
_MOST_RATIO_WORK = 2000  # columns x cuts, where each cut has its own ratio


def answer_section(design: Design, draws: Draws) -> Section:
    """Return contrasts and rankings in words, the shares of the levels, and odds ratios."""
    strata, parts = split_answers(design), list[Part]()
    ratios, is_one = list(_odds_ratios(design, draws)), len(strata.values) == 1
    for stratum in strata.largest(_MOST_SCALES):
        found = Headlines(design, draws, strata, stratum)
        if found.bands.name:
            parts.append(f"On the scale of {found.bands.name}:")
        parts += _of_scale(found, ratios if is_one else [])
    if len(strata.values) > _MOST_SCALES:
        parts.append(f"These are the {_MOST_SCALES} most used of {len(strata.values)} scales.")
    return Section("The answer", parts if is_one else parts + ratios)


def _of_scale(found: Headlines, ratios: list[Part]) -> Iterator[Part]:
    design, spec = found.design, found.design.spec
    # Setting one column of a nested grouping would make up groups that do not exist.
    terms = (*spec.location_terms.groups, *spec.scale_terms.groups)
    nested = {column for term in terms if len(term.columns) > 1 for column in term.columns}
    columns = dict.fromkeys([*spec.predictors, *(g for g in spec.groups if g not in nested)])
    compared, ranked = {}, {}
    for column in columns:
        values = _values(found, column)
        is_short = column in spec.predictors and len(values) <= _MOST_COMPARED
        if len(values) > 1 and (is_short or len(values) == 2):
            compared[column] = values
        elif len(values) > 1:
            ranked[column] = values
    if compared:
        yield from _comparisons(found, dict(list(compared.items())[:_MOST_COLUMNS]))
    yield from ratios
    for column in list(ranked)[:_MOST_RANKINGS]:
        yield from _ranking(found, column, ranked[column])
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
    if labels is None:
        values, reference = default_values(found.design, column)
        return list(dict.fromkeys([reference, *values]))
    present = found.present(column)
    return [label for label in labels if label in present]


def _comparisons(found: Headlines, columns: dict[str, list[Any]]) -> Iterator[Part]:
    labels, threshold = found.bands.scale.labels, found.threshold()
    event = _at_least(labels, found.bands.scale.scores, threshold)
    score = (np.arange(len(labels)) >= threshold).astype(float)
    sentences, rows = [], []
    for column, values in columns.items():
        shares, names = found.at(column, values, score), _names(values)
        for name, own in zip(names[1:], shares[1:], strict=True):
            change = 100 * (own - shares[0])
            sign = 1 if change.mean() >= 0 else -1
            chance = percent(float(np.mean(sign * change > 0)))
            first, second = _share(own.mean()), _share(shares[0].mean())
            if len(values) - 1 > _MOST_SENTENCES:
                signed = "{} ({} to {})".format(*_points(change))
                likely = percent(float(np.mean(change > 0)))
                rows.append((column, name, first, f"{names[0]}: {second}", signed, likely))
                continue
            size, lower, upper = _points(sign * change)
            word = "more" if sign > 0 else "less"
            sentences.append(
                f"{first} when {column} is {name}, against {second} when it is {names[0]}: "
                f"{size} percentage points {word} (95% interval {lower} to {upper}). The "
                f"probability that it is {word} is {chance}."
            )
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
            "Differences are in percentage points, with 95% intervals.",
        )


def _at_least(labels: tuple[str, ...], scores: tuple[float, ...], level: int) -> str:
    """Name the levels from one up. Where a higher level has a lower number, "higher" misleads."""
    shown = [name if number_of(name) is not None else f'"{name}"' for name in labels[level:]]
    if len(shown) <= 2:
        return " or ".join(shown)
    return f"{shown[0]} or higher" if scores[0] < scores[-1] else f"{shown[0]} to {shown[-1]}"


def _names(values: list[Any]) -> list[str]:
    """Write numbers with few digits, unless that would hide their difference."""
    short = [text_of(float(f"{v:.4g}") if isinstance(v, float) and v % 1 else v) for v in values]
    return short if len(set(short)) == len(values) else list(map(text_of, values))


def _share(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.9995 else "<0.1%" if share < 0.5 else ">99.9%"


def _points(change: Floats) -> list[str]:
    found = mean_and_interval(change)
    digits = (
        1 if not 0 < (width := found[2] - found[1]) < 0.3 else 1 - math.floor(math.log10(width))
    )
    return [f"{value:z.{min(digits, 4)}f}" for value in found]


def _ranking(found: Headlines, column: str, values: list[Any]) -> Iterator[Part]:
    scale, spec = found.bands.scale, found.design.spec
    is_whole = len(values) <= (_MOST_RANKED if column in spec.predictors else 2 * _ENDS)
    chosen = values if is_whole else found.extremes(column, values, _ENDS)
    means = found.at(column, chosen, np.array(scale.scores))
    order, spread = np.argsort(-means.mean(axis=1), kind="stable"), float(np.median(means.std(1)))
    rows = []
    for k in order:
        mean, lower, upper = (format_number(v, 3 * spread) for v in mean_and_interval(means[k]))
        rows.append((chosen[k], mean, f"{lower} to {upper}"))
    yield (
        f"The model's mean {spec.answer} is highest when {column} is {rows[0][0]} ({rows[0][1]}), "
        f"and lowest when it is {rows[-1][0]} ({rows[-1][1]})."
    )
    notes = [] if is_whole else [f"The {_ENDS} highest and the {_ENDS} lowest of {len(values):,}."]
    if not is_whole:
        rows.insert(_ENDS, ("\u2026", "", ""))
    if len(found.design.cells.table.columns) > 1:
        notes.append("Each is averaged over the same values of the other columns.")
    if tuple(map(number_of, scale.labels)) != scale.scores:
        notes.append(f"The levels count as {scale.scores[0]:g} to {scale.scores[-1]:g}.")
    notes.append("Where intervals overlap, the order is uncertain.")
    yield Table(pd.DataFrame(rows, columns=[column, "mean", "95% interval"]), " ".join(notes))


def _shares(found: Headlines) -> Iterator[Part]:
    answer, labels = found.design.spec.answer, found.bands.labels
    mean, lower, upper = mean_and_interval(found.shares()).T
    if len(labels) == len(found.bands.scale.labels):
        top = int(mean.argmax())
        yield f"Overall, the commonest level of {answer} is {labels[top]}, at {_share(mean[top])}."
    else:
        yield f"Overall, the {len(found.bands.scale.labels):,} levels of {answer} fall as follows."
    intervals = [f"{_share(low)} to {_share(high)}" for low, high in zip(lower, upper, strict=True)]
    rows = zip(labels, map(_share, mean), intervals, strict=True)
    table = pd.DataFrame(rows, columns=[answer, "share", "95% interval"])
    yield Table(table, "The shares that the model expects in data like these.")


def _odds_ratios(design: Design, draws: Draws) -> Iterator[Part]:
    encoding = design.encoding
    by_cut = encoding.scale or encoding.varying.columns
    if by_cut and len(encoding.location.columns) * len(encoding.boundaries) > _MOST_RATIO_WORK:
        return
    try:
        ratios = odds_ratios(design, thinned(design, draws, draws.total))
    except OrdinalisError:  # another link, or no fixed predictors
        return
    limits = [_ratios(*row) for row in ratios[["odds_ratio", "lower", "upper"]].to_numpy()]
    if len(ratios) <= _MOST_COMPARED:
        sentences = []
        for meaning, (_, lower, upper) in zip(ratios["meaning"], limits, strict=True):
            claim, _, verdict = meaning.rpartition(": ")
            sentences.append(f"{claim} (95% interval {lower} to {upper}); {verdict}.")
        yield from ("As odds ratios:", Points(sentences))
        return
    table = pd.DataFrame(limits, ratios.index, ["odds ratio", "2.5%", "97.5%"])
    table["P(above 1)"] = ratios["p_above_one"].map(percent)
    yield f"As odds ratios, where one above 1 favours higher {design.spec.answer}:"
    yield Table(table, f"For example, {ratios['meaning'].iloc[0]}.", most=_MOST_RATIOS)


def _ratios(middle: float, lower: float, upper: float) -> list[str]:
    """Write a ratio and its limits, with more digits where three would not tell them apart."""
    if upper < 1.03 * lower:
        return [format_number(value, upper - lower) for value in (middle, lower, upper)]
    return [short_number(value) for value in (middle, lower, upper)]
