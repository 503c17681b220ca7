"""The likely cause of a slow fit, in words."""

import numpy as np

from ordinalis.engine.program import Program
from ordinalis.inference.warmup import WarmUp
from ordinalis.model.density.target import Target, split_variables

_SOUND_GRADIENTS = 16  # for each draw


def why_slow(target: Target, warm_up: WarmUp) -> str:
    """Return whether the model is merely large, or which of its variables is hard to sample."""
    gradients = warm_up.sampler.parameters.most_gradients
    if gradients <= _SOUND_GRADIENTS and warm_up.sampler.near_normal:
        return f"The model is large: {len(target.start):,} parameters, and many distinct rows."
    name = None if warm_up.least_normal is None else _variable_of(target, warm_up.least_normal)
    return (
        f"Its posterior is far from normal, probably because the data say little about "
        f"{name or 'a group sd or a scale'}. A tighter prior or a simpler model may help."
    )


def _variable_of(target: Target, coordinate: int) -> str | None:
    """Return the structural variable that a coordinate of the model belongs to."""
    points = np.tile(target.start, (2, 1))
    points[1, coordinate] += 0.1
    values = split_variables(target.variables, Program(target.report).output(points).T)
    # The cuts come first, and move with much else.
    for variable in reversed(target.variables):
        if variable.role == "structural" and np.nansum(np.abs(np.diff(values[variable.name]))):
            return variable.name
    return None
