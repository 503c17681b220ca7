"""Multinomial NUTS (Hoffman and Gelman, 2014; Betancourt, 2017), for four chains in step.

It knows nothing of the density but the program that evaluates it.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.engine.compiler import compiled, inner, outlined
from ordinalis.engine.elementary import exp
from ordinalis.engine.lanes import (
    WIDTH,
    Lanes,
    Mask,
    Vector,
    allocate,
    any_lane,
    at_most,
    lanes_of,
    splat,
    vector_at,
    where,
)
from ordinalis.engine.program import Program
from ordinalis.inference.integrator import (
    Dynamics,
    affordable_halvings,
    integrate,
    refine,
    schedule,
    take,
)


class Stat(IntEnum):
    """The record of one draw."""

    LOG_DENSITY = 0
    ENERGY = 1
    ACCEPTANCE = 2
    STEPS = 3  # gradients along the trajectory
    RETAKEN = 4  # gradients spent on retaking steps, for any of the lanes
    DIVERGED = 5
    UNTURNED = 6  # 1 where the depth limit ended the trajectory


SUMMED = [Stat.STEPS, Stat.RETAKEN, Stat.DIVERGED, Stat.UNTURNED]  # over the draws that are dropped
_STATS = len(Stat)
_LOG_DENSITY, _ENERGY, _ACCEPTANCE, _STEPS, _RETAKEN, _DIVERGED, _UNTURNED = map(int, Stat)

# The states of the workspace, in vectors. Both ends of the trajectory hold momenta that point
# outwards. A trajectory of one step uses only the current state and the first slot.
_CURRENT, _CANDIDATE, _FRONT, _BACK, _SCRATCH, _SLOTS = 0, 3, 6, 9, 12, 15
_FORCE = 2  # its place in a state


@inner
def _uniforms(rng: np.random.Generator) -> Lanes:
    return lanes_of(rng.random(), rng.random(), rng.random(), rng.random())


@inner
def _normals(rng: np.random.Generator) -> Lanes:
    a, b = rng.standard_normal(), rng.standard_normal()
    return lanes_of(a, b, rng.standard_normal(), rng.standard_normal())


@inner
def _slot(step: int) -> int:
    """Return where a subtree keeps its state number `step`, until no later check needs it.

    An even state opens blocks as long as its trailing zeros allow, and an odd one closes those that
    its trailing ones do. The next state with as many comes only after those blocks have merged.
    """
    if step == 0:
        return 0
    parity, run = step & 1, 0
    while step & 1 == parity:
        step >>= 1
        run += 1
    return 2 * run - parity


@outlined
def _turned(size: int, earlier: Vector, later: Vector, sign: float) -> Mask:
    """Return where two states have turned back. `sign` points the earlier momentum onwards."""
    first, second = splat(0.0), splat(0.0)
    for i in range(size):
        span = later[i] - earlier[i]
        first += span * earlier[size + i]
        second += span * later[size + i]
    return (first * sign < 0.0) | (second < 0.0)


@inner
def _subtree_turned(size: int, slots: Vector, step: int) -> Mask:
    """Return where any of the blocks that end at this step has turned back."""
    state, turned, span = slots + 3 * size * _slot(step), splat(0.0) > 0.0, 2
    while (step + 1) % span == 0:
        first = slots + 3 * size * _slot(step + 1 - span)
        turned |= _turned(size, first, state, 1.0)
        if span > 2:
            # A whole turn looks like none, so each half is checked with one more state too.
            seam = step - span // 2
            turned |= _turned(size, first, slots + 3 * size * _slot(seam + 1), 1.0)
            turned |= _turned(size, slots + 3 * size * _slot(seam), state, 1.0)
        span *= 2
    return turned


@inner
def _launch(size: int, state: Vector, rng: np.random.Generator) -> Lanes:
    """Give a state a fresh momentum, and return its kinetic energy."""
    kinetic = splat(0.0)
    for i in range(size):
        momentum = state[size + i] = _normals(rng)
        kinetic += momentum * momentum
    return 0.5 * kinetic


@inner
def _start_ends(size: int, state: Vector, front: Vector, back: Vector) -> None:
    for i in range(size):
        front[i] = back[i] = state[i]
        front[size + i], back[size + i] = state[size + i], -state[size + i]
        front[2 * size + i] = back[2 * size + i] = state[2 * size + i]


@inner
def _take_point(size: int, mask: Mask, source: Vector, target: Vector) -> None:
    """Copy a state's position and force."""
    take(size, mask, source, target)
    take(size, mask, source + _FORCE * size, target + _FORCE * size)


@inner
def _transition(
    dynamics: Dynamics,
    work: Vector,
    record: Vector,
    max_depth: int,
    check_last: bool,
    rng: np.random.Generator,
) -> None:
    """Move the current point. `record` holds its log density, and gathers the other statistics."""
    size = dynamics.size
    current, candidate = work + _CURRENT * size, work + _CANDIDATE * size
    front, back, slots = work + _FRONT * size, work + _BACK * size, work + _SLOTS * size
    start = _launch(size, current, rng) - record[_LOG_DENSITY]
    if max_depth > 1 or check_last:
        _start_ends(size, current, front, back)
    front_energy = back_energy = record[_ENERGY] = start
    weight, active = splat(1.0), splat(1.0) > 0.0

    for depth in range(max_depth):
        if depth:
            flip = _uniforms(rng) < 0.5
            for i in range(3 * size):
                front[i], back[i] = where(flip, back[i], front[i]), where(flip, front[i], back[i])
            kept = where(flip, front_energy, back_energy)
            front_energy, back_energy = where(flip, back_energy, front_energy), kept
        state, gained = front if depth else current, splat(0.0)
        found_density, found_energy = record[_LOG_DENSITY], record[_ENERGY]
        for step in range(1 << depth):
            last, state = state, slots + 3 * size * _slot(step)
            fine, energy, log_density, _ = integrate(
                dynamics, last, state, front_energy, active, 1.0, np.int64(0)
            )
            if any_lane(active & ~fine):
                scratch = work + _SCRATCH * size
                mended, diverged, reached, value, used = refine(
                    dynamics, last, state, scratch, front_energy, active & ~fine
                )
                energy, log_density = where(fine, energy, reached), where(fine, log_density, value)
                record[_RETAKEN] += used
                record[_DIVERGED] = where(diverged, 1.0, record[_DIVERGED])
                fine |= mended
            record[_STEPS] += where(active, 1.0, 0.0)
            active, front_energy, share = fine, energy, exp(at_most(start - energy, 600.0))
            record[_ACCEPTANCE] += where(active, at_most(share, 1.0), 0.0)
            gained += share
            chosen = active & (_uniforms(rng) * gained <= share)
            if any_lane(chosen):
                if depth:
                    _take_point(size, chosen, state, candidate)
                found_density = where(chosen, log_density, found_density)
                found_energy = where(chosen, energy, found_energy)
            active = active & ~_subtree_turned(size, slots, step)
            if not any_lane(active):
                break

        accepted = active & (_uniforms(rng) * weight < gained)
        _take_point(size, accepted, candidate if depth else state, current)
        record[_LOG_DENSITY] = where(accepted, found_density, record[_LOG_DENSITY])
        record[_ENERGY] = where(accepted, found_energy, record[_ENERGY])
        weight += gained
        if not any_lane(active) or (depth + 1 == max_depth and not check_last):
            break
        turned = _turned(size, back, state, -1.0)
        if depth:
            turned |= _turned(size, back, slots, -1.0) | _turned(size, front, state, 1.0)
        active = active & ~turned
        if not any_lane(active):
            break
        take(3 * size, active, state, front)
    record[_UNTURNED] = where(active, 1.0, record[_UNTURNED])


@compiled
def _advance(
    dynamics: Dynamics,
    places: tuple[int, int, int],
    counts: tuple[int, int, int, int],
    check_last: bool,
    rng: np.random.Generator,
) -> None:
    work, draws, stats = vector_at(places[0]), vector_at(places[1]), vector_at(places[2])
    count, thin, max_depth, vectors = counts
    log_density, size = stats[0], dynamics.size
    for draw in range(count):
        record = stats + _STATS * draw
        record[_LOG_DENSITY] = log_density
        for _ in range(thin):
            _transition(dynamics, work, record, max_depth, check_last, rng)
        record[_ACCEPTANCE] /= record[_STEPS]
        log_density = record[_LOG_DENSITY]
        for vector in range(vectors):
            source, target = work + vector * _FORCE * size, draws + (vector * count + draw) * size
            for i in range(size):
                target[i] = source[i]


@dataclass(frozen=True)
class NutsParameters:
    """How transitions are made."""

    step_size: float
    stages: int  # gradients in each step
    depth: int  # the most doublings
    at_limit: bool  # whether that is the user's limit, rather than ours of about half a turn
    thin: int = 1  # transitions for each draw
    halvings: int | None = None  # the most, of a failed step; by default, as many as are cheap

    @property
    def angle(self) -> float:
        """The turn for each gradient."""
        return self.step_size / self.stages

    @property
    def most_gradients(self) -> int:
        """For one draw, if no step is retaken."""
        return int(self.thin * self.stages * (2**self.depth - 1))


@dataclass(frozen=True)
class Batch:
    """Some draws of four chains. Arrays end with the lanes."""

    points: Floats  # (draws, size, WIDTH)
    forces: Floats  # likewise, if they were asked for
    stats: Floats  # (draws, Stat, WIDTH)


class NutsChains:
    """Four chains on one program."""

    def __init__(self, program: Program, points: Floats, rng: np.random.Generator) -> None:
        self.program, self.rng = program, rng
        self.log_density, gradients = program.evaluate(points)
        self._work = allocate(_SLOTS, program.size)
        self._work[_CURRENT], self._work[_FORCE] = points.T, (gradients + points).T

    @property
    def points(self) -> Floats:
        """Each chain's position, as a row."""
        return self._work[_CURRENT].T.copy()

    def place(self, lanes: Bools, points: Floats, log_density: Floats, gradients: Floats) -> None:
        """Move some of the chains to points that are already evaluated. Each has a row for all."""
        self.log_density = np.where(lanes, log_density, self.log_density)
        np.copyto(self._work[_CURRENT], points.T, where=lanes)
        np.copyto(self._work[_FORCE], (gradients + points).T, where=lanes)

    def advance(self, count: int, parameters: NutsParameters, *, forces: bool = False) -> Batch:
        program, size = self.program, self.program.size
        if len(self._work) < (needed := _SLOTS + 6 * parameters.depth):
            state, self._work = self._work[:_CANDIDATE], allocate(needed, size)
            self._work[:_CANDIDATE] = state
        vectors = 2 if forces else 1
        draws, stats = np.empty((vectors, count, size, WIDTH)), np.zeros((count, _STATS, WIDTH))
        stats[0, Stat.LOG_DENSITY] = self.log_density
        code, kicks = program.code, schedule(parameters.step_size, parameters.stages)
        memory = code.ctypes.data, len(code), size, program.point, program.result
        halvings = parameters.halvings or affordable_halvings(program.work * parameters.stages)
        _advance(
            Dynamics(*memory, kicks.ctypes.data, int(parameters.stages), halvings),
            (self._work.ctypes.data, draws.ctypes.data, stats.ctypes.data),
            (int(count), int(parameters.thin), int(parameters.depth), vectors),
            bool(parameters.at_limit),
            self.rng,
        )
        stats[:, [Stat.STEPS, Stat.RETAKEN]] *= parameters.stages
        self.log_density = stats[-1, Stat.LOG_DENSITY].copy()
        return Batch(draws[0], draws[1:].reshape(-1, size, WIDTH), stats)
