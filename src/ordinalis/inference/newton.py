"""Newton's method on a log density."""

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.inference.curvature import Curvature, Differentiable, Root, Structure

_FRACTIONS = np.array([0.03, 0.15, 0.5, 1.0])  # of a step, one in each lane
_LEAST_RADIUS = 2.0


def _within(step: Floats, radius: float, curvature: Curvature) -> Floats:
    """Shorten a step to the radius, level by level, so that one wild level holds back no other."""
    trimmed = step.copy()
    for block in curvature.structure.blocks:
        trimmed[block] /= np.maximum(1, np.abs(step[block]).max(axis=0) / radius)
    step = trimmed if trimmed @ curvature.gradient > 0 else step
    return step * min(1.0, radius / np.abs(step).max())


def _level_by_level(
    step: Floats, gradients: Floats, fraction: float, curvature: Curvature
) -> Floats:
    """Return the step with each level's own best fraction, judged by its slopes along the way."""
    fractions, mixed = np.r_[0, _FRACTIONS], fraction * step
    slopes = np.nan_to_num(np.vstack([curvature.gradient, gradients]) * step, nan=-1e30)
    for block in curvature.structure.blocks:
        own = slopes[:, block].sum(axis=1)
        gains = np.cumsum((own[1:] + own[:-1]) * np.diff(fractions)[:, None], axis=0)
        mixed[block] = step[block] * _FRACTIONS[gains.argmax(axis=0)]
    return mixed


def _search(curvature: Curvature, step: Floats) -> Floats | None:
    """Return the best of some shortened forms of a step, or None if none gains."""

    def tried(steps: Floats) -> tuple[Floats, Floats]:
        values, gradients = curvature.program.evaluate(curvature.point + steps)
        return np.where(np.isfinite(values + gradients.sum(axis=1)), values, -np.inf), gradients

    for _ in range(4):
        steps = _FRACTIONS[:, None] * step
        values, gradients = tried(steps)
        if curvature.structure.blocks and values.argmax() < len(values) - 1:
            mixed = _level_by_level(step, gradients, _FRACTIONS[values.argmax()], curvature)[None]
            steps, values = np.vstack([steps, mixed]), np.r_[values, tried(mixed)[0]]
        if values.max() > curvature.value:
            return steps[values.argmax()]
        step = 0.01 * step
    return None


def maximise(
    program: Differentiable,
    start: Floats,
    structure: Structure,
    tolerance: float,
    most_steps: int = 50,
) -> Curvature:
    """Climb along the structure's coordinates, and return the curvature where the climb ends.

    It ends when the next step is shorter than `tolerance` posterior sds, or gains nothing.
    """
    curvature, radius = Curvature(program, start, structure), _LEAST_RADIUS
    for _ in range(most_steps):
        newton = Root(curvature).solve(curvature.gradient[None], tolerance=0.1, most_steps=40)[0]
        if not newton @ curvature.gradient > tolerance**2:
            break
        if (step := _search(curvature, _within(newton, radius, curvature))) is None:
            break
        radius = max(_LEAST_RADIUS, 2 * np.abs(step).max())
        curvature = Curvature(program, curvature.point + step, structure)
    return curvature
