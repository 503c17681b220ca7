"""The five links, written once for fitting, predicting and simulating.

A probability is returned as `factor * exp(shift)`, with a moderate factor of at most 1. One path is
then exact far in the tails and also quick, since factors can be multiplied before taking one log.
Slopes are those of the log probability.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import (
    LOG_ROOT_TWO_PI,
    angle,
    decay,
    exp,
    log,
    scaled_normal_tail,
    softplus,
)
from ordinalis.engine.lanes import Lanes, any_lane, at_least, at_most, rarely, splat, sqrt, where

Tail = tuple[Lanes, Lanes, Lanes]  # shift, factor, slope
Interval = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]  # shift, factor, slopes in lower, upper, gap

_NORMAL_PEAK = math.exp(-LOG_ROOT_TWO_PI)
_NARROW = 1e-5
_HUGE = 1e300


@dataclass(frozen=True, eq=False)
class Link:
    """The compiled functions of one latent distribution F."""

    name: str
    below: Any  # x -> Tail of F(x)
    above: Any  # x -> Tail of 1 - F(x)
    # (lower, upper, gap) -> Interval. The gap is given too, because upper - lower has lost its
    # digits where cuts nearly collide.
    between: Any
    log_density: Any  # x -> log F'(x), slope
    quantile: Any  # log(F / (1 - F)) -> x
    odds: Any  # x -> F / (1 - F), slope. Quick, but it may overflow where `log_odds` does not.

    @cached_property
    def log_odds(self) -> Any:
        """x -> log(F / (1 - F)), slope"""
        below, above = self.below, self.above

        @inner
        def log_odds(x: Lanes) -> tuple[Lanes, Lanes]:
            under, over = below(x), above(x)
            value = under[0] - over[0] + log(under[1] / over[1])
            # Finite, so that a level with no chance adds nothing to a sum or to its slope.
            return at_most(at_least(value, -_HUGE), _HUGE), at_most(under[2] - over[2], _HUGE)

        return log_odds


def _mirrored(tail: Any) -> Any:
    @inner
    def mirror(x: Lanes) -> Tail:
        shift, factor, slope = tail(-x)
        return shift, factor, -slope

    return mirror


def _inverted(below: Any, guess: Any, steps: int) -> Any:
    """Return the quantile of a symmetric link, by Newton's method in the nearer tail."""

    @inner
    def quantile(log_odds: Lanes) -> Lanes:
        log_tail = -softplus(abs(log_odds))[0]
        x = guess(log_tail)
        for _ in range(steps):
            shift, factor, slope = below(x)
            x -= (shift + log(factor) - log_tail) / slope
        return where(log_odds > 0.0, -x, x)

    return quantile


@inner
def _logit_below(x: Lanes) -> Tail:
    small = exp(-abs(x))
    share = 1.0 / (1.0 + small)
    return at_most(x, 0.0), share, where(x > 0.0, small * share, share)


@inner
def _logit_between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    upper_shift, upper_factor, upper_slope = _logit_below(upper)
    lower_shift, lower_factor, lower_slope = _logit_below(-lower)
    rest, width = decay(gap)
    factor = upper_factor * lower_factor * width
    return upper_shift + lower_shift, factor, -lower_slope, upper_slope, rest / width


@inner
def _logit_log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    value, cdf = softplus(x)
    return x - 2.0 * value, 1.0 - 2.0 * cdf


@inner
def _logit_quantile(log_odds: Lanes) -> Lanes:
    return log_odds


@inner
def _logit_odds(x: Lanes) -> tuple[Lanes, Lanes]:
    return exp(x), splat(1.0)


@inner
def _odds_of_tail(x: Lanes, tail: Lanes, density: Lanes) -> tuple[Lanes, Lanes]:
    """Return a symmetric link's odds and slope, from the smaller of its tails."""
    inverse, below = 1.0 / (tail - tail * tail), where(x < 0.0, tail, 1.0 - tail)
    return below * inverse * below, density * inverse


@inner
def _probit_below(x: Lanes) -> Tail:
    exponent, tail = -0.5 * x * x, scaled_normal_tail(abs(x))
    height = where(x < 0.0, 1.0, exp(exponent))
    factor = where(x < 0.0, tail, 1.0 - tail * height)
    return where(x < 0.0, exponent, 0.0), factor, _NORMAL_PEAK * height / factor


@inner
def _probit_between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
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
def _probit_log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    return -0.5 * x * x - LOG_ROOT_TWO_PI, -x


@inner
def _probit_odds(x: Lanes) -> tuple[Lanes, Lanes]:
    height = exp(-0.5 * x * x)
    return _odds_of_tail(x, scaled_normal_tail(abs(x)) * height, _NORMAL_PEAK * height)


@inner
def _probit_guess(log_tail: Lanes) -> Lanes:
    # Hastings's approximation, good to 0.003.
    root = sqrt(-2.0 * log_tail)
    return (2.30753 + 0.27061 * root) / (1.0 + root * (0.99229 + 0.04481 * root)) - root


@inner
def _cloglog_event(x: Lanes, width: Lanes) -> Tail:
    """Return the Tail of 1 - exp(-width * exp(x)), whose slope in x is also that in log(width)."""
    # Past these bounds the factor and slope no longer change in double precision.
    rate = exp(at_most(at_least(x, -100.0), 600.0))
    hazard = rate * width
    survival, event = decay(hazard)
    return at_most(x, 0.0), event / at_most(rate, 1.0), hazard * survival / event


@inner
def _cloglog_below(x: Lanes) -> Tail:
    return _cloglog_event(x, splat(1.0))


@inner
def _cloglog_above(x: Lanes) -> Tail:
    log_survival = -exp(x)
    return log_survival, splat(1.0), log_survival


@inner
def _cloglog_between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    rest, width = decay(gap)
    shift, factor, slope = _cloglog_event(upper, width)
    log_survival = -exp(lower)
    return shift + log_survival, factor, log_survival, slope, slope * rest / width


@inner
def _cloglog_log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    rate = exp(x)
    return x - rate, 1.0 - rate


@inner
def _cloglog_quantile(log_odds: Lanes) -> Lanes:
    return where(log_odds < -40.0, log_odds, log(softplus(log_odds)[0]))


@inner
def _cloglog_odds(x: Lanes) -> tuple[Lanes, Lanes]:
    rate = exp(x)
    survival, event = decay(rate)
    return event / survival, rate / event


@inner
def _loglog_odds(x: Lanes) -> tuple[Lanes, Lanes]:
    odds, slope = _cloglog_odds(-x)
    return 1.0 / odds, slope


@inner
def _loglog_between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    shift, factor, lower_slope, upper_slope, gap_slope = _cloglog_between(-upper, -lower, gap)
    return shift, factor, -upper_slope, -lower_slope, gap_slope


@inner
def _loglog_log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    value, slope = _cloglog_log_density(-x)
    return value, -slope


@inner
def _loglog_quantile(log_odds: Lanes) -> Lanes:
    return -_cloglog_quantile(-log_odds)


@inner
def _cauchit_below(x: Lanes) -> Tail:
    turn = angle(splat(1.0), -x)
    return splat(0.0), turn * (1 / math.pi), 1.0 / (turn + turn * x * x)


@inner
def _cauchit_between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    # atan(upper) - atan(lower) as one angle, which cancels nothing.
    run = 1.0 + lower * upper
    turn = angle(gap, run)
    inverse = 1.0 / ((gap * gap + run * run) * turn)
    across = -gap * inverse
    return splat(0.0), turn * (1 / math.pi), across * upper, across * lower, run * inverse


@inner
def _cauchit_log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    spread = 1.0 + x * x
    return -log(math.pi * spread), -2.0 * x / spread


@inner
def _cauchit_odds(x: Lanes) -> tuple[Lanes, Lanes]:
    return _odds_of_tail(x, _cauchit_below(-abs(x))[1], 1.0 / (math.pi + math.pi * x * x))


@inner
def _cauchit_guess(log_tail: Lanes) -> Lanes:
    # -cot(pi * p) to within 4%, for p <= 1/2.
    p = exp(log_tail)
    return (4.0 * p * p - 1.0) * (1.0 + 0.8 * p * p) / (math.pi * p)


LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            _logit_below,
            _mirrored(_logit_below),
            _logit_between,
            _logit_log_density,
            _logit_quantile,
            _logit_odds,
        ),
        Link(
            "probit",
            _probit_below,
            _mirrored(_probit_below),
            _probit_between,
            _probit_log_density,
            _inverted(_probit_below, _probit_guess, 3),
            _probit_odds,
        ),
        Link(
            "cloglog",
            _cloglog_below,
            _cloglog_above,
            _cloglog_between,
            _cloglog_log_density,
            _cloglog_quantile,
            _cloglog_odds,
        ),
        Link(
            "loglog",
            _mirrored(_cloglog_above),
            _mirrored(_cloglog_below),
            _loglog_between,
            _loglog_log_density,
            _loglog_quantile,
            _loglog_odds,
        ),
        Link(
            "cauchit",
            _cauchit_below,
            _mirrored(_cauchit_below),
            _cauchit_between,
            _cauchit_log_density,
            _inverted(_cauchit_below, _cauchit_guess, 4),
            _cauchit_odds,
        ),
    )
}
