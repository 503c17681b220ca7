"""Values of the parameters, as the tables that predictions read. New groups are drawn here."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.data.encoding import Encoding
from ordinalis.data.terms.layout import Grouping
from ordinalis.density.families import FAMILIES
from ordinalis.errors import OrdinalisError
from ordinalis.kernels.functions import link_functions
from ordinalis.kernels.lanes import WIDTH
from ordinalis.kernels.levels import WIDEST_ODDS
from ordinalis.posterior.core.latent import padded
from ordinalis.spec.cuts import middle_cut

_REMEMBERED = 8_000_000  # values drawn for new groups that are kept for their next rows
_BETA_NODES = 12
_DIRICHLET_POINTS = 128


class ByName(Protocol):
    """Arrays of shape (*variable.shape, samples), by name: `Draws`, or a dict."""

    def __getitem__(self, name: str, /) -> Floats: ...

    def __contains__(self, name: object, /) -> bool: ...


class Parameters:
    """Any number of samples of a model's parameters: a posterior, a prior or assumed values.

    A new group's effects and cuts depend only on these, `seed` and the group's label. Variables are
    read when first needed, so known groups need no `sd_<g>`, and new ones no `effect_<g>`.
    """

    def __init__(self, encoding: Encoding, values: ByName, seed: int) -> None:
        self.encoding, self.values, self.seed = encoding, values, seed
        self.samples: int = values["cut" if "cut" in values else "cut_base"].shape[-1]
        self.width = -(-self.samples // WIDTH) * WIDTH  # padded, for the kernels
        self._family = FAMILIES[encoding.spec.family](encoding.spec.link)
        self._kept: dict[str, Floats] = {}
        groupings = (*encoding.location.groupings, *encoding.scale.groupings)
        largest = max([len(encoding.levels), *(len(grouping.terms) for grouping in groupings)])
        remember = lru_cache(max(1, _REMEMBERED // (largest * self.samples)))
        self._new_normals = remember(self._draw_normals)
        self.new_cuts = remember(self._new_cuts)

    def __reduce__(self) -> tuple[Any, ...]:
        # A fit that has predicted can still be copied or sent to another process.
        return Parameters, (self.encoding, self.values, self.seed)

    def _once(self, key: str, make: Callable[[], Floats]) -> Floats:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def table(self, name: str, *shape: int) -> Floats:
        """Return a variable as (elements, samples). Single precision is kept, to save a copy."""

        def read() -> Floats:
            values = np.asarray(self.values[name])
            if values.shape != (*shape, self.samples):
                raise OrdinalisError(
                    f"{name!r} must have the shape {(*shape, self.samples)}, not {values.shape}."
                )
            kind: Any = np.float32 if values.dtype == np.float32 else np.float64
            return np.ascontiguousarray(values, dtype=kind).reshape(-1, self.samples)

        return self._once(name, read)

    def coef(self, prefix: str) -> Floats:
        layout = self.encoding.layout(prefix)
        return self.table(f"{prefix}coef", len(layout.columns) + len(layout.monotonic))

    def monotonic(self, prefix: str, position: int) -> Floats:
        """Return the effect of each level of an ordered predictor."""
        layout = self.encoding.layout(prefix)
        term = layout.monotonic[position]

        def effects() -> Floats:
            steps = self.table(f"{prefix}steps_{term.column}", len(term.levels) - 1)
            climbed = np.vstack([np.zeros(self.samples), steps.cumsum(axis=0, dtype=float)])
            return climbed * self.coef(prefix)[len(layout.columns) + position]

        return self._once(f"{prefix}{term.name}", effects)

    def effects(self, prefix: str, grouping: Grouping) -> Floats:
        shape = len(grouping.levels), len(grouping.terms)
        return self.table(f"{prefix}effect_{grouping.name}", *shape)

    def covariance(self, prefix: str, grouping: Grouping) -> Floats:
        """Return that of a group's effects, as (terms, terms, samples)."""
        name, terms = grouping.name, len(grouping.terms)
        if f"{prefix}sd_{name}" not in self.values:
            raise OrdinalisError(
                f"A new {name!r} cannot be drawn: the prior on '{prefix}effect_{name}' takes the "
                'place of a population. Use groups that were fitted, or groups="typical", or refit '
                "without that prior."
            )

        def product() -> Floats:
            sd = self.table(f"{prefix}sd_{name}", terms).astype(float)
            correlation: Floats = np.eye(terms)
            if f"{prefix}cor_{name}" in self.values:
                correlation = self.table(f"{prefix}cor_{name}", terms, terms)
            return sd[:, None] * correlation.reshape(terms, terms, -1) * sd

        return self._once(f"covariance {prefix}{name}", product)

    def _generator(self, *names: str) -> np.random.Generator:
        digest = hashlib.sha256(ascii((self.seed, *names)).encode()).digest()
        return np.random.default_rng(int.from_bytes(digest[:16]))

    def _draw_normals(self, name: str, label: str, terms: int) -> Floats:
        return self._generator(name, label).standard_normal((terms, self.samples))

    def new_effects(self, prefix: str, position: int, labels: Sequence[str]) -> Floats:
        """Return the effects of new groups, as (labels * terms, samples)."""
        grouping = self.encoding.layout(prefix).groupings[position]

        def root() -> Floats:
            # Unlike a Cholesky factor, this exists where an sd is 0 or a correlation is 1.
            covariance = self.covariance(prefix, grouping).T
            sd = np.sqrt(covariance.diagonal(axis1=1, axis2=2))[:, :, None]
            unit = np.where(sd > 0, sd, 1.0)
            variances, axes = np.linalg.eigh(covariance / unit / unit.mT)
            return (sd * (axes * np.sqrt(variances.clip(min=0))[:, None]) @ axes.mT).T.copy()

        factor = self._once(f"root {prefix}{grouping.name}", root)
        name, out = f"{prefix}effect_{grouping.name}", np.empty((len(labels), *factor.shape[1:]))
        for label, effects in zip(labels, out, strict=True):
            normals = self._new_normals(name, label, len(factor))
            np.einsum("ijs,is->js", factor, normals, out=effects)
        return out.reshape(-1, self.samples)

    def cuts_of(self, groups: Ints) -> Floats:
        """Return the cuts of known groups on one scale, as (groups, cuts, padded draws)."""
        count, boundaries = len(self.encoding.cut_groups), len(self.encoding.boundaries)
        cuts = self.table("cut", count, boundaries).reshape(count, boundaries, -1)
        return padded(cuts[groups[:, None], self.encoding.boundary_positions(groups[0])])

    @cached_property
    def shared_cuts(self) -> Floats:
        return padded(self.table("cut", len(self.encoding.boundaries))[None])

    @cached_property
    def shared_odds(self) -> tuple[Floats, Floats] | None:
        """The middle cut and the odds of each cut against it, unless those could overflow."""
        origin = self.shared_cuts[:, middle_cut(len(self.encoding.levels))].copy()
        distance = self.shared_cuts - origin
        return (origin, np.exp(distance)) if np.abs(distance).max() < WIDEST_ODDS else None

    @cached_property
    def gap_coef(self) -> Floats:
        """(columns, cuts * padded draws): each gap's coefficient, at the cut on its outer end."""
        shape = len(self.encoding.varying.columns), len(self.encoding.levels) - 2
        gaps = padded(self.table("gap_coef", *shape).reshape(*shape, -1))
        return np.insert(gaps, middle_cut(shape[1] + 2), 0.0, axis=1).reshape(shape[0], -1)

    @cached_property
    def baseline_location(self) -> Floats:
        """The location at the mean of the fixed columns, with group effects 0."""
        layout, location = self.encoding.location, np.zeros(self.samples)
        for position, column in enumerate(layout.columns):
            location += column.baseline * self.coef("")[position].astype(float)
        for position, term in enumerate(layout.monotonic):
            location += (np.array(term.shares)[:, None] * self.monotonic("", position)).sum(axis=0)
        return location

    @cached_property
    def _alpha(self) -> Floats:
        """(samples, levels): the Dirichlet of a new group's baseline probabilities."""
        base = self.table("cut_base", len(self.encoding.levels)).astype(float)
        # Tighter than this, a population is one point to every digit that matters.
        return (base / np.maximum(self.table("cut_spread"), 1e-12) + 1).T

    def _from_baseline(self, cuts: Floats) -> Floats:
        return padded(cuts.mT + self.baseline_location)

    def _new_cuts(self, label: str) -> Floats:
        weights = self._generator("cut", label).standard_gamma(self._alpha)
        return self._from_baseline(self._family.start(weights))

    @cached_property
    def typical_cuts(self) -> Floats:
        """Pooled cuts at the population's mean probabilities, as one set."""
        return self._from_baseline(self._family.start(self._alpha))[None]

    @cached_property
    def population_cuts(self) -> tuple[Floats, Floats]:
        """Sets of pooled cuts that stand for the population, and their shares."""
        from scipy import special

        alpha = self._alpha
        if self._family.ordered:
            # P(y <= k) depends on one cut, whose baseline probability is a beta variable.
            nodes, weights = np.polynomial.hermite_e.hermegauss(_BETA_NODES)
            below, above = alpha.cumsum(axis=1)[:, :-1], alpha[:, ::-1].cumsum(axis=1)[:, -2::-1]
            shares = special.betaincinv(below, above, special.ndtr(nodes)[:, None, None])
            cuts = link_functions(self.encoding.spec.link).quantile.of(special.logit(shares))
            return self._from_baseline(cuts), weights / weights.sum()
        from scipy.stats import qmc

        # Every draw uses the same evenly spread points, so they add no noise between draws.
        count = _DIRICHLET_POINTS
        sobol = qmc.Sobol(alpha.shape[1], seed=0).random(count)
        points = (np.floor(sobol * count) + 0.5) / count
        sets = [self._family.start(special.gammaincinv(alpha, point)) for point in points]
        return self._from_baseline(np.array(sets)), np.full(count, 1 / count)
