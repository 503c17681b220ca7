"""Parameters that run away because some answer is never given."""

from collections.abc import Iterator

import numpy as np

from ordinalis.arrays import Bools
from ordinalis.data.identifiability.subject import Finding, Partition, Subject
from ordinalis.data.values import listing


def _covered(subject: Subject, parts: Partition) -> Bools:
    """Return, for each part and level, whether some answer is that level or a range around it."""
    cells, width = subject.design.cells, int(subject.sizes.max()) + 1
    start, size = parts.code.astype(np.int64) * width, len(parts.labels) * width
    opened = np.bincount(start + cells.low, minlength=size)
    closed = np.bincount(start + cells.high + 1, minlength=size)
    return (opened - closed).reshape(-1, width).cumsum(axis=1)[:, :-1] > 0


def _levels(labels: list[str]) -> str:
    return f"level{'s' * (len(labels) > 1)} {listing(labels)}"


def empty_levels(subject: Subject) -> Iterator[Finding]:
    """Find cuts that run to infinity, or collide, beside a level that nobody chose."""
    if not subject.flat_cuts:
        return
    spec, sets = subject.design.spec, subject.cut_sets
    # With both intercepts estimated, pinned cuts are free cuts in other units.
    cuts_move = not spec.pinned or (
        subject.maximum_likelihood and spec.location_terms.intercept and spec.scale_terms.intercept
    )
    covered = _covered(subject, sets)
    tails, gaps = {}, {}
    for index, size in enumerate(subject.sizes):
        labels = np.array(subject.design.encoding.scale_of(index).labels, dtype=object)
        lowest, highest = (each[index] for each in subject.seen)
        if cuts_move and subject.has_tail(index):
            tails[index] = list(dict.fromkeys([*labels[:lowest], *labels[highest + 1 :]]))
        elif spec.family != "cumulative" or subject.maximum_likelihood:
            # Under a flat prior, cumulative cuts may come close without harm: the gap is bounded.
            classes = subject.gap_classes(size)
            unused = ~np.isin(classes, classes[covered[index, 1 : size - 1]])
            if unused.any():
                gaps[index] = list(labels[1:-1][unused])

    fate = "two cuts meet" if spec.family == "cumulative" else "a cut runs to infinity"
    for found, title, result in ((tails, "Tail", "a cut runs to infinity"), (gaps, "Gap", fate)):
        if not found:
            continue
        first = next(iter(found))
        where = f" where {sets.name!r} is {sets.labels[first]!r}" if sets.name else ""
        others = f" (and likewise in {len(found) - 1:,} more)" if len(found) > 1 else ""
        mend = "give 'cut' an InducedDirichlet prior, which is the default"
        yield Finding(
            f"{title}: no answer in {spec.answer!r} is at {_levels(found[first])}{where}{others}, "
            f"so {result}. Leave unused levels out of the scale, or "
            f"{subject.mend('cut') if subject.maximum_likelihood else mend}.",
            True,
        )


def runaway_scales(subject: Subject) -> Iterator[Finding]:
    """Find scales under flat priors that the answers drive to 0 or to infinity."""
    scale, cells, spec = subject.scale, subject.design.cells, subject.design.spec
    divisions = [parts for parts in (*scale.factors, *scale.intercepts) if parts.flat]
    if spec.pinned and spec.scale_terms.intercept and scale.flat[0] and not divisions:
        divisions = [Partition("", ("",), subject.everyone.code, "scale_coef")]
    if not divisions:
        return
    top = subject.sizes[subject.cut_sets.code] - 1
    own_location = {parts.name for parts in subject.location.factors} | {""}
    for parts in divisions:
        lowest, highest = parts.span(cells.high, cells.low)
        occurs = np.bincount(parts.code, minlength=len(parts.labels)) > 0
        reasons = {"are all the same, so the scale runs to 0": occurs & (highest <= lowest)}
        at_an_end = (cells.low == 0) | (cells.high == top)
        if not subject.maximum_likelihood and (spec.family != "cumulative" or top.max() == 1):
            reasons["stay possible however large the scale grows"] = occurs
        elif spec.family == "cumulative":
            reason = "lie only at the two ends, so the scale runs to infinity"
            reasons[reason] = parts.where_all(at_an_end & (top > 1))
        if subject.maximum_likelihood and parts.name in own_location:
            reason = "lie in two neighbouring levels, so the scale runs to 0"
            reasons[reason] = (highest == lowest + 1) & parts.where_all(top > 1)
        for reason, chosen in reasons.items():
            if chosen.any():
                labels = listing(parts.named(chosen))
                where = f" where {parts.name!r} is {labels}" if parts.name else ""
                yield Finding(
                    f"Scale: the answers{where} {reason}. Simplify the scale formula, or "
                    f"{subject.mend(parts.key)}.",
                    True,
                )
                break


def runaway_gaps(subject: Subject) -> Iterator[Finding]:
    """Find varying cuts under flat priors, in a category that never gives some answer."""
    for parts in subject.varying.factors:
        if not parts.flat:
            continue
        covered = _covered(subject, parts)
        absent = ~covered & covered.any(axis=0) & covered.any(axis=1, keepdims=True)
        if absent.any():
            part = int(absent.any(axis=1).argmax())
            labels = [subject.design.encoding.levels[k] for k in np.flatnonzero(absent[part])]
            yield Finding(
                f"Varying cuts: no answer is at {_levels(labels)} "
                f"where {parts.name!r} is {parts.labels[part]!r}, so a gap between cuts has no "
                f"finite estimate. Merge levels, or {subject.mend('gap_coef')}.",
                True,
            )
