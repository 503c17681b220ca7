"""Whether groups have answers enough to show their sd.

Only a group's further answers tell its effect from the noise. With many groups and few of those,
the cuts follow the sd along a thin curved ridge, which takes minutes to sample and returns the
prior. Default priors then hold the sd near a usual value, or at it.
"""

from typing import Literal

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.model.priors.gamma_precision import GammaPrecision

Repeats = Literal["enough", "few", "none"]

# Under the logit. Those of MovieLens and Goodreads are near these.
USUAL_SD, USUAL_SCALE_SD = 1.0, 0.15
NEAR_USUAL_SCALE_SD = GammaPrecision(4, 0.1)  # 95% of it lies from 0.11 to 0.3
_MANY_GROUPS = 50
_MOST_TELLING = 10  # of one group's further answers


def further_answers(group: Ints, count: Floats) -> Floats:
    """Return each group's answers beyond its first, as far as they tell of the sd."""
    return np.asarray(np.bincount(group, count) - 1).clip(0, _MOST_TELLING)


def repeats_among(further: Floats) -> Repeats:
    """Judge groups by their `further_answers`."""
    if len(further) < _MANY_GROUPS or further.mean() >= 1:
        return "enough"
    return "few" if further.sum() >= 2 * np.sqrt(len(further)) else "none"
