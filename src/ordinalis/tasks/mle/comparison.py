"""The likelihood-ratio test between nested fits."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ordinalis.arrays import Floats
from ordinalis.model.design import Design
from ordinalis.posterior.criticism.nesting import not_nested, require_nested
from ordinalis.tasks.mle.fitting import Fitted, maximise_likelihood
from ordinalis.tasks.mle.groups.conditional import without_groups
from ordinalis.words import counted

_NO_GAIN = 1e-8  # in the log likelihood


@dataclass(frozen=True, repr=False)
class LikelihoodRatio:
    """The test of a smaller model against a larger one. A small `p_value` favours the larger."""

    statistic: float  # twice the gain in log likelihood
    df: int  # the number of extra parameters
    p_value: float  # from the chi-squared distribution, or a mixture of them
    on_boundary: int = 0  # how many of those are sds, which the smaller model has at 0
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        p = f"= {self.p_value:.3g}" if self.p_value > 1e-300 else "< 1e-300"
        line = f"Likelihood ratio {self.statistic:,.2f} on {self.df:,} df, p {p}"
        if self.on_boundary:
            line += f", allowing for {counted(self.on_boundary, 'sd')} on the boundary"
        return "\n".join([line, *self.notes])


def likelihood_ratio(first: Fitted, second: Fitted) -> LikelihoodRatio:
    """Return the test between two fits, given in either order."""
    for fit in (first, second):
        fit.design.require_simple_sample("A likelihood-ratio test", "Use the estimates' intervals.")
    smaller, larger = sorted((first, second), key=lambda fit: fit.n_parameters)
    extra, notes = larger.n_parameters - smaller.n_parameters, []
    require_nested(without_groups(smaller.design), without_groups(larger.design), extra)
    _require_nested_groups(smaller.design, larger.design)
    if smaller.nodes and smaller.nodes != larger.nodes:
        # The error of an approximation largely cancels, but only if both fits make it.
        smaller = maximise_likelihood(smaller.design, larger.nodes, smaller.interval)
        if larger.nodes == 1:
            notes.append("The smaller model was refitted by Laplace's approximation, to match.")
    gain = larger.log_likelihood - smaller.log_likelihood
    if gain < -1e-6:
        raise not_nested("the smaller model fits better")
    statistic, sds = 2 * gain if gain > _NO_GAIN else 0.0, _sds(larger) - _sds(smaller)
    return LikelihoodRatio(statistic, extra, _p_value(statistic, extra, sds), sds, tuple(notes))


def _sds(fit: Fitted) -> int:
    return sum(len(grouping.terms) for grouping in fit.design.encoding.groupings)


def _p_value(statistic: float, df: int, sds: int) -> float:
    """Each extra sd is estimated as 0 half the time, and then adds no degree of freedom.

    That is the limit for one sd with its correlations (Stram and Lee, 1994), and for several whose
    estimates are independent (Self and Liang, 1987).
    """
    if not statistic:
        return 1.0
    at_zero = range(min(sds, df - 1) + 1)
    return float(sum(math.comb(sds, k) / 2**sds * chdtrc(df - k, statistic) for k in at_zero))


def _require_nested_groups(smaller: Design, larger: Design) -> None:
    """Raise unless each block of correlated effects can be formed from one of the larger model."""
    outer = {grouping.name: grouping for grouping in larger.encoding.groupings}
    rows = smaller.encoding.encode(larger.cells.table) if smaller.encoding.groupings else None
    for grouping in smaller.encoding.groupings:
        if rows is None or (other := outer.get(grouping.name)) is None:
            raise not_nested(f"only the smaller model has group terms for {grouping.name!r}")
        wider = [larger.rows[other].slopes[:, block] for block in other.population.blocks]
        for block in grouping.population.blocks:
            if not any(_spans(columns, rows[grouping].slopes[:, block]) for columns in wider):
                raise not_nested(f"the larger model lacks a term that varies by {grouping.name!r}")


def _spans(outer: Floats, inner: Floats) -> bool:
    basis = np.linalg.qr(outer)[0]
    left = np.linalg.norm(inner - basis @ (basis.T @ inner), axis=0)
    return bool((left <= 1e-8 * np.linalg.norm(inner, axis=0)).all())
