"""The posterior with the latent values integrated out, in the parts that one move changes."""

import math
from typing import NamedTuple

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import compiled, inner
from ordinalis.engine.elementary import LOG_ROOT_TWO_PI, exp, log
from ordinalis.engine.lanes import WIDTH, at_least, at_most, vector_at
from ordinalis.inference.gibbs.layout import Density, Sparse
from ordinalis.model.links.probit import PROBIT

_between = PROBIT.distribution.between
_FAR = 40.0  # this far past the other bound and past 0, a bound is as good as infinite
_LEAST_GAP = 1e-12  # which rounding cannot close
_LOG_NARROW = math.log(1e-5)  # below this gap, the midpoint rule beats a difference of tails


class Lines(NamedTuple):
    """Directions in which the parameters move. Each matrix has a row for each direction."""

    change: Sparse  # in the state
    cells: Sparse  # the observed cells whose probability changes
    priors: Sparse  # the parameters whose priors change
    # A line may belong to the gap below a cut, and then its steps multiply that gap.
    cut: Ints  # 0 for the others
    widening: Floats  # of the gap, for a unit of distance


@compiled
def log_intervals(count: int, work: Floats) -> None:
    """Read rows of lower bounds, upper bounds and log scales. Leave log probabilities in the first.

    The rows must have room for whole Lanes.
    """
    row = 8 * work.shape[1]
    lowers = vector_at(work.ctypes.data)
    uppers = vector_at(work.ctypes.data + row)
    log_scales = vector_at(work.ctypes.data + 2 * row)
    for i in range((count + WIDTH - 1) // WIDTH):
        inverse_scale = exp(-log_scales[i])
        lower, upper = lowers[i] * inverse_scale, uppers[i] * inverse_scale
        lower = at_least(lower, at_most(upper, 0.0) - _FAR)
        upper = at_most(upper, at_least(lower, 0.0) + _FAR)
        shift, factor, _, _, _ = _between(lower, upper, upper - lower)
        lowers[i] = shift + log(factor)


@inner
def bounds(density: Density, state: Floats, cell: int) -> tuple[float, float]:
    """Return the cuts around a cell's answer, less its location."""
    below, above = density.first_cut + density.low[cell] - 1, density.first_cut + density.high[cell]
    location = state[density.locations + cell]
    lower = state[below] - location if below >= density.first_cut else -math.inf
    return lower, state[above] - location if above < density.size else math.inf


@inner
def stage(density: Density, state: Floats, cell: int, work: Floats, slot: int) -> None:
    """Write one cell where `log_intervals` reads it."""
    work[0, slot], work[1, slot] = bounds(density, state, cell)
    work[2, slot] = state[density.log_scales + cell]


@inner
def shift(state: Floats, change: Sparse, line: int, distance: float) -> None:
    """Move the state along a line."""
    for entry in range(change.start[line], change.start[line + 1]):
        state[change.column[entry]] += distance * change.value[entry]


@inner
def normal_priors(density: Density, state: Floats, index: Ints, start: int, stop: int) -> float:
    """Return the log density of the normal priors among those of index[start:stop]."""
    total = 0.0
    for entry in range(start, stop):
        distance = state[density.size + index[entry]] - density.mean[index[entry]]
        total -= 0.5 * density.precision[index[entry]] * distance * distance
    return total


@inner
def gamma_priors(density: Density, state: Floats, index: Ints, start: int, stop: int) -> float:
    """Return the same for the gamma priors on precisions."""
    total = 0.0
    for entry in range(start, stop):
        own = index[entry]
        if density.rate[own] > 0:
            log_precision = -2 * state[density.size + own]
            total += density.shape[own] * log_precision
            total -= density.rate[own] * math.exp(log_precision)
    return total


@compiled
def cut_prior(density: Density, state: Floats, log_gaps: Floats, work: Floats) -> float:
    """Return the log of the induced Dirichlet if there is one, and -inf if the cuts cross.

    The first row of `work` is left with the log probabilities of the baseline's cells.
    """
    cuts = state[density.first_cut : density.size]
    for k in range(1, len(cuts)):
        if density.closing[k] < 0 and not cuts[k] - cuts[k - 1] > _LEAST_GAP:
            return -math.inf
    total, first = 0.0, density.observed
    if not len(density.induced):
        return total
    for cell in range(first, len(density.weight)):
        stage(density, state, cell, work, cell - first)
    log_intervals(len(density.weight) - first, work)
    location, log_scale = state[density.locations + first], state[density.log_scales + first]
    inverse_scale = math.exp(-log_scale)
    for k in range(1, len(cuts)):
        if density.closing[k] >= 0 and log_gaps[k] - log_scale < _LOG_NARROW:
            middle = (0.5 * (cuts[k] + cuts[k - 1]) - location) * inverse_scale
            log_height = -0.5 * middle * middle - LOG_ROOT_TWO_PI
            work[0, density.closing[k] - first] = log_height + log_gaps[k] - log_scale
    for cell in range(first, len(density.weight)):
        total += density.weight[cell] * work[0, cell - first]
    for cut in density.induced:
        total -= 0.5 * ((state[cut] - location) * inverse_scale) ** 2 + log_scale
    return total


@compiled
def place_closing_cuts(density: Density, state: Floats, log_gaps: Floats) -> None:
    """Clear the rounding by which cuts have drifted from their closing gaps, and might cross."""
    cuts = state[density.first_cut : density.size]
    # The last cut may be pinned, so a run of closing gaps that reaches it hangs from it.
    top = len(cuts) - 1
    while density.closing[top] >= 0:
        cuts[top - 1] = cuts[top] - math.exp(log_gaps[top])
        top -= 1
    for k in range(1, top):
        if density.closing[k] >= 0:
            cuts[k] = cuts[k - 1] + math.exp(log_gaps[k])
