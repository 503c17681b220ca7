"""The log-log link, F(x) = exp(-exp(-x)): the mirror image of the complementary log-log."""

from ordinalis.engine.compiler import inner
from ordinalis.engine.lanes import Lanes
from ordinalis.model.links.base import Link, register
from ordinalis.model.links.cloglog import CLOGLOG
from ordinalis.model.links.distribution import Distribution, Interval, mirrored

_MIRROR = CLOGLOG.distribution
_mirror_odds, _mirror_between = _MIRROR.odds, _MIRROR.between
_mirror_log_density, _mirror_quantile = _MIRROR.log_density, _MIRROR.quantile


@inner
def _odds(x: Lanes) -> tuple[Lanes, Lanes]:
    odds, slope = _mirror_odds(-x)
    return 1.0 / odds, slope


@inner
def _between(lower: Lanes, upper: Lanes, gap: Lanes) -> Interval:
    shift, factor, lower_slope, upper_slope, gap_slope = _mirror_between(-upper, -lower, gap)
    return shift, factor, -upper_slope, -lower_slope, gap_slope


@inner
def _log_density(x: Lanes) -> tuple[Lanes, Lanes]:
    value, slope = _mirror_log_density(-x)
    return value, -slope


@inner
def _quantile(log_odds: Lanes) -> Lanes:
    return -_mirror_quantile(-log_odds)


LOGLOG = register(
    Link(
        "loglog",
        Distribution(
            below=mirrored(_MIRROR.above),
            above=mirrored(_MIRROR.below),
            between=_between,
            log_density=_log_density,
            quantile=_quantile,
            odds=_odds,
        ),
        width=0.7,
        quadrature_step=0.65,
    )
)
