"""The models and sizes that `mle` takes."""

import math
from typing import Any

from ordinalis.advice import argument, spelt
from ordinalis.arguments import require_whole
from ordinalis.errors import DataError, FormulaError, IdentifiabilityError, OrdinalisError
from ordinalis.model.design import Design
from ordinalis.model.findings import Partition
from ordinalis.model.spec import ModelSpec
from ordinalis.model.terms.group import GroupTerm
from ordinalis.words import listed

MAX_ESTIMATES = 6_000  # their Hessian is dense
MAX_ORDERED = 8  # predictors; each doubles the number of climbs
MAX_NODES = 128
# With group terms:
MAX_BESIDE_GROUPS = 1_000  # estimates; each costs a factorisation, for its row of the Hessian
MAX_EFFECTS = 500_000
MAX_TIES = 200_000_000  # effects x estimates, which are held as a dense matrix
MAX_CROSSED = 4_000  # effects outside the largest of crossed groupings; their factor is dense
MAX_PRODUCTS = 100_000_000  # distinct rows x pairs of terms that vary


def require_formulas(spec: ModelSpec) -> None:
    """Refuse what can be told without the data."""
    if groups := [repr(name) for name in spec.scale_terms.groupings]:
        raise FormulaError(
            f"od.mle takes no group terms in the scale, such as those of {listed(groups)}. Use "
            "od.fit, or make the group a fixed factor."
        )
    if spec.survey and spec.location_terms.groupings:
        raise FormulaError(
            "od.mle takes no group terms together with a survey's design. Name the groups in "
            f"{argument('clusters')} and drop their terms, or use od.fit."
        )


def require_scope(design: Design) -> None:
    """Refuse parts that have no place in a likelihood, and models past a limit."""
    encoding = design.encoding
    if encoding.cuts.has_population:
        raise FormulaError("od.mle takes no pooled cuts. Use od.fit, or od.SeparateCuts.")
    for term in encoding.terms:
        if term.curve:
            raise FormulaError(
                f"od.mle takes no {term.noun}, such as {term.name}. Use od.fit, or a spline of "
                'fixed size such as cr(x, df=4, constraints="center").'
            )
    if (ordered := sum(term.has_two_directions for term in encoding.terms)) > MAX_ORDERED:
        raise FormulaError(
            f"od.mle tries both directions of each mo() term, and {ordered} terms are past its "
            f"limit of {MAX_ORDERED}. Use od.fit, or make some of them factors."
        )
    sizes = {v.name: math.prod(v.shape) for v in design.variables if v.role == "structural"}
    limit = MAX_BESIDE_GROUPS if encoding.groupings else MAX_ESTIMATES
    if (total := sum(sizes.values())) > limit:
        largest = max(sizes, key=sizes.__getitem__)
        raise DataError(
            f"od.mle would have {total:,} estimates, past its limit of {limit:,}; "
            f"{largest!r} has {sizes[largest]:,}. Merge or round levels, or use od.fit."
        )
    _require_group_sizes(design, total)
    for grouping in encoding.groupings:
        _require_spread(design, grouping)


def chosen_nodes(design: Design, nodes: Any) -> int | None:
    """Return the number of quadrature nodes, or None to let the fit find how many it needs."""
    terms = sum(len(grouping.terms) for grouping in design.encoding.groupings)
    if nodes is None:
        return None if terms == 1 else 1
    require_whole("nodes", nodes, 1)
    if nodes > MAX_NODES:
        raise OrdinalisError(f"{spelt('nodes')} must be at most {MAX_NODES}, not {nodes:,}.")
    if nodes > 1 and terms > 1:
        raise OrdinalisError(
            "Quadrature needs one group term with one effect for each group, such as (1 | g). "
            f"Leave out {argument('nodes')} for Laplace's approximation."
        )
    return int(nodes)


def _partition(design: Design, grouping: GroupTerm) -> Partition:
    return Partition(grouping.name, grouping.levels, design.rows[grouping].level)


def _require_group_sizes(design: Design, estimates: int) -> None:
    groupings, cells = design.encoding.groupings, len(design.cells.count)
    terms = sum(len(grouping.terms) for grouping in groupings)
    if cells * terms * (terms + 1) // 2 > MAX_PRODUCTS:
        raise DataError(
            f"{cells:,} distinct rows x the pairs of {terms} terms that vary by group are past "
            f"od.mle's limit of {MAX_PRODUCTS:,}. Let fewer terms vary, or use od.fit."
        )
    sizes = {grouping: len(grouping.levels) * len(grouping.terms) for grouping in groupings}
    if (effects := sum(sizes.values())) > (most := min(MAX_EFFECTS, MAX_TIES // estimates)):
        raise DataError(
            f"{effects:,} group effects are past od.mle's limit of {most:,}, for a model with "
            f"{estimates:,} estimates. Fit a sample of the groups."
        )
    larger: list[Partition] = []
    crossed = {}
    for grouping in sorted(groupings, key=lambda each: -sizes[each]):
        own = _partition(design, grouping)
        if any(not (own.lies_within(other) or other.lies_within(own)) for other in larger):
            crossed[repr(grouping.name)] = sizes[grouping]
        larger.append(own)
    if (total := sum(crossed.values())) > MAX_CROSSED:
        raise DataError(
            f"The {total:,} effects of {listed(list(crossed))} are crossed with a larger grouping, "
            f"which is past od.mle's limit of {MAX_CROSSED:,}. Use od.fit."
        )


def _require_spread(design: Design, grouping: GroupTerm) -> None:
    """Refuse a grouping whose sds the answers cannot bound."""
    cells, size = design.cells, len(grouping.levels)
    lowest, highest = _partition(design, grouping).span(cells.high, cells.low)
    remedy = "Drop that group term."
    if size == 1:
        lack = "there is only one group"
    elif size >= cells.count.sum():
        lack = "each group has one answer"
    elif grouping.population.defaults.repeats == "none":
        lack = "hardly any group has two answers"
    elif (lowest >= highest).all() and any(term.carries_level for term in grouping.terms):
        lack, remedy = (
            "no group gives two different answers",
            "Drop that group term, or use od.fit.",
        )
    else:
        return
    raise IdentifiabilityError(
        f"Groups: in {grouping.name!r} {lack}, so {grouping.population.sd!r} has no estimate. "
        + remedy
    )
