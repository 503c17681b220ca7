"""Grouping factors that say little: too few groups, or raters and items that never meet."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from scipy.sparse import coo_array

from ordinalis.arrays import Ints
from ordinalis.data.identifiability.subject import Finding, Partition, Subject
from ordinalis.data.means import level_columns
from ordinalis.data.values import listing
from ordinalis.spec.priors import Fixed, Flat
from ordinalis.words import abridged

_FAR_ORIGIN = 10  # sds between a predictor's mean and 0
_MOST_SETS = 4  # named in one message


def weak_populations(subject: Subject) -> Iterator[Finding]:
    """Find group sds and spreads that the data cannot bound."""
    priors, cells = subject.design.priors, subject.design.cells
    if "cut_spread" in priors and isinstance(priors.of("cut_spread")[0], Flat):
        yield Finding(
            "Spread: as 'cut_spread' grows, the population of cuts tends to a fixed one, so a flat "
            "prior leaves it unbounded. Give it a proper prior, such as the default.",
            True,
        )
    for side in (subject.location, subject.scale):
        for grouping, code in zip(side.layout.groupings, side.rows.level, strict=True):
            key, groups = f"{side.prefix}sd_{grouping.name}", len(grouping.levels)
            if key not in priors or all(isinstance(prior, Fixed) for prior in priors.of(key)):
                continue
            if any(isinstance(prior, Flat) for prior in priors.of(key)):
                parts = Partition(grouping.name, grouping.levels, code)
                top = subject.sizes[subject.cut_sets.code] - 1
                one_sided = parts.where_all(cells.low == 0) | parts.where_all(cells.high == top)
                yield from _flat_sd(subject, key, groups, groups - int(one_sided.sum()))
            elif groups == 1 or groups >= cells.count.sum():
                lack = "there is only one group" if groups == 1 else "each group has one answer"
                yield Finding(
                    f"Groups: in {grouping.name!r} {lack}, so {key!r} rests on its prior.", False
                )


def _flat_sd(subject: Subject, key: str, groups: int, bounded: int) -> Iterator[Finding]:
    # For a large sd the likelihood falls as sd ** -n. Here n counts the groups whose effect the
    # answers bound on both sides, less one if a flat prior lets all the effects move together.
    if subject.design.spec.pinned:
        carriers = np.flatnonzero(level_columns(subject.design, ""))
        is_adrift = bool(subject.location.flat[carriers].any())
    else:
        is_adrift = subject.flat_cuts
    power = bounded - is_adrift
    if power < 4:
        result = "is improper" if power < 2 else "has too heavy a tail to summarise"
        usable = f", of which {bounded} give more than one end of the scale" * (bounded < groups)
        yield Finding(
            f"Too few groups: with a flat prior on {key!r} and {groups:,} groups{usable}, its "
            f"posterior {result}. Give it a proper prior, such as the default.",
            power < 2,
        )


def distant_origins(subject: Subject) -> Iterator[Finding]:
    """Find group intercepts that describe a value of a slope's predictor far outside the data."""
    for grouping in subject.location.layout.groupings:
        for term in grouping.terms:
            if not term.indicator and abs(term.mean) > _FAR_ORIGIN * term.sd > 0:
                yield Finding(
                    f"Origin: the effects of {grouping.name!r} are defined at {term.name} = 0, far "
                    f"from its mean of {term.mean:.4g}, where only the priors speak. Write "
                    f"center({term.name}) in the group term.",
                    False,
                )


def disconnected_sets(subject: Subject) -> Iterator[Finding]:
    """Find crossed factors, such as raters and items, that fall into sets with no link."""
    location = subject.location
    groups = [*location.intercepts, *filter(None, [subject.cut_groups])]
    for first, second in (*combinations(groups, 2), *product(location.factors, groups)):
        if _has_hub(first, second) or first.lies_within(second) or second.lies_within(first):
            continue
        of_first, of_second = _components(first, second)
        sets, cells = np.unique(of_first[first.code], return_counts=True)
        # Two factors crossed within a third, as pupils and teachers are within schools, are nested.
        if len(sets) == 1 or any(
            len(parent.labels) == len(sets)
            and first.lies_within(parent)
            and second.lies_within(parent)
            for parent in groups
        ):
            continue
        described = [
            f"{{{first.name} {listing(first.named(of_first == each), 3)}; "
            f"{second.name} {listing(second.named(of_second == each), 3)}}}"
            for each in sets[np.argsort(-cells, kind="stable")[:_MOST_SETS]]
        ]
        yield Finding(
            f"Disconnected: {first.name!r} and {second.name!r} form {len(sets):,} sets with no "
            f"answer in common: {abridged(described, len(sets), _MOST_SETS)}. Comparisons across "
            "sets rest on the prior alone. To link them, collect some answers that cross the sets.",
            False,
        )


def _has_hub(first: Partition, second: Partition) -> bool:
    """Return whether one level meets all those of the other factor, which connects everything."""
    return any(
        np.bincount(b.code[a.code == a.code[0]], minlength=len(b.labels)).all()
        for a, b in ((first, second), (second, first))
    )


def _components(first: Partition, second: Partition) -> tuple[Ints, Ints]:
    from scipy.sparse.csgraph import connected_components

    split = len(first.labels)
    size = split + len(second.labels)
    links = coo_array((np.ones(len(first.code)), (first.code, second.code + split)), (size, size))
    component = connected_components(links, directed=False)[1]
    return component[:split], component[split:]
