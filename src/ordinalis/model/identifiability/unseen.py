"""Parameters that run away because some answer is never given."""

from collections.abc import Iterator

import numpy as np

from ordinalis.io.values import listing
from ordinalis.model.findings import Finding, Partition, named_levels
from ordinalis.model.identifiability.audit import Audit


def empty_levels(audit: Audit) -> Iterator[Finding]:
    """Find cuts that run to infinity, or collide, beside a level that nobody chose."""
    if not audit.flat_cuts:
        return
    spec, sets = audit.design.spec, audit.cut_sets
    # With both intercepts estimated, pinned cuts are free cuts in other units.
    cuts_move = not audit.cuts_set_units or (
        audit.maximum_likelihood and spec.location_terms.intercept and spec.scale_terms.intercept
    )
    covered = audit.evidence.covered(sets)
    tails, gaps = {}, {}
    for index, size in enumerate(audit.sizes):
        labels = np.array(audit.design.encoding.scale_of(index).labels, dtype=object)
        lowest, highest = (each[index] for each in audit.seen)
        if cuts_move and audit.has_tail(index):
            tails[index] = list(dict.fromkeys([*labels[:lowest], *labels[highest + 1 :]]))
        elif not spec.likelihood.ordered or audit.maximum_likelihood:
            # Under a flat prior, cumulative cuts may come close without harm: the gap is bounded.
            classes = audit.gap_classes(size)
            unused = ~np.isin(classes, classes[covered[index, 1 : size - 1]])
            if unused.any():
                gaps[index] = list(labels[1:-1][unused])

    fate = "two cuts meet" if spec.likelihood.ordered else "a cut runs to infinity"
    for found, title, result in ((tails, "Tail", "a cut runs to infinity"), (gaps, "Gap", fate)):
        if not found:
            continue
        first = next(iter(found))
        where = f" where {sets.name!r} is {sets.labels[first]!r}" if sets.name else ""
        others = f" (and likewise in {len(found) - 1:,} more)" if len(found) > 1 else ""
        mend = "give 'cut' an InducedDirichlet prior, which is the default"
        yield Finding(
            f"{title}: no answer in {spec.answer!r} is at {named_levels(found[first])}{where}"
            f"{others}, so {result}. Leave unused levels out of the scale, or "
            f"{audit.mend('cut') if audit.maximum_likelihood else mend}.",
            True,
        )


def runaway_scales(audit: Audit) -> Iterator[Finding]:
    """Find scales under flat priors that the answers drive to 0 or to infinity."""
    scale, cells, spec = audit.scale, audit.design.cells, audit.design.spec
    divisions = [parts for parts in (*scale.factors, *scale.intercepts) if parts.flat]
    if audit.cuts_set_units and spec.scale_terms.intercept and scale.flat[0] and not divisions:
        divisions = [Partition("", ("",), audit.everyone.code, "scale_coef")]
    if not divisions:
        return
    top = audit.evidence.top
    own_location = {parts.name for parts in audit.location.factors} | {""}
    for parts in divisions:
        lowest, highest = parts.span(cells.high, cells.low)
        occurs = np.bincount(parts.code, minlength=len(parts.labels)) > 0
        reasons = {"are all the same, so the scale runs to 0": occurs & (highest <= lowest)}
        at_an_end = (cells.low == 0) | (cells.high == top)
        if not audit.maximum_likelihood and (not spec.likelihood.ordered or top.max() == 1):
            reasons["stay possible however large the scale grows"] = occurs
        elif spec.likelihood.ordered:
            reason = "lie only at the two ends, so the scale runs to infinity"
            reasons[reason] = parts.where_all(at_an_end & (top > 1))
        if audit.maximum_likelihood and parts.name in own_location:
            reason = "lie in two neighbouring levels, so the scale runs to 0"
            reasons[reason] = (highest == lowest + 1) & parts.where_all(top > 1)
        for reason, chosen in reasons.items():
            if chosen.any():
                labels = listing(parts.named(chosen))
                where = f" where {parts.name!r} is {labels}" if parts.name else ""
                yield Finding(
                    f"Scale: the answers{where} {reason}. Simplify the scale formula, or "
                    f"{audit.mend(parts.key)}.",
                    True,
                )
                break
