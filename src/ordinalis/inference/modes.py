"""The search for a posterior's modes, from the target's hints and from wherever chains settle."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.program import Graph, Program, from_lanes, to_lanes
from ordinalis.inference.curvature import Curvature, Differentiable, Structure
from ordinalis.inference.newton import maximise
from ordinalis.inference.reparameterisations.smoothing import Smoothed
from ordinalis.model.density.target import ModeHint, Target

# A mode with a millionth of the best one's mass is dropped. Laplace's estimate could be a hundred
# times too low, and the mode would still be due less than one draw in 4,000.
_NEGLIGIBLE = np.log(1e-6)
_MOST_SAMPLED = 16  # each costs a gradient a draw; this is four parameters of unknown sign
# A trajectory's energy often varies by this much, so chains cross a shallower valley unaided.
_BARRIER = 3.0
_LEAST_DIP = 0.1  # below the lower end of a path; less is a climb that stopped a little short
_ALONG = np.linspace(0, 1, 16)  # a path between two points
_TOLERANCE, _TETHERED_TOLERANCE = 0.2, 1.0  # of a climb, in posterior sds
_MOST_STEPS, _MOST_TETHERED_STEPS = 30, 10
_TETHER = 100.0  # its curvature over the posterior's, so that it gives way by about 1%
_FRACTIONS = np.array([1.0, 0.5, 0.15, 0.03])  # of a step towards a hint's value, one in each lane


@dataclass(frozen=True, eq=False)
class Peak:
    """A local maximum of a density."""

    curvature: Curvature
    log_mass: float  # by Laplace's approximation

    @property
    def point(self) -> Floats:
        return self.curvature.point


def heights_between(density: Differentiable, start: Floats, end: Floats) -> Floats:
    """Return the log density at evenly spaced points from `start` to `end`."""
    heights = density.evaluate(start + _ALONG[:, None] * (end - start))[0]
    return np.nan_to_num(heights, nan=-np.inf)


@dataclass(frozen=True)
class _Tethered:
    """A density less (pull @ (x - anchor))**2 / 2, which holds one direction nearly still."""

    density: Differentiable
    anchor: Floats
    pull: Floats

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = self.density.evaluate(points)
        stretch = (points - self.anchor) @ self.pull
        return values - stretch**2 / 2, gradients - stretch[:, None] * self.pull


class ModeSearch:
    """The modes that are known of a target, in the coordinates of its rescaled `density`."""

    def __init__(self, target: Target, density: Smoothed, centre: Floats) -> None:
        self.target, self.density, self.centre = target, density, centre
        self.peaks: list[Peak] = []  # none until there is a search
        self.central: Peak | None = None  # the one above the centre
        self._rough = density.roughly()
        self._structure = Structure.of(len(centre), target.blocks, target.standard)
        self._followed: set[Peak] = set()
        if target.mode_hints:
            self.central = self._climb(centre)
            self._follow_hints()

    @property
    def heavy(self) -> list[Peak]:
        """The peaks that are worth sampling, the heaviest first."""
        ranked = sorted(self.peaks, key=lambda peak: -peak.log_mass)[:_MOST_SAMPLED]
        return [peak for peak in ranked if peak.log_mass > ranked[0].log_mass + _NEGLIGIBLE]

    def look_from(self, points: Floats) -> bool:
        """Climb from each row. Return whether any leads to a mode that was not being sampled."""
        if not self.peaks:
            self.central = self._climb(self.centre)
        sampled = self.heavy
        reached = [self._climb(point) for point in points]
        self._follow_hints()
        return any(peak is not None and peak not in sampled for peak in reached)

    def _climb(self, start: Floats) -> Peak | None:
        """Return the peak above a point, and note it if it is new. None if the climb fails."""
        top = maximise(self._rough, start, self._structure, _TOLERANCE, _MOST_STEPS)
        if not np.isfinite(top.value + top.response.sum()):
            return None
        for peak in list(self.peaks):
            if self._is_valley(heights_between(self._rough, top.point, peak.point)):
                continue
            if top.value < peak.curvature.value + _BARRIER:
                return peak
            self.peaks.remove(peak)  # it was a saddle, or a shoulder of this one
        self.peaks.append(Peak(top, self._rough.log_mass(top)))
        return self.peaks[-1]

    @staticmethod
    def _is_valley(heights: Floats) -> bool:
        lower, higher = sorted(heights[[0, -1]])
        return bool(heights.min() < min(lower - _LEAST_DIP, higher - _BARRIER))

    def _follow_hints(self) -> None:
        """Try every hint from every heavy peak, which finds their combinations too."""
        while len(self._followed) < _MOST_SAMPLED:
            peak = next((each for each in self.heavy if each not in self._followed), None)
            if peak is None:
                return
            self._followed.add(peak)
            for hint in self.target.mode_hints:
                if (start := self._hinted(peak, hint)) is not None:
                    self._climb(start)

    def _hinted(self, peak: Peak, hint: ModeHint) -> Floats | None:
        """Return the best point near a peak that has a hint's value, or None if none has it."""
        if (found := self._move_to_value(peak, hint)) is None:
            return None
        move, normal = found
        stiffness = _TETHER * abs(peak.curvature.times(normal[None])[0] @ normal)
        anchor = peak.point + move
        tethered = _Tethered(self._rough, anchor, np.sqrt(stiffness) * normal)
        limits = _TETHERED_TOLERANCE, _MOST_TETHERED_STEPS
        return maximise(tethered, anchor, self._structure, *limits).point

    def _move_to_value(self, peak: Peak, hint: ModeHint) -> tuple[Floats, Floats] | None:
        """Return a move that gives a hint's scalar its value, and its unit gradient there.

        Rescaling leaves global coordinates nearly as they are, so the move suits both kinds.
        """
        scalar = Program(Graph(self.target.density.point, [hint.scalar]))
        origin = from_lanes(self.density.program.innermost(to_lanes(peak.point[None])))[0]
        is_global, moves = ~self.target.effects, np.zeros((1, len(origin)))
        for _ in range(_MOST_STEPS):
            values, gradients = scalar.evaluate(origin + moves)
            best = np.nan_to_num(np.abs(hint.value - values), nan=np.inf).argmin()
            gradient = gradients[best] * is_global
            if not (slope := np.linalg.norm(gradient)) > 0:
                break
            distance = (hint.value - values[best]) / slope
            moves = moves[best] + (_FRACTIONS * distance / slope)[:, None] * gradient
            if abs(distance) < _TOLERANCE:
                return moves[0], gradient / slope
        return None
