"""Models in which nothing fixes the origin or the unit of the latent line."""

from collections.abc import Iterator

import numpy as np

from ordinalis.advice import kind_of_cuts
from ordinalis.model.findings import Finding
from ordinalis.model.identifiability.audit import Audit, Side
from ordinalis.words import listed, quote


def absorption(audit: Audit) -> Iterator[Finding]:
    """Find groups that have both their own cuts and their own shift."""
    groups = audit.cut_groups
    if groups is None or len(groups.labels) < 2:
        return
    location = audit.location
    for shifts in (*location.factors, *location.intercepts):
        if not groups.lies_within(shifts):
            continue
        term = shifts.name if shifts.key == "coef" else f"(1 | {shifts.name})"
        if shifts.lies_within(groups):
            yield Finding(
                f"Absorption: each {groups.name!r} has its own cuts, which already shift its "
                f"answers, so {term} is redundant. Drop it from the formula; a slope may stay, as "
                f"in (0 + x | {quote(groups.name)}).",
                True,
            )
        elif shifts.key != "coef" and not audit.design.encoding.cuts.has_population:
            yield Finding(
                f"Absorption: the separate cuts of each {groups.name!r} already shift every "
                f"{shifts.name!r}, so the priors alone determine {term}. Drop it, or use "
                f"{kind_of_cuts('pooled')}.",
                False,
            )


def _flat_levels(side: Side) -> list[str]:
    """Return the keys of the flat priors that each leave the whole predictor free to move."""
    keys = [groups.key for groups in side.intercepts if groups.flat]
    carriers = np.flatnonzero(side.predictor.is_intercept)
    if len(carriers) and side.flat[carriers].all():
        keys.insert(0, side.predictor.coef)
    return keys


def _quoted(keys: list[str]) -> str:
    return listed([repr(key) for key in keys], most=len(keys))


def shift(audit: Audit) -> Iterator[Finding]:
    """Find cuts and locations that can all move together."""
    pinned = audit.cuts_set_units
    keys = ["cut"] * (audit.flat_cuts and not pinned) + _flat_levels(audit.location)
    if len(keys) > 1:
        yield Finding(
            f"Shift: {_quoted(keys)} have flat priors and can move together without changing any "
            "probability, so nothing anchors the latent line. Anchor one level at 0 by making the "
            "group a fixed term, or give all but one of them a proper prior.",
            True,
        )
    elif keys and keys[0] != "cut" and not pinned:
        yield Finding(
            f"Shift: {keys[0]!r} has a flat prior, so the prior on the cuts alone sets the common "
            "level of these effects. Their differences are unaffected.",
            False,
        )


def stretch(audit: Audit) -> Iterator[Finding]:
    """Find cuts, locations and scales that can all grow together."""
    keys = _flat_levels(audit.scale)
    if keys and not audit.cuts_set_units:
        yield Finding(
            f"Stretch: {_quoted(keys)} has a flat prior, so every scale is free, and the cuts, "
            "locations and scales can grow together without changing any probability. Anchor one "
            f"scale by making the group a fixed term, use {kind_of_cuts('pinned')}, or give it a "
            "proper prior.",
            True,
        )
    elif len(keys) > 1:
        yield Finding(
            f"Stretch: {_quoted(keys)} have flat priors, and one can grow as another shrinks "
            "without changing any scale. Give all but one of them a proper prior.",
            True,
        )
