"""What every link answers, and its functions for the nodes of a graph and for arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ordinalis.engine import elementary
from ordinalis.engine.compiler import inner
from ordinalis.engine.functions import Function, unary
from ordinalis.engine.lanes import Lanes, Vector, at_least
from ordinalis.model.links.distribution import Distribution

# Below this a level's probability is proportional to its gap, which may itself underflow.
_LEAST_LOG_GAP = -200.0


@dataclass(frozen=True, eq=False)
class Link:
    """A latent distribution F, and the facts about it that the rest of the package asks for."""

    name: str
    distribution: Distribution
    width: float  # its interquartile range over the logistic's, to one decimal; priors scale by it
    # The step, in scales, at which the trapezoid rule averages F over a normal to within 1e-5. The
    # rule converges geometrically, at a rate set by the distance to F's nearest pole.
    quadrature_step: float
    # A far row may then be either fitted or written off, which can give a posterior several modes.
    has_heavy_tails: bool = False
    gives_log_odds: bool = False  # x = log(F / (1 - F)), so effects are logs of odds ratios
    gives_log_hazard: bool = False  # x = log(-log(1 - F)), so effects are logs of hazard ratios
    is_normal: bool = False  # normal effects then only widen F, and Gibbs updates are conjugate

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)

    @cached_property
    def log_below(self) -> Function:
        """x -> log F(x)"""
        return _log_tail(self.distribution.below, f"{self.name}_below")

    @cached_property
    def log_above(self) -> Function:
        """x -> log(1 - F(x))"""
        return _log_tail(self.distribution.above, f"{self.name}_above")

    @cached_property
    def log_odds(self) -> Function:
        """x -> log(F / (1 - F))"""
        return unary(self.distribution.log_odds, f"{self.name}_log_odds")

    @cached_property
    def log_density(self) -> Function:
        """x -> log F'(x)"""
        return unary(self.distribution.log_density, f"{self.name}_density")

    @cached_property
    def log_between(self) -> Function:
        """(lower, upper, log(upper - lower)) -> log(F(upper) - F(lower))"""
        between = self.distribution.between

        def log_between(size: int, lo: Vector, hi: Vector, log_gap: Vector, out: Vector) -> None:
            for i in range(size):
                floored = at_least(log_gap[i], _LEAST_LOG_GAP)
                gap = elementary.exp(floored)
                shift, factor, lower_slope, upper_slope, gap_slope = between(lo[i], hi[i], gap)
                out[i] = shift + elementary.log(factor) + (log_gap[i] - floored)
                out[size + i], out[2 * size + i] = lower_slope, upper_slope
                out[3 * size + i] = gap_slope * gap

        return Function(log_between, self.name)

    @cached_property
    def quantile(self) -> Function:
        """log(F / (1 - F)) -> x"""
        quantile, log_density = self.distribution.quantile, self.distribution.log_density

        @inner
        def from_log_odds(log_odds: Lanes) -> tuple[Lanes, Lanes]:
            x = quantile(log_odds)
            log_logistic = log_odds - 2.0 * elementary.softplus(log_odds)[0]
            return x, elementary.exp(log_logistic - log_density(x)[0])

        return unary(from_log_odds, f"{self.name}_quantile")


def _log_tail(tail: Any, name: str) -> Function:
    def apply(size: int, x: Vector, out: Vector) -> None:
        for i in range(size):
            shift, factor, slope = tail(x[i])
            out[i], out[size + i] = shift + elementary.log(factor), slope

    return Function(apply, name)


LINKS: dict[str, Link] = {}


def register(link: Link) -> Link:
    """Make a link available by its name."""
    LINKS[link.name] = link
    return link


def _named(name: str) -> Link:
    return LINKS[name]
