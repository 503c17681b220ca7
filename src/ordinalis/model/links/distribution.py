"""A link's distribution F as compiled functions of lanes, and the pieces that links share.

A probability is returned as `factor * exp(shift)`, with a moderate factor of at most 1. One path is
then exact far in the tails and also quick, since factors can be multiplied before taking one log.
Slopes are those of the log probability.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import exp, log, softplus
from ordinalis.engine.lanes import Lanes, at_least, at_most, where

Tail = tuple[Lanes, Lanes, Lanes]  # shift, factor, slope
Interval = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]  # shift, factor, slopes in lower, upper, gap

_HUGE = 1e300


@dataclass(frozen=True, eq=False)
class Distribution:
    """The compiled functions of one latent distribution F, each made with `inner`."""

    below: Any  # x -> Tail of F(x)
    above: Any  # x -> Tail of 1 - F(x)
    # (lower, upper, gap) -> Interval. The gap is given too, because upper - lower has lost its
    # digits where cuts nearly collide.
    between: Any
    log_density: Any  # x -> log F'(x), slope
    quantile: Any  # log(F / (1 - F)) -> x
    odds: Any  # x -> F / (1 - F), slope. Quick, but it may overflow where `log_odds` does not.
    is_symmetric: bool = False  # 1 - F(x) = F(-x), so that one tail gives both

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

    @cached_property
    def tails(self) -> Any:
        """x -> F(x), 1 - F(x)"""
        below, above = self.below, self.above

        @inner
        def from_one_tail(x: Lanes) -> tuple[Lanes, Lanes]:
            shift, factor, _ = below(-abs(x))
            tail = factor * exp(shift)
            return where(x < 0.0, tail, 1.0 - tail), where(x < 0.0, 1.0 - tail, tail)

        @inner
        def from_each_tail(x: Lanes) -> tuple[Lanes, Lanes]:
            low, high = below(x), above(x)
            return low[1] * exp(low[0]), high[1] * exp(high[0])

        return from_one_tail if self.is_symmetric else from_each_tail


def mirrored(tail: Any) -> Any:
    """Return x -> tail(-x), which makes an upper tail of a lower one."""

    @inner
    def mirror(x: Lanes) -> Tail:
        shift, factor, slope = tail(-x)
        return shift, factor, -slope

    return mirror


def newton_quantile(below: Any, guess: Any, steps: int) -> Any:
    """Return the quantile of a symmetric link, by Newton's method in the nearer tail.

    `guess` takes the log of a probability of at most 1/2, and returns roughly its quantile.
    """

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
def odds_of_tail(x: Lanes, tail: Lanes, density: Lanes) -> tuple[Lanes, Lanes]:
    """Return a symmetric link's odds and slope, from the smaller of its tails."""
    inverse, below = 1.0 / (tail - tail * tail), where(x < 0.0, tail, 1.0 - tail)
    return below * inverse * below, density * inverse
