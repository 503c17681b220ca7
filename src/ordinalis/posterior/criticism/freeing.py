"""The same model with the cuts of some columns freed, for answers that must not assume them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from scipy.sparse import csr_array

from ordinalis.errors import OrdinalisError
from ordinalis.formula.expressions import columns_in
from ordinalis.formula.parser import Interaction, term_name
from ordinalis.formula.writing import side_text, term_text
from ordinalis.model.cuts.pooled import PooledCuts
from ordinalis.model.cuts.separate import SeparateCuts
from ordinalis.model.cuts.varying import VaryingCuts
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.identifiability import check_identifiability
from ordinalis.model.priors.base import Prior
from ordinalis.model.priors.fixed import Fixed
from ordinalis.model.spec import ModelSpec
from ordinalis.words import quote

# Past these, a refit with every gap freed takes minutes.
_MOST_GAPS = 2000  # coefficients
_MOST_SEPARATE_CUTS = 1000
_MOST_WORK = 5e7  # levels x entries of the freed columns
# Each varying gap has a prior of its own. Many gaps with few answers each then hold the cuts in
# place: with 400 answers on 101 levels, half the intervals missed.
_LONG_SCALE, _FEWEST_TO_A_LEVEL = 12, 20
_MOST_SETS, _FEWEST_TO_A_SET = 12, 30  # of separate cuts, and their answers on average
_CURVE_DF = 3  # of the spline by which the cuts follow a column that has a curve


@dataclass(frozen=True)
class Freed:
    """A design in which some columns need not shift every cut alike."""

    design: Design
    columns: tuple[str, ...]
    is_spread_only: bool  # they joined the scale formula, since their cuts could not be freed
    spread_groups: tuple[str, ...] = ()  # groupings in which each group got a spread of its own


def free_columns(
    design: Design, columns: Sequence[str], values: Sequence[Any] = ()
) -> Freed | None:
    """Return the freest design that can be fitted: for all the columns, or else for the first.

    It must be able to predict at these `values` of the first.
    """
    every, first = tuple(columns), tuple(columns[:1])
    attempts = [(_with_varying_cuts, every), (_with_varying_cuts, first)]
    seen = set(design.cells.table[columns[0]].unique())
    if _suits_separate_cuts(design, len(seen)) and seen.issuperset(values):
        attempts.insert(0 if every == first else 1, (_with_separate_cuts, first))
    within = _groups_within(design, columns[0])
    for make, chosen in dict.fromkeys([*attempts, (_with_scale, every), (_with_scale, first)]):
        for groups in dict.fromkeys([within, ()]):
            # It may be too large, or a prior that was given may not suit it.
            with suppress(OrdinalisError):
                if (spec := make(design, chosen)) is None:
                    break
                freed = design_from_cells(_with_spreads(spec, groups), design.cells)
                if _is_practical(freed):
                    return Freed(freed, chosen, make is _with_scale, groups)
    return None


def free_groups(design: Design, column: str) -> Freed | None:
    """Return the design in which each group of a column has cuts of its own, if it is practical."""
    spec, cuts = design.spec, design.cells.table[column].nunique() * len(design.encoding.boundaries)
    if cuts > _MOST_SEPARATE_CUTS or not _can_change_cuts(spec) or spec.varying_terms.terms:
        return None
    location = spec.location_terms
    # The cuts take over the groups' intercepts.
    kept = [g for g in location.groups if (g.columns, g.terms) != ((column,), ((),))]
    formula = f"{quote(spec.answer)} ~ {side_text(replace(location, groups=tuple(kept)))}"
    with suppress(OrdinalisError):
        pooled = replace(spec, formula=formula, cuts=PooledCuts(column))
        freed = design_from_cells(pooled, design.cells)
        if _is_practical(freed):
            return Freed(freed, (column,), is_spread_only=False)
    return None


def _groups_within(design: Design, column: str) -> tuple[str, ...]:
    """Return the groupings whose groups each have one value of the column, as a person has a sex.

    People use a scale in their own ways. Unless each has a spread, freed cuts would take the habits
    of a few people for an effect of the column, with the certainty of all their answers.
    """
    table, spread = design.cells.table, {term.columns for term in design.spec.scale_terms.groups}
    return tuple(
        ":".join(map(quote, columns))
        for columns in dict.fromkeys(term.columns for term in design.spec.location_terms.groups)
        if columns not in spread
        and column not in columns
        and table.groupby(list(columns), observed=True)[column].nunique().max() == 1
    )


def _with_spreads(spec: ModelSpec, groups: Sequence[str]) -> ModelSpec:
    terms = [*filter(None, [spec.scale]), *(f"(1 | {group})" for group in groups)]
    return replace(spec, scale=" + ".join(terms)) if groups else spec


def _suits_separate_cuts(design: Design, sets: int) -> bool:
    levels, answers = len(design.encoding.levels), design.cells.count.sum()
    is_few = sets <= min(_MOST_SETS, answers / _FEWEST_TO_A_SET, _MOST_SEPARATE_CUTS / levels)
    return bool(levels > _LONG_SCALE and is_few)


def _can_change_cuts(spec: ModelSpec) -> bool:
    # Cuts by group cannot also vary, and priors given with pinned cuts are in other units.
    return spec.cuts.group_column is None and not (spec.cuts.sets_units and spec.priors)


def _with_separate_cuts(design: Design, columns: tuple[str, ...]) -> ModelSpec | None:
    spec, (column,) = design.spec, columns
    if not _can_change_cuts(spec) or spec.varying_terms.terms:
        return None
    # The cuts take over the column's own effect.
    names = [term_name(t) for t in spec.location_terms.terms if _columns_of(t) == {column}]
    names += [t.name for t in design.encoding.location.terms if column in t.ordered_columns]
    return replace(spec, cuts=SeparateCuts(column), priors=_with_zeros(spec, names))


def _with_zeros(spec: ModelSpec, terms: Sequence[str]) -> dict[str, Prior]:
    return {**spec.priors, **{f"coef[{name}]": Fixed(0) for name in terms}}


def _columns_of(term: Interaction) -> set[str]:
    return {name for factor in term for name in columns_in(factor.expression)}


def _with_varying_cuts(design: Design, columns: tuple[str, ...]) -> ModelSpec | None:
    spec, levels = design.spec, len(design.encoding.levels)
    is_sparse = levels > _LONG_SCALE and design.cells.count.sum() < _FEWEST_TO_A_LEVEL * levels
    if is_sparse or not _can_change_cuts(spec):
        return None
    location = design.encoding.location
    shaped = [name for name in (*location.ordered_columns, *location.curves) if name in columns]
    terms = [*map(term_text, spec.varying_terms.terms), *_terms_of(design, columns)]
    freed = replace(spec, cuts=VaryingCuts(" + ".join(dict.fromkeys(terms))))
    # Their stand-ins join the location, where mo() or the curve must still do the work.
    known = {frozenset(term) for term in spec.location_terms.terms}
    joined = [t for t in freed.varying_terms.terms if shaped and frozenset(t) not in known]
    return replace(freed, priors=_with_zeros(spec, [term_name(term) for term in joined]))


def _with_scale(design: Design, columns: tuple[str, ...]) -> ModelSpec | None:
    spec = design.spec
    if columns[0] in spec.scale_terms.columns:
        return None
    terms = _terms_of(
        design, [column for column in columns if column not in spec.scale_terms.columns]
    )
    return replace(spec, scale=" + ".join([*filter(None, [spec.scale]), *terms]))


def _terms_of(design: Design, columns: Sequence[str]) -> Iterator[str]:
    """Yield the location's terms that hold any of the columns, as formula text."""
    for term in design.spec.location_terms.terms:
        if not _columns_of(term).isdisjoint(columns):
            yield term_text(term)
    for name in design.encoding.location.ordered_columns:
        if name in columns:
            yield f"C({quote(name)})"
    for name in design.encoding.location.curves:
        if name in columns and name not in design.encoding.categories:
            df = min(_CURVE_DF, design.cells.table[name].nunique() - 1)
            yield f"cr({quote(name)}, df={df}, constraints='center')" if df > 1 else quote(name)


def _is_practical(design: Design) -> bool:
    cuts, levels = design.encoding.cuts, len(design.encoding.levels)
    varying = cuts.matrix(design.rows[cuts]) if cuts.varying_columns else csr_array((0, 0))
    is_small = varying.shape[1] * levels <= _MOST_GAPS and varying.nnz * levels <= _MOST_WORK
    return is_small and not any(finding.fatal for finding in check_identifiability(design))
