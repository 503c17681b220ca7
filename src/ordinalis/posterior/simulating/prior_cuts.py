"""Cuts drawn from their priors' definitions. Arrays have samples along their last axis."""

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.kernels.functions import link_functions
from ordinalis.spec.cuts import Spacing
from ordinalis.spec.model import ModelSpec

_WIDEST_LOG_ODDS = 600.0  # past this, some links' quantiles overflow


def log_gamma_variates(rng: np.random.Generator, shape: Floats) -> Floats:
    """Return the logs of gamma variables, which are exact even where those would underflow."""
    return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape


def log_dirichlet(rng: np.random.Generator, alpha: Floats) -> Floats:
    """Return the logs of Dirichlet shares, for `alpha` of shape (..., levels, samples)."""
    logs = log_gamma_variates(rng, alpha)
    return logs - np.logaddexp.reduce(logs, axis=-2, keepdims=True)


def _tails(log_shares: Floats) -> tuple[Floats, Floats]:
    """Return the log of the share below each cut, and of that above it."""
    below = np.logaddexp.accumulate(log_shares[..., :-1, :], axis=-2)
    return below, np.logaddexp.accumulate(log_shares[..., :0:-1, :], axis=-2)[..., ::-1, :]


def _quantile(link: str, log_odds: Floats) -> Floats:
    if link == "logit":
        return log_odds
    return link_functions(link).quantile.of(log_odds.clip(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS))


def cuts_of_shares(spec: ModelSpec, log_shares: Floats) -> Floats:
    """Return the cuts that give these shares, (..., levels, samples), at location 0."""
    below, above = _tails(log_shares)
    own, following = log_shares[..., :-1, :], log_shares[..., 1:, :]
    yes, no = {
        "cumulative": (below, above),
        "sequential": (own, above),
        "adjacent": (own, following),
    }[spec.family]
    return _quantile(spec.link, yes - no)


def gap_classes(levels: int, spacing: Spacing) -> list[int]:
    """Return a number for each gap between cuts. Gaps with the same number are equal."""
    gaps = range(levels - 2)
    if spacing == "symmetric":
        return [min(gap, levels - 3 - gap) for gap in gaps]
    return [0 if spacing == "equidistant" else gap for gap in gaps]


def tied_cuts(
    rng: np.random.Generator, spec: ModelSpec, alpha: Floats, classes: list[int]
) -> Floats:
    """Return the outer cuts as if free, with Dirichlet shares of their span for the tied gaps."""
    inner = alpha[..., 1:-1, :]
    three = np.stack([alpha[..., 0, :], inner.sum(axis=-2), alpha[..., -1, :]], axis=-2)
    first, last = np.split(cuts_of_shares(spec, log_dirichlet(rng, three)), 2, axis=-2)
    summed = (np.unique(classes)[:, None] == classes) @ inner
    log_gaps = log_dirichlet(rng, summed) - np.log(np.bincount(classes))[:, None]
    below, above = np.exp(_tails(log_gaps[..., classes, :]))
    return np.concatenate([first, first * above + last * below, last], axis=-2)


def cuts_between(
    rng: np.random.Generator, link: str, alpha: Floats, first: Floats, last: Floats
) -> Floats:
    """Return the inner cuts of an induced Dirichlet, given the outer two."""
    functions = link_functions(link)
    inside = functions.log_between.of(first, last, np.log(last - first))
    below, above = _tails(log_dirichlet(rng, alpha[1:-1]) + inside)
    below = np.logaddexp(below, functions.log_below.of(first))
    return _quantile(link, below - np.logaddexp(above, functions.log_above.of(last)))


def separated(cuts: Floats, *, keep_last: bool = False) -> Floats:
    """Part cuts that are closer than a double can tell, so that they strictly increase."""
    if keep_last:
        last, cuts = cuts[..., -1, :], separated(cuts)
        cuts[..., -1, :] = last
        return -separated(-cuts[..., ::-1, :])[..., ::-1, :]
    cuts = cuts.copy()
    for k in range(1, cuts.shape[-2]):
        cuts[..., k, :] = np.maximum(cuts[..., k, :], np.nextafter(cuts[..., k - 1, :], np.inf))
    return cuts
