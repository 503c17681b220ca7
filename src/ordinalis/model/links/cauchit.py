"""The cauchit link: the Cauchy distribution, F(x) = 1 / 2 + atan(x) / pi."""

import math

from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import (
    angle,
    exp,
    log,
)
from ordinalis.engine.lanes import (
    Lanes,
    splat,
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


@inner
def _below(x: Lanes) -> Tail:
    turn = angle(splat(1.0), -x)
    return splat(0.0), turn * (1 / math.pi), 1.0 / (turn + turn * x * x)


@inner
def _between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    # atan(upper) - atan(lower) as one angle, which cancels nothing.
    run = 1.0 + lower * upper
    turn = angle(gap, run)
    inverse = 1.0 / ((gap * gap + run * run) * turn)
    across = -gap * inverse
    return splat(0.0), turn * (1 / math.pi), across * upper, across * lower, run * inverse


@inner
def _log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    spread = 1.0 + x * x
    return -log(math.pi * spread), -2.0 * x / spread


@inner
def _odds(x: Lanes) -> tuple[Lanes, Lanes]:
    return odds_of_tail(x, _below(-abs(x))[1], 1.0 / (math.pi + math.pi * x * x))


@inner
def _guess(log_tail: Lanes) -> Lanes:
    # -cot(pi * p) to within 4%, for p <= 1/2.
    p = exp(log_tail)
    return (4.0 * p * p - 1.0) * (1.0 + 0.8 * p * p) / (math.pi * p)


CAUCHIT = register(
    Link(
        "cauchit",
        Distribution(
            below=_below,
            above=mirrored(_below),
            between=_between,
            log_density=_log_density,
            quantile=newton_quantile(_below, _guess, 4),
            odds=_odds,
            is_symmetric=True,
        ),
        width=0.9,
        quadrature_step=0.5,
        has_heavy_tails=True,
    )
)
