"""The same model with the cuts of some columns freed, for answers that must not assume them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ordinalis.data.design import Design, design_from_cells
from ordinalis.data.identifiability import check_identifiability
from ordinalis.errors import OrdinalisError
from ordinalis.spec.cuts import VaryingCuts, cut_group
from ordinalis.spec.expressions import Name, columns_in, quote
from ordinalis.spec.formula import Term, term_name
from ordinalis.spec.model import ModelSpec
from ordinalis.spec.priors import Fixed

# Past these, a refit with every gap freed takes minutes.
_MOST_GAPS = 2000  # coefficients
_MOST_WORK = 5e7  # levels x entries of the freed columns
# On a long scale with fewer answers to a level, the gaps' priors would hold the cuts in place.
_LONG_SCALE, _FEWEST_TO_A_LEVEL = 30, 20


@dataclass(frozen=True)
class Freed:
    """A design in which some columns need not shift every cut alike."""

    design: Design
    columns: tuple[str, ...]
    is_spread_only: bool  # they joined the scale formula, since their cuts could not be freed


def free_columns(design: Design, columns: Sequence[str]) -> Freed | None:
    """Return the freest design that can be fitted: for all the columns, or else for the first."""
    for make in (_with_varying_cuts, _with_scale):
        for chosen in dict.fromkeys([tuple(columns), tuple(columns[:1])]):
            try:
                spec = make(design, chosen)
                freed = spec and design_from_cells(spec, design.cells)
            except OrdinalisError:  # it is too large, or a prior that was given does not suit it
                continue
            if freed and _is_practical(freed):
                return Freed(freed, chosen, make is _with_scale)
    return None


def _with_varying_cuts(design: Design, columns: tuple[str, ...]) -> ModelSpec | None:
    spec, levels = design.spec, len(design.encoding.levels)
    is_sparse = levels > _LONG_SCALE and design.cells.count.sum() < _FEWEST_TO_A_LEVEL * levels
    # Cuts by group cannot also vary, and priors given with pinned cuts are in other units.
    if is_sparse or cut_group(spec.cuts) or (spec.pinned and spec.priors):
        return None
    ordered = [term.column for term in spec.location_terms.monotonic if term.column in columns]
    terms = [*map(_text, spec.varying_terms.terms), *_terms_of(spec, columns)]
    freed = replace(spec, cuts=VaryingCuts(" + ".join(dict.fromkeys(terms))))
    # An ordered predictor's categories join the location, where mo() must still do their work.
    known = {frozenset(term) for term in spec.location_terms.terms}
    joined = [t for t in freed.varying_terms.terms if ordered and frozenset(t) not in known]
    return replace(
        freed, priors={**spec.priors, **{f"coef[{term_name(t)}]": Fixed(0) for t in joined}}
    )


def _with_scale(design: Design, columns: tuple[str, ...]) -> ModelSpec | None:
    spec = design.spec
    if columns[0] in spec.scale_terms.columns:
        return None
    terms = _terms_of(
        spec, [column for column in columns if column not in spec.scale_terms.columns]
    )
    return replace(spec, scale=" + ".join([*filter(None, [spec.scale]), *terms]))


def _terms_of(spec: ModelSpec, columns: Sequence[str]) -> Iterator[str]:
    """Yield the location's terms that hold any of the columns, as formula text."""
    for term in spec.location_terms.terms:
        if any(name in columns for factor in term for name in columns_in(factor.expression)):
            yield _text(term)
    for ordered in spec.location_terms.monotonic:
        if ordered.column in columns:
            yield f"C({quote(ordered.column)})"


def _text(term: Term) -> str:
    return ":".join(
        quote(f.expression.column) if isinstance(f.expression, Name) else f"{{{f.name}}}"
        for f in term
    )


def _is_practical(design: Design) -> bool:
    varying, levels = design.varying.fixed, len(design.encoding.levels)
    is_small = varying.shape[1] * levels <= _MOST_GAPS and varying.nnz * levels <= _MOST_WORK
    return is_small and not any(finding.fatal for finding in check_identifiability(design))
