"""`mle`: from a table to the maximum of the likelihood and its standard errors."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Floats
from ordinalis.errors import DataError, FormulaError, IdentifiabilityError
from ordinalis.inference.mle import find_maximum
from ordinalis.inference.sampling import blas
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.counted import read_design
from ordinalis.model.cuts.base import Cuts
from ordinalis.model.cuts.free import FreeCuts
from ordinalis.model.design import Design
from ordinalis.model.identifiability import check_identifiability
from ordinalis.model.spec import ModelSpec
from ordinalis.tasks.mle.result import MaximumLikelihood
from ordinalis.words import listed

MAX_ESTIMATES = 6_000  # their Hessian is dense
MAX_ORDERED = 8  # predictors; each doubles the number of climbs

_Z = NormalDist().inv_cdf(0.975)
_ON_BOUNDARY = 1e-5


def mle(
    formula: str,
    data: Any,
    *,
    levels: Any = None,
    missing: Sequence[Any] | None = None,
    encoding: str | None = None,
    weights: str | None = None,
    counts: Sequence[str] | None = None,
    link: str = "logit",
    family: str = "cumulative",
    scale: str | None = None,
    cuts: Cuts | None = None,
) -> MaximumLikelihood:
    """Fit a model by maximum likelihood. The arguments are those of `Model`, less the priors.

    Group terms and pooled cuts need `fit`. Raises `IdentifiabilityError` if the likelihood has no
    single, finite maximum.
    """
    spec = ModelSpec(formula, scale, link, family, FreeCuts() if cuts is None else cuts, weights)
    _require_scope(spec)
    data = with_encoding(data, encoding)
    # BLAS's threads would spin between our small calls, and could change the last bits.
    with blas().limit(limits=1, user_api="blas"):
        # An end that nobody chose would put a cut at infinity.
        return _maximise(read_design(spec, data, counts, levels, missing, whole=False)[0])


def _maximise(design: Design) -> MaximumLikelihood:
    _require_few_peaks(design)
    _require_size(design)
    findings = check_identifiability(design, maximum_likelihood=True)
    if fatal := [finding.text for finding in findings if finding.fatal]:
        raise IdentifiabilityError("\n".join(fatal))

    target, elements = ordinal_target(design), _elements(design)
    signed = np.flatnonzero(elements["is_ordered"])
    found = find_maximum(target, elements["position"].to_numpy(), signed)
    if len(found.unsettled):
        raise IdentifiabilityError(
            "Newton's method found no single, finite maximum: the likelihood is flat, or keeps "
            f"rising, along {listed(elements.index[found.unsettled].tolist())}. Simplify the "
            "model, merge rare levels, or use od.fit, whose priors keep every estimate finite."
        )
    estimates, boundaries = _tabulate(design, elements, found.estimate, found.standard_error)
    notes = (*(finding.text for finding in findings), *boundaries)
    return MaximumLikelihood(design, estimates, found.log_likelihood, len(target.start), notes)


def _require_scope(spec: ModelSpec) -> None:
    sides = (spec.location_terms, spec.scale_terms)
    if groups := [repr(name) for side in sides for name in side.groupings]:
        raise FormulaError(
            f"od.mle takes no group terms, such as those of {listed(groups)}. Use od.fit, or make "
            "the group a fixed factor."
        )


def _require_few_peaks(design: Design) -> None:
    if design.encoding.cuts.has_population:
        raise FormulaError("od.mle takes no pooled cuts. Use od.fit, or od.SeparateCuts.")
    if (ordered := sum(term.has_two_directions for term in design.encoding.terms)) > MAX_ORDERED:
        raise FormulaError(
            f"od.mle tries both directions of each mo() term, and {ordered} terms are past its "
            f"limit of {MAX_ORDERED}. Use od.fit, or make some of them factors."
        )


def _require_size(design: Design) -> None:
    sizes = {v.name: math.prod(v.shape) for v in design.variables if v.role != "derived"}
    if (total := sum(sizes.values())) > MAX_ESTIMATES:
        largest = max(sizes, key=sizes.__getitem__)
        raise DataError(
            f"od.mle would have {total:,} estimates, past its limit of {MAX_ESTIMATES:,}; "
            f"{largest!r} has {sizes[largest]:,}. Merge or round levels, or use od.fit."
        )


def _elements(design: Design) -> pd.DataFrame:
    """Return a row for each parameter, with its position in the target's report."""
    is_ordered = {
        variable.name: np.zeros(variable.free.size, bool) for variable in design.variables
    }
    for term in design.encoding.terms:
        if term.has_two_directions:
            is_ordered[term.role.variable("coef")][term.coefficients] = True
    tables, first = [], 0
    for variable in design.variables:
        names, is_fixed = variable.element_names(), ~variable.free
        columns = {
            "variable": variable.name,
            "position": first + np.arange(len(names)),
            "is_ordered": is_ordered[variable.name],
            "is_share": variable.domain == "simplex",
            "is_fixed": is_fixed,
        }
        is_absent = is_fixed & (variable.name == "cut" and not design.encoding.cuts.pins)
        if variable.role != "derived":
            tables.append(pd.DataFrame(columns, pd.Index(names, name="parameter"))[~is_absent])
        first += len(names)
    return pd.concat(tables)


def _meeting_cuts(design: Design, elements: pd.DataFrame, estimate: Floats) -> Bools:
    """Return the cuts that equal the one before, which leaves a level no probability."""
    meets = np.zeros(len(estimate), dtype=bool)
    if design.spec.likelihood.ordered and (design.cells.low < design.cells.high).any():
        is_cut = elements["variable"].to_numpy() == "cut"
        meets[1:] = (np.abs(np.diff(estimate)) < _ON_BOUNDARY) & is_cut[1:]
    return meets


def _tabulate(
    design: Design, elements: pd.DataFrame, estimate: Floats, error: Floats
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of estimates, and notes on those that lie on a boundary."""
    is_step = elements["is_share"].to_numpy(bool)
    is_fixed = elements["is_fixed"].to_numpy(bool)
    at_end = is_step & ~is_fixed & (np.minimum(estimate, 1 - estimate) < _ON_BOUNDARY)
    estimate = np.where(at_end, estimate.round(), estimate)
    error = np.where(at_end, np.nan, np.where(is_fixed, 0.0, error))
    ends = estimate + np.array([[-_Z], [_Z]]) * error
    lower, upper = np.where(is_step, ends.clip(0, 1), ends)
    columns = {"estimate": estimate, "se": error, "lower": lower, "upper": upper}
    boundaries = {
        "is 0, since the data would have it go against the order": at_end & (estimate == 0),
        "meets the cut below it": _meeting_cuts(design, elements, estimate),
    }
    notes = [
        f"The maximum is on a boundary: {'each of ' * int(chosen.sum() > 1)}"
        f"{listed(elements.index[chosen].tolist())} {what}. Standard errors take that as known, "
        "and tests are approximate. od.fit needs no such assumption."
        for what, chosen in boundaries.items()
        if chosen.any()
    ]
    return pd.DataFrame(columns, elements.index), notes
