"""Vectors of parameters with a scalar prior each: in a graph, at given values, and drawn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.functions import exp, softplus
from ordinalis.engine.graph import Constant, Node
from ordinalis.engine.program import Program
from ordinalis.errors import OrdinalisError
from ordinalis.model.density.target import Builder, in_order
from ordinalis.model.priors.base import ScalarPrior
from ordinalis.model.variables import Variable

_ELEMENTS = 500  # evaluated at a time


def is_unbounded(priors: Sequence[ScalarPrior]) -> Bools:
    """Return which priors allow every real value."""
    return np.array([prior.bounds == (-math.inf, math.inf) for prior in priors], dtype=bool)


def prior_widths(priors: Sequence[ScalarPrior]) -> Floats:
    return np.array([prior.width for prior in priors], dtype=float)


def _by_kind(priors: Sequence[ScalarPrior]) -> Iterator[tuple[Ints, list[ScalarPrior]]]:
    """Yield where each class of prior is used, and those priors, which one node can serve."""
    positions: dict[type, list[int]] = {}
    for position, prior in enumerate(priors):
        positions.setdefault(type(prior), []).append(position)
    for where in positions.values():
        yield np.array(where), [priors[position] for position in where]


def supported(
    builder: Builder,
    priors: Sequence[ScalarPrior],
    unit: Floats,
    *,
    positive: bool = False,
    hyper: bool = False,
) -> Node:
    """Return new parameters within the bounds of their priors. Only the Jacobian is added.

    `unit` is the size of value to expect; a positive parameter starts there.
    """
    pieces: list[tuple[Ints, Node]] = []
    for where, alike in _by_kind(priors):
        lower, upper = np.array([prior.bounds for prior in alike]).T
        if alike[0].is_known:
            value: Node = Constant(lower)
        elif math.isfinite(upper[0]):
            share = np.clip((unit[where] - lower) / (upper - lower), 0.01, 0.99)
            log_odds = builder.claim(np.log(share / (1 - share)), hyper=hyper)
            log_share = -softplus(-log_odds)
            builder.add(2.0 * log_share - log_odds)
            value = exp(log_share) * (upper - lower) + lower
        elif positive or math.isfinite(lower[0]):
            start = np.minimum(unit[where], prior_widths(alike))
            log_value = builder.claim(np.log(start), hyper=hyper)
            builder.add(log_value)
            value = exp(log_value) + lower if (lower > 0).any() else exp(log_value)
        else:
            value = builder.claim(np.zeros(len(where)), hyper=hyper) * unit[where]
        pieces.append((where, value))
    return in_order(pieces)


def add_priors(
    builder: Builder, priors: Sequence[ScalarPrior], values: Node, *, positive: bool = False
) -> None:
    """Add each prior's log density at its value, up to a constant. One prior serves all values."""
    for where, alike in _by_kind(priors):
        given = {name: np.array([getattr(p, name) for p in alike]) for name in asdict(alike[0])}
        x = values if len(priors) == 1 else values[where]
        builder.add(*alike[0].log_density(x, given, positive))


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


def log_density_at(
    priors: Sequence[ScalarPrior], values: Floats, *, positive: bool = False
) -> Floats:
    """Return what `add_priors` adds, for values of shape (..., samples)."""
    values, total = values.reshape(-1, values.shape[-1]), np.zeros(values.shape[-1])
    for start in range(0, len(values), _ELEMENTS):
        part, builder = values[start : start + _ELEMENTS].astype(float), Builder()
        node = builder.reported["values"] = builder.claim(np.zeros(len(part)))
        own = priors if len(priors) == 1 else priors[start : start + _ELEMENTS]
        add_priors(builder, own, node, positive=positive)
        density = builder.finish([Variable("values", (), ())], ()).density
        if density.terms:
            total += Program(density).evaluate(part.T)[0]
    return total


def draw_scalar(
    rng: np.random.Generator,
    name: str,
    prior: ScalarPrior,
    shape: tuple[int, ...],
    least: float = -math.inf,
    most: float = math.inf,
) -> Floats:
    """Draw the variable `name` from one prior, between bounds if that has none of its own."""
    if not prior.is_proper and math.isinf(most - least):
        raise OrdinalisError(
            f"The prior on {name!r} is {prior}, which is improper, so nothing can be drawn from "
            f"it. Give {name!r} a proper prior, or leave it to the default."
        )
    return prior.draw(rng, shape, least, most)


def draw_each(
    rng: np.random.Generator,
    name: str,
    priors: Sequence[ScalarPrior],
    samples: int,
    least: float = -math.inf,
) -> Floats:
    """Return (priors, samples)."""
    rows = [draw_scalar(rng, name, prior, (samples,), least) for prior in priors]
    return np.array(rows).reshape(-1, samples)
