"""Raters and items that fall into sets which never meet."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from scipy.sparse import coo_array

from ordinalis.arrays import Ints
from ordinalis.io.values import listing
from ordinalis.model.findings import Finding, Partition
from ordinalis.model.identifiability.audit import Audit
from ordinalis.words import abridged

_MOST_SETS = 4  # named in one message


def disconnected_sets(audit: Audit) -> Iterator[Finding]:
    """Find crossed factors, such as raters and items, that fall into sets with no link."""
    location = audit.location
    groups = [*location.intercepts, *filter(None, [audit.cut_groups])]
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
