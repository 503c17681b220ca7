"""The labelled variables of a posterior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from ordinalis.arrays import Bools, Ints
from ordinalis.errors import OrdinalisError

Domain = Literal["real", "positive", "simplex", "correlation"]
MAX_DRAWN_VALUES = 2_000_000_000  # 8 GB in single precision
_DEFAULT_VALUES = 800_000_000
_DEFAULT_DRAWS, _FEWEST_DEFAULT_DRAWS = 1000, 200


@dataclass(frozen=True)
class Variable:
    """The name, shape and labels of one variable, less its chain and draw."""

    name: str
    dims: tuple[str, ...]
    labels: tuple[tuple[str, ...], ...]
    # Effects come by the thousand, so checks allow for chance among them. Derived variables are
    # functions of the others, and are not checked.
    role: Literal["structural", "effect", "derived"] = "structural"
    # Elements that never move by design: pinned, fixed, or absent and NaN. None if all are free.
    constant: Bools | None = None
    domain: Domain = "real"
    may_lack_mean: bool = False  # by the model's own design, so that a heavy tail is no fault

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(labels) for labels in self.labels)

    @property
    def free(self) -> Bools:
        """Whether each element can move, in C order."""
        return np.ravel(np.ones(self.shape, bool) if self.constant is None else ~self.constant)

    def distinct_free(self) -> Ints:
        """Return the flat positions of free elements, with each correlation only once."""
        free = self.free
        if self.domain == "correlation":
            free = np.triu(free.reshape(self.shape), 1)
        return np.flatnonzero(free)

    def element_names(self) -> list[str]:
        """Return names such as `effect_judge[4, Intercept]`, in C order."""
        if not self.dims:
            return [self.name]
        return [f"{self.name}[{', '.join(labels)}]" for labels in product(*self.labels)]


def default_draws(variables: Sequence[Variable], chains: int) -> int:
    """Return the draws for each chain: 1,000, or fewer where those would take over 3.2 GB."""
    affordable = _DEFAULT_VALUES // (chains * sum(math.prod(each.shape) for each in variables))
    return min(_DEFAULT_DRAWS, max(_FEWEST_DEFAULT_DRAWS, affordable // 100 * 100))


def require_memory(variables: Sequence[Variable], chains: int, draws: int) -> None:
    """Refuse a posterior whose draws would hold more than `MAX_DRAWN_VALUES` numbers."""
    sizes = {variable.name: math.prod(variable.shape) for variable in variables}
    size = sum(sizes.values())
    total = size * int(chains) * int(draws)
    if total > MAX_DRAWN_VALUES:
        largest = max(sizes, key=sizes.__getitem__)
        raise OrdinalisError(
            f"{chains:,} chains x {draws:,} draws of {size:,} parameters would need "
            f"{total * 4 / 1e9:,.1f} GB, past the limit of {MAX_DRAWN_VALUES * 4 / 1e9:.0f} GB. "
            f"Ask for at most {MAX_DRAWN_VALUES // size:,} draws over all chains, or shrink "
            f"{largest!r}, which has {sizes[largest]:,} elements."
        )
