"""Prior distributions, as frozen values."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any, ClassVar, get_args

from ordinalis.errors import FormulaError


def _number(label: str, value: Any, *, positive: bool) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or not positive):
            return number
    wanted = "a positive, finite" if positive else "a finite"
    raise FormulaError(f"{label} must be {wanted} number, not {value!r}.")


def _is_list(value: Any) -> bool:
    is_scalar_array = getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not (is_scalar_array or isinstance(value, str | Mapping))


def _show(value: float | tuple[float, ...]) -> str:
    if isinstance(value, tuple):
        shown = [_show(each) for each in value[:8]] + ["..."] * (len(value) > 8)
        return f"[{', '.join(shown)}]"
    return f"{value:.4g}"


@dataclass(frozen=True)
class _Distribution:
    """Checks its arguments and holds them as plain floats, so that priors hash and serialise."""

    _signed: ClassVar[tuple[str, ...]] = ("mean", "lower", "upper", "value")

    def __post_init__(self) -> None:
        for field in fields(self):
            label = f"The {field.name} of {type(self).__name__}"
            value = getattr(self, field.name)
            if field.name == "alpha" and _is_list(value):
                value = tuple(_number(label, each, positive=True) for each in value)
                if not value:
                    raise FormulaError(f"{label} is empty. Give one number, or one for each level.")
            else:
                value = _number(label, value, positive=field.name not in self._signed)
            object.__setattr__(self, field.name, value)

    def __str__(self) -> str:
        values = (_show(getattr(self, field.name)) for field in fields(self))
        return f"{type(self).__name__}({', '.join(values)})"


@dataclass(frozen=True)
class Normal(_Distribution):
    """A normal prior. On a positive parameter it is truncated at 0."""

    mean: float = 0.0
    sd: float = 1.0


@dataclass(frozen=True)
class StudentT(_Distribution):
    """A Student t prior. On a positive parameter it is truncated at 0."""

    df: float
    mean: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class HalfNormal(_Distribution):
    """The positive half of Normal(0, scale)."""

    scale: float = 1.0


@dataclass(frozen=True)
class Exponential(_Distribution):
    """An exponential prior with mean 1 / rate."""

    rate: float = 1.0


@dataclass(frozen=True)
class Uniform(_Distribution):
    """A uniform prior between two finite bounds."""

    lower: float
    upper: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lower >= self.upper:
            raise FormulaError(f"{self} needs its lower bound below its upper bound.")


@dataclass(frozen=True)
class Flat(_Distribution):
    """An improper prior that is constant over every value the parameter can take."""


@dataclass(frozen=True)
class Fixed(_Distribution):
    """The parameter is known."""

    value: float


@dataclass(frozen=True)
class GammaPrecision(_Distribution):
    """1 / s**2 ~ Gamma(shape, rate), where s is a group sd, or exp of a `scale_coef`."""

    shape: float
    rate: float


@dataclass(frozen=True)
class LKJ(_Distribution):
    """The prior of Lewandowski, Kurowicka and Joe on a correlation matrix; 1 is uniform."""

    eta: float = 2.0


@dataclass(frozen=True)
class Dirichlet(_Distribution):
    """A Dirichlet prior on a simplex: one concentration for all elements, or one for each."""

    alpha: float | Sequence[float] = 1.0


@dataclass(frozen=True)
class InducedDirichlet(_Distribution):
    """The prior on cuts under which the baseline probabilities are Dirichlet(alpha)."""

    alpha: float | Sequence[float] = 1.0

    @classmethod
    def around(cls, probabilities: Iterable[float], tau: float) -> "InducedDirichlet":
        """Return the prior with its mode at `probabilities`: alpha = probabilities / tau + 1.

        It weighs as much as 1 / tau answers, so it tightens as `tau` shrinks.
        """
        tau = _number("tau", tau, positive=True)
        given = list(probabilities) if _is_list(probabilities) else [probabilities]
        shares = [_number("Each probability", share, positive=False) for share in given]
        # Probabilities are usually typed to two decimals, as in [0.33, 0.33, 0.33].
        if len(shares) < 2 or min(shares) < 0 or abs(sum(shares) - 1) > 0.021:
            raise FormulaError(
                "InducedDirichlet.around needs a probability for each level, none negative and "
                f"summing to 1, not {_show(tuple(shares))}."
            )
        total = math.fsum(shares)
        return cls(tuple(share / total / tau + 1 for share in shares))


ScalarPrior = Normal | StudentT | HalfNormal | Exponential | Uniform | Flat | Fixed | GammaPrecision
Prior = ScalarPrior | LKJ | Dirichlet | InducedDirichlet


def tagged(value: Any) -> dict[str, Any]:
    """Return a prior, or any other flat dataclass, as JSON data that names its class."""
    return {"kind": type(value).__name__, **asdict(value)}


def untagged(stored: Any, union: Any) -> Any:
    """Rebuild what `tagged` stored. Only a member of `union` can come out."""
    kinds = {kind.__name__: kind for kind in get_args(union)}
    try:
        arguments = dict(stored)
        return kinds[arguments.pop("kind")](**arguments)
    except (KeyError, TypeError, ValueError) as error:
        raise FormulaError(f"{stored!r} does not describe one of {', '.join(kinds)}.") from error


def priors_to_json(priors: Mapping[str, Prior]) -> dict[str, Any]:
    """Return a dict of priors as data that `json.dumps` accepts."""
    return {key: tagged(prior) for key, prior in priors.items()}


def priors_from_json(stored: Mapping[str, Any]) -> dict[str, Prior]:
    """Invert `priors_to_json`."""
    return {key: untagged(prior, Prior) for key, prior in stored.items()}
