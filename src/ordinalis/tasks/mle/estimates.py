"""The table of estimates: its rows, their intervals, and those that lie on a boundary."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri, stdtrit

from ordinalis.arrays import Bools, Floats
from ordinalis.model.design import Design
from ordinalis.model.terms.group import GroupTerm
from ordinalis.model.variables import Variable
from ordinalis.words import listed

_ON_BOUNDARY = 1e-5


def reported_variables(design: Design) -> list[Variable]:
    """Return the variables of a likelihood's report: the populations' last, and no effects."""
    of_groups = [p.name for grouping in design.encoding.groupings for p in grouping.parameters()]
    by_name = {variable.name: variable for variable in design.variables}
    names = [*(name for name in by_name if name not in of_groups), *of_groups]
    return [by_name[name] for name in names if by_name[name].role != "effect"]


def element_table(design: Design) -> pd.DataFrame:
    """Return a row for each parameter, with its position in the report."""
    variables = reported_variables(design)
    is_ordered = {variable.name: np.zeros(variable.free.size, bool) for variable in variables}
    for term in design.encoding.terms:
        if term.has_two_directions:
            is_ordered[term.role.variable("coef")][term.coefficients] = True
    groups = {g.population.sd: len(g.levels) for g in design.encoding.groupings}
    rows, names, first = [], [], 0
    for variable in variables:
        name, free, own = variable.name, variable.free, variable.element_names()
        has_absent = name == "cut" and not design.encoding.cuts.pins
        is_partial = has_absent or variable.domain == "correlation"
        shown = variable.distinct_free() if is_partial else range(len(own))
        for i in () if variable.role == "derived" else shown:
            kind = variable.domain, is_ordered[name][i], not free[i], groups.get(name, 0)
            rows.append((name, first + i, *kind))
            names.append(own[i])
        first += len(own)
    columns = ["variable", "position", "domain", "is_ordered", "is_fixed", "groups"]
    return pd.DataFrame(rows, pd.Index(names, name="parameter"), columns)


def critical_value(design: Design, interval: float) -> float:
    """Return the standard errors on each side of an estimate. A survey's design calls for t."""
    sample, share = design.cells.sample, (1 + interval) / 2
    return float(ndtri(share) if sample is None else stdtrit(sample.degrees_of_freedom, share))


def wald_table(estimate: Floats, error: Floats, ends: Floats, index: pd.Index) -> pd.DataFrame:
    """Return the four columns of every table of estimates."""
    return pd.DataFrame(np.c_[estimate, error, *ends], index, ["estimate", "se", "lower", "upper"])


def tabulate(
    design: Design,
    elements: pd.DataFrame,
    found: tuple[Floats, Floats],
    singular: Sequence[GroupTerm],
    interval: float,
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, given estimates and their errors, and notes on those on a boundary."""
    (estimate, error), domain = found, elements["domain"].to_numpy()
    is_fixed, groups = elements["is_fixed"].to_numpy(bool), elements["groups"].to_numpy()
    is_step, is_sd = domain == "simplex", groups > 0
    at_end = is_step & ~is_fixed & (np.minimum(estimate, 1 - estimate) < _ON_BOUNDARY)
    # A slope on a predictor far from 0 also correlates all but perfectly with the intercept.
    is_singular = elements["variable"].isin([each.population.cor for each in singular]).to_numpy()
    is_perfect, is_zero = is_singular & (1 - np.abs(estimate) < 1e-9), is_sd & (estimate == 0)
    is_undefined = is_singular & (error == 0) & ~is_perfect  # one of its two sds is 0
    estimate = np.where(at_end | is_perfect, estimate.round(), estimate)
    estimate[is_undefined] = np.nan
    on_boundary = at_end | is_perfect | is_zero | is_undefined
    error = np.where(on_boundary, np.nan, np.where(is_fixed, 0.0, error))

    ends = limits(design, elements, estimate, error, interval)
    boundaries = {
        "is 0, since the data would have it go against the order": at_end & (estimate == 0),
        "meets the cut below it": _meeting_cuts(design, elements, estimate),
        "is 0, since the groups differ no more than chance would have them": is_zero,
        "is a perfect correlation": is_perfect,
    }
    clauses = [
        f"{'each of ' * int(chosen.sum() > 1)}{listed(elements.index[chosen].tolist())} {what}"
        for what, chosen in boundaries.items()
        if chosen.any()
    ]
    named = set(elements["variable"].to_numpy()[is_zero | is_perfect])
    clauses += [
        f"one of the effects of {grouping.name!r} follows exactly from the others"
        for grouping in singular
        if named.isdisjoint([grouping.population.sd, grouping.population.cor])
    ]
    notes = [
        f"The maximum is on a boundary: {clause}. Standard errors take that as known, and tests "
        "are approximate. od.fit needs no such assumption."
        for clause in clauses
    ]
    return wald_table(estimate, error, ends, elements.index), notes


def limits(
    design: Design, elements: pd.DataFrame, estimate: Floats, error: Floats, interval: float
) -> Floats:
    """Return the lower and upper limits, each within what its parameter can be."""
    domain, groups = elements["domain"].to_numpy(), elements["groups"].to_numpy()
    is_step, is_cor, is_sd = domain == "simplex", domain == "correlation", groups > 0
    reach = np.outer([-1, 1], critical_value(design, interval) * error)
    ends = estimate + reach
    ends[:, is_step] = ends[:, is_step].clip(0, 1)
    cor = estimate[is_cor]
    ends[:, is_cor] = np.tanh(np.arctanh(cor) + reach[:, is_cor] / (1 - cor**2))
    ends[:, is_sd] = _sd_interval(estimate[is_sd], error[is_sd], groups[is_sd], interval)
    return ends


def _sd_interval(sd: Floats, error: Floats, groups: Floats, interval: float) -> Floats:
    """Return the limits that balanced, normal data with this standard error would have.

    There the variance plus the noise in a group's mean is a multiple of a chi-squared variable.
    Unlike a Wald interval of the sd or of its log, this stays sensible near 0 and with few groups.
    """
    total = 2 * sd * error * np.sqrt(groups / 2)
    quantiles = chdtri(groups - 1, np.array([[1 - interval], [1 + interval]]) / 2)
    lower, upper = np.sqrt((sd**2 + total * (groups / quantiles - 1)).clip(min=0))
    return np.array([np.minimum(lower, sd), upper])


def _meeting_cuts(design: Design, elements: pd.DataFrame, estimate: Floats) -> Bools:
    """Return the cuts that equal the one before, which leaves a level no probability."""
    meets = np.zeros(len(estimate), dtype=bool)
    if design.spec.likelihood.ordered and (design.cells.low < design.cells.high).any():
        is_cut = elements["variable"].to_numpy() == "cut"
        meets[1:] = (np.abs(np.diff(estimate)) < _ON_BOUNDARY) & is_cut[1:]
    return meets
