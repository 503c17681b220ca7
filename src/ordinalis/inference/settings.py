"""Sampler settings."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from ordinalis.arguments import require_whole
from ordinalis.errors import OrdinalisError


@dataclass(frozen=True)
class NUTS:
    """The No-U-Turn sampler. The default.

    Left out, `warmup` is as long as the posterior needs: a run that would fail its checks counts
    as more warm-up and is repeated with more care, within a limit on work. Given, it is the exact
    number of iterations, and there is one run, however long it takes.
    """

    warmup: int | None = None
    target_accept: float = 0.85
    max_depth: int = 10

    def __post_init__(self) -> None:
        if self.warmup is not None:
            require_whole("warmup", self.warmup, 0)
        require_whole("max_depth", self.max_depth, 1)
        if self.max_depth > 20:
            raise OrdinalisError(f"max_depth must be at most 20, not {self.max_depth}.")
        if not (isinstance(self.target_accept, Real) and 0 < self.target_accept < 1):
            raise OrdinalisError(
                f"target_accept must lie between 0 and 1, not {self.target_accept!r}."
            )


@dataclass(frozen=True)
class Gibbs:
    """The Albert-Chib sampler for the probit link.

    `cut_update="collapsed"` moves the cuts with the latent values integrated out (Cowles, 1996).
    `"uniform"` is the 1993 update, which barely moves on large data.
    """

    cut_update: Literal["collapsed", "uniform"] = "collapsed"
    warmup: int = 500

    def __post_init__(self) -> None:
        require_whole("warmup", self.warmup, 0)
        if self.cut_update not in ("collapsed", "uniform"):
            raise OrdinalisError(
                f"cut_update must be 'collapsed' or 'uniform', not {self.cut_update!r}."
            )
