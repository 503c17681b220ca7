"""What every prior answers.

A prior's draws follow its definition and share no code with its density, so that calibration can
test one against the other.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ordinalis.advice import spelt
from ordinalis.arrays import Floats
from ordinalis.engine.graph import Node
from ordinalis.errors import FormulaError
from ordinalis.model.registry import Registry, to_json

# What a prior can be about. "any number" is for parameters that cannot be given bounds, such as
# ordered cuts, and "spread" for sds and scales.
Quantity = Literal["number", "any number", "spread", "shares", "correlations", "cuts"]


@dataclass(frozen=True)
class Prior:
    """Checks its arguments and holds them as plain floats, so that priors hash and serialise."""

    suits: ClassVar[tuple[Quantity, ...]] = ()
    signed: ClassVar[tuple[str, ...]] = ()  # the fields that need not be positive
    listed: ClassVar[tuple[str, ...]] = ()  # those that may hold a number for each level
    is_proper: ClassVar[bool] = True
    is_known: ClassVar[bool] = False  # whether it leaves the parameter no freedom

    def __post_init__(self) -> None:
        for field in fields(self):
            label = f"The {field.name} of {type(self).__name__}"
            value = getattr(self, field.name)
            if field.name in self.listed and is_list(value):
                value = tuple(checked_number(label, each, positive=True) for each in value)
                if not value:
                    raise FormulaError(f"{label} is empty. Give one number, or one for each level.")
            else:
                value = checked_number(label, value, positive=field.name not in self.signed)
            object.__setattr__(self, field.name, value)

    def __str__(self) -> str:
        values = (shown(getattr(self, field.name)) for field in fields(self))
        return f"{type(self).__name__}({', '.join(values)})"


class ConjugateForm(NamedTuple):
    """A prior as the Gibbs sampler takes it: a normal, a Student t, or a gamma on a precision."""

    mean: float = 0.0
    sd: float = math.inf
    df: float = 0.0  # if positive, `sd` is the scale of a Student t
    shape: float = 0.0
    rate: float = 0.0


@dataclass(frozen=True)
class ScalarPrior(Prior):
    """A prior on one number."""

    suits: ClassVar[tuple[Quantity, ...]] = ("number", "any number")

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that it allows."""
        return -math.inf, math.inf

    @property
    def centre(self) -> float:
        """Roughly its mean, where the search for the posterior starts."""
        return 0.0

    @property
    def width(self) -> float:
        """Roughly its sd, or infinity where it sets no scale."""
        return math.inf

    @property
    def conjugate_form(self) -> ConjugateForm | None:
        """What the Gibbs sampler needs, or None if that cannot take this prior."""
        return None

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        """Return terms whose elements sum to the log density of `x`, up to a constant.

        `given` has an array for each field, with an entry for each element of `x` or one for all.
        `positive` tells a parameter that is an sd from one that is the log of a scale.
        """
        raise NotImplementedError

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        """Return draws. `least` and `most` cut off a prior that has no bounds of its own."""
        raise NotImplementedError


PRIORS = Registry[Prior]()


def checked_number(label: str, value: Any, *, positive: bool) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or not positive):
            return number
    wanted = "a positive, finite" if positive else "a finite"
    raise FormulaError(f"{label} must be {wanted} number, not {value!r}.")


def is_list(value: Any) -> bool:
    is_scalar_array = getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not (is_scalar_array or isinstance(value, str | Mapping))


def shown(value: float | tuple[float, ...]) -> str:
    if isinstance(value, tuple):
        first = [shown(each) for each in value[:8]] + ["..."] * (len(value) > 8)
        return f"[{', '.join(first)}]"
    return f"{value:.4g}"


def require_suited(key: str, prior: Prior, quantities: Iterable[Quantity]) -> None:
    """Raise unless the prior can be about one of these quantities."""
    suited = [name for name, kind in PRIORS.items() if set(kind.suits) & set(quantities)]
    if not set(prior.suits) & set(quantities):
        raise FormulaError(f"{prior} does not suit {key!r}, which takes: {', '.join(suited)}.")


def checked_priors(priors: Any) -> dict[str, Prior]:
    """Return the user's argument `priors` as a dict."""
    if not isinstance(priors, Mapping | None):
        raise FormulaError(
            f'{spelt("priors")} must be a dict, such as {{"coef": od.Normal(0, 1)}}.'
        )
    for key, prior in (priors or {}).items():
        if not isinstance(key, str) or not isinstance(prior, Prior):
            raise FormulaError(
                f'{spelt("priors")} must map names to priors, as in {{"coef": od.Normal(0, 1)}}, '
                f"not {key!r} to {prior!r}."
            )
    return dict(priors or {})


def priors_to_json(priors: Mapping[str, Prior]) -> dict[str, Any]:
    """Return a dict of priors as data that `json.dumps` accepts."""
    return {key: to_json(prior) for key, prior in priors.items()}


def priors_from_json(stored: Mapping[str, Any]) -> dict[str, Prior]:
    """Invert `priors_to_json`."""
    return {key: PRIORS.from_json(prior) for key, prior in stored.items()}
