"""The search for a typical point of a posterior, and for the rescaling of its effects there.

The joint mode has every group sd at 0. In rescaled coordinates the Jacobian supplies Laplace's
determinant, so alternating between the two kinds of coordinate finds the marginal mode.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.program import Program, from_lanes, to_lanes
from ordinalis.inference.curvature import Curvature, Root, Structure
from ordinalis.inference.newton import maximise
from ordinalis.inference.reparameterisations.conditional import PopulationPriors
from ordinalis.inference.reparameterisations.rescaling import rescaling_map
from ordinalis.inference.reparameterisations.shares import ShareMaps
from ordinalis.inference.reparameterisations.smoothing import Smoothed, standard_offsets
from ordinalis.model.density.target import Target

_TOLERANCE = 0.2  # posterior sds
_MOST_ROUNDS = 12
_PATIENCE = 2  # rounds that fall short of the best
_MUCH_DATA = 2000  # the work of a gradient, for each effect
_MANY_EFFECTS = 2000
_DEAR_CURVATURE = 3e7  # its work, past which a search with four pairs takes many seconds
_BEHIND_A_WALL = 100  # times the size of the log density at the start
_FIRST_SPREAD = 0.2  # of each effect, before anything is known of it


class _Round(NamedTuple):
    found: Curvature  # the mode in the hyperparameters
    density: Callable[[], Smoothed]  # makes the rescaled density to sample


class _Search:
    """Alternates between the hyperparameters and all else, averaging over `standard` offsets."""

    def __init__(
        self, target: Target, density: Program, latent: Structure, standard: Floats
    ) -> None:
        self.target, self.density, self.latent, self.standard = target, density, latent, standard
        self.priors = PopulationPriors(target)
        self.shares = None if target.shares is None else ShareMaps(target, target.shares)

    def _rescaled(
        self, mode: Curvature, offsets: Floats, centre: Floats, *, searching: bool = False
    ) -> Smoothed:
        rescaled, shares = Smoothed(self.density, self.standard), self.shares
        if shares is not None:
            rescaled = rescaled.through(shares.of_groups(mode, offsets))
        if self.target.populations:
            if shares is not None:  # the effects' map must see the shares as they now are
                is_share = np.isin(np.arange(self.density.size), shares.index)
                mixed = Smoothed(rescaled.program, np.where(is_share, self.standard, offsets))
                mode = Curvature(mixed, mode.point * ~is_share, self.latent)
            rescaled = rescaled.through(
                rescaling_map(self.target, mode, self.priors, searching=searching)
            )
        return rescaled if shares is None else rescaled.through(shares.of_base(centre))

    def _for_sampling(
        self, searched: Smoothed, mode: Curvature, offsets: Floats, centre: Floats
    ) -> Smoothed:
        may_nest = len(self.target.populations) > 1
        return self._rescaled(mode, offsets, centre) if may_nest else searched

    def rounds(self) -> Iterator[_Round]:
        """Yield the result of each round, until they settle or fail."""
        hyper, size, is_averaged = self.target.hyper, self.density.size, len(self.standard) > 1
        point, offsets = self.target.start, _FIRST_SPREAD * self.standard
        floor = -np.inf
        if is_averaged:
            floor = -_BEHIND_A_WALL * (abs(self.density.evaluate(point[None])[0][0]) + size)
        for done in range(_MOST_ROUNDS):
            # An average moves with every round, so there is no use in climbing it to the top.
            steps = 15 if not is_averaged else 3 if done else 6
            mode = maximise(Smoothed(self.density, offsets), point, self.latent, _TOLERANCE, steps)
            centre = np.where(self.target.effects, 0.0, mode.point)
            rescaled = self._rescaled(mode, offsets, centre, searching=True)
            found = maximise(
                rescaled, centre, Structure(size, hyper), _TOLERANCE / 2, min(steps, 6)
            )
            if not (found.value > floor and np.isfinite(found.value + found.response.sum())):
                return
            yield _Round(found, partial(self._for_sampling, rescaled, mode, offsets, centre))
            moved = (found.point - centre)[hyper]
            climb = Root(mode).times(mode.gradient[None], transposed=True)
            settled = (
                moved @ found.among(hyper) @ moved < 0.5 and (climb**2).sum() < 1 + size / 1000
            )
            if settled and (done or not is_averaged):
                return
            lanes = rescaled.program.innermost(to_lanes(found.point + self.standard))
            spread = from_lanes(lanes)[: len(self.standard)]
            point = spread.mean(axis=0)
            offsets = spread - point


def _best(rounds: Iterator[_Round]) -> _Round | None:
    """Return the round that finds the most mass. Where the normal fits badly, later ones drift."""
    best = next(rounds, None)
    while best is not None:
        bar = best.found.value - _TOLERANCE
        better = next((each for each in islice(rounds, _PATIENCE) if each.found.value > bar), None)
        if better is None:
            break
        best = better
    return best


def _pairs_of_offsets(effects: int, work: int, probes: int, *, spiky: bool) -> int:
    if work > _MUCH_DATA * max(50, effects):  # costly to average over, but nearly normal
        return 1
    if work * probes > _DEAR_CURVATURE:
        return 1
    if effects > _MANY_EFFECTS:  # their errors cancel in the sums that set their sd
        return 2 if spiky else 1
    return 4


def rescale(target: Target, density: Program, rng: np.random.Generator) -> tuple[Smoothed, Floats]:
    """Return the density in rescaled coordinates, and a point near its centre."""
    size = density.size
    latent = Structure.of(size, target.blocks, target.hyper, target.standard)
    effects, unaveraged = target.effects, np.zeros((1, size))
    # A scale that varies makes the joint mode a spike, however few the effects are.
    spiky = target.scales.size > 0 or any(each.on_scale for each in target.populations)
    averaged = effects & (spiky | (latent.probe >= len(latent.dense)))
    if effects.any():
        pairs = _pairs_of_offsets(int(averaged.sum()), density.work, latent.probes, spiky=spiky)
        offsets = standard_offsets(size, np.flatnonzero(averaged), pairs, rng)
        # An average fails where some of its points lie behind a wall.
        for standard in (offsets, unaveraged):
            if best := _best(_Search(target, density, latent, standard).rounds()):
                return best.density(), best.found.point
    return Smoothed(density, unaveraged), maximise(density, target.start, latent, _TOLERANCE).point
