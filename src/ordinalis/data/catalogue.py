"""The variables that a model's posterior will hold."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ordinalis.arrays import Bools
from ordinalis.data.encoding import Encoding
from ordinalis.data.priors import Priors
from ordinalis.data.terms.layout import Grouping, Layout
from ordinalis.data.variables import Variable
from ordinalis.errors import FormulaError
from ordinalis.spec.cuts import PooledCuts
from ordinalis.spec.priors import Fixed


def list_variables(encoding: Encoding, priors: Priors) -> tuple[Variable, ...]:
    """Return every variable that has elements, in the order of a summary."""
    variables = [
        *_cut_variables(encoding, priors),
        *_linear_variables("", encoding.location, priors),
        *_linear_variables("scale_", encoding.scale, priors),
    ]
    kept = tuple(variable for variable in variables if 0 not in variable.shape)
    _require_distinct_names(kept)
    return kept


def _mask(constant: Bools) -> Bools | None:
    return constant if constant.any() else None


def _scalars(
    name: str, dims: tuple[str, ...], labels: tuple[tuple[str, ...], ...], priors: Priors
) -> Variable:
    fixed = np.array([isinstance(prior, Fixed) for prior in priors.of(name)], dtype=bool)
    return Variable(name, dims, labels, constant=_mask(fixed.reshape(tuple(map(len, labels)))))


def _cut_variables(encoding: Encoding, priors: Priors) -> Iterator[Variable]:
    groups, boundaries, levels = encoding.cut_groups, encoding.boundaries, encoding.levels
    dims, labels = (("cut_group",), (groups,)) if groups else ((), ())
    still = np.zeros((*map(len, labels), len(boundaries)), dtype=bool)
    absent = np.zeros((*map(len, labels), len(levels)), dtype=bool)
    if encoding.spec.pinned:
        still[[0, -1]] = True
    if len(encoding.scales) > 1:
        still[:] = absent[:] = True
        for group in range(len(groups)):
            still[group, encoding.boundary_positions(group)] = False
            absent[group, encoding.level_positions(group)] = False
    pooled = isinstance(encoding.spec.cuts, PooledCuts)
    yield Variable(
        "cut",
        (*dims, "boundary"),
        (*labels, boundaries),
        "effect" if pooled else "structural",
        _mask(still),
    )
    yield Variable("baseline", (*dims, "level"), (*labels, levels), "derived", _mask(absent))
    if pooled:
        yield Variable("cut_base", ("level",), (levels,))
        yield _scalars("cut_spread", (), (), priors)
    if names := tuple(column.name for column in encoding.varying.columns):
        yield _scalars("gap_coef", ("varying_column", "gap"), (names, levels[1:-1]), priors)


def _linear_variables(prefix: str, layout: Layout, priors: Priors) -> Iterator[Variable]:
    yield _scalars(f"{prefix}coef", (f"{prefix}column",), (layout.coefficients,), priors)
    for term in layout.monotonic:
        steps = tuple(f"{a}|{b}" for a, b in pairwise(term.levels))
        yield Variable(
            f"{prefix}steps_{term.column}",
            (f"{prefix}{term.column}_step",),
            (steps,),
            constant=_mask(np.full(len(steps), len(steps) == 1)),
        )
    for grouping in layout.groupings:
        yield from _group_variables(prefix, grouping, priors)


def _group_variables(prefix: str, grouping: Grouping, priors: Priors) -> Iterator[Variable]:
    name, terms = grouping.name, tuple(column.name for column in grouping.terms)
    term, level = f"{prefix}{name}_term", f"{prefix}{name}_level"
    if f"{prefix}sd_{name}" in priors:
        yield _scalars(f"{prefix}sd_{name}", (term,), (terms,), priors)
    if f"{prefix}cor_{name}" in priors:
        constant = np.ones((len(terms), len(terms)), dtype=bool)
        for block in grouping.blocks:
            constant[np.ix_(block, block)] = False
        np.fill_diagonal(constant, True)
        dims = (term, f"{term}_2")
        yield Variable(f"{prefix}cor_{name}", dims, (terms, terms), constant=constant)
    yield Variable(f"{prefix}effect_{name}", (level, term), (grouping.levels, terms), "effect")


def _require_distinct_names(variables: tuple[Variable, ...]) -> None:
    """Refuse the rare column names, such as groups `g` and `scale_g`, that make labels collide."""
    labels_of: dict[str, tuple[str, ...] | None] = dict.fromkeys(v.name for v in variables)
    for variable in variables:
        for dim, labels in zip(variable.dims, variable.labels, strict=True):
            if labels_of.setdefault(dim, labels) != labels:
                raise FormulaError(
                    f"{dim!r} would name two different things in the posterior. Rename the "
                    f"column behind {variable.name!r}."
                )
