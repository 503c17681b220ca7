"""Scalar parameters: their supports and their priors."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.density.target import Builder, in_order
from ordinalis.kernels.functions import exp, log, softplus
from ordinalis.kernels.graph import Constant, Node
from ordinalis.spec.priors import (
    Exponential,
    Fixed,
    Flat,
    GammaPrecision,
    HalfNormal,
    Normal,
    ScalarPrior,
    StudentT,
    Uniform,
)


def is_unbounded(priors: Sequence[ScalarPrior]) -> Bools:
    """Return which priors allow every real value."""
    limiting = HalfNormal | Exponential | Uniform | Fixed
    return np.array([not isinstance(prior, limiting) for prior in priors], dtype=bool)


def prior_width(priors: Sequence[ScalarPrior]) -> Floats:
    """Return roughly the sd of each prior, or infinity where it sets no scale."""
    widths = [getattr(prior, "sd", getattr(prior, "scale", math.inf)) for prior in priors]
    return np.array(widths, dtype=float)


def _by_kind(priors: Sequence[ScalarPrior]) -> Iterator[tuple[type, Ints, dict[str, Any]]]:
    """Yield each class of prior, where it is used, and its arguments as arrays."""
    positions: dict[type, list[int]] = {}
    for position, prior in enumerate(priors):
        positions.setdefault(type(prior), []).append(position)
    for kind, where in positions.items():
        names = vars(priors[where[0]])
        arguments = {name: np.array([getattr(priors[i], name) for i in where]) for name in names}
        yield kind, np.array(where), arguments


def supported(
    builder: Builder,
    priors: Sequence[ScalarPrior],
    unit: Floats,
    *,
    positive: bool = False,
    hyper: bool = False,
) -> Node:
    """Return new parameters within the supports of their priors. Only the Jacobian is added.

    `unit` is the size of value to expect; a positive parameter starts there.
    """
    pieces: list[tuple[Ints, Node]] = []
    for kind, where, given in _by_kind(priors):
        if kind is Fixed:
            value: Node = Constant(given["value"])
        elif kind is Uniform:
            width = given["upper"] - given["lower"]
            share = np.clip((unit[where] - given["lower"]) / width, 0.01, 0.99)
            log_odds = builder.claim(np.log(share / (1 - share)), hyper=hyper)
            log_share = -softplus(-log_odds)
            builder.add(2.0 * log_share - log_odds)
            value = exp(log_share) * width + given["lower"]
        elif positive or kind in (HalfNormal, Exponential):
            start = np.minimum(unit[where], prior_width([priors[i] for i in where]))
            log_value = builder.claim(np.log(start), hyper=hyper)
            builder.add(log_value)
            value = exp(log_value)
        else:
            value = builder.claim(np.zeros(len(where)), hyper=hyper) * unit[where]
        pieces.append((where, value))
    return in_order(pieces)


def add_priors(
    builder: Builder, priors: Sequence[ScalarPrior], values: Node, *, positive: bool = False
) -> None:
    """Add each prior's log density at its value, up to a constant. One prior serves all values."""
    for kind, where, given in _by_kind(priors):
        x = values if len(priors) == 1 else values[where]
        if kind in (Normal, HalfNormal, StudentT):
            width = given["sd" if kind is Normal else "scale"]
            z = x * (1 / width) - given.get("mean", 0.0) / width
            if kind is StudentT:
                builder.add(log(z * z + given["df"]).dot(-(given["df"] + 1) / 2))
            else:
                builder.add(z.dot(z) * -0.5)
        elif kind is Exponential:
            builder.add(x.dot(-given["rate"]))
        elif kind is GammaPrecision:
            log_spread = log(x) if positive else x
            builder.add(log_spread.dot(-2 * given["shape"] - positive))
            builder.add(exp(-2.0 * log_spread).dot(-given["rate"]))
        elif kind not in (Flat, Uniform, Fixed):
            raise NotImplementedError(f"{kind.__name__} has no log density")


def scalars(
    builder: Builder,
    priors: Sequence[ScalarPrior],
    unit: Floats,
    *,
    positive: bool = False,
    hyper: bool = False,
) -> Node:
    """Return new parameters with these priors."""
    values = supported(builder, priors, unit, positive=positive, hyper=hyper)
    add_priors(builder, priors, values, positive=positive)
    return values
