"""The complementary log-log link: the Gumbel distribution of minima, F(x) = 1 - exp(-exp(x))."""

from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import decay, exp, log, softplus
from ordinalis.engine.lanes import Lanes, at_least, at_most, splat, where
from ordinalis.model.links.base import Link, register
from ordinalis.model.links.distribution import Distribution, Interval, Tail


@inner
def _event(x: Lanes, width: Lanes) -> Tail:
    """Return the Tail of 1 - exp(-width * exp(x)), whose slope in x is also that in log(width)."""
    # Past these bounds the factor and slope no longer change in double precision.
    rate = exp(at_most(at_least(x, -100.0), 600.0))
    hazard = rate * width
    survival, event = decay(hazard)
    return at_most(x, 0.0), event / at_most(rate, 1.0), hazard * survival / event


@inner
def _below(x: Lanes) -> Tail:
    return _event(x, splat(1.0))


@inner
def _above(x: Lanes) -> Tail:
    log_survival = -exp(x)
    return log_survival, splat(1.0), log_survival


@inner
def _between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    rest, width = decay(gap)
    shift, factor, slope = _event(upper, width)
    log_survival = -exp(lower)
    return shift + log_survival, factor, log_survival, slope, slope * rest / width


@inner
def _log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    rate = exp(x)
    return x - rate, 1.0 - rate


@inner
def _quantile(log_odds: Lanes) -> Lanes:
    return where(log_odds < -40.0, log_odds, log(softplus(log_odds)[0]))


@inner
def _odds(x: Lanes) -> tuple[Lanes, Lanes]:
    rate = exp(x)
    survival, event = decay(rate)
    return event / survival, rate / event


CLOGLOG = register(
    Link(
        "cloglog",
        Distribution(
            below=_below,
            above=_above,
            between=_between,
            log_density=_log_density,
            quantile=_quantile,
            odds=_odds,
        ),
        width=0.7,
        quadrature_step=0.65,
        gives_log_hazard=True,
    )
)
