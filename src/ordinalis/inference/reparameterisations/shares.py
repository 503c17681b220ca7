"""Coordinates for pooled shares that follow their base and their spread.

As with group effects, each is made from a standard normal by nearly its own distribution, given the
rest. Here that is a beta. A normal would not do: the skew that it misses, summed over the groups,
ties their spread down.
"""

from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import exp, log, warp, warp_log_slope
from ordinalis.engine.graph import Node, View, concatenate
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.curvature import Curvature
from ordinalis.inference.reparameterisations.smoothing import Smoothed
from ordinalis.model.density.target import Shares, Target, coordinates_of

_LEAST_LEAN = 0.01


class ShareMaps:
    """Builds the maps of a target's shares and of their base, around any mode."""

    def __init__(self, target: Target, shares: Shares) -> None:
        self.shares, self.index = shares, coordinates_of(shares.log_odds)
        self._point = target.density.point
        self._shapes = Program(Graph(self._point, output=concatenate([shares.own, shares.other])))
        self._base_sd = Program(Graph(self._point, output=shares.base_sd))
        self._prior = Program(replace(target.density, shards=()))

    def _replacing(self, run: View, values: Node, log_jacobian: list[Node]) -> Graph:
        before, after = self._point[: run.start], self._point[run.start + run.size :]
        return Graph(self._point, log_jacobian, output=concatenate([before, values, after]))

    def _strength(self, mode: Curvature, own: Floats, other: Floats) -> Floats:
        """Return the true prior's curvature over the beta's, which a small spread magnifies."""
        point = mode.point.copy()
        point[self.index] = np.log(own / other)
        true = Curvature(self._prior, point, mode.structure).among(self.index[:, None]).ravel()
        return np.clip(np.nan_to_num(true * (1 / own + 1 / other), nan=1.0), 1e-3, 1e3)

    def _counts(self, mode: Curvature, offsets: Floats) -> tuple[Floats, Floats]:
        """Return the binomial counts whose likelihood has the true one's slope and curvature."""
        prior = Curvature(Smoothed(self._prior, offsets), mode.point, mode.structure)
        slope, alone = (mode.gradient - prior.gradient)[self.index], self.index[:, None]
        information = np.maximum((mode.among(alone) - prior.among(alone)).ravel(), 0)
        odds = np.exp(np.clip(mode.point[self.index], -30, 30))
        yes, no = information * (1 + odds) + slope, information * (1 + 1 / odds) - slope
        return np.maximum(np.nan_to_num(yes), 0), np.maximum(np.nan_to_num(no), 0)

    def of_groups(self, mode: Curvature, offsets: Floats) -> Graph:
        """Return the groups' map, from a mode of the density as averaged over some offsets."""
        own, other = np.split(self._shapes.output(mode.point[None])[0], 2)
        strength, (yes, no) = self._strength(mode, own, other), self._counts(mode, offsets)
        # The skew of a beta's log odds is their sd times this, which varies little.
        lean = 1 - 2 * (own * strength + yes) / ((own + other) * strength + yes + no)
        lean[np.abs(lean) < _LEAST_LEAN] = _LEAST_LEAN
        a, b = self.shares.own * strength + yes, self.shares.other * strength + no
        log_a, log_b = log(a), log(b)
        log_sd = (log(a + b) - log_a - log_b) * 0.5
        sd = exp(log_sd)
        # The first term allows for the warp's own Jacobian.
        angle = sd * (sd * (lean**2 / -3) + self.shares.log_odds * lean)
        log_odds = warp(angle) * (1 / lean) + (log_a - log_b)
        return self._replacing(self.shares.log_odds, log_odds, [log_sd, warp_log_slope(angle)])

    def of_base(self, centre: Floats) -> Graph:
        """Return the map that lets the base stray further from a centre as the groups spread."""
        base, sd = self.shares.base, self.shares.base_sd
        middle = centre[coordinates_of(base)]
        widening = sd * (1 / self._base_sd.output(centre[None])[0])
        return self._replacing(base, (base - middle) * widening + middle, [log(sd)])
