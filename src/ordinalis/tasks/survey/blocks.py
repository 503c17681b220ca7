"""Estimates and intervals of one item in some groups, and the table that they make."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.posterior.answers.questions import chance_higher
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.tasks.survey.measures import Measures, Name
from ordinalis.tasks.survey.share_priors import GroupDraws

Pair = tuple[int, int]  # a group, and the group that it is compared with
_KEYS = ("item", "by", "group", "wave", "versus", "measure", "level")
NUMBERS = ("observed", "mean", "lower", "upper", "p_positive")
COLUMNS = (*_KEYS, "n", "effective_n", *NUMBERS)


@dataclass(frozen=True)
class Block:
    """The results of one item in one breakdown."""

    item: str
    by: str | None
    segment: str | None  # if there is one, the groups are its waves
    groups: tuple[str, ...]
    measures: tuple[Name, ...]
    orderings: tuple[Name, ...]
    pairs: tuple[Pair, ...]
    sizes: Floats  # (groups, 2): `n` and `effective_n`
    estimates: Floats  # (groups, measures, NUMBERS)
    differences: Floats  # (pairs, measures and orderings, NUMBERS)


def against(reference: str | None, groups: Sequence[str]) -> list[Pair]:
    """Pair every other group with the reference, or with the first where that is absent."""
    versus = groups.index(reference) if reference in groups else 0
    return [(group, versus) for group in range(len(groups)) if group != versus]


def summarise(
    drawn: Iterable[tuple[int, GroupDraws]],
    observed: Floats,
    measures: Measures,
    pairs: Sequence[Pair],
    interval: float,
) -> tuple[Floats, Floats]:
    """Return a block's `estimates` and `differences`. A `versus` is drawn ahead of its groups."""
    values, versus = measures.values, dict(pairs)
    estimates = np.full((len(observed), len(values), len(NUMBERS)), np.nan)
    differences = np.empty((len(pairs), len(values) + len(measures.orderings), len(NUMBERS)))
    place, kept = {group: row for row, (group, _) in enumerate(pairs)}, {}
    for group, own in drawn:
        points = None if own.estimates is None else values @ np.transpose(own.estimates)
        estimates[group, :, 0] = values @ observed[group]
        estimates[group, :, 1:4] = _summary(own.measures, points, interval)
        kept[group] = own
        if (other := versus.pop(group, None)) is not None:
            rows = differences[place[group]]
            rows[:, 0] = _contrasts(observed[group], observed[other], measures)
            rows[:, 1:4], rows[:, 4] = _compared(own, kept[other], measures, interval)
        # Only the draws that a later comparison needs stay in memory.
        kept = {k: each for k, each in kept.items() if k in versus.values()}
    return estimates, differences


def _compared(
    a: GroupDraws, b: GroupDraws, measures: Measures, interval: float
) -> tuple[Floats, list[float]]:
    """Return each difference's estimate and interval, and its `p_positive`."""
    own, points = len(a.measures), None
    draws = np.empty((own + len(measures.orderings), a.measures.shape[1]))
    np.subtract(a.measures, b.measures, out=draws[:own])
    positive = [np.count_nonzero(row) for row in draws[:own] > 0]
    if measures.orderings:
        _orderings(a.shares, b.shares).clip(0, 1, out=draws[own:])
        positive += [np.count_nonzero(draws[-1] > 0.5)] * len(measures.orderings)
    if a.estimates is not None and b.estimates is not None:
        points = _contrasts(np.transpose(a.estimates), np.transpose(b.estimates), measures)
    return _summary(draws, points, interval), [count / draws.shape[1] for count in positive]


def _summary(draws: Floats, points: Floats | None, interval: float) -> Floats:
    """Return estimates and intervals. `points` holds each estimate, and that of the data alone."""
    found = mean_and_interval(draws, interval=interval)
    if points is not None:
        # An interval never rules out what was seen, such as a level that nobody chose.
        found[:, 0] = points[:, 0]
        found[:, 1] = np.minimum(found[:, 1], points.min(axis=1))
        found[:, 2] = np.maximum(found[:, 2], points.max(axis=1))
    return found


def _contrasts(a: Floats, b: Floats, measures: Measures) -> Floats:
    differences = measures.values @ (a - b)
    return np.concatenate([differences, _orderings(a, b)]) if measures.orderings else differences


def _orderings(a: Floats, b: Floats) -> Floats:
    """Return P(A > B), and P(A > B) + P(A = B) / 2."""
    higher = chance_higher(a, b)
    return np.array([higher, higher + np.einsum("k...,k...->...", a, b) / 2])


def table_of(
    blocks: Iterable[Block],
    measures: Collection[str] | None = None,
    differences: bool | None = None,
) -> pd.DataFrame:
    """Return the rows of some measures, or of all; and only the differences, or none of them."""
    parts = [part for block in blocks for part in _parts(block, measures, differences)]
    columns = zip(*parts, strict=True) if parts else [[np.empty(0)]] * len(COLUMNS)
    table = {name: np.concatenate(values) for name, values in zip(COLUMNS, columns, strict=True)}
    return pd.DataFrame(table | {"n": table["n"].round().astype(np.int64)}, copy=False)


def _parts(
    block: Block, measures: Collection[str] | None, differences: bool | None
) -> Iterator[list[Any]]:
    """Yield the columns of a block's estimates, and then those of its differences."""
    groups = np.array(block.groups, object)
    if differences is not True:
        own = groups, np.full(len(groups), None), block.sizes
        yield _columns(block, *own, block.measures, block.estimates, measures)
    if differences is not False and block.pairs:
        a, b = np.transpose(block.pairs)
        own = groups[a], groups[b], block.sizes[a] + block.sizes[b]
        yield _columns(block, *own, block.measures + block.orderings, block.differences, measures)


def _columns(
    block: Block,
    groups: Any,
    versus: Any,
    sizes: Floats,
    names: Sequence[Name],
    numbers: Floats,
    measures: Collection[str] | None,
) -> list[Any]:
    chosen = [k for k, (name, _) in enumerate(names) if measures is None or name in measures]
    rows = len(groups) * len(chosen)
    item, by, segment = (
        np.array([text], object).repeat(rows) for text in (block.item, block.by, block.segment)
    )
    groups = groups.repeat(len(chosen))
    group, wave = (groups, segment) if block.segment is None else (segment, groups)
    measure, level = np.tile(np.array(names, object)[chosen], (len(versus), 1)).T
    keys = [item, by, group, wave, versus.repeat(len(chosen)), measure, level]
    counts = sizes.repeat(len(chosen), axis=0)
    return [*keys, *counts.T, *numbers[:, chosen].reshape(rows, len(NUMBERS)).T]
