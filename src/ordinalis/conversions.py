"""Between cut points and the probabilities of levels, for the cumulative family."""

import numpy as np
from numpy.typing import ArrayLike

from ordinalis.arguments import require_choice
from ordinalis.arrays import Floats
from ordinalis.errors import DataError
from ordinalis.model.links.base import LINKS


def _numbers(name: str, values: ArrayLike, *, finite: bool = True) -> Floats:
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise DataError(f"{name} must be numbers, not {values!r}.") from None
    if np.isnan(numbers).any():
        raise DataError(f"{name} must be numbers, but some are missing.")
    if finite and np.isinf(numbers).any():
        raise DataError(f"{name} must be finite, but some are infinite.")
    return numbers


def cuts_from_probabilities(p: ArrayLike, link: str = "logit") -> Floats:
    """Return the K - 1 cuts that give K probabilities, along the last axis, at location 0.

    The cut beside an end level of probability 0 is infinite.
    """
    require_choice("link", link, LINKS)
    shares = np.atleast_1d(_numbers("Probabilities", p))
    if shares.shape[-1] < 2 or (shares < 0).any() or (abs(shares.sum(axis=-1) - 1) > 1e-6).any():
        raise DataError(
            "Give a probability for each level: at least two, none negative, summing to 1."
        )
    below = np.cumsum(shares[..., :-1], axis=-1)
    above = np.cumsum(shares[..., :0:-1], axis=-1)[..., ::-1]
    with np.errstate(divide="ignore"):
        log_odds = np.log(below) - np.log(above)
    return np.where(np.isinf(log_odds), log_odds, LINKS[link].quantile.of(log_odds))


def log_probabilities_from_cuts(
    cuts: ArrayLike, location: ArrayLike = 0.0, scale: ArrayLike = 1.0, link: str = "logit"
) -> Floats:
    """Return log P(y = k), where P(y <= k) = F((cut[k] - location) / scale). Exact in the tails.

    Cuts run along the last axis, and so do the levels of the result. `location` and `scale`
    broadcast against the other axes.
    """
    require_choice("link", link, LINKS)
    cuts = np.atleast_1d(_numbers("Cuts", cuts, finite=False))
    location = _numbers("Locations", location)[..., None]
    scale = _numbers("Scales", scale)[..., None]
    if not cuts.shape[-1] or (cuts[..., 1:] < cuts[..., :-1]).any():
        raise DataError("Give at least one cut, in increasing order.")
    if (scale <= 0).any():
        raise DataError("Scales must be positive.")
    try:
        functions, x = LINKS[link], (cuts - location) / scale
    except ValueError:
        shapes = ", ".join(str(each.shape[:-1]) for each in (cuts, location, scale))
        raise DataError(
            f"The sets of cuts, the locations and the scales have the shapes {shapes}, which do "
            "not broadcast. Give one of each, or equally many."
        ) from None
    ends = [(0, 0)] * (x.ndim - 1) + [(1, 1)]
    edges = np.pad(x, ends, constant_values=(-np.inf, np.inf))
    lower, upper = edges[..., :-1], edges[..., 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        log_gap = np.pad(np.broadcast_to(np.log(np.diff(cuts) / scale), x[..., 1:].shape), ends)
    # A level with an infinite edge is a tail, everything or nothing.
    from_bottom, to_top = lower == -np.inf, upper == np.inf
    return np.select(
        [(upper == -np.inf) | (lower == np.inf), from_bottom & to_top, from_bottom, to_top],
        [-np.inf, 0.0, functions.log_below.of(upper), functions.log_above.of(lower)],
        functions.log_between.of(lower, upper, log_gap),
    )


def probabilities_from_cuts(
    cuts: ArrayLike, location: ArrayLike = 0.0, scale: ArrayLike = 1.0, link: str = "logit"
) -> Floats:
    """Return P(y = k) for each level, along the last axis. See `log_probabilities_from_cuts`."""
    return np.exp(log_probabilities_from_cuts(cuts, location, scale, link))
