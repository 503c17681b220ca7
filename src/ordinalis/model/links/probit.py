"""The probit link: the standard normal distribution."""

import math

from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import (
    LOG_ROOT_TWO_PI,
    exp,
    scaled_normal_tail,
)
from ordinalis.engine.lanes import (
    Lanes,
    any_lane,
    rarely,
    splat,
    sqrt,
    where,
)
from ordinalis.model.links.base import Link, register
from ordinalis.model.links.distribution import (
    Distribution,
    Interval,
    Tail,
    mirrored,
    newton_quantile,
    odds_of_tail,
)

_NORMAL_PEAK = math.exp(-LOG_ROOT_TWO_PI)
_NARROW = 1e-5  # a gap below which the midpoint rule is more exact than a difference of tails


@inner
def _below(x: Lanes) -> Tail:
    exponent, tail = -0.5 * x * x, scaled_normal_tail(abs(x))
    height = where(x < 0.0, 1.0, exp(exponent))
    factor = where(x < 0.0, tail, 1.0 - tail * height)
    return where(x < 0.0, exponent, 0.0), factor, _NORMAL_PEAK * height / factor


@inner
def _between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    middle = 0.5 * (lower + upper)
    flipped = middle < 0.0
    near, far = where(flipped, -upper, lower), where(flipped, -lower, upper)
    in_tail, exponent = near > 0.0, -0.5 * near * near
    shift = where(in_tail, exponent, 0.0)
    near_height, far_height = exp(exponent - shift), exp(-0.5 * far * far - shift)
    near_tail = scaled_normal_tail(abs(near)) * near_height
    factor = where(in_tail, near_tail, 1.0 - near_tail) - scaled_normal_tail(far) * far_height
    density = _NORMAL_PEAK / factor
    lower_slope = -density * where(flipped, far_height, near_height)
    upper_slope = density * where(flipped, near_height, far_height)
    narrow, gap_slope = gap < _NARROW, splat(0.0)
    if rarely(any_lane(narrow)):
        # The two tails cancel here; the midpoint rule does not.
        shift = where(narrow, -0.5 * middle * middle, shift)
        factor = where(narrow, _NORMAL_PEAK * gap, factor)
        lower_slope = where(narrow, -0.5 * middle, lower_slope)
        upper_slope = where(narrow, -0.5 * middle, upper_slope)
        gap_slope = where(narrow, 1.0 / gap, 0.0)
    return shift, factor, lower_slope, upper_slope, gap_slope


@inner
def _log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    return -0.5 * x * x - LOG_ROOT_TWO_PI, -x


@inner
def _odds(x: Lanes) -> tuple[Lanes, Lanes]:
    height = exp(-0.5 * x * x)
    return odds_of_tail(x, scaled_normal_tail(abs(x)) * height, _NORMAL_PEAK * height)


@inner
def _guess(log_tail: Lanes) -> Lanes:
    # Hastings's approximation, good to 0.003.
    root = sqrt(-2.0 * log_tail)
    return (2.30753 + 0.27061 * root) / (1.0 + root * (0.99229 + 0.04481 * root)) - root


PROBIT = register(
    Link(
        "probit",
        Distribution(
            below=_below,
            above=mirrored(_below),
            between=_between,
            log_density=_log_density,
            quantile=newton_quantile(_below, _guess, 3),
            odds=_odds,
            is_symmetric=True,
        ),
        width=0.6,
        quadrature_step=1.1,
        is_normal=True,
    )
)
