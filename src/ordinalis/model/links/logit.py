"""The logit link: the logistic distribution, F(x) = 1 / (1 + exp(-x))."""

from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import decay, exp, softplus
from ordinalis.engine.lanes import Lanes, at_most, splat, where
from ordinalis.model.links.base import Link, register
from ordinalis.model.links.distribution import Distribution, Interval, Tail, mirrored


@inner
def _below(x: Lanes) -> Tail:
    small = exp(-abs(x))
    share = 1.0 / (1.0 + small)
    return at_most(x, 0.0), share, where(x > 0.0, small * share, share)


@inner
def _between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    upper_shift, upper_factor, upper_slope = _below(upper)
    lower_shift, lower_factor, lower_slope = _below(-lower)
    rest, width = decay(gap)
    factor = upper_factor * lower_factor * width
    return upper_shift + lower_shift, factor, -lower_slope, upper_slope, rest / width


@inner
def _log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    value, cdf = softplus(x)
    return x - 2.0 * value, 1.0 - 2.0 * cdf


@inner
def _quantile(log_odds: Lanes) -> Lanes:
    return log_odds


@inner
def _odds(x: Lanes) -> tuple[Lanes, Lanes]:
    return exp(x), splat(1.0)


LOGIT = register(
    Link(
        "logit",
        Distribution(
            below=_below,
            above=mirrored(_below),
            between=_between,
            log_density=_log_density,
            quantile=_quantile,
            odds=_odds,
            is_symmetric=True,
        ),
        width=1.0,
        quadrature_step=1.4,
        gives_log_odds=True,
    )
)
